"""Reaction terms that vanish or appear from one quarter to the next.

MedDRA renames and merges terms twice a year, and reports keep the name of their day. One event
then lies under two names, and a drug of one era seems to cause only that era's name.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from causalstory.concepts.related import likeness
from causalstory.kg.graph import KnowledgeGraph
from causalstory.records.reports import Reports

__all__ = ["renaming_remarks"]

# Quarters with reports that are compared on each side of a change.
_WINDOW = 4
# Reports that the silent side would have had. Chance leaves none of 12 about 6 times in a million.
_FEWEST_EXPECTED = 12
# Late and corrected reports keep a few of the old name.
_STRAGGLERS = 0.05
# A counterpart moves by at least this share of the term's change; an unrelated one, by no more
# than its inverse.
_MATCHING = 0.5


class _History(NamedTuple):
    """`cases` has a row for each quarter and a column for each term. `sizes` sums its rows."""

    sizes: np.ndarray
    cases: np.ndarray

    def rates(self, change: int) -> tuple[np.ndarray, np.ndarray]:
        """Each term's share of all reactions before a quarter, and from it on."""
        before, after = slice(max(change - _WINDOW, 0), change), slice(change, change + _WINDOW)
        return self._rate(before), self._rate(after)

    def _rate(self, quarters: slice) -> np.ndarray:
        return np.asarray(self.cases[quarters].sum(axis=0) / self.sizes[quarters].sum())


def renaming_remarks(
    keys: frozenset[str], reports: Reports, knowledge: KnowledgeGraph
) -> Iterator[str]:
    """A sentence for each of these terms that starts or stops abruptly."""
    reactions = reports.index("reaction")
    table = reports.reaction_history()
    cases = table.to_numpy().T
    history = _History(cases.sum(axis=1), cases)
    names, told = list(reactions.names.values()), set()
    own = sorted(reactions.numbers[key] for key in keys)
    for vanishes in (True, False):
        for term in own:
            if term in told or (change := _change(history, term, vanishes)) is None:
                continue
            quarter = str(table.columns[change]).replace("Q", " Q")
            verb = "vanishes from" if vanishes else "first appears in"
            remark = f"The term {names[term]!r} {verb} the reports in {quarter}"
            other = _counterpart(history, term, change, names, knowledge)
            if other is None:
                cause = "retired" if vanishes else "added"
                yield f"{remark}, as it would if MedDRA had {cause} it."
                continue
            told.add(other)
            relation = "successor" if vanishes else "predecessor"
            fate = (
                "is counted too" if other in own else "is not counted: define the event with both"
            )
            yield f"{remark}. Its likely {relation} in MedDRA, {names[other]!r}, {fate}."


def _change(history: _History, term: int, vanishes: bool) -> int | None:
    """The first quarter after the term stops for good, or the quarter in which it starts."""
    step = 1 if vanishes else -1
    cases, sizes = history.cases[::step, term], history.sizes[::step]
    for cut in range(1, len(cases)):
        live, silent = slice(max(cut - _WINDOW, 0), cut), slice(cut, cut + _WINDOW)
        rate = cases[live].sum() / sizes[live].sum()
        expected = rate * sizes[silent].sum()
        is_silent = cases[silent].sum() <= _STRAGGLERS * expected
        is_for_good = cases[cut:].sum() <= _STRAGGLERS * rate * sizes[cut:].sum()
        is_clear = min(expected, cases[live].sum()) >= _FEWEST_EXPECTED
        if is_silent and is_for_good and is_clear:
            return cut if vanishes else len(cases) - cut
    return None


def _counterpart(
    history: _History, term: int, change: int, names: list[str], knowledge: KnowledgeGraph
) -> int | None:
    """The term that makes the opposite move: a synonym, a related name, or the one of its size."""
    before, after = history.rates(change)
    taken = (after - before) / (before[term] - after[term])
    is_abrupt = np.minimum(before, after) <= _STRAGGLERS * np.maximum(before, after)
    synonyms = knowledge.terms(names[term], narrower=False)
    ranked = []
    for other in np.flatnonzero(taken >= _MATCHING).tolist():
        is_synonym = not synonyms.isdisjoint(knowledge.terms(names[other], narrower=False))
        alike = 2 if is_synonym else likeness(names[term], names[other])
        if alike > 1 / 3 or (is_abrupt[other] and taken[other] <= 1 / _MATCHING):
            ranked.append((alike, -abs(np.log(taken[other])), other))
    return max(ranked)[-1] if ranked else None
