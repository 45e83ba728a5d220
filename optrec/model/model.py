"""The Model: what to maximise, which candidates may be picked, and the limits on groups of picks."""

import math
import numbers
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from optrec.core.errors import InputError, suggest
from optrec.core.location import PATH_TYPES, Location, PathLike
from optrec.model import validation
from optrec.model.definitions import meanings, redefined_figures, written_out
from optrec.model.expression import Call, Expression, described, finite, names_in, parse
from optrec.model.limit import AMENDING_KEYS, Limit
from optrec.model.model_file import read_model_file
from optrec.model.term import Term
from optrec.model.validation import MODEL_KEYS

POSITIONS = "positions"
"""The name of the limit that `positions` implies."""
MAX_LIMITS = 1_000
MAX_PARAMETERS = 1_000
MAX_DEFINITIONS = 100
MAX_REQUIREMENTS = 1_000
MAX_MODEL_TERMS = 100_000
_NEVER_NAMES = set(MODEL_KEYS) - {"pack", "positions", "terms"}
"""Under a section, one of these is a misplaced key. The other keys are also likely names of columns."""


class Parameter(NamedTuple):
    value: float | str
    origin: str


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
    terms: Mapping[str, Term] = field(default_factory=dict)
    pack: Expression | None = None
    positions: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if self.positions and POSITIONS in self.limits:
            raise InputError(f"The model {self.name} has positions, and a limit of that name. Rename the limit.")
        if not self.definitions:
            return
        meaning = meanings(self.definitions)
        parts = {
            "maximize": written_out(self.maximize, meaning),
            "where": self.where and written_out(self.where, meaning),
            "copies": self.copies and written_out(self.copies, meaning),
            "pack": self.pack and written_out(self.pack, meaning),
            "terms": {name: term.written_out(meaning) for name, term in self.terms.items()},
            "require": tuple(written_out(rule, meaning) for rule in self.require),
            "limits": {name: limit.written_out(meaning) for name, limit in self.limits.items()},
        }
        for key, part in parts.items():
            object.__setattr__(self, key, part)

    @classmethod
    def load(cls, source: PathLike, /, **settings: float | str) -> Model:
        """Loads a model.

        Args:
            source: The name of a bundled model, or the path of a TOML file.
            **settings: Parameters to set, as `set` does.

        Returns:
            The model.

        Example:
            >>> optrec.Model.load("win-win", beta=0.7, slots=10).name
            'win-win'
        """
        return _checked(*_load(source, Path(), ())).set(**settings)

    @classmethod
    def define(cls, name: str = "model", /, **keys: Any) -> Model:
        """Builds a model with no file.

        Args:
            name: What results and messages call it.
            **keys: Those of a model file. A section is a dict.

        Returns:
            The model.

        Example:
            >>> size = {"per": ["user"], "max": 3}
            >>> optrec.Model.define(maximize="score * profit", limits={"size": size}).names()
            ['score', 'profit', 'user']
        """
        return _checked(*_build(keys, name, name, Path(), ()))

    def set(self, /, **settings: float | str) -> Model:
        """Sets parameters, overriding the model's defaults and any columns of the same names.

        Args:
            **settings: A number or a text for each. The model must use every name.

        Returns:
            A new model.

        Example:
            >>> penniless = optrec.Model.load("max-profit").set(budget=0)
            >>> optrec.solve("picnic", penniless).picks.empty
            True
        """
        used = self.names()
        for name in settings:
            if name.lower() in self.definitions:
                raise self.definitions[name.lower()].fault("a definition cannot be set. Replace it in a child model.")
            if name.lower() not in used:
                raise InputError(f"The model {self.name} does not use {name!r}. {suggest(name, used)}")
        return replace(self, settings={**self.settings, **_parameters(settings, "setting", "")})

    def limit(self, name: str, **keys: Any) -> Model:
        """Adds a limit, or replaces the one of that name.

        Args:
            name: What results and messages call it.
            **keys: Those of a limit in a model file, such as `sum`, `per`, `min`, `max` and `label`. None is the same
                as leaving a key out. With no bounds, `penalty`, `priority` and the like change the limit that is there.

        Returns:
            A new model.

        Example:
            >>> model = optrec.Model.load("max-profit").limit("size", per=["user"], max=1)
            >>> len(optrec.solve("picnic", model).picks)
            1
        """
        return self._with_limit(name, {key: value for key, value in keys.items() if value is not None}, "")

    def term(self, name: str, **keys: Any) -> Model:
        """Adds a term to the objective, or replaces the one of that name.

        Args:
            name: What results and messages call it.
            **keys: Those of a term in a model file: `per`, `value` and perhaps `label`.

        Returns:
            A new model.

        Example:
            >>> model = optrec.Model.load("max-profit").term("fee", per=["user"], value="-100 * (picked(1) > 0)")
            >>> optrec.solve("picnic", model).summary["terms"]
            {'fee': -100.0}
        """
        return self._with_term(name, {key: value for key, value in keys.items() if value is not None}, "")

    def without(self, name: str) -> Model:
        """Removes a limit or a term.

        Args:
            name: Its name.

        Returns:
            A new model.

        Example:
            >>> "budget" in optrec.Model.load("win-win").without("budget").limits
            False
        """
        return self._with_term(name, False, "") if name in self.terms else self._with_limit(name, False, "")

    def rescaled(self) -> Model:
        """For ratings, logits and other raw scores: each user's lowest counts as 0, and their highest as 1.

        Returns:
            A new model.

        Example:
            >>> optrec.solve("shop", optrec.Model.load("win-win").rescaled()).picks["score"].max().item()
            1.0
        """
        if "score" in self.definitions:
            raise self.definitions["score"].fault("the model defines the score itself, so it cannot be rescaled too.")
        if "score" in self.settings or self.candidates != "scores":
            raise InputError(f"The model {self.name} picks no slates by their scores, so there is nothing to rescale.")
        score = parse("minmax(scores.score, per=user)", "the rescaled score")
        return replace(self, definitions={**self.definitions, "score": score})

    @property
    def shares_limits(self) -> bool:
        """Whether some limit or term has groups that span several users."""
        rules = (*self.limits.values(), *self.terms.values())
        return self.candidates == "scores" and not all(rule.per_user for rule in rules)

    @property
    def has_priorities(self) -> bool:
        return any(limit.priority is not None for limit in self.limits.values())

    @cached_property
    def figures(self) -> dict[str, Expression]:
        """What to report as price, cost, profit or score, where its definitions change that."""
        return redefined_figures(self.definitions)

    def figure(self, name: str) -> Expression:
        """What to report as one of those four."""
        return self.figures.get(name) or parse(name, f"the picks' {name}")

    def expressions(self) -> Iterator[Expression]:
        yield from (part for part in (self.maximize, self.where, self.copies, self.pack) if part is not None)
        yield from self._rule_expressions()
        yield from self.require
        yield from self.figures.values()

    def _rule_expressions(self) -> Iterator[Expression]:
        for limit in self.limits.values():
            yield from limit.expressions()
        for term in self.terms.values():
            yield from term.expressions()

    def names(self) -> list[str]:
        """The parameters and columns that the model mentions."""
        return list(dict.fromkeys(name.name for part in self.expressions() for name in part.names()))

    def needs(self, name: str, tables: Iterable[Container[str]]) -> bool:
        """Whether it uses a name that is neither one of its parameters nor a column of these tables."""
        return name in self.names() and not any(name in known for known in (self.settings, self.defaults, *tables))

    def yardsticks(self) -> dict[Call, Model]:
        """For each `best(x)`, the model that finds it: the most x within the own hard limits that use no best()."""
        sought = {call: part for part in (self.maximize, *self._rule_expressions()) for call in part.calls("best")}
        if not sought:
            return {}
        own = {
            name: limit
            for name, limit in self.limits.items()
            if (limit.per_user or self.candidates == "items")
            and not limit.is_soft
            and not any(part.calls("best") for part in limit.expressions())
        }
        unweighted = (1.0,) * len(self.positions)
        found = {}
        for call, part in sought.items():
            tree = Call("weight", call.arguments)  # as a limit would count it, so that a floor on it can be reached
            found[call] = replace(self, maximize=part.with_tree(tree), limits=own, terms={}, positions=unweighted)
        return found

    def _with_limit(self, name: str, keys: Any, prefix: str) -> Model:
        origin = f"{prefix}limits.{name}"
        if keys is False:
            if name not in self.limits:
                raise InputError(f"{origin}: there is no such limit to remove. {suggest(name, self.limits)}")
            return replace(self, limits={key: limit for key, limit in self.limits.items() if key != name})
        if name in self.limits and isinstance(keys, Mapping) and keys and keys.keys() <= set(AMENDING_KEYS):
            return replace(self, limits={**self.limits, name: self.limits[name].amended(keys, origin)})
        if len(self.limits) >= MAX_LIMITS:
            raise InputError(f"{origin}: a model has at most {MAX_LIMITS:,} limits. Group them with 'per'.")
        self._refuse_taken(name, self.terms, origin)
        limit = Limit.parse(name, keys, origin, has_users=self.candidates == "scores")
        return replace(self, limits={**self.limits, name: limit})

    def _with_term(self, name: str, keys: Any, prefix: str) -> Model:
        origin = f"{prefix}terms.{name}"
        if keys is False:
            if name not in self.terms:
                raise InputError(f"{origin}: there is no such term to remove. {suggest(name, self.terms)}")
            return replace(self, terms={key: term for key, term in self.terms.items() if key != name})
        if len(self.terms) >= MAX_LIMITS:
            raise InputError(f"{origin}: a model has at most {MAX_LIMITS:,} terms. Group them with 'per'.")
        self._refuse_taken(name, self.limits, origin)
        term = Term.parse(name, keys, origin, has_users=self.candidates == "scores")
        return replace(self, terms={**self.terms, name: term})

    @staticmethod
    def _refuse_taken(name: str, others: Mapping[str, Any], origin: str) -> None:
        if name in others:
            raise InputError(f"{origin}: a limit and a term cannot have the same name. Rename one.")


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
    file = read_model_file(given, folder, children)
    return _build(file.keys, Path(file.label).name, file.label, file.path.parent, (*children, file.path))


