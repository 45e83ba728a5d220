"""Checks of the values in a model file, with messages that say how to mend them."""

from collections.abc import Mapping, Sequence
from typing import Any

from optrec.core.errors import InputError, suggest
from optrec.model.expression import MAX_PER, Expression, Name, described, parse

MODEL_KEYS = (
    "extends",
    "maximize",
    "where",
    "where_label",
    "require",
    "copies",
    "candidates",
    "parameters",
    "define",
    "limits",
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


def grouping_keys(keys: Mapping[str, Any], origin: str, *, has_users: bool) -> tuple[Expression, ...]:
    """The `per` of a limit or a term."""
    if "per" not in keys and has_users:
        raise InputError(f'{origin} has no per. Write per = ["user"] for each user, or per = [] for one total.')
    per = expressions(keys.get("per", []), f"{origin}.per", MAX_PER)
    for key in per:
        if not isinstance(key.tree, Name):
            raise key.fault('per lists column names, such as per = ["user", "category"].')
    return per
