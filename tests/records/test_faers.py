import shutil
import zipfile

import pandas as pd
import pytest

from benchmarks.faers_quarter import write_quarter
from causalstory.errors import InputError
from causalstory.records import quarter_tables
from causalstory.records.reading import read_records
from tests.records.quarter_files import LEGACY, MODERN, assert_same, cells, demo, removed, write_zip


def test_the_highest_version_of_a_case_is_kept_with_its_own_rows(tmp_path):
    reactions = ["79$Cough", "710$Fever"]
    write_zip(tmp_path, "22Q1", DEMO=[demo(7, 9), demo(7, 10)], REAC=reactions)
    write_zip(tmp_path, "22Q2", DEMO=[demo(7, 2)])
    records = read_records(tmp_path)
    assert records.reports["report_id"].tolist() == ["710"]
    assert records.reactions["reaction"].tolist() == ["fever"]
    assert removed(records) == {("earlier version of a case", "reports"): 2}


def test_a_report_sent_again_keeps_only_the_later_quarter_s_rows(tmp_path):
    write_zip(tmp_path, "22Q1", DEMO=[demo(7)], REAC=["71$Cough"])
    write_zip(tmp_path, "22Q2", DEMO=[demo(7)], REAC=["71$Fever"])
    assert read_records(tmp_path).reactions["reaction"].tolist() == ["fever"]


def test_a_case_on_a_later_deleted_list_is_gone_and_counted(tmp_path):
    write_zip(tmp_path, "22Q1", DEMO=[demo(7), demo(8)])
    write_zip(tmp_path, "22Q2", DEMO=[demo(9)], deleted=["7", "55"])
    records = read_records(tmp_path)
    assert records.reports["case_id"].tolist() == ["8", "9"]
    assert removed(records) == {("deleted by FDA", "reports"): 1}


def test_missing_keys_never_match(tmp_path):
    write_zip(tmp_path, "04Q1", layout=LEGACY, DEMO=[f"{n}$$20040101$$$$" for n in range(3)])
    both = MODERN | {"DEMO": MODERN["DEMO"] + "$isr"}
    write_zip(tmp_path, "13Q1", layout=both, DEMO=[demo(7) + "$", demo(8) + "$"], deleted=["1"])
    assert len(read_records(tmp_path)) == 5


def test_one_isr_under_two_case_numbers_is_one_report(tmp_path):
    rows = ["41$1$20040101$$$$", "41$2$20040101$$$$"]
    records = read_records(write_zip(tmp_path, "04Q1", layout=LEGACY, DEMO=rows))
    assert (len(records), len(records.drugs), len(records.reactions)) == (1, 1, 1)
    assert removed(records)["same report under another case number", "reports"] == 1


def test_a_legacy_case_ends_with_its_last_report_or_a_modern_version(tmp_path):
    rows = ["99$1$20040301$$$$", "100$1$20040101$$$$", "50$7$20040101$$$$"]
    write_zip(tmp_path, "04Q1", layout=LEGACY, DEMO=rows)
    write_zip(tmp_path, "12Q4", DEMO=[demo(7)])
    assert read_records(tmp_path).reports["report_id"].tolist() == ["99", "71"]


def test_the_legacy_layout_with_bytes_that_are_not_utf8(tmp_path):
    path = write_zip(
        tmp_path,
        "04Q1",
        layout=LEGACY,
        encoding="latin-1",
        DEMO=["41$1$20040102$30$YR$F$"],
        DRUG=['41$1004$PS$PROZAC (FLUOXETINE HYDROCHLORIDE) 20 µG "A$Y$D$'],
        INDI=["41$1004$CROHN^S DISEASE"],
        REAC=["41$NAUSEA$"],
    )
    records = read_records(path)
    assert cells(records.reports, "age_years", "sex") == [[30, "F"]]
    assert cells(records.drugs, "ingredient", "indication", "dechallenge", "rechallenge") == [
        ["fluoxetine", "crohn's disease", "positive", "not applicable"]
    ]


