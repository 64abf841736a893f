"""Read a table of visits: its subjects, its times, and one spelling for each level.

>>> table = pd.DataFrame({"id": [1, 1, 2], "year": [1.5, 0, 0], "grade": [2, 1, 1]})
>>> read_visits(table, "id", "year").labels("grade").tolist()
['1', '2', '1']
"""

from typing import TypeAlias

import numpy as np
import pandas as pd
from pandas.api import types

from causalstory.errors import InputError
from causalstory.files.tables import Table, TableSource, read_table
from causalstory.files.values import are_dates, are_day_numbers, one_spelling
from causalstory.progression.ties import refuse_duplicates
from causalstory.progression.visits import Visits, label

__all__ = ["DAYS_A_YEAR", "EMPTY_MARKS", "VisitSource", "read_visits"]

VisitSource: TypeAlias = TableSource | Visits

DAYS_A_YEAR = 365.25
EMPTY_MARKS = frozenset({"NA", "N/A", "n/a", "#N/A", "NaN", "NULL", "null", ".", "?"})
"""Not "none" or "unknown", which may be a level of a covariate."""

_YEAR = pd.Timedelta(days=DAYS_A_YEAR)
_LIKE_A_DATE = r"\d[-/.] ?\d+[-/.] ?\d|^(?:19|20)\d{6}$|[A-Za-z]{3}.*\d{2}"
# A column with more different texts is no category, however they are spelt.
_MOST_SPELLINGS = 1000


def read_visits(
    source: VisitSource, subject: str, time: str | None, *, repeats: bool = False
) -> Visits:
    """Read and check a long table. Dates become years since each subject's first visit.

    Two rows for one subject at one time are refused unless `repeats` is set. With no `time`, a
    subject has one row.
    """
    if isinstance(source, Visits):
        return source
    table = read_table(source, required=[name for name in (subject, time) if name])
    subject, time = table.column(subject), time and table.column(time)
    if table.frame.empty:
        raise InputError(f"{table.name} has headings but no visits.")
    if subject == time:
        raise InputError(f"{subject!r} cannot be both the subject and the time.")
    read = {subject: _subjects, time: _as_meant}
    frame = pd.DataFrame({name: read.get(name, _values)(table, name) for name in table.frame})
    times, dated = _times(table, frame[subject], time)
    visits = Visits(table, frame, subject, time, times, dated, dict(table.dropped))
    visits = visits.where(frame[subject].notna().to_numpy(), "no subject")
    visits = visits.where(~np.isnan(visits.times), "no time")
    # Sorted by label, so that the order of the rows changes no fold and no result.
    codes, names = pd.factorize(visits.frame[subject])
    visits = visits.take(np.lexsort([visits.times, _sort_ranks(names)[codes]]))
    visits.refuse_vast(str(time), visits.times)
    return visits if repeats else refuse_duplicates(visits)


def _subjects(table: Table, name: str) -> pd.Series:
    names = table.frame[name]
    if not isinstance(names.dtype, pd.StringDtype):
        return names
    names = table.ids(name)
    # NA among initials is a subject; among numbered subjects it is none.
    marked = names.isin(EMPTY_MARKS)
    return names.mask(marked) if names[~marked].dropna().str.contains(r"\d").all() else names


def _as_meant(table: Table, name: str) -> pd.Series:
    """A stray word among numbers is refused only once a model asks for the column's numbers."""
    try:
        return table.inferred(name)
    except InputError:
        return table.frame[name]


def _values(table: Table, name: str) -> pd.Series:
    cells = _as_meant(table, name)
    is_text = types.is_string_dtype(cells.dropna()) or cells.dtype == "category"
    if not is_text or cells.nunique() > _MOST_SPELLINGS:
        return cells
    texts = cells.astype("str")
    return one_spelling(texts.mask(texts.isin(EMPTY_MARKS)))


def _sort_ranks(names: pd.Index) -> np.ndarray:
    keys = [(len(text), text) for text in map(label, names)]
    return np.argsort(sorted(range(len(keys)), key=keys.__getitem__))


def _times(table: Table, subjects: pd.Series, time: str | None) -> tuple[np.ndarray, bool]:
    """Each row's time, and whether it came from a date."""
    if time is None:
        return np.zeros(len(table.frame)), False
    cells = table.frame[time].dropna()
    if types.is_timedelta64_dtype(cells):
        return (table.frame[time] / _YEAR).to_numpy(float), True
    if are_day_numbers(cells):
        moments, year = table.numbers(time), DAYS_A_YEAR
    elif _holds_dates(cells):
        moments, year = table.dates(time), _YEAR
    else:
        return table.numbers(time).to_numpy(float), False
    return ((moments - moments.groupby(subjects).transform("min")) / year).to_numpy(float), True


def _holds_dates(cells: pd.Series) -> bool:
    """Most cells decide, so that a slip among dates is refused as no date, not as no number."""
    if types.is_numeric_dtype(cells):
        return are_dates(cells)
    return bool(cells.astype("str").str.contains(_LIKE_A_DATE).mean() > 0.5)
