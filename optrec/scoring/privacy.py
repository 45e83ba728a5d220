"""Which columns of the customer list may go into a scored folder. Any other may be personal, such as an e-mail."""

from contextlib import suppress

from optrec.core import bundled
from optrec.core.errors import InputError
from optrec.core.location import Location
from optrec.model.model import Model

_GROUPINGS = ("segment", "cohort", "tier", "store", "region", "country", "channel")


def usable_columns(own_model: Location) -> set[str]:
    """The usual groupings of customers, and the names in the bundled models and in the folder's own."""
    models = [Model.load(name) for name in bundled.models()]
    with suppress(InputError):  # there may be no such file yet, and `solve` says what is wrong with a broken one
        models.append(Model.load(own_model))
    return {*_GROUPINGS, *(name for model in models for name in model.names())}
