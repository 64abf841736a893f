"""Screen many pairs: for each, the estimate and the verdict that `assess` would give.

>>> from causalstory.study.demo import simulated_reports
>>> found = screen(simulated_reports(), event="acute kidney injury")
>>> found.signals.set_index("drug").loc[["carvedilol", "vancomycin"], "verdict"].tolist()
['explained', 'signal']
"""

import logging
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import pandas as pd

from causalstory.arguments import Names, as_names
from causalstory.engine.gamma_poisson import GammaPoisson
from causalstory.errors import InputError
from causalstory.files.writing import PathLike
from causalstory.grounding.case_counts import case_counts
from causalstory.grounding.events import EventsSource, read_events
from causalstory.grounding.knowledge import KnowledgeSource, knowledge_from
from causalstory.grounding.population import Population
from causalstory.grounding.report_population import ReportPopulation
from causalstory.grounding.variables import pooled_levels
from causalstory.records.reading import RecordsSource, read_records
from causalstory.records.reports import Reports
from causalstory.study.comparison.health_records import HealthRecords
from causalstory.study.comparison.spec import StudySpec, population_of
from causalstory.study.evaluation.request import EvaluationRequest
from causalstory.study.screening.checkpoint import Checkpoint
from causalstory.study.screening.error_control import PAIR_ID, with_error_control, with_pair_ids
from causalstory.study.screening.pairs import Family, PairsSource, grid, open_family, read_pairs
from causalstory.study.screening.result import Screening
from causalstory.study.screening.screeners import PairScreener, Question, Screener, answer_all

__all__ = ["screen"]

logger = logging.getLogger(__name__)


def screen(
    records: RecordsSource | Iterable[RecordsSource],
    pairs: PairsSource | None = None,
    *,
    drug: Names = (),
    event: Names = (),
    knowledge: KnowledgeSource | None = None,
    events: EventsSource | None = None,
    negative_controls: PairsSource | None = None,
    fdr: float = 0.05,
    min_exposed: int = 0,
    compare_methods: bool = False,
    resume_in: PathLike | None = None,
    **options: Any,
) -> Screening:
    """Screen the given pairs, or each `drug` with each `event`, or everything.

    pairs: a table of `drug`, `event` and perhaps `label`, or a list of (drug, event).
    drug, event: a side that is left out means all in the reports, or all that `events` defines.
    negative_controls: pairs with no true effect, to calibrate on. Of a labelled table, label 0.
    fdr: the false discovery rate over all the declared pairs.
    min_exposed: evaluate only the labelled pairs with this many exposed. All are still screened.
    compare_methods: evaluate other methods too, and ours with less knowledge. It is much slower.
    resume_in: a folder that keeps finished events, so that the same call goes on where it stopped.
    options: as for `assess`: role, comparator, since, until, adjust, exclude and the rest.
    """
    if not 0 < fdr < 1:
        raise InputError(f"The false discovery rate must lie between 0 and 1; got {fdr}.")
    drugs, event_names = as_names(drug), as_names(event)
    if pairs is not None and (drugs or event_names):
        raise InputError("Give either a list of pairs, or drugs and events, but not both.")
    settings, definitions = StudySpec.of(**options), read_events(events)
    family = None if pairs is None else read_pairs(pairs)
    request = EvaluationRequest(min_exposed, compare_methods)
    request.check_pairs(family)
    controls = None if negative_controls is None else read_pairs(negative_controls)
    knowledge, read = knowledge_from(knowledge), read_records(records)
    request.check_data(read, settings)
    terms_of = partial(definitions.of, knowledge=knowledge)
    named_events = {name: terms_of(name) for name in event_names or definitions.terms}
    screener: Screener | PairScreener
    if isinstance(read, HealthRecords):
        family = family or grid(drugs, named_events)
        questions = _questions(family, controls, terms_of)
        screener = PairScreener(read, knowledge, settings, questions)
    else:
        screener = Screener(population_of(read, knowledge, settings), settings)
        family = family or open_family(screener.population, drugs, named_events)
        questions = _questions(family, controls, terms_of)
    inputs, attrition = (*screener.sources, *definitions.sources), screener.attrition
    checkpoint = None
    if resume_in is not None:
        claims = [source.checksum for source in knowledge.sources]
        checkpoint = Checkpoint(resume_in, inputs, attrition, claims, settings)
    estimates = _with_ebgm(answer_all(screener, questions, checkpoint), screener.population)
    signals, calibration = with_error_control(
        with_pair_ids(estimates, knowledge), family, controls, fdr
    )
    pair_ids = signals.pop(PAIR_ID)
    # An open screen asks about its named events even if they have too few cases for any row.
    defined = (named_events if pairs is None else {}) | {q.event: q.terms for q in questions}
    population = screener.population
    covariates = (*population.background, *population.variables) if population else ()
    return Screening(
        signals,
        fdr,
        n_declared=pair_ids.nunique() + family.n_unlisted,
        n_unlisted=family.n_unlisted,
        n_discoveries=pair_ids[signals["discovery"]].nunique(),
        calibration=calibration,
        attrition=attrition,
        unit=screener.unit,
        settings=settings,
        inputs=(*inputs, *family.sources, *(controls.sources if controls else ())),
        knowledge=knowledge.sources,
        simulated=isinstance(read, Reports) and read.is_simulated,
        unmatched_terms=tuple(t for each in defined.items() for t in screener.unmatched(*each)),
        pooled_levels=pooled_levels(covariates),
        evaluation=request.run(signals, pair_ids, screener.population, settings, questions),
    )


def _questions(
    family: Family, controls: Family | None, terms_of: Callable[[str], Sequence[str]]
) -> list[Question]:
    asked = pd.concat([each.pairs[["drug", "event"]] for each in (family, controls) if each])
    by_event = asked.drop_duplicates().astype("str").groupby("event", sort=False)["drug"]
    return [Question(event, terms_of(event), list(drugs)) for event, drugs in by_event]


def _with_ebgm(estimates: pd.DataFrame, population: Population | None) -> pd.DataFrame:
    """The prior is fitted to every pair that occurs, so it is the same whatever is screened."""
    known = estimates["n_expected"].notna()
    if isinstance(population, ReportPopulation) and known.any():
        logger.info("Fitting the prior of the EBGM")
        every = case_counts(population).pairs
        prior = GammaPoisson.fit(every["n_cases"].to_numpy(), every["n_expected"].to_numpy())
        found = prior.posterior(estimates["n_cases"][known], estimates["n_expected"][known])
        for name, values in zip(("ebgm", "eb05", "eb95"), found, strict=True):
            estimates.loc[known, name] = values
        # Pairs that occur say nothing of the prior near 0, which would decide these two.
        estimates.loc[estimates["n_cases"] == 0, ["ebgm", "eb95"]] = float("nan")
    return estimates
