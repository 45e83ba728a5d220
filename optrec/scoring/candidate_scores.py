"""The rows of an instance's scores table, from a Scorer or from another recommender."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from optrec.core.arrays import Bools, Ints, descending, places
from optrec.core.errors import counted
from optrec.data.receipts.receipts import Receipts
from optrec.data.table import Table
from optrec.scoring import holdout, outside_scores
from optrec.scoring.beta import sampled_users
from optrec.scoring.scorer import ScoreBatch, Scorer, checked_top

_SCORE_DECIMALS = 7


@dataclass(frozen=True, eq=False, kw_only=True)
class CandidateScores:
    """They may not fit in memory, so they are made as they are read, and can be read only once."""

    batches: Iterator[ScoreBatch]
    most_rows: int
    sample_users: Ints
    """The positions of the users on whom beta is chosen."""
    calibrated: bool
    horizon: float | None
    facts: dict[str, Any]
    """How they were made, for scoring.json."""
    notes: list[str]
    grouping_columns: tuple[str, ...] = ()
    """The columns by which the scorer grouped users or items. The instance keeps them."""
    _sample: list[pa.Table] = field(default_factory=list, init=False)

    def read(self) -> Iterator[pa.Table]:
        """Every row, in order of user. The rows of the sample are put aside on the way."""
        for table, user in self.batches:
            self._sample.append(table.filter(np.isin(user, self.sample_users)))
            yield table

    def sample(self) -> pa.Table:
        """The rows of the `sample_users`. Call it after `read` has finished."""
        return pa.concat_tables(self._sample)


def from_scorer(scorer: Scorer, receipts: Receipts, offered: Bools, top: int) -> CandidateScores:
    """Fits the scorer, unless it is fitted already."""
    top = checked_top(top)
    notes = []
    if scorer.is_fitted:
        notes.append("The scorer was fitted before. It takes in these receipts, but learns no item from them.")
        scorer = scorer.knowing(receipts)
    else:
        scorer.fit(receipts)
    settings = scorer.fitted.settings
    if settings.calibrate and not scorer.calibrated:
        notes.append("The receipts are too few to calibrate on, so the scores rank but are no probabilities.")

    users = receipts.users.ids
    items = receipts.items.ids.filter(offered)
    squash = not (scorer.calibrated or scorer.fitted.method.gives_shares)
    grouping_columns = (*settings.user_groups, *settings.item_groups)
    if settings.variants:
        grouping_columns += (settings.variants,)
    return CandidateScores(
        batches=(_rounded(batch, squash=squash) for batch in scorer.batches(users, top, among=items)),
        most_rows=len(users) * min(top, len(items)),
        sample_users=sampled_users(len(users)),
        calibrated=scorer.calibrated,
        horizon=settings.horizon,
        facts={"settings": asdict(settings), **scorer.fitted.trial},
        notes=notes,
        grouping_columns=grouping_columns,
    )


def from_outside(
    table: Table, made_at: Any, receipts: Receipts, offered: Bools, top: int, *, repeats: bool
) -> CandidateScores:
    """Another recommender's scores, calibrated on the receipts since they were made."""
    top = checked_top(top)
    later = receipts.only(~receipts.before(made_at))
    calibration = outside_scores.calibrate(table, later)
    probability = calibration(table.numbers("score"))

    user, item = outside_scores.positions(table, receipts)
    usable = (user >= 0) & np.append(offered, False)[item]
    notes = []
    if skipped := int((~usable).sum()):
        notes.append(f"Skipped {counted(skipped, 'score')} of an unknown user, or an item not on offer.")
    if unscored := len(receipts.users) - len(np.unique(user[usable])):
        notes.append(f"{table.source} has no scores for {counted(unscored, 'user')}, who will get no slate.")
    if not repeats:
        usable &= ~outside_scores.were_bought(user, item, receipts)

    # Each user's best rows, with ties going to the earlier item.
    rows = np.flatnonzero(usable)
    rows = rows[np.argsort(item[rows], kind="stable")]
    rows = rows[descending(probability[rows], user[rows])]
    rows = rows[places(user[rows]) <= top]
    columns = {
        "user": receipts.users.ids.take(user[rows]),
        "item": receipts.items.ids.take(item[rows]),
        "score": probability[rows],
    }
    scored_users = np.unique(user[rows])
    return CandidateScores(
        batches=iter([_rounded(ScoreBatch(pa.table(columns), user[rows]), squash=False)]),
        most_rows=len(rows),
        sample_users=scored_users[sampled_users(len(scored_users))],
        calibrated=True,
        horizon=holdout.span(later),
        facts={"scores": Path(table.source).name, "made_at": str(made_at)},
        notes=notes,
    )


def _rounded(batch: ScoreBatch, *, squash: bool) -> ScoreBatch:
    """`squash` first maps scores of any size into 0 to 1, in the same order."""
    scores = batch.table["score"].to_numpy()
    if squash:
        scores = scores / (1 + scores)
    position = batch.table.column_names.index("score")
    return batch._replace(table=batch.table.set_column(position, "score", pa.array(scores.round(_SCORE_DECIMALS))))
