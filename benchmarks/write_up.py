"""A run in words: Markdown to read, and JSON to keep."""

import json
import math
import statistics
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

from benchmarks.records import BenchmarkRun, Entry, Picture, Row, SuiteResult
from optrec.core.errors import counted
from optrec.solving.result.figures import number
from optrec.solving.result.text_table import TextTable

PLOT = "results.png"
_METHOD = """
Unless a section says otherwise, everything runs on one thread; optrec's time is warm, from a built Instance
to a checked Result; and a peer's is solver time only, with no gap allowed. A ratio is the peer's time over optrec's,
and the last word on each row is against the peer that did best. Losses are in bold. Memory is how far the peak rose
during that contestant's turn, plus the peak of any program that it ran; optrec holds all the users at once, and a peer
one at a time. The objective is summed over the problems that every contestant was given.
The gap is what the contestant itself certified."""


def duration(seconds: float) -> str:
    if not math.isfinite(seconds):
        return ""
    if seconds < 1e-3:
        return f"{seconds * 1e6:.1f} µs"
    return f"{seconds * 1e3:.1f} ms" if seconds < 1 else f"{seconds:.2f} s"


def times(ratio: float) -> str:
    if not math.isfinite(ratio):
        return ""
    if ratio >= 10:
        return f"{ratio:,.0f}×"
    if ratio >= 2:
        return f"{ratio:.1f}×"
    return f"{ratio:.2f}×" if ratio >= 0.1 else f"{ratio:.4f}×"


def remark(text: str) -> TextTable:
    """A sentence for a suite's section."""
    return TextTable(text, [])


def verdict(row: Row) -> str:
    """Such as '240× faster than CP-SAT'."""
    if row.rival is None:
        return "no peer"
    if not row.by_objective:
        lead = f"{times(1 / row.lead)} slower" if row.lost else f"{times(row.lead)} faster"
        return f"{lead} than {row.rival.name}"
    if math.isclose(row.lead, 1):
        return f"level with {row.rival.name}"
    return f"{_percent(abs(row.lead - 1))} {'worse' if row.lost else 'better'} than {row.rival.name}"


def brief(row: Row, entry: Entry) -> str:
    """The figure that the row is judged by, and what is left unproven."""
    count = len(entry.answers)
    figure = number(row.objective(entry)) if row.by_objective else duration(entry.seconds)
    if entry.proven == count or (count == 1 and row.by_objective):
        return figure
    if count > 1:
        return f"{figure} ({entry.proven:,} of {count:,} proven)"
    return f"{figure} (gap {_percent(entry.gap)})" if math.isfinite(entry.gap) else f"{figure} (no proof)"


def summary(chapter: SuiteResult) -> Iterator[str]:
    """The geometric mean and the least of the ratios of time, if the rows have the same peers."""
    rows = [row for row in chapter.rows if row.rival and not row.by_objective and not row.is_total]
    if len(rows) < 3 or len({tuple(peer.name for peer in row.peers) for row in rows}) > 1:
        return
    ratios = {"the best peer in each row": [row.lead for row in rows]}
    if names := [peer.name for peer in rows[0].peers if peer.name in chapter.yardstick]:
        label = names[0] if len(names) == 1 else f"the faster of {' and '.join(names)}"
        ratios[label] = [min(row.ratio(peer) for peer in row.peers if peer.name in names) for row in rows]
    # If the yardstick is the best peer in every row, the two sentences would say the same, so only its own is kept.
    distinct = {tuple(found): label for label, found in ratios.items()}
    for found, label in distinct.items():
        yield f"Against {label}: geometric mean {times(statistics.geometric_mean(found))}, least {times(min(found))}."


def standing(run: BenchmarkRun) -> str:
    rows = [row for chapter in run.chapters for row in chapter.rows if row.rival and not row.is_total]
    sentences = []
    if rows:
        losses = sum(row.lost for row in rows)
        sentences.append(f"optrec is behind in {losses} of {counted(len(rows), 'row')} with a peer.")
        if not run.problems():
            sentences.append("No answer contradicts another's proof.")
    if not run.finished:
        sentences.append("The run was stopped before its end.")
    return " ".join(sentences) or "No row has a peer."


def markdown(run: BenchmarkRun) -> str:
    parts = ["# Benchmarks", _paragraph(f"`{run.command}` on {run.machine}."), _paragraph(_METHOD), standing(run)]
    parts += [f"**Wrong:** {problem}" for problem in run.problems()] + [f"Missing: {line}" for line in run.missing]
    parts += [f"![Each row's ratio]({PLOT})", *(part for chapter in run.chapters for part in _section(chapter))]
    return "\n\n".join(parts) + "\n"


