"""What optrec needs of a modelling library, and what it knows of the solvers behind one."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from importlib import import_module
from typing import Any, NamedTuple, Protocol, cast

from optrec.core.arrays import Floats
from optrec.core.errors import InputError, missing_extra
from optrec.solvers.linear import Linear
from optrec.solvers.protocol import Status

LIBRARIES = {"pulp": "PuLP", "pyomo": "Pyomo"}
_SOURCES = {
    "cbc": "`apt-get install coinor-cbc`, `brew install cbc` or `conda install -c conda-forge coincbc`",
    "glpk": "`apt-get install glpk-utils`, `brew install glpk` or `conda install -c conda-forge glpk`",
    "highs": "`conda install -c conda-forge highs`",
    "scip": "`pip install pyscipopt`",
    "gurobi": "`pip install gurobipy`, with a licence",
    "cplex": "`pip install cplex`, with a licence",
    "xpress": "`pip install xpress`, with a licence",
    "mosek": "`pip install mosek`, with a licence",
}
CBC_OPTIONS = {"integerTolerance": 1e-9}
"""Its preprocessing stays on: without it, CBC 2.10 crashes on some infeasible models."""
GLPK_FLAG = "mir"
"""GLPK makes no cuts by default, and is then lost on fifty products whose profit follows their cost."""


class LibrarySettings(NamedTuple):
    relative_gap: float
    absolute_gap: float
    seconds: float | None
    stopped: Callable[[], bool]
    """Whether to give up now, for the solvers that can ask."""


class Library(Protocol):
    """A module that speaks to one library. Its models are maximised."""

    def resolve(self, name: str) -> str:
        """The library's own name for an installed solver. Raises InputError if there is none."""

    def closes_gap(self, solver: str) -> bool:
        """Whether the solver can be told which gap to stop at."""

    def build(self, linear: Linear, keys: Sequence[Any] = (), /) -> tuple[Any, list[Any]]:
        """A model and its variables. The keys index the first columns, if the library has indexed variables."""

    def run(self, model: Any, solver: str, settings: LibrarySettings) -> Status:
        """What the solver claims. With an answer, the variables then hold it."""

    def values(self, variables: Sequence[Any]) -> Floats:
        """NaN where a variable has no value."""

    def broken(self, model: Any) -> str | None:
        """The name of a row or bound that the variables' values break by more than a solver's tolerance."""

    def objective(self, model: Any) -> Mapping[str, float] | None:
        """The weights by name, and the constant under "", if the model maximises a sum."""

    def objective_value(self, model: Any) -> float | None:
        """At the variables' values. None if one has no value, or if the model has not exactly one objective."""

    def maximising(self, model: Any, variables: Sequence[Any], value: Floats) -> AbstractContextManager[None]:
        """Puts another objective in place for a while."""


def load(library: str) -> Library:
    try:
        return cast(Library, import_module(f"optrec.solvers.adapters.{library}"))
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != library:
            raise
        raise missing_extra(library, LIBRARIES[library]) from None


def family(solver: str) -> str:
    """The product behind a name: 'cbc' for COIN_CMD, 'gurobi' for gurobi_direct."""
    name = solver.lower().replace("coin", "cbc")
    return next((product for product in _SOURCES if product in name), name)


def outside(value: float | None, lower: float | None, upper: float | None) -> bool:
    """Whether a value is missing, or beyond its bounds by more than solvers allow."""
    if value is None:
        return True
    slack = 1e-5 + 1e-7 * abs(value)
    return (lower is not None and value < lower - slack) or (upper is not None and value > upper + slack)


def missing(library: str, solver: str, found: Sequence[str]) -> InputError:
    source = _SOURCES.get(family(solver))
    advice = f"Get it with {source}" if source else "Install it as its maker describes, and put it on the PATH"
    others = f" Or choose one that is installed: {', '.join(found)}." if found else ""
    return InputError(f"{LIBRARIES[library]} cannot find the solver {solver}. {advice}.{others}")
