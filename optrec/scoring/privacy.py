"""Which columns of the customer list may go into a scored folder. Any other may be personal, such as an e-mail."""

from collections.abc import Sequence
from contextlib import suppress

import pyarrow as pa

from optrec.core import bundled
from optrec.core.errors import InputError, listed, suggest
from optrec.core.location import Location
from optrec.data.receipts.register import Register
from optrec.model.model import Model

_GROUPINGS = ("segment", "cohort", "tier", "store", "region", "country", "channel")


def without_personal_columns(
    users: pa.Table, register: Register, own_model: Location, used: Sequence[str], keep: Sequence[str], notes: list[str]
) -> pa.Table:
    """Keeps the columns that a model may need, those that the scorer `used`, and those to `keep`. Notes the rest."""
    for header in keep:
        if register.name_of(header) not in users.column_names:
            raise InputError(f"The users have no column {header!r} to keep. {suggest(header, users.column_names)}")
    wanted = {"user", *_columns_for_models(own_model), *map(register.name_of, [*used, *keep])}
    left_out = [name for name in users.column_names if name not in wanted]
    if left_out:
        notes.append(f"Left out of the users, as they may be personal: {listed(left_out)}. --keep keeps one.")
    return users.drop_columns(left_out)


def _columns_for_models(own_model: Location) -> set[str]:
    """The usual groupings of customers, and the names in the bundled models and in the folder's own."""
    models = [Model.load(name) for name in bundled.models()]
    with suppress(InputError):  # there may be no such file yet, and `solve` says what is wrong with a broken one
        models.append(Model.load(own_model))
    return {*_GROUPINGS, *(name for model in models for name in model.names())}
