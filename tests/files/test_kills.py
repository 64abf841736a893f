import os
import random
import sys

import pytest

from benchmarks.kills import files_of, killed, litter, trials
from causalstory.files.scratch import Scratch
from causalstory.files.writing import write_folder

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="It forks, and waits on a process handle."),
    pytest.mark.filterwarnings("ignore:.*fork"),
]

OLD = {"report.html": "old", "graph.txt": "old", "patients.csv": "stale"}
NEW = {"report.html": "new", "graph.txt": "new", "edges.csv": "fresh"}


def test_a_folder_is_wholly_old_or_wholly_new_after_a_kill(tmp_path):
    calls = sorted(random.Random(0).sample(range(1, 50), 20))
    writers = (lambda folder, files=files: write_folder(folder, files) for files in (OLD, NEW))
    outcomes = +trials(*writers, files_of, tmp_path, calls)
    assert outcomes.keys() == {"old", "new"}


def test_the_trial_catches_a_writer_that_renames_one_file_after_another(tmp_path):
    def writer(files):
        return lambda folder: [(folder / name).write_text(text) for name, text in files.items()]

    assert trials(writer(OLD), writer(NEW), files_of, tmp_path)["mixed or lost"]


@pytest.mark.parametrize("with_watcher", [False, True])
def test_a_temporary_copy_ends_with_its_process_or_else_at_the_next_save(tmp_path, with_watcher):
    def copy(_):
        with Scratch() as folder:
            (folder / "patients.csv").write_text("private")
            for _ in range(20):
                (folder / "more").write_text("private")

    temporary = tmp_path / "temporary"
    temporary.mkdir()
    assert killed(copy, tmp_path, temporary, at_call=20, with_watcher=with_watcher)
    assert bool(litter(temporary)) == with_watcher
    killed(lambda folder: write_folder(folder, NEW), tmp_path, temporary, at_call=0)
    assert not list(temporary.iterdir())


def test_a_disk_without_links_still_gets_the_new_result(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "symlink", refuse)
    for files in (OLD, NEW):
        write_folder(tmp_path, files)
    assert files_of(tmp_path) == {name: text.encode() for name, text in NEW.items()}
    assert not litter(tmp_path)
