"""Faults are planted in the formulation and the solver's buffers, and the check must not let their answers through."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import optrec
from optrec import CheckError, Instance, Model, Recommender
from optrec.core import decimals
from optrec.model import formulation, groups
from optrec.program.fields import Field
from optrec.serving import buffers
from optrec.solving.audit.summing import sums_against

ITEMS = pd.DataFrame({"item": list("abcdef"), "category": "tea", "brand": list("xyxyxy"), "price": 0.1, "profit": 1})
SHOP = Instance(ITEMS, scores=ITEMS[["item"]].assign(user="u", score=0.5))
PLAIN = Model.load("max-profit", budget=10)
ONE_OF_A_CATEGORY = PLAIN.limit("variety", per=["user", "category"], max=1)


def in_no_group(monkeypatch):
    codes = groups.Groups.codes

    def faulty(self, rows):
        field = codes(self, rows)
        return Field(field.level, np.full_like(field.data, -1)) if self.axes else field

    monkeypatch.setattr(groups.Groups, "codes", faulty)


def by_the_wrong_column(monkeypatch):
    axis = groups._axis
    monkeypatch.setattr(groups, "_axis", lambda columns: axis((replace(columns[0], name="brand"),)))


def with_wider_bounds(monkeypatch):
    bound = formulation.bound_table
    monkeypatch.setattr(formulation, "bound_table", lambda *arguments: 2 * bound(*arguments))


FAULTS = [in_no_group, by_the_wrong_column, with_wider_bounds]


@pytest.mark.parametrize("plant", FAULTS)
@pytest.mark.parametrize("per", [["user", "category"], ["category"]])
def test_a_fault_in_formulating_is_found(plant, per, monkeypatch):
    plant(monkeypatch)
    with pytest.raises(CheckError):
        optrec.solve(SHOP, PLAIN.limit("variety", per=per, max=1))


@pytest.mark.parametrize("plant", FAULTS)
def test_a_recommender_finds_it_too(plant, monkeypatch):
    plant(monkeypatch)
    with pytest.raises(CheckError):
        Recommender(ITEMS, ONE_OF_A_CATEGORY)(ITEMS["item"], [0.5] * 6)


def test_a_recommender_does_not_take_its_bounds_from_the_solver(monkeypatch):
    make_buffers = buffers._for_engine
    overwritten = []

    def with_loose_bounds(*arguments):
        made = make_buffers(*arguments)
        for name, slots in made.slots.items():
            slots.upper[:] = 99
            overwritten.append(name)
        return made

    monkeypatch.setattr(buffers, "_for_engine", with_loose_bounds)
    recommend = Recommender(ITEMS, ONE_OF_A_CATEGORY)
    assert len(recommend(ITEMS["item"], [0.5] * 6).items) == 1
    assert overwritten


def test_a_fault_in_the_solvers_sums_does_not_reach_the_check(monkeypatch):
    exact_sums = decimals.exact_sums

    def lenient(weight, quantity, group, lower, upper):
        return exact_sums(weight, quantity, group, lower - 1, upper + 1)

    monkeypatch.setattr(decimals, "exact_sums", lenient)
    assert not optrec.check(SHOP, SHOP.scores, PLAIN.set(budget=0.59)).ok


@pytest.mark.parametrize("digits", [2, 7, 15])
def test_sums_agree_with_fractions_at_and_beside_their_bounds(digits):
    rng = np.random.default_rng(digits)
    weight = np.array([float(f"{number:.{digits}g}") for number in rng.normal(0, 10, 600) ** 3])
    quantity, group = rng.integers(1, 9, 600), rng.integers(0, 100, 600)
    exact = [Fraction(0)] * 100
    for each, units, at in zip(weight.tolist(), quantity.tolist(), group, strict=True):
        exact[at] += Fraction(repr(each)) * units
    for direction in (-np.inf, None, np.inf):
        bound = np.array([float(amount) for amount in exact])
        bound = bound if direction is None else np.nextafter(bound, direction)
        written = [Fraction(repr(number)) for number in bound.tolist()]
        sums = sums_against(weight, quantity, group, bound, bound)
        assert sums.below.tolist() == [amount < at for amount, at in zip(exact, written, strict=True)]
        assert sums.above.tolist() == [amount > at for amount, at in zip(exact, written, strict=True)]
