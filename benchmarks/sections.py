"""What each section of an assessment costs, and the sampled graph beside that of all rows.

python -m benchmarks.sections costs STORE    CPU seconds, once the event is fitted
python -m benchmarks.sections graph STORE    for a store of a million reports or so
"""

import sys
import tempfile
import time
from unittest.mock import patch

import causalstory as cs
from causalstory.study.assessment import graph_rows

DRUG_RANKS = (300, 40, 0)


def pairs(reports):
    drugs, events = (reports.index(column) for column in ("ingredient", "reaction"))
    drugs, events = list(drugs.counts(drugs.names)), list(events.counts(events.names))
    return [(drugs[rank], events[1]) for rank in DRUG_RANKS]


def seconds(run, *arguments):
    started = time.process_time()
    run(*arguments)
    return f"{time.process_time() - started:.1f}"


def costs(reports, knowledge):
    print("| Exposed cases | Graph | Bootstraps and FCI | Cases | Wider | Files | One review |")
    with tempfile.TemporaryDirectory() as out:
        cs.assess(reports, *pairs(reports)[0], knowledge=knowledge).save(out)  # Loads the kernels.
        for pair in pairs(reports):
            result = cs.assess(reports, *pair, knowledge=knowledge)
            row = [seconds(getattr, result, s) for s in ("graph", "structure", "cases", "wider")]
            row.append(seconds(result.save, out))
            case = result.cases[0].report_id
            row.append(seconds(lambda c, p: cs.review_report(reports, c, *p), case, pair))
            print(f"| {result.counts.a:,} | {' | '.join(row)} |", flush=True)


def graph(reports, knowledge):
    print("| Rows | CPU s | The event's parents in the core: of all rows, found too, others |")
    for pair in pairs(reports):
        parents = {}
        for most in (len(reports), graph_rows.MOST_ROWS):
            with patch.object(graph_rows, "MOST_ROWS", most):
                result = cs.assess(reports, *pair, knowledge=knowledge)
                cost = seconds(getattr, result, "structure")
            found = set(result.graph.parents(result.event)) & set(result.structure.core)
            exact, sample = parents.setdefault("exact", found), result.structure.sampling
            n_rows = sample.n_rows if sample else len(reports)
            sizes = ", ".join(str(len(each)) for each in (exact, found & exact, found - exact))
            print(f"| {n_rows:,} | {cost} | {sizes} |")


if __name__ == "__main__":
    job, store = sys.argv[1:]
    {"costs": costs, "graph": graph}[job](cs.read_records(store), cs.KnowledgeGraph.starter())
