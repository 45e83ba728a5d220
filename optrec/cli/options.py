"""The options that several commands share.

Each `add_X` declares a group of options, and the function `X` turns them into what the library takes.
"""

import re
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace, _ArgumentGroup
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import optrec
from optrec.core.errors import InputError, suggest

if TYPE_CHECKING:
    from dataclasses import Field

    from optrec import Instance, Model, Receipts
    from optrec.data.read_options import ReadOptions
    from optrec.data.table import Table

_TABLES = ("items", "users", "scores", "exclusions", "pairs")


def given(options: Namespace, *names: str) -> dict[str, Any]:
    """These options, as keywords of the same names."""
    return {name: getattr(options, name) for name in names}


def add_problem(parser: ArgumentParser) -> None:
    parser.add_argument(
        "instance", nargs="?", metavar="INSTANCE", help="a folder of tables, an items table or a bundled name"
    )
    model = parser.add_argument_group("model")
    model.add_argument("--model", metavar="NAME|FILE", help="default: the instance's model.toml")
    model.add_argument("--beta", type=float, metavar="B", help="short for --set beta=B")
    model.add_argument("--set", action="append", type=pair, default=[], metavar="NAME=VALUE", help="set a parameter")
    model.add_argument("--rescale", action="store_true", help="bring raw scores within 0 to 1 for each user")
    tables = parser.add_argument_group("tables")
    for role in _TABLES:
        tables.add_argument(f"--{role}", metavar="FILE", help=f"read the {role} from here")
    tables.add_argument(
        "--previous",
        action="append",
        metavar="PICKS",
        help="an earlier result or its picks; repeat it, the latest last",
    )
    add_reading(tables)
    add_chances(tables)
    tables.add_argument("--horizon", type=float, metavar="DAYS", help="the scores are chances within so many days")
    formats = ("knapsack", "mknap", "gap", "ufl")
    tables.add_argument("--format", choices=formats, help="INSTANCE is a published problem file")
    tables.add_argument("--index", type=int, default=0, metavar="K", help="which of its problems, from 0")


def add_chances(group: _ArgumentGroup) -> None:
    group.add_argument(
        "--chances", action=BooleanOptionalAction, help="each score is the chance of a purchase; default: as scored"
    )
    meaning = "each score is that chance if the user shops at all"
    group.add_argument("--chances-if-shopping", dest="chances", action="store_const", const="if-shopping", help=meaning)


def problem(options: Namespace) -> tuple[Instance, Model]:
    from optrec.solving.pipeline import bind, default_model

    if options.instance is None and options.items is None:
        raise InputError("Name an instance: a folder of tables, or a bundled one such as `shop`.")
    settings = {name: number_or_text(value) for name, value in options.set}
    if options.beta is not None:
        settings["beta"] = options.beta
    # A named model is loaded first, so that a typo in it need not wait for large tables.
    model = optrec.Model.load(options.model, **settings) if options.model else None
    keywords = given(options, *_TABLES, "previous", "format", "index", "chances", "horizon")
    instance = optrec.read(options.instance, **keywords, **reading(options))
    if model is None:
        model = default_model(instance).set(**settings)
    if options.rescale:
        model = model.rescaled()
    return bind(instance, model)


def add_reading(tables: _ArgumentGroup) -> None:
    tables.add_argument(
        "--column",
        action="append",
        type=partial(pair, blank=True),
        default=[],
        metavar="NAME=HEADER",
        help="such as item=SKU",
    )
    tables.add_argument("--decimal", choices=(".", ","), metavar=".|,", help="the decimal mark, where 1,234 is unclear")
    tables.add_argument("--separator", metavar="CHAR", help="between columns, such as ';' or tab; default: detected")
    tables.add_argument("--encoding", metavar="NAME", help="of files that are not UTF-8, such as cp1251")


def reading(options: Namespace) -> dict[str, Any]:
    """The keywords that say how files are written."""
    return given(options, "decimal", "separator", "encoding") | {"columns": dict(options.column)}


def add_receipts(parser: ArgumentParser) -> _ArgumentGroup:
    tables = parser.add_argument_group("tables")
    tables.add_argument("--items", metavar="FILE", help="the list of products, with any prices and costs")
    tables.add_argument("--users", metavar="FILE", help="the list of customers, with any budgets")
    add_reading(tables)
    tables.add_argument("--dates", choices=("day-first", "month-first", "year-first"), help="where 1/2/26 is unclear")
    tables.add_argument("--timezone", metavar="ZONE", help="the shop's, such as America/New_York, for times in UTC")
    tables.add_argument("--currency", metavar="CODE", help="of several, the one whose rows give the prices")
    tables.add_argument(
        "--skip-status", action="append", default=[], metavar="WORD", help="a further status that means no sale"
    )
    return tables


