"""Count one family against every other variable, in a single pass over its unusual rows.

Equal rows are merged and weighted, and a row lists only its cells that differ from the commonest
state. Rows where the whole family is in its commonest states are never visited: their counts
follow by subtraction (Moore and Lee 1998, Cached sufficient statistics).

Variable v owns the slots first[v]:first[v + 1]. Slot first[v] + s stands for state s; as state 0
is never listed, its slot stands for a missing cell.
"""

import copy
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Self

import numba
import numpy as np
from scipy import sparse

from causalstory.engine.dataset import Dataset
from causalstory.engine.patterns import distinct_rows
from causalstory.jit import kernel

__all__ = ["FamilyCounter"]

# With fewer listed cells than this for each thread, handing over costs more than it saves.
_CELLS_A_THREAD = 2_000_000
# Stratum 0 has every parent in state 0. Stratum 1 collects the rows with a missing cell.
_INCOMPLETE = 1
_BATCH = 128


class FamilyCounter:
    """Tables indexed [stratum, state of the node], over rows where the family is complete.

    A stratum is a joint state of the parents. Those that never occur take no room.
    """

    def __init__(self, data: Dataset) -> None:
        self.first, self._levels = data.first_state, data.levels
        by_row, self._pattern = _merge_rows(data)
        self._by_slot = by_row.tocsc()
        self._rows = _unsigned(self._by_slot)
        self._slots = _unsigned(by_row)
        self._weigh(None)
        threads = np.clip(by_row.nnz // _CELLS_A_THREAD, 1, numba.config.NUMBA_NUM_THREADS)
        self._bounds = np.linspace(0, len(self._weights), threads + 1).astype(int).tolist()

    def weighted(self, weights: np.ndarray) -> Self:
        """The counter of the same data, with each row taken a whole number of times."""
        other = copy.copy(self)
        other._weigh(weights)
        return other

    def _weigh(self, weights: np.ndarray | None) -> None:
        self._weights = np.bincount(self._pattern, weights).astype(np.int32)
        self._slot_totals = self._by_slot.T @ self._weights
        self.n_rows = int(self._weights.sum())

    def table(self, node: int, parents: tuple[int, ...]) -> np.ndarray:
        cell, size = self._classify(node, parents)
        return self._complete(np.bincount(cell, self._weights, size), node)

    def tables(self, node: int, parents: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """The family's table, and the same with a last axis that counts each slot."""
        cell, size = self._classify(node, parents)

        def tally(start: int, stop: int) -> np.ndarray:
            counts = np.zeros((size, self.first[-1] + 1), np.int32)
            _tally(cell, start, stop, *self._slots, self._weights, counts)
            return counts

        ranges = pairwise(self._bounds[1:])
        elsewhere = [_threads().submit(tally, start, stop) for start, stop in ranges]
        counts = tally(*self._bounds[:2])
        for part in elsewhere:
            counts += part.result()
        counts[0, :-1], counts[0, -1] = self._slot_totals, self.n_rows
        counts[0] -= counts[1:].sum(axis=0, dtype=np.int32)
        counts = self._complete(counts, node)
        return counts[..., -1].astype(float), counts

    def _classify(self, node: int, parents: tuple[int, ...]) -> tuple[np.ndarray, int]:
        cell = np.zeros(len(self._weights), np.int32)
        return cell, _classify(node, np.array(parents, np.int64), self.first, *self._rows, cell)

    def _complete(self, counts: np.ndarray, node: int) -> np.ndarray:
        by_stratum = counts.reshape(-1, self._levels[node], *counts.shape[1:])
        by_stratum[_INCOMPLETE] = 0
        return by_stratum


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS)


def _unsigned(matrix: sparse.sparray) -> tuple[np.ndarray, np.ndarray]:
    """Offsets and indices, of types that spare a kernel its checks for negative indices."""
    indices = matrix.indices.astype(np.int32, copy=False)
    return matrix.indptr.astype(np.uint64), indices.view(np.uint32)


def _merge_rows(data: Dataset) -> tuple[sparse.csr_array, np.ndarray]:
    """The [row, slot] indicators of each distinct row, and which of them each row is."""
    cells, first = data.cells, data.first_state
    stored = (slice(start, stop) for start, stop in pairwise(cells.indptr))
    columns = ((cells.indices[at], cells.data[at]) for at in stored)
    example, pattern = distinct_rows(columns, data.n_rows)
    rows = cells.tocsr()[example]
    slots = first.astype(np.int32)[rows.indices]
    slots += np.maximum(rows.data, 0)
    offsets = rows.indptr.astype(np.int32 if rows.nnz < 2**31 else np.int64)
    indicators = sparse.csr_array(
        (np.ones(rows.nnz, np.int8), slots, offsets), (len(example), first[-1])
    )
    return indicators, pattern.astype(np.int32)


@kernel
def _classify(
    node: int,
    parents: np.ndarray,
    first: np.ndarray,
    offsets: np.ndarray,
    rows: np.ndarray,
    cell: np.ndarray,
) -> int:
    """Set each row's cell to stratum * states + state, and return the number of cells."""
    states = first[node + 1] - first[node]
    incomplete, size = _INCOMPLETE * states, (_INCOMPLETE + 1) * states
    for parent in parents:
        for slot in range(first[parent], first[parent + 1]):
            moved_to = np.full(size, incomplete if slot == first[parent] else 0)
            moved_to[incomplete] = incomplete
            for at in range(offsets[slot], offsets[slot + 1]):
                before = cell[rows[at]]
                if moved_to[before] == 0:
                    moved_to[before] = size
                    size += states
                cell[rows[at]] = moved_to[before]
    for at in range(offsets[first[node]], offsets[first[node] + 1]):
        cell[rows[at]] = incomplete
    for state in range(1, states):
        for at in range(offsets[first[node] + state], offsets[first[node] + state + 1]):
            cell[rows[at]] += state
    return size


@kernel
def _tally(
    cell: np.ndarray,
    start: int,
    stop: int,
    offsets: np.ndarray,
    slots: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add the rows outside cell 0 to counts[cell, slot], and their total to the last column."""
    batch = np.empty(_BATCH + 1, np.uint32)
    while start < stop:
        size = 0
        while start < stop and size < _BATCH:
            batch[size] = start
            size += cell[start] != 0
            start += 1
        # Taking each row's first slot on its own lets many fetches from memory overlap.
        for row in batch[:size]:
            counts[cell[row], slots[offsets[row]]] += weights[row]
        for row in batch[:size]:
            line, weight = counts[cell[row]], weights[row]
            line[-1] += weight
            for at in range(offsets[row] + np.uint64(1), offsets[row + 1]):
                line[slots[at]] += weight
