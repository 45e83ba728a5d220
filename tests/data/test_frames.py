"""DataFrames and score arrays as people hold them."""

from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import optrec
from optrec import InputError, Instance, Model

# Neither table is in id order, so a position that was read after sorting would name the wrong row.
ITEMS = pd.DataFrame({"item": ["wine", "bread", "tea"], "price": [0.2, 0.1, 0.3], "profit": [2, 2, 3]})
USERS = pd.DataFrame({"user": ["zoe", "al"], "budget": [0.3, 0.1]})
LONG = [("al", "bread", 0.7), ("zoe", "bread", 0.1), ("zoe", "tea", 0.3), ("zoe", "wine", 0.9)]
SCORES = pd.DataFrame(LONG, columns=["user", "item", "score"])
MATRIX = np.array([[0.9, 0.1, 0.3], [np.nan, 0.7, np.nan]])
WIDE = pd.DataFrame(MATRIX, index=list(USERS["user"]), columns=list(ITEMS["item"]))
TOP = np.array([[0, 2, 1], [1, -1, 2]], np.int32), np.array([[0.9, 0.3, 0.1], [0.7, 0, -3.4028235e38]], np.float32)


def floats_as(dtype):
    return lambda frame: frame.astype(dict.fromkeys(frame.select_dtypes(float), dtype))


def keys(frame):
    return [name for name in ("user", "item") if name in frame]


def candidates(shop):
    table = shop.tables["scores"]
    return list(zip(*(table.columns[key].to_pylist() for key in ("user", "item")), table.numbers("score"), strict=True))


@pytest.mark.parametrize(
    "held",
    [
        *map(floats_as, ["float16", "float32", "Float32", "float32[pyarrow]", "Sparse[float64]", "string", object]),
        lambda frame: frame.astype("category"),
        lambda frame: floats_as("float32")(frame).astype("category"),
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.map(lambda cell: Decimal(str(cell)) if isinstance(cell, float) else cell),
        lambda frame: frame.map(lambda cell: str(cell).replace(".", ",")),
        lambda frame: frame.set_index(keys(frame)),
        lambda frame: frame.set_index(keys(frame), drop=False).rename(columns=str.upper),
        lambda frame: frame.set_index(keys(frame)).rename_axis([None] * len(keys(frame))),
        lambda frame: frame.assign(tags=[["a", "b"]] * len(frame), since=pd.Timestamp(0), other=object()),
        lambda frame: frame.to_dict("list"),
        pa.table,
        pl.from_pandas,
        lambda frame: pl.from_pandas(frame).cast({pl.String: pl.Categorical, pl.Float64: pl.Float32}).lazy(),
    ],
)
def test_a_frame_in_any_form_gives_the_same_picks(held):
    result = optrec.solve(Instance(held(ITEMS), held(USERS), held(SCORES)), "max-profit")
    assert result.picks[["user", "item", "price"]].to_numpy().tolist() == [
        ["al", "bread", 0.1],
        ["zoe", "bread", 0.1],
        ["zoe", "wine", 0.2],
    ]


@pytest.mark.parametrize(
    "scores",
    [
        MATRIX,
        MATRIX.astype(np.float32),
        np.ma.masked_equal(np.nan_to_num(MATRIX), 0),
        sparse.csr_matrix(np.nan_to_num(MATRIX)),
        sparse.csc_array(np.nan_to_num(MATRIX)),
        WIDE,
        WIDE.iloc[::-1, ::-1].astype("float32"),
        WIDE.convert_dtypes(),
        WIDE.rename_axis("User").reset_index(),
        SCORES.pivot(index="user", columns="item", values="score"),
        SCORES.pivot(index="user", columns="item"),
        SCORES.set_index(["user", "item"])["score"].rename(None),
        TOP,
        tuple(np.pad(part, [(0, 0), (0, 2)]) for part in TOP),
        (np.array([["wine", "tea", "bread"], ["bread", "", ""]]), np.array([[0.9, 0.3, 0.1], [0.7, np.nan, np.nan]])),
    ],
)
def test_scores_in_any_shape_give_the_same_candidates(scores):
    assert candidates(Instance(ITEMS, USERS, scores)) == LONG


@pytest.mark.parametrize("scores", [MATRIX, WIDE, TOP])
def test_a_matrix_goes_with_mapped_headers(scores):
    items = ITEMS.rename(columns={"item": "SKU"})
    users = USERS.rename(columns={"user": "Customer"})
    assert candidates(Instance(items, users, scores, columns={"item": "SKU", "user": "Customer"})) == LONG


