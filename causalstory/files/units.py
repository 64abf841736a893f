"""Tell a row of units under the headings from a first row of data."""

import re
from collections.abc import Sequence

import pandas as pd

from causalstory.files.values import NOT_AVAILABLE

__all__ = ["starts_with_units"]

_SAMPLE_ROWS = 30
_SAMPLE_COLUMNS = 500
_ATOM = (
    r"[kdcmµμunp]?(?:g|l|m|mol|eq|iu|u|s|pa|cal|j|gy|osm)[23²³]?|fl|mcg|mmhg|cmh2o|bpm|lbs?|oz|in|ft"
    r"|(?:sec|second|min|minute|h|hr|hour|d|day|wk|week|mo|month|y|yr|year)s?|°[cf]|deg ?[cf]"
    r"|(?:unit|count|cell|beat|breath|point|score|percent|dose|tablet)s?|ratio|n|[%‰$€£]|usd|eur|gbp"
    r"|[x×]?10[*^e]?[\d³⁶⁹]+|1\.73 ?m[2²]"
)
_UNIT = re.compile(
    rf"(?!\d+$)(?:1?/)?(?:{_ATOM})(?:\^\d)?(?: ?(?:[/*·]| per ) ?(?:{_ATOM})(?:\^\d)?)*"
    r"|[(\[][^\d()\[\]][^()\[\]]*[)\]]|[ymd]{2,4}([-/.])[ymd]{2,4}\1[ymd]{2,4}",
    re.IGNORECASE,
)
_FIGURE = re.compile(r"[-+−<>≤≥$€£ ]*[.,]?\d")
_KEY = re.compile(r"\d ?= ?\w|^[(\[].*[)\]]$|^[^\W\d]+(/[^\W\d]+)+$")  # 1=yes, (text) or M/F


def starts_with_units(cells: pd.DataFrame) -> bool:
    """Whether the first row has a unit above figures, and nothing that could be data."""
    if len(cells) < 2:
        return False
    first = [column.iat[0] for _, column in cells.iloc[:, :_SAMPLE_COLUMNS].items()]
    if not any(isinstance(cell, str) and _UNIT.fullmatch(cell) for cell in first):
        return False
    has_unit = False
    for cell, *below in cells.head(_SAMPLE_ROWS).to_numpy().T:
        if not _is_stated(cell):
            continue
        stated = [each for each in below if _is_stated(each)]
        is_unit, is_key = _UNIT.fullmatch(cell), _KEY.search(cell)
        if cell in stated or (_FIGURE.match(cell) and not (is_unit or is_key)):
            return False
        if _are_figures(stated):
            has_unit = has_unit or bool(is_unit)
        elif stated and not is_key:
            return False
    return has_unit


def _is_stated(cell: object) -> bool:
    return isinstance(cell, str) and cell.lower() not in NOT_AVAILABLE


def _are_figures(cells: Sequence[str]) -> bool:
    return sum(bool(_FIGURE.match(cell)) for cell in cells) > 0.8 * len(cells)
