"""Arrays that are built once: memory-mapped files in a store's folder, or else in memory.

Nothing here is the only copy of anything. An entry that is missing or cut short is built again.
"""

import hashlib
import json
import os
from collections import OrderedDict
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from causalstory.files.scratch import Scratch

__all__ = ["Arrays", "Cache", "digest_of", "from_json", "from_table", "to_json", "to_table"]

Arrays = Mapping[str, np.ndarray]

# Raise this when the meaning of any entry changes.
_LAYOUT = 1
_ALIGNMENT = 64
_BYTES_IN_MEMORY = 2**30
_PREPARED, _RECENT = "prepared", "recent"


def digest_of(*things: object) -> str:
    return hashlib.sha256(repr(things).encode()).hexdigest()[:32]


def from_json(value: object) -> np.ndarray:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def to_json(array: np.ndarray) -> Any:
    return json.loads(array.tobytes())


def from_table(table: pa.Table) -> np.ndarray:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return np.frombuffer(sink.getvalue(), np.uint8)


def to_table(array: np.ndarray) -> pa.Table:
    """The table shares the array's memory."""
    return pa.ipc.open_stream(pa.py_buffer(array)).read_all()


class Cache:
    """Entries belong to an `owner`, a store or one of its parts, and go when it does.

    What `prepare` builds stays. The rest is held to `most_bytes`, least recently used out first.
    """

    def __init__(self, folder: Path | None = None, most_bytes: int = 0) -> None:
        self.folder, self.most_bytes, self.is_preparing = folder, most_bytes, False
        self._memory: OrderedDict[str, Arrays] = OrderedDict()
        self._bytes_in_memory = 0
        self._bytes_until_trim = 0
        self._in_use: set[str] = set()

    def __getstate__(self) -> dict[str, Any]:
        forgotten = {"_memory": OrderedDict(), "_bytes_in_memory": 0} if self.folder else {}
        return vars(self) | forgotten

    def get(
        self, owner: str, key: object, build: Callable[[], Arrays], lasting: bool = False
    ) -> Arrays:
        """The arrays are read-only. What is `lasting` stays, whoever builds it."""
        name = f"{owner}-{digest_of(_LAYOUT, key)}"
        if self.is_preparing:
            self._in_use.add(name)
        if (found := self._recall(name)) is not None:
            return found
        arrays: Arrays = {each: np.asarray(array) for each, array in build().items()}
        if self.folder:
            try:
                return self._save(self.folder, name, arrays, lasting or self.is_preparing)
            except OSError:  # A reader needs no more than memory.
                if self.is_preparing:
                    raise
        arrays = self._memory[name] = {each: array.view() for each, array in arrays.items()}
        for array in arrays.values():
            array.flags.writeable = False
        self._bytes_in_memory += _size(arrays)
        while self._bytes_in_memory > _BYTES_IN_MEMORY and len(self._memory) > 1:
            self._bytes_in_memory -= _size(self._memory.popitem(last=False)[1])
        return arrays

    def keep_only(self, owners: Collection[str]) -> None:
        for file in self.folder.glob("*/*-*") if self.folder else ():
            if file.parent.name in (_PREPARED, _RECENT) and file.name.split("-")[0] not in owners:
                file.unlink(missing_ok=True)

    def drop_unused(self, owner: str) -> None:
        """What an earlier release prepared, and this `prepare` has had no use for."""
        for file in self.folder.glob(f"{_PREPARED}/{owner}-*") if self.folder else ():
            if file.name not in self._in_use:
                file.unlink(missing_ok=True)

    def _recall(self, name: str) -> Arrays | None:
        if name in self._memory:
            self._memory.move_to_end(name)
            return self._memory[name]
        if self.folder is None:
            return None
        with suppress(OSError, ValueError, TypeError):
            return _read(self.folder / _PREPARED / name)
        with suppress(OSError, ValueError, TypeError):
            arrays = _read(self.folder / _RECENT / name)
            with suppress(OSError):
                os.utime(self.folder / _RECENT / name)
                if self.is_preparing:
                    (self.folder / _RECENT / name).replace(self.folder / _PREPARED / name)
            return arrays
        return None

    def _save(self, folder: Path, name: str, arrays: Arrays, lasting: bool) -> Arrays:
        home = folder / (_PREPARED if lasting else _RECENT)
        for each in (folder, home):
            each.mkdir(mode=0o700, exist_ok=True)
        with Scratch(inside=folder) as staging:
            _write(staging / name, arrays)
            mapped = _read(staging / name)
            (staging / name).replace(home / name)
        self._bytes_until_trim -= _size(arrays)
        if self._bytes_until_trim < 0 and not lasting:
            self._trim(home)
        return mapped

    def _trim(self, home: Path) -> None:
        """Room is made for many entries at once, as listing thousands of files takes a while."""
        self._bytes_until_trim = self.most_bytes // 10
        files = []
        for file in home.iterdir():
            with suppress(FileNotFoundError):
                status = file.stat()
                files.append((status.st_mtime_ns, status.st_size, file))
        room = self.most_bytes - self._bytes_until_trim
        for _, size, file in sorted(files, reverse=True):
            room -= size
            if room < 0:
                file.unlink(missing_ok=True)


def _size(arrays: Arrays) -> int:
    return sum(array.nbytes for array in arrays.values())


def _write(path: Path, arrays: Arrays) -> None:
    """The length of a JSON header, the header, and each array's bytes, aligned."""
    if any(array.dtype.hasobject for array in arrays.values()):
        raise TypeError("An array of Python objects cannot be cached.")
    header = json.dumps([[name, a.dtype.str, a.shape] for name, a in arrays.items()]).encode()
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(len(header).to_bytes(8, "little") + header)
        for array in arrays.values():
            file.write(bytes(-file.tell() % _ALIGNMENT))
            file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
        file.flush()
        os.fsync(file.fileno())


def _read(path: Path) -> Arrays:
    # Unlike Python's, Arrow's map holds no file open, so thousands can be in use.
    with pa.memory_map(str(path)) as file:
        content = np.frombuffer(file.read_buffer(), np.uint8)
    end = 8 + int.from_bytes(content[:8].tobytes(), "little")
    arrays = {}
    for name, dtype, shape in json.loads(content[8:end].tobytes()):
        start = end + -end % _ALIGNMENT
        end = start + np.dtype(dtype).itemsize * int(np.prod(shape))
        arrays[name] = content[start:end].view(dtype).reshape(shape)
    return arrays
