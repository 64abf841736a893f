"""Clinical notes as variables: which concepts each note asserts of its patient.

Notes are read a batch at a time, and only concepts are kept: no result holds a note's words.

>>> notes = Notes.read(pd.DataFrame({"text": ["On warfarin. No melaena."]}))
>>> names = [("warfarin", "warfarin", "drug"), ("melaena", "melaena", "condition")]
>>> notes.mentions(names).mentions["concept"].tolist()
['warfarin']
"""

import logging
from array import array
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from causalstory.errors import InputError
from causalstory.files.tables import Table, TableSource
from causalstory.records import note_tables
from causalstory.records.attrition import Source, Step, removals

if TYPE_CHECKING:
    from causalstory.text.mentions import Name

__all__ = ["NoteMentions", "Notes"]

_log = logging.getLogger(__name__)

_REASONS = {
    "relative": "about a relative",
    "hypothetical": "hypothetical",
    "risk": "a risk, or being prevented",
    "uncertain": "uncertain",
    "negated": "negated",
    "allergy": "an allergy to the drug",
}
_PAST = frozenset({"history", "stopped"})


@dataclass(frozen=True, eq=False, repr=False)
class NoteMentions:
    """Every note with text, and the concepts that each asserts.

    `notes` has `note_id`, `patient` and `date`, null where the source lacks them. `mentions` has a
    row for each concept of a note: `note` (its row in `notes`), `patient`, `date`, `concept`,
    `kind`, and `past` where the note tells of it only as history or as stopped. `ambiguous` lists
    the names not looked for, because each names several concepts.
    """

    notes: pd.DataFrame
    mentions: pd.DataFrame
    attrition: tuple[Step, ...]
    sources: tuple[Source, ...]
    ambiguous: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<NoteMentions: {len(self.mentions):,} in {len(self.notes):,} notes>"

    def _repr_html_(self) -> str:
        steps = pd.DataFrame(self.attrition).to_html(index=False)
        return f"<p>{repr(self).strip('<>')}</p>{steps}"


@dataclass(frozen=True, eq=False, repr=False)
class Notes:
    """Notes that are yet to be read.

    `batches` gives tables with the column `text` and any of `note_id`, `patient` and `date`.
    """

    batches: Callable[[], Iterable[Table]]
    sources: tuple[Source, ...]

    @classmethod
    def read(cls, source: TableSource) -> "Notes":
        """Open a folder of `.txt` files, or a table with a column of text."""
        return cls(partial(note_tables.batches, source), (note_tables.describe(source),))

    def __repr__(self) -> str:
        return f"<Notes: {', '.join(source.name for source in self.sources)}>"

    def mentions(self, names: Iterable["Name"]) -> NoteMentions:
        """Look for (name, preferred name, kind) triples, such as `KnowledgeGraph.names()`."""
        finder = _Finder(names)
        headers = []
        dropped: Counter[str] = Counter()
        for table in self.batches():
            text = table.text("text")
            has_text = text.str.strip().fillna("") != ""
            dropped.update({**table.dropped, "no text": int((~has_text).sum())})
            headers.append(_headers(table)[has_text])
            for note in text[has_text]:
                finder.add(note)
            _log.info("Read %s notes", f"{finder.notes:,}")
        if not finder.notes:
            raise InputError(f"{self.sources[0].name} holds no note with any text.")
        rows = pd.concat(headers, ignore_index=True).astype({"patient": "category"})
        note_of_row = _note_numbers(rows)
        notes = rows[~note_of_row.duplicated()].reset_index(drop=True)
        mentions = finder.table(note_of_row.to_numpy(), notes)
        dropped["a further part of the same note"] = len(rows) - len(notes)
        attrition = (
            *removals(dropped, len(notes), "note rows"),
            Step("read", 0, len(notes), "notes"),
            *finder.steps(len(mentions)),
        )
        return NoteMentions(notes, mentions, attrition, self.sources, finder.lexicon.ambiguous)


class _Finder:
    """Collects three integers for each concept that a text asserts."""

    def __init__(self, names: Iterable["Name"]) -> None:
        # spaCy takes a second to import, which records of other kinds should not pay.
        from causalstory.text.context import Context
        from causalstory.text.mentions import Lexicon

        self.lexicon, self._context = Lexicon(names), Context()
        self.notes = 0
        self._codes: dict[tuple[str, str], int] = {}
        self._rows, self._concepts, self._past = array("i"), array("i"), array("b")
        self._left_out = dict.fromkeys(_REASONS.values(), 0)
        self._asserted = 0

    def add(self, text: str) -> None:
        is_past: dict[int, bool] = {}
        for mention, qualifiers in self._context.qualify(self.lexicon.read(text)):
            if qualifiers - _PAST:
                self._left_out[next(why for q, why in _REASONS.items() if q in qualifiers)] += 1
            else:
                self._asserted += 1
                code = self._codes.setdefault((mention.concept, mention.kind), len(self._codes))
                is_past[code] = is_past.get(code, True) and bool(qualifiers)
        self._rows.extend([self.notes] * len(is_past))
        self._concepts.extend(sorted(is_past))
        self._past.extend(is_past[code] for code in sorted(is_past))
        self.notes += 1

    def table(self, note_of_row: np.ndarray, notes: pd.DataFrame) -> pd.DataFrame:
        concepts = pd.DataFrame(list(self._codes), columns=["concept", "kind"]).astype("category")
        note, code = note_of_row[np.asarray(self._rows)], np.asarray(self._concepts)
        past = np.asarray(self._past, bool)
        if len(notes) < len(note_of_row):
            order = np.argsort(past, kind="stable")
            (note, code), first = np.unique([note[order], code[order]], axis=1, return_index=True)
            past = past[order][first]
        columns = {
            "note": note,
            **{name: notes[name].array.take(note) for name in ("patient", "date")},
            **{name: concepts[name].array.take(code) for name in concepts},
            "past": past,
        }
        return pd.DataFrame(columns, copy=False)

    def steps(self, kept: int) -> Iterable[Step]:
        counts = {**self._left_out, "repeated within a note": self._asserted - kept}
        return removals(counts, kept, "mentions")


def _headers(table: Table) -> pd.DataFrame:
    frame = table.frame
    absent = pd.Series(index=frame.index, dtype="str")
    columns = {n: table.ids(n) if n in frame else absent for n in ("note_id", "patient")}
    dates = table.dates("date") if "date" in frame else absent.astype("datetime64[us]")
    return pd.DataFrame({**columns, "date": dates})


def _note_numbers(rows: pd.DataFrame) -> pd.Series:
    """Rows alike in id, patient and date are parts of one note. A missing id matches nothing."""
    alone = pd.Series(rows.index, index=rows.index).where(rows["note_id"].isna(), -1)
    keys = [*(rows[name] for name in rows), alone]
    return rows.groupby(keys, sort=False, dropna=False, observed=True).ngroup().astype("int32")
