import gc
import gzip
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

import causalstory as cs
from benchmarks.omop_cohort import write
from causalstory.concepts.names import name_key
from causalstory.errors import InputError, LimitError, StoreError, UnknownNameError
from causalstory.records.omop import cohort
from causalstory.records.omop.database import Flaw
from causalstory.records.omop.definitions import Definitions
from causalstory.records.omop.design import CohortDesign
from causalstory.records.omop.vocabulary import Vocabulary
from tests.study.cdms import day, tables

DRUG, RIVAL, EVENT, ULCER, LATER = 1, 2, 3, 4, 5
BIG = -3210373572193940939


def world():
    """Everyone starts a drug on day 200, and all but BIG show one rule of the design."""
    periods = [(person, 0, 1000) for person in (BIG, 2, 4, 5, 6, 7, 9, 10)]
    periods += [(3, 21, 1000), (8, 0, 200), (11, 0, 100), (11, 150, 1000), (12, 20, 300)]
    drugs = [(person, DRUG, 200) for person in (BIG, 2, 3, 4, 5, 6, 7, 8, 10, 11, 12, 99)]
    drugs += [(6, RIVAL, 199), (7, RIVAL, 200), (9, RIVAL, 200), (10, RIVAL, 210)]
    drugs += [(BIG, DRUG, 230, 260), (BIG, DRUG, 235, 240), (BIG, DRUG, 290), (BIG, DRUG, 321)]
    conditions = [(2, EVENT, 565), (4, EVENT, 10), (5, EVENT, 200), (9, EVENT, 566)]
    conditions += [(12, EVENT, 301), (BIG, ULCER, 199), (BIG, LATER, 200), (2, LATER, 300)]
    return tables(periods, drugs, conditions)


def definitions(folder, cohort_table=None):
    cdm = cs.read_records(folder)
    return cdm, Definitions(Vocabulary(cdm), lambda name: {name_key(name)}, cohort_table)


def build(folder, **design):
    cdm, named = definitions(folder)
    defined = named.drug("1"), named.drug("2"), named.event("3")
    return cohort.new_users(cdm, *defined, CohortDesign(**design))


def follow_up(found):
    people = found.people[found.people["exposed"]]
    return {row.person_id: (row.days, row.event) for row in people.itertuples()}


EXPECTED = {BIG: (365, False), 2: (365, True), 10: (365, False), 12: (100, False)}


def test_each_rule_of_the_design_on_its_boundary(tmp_path):
    found = build(write(world(), tmp_path))
    assert follow_up(found) == EXPECTED
    assert [(s.step[:12], s.removed) for s in found.attrition if s.unit == "users of drug 1"] == [
        ("on record", 0),
        ("took drug 2 ", 2),
        ("observed for", 2),
        ("had the even", 2),
        ("no day of fo", 1),
    ]
    others = found.people[~found.people["exposed"]]
    assert others[["person_id", "days", "event"]].values.tolist() == [[6, 365, 0], [9, 365, 0]]
    assert found.baseline["condition"]["concept_id"].tolist() == [ULCER]
    assert found.people["index_date"].max() == day(200)


def test_follow_up_ends_with_observation_treatment_or_death(tmp_path):
    assert follow_up(build(write(world(), tmp_path), risk_window="end"))[BIG] == (800, False)
    on_treatment = follow_up(build(tmp_path, risk_window="treatment"))
    assert [on_treatment[person][0] for person in (BIG, 2, 10)] == [120, 30, 10]
    write({"death": pd.DataFrame({"person_id": [2], "death_date": [day(250)]})}, tmp_path)
    assert follow_up(build(tmp_path))[2] == (50, False)


def dated(frame, change):
    return frame.assign(**{c: change(frame[c].dt) for c in frame if c.endswith("_date")})


def titled(frame, path):
    rows = frame.to_csv(sep="\t", index=False, date_format="%d/%m/%Y")
    path.with_suffix(".txt").write_text(f"Export of {path.name}\n\n{rows}", "utf-16")


def in_parts(frame, path):
    (path / "_temporary").mkdir(parents=True)
    frame[:2].rename(columns=str.title).to_parquet(path / "part-0.parquet")
    frame[2:].rename(columns=str.title).to_parquet(path / "part-1.parquet")
    (path / "_temporary/part-2.parquet").write_text("half written")


