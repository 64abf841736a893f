"""`prepare` on generated quarters, one more quarter, and the first questions to the store.

python -m benchmarks.faers_quarter --write QUARTERS --reports 254000 --quarters 90
python -m benchmarks.prepare QUARTERS STORE
"""

import argparse
import time
from pathlib import Path

import numpy as np

import causalstory as cs
from benchmarks.cost import measure

PEER = """
import sys, zipfile, pandas as pd
with zipfile.ZipFile(sys.argv[1]) as quarter:
    for name in quarter.namelist():
        if name.lower().endswith(".txt") and "delete" not in name.lower():
            pd.read_csv(quarter.open(name), sep="$", dtype=str, quoting=3, encoding="latin-1")
"""


def timed(job, run):
    wall, cpu = time.perf_counter(), time.process_time()
    result = run()
    print(f"| {job} | {time.perf_counter() - wall:.3f} | {time.process_time() - cpu:.3f} | |")
    return result


def ask(store):
    read_records = cs.read_records
    reports = timed("Open the store and count it", lambda: (r := read_records(store), len(r))[0])
    timed("Open the index of ingredients", lambda: reports.index("ingredient"))
    timed("One column: age", lambda: reports.column("age_years"))
    terms = reports.index("reaction").keys[:1000]
    reports.given_for(())
    timed("Drugs given for each of 1,000 events", lambda: [reports.given_for([t]) for t in terms])
    rng = np.random.default_rng(0)
    for which in ("first", "again"):
        some = reports.take(rng.choice(len(reports), min(10_000, len(reports)), replace=False))
        frames = ("reports", "drugs", "reactions", "outcomes")
        timed(
            f"Frames of 10,000 scattered reports, {which}",
            lambda some=some, frames=frames: [getattr(some, frame) for frame in frames],
        )
    for folder in ("parts", "cache"):
        size = sum(file.stat().st_size for file in (store / folder).rglob("*"))
        print(f"{folder}: {size / 2**30:.1f} GB")
    print(f"{len(reports):,} reports of {len(reports.store):,} versions")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("quarters", type=Path)
    parser.add_argument("store", type=Path)
    options = parser.parse_args()
    *earlier, last = sorted(options.quarters.glob("*.zip"))
    print("| Job | Wall s | CPU s | Peak MB |\n|---|---|---|---|")
    print(f"| pandas, only reading 1 quarter | {measure('-c', PEER, last)} |", flush=True)
    for job, zips in ((f"{len(earlier)} quarters", earlier), ("one more", [last])):
        cost = measure("-m", "causalstory", "prepare", *zips, "--out", options.store)
        print(f"| Prepare {job} | {cost} |", flush=True)
    ask(options.store)


if __name__ == "__main__":
    main()
