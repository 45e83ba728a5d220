"""Every answer to a small problem from `truth`, for questions that one optimum cannot settle."""

import itertools

from tests.support.truth import exact


def dot(numbers, x):
    return sum(number * count for number, count in zip(numbers, x, strict=True) if count)


def overrun(constraints, x):
    """How far the worst group is beyond a bound, or 0."""
    sums = [(dot(weights, x), lower, upper) for weights, lower, upper in constraints]
    over = [used - upper for used, _, upper in sums if upper is not None]
    return max([0, *over, *(lower - used for used, lower, _ in sums if lower is not None)])


def answers(problem, users=(), shared=False):
    """The candidates, and each choice of their quantities that keeps the limits."""
    rows, constraints = problem.candidates(users), list(problem.constraints(users, shared))
    every = itertools.product(*(range(row["units"] + 1) for row in rows))
    return rows, [x for x in every if not overrun(constraints, x)]


def total(rows, column, x):
    return dot([exact(row[column]) for row in rows], x)


def best(rows, choices):
    return max((total(rows, "worth", x) for x in choices), default=None)
