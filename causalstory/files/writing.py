"""Write results whole or not at all.

Everything is staged beside its destination and renamed into place, so a kill or a full disk
leaves the earlier files as they were. Other files in the folder are never touched.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from causalstory.errors import StoreError
from causalstory.files.inputs import check_not_an_input
from causalstory.files.scratch import Scratch

__all__ = ["Content", "PathLike", "check_writable", "exclusive", "write_file", "write_folder"]

PathLike = str | os.PathLike[str]
# What is too large to hold in memory is a function that writes it to the path that it is given.
Content = str | bytes | Callable[[Path], object]


@contextmanager
def exclusive(path: PathLike) -> Iterator[None]:
    """Wait until no other process is writing `path`, whichever user or machine it belongs to."""
    target = Path(path).resolve()
    if not os.access(target.parent, os.W_OK):  # Only a read can follow, and it must still work.
        yield
        return
    lock = target.with_name(f".{target.name}.lock")
    with FileLock(lock, mode=0o666):
        try:
            yield
        finally:
            with suppress(OSError):  # Whoever waits on a removed lock makes a new one.
                lock.unlink()


def check_writable(folder: PathLike) -> None:
    """Refuse an output folder before a long job rather than after it."""
    target = Path(folder).absolute()
    existing = next(path for path in (target, *target.parents) if os.path.lexists(path))
    if not existing.is_dir():
        raise StoreError(f"Cannot write to {folder}: {existing} is a file, not a folder.")
    if not os.access(existing, os.W_OK):
        raise StoreError(f"Cannot write to {folder}: {existing} is read-only.")


def write_folder(folder: PathLike, files: Mapping[str, Content]) -> Path:
    """Write `files` (name to content) into `folder`. None is replaced until all are on disk."""
    target = Path(folder)
    check_writable(target)
    for name in files:
        check_not_an_input(target / name)
        if (target / name).is_dir():
            raise StoreError(f"Cannot write {target / name}: a folder has that name.")
    try:
        target.mkdir(parents=True, exist_ok=True)
        with Scratch(inside=target) as staging:
            for name, content in files.items():
                _write_durably(staging / name, content)
            with exclusive(target / "causalstory"):
                for name in files:
                    (staging / name).replace(target / name)
    except OSError as error:
        raise StoreError(f"Cannot write to {target}: {error.strerror or error}.") from error
    return target


def write_file(path: PathLike, content: Content) -> Path:
    """Write one file atomically."""
    target = Path(path)
    write_folder(target.parent, {target.name: content})
    return target


def _write_durably(path: Path, content: Content) -> None:
    if callable(content):
        content(path)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    with path.open("rb+") as file:
        os.fsync(file.fileno())
