"""What the terminal shows of a result, a verdict and the bundled models.

The wording is imported where it is used, as listing the models should not wait for pandas.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from rich.text import Text

from optrec.cli.terminal import draw, new_console, plain, section

if TYPE_CHECKING:
    from optrec import Instance, Model, Result, Verdict

_STYLES = {
    "optimal": "bold green",
    "feasible": "bold yellow",
    "infeasible": "bold red",
    "unknown": "bold red",
}


def result(result: Result, instance: Instance, by: Sequence[str] = ()) -> None:
    from optrec.solving.result import product_labels, wording
    from optrec.solving.result.totals import totals_table

    console = new_console()
    status = (result.status.capitalize(), _STYLES[result.status])
    console.print(Text.assemble(status, plain(wording.headline(result))))
    draw(console, *wording.text_tables(result, lambda picks: product_labels.named(picks, instance)))
    if by and result.summary["picks"]:
        draw(console, *(totals_table(result.totals(column), most=40) for column in by))
    if result.folder:
        console.print(plain(f"Wrote picks, outcomes, limits and summary to {result.folder}"), style="dim")
    elif result.objective is not None:
        console.print("Add --out DIR to save every pick.", style="dim")


def verdict(verdict: Verdict, model: Model) -> None:
    from optrec.solving.result import wording

    words, text_tables = wording.verdict(verdict, model.name)
    outcome = ("Passed", "bold green") if verdict.ok else ("Failed", "bold red")
    console = new_console()
    console.print(Text.assemble(outcome, plain(words)))
    draw(console, *text_tables)


def catalogue(models: Mapping[str, str]) -> None:
    console = new_console()
    section(console, "Bundled models", models.items())
    console.print("Read one with `optrec models NAME`. Use one with `--model NAME`.", style="dim")
