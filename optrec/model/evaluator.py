"""Evaluates a model's expressions over an instance."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from optrec.core import decimals
from optrec.core.arrays import Floats, Ints
from optrec.core.errors import InputError
from optrec.data import ids
from optrec.model.expression import SUMMARIES, Call, Expression, Name, Node, as_text, is_condition, is_user, names_in
from optrec.model.model import Parameter
from optrec.model.scope import Column, Derived, Scope, Source, UnknownName, aligned, levels_of, total_by_item
from optrec.model.summaries import BY_ROW, combined, summarise
from optrec.program.fields import Field, Level, Rows, Sample

Array = NDArray[Any]
type Needed = Mapping[Level, Ints]
"""For some tables, the only rows whose cells must be filled. Any other empty cell is NaN."""
_where: Callable[..., Array] = np.where
_short = partial(decimals.rounded, digits=decimals.COMPUTED_DIGITS)

_ARITHMETIC: dict[str, Callable[..., Array]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": np.power,
    "negative": np.negative,
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "floor": lambda x: np.floor(_short(x)),
    "ceil": lambda x: np.ceil(_short(x)),
    "min": lambda *xs: reduce(np.minimum, xs),
    "max": lambda *xs: reduce(np.maximum, xs),
    "if": lambda test, then, otherwise: _where(test != 0, then, otherwise),
}
_DECIMAL: dict[str, Callable[..., Array]] = {"+": decimals.add, "-": lambda a, b: decimals.add(a, -b)}
"""In floats, 512.17 - 512.07 falls short of 0.10 even at 12 digits."""
_LOGIC: dict[str, Callable[..., Array]] = {
    "and": lambda *xs: reduce(np.logical_and, xs),
    "or": lambda *xs: reduce(np.logical_or, xs),
    "not": np.logical_not,
}
_COMPARISONS: dict[str, Callable[..., Array]] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}
_CHOOSING = ("negative", "abs", "min", "max", "if", "fill", "weight")
"""Operations that pass a number through with its digits intact."""


def value(expression: Expression, scope: Scope, rows: Rows) -> Field:
    """An expression's numbers, unrounded."""
    return _run(expression, Evaluator(scope, rows).number)


def amount(expression: Expression, scope: Scope, rows: Rows, needed: Needed | None = None) -> Field:
    """An expression's numbers as a limit sees them: rounded, if arithmetic made them."""
    return _run(expression, Evaluator(scope, rows, needed=needed).amount)


def operate(operation: str, *arguments: Array) -> Array:
    """One operation of the language, on plain numbers."""
    function = {**_ARITHMETIC, **_LOGIC, **_COMPARISONS}[operation]
    with np.errstate(all="ignore"):
        return np.asarray(function(*arguments), dtype=np.float64)


def truth(expression: Expression, scope: Scope, rows: Rows) -> Field:
    """Where an expression holds."""
    return _run(expression, Evaluator(scope, rows).truth)


def figure(name: str, scope: Scope, rows: Sample, *, blanks: bool = False) -> Floats:
    """Each row's price, cost, profit or score, as the model defines it. With `blanks`, an empty cell is NaN."""
    evaluator = Evaluator(scope, rows, blanks)
    defined = scope.model.figures.get(name)
    return rows.each(_run(defined, evaluator.amount) if defined else evaluator.read(scope.resolve(Name(name))))


def reads_scores(expression: Expression, scope: Scope) -> bool:
    """Whether an expression has a value only for pairs that are in the scores table."""

    def reads(part: Node | Source) -> bool:
        if isinstance(part, Name):
            return reads(scope.resolve(part))
        if isinstance(part, Call) and part.operation in SUMMARIES:
            return _run(expression.with_tree(part), Evaluator(scope, scope.candidates, True).number).level is Level.ROW
        if isinstance(part, Call):
            return part.operation not in ("total", "best") and any(map(reads, part.arguments))
        if isinstance(part, Derived):
            return reads(part.left) or reads(part.right)
        return isinstance(part, Column) and part.level is Level.ROW

    return reads(expression.tree)


def key_column(key: Expression, scope: Scope) -> Column:
    """The column that a limit groups by."""
    return _run(key, partial(Evaluator(scope, scope.candidates).key, name=key.text))


