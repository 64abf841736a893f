"""Whether a column only names its rows, and so must not be adjusted for, searched or compared.

>>> is_identifier(pd.Series(range(0, 700, 7), name="PatientID"))
True
>>> is_identifier(pd.Series(range(0, 700, 7), name="dose"))
False
"""

import re

import numpy as np
import pandas as pd
from pandas.api import types

__all__ = [
    "is_identifier",
    "is_identifier_heading",
    "is_person_heading",
    "names_groups",
    "patient_columns",
]

_UNIT = r"(?:case|patient|pat|pt|person|participant|subject|subj|record|row|sample|study|visit)"
_HEADING = re.compile(
    rf"(?:.* )?(?:ids?|uuid|mrn|seqn|identifier)|u?{_UNIT}id"
    rf"|(?:{_UNIT}|hospital|nhs|chart) ?(?:no|nr|nbr|num|number|key)"
    r"|patient|participant|subject|record|row|index|key|unnamed \d+|column 1"
)
_PERSON = re.compile(r"u?(?:patient|person|participant|subj)|(?:pat|pt) ?(?:id|n)|mrn|nhs|seqn")
_PATIENT = re.compile(
    r"(?:.* )?u?(?:patient|pat|pt|person|participant|subject|subj|nhs) ?"
    r"(?:id|identifier|no|nr|nbr|num|number|key)|patient|participant|subject|mrn|seqn"
)
_ROW = re.compile(r"(?:record ?)?id")
_PLACE = re.compile(
    r"(?:site|cent(?:re|er)|hospital|clinic|practice|facility|region) ?(?:code|no)?"
)
_FEWEST_ROWS_A_GROUP = 10
# Fewer values than this can all differ, or run in order, by chance.
_FEWEST_TEXTS = 8
_FEWEST_NUMBERS = 20
_MOST_CATEGORIES = 20
_SMALLEST_ACCOUNT_NUMBER = 10**5


def is_identifier_heading(heading: str) -> bool:
    """`patient_id`, `RecordNo` or `MRN`, but not `thyroid` or `body mass index`."""
    return bool(_HEADING.fullmatch(_words(heading)))


def is_person_heading(heading: str) -> bool:
    """`patient_id` or `MRN`, but not `visit_id` or `doctor_id`."""
    return is_identifier_heading(heading) and bool(_PERSON.match(_words(heading)))


def patient_columns(frame: pd.DataFrame) -> list[str]:
    """The columns that say whose row it is. A bare `id` does, if no other is named for that."""

    def holds_names(column: pd.Series) -> bool:  # `patient` may be yes or no, or a kind of stay.
        values = column.dropna().drop_duplicates().astype("str")
        return len(values) > (2 if values.str.contains(r"\d").mean() > 0.5 else _MOST_CATEGORIES)

    for heading in (_PATIENT, _ROW):
        named = (name for name in frame.columns if heading.fullmatch(_words(name)))
        if found := [name for name in named if holds_names(frame[name])]:
            return found
    return []


def _words(heading: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=I[dD]$)", " ", heading).strip().lower()


def is_identifier(column: pd.Series) -> bool:
    """Judge a typed column by its heading and its values. Free text counts too."""
    known = column.dropna()
    is_number = types.is_numeric_dtype(known)
    if is_number and (types.is_bool_dtype(known) or (known % 1).any()):
        return False
    distinct = known.nunique()
    if is_identifier_heading(str(column.name)):
        # With few values, a `site_id` is a category like any other.
        return bool(distinct > _MOST_CATEGORIES or distinct == len(known) > 2)
    if is_number:
        return distinct == len(known) >= _FEWEST_NUMBERS and _is_serial(known.to_numpy(float))
    all_differ = distinct == len(known) >= _FEWEST_TEXTS
    return bool(all_differ or distinct > max(_MOST_CATEGORIES, len(known) / 2))


def names_groups(column: pd.Series) -> bool:
    """Whether it is a `site_id` or the like: many rows share each value, and none is a quantity."""
    heading = str(column.name)
    is_label = _PLACE.fullmatch(_words(heading)) or is_identifier_heading(heading)
    if not is_label or is_person_heading(heading):
        return False
    known = column.dropna()
    is_whole = not types.is_float_dtype(known) or not (known % 1).any()
    return bool(is_whole and len(known) >= _FEWEST_ROWS_A_GROUP * known.nunique())


def _is_serial(numbers: np.ndarray) -> bool:
    """Whether different whole numbers count the rows, or are all as long as an account number."""
    counts_rows = np.ptp(numbers) < 1.1 * len(numbers)
    return bool(counts_rows or _SMALLEST_ACCOUNT_NUMBER <= numbers.max() / 10 <= numbers.min())
