"""Greedy equivalence search for one binary variable whose candidates all come before it.

A decomposable score splits by family. When tiers put every candidate before the target, no
operator on that family depends on the rest of the graph, so the forward and backward phases of
FGES (Chickering 2002; Ramsey et al. 2017) become: add the best parent while the score rises, then
remove the worst while it rises. That can run over thousands of candidates at once.

The score is the BIC of a main-effects logistic model. A table score doubles its parameters with
each parent, and stops at about five of them however many there are.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from causalstory.engine.compressed_design import Patterns
from causalstory.engine.logistic import PRIOR_SD, Binomials, LogisticFit
from causalstory.jit import kernel

__all__ = ["MOST_PARENTS", "Parents", "search_parents"]

MOST_PARENTS = 200
_SHORTLIST = 40
# A candidate is fitted exactly when its approximate gain reaches this share of the penalty.
_WORTH_A_FIT = 0.7


@dataclass(frozen=True)
class Parents:
    """The columns of the final model, kept ones first, and its fit."""

    columns: tuple[int, ...]
    fit: LogisticFit
    penalty: float

    def surpluses(self, groups: Sequence[Sequence[int]]) -> list[float]:
        """How far each group of columns earns its BIC penalty, by Wald's approximation."""
        covariance = self.fit.covariance
        slot = {column: position + 1 for position, column in enumerate(self.columns)}
        found = []
        for group in groups:
            slots = [slot[column] for column in group if column in slot]
            effects = self.fit.parameters[slots]
            gain = effects @ np.linalg.solve(covariance[np.ix_(slots, slots)], effects) / 2
            found.append(float(gain - self.penalty * len(slots)))
        return found


def search_parents(
    matrix: sparse.csc_array,
    target: np.ndarray,
    candidates: Sequence[int],
    kept: Sequence[int] = (),
    priors: Mapping[int, float] | None = None,
    weights: np.ndarray | None = None,
    most: int = MOST_PARENTS,
) -> Parents:
    """Choose columns of `matrix` as parents of the 0/1 `target`.

    `kept` columns stay in whatever their score, `priors` are log prior odds of a column's edge,
    and `weights` count each row that many times.
    """
    search = _Search(matrix, target, weights, priors or {})
    family = search.fitted(tuple(kept), Patterns.of(matrix[:, list(kept)]))
    family = search.forward(family, np.setdiff1d(candidates, kept).astype(int), len(kept) + most)
    return search.backward(family, len(kept))


@dataclass(frozen=True)
class _Family:
    columns: tuple[int, ...]
    patterns: Patterns
    successes: np.ndarray
    trials: np.ndarray
    fit: LogisticFit


