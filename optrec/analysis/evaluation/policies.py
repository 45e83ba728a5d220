"""The models to compare, by name, all with slates of one size."""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from optrec.analysis.evaluation.exposure import BOUGHT, ON_OFFER
from optrec.analysis.top_k import highest
from optrec.core.arrays import Bools
from optrec.core.errors import InputError, suggest
from optrec.data.instance import Instance
from optrec.data.table import Table
from optrec.model.model import Model

_USUAL_SIZE = 10


def named_models(models: Any) -> dict[str, Model]:
    """From a model, a list of them, or a mapping from names to them. Each may be a Model, a name or a path."""
    if isinstance(models, Mapping):
        return {str(name): _loaded(model) for name, model in models.items()}
    named: dict[str, Model] = {}
    for model in map(_loaded, models if isinstance(models, (list, tuple)) else [models]):
        settings = [f"{name}={_shown(setting.value)}" for name, setting in model.settings.items()]
        claim(named, " ".join([model.name.removesuffix(".toml"), *settings]), model)
    return named


def named_picks(picks: Any) -> dict[str, Any]:
    """From one table or file of picks, a list of files, or a mapping from names to either."""
    if isinstance(picks, Mapping):
        return {str(name): table for name, table in picks.items()}
    named: dict[str, Any] = {}
    for table in picks if isinstance(picks, (list, tuple)) else [picks]:
        claim(named, Path(table).stem if isinstance(table, (str, os.PathLike)) else "picks", table)
    return named


def claim(named: dict[str, Any], name: str, policy: Any) -> None:
    """Adds a policy under a name, which must be free."""
    if name in named or name in (BOUGHT, ON_OFFER):
        raise InputError(f"Two of the things to compare are called {name!r}. Drop one, or name it, as in mine=...")
    named[name] = policy


def with_settings(models: Mapping[str, Model], settings: Mapping[str, float | str]) -> dict[str, Model]:
    """Each model takes those that it uses, and has not been given itself."""
    used = [name for model in models.values() for name in model.names()]
    for name in settings:
        if name.lower() not in used:
            raise InputError(f"None of the models uses {name!r}. {suggest(name, used)}".strip())

    def open_in(model: Model) -> dict[str, float | str]:
        unset = set(model.names()) - set(model.settings)
        return {name: value for name, value in settings.items() if name.lower() in unset}

    return {name: model.set(**open_in(model)) for name, model in models.items()}


def usual_size(models: Mapping[str, Model]) -> int:
    """The `slots` of the first model that has a number of them."""
    for model in models.values():
        slots = {**model.defaults, **model.settings}.get("slots")
        if slots is not None and isinstance(slots.value, float) and 1 <= slots.value < math.inf:
            return int(slots.value)
    return _USUAL_SIZE


def sized(model: Model, k: int) -> Model:
    """With k slots, unless they were set."""
    return model.set(slots=k) if "slots" in model.names() and "slots" not in model.settings else model


def top_k(instance: Instance, k: int, allowed: Bools | None = None) -> Table:
    """The picks with the k highest scores among the allowed candidates, in order, whatever they cost."""
    users, items = instance.tables["users"], instance.tables["items"]
    scores = instance.tables["scores"]
    if allowed is None:
        allowed = np.ones(len(scores), np.bool_)
    rows = highest(instance, np.full(len(users), k), allowed)
    user = np.searchsorted(instance.offsets, rows, side="right") - 1
    columns = {"user": users.columns["user"].take(user), "item": items.columns["item"].take(instance.item[rows])}
    if "option" in scores:
        columns["option"] = scores.columns["option"].take(rows)
    return Table(f"top-{k}", columns, np.arange(len(rows)))


def accounting(models: Mapping[str, Model]) -> str | None:
    """The first model that defines price or profit in its own way. Every policy is measured in that one way."""
    return next((name for name, model in models.items() if model.figures.keys() & {"price", "profit"}), None)


def _loaded(model: Any) -> Model:
    if not isinstance(model, (Model, str, os.PathLike)):
        raise InputError(f"Give each model as a Model, a name or a path, not a {type(model).__name__}.")
    loaded = model if isinstance(model, Model) else Model.load(model)
    if loaded.candidates != "scores":
        raise InputError(f"The model {loaded.name} selects products. Only models for slates can be evaluated.")
    return loaded


def _shown(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:.15g}"
