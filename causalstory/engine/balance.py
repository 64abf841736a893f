"""Whether weighting makes two groups comparable: propensity, overlap and covariate balance.

Austin and Stuart (2015), Statistics in Medicine 34:3661-3679, describe these diagnostics.
"""

import itertools
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from causalstory.engine.logistic import fit_logistic

__all__ = [
    "Differences",
    "Overlap",
    "overlap",
    "propensity_log_odds",
    "standardised_differences",
    "weights_to_exposed",
    "weights_to_overlap",
]

# A few stray rows must not hide a gap in a large study; in a small one each row is a real peer.
_MOST_PEERS, _ROWS_FOR_A_PEER = 5, 250
# In log odds: a peer is at least four fifths as likely to be exposed.
_CALIPER = 0.22
# In the units of a column: standard deviations for a measurement.
_MARGIN = 0.1
# A fitted score parts the groups further than the true one does, so it needs more evidence.
_LEVEL_OF_SCORE, _LEVEL_OF_COLUMN = 0.001, 0.02


class Overlap(NamedTuple):
    """How many of the exposed lie beyond the unexposed, and whether that is few enough."""

    without_peers: int
    passed: bool


class Differences(NamedTuple):
    """Each column's standardised difference in means, and its standard error."""

    sizes: np.ndarray
    errors: np.ndarray

    def too_large(self, limit: float) -> np.ndarray:
        """Above the limit by more than chance, of which a small study has plenty."""
        z = special.ndtri(1 - 0.05 / max(len(self.sizes), 1))
        return np.asarray(np.abs(self.sizes) - z * self.errors > limit)


def propensity_log_odds(design: sparse.csr_array, exposed: np.ndarray) -> np.ndarray:
    fit = fit_logistic(design, exposed)
    return np.asarray(fit.intercept + design @ fit.coefficients)


def weights_to_exposed(log_odds: np.ndarray, exposed: np.ndarray) -> np.ndarray:
    """One for the exposed, and for the others their odds of exposure."""
    return np.where(exposed, 1.0, np.exp(log_odds))


def weights_to_overlap(log_odds: np.ndarray, exposed: np.ndarray) -> np.ndarray:
    """Each row's chance of being in the other group, which is never extreme.

    Li, Morgan and Zaslavsky (2018), Journal of the American Statistical Association.
    """
    return np.asarray(special.expit(np.where(exposed, -log_odds, log_odds)))


def overlap(
    log_odds: np.ndarray, columns: sparse.csc_array, exposed: np.ndarray, limit: float
) -> Overlap:
    """Count the exposed beyond the unexposed, in propensity or in the range of any one column.

    In a small study some always are, so it fails only above the limit by more than chance.
    """
    others = np.sort(log_odds[~exposed])
    n_peers = np.clip(len(others) // _ROWS_FOR_A_PEER, 1, _MOST_PEERS)
    by_score = np.count_nonzero(log_odds[exposed] > others[-n_peers] + _CALIPER)
    counts = np.array([by_score, _most_out_of_range(columns, exposed)])
    chances = special.bdtrc(counts - 1, int(exposed.sum()), limit)
    return Overlap(int(counts.max()), bool(all(chances > [_LEVEL_OF_SCORE, _LEVEL_OF_COLUMN])))


def _most_out_of_range(columns: sparse.csc_array, exposed: np.ndarray) -> int:
    """A propensity model is smooth, and so blurs a rule such as "everyone over 70 is treated"."""
    most, (n_others, n_exposed) = 0, np.bincount(exposed).tolist()
    for start, end in itertools.pairwise(columns.indptr):
        values, is_ours = columns.data[start:end], exposed[columns.indices[start:end]]
        ours, theirs = values[is_ours], values[~is_ours]
        theirs = np.append(theirs, 0) if len(theirs) < n_others else theirs
        for side in (1, -1):
            edge = (side * theirs).max() + _MARGIN
            zeros = n_exposed - len(ours) if edge < 0 else 0
            most = max(most, int(np.count_nonzero(side * ours > edge)) + zeros)
    return most


def standardised_differences(
    columns: sparse.csc_array, exposed: np.ndarray, weights: np.ndarray
) -> Differences:
    """On the scale of the unweighted groups, so that only a change in means counts."""
    values = columns.astype(float)
    squares = values.power(2)

    def moments(row_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shares = row_weights / row_weights.sum()
        means = shares @ values
        return means, np.maximum(shares @ squares - means**2, 0)

    spread = np.sqrt((moments(exposed)[1] + moments(~exposed)[1]) / 2)
    spread = np.maximum(spread, 1e-6)
    gaps, variances = np.zeros((2, values.shape[1]))
    for sign, group in ((1, weights * exposed), (-1, weights * ~exposed)):
        means, within = moments(group)
        gaps += sign * means
        variances += within * (group @ group) / group.sum() ** 2
    return Differences(gaps / spread, np.sqrt(variances) / spread)
