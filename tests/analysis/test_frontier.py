"""The frontier against separate solves, and the Pareto set against brute force."""

import random
from fractions import Fraction
from xml.etree import ElementTree

import pandas as pd
import pytest

import optrec
from optrec import InputError, Instance, Model, synthetic
from optrec.analysis import presentation
from optrec.solving.partitions import cut
from tests.analysis.test_explain import SEEDS, near
from tests.support.enumeration import answers, best, total
from tests.support.truth import random_problem

SHOP = synthetic.shop(60, 20, 50)
SLATES = Model.load("win-win", slots=4)


def two_ways():
    """One pick of three, whose (profit, score) are (10, 0.2), (5, 0.5) and (2, 1). The second is inside the hull."""
    items = pd.DataFrame({"item": ["a", "b", "c"], "price": 10, "profit": [10, 5, 2]})
    scores = pd.DataFrame({"user": "u", "item": items["item"], "score": [0.2, 0.5, 1]})
    return Instance(items, pd.DataFrame({"user": ["u"], "budget": 10}), scores)


def test_the_cost_of_a_point_by_hand():
    """The 80 points from a to c cost 8, and no beta chooses b."""
    frame = optrec.frontier(two_ways(), points=2)
    assert frame[["beta", "profit", "kept"]].to_numpy().tolist() == [[0, 2, 1], [1, 10, 0.2]]
    assert frame["tradeoff"].iloc[-1] == pytest.approx(0.1)
    assert set(optrec.frontier(two_ways())["profit"]) == {2, 10}
    found = optrec.pareto(two_ways(), user="u")
    assert found[["items", "on_hull"]].to_numpy().tolist() == [[["c"], True], [["b"], False], [["a"], True]]
    assert found["tradeoff"][1:].tolist() == pytest.approx([3 / 50, 5 / 30])


@pytest.mark.parametrize("parted", [False, True])
@pytest.mark.parametrize(
    ("model", "parameter", "values"),
    [
        (SLATES, "beta", [0, 0.3, 1]),
        (SLATES, "budget", [1, 5, 20]),
        (Model.load("trust", slots=4), "share", [0.5, 0.9, 1]),
        (Model.load("trust"), "slots", [2, 3]),
        (SLATES.limit("stock", per=["item"], max=30), "beta", [0.2, 0.8]),
    ],
    ids=["objective", "limit", "floor", "yardstick", "shared"],
)
def test_each_point_is_what_solve_gives(model, parameter, values, parted, monkeypatch):
    if parted:
        monkeypatch.setattr(cut, "PARTITION_ROWS", 400)
    frame = optrec.frontier(SHOP, model, parameter=parameter, values=values)
    keys = ["status", "objective", "bound", "served", "picks", "profit", "revenue", "relevance"]
    expected = pd.DataFrame([optrec.solve(SHOP, model.set(**{parameter: value})).summary for value in values])
    pd.testing.assert_frame_equal(frame[keys], expected[keys], check_dtype=False)


def test_a_point_with_no_answer_is_a_row_too():
    frame = optrec.frontier(two_ways(), parameter="budget", values=[1, 10])
    assert frame["status"].tolist() == ["infeasible", "optimal"]
    assert frame["efficient"].tolist() == [False, True]


def test_a_model_without_beta_is_blended_within_its_limits():
    frame = optrec.frontier(SHOP, Model.load("max-profit", slots=4), points=3)
    pd.testing.assert_frame_equal(frame, optrec.frontier(SHOP, SLATES, points=3))
    assert "has no beta" in frame.attrs["notes"][0]


