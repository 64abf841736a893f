"""What one column would add to a logistic model, or cost it, worked out on its own rows."""

import numpy as np

from causalstory.engine.logistic import PRIOR_SD, Compressed
from causalstory.jit import kernel

__all__ = ["PRECISION", "add_batch", "losses_of", "overlaps_of", "promises_of"]

# Once a gain is this far below the first of its batch, the model has moved too much to trust it.
_BATCH_RANGE = 40
# A column is fitted when its approximate gain reaches this share of the penalty.
_WORTH_A_FIT = 0.7
_ENOUGH_ROWS = 2000
PRECISION = PRIOR_SD**-2

_State = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""Each row's chance under the model, its target, its weight, and the w(w - 1) of its sampling."""


@kernel
def _promise(by_column: Compressed, state: _State, column: int) -> tuple[float, float]:
    """A column's approximate gain in log-likelihood with all else held, and its information."""
    (starts, rows, values), (chances, target, weights, _) = by_column, state
    size = observed = expected = spread = 0.0
    is_binary = True
    for entry in range(starts[column], starts[column + 1]):
        row, value = rows[entry], values[entry]
        is_binary &= value == 1
        size += weights[row]
        observed += value * weights[row] * target[row]
        expected += value * weights[row] * chances[row]
        spread += value * value * weights[row] * chances[row] * (1 - chances[row])
    score = (observed - expected) ** 2 / 2
    if is_binary and spread > 1e-12:
        # Rao's score test makes far too much of three cases where 0.01 are expected.
        deviance = 0.0
        for seen, due in ((observed, expected), (size - observed, size - expected)):
            deviance += seen * np.log(seen / due) if seen > 1e-9 else 0.0
        score = deviance * expected * (1 - expected / size)
    return score / (spread + PRECISION), spread


@kernel
def promises_of(by_column: Compressed, state: _State, columns: np.ndarray) -> np.ndarray:
    found = np.empty((len(columns), 2))
    for i in range(len(columns)):
        found[i, 0], found[i, 1] = _promise(by_column, state, columns[i])
    return found


@kernel
def _change(by_column: Compressed, state: _State, column: int, step: float) -> float:
    """In log-likelihood, if a column's coefficient moves by `step`; less by any sampling noise."""
    (starts, rows, values), (chances, target, weights, noise) = by_column, state
    change = spread = of_sampling = 0.0
    for entry in range(starts[column], starts[column + 1]):
        row, move = rows[entry], step * values[entry]
        change += weights[row] * (target[row] * move - np.log1p(chances[row] * np.expm1(move)))
        chance = max(chances[row], _moved(chances[row], np.exp(move)))
        spread += weights[row] * chance * (1 - chance)
        of_sampling += noise[row] * (target[row] - chance) ** 2
    return change / (1 + of_sampling / (spread + PRECISION))


@kernel
def losses_of(
    by_column: Compressed, state: _State, columns: np.ndarray, effects: np.ndarray
) -> np.ndarray:
    losses = np.empty(len(columns))
    for i in range(len(columns)):
        losses[i] = -_change(by_column, state, columns[i], -effects[i])
    return losses


@kernel
def _best_step(by_column: Compressed, state: _State, column: int) -> float:
    """Newton's method for one coefficient, under its prior."""
    (starts, rows, values), (chances, target, weights, _) = by_column, state
    step = 0.0
    for _round in range(12):
        gradient, spread, factor = -PRECISION * step, PRECISION, np.exp(step)
        for entry in range(starts[column], starts[column + 1]):
            row, value = rows[entry], values[entry]
            chance = _moved(chances[row], factor if value == 1 else np.exp(step * value))
            gradient += value * weights[row] * (target[row] - chance)
            spread += value * value * weights[row] * chance * (1 - chance)
        step += min(max(gradient / spread, -1.5), 1.5)
        if abs(gradient / spread) < 0.1:
            break
    return step


@kernel
def _moved(chance: float, odds_ratio: float) -> float:
    return chance * odds_ratio / (1 - chance + chance * odds_ratio)


@kernel
def overlaps_of(
    by_column: Compressed, by_row: Compressed, state: _State, columns: np.ndarray, slots: np.ndarray
) -> np.ndarray:
    """[column, parameter]: the information that they share, judged on a part of a large flag."""
    (starts, rows, values), (indptr, indices, data) = by_column, by_row
    chances, _, weights, _ = state
    overlaps = np.zeros((len(columns), max(slots.max(), 0) + 1 if len(slots) else 1))
    for i in range(len(columns)):
        first, last = starts[columns[i]], starts[columns[i] + 1]
        step, whole = (last - first) // _ENOUGH_ROWS + 1, 0.0
        for entry in range(first, last):
            row = rows[entry]
            spread = values[entry] * weights[row] * chances[row] * (1 - chances[row])
            whole += spread
            if values[entry] != 1:
                step = 1
        for entry in range(first, last, step):
            row = rows[entry]
            spread = values[entry] * weights[row] * chances[row] * (1 - chances[row])
            overlaps[i, 0] += spread
            for other in range(indptr[row], indptr[row + 1]):
                if slots[indices[other]] > 0:
                    overlaps[i, slots[indices[other]]] += spread * data[other]
        if step > 1:
            overlaps[i] *= whole / overlaps[i, 0]
    return overlaps


@kernel
def add_batch(
    by_column: Compressed,
    state: _State,
    columns: np.ndarray,
    scores: tuple[np.ndarray, np.ndarray, np.ndarray],
    penalty: float,
    room: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Add the best columns in turn, moving the chances of their rows.

    `scores` are their promises, their corrections for overlap, and their priors. A stale promise
    is looked at again only when it comes to the top (Minoux's lazy greedy method).
    """
    (starts, rows, values), chances, (promises, factors, priors) = by_column, state[0], scores
    added, steps, count = np.empty(len(columns), np.int64), np.empty(len(columns)), 0
    hopes, least = promises + priors, _WORTH_A_FIT * penalty
    while count < min(room, len(columns)) and hopes.max() > least:
        best = hopes.argmax()
        stale = hopes[best]
        hopes[best] = _promise(by_column, state, columns[best])[0] * factors[best] + priors[best]
        if hopes[best] < stale and (hopes[best] < hopes.max() or hopes[best] <= least):
            continue
        step, hopes[best] = _best_step(by_column, state, columns[best]), -np.inf
        if _change(by_column, state, columns[best], step) * factors[best] + priors[best] > penalty:
            added[count], steps[count], least = (
                columns[best],
                step,
                max(least, stale / _BATCH_RANGE),
            )
            count += 1
            for entry in range(starts[columns[best]], starts[columns[best] + 1]):
                chances[rows[entry]] = _moved(chances[rows[entry]], np.exp(step * values[entry]))
    return added[:count], steps[:count]
