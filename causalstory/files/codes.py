"""Tell codes whose letter case carries meaning, as in Read and CTV3, from words typed carelessly.

>>> sorted(case_codes(["137L.", "137l.", "XaIQi", "none"]))
['137L.', '137l.', 'XaIQi']
>>> case_codes(["Site1", "site1", "MILD.", "i50.9", "t2dm", "100MG"])
frozenset()
"""

import re
from collections.abc import Iterable

__all__ = ["case_codes"]

# Five characters, filled up with dots, and perhaps the two digits of a term.
_PADDED = re.compile(r"(?=.{5}(?:\d\d)?$)(?=.*(?:\d.*\.|\.\.))[A-Za-z0-9]+\.+(?:\d\d)?")
_UNPADDED = re.compile(r"[A-Za-z0-9]{5}(?:\d\d)?|[A-Za-z0-9]\d\d[A-Za-z]")
_MAY_BE_A_CODE = re.compile(r"[A-Za-z0-9]{2,7}\.*(?:(?<=\.\.)\d\d)?")
_WORD = re.compile(
    r"(?:[A-Z]+|[A-Z]?[a-z]+)\.?|(?:[A-Z]{3,}|[A-Za-z][a-z]{2,})\d+"
    r"|(?i:\d+(?:mg|mcg|ml|iu|kg|cm|mm|yrs?|mo|wks?|hrs?|st|nd|rd|th)\.?|hba1c)"
)
_PLAIN_NUMBER = re.compile(r"[A-Za-z]?\d+")
# Of a column's different labels. ICD-10 without its dots has a few that look like Read's.
_LEAST_SHARE = 0.25


def case_codes(labels: Iterable[str]) -> frozenset[str]:
    """Those of one column's labels that must be compared exactly.

    Dots that pad a code give it away. Without them, the column's other labels decide.
    """
    distinct = set(labels)
    possible = {text for text in distinct if _may_be_a_code(text)}
    padded = {text for text in possible if _PADDED.fullmatch(text)}
    if padded:  # A closing full stop is no padding if the label also comes without it.
        folded = {text.casefold() for text in distinct}
        padded = {text for text in padded if text[:-1].casefold() not in folded}
    unpadded = (t for t in possible if _UNPADDED.fullmatch(t) and not _PLAIN_NUMBER.fullmatch(t))
    n_sure, n_words = len(padded.union(unpadded)), len(distinct - possible)
    return frozenset(possible if n_sure >= max(n_words, _LEAST_SHARE * len(distinct)) else padded)


def _may_be_a_code(text: str) -> bool:
    has_shape = _MAY_BE_A_CODE.fullmatch(text) or _PADDED.fullmatch(text)
    return bool(has_shape) and text.lower() != text.upper() and not _WORD.fullmatch(text)
