"""Add one exposure to a logistic model that is already fitted, at the cost of its own rows.

Two things make it quick. A covariate that is all but unrelated to the exposure keeps its
coefficient, since refitting it would move nothing. And the unexposed rows enter through their
second-order expansion around the fitted model, except those of a covariate that moves too far for
that to hold.

Constants are passed to kernels as NumPy scalars, since Numba compiles again for each literal.
"""

from typing import NamedTuple

import numpy as np

from causalstory.engine.estimate import Z95
from causalstory.engine.logistic import Compressed
from causalstory.engine.profile import Problem, bound, climb, solved
from causalstory.engine.row_tallies import (
    CASES,
    EXPECTED,
    SPREAD,
    SQUARES,
    Tallies,
    as_cells,
    column_sums,
    merged,
    noise_of,
    subtract,
)
from causalstory.jit import kernel

__all__ = ["Fitted", "Precision", "refit"]

_PEAK_TOLERANCE = 1e-4
# A covariate that only widens the interval may do so by this many times the tolerance, squared.
_SLACK_OF_A_VARIANCE = 8


class Fitted(NamedTuple):
    """A model of the event on its distinct rows. Arrays of parameters have the intercept first.

    `is_fitted` marks the parameters that it has; the rest are 0. `gradient` and `information` are
    the likelihood's, and `noise` is the variance of that gradient over draws of the sample.
    """

    design: Compressed
    by_column: Compressed
    tallies: Tallies
    sums: np.ndarray
    parameters: np.ndarray
    is_fitted: np.ndarray
    precisions: np.ndarray
    gradient: np.ndarray
    information: np.ndarray
    noise: np.ndarray
    salts: np.ndarray


class Precision(NamedTuple):
    """In standard errors of the log odds ratio, how far each shortcut may move it.

    That error is taken to have at least the variance `of_sampling`, which a sample would add.
    """

    of_holding: float
    of_expanding: float
    most_refitted: int
    of_sampling: float = 0.0


