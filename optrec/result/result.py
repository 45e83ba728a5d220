"""What `solve` and `check` return."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from optrec.errors import counted
from optrec.result import files


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """An answer that has passed the independent check."""

    picks: pd.DataFrame
    """A row for each pick: `user`, `item`, `quantity`, `rank`, `value` and the columns that the model used."""
    outcomes: pd.DataFrame
    """A row for every user: `status`, `objective`, `bound`, `solver`, and the `reason` if they are unserved."""
    limits: pd.DataFrame
    """How much of each limit is used, and how often it binds."""
    summary: dict[str, Any]
    inputs: tuple[Path, ...] = field(default=())
    """The files that the instance was read from, which `write` will not replace."""

    @property
    def status(self) -> str:
        """`optimal`, `feasible`, `infeasible` or `unknown`."""
        return str(self.summary["status"])

    @property
    def objective(self) -> float | None:
        """The total over the served users, or None if there are none."""
        return self._number("objective")

    @property
    def bound(self) -> float | None:
        """No answer is worth more than this."""
        return self._number("bound")

    @property
    def gap(self) -> float | None:
        """How far the bound is above the objective, as a share of the objective."""
        return self._number("gap")

    def write(self, folder: str | os.PathLike[str], format: str = "csv") -> None:
        """Writes `picks`, `outcomes` and `limits` as CSV or Parquet, and `summary.json`."""
        tables = {"picks": self.picks, "outcomes": self.outcomes, "limits": self.limits}
        files.write(Path(folder), tables, self.summary, format, self.inputs)

    def __repr__(self) -> str:
        worth = "" if self.objective is None else f", objective {self.objective:,.10g}, gap {self.gap:.2%}"
        unserved = f", {self.summary['unserved']:,} unserved" * ("user" in self.outcomes)
        return f"Result({self.status}{worth}, {counted(len(self.picks), 'pick')}{unserved})"

    def _number(self, key: str) -> float | None:
        return None if self.summary[key] is None else float(self.summary[key])


@dataclass(frozen=True, eq=False, repr=False)
class Verdict:
    """What the check found in some picks. It is true if they keep every limit."""

    violations: pd.DataFrame
    """A row for each broken rule: `limit`, `user` and `problem`."""
    objective: float
    limits: pd.DataFrame
    unserved: int
    """The users who have no picks because they have no feasible slate."""

    @property
    def ok(self) -> bool:
        return self.violations.empty

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        found = "ok" if self.ok else counted(len(self.violations), "violation")
        return f"Verdict({found}, objective {self.objective:,.10g})"
