"""Give a table's cells the types of the specification, without ever rounding an id.

Ids have up to 19 digits, a float keeps 15, and a rounded id is another person's or nobody's.
A message names the line of a bad id and does not quote it.
"""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types

from causalstory.errors import InputError
from causalstory.files.tables import Table
from causalstory.files.values import NOT_AVAILABLE, label_key
from causalstory.records.omop.specification import TableSpec, type_of

__all__ = ["typed_cells"]

# How R and databases export an empty cell of text.
_NO_TEXT = ["NA", "NULL", "null", "\\N"]
_NOT_WHOLE = "is not a whole number of 64 bits, as the OMOP CDM requires"
_ROUNDED = "has lost its last digits in a spreadsheet or as a float. Export the column as text"
# The values that a study looks for, as the vocabulary spells them.
_SOUGHT = {"concept_class_id": "Ingredient", "standard_concept": "C"}
_LARGEST_EXACT = 10**15
_FEWEST_TO_TELL = 5


def typed_cells(table: Table, spec: TableSpec) -> pa.Table:
    """Every column of the specification, in its order. One that the table lacks is null."""
    absent = pa.nulls(len(table.frame))
    return pa.table({n: _typed(table, n) if n in table.frame else absent for n in spec.columns})


def _typed(table: Table, name: str) -> pa.Array:
    match type_of(name):
        case "int64":
            numbers = _whole_numbers(table, name)
            if name in ("person_id", "subject_id"):
                _refuse_padded_ids(table, numbers)
            return pa.array(numbers)
        case "double":
            return pa.array(table.numbers(name))
        case "date":
            return _moments(table, name).cast(pa.date32())
    text = table.text(name)
    if sought := _SOUGHT.get(name):
        spellings = [each for each in text.dropna().unique() if label_key(each) == sought.lower()]
        text = text.mask(text.isin(spellings), sought)
    return pa.array(text if name == "concept_name" else text.mask(text.isin(_NO_TEXT)))


def _moments(table: Table, name: str) -> pa.Array:
    """Arrow reads a column that is all in ISO form, with no zone, many times as fast."""
    if isinstance(table.frame[name].dtype, pd.StringDtype):
        with suppress(pa.ArrowInvalid):
            return pa.array(table.frame[name]).cast(pa.timestamp("us"))
    return pa.array(table.dates(name))


def _whole_numbers(table: Table, name: str) -> pd.Series:
    column = table.frame[name]
    if types.is_float_dtype(column):
        precision = np.finfo(column.dropna().to_numpy().dtype).nmant + 1
        _refuse(table, column.abs() >= 2.0**precision, _ROUNDED)
    with suppress(pa.ArrowException):
        return _cast(column)
    text = table.text(name).str.replace(r"[.,]00?$", "", regex=True)
    text = text.mask(text.str.lower().isin(NOT_AVAILABLE))
    is_digits = text.isna() | text.str.fullmatch(r"-?[0-9]+")
    if not is_digits.all():
        text = text.where(is_digits, _as_digits(table, text[~is_digits]))
    _refuse(table, text.astype(float).abs() >= 2.0**63, _NOT_WHOLE)
    return _cast(text)


def _cast(column: pd.Series) -> pd.Series:
    numbers = pa.array(column).cast(pa.int64())
    return pd.Series(pd.arrays.ArrowExtensionArray(numbers), column.index, name=column.name)


def _as_digits(table: Table, text: pd.Series) -> pd.Series:
    """Numbers such as 1,118,084 and 1e+05. R writes an exponent only where it loses nothing."""
    _refuse(table, ~text.str.fullmatch(r"[-+]?\d[\d.,\s'’]*([eE][-+]?\d+)?"), _NOT_WHOLE)
    numbers = table.numbers(str(text.name))[text.index]
    _refuse(table, numbers.abs() >= _LARGEST_EXACT, _ROUNDED)
    _refuse(table, numbers % 1 != 0, _NOT_WHOLE)
    digits = numbers.astype("int64").astype("str")
    is_rs = text.str.fullmatch(r"\d(\.\d{0,2}[1-9])?e\+\d\d") & (text.str.len() < digits.str.len())
    has_every_digit = text.str.replace(r"[eE].*|\D", "", regex=True).str.len() >= digits.str.len()
    _refuse(table, text.str.contains("e", case=False) & ~is_rs & ~has_every_digit, _ROUNDED)
    return digits


def _refuse_padded_ids(table: Table, ids: pd.Series) -> None:
    """A spreadsheet that writes a long number in full has zeros after the fifteenth digit."""
    long = ids[(ids >= _LARGEST_EXACT) | (ids <= -_LARGEST_EXACT)].drop_duplicates()
    is_padded = long.astype("str").str.fullmatch(r"-?\d{15}0+")
    if len(long) >= _FEWEST_TO_TELL and is_padded.all():
        _refuse(table, is_padded, _ROUNDED)


def _refuse(table: Table, is_bad: pd.Series, problem: str) -> None:
    if is_bad.any():
        raise InputError(f"{table.place(is_bad.idxmax())}: the {is_bad.name} {problem}.")
