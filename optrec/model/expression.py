"""Parses an expression into a small tree of numbers, text, names and operations."""

import ast
import math
import re
import reprlib
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import date, time
from itertools import islice

from optrec.core.errors import InputError, listed, suggest

MAX_LENGTH = 10_000
MAX_DEPTH = 100
MAX_TERMS = 20_000
"""Names, numbers and operations, with definitions and `x in [a, b]` written out."""
MAX_AGGREGATES = 4
"""How deep scaled() and total() may nest. Each pair of them doubles the work."""
MAX_NUMBER = 1e100
TABLES = ("items", "users", "scores")
SUMMARIES = ("highest", "lowest", "mean", "minmax", "quantile", "rank", "std", "sum", "zscore")
"""The functions that look at a group of rows, and take `per=`."""
MAX_PER = 10
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
FUNCTIONS = dict.fromkeys(SUMMARIES, (1, 1)) | {
    "abs": (1, 1),
    "best": (1, 1),
    "ceil": (1, 1),
    "exp": (1, 1),
    "fill": (2, 2),
    "floor": (1, 1),
    "if": (3, 3),
    "log": (1, 1),
    "max": (2, 20),
    "min": (2, 20),
    "picked": (1, 1),
    "quantile": (2, 2),
    "scaled": (1, 1),
    "sqrt": (1, 1),
    "total": (1, 1),
}
"""The least and the most arguments of each function."""

_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.Pow: "**",
    ast.USub: "negative",
    ast.Not: "not",
    ast.And: "and",
    ast.Or: "or",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}
