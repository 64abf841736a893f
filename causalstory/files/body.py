"""The rows below a table's headings, less the blanks, the footer and the lines that do not fit."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from causalstory.files.layout import FENCE, Row, heading_key, is_number, n_filled
from causalstory.files.units import starts_with_units

__all__ = ["Grid", "fit_rows", "trim"]

_FOOTER_ROWS = 20
_RULE = r"[-–—=]+"
_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)
_REMARK = re.compile(
    r"#|\*|```|(totals?|source|notes?|generated|exported|printed|page|end of)\b"
    r"|\(?\d+ (rows?|records)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Grid:
    """Cells under their headings, indexed by line, and the lines that did not fit."""

    headings: list[str]
    cells: pd.DataFrame
    ragged: Mapping[int, int] = field(default_factory=dict)
    """The number of fields on each line that has too many or too few."""
    is_page: bool = True
    """Whether it was laid out for people, and so may have a footer."""
    separator: str | None = None
    is_first: bool = True
    is_last: bool = True
    """Whether no more of the same table follows."""
    day_zero: str | None = None
    """The year from which its format counts days, if that is known: 1960 in SAS and Stata."""


def fit_rows(headings: list[str], rows: Sequence[Row], optional: Sequence[str] = ()) -> Grid:
    """Put rows under the headings, and set aside those with too many or too few fields."""
    width = len(headings)
    rows = [(line, [] if _is_comment(cells, width) else cells) for line, cells in rows]
    long = {line: len(cells) for line, cells in rows if n_filled(cells[width:])}
    ragged = long | _short_rows(headings, rows, optional)
    kept = [row for row in rows if row[0] not in ragged]
    cells = pd.DataFrame(
        [cells[:width] + [""] * (width - len(cells)) for _, cells in kept],
        index=pd.Index([line for line, _ in kept], dtype="int64"),
        columns=range(width),
        dtype="str",
    )
    return Grid(headings, cells, ragged)


def trim(grid: Grid) -> tuple[pd.DataFrame, dict[str, int]]:
    """The cells less blank rows, units, repeated headings and the footer, and a count of each."""
    cells = grid.cells
    blank = _blank_rows(cells)
    if grid.is_page and len(cells):
        first = (column.iat[0] for _, column in cells.items())
        blank[0] = all(pd.isna(cell) or re.fullmatch(_RULE, str(cell)) for cell in first)
    body = cells[~blank] if blank.any() else cells
    has_units = grid.is_page and grid.is_first and starts_with_units(body)
    body = body.iloc[1:] if has_units else body
    repeats = _repeated_headings(body) if grid.is_page else []
    body = body.drop(index=repeats) if len(repeats) else body
    footer = _footer_length(body) if grid.is_page and grid.is_last else 0
    counts = {"blank row": int(blank.sum()), "row of units": int(has_units)}
    counts |= {"repeated heading": len(repeats), "footer": footer}
    body = body.iloc[:-footer] if footer else body
    return body, {why: count for why, count in counts.items() if count}


def _blank_rows(cells: pd.DataFrame) -> np.ndarray:
    blank = np.ones(len(cells), dtype=bool)
    for _, column in cells.items():
        if not blank.any():
            break
        blank &= column.isna().to_numpy()
    return blank


def _is_comment(cells: Sequence[str], width: int) -> bool:
    return len(cells) not in (0, width) and cells[0].startswith(("# ", FENCE))


def _short_rows(
    headings: list[str], rows: Sequence[Row], optional: Sequence[str]
) -> dict[int, int]:
    """The rows that may have lost a cell, with the number of fields in each.

    Some programs leave empty cells off the end of every row, so several short rows are no fault
    unless another row shows that this file writes its empty cells.
    """
    dispensable = {"", *map(heading_key, optional)}
    needed = len(headings)
    while needed and heading_key(headings[needed - 1]) in dispensable:
        needed -= 1
    footer = {line for line, cells in rows[-_FOOTER_ROWS:] if _is_total(cells) or _is_remark(cells)}
    short = {
        line: len(cells)
        for line, cells in rows
        if len(cells) < needed and n_filled(cells) and line not in footer
    }
    if len(short) < 2:
        return short
    writes_empty_cells = any(cells[needed - 1 : needed] == [""] for _, cells in rows)
    return short if writes_empty_cells else {}


def _is_total(cells: Sequence[str]) -> bool:
    figures = all(is_number(cell) for cell in cells[1:] if cell)
    return bool(cells and _TOTAL.fullmatch(cells[0])) and figures


def _is_remark(cells: Sequence[str]) -> bool:
    return len(cells) == 1 and (" " in cells[0] or bool(_REMARK.match(cells[0])))


def _repeated_headings(cells: pd.DataFrame) -> pd.Index:
    rows = np.arange(len(cells))
    for place, heading in enumerate(cells.columns):
        if heading and len(rows):
            rows = rows[(cells.iloc[rows, place] == heading).to_numpy()]
    return cells.index[rows]


def _footer_length(cells: pd.DataFrame) -> int:
    """How many of the last rows are a total, or a remark in a cell of its own."""
    if cells.shape[1] < 2:
        return int(len(cells) > 0 and cells.iloc[-1, 0] == FENCE)
    length = 0
    for place in range(len(cells) - 1, max(len(cells) - _FOOTER_ROWS, 0), -1):
        row = cells.iloc[place].dropna().tolist()
        if not (_is_total(row) or _is_remark(row)):
            break
        after_gap = cells.index[place] > cells.index[place - 1] + 1
        if _is_total(row) or after_gap or _REMARK.match(row[0]):
            length = len(cells) - place
    return length
