"""Case-cohort samples: the cases of an event, and few enough of the other rows to fit quickly.

A row stands for as many as the inverse of its chance of being drawn (Horvitz and Thompson 1952).
Draws depend on nothing but the rows, so an estimate needs no seed.

>>> len(draw(np.arange(1000), 10)), len(draw(np.arange(7), 10))
(10, 7)

Prentice (1986), Biometrika, describes the design.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from causalstory.rowsets import NO_ROWS, RowSet, union

__all__ = ["Contrast", "Group", "Quota", "Sample", "Subcohort", "draw", "stratified_sample"]


@dataclass(frozen=True, eq=False)
class Subcohort:
    """`rows` stand for `size` rows, and are all of them unless they were too many."""

    size: int
    rows: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, most: int | None) -> "Subcohort":
        return cls(len(rows), rows if most is None else draw(rows, most, salt=len(rows)))


class Group(NamedTuple):
    """Some rows less those of them that are `left_out`, with every case among the rest."""

    members: Subcohort
    cases: np.ndarray
    left_out: np.ndarray = NO_ROWS

    @property
    def size(self) -> int:
        return self.members.size - len(self.left_out)


class Contrast(NamedTuple):
    """Who is compared. With no `others`, they are all the rows in none of the sets `apart`.

    The first of those sets is the exposed, and `terms` are as `RowSet.places` takes them.
    """

    exposed: Group
    others: Group | None
    apart: tuple[np.ndarray, ...] = ()
    terms: tuple[int, ...] = ()


class Sample(NamedTuple):
    """Sorted rows with their covariates and outcomes. Without `weights`, each counts once."""

    rows: np.ndarray
    covariates: sparse.csr_array | sparse.csc_array
    outcome: np.ndarray
    weights: np.ndarray | None = None


class Quota(NamedTuple):
    """How many of a set of rows to draw: `per_case` for each of its cases, within two limits.

    Of its cases, `most` are drawn.
    """

    fewest: int
    per_case: int
    most: int

    def size(self, n_cases: int) -> int:
        return min(max(self.per_case * n_cases, self.fewest), self.most)


def draw(rows: np.ndarray, size: int, salt: int = 0) -> np.ndarray:
    """At most `size` of these rows, each as likely as any other."""
    return rows if len(rows) <= size else rows[_places(len(rows), size, salt)]


def stratified_sample(
    cases: RowSet,
    n_rows: int,
    strata: Sequence[tuple[int, np.ndarray]],
    covariates: Callable[[np.ndarray], sparse.csr_array],
    quotas: tuple[Quota, Quota],
) -> Sample:
    """The first quota is drawn from all rows, and the second from each of the `strata`.

    A stratum is a column of the covariates, and the rows where it is 1. So a rare covariate has
    rows enough to measure its effect, which a plain sample would not give it.
    """
    overall, of_stratum = quotas
    n_drawn = min(overall.size(len(cases.rows)), n_rows)
    others, drawn_cases = [_places(n_rows, n_drawn, 0)], [draw(cases.rows, overall.most)]
    everywhere = [n_drawn / n_rows, len(drawn_cases[0]) / max(len(cases.rows), 1)]
    shares = {}
    for column, rows in strata:
        own = cases & rows
        others.append(draw(rows, of_stratum.size(len(own)), salt=column + 1))
        drawn_cases.append(draw(own, of_stratum.most, salt=column + 1))
        shares[column] = len(others[-1]) / len(rows), len(drawn_cases[-1]) / max(len(own), 1)
    controls = union(others)
    rows = union([np.delete(controls, RowSet(controls, n_rows).places(cases.rows)), *drawn_cases])
    outcome, matrix = np.zeros(len(rows), dtype=bool), covariates(rows)
    outcome[RowSet(rows, n_rows).places(cases.rows)] = True
    by_column = np.zeros((matrix.shape[1], 2))
    by_column[list(shares)] = np.reshape(list(shares.values()), (-1, 2))
    missed = np.exp(matrix @ _log_of_miss(by_column) + _log_of_miss(np.array(everywhere)))
    weights = 1 / (1 - np.where(outcome, missed[:, 1], missed[:, 0]))
    for side, total in ((outcome, len(cases.rows)), (~outcome, n_rows - len(cases.rows))):
        # The totals are known. A row that was sure to be drawn still stands for itself alone.
        if surplus := (weights[side] - 1).sum():
            weights[side] = 1 + (weights[side] - 1) * (total - side.sum()) / surplus
    return Sample(rows, matrix, outcome, weights)


def _log_of_miss(shares: np.ndarray) -> np.ndarray:
    return np.asarray(np.log(np.maximum(1 - shares, 1e-300)))


def _places(n_rows: int, size: int, salt: int) -> np.ndarray:
    chosen = np.random.default_rng(salt).choice(n_rows, size, replace=False, shuffle=False)
    return np.sort(chosen.astype(np.int32))
