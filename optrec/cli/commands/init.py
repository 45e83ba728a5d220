"""`optrec init`."""

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from optrec.cli.options import bundled_path
from optrec.core import bundled
from optrec.core.errors import InputError
from optrec.core.location import location
from optrec.core.publishing.draft import drafting
from optrec.core.publishing.storage import entries


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", default="my-shop", metavar="DIR", help="default: my-shop")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--from", dest="source", default="shop", metavar="NAME", help="the bundled instance to copy")
    source.add_argument("--receipts", action="store_true", help="write receipts for `optrec score` instead")


def run(options: Namespace) -> int:
    folder = location(options.folder)
    files = _receipts() if options.receipts else _instance(options.source)
    stems = tuple(f"{Path(name).stem}." for name in files)
    with drafting(folder, "receipts.csv" if options.receipts else "items.csv") as draft:
        # A table of the same name is the user's own, even if it is in another format.
        if taken := [entry for entry in entries(folder) if entry.name.startswith(stems)]:
            raise InputError(f"{taken[0]} already exists, and nothing was changed. Name a new folder.")
        for name, content in files.items():
            draft.write_bytes(name, content)
        draft.publish()
    print(f"Wrote {', '.join(files)} to {folder}. The data is synthetic: put yours in its place.")
    command = ["solve", str(folder)]
    if options.receipts:
        command = ["score", str(folder / "receipts.csv")]
        command += ["--items", str(folder / "products.csv")]
        command += ["--users", str(folder / "customers.csv")]
        command += ["--out", str(folder / "shop")]
    print(f"Next: optrec {shlex.join(command)}")
    return 0


def _instance(name: str) -> dict[str, bytes]:
    files = sorted(bundled_path(name, bundled.instances(), "instance").iterdir())
    return {file.name: file.read_bytes() for file in files if file.suffix in (".csv", ".toml")}


def _receipts() -> dict[str, bytes]:
    from optrec import synthetic

    tables = zip(("receipts", "products", "customers"), synthetic.receipts(), strict=True)
    return {f"{name}.csv": table.to_csv(index=False).encode() for name, table in tables}
