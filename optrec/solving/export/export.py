"""Writes a problem to an LP or MPS file, whole or not at all."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from optrec.core import decimals
from optrec.core.destination import Destination
from optrec.core.errors import InputError, counted, listed
from optrec.core.location import PATH_TYPES, Location, PathLike
from optrec.data.instance import Instance
from optrec.model.model import Model
from optrec.model.scope import Scope
from optrec.solving.export.formats import WRITERS
from optrec.solving.export.named_model import NamedModel, named_model
from optrec.solving.partitions.splittable import splittable
from optrec.solving.pipeline import bind

_COMMENT_WIDTH = 200
_SMALLEST_VALUE = 1e-3


@dataclass(frozen=True, eq=False)
class Export:
    """What `export` wrote."""

    path: Location
    variables: pd.DataFrame
    """The `name` in the file of each candidate that can be picked, with its `user`, `item` and `option`."""
    rows: int
    unserved: dict[Any, str]
    """The users who have no slate within their own limits, and why."""
    notes: list[str]
    """What whoever solves the file should know. It starts with these too."""


def export(
    instance: Instance | PathLike,
    path: PathLike,
    model: Model | PathLike | None = None,
    *,
    user: Any = None,
    minimize: bool | None = None,
) -> Export:
    """Writes the problem as an LP or MPS file. Its best picks are those that `solve` gives.

    Args:
        instance: An Instance, or the folder, file or bundled name to read one from.
        path: It ends in .lp or .mps, which chooses the format.
        model: A Model, a bundled name or a file. The default is the instance's own.
        user: With one, the file holds only that user's slate, under their own limits.
        minimize: Negates the objective and minimises it. That is the default for MPS, because CBC, GLPK and PuLP
            cannot read a direction from such a file.

    Returns:
        What was written, with the name of each candidate's variable.

    Example:
        >>> optrec.export("picnic", "picnic.lp").variables.columns.tolist()
        ['name', 'user', 'item']
    """
    if not isinstance(path, PATH_TYPES):
        raise InputError(f"Cannot export to a {type(path).__name__}. Name a file that ends in .lp or .mps.")
    shop, bound_model = bind(instance, model)
    inputs = [*shop.files, *(given for given in (model, shop.model) if isinstance(given, PATH_TYPES))]
    destination = Destination.of(path, list(WRITERS), inputs)
    if user is not None and shop.stored is not None and splittable(shop, bound_model):
        shop = shop.one_user(shop.position("user", user))
    scope = Scope(shop.in_memory(), bound_model)
    named = named_model(scope, user)
    suffix = destination.path.suffix.lower()
    minimize = suffix == ".mps" if minimize is None else minimize
    users = scope.tables["users"].columns["user"] if scope.has_users else []
    unserved = {users[at].as_py(): why for at, why in named.unserved.items()}
    notes = _notes(scope, named, user is not None, suffix, minimize)
    comments = [f"Written by optrec from the model {_quoted(bound_model.name)}.", *notes]
    comments += [f"User {_quoted(user)} is unserved: {_quoted(why)}" for user, why in unserved.items()]
    comments += [f"{word} is the {kind} {_quoted(text)}" for (kind, word), text in named.changed.items()]
    destination.write(partial(_write, WRITERS[suffix](named.linear, _safe(comments), minimize=minimize)))
    variables = pd.DataFrame({"name": named.linear.names[: len(named.candidate)]} | named.keys)
    return Export(destination.path, variables, len(named.linear.rows), unserved, notes)


def _notes(scope: Scope, named: NamedModel, one_user: bool, suffix: str, minimize: bool) -> list[str]:
    notes = []
    if named.left_out:
        notes.append(f"Leaves out {counted(len(named.left_out), 'user')} with no slate within their own limits.")
    elif named.unserved:
        notes.append("No user in it has a slate within their own limits, so it is infeasible.")
    shared = [name for name, limit in scope.model.limits.items() if not limit.per_user]
    if one_user and shared:
        notes.append(f"Leaves out the limits that users share: {listed(shared)}.")
    if named.has_digits:
        notes.append("The digit rows and carry variables restate limits with long numbers, so that they hold exactly.")
    if 0 < decimals.largest(named.linear.value) < _SMALLEST_VALUE:
        notes.append("The values are too small for solvers' tolerances. Multiply the model's `maximize` to be safe.")
    if minimize:
        notes.append("The objective is negated and minimised, so the optimum has the opposite sign.")
    elif suffix == ".mps":
        notes.append("The solver must read the OBJSENSE section. CBC, GLPK and PuLP do not.")
    return [*notes, "Set the solver's relative gap to 0, or it may stop short of the optimum."]


def _quoted(text: Any) -> str:
    return json.dumps(str(text))


def _safe(comments: Iterable[str]) -> list[str]:
    """Short lines of printable ASCII, so that no text can end its comment or overrun a reader's buffer."""
    lines = []
    for comment in comments:
        plain = "".join(c if " " <= c <= "~" else ascii(c)[1:-1] for c in comment)
        lines += [plain[start : start + _COMMENT_WIDTH] for start in range(0, len(plain), _COMMENT_WIDTH)]
    return lines


def _write(lines: Iterable[str], path: Path) -> None:
    with path.open("w", encoding="ascii", newline="\n") as file:
        file.writelines(f"{line}\n" for line in lines)
