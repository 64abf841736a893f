"""What a comparison asks of an event's model, and any `Estimator` as such a model."""

from typing import Protocol

import numpy as np

from causalstory.engine.case_cohort import Contrast
from causalstory.engine.estimate import Effect, Estimator
from causalstory.grounding.variables import Design
from causalstory.rowsets import union, without

__all__ = ["ContrastModel", "OnAllRows"]


class ContrastModel(Protocol):
    def effect(self, contrast: Contrast, is_adjusted: np.ndarray) -> Effect:
        """Adjusted for the marked columns of its design. Raises FitError if there is none."""


class OnAllRows:
    """The subcohorts that it is given must be whole."""

    def __init__(self, estimator: Estimator, design: Design, outcome: np.ndarray) -> None:
        self._model, self._n_rows = estimator(design.matrix, outcome), len(outcome)

    def effect(self, contrast: Contrast, is_adjusted: np.ndarray) -> Effect:
        ours, theirs, apart, _ = contrast
        exposed, among = without(ours.members.rows, ours.left_out), None
        if theirs is not None:
            among = union([exposed, without(theirs.members.rows, theirs.left_out)])
        elif len(absent := without(union(apart), exposed)):
            among = np.delete(np.arange(self._n_rows), absent)
        return self._model.effect(exposed, np.flatnonzero(is_adjusted).tolist(), among)
