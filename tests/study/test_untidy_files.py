"""Files as an analyst has them: brand names, stray cells, dates from a spreadsheet."""

import pandas as pd
import pytest

import causalstory as cs
from causalstory.errors import InputError
from causalstory.grounding.columns import why_unusable
from causalstory.grounding.report_background import background_of
from causalstory.records.periods import period
from causalstory.records.reading import find_reports, reports_in
from causalstory.records.reports import Reports
from causalstory.records.store.report_store import ReportStore
from causalstory.study.screening.pairs import read_pairs
from tests.records.quarter_files import cells, demo, write_zip
from tests.study.worlds import as_table, assess, confounded


@pytest.fixture
def quarter(tmp_path):
    names = ["BRANDEX$DRUGOL\\OTHERINE", "UNKNOWN$", "OLDBRAND$"] * 3
    drugs = [f"{case}1$1$PS${name}$$" for case, name in enumerate(names, start=1)]
    return write_zip(tmp_path, "22Q1", DEMO=[demo(case) for case in range(1, 10)], DRUG=drugs)


@pytest.fixture(scope="module")
def with_a_stray_cell():
    table = confounded(as_table, effect=2)
    return table.assign(crp=["<0.1", *(f"{row % 97 / 10}" for row in range(1, len(table)))])


def test_unnamed_drugs_are_not_screened_and_possible_brands_are_counted(quarter):
    found = cs.screen(quarter, knowledge=cs.KnowledgeGraph())
    assert set(found.signals["drug"]) == {"drugol", "otherine", "oldbrand"}
    assert [step.removed for step in found.attrition if "brand" in step.step] == [3]


@pytest.mark.parametrize("options", [{}, {"covariates": ["gout", "crp"]}])
def test_a_stray_cell_in_a_covariate_is_refused(with_a_stray_cell, options):
    with pytest.raises(InputError, match=r"row 1, column 'crp': '<0\.1' is not a number"):
        assess(with_a_stray_cell, **options)


@pytest.mark.parametrize("options", [{"exclude": "CRP"}, {"after": "crp"}, {"covariates": "gout"}])
def test_a_stray_cell_in_an_unused_column_changes_nothing(with_a_stray_cell, options):
    result = assess(with_a_stray_cell, **options)
    clean = assess(with_a_stray_cell.assign(crp=with_a_stray_cell["crp"].str.strip("<")), **options)
    assert result.estimates["adjusted"].estimate == clean.estimates["adjusted"].estimate


@pytest.mark.parametrize(
    ("name", "cells", "is_date"),
    [
        ("seen", ["31/01/2024", "NA", "01/02/2024"], True),
        ("seen", ["2024-01-31", "2024-02-01"], True),
        ("seen", pd.to_datetime(["2024-01-31", "2024-02-01"], utc=True).tolist(), True),
        ("flag", [True, False], False),
        ("Death date", [45322, 45323], True),
        ("visitDate", [20240131, 20240201], True),
        ("days to index date", [12, 400], False),
        ("income", [45322, 45323], False),
        ("period", ["2019-2020", "2021-2022"], False),
    ],
)
def test_a_date_is_no_covariate_however_it_was_saved(name, cells, is_date):
    assert ("date" in (why_unusable(pd.Series(cells * 20, name=name)) or "")) == is_date


def test_an_arm_written_as_na_is_not_the_control_arm():
    table = confounded(as_table, effect=2)
    arms = table.pop("drugol").map({1: "drugol", 0: "placebo"}).mask(table.index < 100, "NA")
    result = cs.assess(table.assign(arm=arms), "arm=drugol", "rash", bootstraps=0)
    assert result.counts.total == len(table) - 100


def test_a_label_may_be_written_as_any_number():
    labels = ["1e+00", "0.000E+00", "1,0", "０", "Yes."]
    pairs = pd.DataFrame({"Drug Name": "a", "Adverse Event": "b", "label": labels})
    assert read_pairs(pairs).pairs["label"].tolist() == [1, 0, 1, 0, 1]


def test_a_label_written_as_na_is_no_label():
    pairs = pd.DataFrame({"drug": ["NA", "b"], "event": "rash", "label": ["1", "NA"]})
    assert read_pairs(pairs).pairs.to_dict("list")["label"] == [1, None]


def test_an_exposure_that_is_ticked_or_left_empty_is_explained():
    table = pd.DataFrame({"drugol": ["1", None, None], "rash": [1, 0, 1]})
    with pytest.raises(InputError, match="Empty cells count as unknown"):
        assess(table)


def test_an_event_in_several_spellings_is_one_event_and_one_test():
    pairs = [("drugol", event) for event in ("rash", "RASH", "rash.", "ｒａｓｈ", "rash")]
    found = cs.screen(confounded(), [*pairs, ("Drugol", "rash")], knowledge=cs.KnowledgeGraph())
    assert found.n_declared == 1
    assert len(found.signals.drop_duplicates(["drug", "event", "q_value"])) == 1