def test_latin_1_and_utf_8_names_in_one_file(tmp_path):
    in_utf_8 = "GUILLAIN-BARRÉ SYNDROME".encode().decode("latin-1")
    reactions = ["11$GUILLAIN-BARRÉ SYNDROME", f"21$ {in_utf_8}", "21$", "21$Rash"]
    rows = {"DEMO": [demo(1), demo(2)], "REAC": reactions}
    records = read_records(write_zip(tmp_path, "22Q1", encoding="latin-1", **rows))
    assert records.reactions["reaction"].tolist() == [*["guillain-barré syndrome"] * 2, "rash"]


def test_one_broken_row_does_not_hide_that_the_rest_end_in_a_delimiter(tmp_path):
    reactions = ["11$Rash$", "21$Rash$", "31$Ra$sh$"]
    rows = {"DEMO": [demo(1), demo(2), demo(3)], "REAC": reactions}
    terms = read_records(write_zip(tmp_path, "22Q1", **rows)).reactions["reaction"]
    assert terms.tolist() == ["rash", "rash", "ra$sh"]


def test_orphan_rows_and_incomplete_reports_are_excluded_and_counted(tmp_path):
    drugs = [f"{report}$1$PS$A$ASPIRIN$$" for report in (11, 31, 99)]
    rows = {"DEMO": [demo(1), demo(2), demo(3)], "DRUG": drugs, "REAC": ["21$Rash", "31$Rash"]}
    records = read_records(write_zip(tmp_path, "22Q1", **rows))
    assert records.reports["case_id"].tolist() == ["3"]
    assert records.drugs["report"].tolist() == records.reactions["report"].tolist() == [0]
    assert removed(records) == {
        ("faers_22Q1.zip: no DEMO row", "DRUG lines"): 1,
        ("no drug", "reports"): 1,
        ("no reaction", "reports"): 1,
    }


@pytest.mark.parametrize(
    ("rows", "last"), [({"DEMO": [demo(1)], "REAC": []}, "no reaction"), ({"DEMO": []}, None)]
)
def test_a_quarter_with_no_complete_report_loads_empty(tmp_path, rows, last):
    records = read_records(write_zip(tmp_path, "22Q1", **rows))
    assert len(records) == len(records.drugs) == 0
    assert [step for step, _ in removed(records)] == ([last] if last else [])


def test_a_repeated_drug_seq_multiplies_nothing(tmp_path):
    path = write_zip(
        tmp_path,
        "22Q1",
        DEMO=[demo(1)],
        DRUG=["11$1$PS$ADVIL$IBUPROFEN$$"] * 3 + ["11$2$C$LASIX$FUROSEMIDE$$"],
        INDI=["11$1$Pain", "11$1$Pain", "11$2$Product used for unknown indication"],
        THER=["11$1$20210101$20210305"] * 2 + ["11$1$$"],
    )
    start, end = pd.Timestamp("2021-01-01"), pd.Timestamp("2021-03-05")
    columns = ("ingredient", "role", "indication", "start_date", "end_date")
    assert cells(read_records(path).drugs, *columns) == [
        ["ibuprofen", "primary suspect", "pain", start, end],
        ["furosemide", "concomitant", "product used for unknown indication", None, None],
    ]


def test_the_example_of_a_restarted_drug_in_fda_s_dictionary(tmp_path):
    therapy = ["11$1$199704$19970613", "11$1$19970620$"]
    records = read_records(write_zip(tmp_path, "22Q1", DEMO=[demo(1, event="1997")], THER=therapy))
    assert cells(records.drugs, "start_date", "start_period", "end_date") == [
        [None, "1997-04", pd.Timestamp("1997-06-13")],
        [pd.Timestamp("1997-06-20"), None, None],
    ]
    assert cells(records.reports, "event_date", "event_period") == [[None, "1997"]]


def test_the_reactions_that_came_back_on_rechallenge_are_marked(tmp_path):
    layout = MODERN | {"REAC": "primaryid$pt$drug_rec_act"}
    rows = {"DEMO": [demo(1)], "REAC": ["11$Rash$", "11$Fever$Cough", "11$Rash$RASH"]}
    reactions = read_records(write_zip(tmp_path, "22Q1", layout=layout, **rows)).reactions
    assert sorted(cells(reactions, "reaction", "recurred")) == [["fever", False], ["rash", True]]


