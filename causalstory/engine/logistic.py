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
    "Cells",
    "Compressed",
    "Expansion",
    "LogisticFit",
    "Objective",
    "accumulate",
    "arrays_of",
    "fit_logistic",
    "maximise",
    "precisions_of",
    "slots_of",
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
Compressed = tuple[np.ndarray, np.ndarray, np.ndarray]
"""A compressed sparse matrix for a kernel: its indptr, indices and data."""
Cells = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""Some rows of a design, with the offset, successes and trials of each."""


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

    The parameters are the intercept and then one for each of `columns`.
    """

    def __init__(
        self,
        design: sparse.csr_array,
        columns: ArrayLike,
        rows: np.ndarray,
        successes: np.ndarray,
        trials: np.ndarray,
    ) -> None:
        self.size = np.size(columns) + 1
        self.successes = np.require(successes, float, ["C", "W"])
        self.trials = np.require(trials, float, ["C", "W"])
        self._design, self._slots = arrays_of(design), slots_of(columns, design.shape[1])
        self._cells = rows.astype(np.int32), np.zeros(len(rows)), self.successes, self.trials

    def __call__(self, parameters: np.ndarray) -> Expansion:
        gradient, information = np.zeros(self.size), np.zeros((self.size, self.size))
        value = accumulate(
            self._design, self._slots, self._cells, -1, parameters, gradient, information
        )
        return Expansion(value, gradient, information)

    def fit(
        self, start: np.ndarray | None = None, prior_sd: float = PRIOR_SD, tolerance: float = 1e-9
    ) -> LogisticFit:
        if start is None:
            start = np.zeros(self.size)
            cases = self.successes.sum()
            start[0] = np.log((cases + 0.5) / (self.trials.sum() - cases + 0.5))
        best, at_best = maximise(with_prior(self, self.size, prior_sd), start, tolerance)
        penalty = precisions_of(self.size, prior_sd) @ best**2 / 2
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


def arrays_of(design: sparse.csr_array | sparse.csc_array) -> Compressed:
    return (
        design.indptr.astype(np.int32, copy=False),
        design.indices.astype(np.int32, copy=False),
        design.data.astype(float, copy=False),
    )


def slots_of(columns: ArrayLike, n_columns: int) -> np.ndarray:
    """Each column's place among the parameters, or -1."""
    slots = np.full(n_columns, -1, dtype=np.int64)
    slots[np.asarray(columns, dtype=np.int64)] = np.arange(1, np.size(columns) + 1)
    return slots


def with_prior(likelihood: Objective, size: int, prior_sd: float = PRIOR_SD) -> Objective:
    precisions = precisions_of(size, prior_sd)

    def posterior(parameters: np.ndarray) -> Expansion:
        value, gradient, information = likelihood(parameters)
        pull = precisions * parameters
        information.flat[:: size + 1] += precisions
        return Expansion(value - pull @ parameters / 2, gradient - pull, information)

    return posterior


def maximise(
    objective: Objective, start: np.ndarray, tolerance: float = 1e-9
) -> tuple[np.ndarray, Expansion]:
    """Damped Newton steps on a concave function."""
    point, here = start, objective(start)
    for _ in range(_MOST_STEPS):
        step = solve(here.information, here.gradient)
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


def precisions_of(size: int, prior_sd: float) -> np.ndarray:
    """Of the normal prior on each parameter, the intercept first."""
    precisions = np.full(size, prior_sd**-2.0)
    precisions[0] = _INTERCEPT_SD**-2
    return precisions


@kernel
def accumulate(
    design: Compressed,
    slots: np.ndarray,
    cells: Cells,
    shared: int | np.int64,
    parameters: np.ndarray,
    gradient: np.ndarray,
    information: np.ndarray,
) -> float:
    """Return the cells' log-likelihood, and add its derivatives to the two arrays.

    Unless it is -1, the parameter at `shared` applies to every cell, as the intercept does.
    """
    indptr, indices, data = design
    rows, offsets, successes, trials = cells
    size = len(parameters)
    active, values = np.zeros(size + 1, np.int64), np.ones(size + 1)
    active[1], always = shared, 1 + (shared > 0)
    half, total = np.zeros((size, size)), 0.0
    for i in range(len(rows)):
        count = always
        for entry in range(indptr[rows[i]], indptr[rows[i] + 1]):
            if slots[indices[entry]] > 0:
                active[count], values[count] = slots[indices[entry]], data[entry]
                count += 1
        logit = offsets[i]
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
                half[active[j], active[k]] += weight * values[j] * values[k]
    for j in range(size):
        for k in range(size):
            information[j, k] += half[j, k] + (half[k, j] if j != k else 0.0)
    return total
