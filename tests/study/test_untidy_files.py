"""Files as an analyst has them: brand names, stray cells, dates from a spreadsheet."""

import pandas as pd
import pytest

import causalstory as cs
from causalstory.errors import InputError
from causalstory.grounding.columns import why_unusable
from causalstory.study.screening.pairs import read_pairs
from tests.records.quarter_files import demo, write_zip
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


def test_a_product_name_is_answered_with_its_ingredients(quarter):
    with pytest.raises(InputError, match="Ask for 'drugol/otherine'"):
        cs.assess(quarter, "Brandex", "rash", knowledge=cs.KnowledgeGraph())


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
