"""From a concept's roles in the story to a decision: adjust for it, or leave it out.

Claims are noisy, and one concept often has roles that conflict. Recorded dates settle that first,
then the weight of the claims. Where neither does, the decision asks for an estimate both ways.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Literal

from causalstory.concepts.names import name_key
from causalstory.engine.disproportionality import Counts
from causalstory.grounding.indications import RECORDED, Uses
from causalstory.grounding.population import Dated, Outcome, Population
from causalstory.grounding.variables import Kind, Variable
from causalstory.kg.claims import Claim, outweighs
from causalstory.kg.story import Candidate as Told
from causalstory.kg.story import Finding, Role, Story

__all__ = ["Candidate", "CovariateDecision", "CovariateRules", "Decision", "followed_the_event"]

_FEWEST_DATED_CASES = 5
_NEARLY_ALL = 0.9
# Long-term use marks risk, but hardly multiplies the odds of an event tenfold. Treating it does.
_PLAINLY_A_RESCUE = 10


class Decision(StrEnum):
    ADJUSTED = "adjusted"
    EXCLUDED = "excluded"
    NOT_MEASURED = "not_measured"


@dataclass(frozen=True)
class Candidate:
    """Something that might explain the association, and what was done about it.

    `origins` says who put it forward: starter, literature, data or user. `both_ways` marks a
    decision in doubt, which a further estimate reverses.
    """

    name: str
    roles: tuple[str, ...]
    decision: Decision
    reason: str
    origins: tuple[str, ...]
    variables: tuple[str, ...] = ()
    both_ways: bool = False
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class CovariateDecision:
    """A candidate with its variables: `earlier` record it as background, `later` as a sequel.

    `follows` bars it, and all that falls under it, from adjustment. A candidate that is excluded
    but follows nothing is left to the search.
    """

    candidate: Candidate
    earlier: tuple[Variable, ...] = ()
    later: tuple[Variable, ...] = ()
    follows: Literal["drug", "event"] | None = None

    def decided(
        self,
        decision: Decision,
        reason: str,
        both_ways: bool = False,
        follows: Literal["drug", "event"] | None = None,
    ) -> "CovariateDecision":
        doubt = both_ways and bool(self.earlier)
        candidate = replace(self.candidate, decision=decision, reason=reason, both_ways=doubt)
        return replace(self, candidate=candidate, follows=follows)


class CovariateRules:
    """Rules on the candidates of one event. `story` is the event's story with no drug."""

    def __init__(self, population: Population, outcome: Outcome, story: Story, uses: Uses) -> None:
        self.population, self.outcome = population, outcome
        sequels = story.with_role(Role.CONSEQUENCE)
        own = outcome.keys.union(name_key(sequel.name) for sequel in sequels)
        rescues = {each.name: self._members(each.name) for each in story.with_role(Role.RESCUE)}
        uses.of(name for members in rescues.values() for name in members)
        self.long_term = {
            rescue
            for rescue, members in rescues.items()
            for claim in uses.of(members)
            if claim.predicate == "PREVENTS" or name_key(claim.object) not in own
        }

    def _members(self, name: str) -> list[str]:
        """A drug, or a class with those of its members that the data record."""
        keys = self.population.knowledge.terms(name)
        return [name, *(each.name for each in self.population.variables if each.concept in keys)]

    def rule(self, told: Told, without: frozenset[str] = frozenset()) -> CovariateDecision:
        """Decide on one candidate. A class of causes is measured less the members in `without`."""
        without = frozenset() if Role.RESCUE in told.roles else without
        earlier = self._usable(self.population.measure(told.name, without))
        later = self._usable(self.population.measure_later(told.name))
        claims = [claim for finding in told.findings for claim in finding.claims]
        candidate = Candidate(
            told.name,
            tuple(role.value for role in told.roles),
            Decision.EXCLUDED,
            reason="",
            origins=tuple(sorted({claim.origin for claim in claims if not claim.is_link})),
            variables=tuple(variable.name for variable in earlier or later),
            findings=told.findings,
        )
        dated = self.population.dated(earlier[0], self.outcome) if earlier else Dated()
        draft = CovariateDecision(candidate, earlier, later)
        is_long_term = told.name in self.long_term and not all(map(self._tracks_event, earlier))
        weighing = _Weighing(told, draft, dated, is_long_term, self.population.unrecorded)
        if earlier and self.population.is_baseline:
            return weighing.as_cause("It is counted only before the index date.")
        return weighing.decide()

    def _tracks_event(self, drug: Variable) -> bool:
        if not (drug.is_binary and self.outcome.is_binary):
            return False
        cases = self.outcome.cases
        margins = int(cases[drug.rows].sum()), len(drug.rows), int(cases.sum()), len(cases)
        return Counts.from_margins(*margins).odds_ratio().lower > _PLAINLY_A_RESCUE

    def _usable(self, variables: Iterable[Variable]) -> tuple[Variable, ...]:
        return tuple(each for each in variables if each.keys.isdisjoint(self.outcome.keys))


def followed_the_event(dated: Dated) -> str | None:
    """The reason to exclude a variable that mostly starts after the event, by its own dates."""
    if dated.after < _FEWEST_DATED_CASES or dated.after <= dated.before:
        return None
    total = dated.after + dated.before
    return f"Its recorded start follows the event in {dated.after} of {total} dated cases."


