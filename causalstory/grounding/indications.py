"""What reports say that each drug was given for, as TREATS claims."""

from collections.abc import Iterable

import numpy as np

from causalstory.concepts.names import name_key
from causalstory.grounding.thresholds import Thresholds
from causalstory.kg.claims import Claim
from causalstory.kg.graph import KnowledgeGraph
from causalstory.kg.index import STOP_LIST, Scope
from causalstory.records.reports import Reports

__all__ = ["RECORDED", "Uses", "says_nothing", "with_recorded_indications"]

RECORDED = "recorded indications"
_EMPTY = frozenset(map(name_key, STOP_LIST))


def says_nothing(indication: str) -> bool:
    """Whether it is "unknown", "prophylaxis" or the like, which name no condition."""
    return name_key(indication) in _EMPTY


def with_recorded_indications(
    knowledge: KnowledgeGraph, reports: Reports, limits: Thresholds
) -> KnowledgeGraph:
    """A copy of `knowledge` that also holds the well-supported indications of the reports."""
    counts = reports.indication_counts(_EMPTY)
    share, fewest = limits.smallest_indication_share, limits.fewest_indication_reports
    is_supported = counts["n_reports"] >= np.maximum(share * counts["n_stated"], fewest)
    supported = counts.loc[is_supported, ["ingredient", "indication", "n_reports"]]
    extended = knowledge.copy()
    if len(supported):
        claims = supported.set_axis(["subject", "object", "count"], axis=1).reset_index(drop=True)
        claims = claims.astype({"subject": "str", "object": "str"}).assign(predicate="TREATS")
        extended.add_claims(claims, source=RECORDED, origin="data", curated=False)
    return extended


class Uses:
    """What drugs treat or prevent, by the claims in `scope`, each looked up once."""

    def __init__(self, knowledge: KnowledgeGraph, scope: Scope) -> None:
        self._knowledge, self._scope = knowledge, scope
        self._claims: dict[str, list[Claim]] = {}

    def of(self, drugs: Iterable[str]) -> list[Claim]:
        """The TREATS and PREVENTS claims that name a condition."""
        concepts = filter(None, map(self._knowledge.resolve, drugs))
        names = dict.fromkeys(concept.name for concept in concepts)
        if new := [name for name in names if name not in self._claims]:
            self._claims |= {name: [] for name in new}
            for claim in self._knowledge.claims(new, ["TREATS", "PREVENTS"], scope=self._scope):
                if not says_nothing(claim.object):
                    self._claims.setdefault(claim.subject, []).append(claim)
        return [claim for name in names for claim in self._claims[name]]
