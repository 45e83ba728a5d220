"""A shop's table under its own headers, with what each column means."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from optrec.core.arrays import Floats
from optrec.core.errors import InputError
from optrec.data.receipts import cells
from optrec.data.receipts.vendors import Layout
from optrec.data.table import Table

DISCOUNTS = ("discount", "unit_discount", "discount_rate", "order_discount")
REFUNDS = ("refunded", "returned", "order_refunded")
ORDER_SUMS = ("order_total", "order_subtotal", "order_shipping")
STATUSES = ("status", "cancelled", "discontinued", "available")
QUALIFIERS = {
    "receipts": (*DISCOUNTS, *REFUNDS, *ORDER_SUMS, "line_cost", "status", "cancelled", "currency"),
    "items": ("status", "discontinued", "available", "currency", "sale_price", "margin_rate"),
}
"""Names that change what the other columns come to. Their columns keep the shop's headers."""


@dataclass(frozen=True, eq=False)
class MappedTable:
    table: Table
    role: str
    headers: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The header of each of our names. Only the `STATUSES` may have several."""
    settled: frozenset[str] = frozenset()
    """The names that the user or a layout has decided, perhaps as having no column."""
    layout: Layout | None = None
    alone: bool = True
    """False if an option must say which table it is for."""

    def __contains__(self, name: str) -> bool:
        return name in self.headers

    def header(self, name: str) -> str:
        return self.headers[name][0]

    def column(self, name: str) -> pa.Array:
        return self.table.columns[self.header(name)]

    def numbers(self, name: str) -> Floats:
        """With NaN for an empty cell, and throughout if there is no such column."""
        if name not in self:
            return np.full(len(self.table), np.nan)
        with optional(name, self.option(name)):
            return cells.numbers(self.table, self.header(name))

    def require(self, *names: str) -> None:
        """Refuses a table that lacks one of these names, or has lists in a column that is read as labels."""
        missing = [name for name in names if name not in self]
        for name in missing:
            # The table raises the usual message. An unused column of that name must not satisfy it.
            self.table.renamed({f"{name}_as_given": name}).require(name)
        for name in self.headers:
            if name in (*names, "basket", "time", *QUALIFIERS.get(self.role, ())):
                self.table.require(*self.headers[name])

    def is_open(self, *names: str) -> bool:
        """Whether none of these names has been settled."""
        return self.settled.isdisjoint(names)

    def unused(self) -> list[str]:
        used = {header for headers in self.headers.values() for header in headers}
        return [header for header in self.table.columns if header not in used]

    def using(self, name: str, *headers: str) -> MappedTable:
        return replace(self, headers={**self.headers, name: headers}) if headers else self

    def option(self, name: str, header: str = "") -> str:
        """What a user types to give a name this header, or none."""
        prefix = "" if self.alone else f"{self.role}."
        return f"--column {shlex.quote(f'{prefix}{name}={header}')}"

    def question(self, problem: str, choices: Mapping[str, str]) -> str:
        """A message that offers an option for each of the meanings that a column may have."""
        lines = [f"  {option}  if {meaning}" for option, meaning in choices.items()]
        return "\n".join([f"{self.table.source}: {problem} Give one of:", *lines])

    def named(self) -> Table:
        """The table under our names, with a note of the mapping. An unused column that had such a name loses it."""
        qualifiers = QUALIFIERS.get(self.role, ())
        names = {name: self.header(name) for name in self.headers if name not in qualifiers}
        reserved = set(self.settled).difference(qualifiers)
        if self.role == "receipts":
            reserved |= {"name", "time"}
        aside = {f"{header}_as_given": header for header in self.unused() if header in reserved}
        table = self.table.renamed(aside | names)
        if all(headers == (name,) and name not in qualifiers for name, headers in self.headers.items()):
            return table
        title = f"{self.role} ({self.layout.title})" if self.layout else self.role
        choices = ", ".join(f"{name}={' and '.join(headers)}" for name, headers in self.headers.items())
        return table.noting(f"Columns of the {title}: {choices}. --column chooses others.")


@contextmanager
def optional(name: str, option: str = "") -> Iterator[None]:
    """Adds to a complaint about a column that it may not be what it seems."""
    try:
        yield
    except InputError as error:
        option = option or f"--column {name}="
        raise InputError(f"{error} If that column is no {name}, name another, or none: {option}") from None
