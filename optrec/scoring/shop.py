"""`score`: from receipts to a whole instance."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from optrec.arrays import Bools, descending, places
from optrec.data.files import PathLike, read
from optrec.data.instance import Instance
from optrec.data.options import ReadOptions
from optrec.effort import Progress, option
from optrec.errors import InputError, counted
from optrec.receipts import money
from optrec.receipts.receipts import Receipts
from optrec.receipts.tables import shop_table
from optrec.scoring import outside
from optrec.scoring.folder import Folder, nothing_to_offer
from optrec.scoring.scorer import TOP, Scorer, checked_top

SLOTS = 10
_PLACES = 7
"""Of a score."""


def score(
    receipts: Any,
    method: str | Scorer | None = None,
    *,
    top: int = TOP,
    margin: float | None = None,
    out: PathLike | None = None,
    out_format: str | None = None,
    **settings: Any,
) -> Instance:
    """An instance with each customer's `top` candidates and budget, and a model that suits what is known.

    `receipts` are Receipts, frames or files. `method` and `settings` are those of a Scorer; or give one that is fitted.
    `margin` is the share of the price that is profit, where there is no cost. With `out`, the instance is written to
    that folder as it is made, so it may be larger than memory.
    """
    if isinstance(method, Scorer) and settings:
        raise InputError(f"A Scorer has its own settings, so {next(iter(settings))} belongs there.")
    scorer = method if isinstance(method, Scorer) else Scorer(method, **settings)
    receipts = Receipts.of(receipts)
    folder = None if out is None else Folder.at(out, out_format, receipts.files)
    shop = Shop.of(receipts, margin).scored_by(scorer, top)
    if folder is None:
        return shop.instance()
    shop.write(folder, Progress())
    return read(folder.path)


@dataclass(eq=False)
class Shop:
    """An instance in the making."""

    receipts: Receipts
    money: money.Money
    for_sale: Bools
    notes: list[str]
    scores: Iterator[pa.Table]
    rows: int = 0
    """At most so many scores."""
    facts: dict[str, Any] | None = None
    columns: tuple[str, ...] = ()
    """Of the receipts, that the scores were grouped by."""

    @classmethod
    def of(cls, receipts: Receipts, margin: float | None) -> "Shop":
        if margin is not None:
            margin = option("margin", margin, 0, lambda x: 0 <= x <= 1, "a share from 0 to 1, such as 0.3 for 30%")
        found = money.estimate(receipts, margin)
        for_sale, notes = receipts.items.listed, receipts.notes + found.notes
        if unlisted := int((~for_sale).sum()) - receipts.items.withdrawn:
            notes.append(f"Not offered: {counted(unlisted, 'item')} on the receipts but not in the list of items.")
        for name, advice in (("price", ""), ("profit", " --margin supplies a rate.")):
            unknown = np.isnan(getattr(found, name)) & for_sale
            if 0 < unknown.sum() < for_sale.sum():
                notes.append(f"Not offered: {counted(int(unknown.sum()), 'item')} with no {name}.{advice}")
                for_sale = for_sale & ~unknown
            elif unknown.any():
                notes.append(
                    f"No {name} is known, so the model does without.{advice * (not np.isnan(found.price).all())}"
                )
        return cls(receipts, found, for_sale, notes, iter(()))

    def scored_by(self, scorer: Scorer, top: int) -> "Shop":
        users, top = self.receipts.users.ids, checked_top(top)
        if scorer.is_fitted:
            self.notes.append("The scorer was fitted before. It takes in these receipts, but learns no item from them.")
        scorer = scorer.knowing(self.receipts) if scorer.is_fitted else scorer.fit(self.receipts)
        fitted = scorer.fitted
        settings, squash = fitted.settings, not (scorer.calibrated or fitted.method.gives_shares)
        if settings.calibrate and not scorer.calibrated:
            self.notes.append("The receipts are too few to calibrate on, so the scores rank but are no probabilities.")
        offered = self.receipts.items.ids.filter(self.for_sale)
        self.scores = (_tidy(table, squash=squash) for table in scorer.stream(users, top, among=offered))
        self.rows, self.facts = len(users) * min(top, len(offered)), {"settings": asdict(settings), **fitted.trial}
        self.columns = (*settings.user_groups, *settings.item_groups, *filter(None, [settings.variants]))
        return self

    def scored_outside(self, scores: Any, made_at: Any, top: int, options: ReadOptions, *, repeats: bool) -> "Shop":
        """With another recommender's scores, calibrated on the receipts since they were made."""
        table, receipts, top = outside.scores_table(scores, options), self.receipts, checked_top(top)
        probability = outside.calibrate(table, receipts.only(~receipts.before(made_at)))(table.numbers("score"))
        user, item = outside.positions(table, receipts)
        known = (user >= 0) & np.append(self.for_sale, False)[item]
        if not known.all():
            self.notes.append(
                f"Skipped {counted(int((~known).sum()), 'score')} of an unknown user, or an item not on offer."
            )
        if unscored := len(receipts.users) - len(np.unique(user[known])):
            self.notes.append(f"{table.source} has no scores for {counted(unscored, 'user')}, who will get no slate.")
        rows = np.flatnonzero(known & (repeats | ~outside.were_bought(user, item, receipts)))
        rows = rows[np.argsort(item[rows], kind="stable")]
        rows = rows[descending(probability[rows], user[rows])]
        rows = rows[places(user[rows]) <= top]
        found = {"user": receipts.users.ids.take(user[rows]), "item": receipts.items.ids.take(item[rows])}
        self.scores, self.rows = iter([_tidy(pa.table(found | {"score": probability[rows]}), squash=False)]), len(rows)
        self.facts = {"scores": Path(table.source).name, "made_at": str(made_at)}
        return self

    def tables(self) -> dict[str, pa.Table]:
        items, users, found = self.receipts.items, self.receipts.users, self.money
        prices = {"price": found.price, "profit": found.profit}
        return {
            "items": shop_table(items, self.for_sale, prices, self.columns, self.notes),
            "users": shop_table(
                users, np.ones(len(users), np.bool_), {"budget": found.budget}, self.columns, self.notes
            ),
        }

    def model(self) -> dict[str, Any]:
        """The keys of a model that needs no more than is known."""
        price, profit = (not np.isnan(x[self.for_sale]).any() for x in (self.money.price, self.money.profit))
        keys = {"extends": "win-win" if profit else "best-service", "parameters": {"slots": SLOTS}}
        return keys if price and not np.isnan(self.money.budget).any() else keys | {"limits": {"budget": False}}

    def instance(self) -> Instance:
        scores = pa.concat_tables(self.scores)
        if not len(scores):
            raise nothing_to_offer()
        shop = Instance(**self.tables(), scores=scores)
        shop.model, shop.files = self.model(), self.receipts.files
        shop.notes += self.notes
        return shop

    def write(self, folder: Folder, progress: Progress) -> dict[str, Any]:
        """Returns what it wrote to scoring.json."""
        tables = self.tables()
        facts = {"lines": len(self.receipts), "period": self.receipts.period, **(self.facts or {}), "notes": self.notes}
        return folder.write(tables, self.scores, self.rows, _model_text(self.model()), facts, progress)


def _tidy(scores: pa.Table, *, squash: bool) -> pa.Table:
    """With short scores. `squash` brings those of any size within 0 to 1, in the same order."""
    values = scores["score"].to_numpy()
    return scores.set_column(2, "score", pa.array((values / (1 + values) if squash else values).round(_PLACES)))


def _model_text(model: Mapping[str, Any]) -> str:
    lines = [
        "# Edit this freely: `optrec score` then keeps it. `optrec models` lists the models that it could extend.",
        f'extends = "{model["extends"]}"',
        *["limits.budget = false   # there are no prices to spend it on"] * ("limits" in model),
        "",
        "[parameters]",
        f"slots = {model['parameters']['slots']}",
        *["beta = 0.5   # 0 puts the customer's relevance first, 1 the shop's profit"]
        * (model["extends"] == "win-win"),
    ]
    return "\n".join(lines) + "\n"
