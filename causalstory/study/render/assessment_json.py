"""An assessment as the plain data of `result.json`."""

from dataclasses import fields
from typing import TYPE_CHECKING, Any

from causalstory import __version__
from causalstory.engine.estimate import Estimate
from causalstory.files.formats import plain
from causalstory.kg.claims import Claim
from causalstory.kg.story import Finding
from causalstory.study.assessment.edges import disagreements, told_edges
from causalstory.study.comparison.spec import constraints_as_dict
from causalstory.study.comparison.verdict import Analysis

if TYPE_CHECKING:
    from causalstory.study.result import Assessment

__all__ = ["FORMAT_VERSION", "analysis_fields", "as_dict"]

FORMAT_VERSION = 1


def as_dict(result: "Assessment") -> dict[str, Any]:
    provenance = result.provenance
    content = {
        "format_version": FORMAT_VERSION,
        "causalstory_version": __version__,
        "simulated": provenance.simulated,
        "drug": result.drug,
        "event": result.event,
        "verdict": result.verdict,
        "inconclusive_because": result.judgement.ground,
        "explanation": result.explain(),
        "counts": dict.fromkeys("abcd") if result.counts_withheld else result.counts,
        "counts_withheld": result.counts_withheld,
        "crude": result.crude,
        "adjusted": result.adjusted,
        "restricted": result.estimates["restricted"].estimate,
        "estimates": [analysis_fields(each) for each in result.estimates.values()],
        "other_measures": [analysis_fields(each) for each in result.other_measures],
        "risk_difference": result.risk_difference,
        "diagnostics": result.diagnostics,
        "cohort": result.cohort,
        "caveats": result.caveats,
        "e_values": result.e_values
        and dict(zip(("estimate", "bound"), result.e_values, strict=True)),
        "detectable": result.detectable,
        "look_alikes": result.look_alikes,
        "removed_by": result.removed_by,
        "inseparable": result.inseparable,
        "drug_terms": result.drug_terms,
        "event_terms": result.event_terms,
        "unmatched_terms": result.unmatched_terms,
        "remarks": result.remarks,
        "indications": result.indications,
        "candidates": [
            {**vars(candidate), "findings": [_finding(each) for each in candidate.findings]}
            for candidate in result.candidates
        ],
        "pooled_levels": result.pooled_levels,
        "footprints": result.bias_factors,
        "case_series": None if result.cases is None else result.cases.summary(),
        "wider_evidence": result.wider,
        "written_assessment": result.draft,
        "prior_awareness": [_finding(each) for each in result.story.prior_awareness],
        "event_as_indication": [_finding(each) for each in result.story.indication],
        "disagreements": list(disagreements(result)),
        **_structure(result),
        "attrition": result.attrition,
        "settings": provenance.settings.to_dict(),
        "inputs": provenance.inputs,
        "knowledge": [{"name": s.name, "checksum": s.checksum} for s in provenance.knowledge],
    }
    return dict(plain(content))


def analysis_fields(analysis: Analysis) -> dict[str, Any]:
    """One flat row, with None where there is no estimate or no table."""
    estimate, counts = analysis.estimate, analysis.counts
    return {
        "key": analysis.key,
        "label": analysis.label,
        **{field.name: getattr(estimate, field.name, None) for field in fields(Estimate)},
        "n_cases": counts and counts.a,
        "n_exposed": counts and counts.exposed,
        "n_total": counts and counts.total,
        "note": analysis.note,
    }


def _structure(result: "Assessment") -> dict[str, Any]:
    structure, steady = result.structure, result.structure.pag_stability
    return {
        "constraints": {
            **constraints_as_dict(structure.constraints),
            "claims": [
                {"cause": link.cause, "effect": link.effect, "claim": _claim(link.claim)}
                for link in structure.links
            ],
        },
        "edges": [
            {"edge": str(told.edge), "origins": told.origins, "stability": told.stability}
            for told in told_edges(result)
        ],
        "hidden_cause": structure.hidden_cause,
        "pag": [
            {"edge": str(edge), "stability": steady.frequency(edge) if steady else None}
            for edge in structure.pag.edges
        ],
        "edges_not_in_bif": [str(edge) for edge in structure.not_exported],
    }


def _finding(finding: Finding) -> dict[str, Any]:
    claims = [_claim(claim) for claim in finding.claims]
    return {"role": finding.role, "pattern": finding.pattern, "claims": claims}


def _claim(claim: Claim) -> dict[str, Any]:
    cited = [row for row in claim.evidence if row.pmid or row.sentence]
    return {**plain(claim), "evidence": cited, "provenance": claim.provenance()}
