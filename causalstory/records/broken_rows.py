"""Mend FAERS rows that a line break or a `$` in free text has broken, as nothing is quoted.

>>> mend(["7$1$CO$T$CODEINE$1"], "primaryid drug_seq drugname prod_ai val_vbm".split())
{0: ['7', '1', 'CO$T', 'CODEINE', '1']}
"""

import re
from collections.abc import Iterator, Sequence

__all__ = ["mend"]

# The other fields are numbers or come from a list.
_FREE_TEXT = {
    *("auth_num", "mfr_num", "mfr_sndr", "lit_ref"),
    *("drugname", "dose_vbm", "lot_num", "lot_nbr"),
    *("pt", "indi_pt"),
}
_SHAPES = {
    heading: re.compile(f"(?:{shape})?", re.IGNORECASE)
    for shape, headings in {
        r"\d+(?:\.0)?": "primaryid caseid isr case caseversion drug_seq indi_drug_seq "
        "dsg_drug_seq event_dt mfr_dt init_fda_dt fda_dt rept_dt exp_dt start_dt end_dt",
        r"-?[\d.,]+": "age wt dose_amt cum_dose_chr",
        r"\d(?:\.0)?": "val_vbm",
        r"[a-z]": "dechal rechal e_sub age_grp to_mfr i_f_code i_f_cod",
        r"[a-z]{1,3}": "role_cod age_cod wt_cod sex gndr_cod occp_cod outc_cod outc_code",
    }.items()
    for heading in headings.split()
} | {"": re.compile("")}
_ROW_COUNT = re.compile(r"\d (?:row|record|line)s?\b", re.IGNORECASE)


def mend(lines: Sequence[str], headings: Sequence[str]) -> dict[int, list[str]]:
    """Neighbouring lines that do not fit the headings, after perhaps one that does, as rows.

    Each mended row stands under its first line's number, and its further lines have no fields.
    """
    mended: dict[int, list[str]] = {}
    first = 0
    while first < len(lines):
        last, text = first, lines[first]
        while last + 1 < len(lines) and _runs_on(text, lines[last + 1], headings):
            last += 1
            text = f"{text} {lines[last]}"
        fields = text.split("$")
        row = _with_dollars(fields, headings) if len(fields) > len(headings) else fields
        if len(row) == len(headings) and _fits(row, headings):
            mended |= {first: row} | {number: [] for number in range(first + 1, last + 1)}
            first = last
        first += 1
    return mended


def _runs_on(text: str, line: str, headings: Sequence[str]) -> bool:
    """Whether `line` can be the rest of the field in which `text` ends."""
    n_fields, n_more = text.count("$") + 1, line.count("$")
    if n_fields < len(headings):
        return n_more + 1 < len(headings)
    is_words = any(map(str.isalpha, line)) and not _ROW_COUNT.search(line)
    return not n_more and is_words and headings[-1] not in _SHAPES


def _fits(row: Sequence[str], headings: Sequence[str]) -> bool:
    shapes = zip(map(_SHAPES.get, headings), row, strict=True)
    return all(shape is None or shape.fullmatch(cell.strip()) for shape, cell in shapes)


def _with_dollars(fields: list[str], headings: Sequence[str]) -> list[str]:
    """The likeliest way to put the surplus in one field. A cell that stays in doubt is empty."""
    readings = list(_readings(fields, headings))
    best = max((rank for rank, _ in readings), default=None)
    cells = zip(*(row for rank, row in readings if rank == best), strict=True)
    return [same[0] if len(set(same)) == 1 else "" for same in cells]


def _readings(fields: list[str], headings: Sequence[str]) -> Iterator[tuple[float, list[str]]]:
    if not any(fields[len(headings) :]) and _fits(row := fields[: len(headings)], headings):
        yield 1.5, row  # Only closed by a further $.
    width = len(fields) - len(headings) + 1
    for place, heading in enumerate(headings):
        pieces = fields[place : place + width]
        row = [*fields[:place], "$".join(pieces), *fields[place + width :]]
        if heading in _FREE_TEXT and _fits(row, headings):
            is_price = all(piece[:1].isdigit() for piece in pieces[1:])
            is_spaced = any(piece != piece.strip() for piece in pieces)
            took_a_code = pieces[0] in ("Y", "N", "U", "D")  # The lot follows the rechallenge.
            yield any(pieces) + all(pieces) + is_price + is_spaced - 4 * took_a_code, row
