"""What Bradford Hill's viewpoints and the reporting checklists ask for, beyond the estimate.

All of it is crude or taken from claims, and none of it moves an estimate or a verdict. Health
records get the claims alone, and a table of patients only strata with no small count.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd
from scipy import sparse

from causalstory.concepts.names import name_key
from causalstory.engine.disproportionality import Counts
from causalstory.engine.doubly_robust import mean_difference
from causalstory.engine.estimate import Estimate
from causalstory.grounding.population import can_share
from causalstory.grounding.report_population import ReportPopulation
from causalstory.grounding.table_population import TablePopulation
from causalstory.kg.claims import Claim
from causalstory.records.reports import Reports
from causalstory.study.comparison.pair import Comparison
from causalstory.study.comparison.verdict import FEWEST_CASES, Analysis

__all__ = ["Profile", "Spectrum", "Stratum", "WiderEvidence", "wider_evidence"]

_SETTINGS = ("sex", "gender", "year", "source", "country", "site", "centre", "center")
_MOST_LEVELS = 8
_MOST_NAMED_REACTIONS = 5
# Members of a class larger than this have too little in common for an analogy.
_LARGEST_CLASS = 100
_ACTIONS = ("INHIBITS", "STIMULATES", "AFFECTS", "AUGMENTS", "DISRUPTS")
_HARMS = ("CAUSES", "PREDISPOSES")


@dataclass(frozen=True)
class Stratum:
    """The crude comparison within one level of a column. No exposed case means no ratio."""

    level: str
    n_exposed: int
    counts: Counts | None
    estimate: Estimate | None
    is_higher: bool
    signals: bool


@dataclass(frozen=True)
class Spectrum:
    """The drug's other reactions: those with enough cases, and those with a crude signal."""

    n_tested: int
    n_signals: int
    strongest: tuple[str, ...]


@dataclass(frozen=True)
class Profile:
    """Who a group of cases are. `sexes` and `outcomes` count those that record one."""

    n_cases: int
    n_with_age: int
    median_age: float | None
    sexes: Mapping[str, int]
    outcomes: Mapping[str, int]


@dataclass(frozen=True)
class WiderEvidence:
    """The part of a result that only the written assessment uses.

    mechanisms: pairs of claims, that the drug acts on something and that this bears on the event.
    classes: the drug's own classes. siblings: claims that their other members cause the event.
    profiles: of the cases with the drug, then of those that they are compared with.
    """

    mechanisms: tuple[tuple[Claim, Claim], ...]
    classes: tuple[str, ...]
    siblings: tuple[Claim, ...]
    strata: Mapping[str, tuple[Stratum, ...]]
    spectrum: Spectrum | None
    profiles: tuple[Profile, ...]


def wider_evidence(comparison: Comparison) -> WiderEvidence:
    population, classes = comparison.event_model.population, _classes(comparison)
    spectrum, profiles, columns = None, [], {}
    if isinstance(population, ReportPopulation):
        reports, cases = population.reports, comparison.event_model.outcome.cases
        spectrum = _spectrum(comparison, reports)
        profiles = [_profile(reports, group & cases) for group in comparison.groups]
        received = reports.reports["received_date"].dt.year
        columns = {**_settings(reports.reports), "year of receipt": received}
    elif isinstance(population, TablePopulation):
        columns = _settings(population.table.frame)
    own = comparison.exposure.keys | comparison.event_model.outcome.keys
    strata = {
        name: tuple(_strata(comparison, column))
        for name, column in columns.items()
        if name_key(name) not in own
    }
    return WiderEvidence(
        mechanisms=tuple(_mechanisms(comparison, list(classes))),
        classes=tuple(classes),
        siblings=tuple(_about_event(comparison, [*chain(*classes.values())], _HARMS)),
        strata={name: levels for name, levels in strata.items() if len(levels) > 1},
        spectrum=spectrum,
        profiles=tuple(profiles),
    )


def _settings(frame: pd.DataFrame) -> dict[str, pd.Series]:
    return {name: frame[name] for name in frame.columns if name.casefold() in _SETTINGS}


def _strata(comparison: Comparison, column: pd.Series) -> Iterator[Stratum]:
    """Levels are chosen by how many are exposed, which says nothing of which way they point."""
    codes, levels = pd.factorize(column, sort=True)
    exposed, others = comparison.groups
    sizes = np.bincount(codes[exposed & (codes >= 0)], minlength=len(levels))
    used = np.flatnonzero(sizes)
    largest = used[np.argsort(-sizes[used], kind="stable")]
    n_named = len(used) if len(used) <= _MOST_LEVELS else _MOST_LEVELS - 1
    parts = {_label(levels[code]): codes == code for code in np.sort(largest[:n_named])}
    if n_named < len(used):
        parts[f"{len(used) - n_named} others"] = np.isin(codes, largest[n_named:])
    if comparison.event_model.population.is_confidential:
        parts = _without_small_cells(comparison, parts)
    for level, rows in parts.items():
        if stratum := _stratum(comparison, level, exposed & rows, others & rows):
            yield stratum


