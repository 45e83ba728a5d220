"""Explanations, against brute force and hand-worked cases."""

import itertools
import math
import os
from dataclasses import replace

import pandas as pd
import pytest

import optrec
from optrec import InputError, Instance, Model, synthetic
from optrec.data import files
from tests.support.enumeration import answers, best, overrun
from tests.support.truth import random_problem

SEEDS = range(int(os.environ.get("OPTREC_SEEDS", 10)))


def near(difference, rows):
    """Optima are proven to a relative 1e-9, so their differences are known to that share of the values."""
    return pytest.approx(float(difference), abs=1e-8 * max(abs(row["worth"]) for row in rows))


def with_limits(problem, names):
    return replace(problem, limits={name: problem.limits[name] for name in names})


def check_item(found, rows, choices, held, mine):
    """`held` is the explained answer, and `mine` the item's position among the rows."""
    verdict, worth = found.item.iloc[0], best(rows, [held])
    other = best(rows, [x for x in choices if bool(x[mine]) != bool(held[mine])])
    assert verdict["proven"]
    assert found.objective == near(worth, rows)
    if other is None:
        assert verdict["verdict"] in (("needed",) if held[mine] else ("ruled out", "no copies"))
        return
    assert verdict["verdict"] == ("picked" if held[mine] else "outscored")
    assert verdict["cost"] == near(worth - other, rows)
    moves = dict(zip(found.changes["item"], found.changes["quantity"], strict=True))
    user = rows[mine].get("user")
    after = tuple(n + moves.get(row["item"], 0) * (row.get("user") == user) for n, row in zip(held, rows, strict=True))
    assert after in choices
    assert float(best(rows, [after])) == near(other, rows)


def quantities(picks, rows):
    keys = [key for key in ("user", "item") if key in picks]
    units = {tuple(pick[key] for key in keys): pick["quantity"] for pick in picks.to_dict("records")}
    return tuple(units.get(tuple(row[key] for key in keys), 0) for row in rows)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_slate_and_its_limits_agree_with_brute_force(seed):
    problem = random_problem(seed, items=6, users=1)
    instance, model, users = problem.instance(), problem.model(), problem.users
    rows, choices = answers(problem, users)
    found = optrec.explain(instance, model, user="u0", solver="native")
    assert found.status == ("optimal" if choices else "infeasible")
    if not choices:
        return
    held, worth = quantities(found.picks, rows), best(rows, choices)
    for pick in found.picks.to_dict("records"):
        at = [row["item"] for row in rows].index(pick["item"])
        other = best(rows, [x for x in choices if not x[at]])
        assert pick["loss"] == (math.inf if other is None else near(worth - other, rows))
    for name, cost in zip(problem.limits, found.limits["cost"], strict=False):
        freed = answers(with_limits(problem, set(problem.limits) - {name}), users)
        assert cost == near(best(*freed) - worth, rows)
    for at, row in list(enumerate(rows))[:3]:
        check_item(
            optrec.explain(instance, model, user="u0", item=row["item"], solver="native"), rows, choices, held, at
        )


@pytest.mark.parametrize("seed", SEEDS)
def test_a_product_in_a_selection_agrees_with_brute_force(seed):
    problem = random_problem(seed, items=5, selection=True)
    instance, model, (rows, choices) = problem.instance(), problem.model(), answers(problem)
    if not choices:
        assert optrec.explain(instance, model, item="i0").item["verdict"][0] in ("no picks", "no copies")
        return
    held = quantities(optrec.solve(instance, model, solver="native").picks, rows)
    for at, row in list(enumerate(rows))[:3]:
        check_item(optrec.explain(instance, model, item=row["item"], solver="native"), rows, choices, held, at)


