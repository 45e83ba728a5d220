"""`optrec frontier`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from optrec.cli.options import add_problem, add_search, problem, search
from optrec.cli.sweep_options import add_sweep, sweep
from optrec.core.errors import InputError, listed

if TYPE_CHECKING:
    import pandas as pd
    from rich.console import Console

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
    from optrec.cli import terminal
    from optrec.core.destination import Destination

    if options.user is not None and (options.sweep or options.points is not None):
        raise InputError("--user gives a whole Pareto set, and sweeps nothing. Leave out --sweep and --points.")
    if options.user is None and options.picks:
        raise InputError("--picks holds the other users fixed for one user's Pareto set. Add --user, or leave it out.")
    instance, model = problem(options)
    inputs = [*instance.files, options.picks] if options.picks else [*instance.files]
    table = Destination.of(options.out, (".csv", ".parquet"), inputs) if options.out else None
    plot = Destination.of(options.plot, (".png", ".svg"), inputs) if options.plot else None
    frame = _frame(instance, model, options)
    console = terminal.new_console()
    _show(console, frame, is_pareto_set=options.user is not None)
    if table:
        table.write(lambda path: _write(frame, path))
    if plot:
        from optrec.reporting import charts

        plot.write(lambda path: charts.save(charts.frontier(frame), path))
    if written := [str(file.path) for file in (table, plot) if file]:
        console.print(terminal.plain(f"Wrote {listed(written)}"), style="dim")
    has_answer = frame[frame.attrs["y"]].notna().any()
    return 0 if has_answer else 1


def _frame(instance: Instance, model: Model, options: Namespace) -> pd.DataFrame:
    from optrec.analysis.frontier import frontier
    from optrec.analysis.user_pareto import pareto
    from optrec.cli.progress import progress_bar

    with progress_bar() as progress:
        how: dict[str, Any] = search(options) | {"progress": progress}
        if options.user is not None:
            return pareto(instance, model, user=options.user, picks=options.picks, **how)
        return frontier(instance, model, **sweep(options), **how)


def _show(console: Console, frame: pd.DataFrame, *, is_pareto_set: bool) -> None:
    from optrec.analysis import presentation
    from optrec.cli import terminal

    notes = frame.attrs["notes"]
    if is_pareto_set:
        headline, text_tables = presentation.pareto(frame)
        terminal.say(console, [headline, *notes])
        terminal.draw(console, *text_tables)
    else:
        terminal.draw(console, presentation.frontier(frame))
        terminal.say(console, [*presentation.takeaways(frame), *presentation.legend(frame), *notes], headline=False)


def _write(frame: pd.DataFrame, path: Path) -> None:
    from optrec.solving.result.saving import write_table

    if "items" in frame and path.suffix == ".csv":
        frame = frame.assign(items=frame["items"].map("; ".join))
    write_table(frame, path)
