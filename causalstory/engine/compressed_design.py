"""Rows with the same covariates, as one row with a count.

A million sparse reports have a few thousand distinct patterns, and a regression on those is the
same regression.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

__all__ = ["Patterns", "irrational"]


@lru_cache(maxsize=16)
def _uniform(size: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(1, 2, size)


def irrational(size: int) -> np.ndarray:
    """Equal rows project on these to equal numbers; unequal ones do once in about 2**50 pairs."""
    return _uniform(1 << size.bit_length())[:size]


@dataclass(frozen=True)
class Patterns:
    """In the columns that were compared, row i of the matrix is its row `examples[of_row[i]]`."""

    examples: np.ndarray
    of_row: np.ndarray

    @classmethod
    def of(cls, matrix: sparse.csr_array, columns: ArrayLike | None = None) -> "Patterns":
        direction = irrational(matrix.shape[1])
        if columns is not None:
            direction = direction * np.isin(np.arange(matrix.shape[1]), columns)
        of_row, distinct = pd.factorize(matrix @ direction)
        examples = np.empty(len(distinct), dtype=np.int32)
        examples[of_row] = np.arange(len(of_row))
        return cls(examples, of_row)

    def __len__(self) -> int:
        return len(self.examples)

    def totals(self, weights: np.ndarray | None = None) -> np.ndarray:
        """The sum of a value of each row, or the number of rows, for each pattern."""
        return np.bincount(self.of_row, weights, len(self)).astype(float, copy=False)
