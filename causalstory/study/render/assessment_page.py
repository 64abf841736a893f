"""An assessment as one HTML page: its figures, and the plain data that the template lays out."""

from collections.abc import Sequence
from dataclasses import astuple

from markupsafe import Markup

from causalstory.grounding.decisions import Candidate, Decision
from causalstory.grounding.story_constraints import Tier
from causalstory.kg.claims import STARTER, STARTER_CAVEAT
from causalstory.report import palette
from causalstory.report.diagram import Arrow, Box, draw
from causalstory.report.digits import percent
from causalstory.report.page import render
from causalstory.study.assessment.core import Core
from causalstory.study.assessment.disagreements import disagreements
from causalstory.study.assessment.narrative import (
    headline,
    hidden_cause,
    interval,
    with_hidden_cause,
)
from causalstory.study.assessment.sections import Sections
from causalstory.study.assessment.structure import Structure, ToldEdge

__all__ = ["forest", "page"]

_MOST_DRAWN_NODES = 14
_FILLS = {
    Tier.MEDIATORS: palette.PALE_GREEN,
    Tier.EVENT: palette.PALE_RED,
    Tier.CONSEQUENCES: palette.PALE_AMBER,
}


def page(sections: Sections) -> str:
    result, structure, edges = sections.core, sections.structure, sections.structure.edges
    hubs = {result.drug, result.event}
    hubs |= {name for name, tier in structure.tiers.items() if tier == Tier.MEDIATORS}
    near = [told for told in edges if {told.edge.source, told.edge.target} & hubs]
    near.sort(key=lambda told: (told.stability is None, -(told.stability or 0)))
    has_starter = any(source.name == STARTER for source in result.provenance.knowledge)
    return render(
        "assessment/page.html",
        result=result,
        headline=headline(result),
        sentences=with_hidden_cause(sections.sentences, result, structure.hidden_cause),
        structure=structure,
        cases=sections.cases,
        series=sections.case_summary,
        wider=sections.wider,
        draft=sections.draft,
        figures=_cohort_figures(result),
        most_without_peers=result.provenance.settings.thresholds.most_without_peers,
        largest_difference=result.provenance.settings.thresholds.largest_imbalance,
        graph=_graph(result, structure, near),
        edges=near,
        n_other_edges=len(edges) - len(near),
        hidden_cause=hidden_cause(result, structure.hidden_cause),
        pag_edge=structure.pag.edge(result.drug, result.event),
        disagreements=list(disagreements(result, structure.graph)),
        adjusted=_by_shift(result),
        excluded=_decided(result, Decision.EXCLUDED),
        not_measured=_decided(result, Decision.NOT_MEASURED),
        tier_names=[tier.name.lower() for tier in Tier],
        starter_caveat=STARTER_CAVEAT if has_starter else None,
        interval=interval,
    )


def forest(result: Core) -> Markup:
    return Markup(render("assessment/forest.html", result=result, interval=interval))


def _cohort_figures(result: Core) -> dict[str, Markup]:
    figures, checks = dict.fromkeys(["risk", "overlap", "balance"], Markup()), result.diagnostics
    if not (result.cohort or checks):
        return figures
    # Matplotlib takes a second to load, which an assessment of reports need not pay.
    from causalstory.report.cohort import balance_plot, overlap_plot, risk_plot

    if result.cohort and result.cohort.curves:
        figures["risk"] = risk_plot([astuple(curve) for curve in result.cohort.curves])
    if checks:
        labels = result.drug, result.comparator or "the others"
        pairs = zip(labels, checks.propensity, strict=True)
        figures["overlap"] = overlap_plot([(label, h.edges, h.shares) for label, h in pairs])
    if checks and checks.balance:
        rows = [astuple(each) for each in checks.balance]
        figures["balance"] = balance_plot(
            rows, result.provenance.settings.thresholds.largest_imbalance
        )
    return figures


def _decided(result: Core, decision: Decision) -> list[Candidate]:
    return [candidate for candidate in result.candidates if candidate.decision == decision]


def _by_shift(result: Core) -> list[Candidate]:
    def influence(candidate: Candidate) -> float:
        seen = result.bias_factor(candidate)
        return abs(seen.shift) if seen else 0.0

    return sorted(_decided(result, Decision.ADJUSTED), key=influence, reverse=True)


def _graph(result: Core, structure: Structure, edges: Sequence[ToldEdge]) -> Markup:
    """The most relevant nodes, with the edges that touch the drug, the event or a mediator."""
    pair = result.drug, result.event
    joined = {name for told in edges for name in (told.edge.source, told.edge.target)}
    reached = {told.edge.target for told in edges if told.edge.source in structure.core}
    idle = {name for name in joined - reached if structure.tiers[name] == Tier.MEDIATORS}
    names = [name for name in structure.core if name in joined - idle or name in pair]
    names = names[:_MOST_DRAWN_NODES]
    boxes = [
        Box(
            name,
            fill=palette.PALE_BLUE
            if name == result.drug
            else _FILLS.get(structure.tiers[name], palette.PALE_GREY),
            bold=name in pair,
            dashed=structure.tiers[name] in (Tier.MEDIATORS, Tier.CONSEQUENCES),
        )
        for name in names
    ]
    arrows = [
        _arrow(told, result, structure)
        for told in edges
        if {told.edge.source, told.edge.target} <= {*names}
    ]
    if structure.graph.edge(*pair) is None:
        arrows.append(Arrow(*pair, label="no edge found", colour=palette.MUTED, style="dotted"))
    return draw(boxes, arrows, f"Causal graph around {result.drug} and {result.event}")


def _arrow(told: ToldEdge, result: Core, structure: Structure) -> Arrow:
    edge, is_found, tiers = told.edge, told.origins != ("knowledge",), structure.tiers
    if told.origins == ("data",) and tiers[edge.source] == tiers[edge.target] == Tier.DRUGS:
        # Between two drugs, a direction reflects prescribing and selection more than cause.
        return Arrow(edge.source, edge.target, "tail", "tail", colour="#b4bbc4")
    is_claimed, is_required = "knowledge" in told.origins, "user" in told.origins
    colour = palette.BLUE if is_claimed else palette.INK
    label = percent(told.stability) if is_found and told.stability is not None else ""
    return Arrow(
        edge.source,
        edge.target,
        edge.at_source.value,
        edge.at_target.value,
        label="required" if is_required else label,
        colour=palette.PURPLE if is_required else colour,
        style="solid" if not is_claimed else "double" if is_found else "dashed",
        width=2.6 if (edge.source, edge.target) == (result.drug, result.event) else 1.0,
    )
