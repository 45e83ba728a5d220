"""What a Result holds, and the check."""

import json

import pandas as pd
import pytest

import optrec
from optrec import InputError, Model


def test_the_parts_of_a_result():
    result = optrec.solve("two-budgets")
    assert list(result.picks)[:5] == ["user", "item", "quantity", "rank", "value"]
    assert result.picks[["item", "rank", "value", "price"]].to_numpy().tolist() == [
        ["coffee", 1, 0.6, 5],
        ["tea", 2, 0.575, 3.49],
    ]
    assert list(result.outcomes) == ["user", "status", "objective", "bound", "solver", "reason"]
    assert result.outcomes["reason"].tolist() == ["", "budget 3.00 is below the cheapest eligible item, 3.49"]
    assert result.limits[["limit", "used", "max", "binding"]].iloc[0].tolist() == ["budget", 8.49, 9, 1]
    expected = {"status": "optimal", "gap": 0, "served": 1, "unserved": 1, "profit": 3, "relevance": 0.8}
    assert expected.items() <= result.summary.items()
    assert result.summary["scaled"] == {"profit": 4}


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (Model.load("max-profit", satisfaction=1), "none of the 4 candidates passes score >= satisfaction"),
        (
            Model.load("basic", satisfaction=3),
            "satisfaction needs at least 3, and the eligible items add up to 2.4",
        ),
        (
            Model.load("basic", satisfaction=2).limit("harmless", per=["user", "item"], max=1),
            "budget (at most 6) and satisfaction (at least 2) cannot be met together",
        ),
    ],
)
def test_reasons(model, reason, exact_solver):
    assert optrec.solve("picnic", model, solver=exact_solver).outcomes["reason"].item() == reason


@pytest.mark.parametrize(
    ("items", "broken"),
    [
        (["bread", "wine"], []),
        (["cheese", "wine"], ["budget"]),
        (["caviar"], ["where"]),
        (["bread", "bread"], ["copies"]),
        ([], ["size"]),
    ],
)
def test_check_finds_each_kind_of_violation(items, broken):
    verdict = optrec.check("picnic", pd.DataFrame({"user": ["U1"] * len(items), "item": items}))
    assert verdict.violations["limit"].tolist() == broken
    assert bool(verdict) == (not broken)


def test_check_excuses_only_users_who_cannot_be_served():
    assert optrec.check("two-budgets", pd.DataFrame({"user": ["U1"], "item": ["tea"]})).unserved == 1
    stray = optrec.check("two-budgets", pd.DataFrame({"user": ["U1", "U2"], "item": ["tea", "cocoa"]}))
    assert stray.violations[["limit", "user"]].to_numpy().tolist() == [["candidate", "U2"]]


def test_check_counts_every_cent_and_every_shared_unit(one_user):
    shop = one_user(199000.01, price=[113000.01, 86000.01], profit=[1, 1])
    problem = optrec.check(shop, pd.DataFrame({"user": "u", "item": ["i0", "i1"]}), "basic").violations["problem"]
    assert problem.item() == "the sum of price is 199,000.02, above the max of 199,000.01"
    both = optrec.check("last-cake", pd.DataFrame({"user": ["U1", "U2"], "item": "cake"}))
    assert both.violations["problem"].item() == "the number of picks for item 'cake' is 2, above the max of 1"


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_written_picks_pass_the_check_and_formulas_stay_text(one_user, tmp_path, format):
    ids = ["=1+1", "@x", "-5", "-a", "'=b", 'say "hi", twice']
    shop = one_user(9, item=ids, price=[1] * 6, profit=[6, 5, 4, 3, 2, 1])
    optrec.solve(shop, "basic").write(tmp_path, format)
    written = getattr(pd, f"read_{format}")(tmp_path / f"picks.{format}")["item"].tolist()
    assert written == (ids if format == "parquet" else ["'=1+1", "'@x", "-5", "'-a", "''=b", ids[-1]])
    assert optrec.check(shop, tmp_path / f"picks.{format}", "basic").objective == 21
    summary = json.loads((tmp_path / "summary.json").read_text(), parse_constant=pytest.fail)
    assert summary["objective"] == 21


def test_writing_never_replaces_an_input(picnic):
    (picnic / "scores.csv").rename(picnic / "picks.csv")
    result = optrec.solve(optrec.read(picnic, scores=picnic / "picks.csv"))
    with pytest.raises(InputError, match="is an input"):
        result.write(picnic)
    assert (picnic / "picks.csv").read_text().startswith("user,item,score")
