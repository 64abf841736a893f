"""What an assessment asks of any kind of patient data.

A `Population` turns names into rows: who is exposed, who has the event, and which variables
measure a concept. Spontaneous reports, wide tables, cohorts and notes each have their own.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from causalstory.engine.estimate import Model
from causalstory.engine.survival import FollowUp
from causalstory.grounding.variables import Design, Variable, mask_of
from causalstory.kg.graph import KnowledgeGraph
from causalstory.records.attrition import Source, Step

__all__ = [
    "NEARLY_THE_SAME",
    "SMALLEST_SHARED",
    "Dated",
    "Exposure",
    "Outcome",
    "Population",
    "Subset",
    "can_share",
]

SMALLEST_SHARED = 5

# Rows with both, as a share of rows with either.
NEARLY_THE_SAME = 0.9


def can_share(*counts: int) -> bool:
    """Whether these counts of people may leave health records. Zero points to nobody."""
    return not any(0 < count < SMALLEST_SHARED for count in counts)


@dataclass(frozen=True, eq=False)
class Exposure:
    """`keys` are the drug's own terms, and `terms` counts the rows of each that matched.

    Health records give no count for a term, as some are small.
    `among` limits the comparison to some rows, for the reason given in `restriction`.
    `obstacle` says why the rows are too incomplete for any estimate, if they are.
    """

    name: str
    rows: np.ndarray
    keys: frozenset[str]
    terms: Mapping[str, int | None] = field(default_factory=dict)
    among: np.ndarray | None = None
    restriction: str = ""
    obstacle: str = ""

    def mask(self, n_rows: int) -> np.ndarray:
        return mask_of(self.rows, n_rows)

    def compared(self, n_rows: int) -> np.ndarray | None:
        return None if self.among is None else mask_of(self.among, n_rows)


@dataclass(frozen=True, eq=False)
class Outcome:
    """`values` has the outcome of each row, as booleans or as numbers.

    The search needs yes or no, so for a number `cases` marks the rows above the median.
    `known` marks the rows whose outcome was recorded, unless all were.
    """

    name: str
    values: np.ndarray
    cases: np.ndarray
    keys: frozenset[str]
    terms: Mapping[str, int | None] = field(default_factory=dict)
    known: np.ndarray | None = None

    @property
    def is_binary(self) -> bool:
        return bool(self.values.dtype == bool)


class Subset(NamedTuple):
    """Rows to leave out of a further estimate, because something about them is in doubt."""

    key: str
    label: str
    doubtful: np.ndarray


class Dated(NamedTuple):
    """Cases in which a variable is recorded as starting before the event, after it, or neither."""

    before: int = 0
    after: int = 0
    undated: int = 0


@dataclass(eq=False)
class Population(ABC):
    """`background` is always adjusted for; `variables` are candidates that may come first.

    `unusable` gives the reason for each column that is neither.
    """

    n_rows: int
    knowledge: KnowledgeGraph
    background: tuple[Variable, ...]
    variables: tuple[Variable, ...]
    unusable: Mapping[str, str]
    attrition: tuple[Step, ...]
    sources: tuple[Source, ...]
    follow_up: FollowUp | None = None
    # What these data cannot show.
    caveats: tuple[str, ...] = ()
    # The part of the background that is only presumed to be so, which the story may overrule.
    presumed: frozenset[Variable] = frozenset()

    unit = "patients"
    # Spontaneous reports exist only where something went wrong, so they give no risks.
    is_spontaneous = False
    has_risks = True
    # Whether every variable is known to precede the exposure.
    is_baseline = False
    # Whether small counts must be kept out of the result.
    is_confidential = False
    unrecorded = "The data do not record it."
    odds_measure = "odds ratio"
    proportion_measure = "risk ratio"

    @abstractmethod
    def exposure(self, drug: str) -> Exposure:
        """Raises InputError, naming the cause, if no row is exposed."""

    @abstractmethod
    def outcome(self, event: str, terms: Sequence[str] = ()) -> Outcome:
        """The event as the given terms, or else as itself, its synonyms and narrower terms."""

    @abstractmethod
    def measure(self, concept: str, without: frozenset[str] = frozenset()) -> tuple[Variable, ...]:
        """The variables that record a concept as background. A class leaves out `without`."""

    @abstractmethod
    def measure_later(self, concept: str) -> tuple[Variable, ...]:
        """The variables that record a concept as something that may follow the drug."""

    @abstractmethod
    def estimator(self, covariates: sparse.csc_array, outcome: np.ndarray) -> Model:
        """The default `Estimator` for data of this kind."""

    def check_adjustable(self, variables: Iterable[Variable], outcome: Outcome) -> None:  # noqa: B027
        """Raise InputError if adjusting for these variables could only mislead."""

    def remarks(self, exposure: Exposure, outcome: Outcome) -> tuple[str, ...]:
        """Sentences on what the two names were taken to mean. Too slow for a screen."""
        return ()

    def event_vocabulary(self) -> Collection[str]:
        """The terms from which an event can be defined, if all of them may be shown."""
        return ()

    def sometimes_late(self) -> Iterable[Variable]:
        """The variables that some row dates after its event."""
        return ()

    def follow_up_times(self, outcome: Outcome) -> Iterable[Variable]:
        """The variables that seem to say how long each row was followed."""
        return ()

    def dated(self, variable: Variable, outcome: Outcome) -> Dated:
        return Dated()

    def doubtful_rows(
        self, exposure: Exposure, outcome: Outcome, rescues: frozenset[str]
    ) -> Iterable[Subset]:
        """`rescues` are the name keys of the drugs that are known to treat the event."""
        return ()

    def collinear(self, exposure: Exposure) -> tuple[Variable, ...]:
        """The variables that are present on nearly the same rows as the exposure."""
        if exposure not in self._collinear:
            self._collinear[exposure] = self._find_collinear(exposure)
        return self._collinear[exposure]

    @cached_property
    def _collinear(self) -> dict[Exposure, tuple[Variable, ...]]:
        return {}

    def _find_collinear(self, exposure: Exposure) -> tuple[Variable, ...]:
        variables, by_row, sizes = self._binary
        both = np.bincount(by_row[exposure.rows].indices, minlength=len(variables))
        alike = both >= NEARLY_THE_SAME * (sizes + len(exposure.rows) - both)
        found = (variables[position] for position in np.flatnonzero(alike).tolist())
        return tuple(twin for twin in found if not twin.keys & exposure.keys)

    @cached_property
    def _binary(self) -> tuple[Sequence[Variable], sparse.csr_array, np.ndarray]:
        binary = [v for v in (*self.background, *self.variables) if v.is_binary]
        matrix = Design(binary, self.n_rows).matrix.astype(bool)
        return binary, matrix.tocsr(), np.diff(matrix.indptr)
