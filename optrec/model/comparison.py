"""What two models have in common, so that work done for one can serve the other."""

from dataclasses import replace

from optrec.model.expression import Call, Expression, parse
from optrec.model.model import Model

_NOTHING = parse(0, "")


def have_same_bests(model: Model, other: Model) -> bool:
    return _yardsticks(model) == _yardsticks(other)


def differ_only_in_values(model: Model, other: Model) -> bool:
    """Whether they allow the same picks, and differ at most in what one unit of each is worth."""
    if model.positions or model.require != other.require:
        return False
    return _without_values(model) == _without_values(other)


def requirements_in_doubt(model: Model, other: Model) -> list[Expression]:
    """Those of the model's that use a setting which the other has otherwise."""
    changed = {name for name in model.names() if model.settings.get(name) != other.settings.get(name)}
    return [rule for rule in model.require if any(name.name in changed for name in rule.names())]


def _essence(model: Model) -> Model:
    """Without what cannot change its answer."""
    model = replace(model, require=())
    return replace(model, settings={name: model.settings[name] for name in model.names() if name in model.settings})


def _without_values(model: Model) -> Model:
    return _essence(replace(model, maximize=_NOTHING))


def _yardsticks(model: Model) -> dict[Call, Model]:
    return {call: _essence(yardstick) for call, yardstick in model.yardsticks().items()}
