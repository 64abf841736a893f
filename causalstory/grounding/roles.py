"""From a concept's roles in the story to a decision: adjust for it, or leave it out."""

from collections.abc import Iterable, Iterator
from functools import cache

from causalstory.concepts.names import name_key
from causalstory.engine.disproportionality import Counts
from causalstory.grounding.decisions import Candidate, CovariateDecision, Decision
from causalstory.grounding.indications import RECORDED, Uses
from causalstory.grounding.population import Dated, Outcome, Population
from causalstory.grounding.role_rules import RULES, Conflict, followed_the_event
from causalstory.grounding.thresholds import Thresholds
from causalstory.grounding.variables import Kind, Variable
from causalstory.kg.claims import Claim
from causalstory.kg.story import Candidate as Told
from causalstory.kg.story import Role, Story

__all__ = ["CovariateRules"]

_DRUG_END, _EVENT_END = 0, -1


class CovariateRules:
    """Decides on the candidates of one event. `story` is the event's story with no drug."""

    def __init__(
        self,
        population: Population,
        outcome: Outcome,
        story: Story,
        uses: Uses,
        thresholds: Thresholds,
    ) -> None:
        self.population, self.outcome, self.thresholds = population, outcome, thresholds
        self._dated = cache(lambda variable: population.dated(variable, outcome))
        sequels = story.with_role(Role.CONSEQUENCE)
        own = outcome.keys.union(name_key(sequel.name) for sequel in sequels)
        rescues = {each.name: self._members(each.name) for each in story.with_role(Role.RESCUE)}
        uses.of(name for members in rescues.values() for name in members)
        self._long_term = {
            rescue
            for rescue, members in rescues.items()
            if any(
                c.predicate == "PREVENTS" or name_key(c.object) not in own for c in uses.of(members)
            )
        }

    def _members(self, name: str) -> list[str]:
        """A drug, or a class with those of its members that the data record."""
        members = self.population.recorded(self.population.knowledge.terms(name))
        return [name, *(each.name for each in members)]

    def rule(self, told: Told, without: frozenset[str] = frozenset()) -> CovariateDecision:
        """Decide on one candidate. A class of causes is measured less the members in `without`."""
        draft = self._draft(told, frozenset() if Role.RESCUE in told.roles else without)
        if draft.earlier and self.population.is_baseline:
            return self._as_cause(draft, "It is counted only before the index date.")
        dated = self._dated(draft.earlier[0]) if draft.earlier else Dated()
        if reason := followed_the_event(dated, self.thresholds):
            return draft.decided(Decision.EXCLUDED, reason, follows="event")
        decisions = []
        for role, conflict in self._conflicts(told, draft, dated):
            rule = next(rule for rule in RULES[role] if rule.fits(conflict))
            said = rule.sentence.format(before=dated.before, not_after=dated.before + dated.undated)
            decisions.append(
                draft.decided(Decision.EXCLUDED, said, rule.both_ways, rule.follows)
                if rule.follows
                else self._as_cause(draft, said, rule.both_ways)
            )
        if not decisions:
            return self._as_cause(draft)
        return min(decisions, key=lambda each: (each.follows is None, each.candidate.both_ways))

    def _draft(self, told: Told, without: frozenset[str]) -> CovariateDecision:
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
        return CovariateDecision(candidate, earlier, later)

    def _conflicts(
        self, told: Told, draft: CovariateDecision, dated: Dated
    ) -> Iterator[tuple[Role, Conflict]]:
        """One for each of its roles that would put it after the drug or the event."""
        for role in RULES:
            end = _EVENT_END if role == Role.RESCUE else _DRUG_END
            if role not in draft.candidate.roles or not (later := _strongest(told, [role], end)):
                continue
            earlier = (
                _strongest(told, [Role.CONFOUNDER], _DRUG_END)
                if role == Role.MEDIATOR
                else _strongest(told, [Role.CONFOUNDER, Role.OTHER_CAUSE], _EVENT_END)
            )
            bare = (Kind.COLUMN, Kind.COVARIATE)
            conflict = Conflict(
                later,
                earlier,
                dated,
                self.thresholds,
                is_recorded_first=any(variable.kind not in bare for variable in draft.earlier),
                is_long_term=told.name in self._long_term
                and not all(map(self._tracks_event, draft.earlier)),
                is_indication=bool(draft.earlier) and _is_recorded_indication(told),
            )
            yield role, conflict

    def _as_cause(
        self, draft: CovariateDecision, remark: str = "", both_ways: bool = False
    ) -> CovariateDecision:
        is_confounder = Role.CONFOUNDER in draft.candidate.roles
        if not is_confounder and Role.OTHER_CAUSE not in draft.candidate.roles:
            reason = f"{remark} The search did not find it to be a cause of the event.".strip()
            return draft.decided(Decision.EXCLUDED, reason, both_ways)
        if draft.earlier:
            what = "The drug is given for it, and it is" if is_confounder else "It is"
            reason = f"{what} said to bring on the event. {remark}".strip()
            return draft.decided(Decision.ADJUSTED, reason, both_ways)
        if draft.later:
            decision = Decision.NOT_MEASURED if is_confounder else Decision.EXCLUDED
            return draft.decided(
                decision, "Recorded only as a reaction, which may follow the drug."
            )
        return draft.decided(Decision.NOT_MEASURED, self.population.unrecorded)

    def _tracks_event(self, drug: Variable) -> bool:
        """Long-term use marks risk, but hardly multiplies the odds as treating the event does."""
        if not (drug.is_binary and self.outcome.is_binary):
            return False
        cases, n_rows = self.outcome.case_set, self.population.n_rows
        counts = Counts.from_margins(
            len(cases & drug.rows), len(drug.rows), len(cases.rows), n_rows
        )
        return counts.odds_ratio().lower > self.thresholds.rescue_odds_ratio

    def _usable(self, variables: Iterable[Variable]) -> tuple[Variable, ...]:
        return tuple(each for each in variables if each.keys.isdisjoint(self.outcome.keys))


def _strongest(told: Told, roles: list[Role], end: int) -> Claim | None:
    """The best claim at one end of these roles' findings."""
    chains = (finding.claims for finding in told.findings if finding.role in roles)
    links = ([claim for claim in chain if not claim.is_link] or chain for chain in chains)
    return max((chain[end] for chain in links if chain), key=lambda c: c.weight, default=None)


def _is_recorded_indication(told: Told) -> bool:
    confounding = (finding for finding in told.findings if finding.role == Role.CONFOUNDER)
    return any(RECORDED in claim.sources for finding in confounding for claim in finding.claims)
