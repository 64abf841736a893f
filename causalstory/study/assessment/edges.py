"""The edges of an assessment, set side by side: what the claims suggest and what the data show."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from causalstory.engine.graph import Edge
from causalstory.kg.claims import Claim
from causalstory.report.digits import number
from causalstory.study.assessment.narrative import some_of
from causalstory.study.comparison.verdict import Verdict

if TYPE_CHECKING:
    from causalstory.study.result import Assessment

__all__ = ["ToldEdge", "disagreements", "told_edges"]

# With fewer cases than this, a missing edge or a low estimate says nothing against a claim.
_FEWEST_CASES_TO_DISAGREE = 10


@dataclass(frozen=True)
class ToldEdge:
    """`origins` holds "data" if the search found it, "knowledge" if claimed, "user" if required.

    `stability` is the share of bootstraps in which FGES joined the two, for nodes of the core.
    """

    edge: Edge
    origins: tuple[str, ...]
    claim: Claim | None
    stability: float | None


def told_edges(result: "Assessment") -> list[ToldEdge]:
    structure = result.structure
    links = {frozenset((link.cause, link.effect)): link for link in structure.links}
    found = {frozenset((edge.source, edge.target)): edge for edge in structure.graph.edges}
    told = []
    for pair in {**found, **links}:
        claim = links[pair].claim if pair in links else None
        edge = found.get(pair) or Edge(links[pair].cause, links[pair].effect)
        origins = []
        if pair in found:
            is_required = (edge.source, edge.target) in structure.constraints.required
            origins.append("user" if is_required else "data")
        if claim and claim.origin != "data":
            origins.append("knowledge")
        steady = structure.stability if pair <= set(structure.core) else None
        share = steady.adjacency(*pair) if steady else None
        if origins:
            told.append(ToldEdge(edge, tuple(origins), claim, share))
    return told


def disagreements(result: "Assessment") -> Iterator[str]:
    """Sentences on where the claims and the data part."""
    quiet = result.verdict in (Verdict.NO_SIGNAL, Verdict.EXPLAINED)
    if result.story.prior_awareness and quiet:
        yield f"The claims link {result.drug} to the event, but adjustment leaves no signal."
    if not result.story.prior_awareness and result.verdict == Verdict.SIGNAL:
        yield f"The data give a signal, but no loaded claim links {result.drug} to the event."
    unclaimed, unconfirmed, parents = [], [], set(result.graph.parents(result.event))
    for candidate in result.candidates if result.adjusted and result.adjusted.is_ratio else ():
        if (seen := result.bias_factor(candidate)) is None or seen.effect is None:
            continue
        is_parent = not parents.isdisjoint(candidate.variables)
        if not candidate.findings and is_parent and seen.effect > 1:
            unclaimed.append(candidate.name)
        is_telling = is_parent or (seen.in_cases or 0) >= _FEWEST_CASES_TO_DISAGREE
        if candidate.findings and is_telling and seen.effect <= 1:
            unconfirmed.append(f"{candidate.name} ({number(seen.effect)})")
    if unconfirmed:
        yield (
            "Claimed causes that have enough cases to judge, and an adjusted ratio of 1 or less: "
            f"{some_of(unconfirmed)}."
        )
    if unclaimed:
        yield f"The search ties these to the event, and no claim names them: {some_of(unclaimed)}."
    if doubtful := [each.name for each in result.candidates if each.both_ways]:
        yield (
            f"Neither claims nor dates settle whether these come before the drug and the event, so "
            f"the effect was estimated both ways: {some_of(doubtful)}."
        )
