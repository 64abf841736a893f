"""Sets of rows, as sorted arrays of their numbers."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from causalstory.jit import kernel

__all__ = ["NO_ROWS", "RowSet", "is_among", "read_only", "union", "without"]

NO_ROWS = np.empty(0, dtype=np.int32)
# A set this many times larger than another is searched, and not read through.
_FAR_LARGER = 40


class RowSet:
    """Rows that many other sets are laid over, each in about the time of the smaller of the two."""

    def __init__(self, rows: np.ndarray, n_rows: int) -> None:
        self.rows, self.n_rows = read_only(rows), n_rows

    @staticmethod
    def of_mask(mask: np.ndarray) -> "RowSet":
        return RowSet(np.flatnonzero(mask), len(mask))

    @cached_property
    def bits(self) -> np.ndarray:
        return _bits(self.rows, self.n_rows)

    def places(self, other: np.ndarray, terms: Sequence[int] = ()) -> np.ndarray:
        """Where in `rows` those of another set stand. An indexed set can use its `terms`."""
        return _places(self.rows, self.bits, read_only(other))

    def __and__(self, other: np.ndarray) -> np.ndarray:
        return self.rows[self.places(other)]


def read_only(rows: np.ndarray, dtype: type = np.int32) -> np.ndarray:
    """Mapped files are read-only, and Numba would compile a kernel again for other arrays."""
    if not rows.flags.writeable and rows.dtype == dtype and rows.flags.c_contiguous:
        return rows
    view: np.ndarray = np.ascontiguousarray(rows, dtype=dtype).view()
    view.flags.writeable = False
    return view


def is_among(rows: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Which of `rows` are in the sorted set `among`, in time that hardly depends on its size."""
    return _is_among(read_only(rows), read_only(among))


def union(row_sets: Iterable[np.ndarray]) -> np.ndarray:
    """The sorted rows that are in any of these sorted sets."""
    sets = list(row_sets)
    if len(sets) < 2:
        return sets[0] if sets else NO_ROWS
    rows = np.sort(np.concatenate(sets))
    is_new = np.ones(len(rows), dtype=bool)
    np.not_equal(rows[1:], rows[:-1], out=is_new[1:])
    return rows[is_new]


def without(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    return rows[~is_among(rows, others)] if len(others) else rows


@kernel
def _bits(rows: np.ndarray, n_rows: int) -> np.ndarray:
    bits = np.zeros(n_rows // 8 + 1, np.uint8)
    for row in rows:
        bits[row >> 3] |= 1 << (row & 7)
    return bits


@kernel
def _places(own: np.ndarray, bits: np.ndarray, other: np.ndarray) -> np.ndarray:
    places = np.empty(min(len(own), len(other)), np.int32)
    count = at = 0
    if len(other) < _FAR_LARGER * len(own):
        for row in other:
            if bits[row >> 3] >> (row & 7) & 1:
                at = _gallop(own, row, at)
                places[count] = at
                count += 1
    else:
        for place in range(len(own)):
            at = _gallop(other, own[place], at)
            if at < len(other) and other[at] == own[place]:
                places[count] = place
                count += 1
    return places[:count]


@kernel
def _is_among(rows: np.ndarray, among: np.ndarray) -> np.ndarray:
    found, at = np.empty(len(rows), np.bool_), 0
    for i, row in enumerate(rows):
        at = _gallop(among, row, at if i and rows[i - 1] <= row else 0)
        found[i] = at < len(among) and among[at] == row
    return found


@kernel
def _gallop(rows: np.ndarray, row: int, low: int) -> int:
    """The first place from `low` on that holds `row` or more."""
    high, step = low, 1
    while high < len(rows) and rows[high] < row:
        low, high, step = high + 1, high + step, 2 * step
    high = min(high, len(rows))
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if rows[middle] < row else (low, middle)
    return low
