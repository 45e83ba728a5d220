"""What `solve` and `check` return."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from optrec.core.errors import counted
from optrec.core.location import Location, PathLike
from optrec.solving.result import saving, wording
from optrec.solving.result.text_table import notebook
from optrec.solving.result.totals import totals_by


class Result:
    """What `solve` returns: an answer that has passed the independent check. Its `picks` are what was chosen.

    Attributes:
        outcomes: A row for every user: `status`, `objective`, `bound`, `solver`, and the `reason` if they are unserved.
        limits: How much of each limit is used, how often it binds, and the shadow prices of those that are shared.
        summary: The totals, the settings and any notes, as in `summary.json`.
        preview: The picks or, if they were streamed to a folder, the first of them.
        inputs: The files that the instance was read from, which `write` will not replace.
        folder: Where `solve` wrote it, or None.

    Example:
        >>> result = optrec.solve("picnic")
        >>> result.status, result.gap
        ('optimal', 0.0)
        >>> len(result.picks) == result.summary["picks"]
        True
    """

    def __init__(
        self, picks: pd.DataFrame, outcomes: pd.DataFrame, limits: pd.DataFrame, summary: dict[str, Any]
    ) -> None:
        self.preview = picks
        self.outcomes = outcomes
        self.limits = limits
        self.summary = summary
        self.inputs: tuple[Location, ...] = ()
        self.folder: Location | None = None
        self._streamed: Location | None = None

    @cached_property
    def picks(self) -> pd.DataFrame:
        """A row for each pick: `user`, `item`, `quantity`, `rank`, `value` and the columns that the model used."""
        return self.preview if self._streamed is None else saving.read_picks(self._streamed, self.preview)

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

    def totals(self, by: str) -> pd.DataFrame:
        """Adds up the picks by one of their columns.

        Args:
            by: The column. If the model does not use it, carry it into the picks with `solve(..., keep=[by])`.

        Returns:
            A row for each value of the column, the most profitable first, with the `picks`, `units` and `value`, and
            such of `users`, `profit`, `revenue` and `cost` as are known.

        Example:
            >>> result = optrec.solve("shop", keep=["category"])
            >>> int(result.totals("category")["picks"].sum()) == len(result.picks)
            True
        """
        return totals_by(self.picks, by)

    def write(self, folder: PathLike, format: str = "csv") -> None:
        """Writes the tables `picks`, `outcomes` and `limits`, and `summary.json`.

        Args:
            folder: Where to write them. An earlier result there is replaced.
            format: `csv` or `parquet`.

        Example:
            >>> from pathlib import Path
            >>> optrec.solve("picnic").write("plan")
            >>> sorted(file.name for file in Path("plan").glob("*.csv"))
            ['limits.csv', 'outcomes.csv', 'picks.csv']
        """
        tables = {"picks": self.picks, "outcomes": self.outcomes, "limits": self.limits}
        saving.write_folder(folder, format, self.inputs, "a solve", tables, self.summary)

    def save(self, draft: saving.ResultDraft, *, parted: bool, interrupted: bool) -> None:
        """Finishes the draft that `solve` began. An interrupted result goes beside an earlier one, not over it."""
        picks = {} if parted else {"picks": self.picks}
        draft.finish(picks | {"outcomes": self.outcomes, "limits": self.limits}, self.summary)
        if interrupted and saving.result_files(draft.folder):
            self.folder = draft.folder / "interrupted"
            draft.publish_in(self.folder)
        else:
            self.folder = draft.folder
            draft.publish()
        self._streamed = self.folder.resolve() / f"picks.{draft.format}" if parted else None

    def __repr__(self) -> str:
        objective = "" if self.objective is None else f", objective {self.objective:,.10g}, gap {self.gap:.2%}"
        unserved = f", {self.summary['unserved']:,} unserved" if "user" in self.outcomes else ""
        return f"Result({self.status}{objective}, {counted(self.summary['picks'], 'pick')}{unserved})"

    def _repr_html_(self) -> str:
        return notebook(self.status.capitalize() + wording.headline(self), wording.text_tables(self))

    def _number(self, key: str) -> float | None:
        return None if self.summary[key] is None else float(self.summary[key])


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a solve.

    Attributes:
        result: The best answer so far, which has passed the check like any other.

    Example:
        >>> try:
        ...     result = optrec.solve("picnic")
        ... except optrec.Interrupted as stopped:
        ...     result = stopped.result
    """

    def __init__(self, result: Result) -> None:
        super().__init__(repr(result))
        self.result = result


@dataclass(frozen=True, eq=False, repr=False)
class Verdict:
    """What `check` found in some picks. It is true if they keep every limit.

    Attributes:
        violations: A row for each broken rule: `limit`, `user` and `problem`.
        objective: What the picks are worth.
        limits: How much of each limit they use.
        unserved: How many users have no picks because they have no feasible slate.

    Example:
        >>> picks = optrec.solve("picnic").picks
        >>> verdict = optrec.check("picnic", picks=picks)
        >>> verdict.ok, len(verdict.violations)
        (True, 0)
    """

    violations: pd.DataFrame
    objective: float
    limits: pd.DataFrame
    unserved: int

    @property
    def ok(self) -> bool:
        """Whether the picks keep every limit."""
        return self.violations.empty

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        found = "ok" if self.ok else counted(len(self.violations), "violation")
        return f"Verdict({found}, objective {self.objective:,.10g})"

    def _repr_html_(self) -> str:
        words, text_tables = wording.verdict(self, "the model")
        return notebook(("Passed" if self.ok else "Failed") + words, text_tables)
