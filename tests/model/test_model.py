"""The model language."""

import pandas as pd
import pytest

import optrec
from optrec import InputError, Instance, Model


@pytest.fixture
def shop():
    items = pd.DataFrame(
        {
            "item": ["a", "b", "c"],
            "price": [0.3, 2.0, 4.0],
            "cost": [0.1, 1.0, 12.0],
            "class": ["tea", "cake", None],
            "Shelf Space": [1, None, 3],
            "region": ["north", "south", "north"],
        }
    )
    users = pd.DataFrame({"user": ["u", "v"], "budget": [9, 9], "region": ["north", "south"]})
    scores = pd.DataFrame({"user": ["u"] * 3 + ["v"], "item": ["a", "b", "c", "a"], "score": [0.5, 0.25, 1, 0.1]})
    return Instance(items, users, scores)


@pytest.mark.parametrize(
    ("expression", "values"),
    [
        ("profit", [0.2, 1, -8]),
        ("scaled(profit)", [0.025, 0.125, -1]),
        ("-price ** 2 + 1", [0.91, -3, -15]),
        ("0.1 + 0.2 <= price < 4", [1, 1, 0]),
        ("cost * 3 == price", [1, 0, 0]),
        ("class == 'tea' or not score < 1", [1, 0, 1]),
        ("class not in ['tea', 'pie']", [0, 1, 1]),
        ("items.region == users.region", [1, 0, 1]),
        ("item != 'b'", [1, 0, 1]),
        ("if(score > 0.3, PRICE, 7)", [0.3, 7, 4]),
        ("fill(shelf_space, 9)", [1, 9, 3]),
        ("min(price, 1, budget) + max(score, 0.5)", [0.8, 1.5, 2]),
        ("floor(price / cost) + ceil(score)", [4, 3, 1]),
        ("sqrt(abs(log(exp(4))))", [2, 2, 2]),
        ("total(score)", [0.6, 0.25, 1]),
    ],
)
def test_expressions(shop, expression, values):
    model = Model.define(maximize=expression, where="user == 'u'").limit("all", per=["user"], min=3)
    assert optrec.solve(shop, model).picks.sort_values("item")["value"].tolist() == pytest.approx(values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('maximise = "score"', "unknown key 'maximise'. Did you mean 'maximize'"),
        ('extends = "win-wim"', "Did you mean 'win-win'"),
        ('extends = "model.toml"', "in a circle"),
        ("maximize = score", "cannot be read as TOML"),
        ('where = "1"', "nothing to maximise"),
        ('maximize = "scor"', "Did you mean 'score'"),
        ('maximize = "score *"', "not a valid expression"),
        ('maximize = "score # * profit"', "not a valid expression"),
        ('maximize = "lg(score)"', "no function 'lg'"),
        ('maximize = "log(score, 2)"', "takes 1 argument"),
        ("maximize = \"__import__('os').getcwd()\"", "are allowed"),
        ("maximize = \"score + 'a'\"", "can only be compared"),
        ("maximize = \"region == 'north'\"", "users.region or items.region"),
        ('maximize = "log(profit)"', r"row 2 \(item 'c'\).*not a number"),
        ('maximize = "shelf_space"', r"row 1 \(item 'b'\): shelf_space is empty"),
        ('extends = "basic"\n[parameters]\nslot = 3', "parameters.slot is not used.*'slots'"),
        ('extends = "basic"\n[parameters]\nwhere = "1"', "Move it above"),
        ('extends = "basic"\nlimits.budgets = false', "Did you mean 'budget'"),
        ('extends = "basic"\n[limits.x]\nper = []\nmaximum = 1', "limits.x: unknown key 'maximum'"),
        ('extends = "basic"\n[limits.x]\nper = []', "neither min nor max"),
        ('extends = "basic"\n[limits.x]\nmax = 1', "has no per"),
        ('extends = "basic"\n[limits.x]\nper = ["clas"]\nmax = 1', "Did you mean 'class'"),
        ('extends = "basic"\n[limits.x]\nper = ["user"]\nmin = 2\nmax = 1', "is above max"),
        ('extends = "basic"\n[limits.x]\nper = ["user"]\nmax = "price"', "differs within a group"),
        ('extends = "win-win"\n[parameters]\nbeta = 1.5', 'beta is 1.5, so "0 <= beta <= 1"'),
        ('extends = "basic"\nrequire = ["score < 1"]', r"row 2 \(user 'u', item 'c'\): score is 1.0"),
    ],
)
def test_a_fault_is_named(shop, tmp_path, text, message):
    (tmp_path / "model.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        optrec.solve(shop, tmp_path / "model.toml")


def test_a_child_replaces_by_name_and_finds_its_parent_beside_it(tmp_path):
    (tmp_path / "base.toml").write_text('extends = "win-win"\n[parameters]\nslots = 3')
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/child.toml").write_text(
        'extends = "../base.toml"\nlimits.budget = false\n[limits.size]\nper = ["user"]\nmax = 2'
    )
    model = Model.load(tmp_path / "sub/child.toml")
    assert list(model.limits) == ["size"]
    assert model.limits["size"].min is None
    with pytest.raises(InputError, match="does not use 'slots'"):
        model.set(slots=4)


