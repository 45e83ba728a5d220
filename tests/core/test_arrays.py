"""The sorts that have a quick way and a sure one."""

import numpy as np
import pytest

from optrec.core.arrays import descending


@pytest.mark.parametrize("spread", [0, 1e-15, 1e-9, 1, 1e200])
def test_descending_is_a_stable_sort_however_close_the_values_are(spread):
    rng = np.random.default_rng(0)
    values = rng.choice([-3.0, 1.0], 999) + spread * rng.integers(0, 9, 999)
    group = rng.integers(0, 20, 999)
    assert descending(values, group).tolist() == np.lexsort((-values, group)).tolist()