def test_ages_are_in_years(tmp_path):
    ages = [(18, "MON"), (7, "DEC"), ("61.0", "YR"), (26, "WK"), (730.5, "DY"), (8766, "HR")]
    ages += [(40, ""), ("U", "YR"), (1962, "YR")]
    rows = [demo(case, age=age, unit=unit) for case, (age, unit) in enumerate(ages)]
    records = read_records(write_zip(tmp_path, "22Q1", DEMO=rows))
    years = records.reports["age_years"]
    assert years[:6].tolist() == pytest.approx([1.5, 70, 61, 0.498, 2, 1], abs=1e-3)
    assert years[6:].isna().all()
    assert list(removed(records).values()) == [1]


def test_a_row_that_cannot_be_mended_is_named_and_counted(tmp_path):
    drugs = ["11$1$PS$A$ASPIRIN$$", "", "11$2$C$COT$CODEINE$what$is$this", "11$3$C$B$BIOTIN$$"]
    records = read_records(write_zip(tmp_path, "22Q1", DEMO=[demo(1)], DRUG=drugs))
    assert records.drugs["ingredient"].tolist() == ["aspirin", "biotin"]
    step = "DRUG22Q1.TXT: too many fields (first on line 4)"
    assert removed(records) == {(step, "DRUG lines"): 1}


def test_a_drug_that_was_not_administered_is_no_exposure(tmp_path):
    drugs = ["11$1$PS$A$ASPIRIN$$", "11$2$DN$B$BIOTIN$$"]
    records = read_records(write_zip(tmp_path, "25Q1", DEMO=[demo(1)], DRUG=drugs))
    assert records.drugs["ingredient"].tolist() == ["aspirin"]
    assert removed(records) == {("drug not administered", "drug rows"): 1}


