"""Terms that are piecewise linear in one `picked`: fixed charges, thresholds and diminishing returns."""

from functools import reduce
from typing import Any

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Floats
from optrec.model.expression import COMPARISONS, Call, Node, as_text, calls_in, is_condition
from optrec.model.term import PICKED, TermContext, TermKind, depends_on_picks
from optrec.program.grouped import Grouped
from optrec.program.piecewise_function import Piecewise
from optrec.program.piecewise_term import PiecewiseTerm

type Sum = dict[Node | None, Piecewise]
"""A function of each of some `picked`, by its argument. What depends on none of them may be under None."""

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_ONE = Piecewise.level(1)
_MOST_POINTS = 200


class PiecewiseKind(TermKind):
    forms = (
        "picked(x); comparisons of one picked(x) with a bound; "
        "and concave functions of one picked(x) that are made with min, -max and -abs"
    )

    def refused_part(self, summand: Node) -> Node | None:
        if not isinstance(summand, Call) or not depends_on_picks(summand):
            return None
        if summand.operation == PICKED:
            return summand if depends_on_picks(summand.arguments[0]) else None
        inner = (part for part in map(self.refused_part, summand.arguments) if part is not None)
        return next(inner, None if _is_piecewise(summand) else summand)

    def formulate(self, summands: list[Node], context: TermContext) -> list[Grouped]:
        reader = _Reader(context)
        with np.errstate(all="ignore"):
            functions = reduce(_added, map(reader.read, summands))
            constant = functions.pop(None, Piecewise.level(0))
            first = next(iter(functions))
            functions[first] += constant
            return [reader.term(operand, function) for operand, function in functions.items() if operand is not None]


def _is_piecewise(call: Call) -> bool:
    """Whether its operation keeps a piecewise-linear function so, given that its arguments are such."""
    varying = [argument for argument in call.arguments if depends_on_picks(argument)]
    has_one_sum = len({inner for inner in calls_in(call) if inner.operation == PICKED}) == 1
    match call.operation:
        case "+" | "-" | "negative":
            return True
        case "*":
            return len(varying) == 1 or (has_one_sum and all(map(_has_only_jumps, varying)))
        case "/":
            return not depends_on_picks(call.arguments[1])
        case "min" | "max" | "abs":
            return has_one_sum and not any(is_condition(inner) and depends_on_picks(inner) for inner in calls_in(call))
        case "and" | "or" | "not":
            return has_one_sum and all(map(is_condition, varying))
        case "if":
            test = call.arguments[0]
            return not depends_on_picks(test) or (is_condition(test) and has_one_sum and _has_only_jumps(call))
    return call.operation in COMPARISONS and len(varying) == 1 and _is_picked(varying[0])


def _is_picked(node: Node) -> bool:
    return isinstance(node, Call) and node.operation == PICKED


def _has_only_jumps(node: Node) -> bool:
    if not isinstance(node, Call) or is_condition(node):
        return True
    return node.operation != PICKED and all(map(_has_only_jumps, node.arguments))


def _added(left: Sum, right: Sum) -> Sum:
    return left | {key: left[key] + function if key in left else function for key, function in right.items()}


def _scaled(functions: Sum, factor: Floats) -> Sum:
    return {key: function.times(factor) for key, function in functions.items()}


