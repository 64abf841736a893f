"""Who is compared with whom in each analysis of a pair, and the counts of each."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from causalstory.engine.case_cohort import Contrast, Group
from causalstory.engine.disproportionality import Counts
from causalstory.grounding.population import SMALLEST_SHARED
from causalstory.grounding.variables import Design, Variable, mask_of
from causalstory.rowsets import is_among, union, without
from causalstory.study.comparison.drugs import StudiedDrug
from causalstory.study.comparison.event_fit import EventFit

__all__ = ["Compared", "Contrasts"]


class Compared(NamedTuple):
    """For a measured outcome, the `table` counts the rows above its median."""

    contrast: Contrast
    table: Counts


class Contrasts:
    def __init__(self, event: EventFit, drug: StudiedDrug) -> None:
        self._event, self._drug, self._cases = event, drug, event.outcome.case_set
        known, among = event.outcome.known, drug.exposure.among
        if known is not None:
            among = np.flatnonzero(known) if among is None else among[known[among]]
        self.among: np.ndarray | None = among
        exposure = drug.exposure
        self._own_cases = self._cases.rows[self._cases.places(exposure.rows, exposure.term_numbers)]
        self.main = self.having(())

    @cached_property
    def masks(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the exposed rows and of those that they are compared with."""
        n_rows = self._event.population.n_rows
        exposed = mask_of(self._drug.exposure.rows, n_rows)
        if self.among is None:
            return exposed, ~exposed
        compared = mask_of(self.among, n_rows)
        return exposed & compared, ~exposed & compared

    def having(self, variables: tuple[Variable, ...]) -> Compared:
        """Among the rows that have any of these variables; with none, among all."""
        exposed, others = self._drug.members(variables, self.among)
        own = self._own_cases
        if others is None:
            whole = self._drug.exposure
            contrast = Contrast(Group(exposed, own), None, (whole.rows,), whole.term_numbers)
            totals = len(self._cases.rows), self._event.population.n_rows
            return Compared(contrast, Counts.from_margins(len(own), exposed.size, *totals))
        cases = union(map(self._event.cases_with, variables)) if variables else self._cases.rows
        if self.among is not None:
            cases = cases[is_among(cases, self.among)]
        is_exposed = is_among(cases, own)
        groups = Group(exposed, cases[is_exposed]), Group(others, cases[~is_exposed])
        return Compared(Contrast(*groups), _table(*groups))

    def n_cases_among(self, rows: np.ndarray) -> int:
        """How many of the exposed cases are among these rows."""
        return int(np.count_nonzero(is_among(self.main.contrast.exposed.cases, rows)))

    def without(self, rows: np.ndarray) -> Compared | None:
        """The main contrast less these rows, unless none of them is exposed."""
        (exposed, others, apart, terms), table = self.main
        rows = rows if self.among is None else rows[is_among(rows, self.among)]
        is_exposed = is_among(rows, self._drug.exposure.rows)
        if not is_exposed.any():
            return None
        ours, theirs = rows[is_exposed], rows[~is_exposed]
        exposed = Group(exposed.members, without(exposed.cases, ours), ours)
        if others is not None:
            others = Group(others.members, without(others.cases, theirs), theirs)
            return Compared(Contrast(exposed, others), _table(exposed, others))
        a, lost = len(exposed.cases), len(self._cases & theirs)
        table = Counts(a, exposed.size - a, table.c - lost, table.d - len(theirs) + lost)
        return Compared(Contrast(exposed, None, (*apart, theirs), terms), table)

    def tables(self, compared: Compared, design: Design) -> np.ndarray:
        """As in `Effect`, from every row. Only the main contrast may have sampled subcohorts."""

        def totals(rows: np.ndarray | None, cases: np.ndarray) -> np.ndarray:
            count = self._event.population.column_totals
            return np.column_stack([count(design, rows), count(design, cases)])

        exposed, others, *_ = compared.contrast
        if others is None:
            ours = totals(self._drug.exposure.rows, exposed.cases)
            return np.array([ours, totals(None, self._cases.rows) - ours])
        rows = [group.members.rows for group in (exposed, others)]
        if compared is self.main:
            rows = [np.flatnonzero(mask) for mask in self.masks]
        return np.array([totals(rows[0], exposed.cases), totals(rows[1], others.cases)])

    def obstacle(self, compared: Compared) -> str | None:
        """Why these rows can give no estimate, if they cannot."""
        population, outcome, table = self._event.population, self._event.outcome, compared.table
        exposure, unit = self._drug.exposure, population.unit
        fewest, smaller = 1 if outcome.is_binary else 2, min(table.exposed, table.c + table.d)
        if exposure.obstacle:
            return exposure.obstacle
        if table.exposed < fewest:
            return f"Too few of these {unit} are exposed."
        if smaller < fewest:
            return f"There are too few unexposed {unit} to compare with."
        if population.is_confidential and smaller < SMALLEST_SHARED:
            return f"A group has fewer than five {unit}, too few to show."
        if outcome.is_binary and not table.a + table.c:
            if compared is self.main and exposure.restriction and len(self._cases.rows):
                return f"No case is left after the step {exposure.restriction!r}."
            return f"None of these {unit} has the event."
        if outcome.is_binary and not table.b + table.d:
            return f"All of these {unit} have the event."
        return None


def _table(exposed: Group, others: Group) -> Counts:
    a, c = len(exposed.cases), len(others.cases)
    return Counts(a, exposed.size - a, c, others.size - c)
