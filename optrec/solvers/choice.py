"""The one place that chooses how a problem is solved. It goes by size and shape, so every run chooses the same."""

from dataclasses import replace
from functools import partial

import numpy as np

from optrec.core.arrays import Floats
from optrec.core.errors import InputError, suggest
from optrec.effort import Effort, Progress
from optrec.program.matrix import flatten
from optrec.program.program import Program
from optrec.solvers import exact_spend, greedy, highs, many_blocks, neighbourhood_search, single_block, small_jobs
from optrec.solvers.adapters.adapter import adapter
from optrec.solvers.adapters.library import LIBRARIES
from optrec.solvers.fixed_charge import families
from optrec.solvers.native import runner
from optrec.solvers.native.runner import KernelSearch
from optrec.solvers.native.structured import runner as structured
from optrec.solvers.protocol import Feature, Solution, Status
from optrec.solvers.reductions import priorities
from optrec.solvers.reductions.chain import Chain
from optrec.solvers.shared import goals, monolithic, switching
from optrec.solvers.shared.coupled import Coupled
from optrec.solvers.solver import Solver

LARGE_BLOCK = 2_000
LARGE_BLOCK_GAP = 1e-5
"""A larger single block with several rows stops at this gap by default, as proof is rarely within reach."""
SMALL_FIXED_CHARGE = 200
"""With no more columns than this, a single block gains nothing from a method for its fixed charges."""
SHARED_GAP = 5e-4
"""The default gap under shared limits."""
SMALL_COUPLED = 3_000
"""Under shared limits, HiGHS gets a whole problem of so few candidates first, and usually proves it."""
MEDIUM_COUPLED = 100_000
"""With so few, HiGHS takes over as soon as pricing stalls. If the gap is still wide, it takes ten times as many."""
_LARGE_SLATE = 500
_ROUGH_WORK = 1_000_000


def with_default_effort(effort: Effort) -> Effort:
    """Bounds the work, unless the user gave a time limit or a gap."""
    if effort.insists or effort.clock.left < np.inf:
        return effort
    return replace(effort, mip_work=neighbourhood_search.DEFAULT_WORK)


def for_one_of(parts: int, candidates: int, effort: Effort) -> Effort:
    """For each of so many partitions of a job, which divide its default effort among them."""
    portion = max(candidates / many_blocks.JOB_CANDIDATES, 1) / parts
    return replace(effort, threads=1, progress=Progress(), portion=portion)


def _native(program: Program, effort: Effort, *, pooled: bool = False) -> Solution:
    """If `pooled`, slates share the steps for a whole job. Otherwise each gets the picks that it would get alone."""
    if not runner.is_available(effort):
        return _without_engine(program, effort)
    if program.single_block:
        return _single_block(program, effort)
    return many_blocks.solve(program, effort, pooled=pooled)


def _single_block(program: Program, effort: Effort) -> Solution:
    if program.has_auxiliaries and len(program.value) > SMALL_FIXED_CHARGE:
        structure = families.structure_of(flatten(program))
        if structure is not None:
            from optrec.solvers.fixed_charge import search  # importing Numba outlasts a small job

            return search.solve(program, structure, effort)
    return single_block.solve(program, effort)


def _without_engine(program: Program, effort: Effort) -> Solution:
    solution = Solution.blank(program, "highs")
    exact_spend.improve(program, solution, effort)
    if program.single_block:
        neighbourhood_search.CoreSearch(program, solution, effort).run()
        solution.baseline = greedy.baseline(program, effort)
    else:
        solution.improve_open(program, effort.gap, partial(highs.solve, effort=effort))
    return solution


def _auto(program: Program, effort: Effort) -> Solution:
    """Exact where that is within reach, and otherwise the best answer found, with its bound."""
    effort = with_default_effort(effort)
    is_selection = program.blocks == 1 and program.candidates.item is None
    if is_selection and len(program.value) > LARGE_BLOCK and program.row_count > 1:
        effort = effort.settling_for(LARGE_BLOCK_GAP)
    return _with_greedy(program, _native(program, effort, pooled=True), effort)