def _section(chapter: SuiteResult) -> Iterator[str]:
    yield f"## {chapter.title}"
    remarks = [
        text_table.title for text_table in chapter.findings if isinstance(text_table, TextTable) and not text_table.rows
    ]
    yield _paragraph(" ".join([f"`--only {chapter.name}`.", chapter.method, *remarks]))
    if chapter.skipped:
        yield f"{'The rest was skipped' if chapter.findings else 'Skipped'}. {chapter.skipped}"
    if rows := chapter.rows:
        yield _overview(rows)
        if means := " ".join(summary(chapter)):
            yield _paragraph(means)
        yield f"<details><summary>Time, ratio, memory, objective and gap</summary>\n\n{_details(rows)}\n\n</details>"
    for finding in chapter.findings:
        if isinstance(finding, Picture):
            yield f"![{finding.name}]({finding.name}.png)"
        elif isinstance(finding, TextTable) and finding.rows:
            yield from (finding.title, _table(finding.names, finding.rows))


def _overview(rows: list[Row]) -> str:
    names = list(dict.fromkeys(entry.name for row in rows for entry in row.entries if entry.cost))
    lines = []
    for row in rows:
        cells = {entry.name: brief(row, entry) for entry in row.entries}
        outcome = f"**{verdict(row)}**" if row.lost else verdict(row)
        lines.append([row.case, *(cells.get(name, "") for name in names), outcome, row.note])
    return _table(["case", *names, "optrec is", "note"], lines)


def _details(rows: list[Row]) -> str:
    def line(row: Row, entry: Entry) -> list[str]:
        found = _figures(row, entry)
        memory = "" if found["megabytes"] is None else f"{found['megabytes']:,.1f} MB"
        objective = "" if found["objective"] is None else number(found["objective"])
        ratio = "" if entry is row.ours else times(entry.seconds / row.ours.seconds)
        case = row.case if entry is row.ours else ""
        return [case, entry.name, duration(entry.seconds), ratio, memory, objective, _percent(entry.gap), entry.note]

    header = ["case", "contestant", "time", "ratio", "peak memory", "objective", "gap", "note"]
    return _table(header, [line(row, entry) for row in rows for entry in row.entries])


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Without the columns that are empty."""
    columns = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    head, *body = (f"| {' | '.join(cells)} |" for cells in zip(*columns, strict=True))
    return "\n".join([head, "|" + "---|" * len(columns), *body])


def _paragraph(text: str) -> str:
    return textwrap.fill(" ".join(text.split()), 120, break_on_hyphens=False)


def _percent(share: float) -> str:
    """To two significant digits."""
    if not math.isfinite(share):
        return ""
    if share == 0:
        return "0"
    rounded = float(f"{100 * share:.2g}")
    return f"{number(rounded)}%"


def as_json(run: BenchmarkRun) -> str:
    head = {"command": run.command, "machine": run.machine, "finished": run.finished, "missing": run.missing}
    suites = {
        chapter.name: {
            "seconds": chapter.seconds,
            "skipped": chapter.skipped or None,
            "rows": [_record(row) for row in chapter.rows],
            "tables": [asdict(text_table) for text_table in chapter.findings if isinstance(text_table, TextTable)],
        }
        for chapter in run.chapters
    }
    return json.dumps(head | {"problems": run.problems(), "suites": suites}, indent=1, allow_nan=False) + "\n"


def _record(row: Row) -> dict[str, Any]:
    return {
        "case": row.case,
        "judged_by": "objective" if row.by_objective else "time",
        "rival": row.rival and row.rival.name,
        "ratio": _known(row.lead),
        "note": row.note,
        "contestants": {entry.name: _figures(row, entry) for entry in row.entries},
    }


def _figures(row: Row, entry: Entry) -> dict[str, Any]:
    return {
        "seconds": _known(entry.seconds),
        "ratio": _known(row.ratio(entry)),
        "megabytes": entry.cost and entry.cost.megabytes,
        "objective": _known(row.objective(entry)),
        "gap": _known(entry.gap),
        "problems": len(entry.answers),
        "proven": entry.proven,
        "note": entry.note,
    }


def _known(value: float) -> float | None:
    return value if math.isfinite(value) else None
