"""Questions to a prepared store, and screens, each beside a peer in the same run.

    python -m benchmarks.questions assess STORE    the command, and Python once loaded
    python -m benchmarks.questions crude STORE     the crude columns of every pair
    python -m benchmarks.questions screen STORE    every pair, adjusted
    python -m benchmarks.questions event STORE     one event, beside scikit-learn
    python -m benchmarks.questions sampling STORE  sampled estimates against exact ones
    python -m benchmarks.questions pooled          the common events of the real sample

`benchmarks.prepare` makes a store. Its kept event models must be new for `assess` and `event`.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from scipy import sparse

import causalstory as cs
from benchmarks.cost import measure
from benchmarks.public_data import DATA

HEADER = "| Job | Wall s | CPU s | Peak MB |\n|---|---|---|---|"
RANKS = (2, 30, 300, 3000)


def by_rank(reports, column):
    index = reports.index(column)
    return list(index.counts(index.names))


def timed(run):
    wall, cpu = time.perf_counter(), time.process_time()
    result = run()
    return result, f"{time.perf_counter() - wall:.2f} | {time.process_time() - cpu:.2f} |"


def assess(store, out, offset):
    reports = cs.read_records(store)
    drugs, events = by_rank(reports, "ingredient"), by_rank(reports, "reaction")
    for rank in RANKS:
        for what, drug in (("new event", 20), ("another drug", 200), ("the commonest drug", 0)):
            pair = "--drug", drugs[drug], "--event", events[rank + offset]
            cost = measure("-m", "causalstory", "assess", store, *pair, "--out", out)
            print(
                f"| Command, event {rank + offset + 1:,} by reports, {what} | {cost} |", flush=True
            )
    for rank in RANKS:
        for what, drug in (("first drug", 21), ("another drug", 201)):
            _, cost = timed(
                lambda d=drug, r=rank: cs.assess(reports, drugs[d], events[r + offset]).explain()
            )
            print(f"| Python, event {rank + offset + 1:,}, {what} | {cost} |", flush=True)


def whole(store, out, *options, every=1, offset=0):
    """Memory is the sum over the workers too, less the store's mapped files, which all share."""
    command = [sys.executable, "-m", "causalstory", "screen", store, *options, "--out", out]
    if every > 1:
        events = by_rank(cs.read_records(store), "reaction")[offset::every]
        command += [word for name in events for word in ("--event", name)]
    started, peak, cpu = time.perf_counter(), 0, {}
    running = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while running.poll() is None:
        try:
            family = [running, *running.children(recursive=True)]
            peak = max(peak, sum((m := p.memory_info()).rss - m.shared for p in family))
            cpu |= {p.pid: sum(p.cpu_times()[:2]) for p in family}
        except psutil.NoSuchProcess:
            pass
        time.sleep(0.25)
    wall, result = time.perf_counter() - started, json.loads(Path(out, "result.json").read_text())
    job = f"{result['n_declared'] - result['n_unlisted']:,} pairs {' '.join(options)}"
    print(f"| {job} | {wall:,.0f} | {sum(cpu.values()):,.0f} | {peak / 2**20:,.0f} |")
    print({file.name: f"{file.stat().st_size / 2**20:,.1f} MB" for file in Path(out).glob("[!.]*")})


def one_event(store, offset):
    from sklearn.linear_model import LogisticRegression

    reports = cs.read_records(store)
    events, drug = by_rank(reports, "reaction"), by_rank(reports, "ingredient")[20]
    cs.screen(reports, event=events[offset + 50])  # Compiles, and looks up the drugs.
    parts = [reports.index(column).by_row for column in ("ingredient", "indication")]
    matrix = sparse.hstack(
        [sparse.csr_array((np.ones(len(p.items)), p.items, p.starts)) for p in parts]
    )
    matrix = sparse.csr_array(
        (matrix.data, *(a.astype(np.int32) for a in (matrix.indices, matrix.indptr)))
    )
    for rank in RANKS[:3]:
        event = events[rank + offset]
        _, fit = timed(lambda event=event: cs.screen(reports, [(drug, event)]))
        found, ours = timed(lambda event=event: cs.screen(reports, event=event))
        cases = np.zeros(len(reports), dtype=bool)
        cases[reports.index("reaction").rows(cs.KnowledgeGraph().terms(event))] = True
        lasso = LogisticRegression(l1_ratio=1, solver="liblinear")
        _, theirs = timed(lambda cases=cases, lasso=lasso: lasso.fit(matrix, cases))
        print(f"| The event's model and one drug, {cases.sum():,} cases | {fit} |")
        print(f"| Then all {len(found.signals):,} drugs with three cases | {ours} |")
        print(f"| scikit-learn's L1 logistic, {len(reports):,} rows | {theirs} |", flush=True)


def sampling(store):
    reports = cs.read_records(store)
    events = [by_rank(reports, "reaction")[rank] for rank in RANKS]
    sampled, exact = (
        cs.screen(reports, event=events, thresholds=limit).signals.set_index(["event", "drug"])
        for limit in ({}, {"sample_above": len(reports)})
    )
    sampled = sampled.loc[exact.index]
    found = pd.DataFrame(
        {
            "cases": pd.cut(exact["n_cases"], [2, 9, 99, 999, np.inf]),
            "miss": np.log(sampled["adjusted"] / exact["adjusted"]).abs(),
            "width": sampled["standard_error"] / exact["standard_error"],
            "covers": exact["adjusted"].between(
                sampled["adjusted_lower"], sampled["adjusted_upper"]
            ),
            "same_call": (sampled["verdict"] == "signal") == (exact["verdict"] == "signal"),
        }
    ).groupby("cases", observed=True)
    summary = {"miss": ["size", "median"], "width": "median", "covers": "mean", "same_call": "mean"}
    print(found.agg(summary).round(3))


def pooled(out):
    folder = DATA / "safety/faers_pooled"
    counts = cs.read_records(folder, keep_duplicates=True).reactions["reaction"].value_counts()
    events = [word for name in counts.index[counts >= 60] for word in ("--event", name)]
    cost = measure("-m", "causalstory", "screen", folder, *events, "--out", out)
    n_pairs = len(pd.read_csv(Path(out, "signals.csv")))
    print(f"| {len(events) // 2} events, {n_pairs:,} pairs | {cost} |")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("job", choices=["assess", "crude", "screen", "event", "sampling", "pooled"])
    parser.add_argument("store", nargs="?")
    parser.add_argument("--offset", type=int, default=0, help="Ask about other events.")
    parser.add_argument("--every", type=int, default=1, help="Screen each nth event by reports.")
    options = parser.parse_args()
    print(HEADER)
    with tempfile.TemporaryDirectory() as out:
        jobs = {
            "assess": lambda: assess(options.store, out, options.offset),
            "crude": lambda: whole(options.store, out, "--crude"),
            "screen": lambda: whole(options.store, out, every=options.every, offset=options.offset),
            "event": lambda: one_event(options.store, options.offset),
            "sampling": lambda: sampling(options.store),
            "pooled": lambda: pooled(out),
        }
        jobs[options.job]()


if __name__ == "__main__":
    main()
