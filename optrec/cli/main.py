"""The commands and their options. This imports nothing heavy, so that help is instant."""

import argparse
import os
import sys
import threading
from collections.abc import Sequence
from typing import Any

from optrec.errors import InputError

BAD_INPUT, INTERRUPTED = 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Exits with 0 for an answer, 1 for no answer or a broken limit, 2 for bad input and 130 if interrupted."""
    options = _parser().parse_args(arguments)
    try:
        from optrec.cli import commands

        code: int = getattr(commands, options.command)(options)
        sys.stdout.flush()
    except InputError as error:
        print(f"optrec: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("optrec: interrupted", file=sys.stderr)
        if any(thread.name == "highs" for thread in threading.enumerate()):  # do not wait for it to notice
            sys.stdout.flush()
            os._exit(INTERRUPTED)
        return INTERRUPTED
    except BrokenPipeError:  # as in `optrec solve shop | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return code


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"optrec {version('optrec')}")
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="optrec",
        description="Pick, with proof, the best slate for every customer or the best products to stock.",
        epilog="Try: optrec solve shop",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")

    solve = command("solve", "find the best picks, check them and sum them up")
    _problem_options(solve)
    search = solve.add_argument_group("search")
    search.add_argument(
        "--solver", default="auto", help="auto (the default), native, highs, greedy, pulp[:NAME] or pyomo[:NAME]"
    )
    search.add_argument("--time-limit", type=float, metavar="SECONDS", help="then give the best answer so far")
    search.add_argument("--gap", type=_share, metavar="G", help="stop within this share of the best: 0.01 or 1%%")
    search.add_argument("--threads", type=int, metavar="N", help="default: every core")
    search.add_argument("--cluster", dest="client", metavar="local|ADDRESS", help="start or join a Dask cluster")
    output = solve.add_argument_group("output")
    output.add_argument("--out", metavar="DIR", help="write picks, outcomes, limits and summary.json here")
    output.add_argument("--out-format", choices=("csv", "parquet"), default="csv", help="of the three tables")
    output.add_argument("--keep", action="append", default=[], metavar="COLUMN", help="carry into the picks")

    check = command("check", "audit any system's picks against a model")
    _problem_options(check)
    check.add_argument("picks", metavar="PICKS", help="a table with user, item and perhaps quantity")

    export = command("export", "write the problem as an LP or MPS file for another solver")
    _problem_options(export)
    export.add_argument("file", metavar="FILE", help="ends in .lp or .mps")
    export.add_argument("--user", metavar="U", help="only this user's slate, under their own limits")
    export.add_argument("--minimize", action="store_true", help="negate the objective, for solvers that only minimise")

    models = command("models", "list the bundled models, or print one")
    models.add_argument("name", nargs="?", metavar="NAME")

    init = command("init", "make a working folder to edit")
    init.add_argument("folder", nargs="?", default="my-shop", metavar="DIR", help="default: my-shop")
    init.add_argument("--from", dest="source", default="shop", metavar="NAME", help="the bundled instance to copy")
    return parser


def _problem_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "instance", nargs="?", metavar="INSTANCE", help="a folder of tables, an items table or a bundled name"
    )
    model = parser.add_argument_group("model")
    model.add_argument("--model", metavar="NAME|FILE", help="default: the instance's model.toml")
    model.add_argument("--beta", type=float, metavar="B", help="short for --set beta=B")
    model.add_argument("--set", action="append", type=_pair, default=[], metavar="NAME=VALUE", help="set a parameter")
    tables = parser.add_argument_group("tables")
    for role in ("items", "users", "scores", "exclusions"):
        tables.add_argument(f"--{role}", metavar="FILE", help=f"read the {role} from here")
    tables.add_argument(
        "--column", action="append", type=_pair, default=[], metavar="NAME=HEADER", help="such as item=SKU"
    )
    tables.add_argument("--decimal", choices=(".", ","), metavar=".|,", help="the decimal mark, where 1,234 is unclear")
    tables.add_argument("--separator", metavar="CHAR", help="between columns, such as ';' or tab; default: detected")
    tables.add_argument("--encoding", metavar="NAME", help="of files that are not UTF-8, such as cp1251")
    tables.add_argument("--format", choices=("knapsack", "mknap", "gap"), help="INSTANCE is a published problem file")
    tables.add_argument("--index", type=int, default=0, metavar="K", help="which of its problems, from 0")


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name.strip() and equals and value.strip()):
        raise argparse.ArgumentTypeError(f"write NAME=VALUE, not {text!r}")
    return name.strip(), value.strip()


def _share(text: str) -> float:
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"write a share such as 0.01 or 1%, not {text!r}") from None
