"""Money in different currencies must not be added or averaged."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from optrec.core.arrays import Bools
from optrec.core.errors import InputError, listed
from optrec.data.id_headers import bare
from optrec.data.receipts import cells
from optrec.data.receipts.mapped import MappedTable

MONEY = ("amount", "price", "cost", "profit", "line_cost", "order_total")
_HEADERS = "(?!.*(rate|amount|price|total|value)).*(currency|währung|waehrung|devise|moneda|moeda|valuta).*|curr?|ccy"
_CODES = "usd|eur|gbp|jpy|cny|inr|chf|cad|aud|nzd|sek|nok|dkk|pln|czk|huf|brl|mxn|zar|krw|sgd|hkd"
_SIGNS = {"€": "EUR", "£": "GBP", "₹": "INR", "$": "$", "¥": "¥"}
_SHARED_SIGNS = {"$": "USD|CAD|AUD|NZD|SGD|HKD|MXN|BRL|ARS|CLP|COP|TWD", "¥": "JPY|CNY"}


class _Clue(NamedTuple):
    currency: str
    found: MappedTable
    header: str


def with_currency(found: MappedTable) -> MappedTable:
    """With the column of currencies, if there is money that it could be about. Of several, the most varied counts."""
    headers = _money_headers(found)
    if not found.is_open("currency") or not headers:
        return found
    if all(_in_header(header) for header in headers):  # such as amount_usd, which is already converted
        return found
    columns = found.table.columns
    candidates = cells.headers_like(found.unused(), _HEADERS)
    if not candidates:  # a column with any header will do, if it starts with a currency's code
        candidates = [header for header in found.unused() if re.fullmatch(f"(?i){_CODES}", str(columns[header][0]))]
    candidates.sort(key=lambda header: -len(cells.words(columns[header])))
    return found.using("currency", *candidates[:1])


def foreign_rows(found: MappedTable, currency: str | None) -> Bools:
    """The rows whose money is in another currency than the one that the user chose."""
    if currency is None or "currency" not in found:
        return np.zeros(len(found.table), dtype=np.bool_)
    return cells.where(found.column("currency"), lambda word: _code(word) != _code(currency))


def refuse_mixed(tables: Sequence[MappedTable], currency: str | None) -> None:
    """Refuses money in several currencies, unless the user has chosen one that a column can pick out."""
    clues = [clue for found in tables for clue in _clues(found)]
    if currency is not None:
        if not any(clue.currency == _code(currency) for clue in clues if "currency" in clue.found):
            raise InputError(f"No row has the currency {currency}. Name its column with --column currency=HEADER.")
        clues = [clue for clue in clues if "currency" not in clue.found or clue.currency == _code(currency)]
    distinct = list({clue.currency: clue for clue in clues}.values())
    for sign, codes in _SHARED_SIGNS.items():
        if any(re.fullmatch(codes, clue.currency) for clue in distinct):
            distinct = [clue for clue in distinct if clue.currency != sign]
    if len(distinct) > 1:
        raise InputError(_question(distinct))


def _code(word: str) -> str:
    return _SIGNS.get(word) or cells.plain(word).upper() or word


def _money_headers(found: MappedTable) -> list[str]:
    return [found.header(name) for name in MONEY if name in found]


def _in_header(header: str) -> str | None:
    match = re.search(f"(?:price|cost|amount|sales|revenue|total|value|profit)({_CODES})$", bare(header))
    return match[1].upper() if match else None


def _clues(found: MappedTable) -> list[_Clue]:
    """From the column of currencies, or else from the headers of the money and the signs in its first cells."""
    if "currency" in found and _money_headers(found):
        words = sorted(cells.words(found.column("currency")))
        return [_Clue(_code(word), found, found.header("currency")) for word in words]
    if not found.is_open("currency"):
        return []
    clues = []
    for header in _money_headers(found):
        signs = [code for sign, code in _SIGNS.items() if sign in str(found.table.columns[header][0])]
        clues += [_Clue(code, found, header) for code in filter(None, [_in_header(header), *signs])]
    return clues


def _question(clues: Sequence[_Clue]) -> str:
    found = clues[-1].found
    places = dict.fromkeys(f"{clue.header} of {clue.found.table.source}" for clue in clues)
    choices = {}
    for clue in [clue for clue in clues if "currency" in clue.found][:3]:
        choices[f"--currency {clue.currency}"] = f"prices are to come from the rows in {clue.currency} alone"
    choices["--column currency="] = "all the money is already in one currency"
    problem = f"there is money in {listed(clue.currency for clue in clues[:8])}, by the column {listed(places)}."
    return found.question(problem, choices)
