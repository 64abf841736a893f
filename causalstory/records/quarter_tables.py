"""Stream the `$`-delimited tables of a FAERS quarter, as FDA's `ASC_NTS.pdf` describes them."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from causalstory.errors import InputError
from causalstory.files.layout import heading_key
from causalstory.files.reading import decode
from causalstory.records.attrition import Step, removals
from causalstory.records.broken_rows import mend

__all__ = ["COLUMNS", "read_rows", "schema"]

_ID = ("primaryid", "isr")
COLUMNS: Mapping[str, Mapping[str, Sequence[str]]] = {
    "demo": {
        "id": _ID,
        "case_id": ("caseid", "case"),
        "version": ("caseversion",),
        "event": ("event_dt",),
        "received": ("fda_dt",),
        "age": ("age",),
        "age_unit": ("age_cod",),
        "sex": ("sex", "gndr_cod"),
        "reporter": ("occp_cod",),
        "country": ("reporter_country",),
        "first_received": ("init_fda_dt",),
        "age_group": ("age_grp",),
        "weight": ("wt",),
        "weight_unit": ("wt_cod",),
        "occurrence_country": ("occr_country",),
        "report_type": ("rept_cod",),
        "maker": ("mfr_sndr",),
        "maker_number": ("mfr_num",),
        "authority_number": ("auth_num",),
        "literature": ("lit_ref",),
    },
    "drug": {
        "id": _ID,
        "seq": ("drug_seq",),
        "role": ("role_cod",),
        "product": ("drugname",),
        "substance": ("prod_ai",),
        "dechallenge": ("dechal",),
        "rechallenge": ("rechal",),
        "route": ("route",),
        "dose": ("dose_vbm",),
        "dose_amount": ("dose_amt",),
        "dose_unit": ("dose_unit",),
    },
    "indi": {"id": _ID, "seq": ("indi_drug_seq", "drug_seq"), "indication": ("indi_pt",)},
    "ther": {
        "id": _ID,
        "seq": ("dsg_drug_seq", "drug_seq"),
        "started": ("start_dt",),
        "ended": ("end_dt",),
    },
    "reac": {"id": _ID, "reaction": ("pt",), "recurred": ("drug_rec_act",)},
    "outc": {"id": _ID, "outcome": ("outc_cod", "outc_code")},
    "rpsr": {"id": _ID, "source": ("rpsr_cod",)},
}
"""For each table, the columns that are read and the headings they have had since 2004."""

_ESSENTIAL = {"id", "case_id", "product", "reaction", "indication", "outcome"}
_NUMBERS = {"id", "case_id", "seq", "event", "received", "first_received", "started", "ended"}
_TITLE_LINES = 10
_CHUNK_BYTES = 2**22
_LONGEST_BROKEN_RUN = 2**22
_PADDING = " \t\r\x1a"  # DOS ended a file with Ctrl-Z.


def schema(kind: str) -> pa.Schema:
    """A table as it is read: all text."""
    return pa.schema((name, pa.string()) for name in COLUMNS[kind])


def read_rows(
    stream: io.BufferedReader, file: str, kind: str, steps: list[Step]
) -> Iterator[pa.Table]:
    """One table in pieces. Lines that cannot be made to fit its headings are counted in `steps`."""
    misfits: dict[str, list[int]] = {"too many": [], "too few": []}
    text = _undecoded_lines(stream)
    line, heading_line = _heading_line(text)
    headings = _headings(heading_line, file)
    kept, next_line = 0, line + 1
    places = _places(headings, kind, file)
    for chunk in _chunks(text, len(headings)):
        rows, surplus = _split(chunk, headings)
        misfits["too many"].extend((next_line + np.flatnonzero(surplus > 0)).tolist())
        misfits["too few"].extend((next_line + np.flatnonzero(surplus < 0)).tolist())
        kept, next_line = kept + len(rows), next_line + len(surplus)
        if surplus[-1] < 0 and not chunk.endswith("\n") and chunk.rpartition("\n")[2][0].isdigit():
            raise InputError(
                f"{file} is cut short: it ends in the middle of line {next_line - 1}. "
                "Download or unpack the quarter again."
            )
        yield pa.table({name: _column(rows, name, place, file) for name, place in places.items()})
    counts = {
        f"{file}: {how} fields (first on line {lines[0]})": len(lines)
        for how, lines in misfits.items()
        if lines
    }
    if sum(counts.values()) > kept:
        raise InputError(
            f"{max(counts, key=counts.__getitem__)}. Most rows do not fit the headings."
        )
    steps.extend(removals(counts, kept, f"{kind.upper()} lines"))


def _undecoded_lines(stream: io.BufferedReader) -> io.TextIOWrapper:
    """Latin-1 keeps every byte, so that each cell can be decoded as its own sender wrote it.

    A CR ends a line only in a file that has no LF. In any other it is a stray in free text.
    """
    return io.TextIOWrapper(stream, "latin-1", newline="\n" if b"\n" in stream.peek() else None)


def _heading_line(text: io.TextIOWrapper) -> tuple[int, str]:
    """The first line with a $, below any title, and its number. Failing that, the first line."""
    lines = [text.readline(_CHUNK_BYTES)]
    while "$" not in lines[-1] and len(lines) <= _TITLE_LINES:
        lines.append(text.readline(_CHUNK_BYTES))
    return (len(lines), lines[-1]) if "$" in lines[-1] else (1, lines[0])


def _headings(line: str, file: str) -> list[str]:
    if not line:
        raise InputError(f"{file} is empty.")
    names = [name.strip().lower() for name in decode(line.encode("latin-1"), file).split("$")]
    if len(names) > 1 and re.search(r'[,;\t"]', names[-1]):
        raise InputError(
            f"{file}: its headings end in {names[-1][:60]!r}, as when a spreadsheet has saved "
            "each line as one cell. Give the file as FDA issued it."
        )
    return names


def _places(headings: Sequence[str], kind: str, file: str) -> dict[str, int | None]:
    places, keys = {}, list(map(heading_key, headings))
    for name, spellings in COLUMNS[kind].items():
        places[name] = next((keys.index(s) for s in map(heading_key, spellings) if s in keys), None)
        if places[name] is None and name in _ESSENTIAL:
            raise InputError(
                f"{file}, line 1: no column {' or '.join(spellings)}. A FAERS file begins with "
                f"headings separated by $, not with {'$'.join(headings)[:60]!r}."
            )
    return places


def _chunks(text: io.TextIOWrapper, n_headings: int) -> Iterator[str]:
    """Each but the first begins with a whole row, so that no broken row lies across two."""
    line = ""
    while chunk := line + text.read(_CHUNK_BYTES) + text.readline(_CHUNK_BYTES):
        lines, size = [chunk], 0
        while (line := text.readline(_CHUNK_BYTES)) and line.count("$") + 1 < n_headings:
            if (size := size + len(line)) > _LONGEST_BROKEN_RUN:
                break
            lines.append(line)
        yield "".join(lines)


def _split(chunk: str, headings: Sequence[str]) -> tuple[pa.Array, np.ndarray]:
    """The fields of the rows that fit the headings, and how many too many each line has."""
    text = pa.array([chunk.replace("\0", "").removesuffix("\n")])  # Fixed-width exports leave NULs.
    lines = pc.ascii_trim(pc.split_pattern(text, "\n").flatten(), _PADDING)
    fields = pc.split_pattern(lines, "$")
    is_blank = np.asarray(pc.equal(lines, ""))
    surplus = np.asarray(pc.list_value_length(fields)) - len(headings)
    # Legacy rows end in a further $. Elsewhere one surplus field is more likely a $ in the text.
    is_closed = np.asarray(pc.ends_with(lines, "$")) & (surplus == 1)
    closes = is_closed.any() if "isr" in headings else 2 * is_closed.sum() > (~is_blank).sum()
    is_broken = np.zeros(len(lines), dtype=bool)
    if closes:
        is_broken = (surplus == 0) & ~is_blank  # If only by a break in its last field.
        surplus[is_closed] = 0
    if not headings[-1]:
        surplus[surplus == -1] = 0
    surplus[is_blank] = 0
    source = np.where(is_blank | (surplus != 0), -1, np.arange(len(lines)))
    if (is_broken := is_broken | (surplus != 0)).any():
        mended = _mended(lines, is_broken, is_blank, [*headings, *[""] * int(closes)])
        numbers, is_row = list(mended), np.array([bool(row) for row in mended.values()], bool)
        surplus[numbers] = 0
        source[numbers] = np.where(is_row, len(lines) + np.arange(len(mended)), -1)
        fields = pa.concat_arrays([fields, pa.array(mended.values(), fields.type)])
    elif not is_blank.any():
        return fields, surplus
    return fields.take(source[source >= 0]), surplus


def _mended(
    lines: pa.Array, is_broken: np.ndarray, is_blank: np.ndarray, headings: Sequence[str]
) -> dict[int, list[str]]:
    filled = np.flatnonzero(~is_blank)
    misfits = np.flatnonzero(is_broken[filled])
    mended = {}
    for run in np.split(misfits, np.flatnonzero(np.diff(misfits) > 1) + 1):
        numbers = filled[max(run[0] - 1, 0) : run[-1] + 1]
        for place, row in mend(lines.take(numbers).to_pylist(), headings).items():
            mended[int(numbers[place])] = row
    return mended


def _column(rows: pa.Array, name: str, place: int | None, file: str) -> pa.Array:
    if place is None:
        return pa.nulls(len(rows), pa.string())
    cells = rows.values.take(np.asarray(rows.offsets)[:-1] + place)
    cells = _decoded(pc.ascii_trim(cells, _PADDING), file)
    if name in _NUMBERS and pc.any(pc.ends_with(cells, ".0")).as_py():
        cells = pc.replace_substring_regex(cells, r"\.0$", "")
    return pc.if_else(pc.equal(cells, ""), pa.scalar(None, pa.string()), cells)


def _decoded(cells: pa.Array, file: str) -> pa.Array:
    accented = pc.invert(pc.string_is_ascii(cells))
    if not accented.true_count:
        return cells
    texts = [decode(cell.encode("latin-1"), file) for cell in cells.filter(accented).to_pylist()]
    return pc.replace_with_mask(cells, accented, pa.array(texts, pa.string()))
