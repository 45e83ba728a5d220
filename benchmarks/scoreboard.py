"""A benchmark run on the terminal: each row as it is measured, and then the losses together."""

from benchmarks import write_up
from benchmarks.records import BenchmarkRun, Finding, Row, SuiteResult
from optrec.cli.terminal import new_console, plain, say, section
from optrec.core.location import Location


class Scoreboard:
    def __init__(self, run: BenchmarkRun) -> None:
        self._run = run
        self._console = new_console()
        self._current_suite = ""
        say(self._console, [run.machine, *(f"Missing: {line}" for line in run.missing)], headline=False)

    def show(self, chapter: SuiteResult, finding: Finding | None) -> None:
        if chapter.name != self._current_suite:
            self._current_suite = chapter.name
            self._line(f"{chapter.title} ({chapter.name})", "bold")
        if isinstance(finding, Row):
            figure = write_up.brief(finding, finding.ours)
            style = "red" if finding.lost else ""
            self._line(f"  {finding.case:<44} {figure:>10}  {write_up.verdict(finding)}", style)
        elif finding is None:
            skipped = chapter.skipped and f"Skipped. {chapter.skipped}"
            ending = [*write_up.summary(chapter), skipped, chapter.failure, f"It took {chapter.seconds:.0f} s.\n"]
            self._console.print("\n".join(f"  {line}" for line in ending if line), style="dim", soft_wrap=True)

    def close(self, out: Location) -> None:
        losses = [(chapter.name, row) for chapter in self._run.chapters for row in chapter.rows if row.lost]
        if losses:
            worst_first = sorted(losses, key=lambda loss: loss[1].lead)
            section(self._console, "Losses", [(name, row.case, write_up.verdict(row)) for name, row in worst_first])
        for problem in self._run.problems():
            self._line(f"Wrong: {problem}", "bold red")
        self._line(write_up.standing(self._run), "bold")
        self._line(f"Wrote results.md, results.json and {write_up.PLOT} to {out}.")

    def _line(self, text: str, style: str = "") -> None:
        self._console.print(plain(text), style=style or None, soft_wrap=True)
