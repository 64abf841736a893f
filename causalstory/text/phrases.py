"""Look up phrases of several words in a sentence, and read the rule files that list them."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from typing import Any, Generic, TypeVar

from spacy.matcher import PhraseMatcher
from spacy.tokens import Doc
from spacy.vocab import Vocab

__all__ = ["Phrase", "Phrases", "read_rules"]

Phrase = tuple[str, ...]
Meaning = TypeVar("Meaning")


def read_rules(name: str) -> dict[str, Any]:
    """One of the files in `ontologies/text`."""
    path = files("causalstory.ontologies") / "text" / f"{name}.toml"
    return tomllib.loads(path.read_text(encoding="utf-8"))


class Phrases(Generic[Meaning]):
    """Phrases and what they mean. The cost of a search does not depend on how many there are."""

    def __init__(self, meanings: Mapping[Phrase, Meaning]) -> None:
        self._meanings = meanings
        self._words = {word for phrase in meanings for word in phrase}
        self._matcher = PhraseMatcher(Vocab())
        self._matcher.add("phrase", list(map(self._doc, meanings)))

    def find(self, words: Sequence[str]) -> Iterator[tuple[int, int, Meaning]]:
        """Start, stop and meaning of each phrase, leftmost and longest first, without overlap."""
        covered = 0
        for _, start, stop in sorted(self._matcher(self._doc(words)), key=lambda m: (m[1], -m[2])):
            if start >= covered:
                covered = stop
                yield start, stop, self._meanings[tuple(words[start:stop])]

    def _doc(self, words: Sequence[str]) -> Doc:
        # spaCy remembers each word that it is given, so those of no phrase are blanked.
        return Doc(self._matcher.vocab, [word if word in self._words else " " for word in words])
