"""How each of an analysis's many solves is to be done."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict

from optrec.core.errors import InputError, suggest
from optrec.data.instance import Instance
from optrec.effort import Effort, Progress
from optrec.model.model import Model
from optrec.solvers import choice
from optrec.solvers.solver import Solver
from optrec.solving.pipeline import solve
from optrec.solving.result.result import Result


class Options(TypedDict, total=False):
    """The keywords of `solve` that an analysis takes too. The time limit is for each of its solves."""

    solver: str
    time_limit: float | None
    gap: float | None
    threads: int | None
    progress: Progress | None


@dataclass(frozen=True)
class SolveSettings:
    solver: str = "auto"
    time_limit: float | None = None
    gap: float | None = None
    threads: int | None = None
    progress: Progress = field(default_factory=Progress)

    @classmethod
    def of(cls, options: Options) -> SolveSettings:
        """Refuses bad options at once."""
        if unknown := sorted(options.keys() - Options.__optional_keys__):
            name = unknown[0]
            raise InputError(
                f"There is no option {name!r}. {suggest(name, Options.__annotations__)} "
                f"To set a parameter, give optrec.Model.load(NAME, {name}=...) as the model."
            )
        given: dict[str, Any] = {**options, "progress": options.get("progress") or Progress()}
        search = cls(**given)
        search.chosen_solver()
        search.effort()
        return search

    def chosen_solver(self) -> Solver:
        return choice.named(self.solver)

    def effort(self) -> Effort:
        """With a clock that starts now."""
        return Effort.chosen(self.time_limit, self.gap, self.threads, self.progress.aside())

    def solve(self, instance: Instance, model: Model, keep: Sequence[str] = ()) -> Result:
        options: dict[str, Any] = {name: getattr(self, name) for name in ("solver", "time_limit", "gap", "threads")}
        return solve(instance, model, keep=keep, progress=self.progress, **options)
