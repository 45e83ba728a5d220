"""Whatever step of publishing fails, a folder holds the whole earlier output or the whole new one."""

import errno
import os
import shutil
import stat
import subprocess
import sys
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from pyarrow.fs import LocalFileSystem

import optrec
from optrec import InputError
from optrec.cli.commands import init
from optrec.core.location import RemotePath
from optrec.core.publishing import disk
from optrec.core.publishing.draft import drafting
from optrec.core.publishing.storage import storage_of
from optrec.effort import Progress
from optrec.scoring.instance_folder import Folder
from optrec.scoring.shop import Shop

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions, links and locks")
TILL = pd.DataFrame({"user": list("aabbc"), "item": list("xyyzx"), "price": [1, 2, 2, 3, 1]})
MINE = {"notes.txt": b"mine", "charts/a.png": b"also mine"}


class Killed(BaseException):
    pass


class Fault:
    """Fails one of the calls that change files. After a kill, every later one fails too, as nothing else runs."""

    def __init__(self, step, *, kills):
        self.steps_left = step
        self.kills = kills

    @property
    def happened(self):
        return self.steps_left < 0

    def guarding(self, function):
        def call(*arguments, **options):
            self.steps_left -= 1
            if self.kills and self.happened:
                raise Killed
            if self.steps_left == -1:
                raise PermissionError(errno.EACCES, "Permission denied")
            return function(*arguments, **options)

        return call

    @contextmanager
    def on_disk(self, folder):
        with pytest.MonkeyPatch.context() as patch:
            for name in ("replace", "link", "symlink", "unlink", "mkdir", "rmdir", "chmod", "fsync"):
                patch.setattr(os, name, self.guarding(getattr(os, name)))
            patch.setattr(disk, "_exchanged", self.guarding(disk._exchanged))
            yield folder

    @contextmanager
    def as_store(self, folder):
        """The folder through the few operations that an object store has, which is much quicker than a server."""
        local = LocalFileSystem()
        changes = ("create_dir", "copy_file", "delete_file", "delete_dir", "open_output_stream")
        methods = {name: getattr(local, name) for name in ("get_file_info", "open_input_file", *changes)}
        filesystem = SimpleNamespace(**methods | {name: self.guarding(methods[name]) for name in changes})
        try:
            yield RemotePath("store://folder", "", filesystem, folder.as_posix(), {})
        finally:
            vars(filesystem).update(methods)


def contents(folder, *, hidden=False):
    """The bytes of each file that a reader finds, by its path in the folder."""
    found = {}
    for entry in folder.iterdir() if folder.exists() else ():
        if entry.name.startswith(".") and not hidden:
            continue
        if entry.is_dir():
            found |= {f"{entry.name}/{name}": data for name, data in contents(entry, hidden=hidden).items()}
        elif entry.exists():
            found[entry.name] = entry.read_bytes()
    return found


def add_mine(folder):
    for name, data in MINE.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


@cache
def solved(name):
    return optrec.solve(name)


def in_parts(parts, folder):
    """Publishes picks that are a folder of so many parts, or one file, straight through the publisher."""
    with drafting(folder, "summary.json") as draft:
        if parts:
            storage_of(folder).make_folder(draft.new / "picks.parquet")
        for name in [f"picks.parquet/part-{number}" for number in range(parts)] or ["picks.parquet"]:
            draft.write_bytes(name, f"{name} of {parts}".encode())
        draft.write_bytes("summary.json", str(parts).encode())
        draft.publish()


@cache
def scored(top):
    """The arguments of `Folder.write` for a scored shop, so that the tests repeat only the writing."""
    arguments = []

    def record(lists, scores, rows, model_and_facts, progress):
        arguments.extend([lists, list(scores), rows, cache(model_and_facts), progress])

    shop = Shop.of(optrec.Receipts(TILL), 0.3).scored_by(optrec.Scorer("bestsellers", calibrate=False), top)
    shop.write(SimpleNamespace(model_file=Path("absent.toml"), write=record), Progress())
    return arguments


def score(top, format, folder):
    Folder.at(folder, format, ()).write(*scored(top))


@cache
def problem(name):
    instance = optrec.read(name)
    return instance, optrec.Model.load(instance.model)


def export(name, folder):
    instance, model = problem(name)
    optrec.export(instance, folder / "a.lp", model)


def run_init(folder):
    """A second `init` is refused only if the first one was complete."""
    try:
        init.run(Namespace(folder=folder, source="picnic", receipts=False))
    except InputError as error:
        if "already exists" not in str(error):
            raise


def with_picnic(folder):
    solved("picnic").write(folder)


