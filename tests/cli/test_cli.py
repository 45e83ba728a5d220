import os
import subprocess
import sys

import pytest

from optrec.core import bundled


def test_the_summary_tells_the_story(cli):
    code, output, errors = cli("solve", "shop")
    assert (code, errors) == (0, "")
    for words in (
        "Optimal: slates for 22 of 24 users",
        "Profit",
        "Relevance",
        "Gap",
        "Classic",
        "cheapest eligible",
    ):
        assert words in output


def test_init_solve_and_check(cli, tmp_path):
    folder = tmp_path / "mine"
    assert cli("init", folder)[0] == 0
    assert cli("solve", folder, "--set", "slots=3", "--beta", "0.9", "--out", tmp_path / "out")[0] == 0
    assert cli("check", folder, tmp_path / "out/picks.csv")[0] == 0
    code, output, _ = cli("check", folder, tmp_path / "out/picks.csv", "--set", "slots=2")
    assert code == 1
    assert "the number of picks is 3, above the max of 2" in output


def test_init_overwrites_nothing(cli, picnic):
    before = (picnic / "items.csv").read_text()
    assert cli("init", picnic)[0] == 2
    assert (picnic / "items.csv").read_text() == before


def test_models_lists_and_prints(cli):
    assert all(name in cli("models")[1] for name in bundled.models())
    assert cli("models", "basic")[1] == bundled.models()["basic"].read_text()


def test_no_answer_exits_with_1(cli):
    assert cli("solve", "picnic", "--set", "budget=1")[0] == 1
    assert cli("solve", "market-stall", "--set", "capital=-1")[0] == 1


@pytest.mark.parametrize(
    "arguments",
    [
        "solve",
        "solve nowhere",
        "solve shop --beta 2",
        "solve shop --beta nan",
        "solve shop --set slot=3",
        "solve shop --set slots=many",
        "solve shop --solver simplex",
        "solve shop --threads 0",
        "solve shop --time-limit -1",
        "solve shop --gap 5",
        "solve shop --keep colour",
        "solve shop --column item=SKU",
        "solve market-stall --model win-win",
        "check shop nowhere.csv",
        "models nonesuch",
    ],
)
def test_a_wrong_option_exits_with_2(cli, arguments):
    code, output, errors = cli(*arguments.split())
    assert (code, output, errors.count("\n")) == (2, "", 1)


def test_users_text_has_no_power_over_the_terminal(cli, picnic):
    for name in ("items.csv", "scores.csv"):
        (picnic / name).write_text((picnic / name).read_text().replace("wine", "[/b]\x1b[2J"))
    output = cli("solve", picnic)[1]
    assert "[/b]" in output
    assert "\x1b" not in output


def imports_of(*arguments, **environment):
    command = [sys.executable, "-X", "importtime", "-m", "optrec", *arguments]
    run = subprocess.run(command, capture_output=True, text=True, check=True, env=os.environ | environment)
    return {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}


def test_help_and_the_demo_load_no_more_than_they_need():
    assert "numpy" not in imports_of("--help")
    assert "numba" not in imports_of("solve", "shop")


def test_a_first_large_solve_says_once_that_it_is_compiling(tmp_path):
    def notices():
        lines = imports_of("solve", "shop", "--solver", "native", NUMBA_CACHE_DIR=str(tmp_path))
        return sum("Compiling" in line for line in lines)

    assert [notices(), notices()] == [1, 0]


def test_the_decimal_option_reaches_the_tables(cli, picnic):
    (picnic / "users.csv").write_text('user,budget\nU1,"6,000"\n')
    assert "--decimal" in cli("solve", picnic)[2]
    assert "Objective  9" in cli("solve", picnic, "--decimal", ",")[1]
    assert "Objective  21" in cli("solve", picnic, "--decimal", ".")[1]
