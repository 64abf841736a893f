import numpy as np
import pytest
from scipy import sparse
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import SurvfuncRight
from statsmodels.stats.weightstats import DescrStatsW

from causalstory.engine import balance
from causalstory.engine.survival import (
    FollowUp,
    Risks,
    WeightedCox,
    hazard_ratio,
    risk_difference,
    trend_in_hazard_ratio,
)
from causalstory.errors import FitError


def cohort(seed, n=400, ratio=2.0, scale=50):
    rng = np.random.default_rng(seed)
    ill = rng.random(n) < 0.4
    exposed = rng.random(n) < np.where(ill, 0.7, 0.3)
    onset = rng.exponential(scale / np.where(exposed, ratio, 1) / np.where(ill, 3, 1))
    end = rng.uniform(0, 2 * scale, n)
    return np.ceil(np.minimum(onset, end)).astype(int), onset < end, exposed, ill


@pytest.mark.parametrize("seed", range(3))
def test_cox_agrees_with_statsmodels(seed):
    days, events, exposed, _ = cohort(seed)
    theirs = PHReg(days, exposed[:, None].astype(float), events, ties="breslow").fit()
    ours = hazard_ratio(days, events, exposed)
    assert (ours.size, ours.standard_error) == pytest.approx((theirs.params[0], theirs.bse[0]))


def test_whole_weights_are_repeated_rows_and_their_variance_is_the_jackknifes():
    days, events, exposed, _ = cohort(0)
    weights = np.random.default_rng(0).choice([1, 2, 9], len(days))
    rows = np.repeat(np.arange(len(days)), weights)
    theirs = PHReg(days[rows], exposed[rows, None].astype(float), events[rows]).fit()
    ours = hazard_ratio(days, events, exposed, weights.astype(float))
    assert ours.size == pytest.approx(theirs.params[0])

    def nudged(row):
        changed = weights * (1 + 1e-4 * (np.arange(len(days)) == row))
        return (hazard_ratio(days, events, exposed, changed).size - ours.size) / 1e-4

    influences = [nudged(row) for row in range(len(days))]
    assert ours.standard_error == pytest.approx(np.linalg.norm(influences), rel=1e-2)


def test_risks_and_their_difference_agree_with_statsmodels():
    days, events, exposed, _ = cohort(1)
    curves = [SurvfuncRight(days[rows], events[rows]) for rows in (exposed, ~exposed)]
    at = [np.searchsorted(curve.surv_times, 20, side="right") - 1 for curve in curves]
    ours = risk_difference(days, events, exposed, 20)
    assert ours.estimate == pytest.approx(curves[1].surv_prob[at[1]] - curves[0].surv_prob[at[0]])
    errors = [curve.surv_prob_se[place] for curve, place in zip(curves, at, strict=True)]
    assert ours.standard_error == pytest.approx(np.hypot(*errors))
    weights = np.random.default_rng(1).uniform(0.2, 3, len(days))
    theirs = SurvfuncRight(days, events, freq_weights=weights)
    assert 1 - Risks(days, events, weights).by_day()[theirs.surv_times] == pytest.approx(
        theirs.surv_prob
    )


def test_the_weighted_interval_covers_a_confounded_null():
    covered = []
    for seed in range(200):
        days, events, exposed, ill = cohort(seed, ratio=1.0)
        model = WeightedCox(sparse.csc_array(ill[:, None]), events, FollowUp(days, 20))
        effect = model.effect(np.flatnonzero(exposed), [0])
        found = effect.estimate, effect.others[0], hazard_ratio(days, events, exposed)
        covered.append([each.lower <= each.null <= each.upper for each in found])
    adjusted, difference, crude = np.mean(covered, axis=0)
    assert min(adjusted, difference) >= 0.93
    assert crude < 0.3


def test_the_trend_agrees_with_rs_survival():
    """Version 3.5-3: `cox.zph`, and the score residuals of a weighted `coxph` with x * km(t)."""
    days, events, exposed, _ = cohort(0)
    weights = np.random.default_rng(0).choice([1.0, 2, 9], len(days))
    assert trend_in_hazard_ratio(days, events, exposed, weights) == pytest.approx(-0.806540808)
    unweighted = trend_in_hazard_ratio(days, events, exposed, np.ones(len(days)))
    assert abs(unweighted) == pytest.approx(0.8106, rel=0.01)


@pytest.mark.parametrize(("shape", "rises", "falls"), [(1, 0.025, 0.025), (2, 1, 0), (0.5, 0, 1)])
def test_a_trend_is_found_and_a_false_one_once_in_twenty(shape, rises, falls):
    rng, scores = np.random.default_rng(0), []
    for _ in range(400):
        exposed = rng.random(1000) < 0.3
        onset = np.where(exposed, 50 * rng.weibull(shape, 1000), rng.exponential(100, 1000))
        days, weights = np.ceil(onset.clip(max=100)).astype(int), rng.uniform(0.1, 1, 1000)
        scores.append(trend_in_hazard_ratio(days, onset < 100, exposed, weights))
    found = np.mean(np.array(scores) > 1.96), np.mean(np.array(scores) < -1.96)
    assert found == pytest.approx((rises, falls), abs=0.02)


def test_events_on_one_day_show_no_trend():
    days, everyone = np.array([3, 3, 3, 9]), np.ones(4)
    assert trend_in_hazard_ratio(days, days == 3, np.arange(4) < 2, everyone) is None


def test_no_event_among_the_exposed_gives_a_finite_and_wide_interval():
    exposed = np.arange(440) < 40
    events = np.arange(440) >= 432
    for weights in (None, np.full(440, 0.5)):
        found = hazard_ratio(np.where(events, 5, 10), events, exposed, weights)
        assert 0.001 < found.lower < found.estimate < 1 < found.upper


def test_groups_that_are_never_followed_together_have_no_ratio():
    with pytest.raises(FitError, match="while both groups"):
        hazard_ratio(np.array([1, 1, 5, 9]), np.arange(4) == 2, np.arange(4) < 2)


def test_standardised_differences_agree_with_statsmodels_and_overlap_weights_remove_them():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(3000, 2))
    exposed = rng.random(3000) < 1 / (1 + np.exp(-values[:, 0]))
    columns, weights = sparse.csc_array(values), rng.uniform(0.5, 2, 3000)
    means = [DescrStatsW(values[rows], weights[rows]).mean for rows in (exposed, ~exposed)]
    spread = np.sqrt((values[exposed].var(axis=0) + values[~exposed].var(axis=0)) / 2)
    found = balance.standardised_differences(columns, exposed, weights)
    assert found.sizes == pytest.approx((means[0] - means[1]) / spread)
    assert found.too_large(0.1).tolist() == [True, False]
    weights = balance.weights_to_overlap(balance.propensity_log_odds(columns, exposed), exposed)
    assert abs(balance.standardised_differences(columns, exposed, weights).sizes).max() < 1e-3
