"""Each report's paper, drugs, indications and reactions as one list, in the order they are weighed.

Terms are numbered by kind and then from the rarest, so a sorted list has each kind's rarest first.
"""

from typing import NamedTuple

import numpy as np

from causalstory.jit import kernel
from causalstory.records.duplicates.facts import Readable
from causalstory.records.term_index import Lists

REFERENCE, DRUG, INDICATION, REACTION = range(N_KINDS := 4)
# The rarest 40 of a kind settle any match, and a report with 1,500 drugs costs no more.
MOST_OF_A_KIND = 40


class Terms(NamedTuple):
    """Report i has `items[starts[i]:starts[i + 1]]`. The other arrays go by term."""

    starts: np.ndarray
    items: np.ndarray
    kinds: np.ndarray
    n_reports: np.ndarray


def read_terms(reports: Readable, papers: np.ndarray) -> Terms:
    """A paper that only one report cites, and an unknown indication, are left out."""
    sources = [_shared_papers(papers)]
    for column in ("ingredient", "indication", "reaction"):
        index = reports.index(column)
        counts = np.diff(index.by_term.starts)
        if column == "indication":
            counts[["unknown" in key.split() for key in index.names]] = 0
        sources.append((index.by_row, counts))

    starts = np.zeros(len(papers) + 1, np.int64)
    for lists, _ in sources:
        starts += lists.starts
    items, ends = np.empty(starts[-1], np.int32), starts[:-1].copy()
    n_reports: list[np.ndarray] = []
    for lists, counts in sources:
        order = np.argsort(counts, kind="stable")
        numbers = np.where(counts > 0, np.argsort(order) + sum(len(kind) for kind in n_reports), -1)
        _append(
            _frozen(lists.starts, np.int64), _frozen(lists.items, np.int32), numbers, items, ends
        )
        n_reports.append(counts[order])
    _close_gaps(starts, ends, items)
    kinds = np.repeat(np.arange(N_KINDS, dtype=np.int8), list(map(len, n_reports)))
    return Terms(starts, items[: starts[-1]], kinds, np.concatenate(n_reports))


def _shared_papers(papers: np.ndarray) -> tuple[Lists, np.ndarray]:
    rows = np.flatnonzero(papers)
    _, paper, counts = np.unique(papers[rows], return_inverse=True, return_counts=True)
    return Lists(np.r_[0, np.cumsum(papers != 0)], paper), counts * (counts > 1)


def _frozen(array: np.ndarray, dtype: type) -> np.ndarray:
    """Mapped and in-memory arrays alike, so that the kernel is compiled once."""
    view = np.ascontiguousarray(array, dtype).view(np.ndarray)
    view.flags.writeable = False
    return view


@kernel
def _append(
    starts: np.ndarray, given: np.ndarray, numbers: np.ndarray, items: np.ndarray, ends: np.ndarray
) -> None:
    """An insertion sort that keeps the smallest numbers."""
    for row in range(len(ends)):
        first = end = ends[row]
        for at in range(starts[row], starts[row + 1]):
            term = numbers[given[at]]
            is_full = end - first == MOST_OF_A_KIND
            if term < 0 or (is_full and term > items[end - 1]):
                continue
            end += not is_full
            place = end - 1
            while place > first and items[place - 1] > term:
                items[place] = items[place - 1]
                place -= 1
            items[place] = term
        ends[row] = end


@kernel
def _close_gaps(starts: np.ndarray, ends: np.ndarray, items: np.ndarray) -> None:
    filled = 0
    for row in range(len(ends)):
        first, starts[row] = starts[row], filled
        for at in range(first, ends[row]):
            items[filled] = items[at]
            filled += 1
    starts[len(ends)] = filled
