"""Tables in the product's own columns: a claim a row, or a concept a row."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache, partial

import pandas as pd

from causalstory.concepts.entries import KINDS
from causalstory.concepts.identifiers import curie, is_curie
from causalstory.errors import InputError, UnknownNameError
from causalstory.files.tables import Table, read_table
from causalstory.files.values import NOT_AVAILABLE, TRUTH, label_key
from causalstory.kg.claims import Origin
from causalstory.kg.predicates import PREDICATES, Reading, read_predicate
from causalstory.kg.source import Source, SourceBuilder

__all__ = [
    "ALIASES",
    "OPTIONAL",
    "REQUIRED",
    "add_claim_rows",
    "cells",
    "claims_from_frame",
    "concepts_from_frame",
    "has_label",
    "is_negated",
    "predicate_of",
    "read_claims",
]

REQUIRED = ("subject", "predicate", "object")
OPTIONAL = ("count", "source", "pmid", "year", "sentence", "negated")
ALIASES = {"support": "count", "relation": "predicate", "pubmed id": "pmid", "negation": "negated"}

_SIGNS_OF_MINING = ("count", "pmid", "sentence")
_MOST_COUNT = 10**12
_POWER = re.compile(r"(\d)[.,](\d+)[eE]\+?(\d\d?)")
_PMID = re.compile(r"(?:PMID:? ?)?(\d{1,12})(?:[.,]00?)?", re.IGNORECASE)
# In a whole number, a mark before exactly three digits groups thousands.
_GROUPING = re.compile(r"(?<=\d)[,.'\s](?=\d{3}(?:[,.'\s]|$))")
_TRUTH = {**TRUTH, "1": True, "0": False}


def predicate_of(text: str) -> str:
    reading = read_predicate(text)
    if reading is None or reading.inverse or reading.negated:
        raise UnknownNameError.among(f"{text!r} is not a predicate.", text, PREDICATES)
    return reading.predicate


def cells(table: Table, column: str | None) -> list[str | None]:
    """A column as text, with None for an empty cell or for every cell of an absent column."""
    if column is None or column not in table.frame:
        return [None] * len(table.frame)
    return [cell if isinstance(cell, str) else None for cell in table.text(column).tolist()]


def has_label(table: Table, column: str, labels: Iterable[str]) -> pd.Series:
    """Which rows hold one of the labels, in whatever case or spacing."""
    keys, texts = set(map(label_key, labels)), table.text(column)
    return texts.isin([text for text in texts.dropna().unique() if label_key(text) in keys])


def claims_from_frame(
    frame: pd.DataFrame, source: str, origin: Origin | None, curated: bool | None
) -> Source:
    table = read_table(frame, required=REQUIRED, optional=OPTIONAL, aliases=ALIASES, name=source)
    return read_claims(table, source, origin, curated).build("claim table")


def read_claims(
    table: Table, name: str, origin: Origin | None = None, curated: bool | None = None
) -> SourceBuilder:
    mined = any(table.frame[each].notna().any() for each in _SIGNS_OF_MINING if each in table.frame)
    origin = origin or ("literature" if mined else "user")
    by_default = not mined and origin != "data"
    builder = SourceBuilder(name, origin, by_default if curated is None else curated)
    readings = [read_predicate(text) if text else None for text in cells(table, "predicate")]
    if len(readings) and not any(readings):
        raise InputError(
            f"{table.place(table.frame.index[0])}: {cells(table, 'predicate')[0]!r} is not a "
            f"predicate, nor is any other in the file. Use {', '.join(PREDICATES)}."
        )
    entry = cache(partial(_entry, builder))
    subjects, objects = (
        [entry(text) if text else None for text in cells(table, side)]
        for side in ("subject", "object")
    )
    add_claim_rows(builder, table, subjects, readings, objects, {each: each for each in OPTIONAL})
    return builder


def _entry(builder: SourceBuilder, text: str) -> int:
    return builder.entries.add(None, curie(text)) if is_curie(text) else builder.entries.add(text)


def add_claim_rows(
    builder: SourceBuilder,
    table: Table,
    subjects: list[int | None],
    readings: list[Reading | None],
    objects: list[int | None],
    columns: dict[str, str],
) -> None:
    """`columns` gives the table's heading for each of `OPTIONAL` that it has."""
    builder.skipped.update(table.dropped)
    details = zip(*(cells(table, columns.get(each)) for each in OPTIONAL), strict=True)
    first_lines: dict[str, int] = {}
    faults: Counter[str] = Counter()
    for line, subject, reading, target, detail in zip(
        table.frame.index, subjects, readings, objects, details, strict=True
    ):
        try:
            if subject is None or target is None:
                raise InputError("no subject or no object")
            if reading is None:
                raise InputError("an unknown predicate")
            _add_row(builder, subject, reading, target, detail)
        except InputError as fault:
            first_lines.setdefault(str(fault), line)
            faults[str(fault)] += 1
    for fault_text, count in faults.items():
        place = f"first at {table.place(first_lines[fault_text])}"
        builder.skipped[f"corrupt, with {fault_text} ({place})"] = count
    if faults and faults.total() == len(table.frame):
        fault_text, line = next(iter(first_lines.items()))
        raise InputError(f"{table.place(line)} has {fault_text}, and no row of it is a claim.")


