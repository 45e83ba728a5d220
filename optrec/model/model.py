"""The Model: what to maximise, which candidates may be picked, and the limits on grouped sums."""

import math
import numbers
import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from optrec.core import bundled
from optrec.core.errors import InputError, suggest
from optrec.core.location import PATH_TYPES, Location, PathLike, is_url, location
from optrec.data.encoding import as_utf8
from optrec.model.definitions import meanings, redefined_figures, written_out
from optrec.model.expression import (
    MAX_PER,
    Call,
    Expression,
    Name,
    Node,
    described,
    finite,
    is_condition,
    is_user,
    names_in,
    parse,
)

MAX_FILE_BYTES = 250_000
MAX_LIMITS = 1_000
MAX_ANCESTORS = 20
MAX_PARAMETERS = 1_000
MAX_DEFINITIONS = 100
MAX_REQUIREMENTS = 1_000
MAX_MODEL_TERMS = 100_000
MAX_KEY_PARTS = 20

# The TOML parser's time and memory grow with the square of the number of parts in a.dotted.key.
_DEEP_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_KEY_PARTS}}}""")
_PASTED = {
    "\u00a0": "Replace its no-break space with a plain one.",
    "\u201c": "Replace its curly quotes with straight ones.",
    "```": "Remove the code fence.",
}

_KEYS = (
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
_LIMIT_KEYS = ("sum", "per", "min", "max", "label", "structural")


class Parameter(NamedTuple):
    value: float | str
    origin: str


@dataclass(frozen=True)
class Limit:
    """For each group of `per`: min <= the sum over the picks <= max."""

    name: str
    sum: Expression
    per: tuple[Expression, ...]
    min: Expression | None
    max: Expression | None
    label: str = ""
    """What a report calls it, in place of its name."""
    structural: bool = False
    """Whether nobody could lift it, so that a report leaves it out."""

    @property
    def per_user(self) -> bool:
        return any(is_user(key.tree) for key in self.per)

    @property
    def is_ban(self) -> bool:
        """Whether it allows no pick for which a condition holds, as `sum = "price > budget"` with `max = 0` does."""
        return is_condition(self.sum.tree) and self.min is None and self.max is not None and self.max.tree == 0

    def expressions(self) -> Iterator[Expression]:
        yield from (part for part in (self.sum, *self.per, self.min, self.max) if part is not None)

    def written_out(self, meaning: Mapping[Name, Node]) -> Limit:
        lower, upper = (bound and written_out(bound, meaning) for bound in (self.min, self.max))
        per = tuple(written_out(key, meaning) for key in self.per)
        return replace(self, sum=written_out(self.sum, meaning), per=per, min=lower, max=upper)


@dataclass(frozen=True)
class Model:
    """Start from `Model.load` or `Model.define`. Models are immutable: each method returns a new one."""

    name: str
    maximize: Expression
    where: Expression | None = None
    require: tuple[Expression, ...] = ()
    copies: Expression | None = None
    candidates: str = "scores"
    limits: Mapping[str, Limit] = field(default_factory=dict)
    defaults: Mapping[str, Parameter] = field(default_factory=dict)
    """Parameters that a column of the same name overrides."""
    settings: Mapping[str, Parameter] = field(default_factory=dict)
    """Parameters that override both defaults and columns."""
    definitions: Mapping[str, Expression] = field(default_factory=dict)
    """Named expressions. They are already written out in the trees of all the others."""
    where_label: str = ""
    """What a report calls `where`, in place of its expression."""

    def __post_init__(self) -> None:
        if not self.definitions:
            return
        meaning = meanings(self.definitions)
        parts = {
            "maximize": written_out(self.maximize, meaning),
            "where": self.where and written_out(self.where, meaning),
            "copies": self.copies and written_out(self.copies, meaning),
            "require": tuple(written_out(rule, meaning) for rule in self.require),
            "limits": {name: limit.written_out(meaning) for name, limit in self.limits.items()},
        }
        for key, part in parts.items():
            object.__setattr__(self, key, part)

    @classmethod
    def load(cls, source: PathLike, /, **settings: float | str) -> Model:
        """Loads a bundled model by name, or a TOML file. Keywords set parameters."""
        return _checked(*_load(source, Path(), ())).set(**settings)

    @classmethod
    def define(cls, name: str = "model", /, **keys: Any) -> Model:
        """Builds a model from the keys of a model file, such as `maximize="score * profit"`."""
        return _checked(*_build(keys, name, name, Path(), ()))

    def set(self, /, **settings: float | str) -> Model:
        """Sets parameters, overriding the model's defaults and any columns of the same names."""
        used = self.names()
        for name in settings:
            if name.lower() in self.definitions:
                raise self.definitions[name.lower()].fault("a definition cannot be set. Replace it in a child model.")
            if name.lower() not in used:
                raise InputError(f"The model {self.name} does not use {name!r}. {suggest(name, used)}")
        return replace(self, settings={**self.settings, **_parameters(settings, "setting", "")})

    def limit(
        self,
        name: str,
        *,
        sum: float | str = 1,
        per: Sequence[str] | None = None,
        min: float | str | None = None,
        max: float | str | None = None,
        label: str | None = None,
        structural: bool = False,
    ) -> Model:
        """Adds a limit, or replaces the one of that name."""
        keys = {"sum": sum, "per": per, "min": min, "max": max, "label": label, "structural": structural}
        return self._with_limit(name, {key: value for key, value in keys.items() if value is not None}, "")

    def without(self, name: str) -> Model:
        """Removes a limit."""
        return self._with_limit(name, False, "")

    def rescaled(self) -> Model:
        """For ratings, logits and other raw scores: each user's lowest counts as 0, and their highest as 1."""
        if "score" in self.definitions:
            raise self.definitions["score"].fault("the model defines the score itself, so it cannot be rescaled too.")
        if "score" in self.settings or self.candidates != "scores":
            raise InputError(f"The model {self.name} picks no slates by their scores, so there is nothing to rescale.")
        score = parse("minmax(scores.score, per=user)", "the rescaled score")
        return replace(self, definitions={**self.definitions, "score": score})

    @property
    def shares_limits(self) -> bool:
        """Whether some limit sums over several users."""
        return self.candidates == "scores" and not all(limit.per_user for limit in self.limits.values())

    @cached_property
    def figures(self) -> dict[str, Expression]:
        """What to report as price, cost, profit or score, where its definitions change that."""
        return redefined_figures(self.definitions)

    def figure(self, name: str) -> Expression:
        """What to report as one of those four."""
        return self.figures.get(name) or parse(name, f"the picks' {name}")

    def expressions(self) -> Iterator[Expression]:
        yield from (part for part in (self.maximize, self.where, self.copies) if part is not None)
        for limit in self.limits.values():
            yield from limit.expressions()
        yield from self.require
        yield from self.figures.values()

    def names(self) -> list[str]:
        """The parameters and columns that the model mentions."""
        return list(dict.fromkeys(name.name for part in self.expressions() for name in part.names()))

    def yardsticks(self) -> dict[Call, Model]:
        """For each `best(x)`, the model that finds it: the most x within the own limits that use no best()."""
        parts = [self.maximize, *(part for limit in self.limits.values() for part in limit.expressions())]
        if not (sought := {call: part for part in parts for call in part.calls("best")}):
            return {}
        own = {
            name: limit
            for name, limit in self.limits.items()
            if (limit.per_user or self.candidates == "items")
            and not any(part.calls("best") for part in limit.expressions())
        }
        found = {}
        for call, part in sought.items():
            tree = Call("weight", call.arguments)  # as a limit would count it, so that a floor on it can be reached
            found[call] = replace(self, maximize=part.with_tree(tree), limits=own)
        return found

    def _with_limit(self, name: str, keys: Any, prefix: str) -> Model:
        origin = f"{prefix}limits.{name}"
        if keys is False:
            if name not in self.limits:
                raise InputError(f"{origin}: there is no such limit to remove. {suggest(name, self.limits)}")
            return replace(self, limits={key: limit for key, limit in self.limits.items() if key != name})
        if len(self.limits) >= MAX_LIMITS:
            raise InputError(f"{origin}: a model has at most {MAX_LIMITS:,} limits. Group them with 'per'.")
        return replace(self, limits={**self.limits, name: _limit(name, keys, origin, self.candidates)})


