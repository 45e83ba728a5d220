"""Streaming, Dask, stopping early and writing."""

import errno
import os
import signal
import threading

import pandas as pd
import pytest
from distributed import Client, LocalCluster

import optrec
from optrec import InputError, Instance, Model, synthetic
from optrec.effort import Progress

VARIETY = Model.load("win-win", slots=5).limit("variety", per=["user", "category"], max=2)
STOCK = VARIETY.limit("stock", per=["item"], max=90)


@pytest.fixture(scope="module")
def shop():
    made = synthetic.shop(1_200, 30, 120, seed=2)
    users = made.users.assign(budget=lambda x: x["budget"].mask(x.index % 400 == 7, 0.1))
    return Instance(made.items, users, made.scores, made.scores[::11][["user", "item"]])


@pytest.fixture(scope="module")
def whole(shop):
    return optrec.solve(shop, VARIETY)


@pytest.fixture
def small_partitions(whole, monkeypatch):
    monkeypatch.setattr("optrec.solving.partitions.cut.PARTITION_ROWS", 3_000)
    monkeypatch.setattr("optrec.data.files.STREAMED_ROWS", 10_000)


def stored(shop, folder, scores=None):
    folder.mkdir()
    shop.items.to_parquet(folder / "items.parquet")
    shop.users.to_parquet(folder / "users.parquet")
    shop.scores[::11][["user", "item"]].to_parquet(folder / "exclusions.parquet")
    (shop.scores if scores is None else scores).to_parquet(folder / "scores.parquet", row_group_size=2_000, index=False)
    return folder


def assert_same(result, expected):
    for part in ("picks", "outcomes", "limits"):
        pd.testing.assert_frame_equal(getattr(result, part), getattr(expected, part))
    for key in ("status", "objective", "served", "picks", "profit", "relevance"):
        assert result.summary[key] == pytest.approx(expected.summary[key])


def test_partitions_in_memory_change_nothing(shop, whole, small_partitions):
    assert_same(optrec.solve(shop, VARIETY), whole)


@pytest.mark.parametrize("format", ["csv", "parquet"])
@pytest.mark.parametrize("order", ["sorted", "shuffled"])
def test_streaming_in_any_row_order_changes_nothing(shop, whole, small_partitions, tmp_path, order, format):
    scores = shop.scores if order == "sorted" else shop.scores.sample(frac=1, random_state=0)
    streamed = optrec.read(stored(shop, tmp_path / "in", scores))
    assert "on disk" in repr(streamed)
    result = optrec.solve(streamed, VARIETY, out=tmp_path / "out", out_format=format)
    assert len(result.preview) < len(whole.picks)
    assert_same(result, whole)
    assert optrec.check(streamed, tmp_path / f"out/picks.{format}", VARIETY)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out"]


def test_streaming_with_integer_ids_mapped_headers_and_no_users_table(shop, small_partitions, tmp_path):
    scores = shop.scores.assign(user=lambda x: x["user"].str[1:].astype(int) * 7).sample(frac=1, random_state=1)
    scores.rename(columns={"user": "Card No"}).to_parquet(tmp_path / "s.parquet", row_group_size=5_000, index=False)
    shop.items.to_csv(tmp_path / "items.csv", index=False)
    streamed = optrec.read(tmp_path, scores=tmp_path / "s.parquet", columns={"user": "Card No"})
    model = VARIETY.set(budget=12)
    expected = optrec.solve(Instance(shop.items, scores=scores), model).picks
    pd.testing.assert_frame_equal(optrec.solve(streamed, model).picks, expected)


@pytest.mark.parametrize(("column", "value"), [("item", None), ("user", "stranger"), ("user", None), ("score", 7)])
def test_a_bad_row_in_a_stream_is_named_and_nothing_is_written(shop, small_partitions, tmp_path, column, value):
    scores = shop.scores.sample(frac=1, random_state=0).reset_index(drop=True)
    scores.loc[20_000, column] = value
    with pytest.raises(InputError, match=r"scores.parquet, row 20001"):
        optrec.solve(stored(shop, tmp_path / "in", scores), VARIETY, out=tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


@pytest.mark.parametrize(
    "model",
    [
        Model.define(extends="max-profit", maximize="scaled(score)").set(slots=3),
        Model.define(extends="max-profit", maximize="score / total(score)").set(slots=3),
        VARIETY.limit("cap", per=["satisfaction"], max=1_000),
    ],
)
def test_a_model_that_looks_across_users_is_not_cut(shop, model, request):
    expected = optrec.solve(shop, model)
    request.getfixturevalue("small_partitions")
    assert_same(optrec.solve(shop, model), expected)


def test_shared_limits_across_partitions(shop, small_partitions, tmp_path):
    result = optrec.solve(stored(shop, tmp_path / "in"), STOCK)
    assert result.gap <= 5e-4
    assert result.picks["item"].value_counts().max() == 90
    assert optrec.check(shop, result.picks, STOCK)


class After(Progress):
    """Does something once, when a task whose name starts like this is under way."""

    listens = True

    def __init__(self, task, action):
        self.task, self.actions, self.armed = task, [action], False

    def start(self, task, total):
        self.armed = task.startswith(self.task)

    def advance(self, blocks):
        while self.armed and self.actions:
            self.actions.pop()()


@pytest.fixture
def cluster():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, **options) as local, Client(local, set_as_default=False) as client:
        yield client


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_dask_gives_the_threaded_answer_though_a_worker_is_killed(shop, whole, small_partitions, tmp_path, cluster):
    folder = stored(shop, tmp_path / "in", shop.scores.sample(frac=1, random_state=0))

    def kill_a_worker():
        os.kill(min(cluster.run(os.getpid).values()), signal.SIGKILL)

    killer = After("Solving", kill_a_worker)
    address = cluster.scheduler.address
    result = optrec.solve(folder, VARIETY, client=address, out=tmp_path / "out", out_format="parquet", progress=killer)
    assert not killer.actions
    assert_same(result, whole)
    cluster.wait_for_workers(2)
    killer = After("Pricing, round 2", kill_a_worker)
    assert optrec.solve(folder, STOCK, client=cluster, progress=killer).gap <= 5e-4
    assert not killer.actions


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_cluster_local_starts_one(cli):
    assert "Optimal" in cli("solve", "picnic", "--cluster", "local", "--threads", "1")[1]