class _Search:
    def __init__(
        self,
        matrix: sparse.csc_array,
        target: np.ndarray,
        weights: np.ndarray | None,
        priors: Mapping[int, float],
    ) -> None:
        self.matrix = matrix
        self.columns = (
            matrix.indptr.astype(np.int64, copy=False),
            matrix.indices.astype(np.int32, copy=False),
            matrix.data.astype(np.float32, copy=False),
        )
        self.weights = np.ones(len(target)) if weights is None else weights.astype(float)
        self.cases = self.weights * target
        self.penalty = float(np.log(self.weights.sum()) / 2)
        self.priors = np.zeros(matrix.shape[1])
        self.priors[list(priors)] = list(priors.values())

    def fitted(
        self, columns: tuple[int, ...], patterns: Patterns, start: np.ndarray | None = None
    ) -> _Family:
        successes, trials = patterns.totals(self.cases), patterns.totals(self.weights)
        everything = np.arange(len(columns)), np.arange(len(patterns))
        fit = Binomials(patterns.design, *everything, successes, trials).fit(start)
        return _Family(columns, patterns, successes, trials, fit)

    def forward(self, family: _Family, candidates: np.ndarray, most: int) -> _Family:
        """Scan every candidate, work through the most promising, and repeat until none is added."""
        while len(family.columns) < most:
            before = family
            unused = np.setdiff1d(candidates, family.columns).astype(int)
            shortlist = self.ranked(family, unused)[:_SHORTLIST]
            while len(shortlist) and len(family.columns) < most:
                best, shortlist = int(shortlist[0]), shortlist[1:]
                larger = self.with_parent(family, best)
                gain = larger.fit.log_likelihood - family.fit.log_likelihood
                if gain + self.priors[best] > self.penalty:
                    family = larger
                    shortlist = self.ranked(family, shortlist)
            if family is before:
                break
        return family

    def backward(self, family: _Family, n_kept: int) -> Parents:
        slots, fit = list(range(len(family.columns))), family.fit
        rows = np.arange(len(family.patterns))
        while True:
            priors = self.priors[[family.columns[slot] for slot in slots]]
            wald = fit.coefficients**2 / np.diag(fit.covariance)[1:] / 2 + priors
            best_loss, best = self.penalty, None
            for position in n_kept + np.flatnonzero(wald[n_kept:] < 2 * self.penalty):
                rest = slots[:position] + slots[position + 1 :]
                smaller = Binomials(
                    family.patterns.design, rest, rows, family.successes, family.trials
                ).fit(np.delete(fit.parameters, position + 1))
                loss = fit.log_likelihood - smaller.log_likelihood + priors[position]
                if loss < best_loss:
                    best_loss, best = loss, (rest, smaller)
            if best is None:
                return Parents(tuple(family.columns[slot] for slot in slots), fit, self.penalty)
            slots, fit = best

    def with_parent(self, family: _Family, column: int) -> _Family:
        entries = slice(*self.matrix.indptr[column : column + 2])
        patterns = family.patterns.with_column(
            self.matrix.indices[entries], self.matrix.data[entries]
        )
        return self.fitted((*family.columns, column), patterns, np.append(family.fit.parameters, 0))

    def ranked(self, family: _Family, candidates: np.ndarray) -> np.ndarray:
        """The candidates worth an exact fit, best first."""
        promise = self.promise(family, candidates) + self.priors[candidates]
        order = np.lexsort((candidates, -promise.round(6)))
        return candidates[order[promise[order] > _WORTH_A_FIT * self.penalty]]

    def promise(self, family: _Family, candidates: np.ndarray) -> np.ndarray:
        """Approximate gains in log-likelihood: Rao's score test, corrected for rare columns."""
        design, fit = family.patterns.design, family.fit
        sums = np.zeros((len(candidates), 5))
        overlaps = np.zeros((len(candidates), len(fit.parameters)))
        _scan(
            *self.columns,
            candidates,
            family.patterns.of_row,
            design.indptr.astype(np.int32, copy=False),
            design.indices.astype(np.int32, copy=False),
            design.data,
            special.expit(fit.intercept + design @ fit.coefficients),
            self.weights,
            self.cases,
            sums,
            overlaps,
        )
        size, observed, expected, variance, unlike_binary = sums.T
        variance = variance - np.sum(overlaps @ fit.covariance * overlaps, axis=1) + PRIOR_SD**-2
        # The score test makes far too much of three cases where 0.01 are expected.
        with np.errstate(all="ignore"):
            deviance = special.rel_entr(observed, expected)
            deviance += special.rel_entr(size - observed, size - expected)
            for_binary = np.nan_to_num(deviance * expected * (1 - expected / size))
        return np.where(unlike_binary > 0, (observed - expected) ** 2 / 2, for_binary) / variance


@kernel
def _scan(
    indptr: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    candidates: np.ndarray,
    pattern_of_row: np.ndarray,
    pattern_indptr: np.ndarray,
    pattern_columns: np.ndarray,
    pattern_values: np.ndarray,
    chances: np.ndarray,
    weights: np.ndarray,
    cases: np.ndarray,
    sums: np.ndarray,
    overlaps: np.ndarray,
) -> None:
    for i in range(len(candidates)):
        for entry in range(indptr[candidates[i]], indptr[candidates[i] + 1]):
            row, value = rows[entry], values[entry]
            pattern = pattern_of_row[row]
            expected = value * weights[row] * chances[pattern]
            spread = expected * (1.0 - chances[pattern])
            sums[i, 0] += weights[row]
            sums[i, 1] += value * cases[row]
            sums[i, 2] += expected
            sums[i, 3] += value * spread
            sums[i, 4] += abs(value - 1.0)
            overlaps[i, 0] += spread
            for other in range(pattern_indptr[pattern], pattern_indptr[pattern + 1]):
                overlaps[i, pattern_columns[other] + 1] += spread * pattern_values[other]
