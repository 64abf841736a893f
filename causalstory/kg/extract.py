"""Turn abstracts into claims, each with the sentence and the paper that it came from.

Only the graph's own names are looked for, so every claim joins concepts that stories can use.
"""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from causalstory.errors import InputError
from causalstory.files.formats import csv_text, json_text
from causalstory.files.reading import checksum, plain_name
from causalstory.files.writing import PathLike, write_folder
from causalstory.kg.extract_documents import Document, read_documents
from causalstory.kg.extract_updates import Library, in_order_of_issue
from causalstory.kg.source import source_name
from causalstory.text.mentions import Lexicon
from causalstory.text.relations import Rules
from causalstory.wording import listed

if TYPE_CHECKING:
    from causalstory.kg.graph import KnowledgeGraph

__all__ = ["COLUMNS", "Extraction", "extract_claims"]

_log = logging.getLogger(__name__)

COLUMNS = ("subject", "predicate", "object", "pmid", "year", "sentence", "negated", "source")
_FORMAT_VERSION = 1
_SUFFIXES_IN_FOLDER = (".xml", ".pubtator", ".txt")
_DOCUMENTS_BETWEEN_LOGS = 500


class _Found(NamedTuple):
    rows: tuple[tuple, ...]
    n_speculative: int


@dataclass(frozen=True, eq=False)
class Extraction:
    """A table of claims, with what was read (`files`, `knowledge`) and what was left out."""

    claims: pd.DataFrame = field(repr=False)
    documents: int
    skipped: Mapping[str, int]
    ambiguous: tuple[str, ...] = field(repr=False)
    files: Mapping[str, str] = field(repr=False)
    knowledge: Mapping[str, str] = field(repr=False)

    def summary(self) -> str:
        counts = self.claims["predicate"].value_counts()
        lines = [
            f"Documents read: {self.documents:,}",
            f"Claims: {len(self.claims):,} ({self.claims['negated'].sum():,} negated)",
            *(f"  {predicate}: {count:,}" for predicate, count in counts.items()),
            *(f"Left out, {reason}: {count:,}" for reason, count in self.skipped.items()),
        ]
        if self.ambiguous:
            lines.append(f"Names not looked for, being ambiguous: {len(self.ambiguous):,}")
        if self.claims.empty:
            lines.append("Only the graph's names are looked for. Add more with --knowledge.")
        return "\n".join(lines)

    def save(self, folder: PathLike) -> Path:
        """Write `claims.csv`, which `KnowledgeGraph.load` reads, and `result.json`."""
        record = {
            "format_version": _FORMAT_VERSION,
            "documents": self.documents,
            "claims": len(self.claims),
            "skipped": self.skipped,
            "ambiguous": self.ambiguous,
            "files": self.files,
            "knowledge": self.knowledge,
        }
        files = {"claims.csv": csv_text(self.claims), "result.json": json_text(record)}
        return write_folder(folder, files)

    def _repr_html_(self) -> str:
        return f"<pre>{self.summary()}</pre>{self.claims.to_html(index=False, max_rows=20)}"


def extract_claims(
    *paths: PathLike, knowledge: "KnowledgeGraph", rules: PathLike | None = None
) -> Extraction:
    """Read PubMed XML, PubTator or plain text files, or folders of them.

    `rules` names a file of further rules, which are tried before the built-in ones.
    """
    skipped: Counter[str] = Counter()
    files = _distinct(_files(paths, skipped), skipped)
    grammar, lexicon = Rules(rules), Lexicon(knowledge.names())
    if not lexicon:
        raise InputError("The graph has no names to look for. Add some with --knowledge.")
    library: Library[_Found] = Library(skipped)
    for number, (file, document) in enumerate(_documents(files.values()), start=1):
        library.add(file, document, partial(_claims, document, file, lexicon, grammar))
        if number % _DOCUMENTS_BETWEEN_LOGS == 0:
            _log.info("Read %s documents, now in %s", f"{number:,}", file.name)
    if not library.has_content:
        raise InputError(f"There is no text in {listed(map(str, paths), most=3)}.")
    current = library.current()
    rows = [row for found in current for row in found.rows]
    skipped["speculative statements"] = sum(found.n_speculative for found in current)
    types = dict.fromkeys(COLUMNS, "str") | {"year": "Int64", "negated": "bool"}
    claims = pd.DataFrame(rows, columns=list(COLUMNS)).astype(types)
    names = {digest: file.name for digest, file in files.items()}
    sources = {source.checksum: source.name for source in knowledge.sources}
    return Extraction(claims, len(current), dict(+skipped), lexicon.ambiguous, names, sources)


def _files(paths: Iterable[PathLike], skipped: Counter[str]) -> Iterator[Path]:
    for path in map(Path, paths):
        if not path.is_dir():
            yield path
            continue
        inside = [file for file in sorted(path.rglob("[!.]*")) if file.is_file()]
        texts = [file for file in inside if plain_name(file).suffix in _SUFFIXES_IN_FOLDER]
        if not texts:
            raise InputError(f"{path} holds no {' or '.join(_SUFFIXES_IN_FOLDER)} file.")
        skipped["files of other kinds"] += len(inside) - len(texts)
        yield from texts


def _distinct(files: Iterable[Path], skipped: Counter[str]) -> dict[str, Path]:
    by_checksum: dict[str, Path] = {}
    for file in files:
        digest = checksum(file)
        skipped["repeated files"] += digest in by_checksum
        by_checksum.setdefault(digest, file)
    return by_checksum


def _documents(files: Iterable[Path]) -> Iterator[tuple[Path, Document]]:
    return ((file, each) for file in in_order_of_issue(files) for each in read_documents(file))


def _claims(document: Document, file: Path, lexicon: Lexicon, rules: Rules) -> _Found:
    rows: dict[tuple, None] = {}
    n_speculative = 0
    for sentence, mentions in lexicon.read(document.text):
        for found in rules.relations(sentence, mentions):
            if found.speculative:
                n_speculative += 1
                continue
            statement = (found.subject, found.predicate, found.object)
            quote = sentence.text.removeprefix("- ")
            paper = (document.pmid, document.year)
            rows[*statement, *paper, quote, found.negated, source_name(file)] = None
    return _Found(tuple(rows), n_speculative)
