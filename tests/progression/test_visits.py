import numpy as np
import pandas as pd
import pytest

from causalstory.errors import InputError, LimitError
from causalstory.progression import CausesModel, ForecastModel, MultitaskModel, TrajectoryModel
from causalstory.progression.features import encode, learn_coding
from causalstory.progression.predictors import choose_predictors
from causalstory.progression.reading import read_visits
from causalstory.progression.validation import compare, subject_folds


def visits_of(tmp_path, text):
    path = tmp_path / "visits.csv"
    path.write_text(text)
    return read_visits(path, "id", "t")


def test_rows_are_sorted_and_unusable_ones_counted(tmp_path):
    visits = visits_of(tmp_path, "id,t,x\n10,2,a\n9,5,b\n10.0,1,c\n,3,d\nNA,3,d\n9,,e\n007,0,NA\n")
    assert list(visits.subjects) == ["9", "10", "007"]
    assert visits.labels("x").fillna("-").tolist() == ["b", "c", "a", "-"]
    assert visits.dropped == {"no subject": 2, "no time": 1}
    assert "2 subjects have a single visit (9 and 007)" in visits.single_visit_note("is little")[0]


@pytest.mark.parametrize(
    "dates",
    [("2020-01-31", "2021-01-31"), ("31/01/2020", "31/01/2021"), ("20200131", "20210131")],
)
def test_dates_become_years_since_the_first_visit(tmp_path, dates):
    visits = visits_of(tmp_path, f"id,t\na,{dates[1]}\na,{dates[0]}\nb,{dates[1]}\n")
    assert visits.times == pytest.approx([0, 366 / 365.25, 0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,t\na,1\nb,2\nb,2.0\n", r"subject b has two rows at t 2 \(lines 3 and 4\)"),
        ("id,t\na,1\na,2\na,soon\n", "line 4, column 't': 'soon' is not a number"),
        ("id,t\n", "headings but no visits"),
        ("id,when\na,1\n", "no column 't'"),
        ("id,t\na,1\nb,1\n", r"single visit \(a and b\)"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        visits_of(tmp_path, text).followed_up()


def test_categories_are_coded_as_in_training(tmp_path):
    coding = learn_coding(visits_of(tmp_path, "id,t,arm\na,0,x\nb,0,y\nc,0,z\n"), ["ARM"])
    coded = encode(visits_of(tmp_path, "id,t,arm\na,0,z\nb,0,\n"), coding)
    assert list(coded) == ["arm=y", "arm=z"]
    np.testing.assert_array_equal(coded, [[0, 1], [np.nan, np.nan]])
    with pytest.raises(InputError, match=r"subject a\): arm is 'w'"):
        encode(visits_of(tmp_path, "id,t,arm\na,0,w\n"), coding)


def test_free_text_is_no_category():
    table = pd.DataFrame({"id": range(51), "t": 0, "note": [f"n{i}" for i in range(51)]})
    with pytest.raises(LimitError, match="51 different texts"):
        learn_coding(read_visits(table, "id", "t"), ["note"])


def test_a_column_that_may_describe_the_future_is_a_predictor_only_by_name(tmp_path):
    visits = visits_of(tmp_path, "id,t,x1,x2,died\na,0,1,5,1\na,1,2,6,1\nb,0,1,5,0\n")
    chosen, notes = choose_predictors(visits, ())
    assert chosen == ["x1", "x2"] and "died" in notes[0]
    assert choose_predictors(visits, ["died", "x*"]) == (["died", "x1", "x2"], [])


def test_each_subject_is_held_out_once():
    table = pd.DataFrame({"id": np.repeat(range(11), 3), "t": np.tile(range(3), 11)})
    held_out = []
    for training, test in subject_folds(read_visits(table, "id", "t"), 4, seed=0):
        assert set(training.subjects).isdisjoint(test.subjects)
        assert len(training) + len(test) == 33
        held_out += list(test.subjects)
    assert sorted(held_out) == list(range(11))


def test_the_interval_of_a_gain_is_the_cluster_robust_one():
    from statsmodels.regression.linear_model import OLS

    rng = np.random.default_rng(0)
    groups = rng.integers(0, 30, 200)
    ours, theirs = rng.normal(size=200), rng.normal(size=30)[groups]
    fit = OLS(theirs - ours, np.ones(200)).fit(
        cov_type="cluster", cov_kwds={"groups": groups}, use_t=True
    )
    found = compare("loss", "a guess", groups, ours, theirs)
    assert [found.gain_lower, found.gain_upper] == pytest.approx(fit.conf_int()[0])
    assert "does not beat a guess" in found.sentence()
    assert "model beats a guess" in compare("loss", "a guess", groups, ours - 2, theirs).sentence()


def test_a_spreadsheet_s_day_numbers_are_the_dates_they_stand_for():
    dates, numbers = (
        read_visits(pd.DataFrame({"id": 1, "Visit date": cells}), "id", "visit date").times
        for cells in (["2020-01-15", "2020-07-20"], ["43845", "44032"])
    )
    assert numbers == pytest.approx(dates)


def test_a_value_below_the_limit_of_detection_matters_only_where_it_is_used(tmp_path):
    text = "id;t;pain;crp\na;0;1;0,5\na;1;2;<0,01\nb;0;1;0,25\nb;1;3;0,75\n"
    visits = visits_of(tmp_path, text)
    assert choose_predictors(visits, "pain") == (["pain"], [])
    with pytest.raises(InputError, match="line 3, column 'crp': '<0,01'"):
        learn_coding(visits, "crp")
    with pytest.raises(InputError, match=r"'<0,01'.* name the predictors"):
        choose_predictors(visits, ())


def test_a_word_among_half_grades_is_a_state(tmp_path):
    visits = visits_of(tmp_path, "id,t,cdr\na,0,0.5\na,1,1.0\na,2,1\na,3,dead\n")
    assert visits.states("cdr").tolist() == ["0.5", "1", "1", "dead"]


def test_spellings_are_one_level_and_codes_are_no_quantity(tmp_path):
    rows = ["a,0,Lyon,01,1", "a,1,LYON.,01,2", "b,0,Lyon,02,3+", "b,1,NA,02,1", "c,0,arles,10,2"]
    visits = visits_of(tmp_path, "\n".join(["id,t,town,site,falls", *rows]))
    assert learn_coding(visits, ["town", "site", "falls"]) == {
        "town": ["arles", "Lyon"],
        "site": ["01", "02", "10"],
        "falls": ["1", "2", "3+"],
    }
    assert choose_predictors(visits, ())[0] == ["falls"]


def test_row_numbers_and_other_dates_are_no_predictors(tmp_path):
    rows = [f'"{row}",{row // 2},{row % 2},2020-01-1{row},{row % 3}' for row in range(6)]
    visits = visits_of(tmp_path, "\n".join(['"",id,t,seen,pain', *rows]))
    assert choose_predictors(visits, ())[0] == ["pain"]


def test_a_death_on_the_day_of_the_last_visit_suits_each_model():
    rows = [(0, "ill", 1.0), (1, "dead", None), (1, "ill", 2.0)]
    table = pd.DataFrame([(i, *row) for i in range(5) for row in rows], columns=[*"itsy"])
    assert set(ForecastModel("i", "t", "s").read(table).labels("s")) == {"ill", "dead"}
    for kind in (TrajectoryModel, MultitaskModel, CausesModel):
        visits = kind("i", "t", "y").read(table)
        assert set(visits.labels("s")) == {"ill"} and sum(visits.dropped.values()) == 5
        with pytest.raises(InputError, match="subject 0 has two rows"):
            kind("i", "t", "y").read(table.fillna(3))


def test_ids_that_a_spreadsheet_rounded_are_refused_since_they_merge_subjects(tmp_path):
    with pytest.raises(InputError, match="line 2: a spreadsheet has rounded the id"):
        visits_of(tmp_path, "id,t,x\n1.23E+15,0,a\n1.23E+15,1,b\n1.23E+15,0.5,a\n")


@pytest.mark.parametrize("vast", ["1e200", "-1e12", "9.97e36"])
def test_a_vast_value_is_refused_with_its_row(tmp_path, vast):
    visits = visits_of(tmp_path, f"id,t,x\n2,0,3\n2,1,{vast}\n1,0,1\n1,1,2\n")
    for read in (visits.numbers, visits.states):
        with pytest.raises(InputError, match=r"line 3 \(subject 2\): x is .*far too large"):
            read("x")
    with pytest.raises(InputError, match=r"line 4 .*t is .*far too large"):
        visits_of(tmp_path, f"id,t\n1,1\n1,2\n1,{vast}\n")


def test_values_that_span_many_orders_of_magnitude_are_kept(tmp_path):
    loads = [1e-12, 0, 20, 50, 4e4, 3e9]
    text = "id,t,x\n" + "".join(f"1,{t},{x}\n" for t, x in enumerate(loads))
    assert visits_of(tmp_path, text).numbers("x").tolist() == loads


def test_read_codes_keep_their_case_as_levels(tmp_path):
    visits = visits_of(tmp_path, "id,t,x\n1,0,137l.\n1,1,137L.\n1,2,None\n1,3,none\n")
    coding = learn_coding(visits, "x")
    assert visits.level_codes("x", coding["x"]).tolist() == [1, 0, 2, 2]