def _checked(model: Model, mentioned: set[str]) -> Model:
    """Refuses a default or a definition that no file in the chain mentions: it is a misspelling."""
    for name, definition in model.definitions.items():
        if name not in mentioned:
            raise InputError(f"{definition.origin} is not used by the model. {suggest(name, sorted(mentioned))}")
    for name, parameter in model.defaults.items():
        if name not in mentioned:
            raise InputError(
                f"{parameter.origin}: parameters.{name} is not used by the model. {suggest(name, model.names())}"
            )
    return model


def _load(given: PathLike, folder: Location, children: tuple[Location, ...]) -> tuple[Model, set[str]]:
    """A model file, and the names that it and its ancestors mention."""
    source = os.fspath(given) if isinstance(given, os.PathLike) else str(given)
    if is_url(given):
        path = location(given)
        source = str(path)
    else:
        path = bundled.models().get(source) or folder / source
    label = source if source in bundled.models() else str(path)
    context = f"{children[-1]}: extends = " if children else ""
    try:
        if not (os.path.isfile(path) if isinstance(path, Path) else path.is_file()):
            hint = suggest(source, bundled.models())
            raise InputError(f"{context}{source!r} is neither a model file nor a bundled model. {hint}")
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{label} cannot be read: {error.strerror or error}.") from error
    if len(children) > MAX_ANCESTORS or any(path.resolve() == child.resolve() for child in children):
        raise InputError(f"{context}{source!r} leads in a circle, or through over {MAX_ANCESTORS} files.")
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{label} is over {MAX_FILE_BYTES:,} bytes. Keep data in the tables, not the model.")
    return _build(_keys(content, label), Path(label).name, label, path.parent, (*children, path))


