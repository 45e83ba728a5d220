"""A PuLP or Pyomo model to add rules to, and the way back from its answer to a checked Result."""

from functools import cached_property
from typing import Any

import numpy as np

from optrec.core.arrays import Floats
from optrec.core.clock import Clock
from optrec.core.errors import CheckError, InputError
from optrec.data.files import PathLike
from optrec.data.instance import Instance
from optrec.effort import Effort
from optrec.model.model import Model
from optrec.model.scope import Scope
from optrec.solvers import integer_scaling, mip
from optrec.solvers.adapters.adapter import adapter
from optrec.solvers.adapters.library import load
from optrec.solvers.protocol import Solution, Status
from optrec.solving import pipeline
from optrec.solving.answer import Answer
from optrec.solving.export.named_model import named_model
from optrec.solving.result.assemble import assemble
from optrec.solving.result.infeasibility import Reason
from optrec.solving.result.partition_result import checked_partition
from optrec.solving.result.result import Result

_WHOLE_WITHIN = 1e-4
_NOTE = "Solved as a live model: the status and bound allow for any rules that were added to it."
_CHANGED_NOTE = "The objective is the one that you set. Each pick's value is still that of the model's `maximize`."


def to_pulp(instance: Instance | PathLike, model: Model | PathLike | None = None) -> LiveModel:
    """The problem as a `pulp.LpProblem`, for a rule that a model file cannot express.

    Args:
        instance: An Instance, or the folder, file or bundled name to read one from.
        model: A Model, a bundled name or a file. The default is the instance's own.

    Returns:
        The library's model, its variables, and the way back to a checked Result.

    Example:
        >>> optrec.to_pulp("picnic").solve().status
        'optimal'
    """
    return LiveModel("pulp", instance, model)


def to_pyomo(instance: Instance | PathLike, model: Model | PathLike | None = None) -> LiveModel:
    """The problem as a Pyomo `ConcreteModel`, for a rule that a model file cannot express.

    Args:
        instance: An Instance, or the folder, file or bundled name to read one from.
        model: A Model, a bundled name or a file. The default is the instance's own.

    Returns:
        The library's model, its variables, and the way back to a checked Result.

    Example:
        >>> optrec.to_pyomo("picnic").solve().status
        'optimal'
    """
    return LiveModel("pyomo", instance, model)


