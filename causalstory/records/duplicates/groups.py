"""From linked pairs to patients. That A is like B and B like C does not join A and C."""

import numpy as np
import pandas as pd

from causalstory.jit import kernel
from causalstory.records.duplicates.facts import conflict

__all__ = ["group"]


def group(links: pd.DataFrame, ranked: np.ndarray, facts: np.ndarray) -> pd.DataFrame:
    """For each report to remove its `row`, the `kept_row`, and its best link within the group.

    `links` has the rows `a` and `b` and a `score`; `ranked` is their rows, best documented first.
    In that order, a report joins a group if it is linked to the group's first report or to half of
    its members (two at least), and conflicts with none. Reports left alone then try again.
    """
    rank = np.empty(len(facts), np.int32)
    rank[ranked] = np.arange(len(ranked))
    a, b = rank[links["a"]], rank[links["b"]]
    own, partner, link = np.r_[a, b], np.r_[b, a], np.tile(np.arange(len(links)), 2)
    order = np.lexsort((partner, -links["score"].to_numpy()[link], own))
    own, partner, link = own[order], partner[order], link[order]
    heads, following = np.full((2, len(ranked)), -1)
    _join(
        np.searchsorted(own, np.arange(len(ranked) + 1)), partner, facts[ranked], heads, following
    )

    kept = pd.Series(np.arange(len(ranked))).groupby(heads).transform("min").to_numpy()
    within = np.flatnonzero((kept[own] == kept[partner]) & (kept[own] != own))
    within = within[np.argsort(partner[within] != kept[own[within]], kind="stable")]
    removed, first = np.unique(own[within], return_index=True)
    used = links.iloc[link[within[first]]]
    return used.assign(row=ranked[removed], kept_row=ranked[kept[removed]])


@kernel
def _join(
    starts: np.ndarray,
    partners: np.ndarray,
    facts: np.ndarray,
    heads: np.ndarray,
    following: np.ndarray,
) -> None:
    """A group's members are a list that leads on from its head through `following`."""
    for turn in range(2 * len(heads)):
        report = turn % len(heads)
        if heads[report] < 0:
            heads[report] = report
        if heads[report] != report or following[report] >= 0:
            continue
        for link in range(starts[report], starts[report + 1]):
            head = heads[partners[link]]
            if head < 0:
                continue
            n_linked, meets_head = 0, False
            for other in range(starts[report], starts[report + 1]):
                n_linked += heads[partners[other]] == head
                meets_head |= partners[other] == head
            member, size = head, 0
            while member >= 0 and not conflict(facts, report, member):
                member, size = following[member], size + 1
            if member < 0 and (meets_head or 2 * n_linked >= max(size, 3)):
                heads[report] = head
                following[report], following[head] = following[head], report
                break
