"""Rows that free text has broken are mended, and files that were cut are refused."""

import random
import shutil

import pytest

from causalstory.errors import InputError
from causalstory.records import quarter_tables
from causalstory.records.reading import read_records
from causalstory.study.case_review.course import courses
from causalstory.study.case_review.grades import Timing
from tests.records.quarter_files import LEGACY, MODERN, assert_same, cells, demo, removed, write_zip

DRUG = (
    "primaryid$caseid$drug_seq$role_cod$drugname$prod_ai$val_vbm$route$dose_vbm$cum_dose_chr"
    "$cum_dose_unit$dechal$rechal$lot_num$exp_dt$nda_num$dose_amt$dose_unit$dose_form$dose_freq"
)


def drug_row(case, name="TYLENOL PM", dose="one a day", lot="A 1"):
    return f"{case}1${case}$1$PS${name}$ASPIRIN$1$Oral${dose}$$$Y$N${lot}$$$5$MG$Film tablet$QD"


@pytest.mark.parametrize("chunk_bytes", [2**20, 300])
@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\r\n\r\n"])
def test_line_breaks_anywhere_in_text_change_nothing(
    tmp_path, monkeypatch, line_break, chunk_bytes
):
    rng, cases = random.Random(0), range(1, 40)
    tables = {
        "DRUG": [drug_row(case) for case in cases],
        "INDI": [f"{case}1$1$Type 2 diabetes mellitus" for case in cases],
        "REAC": [f"{case}1$Acute kidney injury" for case in cases],
    }

    def read(label, change):
        changed = {kind: list(map(change, rows)) for kind, rows in tables.items()}
        changed["INDI"] = [
            row.replace(f"{line_break}2{line_break}", " 2 ") for row in changed["INDI"]
        ]
        layout = MODERN | {"DRUG": DRUG}
        return read_records(
            write_zip(tmp_path, label, layout=layout, DEMO=list(map(demo, cases)), **changed),
            keep_duplicates=True,
        )

    def broken(row):
        return "".join(line_break if c == " " and rng.random() < 0.3 else c for c in row)

    clean = read("22Q1", str)
    monkeypatch.setattr(quarter_tables, "_CHUNK_BYTES", chunk_bytes)
    mended = read("22Q2", broken)
    assert_same(mended, clean)
    assert not removed(mended)


@pytest.mark.parametrize(
    "text",
    [{"name": "CO$T"}, {"name": "A$B$C"}, {"dose": "cost $5"}, {"dose": "$"}, {"lot": "X$1"}],
)
def test_a_dollar_stays_in_its_field(tmp_path, text):
    rows = {"DEMO": [demo(1), demo(2)], "DRUG": [drug_row(1), drug_row(2, **text)]}
    drugs = read_records(write_zip(tmp_path, "22Q1", layout=MODERN | {"DRUG": DRUG}, **rows)).drugs
    name, dose = text.get("name", "tylenol pm").lower(), text.get("dose", "one a day")
    columns = "product", "ingredient", "route", "dose", "dechallenge", "dose_amount"
    assert cells(drugs, *columns)[1] == [name, "aspirin", "oral", dose, "positive", 5]


def test_a_cell_that_stays_in_doubt_is_empty_and_the_rest_of_its_row_is_read(tmp_path):
    layout = MODERN | {"DEMO": "primaryid$caseid$mfr_num$mfr_sndr$age$age_cod$sex"}
    rows = ["11$1$US$ABC$ACME$50$YR$F", "21$2$N1$ACME$$$"]
    reports = read_records(write_zip(tmp_path, "22Q1", layout=layout, DEMO=rows)).reports
    assert cells(reports, "maker_number", "age_years", "sex")[0] == [None, 50, "F"]


def test_legacy_rows_are_mended_and_a_row_count_is_no_part_of_a_term(tmp_path):
    demos = [f"4{case}${case}$20040101$$$$" for case in (1, 2, 3)]
    reactions = ["41$BACK\nPAIN$", "42$RASH$", "43$RASH$"]
    indications = ["41$1$GOUT", "42$1$GOUT", "(2 rows)"]
    records = read_records(
        write_zip(tmp_path, "04Q1", layout=LEGACY, DEMO=demos, REAC=reactions, INDI=indications)
    )
    assert records.reactions["reaction"].tolist() == ["back pain", "rash", "rash"]
    assert cells(records.drugs, "indication") == [["gout"], ["gout"], [None]]


