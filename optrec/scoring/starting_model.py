"""The model that `score` gives a shop, which needs no more than is known of it."""

import tomllib
from dataclasses import dataclass
from typing import Any

from optrec.model.model import Model

SLOTS = 10


@dataclass(frozen=True)
class StartingModel:
    has_profit: bool
    has_budget: bool
    """Whether every item has a price, and every user a budget."""
    beta: float | None = None
    """None leaves the bundled default."""

    @property
    def text(self) -> str:
        """As model.toml."""
        lines = [
            "# Edit this freely: `optrec score` then keeps it. `optrec models` lists the models that it could extend.",
            'extends = "balanced"',
        ]
        if not self.has_profit:
            lines += ['maximize = "score"   # no profit is known', "require = []"]
        if not self.has_budget:
            lines.append("limits.budget = false   # there are no prices to spend it on")
        lines += ["", "[parameters]", f"slots = {SLOTS}"]
        if self.beta is not None:
            lines.append(f"beta = {self.beta:g}   # 0 is the most purchases, and 1 the most expected profit")
        return "\n".join(lines) + "\n"

    @property
    def keys(self) -> dict[str, Any]:
        return tomllib.loads(self.text)

    def load(self) -> Model:
        return Model.define(**self.keys)
