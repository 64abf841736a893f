"""The pairs of reports that are worth scoring.

A block holds the reports that have the same two terms among their two rarest drugs and two rarest
reactions, so a copy that lost a drug and a term, or gained many of one kind, still meets its
original. A crowded block is split in several ways, any of which may bring a pair together. A crowd
that nothing splits is many patients.
"""

from collections.abc import Iterator
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from causalstory.jit import kernel
from causalstory.records.duplicates import facts as f
from causalstory.records.duplicates.facts import conflict
from causalstory.records.duplicates.identifiers import mixed, run_lengths
from causalstory.records.duplicates.terms import DRUG, INDICATION, REACTION, Terms

LARGEST_BLOCK = 50
FEWEST_DETAILS = 4
# A block's key and a row share one word, so that one plain sort lays out the blocks.
_ROW_BITS = np.uint64(28)
_ROW = np.uint64(2**28 - 1)
_ROWS_IN_A_PART = 1_000_000


class Outlines(NamedTuple):
    """By report, and in the first three arrays for its drugs and then its reactions."""

    rarest: np.ndarray
    """The two rarest terms that another report has too, or -1."""
    bits: np.ndarray
    """A word with a bit set for each term, which shows at a glance how much two lists share."""
    hashes: np.ndarray
    n_others: np.ndarray
    """Indications and papers."""

    @classmethod
    def of(cls, terms: Terms) -> "Outlines":
        n = len(terms.starts) - 1
        outlines = cls(
            np.full((n, 2, 2), -1, np.int32),
            np.zeros((n, 2), np.uint64),
            np.zeros((n, 2), np.uint32),
            np.zeros(n, np.uint8),
        )
        _outline(terms, mixed(np.arange(1, len(terms.kinds) + 1), np.zeros(1, int)), *outlines)
        return outlines


@kernel
def _outline(
    terms: Terms,
    codes: np.ndarray,
    rarest: np.ndarray,
    bits: np.ndarray,
    hashes: np.ndarray,
    n_others: np.ndarray,
) -> None:
    starts, items, kinds, n_reports = terms
    for row in range(len(bits)):
        for at in range(starts[row], starts[row + 1]):
            term = items[at]
            if kinds[term] != DRUG and kinds[term] != REACTION:
                n_others[row] += 1
                # An indication tells copies from look-alikes, and a paper is often left out.
                hashes[row, 0] += np.uint32(codes[term] >> np.uint64(20)) * (
                    kinds[term] == INDICATION
                )
                continue
            side = 1 if kinds[term] == REACTION else 0
            bits[row, side] |= np.uint64(1) << (codes[term] >> np.uint64(58))
            hashes[row, side] += np.uint32(codes[term] >> np.uint64(20))
            if n_reports[term] > 1 and rarest[row, side, 1] < 0:
                rarest[row, side, 0 if rarest[row, side, 0] < 0 else 1] = term


def similar_pairs(outlines: Outlines, facts: np.ndarray, pool: Executor) -> np.ndarray:
    """Pairs in a block that do not conflict and seem to share enough. Each is `a << 28 | b`."""
    n_parts = 1 + len(facts) // _ROWS_IN_A_PART
    rarest = outlines.rarest.reshape(len(facts), 4)
    part_of = [np.where(term < 0, -1, term % n_parts).astype(np.int16) for term in rarest.T[:3]]

    def search(part: int) -> np.ndarray:
        blocks = []
        for first, parts in enumerate(part_of):
            rows = np.flatnonzero(parts == part)
            term, *later = rarest.take(rows, axis=0).T[first:]
            blocks += [entries(mixed(term, other), rows)[other >= 0] for other in later]
        ordered = np.sort(np.concatenate(blocks))
        crowded = ordered[run_lengths(ordered >> _ROW_BITS) > LARGEST_BLOCK]
        found = [_pairs_within(ordered, facts, outlines)]
        rows = rows_of(crowded)
        for values in _splits(outlines, facts, rows):
            split = entries(mixed(crowded >> _ROW_BITS, values), rows)[values >= 0]
            found.append(_pairs_within(np.sort(split), facts, outlines))
        return distinct(np.concatenate(found))

    return distinct(np.concatenate([*pool.map(search, range(n_parts))]))


