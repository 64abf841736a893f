"""Reports from tidy tables: `drugs` and `reactions`, and optionally `reports` and `outcomes`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from causalstory.errors import InputError
from causalstory.files.layout import heading_key
from causalstory.files.reading import plain_name
from causalstory.files.tables import TABLE_SUFFIXES, Table, TableSource, read_table
from causalstory.files.workbooks import WORKBOOK_SUFFIXES, sheet_names
from causalstory.records import codes
from causalstory.records.assembly import assemble
from causalstory.records.attrition import Source, Step, removals, table_steps
from causalstory.records.columns import as_variable, recode
from causalstory.records.store.cache import digest_of
from causalstory.records.store.part import Origin, Part
from causalstory.wording import listed, quoted

__all__ = ["TidyTables", "find_tidy", "read_tidy"]

TidyTables = Mapping[str, TableSource]
"""Where each of `reports`, `drugs`, `reactions` and `outcomes` is."""

_REQUIRED = {"reports": [], "drugs": [], "reactions": ["reaction"], "outcomes": ["outcome"]}
_REFERENCES = ["case_id", "maker", "maker_number", "authority_number", "literature"]
_DATES = ["event_date", "received_date", "first_received_date"]
# FDA's reports have these too. In the user's tables they are covariates, like any other column.
_DESCRIPTIONS = [
    *("country", "occurrence_country", "reporter"),
    *("report_type", "report_source", "age_group"),
]
_MEASURES = ["weight_kg", "case_version"]
_OPTIONAL = {
    "reports": ["age_years", "sex", *_DATES, *_REFERENCES, "country", "weight_kg"],
    "drugs": [
        *("ingredient", "drug_name", "role", "indication"),
        *("dechallenge", "rechallenge", "start_date", "end_date", "route", "dose"),
    ],
}
_ALIASES = {
    "reports": {"gender": "sex", "age (years)": "age_years", "age": "age_years"},
    "drugs": {
        **dict.fromkeys(["active ingredient", "substance", "prod_ai"], "ingredient"),
        **dict.fromkeys(["drug", "product"], "drug_name"),
        "role_cod": "role",
        "indi_pt": "indication",
        "dechal": "dechallenge",
        "rechal": "rechallenge",
    },
    "reactions": dict.fromkeys(["pt", "preferred term", "event", "adverse event"], "reaction"),
    "outcomes": {"outc_cod": "outcome"},
}
# How R, SQL and spreadsheets write an empty cell. In a column that must be filled, it is a name.
_GAPS = ["NA", "N/A", "n/a", "#N/A", "NULL", "NaN", "nan", "\\N"]
_AGE_UNIT_HEADINGS = {"ageunit", "ageunits", "agecod"}


def find_tidy(files: Sequence[Path]) -> TidyTables | None:
    """The tidy tables among some files, or among the sheets of a single workbook."""
    readable = [file for file in files if plain_name(file).suffix in TABLE_SUFFIXES]
    named = [(plain_name(file).stem, file) for file in readable]
    if len(named) == 1 and plain_name(readable[0]).suffix in WORKBOOK_SUFFIXES:
        book = readable[0]
        named = [(sheet, Path(f"{book}#{sheet}")) for sheet in sheet_names(book)]
    found: dict[str, Path] = {}
    for name, source in named:
        kind = name.strip().lower().removesuffix("s") + "s"
        if kind in _REQUIRED and found.setdefault(kind, source) != source:
            raise InputError(f"Both {found[kind]} and {source} could be the {kind}. Keep one.")
    return found if found.keys() & {"drugs", "reactions"} else None


def _open(tables: TidyTables) -> dict[str, Table]:
    if absent := [kind for kind in ("drugs", "reactions") if kind not in tables]:
        raise InputError(
            f"Found the table {listed(tables)} but no {absent[0]} table. Tidy reports need "
            "drugs (report_id, ingredient) and reactions (report_id, reaction) in one folder."
        )
    opened = {
        kind: read_table(
            tables[kind],
            required=["report_id", *required],
            optional=_OPTIONAL.get(kind, ()),
            aliases={"primaryid": "report_id", "safetyreportid": "report_id", **_ALIASES[kind]},
            name=f"the {kind} table" if isinstance(tables[kind], pd.DataFrame) else None,
            skip_ragged=True,
        )
        for kind, required in _REQUIRED.items()
        if kind in tables
    }
    opened = {kind: _below_legend(table) for kind, table in opened.items()}
    _require_values(opened["drugs"], "ingredient", "drug_name")
    _require_values(opened["reactions"], "reaction")
    _refuse_lost_zeros(*opened.values())
    return opened


def _below_legend(table: Table) -> Table:
    """A first row with no id is no report's, so its `in years` or `M/F` need not be a value."""
    has_id = table.frame["report_id"].notna()
    if not has_id.any() or has_id.iloc[0]:
        return table
    dropped = {**table.dropped, "first row, with no report_id": 1}
    return replace(table, frame=table.frame.iloc[1:], dropped=dropped)


