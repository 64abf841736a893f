"""Read openFDA's drug event JSON as the tables of a FAERS quarter.

The two are exports of one database, so a case that is in both is counted once. The codes are
those of ICH E2B(R2), which openFDA keeps.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from causalstory.errors import InputError, LimitError
from causalstory.files.reading import checksum, plain_name, read_text
from causalstory.records.attrition import Source, Step
from causalstory.records.faers import read_faers
from causalstory.records.quarter_tables import COLUMNS, schema
from causalstory.records.store.cache import digest_of
from causalstory.records.store.part import Origin, Unread

__all__ = ["is_json_file", "openfda_source"]

_Object = dict[str, Any]

_AGE_UNITS = {"800": "DEC", "801": "YR", "802": "MON", "803": "WK", "804": "DY", "805": "HR"}
_AGE_GROUPS = dict(zip("123456", "NICTAE", strict=True))
_SEXES = {"1": "M", "2": "F"}
_REPORTERS = {"1": "MD", "2": "PH", "3": "OT", "4": "LW", "5": "CN"}
_DECHALLENGES = {"1": "Y", "2": "N", "3": "D"}
_RECHALLENGES = {"1": "Y", "2": "N"}
_DOSE_UNITS = {"001": "kg", "002": "g", "003": "mg", "004": "ug"}
# The commonest. Any other route keeps its code.
_ROUTES = {
    "030": "intramuscular",
    "042": "intravenous",
    "048": "oral",
    "058": "subcutaneous",
    "061": "topical",
    "062": "transdermal",
    "064": "transplacental",
    "065": "unknown",
}
_OUTCOMES = {
    "seriousnessdeath": "DE",
    "seriousnesslifethreatening": "LT",
    "seriousnesshospitalization": "HO",
    "seriousnessdisabling": "DS",
    "seriousnesscongenitalanomali": "CA",
    "seriousnessother": "OT",
}
_ISR_AND_CHECK_DIGIT = re.compile(r"(?P<isr>\d{7})-\w{1,2}")
_EVENT_DATE = re.compile(r"CASE EVENT DATE: *(\d+)")


@dataclass(frozen=True)
class _Download:
    """One download or API response."""

    origin: Origin
    tables: Mapping[str, pa.Table] = field(repr=False)
    is_unpacked: bool = False

    def name_of(self, kind: str) -> str:
        return self.origin.sources[0].name

    def rows(self, kind: str, steps: list[Step]) -> list[pa.Table]:
        return [self.tables[kind]]

    def deleted_cases(self) -> Sequence[str]:
        return ()


def is_json_file(path: Path) -> bool:
    """Whether a file is named like JSON, compressed or not."""
    return plain_name(path).name.endswith((".json", ".json.zip"))


def openfda_source(path: Path) -> Unread:
    """A file that holds `{"results": [...]}`, or the list of reports alone."""
    source = Source(path.name, checksum(path))
    origin = Origin(digest_of(source.checksum), (source,), from_fda=True)
    return Unread(origin, lambda: read_faers(_Download(origin, _tables(path))))


def _tables(path: Path) -> dict[str, pa.Table]:
    rows: dict[str, list[_Object]] = {kind: [] for kind in COLUMNS}
    seen: set[str] = set()
    for number, report in enumerate(_results(path), start=1):
        try:
            parts = list(_rows(report))
        except (AttributeError, KeyError, TypeError) as error:
            raise InputError(
                f"{path.name}, result {number}: not an openFDA drug event report, which has a "
                "safetyreportid and a patient with lists of drugs and reactions."
            ) from error
        key = parts[0][1]["id"]
        for kind, row in parts[:1] if key in seen else parts:
            rows[kind].append(row)
        seen.add(key)
    return {kind: pa.Table.from_pylist(rows[kind], schema(kind)) for kind in COLUMNS}


def _results(path: Path) -> list[Any]:
    try:
        content = json.loads(read_text(path), object_hook=_without_labels, parse_int=str)
    except json.JSONDecodeError as error:
        raise InputError(f"{path.name}, line {error.lineno}: not JSON ({error.msg}).") from error
    except RecursionError as error:
        raise LimitError(f"{path.name} is nested more deeply than Python can read.") from error
    results = content.get("results") if isinstance(content, dict) else content
    if not isinstance(results, list) or not results:
        raise InputError(f'{path.name} has no reports. openFDA\'s JSON lists them under "results".')
    return results


def _without_labels(item: _Object) -> _Object:
    """Of a drug's matching labels, which are most of the file, keep a name they all agree on."""
    match item.pop("openfda", None):
        case {"generic_name": [name]}:
            item["generic_name"] = name
    return item


