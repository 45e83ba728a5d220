"""What holds for every method: the protocol, calibration, news, storing, and whole instances."""

import json
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import optrec
from optrec import Calibration, Receipts, Scorer, synthetic
from optrec.scoring.calibration import calibration_error
from optrec.scoring.settings import METHODS

TILL = synthetic.receipts(150, 120, 5_000)
STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(params=METHODS)
def method(request):
    if request.param == "als":
        pytest.importorskip("implicit")
    return request.param


def pairs(frame):
    return set(zip(frame["user"], frame["item"], strict=True))


def test_the_protocol(method, tmp_path):
    receipts = Receipts(*TILL)
    scorer = Scorer(method, threads=2).fit(receipts)
    found = scorer.score(top=20)
    assert scorer.calibrated
    assert found["score"].between(0, 1, "neither").all()
    assert found.groupby("user")["score"].agg(lambda x: len(x) == 20 and x.is_monotonic_decreasing).all()
    assert len(pairs(found)) == len(found) == 150 * 20
    assert not pairs(found) & pairs(receipts.purchases)
    assert pairs(found.dropna().assign(item=found["because"].dropna())) <= pairs(receipts.purchases)

    shuffled = Receipts(*(table.sample(frac=1, random_state=0) for table in TILL))
    assert_frame_equal(Scorer(method, threads=1).fit(shuffled).score(top=20), found, rtol=1e-3)
    assert_frame_equal(scorer.score("C007", 20), found[found["user"] == "C007"].reset_index(drop=True), rtol=1e-4)
    assert len(scorer.score("stranger", 5)) == len(scorer.bestsellers(5)) == len(scorer.related(["P001", "?"], 5)) == 5
    assert set(scorer.score(among=["P001", "P002"])["item"]) == {"P001", "P002"}
    assert scorer.score([]).empty

    best = found.query("user == 'C007'")["item"].iloc[0]
    scorer.add("C007", best)
    scorer.add("newcomer", best)
    after = scorer.score(top=20)
    assert not {("C007", best), ("newcomer", best)} & pairs(after)
    assert pairs(after.query("user not in ['C007', 'newcomer']")) == pairs(found.query("user != 'C007'"))
    scorer.save(tmp_path / "scorer.npz")
    assert_frame_equal(Scorer.load(tmp_path / "scorer.npz").score(top=20), after, rtol=1e-4)


def test_tiny_receipts_need_no_calibration(method):
    found = Scorer(method).fit(pd.DataFrame({"user": [1, 2, 2], "item": [7, 7, 8]})).score()
    assert found[["user", "item"]].to_numpy().tolist() == [[1, 8]]


def test_the_default_beats_bestsellers_and_its_scores_come_true():
    earlier, later = Receipts(*synthetic.receipts(1_500, 300, 60_000, seed=5)).split("2026-12-03")
    rates = {}
    for name in ("bestsellers", None):
        found = Scorer(name).fit(earlier).score(later.purchases["user"], 10)
        hit = found.merge(later.purchases[["user", "item"]].drop_duplicates(), how="left", indicator=True)["_merge"]
        rates[name] = (hit := hit.eq("both").to_numpy()).mean()
    assert calibration_error(found["score"].to_numpy(), hit) < 0.25 * rates[None]
    assert rates[None] > 1.1 * rates["bestsellers"]


def test_repeats_offer_what_was_bought():
    receipts = Receipts(*TILL)
    assert len(pairs(Scorer(repeats=True).fit(receipts).score(top=10)) & pairs(receipts.purchases)) > 500


def test_news_gives_the_scores_of_the_same_profile_and_a_return_undoes_it():
    lines = pd.DataFrame({"user": list("uuvvvwz"), "item": list("ababcda")})
    scorer = Scorer("item-cosine", calibrate=False).fit(lines)
    before = scorer.score("z")
    scorer.add("z", "b")
    assert_frame_equal(scorer.score("z").drop(columns="user"), scorer.score("u").drop(columns="user"))
    scorer.add("z", "b", "return")
    assert_frame_equal(scorer.score("z"), before)


