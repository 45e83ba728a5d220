"""The LP and MPS formats, in the subset that HiGHS, CBC and GLPK read alike.

HiGHS's own writer has no comments, and those of PuLP and Pyomo are optional and round numbers.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from optrec.core.arrays import Bools
from optrec.solvers.linear import Linear

_TERMS_A_LINE = 2
"""With the longest names, this keeps a line within the 255 characters that some readers allow."""


def lp(linear: Linear, comments: Sequence[str], *, minimize: bool) -> Iterator[str]:
    def total(columns: Sequence[int], weights: Sequence[float]) -> Iterator[str]:
        terms = (
            f"{'-' if weight < 0 else '+'} {_number(abs(weight))} {linear.names[column]}"
            for column, weight in zip(columns, weights, strict=True)
        )
        while line := " ".join(islice(terms, _TERMS_A_LINE)):
            yield f"   {line}"

    yield from (f"\\ {comment}" for comment in comments)
    yield "Minimize" if minimize else "Maximize"
    yield " objective:"
    yield from total(range(len(linear.names)), _values(linear, minimize))
    yield "Subject To"
    for row in linear.rows:
        yield f" {row.name}:"
        yield from total(row.column, row.weight)
        yield f"   {'>=' if row.is_floor else '<='} {_number(row.bound)}"
    yield "Bounds"
    yield from (f" 0 <= {name} <= {_number(upper)}" for name, upper in zip(linear.names, linear.upper, strict=True))
    yield "Generals"
    yield from (f" {name}" for name, _, is_continuous in linear.columns() if not is_continuous)
    yield "End"


def mps(linear: Linear, comments: Sequence[str], *, minimize: bool) -> Iterator[str]:
    """Free format."""
    entries = [[("objective", value)] for value in _values(linear, minimize)]
    for row in linear.rows:
        for column, weight in zip(row.column, row.weight, strict=True):
            entries[column].append((row.name, weight))
    yield from (f"* {comment}" for comment in comments)
    yield "NAME optrec FREE"  # CBC reads fixed columns without the last word
    if not minimize:
        yield from ("OBJSENSE", "    MAX")
    yield from ("ROWS", " N objective")
    yield from (f" {'G' if row.is_floor else 'L'} {row.name}" for row in linear.rows)

    def lines_of(columns: Bools) -> Iterator[str]:
        for column in np.flatnonzero(columns).tolist():
            yield from (f" {linear.names[column]} {row} {_number(weight)}" for row, weight in entries[column])

    yield from ("COLUMNS", " MARKER 'MARKER' 'INTORG'")
    yield from lines_of(~linear.is_continuous)
    yield " MARKER 'MARKER' 'INTEND'"
    yield from lines_of(linear.is_continuous)
    yield "RHS"
    yield from (f" RHS {row.name} {_number(row.bound)}" for row in linear.rows)
    yield "BOUNDS"
    yield from (f" UP BOUND {name} {_number(upper)}" for name, upper in zip(linear.names, linear.upper, strict=True))
    yield "ENDATA"


WRITERS = {".lp": lp, ".mps": mps}


def _values(linear: Linear, minimize: bool) -> list[float]:
    return list((-linear.value if minimize else linear.value).tolist())


def _number(number: float) -> str:
    return repr(float(number) + 0.0).removesuffix(".0")