@kernel
def refit(
    fitted: Fitted,
    ours: Compressed,
    exposed: Tallies,
    theirs: Compressed,
    listed: Tallies,
    is_everyone: bool,
    is_adjusted: np.ndarray,
    precision: Precision,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The unexposed are the rows `listed`, or if `is_everyone` the model's own rows less those.

    Returns the log odds ratio with its bounds, variance, deviance from no effect and variance from
    sampling; every parameter; and the column sums of the exposed and of the unexposed.
    """
    size = len(fitted.parameters)
    own_sums, other_sums = column_sums(ours, exposed, size), column_sums(theirs, listed, size)
    if is_everyone:
        other_sums = fitted.sums - other_sums
    order, focus = _refitted(fitted, own_sums, other_sums, is_adjusted, precision)
    slots, point = np.full(size - 1, -1), np.zeros(len(order))
    point[focus] = np.log((own_sums[0, CASES] + 0.5) / (own_sums[0, EXPECTED] + 0.5))
    for slot in range(1, len(order)):
        if slot != focus:
            slots[order[slot] - 1] = slot
        if slot > focus:
            point[slot] = -fitted.parameters[order[slot]]
            point[focus] -= point[slot] * own_sums[order[slot], EXPECTED] / own_sums[0, EXPECTED]
    exposed = merged(ours, exposed, slots, fitted.salts)
    is_exact, unit = np.zeros(len(order), np.bool_), np.zeros(len(order))
    unit[focus] = 1.0
    while True:
        sums, unexposed = np.zeros((3, len(order), len(order))), listed
        if is_everyone:
            unexposed = _expand(fitted, listed, order, slots, is_exact, sums)
        unexposed = merged(theirs, unexposed, slots, fitted.salts)
        gradient, information = sums[2, 0], sums[0].copy()
        for slot in range(focus + 1):
            weight = fitted.precisions[order[slot]]
            gradient[slot] -= weight * fitted.parameters[order[slot]] * (slot != focus)
            information[slot, slot] += weight
        cells = as_cells(exposed), as_cells(unexposed)
        problem = ours, cells[0], theirs, cells[1], slots, gradient, information, focus
        best, peak, _, at_peak = climb(problem, point, focus + 1, _PEAK_TOLERANCE)
        influence = solved(at_peak, unit, focus + 1)
        if not _mark_strays(sums[0], best, influence, focus, precision, is_exact):
            break
    noise = noise_of(ours, exposed, slots, focus, best, influence)
    if not is_everyone:
        noise += noise_of(theirs, unexposed, slots, np.int64(-1), best, influence)
    for j in range(focus):
        for k in range(focus):
            noise += influence[j] * sums[1, j, k] * influence[k]
    parameters = fitted.parameters.copy()
    for slot in range(len(order)):
        parameters[order[slot]] += best[slot] * (slot != focus)
    return _figures(problem, best, peak, influence, noise), parameters, own_sums, other_sums


@kernel
def _refitted(
    fitted: Fitted, own: np.ndarray, others: np.ndarray, is_adjusted: np.ndarray, limits: Precision
) -> tuple[np.ndarray, int]:
    """The parameter in each slot, and the slot of the log odds ratio, which follows the free ones.

    After it come those that the model has and this exposure must not, to be held at zero. Holding
    a covariate costs its correlation with the exposure, times its own distance from the fit.
    """
    ours = (own[0, CASES] + 0.5) / (own[0, EXPECTED] + 1e-12)
    theirs = (others[0, CASES] + 0.5) / (others[0, EXPECTED] + 1e-12)
    first, second = ours * own[0, SPREAD], theirs * others[0, SPREAD]
    share = 1 / (1 + limits.of_sampling / (1 / first + 1 / second))
    costs = np.full(len(own), -1.0)
    for j in range(1, len(own)):
        sums = ours * own[j, SPREAD], theirs * others[j, SPREAD]
        spread = ours * own[j, SQUARES] + theirs * others[j, SQUARES] + fitted.precisions[j]
        spread -= (sums[0] + sums[1]) ** 2 / (first + second)
        tie = (sums[0] / first - sums[1] / second) ** 2 * first * second / (first + second) / spread
        score = (
            own[j, CASES] - ours * own[j, EXPECTED] - fitted.precisions[j] * fitted.parameters[j]
        )
        score += others[j, CASES] - theirs * others[j, EXPECTED]
        distance = (score**2 + (spread + fitted.noise[j, j]) / _SLACK_OF_A_VARIANCE) / spread
        if is_adjusted[j]:
            costs[j] = tie * distance * share if fitted.is_fitted[j] else np.inf
    order, count = np.zeros(len(own) + 1, np.int64), 1
    while costs.max() >= limits.of_holding**2:
        j = int(costs.argmax())
        if count > limits.most_refitted and fitted.is_fitted[j]:
            break
        order[count], costs[j] = j, -1.0
        count += 1
    focus, order[count] = count, len(own) - 1
    for j in range(1, len(own)):
        if fitted.is_fitted[j] and not is_adjusted[j]:
            count += 1
            order[count] = j
    return order[: count + 1], focus


@kernel
def _expand(
    fitted: Fitted,
    absent: Tallies,
    order: np.ndarray,
    slots: np.ndarray,
    is_exact: np.ndarray,
    sums: np.ndarray,
) -> Tallies:
    """Fill in `subtract`'s sums over the model's rows, less the `absent` and those returned.

    The noise stays that of the returned rows too.
    """
    (starts, having, _), (_, odds, counts) = fitted.by_column, fitted.tallies
    is_taken, most = np.zeros(len(odds) if is_exact.any() else 0, np.bool_), len(absent[0])
    for slot in np.flatnonzero(is_exact):
        most += starts[order[slot]] - starts[order[slot] - 1] if slot else len(odds)
    rows, count = np.empty(most + 1, np.int32), 0
    for slot in np.flatnonzero(is_exact):
        first, last = (starts[order[slot] - 1], starts[order[slot]]) if slot else (0, len(odds))
        for entry in range(first, last):
            row = having[entry] if slot else entry
            rows[count] = row
            count += not is_taken[row]
            is_taken[row] = True
    n_added, places = count, np.empty(len(absent[0]), np.int32)
    for place in range(len(absent[0]) if n_added else 0):
        if is_taken[absent[0][place]]:
            rows[count], places[count - n_added] = absent[0][place], place
            count += 1
    own_odds, own_counts = np.empty(count), np.zeros((count, 4))
    for i in range(count):
        own_odds[i] = odds[rows[i]]
        for k in range(2):
            own_counts[i, k] = (
                counts[rows[i], k] if i < n_added else -absent[2][places[i - n_added], k]
            )
    taken = rows[:count], own_odds, own_counts
    for j in range(len(order)):
        sums[2, 0, j] = fitted.gradient[order[j]]
        for k in range(len(order)):
            sums[0, j, k] = fitted.information[order[j], order[k]]
            sums[1, j, k] = fitted.noise[order[j], order[k]]
    subtract(fitted.design, absent, slots, sums)
    subtract(fitted.design, taken, slots, sums)
    return taken


@kernel
def _mark_strays(
    information: np.ndarray,
    best: np.ndarray,
    influence: np.ndarray,
    focus: int,
    limits: Precision,
    is_exact: np.ndarray,
) -> bool:
    """Mark the parameters that move too far for the expansion, anywhere in the interval."""
    error, has_marked = np.sqrt(influence[focus]), False
    tolerance = limits.of_expanding * np.sqrt(influence[focus] + limits.of_sampling)
    for j in range(len(best)):
        move, leverage = min(abs(best[j]) + 1.3 * Z95 * abs(influence[j]) / error, 30), 0.0
        for k in range(focus):
            leverage += abs(influence[k] * information[k, j])
        # The third derivative of a logistic likelihood is at most its second.
        strays = not leverage * (np.expm1(move) - move) <= tolerance
        if strays and j != focus and not is_exact[j]:
            is_exact[j] = has_marked = True
    return has_marked


@kernel
def _figures(
    problem: Problem, best: np.ndarray, peak: float, influence: np.ndarray, noise: float
) -> np.ndarray:
    focus = problem[-1]
    variance = influence[focus]
    reach = influence * (Z95 / np.sqrt(variance))
    at_null = best - influence * (best[focus] / variance)
    at_null[focus] = 0.0
    # Far from no effect, a p-value needs few digits.
    near_enough = 0.01 + (best[focus] ** 2 / variance / 20) ** 2
    deviance = max(2 * (peak - climb(problem, at_null, focus, near_enough)[1]), 0.0)
    lower, upper = bound(problem, best, peak, reach * -1.0), bound(problem, best, peak, reach)
    return np.array([best[focus], lower, upper, variance, deviance, max(noise, 0.0)])
