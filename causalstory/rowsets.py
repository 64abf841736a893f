"""Sets of rows, as sorted arrays of their numbers."""

from collections.abc import Iterable

import numpy as np

__all__ = ["is_among", "union"]


def is_among(rows: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Which of `rows` are in the sorted set `among`, in time that hardly depends on its size."""
    places = np.searchsorted(among, rows.astype(among.dtype))
    return among.take(places, mode="clip") == rows if len(among) else np.zeros(len(rows), bool)


def union(row_sets: Iterable[np.ndarray]) -> np.ndarray:
    """The sorted rows that are in any of these sorted sets."""
    sets = list(row_sets)
    if len(sets) < 2:
        return sets[0] if sets else np.empty(0, dtype=np.int32)
    rows = np.sort(np.concatenate(sets))
    return rows[np.diff(rows, prepend=-1) > 0]
