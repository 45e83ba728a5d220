"""Divides what the policies may know from what judges them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from optrec.analysis.evaluation.ground_truth import Catalogue
from optrec.analysis.evaluation.judged_slates import ANY_MODEL, catalogue_of
from optrec.analysis.evaluation.policies import top_k
from optrec.core.errors import InputError
from optrec.core.location import Location
from optrec.data.files import PathLike
from optrec.data.instance import Instance
from optrec.data.receipts.receipts import Receipts
from optrec.data.receipts.register import Register
from optrec.data.table import Table, column_name
from optrec.model.model import Model
from optrec.model.scope import Scope
from optrec.scoring import outside_scores
from optrec.scoring.assortment import Assortment
from optrec.scoring.scorer import Scorer
from optrec.scoring.settings import Settings
from optrec.scoring.shop import score
from optrec.solving.pipeline import bind

HELD_OUT = 0.2
_OFTEN = 0.05
"""A policy with a larger share of repeats among its picks is taken to offer them on purpose."""


@dataclass(frozen=True, eq=False)
class HoldoutSplit:
    earlier: Receipts | None
    later: Receipts
    instance: Instance | None
    scorer: Scorer | None
    """If the instance was scored here."""
    settings: Settings
    """Its `repeats` and `variants` also decide what counts as a hit: a purchase that no slate may offer does not."""
    catalogue: Catalogue
    accounts: tuple[str, Model] | None = None
    """The model, and its name, whose definitions of price and profit measure every policy."""

    @classmethod
    def of(
        cls,
        receipts: Receipts,
        instance: Instance | PathLike | None,
        split: Any,
        scoring: Mapping[str, Any],
        threads: int | None,
        picks: Mapping[str, Table],
        *,
        held_out: bool,
    ) -> HoldoutSplit:
        """Unless `scoring` settles it, repeat purchases count if some policy's picks are often repeats."""
        if held_out and split is not None:
            raise InputError("With every receipt held out there is nothing to split. Leave out one or the other.")
        to_score = instance is None and not held_out
        earlier, later = None, receipts
        if to_score or split is not None:
            earlier, later = receipts.split(HELD_OUT if split is None else split)
        shop = None if instance is None else _with_scores(instance)
        if earlier is not None and scoring.get("repeats") is None and not isinstance(scoring.get("method"), Scorer):
            tables = list(picks.values())
            if shop is not None:
                tables.append(top_k(shop, 10))
            shares = (_count_repeats(table, earlier) / max(len(table), 1) for table in tables)
            scoring = {**scoring, "repeats": any(share > _OFTEN for share in shares)}
        if earlier is not None and to_score:
            shop, scorer = _scored(earlier, scoring, threads)
            return cls(earlier, later, shop, scorer, scorer.settings, catalogue_of(shop))
        settings = Settings.of({name: scoring.get(name) for name in ("repeats", "variants")})
        allowed = {"repeats", "variants", "margin"} if instance is None else {"repeats", "variants"}
        if unused := [name for name in scoring if name not in allowed]:
            raise InputError(f"{unused[0]} is for scoring the receipts, and here they only judge. Leave it out.")
        if shop is None:  # the prices only measure the picks, which are already made
            money = Assortment.of(later, scoring.get("margin")).money
            catalogue = Catalogue(later.items.ids, int(later.items.listed.sum()), money.price, money.profit)
            return cls(None, later, None, None, settings, catalogue)
        return cls(earlier, later, shop, None, settings, catalogue_of(shop))

    def priced_by(self, model: Model, name: str) -> HoldoutSplit:
        assert self.instance is not None
        return replace(self, catalogue=catalogue_of(self.instance, model), accounts=(name, model))

    @property
    def scope(self) -> Scope | None:
        """Where to look up what a pick is worth."""
        model = self.accounts[1] if self.accounts else ANY_MODEL
        return None if self.instance is None else Scope(self.instance, model)

    @property
    def known(self) -> Receipts | None:
        """The receipts whose purchases do not count as hits if they are repeated."""
        return None if self.settings.repeats else self.earlier

    def repeats_among(self, picks: Table) -> int:
        """How many of some picks cannot be hits, as their users had bought those items before."""
        return 0 if self.known is None else _count_repeats(picks, self.known)

    @property
    def users(self) -> Table | None:
        return self.later.users.given if self.instance is None else self.instance.tables["users"]

    @property
    def items(self) -> Register:
        """Where to look up variants: in the receipts and their list, or else in the instance."""
        name = column_name(self.settings.variants)
        if self.instance is None or name in self.later.items:
            return self.later.items
        given = self.instance.tables["items"]
        return Register("item", given.columns["item"], given) if name in given else self.later.items

    @property
    def known_ids(self) -> dict[str, pa.Array]:
        """The users and the items that picks may name."""
        users = self.later.users.ids if self.instance is None else self.instance.tables["users"].columns["user"]
        return {"user": users, "item": self.catalogue.ids}

    @property
    def periods(self) -> dict[str, list[str]]:
        return {"earlier": list(self.earlier.period) if self.earlier else [], "held_out": list(self.later.period)}

    @property
    def notes(self) -> list[str]:
        notes = [*self.later.notes, *(self.instance.notes if self.instance else ())]
        if self.accounts is not None:
            notes.append(f"For every policy, price and profit are as {self.accounts[0]} defines them.")
        return list(dict.fromkeys(notes))

    @property
    def files(self) -> tuple[Location, ...]:
        return (*self.later.files, *(self.instance.files if self.instance else ()))


def _with_scores(instance: Instance | PathLike) -> Instance:
    shop = bind(instance, Model.define(maximize="score"))[0].in_memory()
    if "scores" not in shop.tables:
        raise InputError("The instance has no scores, so it has no slates to evaluate. Add scores.csv.")
    shop.tables["scores"].require("score")
    return shop


def _count_repeats(picks: Table, earlier: Receipts) -> int:
    return int(outside_scores.were_bought(*outside_scores.positions(picks, earlier), earlier).sum())


def _scored(earlier: Receipts, scoring: Mapping[str, Any], threads: int | None) -> tuple[Instance, Scorer]:
    keywords = dict(scoring)
    method = keywords.pop("method", None)
    if isinstance(method, Scorer):
        scorer = method
    else:
        settings = {name: keywords.pop(name) for name in keywords.keys() - {"top", "margin", "out", "out_format"}}
        scorer = Scorer(method, threads=threads, **settings)
    if scorer.is_fitted:
        raise InputError("A fitted Scorer may have seen the held-out receipts. Give one that is not yet fitted.")
    return score(earlier, scorer, **keywords), scorer
