"""Broader and narrower concepts. Cycles are harmless, and nothing is reached through a barrier.

Sources mean different things by one name, so their links do not chain freely. A way up follows one
source as far as that source goes, and only then takes another's links. A report of "liver failure"
may count as acute liver injury, but MeSH has its own place for liver failure, and so the chronic
kind that MeSH files below it does not come along.
"""

from collections.abc import Collection
from itertools import pairwise

import numpy as np

__all__ = ["Hierarchy"]

_Arrival = tuple[int, int | None]  # a concept, and the source of the link that led to it
_Way = tuple[int, int, "_Way | None"]  # a concept, its height, and the way to the one below it


class _Links:
    def __init__(self, starts: np.ndarray, ends: np.ndarray, sources: np.ndarray) -> None:
        order = np.lexsort((ends, starts))
        self._ends = np.c_[ends, sources][order]
        self._first = np.r_[0, np.cumsum(np.bincount(starts))]

    def __getitem__(self, start: int) -> list[list[int]]:
        """The other end and the source of each link."""
        if start + 1 >= len(self._first):
            return []
        return self._ends[self._first[start] : self._first[start + 1]].tolist()


class Hierarchy:
    """Each row of `links` is a child, its parent, and the number of the source that says so.

    Barriers are concepts too broad to mean anything.
    """

    def __init__(self, links: np.ndarray, barriers: Collection[int]) -> None:
        children, parents, sources = links.T
        self._up = _Links(children, parents, sources)
        self._down = _Links(parents, children, sources)
        self._barriers = barriers
        self._ways_up: dict[int, dict[int, _Way]] = {}

    def parents(self, concept: int) -> list[int]:
        return [parent for parent, _ in self._up[concept]]

    def ancestors(self, concept: int) -> Collection[int]:
        """The concept and everything broader."""
        return self._ways(concept).keys()

    def descendants(self, concept: int) -> Collection[int]:
        """The concept and everything narrower."""
        queue: list[_Arrival] = [(concept, None)]
        seen = set(queue)
        for parent, above in queue:
            for child, below in self._down[parent]:
                is_new = (child, below) not in seen and child not in self._barriers
                if is_new and self._chains(below, parent, above):
                    seen.add((child, below))
                    queue.append((child, below))
        return dict(queue).keys()

    def distance(self, concept: int, ancestor: int) -> int:
        """The number of `steps`."""
        way = self._ways(concept).get(ancestor)
        return way[1] if way else 0

    def steps(self, concept: int, ancestor: int) -> list[tuple[int, int]]:
        """The (child, parent) links of a shortest way up; none if there is no way."""
        way, downwards = self._ways(concept).get(ancestor), []
        while way:
            reached, _, way = way
            downwards.append(reached)
        return list(pairwise(reversed(downwards)))

    def _ways(self, concept: int) -> dict[int, _Way]:
        """For each ancestor, a shortest way up to it. Ways share their beginnings."""
        if concept not in self._ways_up:
            queue: list[_Arrival] = [(concept, None)]
            ways: dict[_Arrival, _Way] = {queue[0]: (concept, 0, None)}
            shortest: dict[int, _Way] = {}
            for child, below in queue:
                shortest.setdefault(child, way := ways[child, below])
                for parent, above in self._up[child]:
                    is_new = (parent, above) not in ways and parent not in self._barriers
                    if is_new and self._chains(below, child, above):
                        ways[parent, above] = (parent, way[1] + 1, way)
                        queue.append((parent, above))
            self._ways_up[concept] = shortest
        return self._ways_up[concept]

    def _chains(self, below: int | None, concept: int, above: int | None) -> bool:
        """Whether one source's link up to a concept goes on by another's link up from it."""
        if below == above or None in (below, above):
            return True
        return all(source != below for _, source in self._up[concept])