def _auto_for_small_job(program: Program, effort: Effort) -> Solution:
    """The engine is compiled only if the quick methods leave something open."""
    effort = with_default_effort(effort)
    solution = small_jobs.solve(program, effort)
    solution.improve_open(program, effort.gap, partial(_native, effort=effort, pooled=True))
    return _with_greedy(program, solution, effort)


def _with_greedy(program: Program, solution: Solution, effort: Effort) -> Solution:
    """Greedy is the last resort, and no selection may be worse than its answer."""
    if solution.baseline is None or not solution.answered.all():
        solution.improve_open(program, effort.gap, partial(greedy.solve, effort=effort))
    return solution


def _structured(program: Program, effort: Effort, is_small_job: bool, *, pooled: bool = False) -> Solution | None:
    """Short slates under any rules have a search of their own, which is far quicker than any of the linear model."""
    if not structured.accepts(program):
        return None
    if is_small_job:
        return small_jobs.search_structured(program, effort)
    return many_blocks.search_structured(program, effort, pooled=pooled)


def _auto_structured(program: Program, effort: Effort, is_small_job: bool) -> Solution | None:
    return _structured(program, effort, is_small_job, pooled=True)


NATIVE = Solver("native", _native, structured_method=_structured, uses_engine=True, prices_shared_limits=True)
AUTO = replace(
    NATIVE,
    name="auto",
    method=_auto,
    small_job_method=_auto_for_small_job,
    structured_method=_auto_structured,
)
HIGHS = Solver("highs", highs.solve, accepts=Feature.GENERAL_ROWS)
GREEDY = Solver("greedy", greedy.solve, uses_engine=True)
SOLVERS = {solver.name: solver for solver in (AUTO, NATIVE, HIGHS, GREEDY)}


def named(name: str) -> Solver:
    library, _, product = str(name).partition(":")
    if library in LIBRARIES:
        return Solver(name, adapter(library, product.strip()), accepts=Feature.GENERAL_ROWS, is_thread_safe=False)
    if name not in SOLVERS:
        products = [f"{library}:{product}" for library in LIBRARIES for product in ("cbc", "glpk")]
        raise InputError(f"There is no solver {name!r}. {suggest(str(name), [*SOLVERS, *LIBRARIES, *products])}")
    return SOLVERS[name]


def warm_up(solver: Solver, effort: Effort) -> None:
    """Compiles the kernels that every block needs, so that the workers of a large job do not each wait for them."""
    if solver.uses_engine:
        runner.is_available(effort)


def shadow_prices(program: Program, effort: Effort) -> dict[str, Floats]:
    """Those of a single block's linear relaxation, for a solver that gave none."""
    if priorities.open_priorities(program):
        return {}
    chain = Chain.of(program, Feature.NONE)
    relaxed = Solution.blank(chain.program, "highs")
    relaxed.prices = highs.shadow_prices(chain.program, effort)
    return chain.invert(relaxed).prices


def can_price(solver: Solver, effort: Effort) -> bool:
    return solver.prices_shared_limits and runner.is_available(effort)


def reduced_for_sharing(program: Program, solver: Solver, *, is_part: bool) -> tuple[Chain, bool]:
    """A partition's program as `solve_coupled` takes it, and whether it is fit for pricing, which runs the engine."""
    is_plain = all(part.is_linear for part in program.parts.values() if part.shared) and not program.goals
    if solver.prices_shared_limits and (is_plain or is_part or len(program.value) > SMALL_COUPLED):
        return goals.reduced_for_pricing(program), True
    return Chain.of(program, ~Feature.NONE), is_plain


def rough_slates(program: Program, solver: Solver, effort: Effort) -> Solution | None:
    """A quick start for pricing, where the users' own blocks are large. None if it leaves a user with no answer."""
    if len(program.value) <= max(_LARGE_SLATE * program.blocks, SMALL_COUPLED) or not can_price(solver, effort):
        return None
    solution, _ = KernelSearch(effort, _ROUGH_WORK)(program)
    return solution if solution.status.min() > Status.UNKNOWN else None


