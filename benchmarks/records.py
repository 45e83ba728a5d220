"""What a suite yields: rows in which optrec meets its peers, and the check that their answers agree."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.meter import Cost
from optrec.solving.result.text_table import TextTable


class ObjectiveAndBound(NamedTuple):
    """The answer to one problem. The two are equal once it is proven, and minus infinity if it is infeasible."""

    objective: float = -math.inf
    bound: float = math.inf


def answers(found: Iterable[ObjectiveAndBound] = (), problems: Any = None) -> pd.DataFrame:
    """A row for each problem, such as each user. Contestants give a problem the same number."""
    return pd.DataFrame(list(found), index=problems, columns=list(ObjectiveAndBound._fields), dtype=float)


def answers_in(outcomes: pd.DataFrame) -> pd.DataFrame:
    """From a table with optrec's status, objective and bound, such as a Result's outcomes."""
    objective = outcomes["objective"].astype(float).fillna(-np.inf)
    bound = outcomes["bound"].astype(float).fillna(np.inf)
    proven = outcomes["status"].isin(["optimal", "infeasible"])
    return pd.DataFrame({"objective": objective, "bound": bound.mask(proven, objective)}).reset_index(drop=True)


def whole(summary: dict[str, Any]) -> pd.DataFrame:
    """A result's summary, as the answer to one problem."""
    return answers_in(pd.DataFrame([summary]))


@dataclass(frozen=True, eq=False)
class Entry:
    """One contestant's part in a row."""

    name: str
    cost: Cost | None
    """A listed optimum has none."""
    answers: pd.DataFrame = field(default_factory=answers)
    rival: bool = True
    """Whether it can be the peer that the row's ratio is taken to. Greedy proves nothing, so it seldom can."""
    note: str = ""

    @classmethod
    def total(cls, parts: Sequence[Entry]) -> Entry:
        """One contestant over several problems: the sum of the times, and the largest memory."""
        costs = [part.cost for part in parts if part.cost]
        peak = max((cost.megabytes for cost in costs if cost.megabytes is not None), default=None)
        cost = Cost(sum(cost.seconds for cost in costs), peak) if costs else None
        return cls(parts[0].name, cost, pd.concat([part.answers for part in parts], ignore_index=True), parts[0].rival)

    @property
    def seconds(self) -> float:
        return float(self.cost.seconds) if self.cost else math.nan

    @property
    def proven(self) -> int:
        return int((self.answers["objective"] == self.answers["bound"]).sum())

    @property
    def gap(self) -> float:
        """What it certified, over all of its problems."""
        objective, bound = self.answers[self.answers["bound"] > -np.inf].sum()
        if len(self.answers) and self.proven == len(self.answers):
            return 0.0
        return float((bound - objective) / abs(objective)) if objective and math.isfinite(objective) else math.nan


@dataclass(frozen=True, eq=False)
class Row:
    case: str
    ours: Entry
    peers: Sequence[Entry] = ()
    note: str = ""
    by_objective: bool = False
    """Whether the better answer wins, and not the shorter time."""
    is_total: bool = False
    tolerance: tuple[float, float] = (1e-6, 1e-6)
    """Relative and absolute. Peers work to about a millionth."""

    @property
    def entries(self) -> list[Entry]:
        return [self.ours, *self.peers]

    def objective(self, entry: Entry) -> float:
        """The sum over the problems that every contestant was given."""
        given = [other.answers.index for other in self.entries if len(other.answers)]
        if entry.answers.empty:
            return math.nan
        found = entry.answers["objective"].loc[reduce(pd.Index.intersection, given)]
        return float(found[np.isfinite(found)].sum(min_count=1))

    def ratio(self, peer: Entry) -> float:
        """Above 1 where optrec is ahead."""
        if self.by_objective:
            return self.objective(self.ours) / (self.objective(peer) or math.nan)
        return peer.seconds / self.ours.seconds

    @property
    def rival(self) -> Entry | None:
        """The peer that did best."""
        rivals = (peer for peer in self.peers if peer.rival and math.isfinite(self.ratio(peer)))
        return min(rivals, key=self.ratio, default=None)

    @property
    def lead(self) -> float:
        """The ratio to the peer that did best."""
        rival = self.rival
        return self.ratio(rival) if rival else math.nan

    @property
    def lost(self) -> bool:
        return self.lead < 1 - 1e-9

    def disagreements(self) -> list[str]:
        found = []
        for peer in self.peers:
            found.append(contradiction(self.ours, peer, self.tolerance))
            found.append(contradiction(peer, self.ours, self.tolerance))
        return [f"{self.case}: {text}" for text in found if text]


def contradiction(finder: Entry, prover: Entry, tolerance: tuple[float, float]) -> str:
    """Says where one found more than the other proved possible. Two optima that differ are a case of this."""
    found, bound = finder.answers["objective"].align(prover.answers["bound"], join="inner")
    beyond = found[(found > bound) & ~np.isclose(found, bound, *tolerance)]
    if beyond.empty:
        return ""
    at = beyond.index[0]
    claim = "that there is no answer" if bound[at] == -np.inf else f"a bound of {bound[at]:.12g}"
    return f"{finder.name} found {found[at]:.12g} on problem {at}, where {prover.name} proved {claim}"


class Picture(NamedTuple):
    name: str
    figure: Figure


Finding = Row | TextTable | Picture


@dataclass(eq=False)
class SuiteResult:
    """What one suite has yielded so far."""

    name: str
    title: str
    method: str = ""
    findings: list[Finding] = field(default_factory=list)
    worst_first: bool = False
    yardstick: Sequence[str] = ()
    """The mean ratio is also given against the best of these peers, which does not depend on what else is installed."""
    seconds: float = 0.0
    skipped: str = ""
    failure: str = ""

    @property
    def rows(self) -> list[Row]:
        rows = [row for row in self.findings if isinstance(row, Row)]
        return sorted(rows, key=lambda row: np.nan_to_num(row.lead, nan=np.inf)) if self.worst_first else rows


@dataclass(eq=False)
class BenchmarkRun:
    command: str
    machine: str
    missing: list[str]
    chapters: list[SuiteResult] = field(default_factory=list)
    finished: bool = False

    def problems(self) -> list[str]:
        """The answers that disagree, and the suites that broke."""
        found = [(part, text) for part in self.chapters for row in part.rows for text in row.disagreements()]
        found += [(part, f"it failed with {part.failure}") for part in self.chapters if part.failure]
        return [f"{part.name}, {text}" for part, text in found]
