"""A module for each suite. Its docstring is the method, which the report quotes, and `rows` yields its findings.

A module may set `YARDSTICK` and `WORST_FIRST`, which `records.SuiteResult` explains. This list imports none of them.
"""

from typing import NamedTuple

RATINGS = "ratings.*"
"""What shows a folder to be a MovieLens set."""


class Suite(NamedTuple):
    title: str
    quick: bool = True
    """Whether it runs without --full."""


SUITES = {
    "earnings": Suite("What the default earns", quick=False),
    "slates": Suite("Slates"),
    "rules": Suite("Slates with further rules", quick=False),
    "budget": Suite("Slates with only a budget"),
    "shapes": Suite("Slates in shops of other shapes", quick=False),
    "realtime": Suite("Real time"),
    "knapsack": Suite("Product selection under one limit"),
    "jooken": Suite("Knapsacks built to be hard", quick=False),
    "mknap": Suite("Product selection under many limits", quick=False),
    "catalogue": Suite("A large catalogue"),
    "plans": Suite("Plans with many groups or big-M rows", quick=False),
    "buying": Suite("Buying from suppliers", quick=False),
    "shared": Suite("Shared limits"),
    "chains": Suite("Chains and campaigns", quick=False),
    "assignment": Suite("Generalised assignment", quick=False),
    "scale": Suite("Many users"),
    "threads": Suite("Threads"),
    "width": Suite("Width"),
    "adapters": Suite("Adapters"),
    "scoring-quality": Suite("Scoring", quick=False),
    "scoring-speed": Suite("Scoring speed"),
    "scoring-memory": Suite("Scoring memory", quick=False),
    "analysis": Suite("Frontier, explanations and report"),
    "reranking": Suite("The re-ranking experiment", quick=False),
    "startup": Suite("Start-up"),
}
