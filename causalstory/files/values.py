"""Numbers, dates and yes/no answers as people write them.

The parsers take distinct, non-empty strings, and return null for one that they cannot read.
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from causalstory.files.codes import case_codes

__all__ = [
    "AMBIGUOUS_NUMBER",
    "NOT_AVAILABLE",
    "TRUTH",
    "VAST",
    "WHOLE_NUMBER",
    "are_dates",
    "are_day_numbers",
    "commonest_spellings",
    "day_first_evidence",
    "decimal_marks",
    "find_level",
    "is_ambiguous_date",
    "label_key",
    "level_keys",
    "levels_by_key",
    "one_spelling",
    "parse_dates",
    "parse_numbers",
    "plain_numbers",
    "without_unit",
]

NOT_AVAILABLE = frozenset(
    {"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "\\n", "missing"}
    | {"unknown", "unk", ".", "?", "*", "-", "--", "–", "—"}
    | {"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
"""What stands for a missing value among numbers or dates. Among names these are names."""

TRUTH = {
    **dict.fromkeys(["true", "t", "yes", "y"], True),
    **dict.fromkeys(["false", "f", "no", "n"], False),
}

VAST = 1e30
"""No measurement is so large. It is a fill value or a slip, and would overflow a fit."""

WHOLE_NUMBER = r"^(-?\d+)\.0$"
"""One empty cell makes pandas and its like save a column of 1 and 2 as 1.0 and 2.0."""

AMBIGUOUS_NUMBER = r"[-+−]?[1-9]\d{0,2}[.,]\d{3}"
"""`1,234` and `1.234` are each a thousand and more to some writers, and about one to others."""

_TYPOGRAPHY = str.maketrans("‐‑–—−’‘“”。", "-----''\"\".", "\u00ad\u200b\u200e\u200f\ufeff")
_CLOSING_STOP = re.compile(r"(?<=[\w)+-]) ?[.,;]$")
_WORD_JOINER = re.compile(r"(?<=[^\W\d_]{2})[-_](?=[^\W\d_]{2})")
_GENOTYPE = re.compile(r"(?:([a-hj-z])[/|]?\1 ?)+", re.IGNORECASE)  # But II is a stage.
_CODE = "Code "  # No other key begins so, as it has a capital.

_ABSENT = pa.array(NOT_AVAILABLE, pa.large_string())
_NULL = pa.scalar(None, pa.large_string())
_SAMPLE_VALUES = 50
_COMPACT_DATES = (1900_01_01, 2099_12_31)
_DAY_NUMBERS = (10_000, 80_000)
_DATE_HEADING = re.compile(r"(?i:(?:^|[\W_])(?:date|dt|dob)(?:$|[\W_]))|[a-z]Date$")
_SPACERS = " '’\u00a0\u202f"
_FULL_WIDTH = {ord(sign) + 0xFEE0: sign for sign in "0123456789+-.,"}
_UNIT = re.compile(r"(?P<before>[$€£] ?)?[-+−]?[\d.,]+(?P<after> ?[%€]| [^\W\d]\S{0,11})?")
_ISO_DATE = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?"
_TIME = r"(?:[T ,]+(?P<time>\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?) ?(?:z|utc|[-+][\d:]+)?)?"
_SLASHED = rf"(?i)^(?P<first>\d{{1,2}})[-/](?P<second>\d{{1,2}})[-/]\d{{4}}{_TIME}$"
# Each rewriting in turn brings a date nearer to one of the formats.
_TIDYING = {
    r"^(\d{4})(\d\d)(\d\d)(\.0)?$": r"\1 \2 \3",
    r"^(\d\d?)\. ?(\d\d?)\. ?(\d{4})$": r"\3 \2 \1",
    r"^(mo|tu|we|th|fr|sa|su)[a-z]*,? |(\d)(st|nd|rd|th)\b": r"\2",
    r"(\d)([a-z])|([a-z])(\d)": r"\1\3 \2\4",
    r"\bsept\b": "sep",
    r"[-/., ]+": " ",
}
_DATE_FORMATS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


def label_key(text: str) -> str:
    """Equal for two spellings of one level: in case, width, spacing or a closing full stop.

    Signs, accents and the case of a genotype carry meaning, so they keep levels apart.

    >>> {label_key(text) for text in ["St Malo", "st-malo.", "ＳＴ  ＭＡＬＯ"]}
    {'st malo'}
    >>> [label_key(text) for text in ["AA", "Aa", "A+", "A-", "<5", ">5", "1.5", "15"]]
    ['AA', 'Aa', 'a+', 'a-', '<5', '>5', '1.5', '15']
    """
    plain = " ".join(unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY).split())
    plain = _CLOSING_STOP.sub("", plain)
    return plain if _GENOTYPE.fullmatch(plain) else _WORD_JOINER.sub(" ", plain).casefold()


def level_keys(labels: Collection[str], key: Callable[[str], str] = label_key) -> dict[str, str]:
    """The key of each label of one column. Codes such as Read's differ if their case does."""
    codes = case_codes(labels)
    return {text: _CODE + text if text in codes else key(text) for text in labels}


