"""How likely another patient's report is to agree, given a term that it is known to share.

Norén, Orre and Bate (2005) lower the weight of a match by its strongest association with an
earlier match. That is the same as weighing it by its largest conditional probability, which is
counted here for every pair of terms, and for every term with every trait.
"""

from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from causalstory.jit import kernel
from causalstory.records.duplicates.facts import N_TRAITS
from causalstory.records.duplicates.terms import Terms

# A commoner term's company is counted in about this many of its reports.
SAMPLE_SIZE = 1000
_TERMS_AT_ONCE = 2000


class Company(NamedTuple):
    """What each term's reports also hold: commoner terms, and traits, which are numbered on.

    Term i has `entries[starts[i]:starts[i + 1]]`, each `other << 12 | count`, sorted. Counts are
    of its sample, and `scale` takes them to all its reports. Counts under 3 are not kept.
    """

    starts: np.ndarray
    entries: np.ndarray
    scale: np.ndarray
    n_known: np.ndarray
    """By term and trait, the sampled reports that give the trait."""
    first_value: np.ndarray
    """By trait, the number of its value 0."""
    share: np.ndarray
    """By number, the chance that another report agrees, if nothing else is known."""


def count_company(terms: Terms, facts: np.ndarray, lots: np.ndarray, pool: Executor) -> Company:
    """`lots` are between 0 and 1, and decide which reports are sampled."""
    n_terms = len(terms.kinds)
    tallies = [np.bincount(facts[:, k].astype(np.int32) + 1)[1:] for k in range(N_TRAITS)]
    first_value = np.cumsum([n_terms, *map(len, tallies)])
    share = np.concatenate(
        [np.maximum(terms.n_reports - 1, 1) / (len(facts) - 1)]
        + [np.maximum(tally - 1, 1) / max(tally.sum() - 1, 1) for tally in tallies]
    )
    firsts = np.r_[0, np.cumsum(np.minimum(terms.n_reports, 2 * SAMPLE_SIZE))]
    rows, ends = np.empty(firsts[-1], np.int32), firsts[:-1].copy()
    rates = SAMPLE_SIZE / np.maximum(terms.n_reports, 1)
    _sample(terms.starts, terms.items, lots, rates, firsts, ends, rows)
    sizes, n_known = np.zeros(n_terms, np.int64), np.zeros((n_terms, N_TRAITS), np.int32)

    def count(first: int) -> np.ndarray:
        last = min(first + _TERMS_AT_ONCE, n_terms)
        room = min(len(share) * (last - first), 45 * (firsts[last] - firsts[first]))
        found = np.empty(room, np.int64)
        tally, seen = np.zeros((2, len(share)), np.int32)
        sample = (firsts, ends, rows)
        n = _count(
            terms, facts, sample, first_value, first, last, tally, seen, sizes, n_known, found
        )
        return np.sort(found[:n]) & (2**40 - 1)

    entries = np.concatenate([*pool.map(count, range(0, n_terms, _TERMS_AT_ONCE))])
    scale = np.where(rates < 1, terms.n_reports / np.maximum(ends - firsts[:-1], 1), 1)
    return Company(np.r_[0, np.cumsum(sizes)], entries, scale, n_known, first_value, share)


@kernel
def _sample(
    starts: np.ndarray,
    items: np.ndarray,
    lots: np.ndarray,
    rates: np.ndarray,
    firsts: np.ndarray,
    ends: np.ndarray,
    rows: np.ndarray,
) -> None:
    for row in range(len(lots)):
        for at in range(starts[row], starts[row + 1]):
            term = items[at]
            if lots[row] <= rates[term] and ends[term] < firsts[term + 1]:
                rows[ends[term]] = row
                ends[term] += 1


@kernel
def _count(
    terms: Terms,
    facts: np.ndarray,
    sample: tuple[np.ndarray, np.ndarray, np.ndarray],
    first_value: np.ndarray,
    first: int,
    last: int,
    tally: np.ndarray,
    seen: np.ndarray,
    sizes: np.ndarray,
    n_known: np.ndarray,
    found: np.ndarray,
) -> int:
    firsts, ends, rows = sample
    starts, items, _, n_reports = terms
    n_found = 0
    for term in range(first, last):
        n_seen = 0
        for place in range(firsts[term], ends[term]):
            row = rows[place]
            for at in range(starts[row] - N_TRAITS, starts[row + 1]):
                trait = starts[row] - at - 1
                if trait < 0:
                    other = items[at]
                elif facts[row, trait] >= 0:
                    other = first_value[trait] + facts[row, trait]
                    n_known[term, trait] += 1
                else:
                    continue
                tally[other] += 1
                if tally[other] == 1:
                    seen[n_seen] = other
                    n_seen += 1
        for place in range(n_seen):
            other = seen[place]
            if tally[other] > 2 and (other >= len(sizes) or n_reports[other] >= n_reports[term]):
                found[n_found] = (term - first) << 40 | np.int64(other) << 12 | tally[other]
                n_found += 1
                sizes[term] += 1
            tally[other] = 0
    return n_found


@kernel
def together(starts: np.ndarray, entries: np.ndarray, term: int, other: int) -> int:
    """The count in the sample of `term`, which must be the rarer."""
    low, high = starts[term], starts[term + 1]
    while low < high:
        middle = (low + high) // 2
        found = entries[middle] >> 12
        if found == other:
            return entries[middle] & 4095
        if found < other:
            low = middle + 1
        else:
            high = middle
    return 0
