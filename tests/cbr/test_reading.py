import numpy as np
import pandas as pd
import pytest

from causalstory import CaseBase, InputError
from causalstory.cbr import doubts
from causalstory.cbr.building import read_solved
from causalstory.cbr.columns import infer_schema
from causalstory.cbr.ontology import NO_ONTOLOGY
from causalstory.cbr.owl import read_ontology
from causalstory.cbr.sources import read_cases
from causalstory.errors import LimitError
from tests.cbr.helpers import PREGNANT, SECONDARY, clinic, machines


def schema_of(frame, target):
    return infer_schema(read_cases(frame, target), target, NO_ONTOLOGY, ())


@pytest.mark.parametrize(
    ("heading", "truth", "sexes"),
    [
        (lambda name: name.replace(" ", "_"), ("t", "f"), ("F", "M")),
        (str.upper, ("Yes", "No"), ("female", "male")),
        (str.lower, (1, 0), ("f", "m")),
    ],
)
def test_spellings_of_headings_and_values_change_nothing(base, tmp_path, heading, truth, sexes):
    def respelt(frame, name):
        flags = {c: np.where(frame[c], *truth) for c in ("pregnant", "thyroid surgery")}
        frame = frame.assign(**flags, sex=np.where(frame["sex"] == "F", *sexes))
        frame.rename(columns=heading).to_csv(tmp_path / name, index=False)
        return tmp_path / name

    queries = clinic(16, seed=2)
    expected = [str(prediction) for prediction in base.explain(queries)]
    other = CaseBase.build(respelt(clinic(), "cases.csv"), "class", "thyroid")
    unsolved = respelt(queries.drop(columns="class").iloc[:, ::-1], "new.csv")
    assert [str(prediction) for prediction in base.explain(unsolved)] == expected
    assert [p.proposals[0].account for p in other.explain(queries)] == [
        p.proposals[0].account for p in base.explain(queries)
    ]


def test_arff_and_c45_editions_hold_the_same_cases(shared_data):
    folder = shared_data / "cases" / "allhypo"
    files = [folder / "allhypo.data", folder / "allhypo.test"]
    c45, _ = read_solved(files, "class", NO_ONTOLOGY, False)
    arff = read_cases(folder / "hypothyroid.arff", "Class")
    assert c45.text("class").tolist() == arff.text("class").str.replace("_", " ").tolist()
    assert np.array_equal(c45.numbers("TSH"), arff.numbers("TSH"), equal_nan=True)
    assert c45.text("record id").is_unique


def test_the_archive_falls_into_its_published_groups(shared_data):
    file = shared_data / "cases" / "thyroid0387" / "thyroid0387.data"
    table, groups = read_solved(file, "diagnosis", read_ontology("thyroid"), True)
    assert table.frame["diagnosis"].value_counts().to_dict() == {
        "negative": 6771,
        "hypothyroid": 659,
        "non-thyroidal illness": 455,
        "binding protein": 388,
        "replacement therapy": 355,
        "miscellaneous": 282,
        "hyperthyroid": 228,
        "antithyroid treatment": 34,
    }
    assert (groups["GK"], groups["C|I"]) == ("hypothyroid", "binding protein")


def test_bare_letters_are_not_taken_for_the_laboratorys_codes():
    assert read_ontology("thyroid").meanings({"P", "N"}) == {}


def test_groups_can_come_from_a_table():
    groups = pd.DataFrame({"solution": clinic(4)["class"], "group": ["well", "ill", "ILL.", "ill"]})
    base = CaseBase.build(clinic(40), "class", groups=groups)
    assert base.solutions == {"ill": 30, "well": 10}
    assert base.explain(clinic(4)).recorded == ["well", "ill", "ill", "ill"]


def test_identifiers_never_become_features():
    rng = np.random.default_rng(0)
    frame = machines(60).assign(
        PatientID=np.arange(60) // 2,
        line=rng.permutation(60) + 500,
        account=rng.choice(9 * 10**6, 60, replace=False) + 10**6,
        name=[f"unit {n}" for n in range(60)],
        thyroid=rng.normal(size=60),
        **{"Unnamed: 0": np.arange(60)},
    )
    assert set(schema_of(frame, "state").ignored) == {
        "PatientID",
        "line",
        "account",
        "name",
        "Unnamed: 0",
    }


