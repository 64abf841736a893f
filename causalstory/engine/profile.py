"""The profile likelihood of one log odds ratio among a few other parameters, compiled.

A screen asks for millions of these. The objective is the log-likelihood of the exposed cells, plus
that of some unexposed cells, plus a quadratic that holds the prior and all other rows. Parameters
before the log odds ratio are free, and those after it stay as they start.
"""

import numpy as np

from causalstory.engine.estimate import Z95
from causalstory.engine.logistic import Cells, Compressed, accumulate
from causalstory.jit import kernel

__all__ = ["Problem", "bound", "climb", "solved"]

Problem = tuple[Compressed, Cells, Compressed, Cells, np.ndarray, np.ndarray, np.ndarray, int]
"""The exposed design and cells; the unexposed; each column's slot; the quadratic's gradient and
information at zero; and the slot of the log odds ratio."""

_MOST_STEPS = 200
_LONGEST_STEP = 3.0
# What is left to climb is added from the quadratic, which is wrong by about its 1.5th power.
_NEAR_ENOUGH = 3e-3
_BOUND_TOLERANCE = 0.02


@kernel
def climb(
    problem: Problem, start: np.ndarray, n_free: int, tolerance: float
) -> tuple[np.ndarray, float, float, np.ndarray]:
    """Damped Newton steps in the first parameters.

    Returns the top, its value, its slope in the log odds ratio, and the information just short of
    it. The value is NaN if there is no top.
    """
    point, focus = start.copy(), problem[-1]
    step, reached = np.zeros(len(start)), -np.inf
    for _ in range(_MOST_STEPS):
        value, gradient, information = _expansion(problem, point)
        if value < reached - 1e-11 * abs(reached):
            for j in range(n_free):
                step[j] /= 2
                point[j] -= step[j]
            continue
        reached, step = value, solved(information, gradient, n_free)
        rise, slope, longest = 0.0, gradient[focus], _LONGEST_STEP
        for j in range(n_free):
            rise += step[j] * gradient[j]
            slope -= information[focus, j] * step[j]
            longest = max(longest, abs(step[j]))
        for j in range(n_free):
            step[j] *= _LONGEST_STEP / longest
            point[j] += step[j]
        if not rise > tolerance:
            return point, value + rise / 2, slope, information
    return point, np.nan, np.nan, information


@kernel
def bound(problem: Problem, best: np.ndarray, peak: float, reach: np.ndarray) -> float:
    """The log odds ratio at which the root of the deviance is Z95, on the side of `reach`.

    `best + reach` is Wald's guess. Newton's method takes it on, kept inside a shrinking bracket.
    """
    focus = problem[-1]
    inside, outside, at, last = 0.0, np.inf, 1.0, 0.0
    point = best.copy()
    for _ in range(_MOST_STEPS):
        for j in range(focus + 1):
            point[j] += (at - last) * reach[j]
        point, value, slope, _information = climb(problem, point, focus, _NEAR_ENOUGH)
        if np.isnan(value):
            break
        root = np.sqrt(max(2 * (peak - value), 1e-12))
        inside, outside = (at, outside) if root < Z95 else (inside, at)
        last, at = at, at + (root - Z95) * root / (slope * reach[focus])
        if abs(root - Z95) < _BOUND_TOLERANCE:
            return float(best[focus] + at * reach[focus])
        if not inside < at < min(outside, 4 * last):
            at = min((inside + outside) / 2, 2 * last)
    return np.nan


@kernel
def solved(information: np.ndarray, right: np.ndarray, size: int) -> np.ndarray:
    """Cholesky's solution of the leading `size` equations. Calling LAPACK would cost more."""
    factor, solution = np.empty((size, size)), right.copy()
    for j in range(size):
        for k in range(j + 1):
            rest = information[j, k]
            for i in range(k):
                rest -= factor[j, i] * factor[k, i]
            factor[j, k] = rest / factor[k, k] if k < j else np.sqrt(rest)
        for k in range(j):
            solution[j] -= factor[j, k] * solution[k]
        solution[j] /= factor[j, j]
    for j in range(size - 1, -1, -1):
        solution[j] /= factor[j, j]
        for k in range(j):
            solution[k] -= factor[j, k] * solution[j]
    return solution


@kernel
def _expansion(problem: Problem, point: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    ours, exposed, theirs, unexposed, slots, at_zero, curvature, focus = problem
    value, gradient, information = 0.0, at_zero.copy(), curvature.copy()
    for j in range(len(point)):
        for k in range(len(point)):
            gradient[j] -= curvature[j, k] * point[k]
        value += (at_zero[j] + gradient[j]) * point[j] / 2
    value += accumulate(ours, slots, exposed, focus, point, gradient, information)
    if len(unexposed[0]):
        value += accumulate(theirs, slots, unexposed, np.int64(-1), point, gradient, information)
    return value, gradient, information
