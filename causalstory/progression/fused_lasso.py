"""The convex fused sparse group lasso, solved by accelerated proximal gradient.

Minimise over W, a row a variable and a column a horizon, the squared error at the observed targets
plus l1 Σ|W| + l2 Σ|W[:, t+1] − W[:, t]| + l3 Σ‖row‖. The proximal step of the three penalties is
exact: fuse each row, soft-threshold it, then shrink it as a group. Zhou, Liu, Narayan and Ye
(2012), "Modeling disease progression via fused sparse group lasso".
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from causalstory.errors import FitError
from causalstory.jit import kernel

__all__ = ["Problem"]


@dataclass(frozen=True, eq=False)
class Problem:
    """Each horizon's cross-products over the subjects observed there, centred for an intercept."""

    grams: np.ndarray
    moments: np.ndarray
    x_means: np.ndarray
    y_means: np.ndarray
    curvature: float

    @classmethod
    def of(cls, x: np.ndarray, y: np.ndarray, intercept: bool) -> "Problem":
        """`y` has NaN where a target is missing."""
        seen = ~np.isnan(y.T)
        shares = intercept * seen / np.maximum(seen.sum(axis=1, keepdims=True), 1)
        x_means, y_means = shares @ x, (shares * np.nan_to_num(y.T)).sum(axis=1)
        blocks = [x[rows] - mean for rows, mean in zip(seen, x_means, strict=True)]
        moments = [block.T @ (y[seen[t], t] - y_means[t]) for t, block in enumerate(blocks)]
        grams = np.array([block.T @ block for block in blocks])
        curvature = 2 * max(np.linalg.eigvalsh(grams).max(), 1e-12)
        return cls(grams, np.array(moments), x_means, y_means, curvature)

    def solve(
        self,
        penalties: Sequence[float] | np.ndarray,
        max_iter: int,
        tolerance: float,
        start: np.ndarray | None = None,
    ) -> np.ndarray:
        """W, once no gradient step moves it by more than `tolerance` of the first step."""
        weights = np.zeros_like(self.moments) if start is None else start.T.copy()
        step, steps = 1 / self.curvature, np.array(penalties, float) / self.curvature
        least = tolerance * 2 * step * np.abs(self.moments).max()
        if not _descend(self.grams, self.moments, step, steps, least, max_iter, weights):
            raise FitError(
                f"The fused lasso did not converge in {max_iter:,} iterations, as happens with "
                "nearly identical predictors and little penalty. Raise --max-iter or the penalties."
            )
        return weights.T

    def intercepts(self, weights: np.ndarray) -> np.ndarray:
        return self.y_means - (self.x_means * weights.T).sum(axis=1)


@kernel
def _fuse(values: np.ndarray, penalty: float, work: np.ndarray) -> None:
    """Total-variation denoising in place.

    As the penalty grows, neighbouring runs drift together and, once met, never part (Friedman,
    Hastie, Höfling and Tibshirani 2007). So merge the first pair to meet, while one does in time.
    """
    totals, sizes, signs = work[0], work[1], work[2]
    runs = len(values)
    for t in range(runs):
        totals[t], sizes[t] = values[t], 1.0
        signs[t] = 0.0 if t == 0 else 1.0 if values[t] >= values[t - 1] else -1.0
    signs[runs] = 0.0
    while True:
        soonest, pair = penalty, -1
        for r in range(runs - 1):
            apart = signs[r + 1] * (totals[r + 1] / sizes[r + 1] - totals[r] / sizes[r])
            left, right = signs[r + 1] - signs[r], signs[r + 2] - signs[r + 1]
            closing = signs[r + 1] * (left / sizes[r] - right / sizes[r + 1])
            if closing > 0 and apart < soonest * closing:
                soonest, pair = apart / closing, r
        if pair < 0:
            break
        totals[pair] += totals[pair + 1]
        sizes[pair] += sizes[pair + 1]
        runs -= 1
        for r in range(pair + 1, runs + 1):
            totals[r], sizes[r], signs[r] = totals[r + 1], sizes[r + 1], signs[r + 1]
    t = 0
    for r in range(runs):
        for _ in range(int(sizes[r])):
            values[t] = (totals[r] + penalty * (signs[r + 1] - signs[r])) / sizes[r]
            t += 1


@kernel
def _descend(
    grams: np.ndarray,
    moments: np.ndarray,
    step: float,
    penalties: np.ndarray,
    tolerance: float,
    max_iter: int,
    weights: np.ndarray,
) -> bool:
    """FISTA on `weights` (horizon by variable), restarting whenever momentum points uphill."""
    horizons, variables = weights.shape
    ahead, pull = weights.copy(), np.zeros((horizons, variables))
    row, work, age = np.zeros(horizons), np.zeros((3, horizons + 1)), 0
    for _ in range(max_iter):
        for t in range(horizons):
            for j in range(variables):
                pull[t, j] = moments[t, j]
            for i in range(variables):
                weight = ahead[t, i]
                if weight != 0:
                    for j in range(variables):
                        pull[t, j] -= grams[t, i, j] * weight
        largest = uphill = 0.0
        for j in range(variables):
            for t in range(horizons):
                row[t] = ahead[t, j] + 2 * step * pull[t, j]
            _fuse(row, penalties[1], work)
            norm = 0.0
            for t in range(horizons):
                row[t] -= min(max(row[t], -penalties[0]), penalties[0])
                norm += row[t] ** 2
            kept = 1 - penalties[2] / np.sqrt(norm) if norm > penalties[2] ** 2 else 0.0
            for t in range(horizons):
                new = kept * row[t]
                largest = max(largest, abs(new - ahead[t, j]))
                uphill += (ahead[t, j] - new) * (new - weights[t, j])
                ahead[t, j] = new + age / (age + 3) * (new - weights[t, j])
                weights[t, j] = new
        if largest <= tolerance:
            return True
        age = 0 if uphill > 0 else age + 1
    return False
