"""Weighted rows of a design with their outcomes, and the sums that a refit needs of them."""

import numpy as np

from causalstory.engine.logistic import Cells, Compressed
from causalstory.jit import kernel

__all__ = [
    "CASES",
    "EXPECTED",
    "SPREAD",
    "SQUARES",
    "TRIALS",
    "Tallies",
    "as_cells",
    "column_sums",
    "logits_of",
    "merged",
    "noise_of",
]

Tallies = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Rows of a design, their log odds under the event's model, and four counts for each: its cases
and non-cases, and for each of the two the sum of w(w - 1) over sampling weights w."""

TRIALS, CASES, EXPECTED, SPREAD, SQUARES = range(5)
"""The sums for each column x, at chances p: of x, xy, xp, xp(1 - p) and x²p(1 - p)."""

# Rows whose log odds are this close act as one, at their mean chance.
_BIN = 0.2


@kernel
def logits_of(design: Compressed, parameters: np.ndarray) -> np.ndarray:
    indptr, indices, data = design
    logits = np.full(len(indptr) - 1, parameters[0])
    for row in range(len(logits)):
        for entry in range(indptr[row], indptr[row + 1]):
            logits[row] += data[entry] * parameters[indices[entry] + 1]
    return logits


@kernel
def column_sums(design: Compressed, tallies: Tallies, size: int) -> np.ndarray:
    """[parameter, sum], the intercept first."""
    (indptr, indices, data), (rows, logits, counts) = design, tallies
    sums = np.zeros((size, 5))
    for i in range(len(rows)):
        trials, chance = counts[i, 0] + counts[i, 1], 1 / (1 + np.exp(-logits[i]))
        spread = trials * chance * (1 - chance)
        for entry in range(indptr[rows[i]] - 1, indptr[rows[i] + 1]):
            is_intercept = entry < indptr[rows[i]]
            j, value = (0, 1.0) if is_intercept else (indices[entry] + 1, data[entry])
            sums[j, TRIALS] += value * trials
            sums[j, CASES] += value * counts[i, 0]
            sums[j, EXPECTED] += value * trials * chance
            sums[j, SPREAD] += value * spread
            sums[j, SQUARES] += value * value * spread
    return sums


@kernel
def merged(design: Compressed, tallies: Tallies, slots: np.ndarray, salts: np.ndarray) -> Tallies:
    """One row for those that agree in the columns with a slot, and nearly in their log odds.

    Counts may be negative, to take rows out again.
    """
    (indptr, indices, data), (rows, logits, counts) = design, tallies
    size = 4
    while size < 2 * len(rows):
        size *= 2
    table, keys = np.zeros(size, np.int32), np.empty(len(rows))
    examples, totals, n_cells = np.empty(len(rows), np.int32), np.zeros((len(rows), 4)), 0
    expected, unexpected = np.zeros(len(rows)), np.zeros(len(rows))
    for i in range(len(rows)):
        key = np.floor(logits[i] / _BIN) * salts[0]
        for entry in range(indptr[rows[i]], indptr[rows[i] + 1]):
            if slots[indices[entry]] > 0:
                key += data[entry] * salts[indices[entry] + 1]
        place = np.int64(key * 2.0**24) & (size - 1)
        while table[place] and abs(keys[table[place] - 1] - key) > 1e-11:
            place = (place + 1) & (size - 1)
        if not table[place]:
            keys[n_cells], examples[n_cells] = key, rows[i]
            n_cells += 1
            table[place] = n_cells
        cell, odds = table[place] - 1, np.exp(logits[i])
        for k in range(4):
            totals[cell, k] += counts[i, k]
        share = (counts[i, 0] + counts[i, 1]) / (1 + odds)
        expected[cell] += share * odds
        unexpected[cell] += share
    n_kept = 0
    for cell in range(n_cells):
        if totals[cell, 0] + totals[cell, 1] > 1e-6:
            examples[n_kept], keys[n_kept] = (
                examples[cell],
                np.log(expected[cell] / unexpected[cell]),
            )
            for k in range(4):
                totals[n_kept, k] = totals[cell, k]
            n_kept += 1
    return examples[:n_kept], keys[:n_kept], totals[:n_kept]


@kernel
def as_cells(tallies: Tallies, sign: float) -> Cells:
    rows, logits, counts = tallies
    successes, trials = np.empty(len(rows)), np.empty(len(rows))
    for i in range(len(rows)):
        successes[i], trials[i] = sign * counts[i, 0], sign * (counts[i, 0] + counts[i, 1])
    return rows, logits, successes, trials


@kernel
def noise_of(
    design: Compressed,
    tallies: Tallies,
    slots: np.ndarray,
    shared: int | np.int64,
    point: np.ndarray,
    influence: np.ndarray,
    is_centred: bool | np.bool_,
) -> float:
    """The variance that drawing these rows adds to an estimate with this `influence`.

    Cases and non-cases that were each drawn at one rate from a known total are `is_centred`.
    """
    (indptr, indices, data), (rows, logits, counts) = design, tallies
    moments = np.zeros((2, 3))
    for i in range(len(rows)):
        logit, pull = logits[i] + point[0], influence[0]
        if shared > 0:
            logit, pull = logit + point[shared], pull + influence[shared]
        for entry in range(indptr[rows[i]], indptr[rows[i] + 1]):
            slot = slots[indices[entry]]
            if slot > 0:
                logit, pull = (
                    logit + data[entry] * point[slot],
                    pull + data[entry] * influence[slot],
                )
        chance = 1 / (1 + np.exp(-logit))
        for side, residual in enumerate((1 - chance, -chance)):
            moments[side, 0] += counts[i, 2 + side]
            moments[side, 1] += counts[i, 2 + side] * residual * pull
            moments[side, 2] += counts[i, 2 + side] * (residual * pull) ** 2
    variance = moments[0, 2] + moments[1, 2]
    for side in range(2):
        if is_centred and moments[side, 0] > 0:
            variance -= moments[side, 1] ** 2 / moments[side, 0]
    return float(variance)
