import os
import subprocess
import sys

import pytest

from causalstory.files.ownership import LEDGER
from causalstory.files.scratch import Scratch
from causalstory.files.writing import write_folder

HOLD = """
import pathlib, sys
from causalstory.files.scratch import Scratch
with Scratch(pathlib.Path(sys.argv[1])) as folder:
    (folder / "patients").write_text("private")
    print(folder / "patients", flush=True)
    sys.stdin.read()
"""


def test_a_folder_in_use_is_kept_and_a_killed_process_s_is_removed(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HOLD, tmp_path], **pipes) as other:
        held = tmp_path / other.stdout.readline().strip()
        write_folder(tmp_path, {"a": "1"})
        assert held.read_text() == "private"
        other.kill()
    write_folder(tmp_path, {"a": "2"})
    assert [path.name for path in tmp_path.iterdir() if path.name != LEDGER] == ["a"]


def test_a_folder_that_never_got_its_files_is_removed_only_once_it_is_old(tmp_path):
    home = tmp_path / ".causalstory-scratch-early"
    home.mkdir()
    write_folder(tmp_path, {"a": "1"})
    assert home.exists()
    os.utime(home, (0, 0))
    write_folder(tmp_path, {"a": "2"})
    assert not home.exists()


def test_it_ends_with_its_block_or_its_object(tmp_path):
    kept = Scratch(tmp_path)
    with pytest.raises(ZeroDivisionError), Scratch(tmp_path) as folder:
        (folder / "half").write_text(str(1 / 0))
    assert list(tmp_path.iterdir()) == [kept.path.parent]
    assert kept.path.parent.stat().st_mode & 0o077 == 0
    del kept
    assert not list(tmp_path.iterdir())
