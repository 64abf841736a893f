"""Work on columns once for each distinct value, however many rows there are."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from causalstory.files.tables import Table
from causalstory.files.values import one_spelling

__all__ = ["as_variable", "recode", "spread"]

_MOST_LEVELS = 1000


def as_variable(table: Table, name: str) -> pd.Series:
    """A user's column as numbers, as yes/no, or as text with each level in one spelling."""
    column = table.inferred(name)
    has_levels = column.dtype == "str" and column.nunique() <= _MOST_LEVELS
    return one_spelling(column) if has_levels else column


def recode(column: pd.Series, rename: Callable[[str], str | None]) -> pd.Series:
    """Rename, merge or (with None) blank the values of a column. Categories come out sorted."""
    values = column.astype("category")
    renamed = pd.Series([rename(value) for value in values.cat.categories.tolist()], dtype="str")
    return spread(values, renamed.astype("category"))


def spread(column: pd.Series, by_category: pd.Series) -> pd.Series:
    """Give each row of a categorical column the value that stands at its category's position."""
    values = by_category.array.take(column.cat.codes.to_numpy(np.intp), allow_fill=True)
    return pd.Series(values, index=column.index)