def test_a_country_in_several_spellings_is_one_level_in_pooled_tables():
    def reports(prefix, *countries):
        ids = pd.DataFrame({"report_id": [f"{prefix}{n}" for n in range(40)]})
        return Reports.from_frames(
            reports=ids.assign(country=countries * 10),
            drugs=ids.assign(ingredient="drugol"),
            reactions=ids.assign(reaction="rash"),
        )

    parts = (
        reports("a", "France", "FRANCE", "France", "Peru"),
        reports("b", *["france", "PERU"] * 2),
    )
    pooled = reports_in(ReportStore(find_reports(parts)))
    (country,) = background_of(pooled, None).strata_of
    assert sorted(country.states.value_counts()) == [30, 50]


@pytest.fixture(scope="module")
def patients():
    return confounded(as_table, effect=2).head(3000).rename_axis("Patient ID").reset_index()


@pytest.mark.parametrize("heading", ["Patient ID", "USUBJID", "id", "MRN"])
def test_a_repeated_patient_row_is_counted_once(patients, heading):
    table = patients.rename(columns={"Patient ID": heading})
    read = cs.read_records(pd.concat([table, table.head(900)]))
    pd.testing.assert_frame_equal(read.frame, cs.read_records(table).frame)
    assert (read.attrition[0].step, read.attrition[0].removed) == ("the table: repeated row", 900)


def test_several_different_rows_for_a_patient_are_refused(patients):
    visits = pd.concat([patients, patients.assign(rash=0)]).assign(id=range(6000))
    with pytest.raises(InputError, match=r"'Patient ID' is on an earlier row.* for 3,000 patients"):
        assess(visits)


def test_rows_are_kept_where_nothing_shows_them_to_be_one_patient(patients):
    ids, table = patients["Patient ID"], patients.drop(columns="Patient ID")
    for columns in (
        {"patient_id": ids.astype(str).mask(ids > 2000, "NA").mask(ids > 2500)},
        {"SUBJID": ids % 100, "USUBJID": ids},
        {"patient": ids % 2, "site_id": ids % 30, "pair_id": ids // 2},
    ):
        assert len(cs.read_records(table.assign(**columns))) == 3000


def test_a_result_from_a_store_records_the_files_that_a_quarter_lacked(tmp_path):
    cases = range(1, 41)
    quarter = write_zip(
        tmp_path,
        "22Q1",
        DEMO=[demo(case) for case in cases],
        DRUG=[f"{case}1$1$PS$X${'DRUGOL' if case % 2 else 'OTHERINE'}$$" for case in cases],
        REAC=[f"{case}1${'Rash' if case % 3 else 'Cough'}" for case in cases],
        OUTC=["11$HO"],
    )
    cs.prepare(quarter, out=tmp_path / "store")
    assess(tmp_path / "store").save(tmp_path / "out")
    for name in ("result.json", "report.html"):
        text = (tmp_path / "out" / name).read_text()
        assert "INDI22Q1 is missing, so its quarter has no indications" in text
        assert "THER22Q1 is missing" in text
        assert "OUTC22Q1 is missing" not in text


def test_a_date_with_its_year_last_is_taken_only_if_it_has_one_reading():
    for text in ("15/03/2021", "3/15/2021", "15.03.2021", "15 Mar 2021"):
        assert period(text, "since") == pd.Period("2021-03-15")
    with pytest.raises(InputError, match="--since takes a date such as"):
        period("04/03/2021", "since")


def test_a_note_whose_accents_are_saved_apart_from_their_letters(tmp_path):
    (tmp_path / "a.txt").write_text("Has Sjo\u0308gren syndrome.", encoding="utf-8")
    found = cs.read_records(tmp_path).mentions([("Sjögren syndrome", "sicca", "condition")])
    assert found.mentions["concept"].tolist() == ["sicca"]


@pytest.mark.parametrize("legend", [",years,", ",in years,", ",Jahre,", ",,M/F", ",,1=male"])
def test_a_row_of_units_with_one_filled_cell_in_tidy_reports(tmp_path, legend):
    (tmp_path / "reports.csv").write_text(f"report_id,age,sex\n{legend}\n1,50,M\n2,60,F\n")
    (tmp_path / "drugs.csv").write_text("report_id,drug,role\n,,PS/SS\n1,aspirin,PS\n2,x,SS\n")
    (tmp_path / "reactions.csv").write_text("report_id,reaction\n1,rash\n2,cough\n")
    read = cs.read_records(tmp_path, keep_duplicates=True)
    assert cells(read.reports, "age_years", "sex") == [[50, "M"], [60, "F"]]
    assert sum(step.removed for step in read.attrition if ".csv" in step.step) == 2
