"""Wide tables: doubly robust estimates, and the columns that must not be adjusted for."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special, stats

import causalstory as cs
from benchmarks import wide_tables
from causalstory.engine.doubly_robust import DoublyRobust, mean_difference
from causalstory.errors import InputError
from causalstory.grounding.columns import refuse_columns_that_determine
from tests.study.worlds import as_table, assess, candidate, confounded

NHEFS_BASELINE = "sex race age education smokeintensity smokeyrs exercise active wt71"


@pytest.mark.parametrize("wrong_model", ["exposure", "outcome"])
def test_intervals_cover_the_truth_when_either_model_is_wrong(wrong_model):
    rng, covered = np.random.default_rng(0), []
    for _ in range(150):
        x = rng.uniform(-1.5, 1.5, 1500)
        exposed = rng.random(1500) < special.expit(x - 1 + (wrong_model == "exposure") * x**2 / 2)
        outcome = 2 * exposed + x + (wrong_model == "outcome") * x**2 + rng.normal(size=1500)
        model = DoublyRobust(sparse.csc_array(x[:, None]), outcome)
        found = model.effect(np.flatnonzero(exposed), [0]).estimate
        covered.append(found.lower < 2 < found.upper)
    assert np.mean(covered) > 0.9


def test_small_clean_tables_pass_the_checks_and_their_intervals_cover():
    rng = np.random.default_rng(0)
    covers, fails = wide_tables.shares(rng, 150, wide_tables.by_engine, 200, 1.25, "measured")
    assert 0.92 < covers < 0.99 and fails < 0.1


@pytest.mark.parametrize("gap", wide_tables.GAPS)
def test_a_real_lack_of_overlap_is_caught_in_a_small_table(gap):
    rng = np.random.default_rng(0)
    tables = (wide_tables.Shape.drawn(rng, 1, "binary").table(rng, 200, gap) for _ in range(10))
    assert {wide_tables.by_engine(table)[1] for table in tables} == {"no_overlap"}


def test_with_no_covariate_the_interval_of_a_mean_difference_is_welchs():
    exposed = np.arange(40) < 12
    outcome = np.random.default_rng(0).normal(size=40) * (1 + 3 * exposed)
    found = DoublyRobust(sparse.csc_array((40, 0)), outcome).effect(np.arange(12), []).estimate
    welch = stats.ttest_ind(outcome[exposed], outcome[~exposed], equal_var=False)
    assert (found.lower, found.upper) == pytest.approx(tuple(welch.confidence_interval()))


def test_with_one_binary_covariate_the_estimate_is_direct_standardisation():
    table = confounded(as_table, effect=2)
    exposed, others = table[table["drugol"] == 1], table[table["drugol"] == 0]
    unexposed_risk = exposed["gout"].map(others.groupby("gout")["rash"].mean()).mean()
    measures = {each.label: each.estimate for each in assess(table).other_measures}
    assert measures["Adjusted risk difference"].estimate == pytest.approx(
        exposed["rash"].mean() - unexposed_risk, abs=1e-4
    )


def test_quitting_smoking_adds_weight(shared_data):
    path = shared_data / "safety/classic_cohorts/nhefs.csv.gz"
    result = cs.assess(path, "qsmk", "wt82_71", covariates=NHEFS_BASELINE.split(), bootstraps=0)
    assert result.crude.estimate == pytest.approx(2.54, abs=0.005)
    assert 3.2 < result.adjusted.estimate < 3.7
    assert (result.adjusted.measure, result.counts) == ("mean difference", None)
    with pytest.raises(InputError, match="'wt71' and 'wt82' together determine"):
        cs.assess(path, "qsmk", "wt82_71")


def test_the_parts_of_a_composite_outcome_are_refused_until_marked_as_later():
    table = confounded(as_table)
    table["hives"] = table["rash"] * (table.index % 2)
    table["weals"] = table["rash"] - table["hives"]
    with pytest.raises(InputError, match=r"'(hives|weals)' and '(hives|weals)' together determine"):
        assess(table)
    assert assess(table, after=["hives", "weals"]).verdict == "explained"


def test_parts_of_the_outcome_are_sought_in_the_whole_of_a_long_table():
    before, gain = np.random.default_rng(0).normal(size=(2, 2000))
    gain[:1000] = 0
    weights = pd.DataFrame({"before": before, "after": before + gain})
    with pytest.raises(InputError, match="'before' and 'after' together determine"):
        refuse_columns_that_determine(weights, pd.Series(gain))
    nearly = pd.DataFrame({"flag": gain > 1})
    nearly.loc[1, "flag"] = True  # A row that the sample passes over.
    refuse_columns_that_determine(nearly, pd.Series(gain > 1))


def test_a_confounder_with_hundreds_of_levels_is_adjusted_for_in_full():
    rng = np.random.default_rng(0)
    hospital = rng.integers(200, size=12_000)
    is_tertiary = hospital % 3 == 0
    table = pd.DataFrame(
        {
            "hospital": [f"Site {number}" for number in hospital],
            "drugol": rng.random(12_000) < 0.25 + 0.45 * is_tertiary,
            "rash": rng.random(12_000) < 0.1 + 0.3 * is_tertiary,
        }
    )
    result = assess(table)
    assert result.crude.lower > 1.5
    assert result.adjusted.lower < 1 < result.adjusted.upper


def test_identifiers_and_constants_are_left_out_by_name():
    table = confounded(as_table)
    result = assess(
        table.assign(patient_id=table.index * 7, code="P" + table.index.astype(str), site=1)
    )
    for name in ("patient_id", "code"):
        assert "identifier" in candidate(result, name).reason
    assert "same on every row" in candidate(result, "site").reason
    assert result.adjusted == assess(table).adjusted


def test_a_missing_covariate_keeps_its_row_and_a_missing_outcome_is_counted():
    table = confounded(as_table).astype(float)
    table.loc[:99, "gout"] = np.nan
    table.loc[100:129, "rash"] = np.nan
    table.loc[130:149, "drugol"] = np.nan
    result = assess(table)
    assert result.counts.total == len(table) - 50
    assert [(s.step, s.removed) for s in result.attrition[-2:]] == [
        ("drugol missing", 20),
        ("rash missing", 30),
    ]


def test_an_exposure_coded_otherwise_must_say_which_value_counts():
    table = confounded(as_table)
    table["arm"] = table.pop("drugol").map({0: "A", 1: "B"})
    with pytest.raises(InputError, match="'arm=B'"):
        cs.assess(table, "arm", "rash")
    assert (
        cs.assess(table, "arm=B", "rash", bootstraps=0).counts
        == assess(confounded(as_table)).counts
    )


def test_a_level_in_another_letter_case_is_the_same_level():
    table = confounded(as_table)
    table["gout"] = table["gout"].map({0: "absent", 1: "severe"})
    typed = table.assign(gout=table["gout"].mask(table.index % 3 == 0, table["gout"].str.upper()))
    assert assess(typed).adjusted == assess(table).adjusted


def test_another_estimator_plugs_in():
    from causalstory.engine.odds_ratio import LogisticOdds

    result = assess(confounded(as_table), estimator=LogisticOdds)
    assert result.estimates["adjusted"].note == "penalised logistic regression"


def test_a_table_with_no_covariate_gives_the_crude_answer():
    table = pd.DataFrame({"drugol": [0, 1] * 200, "rash": [0, 0, 0, 1, 1, 1, 0, 0] * 50})
    result = assess(table, bootstraps=2)
    assert result.adjusted.estimate == pytest.approx(result.crude.estimate, rel=1e-3)


def test_cases_that_carry_no_weight_do_not_justify_weighting():
    row = np.arange(6000)
    exposed, alike = row < 1000, row < 1070
    outcome = np.where(exposed, row % 12 == 0, ~alike & (row % 33 == 0))
    model = DoublyRobust(sparse.csc_array(alike[:, None].astype(float)), outcome)
    found = model.effect(np.flatnonzero(exposed), [0])
    assert "logistic" in found.method
    assert found.estimate.lower < 3 < found.estimate.upper


def test_a_crude_mean_difference_has_welchs_interval():
    exposed, others = np.array([1.0, 2.5, 4.0]), np.array([0.1, 0.5, 0.2, 0.9, 0.4])
    ours, theirs = (
        mean_difference(exposed, others),
        stats.ttest_ind(exposed, others, equal_var=False),
    )
    expected = (*theirs.confidence_interval(), theirs.pvalue)
    assert (ours.lower, ours.upper, ours.p_value) == pytest.approx(expected)


def test_a_cause_of_both_exposure_and_outcome_is_one_candidate():
    assert [each.name for each in assess(confounded(as_table)).candidates] == ["gout"]


def test_a_duration_is_a_number_and_infinity_is_refused():
    table = confounded(as_table)
    days = np.arange(len(table)) % 3 + 10 * table.pop("gout")
    assert assess(table.assign(stay=pd.to_timedelta(days, "D"))).removed_by == ("stay",)
    for vast in (np.inf, 1e200):
        with pytest.raises(InputError, match="'stay' is infinite"):
            assess(table.assign(stay=days.astype(float).replace(0, vast)))


def test_the_headline_says_when_adjustment_reverses_an_association():
    table = confounded(as_table)
    noise = np.random.default_rng(0).normal(size=len(table))
    result = assess(table.assign(rash=table["drugol"] - 6 * table["gout"] + noise))
    assert "reverses the direction" in result.headline.text


def test_knowledge_and_constraints_may_be_given_as_files(tmp_path):
    (claims := tmp_path / "claims.csv").write_text("subject,predicate,object\ngout,CAUSES,rash\n")
    (edges := tmp_path / "edges.csv").write_text("kind,cause,effect\nrequired,gout,drugol\n")
    table = confounded(as_table)
    result = cs.assess(table, "drugol", "rash", knowledge=claims, constraints=edges, bootstraps=0)
    assert candidate(result, "gout").findings[0].claims[0].sources == ("claims.csv",)
    assert ("gout", "drugol") in result.constraints.required
    with pytest.raises(InputError, match="not a DataFrame"):
        cs.assess(table, "drugol", "rash", knowledge=pd.read_csv(claims))


@pytest.mark.parametrize("heading", ["hospital_id", "Site"])
def test_numbered_sites_are_adjusted_for_one_by_one(heading):
    rng = np.random.default_rng(0)
    site, risky = rng.integers(40, size=12_000), rng.random(40) < 0.4
    drug = rng.random(len(site)) < np.where(risky[site], 0.5, 0.1)
    rash = rng.random(len(site)) < np.where(risky[site], 0.3, 0.05)
    result = assess(pd.DataFrame({heading: site, "drugol": drug, "rash": rash}))
    assert result.crude.lower > 1.5
    assert result.adjusted.lower < 1 < result.adjusted.upper
    assert result.removed_by == (heading,)


def test_the_result_says_that_rare_levels_were_pooled():
    table = confounded(as_table)
    ward = np.where(table.index < 60, table.index // 2 + 100, table.index % 25)
    table["ward"] = [f"Ward {number}" for number in ward]
    result = assess(table, covariates=["gout", "ward"])
    assert result.to_dict()["pooled_levels"] == {"ward": 30}
    assert "the 30 rarest of ward" in result.explain()
    assert "the 30 rarest of ward" in cs.screen(table, [("drugol", "rash")]).explain()


def test_codes_that_differ_in_case_are_different_levels():
    table = confounded(as_table)
    coded = table.assign(
        gout=table["gout"].map({0: "137l.", 1: "137L."}),
        drugol=table["drugol"].map({0: "bxd1.", 1: "bxD1."}),
    )
    found = cs.assess(coded, "drugol=bxD1.", "rash", bootstraps=0)
    assert found.adjusted.estimate == pytest.approx(assess(table).adjusted.estimate, rel=1e-3)
    assert set(found.network.states["gout"]) == {"137l.", "137L."}


def test_headings_that_are_codes_and_differ_in_case_are_different_columns():
    table = confounded(as_table).rename(columns={"drugol": "137l.", "gout": "137L."})
    assert cs.assess(table, "137l.", "rash", bootstraps=0).removed_by == ("137L.",)
