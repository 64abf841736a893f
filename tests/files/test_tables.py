import bz2
import csv
import datetime
import gzip
import io
import lzma
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from causalstory.errors import InputError, LimitError, UnknownNameError
from causalstory.files.formats import csv_text
from causalstory.files.tables import read_table

CLEAN = "id,code,drug,dose\n1,007,NA,2.5\n2,120,Ménière's café,1200.75\n3,045,warfarin,\n"
EXPECTED = pd.DataFrame(
    {
        "id": [1, 2, 3],
        "code": ["007", "120", "045"],
        "drug": ["NA", "Ménière's café", "warfarin"],
        "dose": [2.5, 1200.75, np.nan],
    }
)
HEADINGS, *ROWS = CLEAN.splitlines(keepends=True)
SEMICOLONS = CLEAN.replace(",", ";")
SAME_TABLE = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1200.75", '"1,200.75"'),
    "thousands spaces": CLEAN.replace("1200", "1\u202f200"),
    "units": CLEAN.replace("2.5", "2.5 mg").replace(".75", ".75 mg"),
    "sep line": "sep=;\n" + SEMICOLONS,
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "title": "Doses, by patient\n\n" + CLEAN,
    "padded title": "Doses,,,\nExported:,2024-01-31,by us,\n,,,\n" + CLEAN,
    "comments": "# from: a, b\n# licence: none\n" + CLEAN,
    "footer": CLEAN + "\nPrepared for the committee\n",
    "total": CLEAN + "Total,,,1203.25\n",
    "blank rows": CLEAN.replace("\n", "\n,,,\n \n"),
    "blank columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "trailing separators": HEADINGS + "".join(ROWS).replace("\n", ",\n"),
    "rule": HEADINGS + "--,--,--,--\n" + "".join(ROWS),
    "units row": HEADINGS + ",-,(generic),mg/kg\n" + "".join(ROWS),
    "repeated headings": HEADINGS + ROWS[0] + HEADINGS + "".join(ROWS[1:]),
    "spaces": CLEAN.replace(",", " , "),
    "spaced quotes": CLEAN.replace(",warfarin", ', "warfarin"'),
    "missing marker": CLEAN.replace("warfarin,", "warfarin,#N/A"),
    "no final newline": CLEAN.rstrip(),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def assert_expected(table):
    pd.testing.assert_frame_equal(table.typed().reset_index(drop=True), EXPECTED)


@pytest.mark.parametrize("required", [(), ("id", "drug")])
@pytest.mark.parametrize("form", SAME_TABLE)
def test_a_table_reads_the_same_however_it_was_saved(saved, form, required):
    assert_expected(read_table(saved(SAME_TABLE[form]), required=required))


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_text(saved, suffix, module):
    assert_expected(read_table(saved(module.compress(CLEAN.encode()), f"t.CSV.{suffix}")))


def test_parquet_workbook_and_frame(tmp_path):
    EXPECTED.to_parquet(tmp_path / "t.parquet")
    EXPECTED.astype({"id": float}).to_excel(
        tmp_path / "t.xlsx", index=False, startrow=2, startcol=1
    )
    for source in (tmp_path / "t.parquet", tmp_path / "t.xlsx", EXPECTED):
        assert_expected(read_table(source))


def test_stata(tmp_path):
    EXPECTED.to_stata(tmp_path / "t.dta", write_index=False, version=118)
    typed = read_table(tmp_path / "t.dta").typed().reset_index(drop=True)
    pd.testing.assert_frame_equal(typed, EXPECTED, check_dtype=False)


def test_sas_transport():
    table = read_table(Path(__file__).parent / "samples" / "doses.xpt")
    assert table.text("drug").tolist() == ["NA", "aspirin", "warfarin"]
    np.testing.assert_array_equal(table.numbers("dose"), [2.5, 0, np.nan])


@pytest.mark.parametrize(("write", "name"), [("write_xport", "t.xpt"), ("write_sav", "t.sav")])
def test_sas_transport_of_version_8_and_spss(tmp_path, write, name):
    import pyreadstat

    frame = EXPECTED.assign(date_of_first_dose=datetime.date(2024, 1, 31))
    getattr(pyreadstat, write)(frame, tmp_path / name)
    assert b"LIBV8" in (tmp_path / name).read_bytes() or name == "t.sav"
    table = read_table(tmp_path / name)
    found = table.typed().iloc[:, :4].reset_index(drop=True)
    pd.testing.assert_frame_equal(found, EXPECTED, check_dtype=False)
    assert set(table.dates("date_of_first_dose")) == {pd.Timestamp("2024-01-31")}