def _add_row(
    builder: SourceBuilder, subject: int, reading: Reading, target: int, detail: tuple
) -> None:
    count, source, pmid, year, sentence, negated = detail
    if is_negated(negated):
        reading = reading._replace(negated=True)
    stated = _whole_number(count, "count", _MOST_COUNT)
    if stated == 0:
        builder.skipped["with a count of 0"] += 1
        return
    builder.claim(
        *(subject, reading, target),
        count=stated or 1,
        source=source,
        pmid=_paper(pmid),
        year=_whole_number(year, "year", 9999),
        sentence=sentence,
    )


def is_negated(text: str | None) -> bool:
    if text is None:
        return False
    if (key := label_key(_stated(text) or "no")) not in _TRUTH:
        raise InputError("a negation that is not true or false")
    return _TRUTH[key]


def _paper(text: str | None) -> str | None:
    """A PMID as its digits, however a spreadsheet wrote it. Any other reference stays as it is."""
    plain = unicodedata.normalize("NFKC", text or "")
    if (power := _POWER.fullmatch(plain)) and len(power[2]) == int(power[3]):  # No digit is lost.
        return power[1] + power[2]
    found = _PMID.fullmatch(_GROUPING.sub("", plain))
    return found[1] if found else _stated(text)


def _stated(text: str | None) -> str | None:
    return None if text is None or text.lower() in NOT_AVAILABLE else text


def _whole_number(text: str | None, what: str, most: int) -> int | None:
    if (text := _stated(text)) is None:
        return None
    try:
        number = float(_GROUPING.sub("", text).replace(",", "."))
    except ValueError:
        number = -1.0
    if not (number.is_integer() and 0 <= number <= most):
        raise InputError(f"a {what} that is not a whole number from 0 to {most:,}")
    return int(number)


def concepts_from_frame(frame: pd.DataFrame, source: str) -> Source:
    joined = frame.map(
        lambda cell: "|".join(map(str, cell)) if pd.api.types.is_list_like(cell) else cell
    )
    optional = ("id", "kind", "synonyms", "parents")
    table = read_table(joined, required=["name"], optional=optional, name=source)
    builder = SourceBuilder(source)
    known, entries = {}, []
    for name, code, kind, synonyms in zip(
        *(cells(table, column) for column in ("name", "id", "kind", "synonyms")), strict=True
    ):
        if name is None or kind not in (None, *KINDS):
            raise InputError(
                f"{source}: a concept needs a name, and its kind must be drug, drug_class, "
                f"condition or other. Found the name {name!r} and the kind {kind!r}."
            )
        identifier = code and curie(code, source)
        entries.append(builder.entries.add(name, identifier, kind or "other", _split(synonyms)))
        known[name] = known[code or name] = entries[-1]
    for entry, parents in zip(entries, cells(table, "parents"), strict=True):
        for parent in _split(parents):
            broader = known[parent] if parent in known else builder.entries.add(parent)
            builder.claim(entry, Reading("ISA"), broader)
    return builder.build("concept table")


def _split(text: str | None) -> Iterator[str]:
    return filter(None, map(str.strip, (text or "").split("|")))
