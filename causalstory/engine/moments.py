"""The covariance of a few features over the rows that have them all.

With few gaps it is the whole table's, less what the incomplete rows put in. The cost therefore
follows the number of gaps, and not the number of rows.
"""

from typing import NamedTuple

import numpy as np

from causalstory.engine.bits import popcount
from causalstory.jit import kernel

__all__ = ["DETERMINED", "Moments", "complete_covariance"]

# A feature with less variance than this left to explain is determined; the rest is rounding.
DETERMINED = 1e-10


class Moments(NamedTuple):
    """Of [feature, row] values in which a missing cell stands at its feature's mean."""

    centred: np.ndarray
    covariance: np.ndarray
    has_gaps: np.ndarray
    gaps: np.ndarray  # [feature, word]: the missing cells, 64 rows to a word

    @classmethod
    def of(cls, features: np.ndarray) -> "Moments":
        missing, n_rows = np.isnan(features), features.shape[1]
        centred = np.where(missing, 0.0, features)
        means = centred.sum(axis=1) / np.maximum(n_rows - missing.sum(axis=1), 1)
        centred -= means[:, None]
        centred[missing] = 0.0
        gaps = np.packbits(np.pad(missing, [(0, 0), (0, -n_rows % 64)]), axis=1, bitorder="little")
        return cls(centred, centred @ centred.T / n_rows, missing.any(axis=1), gaps.view(np.uint64))


@kernel
def complete_covariance(moments: Moments, chosen: np.ndarray) -> tuple[np.ndarray, int]:
    """The covariance of the chosen features, and the number of rows that have them all."""
    size, n_rows = len(chosen), moments.centred.shape[1]
    covariance, has_gaps = np.empty((size, size)), False
    for a in range(size):
        has_gaps |= moments.has_gaps[chosen[a]]
        for b in range(size):
            covariance[a, b] = moments.covariance[chosen[a], chosen[b]]
    if not has_gaps:
        return covariance, n_rows
    incomplete, n_complete = _incomplete_rows(moments, chosen)
    # Subtracting most of the table would lose both time and precision.
    subtracts = 2 * n_complete > n_rows
    sums, products = _sum_over_rows(moments.centred, chosen, incomplete, subtracts)
    for a in range(size):
        for b in range(a + 1):
            total = n_rows * covariance[a, b] - products[a, b] if subtracts else products[a, b]
            # Each feature sums to zero, so the two sets of rows give the same product of sums.
            about_means = total - sums[a] * sums[b] / n_complete
            covariance[a, b] = covariance[b, a] = about_means / n_complete
    return covariance, n_complete


@kernel
def _incomplete_rows(moments: Moments, chosen: np.ndarray) -> tuple[np.ndarray, int]:
    """As bits, and the number of the other rows."""
    rows, n_complete = np.zeros(moments.gaps.shape[1], np.uint64), moments.centred.shape[1]
    for word in range(len(rows)):
        for feature in chosen:
            rows[word] |= moments.gaps[feature, word]
        n_complete -= popcount(rows[word])
    return rows, n_complete


@kernel
def _sum_over_rows(
    values: np.ndarray, chosen: np.ndarray, rows: np.ndarray, inside: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The features' sums and products (a lower triangle), inside or outside a set of rows."""
    size, one = len(chosen), np.uint64(1)
    sums, products, cells = np.zeros(size), np.zeros((size, size)), np.empty(size)
    for word in range(len(rows)):
        bits = rows[word] if inside else ~rows[word]
        while bits:
            row = 64 * word + popcount(~bits & (bits - one))  # of the lowest bit
            bits &= bits - one
            if row >= values.shape[1]:
                break
            for a in range(size):
                cell = cells[a] = values[chosen[a], row]
                sums[a] += cell
                for b in range(a + 1):
                    products[a, b] += cell * cells[b]
    return sums, products
