"""`score`: from receipts to a whole instance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from optrec.core.errors import InputError
from optrec.data.chances import Chances
from optrec.data.files import PathLike, read
from optrec.data.instance import Instance
from optrec.data.read_options import ReadOptions
from optrec.data.receipts.receipts import Receipts
from optrec.data.receipts.shop_tables import shop_table
from optrec.effort import Progress
from optrec.scoring import candidate_scores, outside_scores, privacy
from optrec.scoring.assortment import Assortment
from optrec.scoring.beta import chosen_beta
from optrec.scoring.candidate_scores import CandidateScores
from optrec.scoring.demand import Demand, latest_demand
from optrec.scoring.instance_folder import Folder, nothing_to_offer
from optrec.scoring.scorer import TOP, Scorer
from optrec.scoring.starting_model import SLOTS, StartingModel

_COLUMNS_FOR_BETA = {"item", "user", "price", "profit", "budget"}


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
    """Makes an instance from receipts: each customer's candidates and budget, and a model that suits what is known.

    Args:
        receipts: Receipts, a DataFrame of their lines, or the files to read them from.
        method: The name of a scoring method, or a Scorer, which may be fitted already. The default is `blend`.
        top: The most candidates that a customer gets.
        margin: The share of the price that is profit, for items with no cost.
        out: A folder to write the instance to as it is made, so that it may be larger than memory.
        out_format: `csv` or `parquet`. The default is CSV for a small table, and Parquet for a large one.
        keep: Further columns of the customer list to write to `out`. Otherwise the folder gets only those that a
            model or a setting uses, as the others may be personal.
        **settings: Those of a Scorer, such as `repeats=True`.

    Returns:
        An Instance that is ready for `solve`.

    Example:
        >>> from optrec import synthetic
        >>> receipts = optrec.Receipts(*synthetic.receipts(users=30, items=40, lines=600))
        >>> shop = optrec.score(receipts, "item-cosine", top=12)
        >>> optrec.solve(shop).status
        'optimal'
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
    """Builds an instance: call `scored_by` or `scored_outside`, and then `instance` or `write`."""

    receipts: Receipts
    assortment: Assortment
    notes: list[str]
    scores: CandidateScores = field(init=False, repr=False)

    @classmethod
    def of(cls, receipts: Receipts, margin: float | None) -> Shop:
        assortment = Assortment.of(receipts, margin)
        return cls(receipts, assortment, receipts.notes + assortment.notes)

    def scored_by(self, scorer: Scorer, top: int) -> Shop:
        self.scores = candidate_scores.from_scorer(scorer, self.receipts, self.assortment.offered, top)
        self.notes += self.scores.notes
        return self

    def scored_outside(self, scores: Any, made_at: Any, top: int, options: ReadOptions, *, repeats: bool) -> Shop:
        table = outside_scores.scores_table(scores, options)
        offered = self.assortment.offered
        self.scores = candidate_scores.from_outside(table, made_at, self.receipts, offered, top, repeats=repeats)
        self.notes += self.scores.notes
        return self

    def instance(self) -> Instance:
        tables = self._items_and_users()
        scores = pa.concat_tables(self.scores.read())
        model = self._model(tables)
        shop = Instance(**tables, scores=scores)
        shop.model = model.keys
        shop.chances = self._chances
        shop.files = self.receipts.files
        shop.notes += self.notes
        return shop

    def write(self, folder: Folder, progress: Progress, keep: Sequence[str] = ()) -> dict[str, Any]:
        """Returns what it wrote to scoring.json. `keep` names further columns of the customer list to write."""
        tables = self._items_and_users()
        users = privacy.without_personal_columns(
            tables["users"], self.receipts.users, folder.model_file, self.scores.grouping_columns, keep, self.notes
        )

        def model_and_facts() -> tuple[str, dict[str, Any]]:
            model = self._model(tables)
            facts = {"lines": len(self.receipts), "period": self.receipts.period, **self.scores.facts}
            facts |= self._chances.record() if self._chances else {"chances": False}
            facts |= {"beta": model.beta, "notes": self.notes}
            return model.text, facts

        lists = tables | {"users": users}
        return folder.write(lists, self.scores.read(), self.scores.most_rows, model_and_facts, progress)

    @cached_property
    def _demand(self) -> Demand:
        return latest_demand(self.receipts, self.scores.horizon, self.assortment.money.units)

    @property
    def _chances(self) -> Chances | None:
        if not self.scores.calibrated:
            return None
        horizon = self.scores.horizon
        share = None if horizon is None else round(self._demand.shoppers / len(self.receipts.users), 4)
        return Chances(horizon, self.receipts.dated, if_shopping=True, shopping_share=share)

    def _items_and_users(self) -> dict[str, pa.Table]:
        items, users = self.receipts.items, self.receipts.users
        money = self.assortment.money
        estimates = {"price": money.price, "profit": money.profit}
        measured = {"demand": self._demand.units, "reach": self._demand.reach}
        estimates |= {name: values for name, values in measured.items() if name not in (items.given or ())}
        everyone = np.ones(len(users), np.bool_)
        used = self.scores.grouping_columns
        return {
            "items": shop_table(items, self.assortment.for_sale, estimates, used, self.notes),
            "users": shop_table(users, everyone, {"budget": money.budget}, used, self.notes),
        }

    def _model(self, tables: Mapping[str, pa.Table]) -> StartingModel:
        """Beta is chosen on a sample of the scores, so they must have been read."""
        sample = self.scores.sample()
        if not len(sample):
            raise nothing_to_offer()
        items = _columns_for_beta(tables["items"])
        users = _columns_for_beta(tables["users"])
        has_budget = "price" in items.column_names and "budget" in users.column_names
        model = StartingModel("profit" in items.column_names, has_budget)
        if not model.has_profit:
            return model
        users = users.filter(pc.is_in(users["user"], sample["user"]))
        small_shop = Instance(items, users, sample.select(["user", "item", "score"]))
        return replace(model, beta=chosen_beta(small_shop, model.load(), SLOTS))


def _columns_for_beta(table: pa.Table) -> pa.Table:
    """Without the shop's other columns, as one of them could override a parameter."""
    return table.select(sorted(_COLUMNS_FOR_BETA & set(table.column_names)))
