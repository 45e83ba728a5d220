"""`optrec export`."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace

import optrec
from optrec.cli.options import add_problem, problem
from optrec.core.errors import InputError, counted


def declare(parser: ArgumentParser) -> None:
    add_problem(parser)
    parser.add_argument("file", metavar="FILE", help="ends in .lp or .mps")
    parser.add_argument("--user", metavar="U", help="only this user's slate, under their own limits")
    parser.add_argument("--minimize", action=BooleanOptionalAction, help="negate the objective; default: for MPS only")


def run(options: Namespace) -> int:
    if options.instance is None and options.items is None:
        raise InputError("Name an instance and then a file, as in `optrec export shop shop.lp`.")
    instance, model = problem(options)
    written = optrec.export(instance, options.file, model, user=options.user, minimize=options.minimize)
    print(f"Wrote {written.path}: {counted(len(written.variables), 'candidate')}, {counted(written.rows, 'row')}.")
    print(*written.notes, sep="\n")
    return 0
