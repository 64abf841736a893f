"""The terms of an event's definition that the data lack. A slip among them would lose cases."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from rapidfuzz import fuzz, process

from causalstory.concepts.names import name_key
from causalstory.records.reports import Reports
from causalstory.wording import listed, quoted

__all__ = ["UnmatchedTerm", "none_of", "tell_unmatched", "unmatched_terms"]

_LIKE_A_SLIP = 85
_MOST_TOLD = 5


@dataclass(frozen=True)
class UnmatchedTerm:
    """`nearest` is a recorded term outside the definition that is spelt almost the same."""

    event: str
    term: str
    nearest: str | None


def none_of(reports: Reports) -> str:
    """A filter may be why there is none, so it is named."""
    after = f" left after {quoted(reports.filters)}" if reports.filters else ""
    return f"None of the {len(reports):,} reports{after}"


def unmatched_terms(
    event: str, terms: Sequence[str], recorded: Collection[str]
) -> list[UnmatchedTerm]:
    if not (terms and recorded):
        return []
    by_key, own = {name_key(name): name for name in recorded}, set(map(name_key, terms))
    absent = [term for term in terms if name_key(term) not in by_key]
    others = sorted(by_key.keys() - own) if absent else []

    def nearest(term: str) -> str | None:
        key = name_key(term)
        match = process.extractOne(key, others, scorer=fuzz.ratio, score_cutoff=_LIKE_A_SLIP)
        return by_key[match[0]] if match else None

    return [UnmatchedTerm(event, term, nearest(term)) for term in absent]


def tell_unmatched(unmatched: Collection[UnmatchedTerm]) -> str:
    """The likely slips come first."""
    ranked = sorted(unmatched, key=lambda each: each.nearest is None)
    names = (
        f"{each.term!r} (the data have {each.nearest!r})" if each.nearest else repr(each.term)
        for each in ranked
    )
    return f"Defined terms that match nothing in the data: {listed(names, most=_MOST_TOLD)}."
