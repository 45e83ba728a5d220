"""What each command does. Each returns the exit code."""

import re
import shlex
import shutil
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import optrec
from optrec import bundled
from optrec.cli import display
from optrec.errors import InputError, counted, suggest

if TYPE_CHECKING:
    from optrec import Instance, Model


def solve(options: Namespace) -> int:
    from optrec.cli.progress import progress_bar

    instance, model = _problem(options)
    names = ("solver", "time_limit", "gap", "threads", "keep", "out", "out_format", "client")
    try:
        with progress_bar() as progress:
            result = optrec.solve(
                instance, model, progress=progress, **{name: getattr(options, name) for name in names}
            )
    except optrec.Interrupted as stop:
        display.result(stop.result, instance)
        raise
    display.result(result, instance)
    return 0 if result.objective is not None else 1


def check(options: Namespace) -> int:
    instance, model = _problem(options)
    verdict = optrec.check(instance, options.picks, model)
    display.verdict(verdict, model)
    return 0 if verdict.ok else 1


def export(options: Namespace) -> int:
    if options.instance is None and options.items is None:
        raise InputError("Name an instance and then a file, as in `optrec export shop shop.lp`.")
    instance, model = _problem(options)
    written = optrec.export(instance, options.file, model, user=options.user, minimize=options.minimize)
    print(f"Wrote {written.path}: {counted(len(written.variables), 'candidate')}, {counted(written.rows, 'row')}.")
    print(*written.notes, sep="\n")
    return 0


def models(options: Namespace) -> int:
    files = bundled.models()
    if options.name is None:
        display.catalogue({name: _first_sentence(path) for name, path in files.items()})
    else:
        print(_chosen(options.name, files, "model").read_text(encoding="utf-8"), end="")
    return 0


def init(options: Namespace) -> int:
    source, folder = _chosen(options.source, bundled.instances(), "instance"), Path(options.folder)
    files = sorted(file for file in source.iterdir() if file.suffix in (".csv", ".toml"))
    # Any table already there, in any format, belongs to someone else's instance.
    taken = [found for file in files for found in folder.glob(f"{file.stem}.*")]
    if taken:
        raise InputError(f"{taken[0]} already exists, and nothing was changed. Name a new folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for file in files:
            shutil.copyfile(file, folder / file.name)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Name another folder.") from error
    print(f"Wrote {', '.join(file.name for file in files)} to {folder}. The data is synthetic: put yours in its place.")
    print(f"Next: optrec solve {shlex.quote(str(folder))}")
    return 0


def _problem(options: Namespace) -> tuple["Instance", "Model"]:
    from optrec.pipeline import default_model

    if options.instance is None and options.items is None:
        raise InputError("Name an instance: a folder of tables, or a bundled one such as `shop`.")
    settings = {name: _number_or_text(value) for name, value in options.set}
    if options.beta is not None:
        settings["beta"] = options.beta
    # A named model is loaded first, so that a typo in it need not wait for large tables.
    named = options.model and optrec.Model.load(options.model, **settings)
    files = {role: getattr(options, role) for role in ("items", "users", "scores", "exclusions")}
    forms = {name: getattr(options, name) for name in ("decimal", "separator", "encoding", "format", "index")}
    instance = optrec.read(options.instance, **files, columns=dict(options.column), **forms)
    return instance, named or default_model(instance).set(**settings)


def _number_or_text(text: str) -> float | str:
    if re.match(r"0\d", text):  # a code such as 007
        return text
    try:
        return float({"true": "1", "false": "0"}.get(text, text))
    except ValueError:
        return text


def _chosen(name: str, known: dict[str, Path], kind: str) -> Path:
    if name not in known:
        raise InputError(f"There is no bundled {kind} {name!r}. {suggest(name, known)}")
    return known[name]


def _first_sentence(model_file: Path) -> str:
    return model_file.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")
