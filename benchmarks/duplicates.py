"""How many duplicates are found, how many patients are merged by mistake, and what it costs.

    python -m benchmarks.duplicates [--reports 275000] [--quarters 4] [--store STORE]

`--store` measures a store of generated quarters instead of writing some. The peer is the usual
rule: equal age, sex, event date, country, drugs and reactions.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.faers_patients import ALIKE_DRUG
from benchmarks.faers_quarter import patient_of, write_quarter
from benchmarks.planted_duplicates import IDENTIFIERS, Tables, with_duplicates
from benchmarks.public_data import DATA
from causalstory.concepts.names import name_key
from causalstory.records.duplicates import find_duplicates
from causalstory.records.reading import read_records

DETAIL = ["age or date, 4+ terms", "age or date, 2-3 terms", "neither, 8+ terms", "neither, fewer"]


class Unnumbered:
    def __init__(self, reports):
        self.reports, self.index = reports, reports.index

    def __len__(self):
        return len(self.reports)

    def column(self, name):
        is_hidden = name in IDENTIFIERS
        return pd.Series(np.nan, range(len(self))) if is_hidden else self.reports.column(name)


def equal_fields(reports):
    fields = {name: reports.column(name) for name in ("age_years", "sex", "event_date", "country")}
    for kind in ("ingredient", "reaction"):
        lists = reports.index(kind).by_row
        sums = np.r_[np.uint64(0), np.cumsum(pd.util.hash_array(np.asarray(lists.items)))]
        fields[kind] = np.diff(sums[lists.starts])
    keys = pd.util.hash_pandas_object(pd.DataFrame(fields), index=False).to_numpy()
    row = pd.Series(np.arange(len(reports)))
    return pd.DataFrame({"row": row, "kept_row": row.groupby(keys).transform("min")}).query(
        "row != kept_row"
    )


def detail(reports):
    n_terms = sum(np.diff(reports.index(kind).by_row.starts) for kind in ("ingredient", "reaction"))
    is_personal = np.any(
        [reports.column(name).notna() for name in ("age_years", "event_date", "event_period")], 0
    )
    return np.where(is_personal, n_terms < 4, 2 + (n_terms < 8))


def measure(name, find, reports, patient, truth_is_whole=True):
    """A duplicate is found if it ends up with its patient's first report, whose detail counts."""
    cpu = time.process_time()
    found = find(reports)
    cpu = time.process_time() - cpu
    rows = np.arange(len(reports))
    kept = rows.copy()
    kept[found["row"]] = found["kept_row"]
    first = pd.Series(rows).groupby(patient).transform("min").to_numpy()
    copies = np.flatnonzero(first != rows)
    is_found, level = kept[copies] == kept[first[copies]], detail(reports)[first[copies]]
    shares = [f"{is_found[level == n].mean():.0%} of {(level == n).sum():,}" for n in range(4)]
    is_wrong = patient[kept] != patient
    alike = reports.index("ingredient").rows([name_key(ALIKE_DRUG)])
    wrong = [f"{x.mean():.3%}" if truth_is_whole else "" for x in (is_wrong, is_wrong[alike])]
    cells = [name, f"{len(reports):,}", f"{is_found.mean():.0%}", *shares, *wrong, f"{cpu:.2f}"]
    print(f"| {' | '.join(cells)} |", flush=True)


def false_matches(reports):
    """Merges of real reports whose ages show them to be two patients, as shares of those with one.

    Half of the ages are shifted by four years, so a match between the halves is false, and so is
    about one more within them. Then all ages are hidden.
    """
    age = reports.column("age_years").to_numpy()
    is_shifted = np.random.default_rng(0).random(len(age)) < 0.5
    for name, shown, times in (("shifted", age + 4 * is_shifted, 2), ("hidden", np.nan, 1)):
        found = find_duplicates(Tables(reports.people.assign(age_years=shown), reports.terms))
        n_false = times * (abs(age[found["row"]] - age[found["kept_row"]]) > 1.5).sum()
        print(f"Ages {name}: {n_false} false merges, {n_false / np.isfinite(age).sum():.3%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reports", type=int, default=275_000)
    parser.add_argument("--quarters", type=int, default=4)
    parser.add_argument("--store", type=Path)
    options = parser.parse_args()
    real = {
        name: Tables.of(read_records(DATA / "safety" / name, keep_duplicates=True))
        for name in ("faers_pooled", "faers_raw_samples/2025q4")
    }
    false_matches(real["faers_pooled"])
    headings = ["Data", "Reports", "Found", *DETAIL, "Wrongly merged", ALIKE_DRUG, "CPU s"]
    print(f"| {' | '.join(headings)} |\n" + "|---" * len(headings) + "|")
    for (name, reports), share in zip(real.items(), (0.03, 0.1), strict=True):
        removed = find_duplicates(reports)["row"]
        distinct = reports.take(np.setdiff1d(np.arange(len(reports)), removed))
        planted = with_duplicates(distinct, share, seed=0)
        measure(f"{name}, less its own {len(removed)}", find_duplicates, *planted, False)
        measure("the same, by equal fields", equal_fields, *planted, False)

    with tempfile.TemporaryDirectory() as folder:
        quarters = pd.period_range(end="2026Q2", periods=options.quarters, freq="Q")
        sources = options.store or [
            write_quarter(folder, when.year, when.quarter, options.reports, 0) for when in quarters
        ]
        reports = read_records(sources, keep_duplicates=True)
        patient = patient_of(reports.column("case_id"))
        detail(reports), reports.index("indication")  # Indexing is not what is timed.
        measure("generated", find_duplicates, reports, patient)
        measure("without numbers or references", find_duplicates, Unnumbered(reports), patient)
        measure("by equal fields", equal_fields, reports, patient)


if __name__ == "__main__":
    main()
