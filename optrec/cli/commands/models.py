"""`optrec models`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from optrec.cli.options import bundled_path
from optrec.core import bundled


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME")


def run(options: Namespace) -> int:
    from optrec.cli import display

    files = bundled.models()
    if options.name is None:
        display.catalogue({name: _first_sentence(path) for name, path in files.items()})
    else:
        print(bundled_path(options.name, files, "model").read_text(encoding="utf-8"), end="")
    return 0


def _first_sentence(model_file: Path) -> str:
    return model_file.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")