def _keys(content: bytes, label: str) -> dict[str, Any]:
    data, _ = as_utf8(content, label, "Save it as UTF-8.")
    lines = [line.decode() for line in data.splitlines()]
    if any(map(_DEEP_KEY.search, lines)):
        raise InputError(f"{label} has a key of over {MAX_KEY_PARTS} dotted parts. Write it like limits.budget.max.")
    try:
        return tomllib.loads("\n".join([*lines, ""]))
    except RecursionError:
        raise InputError(f"{label} nests its brackets too deeply. A model needs only plain lists.") from None
    except ValueError as error:
        number = re.search(r"at line (\d+), column \d+\)$", str(error))
        line = lines[int(number[1]) - 1] if number else ""
        hints = (hint for mark, hint in _PASTED.items() if mark in line)
        hint = next(hints, "Put expressions and text in quotes, and write numbers like 1234.5.")
        shown = f" in {line.strip()[:80]!r}" if line.strip() else ""
        raise InputError(f"{label} cannot be read as TOML: {error}{shown}. {hint}") from error


def _build(
    keys: Mapping[str, Any], name: str, label: str, folder: Location, files: tuple[Location, ...]
) -> tuple[Model, set[str]]:
    _known_keys(keys, _KEYS, label)
    own: dict[str, Any] = {
        key: parse(keys[key], f"{label}: {key}") for key in ("maximize", "where", "copies") if key in keys
    }
    if "where" in keys or "where_label" in keys:  # the parent's label would not describe another filter
        own["where_label"] = _text(keys.get("where_label", ""), f"{label}: where_label")
    if "require" in keys:
        own["require"] = _expressions(keys["require"], f"{label}: require", MAX_REQUIREMENTS)
    if "candidates" in keys:
        if keys["candidates"] not in ("scores", "items"):
            raise InputError(f'{label}: candidates must be "scores" or "items", not {described(keys["candidates"])}.')
        own["candidates"] = keys["candidates"]
    if "extends" in keys:
        if not isinstance(keys["extends"], PATH_TYPES):
            raise InputError(f"{label}: extends must be a name or a path in quotes, not {described(keys['extends'])}.")
        parent, mentioned = _load(keys["extends"], folder, files)
        model = replace(parent, name=name, **own)
    elif "maximize" in own:
        model, mentioned = Model(name, **own), set()
    else:
        raise InputError(f'{label}: there is nothing to maximise. Add maximize = "..." or extends = "win-win".')
    defaults = _parameters(_section(keys, "parameters", label), label, f"{label}: parameters.")
    definitions = {**model.definitions, **_definitions(_section(keys, "define", label), label)}
    for both in defaults.keys() & definitions.keys():
        raise InputError(f"{label}: parameters.{both} is also a definition. Give its value under [define] alone.")
    model = replace(model, defaults={**model.defaults, **defaults}, definitions={})  # written out once, at the end
    for limit, limit_keys in _section(keys, "limits", label).items():
        model = model._with_limit(limit, limit_keys, f"{label}: ")
    model = replace(model, definitions=definitions)
    if any(terms > MAX_MODEL_TERMS for terms in accumulate(part.terms() for part in model.expressions())):
        raise InputError(f"{label} has over {MAX_MODEL_TERMS:,} terms in all. Keep data in the tables, not the model.")
    parts = (*model.expressions(), *definitions.values())
    return model, mentioned | {name.name for part in parts for name in names_in(part.written)}


