"""Seeded random models and tables. Each gives an answer or an InputError, and nothing else."""

import math
import random
import time
from contextlib import suppress
from fractions import Fraction

import pandas as pd
import pytest

import optrec
from optrec import InputError, Instance, Model
from optrec.model.expression import FUNCTIONS

ITEMS = pd.DataFrame(
    {"item": ["a", "b"], "price": [2, 3], "profit": [1.5, -1], "kind": ["x", None], "gap": [1, math.nan]}
)
SCORES = pd.DataFrame({"user": ["u", "u", "v"], "item": ["a", "b", "a"], "score": [0.5, 0.25, 0]})
ATOMS = ["price", "profit", "cost", "score", "budget", "kind", "gap", "user", "item", "items.price", "users.budget"]
ATOMS += ["0", "1", "-1", "0.1", "1e14", "1e99", "1e-99", "inf", "true", "'x'", "''"]
OPERATORS = ["+", "-", "*", "/", "**", "<", "<=", "==", "!=", "and", "or"]
JUNK = [*"()[]{},.:;=%@~^&|\\'\"#\n\0é²", "lambda", "if", "in", "not", "is", "1j", "0x1f", "1_0", "...", "'\\ud800'"]


@pytest.fixture(scope="module")
def shop():
    return Instance(ITEMS, pd.DataFrame({"user": ["u", "v"], "budget": [5, 1]}), SCORES)


def expression(rng, depth):
    if not depth or rng.random() < 0.25:
        return rng.choice(ATOMS)
    left, right, name = expression(rng, depth - 1), expression(rng, depth - 1), rng.choice(list(FUNCTIONS))
    call = f"{name}({', '.join([left, right, left][: FUNCTIONS[name][0]])})"
    return rng.choice([call, f"({left} {rng.choice(OPERATORS)} {right})", f"(not {left})", f"({left} in [{right}])"])


def garbled(rng, text, most=3):
    for _ in range(rng.randint(1, most)):
        place = rng.randint(0, len(text))
        text = text[:place] + rng.choice(JUNK) + text[place + rng.randint(0, 2) :]
    return text


def placed(rng, text):
    """The keys of a model with the text in one of the places that take an expression."""
    per = rng.choice([["user"], ["user", "kind"], ["item"], []])
    limits = [{"sum": text, "max": 4}, {"max": text}, {"min": text}]
    choices = [{key: text} for key in ("maximize", "where", "require", "copies")]
    choices += [{"limits": {"rule": {"per": per} | limit}} for limit in limits]
    return {"maximize": "score"} | rng.choice(choices)


@pytest.mark.parametrize("seed", range(4))
def test_any_expression_is_solved_or_refused(shop, seed):
    rng, solved = random.Random(seed), 0
    for _ in range(150):
        text = expression(rng, 3)
        keys = placed(rng, garbled(rng, text) if rng.random() < 0.3 else text)
        with suppress(InputError):
            result = optrec.solve(shop, Model.define(**keys), solver="highs", threads=1)
            assert result.objective is None or math.isfinite(result.objective), keys
            solved += 1
    assert 20 < solved < 130


def arithmetic(rng, depth):
    """An expression with only the brackets that it needs, its exact value for item a, and its precedence."""
    if not depth:
        return *rng.choice([("price", 2), ("profit", Fraction(3, 2)), ("7", 7), ("0.1", Fraction(1, 10))]), 3
    (left, a, left_rank), (right, b, right_rank) = (arithmetic(rng, rng.randrange(depth)) for _ in range(2))
    choices = [("+", a + b, 1), ("-", a - b, 1), ("*", a * b, 2)] + ([("/", Fraction(a) / b, 2)] if b else [])
    sign, value, rank = rng.choice(choices)
    left, right = f"({left})" if left_rank < rank else left, f"({right})" if right_rank <= rank else right
    return f"{left} {sign} {right}", value, rank


def test_arithmetic_agrees_with_fractions():
    rng, shop = random.Random(0), Instance(ITEMS[:1])
    for _ in range(60):
        text, value, _ = arithmetic(rng, 4)
        model = Model.define(candidates="items", maximize=text, limits={"one": {"min": 1}})
        assert optrec.solve(shop, model, solver="highs").objective == pytest.approx(float(value), abs=1e-9), text


