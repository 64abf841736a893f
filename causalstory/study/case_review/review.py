"""Review one report: its course, its alternative causes, draft grades, and similar reports."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from causalstory.cbr.model import check_k
from causalstory.errors import InputError, UnknownNameError
from causalstory.files.formats import json_text, plain
from causalstory.files.writing import PathLike, write_folder
from causalstory.grounding.events import EventsSource, read_events
from causalstory.grounding.knowledge import KnowledgeSource, knowledge_from
from causalstory.records.attrition import Source
from causalstory.records.codes import SUSPECTS
from causalstory.records.reading import RecordsSource, read_records
from causalstory.records.reports import Reports
from causalstory.report.digits import number
from causalstory.report.page import render
from causalstory.rowsets import without
from causalstory.study.case_review.duplicates import copies_of
from causalstory.study.case_review.grades import Facts, Timing
from causalstory.study.case_review.series import (
    CaseSeries,
    ReviewedCase,
    exposed_cases,
    review_cases,
)
from causalstory.study.case_review.similar import Likeness
from causalstory.study.comparison.opening import study_of_reports
from causalstory.study.comparison.pair import Comparison
from causalstory.study.comparison.spec import StudySpec
from causalstory.wording import listed

__all__ = ["Bearing", "Contents", "ReportReview", "SimilarReport", "review_report"]

FORMAT_VERSION = 1
_MOST_IDS_COMPARED = 100_000

logger = logging.getLogger(__name__)


class Bearing(StrEnum):
    """How a similar report bears on the question. All but the first argue against the drug."""

    BOTH = "the drug and the event"
    BOTH_BUT_AGAINST = "both, but the wrong order or a negative challenge"
    EVENT_ONLY = "the event without the drug"
    DRUG_ONLY = "the drug without the event"


@dataclass(frozen=True)
class Contents:
    report_id: str
    age_years: float | None
    sex: str | None
    drugs: tuple[str, ...]
    suspects: tuple[str, ...]
    indications: tuple[str, ...]
    reactions: tuple[str, ...]


@dataclass(frozen=True)
class SimilarReport:
    """`review` is there when the report has both the drug and the event."""

    contents: Contents
    bearing: Bearing
    similarity: float
    parts: Mapping[str, float]
    review: ReviewedCase | None


@dataclass(frozen=True, repr=False)
class ReportReview:
    """`n_same_case` counts its suspected duplicates, which are never retrieved."""

    drug: str
    event: str
    contents: Contents
    case: ReviewedCase
    similar: tuple[SimilarReport, ...]
    weights: Mapping[str, float]
    n_same_case: int
    prior_awareness: tuple[str, ...]
    inputs: tuple[Source, ...]

    @property
    def sentences(self) -> list[str]:
        grades, facts = self.case.grades, self.case.facts
        score, lowest, highest = (
            number(n, 0) for n in (grades.naranjo_score, *grades.naranjo_range)
        )
        n_unknown = sum(answer.answer is None for answer in grades.answers)
        causes = listed([cause.name for cause in self.case.alternative_causes])
        return [
            f"Draft WHO-UMC grade for {self.drug} and {self.event}: {grades.who_umc}, "
            f"because {grades.reason}.",
            f"Draft Naranjo grade: {grades.naranjo}. The score is {score}, and its "
            f"{n_unknown} unknown answers could make it anything from {lowest} to {highest}.",
            f"{self._onset} Dechallenge: {facts.dechallenge or 'unknown'}. "
            f"Rechallenge: {facts.rechallenge or 'unknown'}.",
            f"Alternative causes on this report: {causes}."
            if causes
            else "The report records no known alternative cause, which does not rule one out.",
            f"Unknown: {'; '.join(grades.unknown)}.",
        ]

    @property
    def _onset(self) -> str:
        days, timing = self.case.onset_days, self.case.facts.timing
        if timing is Timing.UNKNOWN:
            return "Time to onset: unknown."
        unit = "day" if days in (1, -1) else "days"
        gap = "" if days is None else f" (time to onset: {days:,} {unit})"
        during = ", during treatment" if self.case.facts.is_during_treatment else ""
        return f"The event came {timing.value}{during}{gap}."

    def explain(self) -> str:
        return " ".join(self.sentences)

    def to_html(self) -> str:
        groups = {bearing: [s for s in self.similar if s.bearing is bearing] for bearing in Bearing}
        return render("case_review.html", review=self, groups=groups)

    def save(self, folder: PathLike) -> Path:
        """Write `report.html` and `result.json`."""
        content: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "explanation": self.explain(),
            "grades": self.case.grades,
            **plain(self),
        }
        for case in filter(None, [content["case"], *(s["review"] for s in content["similar"])]):
            case["rivals"] = case.pop("alternative_causes")
            case["facts"]["has_rival"] = case["facts"].pop("has_alternative_cause")
        return write_folder(
            folder, {"report.html": self.to_html(), "result.json": json_text(content)}
        )

    def __repr__(self) -> str:
        return f"<ReportReview of {self.case.report_id!r}: {self.case.grades.who_umc}>"

    def _repr_html_(self) -> str:
        return render("case_review_answer.html", review=self)


def review_report(
    records: RecordsSource | Iterable[RecordsSource],
    report: str | int,
    drug: str | None = None,
    event: str | None = None,
    *,
    knowledge: KnowledgeSource | None = None,
    events: EventsSource | None = None,
    k: int = 3,
) -> ReportReview:
    """Review the report with this report id or case id, with `k` similar reports of each bearing.

    `drug` and `event` may be left out when it has one suspect drug, or one reaction.
    """
    check_k(k)
    knowledge = knowledge_from(knowledge)
    definitions, reports = read_events(events), read_records(records)
    if not isinstance(reports, Reports):
        raise InputError("A case review needs spontaneous reports: FAERS files or tidy tables.")
    reports, row = _locate(reports, str(report).strip())
    contents = _contents(reports, row)
    drug = drug or _only(contents.suspects or contents.drugs, "--drug", contents)
    event = event or _only(contents.reactions, "--event", contents)
    logger.info("Looking for the event's other causes")
    study = study_of_reports(reports, knowledge, StudySpec())
    population, terms = study.population, definitions.of(event, knowledge)
    exposure = population.exposure(drug.strip())
    outcome = population.outcome(event.strip(), terms)
    for name, is_listed, others in (
        (drug, row in exposure.rows, contents.drugs),
        (event, outcome.cases[row], contents.reactions),
    ):
        if not is_listed:
            raise InputError(
                f"Report {contents.report_id} has no {name!r}. It has: {', '.join(others)}."
            )
    comparison = study.pair(drug.strip(), event.strip(), terms)
    logger.info("Retrieving similar reports")
    likeness = Likeness(reports, row, knowledge, exposure.keys, outcome.keys)
    cases = exposed_cases(comparison)
    series = review_cases(comparison, cases, reports.take(cases))
    same_case, n_same_case = copies_of(reports, row)

    def reviewed(row: int) -> ReviewedCase | None:
        return series[int(cases.searchsorted(row))] if row in cases else None

    similar = [
        SimilarReport(_contents(reports, other), bearing, similarity, parts, reviewed(other))
        for bearing, among in _bearings(comparison, cases, series)
        for other, similarity, parts in likeness.nearest(without(among, same_case), k)
    ]
    return ReportReview(
        drug=exposure.name,
        event=outcome.name,
        contents=contents,
        case=series[int(cases.searchsorted(row))],
        similar=tuple(similar),
        weights=likeness.weights,
        n_same_case=n_same_case,
        prior_awareness=tuple(
            f"{finding.sentence()} ({finding.claims[-1].provenance()})"
            for finding in comparison.story.prior_awareness
        ),
        inputs=(*reports.sources, *definitions.sources),
    )


def _locate(reports: Reports, wanted: str) -> tuple[Reports, int]:
    """A report that was removed as a duplicate is reviewed with all duplicates kept."""
    for among in (reports, reports.select(keep_duplicates=True)):
        for column in ("report_id", "case_id"):
            if len(rows := np.flatnonzero((among.column(column) == wanted).to_numpy(bool))):
                return among, int(rows[-1])
    problem = (
        f"None of the {len(reports):,} reports has the id {wanted!r}. An older version of a case, "
        "or a report without a drug or a reaction, is not kept."
    )
    # Among millions of numbers, the nearest are no help.
    known = reports.column("report_id") if len(reports) <= _MOST_IDS_COMPARED else ()
    raise UnknownNameError.among(problem, wanted, known)


def _only(names: tuple[str, ...], option: str, contents: Contents) -> str:
    if len(names) != 1:
        raise InputError(
            f"Choose {option} for report {contents.report_id} from: {', '.join(names)}."
        )
    return names[0]


def _contents(reports: Reports, row: int) -> Contents:
    def terms(column: pd.Series) -> tuple[str, ...]:
        return tuple(sorted(column.dropna().unique()))

    taken = reports.take(np.array([row]))
    report, drugs = taken.reports.iloc[0], taken.drugs
    return Contents(
        report_id=str(report["report_id"]),
        age_years=None if pd.isna(report["age_years"]) else float(report["age_years"]),
        sex=None if pd.isna(report["sex"]) else str(report["sex"]),
        drugs=terms(drugs["ingredient"]),
        suspects=terms(drugs["ingredient"][drugs["role"].isin(SUSPECTS)]),
        indications=terms(drugs["indication"]),
        reactions=terms(taken.reactions["reaction"]),
    )


def _bearings(
    comparison: Comparison, both: np.ndarray, series: CaseSeries
) -> Iterator[tuple[Bearing, np.ndarray]]:
    def argues_against(facts: Facts) -> bool:
        return facts.timing is Timing.BEFORE or "negative" in (facts.dechallenge, facts.rechallenge)

    is_against = series.each(argues_against)
    yield Bearing.BOTH, both[~is_against]
    yield Bearing.BOTH_BUT_AGAINST, both[is_against]
    yield Bearing.EVENT_ONLY, without(comparison.event_model.outcome.case_set.rows, both)
    yield Bearing.DRUG_ONLY, without(comparison.exposure.rows, both)
