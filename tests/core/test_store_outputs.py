"""Every output in an object store, and Dask with no shared disk."""

import json
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pandas as pd
import pytest
from distributed import Client, LocalCluster

import optrec
from optrec.core.location import location
from optrec.core.publishing import object_store
from optrec.core.publishing.replacement import Replacement
from tests.core.test_publishing import TILL, Killed, contents, score
from tests.solving.test_partitions import STOCK, VARIETY, assert_same, shop, small_partitions, stored, whole  # noqa: F401
from tests.support.object_store import upload

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
COMMANDS = {
    "solve shop --out {}": ["limits.csv", "outcomes.csv", "picks.csv", "summary.json"],
    "export picnic {}/a.mps": ["a.mps"],
    "report picnic --points 2 --out {}/a.html": ["a.html"],
    "frontier shop --points 2 --out {0}/a.csv --plot {0}/a.svg": ["a.csv", "a.svg"],
    "init {} --from picnic": ["items.csv", "model.toml", "scores.csv", "users.csv"],
    "score till/receipts.csv --method bestsellers --out {0} --save {0}/a.npz": [
        *("a.npz", "items.csv", "model.toml", "scores.csv", "scoring.json", "users.csv")
    ],
    "evaluate till/receipts.csv --items till/products.csv --method bestsellers --resamples 100 --out {}": [
        *("by_user.csv", "exposure.csv", "metrics.csv", "picks.csv", "summary.json")
    ],
    "bench --tiny --only jooken --out {}": ["results.json", "results.md", "results.png"],
}
TIMED = ("summary.json", "a.html", "a.npz", "a.csv", "results.json", "results.md")
"""These hold the time, or how long something took."""


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.split()[0])
def test_a_store_gets_the_same_files_as_a_disk(command, bucket, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("init", "till", "--receipts")
    (tmp_path / "out").mkdir()
    assert cli(*command.format("out").split())[0] == 0
    code, output, _ = cli(*command.format(bucket / "out").split())
    assert (code, str(bucket / "out") in "".join(output.split())) == (0, True)
    local = contents(tmp_path / "out")
    remote = contents(bucket / "out", hidden=True)
    assert sorted(remote) == sorted(local) == COMMANDS[command]
    assert all(remote[name] == local[name] for name in local if name not in TIMED)
    assert all(remote.values())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "till"]


def test_a_later_result_replaces_the_earlier_one_and_nothing_else(bucket):
    (bucket / "notes.txt").write_bytes(b"mine")
    optrec.solve("picnic", out=str(bucket))
    optrec.solve("two-budgets").write(str(bucket), "parquet")
    found = contents(bucket, hidden=True)
    assert sorted(found) == ["limits.parquet", "notes.txt", "outcomes.parquet", "picks.parquet", "summary.json"]
    assert json.loads(found["summary.json"])["objective"] == pytest.approx(1.175)


def test_a_run_that_dies_while_copying_blocks_readers_but_not_the_rerun(bucket):
    def install_until_scores(source, target, scratch):
        if target.name == "scores.csv":
            raise Killed
        install(source, target, scratch)

    score(1, "csv", bucket)
    install = object_store.install
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(object_store, "install", install_until_scores)
        patch.setattr(Replacement, "settle", lambda _: None)
        with pytest.raises(Killed):
            score(2, "csv", bucket)
    with pytest.raises(optrec.InputError, match="half rewritten"):
        optrec.read(str(bucket))
    score(2, "csv", bucket)
    assert len(optrec.read(str(bucket)).scores) == 4
    assert contents(bucket, hidden=True) == contents(bucket)


def test_what_cannot_be_used_is_refused(bucket, cli):
    (bucket / "picks.csv").write_bytes(b"mine")
    for out, words in ((bucket, "no part of an earlier"), (bucket / "picks.csv", "a file"), (f"{bucket}-x/a", "ucket")):
        code, _, error = cli("solve", "picnic", "--out", out)
        assert (code, words in error) == (2, True)
    assert contents(bucket, hidden=True) == {"picks.csv": b"mine"}


def test_a_scorer_is_saved_and_loaded(bucket):
    scorer = optrec.Scorer("bestsellers", calibrate=False).fit(TILL)
    scorer.save(f"{bucket}/a.npz")
    pd.testing.assert_frame_equal(optrec.Scorer.load(f"{bucket}/a.npz").score(), scorer.score())


def test_an_object_too_large_for_one_copy_is_streamed(bucket, monkeypatch):
    monkeypatch.setattr("optrec.core.publishing.object_store._LARGEST_COPY", 10)
    assert optrec.export("picnic", f"{bucket}/a.lp").path.read_bytes().endswith(b"\nEnd\n")


@pytest.mark.usefixtures("small_partitions")
@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_picks_are_streamed_to_a_store(shop, whole, bucket, format, monkeypatch):  # noqa: F811
    monkeypatch.setattr("optrec.solving.partitions.cut.PARTITION_ROWS", 12_000)
    result = optrec.solve(shop, VARIETY, out=f"{bucket}/out", out_format=format)
    assert len(result.preview) < len(whole.picks)
    assert_same(result, whole)
    assert result.folder == location(f"{bucket}/out")


@pytest.fixture(scope="module")
def far_worker(s3_server, tmp_path_factory):
    """A client whose one worker finds an empty folder where this process has its own, and that folder."""
    folder = tmp_path_factory.mktemp("unshared")
    hidden = ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', folder]
    tools = [shutil.which(name) for name in ("unshare", "sh", "mount")]
    if not all(tools):
        pytest.skip("unshare is not installed")
    if subprocess.run([*hidden, "true"], capture_output=True).returncode:
        pytest.skip("this system gives no process a view of the disk of its own")
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with ExitStack() as stack:
        cluster = stack.enter_context(LocalCluster(n_workers=0, **options))
        client = stack.enter_context(Client(cluster, set_as_default=False))
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", "--no-dashboard"]
        worker = stack.enter_context(subprocess.Popen([*hidden, *command], stderr=subprocess.DEVNULL))
        stack.callback(worker.kill)
        client.wait_for_workers(1, timeout=120)
        yield client, folder


@pytest.mark.usefixtures("small_partitions")
@pytest.mark.parametrize("source", ["disk", "store"])
@pytest.mark.parametrize("out", ["disk", "store"])
def test_dask_needs_no_shared_disk(shop, whole, far_worker, bucket, source, out, monkeypatch):  # noqa: F811
    monkeypatch.setattr("optrec.solving.partitions.cut.PARTITION_ROWS", 9_000)
    client, unshared = far_worker
    instance = stored(shop, unshared / f"{source}-{out}", shop.scores.sample(frac=1, random_state=0))
    assert list(client.run(instance.exists).values()) == [False]
    folder = (instance if out == "disk" else bucket) / "out"
    if source == "store":
        instance = upload(instance, bucket / "in")
    assert_same(optrec.solve(instance, VARIETY, client=client, out=folder, out_format="parquet"), whole)
    if source == out:
        shared = optrec.solve(instance, STOCK, client=client, out=folder, gap=0.02)
        assert shared.gap <= 0.02
        assert optrec.check(shop, shared.picks, STOCK)
    assert not [entry for entry in folder.iterdir() if entry.name.startswith(".")]