def test_sas_transport_in_windows_1252(saved):
    content = (Path(__file__).parent / "samples" / "doses.xpt").read_bytes()
    path = saved(content.replace(b"aspirin", "aspirín".encode("cp1252")), "t.xpt")
    assert read_table(path).text("drug")[2] == "aspirín"


@pytest.mark.parametrize(
    "suffix",
    ["xlsx", "parquet", "dta", "sas7bdat", "xpt", "sav", "feather", "rds", "csv.gz", "zip"],
)
def test_a_file_that_is_not_what_its_name_says(saved, suffix):
    with pytest.raises(InputError, match=f"t.{suffix}"):
        read_table(saved(CLEAN, f"t.{suffix}"))


def test_the_sheet_is_found_by_its_headings_or_its_name(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Read me": ["Made in May"]}).to_excel(book, sheet_name="Notes", index=False)
        pd.DataFrame({"a": [1], "b": [2]}).to_excel(book, sheet_name="Other", index=False)
        EXPECTED.to_excel(book, sheet_name="Doses", index=False)
    assert_expected(read_table(path, required=["drug"]))
    assert_expected(read_table(f"{path}#doses"))
    with pytest.raises(InputError, match=r"several sheets .*: Other, Doses"):
        read_table(path)


@pytest.mark.parametrize("stray", ["XFD1048576", "CU1000000", "AB180000"])
def test_a_sheet_with_a_stray_cell_in_the_far_corner_is_refused(tmp_path, stray):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active[stray] = "x"
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(LimitError, match="spans too many cells"):
        read_table(tmp_path / "book.xlsx")


def test_a_format_in_the_far_corner_is_no_cell_and_a_merged_cell_is_in_each_row(tmp_path):
    book = openpyxl.Workbook()
    for row in [[], [None, "event", "term"], [None, "bleed", "melaena"], [None, None, "purpura"]]:
        book.active.append(row)
    book.active.merge_cells("B3:B6")
    book.active["XFD1048576"].number_format = "0.0"
    book.save(tmp_path / "book.xlsx")
    assert read_table(tmp_path / "book.xlsx").frame["event"].to_dict() == {3: "bleed", 4: "bleed"}


def test_space_delimited_numbers_with_a_missing_marker(saved):
    table = read_table(saved("X1  X2 X3\n 0.5  * 1\n-1e-2 4 0 \n"), missing=["*"])
    np.testing.assert_array_equal(table.typed(), [[0.5, np.nan, 1], [-0.01, 4, 0]])


@pytest.mark.parametrize("line", ["70.5 kg\n", "$70.50\n"])
def test_one_column_of_numbers_is_not_split_from_its_unit(saved, line):
    assert read_table(saved("x\n" + line * 20)).typed().to_dict("list") == {"x": [70.5] * 20}


@pytest.mark.parametrize("separator", " \t")
def test_row_names_from_r_have_no_heading(saved, separator):
    text = '"arm"|"age"\n"1"|"low dose"|61\n"2"|"none"|NA\n'.replace("|", separator)
    table = read_table(saved(text))
    assert table.frame["arm"].tolist() == ["low dose", "none"]
    np.testing.assert_array_equal(table.numbers("age"), [61, np.nan])


def test_one_column_of_names_is_not_split_at_spaces(saved):
    table = read_table(saved("drug name\nvalproic acid\nfolic acid\n"), required=["drug_name"])
    assert table.frame["drug_name"].tolist() == ["valproic acid", "folic acid"]


def test_headings_match_whatever_their_case_and_an_alias_never_displaces_them(saved):
    path = saved("Report ID,PT,Gender,SEX\n1,rash,w,F\n")
    table = read_table(path, required=["report_id"], aliases={"pt": "reaction", "gender": "sex"})
    assert list(table.frame) == ["report_id", "reaction", "Gender", "sex"]
    assert table.column("GENDER") == table.column("Ｇｅｎｄｅｒ") == "Gender"
    with pytest.raises(UnknownNameError, match="'reaction'"):
        table.column("reacton")


def test_a_file_without_headings(saved):
    table = read_table(saved("41,?\n23,1.5\n"), header=["age", "tsh"], missing=["?"])
    assert table.frame.fillna("").to_dict("index") == {
        1: {"age": "41", "tsh": ""},
        2: {"age": "23", "tsh": "1.5"},
    }


def test_line_numbers_survive_titles_blanks_and_cells_of_several_lines(saved):
    table = read_table(saved('Title\n\na,b,c\n1,"x\ny",3\n\n2,z,oops\n'))
    assert table.frame.index.tolist() == [4, 7]
    assert table.dropped == {"blank row": 1}
    with pytest.raises(InputError, match=r"table\.csv, line 7, column 'c': 'oops' is not a number"):
        table.numbers("c")


def test_a_stray_quote_in_a_tab_separated_file_is_text(saved):
    table = read_table(saved('id\tname\n1\t"Dry" eye\n2\t"Open\n3\tNone\n'))
    assert table.frame["name"].tolist() == ['"Dry" eye', '"Open', "None"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "is not text"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3: 3 fields under 2 headings"),
        ("a,b,c\n1,2,3\n4,5,6\n7,8", "line 4: 2 fields under 3 headings"),
        ('a,b\n1,"open\n2,x\n', "line 2: a cell opens with a quote"),
        (
            "Visited\n\nParis\nLyon\nNice\n",
            "heading could be on line 1 or, below a title, on line 3",
        ),
        ("a,b,a\n1,2,3\n", "two columns headed 'a'"),
        ("1.5,2\n3,4\n", "line 1: found numbers where the column headings should be"),
        ('a,b\nx,"1,200"\ny,3\n', "line 2, column 'b': '1,200' could have a decimal mark or"),
        ("a;b\nx;1.200\ny;3\n", "line 2, column 'b': '1.200' could have a decimal mark or"),
        ("a,b\nx,1.5\ny,2.5\nz,<0.1\n", "line 4, column 'b': '<0.1' is not a number but a bound"),
        ("a,b\nx,1.5\ny,2.5\nz,inf\n", "line 4, column 'b': 'inf' is not a number"),
    ],
)
def test_faults_are_named(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(content)).typed()