class _Weighing:
    def __init__(
        self,
        told: Told,
        draft: CovariateDecision,
        dated: Dated,
        is_long_term: bool,
        unrecorded: str,
    ) -> None:
        self.unrecorded = unrecorded
        self.told, self.draft, self.dated, self.is_long_term = told, draft, dated, is_long_term
        self.causes_event = self.strongest(Role.CONFOUNDER, Role.OTHER_CAUSE, link=-1)
        # An indication is presumed to come first. A bare column says nothing of its own timing.
        self.recorded_first = any(
            variable.kind not in (Kind.COLUMN, Kind.COVARIATE) for variable in draft.earlier
        )

    def strongest(self, *roles: Role, link: int) -> Claim | None:
        """The best claim at one end of these roles' findings: 0 the drug's, -1 the event's."""
        chains = (finding.claims for finding in self.told.findings if finding.role in roles)
        links = ([claim for claim in chain if not claim.is_link] or chain for chain in chains)
        ends = (chain[link] for chain in links if chain)
        return max(ends, key=lambda claim: claim.weight, default=None)

    def decide(self) -> CovariateDecision:
        if reason := followed_the_event(self.dated):
            return self.draft.decided(Decision.EXCLUDED, reason, follows="event")
        conflicts = (self.as_rescue(), self.as_consequence(), self.as_mediator())
        decisions = [decision for decision in conflicts if decision is not None]
        firmest = sorted(decisions, key=lambda r: (r.follows is None, r.candidate.both_ways))
        return firmest[0] if firmest else self.as_cause()

    def as_cause(self, remark: str = "", both_ways: bool = False) -> CovariateDecision:
        roles, draft = self.told.roles, self.draft
        if Role.CONFOUNDER not in roles and Role.OTHER_CAUSE not in roles:
            reason = f"{remark} The search did not find it to be a cause of the event.".strip()
            return draft.decided(Decision.EXCLUDED, reason, both_ways)
        is_confounder = Role.CONFOUNDER in roles
        if draft.earlier:
            what = "The drug is given for it, and it is" if is_confounder else "It is"
            return draft.decided(
                Decision.ADJUSTED, f"{what} said to bring on the event. {remark}".strip(), both_ways
            )
        if draft.later:
            decision = Decision.NOT_MEASURED if is_confounder else Decision.EXCLUDED
            return draft.decided(
                decision, "Recorded only as a reaction, which may follow the drug."
            )
        return draft.decided(Decision.NOT_MEASURED, self.unrecorded)

    def as_rescue(self) -> CovariateDecision | None:
        treats = self.strongest(Role.RESCUE, link=-1)
        if treats is None:
            return None
        if settled := self.by_dates():
            return settled
        if treats.origin == "data":
            return self.as_cause("Some reports give the event as its indication.", both_ways=True)
        if outweighs(self.causes_event, treats):
            return self.as_cause("A weaker claim says that it treats the event.", both_ways=True)
        reason, doubt = "Given to treat the event, so it tends to follow it.", ""
        if self.causes_event and not outweighs(treats, self.causes_event):
            doubt = " It is also said to cause the event."
        elif self.is_long_term:
            doubt = " It is also taken for other reasons, and may have come first."
        return self.draft.decided(Decision.EXCLUDED, reason + doubt, bool(doubt), "event")

    def as_consequence(self) -> CovariateDecision | None:
        caused = self.strongest(Role.CONSEQUENCE, link=0)
        if caused is None:
            return None
        if settled := self.by_dates():
            return settled
        if outweighs(self.causes_event, caused):
            return self.as_cause("A weaker claim runs the other way.")
        if self.causes_event and not outweighs(caused, self.causes_event):
            if self.recorded_first or self.causes_event.weight >= caused.weight:
                return self.as_cause("It is also said to follow the event.", both_ways=True)
            reason = "Said both to follow the event and, a little less often, to cause it."
            return self.draft.decided(Decision.EXCLUDED, reason, True, "event")
        reason = "A consequence of the event: adjusting for it would distort the estimate."
        return self.excluded_unless_recorded_first(reason, "event")

    def as_mediator(self) -> CovariateDecision | None:
        drug_causes = self.strongest(Role.MEDIATOR, link=0)
        if drug_causes is None:
            return None
        drug_treats = self.strongest(Role.CONFOUNDER, link=0)
        if self.draft.earlier and self.is_the_drugs_recorded_indication():
            return self.as_cause("The drug is said to cause it too, but was given for it.")
        if outweighs(drug_treats, drug_causes):
            return self.as_cause("A weaker claim says that the drug causes it.")
        if drug_treats and not outweighs(drug_causes, drug_treats):
            return self.as_cause("The drug is also said to cause it.", both_ways=True)
        reason = "On the path from drug to event: adjusting for it would hide the effect."
        return self.excluded_unless_recorded_first(reason, "drug")

    def excluded_unless_recorded_first(
        self, reason: str, follows: Literal["drug", "event"]
    ) -> CovariateDecision:
        if self.recorded_first:
            reason += " The data also record it as background."
        return self.draft.decided(Decision.EXCLUDED, reason, self.recorded_first, follows)

    def by_dates(self) -> CovariateDecision | None:
        before, _, undated = self.dated
        if before < max(_FEWEST_DATED_CASES, _NEARLY_ALL * (before + undated)):
            return None
        return self.as_cause(
            f"Dates put it before the event in {before} of {before + undated} cases."
        )

    def is_the_drugs_recorded_indication(self) -> bool:
        confounding = (f for f in self.told.findings if f.role == Role.CONFOUNDER)
        return any(RECORDED in claim.sources for finding in confounding for claim in finding.claims)
