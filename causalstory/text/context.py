"""Decide whether a mention is negated, hypothetical, uncertain, past or about a relative.

A cue opens a scope that runs to the end of its clause, as in ConText (Harkema, Dowling,
Thornblade and Chapman, Journal of Biomedical Informatics 2009). A line that ends in a colon hands
its open scopes to the list below it. The cues are in `ontologies/text/context.toml`.
"""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from itertools import pairwise, product

from causalstory.text.mentions import Mention
from causalstory.text.phrases import Phrase, Phrases, read_rules
from causalstory.text.sentences import Sentence

__all__ = ["Context", "Qualifier"]

_ROLES = ("before", "after", "just_before", "just_after", "until")
_TOKENS_REACHED_BACK = 8
_TOKENS_IN_HEADING = 5
_PHRASE_STARTS_AFTER = frozenset({",", ";", ":", "with", "but", "after"})


class Qualifier(StrEnum):
    """Why a mention is not a fact about the patient today."""

    NEGATED = "negated"
    HYPOTHETICAL = "hypothetical"
    RISK = "risk"
    UNCERTAIN = "uncertain"
    RELATIVE = "relative"
    ALLERGY = "allergy"
    HISTORY = "history"
    STOPPED = "stopped"


Roles = list[tuple[str, Qualifier]]
Cue = tuple[int, int, Roles]
Scope = tuple[int, int, Qualifier]


class Context:
    """Qualifies the mentions of a document."""

    def __init__(self) -> None:
        rules = read_rules("context")
        roles: dict[Phrase, Roles] = {phrase: [] for phrase in _expand(rules["inert"])}
        for qualifier in Qualifier:
            own = {**rules[qualifier], "until": rules[qualifier]["until"] + rules["until"]}
            for role in _ROLES:
                for phrase in _expand(own.get(role, [])):
                    roles.setdefault(phrase, []).append((role, qualifier))
        self._phrases = Phrases(roles)
        self._clause_openers = frozenset(rules["clause_openers"])
        self._links = frozenset(rules["links"])
        self._applicable = {
            is_drug: frozenset(q for q in Qualifier if rules[q].get("applies_to", group) == group)
            for is_drug, group in ((True, "drugs"), (False, "others"))
        }

    def qualify(
        self, sentences: Sequence[tuple[Sentence, list[Mention]]]
    ) -> Iterator[tuple[Mention, frozenset[Qualifier]]]:
        """Each mention with its qualifiers. One with none is asserted of the patient."""
        inherited: set[Qualifier] = set()
        for sentence, mentions in sentences:
            is_heading = sentence.words[-1] == ":"
            if not (mentions or inherited or is_heading):
                continue
            words = _without_full_stop(sentence.words)
            cues = self._cues(words, mentions)
            scopes = list(self._scopes(words, cues, mentions))
            still_open = {qualifier for _, stop, qualifier in scopes if stop > len(words)}
            if sentence.opens_paragraph or ":" in words[:_TOKENS_IN_HEADING]:
                inherited &= still_open
            if cues and cues[0][0] == 0:
                inherited -= {qualifier for role, qualifier in cues[0][2] if role == "until"}
            for mention in mentions:
                found = inherited | {q for start, stop, q in scopes if start < mention.stop <= stop}
                yield mention, self._applicable[mention.is_drug] & found
            if is_heading:
                inherited |= still_open

    def _cues(self, words: list[str], mentions: list[Mention]) -> list[Cue]:
        """A cue inside a name is none: "migraine without aura" negates nothing after it."""
        return [
            (start, stop, roles)
            for start, stop, roles in self._phrases.find([*words, "$"])
            if not any(mention.start < start and stop < mention.stop for mention in mentions)
        ]

    def _scopes(self, words: list[str], cues: list[Cue], named: list[Mention]) -> Iterator[Scope]:
        """Token ranges under each cue. One that nothing closes runs past the last token."""
        for index, (start, stop, roles) in enumerate(cues):
            for role, qualifier in roles:
                if role == "before":
                    end = self._reach(words, stop, cues[index + 1 :], qualifier)
                    if qualifier != Qualifier.RELATIVE:
                        end = min([end, *self._changes_of_kind(words, stop, named)])
                    yield stop, end, qualifier
                elif role == "after":
                    yield _reach_back(words, start), start, qualifier
                elif role == "just_before":
                    yield stop, next((m.stop for m in named if m.start == stop), stop), qualifier
                elif role == "just_after":
                    yield start - 1, start, qualifier

    def _reach(self, words: list[str], origin: int, later: list[Cue], qualifier: Qualifier) -> int:
        # One word straight after a cue belongs to it: "has not revealed", "negative for:".
        ends = (a for a, b, roles in later if b > origin + 1 and ("until", qualifier) in roles)
        end, depth = next(ends, len(words) + 1), 0
        for at in range(origin, min(end, len(words))):
            depth += (words[at] == "(") - (words[at] == ")")
            if depth < 0 or self._opens_clause(words, at):
                return at
        return end

    def _changes_of_kind(self, words: list[str], origin: int, named: list[Mention]) -> list[int]:
        return [
            one.stop
            for one, other in pairwise(named)
            if one.start >= origin
            and one.is_drug != other.is_drug
            and not self._links.isdisjoint(words[one.stop : other.start])
        ]

    def _opens_clause(self, words: list[str], at: int) -> bool:
        if words[at] not in (",", "and"):
            return False
        following = [word for word in words[at + 1 : at + 3] if word != "the"]
        return bool(following) and following[0] in self._clause_openers


def _reach_back(words: list[str], origin: int) -> int:
    earliest = max(0, origin - _TOKENS_REACHED_BACK)
    breaks = (at for at in range(origin - 1, earliest - 1, -1) if words[at] in _PHRASE_STARTS_AFTER)
    return next(breaks, earliest)


def _without_full_stop(words: list[str]) -> list[str]:
    words = [word.replace("’", "'") for word in words]
    return words[:-1] if words[-1] == "." else words


def _expand(phrases: list[str]) -> Iterator[Phrase]:
    for phrase in phrases:
        yield from product(*(token.split("|") for token in phrase.split()))
