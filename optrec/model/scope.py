"""What each name in a model means for one instance: a parameter, a column, or derived from columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from optrec.core import decimals
from optrec.core.arrays import Floats
from optrec.core.errors import InputError, listed, suggest
from optrec.data import previous
from optrec.data.instance import Instance
from optrec.data.table import Table
from optrec.model.expression import Call, Name, Node, calls_in, names_in, parse
from optrec.model.limit import Limit
from optrec.model.model import POSITIONS, Model, Parameter
from optrec.program.fields import Candidates, Field, Level, Rows

PAIRS = "pairs"
"""The name of the limit that the rules of the pairs table imply, and of its kind."""
_LEVELS = {"scores": Level.ROW, "users": Level.USER, "items": Level.ITEM}
_DERIVED = {"profit": ("price", "-", "cost"), "cost": ("price", "-", "profit"), "price": ("cost", "+", "profit")}
_SUMMED_CHANCES = "These scores are chances for customers who shop, and not units. Score again to get the units sold."


@dataclass(frozen=True)
class Column:
    table: Table
    name: str
    level: Level

    def field(self, data: NDArray[Any], rows: Rows) -> Field:
        """Data that has one entry for each row of the column's table, as a field over `rows`."""
        return Field(self.level, rows.narrow(data) if self.level is Level.ROW else data)


@dataclass(frozen=True)
class Derived:
    """One of price, cost and profit, from the other two."""

    left: Source
    operation: str
    right: Source


Source = Parameter | Column | Derived
type Bests = dict[Call, Floats]
"""The value of each best(), by block."""


class UnknownName(InputError):
    """A name means nothing here. The evaluator adds the expression that it stands in."""


class Scope:
    """Binds a model to an instance, and gathers what the summary says of that."""

    def __init__(
        self, instance: Instance, model: Model, tables: dict[str, Table] | None = None, *, bests: Bests | None = None
    ) -> None:
        self.instance = instance
        self.model = model
        self.has_users = model.candidates == "scores"
        """False in product selection, which is one block of all the items."""
        self.notes: dict[str, int] = dict.fromkeys(instance.notes, 0)
        """Each with the number of users that it speaks of, as `{users}`, which adds up over partitions."""
        self.looks_across_users = False
        """Whether something evaluated so far depends on which users there are."""
        self.divisors: dict[str, float] = {}
        """What each scaled() divides by."""
        self.summaries: dict[tuple[Call, bool], Field] = {}
        """Each mean(), rank() and the like, with and without blanks allowed."""
        self.bests = dict(bests or {})
        """`optrec.solving.ideal_point` solves for those that are not given."""
        self.tables = tables or (instance.tables if self.has_users else {"items": _stock_items(instance, model)})
        if not self.has_users:
            if implied := [name for name in self.tables["items"].columns if name not in instance.tables["items"]]:
                self.note(f"The scores table gives each product's {listed(implied)}.")
                if instance.chances and instance.chances.if_shopping:
                    self.note(_SUMMED_CHANCES)
            self.candidates = Candidates(np.array([0, len(instance.tables["items"])]), None)
        elif "scores" in instance.tables:
            self.candidates = Candidates(instance.offsets, instance.item)
        else:
            raise InputError(
                f"The model {model.name} picks slates from a scores table, and the instance has none. "
                "Add scores.csv (user, item, score), or choose products with --model selection."
            )

    @classmethod
    def for_names(cls, instance: Instance, model: Model) -> Scope:
        """Only to ask what names mean, which needs none of the scores that are on disk."""
        return cls(instance if instance.stored is None else instance.with_scores(instance.stored.empty()), model)

    @property
    def has_scores(self) -> bool:
        """Whether the candidates have a `score` column."""
        return "score" in self.tables.get("scores", ())

    @property
    def option_column(self) -> Column | None:
        """What tells apart the candidates of one item and user, if anything does."""
        if not self.has_users:
            return None if self.instance.first_option is None else Column(self.tables["items"], "option", Level.ITEM)
        return Column(self.tables["scores"], "option", Level.ROW) if "option" in self.tables.get("scores", ()) else None

    @cached_property
    def limits(self) -> Mapping[str, Limit]:
        """The model's limits, and those that its `positions` and the pairs table imply."""
        implied = {}
        if self.model.positions:
            implied[POSITIONS] = self._implied(POSITIONS, "picks", len(self.model.positions))
        pairs = self.instance.item_pairs
        if pairs is not None and pairs.has_rules:
            if PAIRS in self.model.limits or PAIRS in self.model.terms:
                raise InputError(f"The rules of the pairs table are called {PAIRS}. Rename the model's own {PAIRS}.")
            implied[PAIRS] = self._implied(PAIRS, PAIRS, 0)
        return {**self.model.limits, **implied}

    def _implied(self, name: str, measure: str, most: int) -> Limit:
        """A limit on each slate, or on the selection."""
        per = (parse("user", name),) if self.has_users else ()
        return Limit(
            name=name, measure=measure, operand=parse(1, name), per=per, max=parse(most, name), structural=True
        )

    def note(self, text: str, users: int = 0) -> None:
        self.notes[text] = users

    def origin_of(self, column: Column) -> str:
        """Where a column came from. In product selection, the items table may have gained some from the scores."""
        if self.instance.previous is not None and column.name in previous.COLUMNS:
            return "the previous picks"
        if column.level is Level.ITEM and column.name not in self.instance.tables["items"]:
            return self.instance.tables["scores"].source
        return column.table.source

    def catalogue(self) -> Scope:
        """The scope in which names stand for the items table's columns, whatever the other tables hold."""
        return Scope(self.instance, self.model, {"items": self.tables["items"]})

    def table_at(self, level: Level) -> Table:
        """The table that has a row for each number of a field. For a constant, or if there is none, the items."""
        return self.tables.get({Level.USER: "users", Level.ROW: "scores"}.get(level, "items"), self.tables["items"])

    def has(self, node: Node) -> bool:
        """Whether all its names mean something here, with no solving."""
        return all(map(self.find, names_in(node))) and all(call.operation != "best" for call in calls_in(node))

    def find(self, name: Name) -> Source | None:
        """A setting, else a column, else a default, else what price, cost and profit imply."""
        if source := self._given(name):
            return source
        if name.name in _DERIVED:
            first, operation, second = _DERIVED[name.name]
            left = self._given(Name(first, name.table))
            right = self._given(Name(second, name.table))
            if left and right:
                return Derived(left, operation, right)
        return None

    def resolve(self, name: Name) -> Source:
        if source := self.find(name):
            return source
        if name.name == "score" and name.table in (None, "scores") and "scores" in self.tables:
            raise UnknownName(str(self.tables["scores"].missing("score")))
        tables = [table for role, table in self.tables.items() if name.table in (None, role)]
        known = [column for table in tables for column in table.columns] + list(self.model.defaults)
        close = suggest(name.name, known)
        if not self.has_users and any(name.name in table for table in self.instance.tables.values()):
            advice = "This model picks from the items table alone. Sum a scores column with total()."
        elif name.name in previous.COLUMNS:
            advice = f"Give earlier picks with --previous, or for a first run, give {name.name} = 0 under [parameters]."
        elif name.name in _DERIVED:
            others = listed(other for other in _DERIVED if other != name.name)
            advice = f"Add it, or both {others}, or map a header with --column {name.name}=HEADER."
        else:
            advice = f"Add the column, or give a value with --set {name.name}=VALUE."
        places = " or ".join(dict.fromkeys(table.source for table in tables)) or "the instance"
        raise UnknownName(
            f"{str(name)!r} is not a parameter, nor a column of {places}. "
            + (f"{close} " if close.endswith("?") else "")
            + advice
        )

    def numbers(self, source: Parameter | Column, rows: Rows, *, blanks: bool = False) -> Field:
        """The numbers that a name stands for. With `blanks`, an empty cell is NaN."""
        if isinstance(source, Parameter):
            if isinstance(source.value, str):
                raise UnknownName(f"the parameter's value {source.value!r} is text, where a number is needed.")
            return Field(Level.CONSTANT, decimals.rounded(np.array([source.value]), decimals.WRITTEN_DIGITS))
        default = self.model.defaults.get(source.name) if source.level is Level.USER else None
        if default is not None and isinstance(default.value, str):
            default = None
        data = source.table.numbers(source.name, blanks=blanks or default is not None)
        if default is not None and (blank := np.isnan(data)).any():
            data = np.where(blank, self.numbers(default, rows).data, data)
            self.note(
                f"{source.name} is empty for {{users}}, where the default {default.value:g} applies.", int(blank.sum())
            )
        return source.field(data, rows)

    def _given(self, name: Name) -> Parameter | Column | None:
        if name.table is None and name.name in self.model.settings:
            return self.model.settings[name.name]
        roles = [role for role in _LEVELS if name.table in (None, role) and name.name in self.tables.get(role, ())]
        if name.name in ("user", "item") and f"{name.name}s" in self.tables:
            roles = [f"{name.name}s"]
        if not roles:
            return None if name.table else self.model.defaults.get(name.name)
        if roles[0] == "scores" and len(roles) > 1:
            self.note(f"{name.name} comes from the scores table, in place of the one in {listed(roles[1:])}.")
        elif len(roles) > 1:
            raise UnknownName(f"{name.name!r} is a column of both users and items. Write users.{name} or items.{name}.")
        return Column(self.tables[roles[0]], name.name, _LEVELS[roles[0]])


