"""From a file of any table format, or a DataFrame, to clean cells under checked headings."""

import io
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from causalstory.errors import InputError, LimitError
from causalstory.files.body import Grid, trim
from causalstory.files.delimited import split_text
from causalstory.files.expansion import feather_bytes, parquet_bytes, repeated_text_bytes
from causalstory.files.formats import without_guard
from causalstory.files.layout import Headings, check_width
from causalstory.files.reading import (
    MAX_LINE_CHARACTERS,
    check_expansion,
    open_binary,
    plain_name,
    read_text,
    read_text_blocks,
    with_short_lines,
)
from causalstory.files.workbooks import WORKBOOK_SUFFIXES, split_sheet
from causalstory.wording import listed, quoted

__all__ = ["TABLE_SUFFIXES", "file_grid", "file_grids", "frame_grid", "tidied"]


def _read_stat(reader: str, content: io.BytesIO, **options: object) -> pd.DataFrame:
    import pyreadstat

    read = partial(getattr(pyreadstat, reader), **options)
    try:
        return read(content)[0]
    except UnicodeDecodeError:  # A SAS transport file does not name its encoding.
        return read(io.BytesIO(content.getvalue()), encoding="windows-1252")[0]


_TYPED_READERS: dict[str, Callable[[io.BytesIO], pd.DataFrame]] = {
    ".parquet": pd.read_parquet,
    ".pq": pd.read_parquet,
    ".feather": pd.read_feather,
    ".dta": pd.read_stata,
    ".sas7bdat": partial(pd.read_sas, format="sas7bdat", encoding="infer"),
    ".xpt": partial(_read_stat, "read_xport"),
    ".sav": partial(_read_stat, "read_sav", apply_value_formats=True),
}
TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".tab", ".txt", *WORKBOOK_SUFFIXES, *_TYPED_READERS})

_UNREAD_FORMATS = (".rds", ".rda", ".rdata")
_SAS_AND_STATA = (".dta", ".sas7bdat", ".xpt")
_PARQUET_BATCH_ROWS = 2**14
_SMALL_FILE_BYTES = 2**26
_CELLS_AT_ONCE = 2**16
_TEXT = pd.StringDtype("pyarrow", na_value=float("nan"))
_LONG_ROW = "Put quotes around any cell that holds the separator."
_SHORT_ROW = "Is the file cut short? An empty cell still needs its separator."


def file_grid(path: Path, sheet: str | None, headings: Headings, name: str) -> Grid:
    """All the cells of a file."""
    suffix = plain_name(path).suffix
    if suffix in WORKBOOK_SUFFIXES:
        return split_sheet(path, sheet, headings, name)
    if suffix in _UNREAD_FORMATS:
        raise InputError(f"{name} is in R's own format. Export it as CSV.")
    if suffix not in _TYPED_READERS:
        return next(split_text([with_short_lines(read_text(path), name)], headings, name))
    with open_binary(path) as stream:
        content = io.BytesIO(stream.read())
    with _blaming(name, suffix), warnings.catch_warnings(action="ignore"):
        if _TYPED_READERS[suffix] is pd.read_parquet:
            check_expansion(path, parquet_bytes(parquet.ParquetFile(content)))
            check_expansion(path, repeated_text_bytes(content))
        elif suffix == ".feather":
            check_expansion(path, feather_bytes(content.getvalue()))
        frame = _TYPED_READERS[suffix](content)
    return replace(frame_grid(frame), day_zero="1960" if suffix in _SAS_AND_STATA else None)


def file_grids(path: Path, sheet: str | None, headings: Headings, name: str) -> Iterator[Grid]:
    """The cells of a text or Parquet file some rows at a time, and of any other all at once."""
    suffix = plain_name(path).suffix
    if path.suffix.lower() in (".parquet", ".pq"):
        return _parquet_grids(path, name)
    if suffix in {*WORKBOOK_SUFFIXES, *_TYPED_READERS, *_UNREAD_FORMATS}:
        return iter([file_grid(path, sheet, headings, name)])
    return split_text(read_text_blocks(path), headings, name)


def frame_grid(frame: pd.DataFrame, first_row: int = 1) -> Grid:
    """A DataFrame's cells. A named index becomes a column."""
    if all(level is not None and level not in frame for level in frame.index.names):
        frame = frame.reset_index()
    cells = frame.set_axis(pd.RangeIndex(first_row, first_row + len(frame)))
    return Grid([str(heading).strip() for heading in frame.columns], cells, is_page=False)


def tidied(
    grid: Grid, headings: Headings, missing: Sequence[str], name: str, *, skip_ragged: bool
) -> tuple[pd.DataFrame, dict[str, int]]:
    """The table's own rows under the caller's headings, and a count of the others by reason."""
    check_width(len(grid.headings), name)
    cells, dropped = trim(_cleaned(grid, missing, name))
    return _named(cells, headings, name), dropped | _ragged(grid, name, skip_ragged)


