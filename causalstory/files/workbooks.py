"""Read Excel and OpenDocument sheets as the text that their cells show."""

import datetime
import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple
from xml.parsers.expat import ExpatError

from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetVisibleEnum

from causalstory.errors import InputError, LimitError
from causalstory.files.body import Grid, fit_rows
from causalstory.files.layout import SAMPLE_ROWS, Headings, Row, heading_key
from causalstory.files.reading import check_expansion, open_binary
from causalstory.files.spans import Merge, counts_from_1904, excel_span, ods_outlines

__all__ = ["WORKBOOK_SUFFIXES", "sheet_names", "split_sheet"]

WORKBOOK_SUFFIXES = frozenset({".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"})

# A sheet is held as a full rectangle, so one far-away cell in a tiny file could take gigabytes.
_FREE_CELLS = 5_000_000
_MOST_CELLS_A_BYTE = 100
_MOST_CELLS = 100_000_000  # Calamine's own limit.


class _Workbook(NamedTuple):
    sheets: CalamineWorkbook
    merges: dict[str, list[Merge]] | None
    """By sheet, where calamine does not give them."""
    is_1904: bool


@dataclass(frozen=True)
class _Sheet:
    rows: list[Row]
    merges: list[tuple[int, int, int]]
    """Of each merged cell, its first and last line and its column."""

    def rows_below(self, heading_line: int) -> list[Row]:
        """A cell that is merged down several rows belongs to each of them."""
        rows = {line: cells for line, cells in self.rows if line > heading_line}
        for first, last, column in self.merges:
            if first in rows and 0 <= column < len(rows[first]):
                for line in range(first + 1, min(last, self.rows[-1][0]) + 1):
                    if any(rows[line]):
                        rows[line][column] = rows[first][column]
        return list(rows.items())


def sheet_names(path: Path) -> list[str]:
    """The names of a workbook's visible sheets."""
    with _opened(path) as workbook:
        return _visible(workbook)


def split_sheet(path: Path, sheet: str | None, headings: Headings, table: str) -> Grid:
    """The cells of the named sheet, or else of the only sheet that can be the table."""
    with _opened(path) as workbook:
        names = _visible(workbook)
        chosen = [n for n in names if sheet is None or heading_key(n) == heading_key(sheet)]
        if not chosen:
            raise InputError(f"{path.name} has no sheet {sheet!r}. Its sheets: {', '.join(names)}.")
        sheets = {name: _sheet(workbook, name, path) for name in chosen}
    only = _only_table(sheets, headings, table)
    line, found = headings.locate(only.rows[:SAMPLE_ROWS], table)
    grid = fit_rows(found, only.rows_below(line))
    return replace(grid, day_zero="1904") if workbook.is_1904 else grid


@contextmanager
def _opened(path: Path) -> Iterator[_Workbook]:
    with open_binary(path) as stream:
        if not (content := stream.read()):
            raise InputError(f"{path.name} is empty.")
    try:
        merges, is_1904 = _inspected(content, path)
        yield _Workbook(CalamineWorkbook.from_filelike(io.BytesIO(content)), merges, is_1904)
    except PasswordError as error:
        raise InputError(f"{path.name} has a password. Save a copy without one.") from error
    except (CalamineError, OSError, ExpatError, zipfile.BadZipFile) as error:
        if "limit exceeded" in str(error):
            raise _too_many_cells(path) from error
        raise InputError(
            f"Cannot read {path.name} as a workbook: {error}. "
            "If it is text, or opens in a spreadsheet, save it as .csv."
        ) from error


def _inspected(content: bytes, path: Path) -> tuple[dict[str, list[Merge]] | None, bool]:
    """Refuse a workbook that is too large. Gives an .ods's merged cells, and `is_1904`."""
    if not content.startswith(b"PK"):
        return None, counts_from_1904(content)
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        archive.filename, merges = path.name, None
        check_expansion(path, sum(member.file_size for member in archive.infolist()))
        if "content.xml" in archive.namelist():
            outlines = ods_outlines(archive)
            merges = {name: outline.merges for name, outline in outlines.items()}
            span = sum(outline.span for outline in outlines.values())  # All are loaded at once.
        else:
            span = excel_span(archive) if _allowed_cells(path) < _MOST_CELLS else 0
        if span > _allowed_cells(path):
            raise _too_many_cells(path)
        return merges, counts_from_1904(archive)


def _allowed_cells(path: Path) -> int:
    return min(max(_FREE_CELLS, _MOST_CELLS_A_BYTE * path.stat().st_size), _MOST_CELLS)


def _too_many_cells(path: Path) -> LimitError:
    return LimitError(
        f"{path.name} has a sheet that spans too many cells: over {_allowed_cells(path):,}. "
        "Is there a stray cell far below or to the right of the table? If not, save it as .csv."
    )


def _visible(workbook: _Workbook) -> list[str]:
    sheets = workbook.sheets.sheets_metadata
    return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]


def _sheet(workbook: _Workbook, name: str, path: Path) -> _Sheet:
    sheet = workbook.sheets.get_sheet_by_name(name, load_merged_cells=workbook.merges is None)
    if sheet.height * sheet.width > _allowed_cells(path):
        raise _too_many_cells(path)
    top, left = sheet.start or (0, 0)
    rows = enumerate(sheet.to_python(), start=top + 1)
    if workbook.merges is None:
        merges = [(first, last, at) for (first, at), (last, _) in sheet.merged_cell_ranges]
    else:
        merges = workbook.merges.get(name, [])
    return _Sheet(
        [(line, [_shown(cell) for cell in cells]) for line, cells in rows],
        [(first + 1, last + 1, column - left) for first, last, column in merges],
    )


def _shown(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, datetime.date) else str(cell)


def _only_table(sheets: dict[str, _Sheet], headings: Headings, table: str) -> _Sheet:
    """Pass over empty sheets, sheets of notes, and sheets without the required headings."""
    filled = {name: sheet.rows for name, sheet in sheets.items() if sheet.rows}
    tabular = [name for name, rows in filled.items() if len(rows) > 1 and len(rows[0][1]) > 1]
    headed = [
        name
        for name, rows in filled.items()
        if any(headings.are_in(cells) for _, cells in rows[:SAMPLE_ROWS])
    ]
    first, *others = headed or tabular or filled or list(sheets)[:1]
    if others:
        raise InputError(
            f"{table} has several sheets that could be the table: {', '.join([first, *others])}. "
            f"Name one, as in '{table}#{first}'."
        )
    return sheets[first]
