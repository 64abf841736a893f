"""`causalstory progression comorbidity`, `forecast` and `causes`, and the cohort to try them on."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from causalstory.cli.console import say
from causalstory.cli.options import Knowledge, NoStarter, Out, Seed, names, open_knowledge
from causalstory.cli.progression_options import (
    Columns,
    Folds,
    LongTable,
    Predictors,
    Subject,
    Time,
    columns,
    finish,
)

app = typer.Typer()

Background = Annotated[Columns, columns("Columns to add that are known at the first visit.")]


@app.command()
def comorbidity(
    table: LongTable,
    subject: Subject,
    time: Time,
    out: Out,
    codes: Annotated[
        list[str] | None,
        typer.Option(
            "--codes", "--code", metavar="COL,...", help="By default, headings like code or diag_1."
        ),
    ] = None,
    descriptions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of code and description.")
    ] = None,
    anchor: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[=CODE,...]",
            help="A comorbidity and codes that only it causes. A name alone asks the knowledge.",
        ),
    ] = None,
    stages: Annotated[int, typer.Option(help="How many stages.")] = 4,
    comorbidities: Annotated[
        int | None, typer.Option(help="By default one for each anchor, or up to ten.")
    ] = None,
    window: Annotated[
        float | None,
        typer.Option(help="Days, for dates (90); else in the time's unit (the median gap)."),
    ] = None,
    min_subjects: Annotated[int, typer.Option(help="Leave out codes with fewer subjects.")] = 5,
    sweeps: Annotated[int, typer.Option(help="Gibbs sweeps in each fit.")] = 200,
    show: Annotated[
        str | None, typer.Option(metavar="SUBJECT", help="Whose course to draw.")
    ] = None,
    knowledge: Knowledge = None,
    no_starter: NoStarter = False,
    folds: Folds = 5,
    seed: Seed = 0,
) -> None:
    """Stages and comorbidities from diagnosis codes."""
    from causalstory.progression.reports.comorbidity import ComorbidityModel

    anchors: dict[str, list[str]] = {}
    for name, _, given in (text.partition("=") for text in anchor or ()):
        anchors.setdefault(name.strip(), []).extend(names([given]))
    model = ComorbidityModel(
        subject,
        time,
        names(codes),
        stages=stages,
        comorbidities=comorbidities,
        anchors=anchors,
        window=window,
        min_subjects=min_subjects,
        sweeps=sweeps,
        random_state=seed,
    )
    graph = (
        open_knowledge(knowledge, no_starter) if knowledge or not all(anchors.values()) else None
    )
    finish(model.fit_report(table, descriptions, graph, folds, show), out)


@app.command()
def forecast(
    table: LongTable,
    subject: Subject,
    time: Time,
    grade: Annotated[
        str,
        typer.Option("--grade", "--outcome", "--state", metavar="COL", help="What to forecast."),
    ],
    out: Out,
    predictors: Predictors = None,
    background: Background = None,
    history: Annotated[int, typer.Option(help="The most visits that a forecast looks at.")] = 4,
    screening: Annotated[
        float | None, typer.Option(metavar="P", help="Keep variables with a logistic p below P.")
    ] = None,
    enrich: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="A second cohort to learn from.")
    ] = None,
    match_on: Annotated[str, columns("What the second cohort is matched on.")] = "age,bmi",
    denoise: Annotated[
        str, typer.Option(help="For the second cohort: autoencoder, pca or none.")
    ] = "autoencoder",
    folds: Folds = 5,
    seed: Seed = 0,
) -> None:
    """The next visit's grade, by an attention-LSTM. Needs the 'forecast' extra."""
    from causalstory.progression.reports.forecast import ForecastModel

    model = ForecastModel(
        subject,
        time,
        grade,
        predictors=names(predictors),
        background=names(background),
        history=history,
        screening=screening,
        match_on=names([match_on]),
        denoise=denoise,
        random_state=seed,
    )
    finish(model.fit_report(table, enrich, folds), out)


@app.command()
def causes(
    table: LongTable,
    subject: Subject,
    time: Time,
    outcome: Annotated[
        str,
        typer.Option(
            "--outcome", "--grade", "--state", metavar="COL", help="The grade or measurement."
        ),
    ],
    out: Out,
    predictors: Predictors = None,
    background: Background = None,
    alpha: Annotated[float, typer.Option(help="The level of each test.")] = 0.01,
    depth: Annotated[int, typer.Option(help="The most variables that a test is given.")] = 4,
    bootstraps: Annotated[int, typer.Option(help="Resamples of the subjects.")] = 50,
    cases: Annotated[
        Path | None,
        typer.Option(metavar="BASE", help="Also write a case base for 'cases explain'."),
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="The case base asks if the outcome will exceed this.")
    ] = None,
    knowledge: Knowledge = None,
    no_starter: NoStarter = False,
    folds: Folds = 5,
    seed: Seed = 0,
) -> None:
    """What causes the outcome to change, and what only predicts it."""
    from causalstory.progression.reports.causes import CausesModel

    model = CausesModel(
        subject,
        time,
        outcome,
        predictors=names(predictors),
        background=names(background),
        alpha=alpha,
        depth=depth,
        bootstraps=bootstraps,
        random_state=seed,
    )
    result = model.fit_report(table, open_knowledge(knowledge, no_starter), folds)
    finish(result, out)
    if cases:
        with model.case_base(result.visits, threshold) as base:
            say(f"Case base: {base.save(cases)}")


@app.command()
def knees(
    out: Out,
    subjects: Annotated[int, typer.Option(help="How many people, with one knee each.")] = 1000,
    seed: Seed = 0,
) -> None:
    """Write a simulated knee-osteoarthritis cohort and its ontology, as a worked example."""
    from causalstory.progression.knees import simulate_knees

    cohort = simulate_knees(subjects, seed)
    cohort.save(out)
    command = [
        *("causalstory", "progression", "causes", out / "simulated_knees.csv"),
        *("--subject", "subject", "--time", "year", "--outcome", "grade"),
        *("--background", ",".join(cohort.background)),
        *("--knowledge", out / "simulated_knees.ttl", "--out", out / "causes"),
    ]
    say(f"Simulated {len(cohort.visits):,} visits of {subjects:,} knees. No row is a real person.")
    say(f"Try: {shlex.join(map(str, command))}")
