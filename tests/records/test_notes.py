import pickle

import pandas as pd
import pytest

from causalstory.errors import InputError
from causalstory.files import delimited, reading
from causalstory.records import note_tables
from causalstory.records.notes import Notes
from causalstory.records.reading import read_records
from causalstory.records.wide import WideTable
from tests.text.helpers import TRIPLES

NOTES = pd.DataFrame(
    {
        "note_id": ["1", "2", "3", "4"],
        "person_id": ["007", "007", "8", "9"],
        "note_date": ["2020-01-31", "2020-03-01", None, "2021-01-01"],
        "note_text": [
            'Xylophonist, on aspirin; "no fever".\nMother had a stroke. Aspirin helps.',
            "Bleeding today. Return if fever.",
            "Well.",
            " ",
        ],
    }
)


def mentions(source):
    return read_records(source).mentions(TRIPLES)


def test_asserted_concepts_are_kept_and_the_rest_counted():
    found = mentions(NOTES)
    assert found.notes["note_id"].tolist() == ["1", "2", "3"]
    assert found.mentions.to_numpy().tolist() == [
        [0, "007", pd.Timestamp("2020-01-31"), "aspirin", "drug", False],
        [1, "007", pd.Timestamp("2020-03-01"), "bleeding", "condition", False],
    ]
    assert [(step.step, step.removed, step.remaining) for step in found.attrition] == [
        ("no text", 1, 3),
        ("read", 0, 3),
        ("about a relative", 1, 5),
        ("hypothetical", 1, 4),
        ("negated", 1, 3),
        ("repeated within a note", 1, 2),
    ]


def test_no_patient_text_is_kept():
    found = mentions(NOTES)
    assert b"ylophonist" not in pickle.dumps(found) + found._repr_html_().encode()


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("name", ["NOTE.csv", "notes.tsv.gz", "notes.parquet", "notes.xlsx"])
def test_every_format_gives_the_same(tmp_path, monkeypatch, name, streamed):
    path = tmp_path / name
    if name.endswith(".parquet"):
        NOTES.to_parquet(path)
    elif name.endswith(".xlsx"):
        NOTES.to_excel(path, index=False)
    else:
        NOTES.rename(columns=str.upper).to_csv(path, sep="\t" if "tsv" in name else ",")
    if streamed:
        monkeypatch.setattr(reading, "_BLOCK_SIZE", 80)
        monkeypatch.setattr(delimited, "_FOOTER_CHARACTERS", 0)
    expected = mentions(NOTES)
    for source in (path, tmp_path):
        found = mentions(source)
        pd.testing.assert_frame_equal(found.mentions, expected.mentions)
        assert found.attrition == expected.attrition


def test_a_folder_of_text_files(tmp_path, monkeypatch):
    monkeypatch.setattr(note_tables, "_FILES_IN_BATCH", 1)
    (tmp_path / "ward").mkdir()
    (tmp_path / "a.txt").write_text("Fever, 39 °C.\r\nNo rash", encoding="utf-16")
    (tmp_path / "ward" / "b.TXT").write_text("Café: cough", encoding="cp1252")
    (tmp_path / "scan.pdf").write_bytes(b"%PDF")
    (tmp_path / "._a.txt").write_bytes(b"\0\5")
    found = mentions(tmp_path)
    assert found.notes["note_id"].tolist() == ["a.txt", "ward/b.TXT"]
    assert found.mentions["concept"].tolist() == ["fever", "cough"]
    assert found.notes["patient"].isna().all()
    assert (found.attrition[0].step, found.attrition[0].removed) == ("not a .txt file", 1)


def test_rows_with_one_id_are_one_note_and_missing_ids_never_match():
    texts = ["Fever.", "Fever, rash.", "Cough.", "Cough."]
    found = mentions(pd.DataFrame({"note_id": [5, 5, None, None], "text": texts}))
    pairs = found.mentions[["note", "concept"]].to_numpy().tolist()
    assert pairs == [[0, "fever"], [0, "rash"], [1, "cough"], [2, "cough"]]


def test_a_note_that_reads_like_a_footer_is_a_note(tmp_path):
    path = tmp_path / "notes.csv"
    path.write_text("id,text\n1,Cough.\n2,Total\n3,Note: fever\n")
    assert len(mentions(path).notes) == 3


def test_notes_that_name_nothing_are_still_counted():
    found = mentions(pd.DataFrame({"text": ["Well."]}))
    assert (len(found.notes), len(found.mentions)) == (1, 0)


def test_a_cohort_with_a_column_of_remarks_is_not_notes():
    cohort = pd.DataFrame({"id": [1, 2], "aspirin": [0, 1], "notes": ["moved", "ill"]})
    assert isinstance(read_records(cohort), WideTable)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (NOTES.assign(note_text=""), "no note with any text"),
        (NOTES.drop(columns="note_text"), "no column of notes"),
        (NOTES.assign(person_id="1.23E+15"), "row 1: a spreadsheet has rounded the patient"),
        (NOTES.assign(note_date="soon"), "row 1, column 'date': 'soon'"),
    ],
)
def test_bad_tables(frame, message):
    with pytest.raises(InputError, match=message):
        Notes.read(frame).mentions(TRIPLES)


@pytest.mark.parametrize("row", ['2,"Xylophonist', "2,Xylophonist, has fever"])
def test_a_broken_table_is_refused_without_quoting_it(tmp_path, row):
    path = tmp_path / "notes.csv"
    path.write_text(f"note_id,text\n{row}\n3,Well\n")
    with pytest.raises(InputError, match=r"line 2: .*quote") as refused:
        mentions(path)
    assert "Xylophonist" not in str(refused.value)
