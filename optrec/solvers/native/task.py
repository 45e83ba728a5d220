"""What a call of the engine is given, and what it fills in."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optrec.core.arrays import Floats, Ints
from optrec.solvers.multipliers import Multipliers
from optrec.solvers.native.batch import Batch
from optrec.solvers.native.kernel import kernel
from optrec.solvers.native.memory import UNBOUNDED, Workspace


class ClosedBy(IntEnum):
    """The kernel that ended a block's search, by showing that nothing beats the best answer."""

    NOTHING = 0
    """The block is still open."""
    RELAXATION = 1
    ENUMERATION = 2
    LAGRANGIAN_DFS = 3
    CORE_DP = 4
    TABU = 5
    REDUCTION = 6
    GROUP_RELAXATION = 7
    DENSE_DP = 8
    BRANCH_AND_BOUND = 9


class SearchPlan(NamedTuple):
    gap: float
    work: int
    """The steps that each block may take. With none, it gets the first answer and the relaxation's bound."""
    greedy_first: bool
    resuming: bool
    """Whether the quantities hold an answer to start from."""
    least: int = UNBOUNDED
    """The steps that each block is sure of, if that is less than `work`."""
    spare: int = 0
    """The further steps for each block. Those of a range of blocks are pooled, for whichever need them first."""


@kernel
def spare_left(plan: SearchPlan, spare: int, used: int) -> int:
    """What is left of a pool of spare steps after a block has used so many."""
    return max(spare - max(used - plan.least, 0), 0)


class Leftover(NamedTuple):
    """What is known of a single block that was not closed, for another solver to go on from."""

    point: Ints
    """The relaxed optimum, rounded."""
    loss: Floats
    """The least that an answer loses from the bound by changing each candidate. Infinity if no better one does."""
    bound: Floats


class Answers(NamedTuple):
    quantity: Ints
    status: NDArray[np.int8]
    bound: Floats
    closed_by: NDArray[np.int8]
    """A `ClosedBy` for each block."""
    rounded: NDArray[np.int8]
    greedy: Floats
    """What greedy reached in each block where it ran."""
    prices: Floats
    """Of a single block's rows in its relaxation, by limit and group."""
    leftover: Leftover


class Task(NamedTuple):
    batch: Batch
    plan: SearchPlan
    multipliers: Multipliers
    space: Workspace
    answers: Answers
