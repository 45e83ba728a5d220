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


def recorded(folder: Location, scores: Location, *, verify: bool) -> tuple[Chances | None, list[str]]:
    """What a folder's record says of its scores file, and any note for the user.

    With `verify`, the record counts only if the file is still the one that it describes.
    """
    record = _read(folder / RECORD)
    # Every release has recorded the purchases that it calibrated on, or the file whose scores it calibrated.
    chances = record.get("chances", "purchases" in record or "made_at" in record)
    horizon = record.get("horizon", record.get("settings", {}).get("horizon"))
    if not chances:
        return None, []
    digests = record.get("files")
    if digests is not None and (scores.name not in digests or (verify and digests[scores.name] != digest(scores))):
        advice = "If they still are, give --chances."
        return None, [f"{scores} has changed since it was scored, so its scores are not taken as chances. {advice}"]
    stated = Chances.stated(chances, horizon)
    return stated and Chances(stated.horizon, record.get("horizon_in_days", True)), []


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
