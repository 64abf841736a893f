"""Change several files of a folder in one step, and leave the folder itself where it is.

For a moment each name is a symbolic link through one link, `current`, which points at the old
files and then at the new. One rename of that link changes them all. Settling puts the files that
the names lead to back in their place, so it undoes a swap that was cut short before that rename,
and completes one that was cut short after it.
"""

import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from causalstory.files.locks import exclusive

__all__ = ["settled", "swap_in"]

_SWAP = ".causalstory-swap"


@contextmanager
def settled(folder: Path) -> Iterator[None]:
    """Sole use of a folder that has no swap under way, before the block or after it."""
    with exclusive(folder / "causalstory"):
        _settle(folder)
        try:
            yield
        finally:
            _settle(folder)


def swap_in(folder: Path, staged: Path, stale: Collection[str]) -> None:
    """Within `settled`: the files in `staged` enter the folder as those named `stale` leave it."""
    swap = folder / _SWAP
    names = sorted({*stale, *(file.name for file in staged.iterdir())})
    (swap / "old").mkdir(parents=True)
    staged.rename(swap / "new")
    try:
        for name in names:
            if (folder / name).exists():
                (swap / "old" / name).hardlink_to(folder / name)
        (swap / "next").symlink_to("new")
        (swap / "current").symlink_to("old")
    except OSError:  # This disk has no links. The old files leave first, so the two never mix.
        (swap / "new").rename(swap / "current")
        for name in names:
            (folder / name).unlink(missing_ok=True)
        return
    for name in names:
        (swap / "link").symlink_to(Path(_SWAP, "current", name))
        (swap / "link").replace(folder / name)
    (swap / "next").replace(swap / "current")


def _settle(folder: Path) -> None:
    swap = folder / _SWAP
    if swap.is_symlink() or not swap.exists():
        return
    current = swap / "current"
    links = {
        file.name
        for file in folder.iterdir()
        if file.is_symlink() and file.readlink() == Path(_SWAP, "current", file.name)
    }
    # With links, a name that is no longer one has since been written by someone else.
    names = links if current.is_symlink() else links | {file.name for file in current.glob("*")}
    for name in sorted(names):
        if (current / name).exists():
            (current / name).replace(folder / name)
        else:
            (folder / name).unlink()
    shutil.rmtree(swap)
