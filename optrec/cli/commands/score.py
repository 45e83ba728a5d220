"""`optrec score`."""

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from optrec.cli.options import add_receipts, add_scoring, read_options, receipts, scoring
from optrec.core.errors import InputError, counted
from optrec.core.location import Location


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("receipts", nargs="+", metavar="RECEIPTS", help="files or a folder, with user and item columns")
    output = parser.add_argument_group("output")
    output.add_argument("--out", required=True, metavar="DIR", help="write the instance here")
    output.add_argument("--out-format", choices=("csv", "parquet"), help="default: csv, or parquet if it is large")
    output.add_argument("--save", metavar="FILE", help="also store the fitted scorer")
    output.add_argument(
        "--keep", action="append", default=[], metavar="COLUMN", help="of the customer list, to write to users.csv"
    )
    add_receipts(parser)
    add_scoring(parser).add_argument("--threads", type=int, metavar="N", help="default: every core")
    outside = parser.add_argument_group("another recommender's scores, to calibrate")
    outside.add_argument("--scores", metavar="FILE", help="a table with user, item and score")
    outside.add_argument("--scored-at", metavar="TIME", help="when they were made; later receipts calibrate them")


def run(options: Namespace) -> int:
    from optrec.cli.progress import progress_bar
    from optrec.data.reading import read_table
    from optrec.scoring import archive
    from optrec.scoring.instance_folder import Folder
    from optrec.scoring.scorer import Scorer
    from optrec.scoring.shop import Shop

    settings = scoring(options)
    top = settings.pop("top")
    margin = settings.pop("margin")
    _refuse_conflicts(options, settings)
    scorer = Scorer(**settings, threads=options.threads)
    with progress_bar() as progress:
        reading = read_options(options)
        outside_scores = [read_table(options.scores, reading, "scores")] if options.scores else []
        sales = receipts(options, outside_scores)
        inputs = [*sales.files, options.scores] if options.scores else [*sales.files]
        folder = Folder.at(options.out, options.out_format, inputs)
        shop = Shop.of(sales, margin)
        if options.save:
            if isinstance(folder.path, Path):  # the file may go in it
                folder.path.mkdir(parents=True, exist_ok=True)
            archive.destination(options.save, inputs)  # a path that cannot be used is refused before the work
        if outside_scores:
            shop.scored_outside(outside_scores[0], options.scored_at, top, reading, repeats=scorer.settings.repeats)
        else:
            shop.scored_by(scorer, top)
        record = shop.write(folder, progress, options.keep)
        if options.save:
            scorer.save(options.save)
    _show(record, folder.path, dated=sales.dated)
    return 0


def _refuse_conflicts(options: Namespace, settings: dict[str, Any]) -> None:
    if (options.scores is None) != (options.scored_at is None):
        raise InputError("Give --scores and --scored-at together: only later receipts can calibrate scores.")
    if not options.scores:
        return
    unused = [name for name in settings if name != "repeats"]
    if options.save:
        unused.append("save")
    if unused:
        raise InputError(f"--{unused[0].replace('_', '-')} is for optrec's own scores. Leave it out, or --scores.")


def _facts(record: dict[str, Any], *, dated: bool) -> list[tuple[str, str]]:
    """The label and text of each row of the summary."""
    settings = record.get("settings", {})
    unit = " days" if dated else ""
    period = f", from {' to '.join(record['period'])}" if record["period"] else ""
    facts = [("Receipts", counted(record["lines"], "line") + period)]
    if settings:
        facts.append(("Method", settings["method"]))
    else:
        facts.append(("Scores", f"{record['scores']}, calibrated"))
    if "purchases" in record:
        within = f" within {settings['horizon']:g}{unit}" if settings["horizon"] else ""
        sample = f"the candidates of {record['customers']:,} users, who bought {record['purchases']:,} of them"
        facts.append(("A score is", f"the chance of a purchase{within}, if the customer shops at all"))
        facts.append(("Calibrated on", sample))
    if record["beta"] is not None and "model.toml" in record["files"]:
        facts.append(("Model", f"balanced, with beta = {record['beta']:g}, chosen for these scores and profits"))
    demand_period = f"the last {record['horizon']:g}{unit}" if record.get("horizon") else "the receipts"
    facts.append(("Demand", f"the units sold in {demand_period}, unless the list of items gives it"))
    return facts


def _show(record: dict[str, Any], folder: Location, *, dated: bool) -> None:
    from rich.text import Text

    from optrec.cli.terminal import new_console, plain, section

    console = new_console()
    sizes = f": {counted(record['candidates'], 'candidate')} for {counted(record['users'], 'user')}"
    console.print(Text.assemble(("Scored", "bold green"), plain(f"{sizes}, from {counted(record['items'], 'item')}")))
    section(console, "", _facts(record, dated=dated))
    if record["notes"]:
        section(console, "Notes", [(note,) for note in record["notes"]])
    console.print(plain(f"Wrote {', '.join(record['files'])} to {folder}"), style="dim")
    console.print(plain(f"Next: optrec solve {shlex.quote(str(folder))}"), soft_wrap=True)
