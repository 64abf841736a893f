"""Private working folders that do not outlive their use.

They may hold patient data or half a result. If the process is killed, its watcher removes them.
In case both end at once, as when the power fails, each is locked while in use, and making a new
one removes the unlocked ones beside it and in the system's temporary folder.
"""

import shutil
import tempfile
import time
import weakref
from contextlib import suppress
from functools import cache
from pathlib import Path

from filelock import FileLock

from causalstory.files.watcher import PREFIX, watched_prefix

__all__ = ["Scratch"]

_SECONDS_TO_START = 60


class Scratch:
    """An empty folder at `path`, until the `with` block ends or this object is dropped.

    It is made in the system's temporary folder, or `inside` the one that its files will move to.
    """

    def __init__(self, inside: Path | None = None) -> None:
        parent = inside or Path(tempfile.gettempdir())
        _sweep_temporary_folder()
        _remove_abandoned(parent)
        home = Path(tempfile.mkdtemp(prefix=watched_prefix(parent), dir=parent)).absolute()
        lock = FileLock(home / "lock", thread_local=False)
        self.remove = weakref.finalize(self, _remove, home, lock)
        lock.acquire()
        self.path = home / "files"
        self.path.mkdir()

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *_: object) -> None:
        self.remove()


def _remove(home: Path, lock: FileLock) -> None:
    shutil.rmtree(home / "files", ignore_errors=True)
    lock.release()
    shutil.rmtree(home, ignore_errors=True)


@cache
def _sweep_temporary_folder() -> None:
    _remove_abandoned(Path(tempfile.gettempdir()))


def _remove_abandoned(parent: Path) -> None:
    for home in parent.glob(f"{PREFIX}*"):
        lock = FileLock(home / "lock", blocking=False)
        with suppress(OSError):  # In use, or someone else's.
            if not (home.is_symlink() or _may_be_starting(home)):
                lock.acquire()
                _remove(home, lock)


def _may_be_starting(home: Path) -> bool:
    """A new folder is unlocked for a moment, before it has `files`."""
    return not (home / "files").exists() and time.time() - home.stat().st_mtime < _SECONDS_TO_START