def test_a_setting_beats_a_column_which_beats_a_default(shop):
    def sizes(model):
        users = shop.users.assign(slots=[2, None])
        result = optrec.solve(Instance(shop.items, users, shop.scores), model)
        return (result.picks["user"] == "u").sum(), result.summary["parameters"]["slots"]["from"]

    assert sizes(Model.load("best-service")) == (2, "the users table")
    assert sizes(Model.load("best-service", slots=1)) == (1, "setting")
    assert optrec.solve(shop, "best-service").summary["parameters"]["slots"]["from"] == "basic"


def test_a_budget_has_no_default(shop):
    with pytest.raises(InputError, match="Did you mean 'budgt'"):
        optrec.solve(Instance(shop.items, shop.users.rename(columns={"budget": "budgt"}), shop.scores))


def test_a_personal_price_stands_in_and_the_summary_says_so(shop):
    result = optrec.solve(Instance(shop.items, shop.users, shop.scores.assign(price=[5, 9, 1, 1])), "max-profit")
    assert result.picks.query("user == 'u'")[["item", "profit"]].to_numpy().tolist() == [["b", 8]]
    assert "price comes from the scores table" in result.summary["notes"][0]


def test_a_min_binds_a_group_with_no_candidates_and_a_blank_key_is_in_none(shop, any_solver):
    model = Model.load("best-service").limit("each", per=["user", "class"], min=1, max=1)
    result = optrec.solve(shop, model, solver=any_solver)
    assert result.outcomes["status"].tolist() == ["optimal", "infeasible"]
    assert result.outcomes["reason"][1] == "each needs at least 1 for class 'cake', and the eligible items add up to 0"
    assert len(result.picks) == 3
    assert result.summary["notes"] == ["The limit each does not cover 1 item with no class."]


def test_a_bound_may_vary_by_user_and_group_or_come_from_the_scores(shop, exact_solver):
    spend = Model.load("best-service").limit("x", sum="price", per=["user", "item"], max="budget * cost / 5")
    assert optrec.solve(shop, spend, solver=exact_solver).picks.query("user == 'u'")["item"].tolist() == ["c"]
    forced = Model.load("basic").limit("x", per=["user", "item"], min="score == 1")
    assert "c" in optrec.solve(shop, forced, solver=exact_solver).picks["item"].tolist()


def test_options_let_a_pair_repeat(shop):
    scores = pd.DataFrame(
        {"user": "u", "item": "b", "option": ["full", "half"], "score": [0.2, 0.6], "price": [2, 1.5]}
    )
    offers = Instance(shop.items, shop.users, scores)
    model = Model.define(maximize="score * profit").limit("one", per=["user", "item"], max=1)
    result = optrec.solve(offers, model)
    assert result.picks[["item", "option", "value"]].to_numpy().tolist() == [["b", "half", 0.3]]
    assert optrec.check(offers, result.picks, model)


def test_win_win_runs_from_best_service_to_max_profit():
    def total(model, column):
        return optrec.solve("shop", model, keep=["profit"], solver="native").picks[column].sum()

    assert total(Model.load("win-win", beta=1), "profit") == pytest.approx(total("max-profit", "profit"))
    assert total(Model.load("win-win", beta=0), "score") == pytest.approx(total("best-service", "score"))


@pytest.mark.parametrize("personal", [False, True])
def test_a_difference_of_prices_is_decimal(personal):
    cents = pd.Series(range(11, 300_000, 997))
    items = pd.DataFrame({"item": cents, "price": cents / 100, "cost": (cents - 10) / 100})
    scores = items[["item", "price"] if personal else ["item"]].assign(user="u", score=1)
    model = Model.define(maximize="score", where="price - cost >= 0.10")
    model = model.limit("each", sum="price - cost", per=["user", "item"], min=0.1)
    assert optrec.solve(Instance(items, scores=scores), model).objective == len(items)
