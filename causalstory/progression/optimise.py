"""Maximum likelihood from an analytic gradient, and intervals that admit what is not identified."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit, ndtri

from causalstory.errors import FitError

__all__ = [
    "Likelihood",
    "Optimum",
    "best_of",
    "climbs",
    "covariance",
    "intervals",
    "maximise",
    "share_intervals",
]

Likelihood = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""Parameters, each of the order of one, to the log likelihood and its gradient."""

_WIDEST_ERROR = 3.0
"""On a log scale, past this standard error the ends of an interval differ 100,000-fold."""

_LEAST_CURVATURE = 1e-7
_DIFFERENCE = 1e-4
_Z = ndtri(0.975)
_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Optimum:
    parameters: np.ndarray
    log_likelihood: float
    converged: bool
    is_cut_short: bool = False


def maximise(
    likelihood: Likelihood, start: np.ndarray, max_iter: int, tolerance: float = 1e-13
) -> Optimum:
    """Climb until a step gains less than `tolerance`, as a share of the log likelihood."""

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        with np.errstate(all="ignore"):
            value, gradient = likelihood(parameters)
        # A trial step that underflows is merely a bad step, from which the search backs off.
        usable = np.isfinite(value) and np.isfinite(gradient).all()
        return (-value, -gradient) if usable else (1e12, np.zeros_like(parameters))

    options = {"maxiter": max_iter, "maxfun": 3 * max_iter + 20, "maxcor": 30, "ftol": tolerance}
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
    level = np.abs(found.jac).max() < 1e-5 * max(abs(found.fun), 1000)
    return Optimum(found.x, -float(found.fun), bool(level and found.fun < 1e12), found.status == 1)


def climbs(
    likelihood: Likelihood, starts: Sequence[np.ndarray], max_iter: int, what: str
) -> list[Optimum]:
    """`maximise` from each start, saying how far the work has got."""
    optima = []
    for number, start in enumerate(starts, 1):
        _log.info("Fitting %s, start %d of %d", what, number, len(starts))
        optima.append(maximise(likelihood, start, max_iter))
    return optima


def best_of(optima: Iterable[Optimum], what: str, advice: str) -> Optimum:
    """The highest of the searches that converged."""
    converged = [optimum for optimum in optima if optimum.converged]
    if not converged:
        raise FitError(
            f"{what} did not converge: the likelihood was still rising when the search stopped. "
            f"Allow more iterations (--max-iter), or {advice}."
        )
    return max(converged, key=lambda optimum: optimum.log_likelihood)


def covariance(likelihood: Likelihood, parameters: np.ndarray) -> np.ndarray:
    """The inverse of the observed information, vast along any direction that is flat."""
    _log.info("Working out the intervals")
    steps = _DIFFERENCE * np.eye(len(parameters))
    slopes = np.array(
        [likelihood(parameters - h)[1] - likelihood(parameters + h)[1] for h in steps]
    )
    curvatures, directions = np.linalg.eigh((slopes + slopes.T) / (4 * _DIFFERENCE))
    return (directions / np.maximum(curvatures, _LEAST_CURVATURE)) @ directions.T


def intervals(estimates: np.ndarray, jacobian: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Rows of estimate, lower and upper (95%, delta method); no ends where not identified."""
    errors = np.sqrt(np.abs(np.einsum("ij,jk,ik->i", jacobian, covariance, jacobian)))
    margins = np.where(errors < _WIDEST_ERROR, _Z * errors, np.nan)
    return np.column_stack([estimates, estimates - margins, estimates + margins])


def share_intervals(
    shares: np.ndarray, log_jacobian: np.ndarray, covariance: np.ndarray
) -> np.ndarray:
    """`intervals` for probabilities, on the logit scale, from their logarithms' derivatives."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return expit(intervals(logit(shares), log_jacobian / (1 - shares[:, None]), covariance))
