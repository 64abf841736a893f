import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, sparse, special, stats

from causalstory.engine.compressed_design import Patterns
from causalstory.engine.logistic import PRIOR_SD, fit_logistic
from causalstory.engine.odds_ratio import LogisticOdds


def simulate(seed, n, exposure_rate, effect):
    rng = np.random.default_rng(seed)
    covariates = (rng.random((n, 4)) < [0.3, 0.1, 0.05, 0.01]).astype(float)
    exposed = rng.random(n) < exposure_rate * (1 + 3 * covariates[:, 1])
    logit = -3 + covariates @ [0.5, 1.5, -1, 2] + effect * exposed
    return covariates, exposed, rng.random(n) < special.expit(logit)


def plain_profile(covariates, exposed, outcome):
    """The penalised profile likelihood, by a general optimiser on every row."""
    design = sm.add_constant(covariates)
    precision = np.r_[20.0**-2, np.full(covariates.shape[1], PRIOR_SD**-2)]

    def profile(effect):
        def loss(beta):
            logit = design @ beta + effect * exposed
            value = np.logaddexp(0, logit).sum() - logit @ outcome + precision @ beta**2 / 2
            return value, design.T @ (special.expit(logit) - outcome) + precision * beta

        best = optimize.minimize(loss, np.zeros(len(precision)), jac=True, method="BFGS")
        return best.fun + (effect / PRIOR_SD) ** 2 / 2

    return profile


def test_a_flat_prior_gives_the_fit_of_statsmodels():
    covariates, exposed, outcome = simulate(0, 3000, 0.1, 1)
    design = np.c_[covariates, exposed, np.random.default_rng(1).normal(size=3000)]
    theirs = sm.Logit(outcome, sm.add_constant(design)).fit(disp=0)
    ours = fit_logistic(design, outcome, prior_sd=1e4)
    assert ours.parameters == pytest.approx(theirs.params, abs=1e-3)
    assert np.sqrt(np.diag(ours.covariance)) == pytest.approx(theirs.bse, rel=1e-3)
    assert ours.log_likelihood == pytest.approx(theirs.llf, abs=1e-4)


@pytest.mark.parametrize(
    ("n", "exposure_rate", "effect"), [(300, 0.2, 1), (8000, 0.004, 1.5), (4000, 0.2, 3)]
)
def test_interval_and_p_value_are_those_of_the_profile_likelihood(n, exposure_rate, effect):
    covariates, exposed, outcome = simulate(2, n, exposure_rate, effect)
    model = LogisticOdds(sparse.csc_array(covariates), outcome)
    found = model.effect(np.flatnonzero(exposed), range(4)).estimate
    profile = plain_profile(covariates, exposed, outcome)
    peak = optimize.minimize_scalar(profile, bounds=(-6, 6))
    assert found.size == pytest.approx(peak.x, abs=2e-3)
    for bound in (found.lower, found.upper):
        assert 2 * (profile(np.log(bound)) - peak.fun) == pytest.approx(3.8415, abs=0.02)
    assert found.p_value == pytest.approx(stats.chi2.sf(2 * (profile(0) - peak.fun), 1), rel=0.02)


def test_a_subset_of_rows_and_columns_equals_a_model_of_that_subset():
    covariates, exposed, outcome = simulate(3, 5000, 0.1, 1)
    keep = covariates[:, 0] == 1
    whole = LogisticOdds(sparse.csc_array(covariates), outcome)
    part = LogisticOdds(sparse.csc_array(covariates[keep][:, [1, 3]]), outcome[keep])
    ours = whole.effect(np.flatnonzero(exposed & keep), [1, 3], np.flatnonzero(keep)).estimate
    theirs = part.effect(np.flatnonzero(exposed[keep]), [0, 1]).estimate
    assert (ours.lower, ours.upper) == pytest.approx((theirs.lower, theirs.upper), rel=1e-4)


def test_patterns_keep_every_row_of_the_columns_that_are_compared():
    matrix = np.random.default_rng(4).choice([0, 0, 0, 1, 2.5], size=(500, 5))
    patterns = Patterns.of(sparse.csr_array(matrix), [0, 2, 3])
    some = matrix[:, [0, 2, 3]]
    assert np.array_equal(some[patterns.examples][patterns.of_row], some)
    assert len(patterns) == len(np.unique(some, axis=0))
