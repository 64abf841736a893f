"""Which recorded ingredients a drug's name stands for."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from causalstory.concepts.names import ingredients
from causalstory.errors import InputError, UnknownNameError
from causalstory.grounding.unmatched import none_of
from causalstory.kg.graph import KnowledgeGraph
from causalstory.records.codes import term
from causalstory.records.reports import Reports

__all__ = ["NamedDrug", "drug_remarks", "resolve_drug"]


class NamedDrug(NamedTuple):
    """A report has the drug if it lists a name key of each of the `parts`.

    `obstacle` says why no count of it can be trusted, if none can.
    """

    parts: tuple[frozenset[str], ...]
    obstacle: str = ""


def resolve_drug(name: str, reports: Reports, knowledge: KnowledgeGraph) -> NamedDrug:
    """A combination such as `sacubitril/valsartan` needs all of its ingredients.

    Raises InputError unless some report has the drug, in whatever role.
    """
    listed = reports.index("ingredient")
    parts = [knowledge.terms(name)]
    if listed.present(parts[0]):
        return NamedDrug(tuple(parts))
    parts = [knowledge.terms(part) for part in ingredients(name)] or parts
    if len(reduce(np.intersect1d, map(listed.rows, parts))):
        return NamedDrug(tuple(parts))
    if made_of := reports.products.get(term(name)):
        raise InputError(
            f"{name!r} is a product name, and reports are counted by active ingredient. "
            f"Ask for {'/'.join(made_of)!r}."
        )
    problem = f"{none_of(reports)} lists the drug {name!r}."
    if "," in name:
        problem += " Name one drug, or a combination as a/b."
    raise UnknownNameError.among(problem, name, listed.names.values())


def drug_remarks(name: str, reports: Reports, knowledge: KnowledgeGraph) -> tuple[str, ...]:
    """What was counted as the drug, where its name does not say."""
    return ()
