"""`optrec init`."""

import shlex
import shutil
from argparse import ArgumentParser, Namespace
from pathlib import Path

from optrec import bundled
from optrec.cli.options import chosen
from optrec.errors import InputError


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", default="my-shop", metavar="DIR", help="default: my-shop")
    parser.add_argument("--from", dest="source", default="shop", metavar="NAME", help="the bundled instance to copy")


def run(options: Namespace) -> int:
    source, folder = chosen(options.source, bundled.instances(), "instance"), Path(options.folder)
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
