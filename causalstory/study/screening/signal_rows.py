"""One pair as one row of `signals.csv`."""

import math
from typing import Any

from causalstory.engine.estimate import Z95, Estimate
from causalstory.grounding.population import can_share
from causalstory.study.assessment.disclosure import rounded, shared_counts
from causalstory.study.comparison.pair import Comparison
from causalstory.study.comparison.verdict import FEWEST_CASES, Ground, Verdict

__all__ = ["COLUMNS", "signal_row", "unestimated_row"]

COLUMNS = (
    *("drug", "event", "n_exposed", "n_cases", "n_expected"),
    *("ror", "ror_lower", "ror_upper", "prr", "prr_lower", "prr_upper"),
    *("ic", "ic025", "ic975", "ebgm", "eb05", "eb95"),
    *("measure", "crude", "crude_lower", "crude_upper"),
    *("adjusted", "adjusted_lower", "adjusted_upper", "standard_error"),
    *("p_value", "q_value", "discovery", "score", "verdict", "explained_by", "reason"),
    *("score_with_prior", "knowledge_only"),
)

# The prior of a log odds ratio: centred on 2 if a claim links the drug or its class to the event,
# and on 1 if none does, with 95% of it within a factor of four.
_CLAIMED_SIZE = math.log(2)
_PRIOR_SPREAD = math.log(4) / Z95

_GROUNDS = {
    Ground.WIDENED: "The crude signal went with a wider interval, not a much smaller estimate.",
    Ground.INSEPARABLE: "The drug cannot be told from {names}.",
    Ground.UNMATCHED: "The signal rests on {names}, which hardly occurs without the drug.",
    Ground.NO_OVERLAP: "Too many of the exposed have no like among the others.",
    Ground.UNBALANCED: "After weighting, the groups still differ.",
    Ground.CONTRADICTED: "Contradicted by another estimate: {dissent}.",
    Ground.RESTS_ON_DOUBTFUL_CASES: "The signal is gone in another estimate: {dissent}.",
}


def unestimated_row(
    drug: str, event: str, reason: str, n_exposed: int | None = 0, n_cases: int | None = 0
) -> dict[str, Any]:
    return {
        "drug": drug,
        "event": event,
        "n_exposed": n_exposed,
        "n_cases": n_cases,
        "verdict": Verdict.NOT_ESTIMABLE.value,
        "reason": reason,
    }


def signal_row(comparison: Comparison) -> dict[str, Any]:
    counts, adjusted = comparison.crude.counts, comparison.adjusted.estimate
    is_withheld = counts is not None and shared_counts(comparison) is None
    verdict, known = comparison.judgement.verdict, comparison.story.prior_awareness
    row: dict[str, Any] = {
        "drug": comparison.exposure.name,
        "event": comparison.event_model.outcome.name,
        "n_exposed": counts.exposed if counts else int(comparison.groups[0].sum()),
        "n_cases": counts and counts.a,
        "verdict": verdict.value,
        "explained_by": "; ".join(comparison.removed_by) if verdict == Verdict.EXPLAINED else None,
        "reason": _reason(comparison),
        "knowledge_only": math.log1p(max((finding.support for finding in known), default=0)),
    }
    crude, sizes = comparison.crude.estimate, (int(group.sum()) for group in comparison.groups)
    if comparison.event_model.population.is_confidential and not can_share(*sizes):
        row["n_exposed"] = None
    if is_withheld:
        row["n_cases"] = None
        crude, adjusted = crude and rounded(crude), adjusted and rounded(adjusted)
    elif counts and crude:
        row["n_expected"] = counts.expected
        row |= _with_bounds(counts.odds_ratio(), "ror", "ror_lower", "ror_upper")
        row |= _with_bounds(counts.proportion_ratio(), "prr", "prr_lower", "prr_upper")
        row |= _with_bounds(counts.information_component(), "ic", "ic025", "ic975")
    if crude:
        row |= _with_bounds(crude, "crude", "crude_lower", "crude_upper")
    if adjusted:
        row |= _with_bounds(adjusted, "adjusted", "adjusted_lower", "adjusted_upper")
        row |= {"measure": adjusted.measure, "standard_error": adjusted.standard_error}
        row |= _scores(adjusted, counts.a if counts else None, is_claimed=bool(known))
    return row


def _with_bounds(estimate: Estimate, *names: str) -> dict[str, float]:
    return dict(zip(names, (estimate.estimate, estimate.lower, estimate.upper), strict=True))


def _scores(adjusted: Estimate, n_cases: int | None, is_claimed: bool) -> dict[str, float]:
    """For an event, only an excess is suspicious; for a measurement, a change either way is."""
    if n_cases is None or not adjusted.is_ratio:
        return {"p_value": adjusted.p_value, "score": max(adjusted.lower, -adjusted.upper)}
    one_sided = adjusted.p_value / 2 if adjusted.size > 0 else 1 - adjusted.p_value / 2
    score = math.log(adjusted.lower)
    own, prior = (Z95 / (adjusted.size - score)) ** 2, _PRIOR_SPREAD**-2
    shrunk = (own * adjusted.size + prior * _CLAIMED_SIZE * is_claimed) / (own + prior)
    return {
        "p_value": one_sided if n_cases >= FEWEST_CASES else 1.0,
        "score": score,
        "score_with_prior": shrunk - Z95 / math.sqrt(own + prior),
    }


def _reason(comparison: Comparison) -> str | None:
    verdict, ground, dissent = comparison.judgement
    remarks = []
    if comparison.story.indication:
        remarks.append("The event is a probable indication of the drug.")
    if verdict == Verdict.NOT_ESTIMABLE:
        remarks.append(comparison.adjusted.note)
    elif ground is not None:
        label = dissent.label.lower() if dissent else ""
        names = ", ".join(comparison.inseparable)
        remarks.append(_GROUNDS[ground].format(names=names, dissent=label))
    elif verdict == Verdict.SIGNAL and comparison.inseparable:
        remarks.append(f"Nearly always given with {', '.join(comparison.inseparable)}.")
    return " ".join(remarks) or None