OUTPUTS = {
    "solve": (with_picnic, lambda out: solved("two-budgets").write(out)),
    "another format": (with_picnic, lambda out: solved("two-budgets").write(out, "parquet")),
    "first output": (lambda out: None, partial(in_parts, 2)),
    "parts over parts": (partial(in_parts, 3), partial(in_parts, 2)),
    "file over parts": (partial(in_parts, 2), partial(in_parts, 0)),
    "parts over file": (partial(in_parts, 0), partial(in_parts, 2)),
    "score": (partial(score, 1, "csv"), partial(score, 2, "parquet")),
    "export": (partial(export, "picnic"), partial(export, "last-cake")),
    "init": (lambda out: None, run_init),
}
"""How to write an earlier output, and the new one."""
FAILURES = [(output, True) for output in OUTPUTS if output != "solve"]
FAILURES += [(output, False) for output in ("solve", "first output", "parts over parts", "parts over file", "export")]
"""Each output, and whether its run is killed or gets an error."""


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)


def fail_at_every_step(output, place, failing, *, kills, atomic):
    """`atomic` says that even a kill leaves a whole output in view. Otherwise it may leave one without its record."""
    write_earlier, write_new = OUTPUTS[output]
    add_mine(place / "earlier")
    write_earlier(place / "earlier")
    write_new(shutil.copytree(place / "earlier", place / "new"))
    before = contents(place / "earlier")
    after = contents(place / "new")
    assert before != after
    assert MINE.items() <= after.items()
    record = next((name for name in ("summary.json", "scoring.json", "items.csv") if name in after), None)
    for step in count():
        folder = shutil.copytree(place / "earlier", place / str(step))
        fault = Fault(step, kills=kills)
        expected = [before, after]
        try:
            with failing(fault, folder) as faulty:
                write_new(faulty)
            expected = [after]
        except InputError:
            expected = [before]
        except Killed:
            pass
        if contents(folder) not in expected:
            assert kills
            assert not atomic
            assert record not in contents(folder)
            with drafting(faulty, record):  # the next run first puts the earlier output back, in case it fails too
                assert contents(folder) == before
        if not fault.happened:
            break
        if contents(folder, hidden=True) not in (before, after):
            write_new(faulty)
            assert contents(folder, hidden=isinstance(faulty, Path) and os.name == "posix") == after
            assert not any(path.is_symlink() for path in folder.iterdir())
    assert step > 5
    assert contents(folder, hidden=True) == after


@pytest.fixture(params=["links", "no links"])
def has_links(request, monkeypatch):
    """Windows, FAT and many network disks have no links."""

    def refuse(*_, **__):
        raise OSError(errno.EPERM, "Operation not permitted")

    if request.param == "no links":
        monkeypatch.setattr(os, "symlink", refuse)
        monkeypatch.setattr(os, "link", refuse)
        monkeypatch.setattr(disk, "_exchanged", lambda *_: False)
    return request.param == "links" and os.name == "posix"


@pytest.mark.parametrize(("output", "kills"), FAILURES)
def test_a_failure_at_every_step_on_a_disk(output, kills, has_links, tmp_path):
    atomic = has_links and (sys.platform == "linux" or "parts" not in output)
    if has_links and not atomic:
        pytest.skip("only Linux can replace a folder in one step")
    fail_at_every_step(output, tmp_path, Fault.on_disk, kills=kills, atomic=atomic)


@pytest.mark.parametrize(("output", "kills"), FAILURES)
def test_a_failure_at_every_step_in_a_store(output, kills, tmp_path):
    fail_at_every_step(output, tmp_path, Fault.as_store, kills=kills, atomic=output == "export")


def test_a_new_folder_appears_whole_or_not_at_all(tmp_path):
    with_picnic(tmp_path / "reference")
    for step in count():
        folder = tmp_path / str(step) / "out"
        fault = Fault(step, kills=True)
        folder.parent.mkdir()
        with suppress(Killed), fault.on_disk(folder):
            with_picnic(folder)
        assert not folder.exists() or contents(folder) == contents(tmp_path / "reference")
        if not fault.happened:
            break
    assert [path.name for path in folder.parent.iterdir()] == ["out"]


@pytest.mark.parametrize("name", ["limits.csv", "outcomes.csv", "picks.csv", "summary.json"])
def test_a_file_that_another_program_has_locked(name, has_links, tmp_path):
    """As when Excel has it open on Windows: it can be read, but neither moved nor replaced."""
    add_mine(tmp_path)
    with_picnic(tmp_path)
    before = contents(tmp_path)
    replace_file = os.replace

    def replace_unless_locked(source, target):
        if tmp_path / name in (source, target):
            raise PermissionError(errno.EACCES, "The file is in use", str(source), None, str(target))
        replace_file(source, target)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "replace", replace_unless_locked)
        with pytest.raises(InputError, match=rf"The file is in use \({name}\)"):
            solved("two-budgets").write(tmp_path)
    assert contents(tmp_path, hidden=True) == before
    solved("two-budgets").write(tmp_path)
    assert b"coffee" in (tmp_path / "picks.csv").read_bytes()