def _without_small_cells(
    comparison: Comparison, parts: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Small strata join the rest, which the main table would give by subtraction if left out."""
    outcome = comparison.event_model.outcome
    sides = (outcome.cases, ~outcome.cases) if outcome.is_binary else (True,)
    cells = [group & side for group in comparison.groups for side in sides]

    def is_safe(rows: np.ndarray) -> bool:
        return can_share(*(int(np.sum(cell & rows)) for cell in cells))

    kept = {level: rows for level, rows in parts.items() if is_safe(rows)}
    while kept and not is_safe(~np.any(list(kept.values()), axis=0)):
        del kept[min(kept, key=lambda level: kept[level].sum())]
    if not kept or len(kept) == len(parts):
        return kept
    return {**kept, "all the rest": ~np.any(list(kept.values()), axis=0)}


def _label(level: object) -> str:
    return f"{level:g}" if isinstance(level, float) else str(level)


def _stratum(
    comparison: Comparison, level: str, exposed: np.ndarray, others: np.ndarray
) -> Stratum | None:
    outcome = comparison.event_model.outcome
    ours, theirs = outcome.values[exposed], outcome.values[others]
    if min(len(ours), len(theirs)) < (1 if outcome.is_binary else 2):
        return None
    counts, estimate = None, None
    if outcome.is_binary:
        a, c = int(ours.sum()), int(theirs.sum())
        counts = Counts(a, len(ours) - a, c, len(theirs) - c)
        estimate = counts.odds_ratio(comparison.event_model.population.odds_measure) if a else None
    else:
        estimate = mean_difference(ours, theirs)
    signals = Analysis(level, level, estimate, counts).signals
    return Stratum(level, len(ours), counts, estimate, bool(ours.mean() > theirs.mean()), signals)


def _spectrum(comparison: Comparison, reports: Reports) -> Spectrum:
    reactions = reports.reactions["reaction"].cat
    places = reactions.codes.to_numpy(), reports.reactions["report"].to_numpy()
    shape = len(reactions.categories), len(reports)
    having = sparse.csr_array((np.ones(len(places[0]), bool), places), shape=shape)
    a, c = (having @ group.astype(np.int64) for group in comparison.groups)
    n_exposed, n_others = (int(group.sum()) for group in comparison.groups)
    lower = {
        name: Counts(a[i], n_exposed - a[i], c[i], n_others - c[i]).odds_ratio().lower
        for i in np.flatnonzero(a >= FEWEST_CASES)
        if name_key(name := str(reactions.categories[i])) not in comparison.event_model.outcome.keys
    }
    signals = sorted((name for name in lower if lower[name] > 1), key=lambda name: -lower[name])
    return Spectrum(len(lower), len(signals), tuple(signals[:_MOST_NAMED_REACTIONS]))


def _profile(reports: Reports, is_case: np.ndarray) -> Profile:
    def tally(column: pd.Series) -> dict[str, int]:
        return dict(sorted(Counter(column.dropna()).items()))

    ages = reports.reports["age_years"][is_case].dropna()
    outcomes = reports.outcomes[is_case[reports.outcomes["report"]]].drop_duplicates()
    return Profile(
        n_cases=int(is_case.sum()),
        n_with_age=len(ages),
        median_age=float(ages.median()) if len(ages) else None,
        sexes=tally(reports.reports["sex"][is_case]),
        outcomes=tally(outcomes["outcome"]),
    )


def _classes(comparison: Comparison) -> dict[str, list[str]]:
    """Each class that the drug is directly in, with its other members."""
    knowledge, classes = comparison.event_model.population.knowledge, {}
    for link in knowledge.claims([comparison.story.drug], ["ISA"]):
        members = [each.subject for each in knowledge.claims(None, ["ISA"], [link.object])]
        if len(members) <= _LARGEST_CLASS:
            classes[link.object] = [name for name in members if name != link.subject]
    return classes


def _mechanisms(comparison: Comparison, classes: list[str]) -> Iterator[tuple[Claim, Claim]]:
    actions = _claims(comparison, [comparison.story.drug, *classes], _ACTIONS)
    targets = [action.object for action in actions]
    for link in _about_event(comparison, targets, (*_HARMS, *_ACTIONS, "PREVENTS")):
        yield from ((action, link) for action in actions if action.object == link.subject)


def _about_event(
    comparison: Comparison, subjects: list[str], predicates: tuple[str, ...]
) -> list[Claim]:
    keys, claims = comparison.event_model.outcome.keys, _claims(comparison, subjects, predicates)
    found = (claim for claim in claims if name_key(claim.object) in keys)
    return sorted(found, key=lambda claim: (-claim.support, claim.sentence()))


def _claims(
    comparison: Comparison, subjects: list[str], predicates: tuple[str, ...]
) -> list[Claim]:
    knowledge, settings = comparison.event_model.population.knowledge, comparison.event_model.spec
    scope = knowledge.scope(settings.min_support, settings.claim_sources, settings.known_before)
    return knowledge.claims(sorted(set(subjects)), predicates, scope=scope)