@pytest.mark.parametrize("seed", SEEDS)
def test_under_shared_limits_the_others_keep_their_picks(seed):
    problem = random_problem(seed, items=4, users=2, shared=True)
    instance, model = problem.instance(), problem.model()
    result = optrec.solve(instance, model)
    if result.summary["unserved"]:
        assert (
            optrec.explain(instance, model, user=result.outcomes.query("reason != ''")["user"].iloc[0]).objective
            is None
        )
        return
    rows, choices = answers(problem, problem.users, shared=True)
    held, mine = quantities(result.picks, rows), [row["user"] == "u0" for row in rows]
    size = sum(mine)
    own = [x[:size] for x in choices if x[size:] == held[size:]]
    for at in range(min(size, 2)):
        found = optrec.explain(instance, model, user="u0", item=rows[at]["item"], picks=result.picks)
        check_item(found, rows[:size], own, held[:size], at)
        assert "Every other user keeps their picks" in found.findings[-1]
        if "replanned_cost" in found.item:
            forced = best(rows, [x for x in choices if x[at]])
            expected = math.inf if forced is None else near(best(rows, choices) - forced, rows)
            assert found.item["replanned_cost"][0] == expected


def unservable(count):
    problems = (random_problem(seed, items=5, users=1) for seed in itertools.count())
    return itertools.islice((problem for problem in problems if not answers(problem, problem.users)[1]), count)


def test_conflicts_are_smallest_and_remedies_least():
    for problem in unservable(len(SEEDS)):
        found, names = optrec.explain(problem.instance(), problem.model(), user="u0", solver="native"), problem.limits
        subsets = (subset for size in range(1, 5) for subset in itertools.combinations(names, size))
        fewest = next(subset for subset in subsets if not answers(with_limits(problem, subset), problem.users)[1])
        assert len(found.conflict) == len(fewest)
        assert not answers(with_limits(problem, found.conflict), problem.users)[1]
        amounts = found.remedies.dropna(subset="amount").set_index("limit")["amount"]
        for name in names:
            _, choices = answers(with_limits(problem, set(names) - {name}), problem.users)
            constraints = list(with_limits(problem, [name]).constraints(problem.users, False))
            least = min((overrun(constraints, x) for x in choices if any(x)), default=None)
            assert amounts.get(name) == (None if least is None else pytest.approx(float(least), rel=1e-8, abs=0))


def test_the_picnic_by_hand():
    """Bread and wine earn 8. Cheese must take the wine's place, for 7. Caviar's score is too low."""
    cheese = optrec.explain("picnic", user="U1", item="cheese")
    assert (cheese.objective, cheese.item["cost"][0]) == (8, 1)
    assert cheese.changes[["item", "quantity"]].to_numpy().tolist() == [["cheese", 1], ["wine", -1]]
    caviar = optrec.explain("picnic", user="U1", item="caviar")
    assert caviar.item["verdict"][0] == "filtered"
    assert "does not pass score >= satisfaction: score is 0." in caviar.findings[1]


def test_the_last_cake_by_hand():
    """U2 has the cake. Taking it from them turns 5 + 5 into 6 + 1, and a second cake would make it 6 + 5."""
    found = optrec.explain("last-cake", user="U1", item="cake")
    assert (found.item["verdict"][0], found.conflict, found.item["replanned_cost"][0]) == ("ruled out", ["stock"], 3)
    assert found.limits.set_index("limit").loc["stock", ["group", "max", "cost"]].tolist() == ["item 'cake'", 0, 1]
    assert optrec.explain("last-cake").limits.set_index("limit")["cost"]["stock"] == 1


ITEMS = pd.DataFrame(
    {"item": list("abcd"), "name": ["Tea", "Jam", "Pie", "Oil"], "price": [2, 3, 5, 1], "profit": [1, 2, 4, 1]}
)


def grocer(budget=5, satisfaction=0.0, **tables):
    users = pd.DataFrame({"user": ["u"], "budget": budget, "satisfaction": satisfaction})
    scores = pd.DataFrame({"user": "u", "item": list("abc"), "score": [0.5, 0.7, 0.6], "because": ["d", None, "gone"]})
    return Instance(ITEMS, users, scores, **tables)


