"""What each report says of its patient, as one row of small numbers, and when two rows conflict."""

from typing import Protocol

import numpy as np
import pandas as pd

from causalstory.jit import kernel
from causalstory.records.duplicates.identifiers import Texts
from causalstory.records.term_index import TermIndex

# Traits come first: their agreement is weighed by how common the value is. An age is in whole
# years, and days count from 1960. The event happened between FIRST_DAY and LAST_DAY.
AGE, SEX, COUNTRY, WEIGHT, ONSET_YEAR, ONSET_DAY, RECEIVED_YEAR = range(N_TRAITS := 7)
AGE_MONTHS, FIRST_DAY, LAST_DAY, RECEIVED_DAY, MAKER, NUMBER, PAPER = range(7, N_FACTS := 14)
UNKNOWN = -1

MOST_DAYS_APART = 31
_LARGEST = np.iinfo(np.int16).max
_NO_COUNTRY = ("EU", "COUNTRY NOT SPECIFIED")


class Readable(Protocol):
    """As much of `Reports` as matching needs. A column that a source lacks is null."""

    def __len__(self) -> int: ...
    def index(self, column: str, /) -> TermIndex: ...
    def column(self, name: str, /) -> pd.Series: ...


def read_facts(reports: Readable) -> np.ndarray:
    """All but the maker, the number and the paper, which `note_text` adds."""
    facts = np.full((len(reports), N_FACTS), UNKNOWN, np.int16)

    def note(fact: int, values: np.ndarray) -> None:
        facts[:, fact] = np.where((values >= 0) & (values <= _LARGEST), values, UNKNOWN)

    age, weight = (
        pd.to_numeric(reports.column(name), errors="coerce").to_numpy(np.float32, na_value=np.nan)
        for name in ("age_years", "weight_kg")
    )
    note(AGE, age)
    note(AGE_MONTHS, 12 * age + 0.5)
    note(WEIGHT, weight + 0.5)
    note(SEX, _codes(reports.column("sex"), ("U", "UNK")))
    note(COUNTRY, _codes(reports.column("country"), _NO_COUNTRY))

    calendar = np.arange("1960-01", "2049-01", dtype="datetime64[D]")
    year = np.r_[calendar.astype("datetime64[Y]").astype(np.int16) + 10, UNKNOWN].astype(np.int16)
    received = _days(reports.column("received_date"), calendar)
    note(RECEIVED_DAY, received)
    note(RECEIVED_YEAR, year[received])
    first, last = _onset(reports, calendar)
    note(FIRST_DAY, first)
    note(LAST_DAY, last)
    note(ONSET_YEAR, year[first])
    note(ONSET_DAY, np.where(first == last, first, UNKNOWN))
    return facts


def note_text(facts: np.ndarray, fact: int, hashes: np.ndarray) -> None:
    facts[:, fact] = np.where(hashes == 0, UNKNOWN, (hashes >> np.uint64(49)).astype(np.int16))


def papers(references: Texts) -> np.ndarray:
    """A reference's hash, or 0 if it is as short as "unknown" or "literature report"."""
    return references.hashes * (references.n_letters + references.n_digits >= 20)


def _codes(column: pd.Series, not_known: tuple[str, ...]) -> np.ndarray:
    codes, values = pd.factorize(column)
    return np.where(np.r_[values.isin(not_known), True][codes], UNKNOWN, codes)


def _days(dates: pd.Series, calendar: np.ndarray) -> np.ndarray:
    days = (dates.to_numpy("datetime64[D]") - calendar[0]).view(np.int64)
    return np.where((days >= 0) & (days < len(calendar)), days, UNKNOWN).astype(np.int16)


def _onset(reports: Readable, calendar: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first of a month stands for the month, and 1 January for the year: sources pad them."""
    codes, periods = pd.factorize(reports.column("event_period"))
    starts = pd.to_datetime(pd.Series([*periods, None]), format="ISO8601", errors="coerce")
    exact = _days(reports.column("event_date"), calendar)
    first = np.where(exact >= 0, exact, _days(starts, calendar)[codes])
    last = np.arange(len(calendar), dtype=np.int16)
    for unit in ("datetime64[M]", "datetime64[Y]"):
        begins = np.flatnonzero(calendar.astype(unit) == calendar)
        last[begins] = np.r_[begins[1:], len(calendar)] - 1
    return first, np.where(first >= 0, last[first], UNKNOWN)


@kernel
def days_apart(facts: np.ndarray, a: int, b: int) -> int:
    """Between two known onsets. It is 0 if they may be the same day."""
    later = max(facts[a, FIRST_DAY], facts[b, FIRST_DAY])
    return max(later - min(facts[a, LAST_DAY], facts[b, LAST_DAY]), 0)


@kernel
def numbered_apart(facts: np.ndarray, a: int, b: int) -> bool:
    """Whether one maker gave the reports two numbers, and so took them for two cases."""
    is_numbered = facts[a, NUMBER] >= 0 and facts[b, NUMBER] >= 0
    is_one_maker = facts[a, MAKER] >= 0 and facts[a, MAKER] == facts[b, MAKER]
    return is_one_maker and is_numbered and facts[a, NUMBER] != facts[b, NUMBER]


@kernel
def conflict(facts: np.ndarray, a: int, b: int) -> bool:
    """Whether two reports are of two patients or two episodes, however much else agrees."""
    if facts[a, SEX] >= 0 and facts[b, SEX] >= 0 and facts[a, SEX] != facts[b, SEX]:
        return True
    younger = min(facts[a, AGE_MONTHS], facts[b, AGE_MONTHS])
    older = max(facts[a, AGE_MONTHS], facts[b, AGE_MONTHS])
    if younger >= 0 and older - younger > (2 if younger < 12 else 18):
        return True
    is_dated = facts[a, FIRST_DAY] >= 0 and facts[b, FIRST_DAY] >= 0
    if is_dated and days_apart(facts, a, b) > MOST_DAYS_APART:
        return True
    is_one_paper = facts[a, PAPER] >= 0 and facts[a, PAPER] == facts[b, PAPER]
    return is_one_paper and numbered_apart(facts, a, b)