def _splits(outlines: Outlines, facts: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    age, day = facts[rows, f.AGE], facts[rows, f.FIRST_DAY]
    # Ages one year apart fall in the same two-year band of one grid or the other.
    yield from (age // 2, np.where(age < 0, -1, (age + 1) // 2), day)
    yield from outlines.hashes[rows].T


def entries(keys: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return keys & ~_ROW | rows.astype(np.uint64)


def rows_of(entries: np.ndarray) -> np.ndarray:
    return (entries & _ROW).view(np.int64)


def unpacked(pairs: np.ndarray) -> np.ndarray:
    return np.column_stack([(pairs >> _ROW_BITS).view(np.int64), rows_of(pairs)])


def distinct(values: np.ndarray) -> np.ndarray:
    values.sort()
    return values[np.r_[True, values[1:] != values[:-1]][: len(values)]]


def sharing(keys: np.ndarray, rows: np.ndarray, fewest: int, most: int) -> tuple[np.ndarray, ...]:
    """The rows whose whole key so many rows have: those rows by key, their keys, and how many."""
    ordered = np.sort(entries(keys, np.arange(len(keys))))
    # Most keys are alone even in their first bits, and need no slower sort.
    places = np.sort(rows_of(ordered[run_lengths(ordered >> _ROW_BITS) >= fewest]))
    places = places[np.argsort(keys[places], kind="stable")]
    sizes = run_lengths(keys[places])
    places, sizes = (part[(sizes >= fewest) & (sizes <= most)] for part in (places, sizes))
    return rows[places], keys[places], sizes


def all_pairs(rows: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every pair within the short runs of sorted keys, and its key."""
    found = [(np.empty(0, np.uint64), keys[:0])]
    first, step = np.arange(len(keys) - 1), 1
    while len(first := first[keys[first] == keys[first + step]]):
        a, b = rows[first], rows[first + step]
        pairs = np.minimum(a, b).astype(np.uint64) << _ROW_BITS | np.maximum(a, b).astype(np.uint64)
        found.append((pairs[a != b], keys[first][a != b]))
        step += 1
        first = first[first + step < len(keys)]
    pairs, keys = map(np.concatenate, zip(*found, strict=True))
    return pairs, keys


def _pairs_within(ordered: np.ndarray, facts: np.ndarray, outlines: Outlines) -> np.ndarray:
    sizes = run_lengths(ordered >> _ROW_BITS)
    is_used = (sizes > 1) & (sizes <= LARGEST_BLOCK)
    rows, sizes = rows_of(ordered[is_used]), sizes[is_used]
    found = np.empty(int(sizes.sum() - len(sizes)) // 2, np.uint64)
    own, bits, n_others = (x.take(rows, axis=0) for x in (facts, outlines.bits, outlines.n_others))
    return found[: _screen(rows, sizes, own, bits, n_others, found)].copy()


@kernel
def _n_bits(word: np.uint64) -> int:
    n = 0
    while word:
        word &= word - np.uint64(1)
        n += 1
    return n


@kernel
def _screen(
    rows: np.ndarray,
    sizes: np.ndarray,
    facts: np.ndarray,
    bits: np.ndarray,
    n_others: np.ndarray,
    found: np.ndarray,
) -> int:
    first = n_found = 0
    while first < len(rows):
        end = first + sizes[first]
        for a in range(first, end):
            for b in range(a + 1, end):
                both = _n_bits(bits[a, 0] & bits[b, 0]) + _n_bits(bits[a, 1] & bits[b, 1])
                either = _n_bits(bits[a, 0] | bits[b, 0]) + _n_bits(bits[a, 1] | bits[b, 1])
                if 5 * both < 2 * either or rows[a] == rows[b]:
                    continue
                details = both + min(n_others[a], n_others[b])
                for fact in (f.AGE, f.FIRST_DAY, f.WEIGHT):
                    details += facts[a, fact] >= 0 and facts[b, fact] >= 0
                if details >= FEWEST_DETAILS and not conflict(facts, a, b):
                    found[n_found] = rows[a] << 28 | rows[b]
                    n_found += 1
        first = end
    return n_found
