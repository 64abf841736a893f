"""What recorded dates say of the order of a drug, or its indication, and the event."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from causalstory.grounding.population import Dated
from causalstory.grounding.report_terms import TermGroups, side_of
from causalstory.grounding.variables import Kind, Variable
from causalstory.records.reports import Reports
from causalstory.rowsets import RowSet, without

__all__ = ["ReportDates"]

_COLUMNS = {Kind.DRUG: "ingredient", Kind.INDICATION: "indication"}


class ReportDates:
    def __init__(self, reports: Reports) -> None:
        self._before, self._after, self.not_after = (
            {kind: reports.index(column, timing=timing) for kind, column in _COLUMNS.items()}
            for timing in ("before", "after", "not after")
        )
        self.begun_late = cache(self._begun_late)
        self._each_term = cache(self._groups)

    def dated(self, variable: Variable, cases: RowSet) -> Dated:
        if (side := side_of(variable.kind)) not in _COLUMNS:
            return Dated()
        before = len(cases & self._before[side].rows(variable.keys))
        after = len(cases & self._after[side].rows(variable.keys))
        return (
            Dated(before, after, len(cases & variable.rows) - before)
            if before or after
            else Dated()
        )

    def often_late(self, cases: RowSet, fewest: int) -> Iterator[tuple[Kind, str]]:
        """The terms that cases date more often after the event than before it.

        Half of `fewest` will do, since synonyms may share the cases.
        """
        for kind, index in self._after.items():
            if index.names:
                after, before = (groups.count(cases.rows) for groups in self._each_term(kind))
                keys = list(index.names)
                late = np.flatnonzero((after > before) & (2 * after >= fewest))
                yield from ((kind, keys[term]) for term in late.tolist())

    def _groups(self, kind: Kind) -> tuple[TermGroups, TermGroups]:
        each = {key: [key] for key in self._after[kind].names}
        return TermGroups(self._after[kind], each), TermGroups(self._before[kind], each)

    def _begun_late(self, drug: frozenset[str]) -> np.ndarray:
        """The reports on which every course of the drug began after the event."""
        after = self._after[Kind.DRUG].rows(drug)
        return without(after, self.not_after[Kind.DRUG].rows(drug)) if len(after) else after