def test_an_assay_that_is_mostly_below_its_limit_is_not_taken_for_levels():
    table = read_table(pd.DataFrame({"tni": ["<0.01"] * 50 + [f"0.{n}" for n in range(11, 31)]}))
    with pytest.raises(InputError, match=r"row 1.*a bound"):
        table.typed()


def test_a_missing_column_is_named_beside_those_found(saved):
    with pytest.raises(InputError, match=r"no column 'event'.*its columns are 'id', 'code'"):
        read_table(saved(CLEAN), required=["drug", "event"])


def test_ragged_rows_can_be_skipped_and_counted(saved):
    table = read_table(saved("a,b\n1,2\n3,4,5\n6,7\n"), skip_ragged=True)
    assert table.frame["a"].tolist() == ["1", "6"]
    assert table.dropped == {"too many fields (first on line 3)": 1}


def test_optional_cells_may_be_left_off_the_end_of_a_row(saved):
    table = read_table(saved("drug,count\na,2\nb\n"), required=["drug"], optional=["count"])
    np.testing.assert_array_equal(table.numbers("count"), [2, np.nan])


def test_a_last_row_with_one_value_is_not_a_footer(saved):
    assert len(read_table(saved("drug,n\naspirin,1\nfolic acid,\n")).frame) == 2


def test_another_column_settles_the_decimal_mark(saved):
    table = read_table(saved("a;b;c\n0,5;1,234;1.234\n"))
    assert table.typed().iloc[0].tolist() == [0.5, 1.234, 1234]


@pytest.mark.parametrize(
    ("cells", "typed"),
    [
        (["Yes", "no"], [True, False]),
        (["t", "f"], [True, False]),
        (["Yes.", "ｎｏ"], [True, False]),
        (["F", "F"], ["F", "F"]),
        (["250.1", "V45", "401.9"], ["250.1", "V45", "401.9"]),
        (["1", "2", "3+"], ["1", "2", "3+"]),
        (["none", "1", "2"], ["none", "1", "2"]),
        (["<1", "1", "2", ">2"], ["<1", "1", "2", ">2"]),
        (["12345678901234567", "1"], ["12345678901234567", "1"]),
        (["1.0", "2"], [1, 2]),
    ],
)
def test_types(cells, typed):
    found = read_table(pd.DataFrame({"x": cells})).typed()["x"].tolist()
    assert [(type(cell), cell) for cell in found] == [(type(cell), cell) for cell in typed]


