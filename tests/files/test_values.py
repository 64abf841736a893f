import pandas as pd
import pytest

from causalstory.errors import InputError
from causalstory.files.tables import read_table
from causalstory.files.values import label_key, one_spelling


@pytest.mark.parametrize(
    "spellings",
    [
        ["Lyon", "LYON", "Lyon.", "Lyon,", "Ｌｙｏｎ", "Lyon\u200b"],
        ["non-smoker", "Non smoker", "non_smoker", "non–smoker", "non  smoker"],
        ["stage 1", "Stage 1.", "stage １"],
        ["Crohn's", "Crohn’s"],
        ["A-", "a−", "A-."],
        ["M", "m"],
        ["no", "No"],
        ["II", "ii", "Ⅱ"],
    ],
)
def test_spellings_of_one_level(spellings):
    assert len(set(map(label_key, spellings))) == 1


@pytest.mark.parametrize(
    "levels",
    [
        ["AA", "Aa", "aa"],
        ["A/A", "A/a", "AaBb", "AABb"],
        ["A", "A+", "A-", "A++"],
        ["1.", "1.5", "15", "1-5", "1 5", ".5", "5", "-5"],
        ["<5", ">5", "≤5", "5+"],
        ["ER-PR+", "ER+PR-", "ER-PR-"],
        ["0/.", "./.", ".", "..."],
        ["pêche", "péché"],
    ],
)
def test_levels_that_stay_apart(levels):
    assert len(set(map(label_key, levels))) == len(levels)


def test_the_commonest_spelling_wins_in_any_order_of_rows():
    written = pd.Series(["LYON", "Lyon", "Lyon", "Nice.", "Nice", None])
    for labels in (written, written[::-1]):
        assert one_spelling(labels).sort_index().fillna("").tolist() == [
            *["Lyon"] * 3,
            *["Nice"] * 2,
            "",
        ]


@pytest.mark.parametrize("stray", ["10-20", "50s", "A12", "45/46"])
def test_one_stray_among_whole_numbers_is_refused_with_its_row(stray):
    ages = [str(20 + n % 60) for n in range(100)]
    with pytest.raises(InputError, match=f"row 101, column 'age': '{stray}' is not a number"):
        read_table(pd.DataFrame({"age": [*ages, stray]})).typed()


@pytest.mark.parametrize("lettered", [["V45"], ["12A"] * 30, [f"C{n}" for n in range(11)]])
def test_codes_that_are_mostly_digits_stay_text(lettered):
    codes = [*map(str, range(250, 550)), *lettered]
    assert read_table(pd.DataFrame({"code": codes})).typed()["code"].tolist() == codes


@pytest.mark.parametrize(
    ("labels", "n_levels"),
    [
        (["137L.", "137l.", "None", "none", "asthma", "gout", "COPD"], 6),
        (["G30..00", "g30..00", "G301100", "g301100"], 4),
        (["XaIQi", "XaIQI", "Xa0lI", "XE0Uh"], 4),
        (["H33z", "H33Z"], 2),
        (["Male", "male", "MALE."], 1),
        (["Site1", "site1", "Site2", "Arm1.", "arm1"], 3),
        (["T2DM", "t2dm", "T2DM.", "HbA1c", "HBA1C", "100mg", "100MG"], 3),
        (["I50.9", "i50.9", "E119", "e119", "N179", "I10", "S72A"], 5),
    ],
)
def test_case_counts_in_codes_but_not_in_words(labels, n_levels):
    assert one_spelling(pd.Series(labels)).nunique() == n_levels