@pytest.mark.parametrize(
    ("heading", "cells", "kind"),
    [
        ("stage", ["1", "2", "3", "4+"], "category"),
        ("code", ["250.1", "401.9", "428.0", "V45"], "category"),
        ("tissue", ["T", "N"], "category"),
        ("ward_id", [1, 2, 3], "category"),
        ("pressure", [f"{value} mmHg" for value in range(90, 150, 5)], "number"),
        ("burnt", ["5%", "12.5%"], "number"),
        ("smokes", ["Yes.", "no", "1"], "flag"),
        ("seen", ["2024-01-30", "2024-02-01"], "a date"),
    ],
)
def test_a_columns_kind(heading, cells, kind):
    frame = clinic(40)[["TSH", "class"]].assign(**{heading: (cells * 20)[:40]})
    schema = schema_of(frame, "class")
    assert (schema.ignored.get(heading) or schema.feature(heading).kind) == kind


def test_genotypes_stay_apart_and_other_spellings_take_the_commonest():
    frame = pd.DataFrame(
        {
            "gene": ["AA", "Aa", "aa"] * 4,
            "soil": ["CLAY", *["Clay"] * 5, *["sand"] * 6],
            "ill": ["y", *["Yes"] * 5, *["No"] * 5, "N"],
        }
    )
    base = CaseBase.build(frame, "ill")
    assert [case.problem["gene"] for case in base] == frame["gene"].tolist()
    assert (base.case(1).problem["soil"], base.solutions) == ("Clay", {"Yes": 6, "No": 6})


def test_an_identifier_that_is_left_out_still_names_the_cases():
    base = CaseBase.build(clinic(8), "class", ignore="patient_id")
    assert (base.case("p3").solution, base.model.origins.notes) == (SECONDARY, ())


def test_ids_that_repeat_name_no_case_and_it_says_so():
    base = CaseBase.build(pd.concat([clinic(30), clinic(30, seed=1)]), "class")
    assert "'patient_id' repeats" in base.model.origins.notes[-1]
    assert base.retain_table(clinic(2)) == ["61", "62"]


@pytest.mark.parametrize(
    ("problem", "message"),
    [({"TSH": 1, "tsh": 50}, "both 'TSH' and 'tsh'"), (clinic(2), "age needs one value")],
)
def test_a_problem_with_two_values_for_a_column_is_refused(base, problem, message):
    with pytest.raises(InputError, match=message):
        base.predict(problem)


def test_a_count_that_is_a_feature_can_be_kept():
    frame = pd.DataFrame({"dose": range(50), "toxic": [0] * 30 + [1] * 20})
    with pytest.raises(InputError, match=r"'dose' is an identifier.*--keep"):
        CaseBase.build(frame, "toxic")
    prediction = CaseBase.build(frame, "toxic", keep="dose").predict({"dose": 45})
    assert "Dose above 29 (45) goes with toxic = 1." in prediction.explanation


def test_record_numbers_survive_saving_as_csv():
    frame = clinic(8).drop(columns="patient_id")
    frame["class"] += [f".|{number}" for number in range(91, 99)]
    assert CaseBase.build(frame, "class").case(91).solution == "negative"


def test_a_stray_word_in_the_history_is_refused():
    frame = clinic(8).assign(pregnant=["t", "f", "perhaps", *"fffff"])
    with pytest.raises(InputError, match="row 3, column 'pregnant': 'perhaps'"):
        CaseBase.build(frame, "class", "thyroid")


def test_rows_without_a_solution_are_counted():
    frame = clinic(40)
    frame.loc[:2, "class"] = [None, "?", "NA"]
    base = CaseBase.build(frame, "class")
    assert (len(base), base.model.origins.dropped) == (37, {"no solution": 3})


def test_a_column_that_mirrors_the_solution_is_no_obstacle():
    frame = machines(60).assign(lamp=lambda frame: frame["state"] == "failed")
    assert "lamp goes with failed" in map(str, CaseBase.build(frame, "state").statements)


@pytest.mark.parametrize("change", [{"age": 455}, {"age": -1}, {"age": "inf"}, {"pregnant": 2}])
def test_an_impossible_value_is_reported_and_missing(base, change):
    ((name, value),) = change.items()
    prediction = base.predict(PREGNANT | change)
    assert name not in prediction.problem
    assert f"{name} {value} is impossible" in prediction.explanation


def test_without_an_ontology_a_wild_number_is_pointed_out():
    frame = clinic(80)
    frame.loc[3, "age"] = 455
    assert "to 455" in CaseBase.build(frame, "class").model.origins.notes[0]


def test_unknown_columns_and_categories_are_named(base):
    queries = clinic(4).assign(ward="east", sex=["F", "M", "X", "F"]).drop(columns="age")
    predictions = base.explain(queries)
    for word in ("'ward'", "'age'", "row 3"):
        assert word in " ".join(predictions.notes)
    assert "unknown category 'X'" in predictions[2].explanation
    assert predictions[3].solution == SECONDARY


