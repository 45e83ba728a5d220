"""Evaluates what an expression takes from the items once, and leaves the rest as a function of a request."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from optrec.model.evaluator import Array, Evaluator
from optrec.model.expression import Call, Name, is_user
from optrec.model.scope import Column, Source
from optrec.model.summaries import BY_ROW, summarise
from optrec.program.fields import Field, Level

Request = dict[str, Array]
"""The user's and the candidates' columns by name, and under ITEMS each candidate's item."""
ITEMS = " items"
Reader = Callable[[Request], Array]


class Unstaged(Exception):
    """The model needs something that only the batch pipeline does."""


def best_key(call: Call) -> str:
    """Where a request holds the value of a best(), once it has been solved for."""
    return f" {call}"


def reader(field: Field) -> Reader:
    """Gives a field's number for each of a request's candidates, or one for all of them."""
    data: Any = field.data
    if callable(data):
        return data  # type: ignore[no-any-return]
    if field.level is Level.ITEM:
        return lambda request: data[request[ITEMS]]
    return lambda _: data


def _applied(function: Callable[..., Array], first: Reader, *rest: Reader) -> Reader:
    """The usual numbers of arguments are spelt out, as unpacking would take as long as the arithmetic."""
    if not rest:
        return lambda request: function(first(request))
    if len(rest) == 1:
        second = rest[0]
        return lambda request: function(first(request), second(request))
    return lambda request: function(first(request), *(other(request) for other in rest))


class Staged(Evaluator):
    """Where the data of a field depends on the request, it is a Reader."""

    def read(self, source: Source) -> Field:
        if isinstance(source, Column) and source.level is not Level.ITEM:
            return Field(source.level, itemgetter(source.name))  # type: ignore[arg-type]
        return super().read(source)

    def apply(self, function: Callable[..., Array], fields: list[Field]) -> Field:
        if not any(callable(field.data) for field in fields):
            return super().apply(function, fields)
        levels = {field.level for field in fields} - {Level.CONSTANT}
        later: Any = _applied(function, *map(reader, fields))
        return Field(Level.USER if levels == {Level.USER} else Level.ROW, later)

    def labels(self, column: Column) -> tuple[Field, Any]:
        field, names = super().labels(column)
        if column.level is Level.USER and pa.types.is_large_string(names.type):
            return Field(Level.CONSTANT, field.data), names  # each text of the user's has a route of its own
        if column.level is not Level.ITEM:
            raise Unstaged
        return field, names

    def best(self, call: Call) -> Field:
        return Field(Level.USER, itemgetter(best_key(call)))  # type: ignore[arg-type]

    def summary(self, call: Call) -> Field:
        if not call.per_user:
            return super().summary(call)
        keys = [key for key in call.per if not is_user(key)]
        if not all(isinstance(key, Name) for key in keys):
            raise Unstaged
        values = reader(self.amount(call.arguments[0]))
        options = self.options(call)
        codes, count = self.groups(keys)
        groups = reader(codes)

        def later(request: Request) -> Array:
            blank = np.zeros(len(request[ITEMS]), dtype=np.int64)
            group = groups(request)
            found = summarise(call.operation, values(request) + blank, group + blank, count, *options)
            return found if call.operation in BY_ROW else found[group]

        return Field(Level.ROW if keys or call.operation in BY_ROW else Level.USER, later)  # type: ignore[arg-type]