def test_what_is_not_a_candidate_or_is_excluded():
    shop = grocer(exclusions=pd.DataFrame({"user": ["u"], "item": ["c"]}))
    verdicts = [optrec.explain(shop, "max-profit", user="u", item=item).item["verdict"][0] for item in "acd"]
    assert verdicts == ["picked", "excluded", "not a candidate"]


def test_because_is_shown_by_name():
    found = optrec.explain(grocer(budget=10), "max-profit", user="u")
    text_table = found.text_tables()[0]
    assert [row[text_table.header.index("because")] for row in text_table.rows] == [
        "you bought gone",
        "",
        "you bought Oil",
    ]
    assert '<td style="text-align:left">you bought Oil</td>' in found._repr_html_()


def test_delivered_picks_are_explained_even_if_they_are_not_best():
    delivered = pd.DataFrame({"user": "u", "item": ["a", "b"]})
    found = optrec.explain(grocer(), "max-profit", user="u", item="c", picks=delivered)
    assert (found.status, found.objective, found.item["cost"][0]) == ("feasible", 3, -1)
    assert "would be worth 1 more (proven)" in found.findings[1]
    assert "fall short of them by 1 (proven)" in optrec.explain(grocer(), "max-profit", picks=delivered).findings[1]
    for question in ({"user": "u"}, {}):
        with pytest.raises(InputError, match=r"break budget for user 'u'.*above the max of 4"):
            optrec.explain(grocer(budget=4), "max-profit", picks=delivered, **question)


def test_remedies_by_hand():
    """Only Jam passes 0.65, and it costs 3. Tea fits the budget of 2, and scores 0.5."""
    found = optrec.explain(grocer(budget=2, satisfaction=0.65), "max-profit", user="u")
    assert found.conflict == ["budget", "size"]
    assert found.remedies[["change", "items"]].to_numpy().tolist() == [
        ["raise the max from 2 to 3", ["b"]],
        ["ease it by 0.15", ["a"]],
    ]
    twice = Model.load("max-profit").limit("cap", sum="price", per=["user"], max=1)
    assert optrec.explain(grocer(budget=1), twice, user="u").remedies["limit"].tolist() == ["budget and cap"]
    neither = optrec.explain(grocer(budget=1, satisfaction=0.9), "max-profit", user="u")
    assert neither.remedies["limit"].tolist() == ["budget and where score >= satisfaction"]


def test_a_remedy_fits_in_what_the_others_leave():
    """The only Oil, at 1, goes to v, who can have nothing else. So u needs 2 for Tea."""
    users = pd.DataFrame({"user": ["u", "v"], "budget": [0.5, 1]})
    scores = pd.DataFrame({"user": ["u", "u", "v"], "item": ["a", "d", "d"], "score": 0.5})
    model = Model.load("max-profit").limit("stock", per=["item"], max=1)
    found = optrec.explain(Instance(ITEMS, users, scores), model, user="u")
    assert found.remedies["change"].tolist() == ["raise the max from 0.5 to 2"]


def test_a_cost_that_is_not_proven_says_so_and_gives_a_true_range():
    exact, rough = (optrec.explain("warehouse", solver=solver).limits for solver in ("native", "greedy"))
    assert exact["proven"].all()
    assert not rough["proven"].any()
    assert (rough["least"] <= exact["cost"]).all()
    assert (exact["cost"] <= rough["most"]).all()


def test_a_limit_that_alone_bounds_the_units_has_no_known_cost():
    model = Model.define(candidates="items", maximize="profit", copies="inf").limit("capital", sum="price", max=5)
    assert optrec.explain(Instance(ITEMS), model).limits[["status", "proven"]].to_numpy().tolist() == [
        ["unknown", False]
    ]


def test_one_user_of_many_gets_the_slate_that_solve_gives(tmp_path, monkeypatch):
    shop, model = synthetic.shop(60, 20, 50), Model.load("trust", slots=4)
    for role in ("items", "users", "scores"):
        getattr(shop, role).to_parquet(tmp_path / f"{role}.parquet")
    monkeypatch.setattr(files, "STREAMED_ROWS", 0)
    picks = optrec.solve(shop, model).picks.query("user == 'C031'")
    for source in (shop, tmp_path):
        assert optrec.explain(source, model, user="C031").picks["item"].tolist() == picks["item"].tolist()


