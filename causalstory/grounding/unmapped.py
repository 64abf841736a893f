"""Drugs that are recorded under a name with no known ingredient.

Any of them may be a brand of the drug under study, whose reports then count as unexposed. FAERS
names no ingredients before 2014 Q3, and a table need not.
"""

import re
from typing import NamedTuple
from weakref import WeakKeyDictionary

from causalstory.concepts.names import name_key, sounds_generic
from causalstory.kg.graph import KnowledgeGraph
from causalstory.kg.index import Index
from causalstory.records.products import UNSPECIFIED
from causalstory.records.reports import Reports
from causalstory.records.term_index import TermIndex
from causalstory.wording import listed

__all__ = ["Unmapped", "unmapped_of"]

# Shares of all the drugs listed on reports.
_WORTH_TELLING = 0.02
_TOO_MANY = 0.1
_WRITTEN_IN_BRANDS = 0.1
_QUARTER = re.compile(r"\d\dq[1-4]", re.IGNORECASE)
_ADD_A_COLUMN = "Give the drugs table an ingredient column"


class Unmapped(NamedTuple):
    """Why there can be no verdict, or else what the reader should know. Either may be empty."""

    obstacle: str = ""
    remark: str = ""


# A screen asks once for each drug.
_found: WeakKeyDictionary[TermIndex, WeakKeyDictionary[Index, Unmapped]] = WeakKeyDictionary()


def unmapped_of(reports: Reports, knowledge: KnowledgeGraph) -> Unmapped:
    steps = [step for step in reports.attrition if step.unit == "known ingredients"]
    not_given = sum(step.removed / (step.removed + step.remaining) for step in steps)
    if not_given < _WORTH_TELLING:
        return Unmapped()
    found = _found.setdefault(reports.index("ingredient"), WeakKeyDictionary())
    if knowledge.index not in found:
        found[knowledge.index] = _weigh(reports, knowledge.index, not_given)
    return found[knowledge.index]


def _weigh(reports: Reports, index: Index, not_given: float) -> Unmapped:
    recorded = reports.index("ingredient")
    counts = recorded.counts(recorded.names)
    substances = {UNSPECIFIED, *(part for parts in reports.products.values() for part in parts)}
    unknown, n_brands = [], 0
    for name, n_reports in counts.items():
        concept = index.lexicon.find(name)
        # A name that only occurs in a claim could still be anything.
        if concept is not None and (
            index.hierarchy.parents(concept) or len(index.lexicon.spellings(concept)) > 1
        ):
            n_brands += n_reports * (name_key(index.lexicon.name(concept)) != name_key(name))
        elif name not in substances and not sounds_generic(name):
            unknown.append(name)
    total = max(sum(counts.values()), 1)
    share = min(sum(counts[name] for name in unknown) / total, not_given)
    if share < _WORTH_TELLING:
        return Unmapped()
    problem = (
        f"Of the drugs on these reports, {share:.0%} have a name with no known ingredient, such as "
        f"{listed(unknown[:3])}. A report under an unknown brand counts as unexposed."
    )
    # A table's names may be codes, or ingredients that the graph lacks. FDA's are products.
    is_faers = any(_QUARTER.search(source.name) for source in reports.sources)
    if share < _TOO_MANY or not (is_faers or n_brands >= _WRITTEN_IN_BRANDS * total):
        return Unmapped(remark=problem)
    data = "Load a FAERS quarter from 2014 Q3 or later as well" if is_faers else _ADD_A_COLUMN
    return Unmapped(f"{problem} {data}, or load brand names, such as RxNorm's, with --knowledge.")