def find_level(
    text: str, by_key: Mapping[str, str], key: Callable[[str], str] = label_key
) -> str | None:
    """What `by_key`, whose keys come from `level_keys`, holds for a label however it is spelt."""
    return by_key.get(_CODE + text) or by_key.get(key(text))


def levels_by_key(labels: Collection[str], key: Callable[[str], str] = label_key) -> dict[str, str]:
    """For `find_level`: the first of the labels with each key."""
    by_key: dict[str, str] = {}
    for text, own in level_keys(labels, key).items():
        by_key.setdefault(own, text)
    return by_key


def commonest_spellings(
    counts: Mapping[str, float], key: Callable[[str], str] = label_key
) -> dict[str, str]:
    """For each label, commonest first, the commonest spelling of its level."""
    keys = level_keys(sorted(counts, key=lambda text: (-counts[text], len(text), text)), key)
    chosen: dict[str, str] = {}
    return {text: chosen.setdefault(own, text) for text, own in keys.items()}


def one_spelling(labels: pd.Series) -> pd.Series:
    """A column of text with each level in its commonest spelling."""
    texts = labels.astype("str")
    spellings = commonest_spellings(texts.value_counts().to_dict())
    return texts if len(set(spellings.values())) == len(spellings) else texts.map(spellings)


def plain_numbers(column: pd.Series, decimal: str | None = ".") -> pd.Series | None:
    """A whole column as floats, quickly, if each cell is a finite number with no other mark."""
    cells = pa.array(column.array)
    cells = pc.if_else(pc.is_in(pc.ascii_lower(cells), _ABSENT), _NULL, cells)
    if decimal != "." and pc.any(pc.match_substring(cells, ".")).as_py():
        return None
    try:
        cells = pc.replace_substring(cells, ",", ".") if decimal == "," else cells
        numbers = np.array(cells.cast(pa.float64()))
    except pa.ArrowException:
        return None
    is_usable = np.isfinite(numbers).any() and not np.isinf(numbers).any()
    return pd.Series(numbers, column.index, name=column.name, copy=False) if is_usable else None


def without_unit(texts: pd.Series) -> pd.Series:
    """Numbers less their unit or currency, if every one of them has the same."""
    first = _UNIT.fullmatch(texts.iloc[0]) if len(texts) else None
    before, after = first.groups("") if first else ("", "")
    if not (texts.str.startswith(before) & texts.str.endswith(after)).all():
        return texts
    return texts.str.slice(len(before), -len(after) or None)


