"""The harness, at sizes too small to time."""

import json
import math
import sys
from dataclasses import replace

import numpy as np
import pytest

from benchmarks import listed_optima, meter, optional, shop_cases, write_up
from benchmarks.meter import Cost
from benchmarks.peers.mip_peers import HIGHS
from benchmarks.records import Entry, ObjectiveAndBound, Row, answers
from benchmarks.suites import catalogue, slates

NONE = ObjectiveAndBound()
INFEASIBLE = ObjectiveAndBound(-math.inf, -math.inf)
linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux gives the peaks")


@pytest.fixture
def bench(cli, tmp_path, monkeypatch):
    models = {name: shop_cases.common_models()[name] for name in ("basic", "house-rules")}
    monkeypatch.setattr(shop_cases, "common_models", lambda: models)

    def run(suites, *more):
        code, output, _ = cli("bench", "--tiny", "--only", suites, "--out", tmp_path / "out", *more)
        return code, output, json.loads((tmp_path / "out/results.json").read_text())

    return run


@pytest.fixture
def bare(monkeypatch):
    """None of the optional peers is installed."""
    monkeypatch.setattr(optional, "has", lambda module: module in ("highspy", "numba", "pandas"))


def entry(name, *found, seconds=1.0):
    return Entry(name, Cost(seconds), answers(found))


def test_a_run_writes_every_contestants_figures_and_they_agree(bench, tmp_path):
    code, _, results = bench("slates,width")
    assert (code, results["problems"], results["finished"]) == (0, [], True)
    rows = results["suites"]["slates"]["rows"]
    assert len(rows) == 2
    for row in rows:
        ours, greedy, rival = (row["contestants"][name] for name in ("optrec", "greedy", row["rival"]))
        assert (ours["gap"], ours["proven"]) == (0, 60)
        assert row["ratio"] == pytest.approx(rival["seconds"] / ours["seconds"])
        assert greedy["objective"] <= ours["objective"] + 1e-9
        for name in row["contestants"].keys() - {"greedy"}:
            assert row["contestants"][name]["objective"] == pytest.approx(ours["objective"])
    ratios = [row["ratio"] for row in results["suites"]["width"]["rows"]]
    assert ratios == sorted(ratios)
    assert "| house-rules |" in (tmp_path / "out/results.md").read_text(encoding="utf-8")
    assert (tmp_path / "out/results.png").read_bytes().startswith(b"\x89PNG")


def test_the_default_is_set_against_a_plain_top_10(bench):
    code, _, results = bench("earnings")
    (row,) = results["suites"]["earnings"]["rows"]
    assert (code, row["judged_by"], row["rival"]) == (0, "objective", "a plain top 10")
    assert row["ratio"] > 1


def test_a_peer_that_proves_another_optimum_fails_the_run(bench, bare, monkeypatch):
    def generous(matrix, limit):
        return HIGHS.solve(replace(matrix, value=1.01 * matrix.value), limit)

    monkeypatch.setattr(slates, "HIGHS", replace(HIGHS, solve=generous))
    code, output, results = bench("slates")
    assert (code, len(results["problems"])) == (1, 2)
    assert "Wrong: slates, basic: HiGHS found" in output
    assert "No answer contradicts" not in output


@pytest.mark.parametrize(
    ("ours", "theirs", "agree"),
    [
        (ObjectiveAndBound(10, 10), ObjectiveAndBound(10, 10), True),
        (ObjectiveAndBound(10, 10), ObjectiveAndBound(9, 12), True),
        (ObjectiveAndBound(10, 10), NONE, True),
        (INFEASIBLE, INFEASIBLE, True),
        (ObjectiveAndBound(10, 10), ObjectiveAndBound(9, 9), False),
        (ObjectiveAndBound(10, 10), ObjectiveAndBound(11), False),
        (ObjectiveAndBound(9, 10), ObjectiveAndBound(bound=8), False),
        (INFEASIBLE, ObjectiveAndBound(-5), False),
        (ObjectiveAndBound(0, 0), INFEASIBLE, False),
    ],
)
def test_answers_disagree_when_one_beats_the_others_bound(ours, theirs, agree):
    assert (Row("case", entry("optrec", ours), [entry("peer", theirs)]).disagreements() == []) == agree


