"""The re-ranking benchmark, on made-up ratings."""

import math

import numpy as np
import pandas as pd
import pytest

from benchmarks import movielens
from benchmarks.suites import reranking


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    rng = np.random.default_rng(0)
    folder = tmp_path_factory.mktemp("ratings")
    stars = 3.7 + rng.normal(0, 0.5, 120) + rng.normal(0, 0.7, (60, 2)) @ rng.normal(0, 0.7, (2, 120))
    user, film = np.nonzero(rng.random(stars.shape) < 0.7)
    rows = {"userId": user + 1, "movieId": 3 * film + 1, "rating": stars[user, film].round().clip(1, 5), "timestamp": 0}
    pd.DataFrame(rows).to_csv(folder / "ratings.csv", index=False)
    return folder


def test_both_layouts_give_the_same_ratings(folder, tmp_path):
    lines = (folder / "ratings.csv").read_text().splitlines()[:0:-1]
    (tmp_path / "ratings.dat").write_text("\n".join(lines).replace(",", "::"))
    pd.testing.assert_frame_equal(movielens.read_ratings(tmp_path), movielens.read_ratings(folder))


def test_the_experiment_runs_and_optimised_slates_earn_more_at_no_less_relevance(folder, monkeypatch):
    monkeypatch.setattr(reranking, "THRESHOLDS", (math.inf, 4.5, 4.0))
    findings = reranking.measure(folder, draws=1)
    theirs = findings.curve("re-ranker")
    assert findings.facts["rmse"] < 0.8 * findings.facts["rmse_of_the_mean"]
    assert theirs["profit"].is_monotonic_increasing
    for ours in map(findings.curve, ("optimised", "pooled")):
        assert (ours["rating"] >= theirs["rating"] - 1e-9).all()
        assert ours["profit"][4.0] > theirs["profit"][4.0]
    assert findings.curve("expected")["decaying"].iloc[0] > theirs["decaying"].max()
    reranking.show(findings)
    assert [len(figure.axes[0].lines) for figure in reranking.figures(findings).values()] == [5, 4, 3]
