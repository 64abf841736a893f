import numpy as np
import pytest

from causalstory.engine.balanced_sample import balanced_sample, design_effects
from causalstory.engine.dataset import Dataset
from causalstory.engine.scores import DiscreteBIC


def test_the_design_effect_is_the_added_variance_of_a_weighted_association():
    rng, n_rows = np.random.default_rng(0), 40_000
    scaled, totals = [], []
    for seed in range(300):
        x, y = rng.random((2, n_rows)) < [[0.05], [0.2]]
        groups = [(None, 1000), (np.flatnonzero(x), 400), (np.flatnonzero(y), 400)]
        rows, weights = balanced_sample(n_rows, groups, seed)
        codes = np.column_stack([x[rows], y[rows]]).astype(int)
        covariance = np.cov(codes.T, fweights=weights)
        pearson = weights.sum() * covariance[0, 1] ** 2 / covariance.diagonal().prod()
        scaled.append(pearson / design_effects(codes, np.ones(len(rows)), weights)[0, 1])
        totals.append(weights[x[rows] & y[rows]].sum() / (x & y).sum())
    assert np.mean(scaled) == pytest.approx(1, abs=0.2)  # The mean of χ² with one degree
    assert np.mean(totals) == pytest.approx(1, abs=0.03)


def test_a_weighted_score_is_that_of_the_repeated_rows():
    rng = np.random.default_rng(0)
    data = Dataset.from_sparse(rng.random((200, 4)) < 0.3, list("abcd"))
    times = rng.integers(4, size=200)
    repeated = DiscreteBIC(data.take(np.repeat(np.arange(200), times)))
    question = 0, (1,), np.array([2, 3])
    weighted = DiscreteBIC(data).weighted(times)
    assert weighted.gains(*question) == pytest.approx(repeated.gains(*question))
