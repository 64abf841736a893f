"""Compiled loops: transition matrices with their derivatives, forward–backward, and Viterbi.

exp(Qt) comes from uniformisation: with R = I + Q/λ it is the sum over n of Poisson(n; λt) Rⁿ.
Every term is non-negative, so small probabilities keep their digits and equal rates are no special
case; the powers of R serve every gap that shares Q; and a discrete chain is the case of a single
term. Derivatives run the same sums backwards, at a cost independent of the number of parameters.
"""

import numpy as np

from causalstory.jit import kernel

__all__ = ["forward_backward", "propagate", "viterbi"]

_LARGEST_POISSON_MEAN = 4.0
_MOST_TERMS = 64
_MOST_HALVINGS = 64


@kernel
def _add_product(out: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    for i in range(len(out)):
        for m in range(len(out)):
            for j in range(len(out)):
                out[i, j] += left[i, m] * right[m, j]


@kernel
def _add_multiple(out: np.ndarray, factor: float, matrix: np.ndarray) -> None:
    for i in range(len(out)):
        for j in range(len(out)):
            out[i, j] += factor * matrix[i, j]


@kernel
def _add_series(out: np.ndarray, weights: np.ndarray, terms: np.ndarray, span: range) -> None:
    """Add `weights[n] * terms[n]` to `out`, for matrices laid flat."""
    for n in span:
        for cell in range(len(out)):
            out[cell] += weights[n] * terms[n, cell]


@kernel
def _spread_series(out: np.ndarray, weights: np.ndarray, pull: np.ndarray, span: range) -> None:
    """The reverse of `_add_series`: add `weights[n] * pull` to `out[n]`."""
    for n in span:
        for cell in range(len(pull)):
            out[n, cell] += weights[n] * pull[cell]


@kernel
def _series(mean: float, discrete: bool, size: int, weights: np.ndarray) -> tuple[int, int, int]:
    """Weigh the powers of R: the first and last that count, and how often to square their sum."""
    if discrete:
        weights[int(mean)] = 1.0
        return int(mean), int(mean), 0
    halvings = last = 0
    while mean > _LARGEST_POISSON_MEAN and halvings < _MOST_HALVINGS:
        mean /= 2
        halvings += 1
    weights[0] = np.exp(-mean)
    while last < _MOST_TERMS and (last <= size or weights[last] > 1e-17):
        last += 1
        weights[last] = weights[last - 1] * mean / last
    return 0, last, halvings


@kernel
def propagate(
    generators: np.ndarray,
    bounds: np.ndarray,
    gaps: np.ndarray,
    discrete: bool,
    slopes: np.ndarray,
    out: np.ndarray,
) -> None:
    """Generator g rules `gaps[bounds[g]:bounds[g + 1]]`; add each gap's matrix P to `out`.

    If `slopes` holds a function's derivatives by each P, add those by each generator instead.
    """
    size = generators.shape[1]
    terms = _MOST_TERMS + 1
    for gap in gaps:
        terms = max(terms, int(gap) + 1) if discrete else terms
    weights = np.zeros(terms)
    powers, pulls = np.zeros((terms, size, size)), np.zeros((terms, size, size))
    squares = np.zeros((_MOST_HALVINGS + 1, size, size))
    square_pulls = np.zeros((_MOST_HALVINGS + 1, size, size))
    # The sums over the terms take most of the time, and run faster on flat views.
    flat_powers, flat_pulls = powers.reshape(terms, -1), pulls.reshape(terms, -1)
    flat_sum, flat_pull = squares[0].reshape(-1), square_pulls[0].reshape(-1)
    for group in range(len(generators)):
        rate = 1.0 if discrete else 1e-100
        for state in range(size):
            rate = max(rate, -generators[group, state, state])
            powers[0, state, state] = 1.0
        jump, known = powers[1], 1
        jump.fill(0.0)
        _add_multiple(jump, 1.0, powers[0])
        _add_multiple(jump, 1 / rate, generators[group])
        for i in range(bounds[group], bounds[group + 1]):
            first, last, halvings = _series(rate * gaps[i], discrete, size, weights)
            while known < last:
                known += 1
                powers[known].fill(0.0)
                _add_product(powers[known], powers[known - 1], jump)
            for level in range(halvings + 1):
                squares[level].fill(0.0)
                square_pulls[level].fill(0.0)
            if halvings or not len(slopes):
                _add_series(flat_sum, weights, flat_powers, range(first, last + 1))
            for level in range(halvings):
                _add_product(squares[level + 1], squares[level], squares[level])
            if not len(slopes):
                _add_multiple(out[i], 1.0, squares[halvings])
                continue
            _add_multiple(square_pulls[halvings], 1 / rate, slopes[i])
            for level in range(halvings - 1, -1, -1):
                _add_product(square_pulls[level], square_pulls[level + 1], squares[level].T)
                _add_product(square_pulls[level], squares[level].T, square_pulls[level + 1])
            _spread_series(flat_pulls, weights, flat_pull, range(first, last + 1))
        for n in range(known if len(slopes) else 0, 0, -1):
            _add_product(out[group], powers[n - 1].T, pulls[n])
            _add_product(pulls[n - 1], pulls[n], jump.T)
            pulls[n].fill(0.0)


@kernel
def forward_backward(
    initial: np.ndarray,
    matrices: np.ndarray,
    links: np.ndarray,
    emissions: np.ndarray,
    slopes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each row: its likelihood and its state given the past, and its state given everything.

    `matrices[links[row]]` leads to a row from the one before; a subject's first row has link -1.
    The log likelihood's derivatives by each matrix are added to `slopes`.
    """
    rows, size = emissions.shape
    scales, ahead, belief = np.zeros(rows), np.zeros((rows, size)), np.zeros((rows, size))
    for row in range(rows):
        for j in range(size):
            if links[row] < 0:
                ahead[row, j] = initial[j]
            else:
                for i in range(size):
                    ahead[row, j] += belief[row - 1, i] * matrices[links[row], i, j]
            scales[row] += ahead[row, j] * emissions[row, j]
        for j in range(size):
            belief[row, j] = ahead[row, j] * emissions[row, j] / scales[row]
    future, onward = np.ones(size), np.ones(size)
    for row in range(rows - 1, -1, -1):
        for j in range(size):
            belief[row, j] *= future[j]
            onward[j] = future[j] * emissions[row, j] / scales[row]
        future.fill(1.0 if links[row] < 0 else 0.0)
        for i in range(size if links[row] >= 0 else 0):
            for j in range(size):
                future[i] += matrices[links[row], i, j] * onward[j]
                slopes[links[row], i, j] += belief[row - 1, i] * onward[j]
    return scales, ahead, belief


@kernel
def viterbi(
    initial: np.ndarray, matrices: np.ndarray, links: np.ndarray, emissions: np.ndarray
) -> np.ndarray:
    """The most probable states, from the logarithms of what `forward_backward` takes."""
    rows, size = emissions.shape
    best, origin = np.zeros((rows, size)), np.zeros((rows, size), np.int64)
    for row in range(rows):
        for j in range(size):
            top = initial[j] if links[row] < 0 else -np.inf
            for i in range(size if links[row] >= 0 else 0):
                score = best[row - 1, i] + matrices[links[row], i, j]
                if score > top:
                    top, origin[row, j] = score, i
            best[row, j] = top + emissions[row, j]
    path = np.zeros(rows, np.int64)
    for row in range(rows - 1, -1, -1):
        if row + 1 < rows and links[row + 1] >= 0:
            path[row] = origin[row + 1, path[row + 1]]
        else:
            for j in range(size):
                if best[row, j] > best[row, path[row]]:
                    path[row] = j
    return path
