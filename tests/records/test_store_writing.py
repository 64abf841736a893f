"""A store stays whole, whatever happens to the one who writes it."""

import errno
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import causalstory as cs
from causalstory.errors import InputError, StoreError
from causalstory.records import reading
from causalstory.records.store import cache, writing
from tests.records.quarter_files import demo, write_zip


@pytest.fixture
def zips(tmp_path):
    return [write_zip(tmp_path, f"22Q{case}", DEMO=[demo(case)]) for case in (1, 2, 3)]


@pytest.fixture
def store(zips, tmp_path):
    cs.prepare(zips[0], out=tmp_path / "store")
    return tmp_path / "store"


def cases(source):
    return cs.read_records(source, keep_duplicates=True).column("case_id").tolist()


def listing(folder):
    return sorted(path.relative_to(folder) for path in folder.rglob("*"))


def without_entries(store):
    """Cache entries stand for their owners."""
    paths = (path for path in listing(store) if path != Path("cache/recent"))
    return {p.name[:32] if p.parent.name in ("recent", "prepared") else p for p in paths}


def test_the_folder_at_any_moment_is_the_old_store_or_the_new(zips, store, tmp_path, monkeypatch):
    moments, fsync = [], os.fsync

    def photograph(descriptor):
        moments.append(shutil.copytree(store, tmp_path / f"killed{len(moments)}"))
        fsync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", photograph)
        cs.prepare(zips[1], out=store)
    assert {tuple(cases(moment)) for moment in moments} == {("1",), ("1", "2")}
    for moment in moments[::9] + moments[-2:]:
        cs.prepare(zips[1], out=moment)
        assert without_entries(moment) == without_entries(store)


def test_a_killed_writer_leaves_no_lock_and_its_work_is_used(zips, store, monkeypatch):
    script = (
        "import os, sys, causalstory as cs, causalstory.records.preparing as p;"
        "p._resolved = lambda _: os.kill(os.getpid(), 9); cs.prepare(sys.argv[1], out=sys.argv[2])"
    )
    assert subprocess.run([sys.executable, "-c", script, zips[1], store]).returncode == -9
    assert cases(store) == ["1"]
    monkeypatch.setattr(reading, "read_faers", lambda _: pytest.fail("read again"))
    assert len(cs.prepare(zips[:2], out=store)) == 2


def test_a_second_writer_is_refused_and_a_reader_is_not(zips, store):
    with writing.writing(store):
        with pytest.raises(StoreError, match="Another `prepare` is writing"):
            cs.prepare(zips[1], out=store)
        assert cases(store) == ["1"]


def full(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize(("module", "name"), [(writing, "write_table"), (cache, "_write")])
def test_a_full_disk_changes_nothing(zips, store, tmp_path, monkeypatch, module, name):
    before = listing(store)
    monkeypatch.setattr(module, name, full)
    for out in (store, tmp_path / "new"):
        with pytest.raises(StoreError, match="the disk is full"):
            cs.prepare(zips, out=out)
    assert listing(store) == before and not (tmp_path / "new").exists()


def test_a_store_that_cannot_be_written_is_still_read(store, monkeypatch):
    shutil.rmtree(store / "cache")
    monkeypatch.setattr(cache, "_write", full)
    assert cs.read_records(store).drugs["ingredient"].tolist() == ["aspirin"]


def test_a_cache_that_is_cut_short_is_built_again(store):
    for number, file in enumerate((store / "cache").glob("*/*")):
        os.truncate(file, file.stat().st_size * (number % 2) // 2)
    assert cs.read_records(store).drugs["ingredient"].tolist() == ["aspirin"]


def test_the_cache_is_private_and_bounded(tmp_path):
    kept = cache.Cache(tmp_path / "cache", most_bytes=100_000)
    for number in range(60):
        kept.get("owner", number, lambda: {"a": np.zeros(1000)})
    files = list(tmp_path.glob("cache/*/*"))
    assert 50_000 < sum(file.stat().st_size for file in files) <= 100_000
    assert "a" in kept.get("owner", 59, dict)
    assert not any(path.stat().st_mode & 0o077 for path in (*files, tmp_path / "cache"))


def test_a_new_issue_of_a_quarter_replaces_the_old_only_when_asked(zips, store, tmp_path):
    (tmp_path / "again").mkdir()
    reissued, reader = write_zip(tmp_path / "again", "22Q1", DEMO=[demo(5)]), cs.read_records(store)
    with pytest.raises(InputError, match=r"both the quarter 22Q1.*--replace"):
        cs.prepare(reissued, out=store)
    with pytest.raises(InputError, match="both the quarter 22Q1"):
        cs.prepare(reissued, zips[0], out=store, replace=True)
    cs.prepare(reissued, out=store, replace=True)
    assert (cases(store), reader.reports["case_id"].tolist()) == (["5"], ["1"])
    cs.prepare(zips[1], out=store)
    assert len(list(store.glob("parts/*"))) == 2


@pytest.mark.parametrize("name", ["notes.txt", "manifest.json", ".git"])
def test_a_stranger_s_folder_is_left_alone(zips, tmp_path, name):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / name).write_text("{}")
    with pytest.raises(StoreError, match="is no store"):
        cs.prepare(zips, out=tmp_path / "mine")
    assert listing(tmp_path / "mine") == [Path(name)]


def test_only_reports_are_prepared(tmp_path):
    with pytest.raises(InputError, match="Only spontaneous reports"):
        cs.prepare(pd.DataFrame({"drug": [0, 1], "event": [1, 0]}), out=tmp_path / "store")
    assert not listing(tmp_path)


def rewrite(store, change):
    manifest = json.loads((store / "manifest.json").read_text())
    change(manifest)
    (store / "manifest.json").write_text(json.dumps(manifest))


def scribble(store):
    shutil.rmtree(store / "cache")
    with next(store.glob("parts/*/drugs.parquet")).open("r+b") as file:
        file.seek(20)
        file.write(b"scribble")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda s: rewrite(s, lambda m: m.update(format_version=2)), "format 2.*Upgrade"),
        (lambda s: rewrite(s, lambda m: m["parts"][0].update(n_reports=9)), "is damaged"),
        (lambda s: os.truncate(s / "manifest.json", 30), "is damaged"),
        (lambda s: (s / "manifest.json").unlink(), "is damaged"),
        (lambda s: next(s.glob("parts/*/drugs.parquet")).unlink(), "drugs.parquet, from faers"),
        (scribble, "Cannot read .*drugs.parquet"),
    ],
)
def test_a_damaged_or_newer_store_is_refused(zips, store, damage, message):
    damage(store)
    with pytest.raises(StoreError, match=message):
        len(cs.read_records(store))
    with pytest.raises(StoreError, match=message):
        cs.prepare(zips[1], out=store)
    assert any(store.glob("parts/*/reports.parquet"))
