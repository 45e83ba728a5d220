"""The options that say what a frontier sweeps."""

import math
from argparse import ArgumentTypeError, Namespace, _ArgumentGroup
from typing import Any, NamedTuple

from optrec.cli.options import pair
from optrec.core.errors import InputError


class _Sweep(NamedTuple):
    parameter: str
    values: list[float]
    is_range: bool


def add_sweep(group: _ArgumentGroup) -> None:
    group.add_argument(
        "--sweep", type=_sweep, metavar="NAME=FROM:TO|NAME=A,B,C", help="another parameter, or other values"
    )
    group.add_argument("--points", type=int, metavar="N", help="how many values of a range to try; default: 11")


def sweep(options: Namespace) -> dict[str, Any]:
    """The keywords that say what to sweep."""
    from optrec.analysis.frontier import evenly, point_count

    points = point_count(options.points)
    if options.sweep is None:
        return {"points": points}
    values = options.sweep.values
    if options.sweep.is_range:
        values = evenly(values[0], values[1], points)
    elif options.points is not None:
        raise InputError("--points is for a range, and --sweep lists its values. Leave --points out.")
    return {"parameter": options.sweep.parameter, "values": values}


def _sweep(text: str) -> _Sweep:
    name, given = pair(text)
    is_range = ":" in given
    try:
        values = [float(part) for part in given.split(":" if is_range else ",")]
    except ValueError:
        values = []
    has_two_ends = len(values) == 2 and all(map(math.isfinite, values))
    if not values or (is_range and not has_two_ends):
        raise ArgumentTypeError(f"write a range such as {name}=0:1, or a list such as {name}=5,10,20, not {text!r}")
    return _Sweep(name, values, is_range)
