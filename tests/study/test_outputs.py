"""The command, and the five files that it writes."""

import json

import pandas as pd
import pytest
from pgmpy.readwrite import BIFReader

import causalstory as cs
from tests.study.worlds import World, as_reports, claims

FILES = {"report.html", "result.json", "story.ttl", "graph.txt", "network.bif"}


def test_acyclovir_and_kidney_injury_in_real_reports(shared_data, run, tmp_path):
    safety = shared_data / "safety"
    done = run(
        *("assess", safety / "faers_pooled", "--drug", "acyclovir"),
        *("--event", "acute kidney injury", "--events", safety / "reference_sets/omop_events.csv"),
        *("--out", tmp_path, "--bootstraps", 2, "--keep-duplicates"),
    )
    result = json.loads((tmp_path / "result.json").read_text())
    assert done.code == 0
    assert {path.name for path in tmp_path.glob("[!.]*")} == FILES
    assert (result["counts"]["a"], result["counts"]["b"]) == (29, 180)
    assert {"source", "age", "sex"} <= {
        c["name"] for c in result["candidates"] if c["decision"] == "adjusted"
    }
    assert "clinically unreviewed" in (tmp_path / "report.html").read_text()
    assert "acyclovir" in cs.Graph.read(tmp_path / "graph.txt").nodes


def test_a_raw_quarter_needs_no_options(shared_data, run, tmp_path):
    quarter = shared_data / "safety/faers_raw_samples/2025q4"
    done = run(
        "assess",
        quarter,
        "--drug",
        "furosemide",
        "--event",
        "acute kidney injury",
        "--out",
        tmp_path,
    )
    assert done.code == 0
    assert json.loads((tmp_path / "result.json").read_text())["counts"]["a"] > 0


def test_the_demo_explains_one_signal_and_keeps_the_other(run, tmp_path):
    assert run("demo", "--out", tmp_path).code == 0
    false, true = (
        json.loads((tmp_path / p / "result.json").read_text()) for p in ("", "true-signal")
    )
    assert (false["verdict"], false["removed_by"], false["simulated"]) == (
        "explained",
        ["heart failure"],
        True,
    )
    assert true["verdict"] == "signal"
    assert true["adjusted"]["lower"] < 3 < true["adjusted"]["upper"]
    assert "simulated" in (tmp_path / "report.html").read_text()
    assert BIFReader(tmp_path / "network.bif").get_model().check_model()

    network = cs.CausalNetwork.read(tmp_path / "true-signal" / "network.bif")
    risks = [
        network.query("acute kidney injury", do={"vancomycin": s})["yes"] for s in ("no", "yes")
    ]
    assert 1.7 < risks[1] / risks[0] < 3

    query = "SELECT ?verdict ?cause { ?a cs:verdict ?verdict ; cs:explainedBy/rdfs:label ?cause }"
    asked = run("kg", "query", query, "--knowledge", tmp_path / "story.ttl")
    assert asked.out.splitlines()[1:] == ["explained,heart failure"]


@pytest.mark.parametrize(
    "name", ["<script>alert(1)</script>", "=cmd()", '"}DROP', "a->b", "$x_$\\N"]
)
def test_a_name_stays_text_in_every_file(name, tmp_path):
    world = World(4000)
    cause = world.draw(0.2)
    drug, rash = world.logistic(-2, (8, cause)), world.logistic(-3, (8, cause))
    records = as_reports({"drugol": drug}, {"rash": rash}, {name: cause})
    result = cs.assess(
        records, "drugol", "rash", knowledge=claims(f"{name} CAUSES rash 4"), bootstraps=0
    )
    result.save(tmp_path)
    assert "<script>" not in (tmp_path / "report.html").read_text()
    assert cs.Graph.read(tmp_path / "graph.txt") == result.graph
    assert name.lower() in cs.CausalNetwork.read(tmp_path / "network.bif").nodes
    saved = cs.KnowledgeGraph().load(tmp_path / "story.ttl")
    assert name in set(saved.query("SELECT ?name { ?c cs:concept/rdfs:label ?name }")["name"])


def test_the_same_seed_gives_the_same_files(tmp_path):
    world = World(3000)
    gout = world.draw(0.2)
    records = as_reports(
        {"drugol": world.logistic(-2, (4, gout))},
        {"rash": world.logistic(-3, (4, gout))},
        {"gout": gout},
    )
    for folder in "ab":
        cs.assess(records, "drugol", "rash", bootstraps=3).save(tmp_path / folder)
    for name in FILES:
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("drugol,rash\n", "no rows"),
        ("drugl,rash\n1,0\n0,1\n", "Nearest names: 'drugl'"),
        ("drugol,rash\n1,0\n0,0\n", "has the event 'rash'"),
        (None, "no such file"),
    ],
)
def test_bad_input_names_the_cause_and_writes_nothing(content, message, run, tmp_path):
    if content:
        (tmp_path / "data.csv").write_text(content)
    done = run(
        "assess",
        tmp_path / "data.csv",
        "--drug",
        "drugol",
        "--event",
        "rash",
        "--out",
        tmp_path / "out",
    )
    assert done.code == 2
    assert message in done.err
    assert not (tmp_path / "out").exists()


def test_the_tables_of_a_result(shared_data):
    planted = shared_data / "safety/planted"
    knowledge = cs.KnowledgeGraph().load(planted / "knowledge.csv")
    result = cs.assess(planted, "tramadol", "syndrome alder", knowledge=knowledge, bootstraps=0)
    decisions = result.candidate_table().set_index("name")["decision"]
    assert (
        decisions[["prodrome of syndrome alder", "antidote for syndrome alder"]]
        .eq("excluded")
        .all()
    )
    assert result.estimate_table().loc["adjusted", "lower"] > 1
    assert isinstance(result.network.query("syndrome alder", do={"tramadol": "yes"}), pd.Series)
