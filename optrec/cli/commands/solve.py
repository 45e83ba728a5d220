"""`optrec solve`."""

from argparse import ArgumentParser, Namespace

import optrec
from optrec.cli.options import add_problem, add_search, given, problem, search


def declare(parser: ArgumentParser) -> None:
    add_problem(parser)
    add_search(parser).add_argument(
        "--cluster", dest="client", metavar="local|ADDRESS", help="start or join a Dask cluster"
    )
    output = parser.add_argument_group("output")
    output.add_argument("--out", metavar="DIR", help="write picks, outcomes, limits and summary.json here")
    output.add_argument("--out-format", choices=("csv", "parquet"), default="csv", help="of the three tables")
    output.add_argument("--keep", action="append", default=[], metavar="COLUMN", help="carry into the picks")
    output.add_argument("--by", action="append", default=[], metavar="COLUMN", help="show the totals by it")


def run(options: Namespace) -> int:
    from optrec.cli import display
    from optrec.cli.progress import progress_bar
    from optrec.model.scope import Scope
    from optrec.solving.result.frames import telling_columns

    instance, model = problem(options)
    output = given(options, "keep", "out", "out_format", "client")
    if options.by:
        output["keep"] = [*options.keep, *options.by, *telling_columns(Scope.for_names(instance, model))]
    try:
        with progress_bar() as progress:
            result = optrec.solve(instance, model, progress=progress, **search(options), **output)
    except optrec.Interrupted as stop:
        display.result(stop.result, instance)
        raise
    display.result(result, instance, options.by)
    return 0 if result.objective is not None else 1
