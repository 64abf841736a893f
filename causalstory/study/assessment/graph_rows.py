"""The rows from which a graph is learnt: all that are compared or, if many, a balanced sample."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from causalstory.engine.balanced_sample import balanced_sample
from causalstory.engine.patterns import EVERY_ROW, distinct_rows
from causalstory.grounding.causes import Parent
from causalstory.grounding.variables import Variable, mask_of
from causalstory.rowsets import RowSet
from causalstory.study.assessment.neighbourhood import Neighbourhood

__all__ = ["MOST_ROWS", "CoreTable", "GraphRows", "Sampling"]

MOST_ROWS = 100_000
# About the most rows that a sample keeps of each kind. It keeps at least half as many.
_OF_ALL, _OF_EXPOSED_CASES, _OF_A_HUB, _OF_A_NODE = 10_000, 5000, 6000, 1200
_RISK_SCORE_STEP = 0.5


@dataclass(frozen=True)
class Sampling:
    """What the page says of a sample."""

    n_rows: int
    has_every_exposed_case: bool


@dataclass(frozen=True, eq=False)
class CoreTable:
    """The core's distinct rows. Each occurs `counts` times, and each time stands for `weights`."""

    states: pd.DataFrame
    risk_scores: Mapping[str, np.ndarray]
    counts: np.ndarray
    weights: np.ndarray

    @property
    def totals(self) -> np.ndarray:
        return np.asarray(self.counts * self.weights)


class GraphRows:
    """Sorted rows, each standing for as many as its weight."""

    def __init__(
        self, near: Neighbourhood, rows: np.ndarray, weights: np.ndarray | None = None
    ) -> None:
        self._near, self._set, self.is_sample = near, RowSet(rows, near.n_rows), weights is not None
        self.weights = np.ones(len(rows), dtype=np.int64) if weights is None else weights

    @classmethod
    def every(cls, near: Neighbourhood) -> "GraphRows":
        return cls(near, np.arange(near.n_rows) if near.among is None else near.among)

    @classmethod
    def enough(
        cls, near: Neighbourhood, nodes: Iterable[str], seed: int, scale: int = 1
    ) -> "GraphRows":
        """With rows of each of these nodes, among the cases and otherwise."""
        if near.n_compared <= MOST_ROWS:
            return cls.every(near)
        groups = ((rows, most * scale) for rows, most in _groups(near, nodes))
        return cls(near, *balanced_sample(near.n_rows, groups, seed))

    def sampling(self) -> Sampling | None:
        if not self.is_sample:
            return None
        both = self.states([self._near.drug, self._near.event]).eq("yes").all(axis=1)
        return Sampling(len(self.weights), bool((self.weights[both] == 1).all()))

    def states(self, names: Iterable[str]) -> pd.DataFrame:
        return pd.DataFrame({name: self._states(self._near.variables[name]) for name in names})

    def core_table(self) -> CoreTable:
        states, families = self.states(self._near.core), self._near.outer_parents.items()
        scores = {name: self._risk_score(parents) for name, parents in families if parents}
        columns = [column.cat.codes.to_numpy() for _, column in states.items()]
        columns += [score - score.min() for score in scores.values()]
        examples, pattern = distinct_rows(((EVERY_ROW, c) for c in columns), len(states))
        # In an order of their own, so that a seed draws the same resamples however the rows lie.
        order = np.lexsort([column[examples] for column in columns])
        examples = examples[order]
        return CoreTable(
            states.iloc[examples].reset_index(drop=True),
            {name: score[examples] * _RISK_SCORE_STEP for name, score in scores.items()},
            np.bincount(pattern)[order],
            self.weights[examples],
        )

    def _states(self, variable: Variable) -> pd.Categorical:
        if variable.states is not None:
            return variable.states[self._set.rows]
        present = mask_of(self._set.places(variable.rows), len(self.weights))
        return pd.Categorical.from_codes(present.view(np.int8), ["no", "yes"])

    def _risk_score(self, parents: Mapping[Variable, Parent]) -> np.ndarray:
        """The parents' summed log odds, in whole steps so that rows still repeat."""
        total = np.zeros(len(self.weights))
        for variable, parent in parents.items():
            for column, effect in zip(variable.columns, parent.effects, strict=True):
                rows, values = column.rows, column.values
                places = self._set.places(rows)
                own = 1 if values is None else values[rows.searchsorted(self._set.rows[places])]
                total[places] += effect * own
        return np.rint(total / _RISK_SCORE_STEP).astype(np.int64)


def _groups(near: Neighbourhood, nodes: Iterable[str]) -> Iterator[tuple[np.ndarray | None, int]]:
    compared = None if near.among is None else RowSet(near.among, near.n_rows)

    def rows_of(name: str) -> np.ndarray:
        rows = near.variables[name].rows
        return rows if compared is None else compared & rows

    cases, hubs = RowSet(rows_of(near.event), near.n_rows), {near.drug, *near.logistic}
    yield near.among, _OF_ALL
    for name in nodes:
        if near.variables[name].is_binary:
            yield (rows := rows_of(name)), _OF_A_HUB if name in hubs else _OF_A_NODE
            yield cases & rows, _OF_EXPOSED_CASES if name == near.drug else _OF_A_NODE
