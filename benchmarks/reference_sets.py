"""The screen against labelled pairs in the public data, beside the other methods.

    python -m benchmarks.reference_sets planted      planted events, by the knowledge used
    python -m benchmarks.reference_sets methods      the same, by method
    python -m benchmarks.reference_sets omop         the OMOP reference set on pooled FAERS samples

The data are read from $CAUSALSTORY_DATA.
"""

import argparse
import time
from functools import partial

import pandas as pd

import causalstory as cs
from benchmarks.public_data import DATA
from causalstory.study.comparison.opening import study_of_reports
from causalstory.study.evaluation.ablation import ablated
from causalstory.study.evaluation.measuring import evaluate


def with_less_knowledge(study, pairs, variant):
    rows = []
    for event, drugs in pairs.groupby("event")["drug"]:
        model = study.model(study.population.outcome(event), [*drugs], partial(ablated, variant))
        for drug, found in zip(drugs, model.compare([*drugs]), strict=True):
            rows.append((drug, event, found.judgement.verdict, found.adjusted.estimate.lower))
    return pd.DataFrame(rows, columns=["drug", "event", "verdict", "score"])


def read_planted(safety):
    folder = safety / "planted"
    # The set resamples real reports, so its copies are meant.
    reports = cs.read_records(folder, keep_duplicates=True)
    pairs = pd.read_csv(folder / "pairs.csv")
    knowledge = cs.KnowledgeGraph.starter().load(folder / "knowledge.csv")
    return reports, pairs, knowledge


def methods(safety):
    reports, pairs, knowledge = read_planted(safety)
    show(cs.screen(reports, pairs, knowledge=knowledge, compare_methods=True).evaluation)


def planted(safety):
    reports, pairs, knowledge = read_planted(safety)
    found = cs.screen(reports, pairs, knowledge=knowledge)
    print(found.evaluation.sentence())
    study = study_of_reports(reports, knowledge, cs.StudySpec())
    variants = {"all": found.signals.drop(columns="label")}
    for variant in ("no_knowledge", "only_confounders", "only_exclusions"):
        variants[variant] = with_less_knowledge(study, pairs, variant)
    for name, signals in variants.items():
        rows = signals.merge(pairs)
        flagged = (rows["verdict"] == "signal").groupby(rows["kind"]).agg(["sum", "size"])
        counts = ", ".join(f"{kind} {n} of {size}" for kind, n, size in flagged.itertuples())
        print(f"{name}: AUROC {evaluate(rows).mean.at['score', 'auroc']:.3f}; signals: {counts}")


def omop(safety):
    sets = safety / "reference_sets"
    found = cs.screen(
        safety / "faers_pooled",
        sets / "omop_pairs.csv",
        events=sets / "omop_events.csv",
        min_exposed=25,
        compare_methods=True,
    )
    show(found.evaluation)
    print(found.evaluation.events.to_string())
    print(found.evaluation.by_event["auroc"].unstack("event").round(2).to_string())
    print("Every pair:", evaluate(found.signals).sentence())


def show(evaluation):
    print(evaluation.sentence())
    figures = evaluation.mean.filter(regex="^auroc|^average_precision$")
    print(figures.round(3).to_string(), flush=True)


def main():
    parts = {"planted": planted, "methods": methods, "omop": omop}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part](DATA / "safety")
    print(f"{time.process_time():.0f} CPU s")


if __name__ == "__main__":
    main()
