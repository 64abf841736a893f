"""A store on disk: a manifest, and a folder of Parquet files for each part that it lists.

Parts never change. The manifest is replaced in one step, and only that changes the store.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from causalstory.errors import StoreError
from causalstory.records.attrition import Source, Step
from causalstory.records.store.cache import Cache, digest_of, from_table, to_table
from causalstory.records.store.part import SCHEMAS, Origin, Part, conformed
from causalstory.records.store.report_store import ReportStore

__all__ = [
    "FORMAT_VERSION",
    "MANIFEST",
    "cache_in",
    "entry_of",
    "is_store",
    "manifest_text",
    "open_store",
    "part_folder",
    "part_of",
    "read_manifest",
    "sources_in",
    "stored",
    "write_table",
]

FORMAT_VERSION = 1
MANIFEST = "manifest.json"

_FORMAT = "causalstory report store"
_ADVICE = "Prepare the store again from its sources, in a new folder."
_LEAST_CACHE_BYTES, _CACHE_BYTES_PER_REPORT = 2**30, 400


def part_folder(folder: Path, part_id: str) -> Path:
    """Named so that DuckDB reads the id as the column `part`."""
    return folder / "parts" / f"part={part_id}"


def cache_in(folder: Path, n_reports: int = 0) -> Cache:
    return Cache(folder / "cache", max(_LEAST_CACHE_BYTES, _CACHE_BYTES_PER_REPORT * n_reports))


def is_store(folder: Path) -> bool:
    """Whether `prepare` made this folder, even if it has been damaged since."""
    manifest = folder / MANIFEST
    if manifest.is_file():
        with manifest.open("rb") as file:
            if _FORMAT.encode() in file.read(200):
                return True
    return any(folder.glob("parts/part=*/names.parquet"))


@dataclass(frozen=True, eq=False)
class _Files(Mapping[str, pa.Table]):
    """Parquet cannot be read at random places, so each table is mapped from a plain copy."""

    folder: Path
    part_id: str
    kinds: Sequence[str]
    cache: Cache

    def __getitem__(self, kind: str) -> pa.Table:
        return self.copy(kind, partial(self._read, kind))

    def copy(self, kind: str, read: Callable[[], pa.Table]) -> pa.Table:
        plain = self.cache.get(self.part_id, kind, lambda: {"table": from_table(read())}, True)
        return to_table(plain["table"])

    def __iter__(self) -> Iterator[str]:
        return iter(self.kinds)

    def __len__(self) -> int:
        return len(self.kinds)

    def _read(self, kind: str) -> pa.Table:
        path = part_folder(self.folder, self.part_id) / f"{kind}.parquet"
        try:
            with pq.ParquetFile(path, page_checksum_verification=True) as file:
                return conformed(kind, file.read())
        except FileNotFoundError as error:
            raise StoreError(
                f"{path} has gone since the store was opened. Open it again."
            ) from error
        except (OSError, pa.ArrowException) as error:
            raise StoreError(f"Cannot read {path}: {error}. {_ADVICE}") from error


def stored(part: Part, folder: Path, cache: Cache) -> Part:
    """A part that has just been written, now reading from its files."""
    files = _Files(folder, part.origin.id, list(part.tables), cache)
    for kind in SCHEMAS:
        files.copy(kind, partial(part.tables.__getitem__, kind))
    return replace(part, tables=files)


def write_table(table: pa.Table, path: Path) -> None:
    pq.write_table(table, path, compression="zstd", write_page_checksum=True)


def entry_of(part: Part, files: Path) -> dict[str, Any]:
    """What the manifest says of a part."""
    return asdict(part.origin) | {
        "n_reports": part.n_reports,
        "steps": list(map(asdict, part.steps)),
        "covariates": part.covariates,
        "is_simulated": part.is_simulated,
        "bytes": {file.name: file.stat().st_size for file in sorted(files.glob("*.parquet"))},
    }


def manifest_text(folder: Path, parts: Sequence[Part], resolved: str | None) -> str:
    """`resolved` names the folder that has the default selection, for other programs."""

    content = {"format": _FORMAT, "format_version": FORMAT_VERSION, "resolved": resolved}
    entries = [entry_of(part, part_folder(folder, part.origin.id)) for part in parts]
    checksum = digest_of(json.dumps(entries))
    return json.dumps(content | {"checksum": checksum, "parts": entries}, indent=1) + "\n"


def read_manifest(folder: Path, cache: Cache) -> list[Part]:
    """The parts of a store whose files are all there and whole."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if (version := manifest["format_version"]) != FORMAT_VERSION:
            raise StoreError(
                f"{folder} is a store of format {version}, and this causalstory reads format "
                f"{FORMAT_VERSION}. Upgrade causalstory."
            )
        if manifest["checksum"] != digest_of(json.dumps(manifest["parts"])):
            raise ValueError("it has been changed")
        return [part_of(folder, entry, cache) for entry in manifest["parts"]]
    except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
        raise StoreError(f"{folder} is damaged: {MANIFEST} cannot be used. {_ADVICE}") from error


def sources_in(folder: Path) -> set[Source]:
    """What a folder holds, if it is a store."""
    parts = read_manifest(folder, cache_in(folder)) if is_store(folder) else ()
    return {source for part in parts for source in part.origin.sources}


def open_store(path: Path) -> ReportStore:
    folder = path.resolve()
    cache = cache_in(folder)
    if not (parts := read_manifest(folder, cache)):
        raise StoreError(f"{path} holds no reports yet: `prepare` has not finished. Run it again.")
    cache.most_bytes = cache_in(folder, sum(part.n_reports for part in parts)).most_bytes
    return ReportStore(parts, cache)


def part_of(folder: Path, entry: dict[str, Any], cache: Cache) -> Part:
    if not re.fullmatch("[0-9a-f]+", entry["id"]):
        raise ValueError(entry["id"])
    sources = tuple(Source(**source) for source in entry["sources"])
    for name, size in entry["bytes"].items():
        file = part_folder(folder, entry["id"]) / name
        if not file.is_file() or file.stat().st_size != size:
            raise StoreError(
                f"{folder} is damaged: {file.relative_to(folder)}, from {sources[0].name}, is "
                f"missing or has changed. {_ADVICE}"
            )
    return Part(
        Origin(entry["id"], sources, entry["from_fda"], entry["quarter"], entry["fingerprint"]),
        entry["n_reports"],
        tuple(Step(**step) for step in entry["steps"]),
        tuple(entry["covariates"]),
        _Files(folder, entry["id"], [Path(name).stem for name in entry["bytes"]], cache),
        entry["is_simulated"],
    )