KILLED_WHILE_PUBLISHING = """
import os, signal, sys
import optrec

def kill(event, arguments):
    if event == "os.rename" and os.fspath(arguments[1]) == os.path.join(sys.argv[1], "picks.csv"):
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(kill)
optrec.solve("two-budgets", out=sys.argv[1])
"""


@posix
def test_a_process_that_is_really_killed(tmp_path):
    add_mine(tmp_path)
    with_picnic(tmp_path)
    before = contents(tmp_path)
    assert subprocess.run([sys.executable, "-c", KILLED_WHILE_PUBLISHING, tmp_path]).returncode == -9
    assert contents(tmp_path) == before
    optrec.solve("two-budgets", out=tmp_path)
    assert contents(tmp_path, hidden=True).keys() == before.keys()
    assert b"coffee" in (tmp_path / "picks.csv").read_bytes()


@pytest.mark.parametrize("has_locks", [True, False])
def test_a_half_replaced_instance_is_never_read(has_links, has_locks, tmp_path, monkeypatch):
    if not has_locks:
        monkeypatch.setitem(sys.modules, "fcntl", None)
    seen = set()
    score(1, "csv", tmp_path / "earlier")
    for step in count(0, 5):
        folder = shutil.copytree(tmp_path / "earlier", tmp_path / str(step))
        fault = Fault(step, kills=True)
        with suppress(Killed), fault.on_disk(folder):
            score(2, "csv", folder)
        try:
            seen.add((len(optrec.read(folder).scores), b'"candidates": 3' in (folder / "scoring.json").read_bytes()))
        except InputError as error:
            seen.add("half rewritten" in str(error))
        if not fault.happened:
            break
    refuses = not has_links and not (has_locks and os.name == "posix")
    assert seen == {(3, True), (4, False)} | ({True} if refuses else set())


@posix
def test_runs_that_publish_at_once_take_turns(tmp_path):
    wholes = []
    for name in ("picnic", "two-budgets"):
        solved(name).write(tmp_path / name)
        wholes.append(contents(tmp_path / name))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: solved(name).write(tmp_path / "out"), ["picnic", "two-budgets"] * 10))
    assert contents(tmp_path / "out", hidden=True) in wholes


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@posix
@pytest.mark.parametrize("output", ["solve", "another format", "parts over parts", "score", "export"])
def test_rewritten_files_keep_their_permissions(output, has_links, tmp_path):
    write_earlier, write_new = OUTPUTS[output]
    write_earlier(tmp_path)
    owner = (1234, 4321) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    for path in tmp_path.rglob("*"):
        os.chown(path, *owner)
        path.chmod(0o750 if path.is_dir() else 0o640)
        os.utime(path, (0, 0))
    tmp_path.chmod(0o751)
    write_new(tmp_path)
    for path in tmp_path.rglob("*"):
        assert (mode(path), path.stat().st_uid, path.stat().st_gid) == (0o750 if path.is_dir() else 0o640, *owner)
        assert path.stat().st_mtime > 0
    assert mode(tmp_path) == 0o751


@posix
def test_new_files_follow_the_umask_and_drafts_are_private(tmp_path):
    (tmp_path / "plain").mkdir()
    (tmp_path / "plain/file").touch()
    with drafting(tmp_path / "out") as draft:
        draft.write_bytes("file", b"")
        assert mode(draft.work) == 0o700
        draft.publish()
    assert mode(tmp_path / "out") == mode(tmp_path / "plain")
    assert mode(tmp_path / "out/file") == mode(tmp_path / "plain/file")


@posix
def test_a_link_to_a_file_is_written_through(tmp_path):
    (tmp_path / "a.lp").symlink_to(tmp_path / "latest")
    optrec.export("picnic", tmp_path / "a.lp")
    assert (tmp_path / "a.lp").is_symlink()
    assert "Maximize" in (tmp_path / "latest").read_text()


def test_folders_of_format_1_are_replaced(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "stored/format-1-folders", tmp_path / "copy")
    assert optrec.solve(folder / "scored").status == "optimal"
    score(2, "parquet", folder / "scored")
    solved("two-budgets").write(folder / "solved", "parquet")
    assert not list(folder.rglob("*.csv"))
    assert len(list(folder.rglob("*.parquet"))) == 6