def test_visitors_strangers_and_customers_for_a_product():
    scorer = Scorer("item-cosine", calibrate=False).fit(
        pd.DataFrame({"user": list("uuvvvwz"), "item": list("ababcda")})
    )
    assert scorer.related(["c"], 1)["item"].tolist() == ["b"]
    assert scorer.bestsellers(2).to_numpy().tolist() == [["a", 0.75], ["b", 0.5]]
    customers = scorer.customers("c")
    assert customers["user"].tolist() == ["u", "z"]
    assert customers["score"].tolist() == pytest.approx([3**-0.5 + 2**-0.5, 3**-0.5])


def test_no_array_is_users_by_items(method):
    users, items = 6_000, 20_000
    rng = np.random.default_rng(0)
    receipts = Receipts(pd.DataFrame({"user": rng.integers(0, users, 30_000), "item": rng.integers(0, items, 30_000)}))
    scorer = Scorer(method, threads=1, calibrate=False, **{"core": 300} if method in ("blend", "ease") else {})
    scorer.fit(TILL.lines).score("C001")  # so that compiling is not counted
    tracemalloc.start()
    for _ in zip(range(1), scorer.fit(receipts).stream(top=5), strict=False):
        peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < users * items


def test_calibration_recovers_a_known_curve_and_keeps_the_order(tmp_path):
    rng = np.random.default_rng(0)
    scores = pd.DataFrame(
        {"user": np.arange(60_000) // 60, "item": np.arange(60_000) % 60, "score": rng.normal(3, 1, 60_000)}
    )
    bought = scores[rng.random(60_000) < 1 / (1 + np.exp(5 - scores["score"]))]
    optrec.calibrate(scores, bought[["user", "item"]]).save(tmp_path / "curve.npz")
    curve = Calibration.load(tmp_path / "curve.npz")
    assert curve([2, 3, 4, 5]) == pytest.approx(1 / (1 + np.exp([3, 2, 1, 0])), rel=0.15)
    assert (np.diff(curve(np.linspace(-50, 50, 999))) > 0).all()
    with pytest.raises(optrec.InputError, match="calibration needs 20"):
        optrec.calibrate(scores, bought[["user", "item"]][:5])


@pytest.mark.parametrize("file", sorted(STORED.glob("*.npz")), ids=lambda file: file.name)
def test_scorers_stored_in_each_released_format_still_give_their_scores(file):
    if "als" in file.name:
        pytest.importorskip("implicit")
    expected = pd.read_csv(STORED / "scores.csv").query("file == @file.name")
    found = Scorer.load(file).score("C001", 3)
    assert found["item"].tolist() == expected["item"].tolist()
    assert found["score"].tolist() == pytest.approx(expected["score"].tolist(), rel=1e-4)


def test_files_that_are_no_scorer(tmp_path):
    Scorer("bestsellers").fit(TILL.lines).save(file := tmp_path / "scorer.npz")
    whole = file.read_bytes()
    for content in (b"", b"user,item", whole[:-99], whole[:400] + b"????" + whole[404:]):
        file.write_bytes(content)
        with pytest.raises(optrec.InputError, match="damaged"):
            Scorer.load(file)
    np.savez(file, outline=np.array([print], dtype=object))
    with pytest.raises(optrec.InputError, match="damaged"):
        Scorer.load(file)
    np.savez(file, outline=np.frombuffer(b'{"optrec": "scorer", "format": 99}', np.uint8))
    with pytest.raises(optrec.InputError, match="later optrec"):
        Scorer.load(file)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"method": "itemcosine"}, "item-cosine"),
        ({"neighbors": 5}, "Did you mean 'neighbours'"),
        ({"theta": 0.5}, "theta is a setting of cecf-c and cecf-nc"),
        ({"method": "cecf-c", "theta": 2}, "from 0 to 1"),
        ({"variants": "colour"}, "have a column 'colour'"),
        ({"weight": "rating"}, "--column rating=HEADER"),
        ({"least_baskets": 9_999}, "No purchase or view is left"),
        ({"margin": 30}, "0.3 for 30%"),
        ({"top": 0}, "top is 0"),
    ],
)
def test_bad_settings(settings, words):
    with pytest.raises(optrec.InputError, match=words):
        optrec.score(TILL.lines, **settings)


