"""The empirical Bayes geometric mean (EBGM) of an observed-to-expected ratio.

Counts are Poisson, and their true ratios follow a mixture of two gamma distributions that is
fitted to all the counts at once. DuMouchel (1999), The American Statistician.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import optimize, special
from scipy.optimize import elementwise

__all__ = ["GammaPoisson"]

_FEWEST_COUNTS = 100
# Expected counts this close on the log scale are pooled, as in DuMouchel and Pregibon (2001).
_POOLING = 0.02
_GRID = 0.01


@dataclass(frozen=True)
class GammaPoisson:
    """The prior. Its defaults are DuMouchel's starting values."""

    shapes: tuple[float, float] = (0.2, 2.0)
    rates: tuple[float, float] = (0.1, 4.0)
    first_share: float = 1 / 3

    @classmethod
    def fit(cls, observed: np.ndarray, expected: np.ndarray) -> "GammaPoisson":
        """Maximum likelihood from the counts of one or more. Too few leave the defaults."""
        if len(observed) < _FEWEST_COUNTS:
            return cls()
        n, mean, places = _pooled(observed, np.rint(np.log(expected) / _POOLING), _POOLING)
        weights = np.bincount(places) / len(observed)

        def prior(free: np.ndarray) -> "GammaPoisson":
            a, b, c, d = np.exp(free[:4]).tolist()
            return cls((a, b), (c, d), float(special.expit(free[4])))

        def loss(free: np.ndarray) -> float:
            seen, unseen = (np.logaddexp(*prior(free)._log_joint(k, mean)) for k in (n, 0 * n))
            return float(weights @ (np.log(-np.expm1(unseen)) - seen))

        starts = np.log([[0.2, 2, 0.1, 4, 0.5], [0.1, 10, 0.1, 10, 0.25]])
        fits = (optimize.minimize(loss, start, bounds=[(-7, 7)] * 5) for start in starts)
        return prior(min(fits, key=lambda fit: fit.fun).x)

    def posterior(self, observed: ArrayLike, expected: ArrayLike) -> tuple[np.ndarray, ...]:
        """EBGM, and the 5th and 95th percentiles that are known as EB05 and EB95."""
        n, mean = np.asarray(observed, dtype=float), np.asarray(expected, dtype=float)
        shares, shapes, rates = self._mixture(n, mean)
        centre = np.exp(np.sum(shares * (special.digamma(shapes) - np.log(rates)), axis=0))
        # A percentile takes a search, so it is read off a fine grid of the expected count.
        below, beyond = np.divmod(np.log(np.maximum(mean, 1e-300)) / _GRID, 1)
        *grid, places = _pooled(np.tile(n, 2), np.concatenate([below, below + 1]), _GRID)
        mixture = self._mixture(*grid)
        ends = (_log_quantile(level, *mixture)[places].reshape(2, -1) for level in (0.05, 0.95))
        return centre, *(np.exp(low + beyond * (high - low)) for low, high in ends)

    def _mixture(self, n: np.ndarray, mean: np.ndarray) -> tuple[np.ndarray, ...]:
        """The posterior's shares, shapes and rates, as [component, count]."""
        shares = special.softmax(self._log_joint(n, mean), axis=0)
        return shares, np.add.outer(self.shapes, n), np.add.outer(self.rates, mean)

    def _log_joint(self, n: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """[component, count]: its share times the negative binomial chance of the count."""
        shape, rate = np.array(self.shapes)[:, None], np.array(self.rates)[:, None]
        ways = special.gammaln(shape + n) - special.gammaln(shape) - special.gammaln(n + 1)
        chance = special.xlogy(n, mean / (rate + mean)) - shape * np.log1p(mean / rate)
        return np.asarray(np.log([[self.first_share], [1 - self.first_share]]) + ways + chance)


def _pooled(counts: np.ndarray, steps: np.ndarray, step: float) -> tuple[np.ndarray, ...]:
    """The distinct pairs of a count and of steps of log expected, and each pair's place there."""
    places, keys = pd.factorize(counts.astype(np.int64) * 2**20 + (steps.astype(np.int64) + 2**19))
    return (keys >> 20).astype(float), np.exp(((keys & (2**20 - 1)) - 2**19) * step), places


def _log_quantile(
    level: float, shares: np.ndarray, shapes: np.ndarray, rates: np.ndarray
) -> np.ndarray:
    """It lies between the two components' own."""
    own = np.log(np.maximum(special.gammaincinv(shapes, level) / rates, 1e-300))

    def excess(point: np.ndarray, share: np.ndarray, *gammas: np.ndarray) -> np.ndarray:
        first, second = (
            special.gammainc(a, b * np.exp(point)) for a, b in (gammas[:2], gammas[2:])
        )
        return np.asarray(share * first + (1 - share) * second - level)

    bracket = own.min(axis=0) - 1e-6, own.max(axis=0) + 1e-6
    gammas = shapes[0], rates[0], shapes[1], rates[1]
    found = elementwise.find_root(
        excess, bracket, args=(shares[0], *gammas), tolerances={"xatol": 1e-7}
    )
    return np.asarray(np.where(found.success, found.x, bracket[0]))
