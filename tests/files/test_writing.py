import errno
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from causalstory.errors import StoreError
from causalstory.files.formats import csv_text, json_text
from causalstory.files.ownership import LEDGER
from causalstory.files.writing import write_folder


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.name != LEDGER}


def test_a_full_disk_leaves_the_earlier_result_and_other_files_whole(tmp_path, monkeypatch):
    write_folder(tmp_path, {"a": "old", "b": "old", "notes": "mine"})
    calls = iter([None, OSError(errno.ENOSPC, "No space left on device")])

    def fsync(_):
        if error := next(calls):
            raise error

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(StoreError, match="No space left"):
        write_folder(tmp_path, {"a": "new", "b": "new"})
    assert contents(tmp_path) == {"a": "old", "b": "old", "notes": "mine"}


def test_writers_at_once_leave_one_whole_result(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: write_folder(tmp_path, dict.fromkeys("abcdef", str(n))), range(12)))
    assert len(set(contents(tmp_path).values())) == 1


def test_a_file_in_the_way_is_named(tmp_path):
    (tmp_path / "out").write_text("mine")
    with pytest.raises(StoreError, match="is a file"):
        write_folder(tmp_path / "out" / "inner", {"a": ""})


def test_csv_holds_no_formula_and_keeps_numbers():
    frame = pd.DataFrame({"=name": ["=cmd()", "@x", "-1+cmd()", "-", "-2.5"], "n": -np.arange(5)})
    assert csv_text(frame).split() == [
        "'=name,n",
        "'=cmd(),0",
        "'@x,-1",
        "'-1+cmd(),-2",
        "-,-3",
        "-2.5,-4",
    ]


def test_json_has_null_for_what_is_not_a_number():
    assert json.loads(json_text({"a": np.array([1, np.nan, np.inf])})) == {"a": [1, None, None]}


def test_processes_take_turns_whatever_their_temporary_folder(tmp_path):
    counter = tmp_path / "shared" / "count"
    write_folder(counter.parent, {"count": "0"})
    add = """
import pathlib, sys, time
from causalstory.files.writing import exclusive
path = pathlib.Path(sys.argv[1])
for _ in range(15):
    with exclusive(path):
        seen = int(path.read_text())
        time.sleep(0.005)
        path.write_text(str(seen + 1))
"""
    writers = [
        subprocess.Popen(
            [sys.executable, "-c", add, counter],
            env=os.environ | {"TMPDIR": tempfile.mkdtemp(dir=tmp_path)},
        )
        for _ in range(3)
    ]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert contents(counter.parent) == {"count": "45"}


def test_a_function_may_write_a_file(tmp_path):
    write_folder(tmp_path, {"a": lambda path: path.write_text("large"), "b": "small"})
    assert contents(tmp_path) == {"a": "large", "b": "small"}
