"""Every setting of a scorer, in one place. The command line makes its options from these, so this imports little."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields
from typing import Any

from optrec.core.errors import InputError, listed, suggest

_USER = ("user-cosine", "user-pearson")
_CECF = ("cecf-c", "cecf-nc")
METHODS = ("blend", "ease", "item-cosine", *_USER, *_CECF, "als", "bestsellers")


def _setting(default: Any, kind: Any, meaning: str, *, within: Any = (0, math.inf), of: Any = METHODS) -> Any:
    """`kind` is a type or a tuple of choices. `of` lists the methods that use the setting."""
    return field(default=default, metadata={"kind": kind, "help": meaning, "within": within, "of": of})


@dataclass(frozen=True)
class Settings:
    method: str = _setting("blend", METHODS, "how to score")
    repeats: bool = _setting(False, bool, "also offer what the customer has already bought")
    calibrate: bool = _setting(True, bool, "make each score a probability of purchase")
    horizon: float | None = _setting(
        None, float, "days that a probability is for; default 28, or more if sales are few", within=(1e-6, 1e12)
    )
    half_life: float | None = _setting(
        None, float, "days in which evidence loses half its weight", within=(1e-6, math.inf)
    )
    weight: str = _setting(
        "presence", ("presence", "count", "quantity", "rating", "engagement"), "what a purchase weighs"
    )
    view_weight: float = _setting(0.2, float, "what a view weighs beside a purchase", within=(0, 1))
    least_engagement: float = _setting(0, float, "a purchase with less engagement, or none, is no evidence")
    least_rating: float = _setting(0, float, "a purchase with a lower rating is no evidence")
    least_age: float = _setting(0, float, "learn only from accounts at least so many days old")
    least_baskets: int = _setting(0, int, "learn only from accounts with at least so many baskets")
    variants: str | None = _setting(None, str, "the column in which variants of one product are alike")
    user_groups: tuple[str, ...] = _setting(
        (), tuple, "columns that group the users, or maturity or rfm", of=("item-cosine", *_USER, *_CECF)
    )
    item_groups: tuple[str, ...] = _setting((), tuple, "columns that group the items", of=("blend", *_CECF))
    neighbours: int = _setting(
        100, int, "of each item or user", within=(1, 10_000), of=("blend", "item-cosine", *_USER, *_CECF)
    )
    damping: float = _setting(0, float, "how much to hold back bestsellers", within=(0, 1), of=("item-cosine",))
    neighbourhood: str = _setting("centre", ("centre", "centroid"), "what neighbours are nearest to", of=_USER)
    vote: str = _setting("weighted", ("weighted", "frequent", "rules"), "how neighbours recommend", of=_USER)
    least_support: int = _setting(2, int, "neighbours that an association rule needs", within=(1, 10_000), of=_USER)
    theta: float = _setting(0.7, float, "the weight of the user's own group", within=(0, 1), of=_CECF)
    ridge: float | None = _setting(
        None,
        float,
        "the penalty on weights; default 500, or 30 in als",
        within=(1e-3, 1e12),
        of=("blend", "ease", "als"),
    )
    core: int = _setting(4_000, int, "bestsellers that EASE models", within=(1, 20_000), of=("blend", "ease"))
    factors: int = _setting(32, int, "for each user and item", within=(1, 1_024), of=("als",))

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Settings:
        """Checked. None stands for the default."""
        known = {setting.name: setting for setting in fields(cls)}
        for name in given:
            if name not in known:
                raise InputError(f"A scorer has no setting {name!r}. {suggest(name, known)}")
        values = {name: _checked(known[name], value) for name, value in given.items() if value is not None}
        method = values.get("method", cls.method)
        for name, value in values.items():
            methods = known[name].metadata["of"]
            if method not in methods and value != known[name].default:
                raise InputError(f"{name} is a setting of {listed(methods)}, not of {method}. Change one of them.")
        return cls(**values)


def _checked(setting: Field[Any], value: Any) -> Any:
    kind = setting.metadata["kind"]
    least, most = setting.metadata["within"]
    if kind in (int, float):
        if isinstance(value, numbers.Real) and least <= value <= most and (kind is float or float(value) % 1 == 0):
            return kind(value)
        noun = "whole number" if kind is int else "number"
        upper_end = f" to {most:g}" if most < 1e12 else ""
        advice = f"Give a {noun} from {least:g}{upper_end}."
    elif kind is tuple:
        names = [value] if isinstance(value, str) else value
        if isinstance(names, (list, tuple)) and all(isinstance(name, str) for name in names):
            return tuple(names)
        advice = "Give a list of columns."
    elif isinstance(kind, tuple):
        if isinstance(value, str) and value in kind:
            return value
        advice = suggest(str(value), kind)
    elif isinstance(value, kind):
        return value
    else:
        advice = "Give True or False." if kind is bool else "Give a column's name."
    raise InputError(f"{setting.name} is {value!r}. {advice}")
