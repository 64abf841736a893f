import shutil

import pandas as pd
import pytest

from causalstory.errors import InputError
from causalstory.records.attrition import Step
from causalstory.records.reading import read_records
from causalstory.records.reports import Reports
from tests.records.quarter_files import cells, removed

TABLES = {
    "reports": "report_id,age_years,sex,site\n1,61.5,F,north\n2,,M,south\n3,40,,north\n",
    "drugs": "report_id,ingredient,role,indication\n1,metformin,concomitant,diabetes\n"
    "1,warfarin,secondary suspect,\n2,metformin,primary,diabetes\n3,warfarin,interacting,\n",
    "reactions": "report_id,reaction\n1,angioedema\n2,rash\n3,angioedema\n",
}


@pytest.fixture
def folder(tmp_path):
    def write(name="tidy", **changed):
        (tmp_path / name).mkdir(exist_ok=True)
        for kind, text in (TABLES | changed).items():
            if text is not None:
                (tmp_path / name / f"{kind}.csv").write_text(text)
        return tmp_path / name

    return write


def assert_is_the_example(records):
    assert cells(records.reports, "report_id", "age_years", "sex", "site") == [
        ["1", 61.5, "F", "north"],
        ["2", None, "M", "south"],
        ["3", 40, None, "north"],
    ]
    assert cells(records.drugs, "report", "ingredient", "role", "indication") == [
        [0, "metformin", "concomitant", "diabetes"],
        [0, "warfarin", "secondary suspect", None],
        [1, "metformin", "primary suspect", "diabetes"],
        [2, "warfarin", "interacting", None],
    ]
    assert cells(records.reactions, "report", "reaction") == [
        [0, "angioedema"],
        [1, "rash"],
        [2, "angioedema"],
    ]
    assert records.covariates == ("site",)


def test_a_folder_its_files_a_zip_a_workbook_and_frames_agree(folder, tmp_path):
    path = folder()
    frames = {kind: pd.read_csv(path / f"{kind}.csv") for kind in TABLES}
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        for kind, frame in frames.items():
            frame.to_excel(book, sheet_name=kind.title(), index=False)
    zipped = shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "tidy")
    for source in (path, [path, path], path.iterdir(), zipped, tmp_path / "book.xlsx"):
        assert_is_the_example(read_records(source))
    assert_is_the_example(Reports.from_frames(**frames))
    floats = frames["drugs"].astype({"report_id": float, "role": "category"})
    assert_is_the_example(Reports.from_frames(frames["reports"], floats, frames["reactions"]))


def test_headings_codes_and_names_as_people_write_them(folder):
    path = folder(
        reports=";Report ID;Age;Gender;site\n0;1;61,5;female;north\n1;2;NA;Male;south\n"
        "2;3;40;UNK;North.\n",
        drugs="REPORT_ID,Ingredient,Role,Indication\n1.0,METFORMIN HYDROCHLORIDE,C,Diabetes\n"
        "3,warfarin,I,\n2,Metformin,Primary_Suspect,DIABETES\n"
        "1,Warfarin sodium,SS,\n",
        reactions="report_id,PT\n1,Angioedema\n2, RASH.\n3,ANGIOEDEMA\n1,angioedema\n",
    )
    assert_is_the_example(read_records(path))


def test_a_drug_listed_three_times_is_one_row(folder):
    records = read_records(folder(drugs=TABLES["drugs"] + "1,warfarin,SS,\n" * 2))
    assert_is_the_example(records)
    assert removed(records) == {("repeats another row of its report", "drug rows"): 2}


def test_rows_that_cannot_be_used_are_counted(folder):
    drugs = TABLES["drugs"] + "9,aspirin,suspect,\n1,a,suspect,b,c\n1,,suspect,\n"
    records = read_records(folder(drugs=drugs, reactions=TABLES["reactions"] + "2,\n"))
    assert_is_the_example(records)
    assert removed(records) == {
        ("drugs.csv: too many fields (first on line 7)", "drug rows"): 1,
        ("drugs.csv: no such report", "drug rows"): 1,
        ("no drug name", "drug rows"): 1,
        ("reactions.csv: no term", "reaction rows"): 1,
    }


def test_without_a_reports_table_every_column_still_exists(folder):
    records = read_records(folder(reports=None))
    assert records.reports["report_id"].tolist() == ["1", "2", "3"]
    assert records.reports[["age_years", "sex", "event_date"]].isna().all(axis=None)
    assert records.drugs["start_date"].dtype.kind == "M"
    assert records.drugs["report"].dtype == records.outcomes["report"].dtype == "int32"


def test_na_is_a_gap_only_where_a_cell_may_be_empty(folder):
    drugs = "report_id,drug_name,ingredient,indication\n1,warfarin 5 mg,NA,NA\n2,,NA,gout\n"
    assert cells(read_records(folder(drugs=drugs)).drugs, "ingredient", "indication") == [
        ["warfarin", None],
        ["na", "gout"],
    ]