def solve_coupled(problem: Coupled, solver: Solver, effort: Effort) -> None:
    """Meets the shared limits, starting from each user's best slate on their own. It improves `problem.incumbent`."""
    priced = effort.settling_for(SHARED_GAP)
    bounded = with_default_effort(effort)
    is_small = problem.size <= SMALL_COUPLED
    is_kept_already = problem.adopt_own_slates()
    if is_kept_already and (problem.is_settled(priced.gap) or not solver.prices_shared_limits):
        return
    if not solver.prices_shared_limits or (is_small and solver.name == NATIVE.name):
        _solve_whole(problem, solver, effort)
        return
    if is_small:
        _solve_whole(problem, HIGHS, replace(bounded, clock=effort.clock.share(0.7)))
    if problem.is_settled(priced.gap):
        return
    if not problem.can_be_priced:
        _solve_whole(problem, solver, priced)
        return
    if not (is_kept_already and problem.rows.is_hard.all()) and can_price(solver, effort):
        _price_in_stages(problem, priced)
    if not problem.is_settled(priced.gap) and _is_worth_merging(problem, bounded):
        _search_merged(problem, bounded.settling_for(SHARED_GAP))
    has_no_answer = problem.incumbent.partial_solutions is None
    if has_no_answer and not is_small and not effort.clock.spent and can_price(solver, effort):
        goals.find_closest(problem, priced, partial(switching.improve, patience=1))


def _price_in_stages(problem: Coupled, effort: Effort) -> None:
    if problem.rows.has_goals:
        goals.solve_in_order(problem, effort, partial(switching.improve, patience=2))
    else:
        _price(problem, effort)


def _search_merged(problem: Coupled, effort: Effort) -> None:
    """HiGHS goes on from what pricing left. It changes switches only as a last resort, or if the user insists."""
    incumbent = problem.incumbent
    if len(incumbent.switches.level):
        whole = monolithic.Monolithic.of(problem)
        constant = problem.rows.given(incumbent.switches.level).constant
        search = Solver("highs", partial(neighbourhood_search.solve, bound=incumbent.bound - constant))
        share = 1.0 if effort.bounded else 0.5
        solution = search(whole.with_switches_fixed(), replace(effort, clock=effort.clock.share(share)))
        if solution.answered[0]:
            solution.status[0] = Status.FEASIBLE
            solution.bound[0] = np.inf
            whole.adopt(solution)
        if problem.is_settled(effort.gap) or (effort.bounded and incumbent.partial_solutions is not None):
            return
    bound = np.inf if problem.rows.has_goals else incumbent.bound
    _solve_whole(problem, Solver("highs", partial(neighbourhood_search.solve, bound=bound)), effort, judge=HIGHS)


def _solve_whole(problem: Coupled, solver: Solver, effort: Effort, judge: Solver | None = None) -> None:
    """`judge` finds which limits conflict, if the solver is no good for that."""
    whole = monolithic.Monolithic.of(problem)
    solution = solver(whole.program, effort)
    if whole.adopt(solution) and (solution.prices or not problem.incumbent.prices.any()):
        whole.adopt_prices(solution.prices or shadow_prices(whole.within_misses_of(solution), effort))
    whole.explain_infeasibility(solution, judge or solver, HIGHS, effort)


def _price(problem: Coupled, effort: Effort) -> None:
    """Pricing leaves HiGHS some of the time if it can use it, and otherwise goes on until the time is spent."""
    patience: int | None = 3
    if problem.size <= MEDIUM_COUPLED:
        effort = replace(effort, clock=effort.clock.share(0.5))
        patience = 1
    elif problem.size == np.inf and effort.clock.left < np.inf:
        patience = None
    switching.improve(problem, effort, patience)


def _is_worth_merging(problem: Coupled, effort: Effort) -> bool:
    if problem.size == np.inf or effort.clock.left <= 0:
        return False
    if problem.rows.has_goals and problem.incumbent.partial_solutions is not None:
        return False
    if not effort.bounded or not runner.is_available(effort):
        return True
    if problem.rows.has_switches:
        return problem.size <= (MEDIUM_COUPLED / 10 if problem.incumbent.partial_solutions else MEDIUM_COUPLED)
    return problem.size <= (
        10 * MEDIUM_COUPLED if problem.incumbent.gap > neighbourhood_search.WIDE_GAP else MEDIUM_COUPLED
    )
