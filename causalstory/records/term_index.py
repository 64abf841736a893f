"""Which rows mention which terms, whatever their spelling.

>>> index = TermIndex.of([0, 0, 2], ["Rash", "nausea", "rashes"], n_rows=3)
>>> index.rows(["rash"]).tolist(), index.counts(index.names)
([0, 2], {'Rash': 2, 'nausea': 1})
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from causalstory.concepts.names import name_key
from causalstory.rowsets import union

__all__ = ["Lists", "TermIndex"]


class Lists(NamedTuple):
    """Sorted lists of int32 numbers end to end: list i is `items[starts[i]:starts[i + 1]]`."""

    starts: np.ndarray
    items: np.ndarray

    @classmethod
    def of(cls, matrix: sparse.csc_array | sparse.csr_array) -> "Lists":
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False))

    def __call__(self, number: int) -> np.ndarray:
        return self.items[self.starts[number] : self.starts[number + 1]]


@dataclass(frozen=True, eq=False)
class TermIndex:
    """A sparse row × term matrix, both ways. A term listed three times on a row counts once.

    `names` leads from each name key that occurs, in sorted order, to its commonest spelling. A
    term's number is its place there. The arrays may be memory-mapped, and are never written.
    """

    names: Mapping[str, str]
    by_term: Lists
    by_row: Lists

    @classmethod
    def of(cls, rows: ArrayLike, terms: ArrayLike, n_rows: int) -> "TermIndex":
        spelt = pd.Categorical(terms)
        present = spelt.codes >= 0
        codes = spelt.codes[present]
        uses = np.bincount(codes, minlength=len(spelt.categories))
        spellings = [str(name) for name in spelt.categories]
        keys = [name_key(name) for name in spellings]
        commonest: dict[str, str] = {}
        for used, name, key in sorted(zip(-uses, spellings, keys, strict=True)):
            if used:
                commonest.setdefault(key, name)
        names = dict(sorted(commonest.items()))
        number = {key: place for place, key in enumerate(names)}
        columns = np.array([number.get(key, -1) for key in keys], dtype=np.int32)[codes]
        matrix = sparse.csr_array(
            (np.ones(len(codes), dtype=bool), (np.asarray(rows, dtype=np.int32)[present], columns)),
            shape=(n_rows, len(names)),
        )
        return cls(names, Lists.of(matrix.tocsc()), Lists.of(matrix))

    @cached_property
    def numbers(self) -> Mapping[str, int]:
        return {key: number for number, key in enumerate(self.names)}

    def present(self, keys: Iterable[str]) -> frozenset[str]:
        return frozenset(key for key in keys if key in self.numbers)

    def rows(self, keys: Iterable[str]) -> np.ndarray:
        """The sorted rows that have any of these name keys."""
        return union(self.by_term(self.numbers[key]) for key in self.present(keys))

    def counts(self, keys: Iterable[str]) -> dict[str, int]:
        """The number of rows with each term that occurs, commonest first."""
        sizes = self._sizes
        found = [(self.names[key], sizes[self.numbers[key]]) for key in self.present(keys)]
        return dict(sorted(found, key=lambda term: (-term[1], term[0])))

    @cached_property
    def _sizes(self) -> Sequence[int]:
        return list(np.diff(self.by_term.starts).tolist())
