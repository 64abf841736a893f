"""A table's cells, and what each column is meant as: text, ids, numbers, dates or yes and no.

A column settles its own decimal mark and order of day and month, or else the rest of its table
does. What neither settles is refused with its line.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types

from causalstory.errors import InputError, UnknownNameError
from causalstory.files import values
from causalstory.files.layout import heading_key

__all__ = ["Table"]

_EVIDENCE_CELLS = 50_000
_MOST_LEVELS = 10
_LEVELS_SAMPLED = 100
_RARE = 0.05
_DAY_NUMBER = r"[1-6]\d{4}([.,]\d+)?"
# Counted from 1960 (SAS, Stata) or 1970 (R), this day is after 2041. In a spreadsheet it is 1982.
_SPREADSHEET_DAYS_FROM = 30_000
_BOUND = r"[<>≤≥]=? ?[-\d.,]"
_NOT_MEASURED = (
    "is not a number but a bound. Put a number in its place (below a detection limit, half the "
    "limit is usual), or turn the column into levels"
)
_YEAR_HEADING = re.compile(r"year|yr|yob|born|birth|jahr|ann[ée]e|año", re.IGNORECASE)
_MAY_BE_A_NUMBER = r"^[$€£]? ?[-+−＋－]?[\d０-９.,．，'’\pZ]+([eE][-+]?\d+)?( ?[%€]| \S+)?$"
_ROUNDED_ID = r"\d([.,]\d+[eE]\+|E\+)\d+"
_CODE = r"0\d+(\.\d+)?|\d{16,}"
_PADDED_DIGIT = r"0\d(\.\d+)?"
_LETTERED_ICD9 = r"[VE]\d\d[\d.]*"
_LETTERED_CODE = r"[A-Za-z]{1,4}[-_]?\d[\w.-]*|\d[\d.]*([-;|/][\w;|/]+|[A-Z]\w*)"


@dataclass(frozen=True, eq=False)
class Table:
    """A table's cells, indexed by their line in the file (from 1 for a table without lines)."""

    name: str
    checksum: str
    frame: pd.DataFrame = field(repr=False)
    dropped: Mapping[str, int]
    separator: str | None = None
    """Of a text file, whose rows are called lines."""
    day_zero: str | None = None
    first_batch: "Table | None" = field(default=None, repr=False)
    """Of a file that is read in batches. It settles how numbers and dates are written."""
    day_orders_in_file: Callable[[], set[bool]] = field(default=set, repr=False)
    """Asked last, as it reads every batch: a file sorted by date may open with 01/01 to 01/12."""

    def place(self, line: int) -> str:
        """Where a row is, for a message: `visits.csv, line 7`."""
        return f"{self.name}, {'line' if self.separator else 'row'} {line}"

    def column(self, name: str) -> str:
        """The exact heading for a name that a user typed."""
        if name in self.frame:
            return name
        headings = list(self.frame.columns)
        alike = [heading for heading in headings if heading_key(heading) == heading_key(name)]
        if len(alike) == 1:
            return str(alike[0])
        raise UnknownNameError.among(f"{self.name} has no column {name!r}.", name, headings)

    def text(self, name: str) -> pd.Series:
        """A column as text. A whole number stored as a float loses its `.0`."""
        column = self.frame[self.column(name)]
        text = column.astype("str")
        return text.str.removesuffix(".0") if types.is_float_dtype(column) else text

    def ids(self, name: str) -> pd.Series:
        """A column of ids as text. No message quotes one, since it may be a patient's."""
        ids = self.text(name)
        if len(rounded := ids[ids.str.fullmatch(_ROUNDED_ID)]):
            raise InputError(
                f"{self.place(rounded.index[0])}: a spreadsheet has rounded the {name} to a "
                "number like 1.23E+11. Export the column as text."
            )
        return ids.str.replace(values.WHOLE_NUMBER, r"\1", regex=True)

    def numbers(self, name: str) -> pd.Series:
        """A column as floats, NaN where missing."""
        column = self.frame[self.column(name)]
        if types.is_numeric_dtype(column):
            return column.astype("float64")
        if (numbers := self._plain_numbers(column)) is not None:
            return numbers
        texts = _distinct(column)
        numbers = values.parse_numbers(
            values.without_unit(texts), self._decimal_mark(column, texts)
        )
        unread = texts[numbers.isna()]
        self._refuse(column, unread[unread.str.match(_BOUND)], _NOT_MEASURED)
        self._refuse(column, unread, "is not a number")
        return _spread(column, texts, numbers)

    def dates(self, name: str) -> pd.Series:
        """A column that is known to hold dates, as datetime64, NaT where missing."""
        column = self.frame[self.column(name)]
        if types.is_datetime64_any_dtype(column):
            return column.dt.tz_localize(None).astype("datetime64[us]")
        texts = _distinct(column)
        if len(texts) and texts.str.fullmatch(_DAY_NUMBER).all():
            return self._counted_dates(column, texts)
        dates = values.parse_dates(texts, self._is_day_first(column, texts))
        problem = "is not a whole date with a four-digit year. Write dates as 2024-01-31"
        self._refuse(column, texts[dates.isna()], problem)
        return _spread(column, texts, dates)

    def typed(self, text: Sequence[str] = ()) -> pd.DataFrame:
        """The table with numbers and yes/no columns converted, except those named in `text`."""
        keep = {self.column(name) for name in text}
        columns = {n: self.text(n) if n in keep else self.inferred(n) for n in self.frame}
        return pd.DataFrame(columns, index=self.frame.index)

    def inferred(self, name: str) -> pd.Series:
        """A column as numbers or yes/no if it is meant as such, and otherwise as it is."""
        column = self.frame[name]
        if isinstance(column.dtype, pd.CategoricalDtype) and _is_yes_or_no(_distinct(column)):
            column = column.astype("str")  # Stata's value labels, or an R factor.
        if column.dtype.kind == "m":
            return column / pd.Timedelta(days=1)
        if not isinstance(column.dtype, pd.StringDtype):
            return column
        numbers = self._plain_numbers(column)
        if numbers is None:
            # Arrow is called directly: in a wide table, the time goes to the calls themselves.
            levels = pc.unique(pa.array(column.array)).drop_null()
            first = levels[:_LEVELS_SAMPLED].to_pylist()
            if _is_yes_or_no(text for text in first if text.lower() not in values.NOT_AVAILABLE):
                return _flags(column, levels)
            may_be_numbers = not len(levels) or _any_match(levels, _MAY_BE_A_NUMBER)
            if not (may_be_numbers and _is_measurement(column, _distinct(column))):
                return column
        if _holds_codes(column):
            return column
        numbers = self.numbers(name) if numbers is None else numbers
        floats = numbers.to_numpy()
        is_whole = ((floats == floats.round()) & (abs(floats) < 2**53)).all()
        return pd.Series(floats.astype(np.int64), column.index, name=name) if is_whole else numbers

    def _plain_numbers(self, column: pd.Series) -> pd.Series | None:
        if not isinstance(column.dtype, pd.StringDtype):
            return None
        if not self._points_may_group:
            return values.plain_numbers(column)
        return values.plain_numbers(column, "," if self._decimal_marks else None)

    def _decimal_mark(self, column: pd.Series, texts: pd.Series) -> str:
        """The column's own numbers decide; if they cannot, the rest of the table does."""
        bare = values.without_unit(texts)
        marks = values.decimal_marks(bare)
        doubtful = texts[bare.str.fullmatch(values.AMBIGUOUS_NUMBER)]
        has_point = doubtful.str.contains(".", regex=False)
        if not marks and _YEAR_HEADING.search(str(column.name)) and _are_grouped_years(bare):
            return "," if has_point.any() else "."
        if not marks and (self.separator == ";" or not has_point.any()):
            marks = self._decimal_marks
        if len(marks) == 1:
            return min(marks)
        problem = "could have a decimal mark or a thousands separator. Write 1234 or 1.2340"
        self._refuse(column, doubtful[~has_point | self._points_may_group], problem)
        return "."

    def _counted_dates(self, column: pd.Series, texts: pd.Series) -> pd.Series:
        """Dates that were saved as a count of days, if it is plain from which day they count."""
        days = texts.str.replace(",", ".").astype(float)
        is_spreadsheet = days.median() > _SPREADSHEET_DAYS_FROM and self.day_zero != "1904"
        if not (is_spreadsheet or self.day_zero):
            problem = "could count days from 1900, 1960 or 1970. Write dates as 2024-01-31"
            self._refuse(column, texts, problem)
        dates = pd.to_datetime(
            days, unit="D", origin="1899-12-30" if is_spreadsheet else self.day_zero
        )
        return _spread(column, texts, dates.dt.round("s").astype("datetime64[us]"))

    def _is_day_first(self, column: pd.Series, texts: pd.Series) -> bool:
        if self.first_batch and len(self._day_orders) == 1:
            return min(self._day_orders)
        orders = values.day_first_evidence(texts)
        doubtful = texts[values.is_ambiguous_date(texts)]
        if orders or doubtful.empty:
            return orders != {False}  # If it has both orders, one of them is refused as impossible.
        if len(orders := self._day_orders or self.day_orders_in_file()) == 1:
            return min(orders)
        problem = "could have the day or the month first. Write dates as 2024-01-31"
        self._refuse(column, doubtful, problem)
        return True

    @cached_property
    def _points_may_group(self) -> bool:
        """Whether the table looks like one from a country where 1.234 is over a thousand."""
        marks = self._decimal_marks
        return "." not in marks and ("," in marks or self.separator == ";")

    @cached_property
    def _decimal_marks(self) -> set[str]:
        return values.decimal_marks(self._evidence)

    @cached_property
    def _day_orders(self) -> set[bool]:
        return values.day_first_evidence(self._evidence)

    @cached_property
    def _evidence(self) -> pd.Series:
        if self.first_batch:
            return self.first_batch._evidence
        rows = 1 + _EVIDENCE_CELLS // self.frame.shape[1]
        texts = (c.array for _, c in self.frame.items() if isinstance(c.dtype, pd.StringDtype))
        cells = [cell for text in texts for cell in pc.unique(pa.array(text)[:rows]).to_pylist()]
        return _distinct(pd.Series(cells, dtype="str"))

    def _refuse(self, column: pd.Series, bad: pd.Series, problem: str) -> None:
        if len(bad):
            cells = column[column.astype("str").isin(bad)]
            raise InputError(
                f"{self.place(cells.index[0])}, column {column.name!r}: "
                f"{str(cells.iloc[0])!r} {problem}."
            )