def _rows(report: _Object) -> Iterator[tuple[str, _Object]]:
    identity, patient = _identity(report), report["patient"]
    key, drugs = identity["id"], patient.get("drug") or ()
    yield "demo", identity | _demographics(report)
    for seq, drug in enumerate(drugs):
        row = {"id": key, "seq": str(seq), **_drug(drug)}
        yield from ((kind, row) for kind in ("drug", "indi", "ther"))
    recurred = {term for drug in drugs for term in _recurrences(drug)}
    for reaction in patient.get("reaction") or ():
        term = _text(reaction, "reactionmeddrapt")
        yield "reac", {"id": key, "reaction": term, "recurred": term if term in recurred else None}
    for flag, outcome in _OUTCOMES.items():
        if _text(report, flag) == "1":
            yield "outc", {"id": key, "outcome": outcome}


def _identity(report: _Object) -> _Object:
    """The keys that the same report has in FDA's quarterly files."""
    case, version = _text(report, "safetyreportid"), _text(report, "safetyreportversion")
    if not case:
        raise KeyError("safetyreportid")
    legacy = _ISR_AND_CHECK_DIGIT.fullmatch(case)
    key = legacy["isr"] if legacy else case + (version or "")
    return {"id": key, "case_id": case, "version": version}


def _recurrences(drug: _Object) -> list[str | None]:
    """openFDA writes a list of one as the item itself."""
    listed = drug.get("drugrecurrence") or []
    items = listed if isinstance(listed, list) else [listed]
    return [_text(item, "drugrecuraction") for item in items]


def _demographics(report: _Object) -> _Object:
    patient, reporter = report["patient"], report.get("primarysource")
    event = _EVENT_DATE.search(_text(patient.get("summary"), "narrativeincludeclinical") or "")
    return {
        "event": event[1] if event else None,
        "received": _text(report, "receiptdate") or _text(report, "receivedate"),
        "age": _text(patient, "patientonsetage"),
        "age_unit": _AGE_UNITS.get(_text(patient, "patientonsetageunit") or ""),
        "sex": _SEXES.get(_text(patient, "patientsex") or ""),
        "reporter": _REPORTERS.get(_text(reporter, "qualification") or ""),
        "country": _text(reporter, "reportercountry"),
        "first_received": _text(report, "receivedate"),
        "age_group": _AGE_GROUPS.get(_text(patient, "patientagegroup") or ""),
        "weight": _text(patient, "patientweight"),
        "weight_unit": "KG",
        "occurrence_country": _text(report, "occurcountry"),
        "report_type": "EXP" if _text(report, "fulfillexpeditecriteria") == "1" else None,
        "maker_number": _text(report, "companynumb"),
        "authority_number": _text(report, "authoritynumb"),
        "literature": _text(reporter, "literaturereference"),
    }


def _drug(drug: _Object) -> _Object:
    return {
        "role": _text(drug, "drugcharacterization"),
        "product": _text(drug, "medicinalproduct"),
        "substance": _text(drug.get("activesubstance"), "activesubstancename")
        or _text(drug, "generic_name"),
        "indication": _text(drug, "drugindication"),
        "dechallenge": _DECHALLENGES.get(_text(drug, "drugadditional") or ""),
        "rechallenge": _RECHALLENGES.get(_text(drug, "drugrecurreadministration") or ""),
        "started": _text(drug, "drugstartdate"),
        "ended": _text(drug, "drugenddate"),
        "route": _ROUTES.get(route := _text(drug, "drugadministrationroute") or "", route or None),
        "dose": _text(drug, "drugdosagetext"),
        "dose_amount": _text(drug, "drugstructuredosagenumb"),
        "dose_unit": _DOSE_UNITS.get(_text(drug, "drugstructuredosageunit") or ""),
    }


def _text(item: _Object | None, key: str) -> str | None:
    value = (item or {}).get(key)
    if not isinstance(value, str | float):
        return None
    return str(value).encode(errors="replace").decode().strip() or None
