"""Work on columns once for each distinct value, however many rows there are."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from causalstory.files.tables import Table
from causalstory.files.values import label_key, one_spelling

__all__ = ["as_variable", "recode", "spread"]

_MOST_LEVELS = 1000


def as_variable(table: Table, name: str) -> pd.Series:
    """A user's column as numbers, as yes/no, or as text with each level in one spelling."""
    column = table.inferred(name)
    if not isinstance(column.dtype, pd.StringDtype):
        return column
    levels = pc.unique(pa.array(column.array)).drop_null()
    if len(levels) > _MOST_LEVELS or len(set(map(label_key, levels.to_pylist()))) == len(levels):
        return column
    return one_spelling(column)


def recode(column: pd.Series, rename: Callable[[str], str | None]) -> pd.Series:
    """Rename, merge or (with None) blank the values of a column. Categories come out sorted."""
    values = column.astype("category")
    renamed = pd.Series([rename(value) for value in values.cat.categories.tolist()], dtype="str")
    return spread(values, renamed.astype("category"))


def spread(column: pd.Series, by_category: pd.Series) -> pd.Series:
    """Give each row of a categorical column the value that stands at its category's position."""
    values = by_category.array.take(column.cat.codes.to_numpy(np.intp), allow_fill=True)
    return pd.Series(values, index=column.index)
