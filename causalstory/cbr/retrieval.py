"""Retrieve: the exact k nearest cases under a distance that is a sum over features.

Most of the distance is the share of the problem's learned questions that a case answers
differently. The rest is a plain, equally weighted distance, which orders the cases that agree
on all that matters. For one problem, each feature's distance depends only on the stored case's
code, so the search is a sum of table look-ups that gives up on a case once it is too far.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from causalstory.cbr.features import Row, Schema, show
from causalstory.cbr.questions import Questions, learn_questions
from causalstory.cbr.scales import Cells, Marks, NumberScale, Scale, learn_marks, open_scale
from causalstory.files.layout import heading_key
from causalstory.jit import kernel

__all__ = [
    "PLAIN_SHARE",
    "Coded",
    "Index",
    "Matches",
    "Metric",
    "encode",
    "learn_metric",
    "vote_weights",
]

PLAIN_SHARE = 0.1

_SOFTENING = 0.005
_SCAN_BLOCK = 256
_ROWS_AT_ONCE = 20_000
_CASES_TO_CALIBRATE = 200
_ALWAYS_CLOSE = 0.15
_BEYOND_THE_LONELIEST = 1.25


@dataclass(frozen=True)
class Metric:
    """The learned distance, and the learned and plain distances past which no case is close."""

    marks: tuple[Marks, ...]
    questions: Questions
    reach: float = 1.0
    plain_reach: float = 1.0


@dataclass(frozen=True, eq=False)
class Matches:
    """The nearest cases, best first. `similarities[case] @ weights` is that case's similarity."""

    positions: np.ndarray
    distances: np.ndarray
    weights: np.ndarray
    similarities: np.ndarray
    plain_distances: np.ndarray


@dataclass(frozen=True, eq=False)
class Coded:
    """One column of the cases: each case's code, and the values that its scale has seen."""

    seen: Cells
    codes: np.ndarray