@pytest.mark.parametrize(
    "code",
    [
        "open({path!r}, 'w')",
        "__import__('pathlib').Path({path!r}).touch()",
        "(lambda: open({path!r}, 'w'))()",
        "[open({path!r}, 'w') for x in [1]]",
        "f\"{{open({path!r}, 'w')}}\"",
        "price.__class__.__mro__",
        "(x := 1)",
    ],
)
def test_code_is_refused_and_never_run(shop, tmp_path, code):
    with pytest.raises(InputError):
        optrec.solve(shop, Model.define(maximize=code.format(path=str(tmp_path / "ran"))))
    assert not (tmp_path / "ran").exists()


def maximizing(text):
    return f'maximize = "{text}"\n'


PAST_A_LIMIT = {
    "10,000 characters": maximizing("1+" * 6000 + "1"),
    "100 deep": maximizing("-" * 150 + "price"),
    "not a valid expression": maximizing("(" * 4000 + "1" + ")" * 4000),
    "20,000 terms": maximizing(f"max({','.join(['+'.join('1' * 90)] * 20)}) in [{'1,' * 3000}]"),
    "nest more than 4": maximizing("scaled(total(" * 40 + "score" + "))" * 40),
    "a number in it is beyond": maximizing("1e999"),
    "nearer to 0": maximizing("1e-320"),
    "not a number below 1e15": maximizing("9 ** 9 ** 9 ** 9"),
    "maximize is beyond": f"maximize = 0x{'f' * 9000}",
    "parameters.x is beyond": maximizing("x") + f"parameters.x = 0x{'f' * 9000}",
    "must be a number or an expression": f"maximize = [0x{'f' * 9000}]",
    "250,000 bytes": "#" * 250_001,
    "too deeply": "require = " + "[" * 100_000,
    "dotted parts": "a" + ".a" * 100_000 + " = 1",
    "1,000 entries": maximizing("1") + f"require = [{'1,' * 100_000}]",
    "10 entries": maximizing("1") + f"limits.x = {{max = 1, per = {['user'] * 11}}}",
    "1,000 parameters": maximizing("1") + "".join(f"parameters.p{n} = 1\n" for n in range(1001)),
    "1,000 limits": maximizing("1") + "".join(f"limits.l{n} = {{per = [], max = 1}}\n" for n in range(1001)),
    "100,000 terms": maximizing("1") + f"require = {['price in [' + '1,' * 3000 + ']'] * 40}",
    "circle": 'extends = "model.toml"',
}


@pytest.mark.parametrize("message", PAST_A_LIMIT)
def test_a_model_past_a_limit_is_refused_quickly(shop, tmp_path, message):
    (tmp_path / "model.toml").write_text(PAST_A_LIMIT[message])
    start = time.process_time()
    with pytest.raises(InputError, match=message):
        optrec.solve(shop, tmp_path / "model.toml")
    assert time.process_time() - start < 5


@pytest.mark.parametrize("wrap", ["abs({})", "({} > 0)", "fill({}, 1)", "not {}"])
def test_the_deepest_expression_is_solved(shop, wrap):
    text = "score + 1"
    for _ in range(98):
        text = wrap.format(text)
    assert optrec.solve(shop, Model.define(maximize=text), solver="highs").objective >= 3


def test_rupiah_and_billions_are_within_the_limits():
    items = pd.DataFrame({"item": [1, 2], "cost": ["Rp 4.000.000.000.000", "Rp 1.000.000.000.001"], "profit": [5, 1]})
    assert optrec.solve(Instance(items), Model.load("selection", capital=5e12), solver="highs").objective == 5


@pytest.mark.parametrize("file", ["items.csv", "scores.csv", "model.toml"])
def test_a_garbled_file_is_solved_or_refused(picnic, file):
    rng, text, solved = random.Random(0), (picnic / file).read_text(), 0
    for _ in range(100):
        encoding = rng.choice(["utf-8", "utf-8", "cp1252", "utf-16"])
        (picnic / file).write_bytes(garbled(rng, text, 1).encode(encoding))
        with suppress(InputError):
            solved += optrec.solve(picnic, solver="highs").objective is not None
    assert 0 < solved < 100
