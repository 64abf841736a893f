"""The rows of a screen, one event at a time: resumed where possible, and in parallel if large."""

import logging
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import pandas as pd

from causalstory.errors import InputError
from causalstory.grounding.population import Exposure, Population
from causalstory.grounding.unmatched import UnmatchedTerm, unmatched_terms
from causalstory.kg.graph import KnowledgeGraph
from causalstory.study.comparison.event_model import EventModel, check_distinct
from causalstory.study.comparison.health_records import HealthRecords, PairStudies
from causalstory.study.comparison.spec import StudySpec
from causalstory.study.screening.checkpoint import Checkpoint
from causalstory.study.screening.signal_rows import COLUMNS, signal_row, unestimated_row
from causalstory.study.screening.workers import in_parallel

__all__ = ["PairScreener", "Question", "Screener", "answer_all"]

logger = logging.getLogger(__name__)

# Events times rows. A smaller screen is over before workers would pay for themselves.
_WORTH_WORKERS = 600_000


class Question(NamedTuple):
    event: str
    terms: Sequence[str]
    drugs: Sequence[str]


def answer_all(
    screener: "Screener | PairScreener",
    questions: Sequence[Question],
    checkpoint: Checkpoint | None,
) -> pd.DataFrame:
    def answer(question: Question) -> list[dict[str, Any]]:
        if checkpoint is None or (rows := checkpoint.get(question)) is None:
            rows = list(screener.rows(*question))
            if checkpoint is not None:
                checkpoint.put(rows, question)
        return rows

    population = screener.population
    is_large = population is not None and len(questions) * population.n_rows > _WORTH_WORKERS
    # The first runs alone, so that workers inherit compiled code and the drugs' exposures.
    first, rest = questions[:1], questions[1:]
    answers = chain(map(answer, first), (in_parallel if is_large else map)(answer, rest))
    rows: list[dict[str, Any]] = []
    for number, of_event in enumerate(answers, start=1):
        logger.info("Screened %d of %d events", number, len(questions))
        rows += of_event
    return pd.DataFrame(rows, columns=COLUMNS)


class Screener:
    """The rows of one event at a time. A drug's exposure is looked up once for all events."""

    def __init__(self, population: Population, settings: StudySpec) -> None:
        self.population, self.settings = population, settings
        self.sources, self.attrition = population.sources, population.attrition
        self.unit = population.unit
        self._exposures: dict[str, Exposure | str] = {}

    def rows(
        self, event: str, terms: Sequence[str], drugs: Sequence[str]
    ) -> Iterator[dict[str, Any]]:
        exposures = []
        for drug in drugs:
            if isinstance(exposure := self._exposure(drug), str):
                yield unestimated_row(drug, event, exposure)
            else:
                exposures.append(exposure)
        if not exposures:
            return
        try:
            outcome = self.population.outcome(event, terms)
        except InputError as error:
            for each in exposures:
                yield unestimated_row(each.name, event, str(error), _size(self.population, each))
            return
        yield from _rows_of(EventModel(self.population, outcome, self.settings), exposures)

    def unmatched(self, event: str, terms: Sequence[str]) -> list[UnmatchedTerm]:
        return unmatched_terms(event, terms, self.population.event_vocabulary())

    def _exposure(self, drug: str) -> Exposure | str:
        """The exposure, or the reason that there is none."""
        if drug not in self._exposures:
            try:
                self._exposures[drug] = self.population.exposure(drug)
            except InputError as error:
                self._exposures[drug] = str(error)
        return self._exposures[drug]


def _rows_of(study: EventModel, exposures: Sequence[Exposure]) -> list[dict[str, Any]]:
    """A pair that `assess` would refuse keeps its row, and does not stop the others."""
    try:
        for exposure in exposures:
            check_distinct(exposure, study.outcome)
        return list(map(signal_row, study.compare(exposures)))
    except InputError as error:
        if len(exposures) > 1:
            return [row for each in exposures for row in _rows_of(study, [each])]
        (only,) = exposures
        size = _size(study.population, only)
        return [unestimated_row(only.name, study.outcome.name, str(error), size, None)]


def _size(population: Population, exposure: Exposure) -> int | None:
    return None if population.is_confidential else len(exposure.rows)


class PairScreener:
    """Health records give each pair a cohort of its own, whose attrition `assess` shows."""

    population, attrition, unit = None, (), "patients"

    def __init__(
        self,
        records: HealthRecords,
        knowledge: KnowledgeGraph,
        settings: StudySpec,
        questions: Sequence[Question],
    ) -> None:
        drugs = dict.fromkeys(drug for question in questions for drug in question.drugs)
        terms = [term for question in questions for term in question.terms or [question.event]]
        self._studies = PairStudies(records, knowledge, settings, drugs, terms)
        self.sources = self._studies.sources

    def rows(
        self, event: str, terms: Sequence[str], drugs: Sequence[str]
    ) -> Iterator[dict[str, Any]]:
        for drug in drugs:
            try:
                row = signal_row(self._studies.compare(drug, event, terms))
            except InputError as error:
                row = unestimated_row(drug, event, str(error), n_exposed=None, n_cases=None)
            # As they were asked for, which may be by code.
            yield row | {"drug": drug, "event": event}

    def unmatched(self, event: str, terms: Sequence[str]) -> list[UnmatchedTerm]:
        return unmatched_terms(event, terms, self._studies.recorded(event, terms)) if terms else []
