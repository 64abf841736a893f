"""Why a few steps of reading are our own: the library's answer beside the right one.

When one fails, the library has caught up, and can take that step over.
"""

import csv
import io

import duckdb
import pandas as pd
import pytest
from pyarrow import csv as arrow_csv

from causalstory.errors import InputError
from causalstory.files.tables import read_table


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t.csv"


def test_sniffers_take_decimal_commas_for_separators(path):
    path.write_text("dose, mg;weight, kg\n2,5;70,5\n1,5;81,2\n")
    sniffed = duckdb.execute("SELECT Delimiter FROM sniff_csv(?)", [str(path)]).fetchall()
    assert (sniffed, csv.Sniffer().sniff(path.read_text(), ",;").delimiter) == ([(",",)], ",")
    assert read_table(path).numbers("weight, kg").tolist() == [70.5, 81.2]


def test_arrow_lets_an_open_quote_swallow_rows(path):
    path.write_text('id,note\n1,"open\n2,fine\n3,fine\n')
    options = arrow_csv.ParseOptions(newlines_in_values=True)
    assert arrow_csv.read_csv(path, parse_options=options).num_rows == 1
    with pytest.raises(InputError, match="line 2: a cell opens with a quote"):
        read_table(path)


def test_strict_csv_refuses_padded_quotes(path):
    path.write_text('drug , n\n"warfarin" , 1\n')
    with pytest.raises(csv.Error):
        list(csv.reader(io.StringIO(path.read_text()), strict=True, skipinitialspace=True))
    assert read_table(path).text("drug").tolist() == ["warfarin"]


def test_pandas_takes_any_comma_for_a_thousands_separator(path):
    path.write_text('id,dose\na,"1,200.5"\nb,"2,5"\n')
    assert pd.read_csv(path, thousands=",")["dose"].tolist() == [1200.5, 25]
    with pytest.raises(InputError, match="line 3, column 'dose'"):
        read_table(path).numbers("dose")


@pytest.mark.parametrize(
    ("cell", "guess"), [("March 2024", "2024-03-01"), ("02/13/2024", "2024-02-13")]
)
def test_pandas_completes_a_partial_date_and_swaps_day_and_month(cell, guess):
    cells = pd.Series(["13/02/2024", cell])
    assert pd.to_datetime(cells, format="mixed", dayfirst=True)[1] == pd.Timestamp(guess)
    with pytest.raises(InputError, match=r"row 2.*is not a whole date"):
        read_table(cells.to_frame("when")).dates("when")