def compact(frame):
    return dated(frame, lambda dates: dates.strftime("%Y%m%d"))


SAVERS = {
    "shouting": lambda f, p: f.rename(columns=str.upper).to_csv(p.parent / f"{p.name.upper()}.CSV"),
    "semicolons": lambda f, p: f.to_csv(f"{p}.csv", sep=";", encoding="utf-8-sig"),
    "sas dates": lambda f, p: f.to_csv(f"{p}.csv.gz", date_format="%d%b%Y"),
    "month first": lambda f, p: f.to_csv(f"{p}.csv.zip", date_format="%m/%d/%Y %H:%M"),
    "title, day first, utf-16": titled,
    "workbook": lambda f, p: f.astype({"person_id": "str"}).to_excel(f"{p}.xlsx"),
    "parquet parts": in_parts,
    "parquet of text": lambda f, p: compact(f).astype("str").to_parquet(f"{p}.parquet"),
    "parquet of numbers": lambda f, p: compact(f).astype("int64").to_parquet(f"{p}.parquet"),
}


@pytest.mark.parametrize("form", SAVERS)
def test_files_as_people_save_them(tmp_path, form):
    (folder := tmp_path / "Tom's [cdm]*").mkdir()
    for name, frame in world().items():
        SAVERS[form](frame, folder / name)
    found = build(folder)
    assert follow_up(found) == EXPECTED
    assert found.people["index_date"].max() == day(200)


def test_a_concept_table_that_was_retyped_keeps_its_ingredients_and_classes(tmp_path):
    for name, frame in world().items():
        frame.to_csv(tmp_path / f"{name}.csv")
    (tmp_path / "concept.csv").write_text(
        "concept_id,concept_name,concept_class_id,standard_concept,concept_code\n"
        "1,warfarin,INGREDIENT,S,11289\n2,diabetes,4-dig code,c,250.0\n"
    )
    concepts = cs.read_records(tmp_path).table("concept").to_pandas()
    assert concepts.iloc[:, 2:].to_numpy().tolist() == [
        ["Ingredient", "S", "11289"],
        ["4-dig code", "C", "250.0"],
    ]


def test_a_date_with_a_time_zone_keeps_its_day(tmp_path):
    for name, frame in world().items():
        local = dated(frame, lambda dates: dates.tz_localize("Asia/Tokyo"))
        local.to_parquet(tmp_path / f"{name}.parquet")
    assert build(tmp_path).people["index_date"].max() == day(200)


def test_a_duckdb_file_is_read_and_left_as_it_was(tmp_path):
    path = tmp_path / "Tom's.duckdb"
    with duckdb.connect(path) as connection:
        connection.execute("CREATE SCHEMA other; CREATE TABLE other.cohort (subject_id INT)")
        for name, frame in world().items():
            connection.from_df(frame).create(name.upper())
    before, open_too = path.read_bytes(), cs.read_records(path)
    assert follow_up(build(path)) == EXPECTED
    assert open_too.in_schema("other,MAIN").has("person")
    assert not open_too.in_schema("other").has("person")
    assert len(open_too.fetch(open_too.table("main.person", "person"))) == 12
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)
    (other := tmp_path / "other.db").write_text("SQLite format 3")
    with pytest.raises(InputError, match="must be a DuckDB database"):
        cs.read_records(other)


def test_the_days_supplied_stand_in_for_a_missing_end(tmp_path):
    frames = world()
    drugs = frames["drug_exposure"].assign(days_supply=10)
    drugs.loc[drugs["person_id"] == 2, "drug_exposure_end_date"] = pd.NaT
    found = build(write(frames | {"drug_exposure": drugs}, tmp_path), risk_window="treatment")
    assert [follow_up(found)[person][0] for person in (2, 12)] == [9 + 30, 30]


def test_eras_stand_in_for_a_table_that_is_there_but_empty(tmp_path):
    frames = world()
    conditions = frames["condition_occurrence"]
    eras = conditions.rename(columns={"condition_start_date": "condition_era_start_date"})
    write(frames | {"condition_occurrence": conditions[:0], "condition_era": eras}, tmp_path)
    assert follow_up(build(tmp_path)) == EXPECTED


