"""Which recorded reactions an event's name stands for."""

from collections.abc import Sequence

from causalstory.concepts.names import name_key
from causalstory.errors import UnknownNameError
from causalstory.grounding.population import Exposure, Outcome
from causalstory.grounding.unmatched import none_of
from causalstory.kg.graph import KnowledgeGraph
from causalstory.records.reports import Reports

__all__ = ["event_remarks", "resolve_event"]


def resolve_event(
    name: str, terms: Sequence[str], reports: Reports, knowledge: KnowledgeGraph
) -> frozenset[str]:
    """The name keys of the given terms, or else of the event, its synonyms and narrower terms.

    Raises InputError unless some report has one of them.
    """
    reactions = reports.index("reaction")
    keys = frozenset(map(name_key, terms)) or knowledge.terms(name)
    if not reactions.present(keys):
        meaning = f"any of the {len(keys)} terms of" if len(keys) > 1 else "the reaction"
        problem = f"{none_of(reports)} has {meaning} {name!r}."
        raise UnknownNameError.among(problem, name, reactions.names.values())
    return keys


def event_remarks(
    outcome: Outcome, exposure: Exposure, reports: Reports, knowledge: KnowledgeGraph
) -> tuple[str, ...]:
    """What was counted as the event, and which recorded terms were not."""
    return ()
