"""The columns that have one value for each report, for some rows of a store."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from causalstory.errors import UnknownNameError
from causalstory.records.store.frames import as_frame
from causalstory.records.store.part import SCHEMAS
from causalstory.records.store.report_store import ReportStore
from causalstory.records.store.versions import NO_DAY, history

__all__ = ["duplicate_frame", "report_columns", "report_frame"]


def report_columns(store: ReportStore) -> list[str]:
    return list(dict.fromkeys([*SCHEMAS["reports"].names[1:], *store.covariates]))


def report_frame(store: ReportStore, rows: np.ndarray, columns: Sequence[str]) -> pd.DataFrame:
    known = report_columns(store)
    for name in columns:
        if name not in known:
            raise UnknownNameError.among(f"The reports have no column {name!r}.", name, known)
    standard = [name for name in columns if name in SCHEMAS["reports"].names[1:]]
    frames = []
    if standard:
        tables = [
            store.table(piece, "reports").select(standard).take(piece.reports)
            for piece in store.pieces(rows)
        ]
        frames.append(as_frame(pa.concat_tables(tables)))
    if "first_received_date" in standard:  # A legacy report does not give it, but its case does.
        days = history(store)["first_received"][rows]
        dates = np.where(days == NO_DAY, np.datetime64("NaT", "D"), days.astype("M8[D]"))
        frames[0]["first_received_date"] = dates.astype("M8[us]")
    if supplied := [name for name in columns if name not in standard]:
        own = pd.concat(_covariates(store, rows, supplied), ignore_index=True)
        frames.append(own.reindex(columns=supplied))
    return pd.concat(frames, axis=1)[list(columns)]


def _covariates(store: ReportStore, rows: np.ndarray, names: list[str]) -> Iterator[pd.DataFrame]:
    for piece in store.pieces(rows):
        if present := [name for name in names if name in piece.part.covariates]:
            yield store.table(piece, "covariates").select(present).take(piece.reports).to_pandas()
        else:
            yield pd.DataFrame(index=range(len(piece.reports)))


def duplicate_frame(store: ReportStore, duplicates: pa.Table) -> pd.DataFrame:
    sides = []
    for prefix in ("", "kept_"):
        rows, places = np.unique(duplicates[f"{prefix}row"], return_inverse=True)
        ids = report_frame(store, rows, ["report_id", "case_id"]).iloc[places]
        sides.append(ids.reset_index(drop=True).add_prefix(prefix))
    return pd.concat([*sides, as_frame(duplicates.select(["score", "evidence"]))], axis=1)
