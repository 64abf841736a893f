"""An assessment as RDF, beside the claims that it cites, so that SPARQL can ask about it.

Found edges are `cs:Edge`, never `cs:Claim`: loading a result must not turn it into literature.
"""

import hashlib
from collections.abc import Iterable
from typing import TYPE_CHECKING

from rdflib import PROV, RDF, RDFS, Literal, URIRef

from causalstory.files.formats import json_text, plain
from causalstory.kg.claims import Claim
from causalstory.kg.vocabulary import CS, claim_node, claim_triples, concept_node, new_graph
from causalstory.study.assessment.edges import told_edges
from causalstory.study.render.assessment_json import FORMAT_VERSION, analysis_fields

if TYPE_CHECKING:
    from causalstory.study.result import Assessment

__all__ = ["turtle"]


def turtle(result: "Assessment") -> str:
    writer = _Writer(result)
    writer.describe(
        writer.root,
        CS.Assessment,
        formatVersion=FORMAT_VERSION,
        drug=writer.concept(result.drug),
        event=writer.concept(result.event),
        verdict=result.verdict,
        explanation=result.explain(),
        hiddenCause=result.structure.hidden_cause,
        simulated=result.provenance.simulated,
        explainedBy=[writer.concept(name) for name in result.removed_by]
        if result.verdict == "explained"
        else [],
        priorAwareness=writer.cite(c for f in result.story.prior_awareness for c in f.claims),
    )
    for key, analysis in result.estimates.items():
        row = analysis_fields(analysis)
        writer.part(
            CS.estimate,
            CS.Estimate,
            analysis=key,
            **{name: row[name] for name in ("measure", "lower", "upper")},
            value=row["estimate"],
            cases=row["n_cases"],
            exposed=row["n_exposed"],
        )
    for candidate in result.candidates:
        writer.part(
            CS.candidate,
            CS.Candidate,
            concept=writer.concept(candidate.name),
            role=list(candidate.roles),
            decision=candidate.decision,
            reason=candidate.reason,
            cites=writer.cite(claim for finding in candidate.findings for claim in finding.claims),
        )
    for told in told_edges(result):
        writer.part(
            CS.edge,
            CS.Edge,
            fromNode=writer.concept(told.edge.source),
            toNode=writer.concept(told.edge.target),
            marks=told.edge.symbol,
            foundIn=list(told.origins),
            stability=told.stability,
        )
    for source in result.provenance.inputs:
        node = writer.part(PROV.wasDerivedFrom, PROV.Entity, checksum=source.checksum)
        writer.graph.add((node, RDFS.label, Literal(source.name)))
    return writer.graph.serialize(format="turtle")


class _Writer:
    def __init__(self, result: "Assessment") -> None:
        self.graph = new_graph()
        digest = hashlib.sha256(json_text(result.to_dict()).encode()).hexdigest()[:16]
        self.root = URIRef(f"urn:causalstory:assessment:{digest}")
        self._n_parts = 0
        self._cited: set[Claim] = set()

    def describe(self, node: URIRef, kind: URIRef, **properties: object) -> None:
        self.graph.add((node, RDF.type, kind))
        for name, given in properties.items():
            for value in given if isinstance(given, list) else [given]:
                if isinstance(value, URIRef):
                    self.graph.add((node, CS[name], value))
                elif plain(value) is not None:
                    self.graph.add((node, CS[name], Literal(plain(value))))

    def part(self, link: URIRef, kind: URIRef, **properties: object) -> URIRef:
        self._n_parts += 1
        node = URIRef(f"{self.root}:{self._n_parts}")
        self.graph.add((self.root, link, node))
        self.describe(node, kind, **properties)
        return node

    def concept(self, name: str) -> URIRef:
        self.graph.add((concept_node(name), RDFS.label, Literal(name)))
        return concept_node(name)

    def cite(self, claims: Iterable[Claim]) -> list[URIRef]:
        cited = list(claims)
        for claim in set(cited) - self._cited:
            self._cited.add(claim)
            self.graph += claim_triples(claim)
        return [claim_node(claim) for claim in cited]
