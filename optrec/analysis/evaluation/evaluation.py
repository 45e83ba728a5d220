"""What `evaluate` returns."""

import math
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from optrec.core.errors import counted
from optrec.core.location import Location
from optrec.data.files import PathLike
from optrec.data.instance import Instance
from optrec.solving.result import saving
from optrec.solving.result.text_table import TextTable, notebook

_HEADLINE = ("precision", "recall", "ndcg", "realised_profit", "gmv")
"""The metrics whose intervals are shown. The files have them all."""
_MOST_ROWS = 40
CAVEAT = (
    "These are offline figures, and no A/B test. The customers never saw these slates, so a hit is something that "
    "they bought anyway, under whatever the shop showed them then. Use this to choose what to test live."
)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """How some policies compare on held-out receipts. A policy is plain top-k, a model or a table of picks.

    Attributes:
        metrics: A row for each metric and policy: `value`, and the paired `change` from the baseline, each with an
            interval.
        exposure: Each price band's `share` of the picks, by cohort and policy, with `low` and `high`.
        users: The metrics of each policy for each user.
        picks: The picks that were judged, and whether each was `bought`.
        summary: What was judged and how, with any `cautions` and `notes`.
        instance: What the models were solved on.
        inputs: The files that were read, which `write` will not replace.

    Example:
        >>> import pandas as pd
        >>> later = pd.DataFrame({"user": ["ann", "bob"], "item": ["tea", "jam"]})
        >>> picks = pd.DataFrame({"user": ["ann", "bob"], "item": ["tea", "tea"]})
        >>> evaluation = optrec.evaluate(later, picks=picks, held_out=True, resamples=0)
        >>> float(evaluation.table.loc["precision", "picks"])
        0.5
    """

    metrics: pd.DataFrame
    exposure: pd.DataFrame
    users: pd.DataFrame
    picks: pd.DataFrame
    summary: dict[str, Any]
    instance: Instance | None
    inputs: tuple[Location, ...] = field(default=())

    @property
    def table(self) -> pd.DataFrame:
        """The values alone: a row for each metric, and a column for each policy."""
        wide = self.metrics.pivot(index="metric", columns="policy", values="value")
        return wide.reindex(index=self.metrics["metric"].unique(), columns=self.metrics["policy"].unique())

    @property
    def headline(self) -> str:
        """One line on what was judged."""
        summary = self.summary
        period = f" from {' to '.join(summary['held_out'])}" if summary["held_out"] else ""
        bought = f"{counted(summary['purchases'], 'purchase')} by {counted(summary['users'], 'user')}{period}"
        counting = "repeats included" if summary["repeats"] else "first purchases only (--repeats counts all)"
        return f"Slates of up to {summary['k']}, judged on {bought}, {counting} ({summary['seconds']:.2f} s)"

    def text_tables(self) -> list[TextTable]:
        """The cautions, the values, the chief intervals, the exposure and the notes, as text."""
        tables = [
            TextTable.of_lines("", self.summary["cautions"]),
            self._values_table(),
            self._intervals_table(),
            self._exposure_table(),
            TextTable.of_lines("Notes", self.summary["notes"]),
        ]
        return [table for table in tables if table.rows]

    def _values_table(self) -> TextTable:
        table = self.table
        rows = [(name, *map(_figure, row)) for name, row in table.iterrows()]
        return TextTable.of("", rows, ("metric", *table.columns))

    def _intervals_table(self) -> TextTable:
        summary = self.summary
        if not summary["resamples"]:
            return TextTable("", [])
        shown = self.metrics[self.metrics["metric"].isin(_HEADLINE)]
        header = ("metric", "policy", "value", "interval", f"against {summary['baseline']}", "interval", "")
        title = f"{100 * summary['confidence']:g}% intervals, from {summary['resamples']:,} resamples of the users"
        rows = [_with_intervals(row, summary["baseline"]) for _, row in shown.iterrows()]
        return TextTable.of(title, rows, header)

    def _exposure_table(self) -> TextTable:
        cells = self.exposure.groupby(["cohort", "policy"], sort=False)["share"]
        rows = [(*map(str, key), *(f"{share:.1%}" for share in shares)) for key, shares in cells]
        header = ("cohort", "policy", *self.exposure["band"].unique())
        more = len(rows) - _MOST_ROWS
        return TextTable.of("Share of the picks in each price band", rows[:_MOST_ROWS], header, more=more)

    def write(self, folder: PathLike, format: str = "csv") -> None:
        """Writes the tables `metrics`, `exposure`, `by_user` and `picks`, and `summary.json`.

        Args:
            folder: Where to write them. An earlier evaluation there is replaced.
            format: `csv` or `parquet`.

        Example:
            >>> import pandas as pd
            >>> later = pd.DataFrame({"user": ["ann", "bob"], "item": ["tea", "jam"]})
            >>> optrec.evaluate(later, picks=later, held_out=True, resamples=0).write("judged")
            >>> pd.read_csv("judged/picks.csv")["bought"].tolist()
            [True, True]
        """
        tables = {"metrics": self.metrics, "exposure": self.exposure, "by_user": self.users, "picks": self.picks}
        saving.write_folder(folder, format, self.inputs, "an evaluation", tables, self.summary)

    def __repr__(self) -> str:
        return "\n".join([self.headline, *self.summary["cautions"], str(self.table.round(4)), CAVEAT])

    def _repr_html_(self) -> str:
        return notebook(self.headline, [*self.text_tables(), TextTable.of_lines("", [CAVEAT])])


def _with_intervals(row: pd.Series[Any], baseline: str) -> tuple[str, ...]:
    own = (row["metric"], row["policy"], _figure(row["value"]), f"{_figure(row['low'])} to {_figure(row['high'])}")
    if row["policy"] == baseline:
        return (*own, "", "", "")
    interval = f"{_figure(row['change_low'], '+')} to {_figure(row['change_high'], '+')}"
    return (*own, _figure(row["change"], "+"), interval, _verdict(row["change_low"], row["change_high"]))


def _verdict(low: float, high: float) -> str:
    """What the interval of a change shows."""
    if low == high == 0:
        return "same"
    if low > 0:
        return "higher"
    return "lower" if high < 0 else "unclear"


def _figure(number: float, sign: str = "") -> str:
    if math.isnan(number):
        return "none"
    places = 2 if abs(number) >= 100 else 4
    return f"{number:{sign},.{places}f}"
