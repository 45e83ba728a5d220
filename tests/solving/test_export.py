"""Exported files, solved by real readers."""

import pandas as pd
import pytest

import optrec
from optrec import Model, synthetic
from optrec.solving.export import formats
from tests.conftest import program
from tests.solvers.test_solver_contract import TRAPS
from tests.support import readers
from tests.support.truth import random_problem


@pytest.fixture(params=["highs.lp", "highs.mps", "cbc.lp", "cbc.mps", "pulp.mps"])
def optimum(request, tmp_path):
    """Exports, and gives what a solver makes of the file, with the sign of the model's objective."""
    reader, _, format = request.param.partition(".")
    if reader == "cbc":
        program(reader)

    def solve(instance, model=None, **options):
        found = getattr(readers, reader)(optrec.export(instance, tmp_path / request.param, model, **options).path)
        return -found if found and format == "mps" else found

    return solve


# A file keeps the objective's scale, so values below a solver's tolerances are beyond it.
ORDINARY = {name: trap for name, trap in TRAPS.items() if abs(trap[-1]) >= 1}


@pytest.mark.parametrize(("budget", "price", "profit", "best"), ORDINARY.values(), ids=ORDINARY)
def test_traps(optimum, one_user, budget, price, profit, best):
    assert optimum(one_user(budget, price=price, profit=profit), "basic") == pytest.approx(best, rel=1e-9)


def test_tiny_values_get_a_warning(one_user, tmp_path):
    written = optrec.export(one_user(6, price=[2, 3], profit=[3e-13, 4e-13]), tmp_path / "a.lp", "basic")
    assert any("too small" in note for note in written.notes)


@pytest.mark.parametrize("seed", range(12))
def test_files_agree_with_brute_force(optimum, seed):
    problem = random_problem(seed, items=4, users=2, selection=seed % 3 == 0, shared=seed % 3 == 1)
    served = [user for user in problem.users if problem.best([user]) is not None]
    best = problem.best(served, shared=True) if served or problem.selection else None
    assert optimum(problem.instance(), problem.model()) == (best and pytest.approx(best, rel=1e-9, abs=1e-6))


IDS = ["tea-1", "tea_1", "tea 1", "tea_1.2", "Tea_1", "007", "7", "e1", "end", "st", "茶", "米", "café", "cafe", "a,b"]
IDS += ["x\nEnd\n", "x\r\nENDATA", "\\ *", "'MARKER'", "a: b <= 3", "$(x)", "y" * 3000, "y" * 3001, "\u2028z\x7f"]


def test_any_ids_and_limit_names(optimum):
    items = pd.DataFrame({"item": IDS, "price": 1, "profit": range(1, len(IDS) + 1), "shelf": IDS[::-1]})
    users = pd.DataFrame({"user": IDS[-12:], "budget": 3})
    shop = optrec.Instance(items, users, users[["user"]].merge(items[["item"]], how="cross").assign(score=1))
    model = Model.load("basic").limit("a b", per=["shelf"], max=2).limit("a-b", per=["user", "shelf", "item"], max=1)
    assert optimum(shop, model) == pytest.approx(optrec.solve(shop, model, solver="highs").objective)


def test_names_are_readable_and_lead_back_to_the_ids(one_user, tmp_path):
    shop = one_user(6, item=["tea-1", "tea_1", "x\nEnd"], price=[2.5, 3, 4], profit=[3, 4, 5])
    written = optrec.export(shop, tmp_path / "a.lp", "basic")
    names = dict(zip(written.variables["item"], written.variables["name"], strict=True))
    assert names == {"tea-1": "pick(u,tea_1.2)", "tea_1": "pick(u,tea_1)", "x\nEnd": "pick(u,x_End)"}
    text = written.path.read_text()
    assert '\\ x_End is the item "x\\nEnd"\n' in text
    assert " max_budget(u):\n   + 2.5 pick(u,tea_1.2) + 3 pick(u,tea_1)\n" in text


