"""A small file that would fill the memory is refused before it is unpacked."""

import gzip
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

from benchmarks.limits_sheets import ods, ods_row, stray_ods, stray_xlsb
from causalstory.errors import LimitError
from causalstory.files import reading, workbooks
from causalstory.files.expansion import feather_bytes
from causalstory.files.tables import read_table


@pytest.mark.parametrize("pack", [False, True])
@pytest.mark.parametrize(("suffix", "content"), [("ods", stray_ods), ("xlsb", stray_xlsb)])
def test_a_stray_cell_is_refused_before_loading(tmp_path, monkeypatch, suffix, content, pack):
    def saved(row, column):
        path = tmp_path / f"book.{suffix}{'.gz' * pack}"
        path.write_bytes((gzip.compress if pack else bytes)(content(row, column)))
        return path

    assert read_table(saved(9, 1)).frame.index[-1] == 10
    monkeypatch.setattr(workbooks, "CalamineWorkbook", None)
    with pytest.raises(LimitError, match="spans too many cells"):
        read_table(saved(999_999, 98))


def test_empty_rows_of_an_ods_are_no_cells_and_a_merged_cell_is_in_each_row(tmp_path):
    merged = ods_row("bleed", "melaena").replace(
        "<table:table-cell ", '<table:table-cell table:number-rows-spanned="2" ', 1
    )
    covered = ods_row("purpura").replace(
        "<table:table-cell", "<table:covered-table-cell/><table:table-cell"
    )
    (tmp_path / "t.ods").write_bytes(
        ods(ods_row("event", "term"), merged, covered, ods_row(times=10**6))
    )
    assert read_table(tmp_path / "t.ods").frame["event"].tolist() == ["bleed", "bleed"]


@pytest.mark.parametrize("compression", ["lz4", "zstd"])
def test_a_feather_file_s_size_is_known_beforehand(compression):
    texts = pa.array([f"name {n}" for n in range(5000)])
    table = pa.table({"n": np.arange(5000), "text": texts, "level": texts.dictionary_encode()})
    feather.write_feather(table, file := io.BytesIO(), compression=compression)
    assert feather_bytes(file.getvalue()) == pytest.approx(table.nbytes, rel=0.01)


def test_feather_and_a_repeated_text_in_parquet_are_held_to_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "FREE_EXPANSION_BYTES", 2**20)
    zeros = pa.table({"a": np.zeros(10**6)})
    feather.write_feather(zeros, tmp_path / "t.feather", compression="zstd", chunksize=10**6)
    parquet.write_table(
        pa.table({"a": ["x" * 5000] * 1000}), tmp_path / "t.parquet", write_statistics=False
    )
    for name in ("t.feather", "t.parquet"):
        with pytest.raises(LimitError, match="500 times"):
            read_table(tmp_path / name)


@pytest.mark.parametrize("options", [{}, {"compression": "uncompressed"}, {"version": 1}])
def test_an_ordinary_feather_file_is_read(tmp_path, options):
    frame = pd.DataFrame({"n": [1, 2], "level": pd.Categorical(["a", "b"]), "text": ["c", None]})
    feather.write_feather(frame, tmp_path / "t.feather", **options)
    pd.testing.assert_frame_equal(
        read_table(tmp_path / "t.feather").frame.reset_index(drop=True), frame
    )