def levels_of(source: Source | None) -> set[Level]:
    """Those of the columns that it comes from."""
    if isinstance(source, Derived):
        return levels_of(source.left) | levels_of(source.right)
    return {source.level} if isinstance(source, Column) else set()


def aligned(fields: list[Field], rows: Rows) -> tuple[Level, list[NDArray[Any]]]:
    """The fields' data at the coarsest level that they all fit."""
    levels = {field.level for field in fields} - {Level.CONSTANT}
    if len(levels) > 1:
        return Level.ROW, [rows.spread(field) for field in fields]
    return max(levels, default=Level.CONSTANT), [field.data for field in fields]


def _stock_items(instance: Instance, model: Model) -> Table:
    """The items table. A missing `demand` is the sum of an item's scores, and `reach` their mean over all users."""
    items = instance.tables["items"]
    scores = instance.tables.get("scores")
    missing: list[str] = [name for name in ("demand", "reach") if name in model.names() and name not in items]
    if scores is None or "score" not in scores or not missing:
        return items
    expected = total_by_item(instance, scores.numbers("score"))
    implied = {"demand": expected, "reach": expected / len(instance.tables["users"])}
    columns = {name: pa.array(decimals.rounded(implied[name], decimals.COMPUTED_DIGITS)) for name in missing}
    return items.with_columns(columns)


def total_by_item(instance: Instance, numbers: NDArray[Any]) -> NDArray[Any]:
    """Sums one number for each candidate over each item's users, leaving out the excluded pairs."""
    if instance.excluded is not None:
        numbers = np.where(instance.excluded, 0, numbers)
    rows = np.arange(len(instance.tables["items"]))
    return np.bincount(instance.item, numbers, len(rows))[instance.item_of(rows)]
