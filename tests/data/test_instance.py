"""Tables, ids and bad input."""

import pandas as pd
import pytest

import optrec
from optrec import InputError, Instance


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("items.csv", "item,", "ref,", "items.csv: there is no 'item' column"),
        ("items.csv", "price", "prise", "Did you mean 'prise'"),
        ("items.csv", "wine,4", "wine,", "items.csv, row 4 (item 'wine'): price is empty"),
        ("items.csv", "wine,4", "\nwine,four", "items.csv, row 5 (item 'wine'): price is 'four'"),
        ("items.csv", "wine,4", "wine,1e300", "row 4 (item 'wine')"),
        ("items.csv", "wine", "bread", "row 4 (item 'bread'): this item is also in row 2"),
        ("items.csv", "wine", "", "row 4: item is empty"),
        ("items.csv", "profit", "Price", "two columns are called 'price'"),
        ("users.csv", "U1,6,0.5\n", "", "users.csv: there are no rows"),
        ("users.csv", "U1,6", "U1,", "users.csv, row 2 (user 'U1'): budget is empty"),
        ("scores.csv", "wine", "Wine.", "Did you mean 'wine'?"),
        ("scores.csv", "U1,wine", "U9,wine", "user 'U9' is not in"),
        ("scores.csv", "wine", "bread", "this pair is also in row 2"),
        ("scores.csv", "0.6", "nan", "scores.csv, row 4"),
        ("model.toml", "extends", "extend", "model.toml: unknown key 'extend'"),
    ],
)
def test_bad_input_gets_one_message_and_exit_code_2(cli, picnic, file, old, new, message):
    (picnic / file).write_text((picnic / file).read_text().replace(old, new))
    code, output, errors = cli("solve", picnic)
    assert (code, output, errors.count("\n")) == (2, "", 1)
    assert message in errors


def test_ids_are_labels(tmp_path):
    (tmp_path / "items.csv").write_text("item,price,profit\n007,5,8\n7,5,2\nNA,5,6\n")
    (tmp_path / "scores.csv").write_text("user,item,score\nnull,007,1\nnull,7,1\nnull,NA,1\n")
    picks = optrec.solve(tmp_path, optrec.Model.load("basic", budget=10)).picks
    assert picks[["user", "item"]].to_numpy().tolist() == [["null", "007"], ["null", "NA"]]


@pytest.mark.parametrize("scored", [[10, 9], ["10", "9"], ["10.0", "9.0"], [10.0, 9.0], pd.Categorical([10, 9])])
@pytest.mark.parametrize("listed", [[9, 10], ["9", "10"], ["9.0", "10.0"]])
def test_integer_ids_match_in_any_form_and_come_back_as_listed(listed, scored):
    items = pd.DataFrame({"item": listed, "price": 1, "profit": 1})
    shop = Instance(items, scores=pd.DataFrame({"user": 1, "item": scored, "score": 1}))
    assert optrec.solve(shop, optrec.Model.load("basic", budget=5)).picks["item"].tolist() == listed


def test_parquet_parts_tsv_and_tables_elsewhere(picnic, tmp_path):
    items, scores = (pd.read_csv(picnic / name) for name in ("items.csv", "scores.csv"))
    (picnic / "scores.csv").unlink()
    (picnic / "scores").mkdir()
    scores[:2].to_parquet(picnic / "scores/a.parquet")
    scores[2:].to_parquet(picnic / "scores/b.parquet")
    items.rename(columns={"item": "SKU"}).to_csv(tmp_path / "range.tsv", sep="\t", index=False)
    assert optrec.solve(optrec.read(picnic, items=tmp_path / "range.tsv", columns={"item": "SKU"})).objective == 8


def test_two_files_for_one_table_are_refused(picnic):
    pd.read_csv(picnic / "items.csv").to_parquet(picnic / "items.parquet")
    with pytest.raises(InputError, match=r"items.csv and items.parquet"):
        optrec.read(picnic)


def test_exclusions_are_never_picked(picnic):
    (picnic / "exclusions.csv").write_text("user,item\nU1,wine\nU1,discontinued\n")
    result = optrec.solve(picnic)
    assert result.picks["item"].tolist() == ["cheese", "bread"]
    assert "skipped 1 row" in result.summary["notes"][0]


@pytest.mark.parametrize("absent", ["price", "cost", "profit"])
def test_any_two_of_price_cost_and_profit_give_the_third_exactly(one_user, absent):
    columns = {"price": [1000000.1], "cost": [1000000.0], "profit": [0.1]}
    shop = one_user(1000000.1, **{name: values for name, values in columns.items() if name != absent})
    assert optrec.solve(shop, "basic", keep=["cost"]).picks[list(columns)].to_dict("list") == columns


def test_float32_and_noisy_floats_mean_their_decimals(one_user):
    for price in (pd.Series([0.1, 0.2], dtype="float32"), [0.1, 0.3 - 0.1 + 4e-17]):
        assert optrec.solve(one_user(0.3, price=price, profit=[1, 1]), "basic").objective == 2


def test_a_mapped_header_keeps_its_own_name():
    scores = {"user": ["ann"], "item": ["tea"], "demand": [3]}
    shop = Instance({"item": ["tea"]}, scores=scores, columns={"score": "demand"})
    assert optrec.solve(shop, optrec.Model.define(maximize="score", copies="demand")).objective == 9


def test_a_cost_that_holds_the_price_is_no_longer_the_cost():
    shop = Instance({"item": ["tea"], "cost": [5], "profit": [2]}, columns={"price": "cost"})
    assert optrec.solve(shop, optrec.Model.load("selection", capital=3)).summary["cost"] == 3