def test_als_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "implicit.cpu.als", None)
    with pytest.raises(optrec.InputError, match=r'pip install "\.\[implicit\]"'):
        Scorer("als").fit(TILL.lines)


@pytest.mark.parametrize(
    ("columns", "margin", "limits"), [(["amount"], 0.3, 2), (["amount"], None, 2), ([], None, 1), ([], 0.3, 1)]
)
def test_whatever_is_known_makes_an_instance_that_solves(columns, margin, limits, tmp_path):
    lines = TILL.lines[["user", "item", *columns]].query("user < 'C020'")
    here, there = (optrec.solve(optrec.score(lines, top=15, margin=margin, out=out)) for out in (None, tmp_path))
    assert (here.status, len(here.limits), here.picks["rank"].max()) == ("optimal", limits, 10)
    assert here.objective == pytest.approx(there.objective)


@pytest.fixture
def till(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in zip(("receipts", "products", "customers"), TILL, strict=True):
        table.to_csv(f"{name}.csv", index=False)
    lists = ("--items", "products.csv", "--users", "customers.csv", "--top", 12, "--out", "shop")
    return lambda *more: cli("score", "receipts.csv", *lists, *more)


def test_scoring_again_keeps_what_the_user_edited(till, cli):
    assert till("--save", "shop/scorer.npz")[0] == 0
    assert Scorer.load("shop/scorer.npz").calibrated
    Path("shop/model.toml").write_text('extends = "max-profit"\n')
    assert "Kept your model.toml" in till("--out-format", "parquet", "--method", "cecf-c", "--theta", 0.5)[1]
    assert json.loads(Path("shop/scoring.json").read_text())["settings"]["theta"] == 0.5
    assert not list(Path("shop").glob("*.csv"))
    assert till()[0] == cli("solve", "shop")[0] == 0
    assert Path("shop/model.toml").read_text() == 'extends = "max-profit"\n'
    Path("shop/items.csv").write_text(edited := Path("shop/items.csv").read_text().replace("P001", "P999"))
    code, _, error = till()
    assert (code, "has been edited" in error, Path("shop/items.csv").read_text()) == (2, True, edited)


def test_an_input_is_never_replaced(till, cli):
    till()
    code, _, error = cli("score", "receipts.csv", "--items", "shop/items.csv", "--out", "shop")
    assert (code, "is an input" in error) == (2, True)


def test_outside_scores_are_calibrated_on_later_receipts(till):
    earlier, _ = Receipts(*TILL).split("2026-10-01")
    theirs = (
        Scorer("item-cosine", calibrate=False).fit(earlier).score(top=60).assign(score=lambda x: x["score"] * 40 - 9)
    )
    theirs.to_csv("theirs.csv", index=False)
    assert till("--scores", "theirs.csv")[0] == 2
    assert till("--scores", "theirs.csv", "--scored-at", "2026-10-01")[0] == 0
    found = pd.read_csv("shop/scores.csv").merge(theirs, on=["user", "item"]).sort_values("score_y")
    assert found["score_x"].is_monotonic_increasing
    assert found["score_x"].between(0, 0.5).all()
    assert not pairs(found) & pairs(Receipts(*TILL).purchases)


def test_text_and_numbers_keep_their_meaning_in_the_written_instance(tmp_path):
    (tmp_path / "list.csv").write_text("item;price;profit;weight;code\n=1+1;2,50;1;1,234;007\nb;1,00;1;2,5;010\n")
    (tmp_path / "till.csv").write_text("user,item\nu,=1+1\nv,b\n")
    receipts = Receipts.read(tmp_path / "till.csv", items=tmp_path / "list.csv")
    shop = optrec.score(receipts, out=tmp_path / "shop")
    assert shop.items[["item", "weight", "code"]].to_numpy().tolist() == [["=1+1", 1.234, "007"], ["b", 2.5, "010"]]
    assert all("=" not in file.read_text() for file in (tmp_path / "shop").glob("*.csv"))


def test_the_variant_on_sale_is_offered_and_the_one_bought_is_named():
    items = pd.DataFrame({"item": ["a1", "a2", "b"], "family": list("aab"), "price": [None, 10, 5]})
    lines = pd.DataFrame({"user": list("uvwwx"), "item": ["a1", "a2", "a1", "b", "b"]})
    others = pd.DataFrame({"user": [f"z{number}" for number in range(20)], "item": "c"})
    found = optrec.score(Receipts(pd.concat([lines, others]), items), "item-cosine", variants="family").scores
    assert found.dropna()[["user", "item", "because"]].to_numpy().tolist() == [
        ["u", "b", "a1"],
        ["v", "b", "a2"],
        ["x", "a2", "b"],
    ]


@pytest.mark.parametrize("columns", [["basket"], []])
def test_repeats_are_learnt_without_a_time(columns):
    lines = TILL.lines[["user", "item", *columns]]
    assert len(pairs(Scorer(repeats=True).fit(lines).score(top=10)) & pairs(lines)) > 500


def test_a_fitted_scorer_takes_in_newer_receipts(method):
    receipts = Receipts(*TILL)
    scorer = Scorer(method).fit(receipts.split(0.4)[0])
    before = scorer.score(top=10)
    assert pairs(before) & pairs(receipts.purchases)
    assert not pairs(optrec.score(receipts, scorer, top=10).scores) & pairs(receipts.purchases)
    assert_frame_equal(scorer.score(top=10), before)


def test_a_horizon_with_no_customer_in_it():
    lines = pd.DataFrame({"user": ["u", "v", "v", None], "item": list("aaba"), "time": [1, 2, 3, 99]})
    assert Scorer(horizon=28).fit(lines).score("u")["item"].tolist() == ["b"]


def test_long_integer_ids_stay_whole_and_news_has_the_usual_weight():
    big = 2**60 + 1
    lines = pd.DataFrame({"user": [1, 2, 2, *range(10, 30)], "item": [big, big, 5, *[6] * 20], "engagement": 200})
    scorer = Scorer("item-cosine", weight="engagement", calibrate=False).fit(lines)
    scorer.add(4, big)
    assert scorer.score(1)["because"].tolist() == [big, pd.NA]
    assert scorer.score(4)["score"].tolist() == scorer.score(1)["score"].tolist()


@pytest.mark.parametrize(
    ("spoil", "words"),
    [(lambda x: x.assign(score=-x["score"]), "negate"), (lambda x: pd.concat([x, x[:1]]), "also in row")],
)
def test_outside_scores_that_cannot_be_right(spoil, words):
    earlier, later = Receipts(*TILL).split(0.3)
    with pytest.raises(optrec.InputError, match=words):
        optrec.calibrate(spoil(Scorer("ease").fit(earlier).score()), later)


def test_a_fitted_scorer_takes_in_a_return():
    till = pd.DataFrame({"user": list("aabbb"), "item": list("xyxyz"), "quantity": 1})
    scorer = optrec.Scorer("item-cosine").fit(till)
    returned = till[:1].assign(quantity=-1)
    for receipts in (pd.concat([till, returned]), pd.concat([till[1:], returned])):
        assert set(optrec.score(receipts, scorer).scores.query("user == 'a'")["item"]) == {"x", "z"}
    assert scorer.score("a", 10**12)["item"].tolist() == ["z"]


def test_saving_spares_another_programs_arrays(tmp_path):
    np.savez(tmp_path / "theirs.npz", weights=[1, 2])
    scorer = optrec.Scorer("bestsellers").fit(pd.DataFrame({"user": ["u"], "item": ["a"]}))
    with pytest.raises(optrec.InputError, match="not saved by optrec"):
        scorer.save(tmp_path / "theirs.npz")
    for _ in range(2):
        scorer.save(tmp_path / "ours.npz")
    assert np.load(tmp_path / "theirs.npz")["weights"].tolist() == [1, 2]
