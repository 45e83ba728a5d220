"""A limit as a model states it, and what each kind of limit must provide."""

import importlib
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Self

from optrec.core.arrays import Floats, Ints
from optrec.core.errors import InputError, listed
from optrec.model import limit_kinds, validation
from optrec.model.definitions import written_out
from optrec.model.expression import Expression, Name, Node, is_condition, is_user, parse
from optrec.program.fields import Field, Sample
from optrec.program.limits import GroupedLimit

if TYPE_CHECKING:
    from optrec.model.scope import Scope

SUM = "sum"
"""The usual kind."""
_COMMON_KEYS = ("per", "min", "max", "label", "structural")


class LimitKind(ABC):
    """What a limit measures in each group. Each module of `limit_kinds` has one, called KIND."""

    key: ClassVar[str]
    """The key that chooses it in a model file. Its value there is the limit's operand."""
    adds_over_users: ClassVar[bool] = False
    """Whether a shared group's measure is the sum of each user's own, so that users can be solved in partitions."""

    def parse(self, source: Any, origin: str) -> Expression:
        return parse(source, origin)

    @abstractmethod
    def describe(self, operand: Expression) -> str:
        """The measure, as the subject of a sentence."""

    @abstractmethod
    def formulate(self, operand: Expression, scope: Scope, copies: Field, **common: Any) -> GroupedLimit:
        """The limit as solvers see it. `common` has the groups and bounds, as keywords for a GroupedLimit."""

    @abstractmethod
    def amounts(
        self, operand: Expression, scope: Scope, picks: Sample, quantity: Ints, group: Ints
    ) -> tuple[Floats, Ints]:
        """For the audit: a weight and a quantity for each pick, whose products add up to its group's measure.

        It works from the tables, and so must use nothing that `formulate` made.
        """


@cache
def kinds() -> dict[str, LimitKind]:
    """By key, the usual kind first."""
    modules = pkgutil.iter_modules(limit_kinds.__path__, f"{limit_kinds.__name__}.")
    found: list[LimitKind] = [importlib.import_module(module.name).KIND for module in modules]
    return {kind.key: kind for kind in sorted(found, key=lambda kind: kind.key != SUM)}


@dataclass(frozen=True)
class Limit:
    """For each group of `per`: min <= a measure of its picks <= max."""

    name: str
    measure: str
    """The key of its kind."""
    operand: Expression
    per: tuple[Expression, ...]
    min: Expression | None
    max: Expression | None
    label: str = ""
    """What a report calls it, in place of its name."""
    structural: bool = False
    """Whether nobody could lift it, so that a report leaves it out."""

    @classmethod
    def parse(cls, name: str, keys: Any, origin: str, *, has_users: bool) -> Self:
        """From its section of a model file."""
        if not isinstance(keys, Mapping):
            raise InputError(f"{origin} must be a section with per and min or max, or false to remove the limit.")
        validation.refuse_unknown_keys(keys, (*kinds(), *_COMMON_KEYS), origin)
        if "min" not in keys and "max" not in keys:
            raise InputError(f"{origin} has neither min nor max. Add one.")
        measures = [key for key in kinds() if key in keys] or [SUM]
        if len(measures) > 1:
            raise InputError(f"{origin} has both {listed(measures)}. Give each a limit of its own.")
        measure = measures[0]
        lower, upper = (parse(keys[key], f"{origin}.{key}") if key in keys else None for key in ("min", "max"))
        _refuse_crossed(lower, upper, origin)
        return cls(
            name,
            measure,
            operand=kinds()[measure].parse(keys.get(measure, 1), f"{origin}.{measure}"),
            per=validation.grouping_keys(keys, origin, has_users=has_users),
            min=lower,
            max=upper,
            label=validation.text(keys.get("label", ""), f"{origin}.label"),
            structural=validation.flag(keys.get("structural", False), f"{origin}.structural"),
        )

    @property
    def kind(self) -> LimitKind:
        return kinds()[self.measure]

    @property
    def per_user(self) -> bool:
        return any(is_user(key.tree) for key in self.per)

    @property
    def counts_units(self) -> bool:
        return self.measure == SUM and self.operand.tree == 1

    @property
    def is_ban(self) -> bool:
        """Whether it allows no pick for which a condition holds, as `sum = "price > budget"` with `max = 0` does."""
        allows_none = self.min is None and self.max is not None and self.max.tree == 0
        return allows_none and self.measure == SUM and is_condition(self.operand.tree)

    def expressions(self) -> Iterator[Expression]:
        yield from (part for part in (self.operand, *self.per, self.min, self.max) if part is not None)

    def written_out(self, meaning: Mapping[Name, Node]) -> Limit:
        return replace(
            self,
            operand=written_out(self.operand, meaning),
            per=tuple(written_out(key, meaning) for key in self.per),
            min=self.min and written_out(self.min, meaning),
            max=self.max and written_out(self.max, meaning),
        )


def _refuse_crossed(lower: Expression | None, upper: Expression | None, origin: str) -> None:
    if lower is None or upper is None:
        return
    if isinstance(lower.tree, float) and isinstance(upper.tree, float) and lower.tree > upper.tree:
        raise InputError(f"{origin}: min ({lower.text}) is above max ({upper.text}). Swap or change them.")