_CONSTANTS = {"inf": math.inf, "true": 1.0, "false": 0.0}
_TOKEN = re.compile(r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|(?<!\w)(?<!\d\.)([^\W\d]\w*)|(\s+)|(#)""")


@dataclass(frozen=True)
class Name:
    """A parameter or a column, which may name its table."""

    name: str
    table: str | None = None

    def __str__(self) -> str:
        return f"{self.table}.{self.name}" if self.table else self.name


@dataclass(frozen=True)
class Call:
    """An operator or a function, applied."""

    operation: str
    arguments: tuple[Node, ...]
    per: tuple[Node, ...] = ()
    """What a summary groups by."""

    @property
    def parts(self) -> tuple[Node, ...]:
        return self.arguments + self.per

    @property
    def per_user(self) -> bool:
        return any(map(is_user, self.per))


Node = float | str | Name | Call


@dataclass(frozen=True)
class Expression:
    text: str
    tree: Node = field(repr=False)
    origin: str = field(repr=False, compare=False)
    """The file and key that it stands in, for messages."""
    written: Node = field(repr=False, compare=False)
    """The tree before the model's definitions were written out in it."""

    def with_tree(self, tree: Node) -> Expression:
        """Another tree under the same text, in which any definitions are already written out."""
        return replace(self, tree=tree, written=tree)

    def names(self) -> Iterator[Name]:
        return names_in(self.tree)

    def calls(self, operation: str) -> list[Call]:
        return [call for call in calls_in(self.tree) if call.operation == operation]

    def terms(self) -> int:
        return sum(1 for _ in islice(_walk(self.tree), MAX_TERMS + 1))

    def fault(self, problem: str) -> InputError:
        return _fault(self.origin, self.text, problem)


def names_in(node: Node) -> Iterator[Name]:
    return (part for part in _walk(node) if isinstance(part, Name))


def calls_in(node: Node) -> Iterator[Call]:
    return (part for part in _walk(node) if isinstance(part, Call))


def is_condition(node: Node) -> bool:
    """Whether it is true or false: a comparison, or several joined by and, or and not."""
    return isinstance(node, Call) and node.operation in (*COMPARISONS, "and", "or", "not")


def is_user(node: Node) -> bool:
    return isinstance(node, Name) and node.name == "user"


def as_text(node: Node) -> str:
    """For messages."""
    if not isinstance(node, Call):
        return str(node) if isinstance(node, Name) else repr(node)
    parts = [as_text(argument) for argument in node.arguments]
    if node.per:
        parts.append(f"per=[{', '.join(map(as_text, node.per))}]")
    if node.operation.isalpha():
        return f"{node.operation}({', '.join(parts)})"
    return f"({f' {node.operation} '.join(parts)})"


def _walk(node: Node) -> Iterator[Node]:
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        if isinstance(node, Call):
            waiting.extend(reversed(node.parts))


def _aggregates(node: Node) -> int:
    if not isinstance(node, Call):
        return 0
    return (node.operation in ("scaled", "total")) + max(map(_aggregates, node.parts))


def parse(source: object, origin: str) -> Expression:
    """Parses a number or the text of an expression."""
    if isinstance(source, (list, tuple, dict, date, time)) or source is None:
        raise InputError(f"{origin} must be a number or an expression in quotes, not {described(source)}.")
    text = str(finite(source, origin) if isinstance(source, int) and abs(source) > MAX_NUMBER else source).strip()
    if len(text) > MAX_LENGTH:
        raise InputError(f"{origin} is over {MAX_LENGTH:,} characters. Move part of it into a column.")
    try:
        with warnings.catch_warnings(action="ignore"):
            syntax = ast.parse(_TOKEN.sub(_disguise, text), mode="eval")
        tree = _convert(syntax.body, 0)
        refuse_too_large(expression := Expression(text, tree, origin, tree))
        return expression
    except InputError as error:
        raise _fault(origin, text, str(error)) from None
    except SyntaxError, ValueError, RecursionError, MemoryError, OverflowError:
        hint = (
            "To compare, write ==."
            if re.search(r"[^=!<>]=[^=]", text.replace("per=", "per"))
            else "Check its brackets and operators."
        )
        raise _fault(origin, text, f"this is not a valid expression. {hint}") from None


def refuse_too_large(expression: Expression) -> None:
    if expression.terms() > MAX_TERMS:
        raise InputError(f"it has over {MAX_TERMS:,} terms once it is written out. Move part into a column.")
    if _aggregates(expression.tree) > MAX_AGGREGATES:
        raise InputError(f"scaled() and total() nest more than {MAX_AGGREGATES} deep. Move part into a column.")


def finite(number: float, origin: str) -> float:
    """Refuses a number that is too large or small to be meant, before arithmetic on it overflows."""
    if abs(number) > MAX_NUMBER:
        raise InputError(f"{origin} is beyond {MAX_NUMBER:g}. Use larger units, or write inf for no limit.")
    if 0 < abs(number) < 1 / MAX_NUMBER:
        raise InputError(f"{origin} is nearer to 0 than {1 / MAX_NUMBER:g}. Use smaller units, or write 0.")
    return float(number)


def described(value: object) -> str:
    """A value of any size or depth, short enough for a message."""
    return str(value) if isinstance(value, (date, time)) else reprlib.repr(value)


def _fault(origin: str, text: str, problem: str) -> InputError:
    return InputError(f'{origin} = "{text if len(text) < 120 else text[:117] + "..."}": {problem}')


def _disguise(token: re.Match[str]) -> str:
    """Prefixes each name, so that Python's parser accepts a column called `class` or `yield`."""
    quoted, word, space, _ = token.groups()
    if word:
        return word.lower() if word.lower() in ("and", "or", "not", "in") else f"_{word.lower()}"
    return quoted or (" " if space else "?")


def _convert(node: ast.expr, depth: int) -> Node:
    if depth > MAX_DEPTH:
        raise InputError(f"it nests more than {MAX_DEPTH} deep. Move part of it into a column.")

    def call(operation: str, *arguments: ast.expr) -> Call:
        return _call(operation, arguments, depth)

    match node:
        case ast.Constant(value=int() | float() as number):
            return finite(number, "a number in it")
        case ast.Constant(value=str() as text):
            return text.encode().decode()  # refuses half a surrogate pair, which Arrow cannot hold
        case ast.Name(id=name):
            return _CONSTANTS.get(name[1:], Name(name[1:]))
        case ast.Attribute(value=ast.Name(id=table), attr=name):
            if table[1:] not in TABLES:
                raise InputError(f"there is no table {table[1:]!r}. {suggest(table[1:], TABLES)}")
            return Name(name[1:], table[1:])
        case ast.UnaryOp(op=ast.UAdd()):
            return _convert(node.operand, depth + 1)
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return -finite(number, "a number in it")
        case ast.UnaryOp() if type(node.op) in _OPERATORS:
            return call(_OPERATORS[type(node.op)], node.operand)
        case ast.BinOp() if type(node.op) in _OPERATORS:
            return call(_OPERATORS[type(node.op)], node.left, node.right)
        case ast.BoolOp():
            return call(_OPERATORS[type(node.op)], *node.values)
        case ast.Compare():
            return _chain(node, depth)
        case ast.Call(func=ast.Name(id=name)):
            applied = call(_function(name[1:], len(node.args)), *node.args)
            return replace(applied, per=_per(name[1:], node.keywords, depth)) if node.keywords else applied
    raise InputError("only + - * / **, comparisons, and, or, not, in and functions are allowed.")


def _call(operation: str, arguments: Iterable[ast.expr], depth: int) -> Call:
    return Call(operation, tuple(_convert(argument, depth + 1) for argument in arguments))


def _chain(node: ast.Compare, depth: int) -> Call:
    """One comparison, or several in a row such as `0 <= beta <= 1`."""
    # An operand is repeated in the tree, so comparisons inside it could double at each level.
    repeated = len(node.ops) > 1 or isinstance(node.ops[0], (ast.In, ast.NotIn))
    if repeated and sum(isinstance(inner, ast.Compare) for inner in ast.walk(node)) > 1:
        raise InputError("a chained comparison or 'in' cannot hold another comparison. Use 'and'.")
    steps = zip([node.left, *node.comparators], node.ops, node.comparators, strict=False)
    links = tuple(_comparison(*step, depth) for step in steps)
    return links[0] if len(links) == 1 else Call("and", links)


def _comparison(left: ast.expr, operator: ast.cmpop, right: ast.expr, depth: int) -> Call:
    if type(operator) in _OPERATORS:
        return _call(_OPERATORS[type(operator)], (left, right), depth)
    if not isinstance(right, (ast.Tuple, ast.List)) or not right.elts:
        raise InputError("'in' needs a list, such as category in ['Tea', 'Coffee'].")
    sought = _convert(left, depth + 1)
    found = Call("or", tuple(Call("==", (sought, _convert(element, depth + 1))) for element in right.elts))
    return found if isinstance(operator, ast.In) else Call("not", (found,))


def _per(function: str, keywords: list[ast.keyword], depth: int) -> tuple[Node, ...]:
    if function not in SUMMARIES or [keyword.arg for keyword in keywords] != ["_per"]:
        raise InputError(f"the only keyword is per=, and it is for {listed(SUMMARIES)}.")
    given = keywords[0].value
    keys = tuple(
        _convert(key, depth + 1) for key in (given.elts if isinstance(given, (ast.List, ast.Tuple)) else [given])
    )
    if len(keys) > MAX_PER or not all(isinstance(key, Name) for key in keys):
        raise InputError(f"per= takes up to {MAX_PER} names without quotes, as in per=category or per=[user, brand].")
    return keys


def _function(name: str, arguments: int) -> str:
    if name not in FUNCTIONS:
        raise InputError(f"there is no function {name!r}. {suggest(name, sorted(FUNCTIONS))}")
    least, most = FUNCTIONS[name]
    if not least <= arguments <= most:
        wanted = least if least == most else f"{least} to {most}"
        hint = " To group, write per=NAME." if name in SUMMARIES and arguments > most else ""
        raise InputError(f"{name}() takes {wanted} argument{'s' if most > 1 else ''}, not {arguments}.{hint}")
    return name
