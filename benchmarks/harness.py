"""Runs suites, and keeps what they find in a folder."""

import platform
import tempfile
import time
import traceback
from collections.abc import Callable, Iterable
from functools import partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import optrec
from benchmarks import optional, plot, write_up
from benchmarks.records import BenchmarkRun, Finding, Picture, SuiteResult
from benchmarks.setting import Setting, Size, Skipped
from benchmarks.suites import SUITES
from optrec.core.errors import InputError, counted
from optrec.core.location import Location
from optrec.core.publishing.draft import drafting
from optrec.effort import thread_count

_LIBRARIES = ("numba", "pandas", "highspy", "ortools", "pulp", "pyomo", "implicit")
Listener = Callable[[SuiteResult, Finding | None], None]
"""Is called with each finding, and then with None at the suite's end."""


def begin(command: str) -> BenchmarkRun:
    libraries = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES if optional.has(name))
    computer = f"{platform.system()} {platform.machine()} with {counted(thread_count(), 'core')}"
    return BenchmarkRun(
        command, f"{computer}, Python {platform.python_version()}, {libraries}", optional.missing_peers()
    )


def perform(
    run: BenchmarkRun, names: Iterable[str], size: Size, data: Path | None, out: Location, listener: Listener
) -> None:
    """The tables are saved after each suite, and everything once more however the run ends."""
    try:
        optrec.solve("shop", solver="native")  # so that no row pays for loading the engine
        for name in names:
            with tempfile.TemporaryDirectory(prefix="optrec-bench-") as scratch:
                _perform_suite(run, name, Setting(size, data, Path(scratch)), listener)
            _save(run, out)
        run.finished = True
    finally:
        _save(run, out)
        pictures = [found for chapter in run.chapters for found in chapter.findings if isinstance(found, Picture)]
        _save(run, out, [Picture(Path(write_up.PLOT).stem, plot.ratios(run)), *pictures])


def _perform_suite(run: BenchmarkRun, name: str, setting: Setting, listener: Listener) -> None:
    suite = import_module(f"benchmarks.suites.{name.replace('-', '_')}")
    start = time.perf_counter()
    chapter = SuiteResult(name, SUITES[name].title, suite.__doc__ or "")
    chapter.worst_first = getattr(suite, "WORST_FIRST", False)
    chapter.yardstick = getattr(suite, "YARDSTICK", ())
    run.chapters.append(chapter)
    try:
        for finding in suite.rows(setting):
            chapter.findings.append(finding)
            listener(chapter, finding)
    except Skipped as reason:
        chapter.skipped = str(reason)
    except BrokenPipeError:
        raise
    except Exception as error:  # a suite that fails must not stop the others
        chapter.failure = f"{type(error).__name__}: {error}"
        if not isinstance(error, InputError | OSError):
            traceback.print_exc()
    finally:
        chapter.seconds = time.perf_counter() - start
    listener(chapter, None)


def _save(run: BenchmarkRun, out: Location, pictures: Iterable[Picture] = ()) -> None:
    with drafting(out, "results.json") as draft:
        draft.write_bytes("results.json", write_up.as_json(run).encode())
        draft.write_bytes("results.md", write_up.markdown(run).encode())
        for picture in pictures:
            draft.write(f"{picture.name}.png", partial(picture.figure.savefig, dpi=100))
        draft.publish()
