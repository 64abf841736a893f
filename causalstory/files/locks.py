"""Writers of one file take turns."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

__all__ = ["exclusive"]


@contextmanager
def exclusive(path: str | os.PathLike[str]) -> Iterator[None]:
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
