"""The analyst's choices, and the population that they define."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from typing import Any

from causalstory.arguments import as_names
from causalstory.engine.constraints import NO_CONSTRAINTS, Constraints
from causalstory.errors import InputError, UnknownNameError
from causalstory.grounding.population import Population
from causalstory.grounding.report_population import ReportPopulation
from causalstory.grounding.table_population import TablePopulation
from causalstory.kg.graph import KnowledgeGraph
from causalstory.records.reports import Reports
from causalstory.records.wide import WideTable
from causalstory.study.comparison.date_window import within_window

__all__ = ["StudySpec", "population_of"]


@dataclass(frozen=True)
class StudySpec:
    """Everything but the inputs that decides an estimate. `assess` describes each field."""

    role: str = "any"
    comparator: str | None = None
    since: str | None = None
    until: str | None = None
    adjust: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    covariates: tuple[str, ...] | None = None
    after: tuple[str, ...] = ()
    constraints: Constraints = NO_CONSTRAINTS
    min_support: int = 1
    claim_sources: tuple[str, ...] | None = None
    known_before: int | None = None
    washout: int | None = None
    risk_window: int | str | None = None
    schema: str | None = None
    cohort_table: str | None = None
    notes: bool = False
    by_note: bool = False

    @classmethod
    def of(cls, **options: Any) -> "StudySpec":
        """From the keywords of `assess`: one name will do for a list, and a year for a date."""
        known = {field.name for field in fields(cls)}
        if unknown := sorted(options.keys() - known):
            raise UnknownNameError.among(f"There is no option {unknown[0]!r}.", unknown[0], known)
        given = {name: value for name, value in options.items() if value is not None}
        return cls(**given | {name: _TIDY[name](given[name]) for name in given.keys() & _TIDY})

    def refuse(self, options: Iterable[str], data: str) -> None:
        """An option that would do nothing for this kind of data is a mistake."""
        for option in options:
            if getattr(self, option) != getattr(StudySpec, option):
                raise InputError(f"--{option.replace('_', '-')} does not apply to {data}.")

    def chosen(self) -> dict[str, str]:
        """The settings that differ from their defaults, in words."""
        changed = {k: v for k, v in vars(self).items() if v != getattr(StudySpec, k)}
        if changed.pop("constraints", None):
            changed["constraints"] = "the analyst's own"
        return {k: ", ".join(v) if isinstance(v, tuple) else str(v) for k, v in changed.items()}


_TIDY: dict[str, Callable[[Any], Any]] = {
    "role": str.casefold,
    **dict.fromkeys(["comparator", "since", "until", "cohort_table"], str),
    "constraints": lambda own: own if isinstance(own, Constraints) else Constraints.read(own),
    **dict.fromkeys(["adjust", "exclude", "covariates", "after", "claim_sources"], as_names),
}


def population_of(
    records: Reports | WideTable, knowledge: KnowledgeGraph, settings: StudySpec
) -> Population:
    kind = "spontaneous reports" if isinstance(records, Reports) else "a wide table"
    settings.refuse(["washout", "risk_window", "schema", "cohort_table", "notes", "by_note"], kind)
    if isinstance(records, Reports):
        reports = within_window(records, settings.since, settings.until)
        return ReportPopulation(
            reports, knowledge, settings.role, settings.comparator, settings.covariates
        )
    settings.refuse(["role", "since", "until"], kind)
    left_out = (*settings.exclude, *settings.after)
    return TablePopulation(records, knowledge, settings.comparator, settings.covariates, left_out)
