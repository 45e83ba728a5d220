"""The frontier against separate solves, explanations, and the report's size and time.

python -m benchmarks.analysis GROCERY_FOLDER [--users N]
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import optrec
from benchmarks.harness import duration, environment, header, row, timed
from optrec import Instance, Model, synthetic
from optrec.analysis.explain import explain
from optrec.analysis.frontier import evenly, frontier
from optrec.analysis.pareto import pareto
from optrec.reporting.page import report

CASES = ("win-win", "ten-slots", "variety", "stock")
BETAS = evenly(0, 1, 11)


class Sweep(NamedTuple):
    case: str
    frontier_seconds: float
    solves_seconds: float
    agrees: bool
    """Whether every point has the objective of its separate solve."""


class Question(NamedTuple):
    case: str
    user_seconds: float
    total_seconds: float
    pareto_seconds: float
    pareto_slates: int


class Page(NamedTuple):
    case: str
    seconds: float
    size: int


def sweep(case: str, shop: Instance, model: Model, repeats: int) -> Sweep:
    frame, together = timed(lambda: frontier(shop, model), repeats)
    objectives, apart = timed(lambda: [optrec.solve(shop, model.set(beta=beta)).objective for beta in BETAS], repeats)
    return Sweep(case, together, apart, frame["objective"].tolist() == objectives)


def question(case: str, shop: Instance, model: Model, repeats: int) -> Question:
    """About the first user."""
    user = shop.tables["users"].cell("user", 0)
    slates, pareto_seconds = timed(lambda: pareto(shop, model, user=user), repeats)
    _, one = timed(lambda: explain(shop, model, user=user), repeats)
    _, everyone = timed(lambda: explain(shop, model), repeats)
    return Question(case, one, everyone, pareto_seconds, len(slates))


def page(case: str, shop: Instance, model: Model) -> Page:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "report.html")
        return Page(case, timed(lambda: report(shop, model, out=file))[1], file.stat().st_size)


def cases(folder: Path, users: int) -> Iterator[tuple[str, Instance, Model, int]]:
    """Each with how often to repeat it. The engine is loaded, and the columns are parsed, before any is timed."""
    grocery = optrec.read(folder)
    found = [(case, grocery, Model.load(folder / "cases" / f"{case}.toml")) for case in CASES]
    if users:
        found.append((f"synthetic, {users:,} users", synthetic.shop(users), Model.load("win-win", slots=10)))
    for case, shop, model in found:
        optrec.solve(shop, model)
        yield case, shop, model, 5 if shop is grocery and not model.shares_limits else 1


def measure(folder: Path, users: int = 100_000) -> list[tuple[Sweep, Question, Page]]:
    return [
        (sweep(case, shop, model, repeats), question(case, shop, model, repeats), page(case, shop, model))
        for case, shop, model, repeats in cases(folder, users)
    ]


def show(measured: list[tuple[Sweep, Question, Page]]) -> None:
    sweeps, questions, pages = zip(*measured, strict=True)
    header("case", "11-point frontier", "11 solves", "ratio", "same objectives")
    for case, together, apart, agrees in sweeps:
        row(case, duration(together), duration(apart), f"{together / apart:.2f}", "yes" if agrees else "no")
    header("case", "explain a user", "explain the limits", "a Pareto set", "report", "its size")
    for (case, one, everyone, walk, slates), (_, seconds, size) in zip(questions, pages, strict=True):
        pareto_set = f"{duration(walk)}, {slates} slates"
        row(case, duration(one), duration(everyone), pareto_set, duration(seconds), f"{size / 1000:.0f} kB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the grocery instance, with its cases")
    parser.add_argument("--users", type=int, default=100_000, help="of the synthetic shop; 0 leaves it out")
    options = parser.parse_args()
    environment()
    show(measure(options.folder, options.users))


if __name__ == "__main__":
    main()