def read_options(options: Namespace) -> ReadOptions:
    from optrec.data.read_options import ReadOptions
    from optrec.data.table import column_names

    return ReadOptions(options.decimal, options.separator, options.encoding, column_names(dict(options.column)))


def receipts(options: Namespace, beside: Sequence[Table]) -> Receipts:
    """Reads the receipts. `beside` has the command's other tables, whose headers `--column` may also name."""
    keywords = given(options, "items", "users", "dates", "timezone", "currency", "skip_status")
    return optrec.Receipts.read(options.receipts, **keywords, **reading(options), beside=beside)


def add_scoring(parser: ArgumentParser) -> _ArgumentGroup:
    from dataclasses import fields

    from optrec.scoring.settings import Settings

    group = parser.add_argument_group("scoring")
    group.add_argument("--top", type=int, default=200, metavar="N", help="candidates for each user; default 200")
    group.add_argument(
        "--margin", type=share, metavar="RATE", help="profit as a share of price, where there is no cost"
    )
    for setting in fields(Settings):
        flag = "--" + setting.name.replace("_", "-")
        group.add_argument(flag, help=_setting_help(setting), **_setting_form(setting.metadata["kind"]))
    return group


def _setting_help(setting: Field[Any]) -> str:
    from optrec.scoring.settings import METHODS

    kind = setting.metadata["kind"]
    methods = setting.metadata["of"]
    text: str = setting.metadata["help"]
    if setting.default and kind is not bool:
        text += f"; default {setting.default}"
    if isinstance(kind, tuple):
        text += f". One of {', '.join(kind)}"
    if methods != METHODS:
        text += f" ({', '.join(methods)})"
    return text


def _setting_form(kind: type | tuple[str, ...]) -> dict[str, Any]:
    """The keywords of `add_argument` for a setting, whose kind is a type or a tuple of choices."""
    if isinstance(kind, tuple):
        return {"metavar": "NAME"}
    if kind is bool:
        return {"action": BooleanOptionalAction}
    if kind is str:
        return {"metavar": "COLUMN"}
    if kind is tuple:
        return {"action": "append", "metavar": "COLUMN"}
    return {"type": kind, "metavar": "N"}


def scoring(options: Namespace) -> dict[str, Any]:
    """The keywords of `optrec.score`: `top`, `margin`, and those settings that were given."""
    from dataclasses import fields

    from optrec.scoring.settings import Settings

    settings = given(options, *(setting.name for setting in fields(Settings)))
    return given(options, "top", "margin") | {name: value for name, value in settings.items() if value is not None}


def add_search(parser: ArgumentParser) -> _ArgumentGroup:
    group = parser.add_argument_group("search")
    group.add_argument(
        "--solver", default="auto", help="auto (the default), native, highs, greedy, pulp[:NAME] or pyomo[:NAME]"
    )
    group.add_argument("--time-limit", type=float, metavar="SECONDS", help="then give the best answer so far")
    group.add_argument("--gap", type=share, metavar="G", help="stop within this share of the best: 0.01 or 1%%")
    group.add_argument("--threads", type=int, metavar="N", help="default: every core")
    return group


def search(options: Namespace) -> dict[str, Any]:
    """The keywords that say how to solve."""
    return given(options, "solver", "time_limit", "gap", "threads")


def pair(text: str, *, blank: bool = False) -> tuple[str, str]:
    """Splits NAME=VALUE. `blank` allows an empty value."""
    name, equals, value = text.partition("=")
    has_value = blank or value.strip()
    if not (name.strip() and equals and has_value):
        raise ArgumentTypeError(f"write NAME=VALUE, not {text!r}")
    return name.strip(), value.strip()


def share(text: str) -> float:
    """Reads a fraction or a percentage."""
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise ArgumentTypeError(f"write a share such as 0.01 or 1%, not {text!r}") from None


def bundled_path(name: str, known: dict[str, Path], kind: str) -> Path:
    """The path of a bundled model or instance. `kind` says which, for the message."""
    if name not in known:
        raise InputError(f"There is no bundled {kind} {name!r}. {suggest(name, known)}")
    return known[name]


def number_or_text(text: str) -> float | str:
    """A parameter's value: a number where the text is one, with true as 1 and false as 0."""
    if re.match(r"0\d", text):  # a code such as 007
        return text
    try:
        return float({"true": "1", "false": "0"}.get(text, text))
    except ValueError:
        return text
