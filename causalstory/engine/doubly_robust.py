"""The average effect among the exposed, by augmented inverse probability weighting.

The estimate is consistent if either the model of exposure or the model of the outcome is right
(Robins, Rotnitzky and Zhao 1994, Journal of the American Statistical Association). It
concerns the exposed because they are who a safety question is about, and because unexposed
patients who resemble none of them then do no harm.

The interval allows for both small samples and uneven weights. Residuals are enlarged for their
leverage, and Student's t takes Satterthwaite's degrees of freedom, which are few when a few
unexposed patients carry the weight. With few cases, or few comparable unexposed patients, plain
regression answers instead, and the effect's `method` says so.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from causalstory.engine.estimate import Effect, Estimate
from causalstory.engine.logistic import fit_logistic
from causalstory.engine.odds_ratio import LogisticOdds

__all__ = ["DoublyRobust", "mean_difference"]

_FEWEST_CASES = 10
_FEWEST_COMPARABLE = 10
_METHOD = "doubly robust weighting, among the exposed"
# Keeps a linear model solvable when two columns are the same.
_RIDGE = 1e-3
# Above this leverage a row is fitted by a column of its own, and its residual tells nothing.
_FITTED_EXACTLY = 0.95
_CELLS_AT_ONCE = 2**21


class _Fit(NamedTuple):
    """A model of the outcome. `slopes` is how fast each row's mean moves with its predictor."""

    parameters: np.ndarray
    inverse: np.ndarray
    means: np.ndarray
    slopes: np.ndarray


class _Part(NamedTuple):
    """One independent part of an estimate's variance."""

    variance: float
    freedom: float


class DoublyRobust:
    """An `Estimator`: an odds ratio for a boolean outcome, a mean difference for a number."""

    def __init__(self, covariates: sparse.csc_array, outcome: np.ndarray) -> None:
        self._covariates, self._outcome = covariates, outcome
        self._is_binary = outcome.dtype == bool

    def effect(
        self, exposed: np.ndarray, adjust: Sequence[int], among: np.ndarray | None = None
    ) -> Effect:
        rows = np.arange(len(self._outcome)) if among is None else among
        design = self._covariates[:, list(adjust)].tocsr()[rows].astype(float)
        treated, outcome = np.isin(rows, exposed), self._outcome[rows].astype(float)
        propensity = fit_logistic(design, treated)
        weights = np.exp(propensity.intercept + design @ propensity.coefficients) * ~treated
        if not self._can_weight(treated, outcome, weights, design.shape[1]):
            if self._is_binary:
                return self._logistic.effect(exposed, adjust, among)
            return _linear_effect(design, treated, outcome, adjust)
        fit = (_logistic_fit if self._is_binary else _linear_fit)(design, outcome, ~treated)
        weights /= weights.sum()
        counterfactual = fit.means[treated].mean() + weights @ (outcome - fit.means)
        means = np.array([outcome[treated].mean(), counterfactual])
        if self._is_binary and not 0 < counterfactual < 1:
            return self._logistic.effect(exposed, adjust, among)
        full = _with_ones(design)
        # An unexposed outcome counts by its weight, and again through the model that it shapes.
        imbalance = ((treated / treated.sum() - weights) * fit.slopes) @ full
        influences = weights + full @ (fit.inverse @ imbalance)
        of_others = _noise(influences, full, outcome, fit, ~treated)
        of_exposed = np.array([outcome[treated], fit.means[treated]])
        first, *others = _contrasts(means, of_exposed, of_others, self._is_binary)
        coefficients = dict(zip(adjust, fit.parameters[1:].tolist(), strict=True))
        return Effect(first, _METHOD, coefficients, tuple(others))

    def _can_weight(
        self, treated: np.ndarray, outcome: np.ndarray, weights: np.ndarray, n_columns: int
    ) -> bool:
        effective, size = weights.sum() ** 2 / (weights @ weights), treated.sum()
        spare = len(treated) - size - 2 * n_columns
        if min(effective, size, spare) < _FEWEST_COMPARABLE or weights.sum() < size / 2:
            return False
        if not self._is_binary:
            return True
        # Cases among unexposed patients who carry no weight tell nothing about the exposed.
        risk = np.average(outcome, weights=weights)
        cells = np.bincount(2 * treated + (outcome > 0), minlength=4)
        return bool(min(*cells, effective * risk, effective * (1 - risk)) >= _FEWEST_CASES)

    @cached_property
    def _logistic(self) -> LogisticOdds:
        return LogisticOdds(self._covariates, self._outcome)


