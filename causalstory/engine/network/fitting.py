"""Estimate each node's distribution from the rows in which it and its parents are recorded.

A table row is shrunk toward the node's base rate, so a combination of parents that never occurs
predicts that rate and not an even split.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from causalstory.engine.graph import DAG
from causalstory.engine.network.nodes import (
    LogisticNode,
    Node,
    TableNode,
    check_table_size,
    label,
)
from causalstory.engine.patterns import EVERY_ROW, distinct_rows
from causalstory.errors import InputError, LimitError, UnknownNameError
from causalstory.files.values import commonest_spellings
from causalstory.wording import quoted

__all__ = ["MAX_NUMERIC_STATES", "MAX_STATES", "columns_by_name", "fit_nodes"]

MAX_STATES = 1000
# A numeric column with more values than this is a measurement, not a set of states.
MAX_NUMERIC_STATES = 20

# Each table row starts with this many imaginary patients, who follow the base rate.
_PRIOR_ROWS = 1.0


@dataclass(frozen=True)
class _Column:
    states: tuple[str, ...]
    codes: np.ndarray  # -1 where missing


def fit_nodes(
    dag: DAG, frame: pd.DataFrame, weights: ArrayLike | None, logistic: Collection[str]
) -> tuple[dict[str, Node], dict[str, float]]:
    """The fitted nodes, and for each the weight of rows it could not use."""
    raw = columns_by_name(frame)
    for name in dag.nodes:
        if name not in raw:
            raise UnknownNameError.among(f"The table has no column {name!r}.", name, raw)
    for name in set(logistic) - set(dag.nodes):
        raise UnknownNameError.among(f"`logistic` names no node: {name!r}.", name, dag.nodes)
    row_weights = _checked_weights(weights, len(frame))
    columns = {name: _encode(name, raw[name]) for name in dag.nodes}
    nodes: dict[str, Node] = {}
    left_out = {}
    for name in dag.nodes:
        family = {member: columns[member] for member in (*dag.parents(name), name)}
        complete = np.logical_and.reduce([column.codes >= 0 for column in family.values()])
        usable = row_weights
        if not complete.all():
            left_out[name] = float(row_weights[~complete].sum())
            usable = row_weights[complete]
            family = {key: _Column(of.states, of.codes[complete]) for key, of in family.items()}
        if not usable.any():
            raise InputError(f"No row records all of {quoted(family)}.")
        nodes[name] = (_fit_logistic if name in logistic else _fit_table)(family, usable)
    return nodes, left_out


def columns_by_name(frame: pd.DataFrame) -> dict[str, pd.Series]:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"The data must be a DataFrame, not a {type(frame).__name__}.")
    for name in frame.columns[frame.columns.duplicated()]:
        raise InputError(f"The table has more than one column named {name!r}.")
    return {str(name): column for name, column in frame.items()}


def _checked_weights(weights: ArrayLike | None, n_rows: int) -> np.ndarray:
    values = np.ones(n_rows) if weights is None else np.asarray(weights)
    usable = values.shape == (n_rows,) and values.dtype.kind in "biuf"
    if not (usable and np.all(np.isfinite(values) & (values >= 0))):
        raise InputError(f"`weights` must be {n_rows:,} numbers, one a row and none negative.")
    return values.astype(float)


def _encode(name: str, column: pd.Series) -> _Column:
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, values = column.cat.codes.to_numpy(), list(column.cat.categories)
    else:
        codes, found = pd.factorize(column, sort=True)
        values = list(found)
        if pd.api.types.is_numeric_dtype(column) and len(values) > MAX_NUMERIC_STATES:
            raise InputError(
                f"{name!r} has {len(values):,} different numbers, and a network needs states. "
                "Cut it into bands, with pandas.qcut for example, or make it categorical."
            )
    if len(values) > MAX_STATES:
        raise LimitError(f"{name!r} has {len(values):,} states; the limit is {MAX_STATES:,}.")
    labels = _labels(values, codes)
    # A flag has both states even if this sample shows only one.
    flags = (pair for pair in (("0", "1"), ("False", "True")) if set(labels) <= set(pair))
    states = next(flags, tuple(dict.fromkeys(labels)))
    recoded = np.array([*map(states.index, labels), -1], dtype=np.int16)
    return _Column(states, recoded[codes])


def _labels(values: Sequence[object], codes: np.ndarray) -> list[str]:
    """Each value's state. Those that differ only in spelling share their commonest one."""
    labels = [label(value) for value in values]
    counts = np.bincount(codes[codes >= 0], minlength=len(labels))
    chosen = commonest_spellings(
        pd.Series(counts).groupby(np.array(labels, object)).sum().to_dict()
    )
    return [chosen[text] for text in labels]


def _fit_table(family: Mapping[str, _Column], weights: np.ndarray) -> TableNode:
    *parents, name = family
    shape = [len(column.states) for column in family.values()]
    check_table_size(name, shape)
    cells = np.ravel_multi_index([column.codes for column in family.values()], shape)
    counts = np.bincount(cells, weights, math.prod(shape)).reshape(shape)
    totals = counts.reshape(-1, shape[-1]).sum(axis=0) + _PRIOR_ROWS / shape[-1]
    base_rate = totals / totals.sum()
    table = (counts + _PRIOR_ROWS * base_rate) / (counts.sum(axis=-1, keepdims=True) + _PRIOR_ROWS)
    return TableNode(name, family[name].states, tuple(parents), table)


def _fit_logistic(family: Mapping[str, _Column], weights: np.ndarray) -> LogisticNode:
    from causalstory.engine.logistic import fit_logistic  # Only this needs Numba.

    *parents, name = family
    outcome, causes = family[name], [family[parent] for parent in parents]
    if len(outcome.states) != 2:
        raise InputError(f"A logistic node has two states, but {name!r} has {len(outcome.states)}.")
    examples, pattern = distinct_rows([(EVERY_ROW, of.codes) for of in causes], len(weights))
    indicators = [
        cause.codes[examples, None] == np.arange(1, len(cause.states)) for cause in causes
    ]
    design = np.hstack([np.empty((len(examples), 0), dtype=bool), *indicators])
    successes, trials = np.bincount(pattern, weights * outcome.codes), np.bincount(pattern, weights)
    fit = fit_logistic(design, successes, trials)
    ends = np.cumsum([block.shape[1] for block in indicators], dtype=int)
    effects = tuple(np.append(0.0, part) for part in np.split(fit.coefficients, ends)[:-1])
    return LogisticNode(name, outcome.states, tuple(parents), fit.intercept, effects)
