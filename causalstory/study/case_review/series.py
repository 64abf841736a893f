"""The case series: every report with both the drug and the event, reviewed in the same way."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from causalstory.concepts.names import name_key
from causalstory.files.formats import csv_text
from causalstory.files.writing import PathLike, write_folder
from causalstory.grounding.report_population import ReportPopulation
from causalstory.grounding.variables import mask_of
from causalstory.records.reports import Reports
from causalstory.study.case_review.alternative_causes import Rival, rivals_of
from causalstory.study.case_review.course import courses
from causalstory.study.case_review.grades import (
    NARANJO_GRADES,
    WHO_UMC_GRADES,
    Facts,
    Grades,
    Timing,
    grade,
)
from causalstory.study.comparison.pair import Comparison

__all__ = ["CaseSeries", "ReviewedCase", "case_series", "review_cases"]

_CHALLENGES = ("positive", "negative", "conflicting", "not applicable", "unknown")


@dataclass(frozen=True)
class ReviewedCase:
    """`onset_days` runs from the drug's first start to the event, and needs two complete dates."""

    report_id: str
    onset_days: int | None
    facts: Facts
    rivals: tuple[Rival, ...]

    @property
    def grades(self) -> Grades:
        return grade(self.facts)


@dataclass(frozen=True)
class CaseSeries:
    cases: tuple[ReviewedCase, ...] = field(repr=False)

    def __len__(self) -> int:
        return len(self.cases)

    @property
    def best_documented(self) -> list[ReviewedCase]:
        """The cases with the fewest unknowns first, whichever way they point."""
        return sorted(self.cases, key=lambda case: (len(case.grades.unknown), case.report_id))

    def summary(self) -> dict[str, Any]:
        """Counts only: no report can be told from it."""
        facts = [case.facts for case in self.cases]
        onsets = [d for case in self.cases if (d := case.onset_days) is not None and d >= 0]
        quartiles = np.quantile(onsets, [0.25, 0.5, 0.75]).tolist() if onsets else [None] * 3
        rivals = Counter(rival for case in self.cases for rival in case.rivals)
        return {
            "n_cases": len(self),
            "timing": _tally((each.timing.value for each in facts), [t.value for t in Timing]),
            "onset_days": dict(
                zip(("n", "q1", "median", "q3"), (len(onsets), *quartiles), strict=True)
            ),
            "dechallenge": _tally((each.dechallenge or "unknown" for each in facts), _CHALLENGES),
            "rechallenge": _tally((each.rechallenge or "unknown" for each in facts), _CHALLENGES),
            "who_umc": _tally((case.grades.who_umc for case in self.cases), WHO_UMC_GRADES),
            "naranjo": _tally((case.grades.naranjo for case in self.cases), NARANJO_GRADES),
            "n_with_rival": sum(each.has_rival for each in facts),
            "rivals": [
                {**vars(rival), "n_cases": count}
                for rival, count in sorted(
                    rivals.items(), key=lambda pair: (-pair[1], pair[0].name)
                )
            ],
        }

    def to_frame(self) -> pd.DataFrame:
        rows = [
            (
                *(case.report_id, case.facts.timing.value, case.onset_days),
                *(case.facts.dechallenge or "unknown", case.facts.rechallenge or "unknown"),
                " | ".join(rival.name for rival in case.rivals),
                *(case.grades.who_umc, case.grades.reason, " | ".join(case.grades.unknown)),
                *(case.grades.naranjo, case.grades.naranjo_score, *case.grades.naranjo_range),
            )
            for case in self.cases
        ]
        columns = [
            *("report_id", "timing", "onset_days", "dechallenge", "rechallenge", "rivals"),
            *("who_umc", "reason", "unknown"),
            *("naranjo", "naranjo_score", "naranjo_lowest", "naranjo_highest"),
        ]
        return pd.DataFrame(rows, columns=columns).astype({"onset_days": "Int64"})

    def save(self, folder: PathLike) -> Path:
        """Write `cases.csv`, a row for each report."""
        return write_folder(folder, {"cases.csv": csv_text(self.to_frame())})

    def _repr_html_(self) -> str:
        return str(self.to_frame()._repr_html_())


def case_series(comparison: Comparison) -> CaseSeries | None:
    """The exposed cases, or None if the data are not spontaneous reports."""
    population = comparison.event_model.population
    if not isinstance(population, ReportPopulation):
        return None
    rows = np.flatnonzero(comparison.groups[0] & comparison.event_model.outcome.cases)
    return CaseSeries(tuple(review_cases(comparison, population.reports, rows)))


def review_cases(comparison: Comparison, reports: Reports, rows: np.ndarray) -> list[ReviewedCase]:
    if not len(rows):
        return []
    is_reviewed = mask_of(rows, len(reports))
    present: dict[int, list[Rival]] = defaultdict(list)
    for rival, having in rivals_of(comparison, reports).items():
        for row in having[is_reviewed[having]].tolist():
            present[row].append(rival)
    is_known = any(
        finding.curated and finding.claims[-1].predicate == "CAUSES"
        for finding in comparison.story.prior_awareness
    )
    ids = reports.reports["report_id"].iloc[rows].tolist()
    # The exposure's keys include the comparator's, which a case may list in another role.
    own = frozenset(map(name_key, comparison.exposure.terms))
    table = courses(reports, rows, own, comparison.event_model.outcome.keys)
    return [
        ReviewedCase(
            report_id=str(report_id),
            onset_days=None if np.isnan(course.onset_days) else int(course.onset_days),
            facts=Facts(
                Timing(course.timing),
                course.dechallenge or None,
                course.rechallenge or None,
                has_rival=course.Index in present,
                has_other_suspect=course.has_other_suspect,
                has_indication=course.has_indication,
                is_known_reaction=is_known,
            ),
            rivals=tuple(present.get(course.Index, ())),
        )
        for report_id, course in zip(ids, table.itertuples(), strict=True)
    ]


def _tally(values: Iterable[str], order: Iterable[str]) -> dict[str, int]:
    counts = Counter(values)
    return {value: counts[value] for value in order}