def _run[T](expression: Expression, evaluate: Callable[[Node], T]) -> T:
    try:
        with np.errstate(all="ignore"):
            return evaluate(expression.tree)
    except UnknownName as error:
        raise expression.fault(str(error)) from None


def _computed(node: Node) -> bool:
    if not isinstance(node, Call) or is_condition(node):
        return False
    return node.operation not in _CHOOSING or any(map(_computed, node.arguments))


def _positions(labels: pa.Array, known: pa.Array) -> Ints:
    """Where each label is among the known ones, or -1. The empty text is a label, as fill() can give it."""
    position = ids.find(labels, known)
    if len(empty := np.flatnonzero(ids.is_blank(known))):
        position[ids.is_blank(labels)] = empty[0]
    return position


def _share_of_highest(values: Array, highest: Array) -> Array:
    if (highest < 0).any():
        raise UnknownName(
            "it divides by a highest() that is below 0, which would put the worst first. "
            "To bring numbers on any scale within 0 to 1, write minmax(x, per=user)."
        )
    return np.asarray(values / highest)


@dataclass(frozen=True)
class Evaluator:
    """All data passes through `read`, `labels`, `apply`, `summary` and `best`, so a subclass can put the work off."""

    scope: Scope
    rows: Rows
    blanks: bool = False
    """Whether an empty cell is NaN, and not an error."""
    exact: bool = False
    """Whether sums and differences must be decimal even for every candidate, where that costs the most."""
    needed: Needed | None = None

    def read(self, source: Source) -> Field:
        if isinstance(source, Column) and self.needed and source.level in self.needed and not self.blanks:
            if source.level is not Level.USER or source.name not in self.scope.model.defaults:
                source.table.take(self.needed[source.level]).numbers(source.name)  # refuses an empty cell
            return self.scope.numbers(source, self.rows, blanks=True)
        if not isinstance(source, Derived):
            return self.scope.numbers(source, self.rows, blanks=self.blanks)
        return self.apply(_DECIMAL[source.operation], [self.read(source.left), self.read(source.right)])

    def labels(self, column: Column) -> tuple[Field, pa.Array]:
        codes, names = column.table.labels(column.name)
        return column.field(codes, self.rows), names

    def apply(self, function: Callable[..., Array], fields: list[Field]) -> Field:
        level, data = aligned(fields, self.rows)
        return Field(level, function(*data))

    def summary(self, call: Call) -> Field:
        """A statistic within groups. It is taken once, over all the rows, whichever are being evaluated."""
        scope = self.scope
        key = (call, self.blanks)
        if key not in scope.summaries:
            in_catalogue = is_in_catalogue(call, scope)
            scope.looks_across_users |= not (in_catalogue or call.per_user)
            whole = Evaluator(scope.catalogue() if in_catalogue else scope, scope.candidates, self.blanks)
            scope.summaries[key] = whole._summarised(call)
        level, data = scope.summaries[key]
        return Field(level, self.rows.narrow(data) if level is Level.ROW else data)

    def best(self, call: Call) -> Field:
        if call not in self.scope.bests:
            raise UnknownName("best() can stand in maximize and in limits, but not inside total() or another best().")
        return Field(Level.USER if self.scope.has_users else Level.CONSTANT, self.scope.bests[call])

    def key(self, node: Node, name: str = "key") -> Column:
        """A column to group by: one of a table's, or else the values of a definition, under this name."""
        if isinstance(node, Name):
            source = self.scope.resolve(node)
            if isinstance(source, Column):
                return source
            # A text parameter stands in for a column that a shop may lack, and makes one group.
            if not (isinstance(source, Parameter) and isinstance(source.value, str)):
                raise UnknownName(f"grouping needs a column of a table, and {str(node)!r} is not one.")
            name = node.name
        whole = Evaluator(self.scope, self.scope.candidates)
        (level, data), names = whole._labels(node) if self._is_text(node) else (whole.amount(node), None)
        level = Level.ITEM if level is Level.CONSTANT else level
        table = self.scope.table_at(level)
        data = np.broadcast_to(data, len(table))
        # Adding 0 turns -0 into 0.
        values = pa.array(data + 0.0, from_pandas=True) if names is None else names.take(pa.array(data, mask=data < 0))
        return Column(table.with_columns({name: values}), name, level)

    def groups(self, keys: list[Node]) -> tuple[Field, int]:
        """A code for each combination of these keys, or -1 where one is blank; and a number above all the codes."""
        codes = Field.constant(0)
        count = 1
        for key in keys:
            if is_user(key) and self.scope.has_users:
                size = len(self.scope.tables["users"])
                other = Field(Level.USER, np.arange(size))
            else:
                other, names = self.labels(self.key(key))
                size = len(names)
            if codes.level is Level.CONSTANT:
                codes, count = other, size
                continue
            level, (first, second) = aligned([codes, other], self.rows)
            data, count = combined(first, second, size)
            codes = Field(level, data)
        return codes, count

    def options(self, call: Call) -> list[float]:
        """The arguments of a summary after its first: the share of a quantile."""
        shares = [self.number(argument) for argument in call.arguments[1:]]
        if not all(share.level is Level.CONSTANT and 0 <= share.data[0] <= 1 for share in shares):
            raise UnknownName("the second argument of quantile() must be one number from 0 to 1.")
        return [float(share.data[0]) for share in shares]

    def number(self, node: Node) -> Field:
        return self.apply(lambda x: x.astype(np.float64), [self._any(node)]) if is_condition(node) else self._any(node)

    def amount(self, node: Node) -> Field:
        number = replace(self, exact=True).number(node)
        return self.apply(_short, [number]) if _computed(node) else number

    def truth(self, node: Node) -> Field:
        return self._any(node) if is_condition(node) else self.apply(lambda x: abs(x) > 0, [self.amount(node)])

    def _any(self, node: Node) -> Field:
        if isinstance(node, str):
            raise UnknownName(f"the text {node!r} can only be compared, with == or != or in.")
        if isinstance(node, float):
            return self.read(Parameter(node, ""))
        if isinstance(node, Name):
            return self.read(self.scope.resolve(node))
        operation, arguments = node.operation, node.arguments
        if operation == "/" and isinstance(arguments[1], Call) and arguments[1].operation == "highest":
            return self.apply(_share_of_highest, [self.number(argument) for argument in arguments])
        if operation in _ARITHMETIC:
            inner = replace(self, exact=True) if operation in ("floor", "ceil") else self
            fields = [inner.number(argument) for argument in arguments]
            levels = {field.level for field in fields} - {Level.CONSTANT}
            decimal = operation in _DECIMAL and (self.exact or (len(levels) < 2 and Level.ROW not in levels))
            return self.apply((_DECIMAL if decimal else _ARITHMETIC)[operation], fields)
        if operation in _LOGIC:
            return self.apply(_LOGIC[operation], [self.truth(argument) for argument in arguments])
        if operation in _COMPARISONS:
            return self._compare(operation, *arguments)
        if operation == "fill":
            gappy = replace(self, blanks=True).number(arguments[0])
            return self.apply(lambda x, y: _where(np.isnan(x), y, x), [gappy, self.number(arguments[1])])
        if operation in SUMMARIES:
            return self.summary(node)
        if operation == "best":
            return self.best(node)
        if operation == "picked":
            raise UnknownName("picked() can stand only in the value of a term, under [terms.NAME].")
        return {"scaled": self._scaled, "total": self._total, "weight": self.amount}[operation](arguments[0])

    def _summarised(self, call: Call) -> Field:
        """Over the items, the users or the candidates: the first of them that holds the numbers and the keys."""
        scope = self.scope
        values = self.amount(call.arguments[0])
        codes, count = self.groups(list(call.per))
        level = Level.ROW if call.per_user else aligned([values, codes], self.rows)[0] or Level.ITEM

        def each(field: Field) -> Array:
            data = self.rows.spread(field) if level is Level.ROW else field.data
            return np.broadcast_to(data, len(scope.table_at(level)))

        group = each(codes)
        if level is Level.ROW and scope.instance.excluded is not None:
            group = np.where(scope.instance.excluded, -1, group)
        found: Floats = summarise(call.operation, each(values), group, count, *self.options(call))
        return Field(level, found) if call.operation in BY_ROW else Field(codes.level, found[codes.data])

    def _compare(self, operation: str, left: Node, right: Node) -> Field:
        if operation in ("==", "!=") and (self._is_text(left) or self._is_text(right)):
            same = self._same_label(left, right)
            return same if operation == "==" else self.apply(np.logical_not, [same])
        sides = [replace(self, exact=True).number(side) for side in (left, right)]
        if _computed(left) or _computed(right):
            sides = [self.apply(_short, [side]) for side in sides]
        return self.apply(_COMPARISONS[operation], sides)

    def _is_text(self, node: Node) -> bool:
        if isinstance(node, Call):
            return node.operation == "fill" and any(map(self._is_text, node.arguments))
        source = self.scope.resolve(node) if isinstance(node, Name) else node
        if not isinstance(source, Column):
            return isinstance(source.value if isinstance(source, Parameter) else source, str)
        try:
            source.table.numbers(source.name, blanks=True)
        except InputError:
            return True
        return source.name in ("user", "item", "option")

    def _same_label(self, left: Node, right: Node) -> Field:
        """Equality of labels. A blank cell equals nothing."""
        first, first_names = self._labels(left)
        second, second_names = self._labels(right)
        position = _positions(second_names, first_names)
        if (position < 0).all() and (first.level or second.level):
            self.scope.note(f"{as_text(left)} never equals {as_text(right)}: is one of them misspelt?")
        translated = Field(second.level, np.append(position, -1)[second.data])
        return self.apply(lambda a, b: (a == b) & (a >= 0), [first, translated])

    def _labels(self, node: Node) -> tuple[Field, pa.Array]:
        if isinstance(node, Call) and node.operation == "fill":
            return self._filled_labels(*node.arguments)
        source = self.scope.resolve(node) if isinstance(node, Name) else node
        if isinstance(source, Column):
            return self.labels(source)
        label = source.value if isinstance(source, Parameter) else source
        if not isinstance(label, (str, float)):
            raise UnknownName("text cannot be compared with the result of a calculation.")
        return Field.constant(0), ids.text(pa.array([label]))

    def _filled_labels(self, gappy: Node, otherwise: Node) -> tuple[Field, pa.Array]:
        codes, names = self._labels(gappy)
        fillers, filler_names = self._labels(otherwise)
        position = _positions(filler_names, names)
        new = np.flatnonzero(position < 0)
        position[new] = len(names) + np.arange(len(new))
        translated = Field(fillers.level, np.append(position, -1)[fillers.data])
        filled = self.apply(lambda code, filler: _where(code < 0, filler, code), [codes, translated])
        return filled, pa.concat_arrays([ids.text(names), ids.text(filler_names).take(new)])

    def _scaled(self, node: Node) -> Field:
        """Divides by the largest magnitude in the items table, or over all candidates if it is not there."""
        scope = self.scope
        key = as_text(node)
        if key not in scope.divisors:
            catalogue = scope.catalogue()
            if not catalogue.has(node):
                catalogue = scope
                scope.looks_across_users = True
            data = Evaluator(catalogue, scope.candidates, blanks=self.blanks).number(node).data
            scope.divisors[key] = decimals.largest(data[np.isfinite(data)])
        return self.apply(np.divide, [self.number(node), Field.constant(scope.divisors[key] or 1.0)])

    def _total(self, node: Node) -> Field:
        """Sums over each item's rows in the scores table."""
        instance = self.scope.instance
        if "scores" not in instance.tables:
            raise UnknownName("total() sums over the scores table, and the instance has none.")
        self.scope.looks_across_users = True
        everyone = Scope(instance, replace(self.scope.model, candidates="scores"))
        of_items = [name for name in names_in(node) if Level.ITEM in levels_of(everyone.find(name))]
        if instance.first_option is not None and any(name.name != "item" for name in of_items):
            raise UnknownName(
                "where items have options, total() cannot use their columns. Move those out: price * total(score)."
            )
        numbers = everyone.candidates.each(Evaluator(everyone, everyone.candidates).number(node))
        return Field(Level.ITEM, total_by_item(instance, numbers))


def is_in_catalogue(call: Call, scope: Scope) -> bool:
    """Whether the items table holds all that it needs. A default is not enough if another table overrides it."""
    catalogue = scope.catalogue()
    defaults = (name for name in names_in(call) if isinstance(catalogue.find(name), Parameter))
    return catalogue.has(call) and all(isinstance(scope.find(name), Parameter) for name in defaults)