def test_rows_are_named_for_their_own_user_and_group(tmp_path):
    items = pd.DataFrame({"item": ["a", "b"], "price": 1, "profit": 1, "shelf": ["low", "top"]})
    shop = optrec.Instance(items, None, pd.DataFrame({"user": ["ann", "bob"], "item": ["b", "a"], "score": 1}))
    model = Model.load("basic", budget=5).limit("variety", per=["user", "shelf"], max=1)
    text = optrec.export(shop, tmp_path / "a.mps", model).path.read_text()
    assert " pick(ann,b) max_variety(ann,top) 1\n" in text
    assert " pick(bob,a) max_variety(bob,low) 1\n" in text


def test_one_user_has_only_their_own_limits(optimum):
    shop, model = synthetic.shop(3, 10, 30), Model.load("win-win", slots=3)
    outcome = optrec.solve(shop, model).outcomes.iloc[1]
    shared = model.limit("all", per=[], min=8)
    assert optimum(shop, shared, user=outcome["user"]) == pytest.approx(outcome["objective"])


def test_nothing_to_pick(optimum, one_user):
    shop, model = one_user(1, price=[2], profit=[1]), Model.load("max-profit")
    assert optimum(shop, model) is None
    assert optimum(shop, model.without("size")) == 0


@pytest.mark.parametrize(("name", "minimize", "best"), [("a.lp", True, -8), ("a.mps", True, -8), ("a.mps", False, 8)])
def test_the_direction_can_be_chosen(tmp_path, name, minimize, best):
    assert readers.highs(optrec.export("picnic", tmp_path / name, minimize=minimize).path) == best


@pytest.mark.parametrize(("name", "sign"), [("a.lp", 1), ("a.mps", -1)])
def test_glpk_reads_them_too(tmp_path, name, sign):
    program("glpsol")
    path = optrec.export("last-cake", tmp_path / name).path
    assert readers.glpsol(path) == pytest.approx(sign * optrec.solve("last-cake").objective)


def test_the_command(cli, tmp_path):
    code, out, _ = cli("export", "picnic", tmp_path / "a.LP", "--model", "max-profit")
    assert (code, out.split()[0]) == (0, "Wrote")
    assert readers.highs(tmp_path / "a.LP") == optrec.solve("picnic", "max-profit").objective


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["picnic", "a.txt"], ".lp or .mps"),
        (["picnic", "absent/a.lp"], "no folder"),
        (["picnic", "a.lp", "--user", "nobody"], "user 'nobody' is not in"),
        (["market-stall", "a.lp", "--user", "ann"], "has no users"),
        (["picnic"], "and then a file"),
    ],
)
def test_bad_requests_write_nothing(cli, tmp_path, monkeypatch, arguments, complaint):
    monkeypatch.chdir(tmp_path)
    code, _, error = cli("export", *arguments)
    assert (code, list(tmp_path.iterdir())) == (2, [])
    assert complaint in error


@pytest.mark.parametrize("name", ["items.csv", "model.toml"])
def test_an_input_is_never_replaced(picnic, tmp_path, name):
    (tmp_path / "a.lp").symlink_to(picnic / name)
    with pytest.raises(optrec.InputError, match="is an input"):
        optrec.export(picnic, tmp_path / "a.lp")


def test_a_failed_write_leaves_the_earlier_file(tmp_path, monkeypatch):
    def full_disk(*_, **__):
        yield "Maximize"
        raise OSError(28, "No space left on device")

    before = optrec.export("picnic", tmp_path / "a.lp").path.read_text()
    monkeypatch.setitem(formats.WRITERS, ".lp", full_disk)
    with pytest.raises(optrec.InputError, match="No space"):
        optrec.export("picnic", tmp_path / "a.lp")
    assert [file.read_text() for file in tmp_path.iterdir()] == [before]
