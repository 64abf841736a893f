"""A small process that cleans up after this one, should it be killed.

DuckDB, Oxigraph and Java need files with names, which the system does not remove by itself. The
watcher is told each folder that is worked in, and waits for the pipe from its parent to close.
"""

import atexit
import json
import os
import secrets
import shutil
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

__all__ = ["PREFIX", "watched_prefix"]

PREFIX = ".causalstory-scratch-"

# The script is named in the environment, so that `pkill -f causalstory` spares the watcher.
_RUN = "import os, runpy; runpy.run_path(os.environ['WATCHER'], run_name='__main__')"


class _Watcher:
    def __init__(self) -> None:
        self.prefix = f"{PREFIX}{secrets.token_hex(6)}-"
        self._folders: set[Path] = set()
        self._process: subprocess.Popen[bytes] | None = None
        self._turn = threading.Lock()

    def watch(self, folder: Path) -> None:
        with self._turn, suppress(OSError, ValueError):  # With no watcher, the next run cleans up.
            if self._process is None:
                self._process = subprocess.Popen(
                    [sys.executable, "-I", "-S", "-c", _RUN],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    env=os.environ | {"WATCHER": __file__},
                    cwd=folder.anchor,
                    start_new_session=True,  # A signal to the whole job must not reach it.
                )
                self._tell([self.prefix, [os.fspath(Path(p).absolute()) for p in sys.path]])
            if folder not in self._folders:
                self._tell(str(folder))
                self._folders.add(folder)

    def let_go(self) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.close()

    def finish(self) -> None:
        self.let_go()
        if self._process:
            self._process.wait()

    def _tell(self, message: object) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.write(json.dumps(message).encode() + b"\n")


_watcher = _Watcher()


def watched_prefix(folder: Path) -> str:
    """Whatever in `folder` has a name that starts so is removed when this process ends."""
    _watcher.watch(folder.absolute())
    return _watcher.prefix


def _start_afresh() -> None:
    """A forked worker may outlive its parent, so it must not hold the parent's pipe open."""
    global _watcher
    _watcher.let_go()
    _watcher = _Watcher()


def _clean_up_afterwards() -> None:
    (prefix, search_path), *folders = map(json.loads, sys.stdin.read().splitlines())
    for folder in folders:
        for home in Path(folder).glob(f"{prefix}*"):
            shutil.rmtree(home, ignore_errors=True)
    sys.path[:] = search_path
    for folder in map(Path, folders):
        if os.path.lexists(folder / ".causalstory.lock"):  # It was killed while saving.
            from causalstory.files.swap import settled

            with suppress(OSError), settled(folder):
                pass


if __name__ == "__main__":
    _clean_up_afterwards()
else:
    atexit.register(lambda: _watcher.finish())
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=_start_afresh)
