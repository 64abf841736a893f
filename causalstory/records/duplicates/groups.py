"""From linked pairs to patients. That A is like B and B like C does not join A and C."""

import numpy as np
import pandas as pd

from causalstory.jit import kernel
from causalstory.records.duplicates.facts import conflict

__all__ = ["group"]


def group(links: pd.DataFrame, ranked: np.ndarray, facts: np.ndarray) -> pd.DataFrame:
    """For each report to remove its `row`, the `kept_row`, and the link that placed it.

    `links` has the rows `a` and `b` and a `score`; `ranked` is their rows, best documented first.
    In that order, a report joins a group if it is linked to the kept report or to half of the
    members, and conflicts with none.
    """
    rank = np.empty(len(facts), np.int64)
    rank[ranked] = np.arange(len(ranked))
    a, b = rank[links["a"]], rank[links["b"]]
    later, earlier = np.maximum(a, b), np.minimum(a, b)
    order = np.lexsort((earlier, -links["score"].to_numpy(), later))
    starts = np.searchsorted(later[order], np.arange(len(ranked) + 1))
    kept, (following, placed_by) = np.arange(len(ranked)), np.full((2, len(ranked)), -1)
    _join(starts, earlier[order], facts[ranked], kept, following, placed_by)
    removed = np.flatnonzero(placed_by >= 0)
    used = links.iloc[order[placed_by[removed]]]
    return used.assign(row=ranked[removed], kept_row=ranked[kept[removed]])


@kernel
def _join(
    starts: np.ndarray,
    partners: np.ndarray,
    facts: np.ndarray,
    kept: np.ndarray,
    following: np.ndarray,
    placed_by: np.ndarray,
) -> None:
    """A group's members are a list that leads on from the kept report through `following`."""
    for report in range(len(kept)):
        for link in range(starts[report], starts[report + 1]):
            head = kept[partners[link]]
            n_linked, to_head = 0, -1
            for other in range(starts[report], starts[report + 1]):
                n_linked += kept[partners[other]] == head
                if partners[other] == head:
                    to_head = other
            member, size = head, 0
            while member >= 0 and not conflict(facts, report, member):
                member, size = following[member], size + 1
            if member < 0 and (to_head >= 0 or (n_linked > 1 and 2 * n_linked >= size)):
                kept[report], placed_by[report] = head, link if to_head < 0 else to_head
                following[report], following[head] = following[head], report
                break
