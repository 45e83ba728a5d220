"""Reading from an object store, for which a moto server on loopback stands in."""

import json
from pathlib import Path

import deltalake
import pandas as pd
import pytest
from distributed import Client

import optrec
from optrec import InputError, Model, Receipts
from tests.support.object_store import upload
from tests.support.small_shop import ITEMS, MODEL, NO_WINE, SCORES, USERS, picked, saved

SALES = pd.DataFrame(
    {"user": ["ann", "ann", "bob"], "item": ["tea", "jam", "tea"], "date": ["2026-01-30", "2026-01-31", "2026-01-31"]}
)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path_factory, monkeypatch):
    """A URL that was taken for a local path would leave a folder called `s3:` there."""
    folder = tmp_path_factory.mktemp("current")
    monkeypatch.chdir(folder)
    yield
    assert not [entry for entry in folder.iterdir() if ":" in entry.name]


def test_an_instance_in_every_form_of_table(bucket, tmp_path, cli):
    saved(tmp_path, items=None, scores=None)
    ITEMS.to_excel(tmp_path / "items.xlsx", index=False)
    SCORES.to_parquet(tmp_path / "scores", partition_cols=["item"])
    NO_WINE.to_csv(tmp_path / "exclusions.csv.gz", index=False)
    (tmp_path / "scoring.json").write_text(json.dumps({"chances": True, "horizon": 7}))
    url = upload(tmp_path, bucket / "my shop")
    for given in (url, f"{url}/", Path(url)):
        assert optrec.solve(given).picks["item"].tolist() == ["tea"]
    assert optrec.read(url).chances.horizon == 7
    assert cli("solve", url, "--out", "result")[0] == 0
    assert pd.read_csv("result/picks.csv")["item"].tolist() == ["tea"]


def test_named_tables_picks_and_a_workbook(bucket, tmp_path, cli):
    with pd.ExcelWriter(saved(tmp_path) / "shop.xlsx") as book:
        for title, frame in {"items": ITEMS, "users": USERS, "scores": SCORES}.items():
            frame.to_excel(book, sheet_name=title, index=False)
    url = upload(tmp_path, bucket)
    (bucket / "wine.csv").write_bytes(b"user,item\nann,wine\n")
    assert picked(f"{url}/shop.xlsx") == ["wine"]
    assert picked(optrec.read(tmp_path, exclusions=f"{url}/wine.csv")) == ["tea"]
    assert optrec.check(url, f"{url}/wine.csv").objective == 0.9
    code, output, _ = cli("check", tmp_path, f"{url}/wine.csv", "--exclusions", f"{url}/wine.csv")
    assert (code, "is excluded" in output) == (1, True)


def test_a_model_extends_one_beside_it_or_one_at_a_url(bucket, tmp_path):
    (bucket / "models/base.toml").write_bytes(MODEL.encode())
    (bucket / "models/cheap/cheap.toml").write_bytes(b'extends = "../base.toml"\nwhere = "price < 5"')
    (bucket / "loop.toml").write_bytes(b'extends = "loop.toml"')
    (saved(tmp_path) / "model.toml").write_text(f'extends = "{bucket}/models/cheap/cheap.toml"')
    assert optrec.solve(tmp_path).picks["item"].tolist() == ["tea"]
    assert optrec.solve(tmp_path, f"{bucket}/models/base.toml").picks["item"].tolist() == ["wine"]
    with pytest.raises(InputError, match="in a circle"):
        Model.load(f"{bucket}/loop.toml")


def test_a_published_problem(bucket):
    (bucket / "knapsack.txt").write_bytes(b"2 5\n10 4\n7 3\n")
    assert optrec.solve(optrec.read(f"{bucket}/knapsack.txt", format="knapsack")).objective == 10


