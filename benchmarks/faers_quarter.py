"""Generate FAERS quarters of a real size, and measure reading them beside plain pandas.

    python -m benchmarks.faers_quarter [--reports 400000] [--quarters 10] [--write FOLDER]

`faers_patients` invents the patients. Of a quarter's reports, 12% follow up a case of the quarter
before, and 3% are duplicates: a patient of this quarter or the last under another case number.
`patient_of` tells from a case number who the patient is.
"""

import argparse
import resource
import tempfile
import time
import zipfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks import faers_patients as invented
from benchmarks.faers_patients import EVENT, RISK_BY_DRUG, RISK_BY_INDICATION, Patients
from causalstory.records.reading import read_records

__all__ = ["EVENT", "RISK_BY_DRUG", "RISK_BY_INDICATION", "patient_of", "write_quarter"]

FOLLOW_UP_SHARE, DELETED_SHARE, DUPLICATE_SHARE = 0.12, 0.005, 0.03
_COPY = 10**9

_HEADINGS = {
    "DEMO": "primaryid$caseid$caseversion$i_f_code$event_dt$mfr_dt$init_fda_dt$fda_dt$rept_cod"
    "$auth_num$mfr_num$mfr_sndr$lit_ref$age$age_cod$age_grp$sex$e_sub$wt$wt_cod$rept_dt$to_mfr"
    "$occp_cod$reporter_country$occr_country",
    "DRUG": "primaryid$caseid$drug_seq$role_cod$drugname$prod_ai$val_vbm$route$dose_vbm"
    "$cum_dose_chr$cum_dose_unit$dechal$rechal$lot_num$exp_dt$nda_num$dose_amt$dose_unit"
    "$dose_form$dose_freq",
    "INDI": "primaryid$caseid$indi_drug_seq$indi_pt",
    "THER": "primaryid$caseid$dsg_drug_seq$start_dt$end_dt$dur$dur_cod",
    "REAC": "primaryid$caseid$pt$drug_rec_act",
    "OUTC": "primaryid$caseid$outc_cod",
}

Columns = dict[str, pa.Array | np.ndarray | str]


def write_quarter(folder: Path | str, year: int, quarter: int, n_reports: int, seed: int) -> Path:
    """Write one quarter's zip. Quarters of the same size and seed refer to each other."""
    rng = np.random.default_rng([seed, year, quarter])
    patients, deleted = quarter_reports(rng, pd.Period(f"{year}Q{quarter}"), n_reports, seed)
    people, reactions = patients.people, patients.reactions
    case, version = people["case"].to_numpy(), people["version"].to_numpy()
    ids = {"primaryid": case * 10 + version, "caseid": case, "caseversion": version}
    serious = np.flatnonzero(rng.random(n_reports) < 0.7)
    outcomes = _pick(rng, len(serious), {"OT": 55, "HO": 28, "DE": 11, "LT": 4, "DS": 2})
    tables = {
        "DEMO": (np.arange(n_reports), _demographics(rng, people)),
        **_drug_tables(rng, patients.drugs),
        "REAC": (reactions["report"], {"pt": _named(invented.REACTIONS, reactions["term"])}),
        "OUTC": (serious, {"outc_cod": outcomes}),
    }
    label = f"{year % 100:02}Q{quarter}"
    path = Path(folder, f"faers_ascii_{year}q{quarter}.zip")
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:

        def write(name: str, content: bytes) -> None:  # Undated, so that the bytes never vary.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)

        for kind, (rows, columns) in tables.items():
            keys = {name: column[rows] for name, column in ids.items()}
            write(f"ASCII/{kind}{label}.txt", _text(kind, keys | columns))
        write(f"Deleted/DELETE{label}.txt", "\n".join([" ", *map(str, deleted), ""]).encode())
    return path


def patient_of(case_ids: pd.Series) -> np.ndarray:
    """The truth: the case number under which each case's patient was first reported."""
    return case_ids.astype("int64").to_numpy() % _COPY