def test_flaws_are_counted_and_change_nothing(tmp_path):
    frames = world()
    frames["person"] = pd.concat([frames["person"]] * 2)
    frames["condition_occurrence"].loc[99] = (2, EVENT, pd.NaT)
    frames["drug_exposure"].loc[0, "days_supply"] = -30
    spoil(write(frames, tmp_path) / "person.csv", b"\n", b"\n,,\n")
    assert follow_up(build(tmp_path)) == EXPECTED
    assert cs.read_records(tmp_path).flaws == (
        Flaw("person", "repeated person_id", 12),
        Flaw("person", "blank row", 1),
        Flaw("drug_exposure", "negative days_supply", 1),
        Flaw("drug_exposure", "no such person", 1),
        Flaw("condition_occurrence", "no condition_start_date", 1),
    )


@pytest.fixture
def coded(tmp_path):
    frames = tables([(p, 0, 9) for p in range(5)], [(0, 11, 1), (1, 12, 1)], [(0, 3, 1)] * 5)
    frames["condition_occurrence"] = frames["condition_occurrence"].assign(
        person_id=range(5),
        condition_concept_id=[30, 31, 0, 0, 32],
        condition_source_value=["K922  ", "k92.1", "Bleed", "x'); DROP TABLE person;--", "K93"],
    )
    write(frames, tmp_path)
    (tmp_path / "CONCEPT.csv").write_text(
        "concept_id\tconcept_name\tconcept_class_id\tconcept_code\n1\tAspirin\tIngredient\t1191\n"
        '11\t"Baby aspirin 2" tablet\tClinical Drug\t7\n30\tBleed\tFinding\t74474003\n'
        "31\tMelena\tFinding\t8\n"
    )
    (tmp_path / "CONCEPT_ANCESTOR.csv").write_text(
        "ancestor_concept_id\tdescendant_concept_id\n1\t11\n30\t30\n30\t31\n"
    )
    return definitions(tmp_path)


def test_names_ids_and_codes_with_their_descendants(coded):
    cdm, named = coded

    def who(definition):
        return sorted(cdm.fetch(definition.records)["person_id"])

    assert who(named.drug("ASPIRIN")) == who(named.drug("1")) == who(named.drug("1191")) == [0]
    assert named.drug("1").name == "aspirin"
    assert who(named.drug("aspirin|12")) == [0, 1]
    assert who(named.event("bleed")) == [0, 1, 2]
    for typed in ("30", "id:30", "74474003", "K92"):
        assert who(named.event(typed)) == [0, 1]
    assert who(named.event("k92.2")) == [0]
    assert who(named.event("x'); DROP TABLE person;--")) == [3]
    assert who(named.event("mine", ["K93", "melena", "absent"])) == [1, 4]
    with pytest.raises(UnknownNameError, match="Nearest names: 'aspirin'"):
        named.drug("asprin")
    with pytest.raises(InputError, match="matches 'code:30'"):
        named.event("code:30")


def test_without_a_vocabulary_ids_and_codes_say_what_they_are_or_take_a_name(tmp_path):
    frames = tables([(p, 0, 9) for p in range(3)], [(p, 11, 1) for p in range(3)], [(0, 3, 1)])
    frames["drug_exposure"] = frames["drug_exposure"].assign(
        drug_source_value=["2751001.0", "2751001.0", "6.33E+12"],
        drug_source_concept_id=[70, 71, 70],
    )
    cdm, named = definitions(write(frames, tmp_path))
    assert [named.drug(typed).name for typed in ("11", "2751001", "11|70", "aspirin = 11")] == [
        "drug 11",
        "drug code 2751001",
        "drug 11 or drug 70",
        "aspirin",
    ]
    assert named.event("3").name == "condition 3"
    assert sorted(cdm.fetch(named.drug("70").records)["person_id"]) == [0, 2]
    for code in ("00002751001", "6332302620112"):
        with pytest.raises(InputError, match="saved as numbers"):
            named.drug(code)


def delta(folder):
    (folder / "_delta_log").mkdir(parents=True)
    world()["person"].to_parquet(folder / "part-0.parquet")


