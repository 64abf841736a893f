"""Find a table's headings on a page of cells: below any title, and however they are spelt."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median, mode

from causalstory.errors import InputError, LimitError
from causalstory.wording import quoted

__all__ = [
    "FENCE",
    "SAMPLE_ROWS",
    "Headings",
    "Row",
    "check_width",
    "heading_key",
    "is_number",
    "n_filled",
]

MAX_COLUMNS = 20_000  # A spreadsheet holds 16,384.
SAMPLE_ROWS = 500
_TITLE_ROWS = 10

Row = tuple[int, list[str]]
"""A line number and the cells on that line."""

FENCE = "```"  # Around a table that was copied from Markdown.
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?", re.IGNORECASE)
_COLUMN_NAME = re.compile(
    r"(drug|ingredient|product|medicine|event|reaction|term|pt|preferred term|diagnosis|condition"
    r"|concept|patient|subject|case|report|site|name|code|id|label)([ _]?(name|code|id))?"
)


def heading_key(heading: str) -> str:
    """Equal for `Report ID`, `report_id` and `reportId`."""
    return re.sub(r"[\s_.\-\ufeff]+", "", unicodedata.normalize("NFKC", heading)).casefold()


def n_filled(cells: Sequence[str]) -> int:
    return len(list(filter(None, map(str.strip, cells))))


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


@dataclass(frozen=True)
class Headings:
    """What the caller knows about a table's headings."""

    required: Sequence[str] = ()
    optional: Sequence[str] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)
    given: Sequence[str] | None = None

    def spelling(self, found: Sequence[str], table: str) -> list[str]:
        """`found`, with each expected heading in the caller's spelling."""
        expected = [*self.required, *self.optional, *self.aliases.values()]
        names = list(found)
        for name in dict.fromkeys(expected):
            others = [None if heading in expected else heading for heading in names]
            places = [] if name in names else self._places(name, others)
            if len(places) > 1:
                rivals = quoted(names[place] for place in places)
                raise InputError(f"{table}: {rivals} could each be {name!r}. Keep one of them.")
            if places:
                names[places[0]] = name
        return names

    def are_in(self, cells: Sequence[str]) -> bool:
        """Whether there are required headings and this row holds them all."""
        return bool(self.required) and all(self._places(name, cells) for name in self.required)

    def locate(self, rows: Sequence[Row], table: str) -> tuple[int, list[str]]:
        """The heading row's line number (0 for a file that has none) and its cells."""
        if self.given is not None:
            return 0, list(self.given)
        filled = [(line, cells) for line, cells in rows if any(map(str.strip, cells))]
        if not filled:
            raise InputError(f"{table} is empty.")
        check_width(max(len(cells) for _, cells in filled[:_TITLE_ROWS]), table)
        named = (row for row in filled if self.are_in(row[1]))
        line, cells = next(named, None) or _below_titles(filled, table)
        headings = [cell.strip() for cell in cells]
        if not self.are_in(headings) and _are_values(headings):
            raise InputError(
                f"{table}, line {line}: found numbers where the column headings should be. "
                "Add a row that names the columns."
            )
        return line, headings

    def _places(self, name: str, cells: Sequence[str | None]) -> list[int]:
        keys = [cell and heading_key(cell) for cell in cells]
        aliases = {heading_key(alias) for alias, target in self.aliases.items() if target == name}
        wanted = {heading_key(name)} if heading_key(name) in keys else aliases
        return [place for place, key in enumerate(keys) if key in wanted]


def check_width(n_columns: int, table: str) -> None:
    if n_columns > MAX_COLUMNS:
        raise LimitError(
            f"{table} has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Keep those that bear on the question. Are its rows and columns swapped?"
        )


def _below_titles(rows: Sequence[Row], table: str) -> Row:
    """The first row that is about as wide as the table and is not part of a title block."""
    rows = [row for row in rows if not row[1][0].startswith(FENCE)] or rows
    sizes = [n_filled(cells) for _, cells in rows]
    if max(sizes) == 1:
        return _heading_of_one_column(rows, table)
    usual_size = median(sizes[len(sizes) // 2 :])
    n_fields = [len(cells) for _, cells in rows if not cells[0].startswith("#")]
    usual_fields = mode(reversed(n_fields or [len(rows[0][1])]))  # A tie goes to the lower rows.
    for place, (_, cells) in enumerate(rows):
        is_comment = cells[0].startswith("#") and (len(cells) != usual_fields or usual_fields == 1)
        is_narrow = sizes[place] <= usual_size / 2
        if not (is_comment or is_narrow or _is_title_block(rows[place : place + _TITLE_ROWS])):
            return rows[place]
    return rows[0]


def _is_title_block(rows: Sequence[Row]) -> bool:
    """Whether these rows have a gap, and after it a row of words wider than any before."""
    if not (gap := _first_gap(rows)):
        return False
    below = rows[gap][1]
    is_wider = all(n_filled(below) > n_filled(cells) for _, cells in rows[:gap])
    return is_wider and not any(map(is_number, below))


def _heading_of_one_column(rows: Sequence[Row], table: str) -> Row:
    """Width cannot tell a title from a heading here, but the words may.

    A heading has only numbers below it, or only values that repeat, or is a column's usual name.
    """
    rows = [row for row in rows if not row[1][0].startswith("#")] or rows
    gap = _first_gap(rows[:_TITLE_ROWS])
    first, *later = (is_number("".join(cells)) for _, cells in rows[gap:])
    if not gap or first or not later:
        return rows[0]
    if all(later):
        return rows[gap]
    title, heading, *below = (
        " ".join(cells).strip().casefold() for _, cells in [rows[0], *rows[gap:]]
    )
    if heading in below or _COLUMN_NAME.fullmatch(title):
        return rows[0]
    stands_out = " " in title and min(Counter(below).values()) > 1
    if stands_out or _COLUMN_NAME.fullmatch(heading) or heading + "s" in title.split():
        return rows[gap]
    if gap == 1 and not _first_gap(rows[gap:]):
        raise InputError(
            f"{table}: the heading could be on line {rows[0][0]} or, below a title, on line "
            f"{rows[1][0]}. Remove the title or the blank line."
        )
    return rows[0]


def _first_gap(rows: Sequence[Row]) -> int:
    """The place of the first row that follows a blank line, or 0."""
    places = range(1, len(rows))
    return next((place for place in places if rows[place][0] > rows[place - 1][0] + 1), 0)


def _are_values(headings: Sequence[str]) -> bool:
    """Whether a row is all numbers, other than the 0, 1, 2 with which pandas heads columns."""
    named = [heading for heading in headings if heading]
    is_numbering = named in ([str(first + n) for n in range(len(named))] for first in (0, 1))
    return not is_numbering and all(map(is_number, named))