@pytest.mark.parametrize(
    "path", ["days", "days/*.csv", "d*/2026-01-3?.csv", "lake", "lake/*", "lake/date=*/*", "delta"]
)
@pytest.mark.parametrize("remote", [False, True])
def test_receipts_by_folder_or_pattern(bucket, tmp_path, path, remote):
    (tmp_path / "days").mkdir()
    for date, lines in SALES.groupby("date"):
        lines.to_csv(tmp_path / "days" / f"{date}.csv", index=False)
    SALES.to_parquet(tmp_path / "lake", partition_cols=["date"], index=False)
    deltalake.write_deltalake(tmp_path / "delta", SALES.assign(user="gone"))
    deltalake.write_deltalake(tmp_path / "delta", SALES, mode="overwrite")
    receipts = Receipts.read(f"{upload(tmp_path, bucket) if remote else tmp_path}/{path}")
    pd.testing.assert_frame_equal(receipts.purchases, Receipts(SALES).purchases)


def test_score_and_evaluate_take_urls(bucket, tmp_path, cli):
    SALES.assign(date=["2026-01-01", "2026-01-31", "2026-01-02"]).to_csv(saved(tmp_path) / "sales.csv", index=False)
    NO_WINE.assign(item="jam").to_csv(tmp_path / "theirs.csv", index=False)
    url = upload(tmp_path, bucket / "run=1")
    given = [f"{url}/sales.csv", "--items", f"{url}/items.csv", "--users", f"{url}/users.csv", "--repeats"]
    assert cli("score", *given, "--out", "scored")[0] == 0
    assert pd.read_csv("scored/items.csv")["profit"].tolist() == [2, 1, 5]
    code, output, errors = cli("evaluate", *given, "--split", "2026-01-15", "--picks", f"{url}/theirs.csv")
    assert (errors, code, "theirs" in output) == ("", 0, True)


@pytest.mark.parametrize("kind", ["parts", "delta"])
def test_dask_workers_read_the_scores_themselves(bucket, tmp_path, monkeypatch, kind):
    monkeypatch.setattr("optrec.data.files.STREAMED_ROWS", 0)
    monkeypatch.setattr("optrec.solving.partitions.cut.PARTITION_ROWS", 3)
    scores = pd.concat([SCORES.assign(user=user) for user in ("007", "7", "ann")], ignore_index=True)
    saved(tmp_path, scores=None, users=None, exclusions=NO_WINE)
    if kind == "delta":
        deltalake.write_deltalake(tmp_path / "scores", scores, partition_by=["user"])
    else:
        scores.to_parquet(tmp_path / "scores", partition_cols=["user"], index=False)
    shop = optrec.read(upload(tmp_path, bucket))
    assert shop.stored is not None
    with Client(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        picks = optrec.solve(shop, Model.load("win-win", slots=1, budget=20), client=client, solver="highs").picks
    assert picks[["user", "item"]].to_numpy().tolist() == [["007", "wine"], ["7", "wine"], ["ann", "tea"]]


def test_a_url_may_hold_the_endpoint_and_the_password_is_not_shown(bucket, s3_server, tmp_path, cli):
    deltalake.write_deltalake(saved(tmp_path, scores=None) / "scores", SCORES)
    url = upload(tmp_path, bucket / "shop").replace("://", "://testing:hidden@")
    options = f"?scheme=http&endpoint_override={s3_server.removeprefix('http://')}&region=us-east-1"
    code, output, errors = cli("solve", url + options)
    assert (code, "wine" in output, "hidden" in output + errors) == (0, True, False)


@pytest.mark.parametrize(
    "arguments",
    [
        ["solve", "{}/nothing"],
        ["solve", "{}-nothing/shop"],
        ["solve", "picnic", "--exclusions", "{}/nothing.csv"],
        ["solve", "picnic", "--model", "{}/nothing.toml"],
        ["score", "{}/nothing*.csv", "--out", "scored"],
    ],
)
def test_what_is_not_in_the_store_is_named_by_its_url(bucket, cli, arguments):
    code, _, errors = cli(*(argument.format(bucket) for argument in arguments))
    assert (code, str(bucket) in errors) == (2, True)
