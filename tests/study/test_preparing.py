"""What a store holds ready for its first question."""

import pandas as pd
import pytest

import causalstory as cs
from causalstory.grounding import report_background, report_population
from causalstory.grounding.report_dates import ReportDates
from causalstory.records.reports import Reports
from causalstory.study import preparing
from causalstory.study.comparison import opening
from causalstory.study.demo import simulated_reports


def test_the_first_question_to_a_large_store_finds_the_strata_built(tmp_path, monkeypatch):
    reports = simulated_reports()
    expected = cs.assess(reports, "carvedilol", "acute kidney injury").adjusted
    monkeypatch.setattr(preparing, "_FEWEST_TO_REHEARSE", 0)
    cs.prepare(reports, out=tmp_path / "store")
    monkeypatch.setattr(opening._latest, "key", None)
    monkeypatch.setattr(report_background, "_as_arrays", lambda *_: pytest.fail("built again"))
    assert cs.assess(tmp_path / "store", "carvedilol", "acute kidney injury").adjusted == expected


def test_an_age_group_stands_in_for_a_missing_age():
    ids = range(240)
    people = {
        "report_id": ids,
        "age_years": [70, None, None, None, None, 5] * 40,
        "age_group": ["adult", "child", "elderly", "adult", None, None] * 40,
    }
    drugs = pd.DataFrame({"report_id": ids, "ingredient": "warfarin"})
    reactions = pd.DataFrame({"report_id": ids, "reaction": "Nausea"})
    reports = Reports.from_frames(pd.DataFrame(people), drugs, reactions)
    age, *_ = report_background.background_of(reports, None).strata_of
    assert age.states.value_counts().to_dict() == {
        "0–17": 80,
        "70–79": 40,
        "adult, no age given": 40,
        "elderly, no age given": 40,
        "missing": 40,
    }


def test_what_a_store_keeps_of_an_event_gives_the_same_answer(tmp_path, monkeypatch):
    def decisions():
        monkeypatch.setattr(opening._latest, "key", None, raising=False)
        found = cs.assess(tmp_path, "carvedilol", "acute kidney injury")
        return found.adjusted, found.to_dict()["candidates"]

    cs.prepare(simulated_reports(), out=tmp_path)
    expected = decisions()
    monkeypatch.setattr(report_population, "_FEWEST_CASES_TO_KEEP", 0)
    assert decisions() == expected
    monkeypatch.setattr(ReportDates, "often_late", lambda *_: pytest.fail("counted again"))
    assert decisions() == expected


def test_a_result_is_saved_under_the_home_folder_and_read_back(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    found = cs.assess(simulated_reports(), "carvedilol", "acute kidney injury", bootstraps=0)
    found.save("~/out")
    assert (tmp_path / "out/report.html").exists()
    assert cs.Assessment.load("~/out").verdict == found.verdict
