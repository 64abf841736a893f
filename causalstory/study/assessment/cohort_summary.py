"""What may be shared about a cohort: its design, its size and its Kaplan-Meier curves."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from causalstory.engine.survival import Risks
from causalstory.errors import InputError
from causalstory.grounding.cohort_population import CohortPopulation
from causalstory.grounding.population import SMALLEST_SHARED, can_share
from causalstory.records.omop.database import Flaw
from causalstory.study.assessment.disclosure import shared_counts
from causalstory.study.comparison.diagnostics import pooled
from causalstory.study.comparison.pair import Comparison

__all__ = ["CohortSummary", "Curve", "Group", "patient_table", "summarise"]

_CURVE_STEPS = 60
_DAYS_IN_YEAR = 365.25


@dataclass(frozen=True)
class Group:
    name: str
    people: int | None
    person_years: float | None


@dataclass(frozen=True)
class Curve:
    """The risk of the event by each of `days`, between which lie five events or more, or none."""

    label: str
    days: tuple[int, ...]
    risks: tuple[float, ...]


@dataclass(frozen=True)
class CohortSummary:
    """`alignment` says how non-users got their index dates, and is None with a comparator.

    `curves` are those of the exposed, crude and weighted, and then those of the others.
    """

    washout: int
    risk_window: int | str
    alignment: str | None
    exposed: Group
    others: Group
    curves: tuple[Curve, ...] = field(repr=False)
    flaws: tuple[Flaw, ...]

    def curve_table(self) -> pd.DataFrame:
        """The curves as rows of `curve`, `day` and `risk`, for a plot of your own."""
        rows = [
            (c.label, *point) for c in self.curves for point in zip(c.days, c.risks, strict=True)
        ]
        return pd.DataFrame(rows, columns=["curve", "day", "risk"])


def summarise(comparison: Comparison) -> CohortSummary | None:
    if not isinstance(population := comparison.event_model.population, CohortPopulation):
        return None
    cohort, rival = population.cohort, population.comparator
    names = population.drug.name, rival.name if rival else "non-users"
    exposed, others = (
        _group(name, population.follow_up.days[rows])
        for name, rows in zip(names, comparison.groups, strict=True)
    )
    return CohortSummary(
        cohort.design.washout,
        cohort.design.risk_window,
        cohort.alignment,
        exposed,
        others,
        tuple(_curves(comparison, population, names)),
        tuple(f if can_share(f.rows or 0) else replace(f, rows=None) for f in population.flaws),
    )


def patient_table(comparison: Comparison) -> pd.DataFrame:
    """The analysis table, which identifies people."""
    if not isinstance(population := comparison.event_model.population, CohortPopulation):
        raise InputError("--patient-rows applies to a cohort, from a CDM or from dated notes.")
    people = population.cohort.people
    flags = {
        variable.name: variable.as_states(len(people)).codes
        for variable in sorted(
            comparison.adjustment_set.adjusted, key=lambda variable: variable.name
        )
        if variable.is_binary
    }
    return people.assign(weight=comparison.weights).join(
        pd.DataFrame(flags).add_prefix("baseline ")
    )


def _group(name: str, days: np.ndarray) -> Group:
    if len(days) < SMALLEST_SHARED:
        return Group(name, None, None)
    return Group(name, len(days), round(float(days.sum()) / _DAYS_IN_YEAR, 1))


def _curves(
    comparison: Comparison, population: CohortPopulation, names: tuple[str, str]
) -> Iterator[Curve]:
    days, horizon = population.follow_up.days, population.follow_up.horizon
    if horizon is None or comparison.effect is None or shared_counts(comparison) is None:
        return
    events = comparison.event_model.outcome.cases
    grid = np.unique(np.linspace(0, horizon, _CURVE_STEPS + 1).round().astype(int))
    for name, rows in zip(names, comparison.groups, strict=True):
        shown = grid[[0, *pooled(np.histogram(days[rows & events], grid + 0.5)[0])]]
        for label, weights in ((name, None), (f"{name}, weighted", comparison.weights[rows])):
            risks = Risks(days[rows], events[rows], weights, horizon).by_day()[shown]
            yield Curve(label, tuple(shown.tolist()), tuple(float(f"{r:.3g}") for r in risks))
