"""How spontaneous reports are counted, named and refused."""

import numpy as np
import pandas as pd
import pytest

import causalstory as cs
from causalstory.errors import InputError, UnknownNameError
from causalstory.records.reports import Reports
from tests.study.worlds import World, as_reports, assess, candidate, claims, confounded, tidy


def test_reports_are_counted_and_not_pairs_of_drug_and_reaction():
    rows = np.arange(5000)
    drug, rash = rows < 1000, rows % 50 == 0
    tables = tidy({"drugol": drug}, {"rash": rash, **{f"other {i}": drug for i in range(5)}})
    thrice = pd.concat([tables["drugs"].assign(role=role) for role in ("PS", "SS", "C")])
    result = assess(Reports.from_frames(None, thrice, tables["reactions"]))
    assert vars(result.counts) == {"a": 20, "b": 980, "c": 80, "d": 3920}
    assert result.crude.estimate == pytest.approx(1)


def test_the_role_belongs_to_the_drug_row():
    tables = tidy({"drugol": np.arange(100) < 30}, {"rash": np.arange(100) % 4 == 0})
    tables["drugs"]["role"] = np.where(tables["drugs"]["ingredient"] == "drugol", "C", "PS")
    with pytest.raises(InputError, match=r"role is suspect.*30 reports list 'drugol'"):
        assess(Reports.from_frames(**tables), role="suspect")
    assert assess(Reports.from_frames(**tables), role="concomitant").counts.exposed == 30


def test_a_primary_suspect_is_also_a_suspect():
    tables = tidy({"drugol": np.arange(100) < 30}, {"rash": np.arange(100) % 4 == 0})
    is_first = tables["drugs"].groupby("ingredient").cumcount() < 12
    tables["drugs"]["role"] = np.where(is_first, "PS", "SS")
    reports = Reports.from_frames(**tables)
    assert [assess(reports, role=r).counts.exposed for r in ("primary", "suspect")] == [12, 30]


@pytest.mark.parametrize(
    ("recorded", "asked"),
    [
        (("acyclovir", "angioedema"), ("aciclovir", "Angioedema")),
        (("METFORMIN HYDROCHLORIDE", "Haemorrhage"), ("metformin", "hemorrhage")),
        (("Tylenol", "renal failure acute"), ("paracetamol", "Kidney Injury, Acute")),
    ],
)
def test_spellings_and_synonyms_are_one_concept(recorded, asked):
    records = as_reports({recorded[0]: np.arange(100) < 30}, {recorded[1]: np.arange(100) % 5 == 0})
    result = cs.assess(records, *asked, bootstraps=0)
    assert (result.counts.a, result.counts.exposed) == (6, 30)


def test_a_class_is_any_member_and_a_combination_is_all():
    rows = np.arange(200)
    records = as_reports(
        {"ibuprofen": rows < 30, "naproxen": rows % 20 == 0}, {"rash": rows % 3 == 0}
    )
    assert cs.assess(records, "NSAIDs", "rash", bootstraps=0).counts.exposed == 38
    assert cs.assess(records, "ibuprofen/naproxen", "rash", bootstraps=0).counts.exposed == 2


def test_a_defined_event_lists_its_terms_and_none_is_a_covariate():
    world = World()
    hives = world.draw(0.05)
    records = as_reports({"drugol": world.draw(0.1)}, {"hives": hives}, {"hives": hives})
    result = assess(records, claims("hives CAUSES rash 9"), events={"Rash": ["HIVES", "weals"]})
    assert result.event_terms == {"hives": hives.sum()}
    assert not any(each.decision == "adjusted" for each in result.candidates)


def test_an_event_that_is_the_indication_is_flagged_and_estimated_both_ways():
    world = World()
    drug = world.draw(0.05)
    given_for = drug & world.draw(0.8)
    rash = world.draw(0.02) | (given_for & world.draw(0.2))
    result = assess(as_reports({"drugol": drug}, {"rash": rash}, {"rash": given_for}))
    assert "probable indication" in result.sentences[0].text
    assert result.adjusted.lower > 5
    assert result.estimates["without_indication_reports"].estimate.estimate < 1
    assert result.verdict == "inconclusive"


def test_well_supported_indications_become_claims():
    tables = tidy({"drugol": np.arange(400) < 100}, {"rash": np.arange(400) % 7 == 0})
    tables["drugs"].loc[:49, "indication"] = ["gout"] * 48 + ["acne"] * 2
    result = assess(
        Reports.from_frames(**tables), claims("gout CAUSES rash 4", "acne CAUSES rash 4")
    )
    assert "confounder" in candidate(result, "gout").roles
    assert "confounder" not in candidate(result, "acne").roles


