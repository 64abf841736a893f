"""A year, quarter, month or day as an analyst writes it."""

import re

import pandas as pd

from causalstory.errors import InputError
from causalstory.files.values import parse_dates
from causalstory.records.columns import spread

__all__ = ["period", "quarter_of_label", "receipt_periods", "year_column"]

# Pandas would guess at more, and take 2021-13 or 202107 for something else.
_PERIOD = re.compile(
    r"(?P<year>[12]\d{3})(?:[-/ ]?[Qq](?P<quarter>[1-4])|(?P<both>\d{4})|[-/.]?(?P<month>\d\d?)"
    r"(?:[-/.](?P<day>\d\d?)(?:[T ][\d:]+)?)?)?"
)

_YEAR_LAST = re.compile(r"\d\d?[-/. ](?:\d\d?|[A-Za-z]{3,9})[-/. ][12]\d{3}")


def period(text: object, option: str) -> pd.Period:
    """`option` is the name by which a message calls it."""
    problem = f"--{option} takes a date such as 2021, 2021Q3, 2021-07 or 2021-07-15; got {text!r}."
    if _YEAR_LAST.fullmatch(written := str(text).strip()):
        readings = (parse_dates(pd.Series([written]), day_first) for day_first in (True, False))
        if len(days := pd.concat(readings).dropna().unique()) == 1:
            return days[0].to_period("D")
    if not (match := _PERIOD.fullmatch(written)):
        raise InputError(problem)
    year, quarter, both, month, day = match.groups()
    month, day = (both[:2], both[2:]) if both else (month, day)
    if quarter:
        return pd.Period(f"{year}Q{quarter}")
    try:
        first = pd.Timestamp(int(year), int(month or 1), int(day or 1))
    except ValueError as error:
        raise InputError(problem) from error
    return first.to_period("D" if day else "M" if month else "Y")


def quarter_of_label(label: str) -> pd.Period:
    """From FDA's `22Q1`."""
    return pd.Period(f"20{label}")


def year_column(covariates: tuple[str, ...]) -> str | None:
    return next((name for name in covariates if name.casefold() == "year"), None)


def receipt_periods(received: pd.Series, years: pd.Series | None) -> tuple[pd.Series, pd.Series]:
    """The first and the last day on which each report can have been received."""
    if years is None:
        return received, received
    levels = years.astype("category")
    numbers = pd.to_numeric(pd.Series(levels.cat.categories), errors="coerce").round()
    first = pd.to_datetime(numbers.astype("Int64").astype("str"), format="%Y", errors="coerce")
    first_day, last_day = (spread(levels, day) for day in (first, first + pd.offsets.YearEnd()))
    return received.fillna(first_day), received.fillna(last_day)
