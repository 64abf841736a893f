"""Logistic regression on sparse rows, under a weak normal prior that keeps sparse cells finite.

>>> fit = fit_logistic(np.array([[0], [1]]), successes=[100, 200], trials=[1000, 1000])
>>> round(float(np.exp(fit.coefficients[0])), 1)
2.2

Greenland and Mansournia (2015), Statistics in Medicine, discuss such priors.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.linalg import lapack

from causalstory.errors import FitError
from causalstory.jit import kernel

__all__ = [
    "PRIOR_SD",
    "Binomials",
    "Expansion",
    "LogisticFit",
    "Objective",
    "fit_logistic",
    "maximise",
    "solve",
    "with_prior",
]

# 95% of the prior's odds ratios lie between 1/134 and 134.
PRIOR_SD = 2.5
_INTERCEPT_SD = 20.0
_MOST_STEPS = 200
_LONGEST_STEP = 3.0


class Expansion(NamedTuple):
    """A log-likelihood at one point, with its gradient and its negative Hessian."""

    value: float
    gradient: np.ndarray
    information: np.ndarray


Objective = Callable[[np.ndarray], Expansion]


@dataclass(frozen=True)
class LogisticFit:
    """`parameters` and `covariance` put the intercept first."""

    parameters: np.ndarray
    information: np.ndarray
    log_likelihood: float

    @property
    def intercept(self) -> float:
        return float(self.parameters[0])

    @property
    def coefficients(self) -> np.ndarray:
        return self.parameters[1:]

    @property
    def covariance(self) -> np.ndarray:
        return np.linalg.inv(self.information)


class Binomials:
    """Counts of successes on some rows of a design, as a likelihood over some of its columns.

    The parameters are the intercept and then one for each of `columns`. With `shifted`, one more
    comes last and applies to every row, as a column of ones would.
    """

    def __init__(
        self,
        design: sparse.csr_array,
        columns: ArrayLike,
        rows: np.ndarray,
        successes: np.ndarray,
        trials: np.ndarray,
        shifted: bool = False,
    ) -> None:
        chosen = np.asarray(columns, dtype=np.int64)
        slots = np.full(design.shape[1], -1, dtype=np.int64)
        slots[chosen] = np.arange(1, len(chosen) + 1)
        self.size = len(chosen) + 1
        self.successes = successes.astype(float, copy=False)
        self.trials = trials.astype(float, copy=False)
        self._arguments = (
            design.indptr.astype(np.int32, copy=False),
            design.indices.astype(np.int32, copy=False),
            design.data.astype(float, copy=False),
            slots,
            rows.astype(np.int64, copy=False),
            self.successes,
            self.trials,
            shifted,
        )

    def __call__(self, parameters: np.ndarray) -> Expansion:
        gradient = np.zeros(len(parameters))
        information = np.zeros((len(parameters), len(parameters)))
        value = _accumulate(*self._arguments, parameters, gradient, information)
        return Expansion(value, gradient, information)

    def fit(self, start: np.ndarray | None = None, prior_sd: float = PRIOR_SD) -> LogisticFit:
        if start is None:
            start = np.zeros(self.size)
            cases = self.successes.sum()
            start[0] = np.log((cases + 0.5) / (self.trials.sum() - cases + 0.5))
        best, at_best = maximise(with_prior(self, self.size, prior_sd), start)
        penalty = _precisions(self.size, prior_sd) @ best**2 / 2
        return LogisticFit(best, at_best.information, at_best.value + penalty)


def fit_logistic(
    design: Any,
    successes: ArrayLike,
    trials: ArrayLike | None = None,
    prior_sd: float = PRIOR_SD,
) -> LogisticFit:
    """Fit a dense or sparse `design`, which has no intercept column, to counts or to 0/1."""
    matrix = sparse.csr_array(design, dtype=float)
    n_rows, n_columns = matrix.shape
    sizes = np.ones(n_rows) if trials is None else np.array(trials, dtype=float)
    counts = np.array(successes, dtype=float)
    rows = Binomials(matrix, np.arange(n_columns), np.arange(n_rows), counts, sizes)
    return rows.fit(prior_sd=prior_sd)


def with_prior(likelihood: Objective, size: int, prior_sd: float = PRIOR_SD) -> Objective:
    precisions = _precisions(size, prior_sd)

    def posterior(parameters: np.ndarray) -> Expansion:
        value, gradient, information = likelihood(parameters)
        pull = precisions * parameters
        information.flat[:: size + 1] += precisions
        return Expansion(value - pull @ parameters / 2, gradient - pull, information)

    return posterior


def maximise(
    objective: Objective, start: np.ndarray, n_free: int | None = None, tolerance: float = 1e-9
) -> tuple[np.ndarray, Expansion]:
    """Damped Newton steps on a concave function. Parameters past `n_free` stay as they start."""
    free = slice(n_free)
    point, here = start, objective(start)
    for _ in range(_MOST_STEPS):
        step = np.zeros(len(point))
        step[free] = solve(here.information[free, free], here.gradient[free])
        if step @ here.gradient < tolerance:
            return point, here
        step *= min(1.0, _LONGEST_STEP / np.abs(step).max())
        rounding = 1e-11 * abs(here.value)
        while (there := objective(point + step)).value < here.value - rounding:
            step /= 2
        point, here = point + step, there
    raise FitError("The logistic model did not converge.")


def solve(information: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Solve a positive definite system. SciPy's wrappers would cost more than the solution."""
    _, solution, failed = lapack.dposv(information, right)
    if failed:
        raise FitError(
            "The logistic model cannot be fitted: a column is infinite or far too large."
        )
    return solution


def _precisions(size: int, prior_sd: float) -> np.ndarray:
    precisions = np.full(size, prior_sd**-2.0)
    precisions[0] = _INTERCEPT_SD**-2
    return precisions


@kernel
def _accumulate(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    slots: np.ndarray,
    rows: np.ndarray,
    successes: np.ndarray,
    trials: np.ndarray,
    shifted: bool,
    parameters: np.ndarray,
    gradient: np.ndarray,
    information: np.ndarray,
) -> float:
    size = len(parameters)
    active = np.zeros(size + 1, np.int64)
    values = np.ones(size + 1)
    always = 1
    if shifted:
        active[1] = size - 1
        always = 2
    total = 0.0
    for i in range(len(rows)):
        count = always
        for entry in range(indptr[rows[i]], indptr[rows[i] + 1]):
            if slots[indices[entry]] > 0:
                active[count] = slots[indices[entry]]
                values[count] = data[entry]
                count += 1
        logit = 0.0
        for j in range(count):
            logit += values[j] * parameters[active[j]]
        small = np.exp(-abs(logit))
        chance = (1.0 if logit > 0 else small) / (1.0 + small)
        total += successes[i] * logit - trials[i] * (max(logit, 0.0) + np.log1p(small))
        residual = successes[i] - trials[i] * chance
        weight = trials[i] * small / (1.0 + small) ** 2
        for j in range(count):
            gradient[active[j]] += values[j] * residual
            for k in range(j + 1):
                information[active[j], active[k]] += weight * values[j] * values[k]
    for j in range(size):
        for k in range(j):
            information[j, k] = information[k, j] = information[j, k] + information[k, j]
    return total
