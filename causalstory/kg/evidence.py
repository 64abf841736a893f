"""A source's rows of evidence, as two Parquet files: one sorted by subject, one by object.

Each row group records its range of entries, so the rows about a concept are found by reading a
few groups, however large the source. Small sources keep the same two files in memory.
"""

import shutil
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

__all__ = ["ROWS_PER_GROUP", "SCHEMA", "SIDES", "EvidenceTable", "Side", "file_name"]

Side = Literal["subject", "object"]
SIDES: tuple[Side, Side] = ("subject", "object")
ROWS_PER_GROUP = 8192

SCHEMA = pa.schema(
    {
        "subject": pa.int32(),
        "predicate": pa.string(),
        "object": pa.int32(),
        "negated": pa.bool_(),
        "count": pa.int64(),
        "source": pa.string(),
        "origin": pa.string(),
        "curated": pa.bool_(),
        # A total copied from an export or a saved assessment. It is a floor, and is never added.
        "restated": pa.bool_(),
        "pmid": pa.string(),
        "year": pa.int32(),
        "sentence": pa.string(),
    }
)


def file_name(side: Side) -> str:
    return f"evidence_by_{side}.parquet"


class _SortedFile:
    def __init__(self, file: pa.NativeFile, side: Side) -> None:
        self.file = file
        self.parquet = pq.ParquetFile(file)
        metadata, column = self.parquet.metadata, SCHEMA.get_field_index(side)
        groups = (metadata.row_group(index) for index in range(metadata.num_row_groups))
        ranges = [group.column(column).statistics for group in groups if group.num_rows]
        self.lowest = np.array([each.min for each in ranges])
        self.highest = np.array([each.max for each in ranges])


class EvidenceTable:
    """Files stay open, so a reader is not disturbed when a source is removed from its store."""

    def __init__(self, files: dict[Side, pa.NativeFile]) -> None:
        self._files = {side: _SortedFile(file, side) for side, file in files.items()}
        self._reading = threading.Lock()

    @classmethod
    def in_memory(cls, rows: pa.Table) -> "EvidenceTable":
        files = {}
        for side in SIDES:
            buffer = pa.BufferOutputStream()
            pq.write_table(rows.sort_by(side), buffer, row_group_size=ROWS_PER_GROUP)
            files[side] = pa.BufferReader(buffer.getvalue())
        return cls(files)

    @classmethod
    def open(cls, folder: Path) -> "EvidenceTable":
        return cls({side: pa.OSFile(str(folder / file_name(side))) for side in SIDES})

    def __reduce__(self) -> tuple[object, ...]:
        """For a worker, which may start after the files have left their store."""
        with self._reading:
            files = {
                side: each.file.read_at(each.file.size(), 0) for side, each in self._files.items()
            }
        return self._from_bytes, (files,)

    @classmethod
    def _from_bytes(cls, files: dict[Side, bytes]) -> "EvidenceTable":
        return cls({side: pa.BufferReader(content) for side, content in files.items()})

    def __len__(self) -> int:
        return int(self._files["subject"].parquet.metadata.num_rows)

    def rows(self, side: Side, entries: np.ndarray) -> pa.Table:
        """The rows whose subject, or object, is among the sorted `entries`."""
        file = self._files[side]
        holds_any = entries.searchsorted(file.lowest) < entries.searchsorted(file.highest, "right")
        wanted = pa.array(entries, pa.int32())
        parts = [SCHEMA.empty_table()]
        with self._reading:
            for group in np.flatnonzero(holds_any).tolist():
                rows = file.parquet.read_row_group(group, use_threads=False)
                parts.append(rows.filter(pc.is_in(rows[side], wanted)).cast(SCHEMA))
        return pa.concat_tables(parts)

    def subjects(self) -> Iterator[np.ndarray]:
        """The subject of every row, some rows at a time."""
        with self._reading:
            for batch in self._files["subject"].parquet.iter_batches(columns=["subject"]):
                yield batch["subject"].to_numpy()

    def save(self, folder: Path) -> None:
        with self._reading:
            for side, sorted_file in self._files.items():
                with (folder / file_name(side)).open("wb") as target:
                    sorted_file.file.seek(0)
                    shutil.copyfileobj(sorted_file.file, target, 1 << 22)
