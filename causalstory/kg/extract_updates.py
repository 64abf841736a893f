"""Which copy of each article counts, once revisions, deletions and retractions are applied.

PubMed's baseline and update files are a numbered series, in which a later file replaces or deletes
the records of earlier ones. The answer does not depend on the order in which files are named.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from causalstory.files.reading import plain_name
from causalstory.kg.extract_documents import Document

__all__ = ["Library", "in_order_of_issue"]

Content = TypeVar("Content")


def in_order_of_issue(files: Iterable[Path]) -> list[Path]:
    """Files whose names differ only in their numbers are sorted by those."""
    series = defaultdict(list)
    for file in files:
        series[_series(file)].append(file)
    return [file for members in series.values() for file in sorted(members, key=_numbers)]


def _series(file: Path) -> str:
    return re.sub(r"\d+", "0", plain_name(file).name)


def _numbers(file: Path) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", plain_name(file).name)]


class _Copy(NamedTuple, Generic[Content]):
    file: Path
    revised: tuple[int, ...]
    content: Content | None


class Library(Generic[Content]):
    """Keeps what was read from the newest copy of each article, and counts the rest."""

    def __init__(self, skipped: Counter[str]) -> None:
        self.has_content = False
        self._skipped = skipped
        self._copies: dict[str | int, dict[int, _Copy[Content]]] = defaultdict(dict)
        self._deletions: dict[tuple[str | int | None, int], list[Path]] = defaultdict(list)
        self._retracted: set[str | None] = set()

    def add(self, file: Path, document: Document, read: Callable[[], Content]) -> None:
        """Files come `in_order_of_issue`."""
        has_text = bool(document.text.strip())
        self.has_content |= has_text or document.retracted or document.deleted
        self._retracted.update(document.retracts)
        if document.deleted:
            self._deletions[document.pmid, document.version].append(file)
        elif document.retracted:
            self._skipped["retracted articles"] += 1
            self._retracted.add(document.pmid)
        else:
            versions = self._copies[document.pmid or len(self._copies)]
            earlier = versions.get(document.version)
            self._skipped["repeated articles"] += earlier is not None
            if earlier is None or _supersedes(document, earlier):
                content = read() if has_text else None
                versions[document.version] = _Copy(file, document.revised, content)

    def current(self) -> list[Content]:
        kept = []
        for pmid, versions in self._copies.items():
            live = [n for n, copy in versions.items() if not self._is_deleted(pmid, n, copy.file)]
            self._skipped["deleted articles"] += len(versions) - len(live)
            self._skipped["repeated articles"] += len(live[1:])
            if not live:
                continue
            if pmid in self._retracted:
                self._skipped["retracted articles"] += 1
            elif (content := versions[max(live)].content) is None:
                self._skipped["documents with no text"] += 1
            else:
                kept.append(content)
        return kept

    def _is_deleted(self, pmid: str | int, version: int, file: Path) -> bool:
        """Only a later file of the same series brings a record back."""
        return any(
            _series(file) != _series(deleting) or _numbers(file) <= _numbers(deleting)
            for deleting in self._deletions.get((pmid, version), ())
        )


def _supersedes(document: Document, earlier: _Copy) -> bool:
    """Of two copies of one date the later is taken, unless it has lost its text."""
    if document.revised == earlier.revised:
        return bool(document.text.strip())
    return document.revised > earlier.revised
