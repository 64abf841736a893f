"""The one table reader: a table as someone really saved it, or a message that says why not.

Cells of text files and workbooks stay text until a caller asks for numbers or dates, so a code
keeps its leading zeros and `NA` stays a name.

>>> table = read_table(pd.DataFrame({"Dose (mg)": ["2,5", "NA"]}))
>>> table.numbers("dose (mg)").tolist()
[2.5, nan]
"""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TypeAlias

import pandas as pd
from pandas.api import types

from causalstory.files.body import Grid
from causalstory.files.cells import Table
from causalstory.files.grids import TABLE_SUFFIXES, file_grid, file_grids, frame_grid, tidied
from causalstory.files.layout import Headings
from causalstory.files.reading import checksum
from causalstory.files.values import day_first_evidence
from causalstory.files.workbooks import WORKBOOK_SUFFIXES
from causalstory.files.writing import PathLike

__all__ = [
    "TABLE_SUFFIXES",
    "Table",
    "TableSource",
    "read_batches",
    "read_table",
    "split_sheet_name",
]

TableSource: TypeAlias = PathLike | pd.DataFrame


def read_table(
    source: TableSource,
    *,
    required: Sequence[str] = (),
    optional: Sequence[str] = (),
    aliases: Mapping[str, str] | None = None,
    header: Sequence[str] | None = None,
    missing: Sequence[str] = (),
    name: str | None = None,
    skip_ragged: bool = False,
) -> Table:
    """Read delimited text, a workbook (`book.xlsx#sheet`), Parquet, SAS, Stata or a DataFrame.

    `required` and `optional` columns are found whatever their case and spacing, or under one of
    their `aliases` (other name to ours), and take the spelling given here. `header` names the
    columns of a file without headings, `missing` lists markers of an empty cell, and `name` is
    what messages call the table. A row with too many or too few fields is refused, or with
    `skip_ragged` left out and counted.
    """
    headings = Headings(required, optional, aliases or {}, header)
    name = name or _name_of(source)
    if isinstance(source, pd.DataFrame):
        grid, digest = frame_grid(source), _frame_checksum(source)
    else:
        path, sheet = split_sheet_name(source)
        grid, digest = file_grid(path, sheet, headings, name), checksum(path)
    cells, dropped = tidied(grid, headings, missing, name, skip_ragged=skip_ragged)
    return _table(name, digest, grid, cells, dropped)


def read_batches(
    source: TableSource,
    *,
    required: Sequence[str] = (),
    optional: Sequence[str] = (),
    aliases: Mapping[str, str] | None = None,
    header: Sequence[str] | None = None,
    missing: Sequence[str] = (),
    name: str | None = None,
    skip_ragged: bool = False,
) -> Iterator[Table]:
    """What `read_table` gives, in at least one batch of rows, and without a checksum.

    Text and Parquet files of any size take the memory of one batch.
    """
    headings = Headings(required, optional, aliases or {}, header)
    name = name or _name_of(source)

    def batches() -> Iterator[Table]:
        if isinstance(source, pd.DataFrame):
            grids = iter([frame_grid(source)])
        else:
            grids = file_grids(*split_sheet_name(source), headings, name)
        for grid in grids:
            cells, dropped = tidied(grid, headings, missing, name, skip_ragged=skip_ragged)
            yield _table(name, "", grid, cells, dropped)

    first, day_orders = None, cache(lambda: _day_orders(batches()))
    for batch in batches():
        batch = replace(batch, first_batch=first, day_orders_in_file=day_orders)
        first = first or batch
        yield batch


def split_sheet_name(source: PathLike) -> tuple[Path, str | None]:
    """`book.xlsx#drugs` as the workbook's path and the sheet's name."""
    path = Path(source).expanduser()
    book, _, sheet = path.name.rpartition("#")
    if Path(book).suffix.lower() in WORKBOOK_SUFFIXES and not path.exists():
        return path.with_name(book), sheet
    return path, None


def _table(
    name: str, digest: str, grid: Grid, cells: pd.DataFrame, dropped: Mapping[str, int]
) -> Table:
    return Table(name, digest, cells, dropped, grid.separator, grid.day_zero)


def _day_orders(batches: Iterator[Table]) -> set[bool]:
    columns = (cells for batch in batches for _, cells in batch.frame.select_dtypes("str").items())
    return set().union(*(day_first_evidence(cells.dropna().drop_duplicates()) for cells in columns))


def _name_of(source: TableSource) -> str:
    return "the table" if isinstance(source, pd.DataFrame) else Path(source).name


def _frame_checksum(frame: pd.DataFrame) -> str:
    digest = hashlib.sha256(repr(list(frame.columns)).encode())
    for _, column in frame.items():
        cells = column.to_numpy() if types.is_numeric_dtype(column) else None
        if cells is None or cells.dtype == object:
            cells = pd.util.hash_pandas_object(column.astype("str"), index=False).to_numpy()
        digest.update(cells.dtype.str.encode() + cells.tobytes())
    return digest.hexdigest()
