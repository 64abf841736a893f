"""Workbooks with one stray cell, in the formats that openpyxl does not write."""

import io
import struct
import zipfile
from pathlib import Path

SAMPLES = Path(__file__).parents[1] / "tests/files/samples"


def with_part(sample, part, change):
    content = io.BytesIO()
    with zipfile.ZipFile(SAMPLES / sample) as old, zipfile.ZipFile(content, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == part else old.read(name))
    return content.getvalue()


def ods_row(*texts, skipped=0, times=1):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    cells = f'<table:table-cell table:number-columns-repeated="{skipped}"/>' if skipped else ""
    cells += "".join(map(cell.format, texts)) or "<table:table-cell/>"
    return f'<table:table-row table:number-rows-repeated="{times}">{cells}</table:table-row>'


def ods(*rows):
    def change(xml):
        start, end = xml.index(b"<table:table-row"), xml.index(b"</table:table>")
        return xml[:start] + "".join(rows).encode() + xml[end:]

    return with_part("doses.ods", "content.xml", change)


def stray_ods(row, column):
    stray = ods_row("x", skipped=column)
    return ods(ods_row("a", "b"), ods_row("c", "d"), ods_row(times=row - 2), stray)


def stray_xlsb(row, column):
    row_header = b"\x00\x11" + struct.pack("<I13x", row)
    number = b"\x05\x10" + struct.pack("<I4xd", column, 1.5)
    end_of_cells = b"\x92\x01\x00"

    def change(sheet):
        before, _, after = sheet.rpartition(end_of_cells)
        return before + row_header + number + end_of_cells + after

    return with_part("doses.xlsb", "xl/worksheets/sheet1.bin", change)
