"""Which of some reports have duplicates, by the one definition in `records.duplicates`."""

from typing import NamedTuple

import numpy as np

from causalstory.records.reports import Reports
from causalstory.rowsets import is_among

__all__ = ["Duplicates", "copies_of", "duplicates_among"]


class Duplicates(NamedTuple):
    """How many copies of some reports were removed, and how many are still copies of each other."""

    n_removed: int = 0
    n_suspected: int = 0


def duplicates_among(reports: Reports, rows: np.ndarray) -> Duplicates:
    if not len(rows):
        return Duplicates()
    copies, originals = _pairs(reports)
    if not reports.keep_duplicates:
        return Duplicates(n_removed=int(is_among(originals, reports.rows[rows]).sum()))
    sizes = np.unique(_patients(reports.rows[rows], copies, originals), return_counts=True)[1]
    return Duplicates(n_suspected=int(sizes[sizes > 1].sum()))


def copies_of(reports: Reports, row: int) -> tuple[np.ndarray, int]:
    """The rows that are of this report's patient, and how many others are, removed or not."""
    copies, originals = _pairs(reports)
    (patient,) = _patients(reports.rows[[row]], copies, originals)
    group = np.sort(np.append(copies[originals == patient], patient)).astype(reports.rows.dtype)
    return reports.rows.searchsorted(group[is_among(group, reports.rows)]), len(group) - 1


def _pairs(reports: Reports) -> tuple[np.ndarray, np.ndarray]:
    """Rows of the store: each copy, in order, and the report that stands for it."""
    found = Reports(reports.store, reports.as_of, is_simulated=reports.is_simulated).selection
    return np.asarray(found.duplicates["row"]), np.asarray(found.duplicates["kept_row"])


def _patients(rows: np.ndarray, copies: np.ndarray, originals: np.ndarray) -> np.ndarray:
    patients, is_copy = rows.copy(), is_among(rows, copies)
    patients[is_copy] = originals[copies.searchsorted(rows[is_copy])]
    return patients
