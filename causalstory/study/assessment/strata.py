"""The crude comparison within each sex, year, source, country or site.

Health records get none, and a table of patients only strata with no small count.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from causalstory.concepts.names import name_key
from causalstory.engine.disproportionality import Counts
from causalstory.engine.doubly_robust import mean_difference
from causalstory.engine.estimate import Estimate
from causalstory.grounding.population import can_share
from causalstory.grounding.report_population import ReportPopulation
from causalstory.grounding.table_population import TablePopulation
from causalstory.records.reports import Reports
from causalstory.rowsets import is_among
from causalstory.study.comparison.analysis import Analysis
from causalstory.study.comparison.pair import Comparison

__all__ = ["Stratum", "strata_of"]

_SETTINGS = ("sex", "gender", "year", "source", "country", "site", "centre", "center")
_RECEIPT = "year of receipt"
_MOST_LEVELS = 8

# Each row's level as `codes`, and each level's `labels` and `sizes`. Level 0 is no value.
_Levels = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Stratum:
    """The crude comparison within one level of a column. No exposed case means no ratio."""

    level: str
    n_exposed: int
    counts: Counts | None
    estimate: Estimate | None
    is_higher: bool
    signals: bool


def strata_of(comparison: Comparison) -> dict[str, tuple[Stratum, ...]]:
    if not (columns := dict(_columns(comparison))):
        return {}
    rows, among = comparison.exposure.rows, comparison.among
    exposed = rows if among is None else rows[is_among(rows, among)]
    cases = comparison.event_model.outcome.case_set
    sets = (
        cases & exposed,
        exposed,
        cases.rows if among is None else cases & among,
    )
    own = comparison.exposure.keys | comparison.event_model.outcome.keys
    found = {
        name: tuple(_strata(comparison, levels, _tables(levels, sets, among)))
        for name, levels in columns.items()
        if name_key(name) not in own
    }
    return {name: strata for name, strata in found.items() if len(strata) > 1}


def _columns(comparison: Comparison) -> Iterator[tuple[str, _Levels]]:
    population = comparison.event_model.population
    if isinstance(population, ReportPopulation):
        reports = population.reports
        supplied = (name for name in reports.covariates if name.casefold() in _SETTINGS)
        for name in ("sex", *supplied, _RECEIPT):
            yield name, reports.cached(f"levels of {name}", partial(_of_reports, reports, name))
    elif isinstance(population, TablePopulation):
        for name, column in population.table.frame.items():
            if name.casefold() in _SETTINGS:
                yield name, _levels(column)


def _of_reports(reports: Reports, name: str) -> _Levels:
    return _levels(
        reports.column("received_date").dt.year if name == _RECEIPT else reports.column(name)
    )


def _levels(column: pd.Series) -> _Levels:
    codes, values = pd.factorize(column, sort=True)
    labels = ["", *(f"{v:g}" if isinstance(v, float) else str(v) for v in values)]
    codes = (codes + 1).astype(np.min_scalar_type(len(labels)))
    return {
        "codes": codes,
        "labels": np.array(labels),
        "sizes": np.bincount(codes, minlength=len(labels)),
    }


def _tables(levels: _Levels, sets: tuple[np.ndarray, ...], among: np.ndarray | None) -> np.ndarray:
    """[level, cell] from the exposed cases, the exposed and the cases."""

    def sizes(rows: np.ndarray) -> np.ndarray:
        return np.bincount(levels["codes"][rows], minlength=len(levels["labels"]))

    both, exposed, cases = map(sizes, sets)
    total = levels["sizes"] if among is None else sizes(among)
    return np.column_stack([both, exposed - both, cases - both, total - exposed - cases + both])


def _strata(comparison: Comparison, levels: _Levels, tables: np.ndarray) -> Iterator[Stratum]:
    """Levels are chosen by how many are exposed, which says nothing of which way they point."""
    sizes = tables[:, :2].sum(axis=1)
    used = np.flatnonzero(sizes[1:]) + 1
    largest = used[np.argsort(-sizes[used], kind="stable")].tolist()
    n_named = len(used) if len(used) <= _MOST_LEVELS else _MOST_LEVELS - 1
    parts = {str(levels["labels"][code]): [code] for code in sorted(largest[:n_named])}
    if n_named < len(used):
        parts[f"{len(used) - n_named} others"] = largest[n_named:]
    if comparison.event_model.population.is_confidential:
        is_binary = comparison.event_model.outcome.is_binary
        shown = tables if is_binary else tables.reshape(-1, 2, 2).sum(axis=2)
        parts = _without_small_cells(parts, shown)
    for label, codes in parts.items():
        if comparison.event_model.outcome.is_binary:
            stratum = _of_counts(comparison, label, Counts(*tables[codes].sum(axis=0).tolist()))
        else:
            stratum = _of_values(comparison, label, np.isin(levels["codes"], codes))
        if stratum:
            yield stratum


def _without_small_cells(parts: Mapping[str, list[int]], cells: np.ndarray) -> dict[str, list[int]]:
    """Small strata join the rest, which the main table would give by subtraction if left out."""

    def rest() -> list[int]:
        return sorted(set(range(len(cells))).difference(*kept.values()))

    kept = {label: codes for label, codes in parts.items() if can_share(*cells[codes].sum(axis=0))}
    while kept and not can_share(*cells[rest()].sum(axis=0)):
        del kept[min(kept, key=lambda label: cells[kept[label]].sum())]
    if not kept or len(kept) == len(parts):
        return kept
    return {**kept, "all the rest": rest()}


def _of_counts(comparison: Comparison, level: str, counts: Counts) -> Stratum | None:
    if counts.exposed in (0, counts.total):
        return None
    measure = comparison.event_model.population.odds_measure
    estimate = counts.odds_ratio(measure) if counts.a else None
    signals = Analysis(level, level, estimate, counts, "", comparison.crude.fewest_cases).signals
    is_higher = counts.a * counts.d > counts.b * counts.c
    return Stratum(level, counts.exposed, counts, estimate, is_higher, signals)


def _of_values(comparison: Comparison, level: str, rows: np.ndarray) -> Stratum | None:
    values = comparison.event_model.outcome.values
    ours, theirs = (values[group & rows] for group in comparison.groups)
    if min(len(ours), len(theirs)) < 2:
        return None
    estimate = mean_difference(ours, theirs)
    signals = Analysis(level, level, estimate, None).signals
    return Stratum(level, len(ours), None, estimate, bool(ours.mean() > theirs.mean()), signals)
