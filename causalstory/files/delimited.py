"""Split delimited text into cells, whichever separator it was saved with.

Arrow splits regular text, which has one row of the right width on every line. The `csv` module
splits any other, because it can say on which line each row begins.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from statistics import mode

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from causalstory.errors import InputError
from causalstory.files.body import Grid, fit_rows
from causalstory.files.layout import SAMPLE_ROWS, Headings, Row
from causalstory.files.reading import MAX_LINE_CHARACTERS

__all__ = ["split_text"]

csv.field_size_limit(max(csv.field_size_limit(), 2**30))  # A clinical note can be one cell.

_SEPARATORS = "\t;,|$"
_OFTEN_UNQUOTED = "\t|$"
_SAMPLE_CHARACTERS = 2**21
_FOOTER_CHARACTERS = 2**12
_EXCEL_HINT = re.compile(r'"?sep=([^"\n])"?[,;\t]*(?=\n)', re.IGNORECASE)
_R_TABLE = re.compile(r'"[^\n]*"\n"\d+"(?P<separator>[ \t])[^\n]*')
_WITHIN_QUOTES = '(?:[^"]++|"")*+'


def split_text(blocks: Iterable[str], headings: Headings, table: str) -> Iterator[Grid]:
    """The cells below the heading row, a grid for each block of lines."""
    blocks = iter(blocks)
    opening, separator = _with_separator(next(blocks, ""), headings)
    passages = _passages(opening, blocks, separator, table)
    first = next(passages)
    heading_line, names = headings.locate(first.sample(), table)
    for passage in chain([first], passages):
        if (cells := passage.regular_cells(heading_line, len(names))) is not None:
            grid = Grid(names, cells)
        else:
            below = [row for row in passage.rows() if row[0] > heading_line]
            grid = fit_rows(names, below, headings.optional)
        yield replace(grid, separator=separator, is_first=passage is first, is_last=passage.is_last)


@dataclass(frozen=True)
class _Passage:
    """Whole rows of a file, and how they are written."""

    text: str
    separator: str
    quoted: bool
    first_line: int
    is_last: bool

    def rows(self) -> Iterator[Row]:
        lines: Iterable[str] = io.StringIO(self.text)
        if self.separator == " ":  # Aligned columns, padded with spaces or tabs.
            lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
        reader = csv.reader(
            lines,
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
        )
        line = self.first_line
        for cells in reader:
            yield line, cells
            line = self.first_line + reader.line_num

    def sample(self) -> list[Row]:
        return list(islice(replace(self, text=self.text[:_SAMPLE_CHARACTERS]).rows(), SAMPLE_ROWS))

    def regular_cells(self, heading_line: int, width: int) -> pd.DataFrame | None:
        """The cells below the headings, or None if the text is not regular."""
        start = next((line for line, _ in self.sample() if line > heading_line), None)
        if start is None or self.separator == " " or not self.separator.isascii():
            return None
        if f'{self.separator} "' in self.text:  # Arrow would keep these quotes as part of the cell.
            return None
        names = [str(place) for place in range(width)]
        try:
            cells = arrow_csv.read_csv(
                pa.BufferReader(self.text.encode()),
                arrow_csv.ReadOptions(
                    column_names=names, skip_rows=start - self.first_line, block_size=2**24
                ),
                arrow_csv.ParseOptions(
                    delimiter=self.separator,
                    quote_char=self.quoted and '"',
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                ),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
            )
        except pa.ArrowInvalid:
            return None
        n_lines = self.text.count("\n") + (not self.text.endswith("\n"))
        lines = pd.RangeIndex(start, self.first_line + n_lines)
        return cells.to_pandas().set_axis(lines) if len(lines) == cells.num_rows else None


def _passages(text: str, blocks: Iterator[str], separator: str, table: str) -> Iterator[_Passage]:
    """Regroup blocks of lines so that none ends inside a quoted cell.

    A quote that never closes is refused, except in formats that are often written unquoted.
    """
    quoted, line, n_separators = True, 1, text.partition("\n")[0].count(separator)
    for following in chain(blocks, [""]):
        if 0 < len(following) < _FOOTER_CHARACTERS:  # A footer is told by the rows above it.
            text += following
            continue
        quoted = quoted and not _swallows_rows(text, separator, n_separators)
        row, quote = _open_quote(text, separator) if quoted else (len(text), None)
        if quote is not None and not (following and _may_close_later(text, quote)):
            if separator not in _OFTEN_UNQUOTED:
                raise _never_closed(table, line + text.count("\n", 0, quote))
            quoted, row = False, len(text)
        if row or not following:
            yield _Passage(text[:row], separator, quoted, line, is_last=not following)
        text, line = text[row:] + following, line + text.count("\n", 0, row)


def _swallows_rows(text: str, separator: str, n_separators: int) -> bool:
    """Whether a quote opens a cell and runs on to the next line, though each line is a whole row.

    With two columns, one tab inside a true quoted cell would look the same.
    """
    if separator not in _OFTEN_UNQUOTED or n_separators < 2:
        return False
    runs_on = re.search(f'"(?<![^\n{re.escape(separator)}]")(?:[^"\n]++|"")*+\n+[^\n]', text)
    lines = filter(None, text.split("\n")) if runs_on else ()
    return {line.count(separator) for line in lines} == {n_separators}


def _open_quote(text: str, separator: str) -> tuple[int, int | None]:
    """Where the first cell with an unclosed quote has its row and its quote; else the end.

    Arrow lets it swallow the rows below, and strict `csv` refuses padded quotes (test_libraries).
    """
    if '"' not in text:
        return len(text), None
    in_cell = f"[^{re.escape(separator)}\\n]"
    inner_quote = f'(?<={in_cell})(?<!{re.escape(separator)} )"'
    padding = "\t*+" if separator == " " else " *+"
    quoted_cell = f'"{_WITHIN_QUOTES}"{padding}(?!{in_cell})'
    cells = f'(?:[^"\\n]++|{inner_quote}|{quoted_cell})*+'
    sound = re.match(f"(?:{cells}\\n)*+(?P<row>{cells})", text)
    if sound is None or sound.end() == len(text):
        return len(text), None
    return sound.start("row"), sound.end()


def _may_close_later(text: str, quote: int) -> bool:
    runs_on = re.compile(_WITHIN_QUOTES).fullmatch(text, quote + 1)
    return runs_on is not None and len(text) - quote < MAX_LINE_CHARACTERS


def _never_closed(table: str, line: int) -> InputError:
    return InputError(
        f"{table}, line {line}: a cell opens with a quote but does not end with one. "
        'Close the quote, and write any quote inside the cell as "".'
    )


def _with_separator(opening: str, headings: Headings) -> tuple[str, str]:
    """The text and its separator, allowing for what Excel and R put on the first line."""
    if hint := _EXCEL_HINT.match(opening):
        return opening[hint.end() :], hint[1]
    if start := _R_TABLE.match(opening):
        separator = start["separator"]
        names, *rows = csv.reader(start[0].split("\n"), delimiter=separator)
        if rows and len(rows[0]) == len(names) + 1:  # write.table gives row names no heading.
            return f'""{separator}{opening}', separator
    return opening, _separator(opening[:_SAMPLE_CHARACTERS], headings)


def _separator(sample: str, headings: Headings) -> str:
    """The separator that reveals the required headings, or else splits most lines alike.

    DuckDB's sniffer and `csv.Sniffer` can take decimal commas for separators (test_libraries).
    """
    lines = [line for line in sample.split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS] if line.strip()]
    unquoted = re.sub(r'"[^"]*"', "_", "\n".join(lines)).split("\n")
    content = [line for line in unquoted if not line.startswith("#")] or unquoted
    content = [line.removeprefix("$") for line in content]  # There it is a currency sign.

    def reveals_headings(separator: str) -> bool:
        return any(headings.are_in(line.replace('"', "").split(separator)) for line in lines[:50])

    def lines_split_alike(separator: str) -> int:
        counts = Counter(line.count(separator) for line in content if separator in line)
        return max(counts.values(), default=0)

    ranked = sorted(_SEPARATORS, key=lines_split_alike, reverse=True)
    if revealing := next(filter(reveals_headings, [*ranked, " "]), None):
        return revealing
    best = ranked[0]
    if best in content[0] or 2 * sum(best in line for line in content) > len(content):
        return best
    return " " if _are_aligned_columns(content) else ","


def _are_aligned_columns(lines: Sequence[str]) -> bool:
    """Whether nearly all lines have the same number of words, and not just a number and a unit."""
    rows = [line.split() for line in lines]
    width = mode(map(len, rows))
    regular = [row for row in rows if len(row) == width]
    if width < 2 or len(regular) < 0.9 * len(rows):
        return False
    return regular[0] == rows[0] or len({row[-1] for row in regular}) > 1
