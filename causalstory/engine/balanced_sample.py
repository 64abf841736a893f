"""A bounded sample of many rows, in which every group keeps enough to be studied.

Each row draws one lot, and a group that is k times too large keeps the rows whose lot is under
1 / k. So a row stands for k rows, k being that of the smallest group that it is in. Weighted counts
are those of all rows, but noisier: a test or a score of two variables is divided by their design
effect.

>>> rows, weights = balanced_sample(100_000, [(None, 1000), (np.arange(50), 1000)], seed=0)
>>> weights[:50].max().item(), weights[50:].min().item()
(1, 128)

Rao and Scott (1981), The analysis of categorical data from complex sample surveys.
"""

from collections.abc import Iterable

import numpy as np

__all__ = ["balanced_sample", "design_effects"]

_LOTS = 2**16


def balanced_sample(
    n_rows: int, groups: Iterable[tuple[np.ndarray | None, int]], seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Sorted rows and their weights, which are powers of two.

    A group is some rows, or None for all, and about the most of them to keep.
    """
    lots = np.frombuffer(np.random.default_rng(seed).bytes(2 * n_rows), np.uint16)
    drawn, weights = [], []
    for rows, most in groups:
        size = n_rows if rows is None else len(rows)
        weight = min(1 << (max(size - 1, 0) // most).bit_length(), _LOTS)
        last = _LOTS // weight - 1
        drawn.append(np.flatnonzero(lots <= last) if rows is None else rows[lots[rows] <= last])
        weights.append(np.full(len(drawn[-1]), weight))
    each_row, each_weight = np.concatenate(drawn), np.concatenate(weights)
    lightest_first = np.argsort(each_weight, kind="stable")
    sample, first = np.unique(each_row[lightest_first], return_index=True)
    return sample, each_weight[lightest_first[first]]


def design_effects(codes: np.ndarray, counts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[variable, variable]: the variance of their weighted association, over that in all rows.

    `codes` is [row, variable]. A row occurs `counts` times in the sample, each time for `weights`.
    """
    totals = counts * weights.astype(float)
    # A row's part in Pearson's statistic grows with the rarity of its states.
    rarity = np.column_stack(
        [totals.sum() / np.bincount(states, totals)[states] - 1 for states in codes.T]
    )
    plain, sampled = ((rarity.T * mass) @ rarity for mass in (totals, totals * weights))
    return np.asarray(np.divide(sampled, plain, out=np.ones_like(plain), where=plain > 0))
