"""Write results whole or not at all, and over nothing but causalstory's own earlier results.

Everything is staged beside its destination, so a kill or a full disk leaves the earlier files as
they were.
"""

import filecmp
import logging
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from causalstory.errors import StoreError
from causalstory.files.inputs import check_not_an_input, is_input
from causalstory.files.locks import exclusive
from causalstory.files.ownership import LEDGER, Ledger, digest, is_an_export, refusal
from causalstory.files.scratch import Scratch
from causalstory.files.swap import settled, swap_in
from causalstory.wording import listed

__all__ = [
    "Content",
    "PathLike",
    "check_writable",
    "exclusive",
    "write_export",
    "write_file",
    "write_folder",
]

log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]
# What is too large to hold in memory is a function that writes it to the path that it is given.
Content = str | bytes | Callable[[Path], object]


def check_writable(folder: PathLike, names: Iterable[str] = ()) -> None:
    """Refuse an output folder, or files of these names in it, before a long job and not after."""
    target = Path(folder).expanduser().absolute()
    existing = next(path for path in (target, *target.parents) if os.path.lexists(path))
    if not existing.is_dir():
        raise StoreError(f"Cannot write to {folder}: {existing} is a file, not a folder.")
    if not os.access(existing, os.W_OK):
        raise StoreError(f"Cannot write to {folder}: {existing} is read-only.")
    if taken := [
        Path(folder, name).expanduser() for name in names if os.path.lexists(target / name)
    ]:
        with settled(target):
            ledger = Ledger(target)
            for file in filter(os.path.lexists, taken):
                _check_ours(file, ledger)


def write_folder(folder: PathLike, files: Mapping[str, Content]) -> Path:
    """Write a result's `files` (name to content) into `folder`, all in one step.

    A result whose report.html or result.json this replaces loses its other files in that step.
    """
    target = Path(folder).expanduser()
    with _staged(target, files) as staging:
        checksums = {name: digest(staging / name) for name in files}
        record = (staging / "result.json").read_text("utf-8") if "result.json" in files else ""

        def is_cited(name: str) -> bool | None:
            if name.endswith(".csv") and "report.html" in files:
                return None  # An analysis does not cite every table that it has read.
            return bool(record) and digest(target / name) in record

        with settled(target):
            ledger = Ledger(target)
            for name in files:
                if _would_change(target / name, staging / name):
                    check_not_an_input(target / name, is_cited=is_cited(name))
                    _check_ours(target / name, ledger)
            stale = sorted(
                name
                for name in ledger.outdated_by(files)
                if ledger.is_ours(name) and not is_input(target / name, is_cited=is_cited(name))
            )
            _write_durably(staging / LEDGER, ledger.text_with(checksums, without=stale))
            swap_in(target, staging, stale)
    if stale:
        log.info("Removed the rest of the result that was in %s: %s", target, listed(stale))
    return target


def write_export(path: PathLike, content: Content, sources: Collection[str] = ()) -> Path:
    """Write one file that the user named. It may replace an earlier export, and no other file.

    `sources` are the checksums of the files that it was made from.
    """
    target = Path(path).expanduser()
    with _staged(target.parent, {target.name: content}) as staging:
        checksum = digest(staging / target.name)
        if _would_change(target, staging / target.name):
            is_file = target.is_file()
            check_not_an_input(target, is_cited=is_file and digest(target) in sources)
            if not is_file or (target.stat().st_size and not is_an_export(target)):
                raise refusal(target)
        if not (target.parent / LEDGER).exists():
            (staging / target.name).replace(target)
            return target
        with settled(target.parent):  # It may be a file of a result, whose checksum is on record.
            ledger = Ledger(target.parent).text_with({target.name: checksum}, without=())
            _write_durably(staging / LEDGER, ledger)
            swap_in(target.parent, staging, stale=())
    return target


def write_file(path: PathLike, content: Content) -> Path:
    """Write one file in a store, or another place that is causalstory's alone."""
    target = Path(path).expanduser()
    with _staged(target.parent, {target.name: content}) as staging:
        (staging / target.name).replace(target)
    return target


@contextmanager
def _staged(folder: Path, files: Mapping[str, Content]) -> Iterator[Path]:
    check_writable(folder)
    for name in files:
        if (folder / name).is_dir():
            raise StoreError(f"Cannot write {folder / name}: a folder has that name.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with Scratch(inside=folder) as staging:
            for name, content in files.items():
                _write_durably(staging / name, content)
            yield staging
    except OSError as error:
        raise StoreError(f"Cannot write to {folder}: {error.strerror or error}.") from error


def _would_change(file: Path, new: Path) -> bool:
    return os.path.lexists(file) and not (file.is_file() and filecmp.cmp(file, new, shallow=False))


def _check_ours(file: Path, ledger: Ledger) -> None:
    if not (file.is_file() and ledger.is_ours(file.name)):
        raise refusal(file, is_changed=file.name in ledger)


def _write_durably(path: Path, content: Content) -> None:
    if callable(content):
        content(path)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    with path.open("rb+") as file:
        os.fsync(file.fileno())
