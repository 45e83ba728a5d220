"""`optrec frontier`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from optrec.cli.options import add_problem, add_search, problem, search
from optrec.cli.sweep_options import add_sweep, sweep
from optrec.core.errors import InputError, listed

if TYPE_CHECKING:
    import pandas as pd

    from optrec import Instance, Model


def declare(parser: ArgumentParser) -> None:
    add_problem(parser)
    what = parser.add_argument_group("frontier (default: beta from 0 to 1, or turns against margin in selection)")
    add_sweep(what)
    what.add_argument("--user", metavar="U", help="this user's exact Pareto set, in place of a sweep")
    what.add_argument("--picks", metavar="FILE", help="with --user, under shared limits: what the others keep")
    add_search(parser)
    output = parser.add_argument_group("output")
    output.add_argument("--out", metavar="FILE", help="write the table as .csv or .parquet")
    output.add_argument("--plot", metavar="FILE", help="draw it as .png or .svg")


def run(options: Namespace) -> int:
    from optrec.analysis import presentation
    from optrec.cli import terminal
    from optrec.core.destination import Destination

    if options.user is not None and (options.sweep or options.points is not None):
        raise InputError("--user gives a whole Pareto set, and sweeps nothing. Leave out --sweep and --points.")
    if options.user is None and options.picks:
        raise InputError("--picks holds the other users fixed for one user's Pareto set. Add --user, or leave it out.")
    instance, model = problem(options)
    inputs = [*instance.files, *filter(None, [options.picks])]
    table = options.out and Destination.of(options.out, (".csv", ".parquet"), inputs)
    plot = options.plot and Destination.of(options.plot, (".png", ".svg"), inputs)
    frame, console = _frame(instance, model, options), terminal.new_console()
    if options.user is None:
        terminal.draw(console, presentation.frontier(frame))
        terminal.say(
            console,
            [*presentation.takeaways(frame), *presentation.legend(frame), *frame.attrs["notes"]],
            headline=False,
        )
    else:
        headline, rows = presentation.pareto(frame)
        terminal.say(console, [headline, *frame.attrs["notes"]])
        terminal.draw(console, *rows)
    if table:
        table.write(lambda path: _write(frame, path))
    if plot:
        from optrec.reporting import charts

        plot.write(lambda path: charts.save(charts.frontier(frame), path))
    if written := [str(file.path) for file in (table, plot) if file]:
        console.print(terminal.plain(f"Wrote {listed(written)}"), style="dim")
    return 0 if frame[frame.attrs["y"]].notna().any() else 1


def _frame(instance: Instance, model: Model, options: Namespace) -> pd.DataFrame:
    from optrec.analysis.frontier import frontier
    from optrec.analysis.pareto import pareto
    from optrec.cli.progress import progress_bar

    with progress_bar() as progress:
        how: dict[str, Any] = search(options) | {"progress": progress}
        if options.user is not None:
            return pareto(instance, model, user=options.user, picks=options.picks, **how)
        return frontier(instance, model, **sweep(options), **how)


def _write(frame: pd.DataFrame, path: Path) -> None:
    from optrec.solving.result.saving import write_table

    if "items" in frame and path.suffix == ".csv":
        frame = frame.assign(items=frame["items"].map("; ".join))
    write_table(frame, path)
