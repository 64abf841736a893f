"""Scores for categorical data, in which each family has a full probability table.

Heckerman, Geiger and Chickering (1995), Learning Bayesian networks.
"""

import copy
import math
from abc import ABC, abstractmethod
from typing import Self

import numpy as np

from causalstory.engine.dataset import Dataset
from causalstory.engine.scores.counting import FamilyCounter
from causalstory.engine.scores.protocol import check_positive
from causalstory.errors import InputError
from causalstory.jit import kernel

__all__ = ["BDeu", "DiscreteBIC"]


class _TableScore(ABC):
    """A table's fit, less the cost of its size."""

    def __init__(self, data: Dataset, prior_rows: float) -> None:
        if not data.is_discrete:
            raise InputError(
                f"{type(self).__name__} needs categorical columns, but "
                f"{data.names[data.levels.argmin()]!r} is continuous."
            )
        self.names, self.data = data.names, data
        self._prior_rows = prior_rows
        self._counter = FamilyCounter(data)
        self._design_effects: np.ndarray | None = None

    def weighted(self, weights: np.ndarray, design_effects: np.ndarray | None = None) -> Self:
        """The score with each row taken a whole number of times, at little further cost.

        If the weights scale up a sample, an edge's gain in fit is divided by its design effect.
        """
        other = copy.copy(self)
        other._counter, other._design_effects = self._counter.weighted(weights), design_effects
        return other

    def local(self, node: int, parents: tuple[int, ...]) -> float:
        strata = self._strata(parents)
        fit = _fit(self._counter.table(node, parents), self._prior_rows / strata)
        return fit - float(self._cost(node, len(parents), strata))

    def gains(self, node: int, parents: tuple[int, ...], candidates: np.ndarray) -> np.ndarray:
        strata = self._strata(parents)
        tables = self._counter.tables(node, parents)
        fits = _fit_gains(*tables, self._counter.first, candidates, self._prior_rows / strata)
        if self._design_effects is not None:
            fits /= self._design_effects[node, candidates]
        cost = self._cost(node, len(parents) + 1, strata * self.data.levels[candidates])
        return fits - cost + self._cost(node, len(parents), strata)

    def _strata(self, parents: tuple[int, ...]) -> float:
        return math.prod((float(self.data.levels[parent]) for parent in parents), start=1.0)

    @abstractmethod
    def _cost(
        self, node: int, n_parents: int, strata: float | np.ndarray
    ) -> float | np.ndarray: ...


class DiscreteBIC(_TableScore):
    """The log-likelihood, less penalty * log(rows) / 2 for each free probability."""

    def __init__(self, data: Dataset, penalty: float = 1.0) -> None:
        super().__init__(data, prior_rows=0.0)
        self.penalty = check_positive(penalty, "penalty")

    def on(self, data: Dataset) -> Self:
        return type(self)(data, self.penalty)

    def __str__(self) -> str:
        return f"BIC for probability tables, with penalty {self.penalty:g}"

    def _cost(self, node: int, n_parents: int, strata: float | np.ndarray) -> float | np.ndarray:
        free = strata * (self.data.levels[node] - 1)
        return free * self.penalty * math.log(self._counter.n_rows) / 2


class BDeu(_TableScore):
    """The log marginal likelihood, with `prior_rows` imaginary rows spread over each table.

    A priori every edge is equally likely and a node expects one parent, so an edge must be the
    stronger the more variables there are.
    """

    def __init__(self, data: Dataset, prior_rows: float = 1.0) -> None:
        super().__init__(data, check_positive(prior_rows, "prior_rows"))

    def on(self, data: Dataset) -> Self:
        return type(self)(data, self._prior_rows)

    def __str__(self) -> str:
        return f"BDeu, with a prior sample size of {self._prior_rows:g}"

    def _cost(self, node: int, n_parents: int, strata: float | np.ndarray) -> float:
        return n_parents * math.log(max(len(self.names) - 2, 1))


@kernel
def _fit(table: np.ndarray, prior: float) -> float:
    """The Dirichlet marginal of [stratum, state] counts; without a prior, their likelihood."""
    cell_prior = prior / table.shape[1]
    empty_cell, empty_stratum = math.lgamma(cell_prior), math.lgamma(prior)
    fit = 0.0
    for stratum in range(table.shape[0]):
        total = 0.0
        for state in range(table.shape[1]):
            count = table[stratum, state]
            total += count
            if count:
                fit += (
                    math.lgamma(count + cell_prior) - empty_cell
                    if prior
                    else count * math.log(count)
                )
        if total:
            fit -= math.lgamma(total + prior) - empty_stratum if prior else total * math.log(total)
    return fit


@kernel
def _fit_gains(
    table: np.ndarray, by_slot: np.ndarray, first: np.ndarray, candidates: np.ndarray, prior: float
) -> np.ndarray:
    """The change in `_fit` when each candidate splits the strata, on the rows that have it."""
    strata, states = table.shape
    whole_fit = _fit(table, prior)
    gains, unsplit = np.empty(len(candidates)), np.empty((strata, states))
    for index, candidate in enumerate(candidates):
        slot, levels = first[candidate], first[candidate + 1] - first[candidate]
        split = np.empty((strata * levels, states))
        missing = 0
        for stratum in range(strata):
            for state in range(states):
                missing += by_slot[stratum, state, slot]
                rest = table[stratum, state] - by_slot[stratum, state, slot]
                unsplit[stratum, state] = rest
                for level in range(1, levels):
                    split[stratum * levels + level, state] = by_slot[stratum, state, slot + level]
                    rest -= by_slot[stratum, state, slot + level]
                split[stratum * levels, state] = rest
        gains[index] = _fit(split, prior / levels) - (
            _fit(unsplit, prior) if missing else whole_fit
        )
    return gains