def _require_values(table: Table, *columns: str) -> None:
    present = [name for name in columns if name in table.frame]
    if not present:
        found = quoted(table.frame, most=20)
        raise InputError(f"{table.name} has no column {columns[0]!r}. Its columns are {found}.")
    if table.frame.empty:
        raise InputError(f"{table.name} has headings but no rows.")
    if table.frame[present].isna().all(axis=None):
        raise InputError(f"{table.name}: the column {present[0]!r} is empty in every row.")


def read_tidy(given: TidyTables) -> Part:
    tables = _open(given)
    steps: list[Step] = []
    for kind, table in tables.items():
        steps.extend(table_steps(table, f"{kind[:-1]} rows"))
    listing = tables.get("reports") or _listing([tables["drugs"], tables["reactions"]])
    reports = _reports(listing, steps)

    def linked(kind: str, rows: pd.DataFrame) -> pd.DataFrame:
        table = tables[kind]
        rows.insert(0, "report", _report_numbers(table, reports["report_id"], listing.name))
        found = rows[rows["report"] >= 0]
        named = found.dropna(subset=_REQUIRED[kind])
        counts = {
            f"{table.name}: no such report": len(rows) - len(found),
            f"{table.name}: no term": len(found) - len(named),
        }
        steps.extend(removals(counts, len(named), f"{kind[:-1]} rows"))
        return named.sort_values("report", kind="stable")

    drugs = linked("drugs", _drugs(tables["drugs"]))
    terms = recode(tables["reactions"].text("reaction"), codes.term)
    reactions = linked("reactions", pd.DataFrame({"reaction": terms, "recurred": False}))
    outcomes = pd.DataFrame({"report": [], "outcome": pd.Series(dtype="str").astype("category")})
    if "outcomes" in tables:
        terms = recode(tables["outcomes"].text("outcome"), _outcome)
        outcomes = linked("outcomes", terms.to_frame("outcome"))
    sources = tuple(sorted({Source(table.name, table.checksum) for table in tables.values()}))
    origin = Origin(digest_of({kind: table.checksum for kind, table in tables.items()}), sources)
    standard = {"report_id", "age_years", "sex", "event_period", *_DATES, *_REFERENCES}
    supplied = [name for name in reports if name not in standard]
    known = {"weight_kg": np.nan, "age_group": codes.age_groups(reports["age_years"])}
    return assemble(
        origin,
        steps,
        reports=reports.assign(**{name: known[name] for name in known if name not in reports}),
        drugs=drugs,
        reactions=reactions,
        outcomes=outcomes,
        covariates=supplied,
    )


def _report_numbers(table: Table, known: pd.Series, listing: str) -> np.ndarray:
    """For each row, the place of its report among the `known` ids, or -1."""
    ids = table.ids("report_id")
    numbers: np.ndarray = pd.Index(known).get_indexer(ids)
    if len(ids) and (numbers < 0).all():
        example = f" (such as {known.iloc[0]!r})" if len(known) else ", which has no rows"
        raise InputError(
            f"No report_id in {table.name} (such as {ids.iloc[0]!r}) is in {listing}{example}."
        )
    return numbers


def _listing(tables: Iterable[Table]) -> Table:
    """In place of a reports table, every id that the other tables use."""
    ids = pd.concat([table.ids("report_id") for table in tables]).dropna().drop_duplicates()
    return Table("the reports", "", ids.to_frame("report_id").reset_index(drop=True), {})


def _reports(table: Table, steps: list[Step]) -> pd.DataFrame:
    if units := [name for name in table.frame if heading_key(name) in _AGE_UNIT_HEADINGS]:
        raise InputError(f"{table.name} has {units[0]!r}. Give ages in years, as 'age_years'.")
    # Which number is which sex cannot be known, and need not be to adjust.
    if _text(table, "sex").str.fullmatch(r"\d(\.0)?").any():
        others = table.frame.drop(columns="sex_code", errors="ignore")
        table = replace(table, frame=others.rename(columns={"sex": "sex_code"}))
    reports = pd.DataFrame(
        {
            "report_id": table.ids("report_id"),
            "age_years": table.numbers("age_years") if "age_years" in table.frame else np.nan,
            "sex": _coded(table, "sex", codes.SEXES),
            **{name: _dates(table, name) for name in _DATES},
            **{name: _without_gaps(table, name) for name in _REFERENCES},
            "event_period": codes.partial_dates(_text(table, "event_date")),
        }
    )
    covariates = {
        name: _covariate(table, name)
        for name in table.frame
        if name not in reports and not _is_row_number(table, name)
    }
    return _one_row_each(reports.join(pd.DataFrame(covariates)), table, steps)


