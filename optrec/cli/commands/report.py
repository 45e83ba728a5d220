"""`optrec report`."""

from argparse import ArgumentParser, Namespace

import optrec
from optrec.cli.options import add_problem, add_search, given, problem, search
from optrec.cli.sweep_options import add_sweep, sweep


def declare(parser: ArgumentParser) -> None:
    add_problem(parser)
    page = parser.add_argument_group("page")
    page.add_argument("--out", default="report.html", metavar="FILE", help="default: report.html")
    page.add_argument("--title", metavar="TEXT", help="the heading")
    page.add_argument(
        "--by", action="append", metavar="COLUMN", help="give totals by it; default: option, supplier and category"
    )
    add_sweep(parser.add_argument_group("frontier"))
    add_search(parser)


def run(options: Namespace) -> int:
    from optrec.cli import terminal
    from optrec.cli.progress import progress_bar
    from optrec.solving.result import wording

    instance, model = problem(options)
    how = given(options, "out", "title", "by") | sweep(options) | search(options)
    with progress_bar() as progress:
        page = optrec.report(instance, model, progress=progress, **how)
    console = terminal.new_console()
    console.print(terminal.plain(page.result.status.capitalize() + wording.headline(page.result)), soft_wrap=True)
    console.print(terminal.plain(f"Wrote {page.path}"), style="dim", soft_wrap=True)
    return 0 if page.result.objective is not None else 1