def _distinct(column: pd.Series) -> pd.Series:
    """The different values in a column, less the markers of a missing number or date."""
    texts = pd.Series(column.dropna().unique()).astype("str")
    return texts[~texts.str.lower().isin(values.NOT_AVAILABLE)]


def _spread(column: pd.Series, texts: pd.Series, parsed: pd.Series) -> pd.Series:
    """Give each cell the value parsed from its text."""
    codes, distinct = pd.factorize(column.astype("str"))
    by_code = parsed.set_axis(texts).reindex(distinct).array
    return pd.Series(by_code.take(codes, allow_fill=True), index=column.index, name=column.name)


def _any_match(cells: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())


def _are_grouped_years(texts: pd.Series) -> bool:
    """A spreadsheet that groups digits writes 1971 as 1,971."""
    return bool(texts.str.fullmatch(r"(?:1[.,]?[89]|2[.,]?0)\d\d").all())


def _flags(column: pd.Series, levels: pa.Array) -> pd.Series:
    answers = [values.TRUTH.get(values.label_key(text)) for text in levels.to_pylist()]
    flags = pa.array(answers, pa.bool_()).take(pc.index_in(pa.array(column.array), levels))
    typed = pd.BooleanDtype().__from_arrow__(flags) if flags.null_count else np.array(flags)
    return pd.Series(typed, column.index, name=column.name)


