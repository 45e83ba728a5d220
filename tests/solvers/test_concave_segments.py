"""Concave terms of single candidates, restated as runs of packs."""

import numpy as np
import pandas as pd
import pytest

import optrec
from optrec import Instance, Model


@pytest.mark.parametrize("seed", range(12))
def test_concave_terms_of_items_agree_with_brute_force(seed):
    rng = np.random.default_rng(seed)
    weight, bend = rng.choice([-2, 0, 0.5, 1, 3], 4), rng.integers(-6, 14, 4) / 2
    pack, units, profit = rng.integers(1, 4, 4), rng.integers(0, 9, 4), rng.integers(-2, 6, 4)
    items = pd.DataFrame({"item": range(4), "w": weight, "b": bend, "box": pack, "units": units, "profit": profit})
    terms = {
        "near": {"per": ["item"], "value": "-abs(picked(w) - b) + abs(b)"},
        "sold": {"per": ["item"], "value": "2 * min(picked(1), 2.5)"},
    }
    model = Model.define(candidates="items", maximize="profit", copies="units", pack="box", terms=terms)
    plans = np.indices(units // pack + 1).reshape(4, -1).T * pack
    worth = (plans * profit - abs(plans * weight - bend) + abs(bend) + 2 * np.minimum(plans, 2.5)).sum(axis=1)
    result = optrec.solve(Instance(items), model.limit("room", max=9))
    assert (result.status, result.objective) == ("optimal", pytest.approx(worth[plans.sum(axis=1) <= 9].max()))
