"""No command destroys its input or another's work, or begins a job that cannot end."""

import sys

import pandas as pd
import pyarrow as pa
import pytest

from causalstory.errors import LimitError
from causalstory.files import grids, layout, reading
from causalstory.files.tables import read_table
from causalstory.kg import sparql
from causalstory.study.screening.checkpoint import Checkpoint

TABLE = "drug,event,x\n" + "0,0,1\n1,1,0\n0,1,1\n1,0,1\n0,0,0\n" * 10
CLAIMS = "subject,predicate,object\naspirin,causes,bleeding\n"
TURTLE = '<urn:example:a> <http://www.w3.org/2000/01/rdf-schema#label> "a" .'


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "table.csv").write_text(TABLE)
    (tmp_path / "abstract.txt").write_text("Aspirin causes bleeding.")


@pytest.mark.parametrize(
    ("name", "content", "command"),
    [
        ("graph.txt", TABLE, "discover graph.txt --bootstraps 0 --out ."),
        ("signals.csv", "drug,event\nx,event\n", "screen table.csv --pairs {} --out ."),
        ("claims.csv", CLAIMS, "kg extract abstract.txt --knowledge {} --out claims.csv"),
        ("mine.ttl", TURTLE, "kg export mine.ttl --knowledge {} --no-starter"),
        ("cases.csv", TABLE, "cases build {} --target event --overwrite --out cases.csv"),
    ],
)
def test_an_output_never_replaces_an_input(run, tmp_path, name, content, command):
    file = tmp_path / name
    file.write_text(content)
    done = run(*(word.format(file) for word in command.split()))
    assert (done.code, file.read_text()) == (2, content)
    assert "one of this command's inputs" in done.err or "did not write it" in done.err


def test_what_one_command_read_the_next_may_replace(run, tmp_path):
    search = ("discover", "table.csv", "--bootstraps", 0, "--out")
    assert run(*search, "first").code == 0
    assert run(*search, "second", "--truth", "first/graph.txt").code == 0
    assert run(*search, "first").code == 0


def test_a_screen_goes_on_when_another_in_its_folder_ends(tmp_path):
    going_on, rows = Checkpoint(tmp_path), pa.table({"n_cases": [3]})
    going_on.put(("rash", [], ["drugol"]), rows)
    assert Checkpoint(tmp_path).get(("rash", [], ["drugol"])) == rows
    Checkpoint.discard(tmp_path)
    going_on.put(("itch", [], ["drugol"]), rows)
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(
    "command",
    [
        "discover table.csv --bootstraps",
        "assess table.csv --drug drug --event event --bootstraps",
    ],
)
def test_a_billion_repeats_are_refused(run, command):
    done = run(*command.split(), 10**9, "--out", "out")
    assert done.code == 2
    assert "at most 100,000" in done.err


def test_a_table_has_a_limit_on_its_columns(monkeypatch):
    monkeypatch.setattr(layout, "MAX_COLUMNS", 2)
    for source in ("table.csv", pd.read_csv("table.csv")):
        with pytest.raises(LimitError, match="3 columns, and the limit is 2"):
            read_table(source)


def test_a_table_has_a_limit_on_its_lines(monkeypatch):
    monkeypatch.setattr(reading, "MAX_LINE_CHARACTERS", len("drug,event,x"))
    assert len(read_table("table.csv").frame) == 50
    monkeypatch.setattr(reading, "MAX_LINE_CHARACTERS", len("drug,event,x") - 1)
    with pytest.raises(LimitError, match="a line of over 11"):
        read_table("table.csv")


def test_a_cell_of_many_short_lines_has_the_same_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(grids, "MAX_LINE_CHARACTERS", 10)
    (tmp_path / "table.csv").write_text('id,note\n1,"one\ntwo\nthree"\n')
    with pytest.raises(LimitError, match="a cell of over 10"):
        read_table("table.csv")


def test_parquet_is_held_to_the_limit_on_expansion(monkeypatch):
    monkeypatch.setattr(reading, "FREE_EXPANSION_BYTES", 0)
    constant = pd.DataFrame({"a": pd.Series(0, range(10**6))})
    constant.to_parquet("constant.parquet", max_rows_per_page=10**6)
    with pytest.raises(LimitError, match="500 times"):
        read_table("constant.parquet")


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces this cap.")
@pytest.mark.parametrize(("gigabytes", "expected"), [(16, 4), (2, 2)])
def test_a_query_gets_the_lower_of_our_cap_and_the_system_s(monkeypatch, gigabytes, expected):
    caps = [(gigabytes << 30, 32 << 30)]
    monkeypatch.setattr("resource.getrlimit", lambda _: caps[-1])
    monkeypatch.setattr("resource.setrlimit", lambda _, cap: caps.append(cap))
    sparql._cap_memory()
    assert caps[-1] == (expected << 30, 32 << 30)


@pytest.mark.parametrize("option", ["--drug", "--event"])
def test_assess_drops_no_name_that_was_given(run, tmp_path, option):
    ran = run("assess", tmp_path, "--drug", "a", "--event", "b", option, "c", "--out", tmp_path)
    assert (ran.code, f"takes one {option}" in ran.err) == (2, True)