class LiveModel:
    """Add rules to `problem`, then call `solve`. Or solve it any way you like, and call `result`."""

    def __init__(self, library: str, instance: Instance | PathLike, model: Model | PathLike | None) -> None:
        self._name = library
        self._library = load(library)
        self._shop, self._model = pipeline.bind(instance, model)
        self._scope = Scope(self._shop.in_memory(), self._model)
        self._named = named = named_model(self._scope, every_candidate=True)
        columns = list(named.keys.values())
        keys = columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))
        problem, self._variables = self._library.build(named.linear, keys)
        self.problem: Any = problem
        """The library's own model."""
        self.pick: dict[Any, Any] = dict(zip(keys, self._variables, strict=False))
        """Each candidate's quantity, by (user, item) or, in product selection, by item. Any option comes last."""
        users = self._scope.tables.get("users")
        self.unserved = {users.columns["user"][at].as_py(): why for at, why in named.unserved.items() if users}
        """The users who have no slate within their own limits, and why. They are left out, unless all are such."""
        self._objective = self._library.objective(problem)

    def solve(self, solver: str = "highs", *, time_limit: float | None = None) -> Result:
        """Solves it with no gap, so that `optimal` means the best picks under the added rules.

        Args:
            solver: The library's name for one, such as "highs" or "cbc".
            time_limit: In seconds.

        Returns:
            The checked result.
        """
        found = adapter(self._name, solver)
        linear = self._named.linear
        claims = []
        effort = Effort.chosen(time_limit, None, 1, None)
        if self._objective_changed:
            raise InputError(
                "The objective was changed, so its optimum is not the model's. "
                "Put it in the model's `maximize`, or solve the problem yourself and call result()."
            )
        value, scale, is_whole = integer_scaling.objective(linear.value, may_be_whole=not linear.is_continuous.any())
        gaps = mip.gaps(0.0, is_whole)
        with self._library.maximising(self.problem, self._variables, value):
            effort.run(lambda problem, stop: claims.append(found.run(problem, gaps, effort, stop)), [self.problem])
        claim = claims[0] if claims else Status.UNKNOWN
        if claim in (Status.INFEASIBLE, Status.UNKNOWN):
            return self._result(np.zeros(len(value)), claim, np.inf, str(found), effort.clock)
        x = self._whole(self._library.values(self._variables))
        bound = np.inf
        if claim is Status.OPTIMAL:
            doubt = mip.doubt(value, x.astype(np.int64), is_whole, found.blur, has_digits=self._named.has_digits)
            bound = found.bound(value, x, gaps) + doubt
        status = Status.OPTIMAL if mip.is_proof(float(value @ x), bound, is_whole) else Status.FEASIBLE
        return self._result(x, status, bound / scale, str(found), effort.clock)

    def result(self) -> Result:
        """Checks the values that the variables hold.

        Neither library records which gap was allowed, so a solver's own `optimal` is not taken as proof.
        The bound is the optimum without the added rules, and the status is `optimal` only if that is reached.
        If the objective was changed, the result has the new objective's value, no bound, and the status `feasible`.
        """
        values = self._library.values(self._variables)
        if np.isnan(values).all():
            raise InputError("The variables hold no answer. Solve the problem first, and see that it is feasible.")
        if self._objective_changed:
            return self._under_changed_objective(self._whole(values))
        return self._result(self._whole(values), Status.FEASIBLE, np.inf, self._name, Clock())

    @property
    def _objective_changed(self) -> bool:
        return self._library.objective(self.problem) != self._objective

    def _under_changed_objective(self, x: Floats) -> Result:
        value = self._library.objective_value(self.problem)
        if value is None:
            raise InputError(
                "The objective was changed, and has no value. Leave exactly one objective, and solve the problem again."
            )
        result = self._result(x, Status.FEASIBLE, np.inf, self._name, Clock())
        result.summary |= {"objective": value, "model_objective": result.objective, "bound": np.inf, "gap": np.inf}
        result.summary["notes"].append(_CHANGED_NOTE)
        # The new objective need not be a sum over users, so only a lone user's share of it is known.
        served = result.outcomes["objective"].notna()
        result.outcomes.loc[served, "objective"] = value if served.sum() == 1 else np.nan
        return result

    def _whole(self, values: Floats) -> Floats:
        values = np.nan_to_num(values)
        x = np.where(self._named.linear.is_continuous, np.maximum(values, 0), np.rint(values))
        wrong = np.flatnonzero((abs(values - x) > _WHOLE_WITHIN) | (x < 0))
        if len(wrong):
            name, value = self._named.linear.names[wrong[0]], values[wrong[0]]
            raise _refusal(f"{name} is {value:g}, which is not a whole quantity")
        return x

    @cached_property
    def _without_rules(self) -> Result:
        return pipeline.solve(self._shop, self._model)

    def _result(self, x: Floats, status: Status, bound: float, solver: str, clock: Clock) -> Result:
        named, program = self._named, self._named.program
        solution = Solution.blank(program, solver)
        solution.quantity[named.candidate] = x[: len(named.candidate)]
        is_open = status in (Status.FEASIBLE, Status.UNKNOWN)
        if is_open and not self._objective_changed and (free := self._without_rules).bound is not None:
            objective = named.objective(solution.quantity)
            bound = min(bound, free.bound)
            solution.bound = free.outcomes["bound"].fillna(np.inf).to_numpy()
            status = Status.OPTIMAL if status is Status.FEASIBLE and objective >= bound - 2e-15 * abs(bound) else status
        solution.status[:] = status
        solution.status[named.left_out] = Status.INFEASIBLE
        why = "the limits and any added rules cannot be met together"
        if program.goals:
            why += ", while those with a priority are missed no more than they must be without the added rules"
        reasons = dict.fromkeys(range(program.blocks) if status is Status.INFEASIBLE else (), why) | named.unserved
        try:
            part = checked_partition(
                self._scope, Answer.of(program, solution, {at: Reason(why) for at, why in reasons.items()}), ()
            )
            result = assemble([part], {}, {"model": self._model.name, "solver": solver}, bound)
        except CheckError as error:
            raise _refusal(str(error).partition("check: ")[2].rstrip(".") or str(error)) from None
        if solution.answered.any() and (rule := self._library.broken(self.problem)):
            raise _refusal(f"it breaks {rule}")
        result.summary["notes"].append(_NOTE)
        result.summary["seconds"] = clock.elapsed
        result.inputs = self._shop.files
        return result


def _refusal(fault: str) -> InputError:
    return InputError(
        f"The answer in the variables fails the check: {fault}. A solver leaves such values when it finds no answer. "
        "See that the problem is feasible, that it was solved after the last change, and that no limit was removed."
    )
