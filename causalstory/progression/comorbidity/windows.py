"""Diagnosis codes, binned into windows of time. A window with no row is not an observation."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from causalstory.arguments import Names
from causalstory.errors import InputError
from causalstory.files.codes import case_codes
from causalstory.files.values import label_key
from causalstory.progression.multistate.dynamics import Panel
from causalstory.progression.predictors import named_columns
from causalstory.progression.reading import DAYS_A_YEAR, EMPTY_MARKS
from causalstory.progression.visits import Visits
from causalstory.wording import listed

__all__ = [
    "Windows",
    "bin_codes",
    "code_columns",
    "mentions_of",
    "plain_codes",
    "usual_window",
    "window_length",
]

_USUAL_DAYS = 90
_CODE_HEADING = re.compile(
    r"((primary|secondary|main|other)[\W_]*)?"
    r"(dx|diag|diagnos[ie]s|icd[\W_]*\d*[\W_]*(cm)?|conditions?|snomed|codes?)"
    r"[\W_]*(codes?|concept_id|source_value)?[\W_]*\d*",
    re.IGNORECASE,
)
# Commas and spaces part only codes: not the words of a title, nor 250,01 with a decimal comma.
_CODE = r"[A-Za-z]{0,3}\d[\w.]{2,}|[A-Za-z]\d\w"
_CODE_LIST = rf"(?:{_CODE})(?:[, ]+(?:{_CODE}))+"
_ICD_CODE = re.compile(r"[a-z]?\d{2,3}(\.\w+|\d*)")


@dataclass(frozen=True, eq=False)
class Windows:
    """Row i of `findings` [window, code] is window number `numbers[i]` of subject `owners[i]`."""

    findings: sparse.csr_array
    owners: np.ndarray
    numbers: np.ndarray

    def __len__(self) -> int:
        return len(self.owners)

    @cached_property
    def starts(self) -> np.ndarray:
        """Subject i has the windows `starts[i]:starts[i + 1]`."""
        return np.concatenate([[0], np.cumsum(np.bincount(self.owners))])

    @cached_property
    def panel(self) -> Panel:
        gaps = np.diff(self.numbers, prepend=0).astype(float)
        gaps[self.starts[:-1]] = np.nan
        return Panel.of(gaps, np.zeros((len(self), 0)), np.zeros(len(self), bool))

    @cached_property
    def by_subject(self) -> sparse.csr_array:
        """[subject, code]: in how many windows the code was recorded."""
        own = sparse.csr_array((np.ones(len(self)), (self.owners, np.arange(len(self)))))
        return own @ self.findings

    def take(self, keep: np.ndarray) -> "Windows":
        owners = np.unique(self.owners[keep], return_inverse=True)[1]
        return Windows(self.findings[np.flatnonzero(keep)], owners, self.numbers[keep])


def code_columns(visits: Visits, named: Names) -> list[str]:
    """The columns named (`*` is a wildcard), or those headed like `code`, `icd10`, `diag_1`."""
    if chosen := named_columns(visits, named):
        return chosen
    rest = visits.others
    found = [name for name in rest if _CODE_HEADING.fullmatch(name)]
    if found or len(rest) == 1:
        return found or rest
    raise InputError(
        f"Name the columns of {visits.table.name} that hold diagnosis codes (--codes). "
        f"Besides the subject and the time it has: {listed(rest, most=20) or 'none'}."
    )


def mentions_of(visits: Visits, columns: Sequence[str], known: Iterable[str] = ()) -> pd.Series:
    """Every code, indexed by its row of `visits`. A cell may list several."""
    cells = [visits.table.text(n).loc[visits.frame.index].reset_index(drop=True) for n in columns]
    codes = pd.concat(cells).dropna()
    codes = codes.mask(codes.str.fullmatch(_CODE_LIST), codes.str.replace("[, ]+", ";", regex=True))
    if codes.str.contains("[;|]").any():
        codes = codes.str.split(r"\s*[;|]\s*", regex=True).explode()
    codes = codes[~codes.isin({"", *EMPTY_MARKS})]
    return codes.map(plain_codes(codes.unique(), known))


def plain_codes(codes: Collection[str], known: Iterable[str] = ()) -> dict[str, str]:
    """One spelling of an ICD code or of a name. Other codes, such as Read's, keep their case.

    `known` are further codes of the same data, which help to tell the coding system.
    """
    exact = case_codes([*codes, *known])
    return {code: code if code in exact else _plain_code(code) for code in codes}


def _plain_code(code: str) -> str:
    key = label_key(code)
    if _ICD_CODE.fullmatch(key):
        return key.upper()
    return code if re.search(r"\d", key) else key


def usual_window(visits: Visits) -> float:
    """90 days for dates; otherwise the median gap, so that visit numbers give a window a visit."""
    return _USUAL_DAYS if visits.dated else float(np.median(visits.gaps[visits.gaps > 0]))


def window_length(visits: Visits, window: float) -> float:
    """A window, given in days for dates, in the unit of the time axis."""
    return window / DAYS_A_YEAR if visits.dated else window


def bin_codes(visits: Visits, mentions: pd.Series, codes: Sequence[str], window: float) -> Windows:
    """Windows count from each subject's first row. Mentions of other codes are ignored."""
    numbers = np.floor(visits.elapsed / window_length(visits, window) + 1e-9)
    opens = (visits.ranks == 0) | (np.diff(numbers, prepend=0) != 0)
    columns = pd.Index(codes).get_indexer(mentions)
    rows = (np.cumsum(opens) - 1)[mentions.index]
    found = sparse.csr_array(
        (np.ones((columns >= 0).sum()), (rows[columns >= 0], columns[columns >= 0])),
        shape=(opens.sum(), len(codes)),
    )
    return Windows(found.sign(), visits.owners[opens], numbers[opens])
