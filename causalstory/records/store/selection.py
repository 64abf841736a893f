"""The reports that an analysis starts from: one version of each case, and no duplicates."""

import hashlib
import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from causalstory.records.attrition import Step, pooled_steps, removals
from causalstory.records.store.cache import Arrays, from_json, from_table, to_json, to_table
from causalstory.records.store.indexes import count_unmapped
from causalstory.records.store.report_store import ReportStore
from causalstory.records.store.versions import history, standing
from causalstory.records.store.vocabulary import code_digest, store_digest

__all__ = ["DUPLICATE", "Filter", "Selection", "rows_digest", "select"]

logger = logging.getLogger(__name__)

DUPLICATE = "duplicate of another report"

_UNMAPPED = "not given, so the row keeps the product's name, which may be a brand"
_DUPLICATES = pa.schema(
    {
        "row": pa.int32(),
        "kept_row": pa.int32(),
        "score": pa.float64(),
        "evidence": pa.large_string(),
    }
)


@dataclass(frozen=True, eq=False)
class Selection:
    rows: np.ndarray
    digest: str
    steps: tuple[Step, ...]
    duplicates: pa.Table
    """The store's `row` that was removed and its `kept_row`, with `score` and `evidence`."""


@dataclass(frozen=True, eq=False)
class Filter:
    """The rows of the store that a step left."""

    step: str
    rows: np.ndarray

    def __reduce__(self) -> tuple[object, ...]:
        return _unpacked, (self.step, _packed(self.rows))

    def on(self, store: ReportStore, old: Selection, rows: np.ndarray) -> "Filter":
        """The same choice among other rows. Versions follow their case, duplicates their twin."""
        case, is_kept = history(store)["case"], np.zeros(len(store), dtype=bool)
        is_kept[case[self.rows]] = True
        removed, kept = (case[np.asarray(old.duplicates[name])] for name in ("row", "kept_row"))
        is_kept[removed] = is_kept[kept]
        return Filter(self.step, rows[is_kept[case[rows]]])


def rows_digest(rows: np.ndarray) -> str:
    packed = _packed(rows)
    return hashlib.sha256(packed.dtype.char.encode() + packed.tobytes()).hexdigest()


def select(
    store: ReportStore, day: int | None, find_duplicates: Callable[[], pd.DataFrame] | None
) -> Selection:
    """`find_duplicates` numbers the rows as the selection that is made without it does."""
    matching = find_duplicates and code_digest("duplicates")
    arrays = store.cached(
        ("selection", store_digest(store), day, matching),
        lambda: _without(store, day, find_duplicates) if find_duplicates else _all(store, day),
    )
    steps = tuple(Step(**step) for step in to_json(arrays["steps"]))
    return Selection(arrays["rows"], arrays["digest"].item(), steps, to_table(arrays["duplicates"]))


def _all(store: ReportStore, day: int | None) -> Arrays:
    logger.info("Choosing the version of each case")
    rows, steps = standing(store, day)
    read = pooled_steps(part.steps for part in store.parts)
    unmapped, n_drugs = count_unmapped(store, rows)
    named = removals({_UNMAPPED: unmapped}, n_drugs - unmapped, "known ingredients")
    return _arrays(rows, [*read, *named, *steps], _DUPLICATES.empty_table())


def _without(
    store: ReportStore, day: int | None, find_duplicates: Callable[[], pd.DataFrame]
) -> Arrays:
    everything = select(store, day, None)
    logger.info("Looking for duplicates among %s reports", f"{len(everything.rows):,}")
    found = find_duplicates().sort_values("row")
    places = {name: found[name].to_numpy(np.intp) for name in ("row", "kept_row")}
    rows = np.delete(everything.rows, places["row"])
    steps = [*everything.steps, *removals({DUPLICATE: len(found)}, len(rows), "reports")]
    found = found.assign(**{name: everything.rows[place] for name, place in places.items()})
    table = pa.Table.from_pandas(found[_DUPLICATES.names], preserve_index=False)
    return _arrays(rows, steps, table.cast(_DUPLICATES))


def _arrays(rows: np.ndarray, steps: list[Step], duplicates: pa.Table) -> Arrays:
    return {
        "rows": rows,
        "digest": np.array(rows_digest(rows)),
        "steps": from_json(list(map(vars, steps))),
        "duplicates": from_table(duplicates),
    }


def _packed(rows: np.ndarray) -> np.ndarray:
    """As they are, or as a bit for each row of the store if that is smaller."""
    if not len(rows) or len(rows) * 32 < rows[-1]:
        return rows
    is_chosen = np.zeros(rows[-1] + 1, dtype=bool)
    is_chosen[rows] = True
    return np.packbits(is_chosen)


def _unpacked(step: str, packed: np.ndarray) -> Filter:
    rows = np.flatnonzero(np.unpackbits(packed)) if packed.dtype == np.uint8 else packed
    return Filter(step, rows.astype(np.int32))
