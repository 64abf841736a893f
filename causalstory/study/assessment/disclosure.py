"""Keep counts of one to four people out of whatever is shared from patients' records.

Hiding one cell is no use if its neighbours and their total are shown. So a table is shown whole or
not at all, and a small step of attrition is pooled with the next. It is done to the result itself,
before any page, file or sentence is made from it.
"""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from causalstory.engine.disproportionality import Counts
from causalstory.engine.estimate import Estimate
from causalstory.grounding.population import can_share
from causalstory.records.attrition import Step
from causalstory.study.comparison.analysis import Analysis
from causalstory.study.comparison.bias_factors import BiasFactor
from causalstory.study.comparison.pair import Comparison

__all__ = [
    "Rough",
    "WithheldStep",
    "can_tabulate",
    "rounded",
    "shared_analysis",
    "shared_bias_factors",
    "shared_counts",
    "shared_steps",
]


@dataclass(frozen=True)
class WithheldStep:
    """A step of attrition with a count that cannot be shown."""

    step: str
    removed: int | None
    remaining: int | None
    unit: str


def shared_counts(comparison: Comparison) -> Counts | None:
    """The two-by-two table, unless it is of patients and has a small cell."""
    counts = comparison.crude.counts
    if counts is None or not comparison.event_model.population.is_confidential:
        return counts
    return counts if can_share(*astuple(counts)) else None


def shared_steps(steps: Sequence[Step]) -> Iterator[Step | WithheldStep]:
    """A file's `rows` that were passed over are no people, but those that are left are."""
    units = dict.fromkeys(step.unit for step in steps if step.unit != "rows")
    chains = [list(_chain([step for step in steps if step.unit == unit])) for unit in units]
    is_total_shown = all(isinstance(chain[0], Step) for chain in chains)
    for step in (step for step in steps if step.unit == "rows"):
        yield step if is_total_shown else WithheldStep(step.step, step.removed, None, step.unit)
    yield from itertools.chain(*chains)


def can_tabulate(rows: pd.DataFrame, weights: np.ndarray) -> bool:
    """Whether the table of all these columns has no small cell."""
    cells = pd.Series(weights).groupby([column.array for _, column in rows.items()], observed=True)
    return can_share(*cells.sum())


def _chain(steps: Sequence[Step]) -> Iterator[Step | WithheldStep]:
    """Publish only those totals that differ from each other, and from zero, by none or by five."""
    totals = [steps[0].remaining + steps[0].removed, *(step.remaining for step in steps)]
    last = len(steps)
    kept = [last] if can_share(totals[last]) else []
    for place in reversed(range(last)):
        below = totals[kept[-1]] if kept else totals[last]
        # The first total is worth more than any that lies between.
        is_clear = can_share(totals[0] - totals[place], totals[place] - below, totals[place])
        if is_clear and (kept or totals[place] > below):
            kept.append(place)
    unit = steps[0].unit
    for start, end in itertools.pairwise(sorted({0, *kept, last})):
        label, remaining = "; ".join(step.step for step in steps[start:end]), totals[end]
        if start in kept and end in kept:
            yield Step(label, totals[start] - remaining, remaining, unit)
        else:
            yield WithheldStep(label, None, remaining if end in kept else None, unit)


def shared_analysis(analysis: Analysis, main: Counts | None) -> Analysis:
    """A subset's table also gives, by subtraction, that of the rows outside it."""
    if analysis.counts is None:
        return analysis
    cells = np.array(astuple(analysis.counts))
    if main is not None and can_share(*cells, *(astuple(main) - cells)):
        return analysis
    return replace(analysis, counts=None, estimate=analysis.estimate and rounded(analysis.estimate))


def rounded(estimate: Estimate) -> Estimate:
    """At full precision, a ratio and its standard error could be solved for the counts."""
    measure, *figures = astuple(estimate)
    return Estimate(measure, *map(Rough, figures))


class Rough(float):
    """A number to two figures, which prints no zeros that would claim more: 14, not 14.00."""

    def __new__(cls, value: float) -> Self:
        return super().__new__(cls, f"{value:.2g}")

    def __format__(self, spec: str) -> str:
        fixed = re.fullmatch(r"(.*)\.(\d+)f", spec)
        if fixed and self and math.isfinite(self):
            known = max(1 - math.floor(math.log10(abs(self))), 0)
            spec = f"{fixed[1]}.{min(known, int(fixed[2]))}f"
        return super().__format__(spec)


def shared_bias_factors(
    seen: Mapping[str, BiasFactor], counts: Counts | None
) -> dict[str, BiasFactor]:
    return {name: _bias_factor(bias_factor, counts) for name, bias_factor in seen.items()}


def _bias_factor(seen: BiasFactor, counts: Counts | None) -> BiasFactor:
    bare = BiasFactor(Rough(seen.shift))
    if counts is None or seen.in_exposed is None or seen.in_others is None:
        return bare
    present = np.array([seen.in_exposed, seen.in_others])
    if not can_share(*present, *([counts.exposed, counts.c + counts.d] - present)):
        return bare
    other_cases = seen.in_other_cases or 0
    cases = np.array([(seen.in_cases or 0) - other_cases, other_cases])
    cells = np.column_stack([cases, present - cases]).ravel()
    if can_share(*cells, *(astuple(counts) - cells)):
        return seen
    effect = seen.effect and Rough(seen.effect)
    return replace(seen, shift=bare.shift, in_cases=None, in_other_cases=None, effect=effect)