def test_a_loss_is_to_the_best_rival_and_is_called_a_loss():
    greedy = replace(entry("greedy", seconds=0.01), rival=False)
    row = Row("case", entry("optrec"), [entry("slow", seconds=50), entry("fast", seconds=0.25), greedy])
    assert (row.lost, write_up.verdict(row)) == (True, "4.0× slower than fast")


def test_it_runs_with_no_optional_peer_and_says_how_to_get_them(bench, bare):
    code, output, results = bench("budget,adapters,shared,jooken")
    assert code == 0
    assert all(f"Comparing with {name}" in output for name in ("OR-Tools", "PuLP", "Pyomo", "implicit"))
    assert all('pip install ".[bench]"' in line for line in results["missing"])
    suites = results["suites"]
    assert "OR-Tools" in suites["budget"]["skipped"]
    assert "public/" in suites["jooken"]["skipped"]
    assert [row["rival"] for row in suites["shared"]["rows"]] == ["HiGHS's relaxation"] * 2


@pytest.mark.parametrize(("optimum", "code"), [(9, 0), (10, 1), (8, 1)])
def test_published_instances_are_checked_against_their_listed_optima(bench, tmp_path, optimum, code):
    (tmp_path / "public/jooken").mkdir(parents=True)
    (tmp_path / "public/jooken/three").write_text("3\n0 6 4\n1 5 3\n2 4 3\n6\n")
    listing = f"set,file,instance_index,optimum,proven\njooken,three,0,{optimum},yes\n"
    (tmp_path / "public/optima.csv").write_text(listing)
    found, _, results = bench("jooken", tmp_path)
    assert (found, results["suites"]["jooken"]["rows"][0]["contestants"]["optrec"]["objective"]) == (code, 9)


def test_a_peer_whose_proof_the_listing_refutes_is_counted_as_unproven():
    peer = listed_optima._refereed(
        entry("peer", ObjectiveAndBound(8, 8), seconds=0.1), entry("listed", ObjectiveAndBound(9, 9)), 1.5
    )
    assert (peer.proven, peer.seconds) == (0, 1.5)


@pytest.mark.parametrize(("error", "code"), [(KeyboardInterrupt, 130), (MemoryError, 1)])
def test_the_rows_so_far_are_kept(bench, monkeypatch, error, code):
    def rows(_):
        yield Row("first", entry("optrec"), [entry("peer")])
        raise error

    monkeypatch.setattr(catalogue, "rows", rows)
    found, _, results = bench("catalogue,jooken")
    assert (found, [row["case"] for row in results["suites"]["catalogue"]["rows"]]) == (code, ["first"])
    assert results["finished"] == ("jooken" in results["suites"]) == (error is MemoryError)


def test_bad_options_are_refused_before_anything_is_written(cli, tmp_path):
    (tmp_path / "results.md").write_text("mine")
    for options, words in [([], "is not empty"), (["--only", "slate"], "'slates'?"), ([tmp_path], "holds none of")]:
        code, _, errors = cli("bench", "--out", tmp_path, *options)
        assert code == 2
        assert words in errors
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


@linux
def test_memory_is_each_turns_own():
    large, small = (meter.measured(lambda size=size: np.ones(size).sum())[1] for size in (10**7, 10))
    assert large.megabytes > 70
    assert small.megabytes < 20


@linux
def test_a_programs_memory_is_neither_its_parents_nor_an_earlier_ones():
    large, small = (meter.python("-c", f"x = b'1' * {size}; import time; time.sleep(0.1)") for size in (10**8, 1))
    assert large.megabytes > 100
    assert small.megabytes < 50
