"""Notes without timing, as what is mentioned together: in one note, or of one patient."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from causalstory.engine.estimate import Model
from causalstory.engine.odds_ratio import LogisticOdds
from causalstory.errors import UnknownNameError
from causalstory.grounding.population import Exposure, Outcome
from causalstory.grounding.term_population import TermPopulation
from causalstory.grounding.variables import Kind, Variable
from causalstory.kg.graph import KnowledgeGraph
from causalstory.records.attrition import Step, removals
from causalstory.records.notes import NoteMentions
from causalstory.records.term_index import TermIndex
from causalstory.rowsets import RowSet

__all__ = ["NotePopulation"]

_CAVEATS = (
    "Co-occurrence cannot show which came first, nor any risk: the drug may have been given "
    "for the event, or both may be written down because one brings the other to mind.",
    "Longer notes mention more of everything, and no mention does not mean no condition.",
    "Counted by note, a patient with several notes counts several times, so the interval is "
    "too narrow and five notes may be one person's.",
)


class NotePopulation(TermPopulation):
    """Like a bare column, a mention says nothing of its timing, so knowledge alone orders them."""

    has_risks = False
    odds_measure = "co-occurrence odds ratio"
    proportion_measure = "co-occurrence ratio"
    unrecorded = "Fewer than five notes mention it, if any do."

    def __init__(self, found: NoteMentions, knowledge: KnowledgeGraph, by_note: bool) -> None:
        patients, attrition = found.notes["patient"], found.attrition
        self.unit = "notes"
        row_of_note = np.arange(len(patients))
        if not by_note and patients.notna().any():
            self.unit = "patients"
            row_of_note = pd.factorize(patients)[0]
            known = int(patients.notna().sum())
            unknown = removals({"no patient id": len(patients) - known}, known, "notes")
            total = Step("read", 0, int(row_of_note.max()) + 1, self.unit)
            attrition = (*attrition, *unknown, total)
        rows, n_rows = row_of_note[found.mentions["note"]], int(row_of_note.max()) + 1
        self._mentions = TermIndex.of(rows[rows >= 0], found.mentions["concept"][rows >= 0], n_rows)
        super().__init__(n_rows, knowledge, {Kind.COLUMN: self._mentions}, attrition, found.sources)
        self.caveats = _CAVEATS
        self._mentioned_terms: set[str] = set()

    def exposure(self, drug: str) -> Exposure:
        keys = self.knowledge.terms(drug)
        rows, terms = self._rows(drug, keys), dict.fromkeys(self._mentions.counts(keys))
        return Exposure(drug, rows, keys, terms)

    def outcome(self, event: str, terms: Sequence[str] = ()) -> Outcome:
        named = {term: self.knowledge.terms(term, narrower=False) for term in terms}
        self._mentioned_terms.update(t for t, keys in named.items() if self._mentions.present(keys))
        keys = frozenset().union(*named.values()) or self.knowledge.terms(event)
        cases = RowSet(self._rows(event, keys), self.n_rows)
        own = keys | self.knowledge.terms(event)
        return Outcome(event, cases, own, dict.fromkeys(self._mentions.counts(keys)))

    def event_vocabulary(self) -> set[str]:
        """Only terms that were asked for, so that no rare one is offered as a spelling."""
        return self._mentioned_terms

    def measure_later(self, concept: str) -> tuple[Variable, ...]:
        return self.measure(concept)

    def estimator(self, covariates: sparse.csc_array, outcome: np.ndarray) -> Model:
        return LogisticOdds(covariates, outcome, self.odds_measure)

    def _rows(self, name: str, keys: frozenset[str]) -> np.ndarray:
        if not len(rows := self._mentions.rows(keys)):
            problem = f"No note says that its patient has, or takes, {name!r}."
            raise UnknownNameError.among(problem, name, self._mentions.names.values())
        return rows
