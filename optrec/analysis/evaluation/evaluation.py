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
    """How some policies compare on held-out receipts. A policy is plain top-k, a model or a table of picks."""

    metrics: pd.DataFrame
    """A row for each metric and policy: `value` and the paired `change` from the baseline, each with an interval."""
    exposure: pd.DataFrame
    """Each price band's `share` of the picks, by cohort and policy, with `low` and `high`."""
    users: pd.DataFrame
    """The metrics of each policy for each user."""
    picks: pd.DataFrame
    """The picks that were judged, and whether each was `bought`."""
    summary: dict[str, Any]
    instance: Instance | None
    """What the models were solved on."""
    inputs: tuple[Location, ...] = field(default=())

    @property
    def table(self) -> pd.DataFrame:
        """The values alone: a row for each metric, and a column for each policy."""
        wide = self.metrics.pivot(index="metric", columns="policy", values="value")
        return wide.reindex(index=self.metrics["metric"].unique(), columns=self.metrics["policy"].unique())

    @property
    def headline(self) -> str:
        summary = self.summary
        period = f" from {' to '.join(summary['held_out'])}" * bool(summary["held_out"])
        bought = f"{counted(summary['purchases'], 'purchase')} by {counted(summary['users'], 'user')}{period}"
        counting = "repeats included" if summary["repeats"] else "first purchases only (--repeats counts all)"
        return f"Slates of up to {summary['k']}, judged on {bought}, {counting} ({summary['seconds']:.2f} s)"

    def text_tables(self) -> list[TextTable]:
        """The cautions, the values, the chief intervals, the exposure and the notes, as text."""
        summary, table = self.summary, self.table
        found = [
            TextTable.of_lines("", summary["cautions"]),
            TextTable.of(
                "", [(name, *map(_figure, row)) for name, row in table.iterrows()], ("metric", *table.columns)
            ),
        ]
        if summary["resamples"]:
            shown = self.metrics[self.metrics["metric"].isin(_HEADLINE)]
            header = ("metric", "policy", "value", "interval", f"against {summary['baseline']}", "interval", "")
            title = f"{100 * summary['confidence']:g}% intervals, from {summary['resamples']:,} resamples of the users"
            intervals = [_with_intervals(row, summary["baseline"]) for _, row in shown.iterrows()]
            found.append(TextTable.of(title, intervals, header))
        cells = self.exposure.groupby(["cohort", "policy"], sort=False)["share"]
        rows = [(*map(str, key), *(f"{share:.1%}" for share in shares)) for key, shares in cells]
        bands, more = ("cohort", "policy", *self.exposure["band"].unique()), len(rows) - _MOST_ROWS
        found.append(TextTable.of("Share of the picks in each price band", rows[:_MOST_ROWS], bands, more=more))
        return [text_table for text_table in [*found, TextTable.of_lines("Notes", summary["notes"])] if text_table.rows]

    def write(self, folder: PathLike, format: str = "csv") -> None:
        """Writes `metrics`, `exposure`, `by_user` and `picks` as CSV or Parquet, and `summary.json`."""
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
    change, low, high = (_figure(row[key], "+") for key in ("change", "change_low", "change_high"))
    verdict = "higher" if row["change_low"] > 0 else "lower" if row["change_high"] < 0 else "unclear"
    return (*own, change, f"{low} to {high}", "same" if row["change_low"] == row["change_high"] == 0 else verdict)


def _figure(number: float, sign: str = "") -> str:
    return "none" if math.isnan(number) else f"{number:{sign},.{2 if abs(number) >= 100 else 4}f}"
