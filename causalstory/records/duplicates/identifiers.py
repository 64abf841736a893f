"""Makers' and authorities' numbers and literature references, as hashes that ignore spelling."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from causalstory.jit import kernel

__all__ = ["Texts", "mixed", "number_keys", "run_lengths"]

# "UNK", "1" and "0000000" are placeholders.
_SHORTEST_NUMBER, _FEWEST_DIGITS = 5, 3
# As in "GB-MHRA-12345678", a number this long with letters names its own issuer.
_SHORTEST_WORLDWIDE = 12
_FILLERS = [
    pattern[:length]
    for pattern in ("0" * 20, "1" * 20, "9" * 20, "1234567890")
    for length in range(_SHORTEST_NUMBER, 21)
]
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Texts(NamedTuple):
    """Each text's hash, and how many letters and digits it has. No text has the hash 0."""

    hashes: np.ndarray
    n_letters: np.ndarray
    n_digits: np.ndarray

    @classmethod
    def of(cls, column: pd.Series) -> "Texts":
        if isinstance(column.dtype, pd.CategoricalDtype):
            distinct = cls.of(column.cat.categories.to_series())
            codes = column.cat.codes.to_numpy()
            return cls(*(np.pad(part, (0, 1))[codes] for part in distinct))
        texts = cls(*(np.zeros(len(column), kind) for kind in (np.uint64, np.uint8, np.uint8)))
        done = 0
        for offsets, letters in _chunks(column) if column.count() else ():
            _read(offsets, letters, *(part[done:] for part in texts))
            done += len(offsets) - 1
        return texts


def _chunks(column: pd.Series) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for chunk in pa.chunked_array(pa.array(column.astype("str"))).chunks:
        filled = chunk.cast(pa.large_string()).fill_null("")
        (_, offsets, letters), first = filled.buffers(), filled.offset
        yield (
            np.frombuffer(memoryview(offsets).toreadonly(), np.int64, len(chunk) + 1, 8 * first),
            np.frombuffer(memoryview(letters).toreadonly(), np.uint8),
        )


@kernel
def _read(
    offsets: np.ndarray,
    text: np.ndarray,
    hashes: np.ndarray,
    n_letters: np.ndarray,
    n_digits: np.ndarray,
) -> None:
    for row in range(len(offsets) - 1):
        value, letters, digits = np.uint64(0), 0, 0
        for place in range(offsets[row], offsets[row + 1]):
            byte = text[place]
            is_digit, is_letter = 48 <= byte <= 57, 97 <= byte | 32 <= 122 or byte > 127
            if is_digit or is_letter:
                value = (value + np.uint64(byte | 32)) * _MULTIPLIER
                letters += is_letter
                digits += is_digit
        hashes[row] = value ^ (value >> np.uint64(32))
        n_letters[row], n_digits[row] = min(letters, 100), min(digits, 100)


def mixed(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One hash of two whole numbers."""
    value = first.astype(np.uint64)
    value *= _MULTIPLIER
    value ^= value >> np.uint64(29)
    np.add(value, second, out=value, dtype=np.uint64, casting="unsafe")
    value *= _MULTIPLIER
    return value


def number_keys(numbers: Texts, issuer: np.ndarray) -> np.ndarray:
    """What two reports share if they bear the same case number, or 0 for no usable number."""
    length = numbers.n_letters + numbers.n_digits
    is_worldwide = (length >= _SHORTEST_WORLDWIDE) & (numbers.n_letters >= 4)
    is_usable = (length >= _SHORTEST_NUMBER) & (numbers.n_digits >= _FEWEST_DIGITS)
    is_usable &= is_worldwide | (issuer != 0)
    plain = np.flatnonzero(is_usable & (numbers.n_letters == 0))
    is_usable[plain] = ~pd.Index(numbers.hashes[plain]).isin(Texts.of(pd.Series(_FILLERS)).hashes)
    return mixed(numbers.hashes, issuer * ~is_worldwide) * is_usable


def run_lengths(ordered: np.ndarray) -> np.ndarray:
    """For each of these sorted values, how many are equal to it."""
    is_first = np.ones(len(ordered) + 1, bool)
    is_first[1:-1] = ordered[1:] != ordered[:-1]
    sizes = np.diff(np.flatnonzero(is_first))
    return np.repeat(sizes.astype(np.int32), sizes)
