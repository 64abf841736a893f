"""One drug against one event: its estimates, what moved them, and the verdict."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from causalstory.concepts.names import name_key
from causalstory.engine.balance import propensity_log_odds, weights_to_exposed, weights_to_overlap
from causalstory.engine.disproportionality import Counts
from causalstory.engine.doubly_robust import mean_difference
from causalstory.engine.estimate import Effect, Model
from causalstory.engine.survival import hazard_ratio
from causalstory.errors import FitError
from causalstory.grounding.population import SMALLEST_SHARED, Exposure
from causalstory.grounding.roles import Decision
from causalstory.grounding.selection import AdjustmentSet
from causalstory.grounding.variables import Design, Kind, Variable, mask_of
from causalstory.kg.story import Story
from causalstory.records.attrition import Step
from causalstory.rowsets import is_among, union
from causalstory.study.comparison.bias_factors import BiasFactor, bias_factors_of
from causalstory.study.comparison.diagnostics import Diagnostics, diagnose, proportionality
from causalstory.study.comparison.verdict import (
    FEWEST_CASES,
    Analysis,
    Ground,
    Judgement,
    Verdict,
    judge,
)

if TYPE_CHECKING:
    from causalstory.study.comparison.event_model import EventModel

__all__ = ["Comparison"]

_HARDLY_EVER = 0.2


@dataclass(frozen=True, eq=False)
class Comparison:
    """One drug's estimates, each computed when it is first asked for."""

    event_model: "EventModel"
    exposure: Exposure
    story: Story
    adjustment_set: AdjustmentSet
    design: Design
    model: Model

    @cached_property
    def among(self) -> np.ndarray | None:
        """The rows that are compared, unless all are."""
        known, among = self.event_model.outcome.known, self.exposure.among
        if known is None:
            return among
        return np.flatnonzero(known) if among is None else among[known[among]]

    @cached_property
    def groups(self) -> tuple[np.ndarray, np.ndarray]:
        """Masks of the exposed rows and of those that they are compared with."""
        n_rows = self.event_model.population.n_rows
        exposed = mask_of(self._exposed(self.among), n_rows)
        return exposed, ~exposed if self.among is None else mask_of(self.among, n_rows) & ~exposed

    @cached_property
    def attrition(self) -> tuple[Step, ...]:
        population, steps = self.event_model.population, []
        left = population.n_rows
        reasons = self.exposure.restriction, f"{self.event_model.outcome.name} missing"
        for reason, rows in zip(reasons, (self.exposure.among, self.among), strict=True):
            if rows is not None and len(rows) < left:
                steps.append(Step(reason, left - len(rows), len(rows), population.unit))
                left = len(rows)
        return (*population.attrition, *steps)

    @cached_property
    def crude(self) -> Analysis:
        exposed = self._exposed(self.among)
        counts = self._counts(exposed, self.among)
        if obstacle := self._obstacle(exposed, self.among, counts):
            return Analysis("crude", "Crude", None, counts, obstacle)
        if counts is None:
            values = (self.event_model.outcome.values[group] for group in self.groups)
            return Analysis("crude", "Crude", mean_difference(*values), None)
        population, cases = self.event_model.population, self.event_model.outcome.cases
        if population.follow_up is None:
            odds = counts.odds_ratio(population.odds_measure)
            note = "a half added to each cell, as one is empty" if counts.has_empty_cell else ""
            return Analysis("crude", "Crude", odds, counts, note)
        try:
            estimate = hazard_ratio(population.follow_up.days, cases, self.groups[0])
        except FitError as error:
            return Analysis("crude", "Crude", None, counts, str(error))
        return Analysis("crude", "Crude", estimate, counts, "Cox model")

    @property
    def adjusted(self) -> Analysis:
        return self._main[0]

    @property
    def effect(self) -> Effect | None:
        return self._main[1]

    @cached_property
    def _main(self) -> tuple[Analysis, Effect | None]:
        return self._analyse("adjusted", "Adjusted", self.adjustment_set.adjusted, self.among)

    @cached_property
    def indications(self) -> tuple[Variable, ...]:
        """The variables that record what the drug is given for, other than the event itself."""
        population, own = (
            self.event_model.population,
            self.event_model.outcome.keys | self.exposure.keys,
        )
        claims = [
            c for c in self.event_model.uses.of([self.exposure.name]) if c.predicate == "TREATS"
        ]
        names = sorted({claim.object for claim in claims if name_key(claim.object) not in own})
        measured = dict.fromkeys(v for name in names for v in population.measure(name))
        usable = [v for v in measured if v.is_binary and v.keys.isdisjoint(own)]
        return tuple(v for v in usable if not any(v.keys < other.keys for other in usable))

    @cached_property
    def restricted(self) -> Analysis:
        key, label = "restricted", "Restricted to the drug's indications"
        if not self.indications:
            return Analysis(key, label, None, None, "No indication of the drug is recorded.")
        rows = union(variable.rows for variable in self.indications)
        if self.among is not None:
            rows = np.intersect1d(rows, self.among, assume_unique=True)
        return self._analyse(
            key, label, self.adjustment_set.adjusted - self._alternatives(rows), rows
        )[0]

    def _alternatives(self, rows: np.ndarray) -> set[Variable]:
        """The drugs that nearly all the unexposed in these rows take instead of ours.

        They are the comparison itself, and adjusting for them would leave none. That is a price
        worth paying only for a drug that is cited as a cause, not for one that the search found.
        """
        exposed = self.groups[0]
        found = (
            decided for decided in self.adjustment_set.decisions if not decided.candidate.findings
        )
        drugs = {
            variable
            for decided in found
            for variable in decided.earlier
            if variable.kind == Kind.DRUG and variable in self.adjustment_set.adjusted
            if "user" not in decided.candidate.origins
            if exposed[variable.rows].sum() < _HARDLY_EVER * len(self.exposure.rows)
        }
        others = rows[~exposed[rows]]
        n_left = np.count_nonzero(~is_among(others, union(drug.rows for drug in drugs)))
        return drugs if n_left < _HARDLY_EVER * len(others) else set()

    @property
    def sensitivity_analyses(self) -> tuple[Analysis, ...]:
        """The estimates that reverse a doubtful decision or leave doubtful rows out."""
        return (*self._both_ways, *self._without_doubtful_rows)

    @cached_property
    def _both_ways(self) -> tuple[Analysis, ...]:
        adjusted, ways = self.adjustment_set.adjusted, []
        if added := self.adjustment_set.doubtful(Decision.EXCLUDED) - adjusted:
            label = "Adjusted also for what may follow the drug or the event"
            ways.append(("both_ways_more", label, adjusted | added, self.among))
        if removed := self.adjustment_set.doubtful(Decision.ADJUSTED):
            label = "Not adjusted for what may follow the drug or the event"
            ways.append(("both_ways_fewer", label, adjusted - removed, self.among))
        return tuple(self._analyse(*way)[0] for way in ways)

    @cached_property
    def _without_doubtful_rows(self) -> tuple[Analysis, ...]:
        found = []
        for key, label, doubtful in self.event_model.population.doubtful_rows(
            self.exposure, self.event_model.outcome, self.event_model.selection.rescues
        ):
            if self.groups[0][doubtful].any():
                kept = np.logical_or(*self.groups)
                kept[doubtful] = False
                found.append(
                    self._analyse(key, label, self.adjustment_set.adjusted, kept.nonzero()[0])[0]
                )
        return tuple(found)

    @cached_property
    def propensity(self) -> np.ndarray:
        """The log odds of exposure on each compared row, given what is adjusted for."""
        rows, columns = self._rows(self.among), self.design.columns(self.adjustment_set.adjusted)
        design = self.design.matrix[:, columns].tocsr()[rows]
        return propensity_log_odds(design, self.groups[0][rows])

    @cached_property
    def weights(self) -> np.ndarray:
        """Those of the default estimator, on each compared row."""
        weigh = weights_to_overlap if self.event_model.population.follow_up else weights_to_exposed
        return weigh(self.propensity, self.groups[0][self._rows(self.among)])

    @cached_property
    def diagnostics(self) -> Diagnostics | None:
        """A cohort must also be balanced on the baseline variables that were not chosen."""
        population, checked = self.event_model.population, set(self.adjustment_set.adjusted)
        if population.is_baseline:
            own = self.exposure.keys
            checked.update(v for v in self.event_model.selection.earlier if v.keys.isdisjoint(own))
        if not (population.has_risks and checked and self.effect):
            return None
        variables = sorted(checked, key=lambda variable: variable.name)
        found = diagnose(
            variables, self.groups, self.propensity, self.weights, population.is_confidential
        )
        if population.follow_up is None:
            return found
        days, cases = population.follow_up.days, self.event_model.outcome.cases
        steady = proportionality(days, cases, self.groups[0], self.weights)
        return replace(found, proportionality=steady)

    @cached_property
    def judgement(self) -> Judgement:
        found = self._judgement_of_estimates()
        is_claim = found.verdict not in (Verdict.NOT_ESTIMABLE, Verdict.INCONCLUSIVE)
        if is_claim and self.diagnostics and (ground := self.diagnostics.failure):
            return Judgement(Verdict.INCONCLUSIVE, ground)
        return found

    def _judgement_of_estimates(self) -> Judgement:
        """A further estimate can cast doubt on a signal, or on its loss, but cannot start one."""
        checks: tuple[Analysis, ...] = ()
        if self.crude.signals or self.adjusted.signals:
            checks += (self.restricted, *self._both_ways)
        if self.adjusted.signals:
            checks += self._without_doubtful_rows
        is_lost = self.crude.signals and not self.adjusted.signals
        fall = sum(self.shifts[variable] for variable in self._unmatched) if is_lost else 0.0
        by_twin = is_lost and any(
            twin.name in self.removed_by[:1] for twin in self.adjustment_set.collinear
        )
        return judge(self.crude, self.adjusted, checks, fall, by_twin)

    @cached_property
    def _unmatched(self) -> list[Variable]:
        """Covariates that add to the estimate, and whose effect the unexposed cannot confirm."""
        is_binary = self.event_model.outcome.is_binary
        return [
            variable
            for variable, seen in self.bias_factors.items()
            if self._direction * seen.shift > 0
            and (seen.in_others or 0) < _HARDLY_EVER * (seen.in_exposed or 0)
            and ((seen.in_other_cases if is_binary else seen.in_others) or 0) < FEWEST_CASES
        ]

    @property
    def _direction(self) -> int:
        """The side of no effect on which the crude estimate lies."""
        return 1 if self.crude.estimate is None or self.crude.estimate.size > 0 else -1

    @cached_property
    def bias_factors(self) -> dict[Variable, BiasFactor]:
        if self.effect is None or not self.effect.coefficients:
            return {}
        effects = {
            variable: [self.effect.coefficients[c] for c in self.design.columns([variable])]
            for variable in sorted(self.adjustment_set.adjusted, key=lambda variable: variable.name)
        }
        cases, is_ratio = self.event_model.outcome.cases, self.effect.estimate.is_ratio
        return bias_factors_of(effects, *self.groups, cases, is_ratio)

    @cached_property
    def shifts(self) -> dict[Variable, float]:
        """How far each covariate, on its own, pushes the crude estimate up; largest first."""
        return {variable: seen.shift for variable, seen in self.bias_factors.items()}

    @cached_property
    def removed_by(self) -> tuple[str, ...]:
        """The one to three covariates that did most to move the estimate toward no effect."""
        sign = self._direction
        pushes = sorted(((sign * s, v.name) for v, s in self.shifts.items()), reverse=True)
        return tuple(name for push, name in pushes[:3] if push > 0 and push >= pushes[0][0] / 4)

    @cached_property
    def inseparable(self) -> tuple[str, ...]:
        """Covariates almost identical to the exposure, or those too close to it for a verdict."""
        names = tuple(twin.name for twin in self.adjustment_set.collinear)
        if self.judgement.ground == Ground.UNMATCHED:
            return tuple(variable.name for variable in self._unmatched)
        if names or self.judgement.ground != Ground.INSEPARABLE:
            return names
        exposed, others = self.groups

        def overlap(variable: Variable) -> float:
            return float(
                exposed[variable.rows].sum() / (exposed.sum() + others[variable.rows].sum())
            )

        binary = [variable for variable in self.shifts if variable.is_binary]
        nearest = max(binary, key=overlap, default=None)
        return (nearest.name,) if nearest and overlap(nearest) > 0.5 else self.removed_by

    def _analyse(
        self, key: str, label: str, adjust: frozenset[Variable], among: np.ndarray | None
    ) -> tuple[Analysis, Effect | None]:
        exposed = self._exposed(among)
        counts = self._counts(exposed, among)
        if obstacle := self._obstacle(exposed, among, counts):
            return Analysis(key, label, None, counts, obstacle), None
        try:
            effect = self.model.effect(exposed, self.design.columns(adjust), among)
        except FitError as error:
            return Analysis(key, label, None, counts, str(error)), None
        return Analysis(key, label, effect.estimate, counts, effect.method), effect

    def _rows(self, among: np.ndarray | None) -> np.ndarray:
        return np.arange(self.event_model.population.n_rows) if among is None else among

    def _exposed(self, among: np.ndarray | None) -> np.ndarray:
        rows = self.exposure.rows
        return rows if among is None else rows[is_among(rows, among)]

    def _counts(self, exposed: np.ndarray, among: np.ndarray | None) -> Counts | None:
        outcome = self.event_model.outcome
        if not outcome.is_binary:
            return None
        cases = outcome.cases if among is None else outcome.cases[among]
        both = int(np.count_nonzero(outcome.cases[exposed]))
        return Counts.from_margins(both, len(exposed), int(np.count_nonzero(cases)), len(cases))

    def _obstacle(
        self, exposed: np.ndarray, among: np.ndarray | None, counts: Counts | None
    ) -> str | None:
        if self.exposure.obstacle:
            return self.exposure.obstacle
        population = self.event_model.population
        total = population.n_rows if among is None else len(among)
        fewest = 2 if counts is None else 1
        if len(exposed) < fewest:
            return f"Too few of these {population.unit} are exposed."
        if total - len(exposed) < fewest:
            return f"There are too few unexposed {population.unit} to compare with."
        if population.is_confidential and min(len(exposed), total - len(exposed)) < SMALLEST_SHARED:
            return f"A group has fewer than five {population.unit}, too few to show."
        if counts is not None and not counts.a + counts.c:
            if among is self.exposure.among and self.event_model.outcome.cases.any():
                return f"No case is left after the step {self.exposure.restriction!r}."
            return f"None of these {population.unit} has the event."
        if counts is not None and not counts.b + counts.d:
            return f"All of these {population.unit} have the event."
        return None
