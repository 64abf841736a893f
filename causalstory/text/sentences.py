"""Split text into sentences of tokens, on spaCy's blank English pipeline.

A full stop ends a sentence unless it closes an abbreviation. A line break ends one only where
the next line looks like a fresh start, since notes are often wrapped at a fixed width.

Not spaCy's Sentencizer, which runs on past "vitamin D." and a list's lines (test_libraries.py).
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import spacy
from spacy.attrs import IS_SPACE
from spacy.tokenizer import Tokenizer
from spacy.util import compile_infix_regex

from causalstory.errors import LimitError
from causalstory.text.phrases import read_rules

__all__ = ["MAX_CHARACTERS", "Sentence", "Splitter"]

MAX_CHARACTERS = 10_000_000
# Longer runs are tables or lists. Cutting them bounds the work of rules that compare mentions.
MAX_SENTENCE_TOKENS = 400
# spaCy remembers every word it has seen, so its tokeniser is renewed to keep memory flat.
MAX_REMEMBERED_WORDS = 100_000

_PARAGRAPH = 2  # line breaks
_AROUND_PUNCTUATION = [
    r"(?<=[a-z]{3})\.(?=\w)",
    r"(?<=\w\w)\.$",
    r"(?<=[^\w.'’]|_)(?=.)",
    r"(?<=.)(?=[^\w.'’]|_)",
]
# No name is this long, and spaCy peels punctuation off such a run in quadratic time.
_UNBROKEN_RUN = re.compile(r"(?<!\S)\S{200,}")
_LINE_OPENER = re.compile(r"[-*•#+]\s?|\d{1,2}[.)]\s|[^\W\d][\w /]{0,40}:")


@dataclass(frozen=True, slots=True)
class Sentence:
    """Tokens in lower case, with their offsets in the document."""

    document: str
    words: list[str]
    starts: list[int]
    ends: list[int]
    opens_paragraph: bool

    def written(self, start: int, stop: int) -> str:
        """Tokens `start` to `stop` as the document has them."""
        return self.document[self.starts[start] : self.ends[stop - 1]]

    @property
    def text(self) -> str:
        return " ".join(self.written(0, len(self.words)).split())


class Splitter:
    """Splits texts by the rules in `ontologies/text/sentences.toml`."""

    def __init__(self) -> None:
        rules = read_rules("sentences")
        self._abbreviations = frozenset(rules["abbreviations"])
        self._unfinished = frozenset(rules["unfinished"])

    def split(self, text: str) -> Iterator[Sentence]:
        words, starts, ends = self._tokens(text)
        # The number of line breaks before each token that has any.
        breaks = Counter(bisect_left(starts, line.start()) for line in re.finditer("\n", text))
        breaks[0] = breaks[len(words)] = _PARAGRAPH
        after_stops = {at for at, word in enumerate(words, 1) if word[-1] in ".!?"}
        edges = [
            at
            for at in sorted(breaks.keys() | after_stops)
            if breaks[at] >= _PARAGRAPH
            or (breaks[at] and self._ends_line(words[at - 1], text, starts[at]))
            or (at in after_stops and self._ends_sentence(words, at - 1, text[starts[at]]))
        ]
        for first, stop in pairwise(edges):
            for at in range(first, stop, MAX_SENTENCE_TOKENS):
                span = slice(at, min(stop, at + MAX_SENTENCE_TOKENS))
                opens_paragraph = breaks[at] >= _PARAGRAPH
                yield Sentence(text, words[span], starts[span], ends[span], opens_paragraph)

    def _tokens(self, text: str) -> tuple[list[str], list[int], list[int]]:
        if len(text) > MAX_CHARACTERS:
            raise LimitError(
                f"A text has {len(text):,} characters; the limit for one is {MAX_CHARACTERS:,}. "
                "Split it into several."
            )
        if len(_tokenizer().vocab) > MAX_REMEMBERED_WORDS:
            _tokenizer.cache_clear()
        doc = _tokenizer()(_UNBROKEN_RUN.sub(lambda run: " " * len(run[0]), text))
        tokens = doc.to_array(["IDX", "LENGTH", "IS_SPACE"])
        tokens = tokens[tokens[:, 2] == 0]
        starts, ends = tokens[:, 0].tolist(), (tokens[:, 0] + tokens[:, 1]).tolist()
        words = [text[start:end].lower() for start, end in zip(starts, ends, strict=True)]
        return words, starts, ends

    def _ends_line(self, word: str, text: str, next_start: int) -> bool:
        if _LINE_OPENER.match(text, next_start):
            return True
        return word == ":" or (text[next_start].isupper() and word not in self._unfinished)

    def _ends_sentence(self, words: list[str], last: int, next_letter: str) -> bool:
        if next_letter in ",;:)]":
            return False
        word = words[last]
        shortened = words[last - 1] if word == "." and last else word[:-1]
        if shortened in self._abbreviations:
            return False
        # "E. coli" and "p.o. daily" go on, whereas "vitamin D. She" does not.
        could_be_initials = len(shortened.rpartition(".")[2]) == 1 and shortened[-1].isalpha()
        return next_letter.isupper() or not could_be_initials


@cache
def _tokenizer() -> Tokenizer:
    tokenizer = spacy.blank("en").tokenizer
    tokenizer.infix_finditer = compile_infix_regex(_AROUND_PUNCTUATION).finditer
    tokenizer.url_match = None
    # Working out each new word's shape, norm and so on would double the cost of tokenising it.
    tokenizer.vocab.lex_attr_getters = {IS_SPACE: str.isspace}
    tokenizer.max_cache_size = MAX_REMEMBERED_WORDS
    return tokenizer
