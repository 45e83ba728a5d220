"""What an instance knows of its scores: whether they are chances of a purchase, and within what time."""

import json
import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from optrec.core.digest import digest
from optrec.core.errors import InputError
from optrec.core.location import Location

RECORD = "scoring.json"
"""The file in an instance's folder that says how its scores were made."""
IF_SHOPPING = "if-shopping"
"""In place of `chances=True`, for chances that suppose that the user shops within the horizon."""


@dataclass(frozen=True)
class Chances:
    """States that each score is the chance that the user buys the item."""

    horizon: float | None = None
    """The time within which they buy it, if that is known."""
    in_days: bool = True
    """False if the receipts count time in a unit of their own, such as weeks."""
    if_shopping: bool = False
    """Whether it is the chance if the user shops at all in that time, as it is for scores from receipts."""
    shopping_share: float | None = None
    """The share of the users who did shop in the latest such time, if that is known."""

    @classmethod
    def stated(cls, chances: bool | str | None, horizon: float | None) -> Chances | None:
        """From the user's keywords. A horizon alone also says that the scores are chances."""
        if chances not in (None, True, False, IF_SHOPPING):
            raise InputError(
                f"chances is {chances!r}. Give True, False or {IF_SHOPPING!r}, and any days as the horizon."
            )
        if horizon is None:
            return cls(if_shopping=chances == IF_SHOPPING) if chances else None
        if chances is False:
            raise InputError("Only chances have a horizon. Leave it out, or say that the scores are chances.")
        if isinstance(horizon, bool) or not isinstance(horizon, numbers.Real) or not 0 < float(horizon) < math.inf:
            raise InputError(f"The horizon is {horizon!r}. Give a number of days above 0.")
        return cls(float(horizon), if_shopping=chances == IF_SHOPPING)

    def overridden_by(self, stated: Chances) -> Chances:
        if_shopping = self.if_shopping or stated.if_shopping
        if stated.horizon in (None, self.horizon):
            return replace(self, if_shopping=if_shopping)
        return replace(stated, if_shopping=if_shopping)

    @property
    def period(self) -> str:
        """Such as "28 days", or nothing if the horizon is not known."""
        if self.horizon is None:
            return ""
        unit = "day" if self.in_days else "period"
        plural = "" if self.horizon == 1 else "s"
        return f"{self.horizon:g} {unit}{plural}"

    @property
    def condition(self) -> str:
        """What an expected total is for, such as "in 28 days, if every customer shops (80% did lately)"."""
        parts = [f"in {self.period}"] if self.period else []
        if self.if_shopping:
            lately = "" if self.shopping_share is None else f" ({self.shopping_share:.0%} did lately)"
            parts.append(f"if every customer shops{lately}")
        return ", ".join(parts)

    def record(self) -> dict[str, Any]:
        """Its keys in scoring.json."""
        return {
            "chances": True,
            "horizon": self.horizon,
            "horizon_in_days": self.in_days,
            "shopping_share": self.shopping_share,
        }


def recorded(
    folder: Location, scores: Location, stated: Chances | None, *, verify: bool
) -> tuple[Chances | None, list[str]]:
    """What a folder's record says of its scores file, and any note for the user.

    What the user has `stated` stands, and the record fills in the rest. If they have stated nothing, the record counts
    only if the file is still the one that it describes; `verify` says whether to compare its digest.
    """
    record = _read(folder / RECORD)
    known = _chances_in(record)
    digests = record.get("files", {scores.name: None})
    if known is None:
        is_uncalibrated = stated is None and "settings" in record and scores.name in digests
        if is_uncalibrated:
            return None, ["The scores were not calibrated, so they rank but are no chances."]
        return stated, []
    is_described = scores.name in digests
    if stated is not None:
        return (known.overridden_by(stated) if is_described else stated), []
    recorded_digest = digests[scores.name] if verify and is_described else None
    if not is_described or (recorded_digest and recorded_digest != digest(scores)):
        advice = "If they still are, give --chances."
        return None, [f"{scores} has changed since it was scored, so its scores are not taken as chances. {advice}"]
    return known, []


def _chances_in(record: Mapping[str, Any]) -> Chances | None:
    # Older records have no "chances" key, but these keys show that the scores were calibrated on receipts.
    from_receipts = "purchases" in record or "made_at" in record
    chances = record.get("chances", from_receipts or "horizon" in record)
    if not chances:
        return None
    stated = Chances.stated(chances, record.get("horizon", record.get("settings", {}).get("horizon")))
    assert stated is not None
    in_days = record.get("horizon_in_days", True)
    return Chances(stated.horizon, in_days, from_receipts or stated.if_shopping, record.get("shopping_share"))


def _read(file: Location) -> Mapping[str, Any]:
    if not file.is_file():
        return {}
    try:
        record = json.loads(file.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{file} cannot be read ({error}). Mend it, or remove it.") from error
    kinds: dict[str, Any] = {"settings": dict, "files": dict, "shopping_share": float | int | None}
    if not isinstance(record, dict) or not all(isinstance(record[key], kinds[key]) for key in record.keys() & kinds):
        raise InputError(f'{file} should be like {{"chances": true, "horizon": 28}}. Mend it, or remove it.')
    return record
