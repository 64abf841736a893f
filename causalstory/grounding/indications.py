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
    drugs = reports.drugs
    informative = [name for name in drugs["indication"].cat.categories if not says_nothing(name)]
    stated = drugs.loc[
        drugs["indication"].isin(informative), ["report", "ingredient", "indication"]
    ]
    stated = stated.drop_duplicates()
    counts = stated.groupby(["ingredient", "indication"], observed=True).size()
    totals = stated.groupby("ingredient", observed=True)["report"].nunique()
    needed = (
        limits.smallest_indication_share
        * totals.reindex(counts.index.get_level_values(0)).to_numpy()
    )
    supported = counts[counts >= np.maximum(needed, limits.fewest_indication_reports)]
    extended = knowledge.copy()
    if len(supported):
        claims = supported.rename_axis(["subject", "object"]).reset_index(name="count")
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
