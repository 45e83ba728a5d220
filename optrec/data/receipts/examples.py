"""One row of each table worked through, so that a user can see at a glance whether the money was read rightly."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from optrec.core.errors import listed
from optrec.data.receipts import times
from optrec.data.receipts.lines import Event
from optrec.data.receipts.mapped import DISCOUNTS, REFUNDS, MappedTable
from optrec.data.table import Table

_SEARCHED_ROWS = 2_000


def of_a_line(files: Sequence[MappedTable], lines: Mapping[str, Any], *, dated: bool) -> list[str]:
    """A purchase near the top of a file, with several units if there is one. `lines` runs over all the files."""
    if "amount" not in lines:
        return []
    start = 0
    for found in files:
        end = start + min(len(found.table), _SEARCHED_ROWS)
        top = {name: data[start:end] for name, data in lines.items()}
        suitable = (top["event"] == Event.PURCHASE) & (top["amount"] > 0) & (top["user"] >= 0) & (top["item"] >= 0)
        if suitable.any():
            several_units = suitable & (top["quantity"] != 1)
            row = np.argmax(several_units if several_units.any() else suitable)
            return [_worked_line(found, top, int(row), dated=dated)]
        start += len(found.table)
    return []


def _worked_line(found: MappedTable, lines: Mapping[str, Any], row: int, *, dated: bool) -> str:
    names = [name for name in ("quantity", "price", "amount", *DISCOUNTS, *REFUNDS) if name in found]
    if "order_share" in lines:
        names.append("order_total")
    cells = {found.header(name): str(found.column(name)[row].as_py() or "") for name in names}
    written = listed([f"{header} {cell}" for header, cell in cells.items() if cell.strip("0.,")] or ["no money"])
    quantity, amount = lines["quantity"][row], lines["amount"][row]
    sale = f"User {found.column('user')[row]} bought {quantity:g} of item {found.column('item')[row]}"
    if "time" in lines:
        sale += f" {'on' if dated else 'at time'} {times.shown(lines['time'][row], dated=dated)}"
    sale += f", and paid {_money(amount)}, or {_money(amount / quantity)} each"
    if "profit" in lines and not np.isnan(lines["profit"][row]):
        sale += f". The profit was {_money(lines['profit'][row])}"
    return f"For example, row {found.table.lines[row]} of {found.table.source} has {written}. {sale}."


def of_a_product(products: Table | None) -> list[str]:
    """The first product in the list that has a price."""
    if products is None or "price" not in products:
        return []
    money = {name: products.numbers(name, blanks=True) for name in ("price", "cost", "profit") if name in products}
    priced = money["price"] > 0
    if not priced.any():
        return []
    row = int(priced.argmax())
    facts = [f"a {name} of {_money(values[row])}" for name, values in money.items() if not np.isnan(values[row])]
    item = products.cell("item", row)
    return [f"For example, row {products.lines[row]} of {products.source} gives item {item} {listed(facts)}."]


def _money(amount: float) -> str:
    return f"{amount:,.2f}" if abs(amount) >= 0.1 or not amount else f"{amount:.3g}"