@pytest.mark.parametrize(
    ("queries", "message"),
    [
        (clinic(4).rename(columns={"pregnant": "pregnent"}), "'pregnent'.*'pregnant'"),
        (clinic(4).rename(columns={"TSH": "THS"}), "'THS'.*If it is 'TSH'"),
        (clinic(4).rename(columns={"TT4": "Total T4 (ug/dL)"}), "'TT4', in the same units"),
        (clinic(4)[:0], "no cases"),
        (machines(4), "column 'heat' that the case base lacks"),
        (clinic(4).assign(TSH=["1", "2", "high", "4"]), "row 3, column 'TSH': 'high'"),
        (clinic(4).assign(pregnant=["t", "maybe", "f", "f"]), "row 2, column 'pregnant': 'maybe'"),
    ],
)
def test_a_query_table_that_cannot_be_trusted_is_refused(base, queries, message):
    with pytest.raises(InputError, match=message):
        base.explain(queries)


def test_a_measurement_is_refused_as_a_target():
    with pytest.raises(LimitError, match="must be a category"):
        CaseBase.build(machines(), "heat")


def test_a_data_file_needs_its_names_only_to_build(tmp_path):
    (tmp_path / "a.data").write_text("1,t,low.|7\n9,f,high.|8\n")
    with pytest.raises(InputError, match=r"no \.names file"):
        CaseBase.build(tmp_path / "a.data", "class")
    (tmp_path / "a.names").write_text("low, high. | classes\nsize: continuous.\nwet: t, f.\n")
    base = CaseBase.build(tmp_path / "a.data", "class")
    (tmp_path / "a.names").unlink()
    (tmp_path / "b.test").write_text("8,f\n")
    assert base.case(7).problem == {"size": 1, "wet": True}
    assert base.explain(tmp_path / "a.data").accuracy == 1
    assert base.explain(tmp_path / "b.test")[0].solution == "high"


def test_an_attribute_that_its_names_file_ignores_is_no_feature(tmp_path):
    (tmp_path / "a.data").write_text("1,t,low\n9,f,high\n")
    (tmp_path / "A.NAMES").write_text("low, high.\nsize: continuous.\nverdict: ignore.\n")
    assert CaseBase.build(tmp_path / "a.data", "class").case(2).problem == {"size": 9}


@pytest.mark.parametrize("spelt", [lambda n: f"{n}.0", lambda n: str(n or "to come")])
def test_ids_are_names_however_they_are_saved(spelt):
    base = CaseBase.build(clinic(30).assign(patient_id=list(map(spelt, range(30)))), "class")
    assert base.case(3).solution == SECONDARY


def test_a_fault_in_arff_is_named_with_its_line(tmp_path):
    (tmp_path / "a.arff").write_text("@relation a\n@attribute class {x,y}\n@data\nx\n5%s\n")
    with pytest.raises(InputError, match=r"a\.arff.*5%s.*line 5"):
        read_cases(tmp_path / "a.arff", "class")


def test_whole_numbers_saved_with_a_point_are_the_same_solutions():
    cases = machines(60).assign(state=lambda frame: (frame["state"] == "failed") * 1)
    built = CaseBase.build(cases.astype({"state": float}), "state")
    assert set(built.solutions) == {"0", "1"}
    assert built.explain(cases[:10]).accuracy == 1


def test_a_test_is_found_under_its_unit_and_in_one_column_only():
    cases = clinic().rename(columns={"TT4": "Total T4 [nmol/L]"})
    built = CaseBase.build(cases.assign(**{"TSH (last year)": 2.5}), "class", "thyroid")
    assert built.model.origins.notes == (
        "Not in the ontology, so explained by learned statements: 'TSH (last year)'.",
    )
    account = built.predict({"TSH": 50, "Total T4 [nmol/L]": 30, "TSH (last year)": 1}).account
    assert "TSH (50, reference" in account
    assert "points to primary" in account


def test_a_test_in_other_units_is_pointed_out():
    built = CaseBase.build(clinic().eval("TT4 = TT4 / 12.87"), "class", "thyroid")
    assert "Hardly any TT4 is within" in built.model.origins.notes[0]


def test_a_long_table_that_lists_the_ill_first_is_not_taken_for_other_units(monkeypatch):
    monkeypatch.setattr(doubts, "_ROWS_TO_JUDGE_UNITS", 90)
    cases = clinic(400).sort_values("TSH", ascending=False)
    assert not CaseBase.build(cases, "class", "thyroid").model.origins.notes