def ctrl_c():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


def test_ctrl_c_gives_a_valid_answer_and_spares_an_earlier_result(shop, tmp_path):
    optrec.solve("picnic", out=tmp_path / "out")
    before = (tmp_path / "out/picks.csv").read_text()
    with pytest.raises(KeyboardInterrupt) as stop:
        optrec.solve(shop, STOCK, out=tmp_path / "out", progress=After("Pricing, round 2", ctrl_c))
    assert stop.value.result.status == "feasible"
    assert optrec.check(shop, tmp_path / "out/interrupted/picks.csv", STOCK)
    assert (tmp_path / "out/picks.csv").read_text() == before
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_users_that_time_did_not_reach_are_unknown(shop, small_partitions, tmp_path, monkeypatch):
    monkeypatch.setattr("optrec.core.clock.GRACE", 0)
    with pytest.raises(optrec.Interrupted) as stop:
        optrec.solve(stored(shop, tmp_path / "in"), VARIETY, threads=1, progress=After("Solving", ctrl_c))
    outcomes = stop.value.result.outcomes
    assert outcomes["user"].tolist() == shop.users["user"].tolist()
    assert (outcomes["status"].iloc[0], outcomes["status"].iloc[-1]) == ("optimal", "unknown")


def test_a_full_disk_leaves_the_earlier_result_whole(tmp_path, monkeypatch):
    optrec.solve("picnic", out=tmp_path / "out")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}

    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("pathlib.Path.write_bytes", full)
    with pytest.raises(InputError, match="No space left"):
        optrec.solve("two-budgets", out=tmp_path / "out")
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


@pytest.mark.parametrize("other", [[], ["notes.txt"]])
def test_a_new_result_replaces_the_whole_earlier_one_and_nothing_else(tmp_path, other):
    optrec.solve("picnic", out=tmp_path)
    for name in other:
        (tmp_path / name).write_text("mine")
    optrec.solve("two-budgets").write(tmp_path, "parquet")
    written = ["limits.parquet", "outcomes.parquet", "picks.parquet", "summary.json"]
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(written + other)


def test_files_that_only_look_like_a_result_are_kept(tmp_path):
    for name in ("summary.json", "outcomes.parquet", "limits.parquet", "picks.parquet"):
        (tmp_path / name).write_text("{}")
    for name in ("picks.parquet", "summary.json"):
        with pytest.raises(optrec.InputError, match="no part of an earlier result"):
            optrec.solve("picnic", out=tmp_path, out_format="csv" if name == "summary.json" else "parquet")
        assert (tmp_path / name).read_text() == "{}"
    (tmp_path / "summary.json").unlink()
    for _ in range(2):
        optrec.solve("picnic", out=tmp_path)
    assert len(list(tmp_path.glob("*.parquet"))) == 3


@pytest.mark.parametrize("model", [VARIETY, STOCK, VARIETY.set(slots=4).limit("spend", sum="price", per=[], max=99)])
def test_checking_and_exporting_from_disk_change_nothing(shop, whole, model, request, tmp_path):
    picks = whole.picks[7:].sample(frac=1, random_state=0)
    expected, alone = optrec.check(shop, picks, model), optrec.export(shop, tmp_path / "a.lp", model, user="C0005")
    request.getfixturevalue("small_partitions")
    streamed = optrec.read(stored(shop, tmp_path / "shop"))
    found = optrec.check(streamed, picks, model)
    assert sorted(found.violations["problem"]) == sorted(expected.violations["problem"])
    assert (found.ok, found.unserved, found.objective) == (False, 3, pytest.approx(expected.objective))
    pd.testing.assert_frame_equal(found.limits, expected.limits)
    assert optrec.export(streamed, tmp_path / "b.lp", model, user="C0005").path.read_text() == alone.path.read_text()
