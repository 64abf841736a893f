"""`causalstory progression markov` and `stages`."""

from typing import Annotated

import typer

from causalstory.cli.options import Out, Seed, names
from causalstory.cli.progression_options import (
    Columns,
    Folds,
    LongTable,
    MaxIter,
    Starts,
    Subject,
    Time,
    columns,
    finish,
)

app = typer.Typer()

_PATTERNS = "Moves such as '1-2,2-1,2-3', or a pattern: forward, onward, neighbours, any."

Covariates = Annotated[Columns, columns("Columns that act on the rates.")]
Share = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COL[:MOVES]",
        help="One effect of a covariate on all moves, or on some: 'age:1-2,2-3'.",
    ),
]
States = Annotated[
    list[str] | None, typer.Option(metavar="STATE,...", help="The states, mildest first.")
]
Step = Annotated[
    float | None, typer.Option(help="Fit in discrete time, with steps of this length.")
]


def _deaths(text: str) -> str | list[str] | None:
    if text == "none":
        return None
    return text if text == "auto" else names([text])


@app.command()
def markov(
    table: LongTable,
    subject: Subject,
    time: Time,
    state: Annotated[str, typer.Option(metavar="COL", help="The state seen at the visit.")],
    out: Out,
    transitions: Annotated[
        str,
        typer.Option(
            metavar="MOVES",
            help=f"{_PATTERNS} 'observed' allows every jump seen; 'auto' those that the fit needs.",
        ),
    ] = "auto",
    death: Annotated[
        str, typer.Option(metavar="STATE,...", help="States whose times are exact, or 'none'.")
    ] = "auto",
    covariates: Covariates = None,
    share: Share = None,
    states: States = None,
    step: Step = None,
    max_iter: MaxIter = 1000,
    folds: Folds = 5,
    seed: Seed = 0,
) -> None:
    """Rates of moving between states that are seen at visits."""
    from causalstory.progression.reports.markov import MarkovModel

    model = MarkovModel(
        subject,
        time,
        state,
        transitions=transitions,
        death=_deaths(death),
        covariates=names(covariates),
        shared_effects=share or (),
        states=names(states),
        step=step,
        max_iter=max_iter,
    )
    finish(model.fit_report(table, folds, seed), out)


@app.command()
def stages(
    table: LongTable,
    subject: Subject,
    time: Time,
    out: Out,
    state: Annotated[
        str | None, typer.Option(metavar="COL", help="A grade that may be misread.")
    ] = None,
    measure: Annotated[Columns, columns("Measurements, instead of a grade.")] = None,
    stages: Annotated[int, typer.Option(help="Living stages behind the measurements.")] = 3,
    adjust: Annotated[Columns, columns("Columns that shift the measurements.")] = None,
    transitions: Annotated[str, typer.Option(metavar="MOVES", help=_PATTERNS)] = "forward",
    death: Annotated[
        str, typer.Option(metavar="CODE", help="The grade or value that marks death, or 'none'.")
    ] = "auto",
    start: Annotated[
        str,
        typer.Option(
            metavar="estimated|first|observed",
            help="The stage at the first visit: estimated, the first for all, or the grade seen.",
        ),
    ] = "estimated",
    covariates: Covariates = None,
    share: Share = None,
    states: States = None,
    step: Step = None,
    starts: Starts = 3,
    max_iter: MaxIter = 1000,
    folds: Folds = 5,
    seed: Seed = 0,
) -> None:
    """Hidden stages behind a fallible grade or behind measurements."""
    from causalstory.progression.reports.stages import StageModel

    model = StageModel(
        subject,
        time,
        state,
        measurements=names(measure),
        n_stages=stages,
        adjust=names(adjust),
        transitions=transitions,
        death=_deaths(death),
        start=start,
        covariates=names(covariates),
        shared_effects=share or (),
        states=names(states),
        step=step,
        n_starts=starts,
        max_iter=max_iter,
        random_state=seed,
    )
    finish(model.fit_report(table, folds), out)
