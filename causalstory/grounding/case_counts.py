"""How many reports each drug shares with each event, for all pairs at once."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from causalstory.errors import UnknownNameError
from causalstory.grounding.drug_names import resolve_drug
from causalstory.grounding.report_population import ReportPopulation
from causalstory.grounding.report_terms import TermGroups
from causalstory.grounding.variables import Kind
from causalstory.records.products import UNSPECIFIED
from causalstory.rowsets import NO_ROWS, RowSet

__all__ = ["CaseCounts", "case_counts"]


class CaseCounts(NamedTuple):
    """Drugs and events with the reports of each, and for some pairs their numbers and cases."""

    drugs: Mapping[str, int]
    events: Mapping[str, int]
    drug: np.ndarray
    event: np.ndarray
    n_cases: np.ndarray


def case_counts(
    population: ReportPopulation,
    fewest: int,
    drugs: Sequence[str] = (),
    events: Mapping[str, Sequence[str]] | None = None,
) -> CaseCounts:
    """The pairs with `fewest` cases or more. A side that is not named is all in the reports."""
    groups, apart = _drug_groups(population, drugs)
    sizes = dict(zip(groups.keys, groups.sizes.tolist(), strict=True))
    sizes |= {name: len(rows) for name, rows in apart.items()}
    event_sizes, found, n_cases = {}, [], []
    by_drug = None if events else [population.events.count(rows) for rows in apart.values()]
    for number, (name, cases) in enumerate(_cases(population, events)):
        if by_drug is None:
            having = RowSet(cases, population.n_rows)
            rest = [len(having.places(rows)) for rows in apart.values()]
        else:
            rest = [counts[number] for counts in by_drug]
        counts = np.append(groups.count(cases) if groups.keys else [], rest).astype(np.int32)
        event_sizes[name] = len(cases)
        found.append(np.flatnonzero(counts >= fewest).astype(np.int32))
        n_cases.append(counts[found[-1]])
    event = np.repeat(np.arange(len(found), dtype=np.int32), [*map(len, found)])
    return CaseCounts(sizes, event_sizes, np.concatenate(found), event, np.concatenate(n_cases))


def _drug_groups(
    population: ReportPopulation, named: Sequence[str]
) -> tuple[TermGroups, dict[str, np.ndarray]]:
    """Each drug as `exposure` takes it: a group of terms, or else its rows.

    Of names that mean the same terms, the commonest stands for all.
    """
    apart = {name: population.exposure(name).rows for name in named}
    listed, of_term = population.reports.index("ingredient"), population.variables.of_term
    synonyms = () if named else (of_term(Kind.DRUG, key).keys for key in listed.names)
    names = {next(iter(listed.counts(keys))) for keys in synonyms} - {UNSPECIFIED}
    groups, meanings = {}, set()
    for name in sorted(names):
        parts = resolve_drug(name, population.reports, population.knowledge).parts
        if (meaning := frozenset(map(listed.present, parts))) in meanings:
            continue
        meanings.add(meaning)
        if len(parts) == 1:
            groups[name] = parts[0]
        else:
            apart[name] = population.exposed(parts)
    return TermGroups(population.exposing, groups), apart


def _cases(
    population: ReportPopulation, events: Mapping[str, Sequence[str]] | None
) -> Iterator[tuple[str, np.ndarray]]:
    """A standing list defines events that some quarters lack. A bare name may be a slip."""
    reactions = population.reports.index("reaction")
    if not events:
        yield from ((name, reactions.rows(keys)) for name, keys in population.events.keys.items())
    for name, terms in (events or {}).items():
        try:
            yield name, population.outcome(name, terms).case_set.rows
        except UnknownNameError:
            if not terms:
                raise
            yield name, NO_ROWS
