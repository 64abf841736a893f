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
    "merged",
    "noise_of",
    "odds_of",
    "subtract",
]

Tallies = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Rows of a design, their odds under the event's model, and four counts for each: its cases
and non-cases, and for each of the two the sum of w(w - 1) over sampling weights w."""

TRIALS, CASES, EXPECTED, SPREAD, SQUARES = range(5)
"""The sums for each column x, at chances p: of x, xy, xp, xp(1 - p) and x²p(1 - p)."""

# Rows whose odds agree to two binary digits, so within a quarter, act as one at their mean chance.
_DIGITS_DROPPED = 50


@kernel
def odds_of(design: Compressed, odds_ratios: np.ndarray) -> np.ndarray:
    """Each row's odds, from the exponentials of the parameters."""
    indptr, indices, data = design
    odds = np.empty(len(indptr) - 1)
    for row in range(len(odds)):
        product = odds_ratios[0]
        for entry in range(indptr[row], indptr[row + 1]):
            ratio = odds_ratios[indices[entry] + 1]
            product *= ratio if data[entry] == 1 else ratio ** data[entry]
        odds[row] = min(max(product, 1e-100), 1e100)
    return odds


@kernel
def column_sums(design: Compressed, tallies: Tallies, size: int) -> np.ndarray:
    """[parameter, sum], the intercept first."""
    (indptr, indices, data), (rows, odds, counts) = design, tallies
    sums = np.zeros((size, 5))
    for i in range(len(rows)):
        trials, chance = counts[i, 0] + counts[i, 1], odds[i] / (1 + odds[i])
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
    """One row for those that agree in the columns with a slot, and nearly in their odds.

    Counts may be negative, to take rows out again.
    """
    (indptr, indices, data), (rows, odds, counts) = design, tallies
    digits, size = odds.view(np.int64), 4
    while size < 2 * len(rows):
        size *= 2
    table, keys = np.zeros(size, np.int32), np.empty(len(rows))
    examples, totals, n_cells = np.empty(len(rows), np.int32), np.zeros((len(rows), 4)), 0
    expected, unexpected = np.zeros(len(rows)), np.zeros(len(rows))
    for i in range(len(rows)):
        key = ((digits[i] >> _DIGITS_DROPPED) - 4092) * salts[0]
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
        cell = table[place] - 1
        for k in range(4):
            totals[cell, k] += counts[i, k]
        share = (counts[i, 0] + counts[i, 1]) / (1 + odds[i])
        expected[cell] += share * odds[i]
        unexpected[cell] += share
    n_kept = 0
    for cell in range(n_cells):
        if totals[cell, 0] + totals[cell, 1] > 1e-6:
            examples[n_kept], keys[n_kept] = (
                examples[cell],
                expected[cell] / unexpected[cell],
            )
            for k in range(4):
                totals[n_kept, k] = totals[cell, k]
            n_kept += 1
    return examples[:n_kept], keys[:n_kept], totals[:n_kept]


@kernel
def as_cells(tallies: Tallies) -> Cells:
    rows, odds, counts = tallies
    offsets, successes, trials = np.empty(len(rows)), np.empty(len(rows)), np.empty(len(rows))
    for i in range(len(rows)):
        offsets[i], successes[i] = np.log(odds[i]), counts[i, 0]
        trials[i] = counts[i, 0] + counts[i, 1]
    return rows, offsets, successes, trials


@kernel
def subtract(design: Compressed, tallies: Tallies, slots: np.ndarray, sums: np.ndarray) -> None:
    """Take these rows out of `sums`: an information, a sampling noise, and a row for a gradient."""
    (indptr, indices, data), (rows, odds, counts) = design, tallies
    active, values = np.zeros(sums.shape[1], np.int64), np.ones(sums.shape[1])
    for i in range(len(rows)):
        count, chance = 1, odds[i] / (1 + odds[i])
        for entry in range(indptr[rows[i]], indptr[rows[i] + 1]):
            if slots[indices[entry]] > 0:
                active[count], values[count] = slots[indices[entry]], data[entry]
                count += 1
        spread = (counts[i, 0] + counts[i, 1]) * chance * (1 - chance)
        noise = counts[i, 2] * (1 - chance) ** 2 + counts[i, 3] * chance**2
        for j in range(count):
            sums[2, 0, active[j]] -= values[j] * (
                counts[i, 0] * (1 - chance) - counts[i, 1] * chance
            )
            for k in range(count):
                sums[0, active[j], active[k]] -= spread * values[j] * values[k]
                sums[1, active[j], active[k]] -= noise * values[j] * values[k]


@kernel
def noise_of(
    design: Compressed,
    tallies: Tallies,
    slots: np.ndarray,
    shared: int | np.int64,
    point: np.ndarray,
    influence: np.ndarray,
) -> float:
    """The variance that drawing a group adds to an estimate with this `influence`.

    Its cases and its non-cases were each drawn at one rate, from a known total.
    """
    (indptr, indices, data), (rows, odds, counts) = design, tallies
    moments = np.zeros((2, 3))
    for i in range(len(rows)):
        move, pull = point[0], influence[0]
        if shared > 0:
            move, pull = move + point[shared], pull + influence[shared]
        for entry in range(indptr[rows[i]], indptr[rows[i] + 1]):
            slot = slots[indices[entry]]
            if slot > 0:
                move, pull = move + data[entry] * point[slot], pull + data[entry] * influence[slot]
        chance = 1 / (1 + np.exp(-move) / odds[i])
        for side in range(2):
            term = (1 - side - chance) * pull
            moments[side, 0] += counts[i, 2 + side]
            moments[side, 1] += counts[i, 2 + side] * term
            moments[side, 2] += counts[i, 2 + side] * term**2
    variance = 0.0
    for side in range(2):
        if moments[side, 0] > 0:
            variance += moments[side, 2] - moments[side, 1] ** 2 / moments[side, 0]
    return variance
