"""An assessment is read back as it was saved, also from the files of the first release."""

import json
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

import causalstory as cs
from causalstory.errors import StoreError
from causalstory.study.assessment.core import Core
from tests.study.test_disclosure import cdm
from tests.study.worlds import as_reports, as_table, assess, claims, confounded

SAVED = Path(__file__).parent / "stored" / "assessment_v1"


def test_its_graph_network_and_story_open():
    assert cs.Graph.read(SAVED / "graph.txt").parents("rash") == ("gout",)
    network = cs.CausalNetwork.read(SAVED / "network.bif")
    assert 0.1 < network.query("rash", do={"gout": "yes"})["yes"] < 0.2
    answer = cs.KnowledgeGraph().load(SAVED / "story.ttl").query("SELECT ?v { ?a cs:verdict ?v }")
    assert answer["v"].tolist() == ["explained"]


def test_no_field_goes_without_a_new_version():
    saved = json.loads((SAVED / "result.json").read_text())
    today = assess(confounded(), claims("gout CAUSES rash 9")).to_dict()
    assert today["format_version"] == saved["format_version"]
    assert today.keys() >= saved.keys()
    assert today["candidates"][0].keys() >= saved["candidates"][0].keys()


@pytest.mark.parametrize(
    ("folder", "verdict", "unit"),
    [
        ("assessment_v1", "explained", "reports"),
        ("table_v1", "signal", "patients"),
        ("withheld_v1", "no_signal", "patients"),
    ],
)
def test_a_result_of_the_first_release_is_read_back(folder, verdict, unit):
    saved = json.loads((SAVED.with_name(folder) / "result.json").read_text())
    result = cs.Assessment.load(SAVED.with_name(folder))
    assert (result.verdict, result.unit, result.explain()) == (verdict, unit, saved["explanation"])
    assert vars(result.adjusted) == saved["adjusted"] and result.to_dict() == saved
    assert (result.counts is None) == (folder == "withheld_v1")
    totals = result.estimate_table()["n_total"].dropna().tolist()
    assert totals == [row["n_total"] for row in saved["estimates"] if row["n_total"]]
    assert result.candidate_table()["reason"].tolist() == [c["reason"] for c in saved["candidates"]]
    assert [str(edge) for edge in result.pag.edges] == [each["edge"] for each in saved["pag"]]
    assert len(result.sentences) > 3 and result.draft.bradford_hill[0].topic == "Strength"


def test_the_graph_of_the_first_release_is_that_of_its_own_file():
    result = cs.Assessment.load(SAVED / "result.json")
    assert result.graph == cs.Graph.read(SAVED / "graph.txt")
    assert result.network.graph.parents("rash") == ("gout",)
    assert result.story.with_role("confounder")[0].support("confounder") == 9


def measured():
    table = confounded(as_table).rename(columns={"gout": "a --> b"})
    return assess(table.assign(rash=table["rash"] + np.arange(len(table)) % 7 / 9), bootstraps=2)


def hardly_exposed():
    rows = np.arange(300)
    return assess(as_reports({"drugol": rows < 2}, {"rash": rows % 9 == 1}))


MAKERS = {
    "reports": lambda _: assess(
        confounded(),
        claims("gout CAUSES rash 9", "drugol TREATS gout 4", "drugol CAUSES rash 2"),
        bootstraps=3,
        exclude="filler",
        constraints=cs.Constraints(priors={("gout", "rash"): 1}),
    ),
    "measured": lambda _: measured(),
    "hardly exposed": lambda _: hardly_exposed(),
    "withheld": lambda at: cs.assess(cdm(at, cases=3), 1, 3, comparator=2, adjust="50"),
    "cohort": lambda at: cs.assess(cdm(at, cases=20), 1, 3, comparator=2, adjust="50"),
}


@pytest.mark.parametrize("kind", MAKERS)
def test_what_is_saved_comes_back(kind, tmp_path):
    result = MAKERS[kind](tmp_path)
    loaded = cs.Assessment.load(result.save(tmp_path / "a"))
    names = [field.name for field in fields(Core) if field.name != "provenance"]
    for name in (*names, "sentences", "summary", "structure", "wider", "draft"):
        assert getattr(loaded, name) == getattr(result, name), name
    assert loaded.provenance.settings == result.provenance.settings
    assert loaded._repr_html_() == result._repr_html_()
    assert loaded.network.graph == result.network.graph
    for file in loaded.save(tmp_path / "b").glob("[!.]*"):
        assert file.read_bytes() == (tmp_path / "a" / file.name).read_bytes()


def test_what_was_not_saved_is_named(tmp_path):
    with pytest.raises(StoreError, match="cases need the data"):
        _ = cs.Assessment.load(SAVED).cases
    (tmp_path / "result.json").write_bytes((SAVED / "result.json").read_bytes())
    with pytest.raises(StoreError, match=r"without its network\.bif"):
        _ = cs.Assessment.load(tmp_path).network


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (None, "Cannot read"),
        (lambda text: text[:999], "not a saved assessment"),
        (lambda text: "[1]", "not a saved assessment"),
        (lambda text: text.replace('"adjusted",', '"adjustd",'), "not a saved assessment"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 2'), "version 2"),
    ],
)
def test_another_file_is_refused(change, message, tmp_path):
    if change:
        (tmp_path / "result.json").write_text(change((SAVED / "result.json").read_text()))
    with pytest.raises(StoreError, match=message):
        cs.Assessment.load(tmp_path)
