"""Keep a result from being written over a file that was read to make it.

A command's inputs are all that it has read. A Python session may well open a graph or a model, and
later save another in its place, so there a caller may say whether the result cites the file.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from causalstory.errors import StoreError

__all__ = ["check_not_an_input", "is_input", "note_input", "sparing_inputs"]

_Identity = tuple[int, int, int]

_of_command: ContextVar[set[_Identity] | None] = ContextVar("inputs", default=None)
_of_session: dict[_Identity, bool] = {}


@contextmanager
def sparing_inputs() -> Iterator[None]:
    """Within this block, the inputs are the files that are read in it."""
    token = _of_command.set(set())
    try:
        yield
    finally:
        _of_command.reset(token)


def note_input(path: Path, *, always: bool = False) -> None:
    """`always` makes it an input even of a result that does not cite it."""
    with suppress(OSError):
        identity = _identity(path)
        if (read := _of_command.get()) is not None:
            read.add(identity)
        elif not _of_session.get(identity):
            _of_session[identity] = always


def is_input(path: Path, *, is_cited: bool | None = None) -> bool:
    if not path.exists():
        return False
    if (read := _of_command.get()) is not None:
        return _identity(path) in read
    if is_cited is None:
        return _identity(path) in _of_session
    return is_cited or _of_session.get(_identity(path), False)


def check_not_an_input(path: Path, *, is_cited: bool | None = None) -> None:
    if is_input(path, is_cited=is_cited):
        whose = "session" if _of_command.get() is None else "command"
        raise StoreError(
            f"Cannot write {path}: it is one of this {whose}'s inputs. "
            "Write somewhere else, or move the input."
        )


def _identity(path: Path) -> _Identity:
    """The same under any name or link, until the file is written again."""
    status = path.stat()
    return status.st_dev, status.st_ino, status.st_mtime_ns
