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

    Attributes:
        status: Of the user's slate or, without a user, of all the picks.
        objective: The value of those picks, or None if there is no answer.
        findings: The answer in sentences, which is also what printing shows.
        picks: The user's slate, with the `loss` if each pick were left out, and what would come in `instead`.
        limits: Each rule, and its `cost`: what lifting it alone would gain.
        item: The `verdict` on the item that was asked about, and the `cost` of forcing it in or, if it is picked, out.
        changes: What would then come in and, with a negative `quantity`, go out.
        conflict: The fewest limits that leave the user unserved, or that rule the item out.
        remedies: For an unserved user, the least `change` to each rule that would serve them, and the `items` that
            they could then have.
        names: What to call the ids in `instead` and `items`.

    Example:
        >>> explanation = optrec.explain("picnic")
        >>> explanation.status
        'optimal'
        >>> "cost" in explanation.limits
        True
    """

    status: str
    objective: float | None
    findings: list[str]
    picks: pd.DataFrame = field(default_factory=pd.DataFrame)
    limits: pd.DataFrame = field(default_factory=pd.DataFrame)
    item: pd.DataFrame = field(default_factory=pd.DataFrame)
    changes: pd.DataFrame = field(default_factory=pd.DataFrame)
    conflict: list[str] = field(default_factory=list)
    remedies: pd.DataFrame = field(default_factory=pd.DataFrame)
    names: dict[str, str] = field(default_factory=dict)

    def text_tables(self) -> list[TextTable]:
        """The frames as text. When the question was about an item, those that answer it."""
        found = [presentation.changes(self.changes), presentation.remedies(self.remedies, self.names)]
        if self.item.empty:
            found += [presentation.slate(self.picks, self.names), presentation.limit_costs(self.limits)]
        return [text_table for text_table in found if text_table.rows]

    def __repr__(self) -> str:
        return "\n".join(self.findings)

    def _repr_html_(self) -> str:
        headline, *others = self.findings
        tables = self.text_tables()
        if others:
            tables.insert(0, TextTable.of_lines("", others))
        return notebook(headline, tables)
