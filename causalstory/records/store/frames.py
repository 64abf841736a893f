"""Some rows of a store as DataFrames, in time that depends only on how many they are."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from causalstory.records.store.cache import to_json
from causalstory.records.store.part import SCHEMAS, codes_of, sorted_codes
from causalstory.records.store.report_store import ReportStore, runs
from causalstory.records.store.vocabulary import vocabulary

__all__ = ["as_frame", "child_frame", "drug_frame", "ingredient_frame"]

_INTERNAL = ("report", "substance", "name", "start_order")


def child_frame(store: ReportStore, rows: np.ndarray, kind: str) -> pd.DataFrame:
    """The `reactions` or `outcomes` of some rows."""
    tables, sizes = [], []
    for piece in store.pieces(rows):
        table = store.table(piece, kind)
        chosen, per_report = piece.children(table)
        tables.append(table.drop_columns("report").take(chosen))
        sizes.append(per_report)
    report = np.repeat(np.arange(len(rows), dtype=np.int32), np.concatenate(sizes))
    return as_frame(pa.concat_tables(tables).add_column(0, "report", pa.array(report)))


def drug_frame(store: ReportStore, rows: np.ndarray, columns: Sequence[str] = ()) -> pd.DataFrame:
    """A row for each ingredient of each drug row, with these further columns or else all."""
    names = vocabulary(store, "ingredient")
    shown = [*columns] or [name for name in SCHEMAS["drugs"].names if name not in _INTERNAL]
    tables, reports, places = [], [], []
    for piece in store.pieces(rows):
        table = store.table(piece, "drugs")
        chosen, per_report = piece.children(table)
        entries = names.entries(piece.number, names.codes(table)[chosen])
        sizes = names.starts[entries + 1] - names.starts[entries]
        report = np.arange(piece.first, piece.first + len(per_report), dtype=np.int32)
        tables.append(table.select(shown).take(np.repeat(chosen, sizes)))
        reports.append(np.repeat(np.repeat(report, per_report), sizes))
        places.append(runs(names.starts[entries], sizes))
    place, mappings = np.concatenate(places), to_json(names.arrays["mappings"])
    ingredient = pa.DictionaryArray.from_arrays(names.spelling[place], names.spelling_array)
    mapping = pa.DictionaryArray.from_arrays(
        names.arrays["mapping"][place], pa.array(mappings, pa.string())
    )
    table = pa.concat_tables(tables)
    if "product" in shown:
        table = table.add_column(shown.index("product"), "mapping", mapping)
    table = table.add_column(0, "ingredient", ingredient)
    return as_frame(table.add_column(0, "report", pa.array(np.concatenate(reports))))


def ingredient_frame(store: ReportStore) -> pd.DataFrame:
    """The ingredients of each product and substance that is written anywhere in the store."""
    names = vocabulary(store, "ingredient")
    written = pa.concat_tables(part.tables["names"] for part in store.parts).drop_columns("rows")
    example, sizes = np.zeros(len(names.starts) - 1, np.intp), np.diff(names.starts)
    example[names.arrays["entries"]] = np.arange(len(written))
    frame = as_frame(written.take(np.repeat(example, sizes)))
    mappings = pd.Index(to_json(names.arrays["mappings"]), dtype="str")
    return frame.assign(
        ingredient=names.spelling_array.take(names.spelling).to_pandas(),
        mapping=mappings[names.arrays["mapping"]],
    )


def as_frame(table: pa.Table) -> pd.DataFrame:
    """Categories are the values that occur, sorted."""

    def series(column: pa.ChunkedArray) -> pd.Categorical | pd.Series:
        if not pa.types.is_dictionary(column.type):
            return column.to_pandas().copy()  # Arrow's own memory is read-only.
        coded = sorted_codes(column)
        categories = pd.Index(coded.dictionary.to_pandas(), dtype="str")
        return pd.Categorical.from_codes(codes_of(coded), categories, validate=False)

    return pd.DataFrame({name: series(table[name]) for name in table.column_names}, copy=False)