def parse_numbers(texts: pd.Series, decimal: str) -> pd.Series:
    """Floats, given the decimal mark. The other mark, a space or an apostrophe groups digits."""
    if not texts.str.isascii().all():
        texts = texts.str.translate(_FULL_WIDTH)
    # With `thousands=","`, pandas reads 2,5 as 25 (test_libraries), so the grouping is checked.
    readable = texts[texts.str.fullmatch(_number_pattern(decimal))]
    bare = readable.str.replace(f"[{_grouping(decimal)}]", "", regex=True)
    standard = bare.str.replace(decimal, ".").str.replace("−", "-")
    return standard.astype("float64[pyarrow]").astype("float64").reindex(texts.index)


def decimal_marks(texts: pd.Series) -> set[str]:
    """The decimal marks that some of these numbers can only be read with."""
    point, comma = (texts.str.fullmatch(_number_pattern(mark)) for mark in ".,")
    return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}


def parse_dates(texts: pd.Series, day_first: bool) -> pd.Series:
    """Timestamps as the local clock showed them. `day_first` settles dates such as 01/02/2024."""
    dates = _timestamps(texts.where(texts.str.fullmatch(_ISO_DATE)), "ISO8601")
    if dates.notna().all():
        return dates
    # The formats are named, since pandas left to guess completes a partial date (test_libraries).
    others = texts[dates.isna() & texts.str.contains(r"\d{4}")]
    parts = others.str.lower().str.extract(f"(?i)^(?P<day>.*?){_TIME}$")
    day = parts["day"]
    for pattern, tidier in _TIDYING.items():
        day = day.str.replace(pattern, tidier, regex=True)
    days = _timestamps(
        day.where(others.str.match(_SLASHED)), "%d %m %Y" if day_first else "%m %d %Y"
    )
    for style in _DATE_FORMATS:
        days = days.fillna(_timestamps(day[days.isna()], style))
    clock = _timestamps("2000-01-01 " + parts["time"].fillna("0:00"), "mixed")
    return dates.fillna(days + (clock - clock.dt.normalize()))


def are_dates(column: pd.Series) -> bool:
    """Whether a column's first values are all dates, in either order of day and month."""
    known = column.dropna()
    if pd.api.types.is_numeric_dtype(known) and not known.between(*_COMPACT_DATES).all():
        return False
    texts = pd.Series(known.unique()[:_SAMPLE_VALUES]).astype("str")
    texts = texts[~texts.str.lower().isin(NOT_AVAILABLE)]
    if texts.empty or not texts.str.contains(r"\d{4}").all():
        return False
    return any(parse_dates(texts, day_first).notna().all() for day_first in (True, False))


def are_day_numbers(column: pd.Series) -> bool:
    """Whether a column headed as a date holds the count of days that a spreadsheet or SAS keeps."""
    if not _DATE_HEADING.search(str(column.name)):
        return False
    numbers = plain_numbers(column.astype("str"))
    return numbers is not None and bool(_DAY_NUMBERS[0] < numbers.median() < _DAY_NUMBERS[1])


def day_first_evidence(texts: pd.Series) -> set[bool]:
    """True if some date can only have its day first, False if some can only have it second."""
    first, second = _day_and_month(texts)
    return {day_first for day_first, part in ((True, first), (False, second)) if (part > 12).any()}


def is_ambiguous_date(texts: pd.Series) -> pd.Series:
    """Which dates change with the order of day and month."""
    first, second = _day_and_month(texts)
    return (first != second).reindex(texts.index, fill_value=False)


def _grouping(decimal: str) -> str:
    return _SPACERS + ("," if decimal == "." else ".")


def _number_pattern(decimal: str) -> str:
    group = f"[{_grouping(decimal)}]"
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+)"
    return rf"[-+−]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"


def _day_and_month(texts: pd.Series) -> tuple[pd.Series, pd.Series]:
    parts = texts[texts.str.match(_SLASHED)].str.extract(_SLASHED)
    return parts["first"].astype(int), parts["second"].astype(int)


def _timestamps(texts: pd.Series, style: str) -> pd.Series:
    return pd.to_datetime(texts, format=style, errors="coerce").astype("datetime64[us]")
