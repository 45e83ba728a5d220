"""All the products, or all the customers: those in the shop's list and those seen only on receipts."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from optrec.core.arrays import Bools, Floats, Ints
from optrec.core.errors import InputError, suggest
from optrec.data import ids
from optrec.data.id_order import in_id_order
from optrec.data.receipts import cells
from optrec.data.receipts.attribute_history import AttributeHistory
from optrec.data.table import Labels, Table, column_name


@dataclass(frozen=True, eq=False)
class Register:
    key: str
    ids: pa.Array
    """Those in the list, in id order, and then the others."""
    given: Table | None
    """The shop's list, whose rows are the first of the ids."""
    withdrawn: int = 0
    """The number of the list's rows that are not for sale. They come after the others."""
    attribute_histories: dict[str, AttributeHistory] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)
    """Our name for each of the shop's headers."""
    until: float = np.inf
    """What lines after this time say is left out of `seen`, so that held-out receipts reveal nothing."""

    @classmethod
    def of(
        cls, key: str, given: Table | None, names: pa.Array, withdrawn: Bools | None = None
    ) -> tuple[Register, Ints]:
        """Also gives the place of each of the names from the receipts. `withdrawn` marks rows of the list."""
        if given is None:
            return cls(key, names, None), np.arange(len(names))
        not_for_sale = given.columns[key][:0] if withdrawn is None else given.columns[key].filter(withdrawn)
        given = in_id_order(given, key)
        if len(not_for_sale):
            given = given.take(np.argsort(ids.find(given.columns[key], not_for_sale) >= 0, kind="stable"))
        listed = given.columns[key]
        place = ids.find(names, listed)
        if len(names) and (place < 0).all():
            raise InputError(
                f"No {key} of the receipts is in {given.source}: they have ids like {names[0].as_py()!r}, and it has "
                f"ids like {listed[0].as_py()!r}. Name the columns that match with --column {key}=HEADER."
            )
        if len(others := names.filter(place < 0)):
            place[place < 0] = len(listed) + np.arange(len(others))
            listed = ids.joined([listed, others])
        return cls(key, listed, given, len(not_for_sale)), place

    def only(self, kept: Bools) -> Register:
        """Some of them, which include all that are in the list."""
        attribute_histories = {name: history.only(kept) for name, history in self.attribute_histories.items()}
        return replace(self, ids=self.ids.filter(kept), attribute_histories=attribute_histories)

    def __len__(self) -> int:
        return len(self.ids)

    def __contains__(self, name: str) -> bool:
        return name in self.seen or (self.given is not None and name in self.given)

    @cached_property
    def seen(self) -> dict[str, pa.Array]:
        """The spare columns of the receipts."""
        return {name: history.until(self.until) for name, history in self.attribute_histories.items()}

    @property
    def listed(self) -> Bools:
        """Which are in the shop's list, and not withdrawn from sale. All are, if there is no list."""
        in_list = len(self) if self.given is None else len(self.given)
        return np.arange(len(self)) < in_list - self.withdrawn

    def numbers(self, name: str) -> Floats:
        """A column of the list, with NaN wherever there is no value."""
        numbers = np.full(len(self), np.nan)
        if self.given is not None and name in self.given:
            numbers[: len(self.given)] = cells.numbers(self.given, name, finite=False)
        return numbers

    def name_of(self, header: str) -> str:
        """Our name for a column, which the user may call by that name or by the shop's own header."""
        name = column_name(header)
        return name if name in self else self.aliases.get(name, name)

    def labels(self, header: str) -> Labels:
        """A column of the list, or else of the receipts."""
        name = self.name_of(header)
        if name not in self:
            known = [*(self.given.columns if self.given is not None else ()), *self.seen]
            raise InputError(f"Neither the {self.key}s nor the receipts have a column {name!r}. {suggest(name, known)}")
        if self.given is None or name not in self.given:
            return Labels(*ids.encode(self.seen[name]))
        codes, names = self.given.labels(name)
        return Labels(np.pad(codes, (0, len(self) - len(codes)), constant_values=-1), names)


def groups_of(columns: Sequence[Ints], size: int) -> Ints:
    """A number for each combination of codes, in which a blank is a value like any other."""
    group = np.zeros(size, dtype=np.int64)
    for codes in columns:
        group = pd.factorize(group * (codes.max(initial=0) + 2) + codes + 1, sort=True)[0]
    return group
