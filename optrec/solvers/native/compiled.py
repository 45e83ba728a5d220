"""The engine as machine code. Each separate kernel is compiled, or read from the cache, when it is first called."""

import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import FunctionType
from typing import Any

import numba
from numba.extending import register_jitable

from optrec.core import jit
from optrec.core.errors import first_line
from optrec.effort import Effort
from optrec.solvers.native.augmented_lagrangian import can_mend, charge, mark_shortlist, settle
from optrec.solvers.native.cache_key import cache_key
from optrec.solvers.native.entry import solve_blocks
from optrec.solvers.native.greedy import pick_greedily
from optrec.solvers.native.kernel import KERNELS, Kind, NotCompiled
from optrec.solvers.native.linking import Slot, c_signature
from optrec.solvers.native.optimisation_passes import Deferred
from optrec.solvers.native.pass_by_reference import by_reference, references_within
from optrec.solvers.native.reduced_cost_enumeration import enumerate_by_reduced_cost
from optrec.solvers.native.simplex import relax, restart
from optrec.solvers.native.structured.memory import StructuredTask
from optrec.solvers.native.structured.search import solve_structured
from optrec.solvers.native.task import Task

_COMPILING = "Compiling the parts of the native engine that this job needs. This happens once on each machine."
_PART_NOT_COMPILED = "A part of the native engine could not be compiled ({}). HiGHS is used in its place."
# Kernels allocate nothing, so they need no reference counts, which would cost more than most calls do.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_ESSENTIAL = (solve_blocks, restart, relax, enumerate_by_reduced_cost)
"""Nearly every block needs these, so there is no engine without them."""
_OUTSIDE_THE_SEARCH = (pick_greedily, can_mend, charge, mark_shortlist, settle)
"""Any other kernel may be skipped: it then proves nothing, and its block stays open."""


def _enter(task: Task, first: int, last: int) -> None:
    solve_blocks(by_reference(task), first, last)


def _enter_structured(task: StructuredTask, first: int, last: int) -> None:
    solve_structured(by_reference(task), first, last)


def _copy(function: Any) -> FunctionType:
    return FunctionType(function.__code__, function.__globals__)


def _register(function: Any, kind: Kind) -> None:
    """Lets compiled code call a function, which is then compiled as a part of its caller."""
    fastmath = {"reassoc"} if kind.reorders_sums else False
    register_jitable(**_OPTIONS, no_cfunc_wrapper=True, fastmath=fastmath, pipeline_class=Deferred)(function)


def _forwarder(kernel: Any) -> FunctionType:
    """A function that only calls a separate kernel's body.

    Numba compiles a callee again for each set of options that its callers have, and a `cfunc` has a set of its own.
    """
    body = _copy(kernel)  # a call of the kernel itself would go through its slot
    _register(body, KERNELS[kernel])
    names = ", ".join(inspect.signature(kernel).parameters)
    code = compile(f"lambda {names}: body({names})", inspect.getfile(kernel), "eval")
    forwarder: FunctionType = eval(code, {"body": body, "__name__": kernel.__module__})
    forwarder.__name__ = kernel.__name__
    return forwarder


class _KernelCall(threading.local):
    """What a thread is solving, for the stubs that it may reach."""

    effort: Effort
    task: Task
    failed: bool


class CompiledEngine:
    """A process has one at most, as it registers the kernels with Numba."""

    def __init__(self, example: Task, structured_example: StructuredTask, effort: Effort) -> None:
        """Every later task must have the types of its example."""
        task_type = numba.typeof(example)
        self._structured_type = numba.typeof(structured_example)
        self._structured_entry: Callable[[StructuredTask, int, int], None] | None = None
        references = references_within(task_type) | references_within(self._structured_type)
        self._key = cache_key(list(references))
        self._lock = threading.Lock()
        self._call = _KernelCall()
        self._has_announced = False
        self._failed: set[Any] = set()
        self._slots: dict[Any, Slot] = {}
        for kernel, kind in KERNELS.items():
            if kind.separate:
                self._slots[kernel] = Slot(kernel, c_signature(kernel, references), partial(self._first_call, kernel))
            else:
                _register(kernel, kind)
        with self._compiling(effort):
            for kernel in _ESSENTIAL:
                self._bind(kernel)
            self._entry: Callable[[Task, int, int], None] = self._entry_point(_enter, task_type)

    @property
    def is_whole(self) -> bool:
        """Whether no kernel has failed to compile."""
        return not self._failed

    def solve_blocks(self, task: Task, first: int, last: int, effort: Effort) -> None:
        """Compiles what the blocks turn out to need. After `NotCompiled`, what they stored is void."""
        self._call.effort = effort
        self._call.task = task
        self._call.failed = False
        try:
            self._entry(task, first, last)
        finally:
            del self._call.effort, self._call.task
        if self._call.failed:
            raise NotCompiled

    def load_searches(self, effort: Effort) -> bool:
        """Compiles now all that the search of a block can reach. Returns whether it could."""
        others = (*_OUTSIDE_THE_SEARCH, solve_structured)
        return all(self._load(kernel, effort) for kernel in self._slots if kernel not in others)

    def structured_search(self, effort: Effort) -> Callable[[StructuredTask, int, int], None] | None:
        """Its entry point, or None if it fails to compile."""
        if self._structured_entry is None and self._load(solve_structured, effort):
            with self._compiling(effort):
                self._structured_entry = self._entry_point(_enter_structured, self._structured_type)
        return self._structured_entry

    def _entry_point(self, function: Any, task_type: Any) -> Any:
        """It skips Numba's check of the arguments' types, which takes longer than a small block does."""
        entry = jit.dispatcher(self._versioned(_copy(function)), _nrt=False)
        return entry.compile((task_type, numba.int64, numba.int64))

    def _first_call(self, kernel: Any) -> bool:
        """Compiled code calls this, so it cannot raise. If the kernel fails to compile, the call is skipped."""
        if self._load(kernel, self._call.effort):
            return True
        block = self._call.task.space.block
        block.tally.work = -1
        if kernel in _OUTSIDE_THE_SEARCH:
            self._call.failed = True
            block.stop[0] = 1
        return False

    def _load(self, kernel: Any, effort: Effort) -> bool:
        with self._lock:
            if self._slots[kernel].code is None and kernel not in self._failed:
                try:
                    with self._compiling(effort):
                        self._bind(kernel)
                except Exception as error:  # Numba and LLVM fail in many ways
                    self._failed.add(kernel)
                    effort.progress.announce(_PART_NOT_COMPILED.format(first_line(error)))
            return kernel not in self._failed

    def _bind(self, kernel: Any) -> None:
        slot = self._slots[kernel]
        slot.bind(jit.c_function(self._versioned(_forwarder(kernel)), slot.signature, **_OPTIONS))

    def _versioned(self, function: FunctionType) -> FunctionType:
        """Puts the cache key in the name under which Numba caches the function."""
        function.__qualname__ = f"{function.__name__}_{self._key}"
        return function

    @contextmanager
    def _compiling(self, effort: Effort) -> Iterator[None]:
        """Stops the clock, and tells the user if Numba compiles rather than reading its cache."""
        with effort.clock.paused(), jit.on_compile(partial(self._announce, effort)):
            yield

    def _announce(self, effort: Effort) -> None:
        if not self._has_announced:
            self._has_announced = True
            effort.progress.announce(_COMPILING)
