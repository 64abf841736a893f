"""How each adjusted variable shows in the data: its tie to the drug, and its tie to the event.

A variable's shift is what it alone would add to the crude estimate: the outcome that its effect
predicts among the exposed, against that among the others. For a rare outcome this is Bross's (1966)
bias factor.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from causalstory.grounding.variables import Variable
from causalstory.rowsets import union

__all__ = ["BiasFactor", "bias_factors_of"]


@dataclass(frozen=True)
class BiasFactor:
    """`shift` is on the scale where no effect is 0.

    A variable that is present or absent also has its counts and its own adjusted effect. Those of
    a class or a broad term cover the rows that none of its separately adjusted members has.
    """

    shift: float
    in_exposed: int | None = None
    in_others: int | None = None
    in_cases: int | None = None
    in_other_cases: int | None = None
    effect: float | None = None

    @property
    def factor(self) -> float:
        """The shift of a ratio, as a multiplier."""
        return math.exp(self.shift)


def bias_factors_of(
    effects: Mapping[Variable, Sequence[float]],
    exposed: np.ndarray,
    others: np.ndarray,
    cases: np.ndarray,
    is_ratio: bool,
) -> dict[Variable, BiasFactor]:
    """From each variable's coefficients and three masks of rows; largest shift first."""
    # Each row's cell of the two-by-two table, or a fifth cell if it is not compared.
    cells = 4 - 4 * exposed.view(np.int8) - 2 * others.view(np.int8)
    cells += cases & (cells < 4)
    sizes = np.array([np.count_nonzero(exposed), np.count_nonzero(others)])
    baseline = logit((np.count_nonzero(cases & others) + 0.5) / (sizes[1] + 1))

    def table(rows: np.ndarray) -> np.ndarray:
        """[exposed or other, without or with the event]"""
        return np.bincount(cells[rows], minlength=5)[:4].reshape(2, 2)

    def outcome(linear: ArrayLike) -> np.ndarray:
        return np.asarray(expit(np.add(baseline, linear)) if is_ratio else linear)

    def shift(means: np.ndarray) -> float:
        return float(np.subtract(*(logit(means) if is_ratio else means)))

    def shift_of_levels(tables: list[np.ndarray], own: Sequence[float]) -> float:
        shares = np.sum(tables, axis=2) / sizes
        return shift(outcome(0.0) + (outcome(own) - outcome(0.0)) @ shares)

    binary = [variable for variable in effects if variable.is_binary]
    found = {}
    for variable, own in effects.items():
        if variable.is_binary:
            total = sum(effects[other][0] for other in binary if variable.keys <= other.keys)
            members = union(other.rows for other in binary if other.keys < variable.keys)
            counts = table(variable.rows) - table(members)
            (well, ill), (other_well, other_ill) = counts.tolist()
            found[variable] = BiasFactor(
                shift_of_levels([counts], [total]),
                in_exposed=well + ill,
                in_others=other_well + other_ill,
                in_cases=ill + other_ill,
                in_other_cases=other_ill,
                effect=math.exp(total) if is_ratio else total,
            )
        elif all(column.values is None for column in variable.columns):
            tables = [table(column.rows) for column in variable.columns]
            found[variable] = BiasFactor(shift_of_levels(tables, own))
        else:
            predicted = outcome(variable.times(own, len(cases)))
            means = np.array([predicted[exposed].mean(), predicted[others].mean()])
            found[variable] = BiasFactor(shift(means))
    return dict(sorted(found.items(), key=lambda item: (-item[1].shift, item[0].name)))
