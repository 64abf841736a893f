"""Adjusted odds ratios with profile-likelihood intervals, for many exposures of one outcome.

With three or four cases Wald's interval is too bold, so both bounds and the p-value come from the
penalised likelihood itself (Heinze and Schemper 2002, Statistics in Medicine).

An exposure touches few rows. The rest enter through their second-order expansion around the model
without exposure, which all exposures share. Where the fit strays too far for that to hold, every
row is evaluated exactly.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from causalstory.engine.compressed_design import Patterns
from causalstory.engine.estimate import Z95, Effect, Estimate
from causalstory.engine.logistic import Binomials, Expansion, maximise, solve, with_prior
from causalstory.errors import FitError
from causalstory.jit import kernel

__all__ = ["LogisticOdds"]

# In log-likelihood. It moves a bound by about a quarter of a percent of a standard error.
_EXPANSION_TOLERANCE = 0.005
_FIT_TOLERANCE = 1e-7
_BOUND_TOLERANCE = 1e-3
_MOST_BOUND_STEPS = 50


class _Counts(NamedTuple):
    patterns: np.ndarray
    successes: np.ndarray
    trials: np.ndarray


class _Baseline(NamedTuple):
    """The model without exposure, with the exposure's parameter appended as zero."""

    point: np.ndarray
    expansion: Expansion


class LogisticOdds:
    """An `Estimator`: logistic regression under a weak normal prior."""

    def __init__(
        self, covariates: sparse.csc_array, outcome: np.ndarray, measure: str = "odds ratio"
    ) -> None:
        self._patterns = Patterns.of(covariates)
        self._outcome = outcome.astype(np.int8)
        self._measure = measure
        self._everyone = self._count(np.arange(len(outcome)))
        self._latest = np.zeros(covariates.shape[1] + 1)
        self._latest[0] = special.logit((outcome.sum() + 0.5) / (len(outcome) + 1))
        self._shared_baseline = lru_cache(maxsize=64)(self._baseline_of_everyone)

    def effect(
        self, exposed: np.ndarray, adjust: Sequence[int], among: np.ndarray | None = None
    ) -> Effect:
        columns = tuple(adjust)
        baseline, everyone = self._shared_baseline(columns), self._everyone
        if among is not None:
            everyone = self._count(among)
            baseline = self._baseline(columns, everyone, baseline.point[:-1])
        profile = _Profile(self._patterns.design, columns, everyone, self._count(exposed), baseline)
        ratio, lower, upper = np.exp([profile.best[-1], *map(profile.bound, (-1, 1))]).tolist()
        estimate = Estimate(
            self._measure, ratio, lower, upper, profile.standard_error, profile.p_value()
        )
        coefficients = dict(zip(columns, profile.best[1:-1].tolist(), strict=True))
        return Effect(estimate, "penalised logistic regression", coefficients)

    def _count(self, rows: np.ndarray) -> _Counts:
        tallies = np.zeros((len(self._patterns), 2), dtype=np.int32)
        _tally(self._patterns.of_row, self._outcome, rows.astype(np.int64, copy=False), tallies)
        trials = tallies[:, 0] + tallies[:, 1]
        present = np.flatnonzero(trials)
        return _Counts(present, tallies[present, 1].astype(float), trials[present].astype(float))

    def _baseline_of_everyone(self, columns: tuple[int, ...]) -> _Baseline:
        slots = [0, *(column + 1 for column in columns)]
        baseline = self._baseline(columns, self._everyone, self._latest[slots])
        self._latest[slots] = baseline.point[:-1]
        return baseline

    def _baseline(self, columns: tuple[int, ...], counts: _Counts, start: np.ndarray) -> _Baseline:
        likelihood = Binomials(self._patterns.design, columns, *counts)
        point = np.append(likelihood.fit(start).parameters, 0.0)
        return _Baseline(point, likelihood(point))


class _Profile:
    """The penalised likelihood of one exposure, whose log odds ratio is the last parameter."""

    def __init__(
        self,
        design: sparse.csr_array,
        columns: tuple[int, ...],
        everyone: _Counts,
        exposed: _Counts,
        baseline: _Baseline,
    ) -> None:
        self._origin = baseline.point
        self._everyone = Binomials(design, columns, *everyone)
        self._exposed = Binomials(design, columns, *exposed, shifted=True)
        self._as_if_unexposed = Binomials(design, columns, *exposed)
        self._unexposed = _minus(baseline.expansion, self._as_if_unexposed(self._origin))
        self._quick = with_prior(self._expanded, len(self._origin))
        self._exact = with_prior(self._unexpanded, len(self._origin))
        self._at_null = self._quick(self._origin).value
        self.best, self._peak = self._maximise(self._origin, n_free=None)
        self._path = self._direction(self._peak)
        self.standard_error = 1 / math.sqrt(self._peak.information[-1] @ self._path)

    def p_value(self) -> float:
        deviance = max(2 * (self._peak.value - self._at_null), 0.0)
        return float(2 * special.ndtr(-math.sqrt(deviance)))

    def bound(self, side: int) -> float:
        """Newton's method on the root of the deviance, which is nearly a straight line."""
        point = self.best + side * Z95 * self.standard_error * self._path
        for step in range(_MOST_BOUND_STEPS):
            point, here = self._maximise(point, n_free=len(point) - 1)
            root = math.sqrt(max(2 * (self._peak.value - here.value), 1e-12))
            move = (root - Z95) * root / here.gradient[-1]
            # A bound may lie in the small gap between the expansion and the exact likelihood.
            if abs(root - Z95) < _BOUND_TOLERANCE + _EXPANSION_TOLERANCE * (step >= 10):
                return float(point[-1] + move)
            halfway_back = -abs(point[-1] - self.best[-1]) / 2
            point = point + side * max(side * move, halfway_back) * self._direction(here)
        raise FitError("The interval of the odds ratio did not converge.")

    @staticmethod
    def _direction(here: Expansion) -> np.ndarray:
        """How the best parameters move as the log odds ratio rises by one."""
        return np.append(-solve(here.information[:-1, :-1], here.information[:-1, -1]), 1.0)

    def _maximise(self, start: np.ndarray, n_free: int | None) -> tuple[np.ndarray, Expansion]:
        point, here = maximise(self._quick, start, n_free, _FIT_TOLERANCE)
        # The third derivative of a logistic likelihood is at most its second.
        error = np.diag(self._unexposed.information) @ np.abs(point - self._origin) ** 3 / 6
        if error < _EXPANSION_TOLERANCE:
            return point, here
        return maximise(self._exact, point, n_free, _FIT_TOLERANCE)

    def _expanded(self, point: np.ndarray) -> Expansion:
        rest, own, offset = self._unexposed, self._exposed(point), point - self._origin
        bend = rest.information @ offset
        value = own.value + rest.value + (rest.gradient - bend / 2) @ offset
        return Expansion(
            value, own.gradient + rest.gradient - bend, own.information + rest.information
        )

    def _unexpanded(self, point: np.ndarray) -> Expansion:
        not_exposed = _minus(self._as_if_unexposed(point), self._exposed(point))
        return _minus(self._everyone(point), not_exposed)


@kernel
def _tally(of_row: np.ndarray, outcome: np.ndarray, rows: np.ndarray, tallies: np.ndarray) -> None:
    for row in rows:
        tallies[of_row[row], outcome[row]] += 1


def _minus(left: Expansion, right: Expansion) -> Expansion:
    return Expansion(
        left.value - right.value,
        left.gradient - right.gradient,
        left.information - right.information,
    )