class Index:
    """The stored cases as codes. Among equally near cases, the one reviewed last comes first."""

    def __init__(self, schema: Schema, metric: Metric, columns: Sequence[Coded]) -> None:
        self._schema = schema
        self._metric = metric
        self._scales = _open_scales(schema, metric.marks)
        for scale, column in zip(self._scales, columns, strict=True):
            scale.store(column.seen)
        self._codes = np.array([column.codes for column in columns], np.int32)
        self.reviewed = np.zeros(self._codes.shape[1], np.int64)
        first_views = np.cumsum([0, *(scale.views.shape[1] for scale in self._scales)])
        asked = np.array(metric.questions.views, int)
        self._spans = list(pairwise(asked.searchsorted(first_views).tolist()))
        self._own_views = asked - first_views[first_views.searchsorted(asked, "right") - 1]
        self._thresholds = np.array(metric.questions.thresholds)

    def __len__(self) -> int:
        return len(self.reviewed)

    def add(self, rows: Sequence[Row]) -> None:
        self._codes = np.hstack([self._codes, _store(self._scales, rows)])
        self.reviewed = np.concatenate([self.reviewed, np.zeros(len(rows), np.int64)])

    def nearest(self, row: Row, k: int, leave_out: int = -1) -> Matches:
        plain = [scale.distances(value) for scale, value in zip(self._scales, row, strict=True)]
        tables, weights = self._weigh(row, plain)
        starts = np.cumsum([0, *map(len, plain[:-1])])
        k = min(k, len(self) - (leave_out >= 0))
        heaviest_first = np.argsort(-weights, kind="stable")
        positions, distances = _scan(
            self._codes, tables, starts, heaviest_first, self.reviewed, k, leave_out
        )
        cells = self._codes[:, positions].T + starts
        # What is not known of the problem does not make it unusual.
        is_known = [value is not None for value in row]
        plain_distances = (np.concatenate(plain)[cells] * is_known).mean(axis=1)
        return Matches(positions, distances, weights, 1 - tables[cells] / weights, plain_distances)

    def _weigh(self, row: Row, plain: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Each feature's weighted distance to each of its codes, end to end, and the weights."""
        views = [scale.view(value) for scale, value in zip(self._scales, row, strict=True)]
        answers, counts = self._metric.questions.ask(np.concatenate(views))
        learned_share = 1 - PLAIN_SHARE if counts.any() else 0.0
        counts *= learned_share / max(counts.sum(), 1)
        weights = np.full(len(plain), (1 - learned_share) / len(plain))
        tables = [distances * weights[0] for distances in plain]
        for feature, (start, stop) in enumerate(self._spans):
            asked = start + counts[start:stop].nonzero()[0]
            if len(asked):
                stored = self._scales[feature].views[:, self._own_views[asked]]
                differs = (stored > self._thresholds[asked]) != answers[asked]
                tables[feature] += differs @ counts[asked]
                weights[feature] += counts[asked].sum()
        return np.concatenate(tables), weights

    def why_not_close(self, row: Row, matches: Matches) -> str | None:
        if all(value is None for value in row):
            return "nothing is known about this one"
        for feature, scale, value in zip(self._schema.features, self._scales, row, strict=True):
            if (
                isinstance(scale, NumberScale)
                and isinstance(value, float)
                and scale.is_far_out(value)
            ):
                seen = f"{show(scale.least)} to {show(scale.most)}"
                return f"{feature.name} is {show(value)}, and the stored cases have {seen}"
        if matches.distances[0] > self._metric.reach:
            return f"the nearest has a similarity of only {1 - matches.distances[0]:.2f}"
        if matches.plain_distances.min() > self._metric.plain_reach:
            return "the nearest agree on what usually decides, but differ in much else"
        return None


def learn_metric(
    schema: Schema, rows: Sequence[Row], solutions: Sequence[str], seed: int
) -> Metric:
    columns = zip(schema.features, zip(*rows, strict=True), strict=True)
    marks = tuple(learn_marks(feature, cells) for feature, cells in columns)
    scales = _open_scales(schema, marks)
    codes = _store(scales, rows)
    views = np.hstack([scale.views[at] for scale, at in zip(scales, codes, strict=True)])
    keys = [heading_key(feature.label) for feature in schema.features]
    names = np.repeat(keys, [scale.views.shape[1] for scale in scales]).tolist()
    metric = Metric(marks, learn_questions(views, names, solutions, seed))
    return _calibrated(metric, schema, rows) if len(rows) > 1 else metric


def encode(schema: Schema, metric: Metric, rows: Sequence[Row]) -> list[Coded]:
    scales = _open_scales(schema, metric.marks)
    codes = _store(scales, rows)
    return [Coded(scale.seen, column) for scale, column in zip(scales, codes, strict=True)]


def vote_weights(distances: np.ndarray) -> np.ndarray:
    """Each neighbour's share of the vote, which falls with its distance."""
    weights = 1 / (distances + _SOFTENING)
    return np.asarray(weights / weights.sum())


def _calibrated(metric: Metric, schema: Schema, rows: Sequence[Row]) -> Metric:
    """A problem is far from all cases if it is lonelier than any of a sample of the cases."""
    index = Index(schema, metric, encode(schema, metric, rows))
    sample = np.unique(np.linspace(0, len(rows) - 1, _CASES_TO_CALIBRATE).astype(int)).tolist()
    found = [index.nearest(rows[position], 1, leave_out=position) for position in sample]
    learned, plain = np.max([(m.distances[0], m.plain_distances[0]) for m in found], axis=0)
    return replace(
        metric,
        reach=max(_ALWAYS_CLOSE, _BEYOND_THE_LONELIEST * float(learned)),
        plain_reach=max(_ALWAYS_CLOSE, _BEYOND_THE_LONELIEST * float(plain)),
    )


def _open_scales(schema: Schema, marks: Sequence[Marks]) -> list[Scale]:
    return [open_scale(*pair) for pair in zip(schema.features, marks, strict=True)]


def _store(scales: Sequence[Scale], rows: Sequence[Row]) -> np.ndarray:
    """Codes by [feature, case], so that a search reads little more than the heaviest features."""
    codes = np.empty((len(scales), len(rows)), np.int32)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        block = slice(start, start + _ROWS_AT_ONCE)
        for feature, cells in enumerate(zip(*rows[block], strict=True)):
            codes[feature, block] = scales[feature].store(cells)
    return codes


@kernel
def _scan(
    codes: np.ndarray,
    tables: np.ndarray,
    starts: np.ndarray,
    heaviest_first: np.ndarray,
    reviewed: np.ndarray,
    k: int,
    leave_out: int,
) -> tuple[np.ndarray, np.ndarray]:
    positions, distances = np.zeros(k, np.int64), np.full(k, np.inf)
    cases, sums = np.empty(_SCAN_BLOCK, np.uint32), np.empty(_SCAN_BLOCK)
    for first in range(0, len(reviewed) if k else 0, _SCAN_BLOCK):
        n_left = min(_SCAN_BLOCK, len(reviewed) - first)
        for at in range(n_left):
            cases[at], sums[at] = first + at, 0.0
        for feature in heaviest_first:
            table = tables[starts[feature] :]
            n_left = _narrow(cases, sums, n_left, codes[feature], table, distances[k - 1])
            if not n_left:
                break
        for at in range(n_left):
            if cases[at] != leave_out:
                _rank(cases[at], sums[at], positions, distances, reviewed)
    return positions, distances


@kernel
def _narrow(
    cases: np.ndarray,
    sums: np.ndarray,
    n_left: int,
    codes: np.ndarray,
    table: np.ndarray,
    furthest: float,
) -> Any:
    """Add one feature's distances, and move the cases that are still near enough to the front.

    It has no branch, and its indices are unsigned, as nearly all of a search's time goes here.
    """
    n_kept = np.uint64(0)
    for at in range(n_left):
        case = cases[at]
        distance = sums[at] + table[np.uint32(codes[case])]
        cases[n_kept], sums[n_kept] = case, distance
        n_kept += np.uint64(distance <= furthest)
    return np.int64(n_kept)


@kernel
def _rank(
    case: int, distance: float, positions: np.ndarray, distances: np.ndarray, reviewed: np.ndarray
) -> None:
    """Put a case in its place among the nearest so far, if it has one."""
    k = place = len(positions)
    while place and (distance, -reviewed[case]) < (
        distances[place - 1],
        -reviewed[positions[place - 1]],
    ):
        if place < k:
            positions[place], distances[place] = positions[place - 1], distances[place - 1]
        place -= 1
    if place < k:
        positions[place], distances[place] = case, distance