def test_a_legacy_product_takes_its_ingredients_from_a_later_quarter(tmp_path):
    old = ["41$1$PS$JANUMET 50 MG TABLETS$$$", "41$2$C$ZYXOR XR$$$"]
    write_zip(tmp_path, "09Q1", layout=LEGACY, DEMO=["41$1$20090101$$$$"], DRUG=old)
    new = ["71$1$PS$JANUMET$METFORMIN HYDROCHLORIDE\\SITAGLIPTIN PHOSPHATE$$"]
    write_zip(tmp_path, "15Q1", DEMO=[demo(7)], DRUG=new)
    assert cells(read_records(tmp_path).drugs, "report", "ingredient", "mapping") == [
        [0, "metformin", "from other reports"],
        [0, "sitagliptin", "from other reports"],
        [0, "zyxor", "cleaned product name"],
        [1, "metformin", "reported"],
        [1, "sitagliptin", "reported"],
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"REAC": ["11$"]}, "reaction term .* is empty in every row"),
        ({"layout": MODERN | {"REAC": "primaryid,pt"}}, r"REAC22Q1\.TXT, line 1: no column"),
        ({"DRUG": ["11$1$PS"]}, r"DRUG22Q1\.TXT: too few fields \(first on line 2\)"),
    ],
)
def test_a_broken_table_is_refused(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        read_records(write_zip(tmp_path, "22Q1", DEMO=[demo(1)], **rows))


def test_a_carriage_return_ends_a_line_only_where_no_line_feed_does(tmp_path):
    rows = {"DEMO": [demo(1), demo(2)], "REAC": ["11$Rash", "21$Sjögren syndrome\0"], "INDI": []}
    with zipfile.ZipFile(write_zip(tmp_path, "22Q1", **rows)) as archive:
        archive.extractall(tmp_path)
    for file in (tmp_path / "ascii").iterdir():
        file.write_bytes(file.read_bytes().replace(b"\r\n", b"\r"))
    terms = read_records(tmp_path / "ascii").reactions["reaction"]
    assert terms.tolist() == ["rash", "sjögren syndrome"]
    stray = write_zip(tmp_path, "22Q2", DEMO=[demo(1)], DRUG=["11$1$PS$BAYER\rPLUS$ASPIRIN$$"])
    assert read_records(stray).drugs["ingredient"].tolist() == ["aspirin"]


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("quarters")
    return [write_quarter(folder, 2023, quarter, 1000, seed=1) for quarter in (1, 2)]


def test_order_repeats_and_packaging_change_nothing(generated, tmp_path):
    first, second = generated
    records = read_records(first, second)
    copy = shutil.copy(first, tmp_path / "z_copy.zip")
    assert read_records([second, first], first).attrition == records.attrition
    assert_same(read_records(second, copy, first), records)
    for path in generated:
        shutil.unpack_archive(path, tmp_path / "unpacked" / path.stem)
    assert_same(read_records(tmp_path / "unpacked"), records)
    assert_same(read_records(tmp_path.rglob("*.txt"), first), records)


def test_generated_quarters_against_plain_python(generated):
    def rows(kind):
        for path in generated:
            with zipfile.ZipFile(path) as archive:
                name = next(name for name in archive.namelist() if kind in name)
                yield from (
                    line.split("$") for line in archive.read(name).decode().splitlines()[1:]
                )

    deleted = {row[0] for row in rows("DELETE")}
    by_version = sorted(rows("DEMO"), key=lambda row: int(row[2]))
    kept = set({row[1]: row[0] for row in by_version if row[1] not in deleted}.values())
    records = read_records(generated, keep_duplicates=True)
    ids = records.reports["report_id"].to_numpy()
    found = zip(ids[records.reactions["report"]], records.reactions["reaction"], strict=True)
    assert len(kept) == 2000 - 120 - 5
    assert sorted(found) == sorted({(r[0], r[2].lower()) for r in rows("REAC") if r[0] in kept})

    septic = {(row[0], row[2]) for row in rows("INDI") if row[3] == "Sepsis"}
    treated = {
        r[0] for r in rows("DRUG") if r[4].startswith("VANCOMYCIN") and (r[0], r[2]) in septic
    }
    drugs = records.drugs.query("ingredient == 'vancomycin' and indication == 'sepsis'")
    assert set(ids[drugs["report"]]) >= treated & kept > set()
    assert set(ids[drugs["report"]]) <= {report for report, _ in septic}


@pytest.mark.parametrize(
    ("sample", "demo_rows"),
    [
        ("aers_ascii_2004q1.zip", 100),
        ("2012q4", 9),
        *((f"faers_ascii_2015q{quarter}.zip", 499) for quarter in (1, 2, 3, 4)),
        ("faers_ascii_2017q2.zip", 100),
        ("faers_ascii_2022Q4.zip", 258),
        ("2025q4", 1000),
        ("faers_ascii_2026q2.zip", 25),
        ("openfda", 500),
    ],
)
def test_every_public_sample_loads_and_accounts_for_each_report(shared_data, sample, demo_rows):
    records = read_records(shared_data / "safety" / "faers_raw_samples" / sample)
    lost = sum(step.removed for step in records.attrition if step.unit == "reports")
    assert len(records) == demo_rows - lost > 0
    assert not any("fields" in step.step for step in records.attrition)
    assert records.drugs["role"].notna().all()
    assert records.reports["received_date"].notna().all()


def test_a_table_read_in_chunks_is_the_table_read_whole(tmp_path, monkeypatch):
    demos = [demo(case, age=case, unit="YR") for case in range(1, 40)]
    reactions = [f"{case}1$Café spot {case % 7}" for case in range(1, 40)]
    reactions[30:30] = ["", "x$a$b"]
    path = write_zip(tmp_path, "22Q1", DEMO=demos, REAC=reactions)
    whole = read_records(path)
    monkeypatch.setattr(quarter_tables, "_CHUNK_BYTES", 71)
    chunked = read_records(path)
    assert_same(chunked, whole)
    assert removed(chunked) == {
        ("REAC22Q1.TXT: too many fields (first on line 33)", "REAC lines"): 1
    }
