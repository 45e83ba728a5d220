"""Ids as warehouses and recommender libraries give them."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy import sparse

import optrec
from optrec import InputError, Instance, Model
from tests.support.small_shop import ITEMS, NO_WINE, SCORES, USERS, picked, saved

COMPOSED, DECOMPOSED = "Zo\u00e9", "Zoe\u0301"


@pytest.fixture(params=["in memory", "streamed", "partitioned"])
def route(request, monkeypatch):
    if request.param != "in memory":
        monkeypatch.setattr("optrec.data.files.STREAMED_ROWS", 0)
    if request.param == "partitioned":
        monkeypatch.setattr("optrec.solving.partitions.cut.PARTITION_ROWS", 1)


def decimals(numbers, scale):
    return pa.array(map(Decimal, numbers), pa.decimal128(38, scale))


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("users", [None, pd.DataFrame({"user": [0, 9, 10]})])
def test_decimal_ids_are_whole_numbers(tmp_path, users):
    saved(tmp_path, items=None, scores=None, users=users)
    items = {"ITEM": decimals([0, 20, 100], 9), "PRICE": decimals([4, 3, 9], 9), "PROFIT": decimals([2, 1, 5], 9)}
    scores = {"USER": decimals([10, 9, 0], 9), "ITEM": decimals([100, 0, 20], 0), "SCORE": decimals(["0.5"] * 3, 4)}
    parquet.write_table(pa.table(items), tmp_path / "items.parquet")
    parquet.write_table(pa.table(scores), tmp_path / "scores.parquet", row_group_size=1)
    picks = optrec.solve(tmp_path, Model.load("win-win", budget=10)).picks
    assert picks[["user", "item"]].to_csv(index=False).split() == ["user,item", "0,20", "9,0", "10,100"]


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("spellings", [[COMPOSED, DECOMPOSED], [DECOMPOSED, COMPOSED]])
def test_two_spellings_of_an_accent_are_one_user(tmp_path, spellings):
    scores = pd.DataFrame({"user": [*spellings, "Zoey", "Zof"], "item": ["jam", "tea", "tea", "tea"], "score": 0.5})
    scores.to_parquet(saved(tmp_path, scores=None, users=None) / "scores.parquet", row_group_size=1)
    picks = optrec.solve(tmp_path, Model.load("max-profit", budget=5)).picks
    assert picks[["user", "item"]].to_numpy().tolist() == [["Zoey", "tea"], ["Zof", "tea"], [COMPOSED, "jam"]]


def test_two_spellings_of_an_accent_are_one_group_and_one_item():
    model = Model.define("one each", extends="max-profit", limits={"brand": {"per": ["user", "brand"], "max": 1}})
    shop = Instance(ITEMS.assign(brand=[COMPOSED, "other", DECOMPOSED]), USERS, SCORES)
    assert sorted(optrec.solve(shop, model).picks["item"]) == ["tea", "wine"]
    with pytest.raises(InputError, match="this item is also in row 0"):
        Instance(ITEMS.assign(item=[COMPOSED, "other", DECOMPOSED]))


@pytest.mark.usefixtures("route")
def test_the_score_of_a_delisted_item_is_skipped(tmp_path):
    scores = pd.concat([SCORES, pd.DataFrame({"user": ["bob"], "item": "wine", "score": 1.0})])
    users = pd.DataFrame({"user": ["ann", "bob"], "budget": 20})
    scores.to_parquet(saved(tmp_path, items=ITEMS[:2], users=users, scores=None) / "scores.parquet")
    result = optrec.solve(tmp_path)
    assert result.picks[["user", "item"]].to_numpy().tolist() == [["ann", "tea"]]
    assert result.outcomes["status"].tolist() == ["optimal", "infeasible"]
    assert sum("skipped the scores of items that are not in" in note for note in result.summary["notes"]) == 1


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize(
    ("items", "message"),
    [
        (["jam", "tea", "Wine"], "row 3 .*Did you mean 'wine'"),
        (["jam", "tea", None], "row 3 .*item is empty"),
        ([1, 2, 3], "no row matches.*item '1' is not in.*look like 'jam'"),
    ],
)
def test_a_score_whose_item_may_be_listed_is_refused(tmp_path, items, message):
    SCORES.assign(item=items).to_parquet(saved(tmp_path, scores=None) / "scores.parquet")
    with pytest.raises(InputError, match=message):
        optrec.solve(tmp_path)


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize(("user", "item"), [("user_id", "item_id"), ("Customer ID", "SKU"), ("userId", "movieId")])
def test_usual_headers_need_no_option(tmp_path, user, item):
    tables = {"items": ITEMS, "users": USERS, "scores": SCORES, "exclusions": NO_WINE}
    tables = {role: frame.rename(columns={"user": user, "item": item}) for role, frame in tables.items()}
    assert picked(Instance(**tables)) == ["tea"]
    tables["scores"].to_parquet(saved(tmp_path, **tables | {"scores": None}) / "scores.parquet")
    (tmp_path / "exclusions.csv").write_text(f"Made by,the shop,in May\n{user},{item}\nann,wine\n")
    assert picked(tmp_path) == ["tea"]
    assert optrec.check(tmp_path, pd.DataFrame({user: ["ann"], item: ["tea"]})).objective == 0.55


def test_two_usual_headers_are_refused_until_one_is_chosen():
    items = ITEMS.rename(columns={"item": "sku"}).assign(product_id=[1, 2, 3])
    with pytest.raises(InputError, match="sku and product_id could each be the item"):
        Instance(items, USERS, SCORES)
    assert picked(Instance(items, USERS, SCORES, columns={"item": "sku"})) == ["wine"]


@pytest.mark.parametrize(
    "scores",
    [
        (np.array([[0, 1], [-1, -1], [1, 0], [-1, -1]]), np.array([[0.9, 0.1], [np.nan] * 2, [0.5, 0.2], [0, 0]])),
        np.array([[1, 1, 1], [np.nan] * 3, [1, 1, 1], [np.nan] * 3]),
        sparse.csr_array(np.array([[1, 1, 1], [0, 0, 0], [1, 1, 1], [0, 0, 0]])),
        pd.DataFrame({"tea": [1, np.nan, 1, np.nan]}),
    ],
)
def test_a_user_with_no_scores_in_a_matrix_is_reported(scores):
    outcomes = optrec.solve(Instance(ITEMS, scores=scores), Model.load("best-service", budget=9)).outcomes
    assert outcomes["user"].tolist() == [0, 1, 2, 3]
    assert outcomes["reason"].tolist() == ["", "there are no candidates"] * 2


@pytest.mark.filterwarnings("ignore:Method expects CSR input")
@pytest.mark.parametrize("kind", ["CosineRecommender", "TFIDFRecommender", "BM25Recommender"])
def test_items_that_a_neighbour_model_filtered_are_no_candidates(kind):
    model = getattr(pytest.importorskip("implicit.nearest_neighbours"), kind)(num_threads=1)
    bought = np.random.default_rng(0).random((12, 6)) < 0.4
    history = sparse.csr_matrix(bought.astype(float))
    model.fit(history, show_progress=False)
    top = model.recommend(np.arange(12), history, N=6)
    assert (top[1] == 0).any()
    shop = Instance({"item": range(6), "price": [1] * 6}, scores=top)
    assert not bought[shop.scores["user"], shop.scores["item"]].any()
    assert len(shop.scores) == ((top[1] != 0) & (top[1] > -1e30)).sum()
