"""The report of a `ForecastModel`."""

from functools import partial

import numpy as np
import pandas as pd

from causalstory.arguments import as_names
from causalstory.progression.forecast.model import ForecastModel as Estimator
from causalstory.progression.forecast.validation import NETWORK, HeldOut, hold_out
from causalstory.progression.reading import VisitSource
from causalstory.progression.result import ProgressionResult, Section
from causalstory.progression.validation import compare
from causalstory.progression.visits import Visits
from causalstory.report.digits import number
from causalstory.report.prognosis import loss_bars
from causalstory.report.shaded import share_map
from causalstory.wording import listed

__all__ = ["ForecastModel"]


class ForecastModel(Estimator):
    __doc__ = Estimator.__doc__

    def fit_report(
        self, table: VisitSource, enrichment: VisitSource | None = None, folds: int = 5
    ) -> ProgressionResult:
        """Fit, and score on held-out subjects beside six simpler forecasters."""
        visits = self.read(table)
        second = None if enrichment is None else self.read(enrichment)
        return _report(self.fit(visits, second), visits, second, folds)


def _report(
    model: ForecastModel, visits: Visits, second: Visits | None, folds: int
) -> ProgressionResult:
    held = hold_out(model, visits, second, folds)
    scores, attention = held.scores(model.grades_), model.attention(visits)
    ours = scores.iloc[0]
    aucs = {grade: ours[f"AUC {grade}"] for grade in model.grades_}
    ungraded = int(visits.states(model.grade_, model.grades_).isna().sum())
    return ProgressionResult(
        command="forecast",
        title=f"{model.grade_} at the next visit",
        model=model,
        visits=visits,
        findings=[
            f"Over {len(held.targets):,} held-out forecasts the log loss is "
            f"{ours['log loss']:.3f}, and the likeliest grade is right {ours['accuracy']:.0%} of "
            f"the time. The AUC is {listed(f'{number(a)} for {g}' for g, a in aucs.items())}."
        ],
        comparisons=[
            compare("log loss", name, held.subjects, held.losses(NETWORK), held.losses(name))
            for name in held.probabilities
            if name != NETWORK
        ],
        sections=[
            Section(
                "Held-out scores",
                "Each AUC sets one grade against the rest. The four classifiers see the latest "
                "visit, the mean of the same history, and the time to the next visit.",
                partial(loss_bars, scores.set_index("forecaster")["log loss"].dropna()),
                scores,
            ),
            Section(
                "Attention by variable and visit",
                "Where the network looks, averaged over all forecasts. Attention is no evidence "
                "of a cause: the causes command looks for those.",
                partial(share_map, attention, "Attention by variable and visit"),
            ),
            *_screening(model),
        ],
        assumptions=_assumptions(model, second, ungraded),
        cautions=[
            *([] if model.converged_ else ["Training reached its limit while still improving."]),
            *visits.single_visit_note("gives nothing to learn from"),
        ],
        figures={
            "grades": model.grades_,
            "variables": model.variables_,
            "forecasts": len(held.targets),
            "visits_without_grade": ungraded,
            "log_loss": ours["log loss"],
            "accuracy": ours["accuracy"],
            "auc": aucs,
            "scores": scores.to_dict("records"),
            "converged": model.converged_,
        },
        tables={
            "scores": scores,
            "attention": attention.reset_index(),
            "held_out": _held_out_table(model, visits, held),
            "forecasts": _ahead(model, visits),
        },
    )


def _screening(model: ForecastModel) -> list[Section]:
    rows = [(n, p, "yes" if n in model.variables_ else "no") for n, p in model.p_values_.items()]
    table = pd.DataFrame(rows, columns=["variable", "p-value", "kept"]).sort_values("p-value")
    text = "Each variable is added to a logistic regression on the present grade, in every fold."
    return [Section("Screening", text, table=table)] if rows else []


def _assumptions(model: ForecastModel, second: Visits | None, ungraded: int) -> list[str]:
    sentences = [
        *model.notes_,
        f"A forecast looks at up to {model.length_} visits, and is told how far ahead to look. "
        "It holds for a subject who is seen again: death and dropout are not forecast.",
    ]
    if ungraded:
        sentences.append(f"{ungraded:,} visits have no {model.grade_}, and serve only as history.")
    if second is not None:
        sentences.append(
            f"{model.borrowed_:,} of the {len(second.subjects):,} subjects of {second.table.name} "
            f"matched on {listed(as_names(model.match_on))} and joined the training (denoising: "
            f"{model.denoise}). None is scored."
        )
    return sentences


def _held_out_table(model: ForecastModel, visits: Visits, held: HeldOut) -> pd.DataFrame:
    table = visits.frame.loc[held.lines, [visits.subject, visits.time]]
    table[f"next {model.grade_}"] = np.array(model.grades_)[held.targets]
    table[model.probability_columns] = held.probabilities[NETWORK]
    return table.sort_index()


def _ahead(model: ForecastModel, visits: Visits) -> pd.DataFrame:
    """From each subject's last visit, one usual gap ahead."""
    is_last = pd.Series(visits.is_last, visits.frame.index).sort_index().to_numpy()
    table = model.predict_proba(visits)[is_last]
    table.insert(2, "horizon", model.usual_gap_)
    return table
