"""The G² test for categorical variables, kept calibrated on sparse tables.

With rare drugs and events most cells expect far less than one row, and the textbook χ² is wrong
both ways: it counts empty strata as degrees of freedom, and underrates thin ones. So each
stratum is split into 2×2 tables whose G² add up to its own. Given its margins each is
hypergeometric, which yields the exact mean and variance of its G², and the total is referred to a
scaled χ² with those moments. On ample data that is the textbook test.

Rows are counted 64 at a time, as bits. A row that occurs 13 times is stored three times, in
words of weight 8, 4 and 1, so millions of sparse rows shrink to a few thousand. A table with
very many cells is instead counted by sorting its rows.
"""

import math
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from causalstory.engine.bits import popcount
from causalstory.engine.dataset import MISSING, Dataset
from causalstory.engine.independence.protocol import DatasetTest, chi_squared_log_tail
from causalstory.engine.patterns import distinct_rows
from causalstory.errors import InputError
from causalstory.jit import kernel

__all__ = ["GSquared"]

# A count that varies this much is near enough to normal for its G² to be χ² with one degree.
_AMPLE_VARIANCE = 20.0
_NEGLIGIBLE_CHANCE = 1e-7
_ROWS_A_DEGREE = 5  # of freedom
_BEYOND_DOUBT = math.log(1e-6)
# Bits cost time for each cell of a table, and sorting for each row.
_MOST_CELLS_AS_BITS = 2**15