def _known_keys(keys: Mapping[str, Any], known: Sequence[str], origin: str) -> None:
    for key in keys:
        if key not in known:
            hint = f"Move {key} above the first [section]." if key in _KEYS else suggest(key, known)
            raise InputError(f"{origin}: unknown key {key!r}. {hint}")


def _text(value: Any, origin: str) -> str:
    if not isinstance(value, str):
        raise InputError(f"{origin} must be text in quotes, not {described(value)}.")
    return value.strip()


def _section(keys: Mapping[str, Any], name: str, label: str) -> Mapping[str, Any]:
    section = keys.get(name, {})
    if not isinstance(section, Mapping):
        raise InputError(f"{label}: {name} must be a section, as in [parameters] or [limits.budget].")
    return section


def _expressions(sources: Any, origin: str, most: int) -> tuple[Expression, ...]:
    sources = sources if isinstance(sources, (list, tuple)) else [sources]
    if len(sources) > most:
        raise InputError(f"{origin} has over {most:,} entries. Combine some in a column.")
    return tuple(parse(text, origin) for text in sources)


def _definitions(sources: Mapping[str, Any], label: str) -> dict[str, Expression]:
    if len(sources) > MAX_DEFINITIONS:
        raise InputError(f"{label} has over {MAX_DEFINITIONS} definitions. Keep data in the tables, not the model.")
    for name in sources:
        if name in _KEYS:
            raise InputError(f"{label}: define.{name} is a key of the model. Move it above the first [section].")
        if name.lower() in ("user", "item", "option"):
            raise InputError(f"{label}: define.{name} would hide the ids of that name. Choose another.")
    return {name.lower(): parse(source, f"{label}: define.{name}") for name, source in sources.items()}


def _parameters(values: Mapping[str, Any], origin: str, prefix: str) -> dict[str, Parameter]:
    if len(values) > MAX_PARAMETERS:
        raise InputError(f"{origin} has over {MAX_PARAMETERS:,} parameters. Keep data in the tables, not the model.")
    parameters = {}
    for name, value in values.items():
        if prefix and name in _KEYS:
            raise InputError(f"{prefix}{name} is a key of the model. Move it above the first [section].")
        if isinstance(value, (numbers.Real, Decimal)):
            exact = isinstance(value, numbers.Rational)
            number: Any = value if exact else float(str(value))  # through text, so that a float32 0.1 stays 0.1
            value = number if abs(number) == math.inf else finite(number, f"{prefix}{name}")
        if not isinstance(value, (float, str)) or (isinstance(value, float) and math.isnan(value)):
            raise InputError(f"{prefix}{name} must be a number or text, not {described(value)}.")
        parameters[name.lower()] = Parameter(value, origin)
    return parameters


def _limit(name: str, keys: Any, origin: str, candidates: str) -> Limit:
    if not isinstance(keys, Mapping):
        raise InputError(f"{origin} must be a section with per and min or max, or false to remove the limit.")
    _known_keys(keys, _LIMIT_KEYS, origin)
    if "min" not in keys and "max" not in keys:
        raise InputError(f"{origin} has neither min nor max. Add one.")
    if "per" not in keys and candidates == "scores":
        raise InputError(f'{origin} has no per. Write per = ["user"] for each user, or per = [] for one total.')
    per = _expressions(keys.get("per", []), f"{origin}.per", MAX_PER)
    for key in per:
        if not isinstance(key.tree, Name):
            raise key.fault('per lists column names, such as per = ["user", "category"].')
    lower, upper = (parse(keys[key], f"{origin}.{key}") if key in keys else None for key in ("min", "max"))
    label = _text(keys.get("label", ""), f"{origin}.label")
    if not isinstance(structural := keys.get("structural", False), bool):
        raise InputError(f"{origin}.structural must be true or false, not {described(structural)}.")
    limit = Limit(name, parse(keys.get("sum", 1), f"{origin}.sum"), per, lower, upper, label, structural)
    if lower and upper and isinstance(lower.tree, float) and isinstance(upper.tree, float):  # noqa: SIM102
        if lower.tree > upper.tree:
            raise InputError(f"{origin}: min ({lower.text}) is above max ({upper.text}). Swap or change them.")
    return limit
