import json
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from causalstory import CaseBase, InputError
from causalstory.cbr.problems import read_problems
from causalstory.cbr.store import Store
from causalstory.errors import StoreError
from tests.cbr.helpers import PREGNANT, PRIMARY, SECONDARY, clinic, machines

SAMPLES = Path(__file__).parent / "samples"

KILLED_MID_WRITE = """
import os, signal, sys
from causalstory.cbr.case import Case
from causalstory.cbr.store import Store
store = Store.open(sys.argv[1])
schema = store.model().schema
with store.transaction(write=True):
    for number in range(600):
        store.put_case(Case(f"{number:05000}", {"TSH": 1.0}, "negative"), schema)
    os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_kill_in_the_middle_of_a_write_loses_nothing(file):
    with CaseBase.open(file) as base:
        before, size = list(base), file.stat().st_size
    assert subprocess.run([sys.executable, "-c", KILLED_MID_WRITE, file]).returncode == -9
    assert file.stat().st_size > size
    assert list(CaseBase.open(file)) == before


def test_two_writers_both_keep_their_cases_and_see_each_others(base, file):
    def write(author):
        with CaseBase.open(file) as own:
            for age in range(10):
                own.retain(PREGNANT | {"age": age}, SECONDARY, author=author)
                own.revise("p0", author=author)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write, "ab"))
    assert len(base) == 140
    assert sorted(revision.author for revision in base.case("p0").history) == [*"a" * 10, *"b" * 10]


def test_a_reader_follows_a_base_that_is_built_again(base, file):
    CaseBase.build(clinic(20), "class").save(file)
    assert (len(base), base.model.ontology.name) == (20, "")


def test_one_table_is_never_explained_by_two_builds(base, file, monkeypatch):
    def read_and_rebuild(table, schema):
        CaseBase.build(clinic(20), "sex").save(file)
        return read_problems(table, schema)

    monkeypatch.setattr("causalstory.cbr.casebase.read_problems", read_and_rebuild)
    with pytest.raises(StoreError, match="built anew"):
        base.explain(clinic(4))


def test_building_again_never_drops_a_review_or_another_file_unasked(base, file, tmp_path):
    base.revise("p0", PRIMARY)
    fresh, notes = CaseBase.build(clinic(20), "class"), tmp_path / "notes.txt"
    notes.write_text("Not a case base, and not to be lost." * 9)
    with pytest.raises(InputError, match="would be lost"):
        fresh.save(file)
    with pytest.raises(StoreError, match="not a case base"):
        fresh.save(notes)
    assert len(base.case("p0").history) == 1
    fresh.save(file, overwrite=True)
    assert len(base) == 20


def run_sql(file, statement):
    with closing(sqlite3.connect(file)) as connection, connection:
        connection.execute(statement)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: f.write_bytes(f.read_bytes()[:20_000]), "damaged"),
        (lambda f: f.write_bytes(b"age,sex\n" * 99), "not a case base"),
        (lambda f: f.write_bytes(b""), "not a case base"),
        (lambda f: run_sql(f, "DELETE FROM cases WHERE id = 'p119'"), "cases are missing"),
        (lambda f: run_sql(f, "UPDATE columns SET codes = x'00' WHERE number = 2"), "damaged"),
        (lambda f: run_sql(f, "DELETE FROM columns WHERE number = 2"), "damaged"),
        (lambda f: run_sql(f, "DELETE FROM cases WHERE id = 'p7'"), "cases are missing"),
        (lambda f: run_sql(f, "DROP TABLE facts"), "damaged"),
        (lambda f: run_sql(f, "UPDATE model SET content = '{}'"), "its model"),
        (lambda f: run_sql(f, "PRAGMA user_version = 7"), "format 7"),
        (lambda f: f.unlink(), "no case base"),
    ],
)
def test_damage_is_named(file, damage, message):
    damage(file)
    with pytest.raises(StoreError, match=message) as raised:
        CaseBase.open(file)
    assert file.name in str(raised.value)


def test_a_damaged_case_is_never_read_and_verifying_finds_it(file):
    file.write_bytes(file.read_bytes().replace(b"p8negative[", b"p8negatime["))
    with CaseBase.open(file) as base:
        for use in (base.verify, lambda: base.case("p8"), lambda: base.explain(clinic()[8:9])):
            with pytest.raises(StoreError, match="case 'p8' does not match its checksum"):
                use()


def test_stored_codes_answer_as_the_rows_themselves_do(workshop):
    model, cases = workshop.model, list(workshop)
    uncoded = Store.create(model)
    with uncoded.transaction(write=True):
        for case in cases:
            uncoded.put_case(case, model.schema)
    queries = machines(20, seed=8).assign(heat=lambda frame: frame["heat"] * 2)
    assert (
        CaseBase(uncoded).explain(queries).to_frame().equals(workshop.explain(queries).to_frame())
    )


def test_a_full_disk_changes_nothing(base, file):
    before = list(base)
    base._store._connection.execute("PRAGMA max_page_count = 1")
    with pytest.raises(StoreError, match="disk is full"):
        base.retain_table(clinic(80, seed=6).drop(columns="patient_id"))
    assert list(base) == list(CaseBase.open(file)) == before


def test_an_exported_model_that_was_edited_is_refused(tmp_path):
    shared = shutil.copytree(SAMPLES / "format_1", tmp_path / "xml") / "casebase.json"
    shared.write_text(json.dumps(json.loads(shared.read_text()), indent=2))
    assert len(CaseBase.from_xml(shared.parent)) == 4
    shared.write_text(shared.read_text().replace('"k": 3', '"k": 0'))
    with pytest.raises(InputError, match="changed after the export"):
        CaseBase.from_xml(shared.parent)


def test_xml_loses_nothing(base, tmp_path):
    note = "two\r\nlines, a bell \x07, \\u0041 and <b>&amp;"
    case = base.retain(
        PREGNANT, SECONDARY, statements=f"age up to 35 causes {SECONDARY}", note=note
    )
    base.revise(case.id, remove="pregnant lowers TSH", author="'); DROP TABLE cases; --")
    base.revise_ontology(add="sex M lowers TT4")
    folder = base.export_xml(tmp_path / "xml")
    copy = CaseBase.from_xml(folder)
    queries = clinic(12, seed=3)
    assert len(list(folder.glob("*.xml"))) == len(base)
    assert (list(copy), copy.facts, copy.model) == (list(base), base.facts, base.model)
    assert copy.case(case.id).history[0].note == note
    assert copy.explain(queries).to_frame().equals(base.explain(queries).to_frame())
    assert base.import_xml(folder) == 0


def test_xml_keeps_sets_and_missing_values(tmp_path):
    base = CaseBase.build(machines(40), "state")
    assert list(CaseBase.from_xml(base.export_xml(tmp_path))) == list(base)


CASE = '<case version="1" id="{}" solution="negative"><problem>{}</problem></case>'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('<!DOCTYPE case [<!ENTITY a "b">]><case id="&a;"/>', "entities"),
        ("<case", "Cannot read b.xml"),
        (CASE.format("x", '<value feature="TSSH" value="1"/>'), "b.xml.*TSSH"),
        (CASE.format("x", '<value feature="age" value="455"/>'), "455 is impossible"),
        (CASE.format("p0", '<value feature="TSH" value="1"/>'), "different case 'p0'"),
        (CASE.format("x", '<valeu feature="TSH" value="1"/>'), "<valeu> does not belong"),
        (CASE.format("x", '<value feature="TSH" value="1"/>' * 2), "two values for 'TSH'"),
        (CASE.format("x", "").replace('"1"', '"2"'), "format 2"),
    ],
)
def test_one_bad_xml_file_stops_the_whole_import(base, tmp_path, text, message):
    (tmp_path / "a.xml").write_text(CASE.format("new", '<value feature="TSH" value="1"/>'))
    (tmp_path / "b.xml").write_text(text)
    with pytest.raises(InputError, match=message):
        base.import_xml(tmp_path)
    assert len(base) == 120


def test_the_stored_samples_of_format_1_open(tmp_path):
    stored = CaseBase.open(shutil.copy(SAMPLES / "format_1.db", tmp_path))
    exported = CaseBase.from_xml(SAMPLES / "format_1")
    assert list(stored) == list(exported)
    assert str(stored.case("4").statements[0]) == "heat above 80 causes failed"
    assert stored.predict({"heat": 95, "oiled": "no"}).solution == "failed"


@pytest.mark.parametrize("lost", ["case-0000002.xml", "case-0000004.xml"])
@pytest.mark.parametrize("is_format_1", [True, False])
def test_an_export_that_lost_a_file_is_refused(lost, is_format_1, tmp_path):
    whole, folder = CaseBase.from_xml(SAMPLES / "format_1"), tmp_path / "xml"
    shutil.copytree(SAMPLES / "format_1", folder) if is_format_1 else whole.export_xml(folder)
    (folder / lost).unlink()
    for read in (CaseBase.from_xml, whole.import_xml):
        with pytest.raises(InputError, match=r"incomplete: it lacks case.0*" + lost[-5]):
            read(folder)


def test_an_import_into_a_base_brings_the_facts_once_and_the_newer_one_stands(base, tmp_path):
    other = CaseBase.from_xml(base.export_xml(tmp_path / "before"))
    base.revise_ontology(add=["sex M lowers TT4", "sex F raises TSH"], author="a")
    other.revise_ontology(add="sex F raises TSH", author="b")
    other.revise_ontology(remove="sex F raises TSH", author="b")
    folder = base.export_xml(tmp_path / "after")
    assert other.import_xml(folder) == other.import_xml(folder) == 0
    assert [fact.author for fact in other.facts] == ["b", "b", "a"]
    assert base.facts[0].statement in other.statements
    assert base.facts[1].statement not in other.statements


def test_codes_that_differ_in_case_stay_apart_as_features_and_solutions(tmp_path):
    rows = [("137L.", "Male", "H33z."), ("137l.", "male", "H33Z.")] * 10 + [
        ("G30..", "Male", "H33z.")
    ]
    table = pd.DataFrame(rows, columns=["smoking", "sex", "finding"])
    base = CaseBase.from_xml(CaseBase.build(table, "finding").export_xml(tmp_path))
    assert base.solutions == {"H33z.": 11, "H33Z.": 10}
    assert {case.problem["sex"] for case in base} == {"Male"}
    assert base.predict({"smoking": "137l.", "sex": "MALE"}).solution == "H33Z."
    with pytest.raises(InputError, match="no category 'g30"):
        base.retain({"smoking": "g30.."}, "H33z.")
    assert base.retain({"smoking": "g30.."}, "h33z.", allow_new=True).problem["smoking"] == "g30.."
    assert len(base.solutions) == 3
