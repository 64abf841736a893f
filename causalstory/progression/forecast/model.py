"""Forecast the grade at a subject's next visit from the visits so far.

Several networks are averaged. Each is stopped early on its own share of the subjects, so every
subject helps to train and none decides when their own network stops.
"""

import logging
from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd

from causalstory.arguments import as_names
from causalstory.errors import FitError, InputError, LimitError
from causalstory.progression.features import encode, learn_coding
from causalstory.progression.forecast import enrichment as second_cohort
from causalstory.progression.forecast.histories import (
    Histories,
    Readings,
    learn_scaling,
    read_histories,
    take_readings,
)
from causalstory.progression.forecast.network import forward, initial_weights
from causalstory.progression.forecast.screening import screen
from causalstory.progression.model import ProgressionModel
from causalstory.progression.predictors import safe_predictors
from causalstory.progression.reading import VisitSource
from causalstory.progression.ties import deaths_stand, final_rows
from causalstory.progression.validation import fold_numbers
from causalstory.progression.visits import Visits
from causalstory.wording import listed

__all__ = ["MOST_GRADES", "MOST_HISTORY", "ForecastModel"]

MOST_GRADES = 20
MOST_HISTORY = 50

_FEWEST_SUBJECTS = 10
_FORECASTS_AT_ONCE = 5000
_log = logging.getLogger(__name__)