@pytest.mark.parametrize(
    "style",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%Y%m%d.0", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y"),
        *("%d-%b-%Y", "%d%b%Y", "%B %d, %Y", "%A, %d %B %Y", "%Y-%m-%d %H:%M:%S"),
        *("%Y-%m-%dT%H:%M:%S+02:00", "%m/%d/%Y %I:%M %p"),
    ],
)
def test_date_spellings(style):
    dates = [datetime.datetime(2021, 3, 4), datetime.datetime(1949, 11, 23)]
    table = read_table(pd.DataFrame({"when": [*(date.strftime(style) for date in dates), "NA"]}))
    assert table.dates("when").tolist() == [*dates, pd.NaT]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "03/04/2024"], "row 1.*could have the day or the month first"),
        (["13/02/2024", "02/13/2024"], "row 2.*is not a whole date"),
        (["2024-01-31", "2023-02-30"], "row 2.*is not a whole date"),
        (["today"], "is not a whole date"),
        (["1,12,2001"], "is not a whole date"),
        (["31/01/24"], "four-digit year"),
        (["22353"], "could count days from 1900, 1960 or 1970"),
        (["25/03/2021", "44269"], "row 2.*is not a whole date"),
    ],
)
def test_doubtful_dates_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        read_table(pd.DataFrame({"when": cells})).dates("when")


def test_a_spreadsheets_day_numbers_are_dates(saved):
    # Microsoft's own example: 1 January 2008 is serial number 39448.
    table = read_table(saved("id;when\n1;39448\n2;39448,75\n3;NA\n"))
    expected = [pd.Timestamp("2008-01-01"), pd.Timestamp("2008-01-01 18:00"), pd.NaT]
    assert table.dates("when").tolist() == expected


def test_stata_counts_unformatted_days_from_1960(tmp_path):
    day = pd.Timestamp("2021-03-14")
    days = pd.DataFrame({"when": [(day - pd.Timestamp("1960-01-01")).days]})
    days.to_stata(tmp_path / "t.dta", write_index=False)
    assert read_table(tmp_path / "t.dta").dates("when").tolist() == [day]


def test_our_own_csv_reads_back_without_its_guard_against_formulas(saved):
    frame = pd.DataFrame({"=drug": ["=cmd()", "-ve", "'t Hart", "@home"], "n": range(4)})
    assert read_table(saved(csv_text(frame))).typed().to_dict("list") == frame.to_dict("list")


def test_another_column_settles_the_order_of_day_and_month():
    table = read_table(pd.DataFrame({"start": ["01/02/2024"], "end": ["01/25/2024"]}))
    assert table.dates("start").tolist() == [pd.Timestamp("2024-01-02")]


def test_a_frame_is_left_untouched_and_its_checksum_follows_its_content():
    frame = pd.DataFrame({"x": [" a ", "b"], "y": [1, 2]})
    assert read_table(frame).checksum == read_table(frame.copy()).checksum
    assert read_table(frame).checksum != read_table(frame.assign(y=[1, 3])).checksum
    assert frame["x"].tolist() == [" a ", "b"]


CELL = st.text("ab1 ,;\t\"'\né", max_size=5).map(lambda text: f"x{text}y")


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(CELL, CELL), min_size=1, max_size=4), st.sampled_from(",;\t"))
def test_whatever_the_csv_module_writes_is_read_back(tmp_path_factory, rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("p", "q"), *rows])
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(text.getvalue().encode())
    assert list(read_table(path, required=["p"]).frame.itertuples(index=False, name=None)) == rows


