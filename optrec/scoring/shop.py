"""`score`: from receipts to a whole instance."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from optrec.core.arrays import Bools, Ints, descending, places
from optrec.core.errors import InputError, counted, listed, suggest
from optrec.data.chances import Chances
from optrec.data.files import PathLike, read
from optrec.data.instance import Instance
from optrec.data.read_options import ReadOptions
from optrec.data.receipts import money
from optrec.data.receipts.receipts import Receipts
from optrec.data.receipts.shop_tables import shop_table
from optrec.data.table import column_name
from optrec.effort import Progress, option
from optrec.scoring import holdout, outside_scores
from optrec.scoring.beta import SAMPLE_USERS, chosen_beta
from optrec.scoring.demand import Demand, latest_demand
from optrec.scoring.folder import Folder, nothing_to_offer
from optrec.scoring.privacy import usable_columns
from optrec.scoring.scorer import TOP, Scorer, checked_top
from optrec.scoring.starting_model import SLOTS, StartingModel

_PLACES = 7
"""Of a score."""
_MONEY = {"item", "user", "price", "profit", "budget"}


def score(
    receipts: Any,
    method: str | Scorer | None = None,
    *,
    top: int = TOP,
    margin: float | None = None,
    out: PathLike | None = None,
    out_format: str | None = None,
    keep: Sequence[str] = (),
    **settings: Any,
) -> Instance:
    """An instance with each customer's `top` candidates and budget, and a model that suits what is known.

    `receipts` are Receipts, frames or files. `method` and `settings` are those of a Scorer; or give one that is fitted.
    `margin` is the share of the price that is profit, where there is no cost. With `out`, the instance is written to
    that folder as it is made, so it may be larger than memory. Of the customer list, the folder gets only the columns
    that a model or a setting uses, and those in `keep`.
    """
    if isinstance(method, Scorer) and settings:
        raise InputError(f"A Scorer has its own settings, so {next(iter(settings))} belongs there.")
    scorer = method if isinstance(method, Scorer) else Scorer(method, **settings)
    receipts = Receipts.of(receipts)
    folder = None if out is None else Folder.at(out, out_format, receipts.files)
    shop = Shop.of(receipts, margin).scored_by(scorer, top)
    if folder is None:
        return shop.instance()
    shop.write(folder, Progress(), [keep] if isinstance(keep, str) else keep)
    return read(folder.path)


@dataclass(eq=False)
class Shop:
    """An instance in the making."""

    receipts: Receipts
    money: money.Money
    for_sale: Bools
    offered: Bools
    """The items for sale that may be candidates."""
    notes: list[str]
    scores: Iterator[pa.Table]
    rows: int = 0
    """At most so many scores."""
    facts: dict[str, Any] | None = None
    columns: tuple[str, ...] = ()
    """Of the receipts, that the scores were grouped by."""
    sample: pa.Table | None = None
    """The scores of the users on whom beta is chosen."""
    horizon: float | None = None
    calibrated: bool = False

    @classmethod
    def of(cls, receipts: Receipts, margin: float | None) -> Shop:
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
        if (outsized := _outsized_measures(receipts, found) & for_sale).any():
            notes.append(
                f"On no slate: {counted(int(outsized.sum()), 'item')} sold by measure, whose usual line costs far more "
                "than other products do. To offer one, list the price of a litre, a kilogram or a pack."
            )
        return cls(receipts, found, for_sale, for_sale & ~outsized, notes, iter(()))

    def scored_by(self, scorer: Scorer, top: int) -> Shop:
        users, top = self.receipts.users.ids, checked_top(top)
        if scorer.is_fitted:
            self.notes.append("The scorer was fitted before. It takes in these receipts, but learns no item from them.")
        scorer = scorer.knowing(self.receipts) if scorer.is_fitted else scorer.fit(self.receipts)
        fitted = scorer.fitted
        settings, squash = fitted.settings, not (scorer.calibrated or fitted.method.gives_shares)
        if settings.calibrate and not scorer.calibrated:
            self.notes.append("The receipts are too few to calibrate on, so the scores rank but are no probabilities.")
        offered = self.receipts.items.ids.filter(self.offered)

        def scores_of(some: pa.Array) -> Iterator[pa.Table]:
            return (_tidy(table, squash=squash) for table in scorer.stream(some, top, among=offered))

        sample = _spread(len(users))
        self.sample = pa.concat_tables(scores_of(users.take(sample)))
        self.scores = iter([self.sample]) if len(sample) == len(users) else scores_of(users)
        self.rows, self.facts = len(users) * min(top, len(offered)), {"settings": asdict(settings), **fitted.trial}
        self.columns = (*settings.user_groups, *settings.item_groups, *filter(None, [settings.variants]))
        self.horizon, self.calibrated = settings.horizon, scorer.calibrated
        return self

    def scored_outside(self, scores: Any, made_at: Any, top: int, options: ReadOptions, *, repeats: bool) -> Shop:
        """With another recommender's scores, calibrated on the receipts since they were made."""
        table, receipts, top = outside_scores.scores_table(scores, options), self.receipts, checked_top(top)
        later = receipts.only(~receipts.before(made_at))
        probability = outside_scores.calibrate(table, later)(table.numbers("score"))
        user, item = outside_scores.positions(table, receipts)
        known = (user >= 0) & np.append(self.offered, False)[item]
        if not known.all():
            self.notes.append(
                f"Skipped {counted(int((~known).sum()), 'score')} of an unknown user, or an item not on offer."
            )
        if unscored := len(receipts.users) - len(np.unique(user[known])):
            self.notes.append(f"{table.source} has no scores for {counted(unscored, 'user')}, who will get no slate.")
        rows = np.flatnonzero(known & (repeats | ~outside_scores.were_bought(user, item, receipts)))
        rows = rows[np.argsort(item[rows], kind="stable")]
        rows = rows[descending(probability[rows], user[rows])]
        rows = rows[places(user[rows]) <= top]
        found = {"user": receipts.users.ids.take(user[rows]), "item": receipts.items.ids.take(item[rows])}
        calibrated = _tidy(pa.table(found | {"score": probability[rows]}), squash=False)
        self.scores, self.rows = iter([calibrated]), len(rows)
        scored = np.unique(user[rows])
        self.sample = calibrated.filter(np.isin(user[rows], scored[_spread(len(scored))]))
        self.horizon, self.calibrated = holdout.span(later), True
        self.facts = {"scores": Path(table.source).name, "made_at": str(made_at)}
        return self

    @cached_property
    def demand(self) -> Demand:
        return latest_demand(self.receipts, self.horizon, self.money.units)

    @property
    def chances(self) -> Chances | None:
        if not self.calibrated:
            return None
        share = None if self.horizon is None else round(self.demand.shoppers / len(self.receipts.users), 4)
        return Chances(self.horizon, self.receipts.dated, if_shopping=True, shopping_share=share)

    def tables(self) -> dict[str, pa.Table]:
        items, users, found = self.receipts.items, self.receipts.users, self.money
        estimates = {"price": found.price, "profit": found.profit}
        measured = {"demand": self.demand.units, "reach": self.demand.reach}
        estimates |= {name: values for name, values in measured.items() if name not in (items.given or ())}
        return {
            "items": shop_table(items, self.for_sale, estimates, self.columns, self.notes),
            "users": shop_table(
                users, np.ones(len(users), np.bool_), {"budget": found.budget}, self.columns, self.notes
            ),
        }

    def model(self, tables: Mapping[str, pa.Table]) -> StartingModel:
        if not self.sample:
            raise nothing_to_offer()
        has_budget = "price" in tables["items"].column_names and "budget" in tables["users"].column_names
        model = StartingModel("profit" in tables["items"].column_names, has_budget)
        if not model.has_profit:
            return model
        # Without the shop's other columns, as one of them could override a parameter.
        items, users = (table.select(sorted(_MONEY & set(table.column_names))) for table in tables.values())
        users = users.filter(pc.is_in(users["user"], self.sample["user"]))
        sample = Instance(items, users, self.sample.select(["user", "item", "score"]))
        return replace(model, beta=chosen_beta(sample, model.load(), SLOTS))

    def instance(self) -> Instance:
        tables = self.tables()
        model = self.model(tables)
        shop = Instance(**tables, scores=pa.concat_tables(self.scores))
        shop.model, shop.chances = model.keys, self.chances
        shop.files = self.receipts.files
        shop.notes += self.notes
        return shop

    def write(self, folder: Folder, progress: Progress, keep: Sequence[str] = ()) -> dict[str, Any]:
        """Returns what it wrote to scoring.json. `keep` names further columns of the customer list to write."""
        tables = self.tables()
        model = self.model(tables)
        tables["users"] = self._without_personal_columns(tables["users"], folder, keep)
        facts = {"lines": len(self.receipts), "period": self.receipts.period, **(self.facts or {})}
        facts |= self.chances.record() if self.chances else {"chances": False}
        facts |= {"beta": model.beta, "notes": self.notes}
        return folder.write(tables, self.scores, self.rows, model.text, facts, progress)

    def _without_personal_columns(self, users: pa.Table, folder: Folder, keep: Sequence[str]) -> pa.Table:
        aliases = self.receipts.users.aliases

        def ours(header: str) -> str:
            name = column_name(header)
            return name if name in users.column_names else aliases.get(name, name)

        for header in keep:
            if ours(header) not in users.column_names:
                raise InputError(f"The users have no column {header!r} to keep. {suggest(header, users.column_names)}")
        wanted = {"user", *usable_columns(folder.path / "model.toml"), *map(ours, [*self.columns, *keep])}
        if left_out := [name for name in users.column_names if name not in wanted]:
            self.notes.append(f"Left out of the users, as they may be personal: {listed(left_out)}. --keep keeps one.")
        return users.drop_columns(left_out)


def _spread(users: int) -> Ints:
    """The positions of the users on whom beta is chosen."""
    return np.unique(np.linspace(0, users - 1, min(users, SAMPLE_USERS)).round().astype(np.int64))


def _outsized_measures(receipts: Receipts, found: money.Money) -> Bools:
    """The goods sold by measure whose usual line costs more than nearly anything that is sold by the piece.

    A tank of fuel is priced as one unit only because a millilitre would make no sense. Beside single groceries, its
    profit would then put it first on every slate.
    """
    sold = receipts.sales.item
    by_piece = found.price[sold[found.units[sold] == 1]] if (found.units != 1).any() else np.zeros(0)
    if np.isnan(by_piece).all():
        return np.zeros(len(found.units), dtype=np.bool_)
    return np.asarray((found.units != 1) & (found.price > np.nanquantile(by_piece, 0.95)))


def _tidy(scores: pa.Table, *, squash: bool) -> pa.Table:
    """With short scores. `squash` brings those of any size within 0 to 1, in the same order."""
    values = scores["score"].to_numpy()
    return scores.set_column(2, "score", pa.array((values / (1 + values) if squash else values).round(_PLACES)))