@pytest.mark.parametrize("seed", SEEDS)
def test_turns_against_margin_agrees_with_brute_force(seed):
    problem = random_problem(seed, items=5, selection=True)
    rows, choices = answers(problem)
    frame = optrec.frontier(problem.instance(), problem.model(), points=4, solver="native")
    if not choices:
        assert frame["status"].tolist() == ["infeasible"]
        return
    assert frame["units"].max() == max(map(sum, choices))
    for floor, objective in zip(frame["least_units"], frame["objective"], strict=True):
        assert objective == near(best(rows, [x for x in choices if sum(x) >= floor]), rows)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_pareto_set_agrees_with_brute_force(seed):
    problem, rng = random_problem(seed, items=7, users=1), random.Random(seed)
    for item in problem.items:
        item["profit"] = rng.choice([rng.randint(-2, 6), rng.randint(1, 900) / 100]) if seed % 2 else rng.randint(0, 3)
    rows, choices = answers(problem, problem.users)
    points = {(total(rows, "profit", x), total(rows, "score", x)) for x in choices}
    front = sorted(p for p in points if not any(q != p and q[0] >= p[0] and q[1] >= p[1] for q in points))
    found = optrec.pareto(problem.instance(), problem.model(), user="u0", solver="native" if seed % 3 else "highs")
    assert found[["profit", "total_relevance"]].to_numpy().tolist() == [[float(x) for x in point] for point in front]
    assert found["proven"].all()

    def under_a_chord(p):
        chords = [(a, b) for a in front for b in front if a[0] < p[0] < b[0]]
        return any(p[1] < a[1] + (b[1] - a[1]) * Fraction(p[0] - a[0], b[0] - a[0]) for a, b in chords)

    assert found["on_hull"].tolist() == [not under_a_chord(point) for point in front]


def test_the_pareto_set_leaves_out_what_others_hold():
    assert all("cake" not in items for items in optrec.pareto("last-cake", user="U1")["items"])
    assert ["cake"] in optrec.pareto("last-cake", user="U2")["items"].tolist()


def test_a_heuristic_claims_no_proof():
    assert not optrec.pareto(SHOP, SLATES, user="C001", solver="greedy")["proven"].any()


def test_files(cli, tmp_path):
    table, picture = tmp_path / "frontier.csv", tmp_path / "frontier.png"
    code, out, _ = cli(
        "frontier", "market-stall", "--sweep", "capital=0:100", "--points", 2, "--out", table, "--plot", picture
    )
    assert (code, "+0.470" in out) == (0, True)
    assert pd.read_csv(table)["profit"].tolist() == [0, 47]
    assert picture.read_bytes().startswith(b"\x89PNG")
    assert cli("frontier", "picnic", "--user", "U1", "--out", tmp_path / "set.parquet")[0] == 0
    assert pd.read_parquet(tmp_path / "set.parquet")["profit"].max() == 8


def test_a_users_text_stays_text_in_a_picture(cli, picnic):
    user = r"$\oops$ <b>&日本"
    for name in ("users.csv", "scores.csv"):
        (picnic / name).write_text((picnic / name).read_text().replace("U1", user), encoding="utf-8")
    for name in ("set.png", "set.svg"):
        assert cli("frontier", picnic, "--user", user, "--plot", picnic / name)[0] == 0
    assert f"The Pareto slates of user {user}" in ElementTree.parse(picnic / "set.svg").getroot().itertext()


def test_an_input_is_never_overwritten(cli, picnic):
    before = (picnic / "items.csv").read_bytes()
    code, _, errors = cli("frontier", picnic, "--out", picnic / "items.csv")
    assert (code, "is an input" in errors, (picnic / "items.csv").read_bytes()) == (2, True, before)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"parameter": "slot", "values": [1]}, "Did you mean 'slots'"),
        ({"parameter": "slots"}, "Give the values of slots"),
        ({"values": [0.5, 2]}, "beta is 2"),
        ({"values": ["a"]}, "A value of beta is 'a'"),
        ({"values": []}, "There are 0 values"),
        ({"points": 1}, "points is 1"),
        ({"gap": 5}, "gap is 5"),
    ],
)
def test_bad_sweeps(keywords, message):
    with pytest.raises(InputError, match=message):
        optrec.frontier(SHOP, SLATES, **keywords)


def test_rows_that_differ_in_relevance_do_not_look_alike():
    frame = optrec.frontier("shop", values=[0, 1]).assign(kept=[1, 0.9997])
    text_table = presentation.frontier(frame)
    assert [row[text_table.header.index("relevance kept")] for row in text_table.rows] == ["100.00%", "99.97%"]


def test_a_model_without_beta_can_be_swept_over_part_of_the_blend():
    whole = optrec.frontier("shop", optrec.Model.load("best-service", slots=5), values=[0, 0.3])
    part = optrec.frontier("shop", optrec.Model.load("best-service", slots=5), parameter="beta", values=[0, 0.3])
    pd.testing.assert_frame_equal(whole, part)


def test_the_tolerance_of_a_shared_limit_is_not_swept():
    assert optrec.frontier("shop", optrec.Model.load("exposure", slots=3), points=2).attrs["parameter"] == "beta"