def _build(
    keys: Mapping[str, Any], name: str, label: str, folder: Location, files: tuple[Location, ...]
) -> tuple[Model, set[str]]:
    validation.refuse_unknown_keys(keys, MODEL_KEYS, label)
    own = _single_keys(keys, label)
    if "extends" in keys:
        if not isinstance(keys["extends"], PATH_TYPES):
            raise InputError(f"{label}: extends must be a name or a path in quotes, not {described(keys['extends'])}.")
        parent, mentioned = _load(keys["extends"], folder, files)
        model = replace(parent, name=name, **own)
    elif "maximize" in own or keys.get("terms"):
        own.setdefault("maximize", parse(0, f"{label}: maximize"))
        model = Model(name, **own)
        mentioned = set()
    else:
        raise InputError(f'{label}: there is nothing to maximise. Add maximize = "..." or extends = "win-win".')
    model = _with_sections(model, keys, label)
    if any(size > MAX_MODEL_TERMS for size in accumulate(part.terms() for part in model.expressions())):
        raise InputError(f"{label} has over {MAX_MODEL_TERMS:,} terms in all. Keep data in the tables, not the model.")
    parts = (*model.expressions(), *model.definitions.values())
    return model, mentioned | {name.name for part in parts for name in names_in(part.written)}