@contextmanager
def _blaming(name: str, suffix: str) -> Iterator[None]:
    try:
        yield
    except (LimitError, MemoryError):
        raise
    except Exception as error:  # Each library's reader fails in its own way on a damaged file.
        raise InputError(f"Cannot read {name} as a {suffix} file: {error}") from error


def _parquet_grids(path: Path, name: str) -> Iterator[Grid]:
    with open_binary(path) as stream, _blaming(name, path.suffix):
        file, first_row = parquet.ParquetFile(stream), 1
        if path.stat().st_size < _SMALL_FILE_BYTES:  # A larger one is not read twice for this.
            check_expansion(path, repeated_text_bytes(stream))
        if not file.metadata.num_rows:
            yield frame_grid(file.read().to_pandas())
        for batch in file.iter_batches(_PARQUET_BATCH_ROWS):
            yield frame_grid(batch.to_pandas(), first_row)
            first_row += len(batch)


def _cleaned(grid: Grid, missing: Sequence[str], table: str) -> Grid:
    columns = [it.infer_objects() if it.dtype == object else it for _, it in grid.cells.items()]
    arrays = {place: column.array for place, column in enumerate(columns)}
    texts = [place for place, column in enumerate(columns) if _holds_text(column)]
    n_rows = len(grid.cells)
    # A call costs as much as a thousand cells, so short columns are cleaned end to end.
    together = 1 + _CELLS_AT_ONCE // (n_rows + 1)
    for start in range(0, len(texts), together):
        places = texts[start : start + together]
        chunks = [chunk for place in places for chunk in _as_text(columns[place]).chunks]
        joined = pa.chunked_array(chunks, pa.large_string())
        text = _clean(joined.combine_chunks() if len(places) > 1 else joined, grid, missing, table)
        for order, place in enumerate(places):
            own = text.slice(order * n_rows, n_rows)
            arrays[place] = pd.arrays.ArrowStringArray(own, dtype=_TEXT)
    cells = pd.DataFrame(arrays, index=grid.cells.index, copy=False)
    cells.columns = without_guard(pa.array(grid.headings, pa.string())).to_pylist()
    return replace(grid, cells=cells)


def _holds_text(column: pd.Series) -> bool:
    return column.dtype == object or isinstance(column.dtype, pd.StringDtype)


def _as_text(column: pd.Series) -> pa.ChunkedArray:
    return (column if column.dtype == _TEXT else column.astype(_TEXT)).array.__arrow_array__()


def _clean(text: pa.Array, grid: Grid, missing: Sequence[str], table: str) -> pa.Array:
    if (pc.max(pc.utf8_length(text)).as_py() or 0) > MAX_LINE_CHARACTERS:
        raise LimitError(f"{table} has a cell of over {MAX_LINE_CHARACTERS:,} characters.")
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        text = pc.replace_substring(pc.utf8_normalize(text, "NFC"), "\u00a0", " ")
    text = pc.utf8_trim_whitespace(text)
    text = without_guard(text) if grid.is_page else text
    is_empty = pc.is_in(text, pa.array(["", *missing], pa.large_string()))
    return pc.if_else(is_empty, pa.scalar(None, text.type), text)


def _named(cells: pd.DataFrame, headings: Headings, table: str) -> pd.DataFrame:
    """Drop empty margins, name nameless columns by position, and check the headings."""
    used = [
        (place, heading or f"column {place + 1}")
        for place, heading in enumerate(cells.columns)
        if heading or cells.iloc[:, place].notna().any()
    ]
    names = headings.spelling([heading for _, heading in used], table)
    if repeated := [heading for heading, count in Counter(names).items() if count > 1]:
        raise InputError(f"{table} has two columns headed {repeated[0]!r}. Rename or remove one.")
    if absent := [heading for heading in headings.required if heading not in names]:
        found = quoted((name[:40] for name in names), most=20)
        raise InputError(
            f"{table} has no column {quoted(absent, last='or')}. "
            f"It needs {listed(headings.required)}; its columns are {found}."
        )
    if len(used) < cells.shape[1]:
        cells = cells.iloc[:, [place for place, _ in used]]
    return cells.set_axis(names, axis=1)


def _ragged(grid: Grid, table: str, skip: bool) -> dict[str, int]:
    if not grid.ragged:
        return {}
    width = len(grid.headings)
    if skip and len(grid.ragged) <= len(grid.cells):
        many = [line for line, fields in grid.ragged.items() if fields > width]
        few = [line for line, fields in grid.ragged.items() if fields < width]
        kinds = (("many", many), ("few", few))
        return {f"too {how} fields (first on line {at[0]})": len(at) for how, at in kinds if at}
    line, fields = min(grid.ragged.items())
    advice = _LONG_ROW if fields > width else _SHORT_ROW
    raise InputError(f"{table}, line {line}: {fields} fields under {width} headings. {advice}")