def mean_difference(exposed: np.ndarray, unexposed: np.ndarray) -> Estimate:
    """The crude difference, with Welch's interval."""
    parts = (_Part(each.var(ddof=1) / len(each), len(each) - 1) for each in (exposed, unexposed))
    return _student("mean difference", exposed.mean() - unexposed.mean(), *parts)


def _student(measure: str, centre: float, *parts: _Part) -> Estimate:
    """With Satterthwaite's degrees of freedom for the sum of the parts."""
    total = sum(part.variance for part in parts)
    freedom = 1 / sum((v / total) ** 2 / freedom for v, freedom in parts) if total else np.inf
    return Estimate.normal(measure, float(centre), float(np.sqrt(total)), freedom)


def _noise(
    influences: np.ndarray, full: sparse.csr_array, outcome: np.ndarray, fit: _Fit, used: np.ndarray
) -> _Part:
    """The variance of a weighted sum of outcomes, from the residuals of the rows that were used."""
    rows = np.flatnonzero(used)
    blocks = (
        full[b] for b in np.array_split(rows, 1 + len(rows) * full.shape[1] // _CELLS_AT_ONCE)
    )
    reaches = np.concatenate([block.multiply(block @ fit.inverse).sum(axis=1) for block in blocks])
    slopes, squares = fit.slopes[rows], (outcome - fit.means)[rows] ** 2
    leverages = np.minimum(reaches * slopes, _FITTED_EXACTLY)
    pooled = squares.sum() / (slopes @ (1 - leverages))
    variances = np.where(leverages < _FITTED_EXACTLY, squares / (1 - leverages), pooled * slopes)
    expected = influences[rows] ** 2 * slopes
    freedom = min(expected.sum() ** 2 / (expected @ expected), np.sum(1 - leverages))
    return _Part(influences[rows] ** 2 @ variances, freedom)


def _contrasts(
    means: np.ndarray, of_exposed: np.ndarray, of_others: _Part, is_binary: bool
) -> list[Estimate]:
    """`means` and `of_exposed` hold what the exposed showed, then its value without exposure."""

    def contrast(measure: str, scaled: np.ndarray, slopes: np.ndarray) -> Estimate:
        size = of_exposed.shape[1]
        own = _Part(np.var((slopes * [1, -1]) @ of_exposed, ddof=1) / size, size - 1)
        others = _Part(slopes[1] ** 2 * of_others.variance, of_others.freedom)
        return _student(measure, scaled[0] - scaled[1], own, others)

    if not is_binary:
        return [contrast("mean difference", means, np.ones(2))]
    return [
        contrast("odds ratio", special.logit(means), 1 / (means * (1 - means))),
        contrast("risk ratio", np.log(means), 1 / means),
        contrast("risk difference", means, np.ones(2)),
    ]


def _linear_effect(
    design: sparse.csr_array, treated: np.ndarray, outcome: np.ndarray, adjust: Sequence[int]
) -> Effect:
    design = sparse.hstack([design, sparse.csr_array(treated[:, None])], format="csr")
    everyone, full = np.ones(len(outcome), bool), _with_ones(design)
    fit = _linear_fit(design, outcome, everyone)
    spare = max(len(outcome) - full.shape[1], 1)
    robust = _noise(full @ fit.inverse[-1], full, outcome, fit, everyone)
    # The robust variance is blind to a column that copies the exposure; the plain one is not.
    plain = _Part(fit.inverse[-1, -1] * np.sum((outcome - fit.means) ** 2) / spare, spare)
    estimate = _student("mean difference", fit.parameters[-1], max(robust, plain))
    coefficients = dict(zip(adjust, fit.parameters[1:], strict=False))
    return Effect(estimate, "linear regression", coefficients)


def _linear_fit(design: sparse.csr_array, outcome: np.ndarray, used: np.ndarray) -> _Fit:
    full = _with_ones(design)
    ridge, seen = np.diag([0.0] + [_RIDGE] * design.shape[1]), full[used]
    inverse = np.linalg.inv((seen.T @ seen).toarray() + ridge)
    parameters = inverse @ (seen.T @ outcome[used])
    return _Fit(parameters, inverse, full @ parameters, np.ones(len(outcome)))


def _logistic_fit(design: sparse.csr_array, outcome: np.ndarray, used: np.ndarray) -> _Fit:
    fit = fit_logistic(design[used], outcome[used])
    risks = special.expit(fit.intercept + design @ fit.coefficients)
    return _Fit(fit.parameters, fit.covariance, risks, risks * (1 - risks))


def _with_ones(design: sparse.csr_array) -> sparse.csr_array:
    return sparse.hstack([sparse.csr_array(np.ones((design.shape[0], 1))), design], format="csr")
