"""`optrec check`."""

from argparse import ArgumentParser, Namespace

import optrec
from optrec.cli.options import add_problem, problem


def declare(parser: ArgumentParser) -> None:
    add_problem(parser)
    parser.add_argument("picks", metavar="PICKS", help="a table with user, item and perhaps quantity")


def run(options: Namespace) -> int:
    from optrec.cli import display

    instance, model = problem(options)
    verdict = optrec.check(instance, options.picks, model)
    display.verdict(verdict, model)
    return 0 if verdict.ok else 1