def test_dates_unmask_a_rescue_drug_that_no_claim_names():
    world = World()
    drug = world.draw(0.1)
    rash = world.logistic(-3.5, (2.5, drug))
    tables = tidy(
        {"drugol": drug, "salvex": world.logistic(-4, (25, rash), (20, drug))}, {"rash": rash}
    )
    tables["reports"]["event_date"] = "2020-06-01"
    drugs = tables["drugs"]
    follows = (drugs["ingredient"] == "salvex") & rash[drugs["report_id"]]
    drugs["start_date"] = np.where(follows & (drugs.index % 3 == 0), "2020-06-03", None)
    result = assess(Reports.from_frames(**tables))
    assert "follows the event" in candidate(result, "salvex").reason
    assert result.adjusted.lower < 2.5 < result.adjusted.upper


def test_a_comparator_and_a_window_are_counted_steps():
    rows = np.arange(1000)
    tables = tidy(
        {"drugol": rows < 300, "rivalol": (rows >= 250) & (rows < 600)}, {"rash": rows % 5 == 0}
    )
    tables["reports"]["received_date"] = np.where(rows % 2, "2020-12-31", "2021-01-01")
    records = Reports.from_frames(**tables)
    result = assess(records, comparator="rivalol", until=2020)
    assert (result.counts.exposed, result.counts.total) == (125, 275)
    assert [step.removed for step in result.attrition[-2:]] == [500, 225]
    with pytest.raises(InputError, match="received before 2030"):
        assess(records, since=2030)


def test_the_step_that_left_no_case_or_no_exposed_report_is_named():
    rows = np.arange(100)
    drugs = {"drugol": rows % 10 == 1, "rivalol": rows % 10 == 2, "oldol": rows == 0}
    tables = tidy(drugs, {"rash": rows == 0})
    tables["reports"]["received_date"] = np.where(rows < 10, "2020-12-31", "2021-01-01")
    records = Reports.from_frames(**tables)
    with pytest.raises(InputError, match="90 reports left after 'received before 2021' has"):
        assess(records, since=2021)
    with pytest.raises(InputError, match="left after 'received before 2021' lists the drug"):
        cs.assess(records, "oldol", "rash", since=2021)
    told = assess(records, comparator="rivalol").explain()
    assert "No case is left after the step 'neither drugol nor rivalol, or both'" in told


def test_duplicates_of_the_cases_are_counted_whether_removed_or_kept():
    rows = np.arange(200)
    tables = tidy({"drugol": rows < 40}, {"rash": (rows < 12) | (rows > 190)})
    sent = {0: "A", 1: "A", 2: "A", 3: "B", 4: "B", 20: "C", 21: "C"}
    tables["reports"]["authority_number"] = [f"DE-2020-7734{sent.get(r, r)}" for r in rows]
    removed, kept = (assess(Reports.from_frames(**tables), keep_duplicates=k) for k in (0, 1))
    assert (removed.counts.a, removed.duplicates_removed, removed.look_alikes) == (9, 3, 0)
    assert (kept.counts.a, kept.duplicates_removed, kept.look_alikes) == (12, 0, 5)
    assert "3 suspected duplicates of these cases had been removed" in removed.explain()
    assert "5 of the cases are suspected duplicates" in kept.explain()
    for report in range(3):
        review = cs.review_report(Reports.from_frames(**tables), report, "drugol", "rash", k=50)
        shown = {similar.contents.report_id for similar in review.similar}
        assert review.n_same_case == 2 and "5" in shown and shown.isdisjoint("012")


def test_the_order_of_rows_changes_nothing():
    world = World(5000)
    gout = world.draw(0.2)
    tables = tidy(
        {"drugol": world.logistic(-2, (5, gout))},
        {"rash": world.logistic(-3, (5, gout))},
        {"gout": gout},
    )
    shuffled = {name: table.sample(frac=1, random_state=1) for name, table in tables.items()}
    first, second = (assess(Reports.from_frames(**each)) for each in (tables, shuffled))
    assert first.adjusted.lower == pytest.approx(second.adjusted.lower, rel=1e-6)
    assert first.graph == second.graph


def test_the_analyst_overrules_the_story_and_that_is_recorded():
    result = assess(confounded(), claims("gout CAUSES rash 9"), exclude="Gout")
    assert result.verdict == "signal"
    assert "user" in candidate(result, "Gout").origins
    assert result.to_dict()["settings"]["exclude"] == ["Gout"]


def test_the_analyst_can_require_and_forbid_edges():
    required = assess(confounded(), constraints=cs.Constraints(required=[("drugol", "rash")]))
    forbidden = assess(confounded(), constraints=cs.Constraints(forbidden=[("gout", "rash")]))
    assert required.graph.parents("rash") == ("drugol", "gout")
    assert forbidden.graph.parents("rash") == ("drugol",)