@pytest.mark.parametrize("reports", [TABLES["reports"], None])
def test_ids_that_lost_their_zeros_in_one_table_are_refused(folder, reports):
    with pytest.raises(InputError, match="line 3: report '02' differs"):
        read_records(folder(reports=reports, reactions="report_id,reaction\n1,rash\n02,rash\n"))


def test_one_flat_listing_is_not_taken_for_a_table_of_patients():
    listing = pd.DataFrame({"Report ID": [1, 1], "Drug": ["a", "b"], "Reaction": "rash"})
    with pytest.raises(InputError, match="several rows for a report"):
        read_records(listing)


def test_dates_whole_and_partial(folder):
    drugs = "report_id,ingredient,start_date\n1,a,31/01/2020\n2,a,2020-03\n3,a,2019\n"
    assert cells(read_records(folder(drugs=drugs)).drugs, "start_date", "start_period") == [
        [pd.Timestamp("2020-01-31"), None],
        [None, "2020-03"],
        [None, "2019"],
    ]


def test_dates_that_a_spreadsheet_saved_as_day_numbers(folder):
    records = read_records(folder(reports="report_id,event_date\n1,39448\n2,2019\n3,\n"))
    assert cells(records.reports, "event_date", "event_period") == [
        [pd.Timestamp("2008-01-01"), None],
        [None, "2019"],
        [None, None],
    ]


def test_a_suspect_may_be_primary_only_where_reports_rank_them(folder):
    records = read_records(folder())
    assert records.in_role("primary").tolist() == [False, False, True, False]
    assert records.in_role("suspect").tolist() == [False, True, True, False]
    unranked = read_records(folder(drugs=TABLES["drugs"] + "2,a,suspect,\n3,a,suspect,\n"))
    with pytest.raises(InputError, match="not marked on 1 report with"):
        unranked.in_role("primary")


def test_numbered_sexes_are_a_covariate_and_not_a_guess(folder):
    records = read_records(folder(reports="report_id,sex\n1,0\n2,1\n3,1\n"))
    assert records.reports["sex"].isna().all()
    assert records.reports[list(records.covariates)].to_dict("list") == {"sex_code": [0, 1, 1]}


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"reactions": "report_id,reaction\n1,\n2,\n"}, "'reaction' is empty in every row"),
        ({"reactions": "report_id,reaction\n"}, "reactions.csv has headings but no rows"),
        ({"reactions": None}, "no reactions table"),
        ({"reactions": "report_id,reaction\nR1,rash\n"}, r"No report_id in .*'R1'.*'1'"),
        ({"drugs": "report_id,name\n1,a\n"}, "no column 'ingredient'"),
        ({"drugs": "report_id,ingredient,role\n1,a,suspcet\n"}, "line 2: 'suspcet' is not a role"),
        ({"drugs": "report_id,ingredient\n1.23E+11,a\n"}, "line 2: a spreadsheet has rounded"),
        ({"reports": "report_id,sex\n1,F\n1,M\n"}, "line 3: report '1' is listed earlier"),
        ({"reports": "report_id,age,age_cod\n1,18,MON\n"}, "Give ages in years"),
        ({"reports": "report_id,age_years\n1,old\n"}, "line 2, column 'age_years': 'old'"),
    ],
)
def test_faults_are_named(folder, changed, message):
    with pytest.raises(InputError, match=message):
        read_records(folder(**changed))


def test_two_folders_are_pooled_unless_they_share_an_id(folder):
    more = {
        "reports": None,
        "drugs": "report_id,ingredient\n4,aspirin\n",
        "reactions": "report_id,reaction\n4,cough\n",
    }
    records = read_records(folder(), folder("more", **more))
    ids = records.reports["report_id"][records.drugs["report"]]
    assert ids[(records.drugs["ingredient"] == "aspirin").to_numpy()].tolist() == ["4"]
    assert len(records) == 4
    with pytest.raises(InputError, match="'1' is in more than one set"):
        read_records(folder(), folder("again", reports=None))


def test_where_renumbers_and_names_the_step_that_emptied_the_set(folder):
    records = read_records(folder())
    north = records.where(records.reports["site"] == "north", "not in the north")
    assert cells(north.drugs, "report", "ingredient")[-1] == [1, "warfarin"]
    none = north.where(north.reports["age_years"] < 18, "adults")
    assert none.attrition[-2:] == (Step("not in the north", 1, 2), Step("adults", 2, 0))
    assert len(none.reactions) == 0
    with pytest.raises(InputError, match="true or false for each of the 3 reports"):
        records.where([0, 1, 2], "positions")


def test_the_pooled_sample_against_plain_pandas(shared_data):
    path = shared_data / "safety" / "faers_pooled"
    records = read_records(path, keep_duplicates=True)
    plain = pd.read_csv(path / "drugs.csv.gz", dtype=str)
    exposed = records.drugs["report"][records.drugs["ingredient"] == "acyclovir"]
    expected = set(plain["report_id"][plain["ingredient"] == "acyclovir"])
    assert set(records.reports["report_id"][exposed]) == expected
    assert (len(records), len(expected)) == (29_164, 209)
