"""Terms, packs and positions. Each answer is worked by hand."""

import pandas as pd
import pytest

import optrec
from optrec import CheckError, InputError, Instance, Model
from optrec.program.piecewise_term import PiecewiseTerm

ITEMS = pd.DataFrame(
    {
        "item": ["tea", "jam", "soap", "gin"],
        "profit": [5, 4, 1, 2],
        "cost": [2, 3, 1, 9],
        "supplier": ["Acme", "Acme", "Suds", "Suds"],
        "fee": [6, 6, 4, 4],
        "case_size": [1, 4, 2, 3],
    }
)
STOCK = Instance(ITEMS)
ALL = Model.define(candidates="items", maximize="profit")
FEES = ALL.term("fees", per=["supplier"], value="-fee * (picked(1) > 0)", label="Supplier fees")


def test_a_fee_is_paid_once_and_only_where_it_is_earned_back():
    result = optrec.solve(STOCK, FEES)
    assert (result.picks["item"].tolist(), result.objective) == (["tea", "jam"], 3)
    assert result.summary["terms"] == {"fees": -6}
    assert "Supplier fees" in optrec.report(STOCK, FEES, points=2).html
    assert "That includes -6 from fees." in optrec.explain(STOCK, FEES, item="gin").findings


def test_free_shipping_can_make_a_loss_worth_adding():
    model = ALL.term("shipping", per=["supplier"], value="-fee * (0 < picked(cost) < 10)")
    result = optrec.solve(Instance(ITEMS.assign(profit=[5, 0, -1, 4.5])), model)
    assert (result.picks["item"].tolist(), result.objective) == (["gin", "soap"], 3.5)


def test_a_model_may_have_only_terms_and_definitions_may_hold_picked():
    model = Model.define(
        candidates="items",
        copies=9,
        define={"units": "picked(1)"},
        terms={"sales": {"per": ["item"], "value": "profit * min(units, 2.5) - 0.9 * units"}},
    )
    assert optrec.solve(STOCK, model).picks.set_index("item")["quantity"].to_dict() == {
        "gin": 3,
        "jam": 3,
        "soap": 2,
        "tea": 3,
    }


def test_terms_are_inherited_and_removed_as_limits_are(tmp_path):
    parent = 'candidates = "items"\nmaximize = "profit"\n[terms.fees]\nvalue = "-100 * (picked(1) > 0)"\n'
    (tmp_path / "parent.toml").write_text(parent)
    (tmp_path / "child.toml").write_text('extends = "parent.toml"\n[terms]\nfees = false\n')
    assert [optrec.solve(STOCK, tmp_path / name).objective for name in ("parent.toml", "child.toml")] == [0, 12]
    assert optrec.solve(STOCK, FEES.without("fees")).objective == 12


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("picked(1) * picked(cost)", r"\(picked\(1.0\) \* picked\(cost\)\) cannot stand in a term"),
        ("fee + floor(picked(cost))", r"floor\(picked\(cost\)\) cannot stand"),
        ("picked(picked(1))", "cannot stand"),
        ("max(picked(cost) - 3, 0)", "not concave"),
        ("fee", "does not depend on the picks"),
        ("cost * picked(1)", "differs within a group"),
        ("picked(1) / (fee - 4)", "not a number below 1e15"),
    ],
)
def test_anything_else_is_refused_by_its_part(value, words):
    with pytest.raises(InputError, match=words):
        optrec.solve(STOCK, ALL.term("odd", per=["supplier"], value=value))


@pytest.mark.parametrize(
    ("value", "best"),
    [
        ("-9 * max(picked(1) - if(fee == 6, inf, 1), 0)", 9 + 2),
        ("min(if(fee == 6, inf, 1), picked(1))", 12 + 3),
        ("if(picked(cost) >= 10, -5, if(picked(cost) >= 3, 1, 0))", 10 + 3),
    ],
)
def test_a_cap_may_be_infinite_and_thresholds_may_nest(value, best):
    assert optrec.solve(STOCK, ALL.term("odd", per=["supplier"], value=value)).objective == best


def test_an_item_with_less_than_a_pack_is_explained():
    why = optrec.explain(
        STOCK, Model.define(candidates="items", maximize="profit", copies=3, pack="case_size"), item="jam"
    )
    assert why.findings[-1] == "Item jam has less than one pack of 3: case_size is 4."


def test_a_position_does_not_discount_a_shadow_price():
    model = Model.define(maximize="profit", positions=[1, 0.5]).limit("stock", per=["item"], max=1)
    prices = pd.DataFrame({"limit": "stock", "group": ["jam", "tea"], "shadow_price": [1.5, 0]})
    assert optrec.Recommender(ITEMS, model, prices=prices)(ITEMS["item"], [1] * 4).items == ["tea", "gin"]


def test_picked_stands_only_in_a_term():
    with pytest.raises(InputError, match="only in the value of a term"):
        optrec.solve(STOCK, Model.define(candidates="items", maximize="picked(profit)"))


def test_the_check_does_not_trust_a_terms_formulation(monkeypatch):
    monkeypatch.setattr(PiecewiseTerm, "linearise", lambda *_: None)
    monkeypatch.setattr(PiecewiseTerm, "values", lambda _, picks: 0.0 * picks.group)
    with pytest.raises(CheckError):
        optrec.solve(STOCK, FEES, solver="highs")


def test_quantities_come_in_packs_and_stay_in_units():
    model = Model.define(candidates="items", maximize="profit", copies=7, pack="case_size")
    result = optrec.solve(STOCK, model)
    assert result.picks.set_index("item")["quantity"].to_dict() == {"tea": 7, "jam": 4, "gin": 6, "soap": 6}
    verdict = optrec.check(STOCK, {"item": ["jam"], "quantity": [5]}, model)
    assert verdict.violations["limit"].tolist() == ["pack"]


@pytest.mark.parametrize(("keys", "words"), [({"pack": 2}, "Add copies"), ({"pack": 1.5, "copies": 3}, "whole number")])
def test_a_bad_pack_is_refused(keys, words):
    with pytest.raises(InputError, match=words):
        optrec.solve(STOCK, Model.define(candidates="items", maximize="profit", **keys))


def test_positions_weigh_the_picks_by_rank_and_cap_their_number():
    model = Model.define(candidates="items", maximize="profit", positions=[1, 0.5])
    result = optrec.solve(STOCK, model)
    assert result.picks[["item", "rank", "value"]].to_numpy().tolist() == [["tea", 1, 5], ["jam", 2, 2]]
    assert result.objective == 7
    assert optrec.check(STOCK, ITEMS[["item"]], model).violations["limit"].tolist() == ["positions"]


@pytest.mark.parametrize(("positions", "words"), [([0.5, 1], "never rise"), ([1, -1], "from 0"), ("1, 2", "a list")])
def test_bad_positions_are_refused(positions, words):
    with pytest.raises(InputError, match=words):
        Model.define(maximize="profit", positions=positions)


def test_a_recommender_gives_the_slate_that_solve_does():
    model = Model.define(maximize="score * profit", positions=[1, 0.5, 0.25])
    model = model.term("fees", per=["user", "supplier"], value="-0.1 * fee * (picked(1) > 0)")
    slate = optrec.Recommender(ITEMS, model)(ITEMS["item"], [1, 1, 1, 0.5])
    assert (slate.items, slate.values) == (["tea", "jam"], [5, 2])
    assert slate.objective == pytest.approx(7 - 0.6)
