import errno
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from causalstory.errors import InputError, StoreError, UnknownNameError
from causalstory.kg.evidence import EvidenceTable
from causalstory.kg.graph import KnowledgeGraph
from causalstory.kg.patterns import shipped_patterns
from causalstory.kg.store import Store
from tests.kg.helpers import graph_of, supports, written

KILLED_LOAD = """
import os, sys
from causalstory.kg.graph import KnowledgeGraph, Store
Store._commit = lambda *_: os._exit(9)
KnowledgeGraph.add_to_store(*sys.argv[1:])
"""


def table(folder, subject):
    return written(
        folder, f"{subject}.csv", f"subject,predicate,object,count\n{subject},CAUSES,e,2\n"
    )


def subjects(store):
    return {claim.subject for claim in KnowledgeGraph().load(store).claims()}


@pytest.fixture
def store(tmp_path):
    KnowledgeGraph.add_to_store(tmp_path / "store", table(tmp_path, "a"))
    return tmp_path / "store"


def test_sources_are_added_once_listed_and_removed(store, tmp_path):
    added = KnowledgeGraph.add_to_store(store, table(tmp_path, "a"), table(tmp_path, "b"))
    assert [info.name for info in added] == ["b.csv"]
    reader = KnowledgeGraph().load(store, table(tmp_path, "a"))
    Store(store).remove("a.csv")
    assert [info.name for info in Store(store).sources()] == ["b.csv"]
    assert subjects(store) == {"b"}
    assert supports(reader) == {("a", "CAUSES", "e"): (2, 0), ("b", "CAUSES", "e"): (2, 0)}
    with pytest.raises(UnknownNameError, match=r"Nearest names: 'b\.csv'"):
        Store(store).remove("b.cvs")


def test_only_an_edition_of_the_same_file_replaces_a_source(tmp_path):
    def subjects_after(folder, row):
        (tmp_path / folder).mkdir(exist_ok=True)
        path = written(tmp_path / folder, "claims.csv", f"subject,predicate,object,source\n{row}")
        KnowledgeGraph.add_to_store(tmp_path / "store", path)
        return {claim.subject for claim in KnowledgeGraph().load(tmp_path / "store").claims()}

    assert subjects_after("mine", "a,CAUSES,e,first.xml") == {"a"}
    assert subjects_after("mine", "b,CAUSES,e,first.xml") == {"b"}
    assert subjects_after("mine", "c,CAUSES,e,second.xml") == {"b", "c"}
    assert subjects_after("theirs", "d,CAUSES,e,first.xml") == {"b", "c", "d"}


def test_a_kill_leaves_the_earlier_store_and_the_next_load_tidies_up(store, tmp_path):
    killed = subprocess.run([sys.executable, "-c", KILLED_LOAD, store, table(tmp_path, "b")])
    assert killed.returncode == 9
    assert subjects(store) == {"a"}
    KnowledgeGraph.add_to_store(store, table(tmp_path, "c"))
    assert len(list(store.glob("sources/*"))) == 2


def test_a_full_disk_or_one_bad_file_adds_nothing(store, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(InputError):
        KnowledgeGraph.add_to_store(store, table(tmp_path, "b"), written(tmp_path, "x.ttl", "?"))
    monkeypatch.setattr(EvidenceTable, "save", full)
    with pytest.raises(StoreError, match="No space left"):
        KnowledgeGraph.add_to_store(store, table(tmp_path, "b"))
    assert subjects(store) == {"a"}


def test_several_writers_lose_nothing(tmp_path):
    def add(name):
        return KnowledgeGraph.add_to_store(tmp_path / "store", table(tmp_path, name))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, "wxyz"))
    assert subjects(tmp_path / "store") == set("wxyz")


def test_a_folder_of_other_things_is_not_taken_over(tmp_path):
    with pytest.raises(StoreError, match="holds other files"):
        KnowledgeGraph.add_to_store(tmp_path, table(tmp_path, "a"))


def test_a_newer_or_damaged_store_is_named(store):
    next(store.glob("sources/*/entries.parquet")).write_bytes(b"cut")
    with pytest.raises(StoreError, match="Cannot read the store"):
        subjects(store)
    manifest = json.loads((store / "store.json").read_text())
    (store / "store.json").write_text(json.dumps(manifest | {"format_version": 2}))
    with pytest.raises(StoreError, match="is version 2"):
        subjects(store)


def test_the_sample_of_version_1_still_opens(tmp_path):
    sample = shutil.copytree(Path(__file__).parent / "stored" / "version_1", tmp_path / "store")
    (claim,) = KnowledgeGraph().load(sample).claims("Sepsis")
    assert (claim.object, claim.support, claim.evidence[0].year) == ("acute kidney injury", 1, 2001)


def test_rows_are_found_across_row_groups(monkeypatch):
    monkeypatch.setattr("causalstory.kg.evidence.ROWS_PER_GROUP", 4)
    pairs = [(f"s{one}", f"o{other}") for one in range(9) for other in range(one)]
    knowledge = graph_of(";".join(f"{subject},CAUSES,{target}" for subject, target in pairs))
    for number in range(9):
        assert len(knowledge.claims(subjects=f"s{number}")) == number
        assert len(knowledge.claims(objects=f"o{number}")) == 8 - number


def test_the_cache_outlives_a_pattern_but_not_a_source_of_claims(tmp_path):
    claims = written(tmp_path, "claims.csv", "subject,predicate,object\na,CAUSES,b\n")
    pattern = written(tmp_path, "mine.rq", shipped_patterns()[0].text)
    store = Store(tmp_path / "store")
    KnowledgeGraph.add_to_store(store.folder, claims, pattern)
    (store.folder / "cache").mkdir()
    store.remove("mine.rq")
    assert (store.folder / "cache").exists()
    store.remove("claims.csv")
    assert not (store.folder / "cache").exists()