def _covariate(table: Table, name: str) -> pd.Series:
    if name in _MEASURES:
        return table.numbers(name)
    column = as_variable(table, name)
    return column.astype("str") if name in _DESCRIPTIONS else column


def _one_row_each(reports: pd.DataFrame, table: Table, steps: list[Step]) -> pd.DataFrame:
    identified = reports.dropna(subset="report_id")
    distinct = identified if identified["report_id"].is_unique else identified.drop_duplicates()
    again = distinct["report_id"][distinct["report_id"].duplicated()]
    if len(again):
        raise InputError(
            f"{table.place(again.index[0])}: report {again.iloc[0]!r} is listed earlier with "
            "different values. Keep one row for each report."
        )
    counts = {
        f"{table.name}: no report_id": len(reports) - len(identified),
        f"{table.name}: repeated row": len(identified) - len(distinct),
    }
    steps.extend(removals(counts, len(distinct), "report rows"))
    return distinct.reset_index(drop=True)


def _drugs(table: Table) -> pd.DataFrame:
    product, substance = _text(table, "drug_name"), _text(table, "ingredient")
    substance = substance.mask(substance.isin(_GAPS) & product.notna())
    return pd.DataFrame(
        {
            "product": recode(product, codes.term),
            "substance": recode(substance, codes.term),
            "role": _coded(table, "role", codes.ROLES),
            "indication": recode(_without_gaps(table, "indication"), codes.term),
            "dechallenge": _coded(table, "dechallenge", codes.CHALLENGES),
            "rechallenge": _coded(table, "rechallenge", codes.CHALLENGES),
            "start_date": _dates(table, "start_date"),
            "end_date": _dates(table, "end_date"),
            "start_period": codes.partial_dates(_text(table, "start_date")),
            "end_period": codes.partial_dates(_text(table, "end_date")),
            "route": recode(_without_gaps(table, "route"), codes.term),
            "dose": _without_gaps(table, "dose"),
        }
    )


def _text(table: Table, name: str) -> pd.Series:
    """A column as text, all null if the table lacks it."""
    if name in table.frame:
        return table.text(name)
    return pd.Series(index=table.frame.index, dtype="str")


def _without_gaps(table: Table, name: str) -> pd.Series:
    text = _text(table, name)
    return text.mask(text.isin(_GAPS))


def _refuse_lost_zeros(first: Table, *others: Table) -> None:
    known = first.ids("report_id").dropna()
    for table in others:
        ids = table.ids("report_id").dropna()
        if not (ids.str.startswith("0").any() or known.str.startswith("0").any()):
            continue
        lost = ids[~ids.isin(known) & ids.str.lstrip("0").isin(known.str.lstrip("0"))]
        if len(lost):
            raise InputError(
                f"{table.place(lost.index[0])}: report {lost.iloc[0]!r} differs from an id in "
                f"{first.name} only in leading zeros, which spreadsheets drop. Save ids as text."
            )


def _coded(table: Table, name: str, meanings: codes.Codes) -> pd.Series:
    column = _text(table, name)
    for line, text in column.dropna().drop_duplicates().items():
        if codes.code_key(text) not in meanings:
            allowed = listed(
                [*dict.fromkeys(filter(None, meanings.values())), "nothing"], last="or"
            )
            raise InputError(f"{table.place(line)}: {text!r} is not a {name}. Write {allowed}.")
    return codes.decoded(column, meanings)


def _dates(table: Table, name: str) -> pd.Series:
    if name not in table.frame:
        return pd.Series(index=table.frame.index, dtype="datetime64[us]")
    complete = table.frame[name].mask(table.text(name).str.fullmatch(codes.PARTIAL_DATE.pattern))
    return replace(table, frame=table.frame.assign(**{name: complete})).dates(name)


def _outcome(text: str) -> str | None:
    return codes.OUTCOMES.get(codes.code_key(text), codes.term(text))


def _is_row_number(table: Table, name: str) -> bool:
    """The nameless first column that pandas and R write."""
    return name in ("column 1", "Unnamed: 0") and bool(table.frame[name].is_unique)
