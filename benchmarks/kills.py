"""Kill every writer before each call that changes the disk, and look at what is left.

    python -m benchmarks.kills [--only WORD ...]

Each writer saves a new result over an old one, from inside that folder and beside a user's own
file and subfolder, in a forked process. Every other kill takes the process's watcher too, as a
power cut would. The folder must then read as wholly old or wholly new. No temporary file may be
left once the watcher has ended or, if it was killed, once the writer has run again.
"""

import argparse
import os
import select
import shutil
import signal
import sys
import tempfile
import zipfile
from collections import Counter
from contextlib import closing
from itertools import chain, count
from pathlib import Path

from causalstory.files import scratch, watcher

CHANGES = {"os.mkdir", "os.rename", "os.remove", "os.rmdir", "os.link", "os.symlink"}
STRIDES = {"prepare": 13}  # It makes over 400 such calls.
OWN = {"notes.txt": b"mine", "drafts/report.html": b"mine too"}


def files_of(folder):
    """What a reader finds under each name."""
    found = (file for file in folder.rglob("*") if file.is_file())
    names = {file.relative_to(folder).as_posix(): file for file in found}
    return {name: file.read_bytes() for name, file in names.items() if not name.startswith(".")}


def litter(*folders):
    return [
        path
        for folder in folders
        for path in folder.rglob("*")
        if path.is_symlink() or path.name.startswith((watcher.PREFIX, ".causalstory-swap"))
    ]


def killed(write, folder, temporary, at_call, *, with_watcher=False):
    """Run `write` until that call. Returns whether it got so far, once its watcher has ended."""
    ended, alive = os.pipe()
    if not (pid := os.fork()):
        try:
            os.chdir(folder)
            tempfile.tempdir = str(temporary)
            scratch._sweep_temporary_folder.cache_clear()
            watcher.watched_prefix(temporary)
            os.write(alive, str(watcher._watcher._process.pid).encode())
            calls = count(1)

            def kill(event, arguments):
                writes = event == "open" and (arguments[2] or 0) & (os.O_WRONLY | os.O_RDWR)
                if (writes or event in CHANGES) and next(calls) == at_call:
                    if with_watcher:
                        watcher._watcher._process.kill()
                    os.kill(os.getpid(), signal.SIGKILL)

            sys.addaudithook(kill)
            write(Path())
            os._exit(0)
        except BaseException:
            sys.excepthook(*sys.exc_info())
        finally:
            os._exit(1)
    os.close(alive)
    watcher_pid = int(os.read(ended, 20))
    os.close(ended)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    _wait_for(watcher_pid)
    if status > 0:
        raise RuntimeError("The writer failed.")
    return status == -signal.SIGKILL


def _wait_for(pid):
    try:
        process = os.pidfd_open(pid)
    except ProcessLookupError:
        return
    select.select([process], [], [])
    os.close(process)


def trials(write_old, write_new, read, root, calls=None):
    """Count the outcomes of a kill at each of these calls, or at every one."""
    template, folder, temporary = root / "template", root / "out", root / "temporary"
    (template / "drafts").mkdir(parents=True)
    temporary.mkdir()
    killed(write_old, template, temporary, at_call=0)
    for name, content in OWN.items():
        (template / name).write_bytes(content)

    def start_again():
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(template, folder)

    start_again()
    killed(write_new, folder, temporary, at_call=0)
    old, new = read(template), read(folder)
    if old == new:
        raise RuntimeError("The two results must differ.")
    outcomes = Counter()
    for call in calls or count(1):
        start_again()
        with_watcher = call % 2 == 0
        if not killed(write_new, folder, temporary, call, with_watcher=with_watcher):
            break
        found = read(folder)
        outcomes["old" if found == old else "new" if found == new else "mixed or lost"] += 1
        if with_watcher:
            for home in litter(folder, temporary):  # One with no files yet is kept for a minute.
                if home.is_dir() and not (home.is_symlink() or (home / "files").exists()):
                    os.utime(home, (0, 0))
            killed(write_new, folder, temporary, at_call=0)
            outcomes["mixed or lost"] += read(folder) != new
        outcomes["left behind"] += bool(litter(folder, temporary))
        outcomes["mixed or lost"] += not OWN.items() <= files_of(folder).items()
    return outcomes