def spoil(path, old, new):
    path.write_bytes(path.read_bytes().replace(old, new, 1))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: (f / "person.csv").unlink(), "no table person"),
        (lambda f: (f / "observation_period.csv").unlink(), "no table observation_period"),
        (lambda f: (f / "person.csv").write_text(""), "person.csv is empty"),
        (lambda f: spoil(f / "person.csv", b"year_of", b"y"), "no column .year_of_birth"),
        (lambda f: spoil(f / "person.csv", b"\n2,", b"\nP2,"), "line 3: the person_id is not"),
        (lambda f: spoil(f / "person.csv", b"\n2,", b"\n2,2,2,"), "person.csv, line 3: 5 fields"),
        (lambda f: spoil(f / "drug_exposure.csv", b"2020-07-19", b"19/07/20"), "four-digit year"),
        (lambda f: (f / "person.csv").unlink() or delta(f / "person"), "is a Delta table"),
        (lambda f: (f / "person.parquet").write_text("x"), "table person twice"),
        (lambda f: (f / "death.parquet").write_text("x"), "Cannot read death.parquet"),
        (lambda f: (f / "death.csv.gz").write_bytes(gzip.compress(b"a" * 99)[:-9]), "death.csv.gz"),
    ],
)
def test_bad_files_are_named(tmp_path, damage, message):
    damage(write(world(), tmp_path))
    with pytest.raises(InputError, match=message):
        build(tmp_path)


def people(folder, ids, suffix="csv"):
    frame = pd.DataFrame({"person_id": ids, "gender_concept_id": 0, "year_of_birth": 1960})
    write(world(), folder).joinpath("person.csv").unlink()
    getattr(frame, f"to_{suffix}")(folder / f"person.{suffix.replace('stata', 'dta')}")
    cdm = cs.read_records(folder)
    return sorted(cdm.fetch(cdm.table("person").drop_null("person_id"))["person_id"])


def test_ids_as_pandas_r_and_reports_write_them(tmp_path):
    written = [f"{BIG}.0", "NA", "7", "123.0", "1e+05", "1,118,084", "1.2e+07", "1.971E+03"]
    assert people(tmp_path, written) == [BIG, 7, 123, 1971, 100_000, 1_118_084, 12_000_000]


@pytest.mark.parametrize(
    ("ids", "suffix", "problem"),
    [
        (["1.23457E+15"], "csv", "has lost"),
        (["1.23E+12"], "csv", "has lost"),
        (["1.11808e+06"], "csv", "has lost"),
        ([f"17413510329302{n}0000" for n in range(5)], "csv", "has lost"),
        ([float(BIG)], "parquet", "has lost"),
        (np.float32([40166274]), "stata", "has lost"),
        (["7001.4"], "csv", "is not a whole"),
        ([7001.4], "parquet", "is not a whole"),
        (["P7001"], "parquet", "is not a whole"),
        (["9" * 19], "csv", "is not a whole"),
    ],
)
def test_an_id_is_never_rounded_nor_repeated(tmp_path, ids, suffix, problem):
    with pytest.raises(InputError, match=rf"(line 2|row 1): the person_id {problem}") as caught:
        people(tmp_path, ids, suffix)
    assert str(ids[0]) not in str(caught.value)


def test_a_value_that_a_driver_quotes_is_not_repeated(tmp_path):
    cdm = cs.read_records(write(world(), tmp_path))
    ids = cdm.table("person").person_id.cast("string") + "-MRN"
    with pytest.raises(StoreError, match=r"convert string \*\*\* to"):
        cdm.fetch(ids.cast("int64").as_table())