class _Reader:
    """Turns an accepted expression into functions, with numbers for each group."""

    def __init__(self, context: TermContext) -> None:
        self.context = context
        self.is_known = np.ones((1, 1), dtype=np.bool_)
        """False for a group that has no row to read a name from. It adds nothing."""

    def read(self, node: Node) -> Sum:
        if not isinstance(node, Call) or not depends_on_picks(node):
            return {None: Piecewise.level(self._table(node))}
        first, *rest = node.arguments
        varying = [argument for argument in node.arguments if depends_on_picks(argument)]
        match node.operation:
            case "picked":
                return {first: Piecewise.identity()}
            case "+":
                return _added(self.read(first), self.read(rest[0]))
            case "-":
                return _added(self.read(first), self.read(Call("negative", (rest[0],))))
            case "negative":
                return _scaled(self.read(first), -_ONE.constant)
            case "/":
                return _scaled(self.read(first), 1 / self._table(rest[0]))
            case "*" if len(varying) == 1:
                return _scaled(self.read(varying[0]), self._table(rest[0] if first is varying[0] else first))
            case "if" if first not in varying:
                holds = (self._table(first) != 0).astype(np.float64)
                return _added(_scaled(self.read(rest[0]), holds), _scaled(self.read(rest[1]), 1 - holds))
        (operand,) = {call.arguments[0] for call in calls_in(node) if call.operation == PICKED}
        function = self._of_one_sum(node)
        if max(function.bend.shape[-1], function.jump.shape[-1]) > _MOST_POINTS:
            raise self.context.value.fault(f"{as_text(node)} has over {_MOST_POINTS} pieces. Use fewer.")
        return {operand: function}

    def _of_one_sum(self, call: Call) -> Piecewise:
        if call.operation in COMPARISONS:
            return self._comparison(call)
        arguments = list(call.arguments)
        if call.operation in ("and", "or"):
            arguments = [part if is_condition(part) else Call("!=", (part, 0.0)) for part in arguments]
        functions = [reduce(Piecewise.__add__, self.read(argument).values()) for argument in arguments]
        first = functions[0]
        match call.operation:
            case "min":
                return -reduce(Piecewise.larger, [-function for function in functions])
            case "max":
                return reduce(Piecewise.larger, functions)
            case "abs":
                return first.larger(-first)
            case "not":
                return _ONE - first
            case "or":
                return _ONE - reduce(Piecewise.times_steps, [_ONE - function for function in functions])
            case "if":
                return functions[2] + first.times_steps(functions[1] - functions[2])
        return reduce(Piecewise.times_steps, functions)

    def _comparison(self, call: Call) -> Piecewise:
        left, right = call.arguments
        operation, bound = (call.operation, right) if _is_picked(left) else (_MIRRORED[call.operation], left)
        table = self._table(bound)
        at_least = Piecewise.step(table)
        above = Piecewise.step(np.nextafter(table, np.inf))
        equal = at_least - above
        return {">=": at_least, ">": above, "<": _ONE - at_least, "<=": _ONE - above, "==": equal, "!=": _ONE - equal}[
            operation
        ]

    def _table(self, node: Node) -> Floats:
        table = self.context.by_group(node)
        self.is_known = self.is_known & ~np.isnan(table)
        return np.where(np.isnan(table), 1.0, table)

    def term(self, operand: Node, function: Piecewise) -> PiecewiseTerm:
        if not self.is_known.all():
            function = function.times(self.is_known.astype(np.float64))
        base = function.constant + (function.jump * (function.threshold <= 0)).sum(axis=-1)
        numbers: dict[str, Any] = {"base": base, "slope": function.slope, "bend": function.bend, "jump": function.jump}
        numbers = {key: decimals.rounded(table, decimals.WRITTEN_DIGITS - 1) for key, table in numbers.items()}
        value = self.context.value
        if not all(decimals.largest(table) < decimals.LARGEST for table in numbers.values()):
            raise value.fault("it is not a number below 1e15 for every group. Correct the values that it uses.")
        if (function.bend > 0).any():
            raise value.fault(
                f"it is not concave in picked({as_text(operand)}): for some group, a further unit adds more than the "
                "one before. Check the signs of the values that it uses, or write a threshold as a comparison."
            )
        return PiecewiseTerm(
            weight=self.context.by_candidate(operand),
            breakpoint=function.breakpoint,
            threshold=function.threshold,
            **numbers,
            **self.context.common,
        )


KIND = PiecewiseKind()
