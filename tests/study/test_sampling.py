"""The shortcuts that make a large store quick, against the plain computation."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse

import causalstory as cs
from causalstory.engine.case_cohort import Quota, stratified_sample
from causalstory.grounding.case_counts import case_counts
from causalstory.grounding.report_population import ReportPopulation
from causalstory.rowsets import RowSet
from tests.study.worlds import World, as_reports, claims

SAMPLED = {"sample_above": 0, "sample_size": 300}
NO_CLAIMS = cs.KnowledgeGraph()


@pytest.fixture(scope="module")
def masks():
    """Thirty drugs, each given for one of six causes of the rash. Every fifth doubles it too."""
    world = World(120_000)
    causes = {f"cause {i}": world.draw(0.1 / (i + 1) ** 2) for i in range(6)}
    drugs = {
        f"drug {i}": world.draw(np.where(causes[f"cause {i % 6}"], 0.3, 0.03 / (1 + i % 4) ** 2))
        for i in range(30)
    }
    effects = [(5, mask) for mask in causes.values()] + [(2, m) for m in [*drugs.values()][::5]]
    return drugs, {"rash": world.logistic(-3.5, *effects)}, causes


@pytest.fixture(scope="module")
def screen(masks):
    records, pairs = as_reports(*masks), [(drug, "rash") for drug in masks[0]]
    return lambda some=pairs, knowledge=NO_CLAIMS, **thresholds: (
        cs.screen(records, some, knowledge=knowledge, thresholds=thresholds).signals
    )


def test_each_drug_has_the_estimate_of_a_full_regression(masks, screen):
    drugs, reactions, causes = masks
    true_causes = causes | {name: drugs[name] for name in [*drugs][::5]}
    for row in screen().itertuples():
        if row.Index % 4 == 0:
            columns = pd.DataFrame(true_causes | {row.drug: drugs[row.drug], "one": 1}, dtype=float)
            cells = columns.assign(rash=reactions["rash"]).value_counts().reset_index()
            fit = sm.GLM(
                cells["rash"],
                cells[[*columns]],
                sm.families.Binomial(),
                freq_weights=cells["count"],
            ).fit()
            assert np.log(row.adjusted) == pytest.approx(
                fit.params[row.drug], abs=0.15 * row.standard_error
            )
            assert row.standard_error == pytest.approx(fit.bse[row.drug], rel=0.02)


def test_holding_unrelated_covariates_moves_no_bound_by_much(screen):
    quick, exact = screen(), screen(refit_tolerance=0, most_refitted=1000)
    for bound in ("adjusted_lower", "adjusted", "adjusted_upper"):
        assert (np.log(quick[bound] / exact[bound]).abs() < 0.05 * exact["standard_error"]).all()


def test_a_sample_keeps_the_counts_and_owns_up_to_its_noise(screen):
    exact, sampled = screen(), screen(**SAMPLED)
    pd.testing.assert_frame_equal(sampled.loc[:, :"eb95"], exact.loc[:, :"eb95"])
    added = sampled["standard_error"] ** 2 - exact["standard_error"] ** 2
    misses = np.log(sampled["adjusted"] / exact["adjusted"])
    assert added.sum() > (misses**2).sum() > added.sum() / 8
    assert (misses.abs() < 1.5 * sampled["standard_error"]).all()
    assert set(sampled["drug"][sampled["verdict"] == "signal"]) == {
        f"drug {i}" for i in range(0, 30, 5)
    }


def test_a_sampled_estimate_depends_on_no_other_pair_and_no_claim_about_its_own(masks, screen):
    columns, told = ["adjusted", "adjusted_lower", "verdict"], claims("drugol CAUSES rash 50")
    told.add_concepts(pd.DataFrame({"name": ["drug 7"], "parents": ["drugol"]}))
    among_all = screen(**SAMPLED).loc[7, columns].tolist()
    assert screen([("drug 7", "rash")], **SAMPLED).loc[0, columns].tolist() == among_all
    assert screen(knowledge=told, **SAMPLED).loc[7, columns].tolist() == among_all
    alone = cs.assess(as_reports(*masks), "drug 7", "rash", knowledge=NO_CLAIMS, thresholds=SAMPLED)
    assert [alone.adjusted.estimate, alone.adjusted.lower, alone.verdict] == among_all


def test_a_sampled_assessment_shows_exact_counts_and_has_its_further_estimates(masks):
    told, records = claims(), as_reports(*masks)
    told.add_claims(
        pd.DataFrame([["drug 1", "TREATS", "cause 1"]], columns=["subject", "predicate", "object"])
    )
    exact, sampled = (
        cs.assess(records, "drug 1", "rash", knowledge=told, thresholds=each)
        for each in ({}, SAMPLED)
    )
    seen = sampled.bias_factors["cause 1"]
    assert seen.in_exposed == (masks[0]["drug 1"] & masks[2]["cause 1"]).sum()
    assert seen.in_cases == (masks[1]["rash"] & masks[2]["cause 1"]).sum()
    ours, theirs = sampled.estimates["restricted"], exact.estimates["restricted"]
    assert ours.counts == theirs.counts
    assert ours.estimate.size == pytest.approx(
        theirs.estimate.size, abs=theirs.estimate.standard_error
    )
    assert (sampled.verdict, sampled.removed_by[0]) == ("explained", "cause 1")


def test_weights_add_up_to_each_stratum():
    world = World(200_000)
    flags = np.column_stack([world.draw(share) for share in (0.3, 0.02, 0.0002)])
    cases, matrix = world.draw(0.05), sparse.csr_array(flags.astype(float))
    strata = [(column, np.flatnonzero(flags[:, column])) for column in range(3)]
    quotas = Quota(2000, 1, 2000), Quota(1000, 1, 1000)
    sample = stratified_sample(
        RowSet(np.flatnonzero(cases), world.n), world.n, strata, matrix.__getitem__, quotas
    )
    assert len(sample.rows) < 8000
    assert np.array_equal(sample.outcome, cases[sample.rows])
    for side, rows in ((sample.outcome, cases), (~sample.outcome, ~cases)):
        assert sample.weights[side].sum() == pytest.approx(rows.sum())
        assert (sample.weights * side) @ sample.covariates == pytest.approx(
            flags[rows].sum(axis=0), rel=0.06
        )


@pytest.mark.parametrize("sizes", [(5, 3000), (3000, 5), (400, 500), (0, 9)])
def test_sets_of_rows_meet_as_numpy_says(sizes):
    rng = np.random.default_rng(sum(sizes))
    first, second = (np.sort(rng.choice(4000, size, replace=False)) for size in sizes)
    assert np.array_equal(RowSet(first, 4000) & second, np.intersect1d(first, second))


def test_all_pairs_are_counted_as_each_alone_and_by_stratum():
    world = World(3000)
    drugs = {name: world.draw(0.2) for name in ("ibuprofen", "naproxen", "aciclovir", "acyclovir")}
    reactions = {name: world.draw(0.1) for name in ("acute kidney injury", "anuria", "rash")}
    population = ReportPopulation(as_reports(drugs, reactions), cs.KnowledgeGraph.starter())
    for named in ((), ("NSAIDs", "ibuprofen/naproxen")):
        found = case_counts(population, 1, named)
        for drug, event, n_cases in zip(found.drug, found.event, found.n_cases, strict=True):
            rows = population.exposure([*found.drugs][drug]).rows
            assert population.outcome([*found.events][event]).cases[rows].sum() == n_cases
    by_stratum = population.events.count(np.arange(3000), np.arange(3000) % 3)
    rash = by_stratum[:, [*population.events.keys].index("rash")]
    assert rash.tolist() == [reactions["rash"][start::3].sum() for start in range(3)]
