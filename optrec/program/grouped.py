"""The base of every limit and term in a Program: a function of each group's picks."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from optrec.core.arrays import Floats, Ints, distinct_keys
from optrec.program.fields import Field, Level, Sample

if TYPE_CHECKING:
    from optrec.program.builder import Builder
    from optrec.program.coupling import Coupling


class GroupedPicks(NamedTuple):
    """Some picks, and a list of groups that has all of theirs."""

    rows: Sample
    quantity: Ints
    place: Ints
    """Each pick's group, as a position in the list."""
    block: Ints
    group: Ints
    """The list. The block is 0 for a shared group."""

    @property
    def size(self) -> int:
        """How many groups are listed."""
        return len(self.group)

    @property
    def column(self) -> Ints:
        """Each pick's position among the candidates."""
        assert self.rows.candidate is not None
        return self.rows.candidate

    def look_up(self, table: NDArray[Any]) -> NDArray[Any]:
        return look_up(table, self.block, self.group)


def look_up(table: NDArray[Any], block: Ints, group: Ints) -> NDArray[Any]:
    """Reads a table by block and group. An axis has length 1 if the table is the same all along it."""
    found = table[block if table.shape[0] != 1 else 0, group if table.shape[1] != 1 else 0]
    return np.broadcast_to(found, group.shape + table.shape[2:])


@dataclass(frozen=True, eq=False, kw_only=True)
class Grouped(ABC):
    """In a subclass, each Field has a number for each candidate, and each array is a table by block and group.

    That convention lets a Program cut and merge any kind of limit or term without knowing it.
    """

    group: Field
    """Each candidate's group, or -1 if it is in none."""
    groups: int
    shared: bool = False
    """Whether a group spans all the blocks. Otherwise each block has these groups for itself."""

    @property
    def is_total(self) -> bool:
        """Whether one group holds every candidate of a block."""
        return self.group.level is Level.CONSTANT

    @property
    def is_linear(self) -> bool:
        """Whether it is a plain limit on a grouped sum, which every solver accepts."""
        return False

    @property
    @abstractmethod
    def needs_picks(self) -> bool:
        """Whether a group with no picks can break it, or change the objective."""

    @abstractmethod
    def values(self, picks: GroupedPicks) -> Floats:
        """What each listed group adds to the objective."""

    @abstractmethod
    def linearise(self, builder: Builder, name: str) -> None:
        """Restates it with auxiliary variables and linear rows."""

    def decompose(self, coupling: Coupling, name: str) -> None:
        """For one that is shared: restates it as rows and switches, so that it can be priced. This default cannot."""
        coupling.is_complete = False

    @abstractmethod
    def given(self, others: GroupedPicks) -> Self:
        """For one that is shared: what it means for a single block, when the other blocks keep these picks."""

    def with_fields(self, change: Callable[[Field], Field]) -> Self:
        changed = {key: change(part) for key, part in vars(self).items() if isinstance(part, Field)}
        return replace(self, **changed)  # type: ignore[arg-type]

    def with_tables(self, change: Callable[[NDArray[Any]], NDArray[Any]]) -> Self:
        changed = {key: change(part) for key, part in vars(self).items() if isinstance(part, np.ndarray)}
        return replace(self, **changed)  # type: ignore[arg-type]

    def gather(self, picks: Sample, quantity: Ints, blocks: int) -> GroupedPicks:
        """Lists the groups that matter: all of them if they are few or if an empty one matters, else those in use."""
        group = picks.of(self.group)
        if group.min(initial=0) < 0:
            inside = np.flatnonzero(group >= 0)
            picks = picks.take(inside)
            quantity = quantity[inside]
            group = group[inside]
        owners = 1 if self.shared else blocks
        keys = group if owners == 1 else picks.user * self.groups + group
        if owners == 1 or self.is_total or self.needs_picks:
            listed = np.arange(owners * self.groups)
            place = keys
        else:
            listed, place = distinct_keys(keys)
        return GroupedPicks(picks, quantity, place, *np.divmod(listed, max(self.groups, 1)))