@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(st.text('a10.,;\t "\n\n#-', max_size=30))
def test_any_text_gives_a_table_or_a_message(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "fuzzed.csv"
    path.write_text(text)
    try:
        table = read_table(path)
        assert table.typed().shape == table.frame.shape
    except InputError as error:
        assert "fuzzed.csv" in str(error)


@pytest.mark.parametrize(
    "text", ["Doses\n\ndose\n1\n2\n", "# Doses\ndose\n1\n2\n", "```csv\ndose\n１\n2\n```\n"]
)
def test_one_column_of_numbers_under_a_title(saved, text):
    assert read_table(saved(text)).typed().to_dict("list") == {"dose": [1, 2]}


@pytest.mark.parametrize("name", ["doses.xls", "doses.xlsb", "doses.ods"])
def test_other_workbooks(name):
    table = read_table(Path(__file__).parent / "samples" / name)
    assert table.typed()[["id", "dose"]].to_dict("list") == {"id": ["007", "008"], "dose": [2.5, 0]}
    assert table.dates("given").tolist() == [pd.Timestamp("2024-01-31"), pd.Timestamp("2024-02-01")]


def test_a_workbook_with_a_sheet_cut_short(tmp_path):
    with (
        zipfile.ZipFile(Path(__file__).parent / "samples" / "doses.xlsb") as whole,
        zipfile.ZipFile(tmp_path / "cut.xlsb", "w") as cut,
    ):
        for name in whole.namelist():
            cut.writestr(name, whole.read(name)[: 150 if name.endswith("sheet1.bin") else None])
    with pytest.raises(InputError, match=r"Cannot read cut\.xlsb"):
        read_table(tmp_path / "cut.xlsb")


def test_labelled_answers_are_yes_and_no_and_other_labels_keep_their_order():
    frame = pd.DataFrame(
        {"smokes": ["Yes", None, "No"], "stage": ["I", "II", "I"]}, dtype="category"
    )
    typed = read_table(frame).typed()
    assert typed["smokes"].tolist() == [True, pd.NA, False]
    assert typed["stage"].dtype == "category"


def test_a_stray_leading_zero_among_numbers_is_no_code():
    ages = ["05", *map(str, range(18, 57))]
    regions = [f"{n:02}" for n in range(1, 41)]
    postcodes = ["02134", *map(str, range(90_001, 90_040))]
    typed = read_table(pd.DataFrame({"age": ages, "region": regions, "zip": postcodes})).typed()
    assert typed.iloc[0].tolist() == [5, "01", "02134"]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (
            'id\tname\tn\n1\t"Short\t5\n2\tGout\t6\n3\tCut of 2"\t7\n',
            ['"Short', "Gout", 'Cut of 2"'],
        ),
        ('id\tname\tn\n1\t"two\nlines"\t5\n2\t"and\nmore"\t6\n', ["two\nlines", "and\nmore"]),
    ],
)
def test_a_quote_in_a_tab_file_joins_lines_but_never_whole_rows(tmp_path, text, names):
    (path := tmp_path / "names.tsv").write_text(text)
    assert read_table(path).frame["name"].tolist() == names


@pytest.mark.parametrize(
    "units",
    [",years,,kg", "-,[a],M/F,(kilos)", ",n/a,,10^9/L", ",,,$", ",1=old,,mL/min/1.73m2", ",,,%"],
)
def test_a_row_of_units_is_dropped_and_counted(saved, units):
    table = read_table(saved(f"id,age,sex,x\n{units}\nP1,61,M,2.5\nP2,70,F,3\n"))
    assert (table.dropped, table.numbers("x").tolist()) == ({"row of units": 1}, [2.5, 3])


@pytest.mark.parametrize("row", ["P0,years,,kg", ",,M,", ",,M,kg", ",55,,kg", ",old,,high", ",,U,"])
def test_a_row_that_may_be_a_patient_is_kept(saved, row):
    assert len(read_table(saved(f"id,age,sex,x\n{row}\nP1,61,M,2.5\nP2,70,F,3\n")).frame) == 3


@pytest.mark.parametrize(
    ("text", "heading"),
    [
        ("Monthly report\n\ndrug\nwarfarin\naspirin\n", "drug"),
        ("Our cities\n\ntown\nLyon\nNice\nLyon\nNice\n", "town"),
        ("List of towns\n\ntown\nLyon\nNice\n", "town"),
        ("Drug name\n\nwarfarin\naspirin\naspirin\n", "Drug name"),
        ("town\n\nLyon\nNice\nLyon\n", "town"),
    ],
)
def test_one_column_of_words_with_a_gap_below_its_first_line(saved, text, heading):
    assert list(read_table(saved(text)).frame) == [heading]


@pytest.mark.parametrize(
    "text", ['id,Birth year\na,"1,971"\nb,2003\n', "id;yob\na;1.971\nb;2.003\n"]
)
def test_years_with_their_digits_grouped(saved, text):
    assert read_table(saved(text)).typed().iloc[:, 1].tolist() == [1971, 2003]


def test_day_numbers_of_a_workbook_that_counts_from_1904(tmp_path):
    book = openpyxl.Workbook()
    book.epoch = openpyxl.utils.datetime.CALENDAR_MAC_1904
    day = datetime.datetime(2011, 7, 5)
    for row in [["plain", "formatted"], [(day - book.epoch).days, day]]:
        book.active.append(row)
    book.save(tmp_path / "mac.xlsx")
    table = read_table(tmp_path / "mac.xlsx")
    assert [*table.dates("plain"), *table.dates("formatted")] == [day, day]
