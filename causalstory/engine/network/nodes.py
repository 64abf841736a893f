"""A node's distribution given its parents: a full table, or a logistic model that stays small."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.special import expit

from causalstory.errors import LimitError, UnknownNameError
from causalstory.files.values import label_key, level_keys
from causalstory.wording import quoted

__all__ = ["MAX_TABLE_CELLS", "LogisticNode", "Node", "TableNode", "check_table_size", "label"]

# A binary node with 19 binary parents.
MAX_TABLE_CELLS = 2**20

_MOST_STATES_NAMED = 30
_SAME_STATE = {"1": "true", "true": "1", "0": "false", "false": "0"}


def label(value: object) -> str:
    """A cell as the name of a state. One missing value turns 1 into 1.0, which is still "1"."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def check_table_size(name: str, shape: Sequence[int]) -> None:
    if (cells := math.prod(shape)) > MAX_TABLE_CELLS:
        raise LimitError(
            f"The table of {name!r} given its {len(shape) - 1} parents would have {cells:,} "
            f"cells, and the limit is {MAX_TABLE_CELLS:,}. Give it fewer parents. A binary node "
            "fitted as `logistic` can be queried, though not exported, with any number."
        )


@dataclass(frozen=True, eq=False)
class _Variable:
    name: str
    states: tuple[str, ...]
    parents: tuple[str, ...]

    def index(self, value: object) -> int:
        """The position of a state. Failing an exact match, any spelling serves and True is 1."""
        wanted = label(value)
        if wanted in self.states:
            return self.states.index(wanted)
        keys = (label_key(wanted), _SAME_STATE.get(label_key(wanted)))
        own = level_keys(self.states)
        matches = [index for index, state in enumerate(self.states) if own[state] in keys]
        if len(matches) == 1:
            return matches[0]
        states = quoted(self.states, most=_MOST_STATES_NAMED)
        raise UnknownNameError(f"{self.name!r} has no state {wanted!r}. Its states: {states}.")


@dataclass(frozen=True, eq=False)
class TableNode(_Variable):
    """`table` has an axis for each parent, then one for the node's own states."""

    table: np.ndarray

    def __post_init__(self) -> None:
        self.table.setflags(write=False)

    def probabilities(self, parent_codes: Sequence[np.ndarray]) -> np.ndarray:
        """The distribution over states (last axis) for each row of parents' states."""
        return self.table[tuple(parent_codes)]


@dataclass(frozen=True, eq=False)
class LogisticNode(_Variable):
    """The log odds of the second state are `intercept` plus `effects[parent][its state]`."""

    intercept: float
    effects: tuple[np.ndarray, ...]

    @property
    def table(self) -> np.ndarray:
        check_table_size(self.name, [*map(len, self.effects), 2])
        return _both_states(reduce(np.add.outer, self.effects, np.asarray(self.intercept)))

    def probabilities(self, parent_codes: Sequence[np.ndarray]) -> np.ndarray:
        """The distribution over states (last axis) for each row of parents' states."""
        terms = (effect[codes] for effect, codes in zip(self.effects, parent_codes, strict=True))
        return _both_states(sum(terms, np.asarray(self.intercept)))


def _both_states(log_odds: np.ndarray) -> np.ndarray:
    return np.stack([expit(-log_odds), expit(log_odds)], axis=-1)


Node = TableNode | LogisticNode
