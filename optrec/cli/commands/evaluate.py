"""`optrec evaluate`."""

import math
import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import optrec
from optrec.cli import options as shared
from optrec.errors import counted

if TYPE_CHECKING:
    import pandas as pd

    from optrec import Model
    from optrec.evaluation.evaluate import Evaluation

_HEADLINE = ("precision", "recall", "ndcg", "realised_profit", "gmv")
"""The metrics whose intervals are shown. The files have them all."""


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("receipts", nargs="+", metavar="RECEIPTS", help="files, patterns or folders of receipt lines")
    compared = parser.add_argument_group("what to compare with plain top-k")
    many: dict[str, Any] = {"action": "append", "default": []}
    compared.add_argument(
        "--model", **many, metavar="NAME|FILE[,NAME=VALUE]", help="such as win-win,beta=0.3; repeat it"
    )
    compared.add_argument("--picks", **many, metavar="[NAME=]FILE", help="user, item and perhaps rank; repeat it")
    compared.add_argument("--set", **many, type=shared.pair, metavar="NAME=VALUE", help="in every model that uses it")
    compared.add_argument(
        "-k", "--k", type=int, metavar="N", help="the size of a slate; default: the first model's, or 10"
    )
    judge = parser.add_argument_group("how to judge")
    judge.add_argument("--split", type=_split, metavar="DATE|SHARE", help="hold out from then on; default 20%%")
    judge.add_argument("--instance", metavar="DIR", help="use its scores, and hold out all the receipts unless --split")
    judge.add_argument("--held-out", action="store_true", help="hold out all the receipts, and judge only --picks")
    judge.add_argument("--cohort", metavar="COLUMN", help="of the users; default: cohort, or thirds by budget")
    judge.add_argument("--bands", type=_prices, metavar="P,P", help="prices between the bands; default: thirds")
    judge.add_argument("--resamples", type=int, default=1_000, metavar="N", help="of the users; default 1000")
    judge.add_argument("--confidence", type=shared.share, default=0.95, metavar="C", help="default 95%%")
    judge.add_argument("--seed", type=int, default=0, metavar="N", help="of the resampling")
    shared.add_receipts(parser)
    shared.add_scoring(parser)
    parser.set_defaults(top=None)
    shared.add_search(parser)
    output = parser.add_argument_group("output")
    output.add_argument("--out", metavar="DIR", help="write metrics, exposure, by_user, picks and summary.json here")
    output.add_argument("--out-format", choices=("csv", "parquet"), default="csv", help="of the tables")


def run(options: Namespace) -> int:
    from optrec.cli.progress import progress_bar
    from optrec.data.options import ReadOptions
    from optrec.data.table import column_names
    from optrec.evaluation.policies import claim, named_picks
    from optrec.result.files import drafting

    models, picks = [_model(text) for text in options.model], dict[str, Any]()
    for text in options.picks:
        name, _, file = text.partition("=")
        claim(picks, *(named_picks(text).popitem() if os.path.exists(text) or not file else (name, file)))
    plain = ("k", "split", "instance", "held_out", "cohort", "bands", "resamples", "confidence", "seed")
    receipts = shared.receipts(options, options.receipts)
    if options.out:
        with drafting(Path(options.out), options.out_format, receipts.files):
            pass  # a folder that cannot be used is refused before the work
    with progress_bar() as progress:
        evaluation = optrec.evaluate(
            receipts,
            models or None,
            picks=picks,
            settings=_settings(options.set),
            reading=ReadOptions(
                options.decimal, options.separator, options.encoding, column_names(dict(options.column))
            ),
            progress=progress,
            **{name: getattr(options, name) for name in plain},
            **shared.search(options),
            **{name: value for name, value in shared.scoring(options).items() if value is not None},
        )
    if options.out:
        evaluation.write(options.out, options.out_format)
    _show(evaluation, options.out)
    return 0


def _model(text: str) -> "Model":
    name, *settings = [text] if os.path.exists(text) else text.split(",")
    try:
        return optrec.Model.load(name, **_settings([shared.pair(setting) for setting in settings]))
    except ArgumentTypeError as error:
        raise optrec.InputError(f"--model {text}: {error}. Give one --model for each model.") from None


def _settings(pairs: list[tuple[str, str]]) -> dict[str, float | str]:
    return {name: shared.number_or_text(value) for name, value in pairs}


def _split(text: str) -> float | str:
    try:
        share = shared.share(text)
    except ArgumentTypeError:
        return text
    return share if 0 < share < 1 else text


def _prices(text: str) -> list[float]:
    try:
        return [float(price) for price in text.split(",")]
    except ValueError:
        raise ArgumentTypeError(f"write prices with commas between them, such as 2,4.5, not {text!r}") from None


def _show(evaluation: "Evaluation", folder: str | None) -> None:
    from optrec.cli.terminal import new_console, plain, section

    console, summary, metrics = new_console(), evaluation.summary, evaluation.metrics
    period = f" from {' to '.join(summary['held_out'])}" * bool(summary["held_out"])
    bought = f"{counted(summary['purchases'], 'purchase')} by {counted(summary['users'], 'user')}{period}"
    console.print(
        plain(f"Slates of up to {summary['k']}, judged on {bought} ({summary['seconds']:.2f} s)"), style="bold"
    )
    table = evaluation.table
    section(console, "", [(name, *map(_figure, row)) for name, row in table.iterrows()], ("metric", *table.columns))
    if summary["resamples"]:
        shown = metrics[metrics["metric"].isin(_HEADLINE)]
        header = ("metric", "policy", "value", "interval", f"against {summary['baseline']}", "interval", "")
        title = f"{100 * summary['confidence']:g}% intervals, from {summary['resamples']:,} resamples of the users"
        section(console, title, [_with_intervals(row, summary["baseline"]) for _, row in shown.iterrows()], header)
    if len(exposure := evaluation.exposure):
        cells = exposure.groupby(["cohort", "policy"], sort=False)["share"]
        rows = [(*map(str, key), *(f"{share:.1%}" for share in shares)) for key, shares in cells]
        bands = ("cohort", "policy", *exposure["band"].unique())
        section(console, "Share of the picks in each price band", rows[:40], bands, more=len(rows) - 40)
    if summary["notes"]:
        section(console, "Notes", [(note,) for note in summary["notes"]])
    console.print(plain(summary["caveat"]), style="bold yellow")
    console.print(
        plain(f"Wrote the tables to {folder}" if folder else "Add --out DIR for every interval."), style="dim"
    )


def _with_intervals(row: "pd.Series[Any]", baseline: str) -> tuple[str, ...]:
    own = (row["metric"], row["policy"], _figure(row["value"]), f"{_figure(row['low'])} to {_figure(row['high'])}")
    if row["policy"] == baseline:
        return (*own, "", "", "")
    change, low, high = (_figure(row[key], "+") for key in ("change", "change_low", "change_high"))
    verdict = "higher" if row["change_low"] > 0 else "lower" if row["change_high"] < 0 else "unclear"
    return (*own, change, f"{low} to {high}", verdict)


def _figure(number: float, sign: str = "") -> str:
    return "none" if math.isnan(number) else f"{number:{sign},.{2 if abs(number) >= 100 else 4}f}"
