"""How large a Parquet or Feather table will be, found without unpacking it."""

import struct
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

__all__ = ["feather_bytes", "parquet_bytes", "repeated_text_bytes"]

_LONGEST_LABEL = 256  # A label may fairly be on every row. A longer text is counted each time.


def parquet_bytes(file: parquet.ParquetFile) -> int:
    """At least a byte a cell, and the size that its pages declare."""
    declared = file.metadata
    groups = map(declared.row_group, range(declared.num_row_groups))
    pages = sum(group.total_byte_size for group in groups)
    return int(max(declared.num_rows * declared.num_columns, pages))


def repeated_text_bytes(content: IO[bytes]) -> int:
    """Parquet stores once a text that is on every row, and reading it makes a copy for each."""
    schema = parquet.read_metadata(content).schema
    texts = [column.path for column in schema if column.physical_type == "BYTE_ARRAY"]
    total = 0
    for batch in parquet.ParquetFile(content, read_dictionary=texts).iter_batches(columns=texts):
        for column in (each for each in batch.columns if pa.types.is_dictionary(each.type)):
            lengths = pc.binary_length(column.dictionary).take(column.indices)
            total += pc.sum(lengths.filter(pc.greater(lengths, _LONGEST_LABEL))).as_py() or 0
    return total


def feather_bytes(content: bytes) -> int:
    """At least a byte a cell. Arrow has no call for this, so its flatbuffers are read here.

    The numbers of the fields are those of File.fbs and Message.fbs in Arrow's format.
    """
    if not content.startswith(b"ARROW1"):  # Version 1 is never compressed.
        return len(content)
    total = 0
    footer = _Fields.at(content[-10 - _number("<i", content, len(content) - 10) : -10], 0)
    for is_dictionary, blocks in ((True, 2), (False, 3)):
        for start, _, _ in footer.structs(blocks, "<qi4xq"):
            message = pa.ipc.read_message(pa.py_buffer(content)[start:])
            batch = _Fields.at(message.metadata.to_pybytes(), 0).table(2)
            batch = batch.table(1) if is_dictionary else batch
            cells = sum(length for length, _ in batch.structs(1, "<qq"))
            buffers = batch.structs(2, "<qq") if batch.place(3) else []
            # A compressed buffer begins with its full length.
            sizes = (_number("<q", message.body, offset) for offset, size in buffers if size)
            total += max(cells, sum(max(size, 0) for size in sizes))
    return total


class _Fields:
    """A flatbuffer's table."""

    def __init__(self, data: bytes, start: int) -> None:
        self._data, self._start = data, start

    @classmethod
    def at(cls, data: bytes, pointer: int) -> "_Fields":
        return cls(data, pointer + _number("<I", data, pointer))

    def place(self, field: int) -> int:
        """Where a field is, or 0 if it was left out."""
        index = self._start - _number("<i", self._data, self._start)
        entry = 4 + 2 * field
        is_listed = entry < _number("<H", self._data, index)
        offset = _number("<H", self._data, index + entry) if is_listed else 0
        return offset and self._start + offset

    def table(self, field: int) -> "_Fields":
        return self.at(self._data, self.place(field))

    def structs(self, field: int, layout: str) -> list[tuple[int, ...]]:
        if not self.place(field):
            return []
        start = self.table(field)._start
        size = _number("<I", self._data, start) * struct.calcsize(layout)
        return list(struct.iter_unpack(layout, self._data[start + 4 : start + 4 + size]))


def _number(layout: str, data: bytes, place: int) -> int:
    return int(struct.unpack_from(layout, data, place)[0])
