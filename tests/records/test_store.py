"""What a store answers: the same as its files, and as a slow reading of its own frames."""

import pickle
import shutil
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

import causalstory as cs
from benchmarks.faers_quarter import write_quarter
from causalstory.cli import main
from causalstory.concepts.names import name_key
from causalstory.errors import InputError
from causalstory.records.reports import Reports
from causalstory.records.term_index import TermIndex
from tests.records.quarter_files import LEGACY, assert_same, cells, demo, removed, write_zip


@pytest.fixture(scope="module")
def quarters(tmp_path_factory):
    folder = tmp_path_factory.mktemp("quarters")
    return [write_quarter(folder, 2023, quarter, 600, seed=2) for quarter in (1, 2, 3)]


@pytest.fixture(scope="module")
def store(quarters, tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    cs.prepare(quarters, out=folder)
    return folder


def tidy(ids, reaction="rash", **columns):
    return Reports.from_frames(
        pd.DataFrame({"report_id": ids, **columns}),
        pd.DataFrame({"report_id": ids, "ingredient": "aspirin"}),
        pd.DataFrame({"report_id": ids, "reaction": reaction}),
    )


def ids_of(reports):
    return reports.column("report_id").tolist()


def assert_same_index(found, expected):
    assert list(found.names.items()) == list(expected.names.items())
    for ours, theirs in zip(
        (*found.by_term, *found.by_row), (*expected.by_term, *expected.by_row), strict=True
    ):
        assert type(ours) is np.ndarray
        np.testing.assert_array_equal(ours, theirs)


def test_a_store_is_its_files_however_it_was_filled(quarters, store, tmp_path):
    direct = cs.read_records(quarters)
    for quarter in (quarters[2], quarters[0], quarters[2], quarters[1]):
        grown = cs.prepare(quarter, out=tmp_path / "grown")
    assert (tmp_path / "grown/manifest.json").read_text() == (store / "manifest.json").read_text()
    shutil.copytree(store, tmp_path / "bare", ignore=shutil.ignore_patterns("cache"))
    first = cs.prepare(quarters[0], out=tmp_path / "first")
    beside = cs.read_records(tmp_path / "first", quarters[1:])
    assert len(first) < len(direct) and len(direct.duplicates) > 10
    for same in (cs.read_records(store), grown, cs.read_records(tmp_path / "bare"), beside):
        assert_same(same, direct)
        assert (same.attrition, same.checksum) == (direct.attrition, direct.checksum)
        pd.testing.assert_frame_equal(same.duplicates, direct.duplicates)


def test_as_of_a_quarter_is_what_the_quarters_until_then_give(quarters, store):
    for number, as_of in ((1, "2023Q1"), (2, "2023-06"), (2, "2023-06-30"), (3, 2023)):
        then, files = cs.read_records(store, as_of=as_of), cs.read_records(quarters[:number])
        pd.testing.assert_frame_equal(then.reports, files.reports)
        pd.testing.assert_frame_equal(then.reactions, files.reactions)
        # Only a product whose substance a later quarter gives is better known.
        given = (each.drugs.query("mapping == 'reported'") for each in (then, files))
        assert len({str(cells(rows, "report", "product", "role")) for rows in given}) == 1
    within = cs.read_records(store, as_of="2023-05-10").column("received_date")
    assert within.max() == pd.Timestamp("2023-05-10")


def test_as_of_undoes_a_later_version_and_a_later_deletion_but_no_filter(tmp_path):
    write_zip(tmp_path, "22Q1", DEMO=[demo(7, sex="F"), demo(8, sex="F"), demo(9, sex="M")])
    write_zip(tmp_path, "22Q2", DEMO=[demo(7, 2, sex="F")], deleted=["8"])
    now = cs.read_records(tmp_path)
    assert (ids_of(now), ids_of(now.select("2022Q1"))) == (["91", "72"], ["71", "81", "91"])
    women = now.where(now.column("sex") == "F", "men").select("2022Q1")
    assert (ids_of(women.select()), women.filters) == (["71"], ["as of 2022Q1", "men"])


@pytest.mark.parametrize("date", ["2022-13", "22", "2022-02-30", "last year", "2022Q5"])
def test_a_date_that_is_none_is_refused(date):
    with pytest.raises(InputError, match="takes a date such as"):
        tidy(["a"], year=2022).select(date)


def test_a_table_with_only_years():
    reports = tidy(["a", "b", "c"], year=[2020, 2021, None])
    assert ids_of(reports.select("2021-06")) == ids_of(reports.select(2020)) == ["a"]
    assert ids_of(reports.received_between("2021", None)) == ["b"]
    with pytest.raises(InputError, match="needs a received_date or a year"):
        len(tidy(["a"]).select(2020))


def test_duplicates_are_removed_listed_and_can_be_kept(store, tmp_path):
    reports, everything = cs.read_records(store), cs.read_records(store, keep_duplicates=True)
    gone = set(ids_of(everything)) - set(ids_of(reports))
    assert set(reports.duplicates["report_id"]) == gone
    assert set(reports.duplicates["kept_report_id"]) <= set(ids_of(reports))
    assert removed(reports)["duplicate of another report", "reports"] == len(gone)
    assert len(everything.select()) == len(everything) and everything.duplicates.empty
    first = reports.duplicates.iloc[0]
    one = reports.where(reports.column("report_id") == first["kept_report_id"], "others")
    assert first["report_id"] in ids_of(one.select(keep_duplicates=True))
    with pytest.raises(SystemExit, match="0"):
        main(["duplicates", str(store), "--out", str(tmp_path)])
    assert set(pd.read_csv(tmp_path / "duplicates.csv", dtype=str)["report_id"]) == gone


@pytest.mark.parametrize("every", [1, 2, 40])
def test_each_look_up_against_the_frames(store, every):
    whole = cs.read_records(store)
    rows = np.arange(0, len(whole), every)
    reports = whole.take(rows) if every > 1 else whole
    drugs, reactions = reports.drugs, reports.reactions
    assert cells(reports.reports, *whole.reports) == cells(whole.reports.iloc[rows], *whole.reports)
    own = whole.drugs[whole.drugs["report"].isin(rows)]
    assert cells(drugs, *drugs) == cells(own.assign(report=own["report"] // every), *drugs)

    def slow(frame, column):
        return TermIndex.of(frame["report"], frame[column], len(reports))

    event = reports.column("event_date").to_numpy()[drugs["report"]]
    before, after = drugs["start_date"] < event, drugs["start_date"] > event
    timings = {"any": after | ~after, "before": before, "after": after, "not after": ~after}
    for timing, chosen in timings.items():
        for column in ("ingredient", "indication"):
            assert_same_index(reports.index(column, timing=timing), slow(drugs[chosen], column))
    for role in ("primary", "suspect", "concomitant"):
        expected = slow(drugs[reports.in_role(role)], "ingredient")
        assert_same_index(reports.index("ingredient", role), expected)
    assert_same_index(reports.index("reaction"), slow(reactions, "reaction"))

    common = drugs["indication"].value_counts().index[:3].tolist()
    for names in ([], common[:1], common):
        expected = slow(drugs[drugs["indication"].isin(names)], "ingredient")
        assert_same_index(reports.given_for(list(map(name_key, names))), expected)
    stated = drugs[~drugs["indication"].isin(common[:1])].dropna(subset="indication")
    pairs = stated.groupby(["ingredient", "indication"])["report"].nunique()
    totals = stated.groupby("ingredient")["report"].nunique()
    counts = reports.indication_counts([name_key(common[0])])
    assert sorted(cells(counts, *counts)) == [
        [*pair, n, totals[pair[0]]] for pair, n in pairs.items()
    ]

    quarter = reports.column("received_date").dt.to_period("Q").iloc[reactions["report"]]
    expected = pd.crosstab(reactions["reaction"].astype(str).array, quarter.array)
    assert reports.reaction_history().to_dict() == expected.to_dict()


def test_no_report_at_all_still_has_every_column_and_index(store):
    whole = cs.read_records(store)
    none = whole.where(np.zeros(len(whole), bool), "all")
    assert list(none.drugs) == list(whole.drugs) and list(none.reports) == list(whole.reports)
    assert none.indication_counts().empty and none.reaction_history().empty
    assert not none.index("ingredient").names and none.checksum != whole.checksum


def test_a_worker_gets_a_path_and_a_selection(store):
    whole = cs.read_records(store)
    odd, even = (whole.where(np.arange(len(whole)) % 2 == rest, "half") for rest in (1, 0))
    assert odd.checksum != even.checksum and len(odd.drugs)
    for reports in (odd, whole.take([3, 1000])):
        assert len(pickle.dumps(reports)) < 10_000
        assert_same(pickle.loads(pickle.dumps(reports)), reports)
    assert_same(pickle.loads(pickle.dumps(tidy(["a", "b"], site="x"))), tidy(["a", "b"], site="x"))


def test_what_is_cached_outlives_the_reports_and_is_theirs_alone(store):
    arrays = {"a": np.eye(3)[:, ::2], "b": np.array(True), "c": np.array(["é"]), "d": np.empty(0)}
    cs.read_records(store).cached("model", lambda: arrays)
    np.testing.assert_equal(dict(cs.read_records(store).cached("model", dict)), arrays)
    assert not cs.read_records(store, as_of="2023Q1").cached("model", dict)


def test_first_receipt_is_that_of_the_case(tmp_path):
    write_zip(tmp_path, "04Q1", layout=LEGACY, DEMO=["41$1$20040102$$$$", "42$1$20040301$$$$"])
    assert cells(cs.read_records(tmp_path).reports, "first_received_date", "received_date") == [
        [pd.Timestamp("2004-01-02"), pd.Timestamp("2004-03-01")]
    ]


def test_tables_and_quarters_share_a_store_and_a_report_in_both_counts_once(tmp_path):
    quarter = write_zip(tmp_path, "22Q1", DEMO=[demo(7), demo(8), demo(9)])
    own = tidy(["71", "8", "91", "x"], ["rash", "rash", "cough", "rash"], n=[1, 2, 3, 4], maker="A")
    reports = cs.prepare(own, quarter, out=tmp_path / "store")
    assert cells(reports.reports, "report_id", "n") == [
        *(["91", 3], ["x", 4]),
        *(["71", None], ["81", None], ["91", None]),
    ]
    assert reports.covariates == ("n",)
    with pytest.raises(InputError, match="holds whole sources"):
        cs.prepare(own.take([0]), out=tmp_path / "other")


def test_covariates_keep_their_types(tmp_path):
    flag, level = pd.array([True, None], "boolean"), pd.Categorical(["b", "a"], ["b", "a"], True)
    own = tidy(["a", "b"], flag=flag, level=level, part=[1, 2], report=["x", "y"], country="FR")
    assert_same(cs.prepare(own, out=tmp_path / "store"), own)
    assert own.column("report").dtype.name == own.column("country").dtype.name == "category"


def test_plain_duckdb_counts_what_the_library_does(store):
    query = f"""
        SELECT count(DISTINCT (part, report))
        FROM '{store}/resolved/*/selected.parquet'
        JOIN '{store}/parts/*/drugs.parquet' AS d USING (part, report)
        JOIN '{store}/resolved/*/ingredients.parquet' AS i
          ON (d.product, d.substance) IS NOT DISTINCT FROM (i.product, i.substance)
        WHERE ingredient = 'furosemide'
    """
    expected = len(cs.read_records(store).index("ingredient").rows([name_key("furosemide")]))
    assert duckdb.sql(query).fetchall() == [(expected,)] != [(0,)]


def test_a_store_of_format_1_opens(tmp_path):
    shutil.copytree(Path(__file__).with_name("stored_1"), tmp_path / "store")
    reports = cs.read_records(tmp_path / "store")
    assert cells(reports.reports, "report_id", "site") == [["a", "north"], ["72", None]]
    assert ids_of(reports.select("2022Q1")) == ["a", "71", "81"]
    assert reports.drugs["ingredient"].tolist() == ["aspirin"] * 2
