"""Read problems and solutions against a schema, with a note on every value that is not used."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from rapidfuzz import fuzz
from rapidfuzz.distance import OSA

from causalstory.cbr.features import (
    NO_CATEGORY,
    Feature,
    Kind,
    Row,
    Schema,
    Value,
    category_key,
    show,
)
from causalstory.errors import InputError, UnknownNameError
from causalstory.files.identifiers import is_identifier_heading
from causalstory.files.layout import heading_key
from causalstory.files.tables import Table
from causalstory.files.values import TRUTH, commonest_spellings
from causalstory.wording import quoted

__all__ = ["Problems", "read_problem", "read_problems", "read_solutions"]

_MISSPELT = 80
_MOST_NOTES = 20
_MOST_NAMES = 30
_INITIALS = {"y": "yes", "n": "no", "t": "true", "f": "false"}


@dataclass(frozen=True)
class Problems:
    """A table's rows, the notes about the whole table, and those about each row by position."""

    rows: list[Row]
    notes: list[str]
    row_notes: Mapping[int, list[str]]

    def located_notes(self, table: Table) -> tuple[str, ...]:
        """Each different note once, with the first row that it is about."""
        places = defaultdict(list)
        for position, notes in self.row_notes.items():
            for note in notes:
                places[note].append(position)
        located = []
        for note, (first, *rest) in places.items():
            others = f" and {len(rest):,} more" if rest else ""
            located.append(f"{table.place(table.frame.index[first])}{others}: {note}")
        if len(located) > _MOST_NOTES:
            located[_MOST_NOTES:] = [f"There are {len(located) - _MOST_NOTES:,} more such values."]
        return tuple(located)


def read_problem(cells: Mapping[str, object], schema: Schema) -> tuple[dict[str, Value], list[str]]:
    """One problem, and notes on it. A name that the schema lacks is an error."""
    problem, notes = {}, []
    headings: dict[str, str] = {}
    for heading, cell in cells.items():
        if not schema.find(heading) and heading_key(heading) in schema.other_keys:
            continue
        feature = schema.feature(heading)
        _claim(headings, feature, heading, "The case")
        value, note = _checked(feature, cell)
        if value is not None:
            problem[feature.name] = value
        if note:
            notes.append(note)
    return problem, notes


def read_problems(table: Table, schema: Schema) -> Problems:
    if table.frame.empty:
        raise InputError(f"{table.name} has headings, but no cases under them.")
    headings, notes = _match_headings(table, schema)
    notes += [f"Rows left out of {table.name} ({why}): {n:,}." for why, n in table.dropped.items()]
    row_notes: dict[int, list[str]] = defaultdict(list)
    columns = [
        _read_column(table, headings[feature.name], feature, row_notes)
        if feature.name in headings
        else [None] * len(table.frame)
        for feature in schema.features
    ]
    return Problems(list(zip(*columns, strict=True)), notes, dict(sorted(row_notes.items())))


def read_solutions(table: Table, target: str, known: Collection[str] = ()) -> list[str | None]:
    """The target column, each solution in its `known` spelling, or else in its commonest."""
    cells = table.text(target)
    cells = cells.mask(cells.str.lower().isin(NO_CATEGORY))
    if cells.dropna().str.fullmatch(r"-?\d+\.0").all():
        cells = cells.str.removesuffix(".0")
    counts = cells.value_counts().to_dict() | dict.fromkeys(known, math.inf)
    is_answer = all(category_key(label) in TRUTH for label in counts)
    chosen = commonest_spellings(counts, _answer_key if is_answer else category_key)
    return list(map(chosen.get, cells.tolist()))


def _answer_key(text: str) -> str:
    return _INITIALS.get(key := category_key(text), key)


def _claim(headings: dict[str, str], feature: Feature, heading: str, holder: str) -> None:
    if headings.setdefault(feature.name, heading) != heading:
        raise InputError(
            f"{holder} has both {headings[feature.name]!r} and {heading!r} for the column "
            f"{feature.name!r}. Remove one."
        )


def _match_headings(table: Table, schema: Schema) -> tuple[dict[str, str], list[str]]:
    headings: dict[str, str] = {}
    unknown = []
    for heading in table.frame.columns:
        if heading not in schema.by_name and heading_key(heading) in schema.other_keys:
            continue
        if feature := schema.find(heading):
            _claim(headings, feature, heading, table.name)
        elif not is_identifier_heading(heading):
            unknown.append(heading)
    absent = [name for name in schema.by_name if name not in headings]
    for heading in unknown:
        problem = f"{table.name} has a column {heading!r} that the case base lacks."
        if meant := [name for name in absent if _may_mean(heading, schema.by_name[name])]:
            raise UnknownNameError(
                f"{problem} If it is {quoted(meant[:3], last='or')}, in the same units, "
                "rename it. Otherwise remove it."
            )
        if not headings:
            raise UnknownNameError.among(problem, heading, absent)
    unused, missing = quoted(unknown, most=_MOST_NAMES), quoted(absent, most=_MOST_NAMES)
    if not headings:
        raise InputError(f"{table.name} has none of the case base's columns: {missing}.")
    notes = [f"Not in the case base, so not used: {unused}."] if unused else []
    if missing:
        notes.append(f"Not in {table.name}, so treated as missing: {missing}.")
    return headings, notes


def _may_mean(heading: str, feature: Feature) -> bool:
    """Whether a heading is the feature's with a slip of the pen, or with more words or a unit."""
    key, words = heading_key(heading), _words(heading)
    return any(
        fuzz.ratio(key, heading_key(name)) >= _MISSPELT
        or (len(key) > 2 and OSA.distance(key, heading_key(name)) == 1)
        or words.startswith(_words(name))
        or _words(name).startswith(words)
        for name in (feature.name, *feature.names)
    )


def _words(heading: str) -> str:
    return re.sub(r"[\W_]+", " ", f"{heading} ").casefold()


def _read_column(
    table: Table, heading: str, feature: Feature, row_notes: dict[int, list[str]]
) -> list[Value | None]:
    cells = table.numbers(heading) if feature.kind is Kind.NUMBER else table.text(heading)
    codes, distinct = pd.factorize(cells)
    values = np.full(len(distinct) + 1, None)
    notes = {}
    for code, cell in enumerate(distinct.tolist()):
        try:
            values[code], note = _checked(feature, cell)
        except InputError as error:
            line = cells.index[np.argmax(codes == code)]
            raise InputError(f"{table.place(line)}, {error}") from None
        if note:
            notes[code] = note
    for position in np.flatnonzero(np.isin(codes, list(notes))).tolist():
        row_notes[position].append(notes[codes[position]])
    return list(values[codes])


def _checked(feature: Feature, cell: object) -> tuple[Value | None, str | None]:
    value = feature.read(cell)
    if value is None:
        return None, None
    if not feature.is_possible(value):
        return None, f"{feature.name} {show(value)} is impossible, and is treated as missing."
    if isinstance(value, str | tuple):
        words = (value,) if isinstance(value, str) else value
        if new := [word for word in words if not feature.knows(word)]:
            names = quoted(new, most=_MOST_NAMES)
            return value, f"{feature.name} has the unknown category {names}."
    return value, None
