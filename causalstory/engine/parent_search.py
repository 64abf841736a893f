"""Greedy equivalence search for one binary variable whose candidates all come before it.

A decomposable score splits by family. When tiers put every candidate before the target, no
operator on that family depends on the rest of the graph, so the forward and backward phases of
FGES (Chickering 2002; Ramsey et al. 2017) become: add the best parent while the score rises, then
remove the worst while it rises. That can run over thousands of candidates at once.

The score is the BIC of a main-effects logistic model. A table score doubles its parameters with
each parent, and stops at about five of them however many there are.

A column's gain is worked out on its own rows, and corrected for its overlap with the model. So
many parents go in or out between two fits of the whole model.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from causalstory.engine.column_gains import (
    PRECISION,
    add_batch,
    losses_of,
    overlaps_of,
    promises_of,
)
from causalstory.engine.compressed_design import Patterns
from causalstory.engine.logistic import (
    Binomials,
    LogisticFit,
    arrays_of,
    slots_of,
)

__all__ = ["MOST_PARENTS", "Parents", "search_parents"]

MOST_PARENTS = 200
# A gain under this share of the penalty is not corrected for overlap, which seldom makes it up.
_WORTH_CORRECTING = 0.15
_FIT_TOLERANCE = 1e-3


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
            if len(slots) == 1:
                gain = effects[0] ** 2 / covariance[slots[0], slots[0]] / 2
            else:
                gain = effects @ np.linalg.solve(covariance[np.ix_(slots, slots)], effects) / 2
            found.append(float(gain - self.penalty * len(slots)))
        return found


def search_parents(
    matrix: sparse.csc_array | sparse.csr_array,
    target: np.ndarray,
    candidates: Sequence[int],
    kept: Sequence[int] = (),
    priors: Mapping[int, float] | None = None,
    weights: np.ndarray | None = None,
    most: int = MOST_PARENTS,
    is_sample: bool = False,
) -> Parents:
    """Choose columns of `matrix` as parents of the 0/1 `target`.

    `kept` columns stay in whatever their score, `priors` are log prior odds of a column's edge,
    and `weights` count each row that many times. If the rows are only a sample that they scale up,
    a gain counts for less by the noise of that sampling.
    """
    search = _Search(matrix, target, weights, is_sample, priors or {}, list(kept))
    free = np.setdiff1d(candidates, kept).astype(np.int64)
    while search.add(free[~np.isin(free, search.columns)], len(kept) + most):
        pass
    while search.remove(len(kept)):
        pass
    return Parents(tuple(search.columns), search.fit, search.penalty)


class _Search:
    def __init__(
        self,
        matrix: sparse.csc_array | sparse.csr_array,
        target: np.ndarray,
        weights: np.ndarray | None,
        is_sample: bool,
        priors: Mapping[int, float],
        kept: list[int],
    ) -> None:
        matrix = matrix.astype(float, copy=False)
        self.matrix, self.by_column = matrix.tocsr(), arrays_of(matrix.tocsc())
        self.weights = np.ones(len(target)) if weights is None else weights.astype(float)
        self.target, self.noise = (
            target.astype(float),
            self.weights * (self.weights - 1) * is_sample,
        )
        self.penalty = float(np.log(self.weights.sum()) / 2)
        self.priors = np.zeros(matrix.shape[1])
        self.priors[list(priors)] = list(priors.values())
        self._refit(kept, None)

    def _refit(self, columns: list[int], start: np.ndarray | None) -> None:
        patterns = Patterns.of(self.matrix, columns)
        totals = patterns.totals(self.weights * self.target), patterns.totals(self.weights)
        rows = Binomials(self.matrix, columns, patterns.examples, *totals)
        self.columns, self.fit = columns, rows.fit(start, tolerance=_FIT_TOLERANCE)
        coefficients = np.zeros(self.matrix.shape[1])
        coefficients[columns] = self.fit.coefficients
        logits = (self.matrix @ coefficients)[patterns.examples] + self.fit.intercept
        chances = special.expit(logits)[patterns.of_row]
        self.state = chances, self.target, self.weights, self.noise

    def add(self, candidates: np.ndarray, most: int) -> bool:
        if len(self.columns) >= most:
            return False
        promises = promises_of(self.by_column, self.state, candidates)
        is_hopeful = promises[:, 0] + self.priors[candidates] > _WORTH_CORRECTING * self.penalty
        candidates, (gains, spreads) = candidates[is_hopeful], promises[is_hopeful].T
        slots = slots_of(self.columns, self.matrix.shape[1])
        overlaps = overlaps_of(
            self.by_column, arrays_of(self.matrix), self.state, candidates, slots
        )
        explained = np.sum(overlaps @ self.fit.covariance * overlaps, axis=1)
        factors = (spreads + PRECISION) / (np.maximum(spreads - explained, 0) + PRECISION)
        scores = gains * factors, factors, self.priors[candidates]
        room = most - len(self.columns)
        added, steps = add_batch(self.by_column, self.state, candidates, scores, self.penalty, room)
        if len(added):
            self._refit([*self.columns, *added.tolist()], np.append(self.fit.parameters, steps))
        return bool(len(added))

    def remove(self, n_kept: int) -> bool:
        """Wald's loss is kept up to date by rank-one steps, and scaled as the column's own gain."""
        parameters, covariance = self.fit.parameters.copy(), self.fit.covariance
        columns, free = np.array(self.columns, dtype=np.int64), slice(n_kept + 1, None)
        gains = losses_of(self.by_column, self.state, columns[n_kept:], parameters[free])
        alone = parameters[free] ** 2 * np.diag(self.fit.information)[free]
        scales, is_in = gains / np.maximum(alone, 1e-12), np.ones(len(parameters), dtype=bool)
        while is_in[free].any():
            with np.errstate(all="ignore"):
                losses = scales * parameters[free] ** 2 / np.diag(covariance)[free]
            losses = np.where(is_in[free], losses + self.priors[columns[n_kept:]], np.inf)
            if losses.min() >= self.penalty:
                break
            worst = n_kept + 1 + int(losses.argmin())
            path = covariance[worst] / covariance[worst, worst]
            parameters -= path * parameters[worst]
            covariance = covariance - np.outer(path, covariance[worst])
            is_in[worst] = False
        if not is_in.all():
            self._refit(columns[is_in[1:]].tolist(), parameters[is_in])
        return not is_in.all()
