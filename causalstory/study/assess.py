"""Does this drug cause this event, or does something else explain it?

>>> from causalstory.study.demo import simulated_reports
>>> assess(simulated_reports(), drug="carvedilol", event="acute kidney injury").removed_by[0]
'heart failure'
"""

import logging
from collections.abc import Iterable

from causalstory.arguments import Names, check_repeats
from causalstory.engine.constraints import NO_CONSTRAINTS, Constraints
from causalstory.engine.estimate import Estimator
from causalstory.files.writing import PathLike
from causalstory.grounding.events import EventsSource, read_events
from causalstory.grounding.knowledge import KnowledgeSource, knowledge_from
from causalstory.records.reading import RecordsSource, read_records
from causalstory.records.reports import Reports
from causalstory.study.assessment.core import Provenance
from causalstory.study.comparison.event_model import EventModel, check_pair
from causalstory.study.comparison.health_records import HealthRecords, PairStudies
from causalstory.study.comparison.spec import StudySpec, population_of
from causalstory.study.result import Assessment, assessment_of

__all__ = ["assess"]

logger = logging.getLogger(__name__)


def assess(
    records: RecordsSource | Iterable[RecordsSource],
    drug: str | int,
    event: str | int,
    *,
    knowledge: KnowledgeSource | None = None,
    events: EventsSource | None = None,
    role: str = "any",
    comparator: str | int | None = None,
    since: str | int | None = None,
    until: str | int | None = None,
    adjust: Names = (),
    exclude: Names = (),
    covariates: Names | None = None,
    after: Names = (),
    constraints: Constraints | PathLike = NO_CONSTRAINTS,
    min_support: int = 1,
    claim_sources: Names | None = None,
    known_before: int | None = None,
    washout: int | None = None,
    risk_window: int | str | None = None,
    schema: str | None = None,
    cohort_table: PathLike | None = None,
    notes: bool = False,
    by_note: bool = False,
    patient_rows: bool = False,
    estimator: Estimator | None = None,
    bootstraps: int = 20,
    seed: int = 0,
) -> Assessment:
    """Assess one pair, from the claims about it to an estimate, a graph and a verdict.

    records: whatever `read_records` takes or returns.
    drug, event: names; in health records, also codes or concept ids.
    knowledge: a graph of claims, or files to add to the starter graph, which is the default.
    events: a table of `event` and `term`, or a mapping, that defines events as sets of terms.
    role: count a report as exposed only if it lists the drug as "suspect", say.
    comparator: compare with this drug alone, and not with everyone else.
    since, until: keep reports received in this window, such as "2021" to "2022-06".
    adjust, exclude: overrule the story and the search on these variables.
    covariates: a table's background columns. Exactly these are adjusted for.
    after: a table's columns that were measured after exposure began.
    constraints: your own tiers, forbidden and required edges for the search, or their file.
    min_support, claim_sources, known_before: use only some of the claims.
    washout: days of observation needed before the index date; 180, or for notes 0.
    risk_window: days of follow-up (365), "end" of observation, or while on "treatment".
    schema: where a database keeps the CDM; several are separated by commas.
    cohort_table: HADES's cohorts, whose ids the drug, comparator and event may then be.
    notes, by_note: study a CDM's NOTE table; count co-occurrence by note, whatever the dates.
    patient_rows: keep a cohort's analysis table, which identifies people, as `.patients`.
    estimator: your own `engine.estimate.Estimator`.
    bootstraps, seed: the resamples behind each edge's stability. No estimate depends on them.
    """
    check_repeats(bootstraps, "bootstraps")
    settings = StudySpec.of(
        role=role,
        comparator=comparator,
        since=since,
        until=until,
        adjust=adjust,
        exclude=exclude,
        covariates=covariates,
        after=after,
        constraints=constraints,
        min_support=min_support,
        claim_sources=claim_sources,
        known_before=known_before,
        washout=washout,
        risk_window=risk_window,
        schema=schema,
        cohort_table=cohort_table,
        notes=notes,
        by_note=by_note,
    )
    knowledge, definitions = knowledge_from(knowledge), read_events(events)
    read = read_records(records)
    logger.info("Mapping concepts to variables")
    drug, event = str(drug).strip(), str(event).strip()
    terms = definitions.of(event, knowledge)
    if isinstance(read, HealthRecords):
        studies = PairStudies(read, knowledge, settings, [drug], terms or [event])
        comparison = studies.compare(drug, event, terms, estimator)
    else:
        population = population_of(read, knowledge, settings)
        exposure, outcome = population.exposure(drug), population.outcome(event, terms)
        check_pair(population, exposure, outcome, settings)
        (comparison,) = EventModel(population, outcome, settings, estimator).compare([exposure])
    inputs = (*comparison.event_model.population.sources, *definitions.sources)
    simulated = isinstance(read, Reports) and read.is_simulated
    provenance = Provenance(settings, bootstraps, seed, inputs, knowledge.sources, simulated)
    return assessment_of(comparison, terms, provenance, patient_rows)
