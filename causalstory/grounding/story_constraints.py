"""A story as constraints on a graph, each with the claim behind it.

Roles and timing set the tiers. A curated claim forbids the reverse of its edge, and every claim
gives its edge a prior. No claim touches the edge between the drug and the event.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum

from causalstory.engine.constraints import Constraints, Pair
from causalstory.grounding.column_constraints import claim_prior
from causalstory.grounding.decisions import CovariateDecision
from causalstory.grounding.variables import Kind
from causalstory.kg.claims import Claim
from causalstory.kg.story import Finding, Role

__all__ = ["Link", "Tier", "compile_constraints", "event_priors", "story_links"]


class Tier(IntEnum):
    DEMOGRAPHICS = 0
    BACKGROUND = 1
    DRUGS = 2
    MEDIATORS = 3
    EVENT = 4
    CONSEQUENCES = 5


@dataclass(frozen=True)
class Link:
    """An edge that a claim suggests. That a drug treats X suggests X --> drug."""

    cause: str
    effect: str
    claim: Claim

    @property
    def prior(self) -> float:
        return claim_prior(self.claim)


def story_links(
    decisions: Iterable[CovariateDecision], tiers: Mapping[str, Tier], drug: str, event: str
) -> tuple[Link, ...]:
    """The best claim for each edge among the variables of `tiers` that agrees with their order."""
    links = (
        link
        for decided in decisions
        for variable in (*decided.earlier, *decided.later)
        if variable.name in tiers
        for finding in decided.candidate.findings
        for link in _links(finding, variable.name, drug, event)
        if tiers[link.cause] <= tiers[link.effect]
    )
    best = {(link.cause, link.effect): link for link in sorted(links, key=_strength)}
    return tuple(link for _, link in sorted(best.items()))


def compile_constraints(tiers: Mapping[str, Tier], links: Iterable[Link]) -> Constraints:
    suggested = {(link.cause, link.effect): link for link in links}
    return Constraints(
        tiers=[[name for name in tiers if tiers[name] == tier] for tier in Tier],
        forbidden=[
            pair[::-1]
            for pair, link in suggested.items()
            if link.claim.curated and pair[::-1] not in suggested
        ],
        priors={pair: link.prior for pair, link in suggested.items()},
    )


def event_priors(decisions: Iterable[CovariateDecision], event: str) -> dict[Pair, float]:
    """Priors for the search that all drugs share: only conditions, which are never the exposure."""
    links = (
        link
        for decided in decisions
        for variable in (*decided.earlier, *decided.later)
        if variable.kind in (Kind.INDICATION, Kind.CONDITION, Kind.REACTION)
        for finding in decided.candidate.findings
        if finding.role == Role.OTHER_CAUSE
        for link in _links(finding, variable.name, "", event)
    )
    return {(link.cause, link.effect): link.prior for link in sorted(links, key=_strength)}


def _links(finding: Finding, name: str, drug: str, event: str) -> Iterator[Link]:
    claims = [claim for claim in finding.claims if not claim.is_link]
    if not claims:
        return
    if finding.role == Role.CONFOUNDER:
        yield Link(name, drug, claims[0])
    elif finding.role == Role.MEDIATOR:
        yield Link(drug, name, claims[0])
    follows = finding.role in (Role.CONSEQUENCE, Role.RESCUE)
    yield Link(event, name, claims[-1]) if follows else Link(name, event, claims[-1])


def _strength(link: Link) -> tuple[bool, float]:
    return link.claim.curated, link.prior
