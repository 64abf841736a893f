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

from causalstory.engine.compressed_design import Patterns
from causalstory.engine.logistic import (
    PRIOR_SD,
    Binomials,
    Compressed,
    LogisticFit,
    arrays_of,
    slots_of,
)
from causalstory.jit import kernel

__all__ = ["MOST_PARENTS", "Parents", "search_parents"]

MOST_PARENTS = 200
# A gain under this share of the penalty is not corrected for overlap, which seldom makes it up.
_WORTH_CORRECTING = 0.15
# Once a gain is this far below the first of its batch, the model has moved too much to trust it.
_BATCH_RANGE = 40
_FIT_TOLERANCE = 1e-3

_State = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""Each row's chance under the model, its target, its weight, and the w(w - 1) of its sampling."""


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
        gains, spreads = _gains(self.by_column, self.state, candidates, np.zeros(len(candidates)))
        is_hopeful = gains + self.priors[candidates] > _WORTH_CORRECTING * self.penalty
        candidates, gains, spreads = (each[is_hopeful] for each in (candidates, gains, spreads))
        slots = slots_of(self.columns, self.matrix.shape[1])
        overlaps = _overlaps(self.by_column, arrays_of(self.matrix), self.state, candidates, slots)
        unexplained = spreads - np.sum(overlaps @ self.fit.covariance * overlaps, axis=1)
        factors = spreads / (np.maximum(unexplained, 0) + PRIOR_SD**-2)
        hurdles = self.penalty - self.priors[candidates]
        room = most - len(self.columns)
        added, steps = _batch(self.by_column, self.state, candidates, gains, factors, hurdles, room)
        if len(added):
            self._refit([*self.columns, *added.tolist()], np.append(self.fit.parameters, steps))
        return bool(len(added))

    def remove(self, n_kept: int) -> bool:
        """Wald's loss is kept up to date by rank-one steps, and scaled as the column's own gain."""
        parameters, covariance = self.fit.parameters.copy(), self.fit.covariance
        columns, free = np.array(self.columns, dtype=np.int64), slice(n_kept + 1, None)
        gains, _ = _gains(self.by_column, self.state, columns[n_kept:], parameters[free])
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


@kernel
def _gain(
    by_column: Compressed, state: _State, column: int, effect: float
) -> tuple[float, float, float]:
    """A column's gain in log-likelihood, its coefficient and its information, all else held.

    `effect` is its coefficient in the model, which is first taken out.
    """
    (starts, rows, values), (chances, target, weights, noise) = by_column, state
    size = observed = expected = spread = of_cases = of_others = 0.0
    is_binary, factor = True, np.exp(-effect)
    for entry in range(starts[column], starts[column + 1]):
        row, value = rows[entry], values[entry]
        chance = chances[row]
        if effect:
            chance = _moved(chance, factor if value == 1 else np.exp(-effect * value))
        is_binary &= value == 1
        size += weights[row]
        observed += value * weights[row] * target[row]
        expected += value * weights[row] * chance
        spread += value * value * weights[row] * chance * (1 - chance)
        of_cases += noise[row] * target[row]
        of_others += noise[row] * (1 - target[row]) * chance * chance
    if spread < 1e-12:
        return 0.0, 0.0, 0.0
    if not is_binary:
        return (observed - expected) ** 2 / spread / 2, (observed - expected) / spread, spread
    # The score test makes far too much of three cases where 0.01 are expected.
    deviance = 0.0
    for seen, due in ((observed, expected), (size - observed, size - expected)):
        deviance += seen * np.log(seen / due) if seen > 1e-9 else 0.0
    larger = max(observed, expected)
    inflation = 1 + of_cases / max(observed, 1.0) + larger * of_others / expected**2
    step = np.log((observed + 0.1) * (size - expected + 0.1))
    step -= np.log((expected + 0.1) * (size - observed + 0.1))
    return deviance * expected * (1 - expected / size) / spread / inflation, step, spread


@kernel
def _moved(chance: float, odds_ratio: float) -> float:
    return chance * odds_ratio / (1 - chance + chance * odds_ratio)


@kernel
def _gains(
    by_column: Compressed, state: _State, columns: np.ndarray, effects: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    gains, spreads = np.empty(len(columns)), np.empty(len(columns))
    for i in range(len(columns)):
        gains[i], _, spreads[i] = _gain(by_column, state, columns[i], effects[i])
    return gains, spreads


@kernel
def _overlaps(
    by_column: Compressed, by_row: Compressed, state: _State, columns: np.ndarray, slots: np.ndarray
) -> np.ndarray:
    """[column, parameter]: the information that they share."""
    (starts, rows, values), (indptr, indices, data) = by_column, by_row
    chances, _, weights, _ = state
    overlaps = np.zeros((len(columns), max(slots.max(), 0) + 1 if len(slots) else 1))
    for i in range(len(columns)):
        for entry in range(starts[columns[i]], starts[columns[i] + 1]):
            row = rows[entry]
            spread = values[entry] * weights[row] * chances[row] * (1 - chances[row])
            overlaps[i, 0] += spread
            for other in range(indptr[row], indptr[row + 1]):
                if slots[indices[other]] > 0:
                    overlaps[i, slots[indices[other]]] += spread * data[other]
    return overlaps


@kernel
def _batch(
    by_column: Compressed,
    state: _State,
    columns: np.ndarray,
    gains: np.ndarray,
    factors: np.ndarray,
    hurdles: np.ndarray,
    room: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Add the best columns in turn, moving the chances of their rows. A stale gain is looked at
    again only when it comes to the top (Minoux's lazy greedy method)."""
    (starts, rows, values), chances = by_column, state[0]
    margins = gains * factors - hurdles
    added, steps, count = np.empty(len(columns), np.int64), np.empty(len(columns)), 0
    least = margins.max() / _BATCH_RANGE - 5 if len(columns) else 0.0
    while count < min(room, len(columns)) and margins.max() > max(least, 0):
        best = margins.argmax()
        gain, step, _ = _gain(by_column, state, columns[best], 0.0)
        stale, margins[best] = margins[best], gain * factors[best] - hurdles[best]
        if margins[best] < stale and (margins[best] < margins.max() or margins[best] <= 0):
            continue
        added[count], steps[count], margins[best] = columns[best], step, -np.inf
        count += 1
        for entry in range(starts[columns[best]], starts[columns[best] + 1]):
            chances[rows[entry]] = _moved(chances[rows[entry]], np.exp(step * values[entry]))
    return added[:count], steps[:count]
