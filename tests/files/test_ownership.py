"""Only what causalstory wrote is replaced, and never an input."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import causalstory as cs
from causalstory.errors import StoreError
from causalstory.files.ownership import LEDGER
from causalstory.files.tables import read_table
from causalstory.files.writing import write_export, write_folder

TESTS = Path(__file__).parents[1]
RESULT = {"report.html": "new", "result.json": "{}", "signals.csv": "a,b\n1,2\n"}
CLAIMS = pd.DataFrame({"subject": ["aspirin"], "predicate": ["causes"], "object": ["nausea"]})


def names(folder):
    return {path.name for path in folder.glob("[!.]*")}


@pytest.mark.parametrize("name", [*RESULT, "graph.txt", "patients.csv"])
def test_a_strangers_file_with_a_results_name_stops_the_whole_save(tmp_path, name):
    (tmp_path / name).write_text("Graph Nodes:\nmine")
    with pytest.raises(StoreError, match=f"{name}: causalstory did not write it"):
        write_folder(tmp_path, RESULT | {name: "new"})
    assert [path.read_text() for path in tmp_path.iterdir()] == ["Graph Nodes:\nmine"]


def test_a_file_that_was_edited_is_neither_replaced_nor_removed(tmp_path):
    write_folder(tmp_path, RESULT)
    (tmp_path / "signals.csv").write_text("a,b,my notes\n1,2,seen\n")
    with pytest.raises(StoreError, match="has been changed since"):
        write_folder(tmp_path, RESULT)
    write_folder(tmp_path, {"report.html": "another kind"})
    assert names(tmp_path) == {"report.html", "signals.csv"}


def test_a_result_takes_its_other_files_with_it_and_leaves_those_saved_apart(tmp_path):
    write_folder(tmp_path, RESULT | {"patients.csv": "private"})
    write_folder(tmp_path, {"network.bif": "apart"})
    assert "patients.csv" in names(tmp_path)
    write_folder(tmp_path, RESULT)
    assert names(tmp_path) == {*RESULT, "network.bif"}


def test_an_assessment_saved_by_version_1_is_replaced(tmp_path):
    shutil.copytree(TESTS / "study/stored/assessment_v1", tmp_path, dirs_exist_ok=True)
    (tmp_path / "patients.csv").write_text("id,age\n1,70\n")
    write_folder(tmp_path, RESULT | {"graph.txt": "new"})
    assert names(tmp_path) == {*RESULT, "graph.txt", "patients.csv"}


def test_cases_and_a_model_saved_by_version_1_are_replaced(tmp_path):
    shutil.copytree(TESTS / "cbr/samples/format_1", tmp_path, dirs_exist_ok=True)
    write_folder(tmp_path, dict.fromkeys(names(tmp_path), "new"))
    model = shutil.copy(TESTS / "progression/stored/markov_v1.json", tmp_path / "any name")
    assert write_export(model, "new").read_text() == "new"


def test_a_result_that_was_copied_without_its_ledger_is_replaced(tmp_path):
    rows = np.random.default_rng(0).normal(size=(50, 3)).cumsum(axis=1)
    cs.discover(pd.DataFrame(rows, columns=list("abc"))).save(tmp_path)
    (tmp_path / LEDGER).unlink()
    write_folder(tmp_path, RESULT)
    assert names(tmp_path) == {*RESULT}


@pytest.mark.parametrize("name", ["all.ttl", "all.nt", "all.rdf", "all.jsonld"])
def test_a_named_file_replaces_an_export_but_no_input_and_no_other_file(tmp_path, name):
    path, graph = tmp_path / name, cs.KnowledgeGraph()
    path.write_text("@prefix cs: <urn:causalstory:vocabulary#> . # My own claims")
    with pytest.raises(StoreError, match="did not write it"):
        graph.export(path)
    path.write_text("")
    loaded = cs.KnowledgeGraph().load(graph.export(path))
    loaded.add_claims(CLAIMS)
    with pytest.raises(StoreError, match="inputs"):
        loaded.export(path)
    graph.add_claims(CLAIMS)
    assert "aspirin" in graph.export(path).read_text()
    assert list(tmp_path.iterdir()) == [path]


def test_a_model_saved_into_a_result_is_still_ours(tmp_path):
    model = (TESTS / "progression/stored/markov_v1.json").read_text()
    write_folder(tmp_path, RESULT | {"model.json": model})
    write_export(tmp_path / "model.json", model + "\n")
    write_folder(tmp_path, RESULT | {"model.json": "third"})
    assert (tmp_path / "model.json").read_text() == "third"


def test_a_table_that_was_read_is_neither_replaced_nor_removed_from_python(tmp_path):
    read_table(write_folder(tmp_path, RESULT) / "signals.csv")
    with pytest.raises(StoreError, match="one of this session's inputs"):
        write_folder(tmp_path, RESULT | {"signals.csv": "other"})
    write_folder(tmp_path, {"report.html": "another kind"})
    assert names(tmp_path) == {"report.html", "signals.csv"}


def test_a_graph_may_be_opened_and_saved_again_unless_it_is_the_truth(tmp_path):
    cs.Graph.read(cs.Graph(["a", "b"], []).save(tmp_path) / "graph.txt")
    cs.Graph(["a", "b", "c"], []).save(tmp_path)
    rows = np.random.default_rng(0).normal(size=(50, 3)).cumsum(axis=1)
    found = cs.discover(pd.DataFrame(rows, columns=list("abc")), truth=tmp_path / "graph.txt")
    with pytest.raises(StoreError, match="inputs"):
        found.save(tmp_path)


def test_extracted_claims_are_replaced_unless_they_were_the_knowledge(tmp_path):
    text, out, graph = tmp_path / "abstract.txt", tmp_path / "out", cs.KnowledgeGraph()
    graph.add_claims(CLAIMS)
    for sentence in ("Aspirin causes nausea.", "Aspirin induced nausea."):
        text.write_text(sentence)
        saved = cs.extract_claims(text, knowledge=graph).save(out) / "claims.csv"
        loaded = cs.KnowledgeGraph().load(saved)
    text.write_text("Aspirin prevents nausea.")
    with pytest.raises(StoreError, match="inputs"):
        cs.extract_claims(text, knowledge=loaded).save(out)
