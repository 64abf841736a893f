"""What calamine tells too late or not at all, read from a workbook's own parts.

It holds a sheet as a full rectangle, and gives its size only once it has made room for it. It
gives no merged cells of OpenDocument, and does not say from which day a workbook counts.
"""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.parsers import expat

from causalstory.errors import InputError
from causalstory.files.reading import open_member

__all__ = ["Merge", "Outline", "counts_from_1904", "excel_span", "ods_outlines"]

Merge = tuple[int, int, int]
"""A merged cell's first and last row, and its column, each from 0."""

_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^<>/]*><[vif]')
# In .xlsb a record is its type and its length, each in groups of seven bits, and then its data.
_RECORD = re.compile(rb"([\x80-\xff]?[\0-\x7f])([\x80-\xff]{0,3}[\0-\x7f])")
_ROW_RECORD = b"\0"
_FILLED_RECORDS = {bytes([kind]) for kind in range(2, 12)}
_FROM_1904 = {
    "xl/workbook.xml": rb'<(\w+:)?workbookPr [^>]*date1904="(1|true)"',
    "content.xml": rb'<table:null-date [^>]*date-value="1904',
}
_XLSB_PROPERTIES = b"\x99\x01"
_XLS_FROM_1904 = b"\x22\0\2\0\1\0\x0e\0\2\0"  # The records Date1904 and CalcPrecision.


@dataclass
class Outline:
    """The rows and columns at which a sheet's filled cells begin or end, and its merged cells."""

    rows: set[int] = field(default_factory=set)
    columns: set[int] = field(default_factory=set)
    merges: list[Merge] = field(default_factory=list)

    @property
    def span(self) -> int:
        rows, columns = self.rows, self.columns
        return (max(rows) - min(rows) + 1) * (max(columns) - min(columns) + 1) if rows else 0


def excel_span(archive: zipfile.ZipFile) -> int:
    """The cells in the largest rectangle that the filled cells of a sheet span."""
    span = 0
    for member in archive.namelist():
        if re.fullmatch(r"xl/worksheets/(?!binaryIndex)[^/]+", member):
            outline = _xlsb_outline if member.endswith(".bin") else _xlsx_outline
            span = max(span, outline(_part(archive, member)).span)
    return span


def ods_outlines(archive: zipfile.ZipFile) -> dict[str, Outline]:
    """Of each sheet, by name. One element may stand for a million like rows."""
    outlines: dict[str, Outline] = {}
    sheet = Outline()
    first_row = next_row = next_column = 0

    def begin(tag: str, attributes: dict[str, str]) -> None:
        nonlocal sheet, first_row, next_row, next_column
        if tag in ("table:table-cell", "table:covered-table-cell"):
            column = next_column
            next_column += int(attributes.get("table:number-columns-repeated", 1))
            if "office:value-type" in attributes or "table:formula" in attributes:
                sheet.rows.update((first_row, next_row - 1))
                sheet.columns.update((column, next_column - 1))
                if (height := int(attributes.get("table:number-rows-spanned", 1))) > 1:
                    sheet.merges.append((first_row, first_row + height - 1, column))
        elif tag == "table:table-row":
            first_row, next_column = next_row, 0
            next_row += int(attributes.get("table:number-rows-repeated", 1))
        elif tag == "table:table":
            sheet, next_row = outlines.setdefault(attributes.get("table:name", ""), Outline()), 0

    parser = expat.ParserCreate()
    parser.StartElementHandler = begin
    with open_member(archive, "content.xml") as stream:
        try:
            parser.ParseFile(stream)
        except InputError:
            raise
        except ValueError as error:
            raise expat.ExpatError("a count of rows or columns is not a number") from error
    return outlines


def counts_from_1904(workbook: zipfile.ZipFile | bytes) -> bool:
    """Whether its day 0 is 1 January 1904, as in old Excel for Mac. An .xls is given as bytes."""
    if isinstance(workbook, bytes):
        return _XLS_FROM_1904 in workbook
    names = workbook.namelist()
    if "xl/workbook.bin" in names:
        records = _records(_part(workbook, "xl/workbook.bin"))
        return any(kind == _XLSB_PROPERTIES and first & 1 for kind, first in records)
    marks = ((name, mark) for name, mark in _FROM_1904.items() if name in names)
    return any(re.search(mark, _part(workbook, name, 2**20)) for name, mark in marks)


def _part(archive: zipfile.ZipFile, member: str, size: int = -1) -> bytes:
    with open_member(archive, member) as stream:
        return stream.read(size)


def _xlsx_outline(sheet: bytes) -> Outline:
    cells = _FILLED_CELL.findall(sheet)
    columns = map(_column_number, {letters for letters, _ in cells})
    return Outline({int(row) for _, row in cells}, set(columns))


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1]))


def _xlsb_outline(sheet: bytes) -> Outline:
    outline, row = Outline(), 0
    for kind, first in _records(sheet):
        if kind == _ROW_RECORD:
            row = first
        elif kind in _FILLED_RECORDS:
            outline.rows.add(row)
            outline.columns.add(first)
    return outline


def _records(part: bytes) -> Iterator[tuple[bytes, int]]:
    """Each record's type, and the number with which its data begin."""
    place = 0
    while record := _RECORD.match(part, place):
        start = record.end()
        yield record[1], int.from_bytes(part[start : start + 4], "little")
        place = start + sum((byte & 0x7F) << 7 * n for n, byte in enumerate(record[2]))