def test_the_spill_folder_goes_as_soon_as_the_study_ends(tmp_path, monkeypatch):
    (temporary := tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    cdm = cs.read_records(write(world(), tmp_path))
    assert any(temporary.iterdir())
    del cdm
    gc.disable()
    try:
        kept = cs.assess(tmp_path, "1", "3", comparator="2", bootstraps=0)
        assert (kept.drug, list(temporary.iterdir())) == ("drug 1", [])
    finally:
        gc.enable()


def test_the_step_that_empties_a_group_is_named(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"No users of drug 1 are left.*under 900 days"):
        build(write(world(), tmp_path), washout=900)
    monkeypatch.setattr(cohort, "MAX_COHORT_ROWS", 5)
    with pytest.raises(LimitError, match="the limit is 5"):
        build(tmp_path)


@pytest.mark.parametrize("design", [{"washout": -1}, {"risk_window": 0}, {"risk_window": "soon"}])
def test_impossible_designs(design):
    with pytest.raises(InputError, match=r"--(washout|risk-window) takes"):
        CohortDesign(**design)


@pytest.mark.parametrize(
    "sources",
    [
        ["mysql://me:hunter2@127.0.0.1/cdm"],
        ["jdbc:postgresql://127.0.0.1/cdm?password=hunter2"],
        ["postgresql:/me:hunter2@127.0.0.1/cdm"],
        [Path("postgresql://me:hunter2@127.0.0.1/cdm")],
        ["me:hunter2@127.0.0.1/cdm"],
        ["postgresql://127.0.0.1:hunter2/cdm"],
        ["host=127.0.0.1 password=hunter2"],
        ["postgresql://me:hunter2@127.0.0.1/cdm", "reports.csv"],
    ],
)
def test_an_address_that_is_refused_is_not_repeated(sources):
    with pytest.raises(InputError) as caught:
        cs.read_records(sources)
    assert "hunter2" not in str(caught.value)


def diagnosed(folder, codes, sources=0, concepts=None):
    """Person i has the i-th source code. Gives the people whom a typed event finds."""
    people = range(len(codes))
    frames = tables([(p, 0, 9) for p in people], [(0, 11, 1)], [(p, 0, 1) for p in people])
    frames["condition_occurrence"] = frames["condition_occurrence"].assign(
        condition_source_value=codes, condition_source_concept_id=sources
    )
    write(frames, folder)
    if concepts:
        heading = "concept_id\tconcept_name\tconcept_class_id\tconcept_code\n"
        (folder / "CONCEPT.csv").write_text(heading + concepts)
    cdm, named = definitions(folder)
    return lambda typed: sorted(cdm.fetch(named.event(typed).records)["person_id"])


def test_a_code_covers_the_source_concepts_under_it_whatever_the_source_text(tmp_path):
    concepts = "7\tKidney failure\tCode\tN17.9\n8\tChronic disease\tCode\tN18.3\n"
    who = diagnosed(tmp_path, ["N17.9", "LOCAL-1", "LOCAL-2"], [7, 7, 8], concepts)
    assert who("N17") == who("n17.9") == [0, 1]


def test_case_tells_read_codes_apart_and_the_dot_tells_icd_9_from_10(tmp_path):
    who = diagnosed(tmp_path, ["G30z.", "G30Z.", "g30..", "E880.9", "E88.09", "e88.1"])
    assert [who(typed) for typed in ("G30z.", "G30Z.", "G30..")] == [[0], [1], [0, 1]]
    assert [who(typed) for typed in ("E880", "E88.0", "e88", "E8809")] == [[3], [4], [4, 5], [3, 4]]


def test_athenas_files_have_no_quoting(tmp_path):
    names = ['"Short bowel', "Gout", 'Wound of 2"']
    concepts = "".join(f"{7 + at}\t{name}\tCode\tC{at}\n" for at, name in enumerate(names))
    who = diagnosed(tmp_path, ["x", "y", "z"], [7, 8, 9], concepts)
    assert [who(name) for name in ("short bowel", "gout", "wound of 2")] == [[0], [1], [2]]


@pytest.mark.parametrize("open_end", ["2099-12-31", "9999-12-31"])
def test_an_open_end_of_observation_closes_with_the_last_record(tmp_path, open_end):
    frames = tables(
        [(1, 0, 250), (2, 0, 0), (3, 0, 0)], [(1, 1, 200), (2, 1, 200), (3, 2, 200)], [(3, 3, 300)]
    )
    frames["observation_period"]["observation_period_end_date"] = ["2020-09-07", open_end, open_end]
    assert build(write(frames, tmp_path)).people.set_index("person_id")["days"].to_dict() == {
        1: 50,
        2: 100,
        3: 100,
    }
