"""`optrec evaluate`."""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import TYPE_CHECKING, Any

import optrec
from optrec.cli import options as shared
from optrec.core.location import is_url

if TYPE_CHECKING:
    from optrec import Instance, Model
    from optrec.analysis.evaluation.evaluation import Evaluation


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("receipts", nargs="+", metavar="RECEIPTS", help="files, patterns or folders of receipt lines")
    compared = parser.add_argument_group("what to compare with plain top-k")
    many: dict[str, Any] = {"action": "append", "default": []}
    compared.add_argument(
        "--model", **many, metavar="[NAME=]MODEL[,NAME=VALUE]", help="such as win-win,beta=0.3; repeat it"
    )
    compared.add_argument("--picks", **many, metavar="[NAME=]FILE", help="user, item and perhaps rank; repeat it")
    compared.add_argument("--set", **many, type=shared.pair, metavar="NAME=VALUE", help="in every model that uses it")
    compared.add_argument(
        "-k", "--k", type=int, metavar="N", help="the size of a slate; default: the first model's, or 10"
    )
    judge = parser.add_argument_group("how to judge")
    judge.add_argument("--split", type=_split, metavar="DATE|SHARE", help="hold out from then on; default 20%%")
    judge.add_argument("--instance", metavar="DIR", help="use its scores, and hold out all the receipts unless --split")
    shared.add_chances(judge)
    judge.add_argument("--rescale", action="store_true", help="bring raw scores within 0 to 1 for each user")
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
    from optrec.analysis.evaluation.policies import claim, named_models
    from optrec.cli.progress import progress_bar
    from optrec.core.location import location
    from optrec.data.reading import read_table
    from optrec.solving.pipeline import default_model
    from optrec.solving.result.saving import drafting

    read_options = shared.read_options(options)
    models: dict[str, Any] = {}
    for text in options.model:
        claim(models, *_named_model(text))
    picks: dict[str, Any] = {}
    for text in options.picks:
        claim(picks, *_named_picks(text))
    # The picks are read this early only to find out whether they have the headers that --column names.
    picks_tables = [read_table(file, read_options) for file in picks.values()] if read_options.headers else []
    receipts = shared.receipts(options, picks_tables)
    if options.out:
        with drafting(options.out, options.out_format, [*receipts.files, *picks.values()], "an evaluation"):
            pass  # a folder that cannot be used is refused before the work
    scoring = {name: value for name, value in shared.scoring(options).items() if value is not None}
    instance = _instance(options)
    if instance is not None:
        scoring.pop("horizon", None)  # it describes the instance's scores, and nothing is scored here
        if options.rescale:
            models = models or named_models(default_model(instance))
            models = {name: model.rescaled() for name, model in models.items()}
    with progress_bar() as progress:
        evaluation = optrec.evaluate(
            receipts,
            models or None,
            picks=picks,
            instance=instance,
            settings=_settings(options.set),
            reading=read_options,
            progress=progress,
            **shared.given(options, "k", "split", "held_out", "cohort", "bands", "resamples", "confidence", "seed"),
            **shared.search(options),
            **scoring,
        )
    if options.out:
        evaluation.write(options.out, options.out_format)
    _show(evaluation, str(location(options.out)) if options.out else None)
    return 0


def _instance(options: Namespace) -> Instance | None:
    if options.instance is not None:
        return optrec.read(options.instance, chances=options.chances, horizon=options.horizon)
    if options.chances is not None or options.rescale:
        raise optrec.InputError("--chances and --rescale describe the scores of an --instance. Name one.")
    return None


def _is_path(text: str) -> bool:
    """Whether the whole text names a file, though it may hold an equals sign."""
    return is_url(text) or os.path.exists(text)


def _named_picks(text: str) -> tuple[str, Any]:
    """Reads [NAME=]FILE."""
    from optrec.analysis.evaluation.policies import named_picks

    name, _, file = text.partition("=")
    if file and not _is_path(text):
        return name, file
    return named_picks(text).popitem()


def _named_model(text: str) -> tuple[str, Model]:
    """Reads [NAME=]MODEL[,NAME=VALUE]."""
    from optrec.analysis.evaluation.policies import named_models

    head, *settings = [text] if os.path.exists(text) else text.split(",")
    if _is_path(head):
        name = ""
        source = head
    else:
        name, _, source = head.rpartition("=")
    try:
        model = optrec.Model.load(source, **_settings([shared.pair(setting) for setting in settings]))
    except ArgumentTypeError as error:
        raise optrec.InputError(f"--model {text}: {error}. Give one --model for each model.") from None
    return (name, model) if name else named_models(model).popitem()


def _settings(pairs: list[tuple[str, str]]) -> dict[str, float | str]:
    return {name: shared.number_or_text(value) for name, value in pairs}


def _split(text: str) -> float | str:
    """A share between 0 and 1. Anything else stays as text, to be read as a time."""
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


def _show(evaluation: Evaluation, folder: str | None) -> None:
    from optrec.cli.terminal import draw, new_console, plain

    console = new_console()
    console.print(plain(evaluation.headline), style="bold")
    draw(console, *evaluation.text_tables())
    console.print(plain(evaluation.summary["caveat"]), style="bold yellow")
    console.print(
        plain(f"Wrote the tables to {folder}" if folder else "Add --out DIR for every interval."), style="dim"
    )