def _single_keys(keys: Mapping[str, Any], label: str) -> dict[str, Any]:
    """The keys above the first section, as fields of a Model."""
    own: dict[str, Any] = {
        key: parse(keys[key], f"{label}: {key}") for key in ("maximize", "where", "copies", "pack") if key in keys
    }
    if "positions" in keys:
        own["positions"] = validation.position_weights(keys["positions"], f"{label}: positions")
    if "where" in keys or "where_label" in keys:  # the parent's label would not describe another filter
        own["where_label"] = validation.text(keys.get("where_label", ""), f"{label}: where_label")
    if "require" in keys:
        own["require"] = validation.expressions(keys["require"], f"{label}: require", MAX_REQUIREMENTS)
    if "candidates" in keys:
        if keys["candidates"] not in ("scores", "items"):
            raise InputError(f'{label}: candidates must be "scores" or "items", not {described(keys["candidates"])}.')
        own["candidates"] = keys["candidates"]
    return own


def _with_sections(model: Model, keys: Mapping[str, Any], label: str) -> Model:
    """Adds a file's parameters, definitions, limits and terms to those of its parent."""
    defaults = _parameters(validation.section(keys, "parameters", label), label, f"{label}: parameters.")
    definitions = {**model.definitions, **_definitions(validation.section(keys, "define", label), label)}
    if both := sorted(defaults.keys() & definitions.keys()):
        raise InputError(f"{label}: parameters.{both[0]} is also a definition. Give its value under [define] alone.")
    model = replace(model, defaults={**model.defaults, **defaults}, definitions={})  # written out once, at the end
    for name, section in validation.section(keys, "limits", label).items():
        model = model._with_limit(name, section, f"{label}: ")
    for name, section in validation.section(keys, "terms", label).items():
        model = model._with_term(name, section, f"{label}: ")
    return replace(model, definitions=definitions)


def _definitions(sources: Mapping[str, Any], label: str) -> dict[str, Expression]:
    if len(sources) > MAX_DEFINITIONS:
        raise InputError(f"{label} has over {MAX_DEFINITIONS} definitions. Keep data in the tables, not the model.")
    for name in sources:
        if name in _NEVER_NAMES:
            raise InputError(f"{label}: define.{name} is a key of the model. Move it above the first [section].")
        if name.lower() in ("user", "item", "option"):
            raise InputError(f"{label}: define.{name} would hide the ids of that name. Choose another.")
    return {name.lower(): parse(source, f"{label}: define.{name}") for name, source in sources.items()}


def _parameters(values: Mapping[str, Any], origin: str, prefix: str) -> dict[str, Parameter]:
    if len(values) > MAX_PARAMETERS:
        raise InputError(f"{origin} has over {MAX_PARAMETERS:,} parameters. Keep data in the tables, not the model.")
    parameters = {}
    for name, value in values.items():
        if prefix and name in _NEVER_NAMES:
            raise InputError(f"{prefix}{name} is a key of the model. Move it above the first [section].")
        if isinstance(value, (numbers.Real, Decimal)):
            exact = isinstance(value, numbers.Rational)
            number: Any = value if exact else float(str(value))  # through text, so that a float32 0.1 stays 0.1
            value = number if abs(number) == math.inf else finite(number, f"{prefix}{name}")
        if not isinstance(value, (float, str)) or (isinstance(value, float) and math.isnan(value)):
            raise InputError(f"{prefix}{name} must be a number or text, not {described(value)}.")
        parameters[name.lower()] = Parameter(value, origin)
    return parameters
