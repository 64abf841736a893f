"""Change a store so that a kill at any point leaves it as it was, or as it should be.

New files go in beside the old, and a new manifest then takes the old one's place in one step.
Whatever the manifest does not list is used by the next writer if it can be, and then cleared away.
"""

import errno
import json
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa
from filelock import FileLock, Timeout

from causalstory.errors import CausalStoryError, StoreError
from causalstory.files.scratch import Scratch
from causalstory.files.writing import check_writable
from causalstory.records.store.folder import (
    MANIFEST,
    cache_in,
    entry_of,
    is_store,
    manifest_text,
    part_folder,
    part_of,
    read_manifest,
    stored,
    write_table,
)
from causalstory.records.store.part import Part, Unread
from causalstory.records.store.report_store import ReportStore

__all__ = ["Writer", "writing"]

_ENTRY = "part.json"
_HARMLESS = (".causalstory-", ".DS_Store")
_LOCK = ".causalstory-prepare.lock"


class Writer:
    def __init__(self, folder: Path) -> None:
        self.folder, self.cache = folder, cache_in(folder)
        self.cache.is_preparing = True
        if not is_store(folder):
            self._write_manifest([], None)
        self.held = read_manifest(folder, self.cache)

    def add(self, source: Part | Unread) -> Part:
        """A source that an interrupted run had got through is not read again."""
        home = part_folder(self.folder, source.origin.id)
        with suppress(StoreError, OSError, ValueError, KeyError):
            left = part_of(self.folder, json.loads((home / _ENTRY).read_bytes()), self.cache)
            if left.origin == source.origin:
                return left
        part = source.read()
        with self._staged(home, part.tables) as staging:
            (staging / _ENTRY).write_text(json.dumps(entry_of(part, staging)))
        return stored(part, self.folder, self.cache)

    def commit(self, store: ReportStore, name: str, resolved: Mapping[str, pa.Table]) -> None:
        """Make `store` the folder's content. `name` differs whenever `resolved` does."""
        home = self.folder / "resolved" / name
        if not all((home / f"{kind}.parquet").exists() for kind in resolved):
            with self._staged(home, resolved):
                pass
        self._write_manifest(store.parts, f"resolved/{name}")
        self.cache.drop_unused(store.id)

    def clear_away(self) -> None:
        """Parts that were only just replaced stay until the next time, for whoever is reading."""
        listed = read_manifest(self.folder, self.cache)
        wanted = {part.origin.id for part in (*self.held, *listed)}
        manifest = (self.folder / MANIFEST).read_text()
        for home in self.folder.glob("parts/part=*"):
            if home.name.removeprefix("part=") not in wanted:
                shutil.rmtree(home)
        for home in self.folder.glob(f"resolved/{'[0-9a-f]' * 32}"):
            if f'"resolved/{home.name}"' not in manifest:
                shutil.rmtree(home)
        self.cache.keep_only({*wanted, ReportStore(listed).id})
        if (self.folder / "cache").is_dir():
            Scratch(inside=self.folder / "cache").remove()

    @contextmanager
    def _staged(self, home: Path, tables: Mapping[str, pa.Table]) -> Iterator[Path]:
        """A folder with these tables, which becomes `home` when it is whole."""
        home.parent.mkdir(mode=0o700, exist_ok=True)
        with Scratch(inside=self.folder) as staging:
            for kind, table in tables.items():
                write_table(table, staging / f"{kind}.parquet")
            yield staging
            for path in (*staging.iterdir(), staging):
                _flush(path)
            shutil.rmtree(home, ignore_errors=True)
            staging.rename(home)
        _flush(home.parent)

    def _write_manifest(self, parts: Sequence[Part], resolved: str | None) -> None:
        text, manifest = manifest_text(self.folder, parts, resolved), self.folder / MANIFEST
        with Scratch(inside=self.folder) as staging:
            if not manifest.exists() or manifest.read_text() != text:
                (staging / MANIFEST).write_text(text)
                _flush(staging / MANIFEST)
                (staging / MANIFEST).replace(manifest)
        _flush(self.folder)


@contextmanager
def writing(path: Path) -> Iterator[Writer]:
    """The one writer of a store, or of a folder that is new or empty."""
    check_writable(path)
    folder = path.resolve()
    is_new = not folder.exists()
    others = (file for file in folder.glob("*") if not file.name.startswith(_HARMLESS))
    if not is_store(folder) and any(others):
        raise StoreError(f"{path} has other files in it, and is no store. Name a new folder.")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(folder / _LOCK, blocking=False):
            writer = Writer(folder)
            try:
                yield writer
            except (CausalStoryError, OSError):
                with suppress(OSError):  # The next writer will.
                    writer.clear_away()
                    if not writer.held:
                        _undo(folder, is_new)
                raise
            with suppress(OSError):
                writer.clear_away()
    except Timeout as error:
        raise StoreError(f"Another `prepare` is writing {path}. Wait until it ends.") from error
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        cause = "the disk is full" if is_full else error.strerror or error
        raise StoreError(f"Cannot write to {path}: {cause}. The store is as it was.") from error


def _undo(folder: Path, is_new: bool) -> None:
    """A first run that fails leaves nothing behind."""
    for name in ("parts", "resolved", "cache"):
        shutil.rmtree(folder / name, ignore_errors=True)
    for name in (MANIFEST, _LOCK):
        (folder / name).unlink(missing_ok=True)
    if is_new:
        folder.rmdir()


def _flush(path: Path) -> None:
    if path.is_file() or os.name == "posix":  # Windows cannot open a folder.
        descriptor = os.open(path, os.O_RDWR if path.is_file() else os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