@pytest.mark.parametrize("scores", [MATRIX, TOP])
def test_named_positions_replace_the_order_of_the_tables(scores):
    shop = Instance(ITEMS[::-1], USERS[::-1], scores, user_ids=USERS["user"], item_ids=list(ITEMS["item"]))
    assert candidates(shop) == LONG


def test_without_a_users_table_users_are_numbered():
    assert candidates(Instance(ITEMS, scores=(TOP[0][1], TOP[1][1]))) == [(0, "bread", 0.7)]


def test_numbers_that_could_be_ids_or_positions_are_refused():
    items = ITEMS.assign(item=[1, 2, 3])
    top = (np.array([1, 2]), np.array([0.5, 0.25]))
    with pytest.raises(InputError, match=r"could be the id 1 or position 1.*item_ids="):
        Instance(items, scores=top)
    assert candidates(Instance(items, scores=top, item_ids=items["item"])) == [(0, 2, 0.5), (0, 3, 0.25)]
    assert candidates(Instance(items, scores=top, item_ids=range(4))) == [(0, 1, 0.5), (0, 2, 0.25)]
    with pytest.raises(InputError, match="user_ids="):
        Instance(ITEMS, USERS.assign(user=[1, 0]), MATRIX)


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (MATRIX.T, "cover 3 users, and the users table has 2"),
        (MATRIX[0], "matrix of users × items"),
        (MATRIX.astype(str), "Give numbers"),
        (TOP[::-1], "in that order"),
        ((TOP[0] + 1, TOP[1]), "no position 3 among 3 items"),
        ((TOP[0],), "two arrays"),
        (WIDE.assign(Wine=1.0), "item 'Wine' is not in"),
        (WIDE.assign(tea="high"), "only numbers"),
        (SCORES.assign(score=[[1]] * 4), "one value in each cell"),
        (SCORES.assign(item=[["tea"]] * 4), "one value in each cell"),
        ("scores.csv", "use optrec.read"),
    ],
)
def test_wrong_scores_are_named(scores, message):
    with pytest.raises(InputError, match=message):
        Instance(ITEMS, USERS, scores)


def test_an_unnamed_index_of_numbers_is_not_taken_for_ids():
    with pytest.raises(InputError, match="no 'item' column"):
        Instance(ITEMS.drop(columns="item").iloc[[2, 0]])


def test_ambiguous_text_takes_the_named_mark():
    items = pd.DataFrame({"item": ["a"], "cost": 1, "profit": "1,234"})
    model = Model.load("selection", capital=1)
    with pytest.raises(InputError, match="decimal="):
        optrec.solve(Instance(items), model)
    assert optrec.solve(Instance(items, decimal=","), model).objective == 1.234


def test_inputs_are_not_modified():
    frames = [frame.copy() for frame in (ITEMS, USERS, SCORES)]
    repeats = sparse.coo_array(([0.25, 0.5], ([0, 0], [1, 1])), shape=(2, 3))
    optrec.solve(Instance(*frames), "win-win")
    assert candidates(Instance(*frames[:2], repeats)) == [("zoe", "bread", 0.75)]
    assert repeats.data.tolist() == [0.25, 0.5]
    for frame, original in zip(frames, (ITEMS, USERS, SCORES), strict=True):
        pd.testing.assert_frame_equal(frame, original)


@pytest.mark.parametrize("as_matrix", [False, True])
def test_an_instance_does_not_see_later_changes(as_matrix):
    item = np.arange(2)
    user = np.zeros(2, dtype=np.int64)
    number = np.array([1.0, 2.0])
    items = pd.DataFrame({"item": item, "price": number, "profit": number}, copy=False)
    scores = pd.DataFrame({"user": user, "item": item, "score": number}, copy=False)
    shop = Instance(items, scores=number[None] if as_matrix else scores)
    for array in (item, user, number):
        array[:] = 9
    assert candidates(shop) == [(0, 0, 1), (0, 1, 2)]
    assert (shop.items["price"].tolist(), shop.users["user"].tolist()) == ([1, 2], [0])


def test_the_example_in_the_manual_runs():
    page = (Path(__file__).parents[2] / "docs/instances.md").read_text(encoding="utf-8")
    names = {}
    exec(page.partition("## DataFrames")[2].partition("```python")[2].partition("```")[0], names)
    assert names["result"].objective == 9
