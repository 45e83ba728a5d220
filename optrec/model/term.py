"""A term as a model states it, and what each kind of term must provide."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, ClassVar, NamedTuple, Self

from optrec.core.arrays import Floats
from optrec.core.errors import InputError
from optrec.model import term_kinds, validation
from optrec.model.definitions import written_out
from optrec.model.expression import Call, Expression, Name, Node, as_text, calls_in, parse
from optrec.model.group_rule import GroupRule, kinds_in
from optrec.program.fields import Field
from optrec.program.grouped import Grouped

PICKED = "picked"


def depends_on_picks(node: Node) -> bool:
    return any(call.operation == PICKED for call in calls_in(node))


class TermContext(NamedTuple):
    """Evaluates the parts of a term's value over an instance."""

    value: Expression
    by_group: Callable[[Node], Floats]
    """A table by block and group, of a part that does not depend on the picks. It is NaN where no row says."""
    by_candidate: Callable[[Node], Field]
    """The numbers of the argument of a `picked`."""
    common: dict[str, Any]
    """The groups, as keywords for a Grouped."""


class TermKind(ABC):
    """A family of functions of a group's picks. Each module of `term_kinds` has one, called KIND."""

    forms: ClassVar[str]
    """What it accepts, for the message that refuses anything else."""

    @abstractmethod
    def refused_part(self, summand: Node) -> Node | None:
        """The part of a summand that is beyond this kind, or None if it accepts the summand."""

    @abstractmethod
    def formulate(self, summands: list[Node], context: TermContext) -> list[Grouped]:
        """The sum of the summands that it accepted, as solvers see it."""


@cache
def kinds() -> list[TermKind]:
    return kinds_in(term_kinds)


@dataclass(frozen=True, kw_only=True)
class Term(GroupRule):
    """Adds to the objective, for each group of `per`, a function of that group's picks."""

    value: Expression

    @classmethod
    def parse(cls, name: str, keys: Any, origin: str, *, has_users: bool) -> Self:
        """From its section of a model file."""
        if not isinstance(keys, Mapping):
            raise InputError(f"{origin} must be a section with per and value, or false to remove the term.")
        validation.refuse_unknown_keys(keys, ("per", "value", "label"), origin)
        if "value" not in keys:
            raise InputError(f'{origin} has no value. Add one, such as value = "-fee * (picked(1) > 0)".')
        return cls(
            name=name,
            per=validation.grouping_keys(keys, origin, has_users=has_users),
            value=parse(keys["value"], f"{origin}.value"),
            label=validation.text(keys.get("label", ""), f"{origin}.label"),
        )

    def expressions(self) -> Iterator[Expression]:
        yield self.value
        yield from self.per

    def written_out(self, meaning: Mapping[Name, Node]) -> Term:
        per = tuple(written_out(key, meaning) for key in self.per)
        return replace(self, value=written_out(self.value, meaning), per=per)

    def summands_by_kind(self) -> dict[TermKind, list[Node]]:
        """Refuses a value that is not a sum of the accepted forms."""
        if not depends_on_picks(self.value.tree):
            raise self.value.fault(
                "it does not depend on the picks. Use picked(x), the sum of x over the group's units."
            )
        found: dict[TermKind, list[Node]] = {}
        for summand in _summands(self.value.tree):
            kind = next((kind for kind in kinds() if kind.refused_part(summand) is None), None)
            if kind is None:
                part = kinds()[0].refused_part(summand)
                forms = "; and ".join(kind.forms for kind in kinds())
                assert part is not None
                raise self.value.fault(f"{as_text(part)} cannot stand in a term. A term adds up multiples of {forms}.")
            found.setdefault(kind, []).append(summand)
        return found


def _summands(node: Node) -> Iterator[Node]:
    if not isinstance(node, Call) or node.operation not in ("+", "-") or not depends_on_picks(node):
        yield node
        return
    left, right = node.arguments
    yield from _summands(left)
    for summand in _summands(right):
        yield summand if node.operation == "+" else Call("negative", (summand,))
