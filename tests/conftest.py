import shutil
import signal

import highspy
import pandas as pd
import pytest

import optrec
from optrec.cli.main import main
from optrec.core import bundled
from tests.support.object_store import bucket, s3_server  # noqa: F401

EXACT_SOLVERS = ["auto", "native", "highs"]
ADAPTERS = [f"{library}:{solver}" for library in ("pulp", "pyomo") for solver in ("highs", "cbc", "glpk")]
PROGRAMS = {"cbc": "cbc", "glpk": "glpsol"}
"""The solvers that pip does not install, with the program of each."""
_SKIPPED = "optrec/skipped"
_skipped = set()


def pytest_addoption(parser):
    purpose = "run only the tests that the last run skipped for want of a program, and fail if it is still missing"
    parser.addoption("--skipped", action="store_true", help=purpose)


def pytest_configure():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores Ctrl-C, which some tests send


def pytest_collection_modifyitems(config, items):
    if config.getoption("skipped"):
        wanted = set(config.cache.get(_SKIPPED, []))
        items[:] = [item for item in items if item.nodeid in wanted]


def lacked_a_program(report):
    return report.skipped and "is not installed" in str(report.longrepr)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if lacked_a_program(report) and item.config.getoption("skipped"):
        report.outcome, report.longrepr = "failed", report.longrepr[-1]
    return report


def pytest_runtest_logreport(report):
    if lacked_a_program(report):
        _skipped.add(report.nodeid)


def pytest_sessionfinish(session):
    config = session.config
    is_worker = hasattr(config, "workerinput")  # under pytest-xdist, only the controller hears of every test
    if hasattr(config, "cache") and not is_worker and not config.getoption("skipped"):
        config.cache.set(_SKIPPED, sorted(_skipped))


def program(name):
    """Skips the test unless this program is on the PATH."""
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def installed(solver):
    """Skips the test if the library or program is absent, so that one that is present but broken still fails."""
    library, _, name = solver.partition(":")
    if name:
        pytest.importorskip(library)
    if name in PROGRAMS:
        program(PROGRAMS[name])
    return solver


@pytest.fixture(autouse=True)
def _fresh_highs():
    """HiGHS fixes a thread's number of workers at its first run there, and then refuses any other number."""
    highspy.Highs.resetGlobalScheduler(True)


@pytest.fixture(params=ADAPTERS)
def adapter(request):
    return installed(request.param)


@pytest.fixture(params=[*EXACT_SOLVERS, *ADAPTERS])
def every_exact_solver(request):
    return installed(request.param)


@pytest.fixture(params=[*EXACT_SOLVERS, *ADAPTERS, "greedy"])
def every_solver(request):
    return installed(request.param)


@pytest.fixture(params=EXACT_SOLVERS)
def exact_solver(request):
    return request.param


@pytest.fixture(params=[*EXACT_SOLVERS, "greedy"])
def any_solver(request):
    return request.param


@pytest.fixture
def cli(capsys):
    """Runs the command line, and returns its exit code, output and errors."""

    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        return code, *capsys.readouterr()

    return run


@pytest.fixture
def picnic(tmp_path):
    """A copy of the smallest instance, to edit."""
    return shutil.copytree(bundled.instances()["picnic"], tmp_path / "picnic")


@pytest.fixture
def one_user():
    """Builds an instance in which one user has every item as a candidate."""

    def build(budget, score=1.0, **columns):
        items = pd.DataFrame(columns)
        if "item" not in items:
            items["item"] = [f"i{number}" for number in range(len(items))]
        scores = pd.DataFrame({"user": "u", "item": items["item"], "score": score})
        return optrec.Instance(items, pd.DataFrame({"user": ["u"], "budget": [budget]}), scores)

    return build