def _is_yes_or_no(texts: Iterable[str]) -> bool:
    """A lone `F` is as likely to be female as false, and `N` beside `T` is no such pair."""
    words = set(map(values.label_key, islice(texts, _LEVELS_SAMPLED)))
    letters = {word for word in words if len(word) == 1}
    is_pair = letters == {"t", "f"} or letters <= {"y", "n"}
    return bool(words) and words <= values.TRUTH.keys() and is_pair


def _holds_codes(column: pd.Series) -> bool:
    """A leading zero marks a code, except for a rare `05` among many different numbers."""
    if not _any_match(pa.array(column.array), r"^0\d|^\d{16}"):
        return False
    coded = column[column.str.fullmatch(_CODE)]
    if coded.empty or not coded.str.fullmatch(_PADDED_DIGIT).all():
        return not coded.empty
    return len(coded) > _RARE * column.count() or column.nunique() <= 2 * _MOST_LEVELS


def _are_lettered_codes(column: pd.Series, strays: pd.Series) -> bool:
    """A rare `10-20` or `A12` among numbers is a slip, but one `V45` marks diagnoses."""
    codes = strays[strays.str.fullmatch(_LETTERED_CODE)]
    if codes.empty:
        return False
    are_many = len(codes) > _MOST_LEVELS or column.isin(codes).sum() > _RARE * column.count()
    return bool(are_many or codes.str.fullmatch(_LETTERED_ICD9).any())


def _is_measurement(column: pd.Series, texts: pd.Series) -> bool:
    """Whether a column is meant as numbers, so that a stray word in it is a fault to report.

    Levels such as `0, 1, 2, 3+` are not, nor are codes such as `250.1, V45`.
    """
    bare = values.without_unit(texts)
    numbers = values.parse_numbers(bare, ".").fillna(values.parse_numbers(bare, ","))
    strays = texts[numbers.isna()]
    if strays.empty and bare.equals(texts):
        return len(texts) > 0 or column.isna().all()
    is_continuous = numbers.count() > _MOST_LEVELS or (numbers % 1 > 0).any()
    if not is_continuous or _are_lettered_codes(column, strays):
        return False
    if numbers.count() > _MOST_LEVELS:  # Most of an assay's results may be below its limit.
        strays = strays[~strays.str.match(_BOUND)]
    return bool(2 * column.isin(strays).sum() < column.isin(texts).sum())
