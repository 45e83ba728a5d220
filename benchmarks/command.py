"""The options of `optrec bench`, and what it does with them."""

import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from benchmarks.suites import RATINGS, SUITES
from optrec.core.errors import InputError, listed, suggest
from optrec.core.location import Location, location
from optrec.core.publishing.draft import drafting, is_temporary
from optrec.core.publishing.storage import entries

_DATA = ("grocery", "public", "movielens-small", "retail")


def declare(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data", nargs="?", type=Path, metavar="DATA", help=f"a folder with any of {listed(_DATA)}, or a MovieLens set"
    )
    size = parser.add_mutually_exclusive_group()
    for name, purpose in (("full", "every suite at its full size"), ("tiny", "too small to time: shows that it runs")):
        size.add_argument(f"--{name}", dest="size", action="store_const", const=name, default="quick", help=purpose)
    parser.add_argument("--only", action="append", metavar="SUITE[,SUITE]", help=f"from {listed(SUITES)}")
    parser.add_argument("--out", metavar="DIR", help="a new or empty folder; default: bench-DATE-TIME")
    parser.epilog = "With no arguments it takes about two minutes, on synthetic data."


def run(options: Namespace) -> int:
    names = _suites(options)
    if options.data and not any(found for name in (*_DATA, RATINGS) for found in options.data.glob(name)):
        raise InputError(f"{options.data} holds none of {listed(_DATA)}. Name the folder that does, or leave it out.")
    out = _new_folder(location(options.out or time.strftime("bench-%Y%m%d-%H%M%S")))

    import optrec.reporting  # noqa: F401 - it imports Matplotlib safely
    from benchmarks import harness
    from benchmarks.scoreboard import Scoreboard

    outcome = harness.begin(_command(options))
    board = Scoreboard(outcome)
    try:
        harness.perform(outcome, names, options.size, options.data, out, board.show)
    finally:
        board.close(out)
    return 1 if outcome.problems() else 0


def _suites(options: Namespace) -> list[str]:
    if not options.only:
        return [name for name, suite in SUITES.items() if suite.quick or options.size != "quick"]
    names = list(dict.fromkeys(name.strip() for text in options.only for name in text.split(",")))
    for name in names:
        if name not in SUITES:
            raise InputError(f"There is no suite {name!r}. {suggest(name, SUITES)}")
    return names


def _new_folder(folder: Location) -> Location:
    with drafting(folder, "results.json"):  # so that a folder that cannot be written is known before the work
        if not all(map(is_temporary, entries(folder))):
            raise InputError(f"{folder} is not empty, and nothing was changed. Name a new folder.")
    return folder


def _command(options: Namespace) -> str:
    """The command line without this machine's paths, as the report is for others to read."""
    words = ["optrec bench"]
    if options.data:
        words.append("DATA")
    if options.size != "quick":
        words.append(f"--{options.size}")
    words += [f"--only {text}" for text in options.only or ()]
    return " ".join(words)
