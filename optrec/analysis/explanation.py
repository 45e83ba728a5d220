"""What `explain` returns."""

from dataclasses import dataclass, field

import pandas as pd

from optrec.analysis import presentation
from optrec.solving.result.text_table import TextTable, notebook


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Frames, and the findings in words. A frame that the question did not call for is empty.

    Each cost is in units of the objective. It comes with the `least` and the `most` that it can be, and with whether
    it is `proven`.
    """

    status: str
    """Of the user's slate or, without a user, of all the picks."""
    objective: float | None
    findings: list[str]
    picks: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The user's slate, with the `loss` if each pick were left out, and what would come in `instead`."""
    limits: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Each rule, and its `cost`: what lifting it alone would gain."""
    item: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The `verdict` on the item that was asked about, and the `cost` of forcing it in or, if it is picked, out."""
    changes: pd.DataFrame = field(default_factory=pd.DataFrame)
    """What would then come in and, with a negative `quantity`, go out."""
    conflict: list[str] = field(default_factory=list)
    """The fewest limits that leave the user unserved, or that rule the item out."""
    remedies: pd.DataFrame = field(default_factory=pd.DataFrame)
    """For an unserved user, the least `change` to each rule that would serve them, and the `items` they could have."""
    names: dict[str, str] = field(default_factory=dict)
    """What to call the ids in `instead` and `items`."""

    def text_tables(self) -> list[TextTable]:
        """The frames as text. When the question was about an item, those that answer it."""
        found = [presentation.changes(self.changes), presentation.remedies(self.remedies, self.names)]
        if self.item.empty:
            found += [presentation.slate(self.picks, self.names), presentation.limit_costs(self.limits)]
        return [text_table for text_table in found if text_table.rows]

    def __repr__(self) -> str:
        return "\n".join(self.findings)

    def _repr_html_(self) -> str:
        rest = [TextTable.of_lines("", self.findings[1:])] * (len(self.findings) > 1)
        return notebook(self.findings[0], [*rest, *self.text_tables()])
