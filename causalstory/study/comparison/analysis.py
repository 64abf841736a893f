"""One estimate with its counts, and when a further one speaks against the main one."""

import math
from dataclasses import dataclass

from scipy.special import ndtri

from causalstory.engine.disproportionality import Counts
from causalstory.engine.estimate import Z95, Estimate
from causalstory.grounding.thresholds import Thresholds

__all__ = ["Analysis", "can_contradict", "contradicts", "takes_the_signal"]


@dataclass(frozen=True)
class Analysis:
    """One way to estimate the effect. Without an estimate, `note` says why; with one, how."""

    key: str
    label: str
    estimate: Estimate | None
    counts: Counts | None
    note: str = ""
    fewest_cases: int = Thresholds.fewest_cases

    @property
    def signals(self) -> bool:
        """For a measurement, which has no counts, harm may lie on either side."""
        if self.estimate is None:
            return False
        if self.counts is None:
            return not self.estimate.lower <= self.estimate.null <= self.estimate.upper
        return self.counts.a >= self.fewest_cases and self.estimate.lower > self.estimate.null


def takes_the_signal(key: str, counts: Counts | None, main: Analysis, limits: Thresholds) -> bool:
    """Whether an analysis leaves out so many of a signal's cases that the signal rests on them."""
    if not (key.startswith("without_") and main.signals and counts and main.counts):
        return False
    return counts.a <= (1 - limits.decisive_doubtful_share) * main.counts.a


def can_contradict(key: str, counts: Counts | None, main: Analysis, limits: Thresholds) -> bool:
    """Whether an analysis with these counts is a fair test of the main one.

    To speak against a signal, it must have had the power to agree. The cases that it should then
    show are the fewer of two: at the exposed's own rate, and at the main ratio to its other rows.
    To speak against the loss of a signal, its own counts must show a crude one.
    """
    if counts is None or main.counts is None or main.estimate is None:
        return True
    if not main.signals:
        return counts.a >= limits.fewest_cases and counts.odds_ratio().lower > 1
    if counts == main.counts:
        return True
    if key.startswith("without_") and counts.a > (1 - limits.fewest_doubtful_share) * main.counts.a:
        return False
    odds = main.estimate.estimate * (counts.c + 0.5) / (counts.d + 0.5)
    expected = counts.exposed * min(main.counts.a / main.counts.exposed, odds / (1 + odds))
    if expected < limits.fewest_cases:
        return False
    cells = expected, counts.exposed - expected, counts.c, counts.d
    error = math.sqrt(sum(1 / max(cell, 0.5) for cell in cells))
    return bool(main.estimate.size > (Z95 + ndtri(limits.power_to_contradict)) * error)


def contradicts(other: Analysis, main: Analysis, limits: Thresholds) -> bool:
    """It makes the other call, in a fair test, and its interval excludes the main estimate."""
    theirs, ours = other.estimate, main.estimate
    if other.signals == main.signals or theirs is None or ours is None:
        return False
    # Two cases may give no signal and yet a higher estimate; that is no contradiction.
    points_its_way = (theirs.estimate > ours.estimate) == other.signals or main.counts is None
    differs = not theirs.lower <= ours.estimate <= theirs.upper
    return points_its_way and differs and can_contradict(other.key, other.counts, main, limits)