def writers():
    """For each: how to write the old result, how to write the new one, and how to read either."""
    import numpy as np
    import pandas as pd

    import causalstory as cs
    from causalstory.cbr.evaluation import evaluate
    from causalstory.progression.knees import simulate_knees
    from causalstory.study.demo import EVENT, simulated_reports

    inputs = scratch.Scratch()
    rng = np.random.default_rng(0)
    reports, starter = simulated_reports(), cs.KnowledgeGraph.starter()
    numbers = [
        pd.DataFrame(rng.normal(size=(99, n)).cumsum(axis=1)).add_prefix("v") for n in (3, 4)
    ]
    cases = [table.head(12).assign(y=list("ab") * 6) for table in numbers]
    visits = pd.DataFrame({"id": np.repeat(range(60), 4), "t": np.tile(range(4), 60)})
    grades = [rng.poisson(0.4, (60, 4)).cumsum(axis=1).clip(max=2).ravel() for _ in range(2)]
    markov = [
        cs.progression.MarkovModel("id", "t", "g").fit_report(visits.assign(g=g)) for g in grades
    ]
    texts, claims = [], []
    for drug in ("warfarin", "aspirin"):
        texts.append(inputs.path / f"{drug}.txt")
        texts[-1].write_text(f"{drug} causes nausea.")
        claims.append(inputs.path / f"{drug}.csv")
        claims[-1].write_text(f"subject,predicate,object\n{drug},causes,nausea\n")
    graphs = [cs.KnowledgeGraph().load(table) for table in claims]
    assessed = [cs.assess(reports, drug, EVENT) for drug in ("carvedilol", "vancomycin")]
    screened = [cs.screen(reports, drug=drug, event=EVENT) for drug in ("carvedilol", "vancomycin")]
    found = [cs.discover(table) for table in numbers]
    bases = [cs.CaseBase.build(table, target="y") for table in cases]
    results = {
        "assess": assessed,
        "screen": screened,
        "discover": found,
        "assess, then screen": (assessed[0], screened[0]),
        "progression markov": markov,
        "progression knees": [simulate_knees(20, seed) for seed in (0, 1)],
        "simulate": [cs.simulate(seed, n_reports=2000) for seed in (0, 1)],
        "kg story": [cs.explore(starter, drug, EVENT) for drug in ("carvedilol", "vancomycin")],
        "kg extract": [cs.extract_claims(text, knowledge=starter) for text in texts],
        "cases explain": [base.explain(table) for base, table in zip(bases, cases, strict=True)],
        "cases evaluate": [evaluate(table, target="y", folds=2) for table in cases],
        "graph.save": [each.graph for each in found],
        "network.save": [each.network for each in assessed],
    }
    for name, pair in results.items():
        yield name, *(_prepared(result) for result in pair), files_of
    yield "cases export", *(base.export_xml for base in bases), files_of
    for name, file, saves in (
        ("model.save", "model.json", [result.model.save for result in markov]),
        ("kg export", "all.ttl", [graph.export for graph in graphs]),
        ("cases export .ttl", "cases.ttl", [base.export_rdf for base in bases]),
    ):
        yield name, *(lambda to, f=file, save=save: save(to / f) for save in saves), files_of
    yield from _stores(claims, bases)


def _prepared(result):
    """The result's `save`, with the drawing of its files done once and not in every trial."""
    from causalstory.files.writing import write_folder

    with scratch.Scratch() as folder:
        files = files_of(result.save(folder))
    return lambda folder: write_folder(folder, files)


def _stores(claims, bases):
    import causalstory as cs
    from causalstory.kg.importers import read_sources
    from causalstory.kg.store import Store

    first, second = (read_sources([table]) for table in claims)

    def read_store(folder):
        return [(each.info.name, len(each.evidence)) for each in Store(folder / "store").read()]

    def load(sources):
        return lambda folder: Store(folder / "store").add(sources)

    def remove(folder):
        if len((store := Store(folder / "store")).sources()) > 1:
            store.remove(second[0].info.name)
        else:
            store.add([])

    def read_base(folder):
        with closing(cs.CaseBase.open(folder / "cases.db")) as base:
            base.verify()
            return len(base), sorted(base.case("1").problem)

    yield "kg load", load(first), load(second), read_store
    yield "kg remove", load([*first, *second]), remove, read_store
    yield "cases build", *(lambda to, b=b: b.save(to / "cases.db") for b in bases), read_base


def record_writers():
    """Those that copy patients' records: to a store, from an archive, and into a case base."""
    import pandas as pd

    import causalstory as cs

    inputs = scratch.Scratch()
    archives = [inputs.path / f"{n}.zip" for n in (1, 2)]
    for n, path in enumerate(archives):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("drugs.csv", f"report_id,ingredient\n{n}1,aspirin\n{n}2,warfarin\n")
            archive.writestr("reactions.csv", f"report_id,reaction\n{n}1,rash\n{n}2,melaena\n")
    cs.prepare(archives[0], out=inputs.path / "warm")  # So that no trial imports or compiles.
    prepares = (lambda to, path=path: cs.prepare(path, out=to / "store") for path in archives)
    yield "prepare", *prepares, lambda folder: len(cs.read_records(folder / "store"))

    base = cs.CaseBase.build(pd.DataFrame({"x": range(6), "y": list("ab") * 3}), target="y")

    def revise(folder):
        with cs.CaseBase.open(folder / "cases.db") as saved:
            saved.revise("1", solution="b")

    def solutions(folder):
        with cs.CaseBase.open(folder / "cases.db") as saved:
            saved.verify()
            return saved.solutions

    yield "cases revise", lambda to: base.save(to / "cases.db"), revise, solutions


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], metavar="WORD")
    words = parser.parse_args().only
    columns, total = ("old", "new", "mixed or lost", "left behind"), Counter()
    print("| Writer | Old | New | Mixed or lost | Left behind |\n|---|--:|--:|--:|--:|")
    for name, *steps in chain(record_writers(), writers()):
        if any(word in name for word in words):
            with tempfile.TemporaryDirectory() as root:
                outcomes = trials(*steps, Path(root), count(1, STRIDES.get(name, 1)))
            print(f"| {name} | {' | '.join(str(outcomes[c]) for c in columns)} |", flush=True)
            total += outcomes
    print(f"| All | {' | '.join(str(total[column]) for column in columns)} |")
    raise SystemExit(total["mixed or lost"] + total["left behind"] > 0)


if __name__ == "__main__":
    main()
