"""Checks of the values in a model file, with messages that say how to mend them."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from optrec.core.errors import InputError, suggest
from optrec.model.expression import MAX_PER, Expression, Name, described, parse

MAX_POSITIONS = 100
MODEL_KEYS = (
    "extends",
    "maximize",
    "where",
    "where_label",
    "require",
    "copies",
    "pack",
    "positions",
    "candidates",
    "parameters",
    "define",
    "limits",
    "terms",
)


def refuse_unknown_keys(keys: Mapping[str, Any], known: Sequence[str], origin: str) -> None:
    for key in keys:
        if key not in known:
            hint = f"Move {key} above the first [section]." if key in MODEL_KEYS else suggest(key, known)
            raise InputError(f"{origin}: unknown key {key!r}. {hint}")


def text(value: Any, origin: str) -> str:
    if not isinstance(value, str):
        raise InputError(f"{origin} must be text in quotes, not {described(value)}.")
    return value.strip()


def section(keys: Mapping[str, Any], name: str, label: str) -> Mapping[str, Any]:
    found = keys.get(name, {})
    if not isinstance(found, Mapping):
        raise InputError(f"{label}: {name} must be a section, as in [parameters] or [limits.budget].")
    return found


def expressions(sources: Any, origin: str, most: int) -> tuple[Expression, ...]:
    sources = sources if isinstance(sources, (list, tuple)) else [sources]
    if len(sources) > most:
        raise InputError(f"{origin} has over {most:,} entries. Combine some in a column.")
    return tuple(parse(source, origin) for source in sources)


def flag(value: Any, origin: str) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{origin} must be true or false, not {described(value)}.")
    return value


def position_weights(given: Any, origin: str) -> tuple[float, ...]:
    """An empty list removes a parent's."""
    weights = given.tolist() if isinstance(given, np.ndarray) else given
    is_list = isinstance(weights, (list, tuple)) and len(weights) <= MAX_POSITIONS
    if not is_list or not all(_is_weight(weight) for weight in weights):
        raise InputError(f"{origin} must be a list of up to {MAX_POSITIONS} numbers from 0, such as [1, 0.8, 0.65].")
    if any(later > earlier for earlier, later in pairwise(weights)):
        raise InputError(f"{origin} must never rise, as the best pick comes first. Put the weights in falling order.")
    return tuple(float(f"{float(weight):.15g}") for weight in weights)


def _is_weight(given: Any) -> bool:
    return isinstance(given, Real) and not given < 0 and given < 1e9


def grouping_keys(keys: Mapping[str, Any], origin: str, *, has_users: bool) -> tuple[Expression, ...]:
    """The `per` of a limit or a term."""
    if "per" not in keys and has_users:
        raise InputError(f'{origin} has no per. Write per = ["user"] for each user, or per = [] for one total.')
    per = expressions(keys.get("per", []), f"{origin}.per", MAX_PER)
    for key in per:
        if not isinstance(key.tree, Name):
            raise key.fault('per lists column names, such as per = ["user", "category"].')
    return per