@pytest.mark.parametrize(
    ("drug", "event", "options", "message"),
    [
        ("drugl", "rash", {}, "lists the drug 'drugl'.*Nearest names: 'drugol'"),
        ("drugol", "rush", {}, "has the reaction 'rush'.*Nearest names: 'rash'"),
        ("drugol", "rash", {"adjust": "gut"}, "data lack.*'gout'"),
    ],
)
def test_a_misspelt_name_is_an_error_with_the_nearest(drug, event, options, message):
    with pytest.raises(UnknownNameError, match=message):
        cs.assess(confounded(), drug, event, **options)


def test_an_event_that_every_report_has_is_not_estimable():
    result = cs.assess(confounded(), "drugol", "malaise", bootstraps=2)
    assert result.verdict == "not_estimable"
    assert "All of these reports have the event" in result.explain()
    assert result.to_dict()["adjusted"] is None
    assert "Not estimable" in result.to_html()


@pytest.mark.parametrize(
    ("told", "verdict"), [(None, "inconclusive"), (["salts CAUSES rash 5"], "explained")]
)
def test_a_rare_covariate_explains_a_signal_only_if_a_claim_backs_it(told, verdict):
    rows = np.arange(20_000)
    salts = (rows < 10) | (rows >= 19_988)
    rash = (rows % 100 == 99) | (salts & (rows % 5 > 0))
    records = as_reports({"drugol": rows < 200, "salts": salts}, {"rash": rash})
    result = assess(records, told and claims(*told))
    assert result.verdict == verdict
    assert ("salts" in result.removed_by) == bool(told)


@pytest.mark.parametrize(
    ("column", "verdict"),
    [("drug_list_complete", "no_signal"), ("DataSource", "no_signal"), ("smoker", "explained")],
)
def test_a_column_about_the_data_s_make_up_explains_nothing(column, verdict):
    world = World()
    flag = world.draw(0.2)
    tables = tidy(
        {"drugol": world.logistic(-3, (9, flag))}, {"rash": world.logistic(-3.5, (6, flag))}
    )
    tables["reports"][column] = flag.astype(int)
    result = assess(Reports.from_frames(**tables))
    assert (result.verdict, result.adjusted.lower < 1) == (verdict, True)
    assert column in result.headline.text


def test_an_event_that_the_drug_is_given_for_is_no_signal_unless_the_claim_is_merely_mined():
    records, row = confounded(effect=3), [["drugol", "TREATS", "rash"]]
    curated = cs.KnowledgeGraph().add_claims(
        pd.DataFrame(row, columns=["subject", "predicate", "object"])
    )
    assert assess(records, curated).judgement[:2] == ("inconclusive", "indication")
    assert assess(records, claims("drugol TREATS rash 4")).verdict == "signal"


@pytest.mark.parametrize("drug", ["statins", "atorvastatin/simvastatin"])
def test_a_class_or_a_combination_has_the_indications_of_its_members(drug):
    rows = np.arange(1000)
    drugs = {"atorvastatin": rows < 200, "simvastatin": rows % 10 == 0}
    tables = tidy(drugs, {"rash": rows % 7 == 0}, {"xanthoma": rows % 3 == 0})
    tables["drugs"].loc[:99, "indication"] = "xanthoma"
    result = cs.assess(Reports.from_frames(**tables), drug, "rash", bootstraps=0)
    assert result.indications == ("xanthoma",)
    assert result.estimates["restricted"].estimate is not None


def test_dates_put_a_rescue_drug_first():
    world = World()
    salvex = world.draw(0.1)
    drug = world.logistic(-3, (9, salvex))
    tables = tidy({"drugol": drug, "salvex": salvex}, {"rash": world.logistic(-3.5, (5, salvex))})
    tables["reports"]["event_date"], tables["drugs"]["start_date"] = "2020-06-01", "2019-01-01"
    result = assess(
        Reports.from_frames(**tables), claims("salvex TREATS rash 6", "salvex CAUSES rash 1")
    )
    assert "Dates put it before the event" in candidate(result, "salvex").reason
    assert result.verdict == "explained"


def test_a_signal_from_reports_where_the_drug_began_late_rests_on_doubtful_cases():
    world = World()
    rash = world.draw(0.03)
    late = rash & world.draw(0.3)
    tables = tidy({"drugol": world.draw(0.05) | late}, {"rash": rash})
    tables["reports"]["event_date"] = "2020-06-01"
    tables["drugs"]["start_date"] = np.where(late[tables["drugs"]["report_id"]], "2020-06-09", None)
    result = assess(Reports.from_frames(**tables))
    assert result.judgement.ground == "rests_on_doubtful_cases"
    assert result.judgement.dissent.counts.total == len(rash) - late.sum()
