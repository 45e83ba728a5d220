"""A limit as a model states it, and what each kind of limit must provide."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Self

from optrec.core.arrays import Floats, Ints
from optrec.core.errors import InputError, listed
from optrec.model import limit_kinds, validation
from optrec.model.definitions import written_out
from optrec.model.expression import Expression, Name, Node, described, is_condition, parse
from optrec.model.group_rule import GroupRule, kinds_in
from optrec.program.fields import Field, Sample
from optrec.program.limits import GroupedLimit

if TYPE_CHECKING:
    from optrec.model.scope import Scope

SUM = "sum"
"""The usual kind."""
AMENDING_KEYS = ("or_none", "penalty", "priority", "label", "structural")
"""A section with only these changes the limit of its name, and does not replace it."""
_COMMON_KEYS = ("per", "min", "max", *AMENDING_KEYS)


class LimitKind(ABC):
    """What a limit measures in each group. Each module of `limit_kinds` has one, called KIND."""

    key: ClassVar[str]
    """The key that chooses it in a model file. Its value there is the limit's operand."""
    is_public: ClassVar[bool] = True
    """False for a kind that only `Scope.limits` adds, and that no model file can name."""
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

    def breaches(self, scope: Scope, picks: Sample) -> list[tuple[int, str]] | None:
        """For a kind that can say more than that a bound is broken: each user who breaks it, and how."""
        return None


@cache
def kinds() -> dict[str, LimitKind]:
    """By key, the usual kind first."""
    found: list[LimitKind] = kinds_in(limit_kinds)
    return {kind.key: kind for kind in sorted(found, key=lambda kind: kind.key != SUM)}


@dataclass(frozen=True, kw_only=True)
class Limit(GroupRule):
    """For each group of `per`: min <= a measure of its picks <= max."""

    measure: str
    """The key of its kind."""
    operand: Expression
    min: Expression | None = None
    max: Expression | None = None
    or_none: bool = False
    """Whether a group with no picks is exempt from `min`."""
    penalty: Expression | None = None
    priority: int | None = None
    """Either of those two makes it soft."""
    structural: bool = False
    """Whether nobody could lift it, so that a report leaves it out."""

    @classmethod
    def parse(cls, name: str, keys: Any, origin: str, *, has_users: bool) -> Self:
        """From its section of a model file."""
        if not isinstance(keys, Mapping):
            raise InputError(f"{origin} must be a section with per and min or max, or false to remove the limit.")
        public = [key for key, kind in kinds().items() if kind.is_public]
        validation.refuse_unknown_keys(keys, (*public, *_COMMON_KEYS), origin)
        measures = [key for key in public if key in keys] or [SUM]
        if len(measures) > 1:
            raise InputError(f"{origin} has both {listed(measures)}. Give each a limit of its own.")
        measure = measures[0]
        numbers = {key: parse(keys[key], f"{origin}.{key}") for key in ("min", "max", "penalty") if key in keys}
        if "min" not in keys and "max" not in keys:
            raise InputError(f"{origin} has neither min nor max. Add one.")
        limit = cls(
            name=name,
            measure=measure,
            operand=kinds()[measure].parse(keys.get(measure, 1), f"{origin}.{measure}"),
            per=validation.grouping_keys(keys, origin, has_users=has_users),
            min=numbers.get("min"),
            max=numbers.get("max"),
            or_none=validation.flag(keys.get("or_none", False), f"{origin}.or_none"),
            penalty=numbers.get("penalty"),
            priority=_priority(keys.get("priority"), origin),
            label=validation.text(keys.get("label", ""), f"{origin}.label"),
            structural=validation.flag(keys.get("structural", False), f"{origin}.structural"),
        )
        _refuse_contradictions(limit, origin)
        return limit

    def amended(self, keys: Mapping[str, Any], origin: str) -> Limit:
        """With some of the AMENDING_KEYS changed. A penalty replaces a priority, and the reverse."""
        given = Limit.parse(self.name, {"per": [], "min": 0, **keys}, origin, has_users=False)
        changed = {*keys, "penalty", "priority"} if given.is_soft else keys.keys()
        limit = replace(self, **{key: getattr(given, key) for key in changed})
        _refuse_contradictions(limit, origin)
        return limit

    @property
    def kind(self) -> LimitKind:
        return kinds()[self.measure]

    @property
    def is_soft(self) -> bool:
        return self.penalty is not None or self.priority is not None

    @property
    def adds_over_users(self) -> bool:
        """Whether users who share it affect each other only through a sum of what each uses."""
        return self.kind.adds_over_users and not self.or_none

    @property
    def counts_units(self) -> bool:
        return self.measure == SUM and self.operand.tree == 1

    @property
    def is_ban(self) -> bool:
        """Whether it allows no pick for which a condition holds, as `sum = "price > budget"` with `max = 0` does."""
        allows_none = self.min is None and self.max is not None and self.max.tree == 0
        return allows_none and not self.is_soft and self.measure == SUM and is_condition(self.operand.tree)

    def expressions(self) -> Iterator[Expression]:
        yield from (part for part in (self.operand, *self.per, self.min, self.max, self.penalty) if part is not None)

    def written_out(self, meaning: Mapping[Name, Node]) -> Limit:
        return replace(
            self,
            operand=written_out(self.operand, meaning),
            per=tuple(written_out(key, meaning) for key in self.per),
            min=self.min and written_out(self.min, meaning),
            max=self.max and written_out(self.max, meaning),
            penalty=self.penalty and written_out(self.penalty, meaning),
        )


def _priority(given: Any, origin: str) -> int | None:
    if given is not None and (isinstance(given, bool) or not isinstance(given, Integral)):
        raise InputError(f"{origin}.priority must be a whole number such as 1, not {described(given)}.")
    return None if given is None else int(given)


def _refuse_contradictions(limit: Limit, origin: str) -> None:
    if limit.penalty is not None and limit.priority is not None:
        raise InputError(f"{origin} has both penalty and priority. Keep the penalty if a miss has a price.")
    if limit.or_none and limit.min is None:
        raise InputError(f"{origin} has or_none, which exempts an empty group from min, but no min. Add one.")
    lower, upper = limit.min, limit.max
    if lower is None or upper is None:
        return
    if isinstance(lower.tree, float) and isinstance(upper.tree, float) and lower.tree > upper.tree:
        raise InputError(f"{origin}: min ({lower.text}) is above max ({upper.text}). Swap or change them.")