class GSquared(DatasetTest):
    """`weights` say how many times each row of `data` occurs.

    If they scale up a sample, each pair's statistic is divided by its entry of `design_effects`.
    """

    description = "G²"

    def __init__(
        self,
        data: Dataset,
        alpha: float | None = None,
        weights: ArrayLike | None = None,
        design_effects: np.ndarray | None = None,
    ) -> None:
        super().__init__(data, alpha)
        self._design_effects = design_effects
        if not data.is_discrete:
            name = data.names[data.levels.argmin()]
            raise InputError(f"G² needs categorical columns, but {name!r} is continuous.")
        times = np.ones(data.n_rows, np.int64) if weights is None else np.asarray(weights)
        if times.shape != (data.n_rows,) or (times < 0).any() or (times % 1).any():
            raise InputError(f"weights must be {data.n_rows:,} whole numbers, none negative.")
        cells = data.cells
        columns = ((cells.indices[a:b], cells.data[a:b]) for a, b in pairwise(cells.indptr))
        examples, pattern = distinct_rows(columns, data.n_rows)
        self._distinct = data.take(examples).codes
        self._pack(np.bincount(pattern, times).astype(np.int64))

    def _pack(self, times: np.ndarray) -> None:
        powers = range(max(int(times.max()).bit_length(), 1))
        groups = [np.flatnonzero(times >> power & 1) for power in powers]
        padded = [np.pad(rows, (0, -len(rows) % 64), constant_values=-1) for rows in groups]
        rows = np.concatenate(padded)
        self._times = times
        self._powers = np.repeat(powers, [len(group) // 64 for group in padded])
        bits = np.empty((self.data.first_state[-1], len(rows) // 8), np.uint8)
        for codes, (start, stop) in zip(
            self._distinct, pairwise(self.data.first_state), strict=True
        ):
            states = np.arange(stop - start, dtype=np.int8)[:, None]
            bits[start:stop] = np.packbits((codes[rows] == states) & (rows >= 0), axis=1)
        self._bits = bits.view(np.uint64)

    def log_p_values(self, questions: np.ndarray) -> np.ndarray:
        totals = np.zeros((len(questions), 3))
        levels = self.data.levels[questions]
        # Flags alone stay with bits, since rare ones leave nearly all of their strata empty.
        is_large = (levels.prod(axis=1, dtype=float) > _MOST_CELLS_AS_BITS) & (levels > 2).any(1)
        totals[~is_large] = self._totals_from_bits(questions[~is_large])
        for at in np.flatnonzero(is_large):
            totals[at] = self._totals_from_rows(questions[at])
        statistic, mean, variance = totals.T
        if self._design_effects is not None:
            statistic = statistic / self._design_effects[questions[:, 0], questions[:, 1]]
        with np.errstate(divide="ignore", invalid="ignore"):
            scale = variance / (2 * mean)
            matched = chi_squared_log_tail(statistic / scale, mean / scale)
        # Two moments understate how often a single rare coincidence happens.
        log_p = np.maximum(matched, chi_squared_log_tail(statistic, np.ones(len(questions))))
        # Tables so thin that no arrangement is more telling than another cannot reject.
        log_p[(mean > 0) & (variance < 1e-9)] = 0.0
        # Rows spread over many strata hide even a strong dependence, so finding none says nothing.
        is_thin = (mean * _ROWS_A_DEGREE > self._times.sum()) & (questions.shape[1] > 2)
        return np.where(is_thin & (log_p > _BEYOND_DOUBT), np.nan, log_p)

    def _totals_from_bits(self, questions: np.ndarray) -> np.ndarray:
        totals = np.zeros((len(questions), 3))
        asked = np.ascontiguousarray(questions, np.int64)
        rows = np.full((asked.shape[1] - 1, len(self._powers)), ~np.uint64(0))
        _sum_over_strata(self._bits, self._powers, self.data.first_state, asked, rows, totals)
        return totals

    def _totals_from_rows(self, question: np.ndarray) -> np.ndarray:
        codes = self._distinct[question]
        rows = np.flatnonzero((codes != MISSING).all(axis=0))
        rows = rows[np.lexsort(codes[[0, *range(2, len(codes))]][:, rows])]
        x, y, *_ = codes = np.ascontiguousarray(codes[:, rows])
        changes = np.flatnonzero(np.diff(codes[2:]).any(axis=0)) + 1
        strata = np.concatenate(([0], changes, [len(rows)]))
        totals = np.zeros(3)
        table = np.empty(self.data.levels[question[:2]], np.int64)
        _sum_over_sorted_rows(x, y, self._times[rows], strata, table, totals)
        return totals


@kernel
def _sum_over_strata(
    bits: np.ndarray,
    powers: np.ndarray,
    first: np.ndarray,
    questions: np.ndarray,
    rows: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Add each occupied stratum's G², mean and variance to its question's row of `totals`.

    rows[d] holds the rows in the states now chosen for the first d given variables.
    """
    n_given, n_words = questions.shape[1] - 2, bits.shape[1]
    next_state = np.empty(n_given + 1, np.int64)
    for index in range(len(questions)):
        x, y = questions[index, 0], questions[index, 1]
        table = np.empty((first[x + 1] - first[x], first[y + 1] - first[y]), np.int64)
        depth, next_state[0] = 0, 0
        while depth >= 0:
            if depth == n_given:
                _count(rows[depth], bits, powers, first[x], first[y], table)
                _add_stratum(table, totals[index])
                depth -= 1
                continue
            variable = questions[index, 2 + depth]
            state = first[variable] + next_state[depth]
            if state == first[variable + 1]:
                depth -= 1
                continue
            next_state[depth] += 1
            above, below, chosen = rows[depth], rows[depth + 1], bits[state]
            occupied = np.uint64(0)
            for word in range(n_words):
                below[word] = above[word] & chosen[word]
                occupied |= below[word]
            if occupied:
                depth += 1
                next_state[depth] = 0


@kernel
def _sum_over_sorted_rows(
    x: np.ndarray,
    y: np.ndarray,
    times: np.ndarray,
    strata: np.ndarray,
    table: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Stratum s is rows strata[s]:strata[s + 1], sorted by x. Absent states of x take no room."""
    for stratum in range(len(strata) - 1):
        lines = 0
        for row in range(strata[stratum], strata[stratum + 1]):
            if lines == 0 or x[row] != x[row - 1]:
                for state in range(table.shape[1]):
                    table[lines, state] = 0
                lines += 1
            table[lines - 1, y[row]] += times[row]
        _add_stratum(table[:lines], totals)


@kernel
def _count(
    rows: np.ndarray, bits: np.ndarray, powers: np.ndarray, x: int, y: int, table: np.ndarray
) -> None:
    """Cross the states from x with those from y, stopping once a state's rows are all placed."""
    for i in range(table.shape[0]):
        x_rows, unplaced = bits[x + i], 0
        for word in range(len(rows)):
            unplaced += popcount(rows[word] & x_rows[word]) << powers[word]
        for j in range(table.shape[1]):
            y_rows, count = bits[y + j], 0
            for word in range(len(rows) if unplaced else 0):
                count += popcount(rows[word] & x_rows[word] & y_rows[word]) << powers[word]
            table[i, j] = count
            unplaced -= count


@kernel
def _add_stratum(table: np.ndarray, totals: np.ndarray) -> None:
    """Each cell makes a 2×2 table with the sums of the cells above it and to its left."""
    for i in range(table.shape[0]):
        left = corner = 0
        for j in range(table.shape[1]):
            cell, above = table[i, j], table[i - 1, j] if i else 0
            _add_two_by_two(cell, cell + left, cell + above, cell + left + above + corner, totals)
            left += cell
            corner += above
            table[i, j] += above


@kernel
def _add_two_by_two(cell: int, row: int, column: int, total: int, totals: np.ndarray) -> None:
    if row == 0 or column == 0 or row == total or column == total:
        return
    rest = total - row - column
    totals[0] += _g_squared(cell, row, column, total)
    expected = row * (column / total)
    if expected * (1 - row / total) * (1 - column / total) > _AMPLE_VARIANCE:
        totals[1] += 1.0
        totals[2] += 2.0
        return
    # Walk out both ways from the likeliest count, whose chance is taken as 1.
    mode = int((row + 1) * ((column + 1) / (total + 2)))
    mass = mean = square = 0.0
    for step in range(-1, 2, 2):
        count, chance = mode, 1.0
        while chance > _NEGLIGIBLE_CHANCE:
            if count != mode or step > 0:
                statistic = _g_squared(count, row, column, total)
                mass += chance
                mean += chance * statistic
                square += chance * statistic**2
            if step > 0:
                chance *= (row - count) / (count + 1) * (column - count) / (rest + count + 1)
            else:
                chance *= count / (row - count + 1) * (rest + count) / (column - count + 1)
            count += step
    totals[1] += mean / mass
    totals[2] += square / mass - (mean / mass) ** 2


@kernel
def _g_squared(cell: int, row: int, column: int, total: int) -> float:
    statistic = 0.0
    for observed, margins in (
        (cell, row / total * column),
        (row - cell, row / total * (total - column)),
        (column - cell, (total - row) / total * column),
        (total - row - column + cell, (total - row) / total * (total - column)),
    ):
        if observed > 0:
            statistic += observed * math.log(observed / margins)
    return 2 * statistic