class ForecastModel(ProgressionModel):
    """An attention-LSTM for the next `grade`.

    predictors: the columns to use. By default, those that change between visits.
    background: columns to add that are known at the first visit, such as sex.
    history: the most visits that one forecast looks at.
    screening: keep only the variables with a logistic p-value below this level.
    match_on, denoise: how a second cohort is matched, and "autoencoder", "pca" or "none".
    """

    def __init__(
        self,
        subject: str,
        time: str,
        grade: str,
        *,
        predictors: Sequence[str] = (),
        background: Sequence[str] = (),
        history: int = 4,
        hidden: int = 16,
        networks: int = 5,
        screening: float | None = None,
        match_on: Sequence[str] = ("age", "bmi"),
        denoise: str = "autoencoder",
        random_state: int = 0,
    ) -> None:
        self.subject = subject
        self.time = time
        self.grade = grade
        self.predictors = predictors
        self.background = background
        self.history = history
        self.hidden = hidden
        self.networks = networks
        self.screening = screening
        self.match_on = match_on
        self.denoise = denoise
        self.random_state = random_state

    def fit(self, table: VisitSource, enrichment: VisitSource | None = None) -> Self:
        """Learn from `table`, and from the matching subjects of a second cohort if one is given."""
        self._check_settings()
        visits = self.read(table).followed_up()
        return self.describe(visits).learn(visits, enrichment)

    def predict_proba(self, table: VisitSource, horizon: float | None = None) -> pd.DataFrame:
        """For each visit, the probability of each grade `horizon` later.

        The default is the time to the subject's next graded visit, or else the usual gap.
        """
        visits = self.read(table)
        probabilities, _ = self.run(self._every_visit(visits, horizon))
        return visits.keyed(pd.DataFrame(probabilities, columns=self.probability_columns))

    def predict(self, table: VisitSource, horizon: float | None = None) -> pd.DataFrame:
        """For each visit, the likeliest next grade."""
        visits = self.read(table)
        probabilities, _ = self.run(self._every_visit(visits, horizon))
        likeliest = np.array(self.grades_)[probabilities.argmax(axis=1)]
        return visits.keyed(pd.DataFrame({"forecast": likeliest}))

    def score(self, table: VisitSource) -> float:
        """The mean log probability given to the grades that followed. Higher is better."""
        histories, targets = self.examples(self.readings(self.read(table).followed_up()))
        return float(np.log(self.run(histories)[0][np.arange(len(targets)), targets]).mean())

    def attention(self, table: VisitSource, subject: object = None) -> pd.DataFrame:
        """Attention by variable and visit: in one subject's latest forecast, or on average."""
        visits = self.read(table)
        histories = self._every_visit(visits, None)
        if subject is not None:
            histories = histories.take(visits.starts[[visits.position_of(subject) + 1]] - 1)
        visit_names = [*(f"{back} before" for back in range(self.length_ - 1, 0, -1)), "latest"]
        variables = pd.Index(self.variables_, name="variable")
        return pd.DataFrame(self.run(histories)[1].T, variables, visit_names)

    @property
    def probability_columns(self) -> list[str]:
        return [f"p({self.grade_}={grade})" for grade in self.grades_]

    def read(self, table: VisitSource) -> Visits:
        visits = super().read(table)
        return deaths_stand(visits, final_rows(visits, pd.factorize(visits.states(self.grade))[0]))

    def describe(self, visits: Visits) -> Self:
        """Settle the columns and their levels. Nothing here is estimated, so folds share it."""
        self.grade_ = visits.column(self.grade)
        if self.grade_ in (visits.subject, visits.time):
            raise InputError(f"{self.grade_!r} cannot be both the grade and the subject or time.")
        self.grades_ = _grades(visits, self.grade_)
        names, self.notes_ = safe_predictors(visits, self.grade_, self.predictors, self.background)
        self.coding_ = learn_coding(visits, names)
        self.length_ = int(min(self.history, max(visits.ranks.max(), 1)))
        return self

    def learn(self, visits: Visits, enrichment: VisitSource | None = None) -> Self:
        """Everything estimated from data: screening, scaling, matching, denoising and weights."""
        readings = self.readings(visits)
        origins, ends = readings.followed()
        self._check_enough(visits, readings.owners[origins], readings.grades[ends])
        self.usual_gap_ = float(np.median(readings.times[ends] - readings.times[origins]))
        columns = {n: list(encode(visits, {n: levels})) for n, levels in self.coding_.items()}
        self.p_values_ = screen(readings, columns) if self.screening else {}
        columns = {
            name: encoded
            for name, encoded in columns.items()
            if encoded and self.p_values_.get(name, 0) <= (self.screening or 1)
        }
        measured = [name for encoded in columns.values() for name in encoded]
        self.scaling_ = learn_scaling(readings).loc[[*measured, visits.unit]]
        self.variables_ = [self.grade_, *columns, visits.unit]
        self.membership_ = self._membership([*map(len, columns.values()), 1])
        self.borrowed_ = 0
        if enrichment is not None:
            readings = readings.joined(self._borrow(visits, self.read(enrichment), measured))
        self._train(readings, own_subjects=np.unique(readings.owners[origins]))
        return self

    def readings(self, visits: Visits) -> Readings:
        self._fitted()
        return take_readings(visits, self.coding_, self.grade_, self.grades_)

    def examples(self, readings: Readings) -> tuple[Histories, np.ndarray]:
        """The forecasts whose outcome is known, and those outcomes."""
        origins, ends = readings.followed()
        gaps = readings.times[ends] - readings.times[origins]
        return self._histories(readings, origins, gaps), readings.grades[ends]

    def run(self, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities [forecast, grade], and the mean attention [visit, variable]."""
        probabilities = np.zeros((len(histories), len(self.grades_)))
        attention = np.zeros((self.length_, len(self.variables_)))
        for start in range(0, len(histories), _FORECASTS_AT_ONCE):
            part = slice(start, start + _FORECASTS_AT_ONCE)
            inputs = histories.take(part).arrays()
            for weights in self.weights_:
                log_probabilities, attended = forward(np, weights, self.membership_, *inputs)
                probabilities[part] += np.exp(log_probabilities.astype(float))
                attention += attended.sum(axis=0) / len(histories) / len(self.weights_)
        return probabilities / probabilities.sum(axis=1, keepdims=True), attention

    def _every_visit(self, visits: Visits, horizon: float | None) -> Histories:
        readings = self.readings(visits)
        if visits.unit != self.variables_[-1]:
            raise InputError(
                f"The model counts time as {self.variables_[-1]}, "
                f"but {visits.table.name} as {visits.unit}."
            )
        if horizon is not None and not 0 < horizon < np.inf:
            raise InputError(f"The horizon must be a time above 0, not {horizon}.")
        horizons = np.full(len(visits), horizon or self.usual_gap_, float)
        if horizon is None:
            origins, ends = readings.followed()
            horizons[origins] = readings.times[ends] - readings.times[origins]
        return self._histories(readings, np.arange(len(visits)), horizons)

    def _histories(self, readings: Readings, origins: np.ndarray, gaps: np.ndarray) -> Histories:
        grades, length, usual_gap = len(self.grades_), self.length_, self.usual_gap_
        return read_histories(
            readings, self.scaling_, grades, origins, gaps, length=length, usual_gap=usual_gap
        )

    def _membership(self, widths: list[int]) -> np.ndarray:
        """The features are the grade's indicators, the scaled columns, then the flags of gaps."""
        of_column = np.repeat(np.arange(1, len(self.variables_)), widths)
        of_grade = np.zeros(len(self.grades_), int)
        of_feature = [*of_grade, *of_column, *of_column[self.scaling_["flagged"]]]
        return np.eye(len(self.variables_), dtype=np.float32)[of_feature]

    def _borrow(self, visits: Visits, second: Visits, measured: list[str]) -> Readings:
        on = as_names(self.match_on)
        if not on:
            raise InputError("A second cohort needs at least one column to match on.")
        if second.dated != visits.dated:
            raise InputError("Give the time as dates in both cohorts, or as numbers in both.")
        second_cohort.refuse_overlap(visits, second, on)
        second = second.of_subjects(second_cohort.matched(visits, second, on))
        self.borrowed_ = len(second.subjects)
        theirs = self.readings(second_cohort.with_columns(second, self.coding_))
        ours = self.readings(visits)
        return second_cohort.denoised(theirs, ours, measured, self.denoise, self.random_state)

    def _train(self, readings: Readings, own_subjects: np.ndarray) -> None:
        from causalstory.progression.forecast.training import train

        histories, targets = self.examples(readings)
        owners = readings.owners[histories.rows[:, -1]]
        shares = fold_numbers(len(own_subjects), max(self.networks, 5), self.random_state)
        rng = np.random.default_rng(self.random_state)
        sizes = self.length_, self.hidden, len(self.grades_)
        self.weights_, self.converged_ = [], True
        for network in range(self.networks):
            _log.info("Training network %d of %d", network + 1, self.networks)
            watched = np.isin(owners, own_subjects[shares == network])
            start = initial_weights(self.membership_, *sizes, rng)
            weights, levelled = train(start, self.membership_, histories, targets, watched, rng)
            self.weights_.append(weights)
            self.converged_ &= levelled

    def _check_enough(self, visits: Visits, owners: np.ndarray, targets: np.ndarray) -> None:
        fewest, followed = max(_FEWEST_SUBJECTS, self.networks), len(np.unique(owners))
        if followed < fewest:
            raise FitError(
                f"Only {followed} subjects to learn from have {self.grade_} at two visits in "
                f"{visits.table.name}; a forecaster needs at least {fewest}."
            )
        if np.ptp(targets) == 0:
            raise FitError(
                f"At every follow-up visit to learn from, {self.grade_} is "
                f"{self.grades_[targets[0]]}, so there is nothing to forecast."
            )

    def _check_settings(self) -> None:
        for name in ("history", "hidden", "networks"):
            if getattr(self, name) < 1:
                raise InputError(f"{name} must be at least 1, not {getattr(self, name)}.")
        if self.history > MOST_HISTORY:
            raise LimitError(f"history may be at most {MOST_HISTORY} visits, not {self.history}.")
        if self.screening is not None and not 0 < self.screening < 1:
            raise InputError(f"screening is a p-value, such as 0.05; got {self.screening}.")
        if self.denoise not in (choices := [*second_cohort.DENOISERS, "none"]):
            raise InputError(f"denoise is {listed(choices, last='or')}; got {self.denoise!r}.")


def _grades(visits: Visits, column: str) -> list[str]:
    grades = pd.Series(sorted(visits.states(column).dropna().unique()), dtype=object)
    if len(grades) > MOST_GRADES:
        raise LimitError(
            f"{column!r} has {len(grades):,} different values ({listed(grades, most=3)}); a grade "
            f"may have at most {MOST_GRADES}. Band it, or use `multitask` for a measurement."
        )
    return grades[pd.to_numeric(grades, errors="coerce").sort_values(kind="stable").index].tolist()