def quarter_reports(
    rng: np.random.Generator, quarter: pd.Period, n: int, seed: int
) -> tuple[Patients, np.ndarray]:
    """A quarter's reports, and the case numbers that it deletes."""
    n_follow_ups, n_deleted, n_copies = (
        int(share * n) for share in (FOLLOW_UP_SHARE, DELETED_SHARE, DUPLICATE_SHARE)
    )
    n_new = n - n_follow_ups - n_copies
    last, new = (invented.new_patients(when, n_new, seed) for when in (quarter - 1, quarter))
    revised = rng.choice(n_new, n_follow_ups + n_deleted, replace=False)
    parts = [invented.followed_up(rng, last.take(revised[:n_follow_ups]), quarter), new]
    for lag, (source, size) in enumerate([(new, n_copies - n_copies // 3), (last, n_copies // 3)]):
        # Drawn from a few, so that some patients are reported three times or more.
        rows = rng.choice(rng.choice(n_new, 2 * size, replace=False), size)
        copies = invented.sent_again(rng, source.take(rows), quarter)
        copy = 1 + lag + 2 * copies.people.groupby("case").cumcount()
        copies.people["case"] += _COPY * copy
        parts.append(copies)
    return Patients.joined(*parts), last.people["case"].to_numpy()[revised[n_follow_ups:]]


def _pick(rng: np.random.Generator, size: int, weights: Mapping[str, float]) -> pa.Array:
    shares = np.array(list(weights.values()))
    return pa.array(list(weights)).take(rng.choice(len(shares), size, p=shares / shares.sum()))


def _blank(rng: np.random.Generator, values: pa.Array, share: float) -> pa.Array:
    return pc.if_else(rng.random(len(values)) < share, "", values.cast(pa.string()))


def _named(names: Sequence[str] | pa.Array, numbers: pd.Series | np.ndarray) -> pa.Array:
    return pa.array(names).take(pa.array(np.asarray(numbers), mask=np.asarray(numbers < 0)))


def _written(numbers: pd.Series) -> pa.Array:
    return pa.array(numbers.to_numpy(), mask=numbers.to_numpy() < 0).cast(pa.string())


def _joined(*parts: pa.Array | str) -> pa.Array:
    """Null where any part is."""
    return pc.binary_join_element_wise(*parts, "")


def _dates(days: pd.Series, digits: np.ndarray | int = 8) -> pa.Array:
    calendar = _calendar()
    shortened = len(calendar) // 3 * ((8 - digits) // 2)
    return _named(calendar, np.where(days < 0, -1, days + shortened))


@cache
def _calendar() -> pa.Array:
    days = pd.date_range("1970-01-01", "2069-12-31").strftime("%Y%m%d").tolist()
    return pa.array([day[:digits] for digits in (8, 6, 4) for day in days])


def _demographics(rng: np.random.Generator, people: pd.DataFrame) -> Columns:
    n = len(people)
    country = _named([*invented.COUNTRIES], people["country"])
    makers = [invented.word(number, " pharma").upper() for number in range(invented.N_MAKERS)]
    maker = _named(makers, people["maker"])
    number = _joined(country, "-", maker, "-", _written(people["maker_number"]))
    # A few senders write a placeholder, or count their reports from 1.
    careless = pc.if_else(rng.random(n) < 0.5, "UNK", _written(pd.Series(rng.integers(1, 500, n))))
    title = _pick(rng, n, {"Invented case series. ": 3, "INVENTED CASE SERIES.. ": 1})
    return {
        **dict.fromkeys(["mfr_dt", "fda_dt", "rept_dt"], _dates(people["received"])),
        **dict.fromkeys(["reporter_country", "occr_country"], country),
        "i_f_code": _named(["I", "F"], people["version"] - 1),
        "init_fda_dt": _dates(people["first_received"]),
        "event_dt": _dates(people["onset"], people["onset_digits"].to_numpy()),
        "rept_cod": _pick(rng, n, {"EXP": 55, "PER": 40, "DIR": 5}),
        "auth_num": _joined(country, "-AGENCY-", _written(people["authority_number"])),
        "mfr_num": pc.if_else(rng.random(n) < 0.005, careless, number),
        "mfr_sndr": maker,
        "lit_ref": _joined(title, "Simulated Reports of Reactions; ", _written(people["paper"])),
        "age": _written(people["age"]),
        "age_cod": pc.if_else(people["age"].to_numpy() < 0, "", "YR"),
        "sex": _named(["M", "F"], people["sex"]),
        "wt": _written(people["weight"]),
        "wt_cod": pc.if_else(people["weight"].to_numpy() < 0, "", "KG"),
        "occp_cod": _pick(rng, n, {"CN": 45, "MD": 25, "HP": 22, "PH": 8}),
    }


def _drug_tables(
    rng: np.random.Generator, drugs: pd.DataFrame
) -> dict[str, tuple[np.ndarray, Columns]]:
    report, ingredient = drugs["report"].to_numpy(), drugs["ingredient"].to_numpy()
    size, seq, names = len(report), 1 + invented.places(report), invented.INGREDIENTS
    substances = [
        f"{name}{('', '', ' hydrochloride')[n % 3]}".upper()
        + (f"\\{names[n - invented.N_CLUSTERS].upper()}" if n > 1000 and n % 7 == 0 else "")
        for n, name in enumerate(names)
    ]
    spellings = ("{generic}", "{brand}", "{brand} 20 MG TABLETS", "{brand} ({generic})")
    products = [
        spelling.format(generic=name, brand=invented.word(n, "x")).upper()
        for spelling in spellings
        for n, name in enumerate(names)
    ]
    spelt = invented.draw(rng, invented.zipf(len(spellings)), size)
    drug = {
        "drug_seq": seq,
        "role_cod": pc.if_else(seq == 1, "PS", _pick(rng, size, {"SS": 45, "C": 54, "I": 1})),
        "drugname": pa.array(products).take(ingredient + len(names) * spelt),
        "prod_ai": _blank(rng, pa.array(substances).take(ingredient), 0.02),
        "route": _pick(rng, size, {"Oral": 3, "Unknown": 3, "Subcutaneous": 1, "": 3}),
        "dose_vbm": _pick(rng, size, {"UNK": 2, "20 MILLIGRAM, QD (ONCE A DAY)": 4, "": 4}),
        "dechal": _pick(rng, size, {"Y": 10, "N": 3, "U": 30, "D": 12, "": 45}),
        "rechal": _pick(rng, size, {"Y": 0.3, "N": 0.7, "U": 15, "": 84}),
        "lot_num": _blank(rng, pa.array(rng.integers(10**6, size=size)), 0.8),
        "dose_form": _pick(rng, size, {"Tablet": 2, "Solution for injection": 1, "": 5}),
    }
    indicated = np.flatnonzero((drugs["indication"] >= 0) | (rng.random(size) < 0.35))
    reasons = _named(invented.INDICATIONS, drugs["indication"].iloc[indicated])
    indi = {
        "indi_drug_seq": seq[indicated],
        "indi_pt": reasons.fill_null("Product used for unknown indication"),
    }
    dated = np.flatnonzero(drugs["start"] >= 0)
    digits = rng.choice([8, 8, 8, 6, 4], len(dated))
    therapy = {
        "dsg_drug_seq": seq[dated],
        "start_dt": _dates(drugs["start"].iloc[dated], digits),
        "end_dt": _dates(drugs["end"].iloc[dated], digits),
    }
    return {
        "DRUG": (report, drug),
        "INDI": (report[indicated], indi),
        "THER": (report[dated], therapy),
    }


def _text(kind: str, columns: Columns) -> bytes:
    cells = (columns.get(name, "") for name in _HEADINGS[kind].split("$"))
    texts = (cell if isinstance(cell, str) else pc.cast(cell, pa.string()) for cell in cells)
    lines = pc.binary_join_element_wise(*texts, "$", null_handling="replace")
    body = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\r\n")[0]
    return f"{_HEADINGS[kind]}\r\n".encode() + body.as_buffer().to_pybytes() + b"\r\n"


def _with_causalstory(paths: Sequence[Path]) -> int:
    return len(read_records(paths))


def _with_pandas(paths: Sequence[Path]) -> int:
    """The usual first step of a FAERS script: load the tables, and link or clean nothing."""
    tables = {}
    for path in paths:
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist()[: len(_HEADINGS)]:
                tables[name] = pd.read_csv(archive.open(name), sep="$", dtype=str, quoting=3)
    return sum(len(table) for name, table in tables.items() if "DEMO" in name)


def _measure(read: Callable[[Sequence[Path]], int], paths: Sequence[Path]) -> str:
    wall, cpu = time.perf_counter(), time.process_time()
    n_reports = read(paths)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
    return f"{len(paths)} | {n_reports:,} | {wall:.1f} | {cpu:.1f} | {peak:,.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description="Time and memory of reading FAERS quarters.")
    parser.add_argument("--reports", type=int, default=400_000)
    parser.add_argument("--quarters", type=int, default=10)
    parser.add_argument("--write", type=Path, help="only write the quarters, the last 2026 Q2")
    options = parser.parse_args()
    if options.write:
        for when in pd.period_range(end="2026Q2", periods=options.quarters, freq="Q"):
            write_quarter(options.write, when.year, when.quarter, options.reports, 0)
        return
    fresh_processes = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as folder, fresh_processes as pool:
        paths = [
            pool.submit(
                write_quarter, folder, 2022 + n // 4, 1 + n % 4, options.reports, 0
            ).result()
            for n in range(options.quarters)
        ]
        print("| Reader | Quarters | Reports | Wall s | CPU s | Peak MB |\n" + "|---" * 6 + "|")
        for name, read, some in (
            ("pandas.read_csv, tables only", _with_pandas, paths[:1]),
            ("read_records", _with_causalstory, paths[:1]),
            ("read_records", _with_causalstory, paths),
        ):
            print(f"| {name} | {pool.submit(_measure, read, some).result()} |", flush=True)


if __name__ == "__main__":
    main()
