"""The coded fields of a report, in FDA's codes and in the words that people use for them."""

import re
import unicodedata
from functools import lru_cache

import pandas as pd

from causalstory.files.values import NOT_AVAILABLE, parse_dates
from causalstory.records.columns import recode, spread

__all__ = [
    "AGE_GROUPS",
    "CHALLENGES",
    "KG_PER_UNIT",
    "NOT_GIVEN",
    "OUTCOMES",
    "PARTIAL_DATE",
    "PRIMARY",
    "ROLES",
    "SEXES",
    "SUSPECTS",
    "YEARS_PER_UNIT",
    "age_groups",
    "code_key",
    "complete_dates",
    "decoded",
    "partial_dates",
    "term",
]

Codes = dict[str, str | None]

NOT_GIVEN = "not administered"
PRIMARY, SECONDARY = "primary suspect", "secondary suspect"
SUSPECTS = (PRIMARY, SECONDARY, "suspect")
"""FDA's quarters rank a report's suspect drugs; openFDA and most other sources do not."""
PARTIAL_DATE = re.compile(r"((?:19|20)\d\d)(?:-?(0[1-9]|1[0-2]))?(?:\.0)?")
YEARS_PER_UNIT = {
    "DEC": 10.0,
    "YR": 1.0,
    "MON": 1 / 12,
    "WK": 7 / 365.25,
    "DY": 1 / 365.25,
    "HR": 1 / (24 * 365.25),
}
KG_PER_UNIT = {"KG": 1.0, "KGS": 1.0, "LBS": 0.45359237, "GMS": 0.001}

# The age in years at which each group ends. FDA gives the names only; the first four are ICH E11's.
_AGE_GROUP_ENDS = {
    "neonate": 28 / 365.25,
    "infant": 2,
    "child": 12,
    "adolescent": 18,
    "adult": 65,
    "elderly": 120.001,
}
_UNKNOWN = NOT_AVAILABLE | {"u", "none", "ns", "not specified", "unspecified"}
_UNKNOWN |= {"not reported", "not known"}


def _codes(spellings: dict[str, str]) -> Codes:
    known = {
        spelling: meaning
        for meaning, listed in spellings.items()
        for spelling in (meaning.lower(), *listed.split(", "))
    }
    return {**dict.fromkeys(_UNKNOWN), **known}


ROLES = _codes(
    {
        PRIMARY: "ps, primary",
        SECONDARY: "ss, secondary",
        "suspect": "s, 1, suspected",
        "concomitant": "c, 2, concom, co medication, comedication",
        "interacting": "i, 3, interaction",
        NOT_GIVEN: "dn, 4, drug not administered",
    }
)
CHALLENGES = _codes(
    {
        "positive": "y, yes, true, pos",
        "negative": "n, no, false, neg",
        "not applicable": "d, does not apply, not done",
    }
)
AGE_GROUPS = _codes(dict(zip(_AGE_GROUP_ENDS, "nictae", strict=True)))
SEXES = _codes({"F": "female, woman, women, w, girl", "M": "male, man, men, boy"}) | dict.fromkeys(
    ["other", "o", "x", "i", "intersex", "non binary", "nonbinary", "undetermined"]
)
OUTCOMES = _codes(
    {
        "death": "de",
        "life-threatening": "lt, life threatening",
        "hospitalisation": "ho, hospitalization",
        "disability": "ds",
        "congenital anomaly": "ca",
        "required intervention": "ri",
        "other serious": "ot",
    }
)


def code_key(text: str) -> str:
    """The form in which a code is looked up: `Primary_Suspect` is `primary suspect`."""
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", " ", term(text).removesuffix(".0"))


def decoded(column: pd.Series, codes: Codes) -> pd.Series:
    """The meaning of each code; null for one that has none."""
    return recode(column, lambda text: codes.get(code_key(text)))


def age_groups(years: pd.Series, stated: pd.Series | None = None) -> pd.Series:
    """The group of each age, or where there is none the group that the report states."""
    ends, names = [0, *_AGE_GROUP_ENDS.values()], list(_AGE_GROUP_ENDS)
    groups = pd.cut(years, ends, right=False, labels=names, ordered=False)
    return (
        groups
        if stated is None
        else groups.fillna(stated.cat.set_categories(groups.cat.categories))
    )


@lru_cache(maxsize=2**17)
def term(text: str) -> str:
    """A reaction or indication in lower case. Legacy files write an apostrophe as a caret."""
    plain = unicodedata.normalize("NFKC", text).lower().replace("^", "'").replace("’", "'")
    return " ".join(plain.split()).rstrip(".") or plain


def complete_dates(column: pd.Series) -> pd.Series:
    """FDA's `YYYYMMDD` dates as datetime64. A partial or impossible date is null."""
    values = column.astype("category")
    texts = pd.Series(values.cat.categories, dtype="str")
    dates = pd.to_datetime(texts.where(texts.str.len() == 8), format="%Y%m%d", errors="coerce")
    dates = dates.astype("datetime64[us]")
    if (is_rewritten := dates.isna() & ~texts.str.fullmatch(r"\d{1,8}")).any():
        dates[is_rewritten] = parse_dates(texts[is_rewritten], day_first=False)
    return spread(values, dates.where(dates.dt.year.between(1900, 2099)))


def partial_dates(column: pd.Series) -> pd.Series:
    """The dates that are only a year or a month, as `2014` or `2014-03`. Any other is null."""

    def period(text: str) -> str | None:
        match = PARTIAL_DATE.fullmatch(text)
        return "-".join(filter(None, match.groups())) if match else None

    return recode(column, period)
