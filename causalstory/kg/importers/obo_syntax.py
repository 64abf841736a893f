"""The frames and clauses of an OBO 1.2 or 1.4 file.

Not a library's: fastobo and obonet misread escapes and comments (tests/test_libraries.py).
"""

import re
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

__all__ = ["Clause", "Frame", "read_frames"]

_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_QUALIFIER = rf'([\w:/#.-]++)\s*+=\s*+({_QUOTED}|[^,{{}}"]*+)'
_BLOCK = rf"\{{\s*+(?:{_QUALIFIER}[\s,]*+)*+\}}\s*+(?=!|$)"
# A quotation mark is plain text in a name. Braces that hold no qualifiers are, as in chemistry.
_NAME = re.compile(rf"(?:[^!\\{{]++|\\.|(?!{_BLOCK})\{{)*+")
_VALUE = re.compile(rf'(?:[^!\\{{"]++|\\.|{_QUOTED}|(?!{_BLOCK})[{{"])*+')
_WORD = re.compile(rf'{_QUOTED}|(?:[^\s\\"]|\\.)++')
_HEADING = re.compile(r"\s*\[(\w+)\]\s*(?:!|$)")
_ESCAPES = {"n": "\n", "t": "\t", "W": " "}


class Clause(NamedTuple):
    """What follows a tag, less any comment."""

    value: str
    qualifiers: dict[str, str]

    @property
    def text(self) -> str:
        return _unescaped(self.value)

    @property
    def words(self) -> list[str]:
        """A quoted string is one word."""
        return [_unquoted(word) for word in _WORD.findall(self.value)]


Frame = defaultdict[str, list[Clause]]


def read_frames(text: str, tags: Collection[str]) -> list[tuple[str, Frame]]:
    """The type of each frame and its clauses with these tags. The header comes first."""
    frames: list[tuple[str, Frame]] = [("Header", defaultdict(list))]
    for line in _unwrapped(text).split("\n"):
        tag, _, rest = line.partition(":")
        if (tag := tag.strip()) in tags:
            frames[-1][1][tag].append(_clause(rest, _NAME if tag == "name" else _VALUE))
        elif heading := _HEADING.match(line):
            frames.append((heading[1], defaultdict(list)))
    return frames


def _unwrapped(text: str) -> str:
    """A backslash continues a line, unless a clause or a frame opens the next."""
    return re.sub(
        r"\\\\|\\\n(?![\w-]+: |\[\w+\])", lambda found: found[0] * (found[0][1] != "\n"), text
    )


def _clause(rest: str, value_pattern: re.Pattern[str]) -> Clause:
    end = found.end() if (found := value_pattern.match(rest)) else 0
    block = re.match(_BLOCK, rest[end:])
    pairs = re.findall(_QUALIFIER, block[0]) if block else []
    return Clause(rest[:end].strip(), {key: _unquoted(value.strip()) for key, value in pairs})


def _unquoted(word: str) -> str:
    return _unescaped(word[1:-1] if word.startswith('"') else word)


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), text)
