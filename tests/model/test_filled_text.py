"""fill() on a column of text."""

import pandas as pd
import pytest

import optrec
from optrec import Instance, Model

ITEMS = pd.DataFrame({"item": list("abcd"), "grade": ["A", None, "B", ""], "usual": ["B", "A", "A", None]})


@pytest.mark.parametrize(
    ("where", "items"),
    [
        ("fill(grade, '') == 'A'", "a"),
        ("fill(grade, '') != 'A'", "bcd"),
        ("fill(grade, '') == ''", "bd"),
        ("'' == fill(grade, '')", "bd"),
        ("grade == ''", ""),
        ("fill(grade, 'A') == 'A'", "abd"),
        ("fill(grade, 'C') in ['B', 'C']", "bcd"),
        ("fill(grade, usual) == 'A'", "ab"),
        ("fill(fill(grade, usual), 'none') == 'none'", "d"),
        ("fill(grade, 'A') == usual", "b"),
    ],
)
def test_it_can_be_compared(where, items):
    model = Model.define(maximize=1, where=where)
    assert "".join(optrec.solve(Instance(ITEMS, {"user": ["ann"]}), model).picks["item"]) == items
    assert "".join(optrec.Recommender(ITEMS, model)(list("abcd")).items) == items


def test_a_limit_can_group_by_it():
    limits = {"one_each": {"per": ["band"], "max": 1}}
    model = Model.define(candidates="items", maximize=1, define={"band": "fill(grade, 'none')"}, limits=limits)
    assert optrec.solve(Instance(ITEMS), model).limits["group"].tolist() == ["A", "B", "none"]