@pytest.fixture
def unpacked(tmp_path):
    cases = range(100, 300)
    indications = [f"{case}1$1$Gout" for case in cases]
    path = write_zip(tmp_path, "22Q1", DEMO=list(map(demo, cases)), INDI=indications)
    shutil.unpack_archive(path, tmp_path)
    return tmp_path / "ascii"


@pytest.mark.parametrize("at_a_line_s_end", [True, False])
@pytest.mark.parametrize("kind", ["DEMO", "DRUG", "REAC"])
def test_a_file_cut_in_half_is_refused(unpacked, kind, at_a_line_s_end):
    file = unpacked / f"{kind}22Q1.TXT"
    content = file.read_bytes()
    end = content.index(b"\n", len(content) // 2) + 1
    file.write_bytes(content[: end if at_a_line_s_end else end + 3])
    with pytest.raises(InputError, match=f"{kind}22Q1.TXT .*cut short"):
        read_records(unpacked)


def test_indications_that_stop_half_way_are_refused_unless_a_zip_vouches_for_them(unpacked):
    assert len(read_records(unpacked, keep_duplicates=True)) == 200
    file = unpacked / "INDI22Q1.TXT"
    file.write_bytes(b"".join(file.read_bytes().splitlines(keepends=True)[:101]))
    with pytest.raises(InputError, match=r"INDI22Q1.TXT .*cut short.*last 100 reports"):
        read_records(unpacked)
    zipped = shutil.make_archive(unpacked.parent / "again", "zip", unpacked)
    assert len(read_records(zipped, keep_duplicates=True)) == 200


def test_an_unpacked_quarter_needs_its_indications(unpacked):
    (unpacked / "INDI22Q1.TXT").unlink()
    with pytest.raises(InputError, match="no INDI22Q1"):
        read_records(unpacked)


def test_an_age_group_stands_in_for_a_missing_age_and_weights_are_in_kg(tmp_path):
    layout = MODERN | {"DEMO": "primaryid$caseid$age$age_cod$age_grp$wt$wt_cod"}
    rows = ["11$1$$$E$70$KG", "21$2$3$YR$A$100$LBS", "31$3$$$$7000$KG"]
    reports = read_records(write_zip(tmp_path, "22Q1", layout=layout, DEMO=rows)).reports
    assert cells(reports.round({"weight_kg": 1}), "age_group", "weight_kg") == [
        ["elderly", 70],
        ["child", 45.4],
        [None, None],
    ]


@pytest.mark.parametrize("end", ["20201231", ""])
def test_an_event_in_a_long_course_is_not_after_a_later_short_one(tmp_path, end):
    therapy = [f"11$1$20100101${end}", "11$1$20120101$20120131"]
    reports = read_records(
        write_zip(tmp_path, "22Q1", DEMO=[demo(1, event="20190601")], THER=therapy)
    )
    found = courses(reports, frozenset(["aspirin"]), frozenset())
    assert found["timing"].tolist() == [Timing.PLAUSIBLE]


def test_headings_below_a_title_and_in_words_lose_no_column(tmp_path):
    layout = MODERN | {"DEMO": "Our extract\r\n\r\nPrimary ID$Case ID$Age$Age Cod$Sex"}
    reports = read_records(write_zip(tmp_path, "22Q1", layout=layout, DEMO=["11$1$30$YR$F"]))
    assert cells(reports.reports, "age_years", "sex") == [[30, "F"]]


@pytest.mark.parametrize("end", [",", ";;", ",remarks"])
def test_a_file_that_a_spreadsheet_saved_as_one_column_is_refused(tmp_path, end):
    layout = MODERN | {"DEMO": f"primaryid$caseid$sex{end}"}
    with pytest.raises(InputError, match="saved each line as one cell"):
        read_records(write_zip(tmp_path, "22Q1", layout=layout, DEMO=[f"11$1$F{end}"]))
