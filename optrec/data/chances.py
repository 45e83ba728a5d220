"""What an instance knows of its scores: whether they are chances of a purchase, and within what time."""

import hashlib
import json
import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from optrec.data.location import Location
from optrec.errors import InputError

RECORD = "scoring.json"
"""The file in an instance's folder that says how its scores were made."""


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
    def stated(cls, chances: bool | None, horizon: float | None) -> "Chances | None":
        """From the user's keywords. A horizon alone also says that the scores are chances."""
        if chances not in (None, True, False):
            raise InputError(f"chances is {chances!r}. Give True or False, and any number of days as the horizon.")
        if horizon is None:
            return cls() if chances else None
        if chances is False:
            raise InputError("Only chances have a horizon. Leave it out, or say that the scores are chances.")
        if isinstance(horizon, bool) or not isinstance(horizon, numbers.Real) or not 0 < float(horizon) < math.inf:
            raise InputError(f"The horizon is {horizon!r}. Give a number of days above 0.")
        return cls(float(horizon))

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


def recorded(folder: Location, scores: Location, *, verify: bool) -> tuple[Chances | None, list[str]]:
    """What a folder's record says of its scores file, and any note for the user.

    With `verify`, the record counts only if the file is still the one that it describes.
    """
    record = _read(folder / RECORD)
    # Every release has recorded the purchases that it calibrated on, or the file whose scores it calibrated.
    from_receipts = "purchases" in record or "made_at" in record
    chances = record.get("chances", from_receipts)
    horizon = record.get("horizon", record.get("settings", {}).get("horizon"))
    if not chances:
        return None, []
    digests = record.get("files")
    if digests is not None and (scores.name not in digests or (verify and digests[scores.name] != digest(scores))):
        advice = "If they still are, give --chances."
        return None, [f"{scores} has changed since it was scored, so its scores are not taken as chances. {advice}"]
    stated = Chances.stated(chances, horizon)
    in_days = record.get("horizon_in_days", True)
    return stated and Chances(stated.horizon, in_days, from_receipts, record.get("shopping_share")), []


def digest(file: Location) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def _read(file: Location) -> Mapping[str, Any]:
    if not file.is_file():
        return {}
    try:
        record = json.loads(file.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{file} cannot be read ({error}). Mend it, or remove it.") from error
    if not isinstance(record, dict):
        raise InputError(f'{file} should be like {{"chances": true, "horizon": 28}}. Mend it, or remove it.')
    return record
