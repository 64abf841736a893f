"""An OHDSI Athena download: conditions, ingredients and ATC classes, with synonyms and hierarchy.

Clinical and branded products, which are most of a download, have no part in a story.
"""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations, starmap
from pathlib import Path

import pandas as pd

from causalstory.concepts.identifiers import curie
from causalstory.errors import InputError
from causalstory.files.reading import plain_name
from causalstory.files.tables import Table, read_batches
from causalstory.kg.importers.blocks import heading_line, joint_checksum, unquoted_batches
from causalstory.kg.importers.claim_table import cells, has_label
from causalstory.kg.predicates import Reading
from causalstory.kg.source import Source, SourceBuilder, source_name

__all__ = ["check_companions", "companion", "is_used", "read_athena", "recognises"]

log = logging.getLogger(__name__)

_CONCEPT = [
    *("concept_id", "concept_name", "domain_id", "vocabulary_id", "concept_class_id"),
    "concept_code",
]
_COMPANIONS = {
    "CONCEPT_SYNONYM": ["concept_id", "concept_synonym_name", "language_concept_id"],
    "CONCEPT_RELATIONSHIP": ["concept_id_1", "concept_id_2", "relationship_id"],
    "CONCEPT_ANCESTOR": [
        "descendant_concept_id",
        "ancestor_concept_id",
        "min_levels_of_separation",
    ],
}
_ENGLISH = 4180186
_DRUGS = ["Ingredient", "ATC 5th"]
_DRUG_CLASSES = ["ATC 2nd", "ATC 3rd", "ATC 4th"]


def recognises(path: Path, opening: str) -> bool:
    return _is_table("CONCEPT", _CONCEPT, path, opening)


def companion(path: Path, opening: str) -> str | None:
    kinds = (kind for kind, used in _COMPANIONS.items() if _is_table(kind, used, path, opening))
    return next(kinds, None)


def _is_table(kind: str, columns: list[str], path: Path, opening: str) -> bool:
    """A file that has the table's name may lack a column, which reading it will then name."""
    needed = len(columns) - (plain_name(path).stem.upper() == kind)
    return any(heading_line(opening, some) for some in combinations(columns, needed))


def check_companions(companions: dict[str, Path], openings: dict[Path, str]) -> None:
    given = [path for kind, path in companions.items() if kind in _COMPANIONS]
    if given and not any(starmap(recognises, openings.items())):
        raise InputError(
            f"{given[0].name} adds to Athena's CONCEPT.csv. Give both, or their folder."
        )


def is_used(path: Path) -> bool:
    """Whether a file of a download is one that is read."""
    return plain_name(path).stem.upper() in ("CONCEPT", *_COMPANIONS)


def read_athena(path: Path, companions: dict[str, Path]) -> Source:
    builder = SourceBuilder(source_name(path))
    entries = _add_concepts(builder, path)
    given = {kind: companions[kind] for kind in _COMPANIONS if kind in companions}
    links: dict[tuple[int, int], None] = {}
    for kind, file in given.items():
        if kind == "CONCEPT_SYNONYM":
            _add_synonyms(builder, file, entries)
        else:
            links |= dict.fromkeys(_links(builder, file, _COMPANIONS[kind], entries))
    for child, parent in links:
        builder.claim(child, Reading("ISA"), parent)
    return builder.build("Athena vocabulary", joint_checksum([path, *given.values()]))


def _add_concepts(builder: SourceBuilder, path: Path) -> pd.Series:
    """The entry of each concept id."""

    def is_wanted(table: Table) -> pd.Series:
        is_drug = has_label(table, "concept_class_id", _DRUGS + _DRUG_CLASSES)
        return is_drug | has_label(table, "domain_id", ["Condition"])

    entries = {}
    for table in _batches(builder, path, _CONCEPT, is_wanted):
        kinds = pd.Series("drug_class", table.frame.index)
        kinds[has_label(table, "concept_class_id", _DRUGS)] = "drug"
        kinds[has_label(table, "domain_id", ["Condition"])] = "condition"
        texts = (cells(table, each) for each in ("concept_name", "vocabulary_id", "concept_code"))
        for concept, kind, name, vocabulary, code in zip(
            table.numbers("concept_id"), kinds, *texts, strict=True
        ):
            if pd.isna(concept) or vocabulary is None or code is None:
                builder.skipped["corrupt, with no concept id, vocabulary or code"] += 1
                continue
            entries[concept] = builder.entries.add(name, curie(f"{vocabulary}:{code}"), kind)
            builder.entries.attach(entries[concept], "id", [f"OMOP:{concept:.0f}"])
    return pd.Series(entries, dtype="int64")


def _add_synonyms(builder: SourceBuilder, path: Path, entries: pd.Series) -> None:
    def is_wanted(table: Table) -> pd.Series:
        is_english = table.numbers("language_concept_id") == _ENGLISH
        return is_english & table.numbers("concept_id").isin(entries.index)

    for table in _batches(builder, path, _COMPANIONS["CONCEPT_SYNONYM"], is_wanted):
        named = table.numbers("concept_id").map(entries)
        for entry, text in zip(named, cells(table, "concept_synonym_name"), strict=True):
            builder.entries.attach(entry, "synonym", [text or ""])


def _links(
    builder: SourceBuilder, path: Path, columns: list[str], entries: pd.Series
) -> Iterator[tuple[int, int]]:
    child, parent, relation = columns

    def is_wanted(table: Table) -> pd.Series:
        children, parents = table.numbers(child), table.numbers(parent)
        are_known = children.isin(entries.index) & parents.isin(entries.index)
        if relation == "relationship_id":
            # A source code maps to a standard concept that is the same or broader.
            is_upward = has_label(table, relation, ["Is a", "Maps to"])
        else:
            is_upward = table.numbers(relation) == 1
        return are_known & is_upward & (children != parents)

    for table in _batches(builder, path, columns, is_wanted):
        yield from zip(*(table.numbers(end).map(entries) for end in (child, parent)), strict=True)


def _batches(
    builder: SourceBuilder, path: Path, columns: list[str], is_wanted: Callable[[Table], pd.Series]
) -> Iterator[Table]:
    """The rows that are wanted, and neither deleted nor upgraded."""
    rows, optional = 0, ["invalid_reason"]
    tables = unquoted_batches(path, columns, optional, builder.skipped)
    for table in tables or read_batches(
        path, required=columns, optional=optional, skip_ragged=True
    ):
        builder.skipped.update(table.dropped)
        keep = is_wanted(table)
        if "invalid_reason" in table.frame:
            keep &= ~has_label(table, "invalid_reason", ["D", "U"])
        builder.skipped[f"rows of {path.name} that no story uses"] += int((~keep).sum())
        rows += len(keep)
        log.info("Reading %s: %s rows", path.name, f"{rows:,}")
        if keep.any():
            yield replace(table, frame=table.frame[keep])