def test_command_line(cli, tmp_path):
    assert cli("solve", "two-budgets", "--out", tmp_path)[0] == 0
    code, out, _ = cli("explain", "two-budgets", "--user", "U1", "--picks", tmp_path / "picks.csv")
    assert (code, "worth 1.175 (proven best)" in out) == (0, True)
    assert "raise the max" in cli("explain", "two-budgets", "--user", "U2", "--picks", tmp_path / "picks.csv")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("shop --user c001", "Did you mean 'C001'?"),
        ("shop --user C001 --item 7", "The item '7' is not in"),
        ("shop --item P001", "Name the user"),
        ("warehouse --user C001", "has no users"),
    ],
)
def test_bad_questions(cli, arguments, message):
    code, _, errors = cli("explain", *arguments.split())
    assert (code, message in errors) == (2, True)


def test_a_result_stands_for_its_picks():
    result = optrec.solve("picnic")
    assert optrec.explain("picnic", user="U1", picks=result).objective == result.objective
    assert "fall short of them by 0 (proven)" in str(optrec.explain("picnic", picks=result))


def test_a_limit_without_which_slates_are_only_empty_costs_nothing():
    costs = optrec.explain("picnic", optrec.Model.load("max-profit", budget=0)).limits.set_index("limit")["cost"]
    assert (costs["budget"], costs["size"]) == (float("inf"), 0)


def test_a_parameter_given_as_an_option_is_named():
    with pytest.raises(optrec.InputError, match=r"no option 'beta'.*Model.load\(NAME, beta="):
        optrec.explain("picnic", beta=0.3)


@pytest.mark.parametrize("defined", [False, True])
def test_a_remedy_holds_with_best_found_anew(one_user, defined):
    shop = one_user(0.5, score=[0.1, 0.9], price=[1, 1], profit=[1, 1])
    limits = {"budget": {"sum": "price", "per": ["user"], "max": "purse"}}
    model = Model.define(extends="trust", define={"purse": "budget"}, limits=limits) if defined else "trust"
    remedy = optrec.explain(shop, model, user=shop.users["user"][0]).remedies.iloc[0]
    assert (remedy["amount"], remedy["items"], remedy["proven"]) == (0.5, [str(shop.items["item"][1])], False)


def test_more_budget_is_no_remedy_if_it_raises_a_floor(one_user):
    shop = one_user(2, score=[0.9, 0.1, 0.9, 0.1], price=[1, 1, 3, 3], profit=[1, 10, 9, 100])
    model = Model.load("trust", slots=1).limit("earn", sum="profit", per=["user"], min="0.8 * best(profit)")
    found = optrec.explain(shop, model, user=shop.users["user"][0])
    assert {"earn", "trust"} <= set(found.remedies["limit"]) <= {"earn", "trust", "size"}


@pytest.mark.parametrize("everyone", [False, True])
def test_limits_that_back_each_other_up_have_a_cost_together(one_user, everyone):
    shop = one_user(10, score=[0.9, 0.9, 0.1, 0.1, 0.1, 0.1], price=[1, 1, 2, 2, 3, 3])
    found = optrec.explain(shop, Model.load("price-bands", slots=2), user=None if everyone else shop.users["user"][0])
    last = found.limits.iloc[-1]
    assert (last["limit"], last["cost"]) == ("mid, high, one_mid and one_high together", 1.6)


def test_a_cost_below_zero_is_explained(one_user):
    shop = one_user(2, score=[0.5, 0.9], price=[1, 5], profit=[9, 1])
    found = optrec.explain(shop, Model.load("trust", slots=1), user=shop.users["user"][0])
    assert (found.limits["cost"].min(), "raises best()" in found.findings[-1]) == (-8, True)


def test_a_proven_plan_is_not_said_to_have_stopped():
    assert "stopped" not in repr(optrec.explain("last-cake", user="U1", gap=0.5))
