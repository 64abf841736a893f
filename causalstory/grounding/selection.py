"""Choose the covariates for each drug of one event.

Adjust for the story's confounders and other causes, plus the causes that the search finds, minus
mediators, consequences and rescue treatments. The analyst's overrides come last.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from causalstory.concepts.names import name_key
from causalstory.engine.constraints import Constraints
from causalstory.grounding.amendments import (
    capped,
    merged,
    naming_collinear,
    naming_confounder,
    under_bar,
    unless_proxy,
)
from causalstory.grounding.causes import FamilySearch, find_causes
from causalstory.grounding.indications import Uses
from causalstory.grounding.population import Exposure, Outcome, Population
from causalstory.grounding.roles import (
    Candidate,
    CovariateDecision,
    CovariateRules,
    Decision,
    followed_the_event,
)
from causalstory.grounding.story_constraints import event_priors
from causalstory.grounding.variables import Kind, Variable
from causalstory.kg.story import Candidate as Told
from causalstory.kg.story import Role, Story

__all__ = ["FOLLOW_UP", "AdjustmentSet", "Selection"]

FOLLOW_UP = "time_of_follow_up"
_IS_FOLLOW_UP = "It seems to be time of follow-up, which the event cuts short."


@dataclass(frozen=True)
class AdjustmentSet:
    """The decisions for one drug. `collinear` are present on nearly the same rows as the drug."""

    decisions: tuple[CovariateDecision, ...]
    collinear: tuple[Variable, ...]

    @property
    def candidates(self) -> tuple[Candidate, ...]:
        return tuple(decided.candidate for decided in self.decisions)

    @cached_property
    def adjusted(self) -> frozenset[Variable]:
        return self._variables(Decision.ADJUSTED, only_doubtful=False)

    def doubtful(self, decision: Decision) -> frozenset[Variable]:
        """The variables with this decision that are to be tried the other way too."""
        return self._variables(decision, only_doubtful=True)

    def _variables(self, decision: Decision, only_doubtful: bool) -> frozenset[Variable]:
        return frozenset(
            variable
            for decided in self.decisions
            if decided.candidate.decision == decision
            and (decided.candidate.both_ways or not only_doubtful)
            for variable in decided.earlier
        )


class Selection:
    """`story` is the event's story with no drug, so the search is the same for all of them."""

    def __init__(
        self,
        population: Population,
        outcome: Outcome,
        story: Story,
        overrides: Sequence[CovariateDecision],
        constraints: Constraints,
        uses: Uses,
    ) -> None:
        self.population, self.outcome, self.overrides = population, outcome, overrides
        self._rules = CovariateRules(population, outcome, story, uses)
        rescues = [self._rules.rule(told) for told in story.with_role(Role.RESCUE)]
        self.rescues = frozenset(self._barred(rescues))
        self._left_out_of_classes = self.rescues.union(self._barred(overrides))
        self._shared = {
            told.name: self._rules.rule(told, self._left_out_of_classes)
            for told in story.candidates
        }
        decisions = list(self._shared.values())
        self._followers = [
            _found(variable, Decision.EXCLUDED, reason, Role.CONSEQUENCE, follows_event=True)
            for variable in population.sometimes_late()
            if (reason := followed_the_event(population.dated(variable, outcome)))
            and not variable.keys & outcome.keys
        ]
        self._followers += [
            _found(variable, Decision.EXCLUDED, _IS_FOLLOW_UP, FOLLOW_UP, follows_event=True)
            for variable in population.follow_up_times(outcome)
        ]
        self._always_barred = self._barred([*decisions, *self._followers, *overrides])
        background = self._unbarred(population.background, self._barred(overrides))
        self.background = self._not_overruled(background, self._always_barred)
        self.earlier = self._unbarred(population.variables, self._always_barred)
        self.constraints = constraints | Constraints(priors=event_priors(decisions, outcome.name))
        mediators = self._possible_mediators(decisions)
        self._search = FamilySearch(
            self.background, {*self.earlier, *mediators}, population.n_rows, self.constraints
        )
        self.causes = find_causes(
            self._search, outcome.name, outcome.cases, self.earlier, mediators, outcome.known
        )
        self._found = [unless_proxy(found, decisions) for found in self._found_causes()]

    def adjustment_set(self, story: Story, exposure: Exposure) -> AdjustmentSet:
        told = capped([self._rule(candidate) for candidate in story.candidates])
        own = [
            decided for decided in told if decided is not self._shared.get(decided.candidate.name)
        ]
        barred = self._always_barred | self._barred(own)
        collinear = tuple(
            v for v in self.population.collinear(exposure) if not v.keys & self.outcome.keys
        )
        self.population.check_adjustable(self._adjustable(exposure, barred), self.outcome)
        decisions = merged(told, self._found)
        decisions = merged(decisions, self._causes_of_exposure(exposure, barred, collinear))
        decisions = [under_bar(decided, barred) for decided in decisions] + self._followers
        decisions = merged(self._background_decisions(barred), decisions, settled=True)
        decisions = merged(self.overrides, decisions, settled=True)
        decisions = [decided for decided in decisions if not _is_exposure(decided, exposure)]
        covered = {variable for decided in decisions for variable in decided.earlier}
        reason = "The search did not find it to be a cause of the event."
        decisions += [_found(v, Decision.EXCLUDED, reason) for v in collinear if v not in covered]
        if self.population.is_baseline:
            exposed = exposure.mask(self.population.n_rows)
            decisions = [naming_confounder(decided, exposed) for decided in decisions]
        return AdjustmentSet(
            tuple(naming_collinear(decided, collinear) for decided in decisions), collinear
        )

    def _adjustable(
        self, exposure: Exposure, barred: dict[str, CovariateDecision]
    ) -> Iterator[Variable]:
        for variable in (*self.background, *self._unbarred(self.earlier, barred)):
            if variable.keys.isdisjoint(exposure.keys):
                yield variable

    def _rule(self, told: Told) -> CovariateDecision:
        shared = self._shared.get(told.name)
        if shared and shared.candidate.findings == told.findings:
            return shared
        return self._rules.rule(told, self._left_out_of_classes)

    def _barred(self, decisions: Iterable[CovariateDecision]) -> dict[str, CovariateDecision]:
        """The name key of everything that falls under a decided that bars it."""
        terms = self.population.knowledge.terms
        return {key: r for r in decisions if r.follows for key in terms(r.candidate.name)}

    def _unbarred(
        self, variables: Iterable[Variable], barred: dict[str, CovariateDecision]
    ) -> list[Variable]:
        own = self.outcome.keys
        return [v for v in variables if v.concept not in barred and not v.keys & own]

    def _not_overruled(
        self, background: Iterable[Variable], barred: dict[str, CovariateDecision]
    ) -> list[Variable]:
        return [
            v for v in background if not (v in self.population.presumed and v.concept in barred)
        ]

    def _possible_mediators(self, decisions: Iterable[CovariateDecision]) -> list[Variable]:
        causes = (r for r in decisions if Role.OTHER_CAUSE in r.candidate.roles and not r.follows)
        reactions = (v for decided in causes for v in decided.later if v.kind == Kind.REACTION)
        return list(dict.fromkeys(reactions))

    def _found_causes(self) -> list[CovariateDecision]:
        decisions = []
        for variable, mediator in self.causes.earlier().items():
            route = f", through {mediator.name}" if mediator else ""
            reason = f"The search found an edge from it to the event{route}."
            if variable not in self.background:
                role = "inversely_related" if self.causes.lowers(variable) else Role.OTHER_CAUSE
                decisions.append(_found(variable, Decision.ADJUSTED, reason, role))
        return decisions

    def _causes_of_exposure(
        self,
        exposure: Exposure,
        barred: dict[str, CovariateDecision],
        collinear: Sequence[Variable],
    ) -> list[CovariateDecision]:
        """Double selection (Belloni, Chernozhukov and Hansen 2014), for cohorts.

        A confounder that is weak on the outcome's side and strong on the drug's would be missed.
        Among reports it would mostly add the drug's companions, which cost precision alone.
        """
        if self.population.is_spontaneous:
            return []
        n_rows = self.population.n_rows
        others = [v for v in self._adjustable(exposure, barred) if v not in collinear]
        parents = self._search.parents(
            exposure.name, exposure.mask(n_rows), others, exposure.compared(n_rows)
        )
        reason = "The search found an edge from it to the exposure."
        chosen = (variable for variable in parents if variable not in self.background)
        return [
            _found(variable, Decision.ADJUSTED, reason, "cause_of_exposure") for variable in chosen
        ]

    def _background_decisions(
        self, barred: dict[str, CovariateDecision]
    ) -> list[CovariateDecision]:
        reason = "Background, which is always adjusted for."
        background = self._not_overruled(self.background, barred)
        decisions = [_found(v, Decision.ADJUSTED, reason, "background") for v in background]
        for name, why in self.population.unusable.items():
            if name_key(name) not in self.outcome.keys:
                decisions.append(
                    CovariateDecision(Candidate(name, (), Decision.EXCLUDED, why, ("data",)))
                )
        return decisions


def _found(
    variable: Variable,
    decision: Decision,
    reason: str,
    role: str | None = None,
    follows_event: bool = False,
) -> CovariateDecision:
    roles = (str(role),) if role else ()
    candidate = Candidate(variable.name, roles, decision, reason, ("data",), (variable.name,))
    return CovariateDecision(candidate, (variable,), follows="event" if follows_event else None)


def _is_exposure(decided: CovariateDecision, exposure: Exposure) -> bool:
    return any(not variable.keys.isdisjoint(exposure.keys) for variable in decided.earlier)
