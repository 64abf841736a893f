"""What a table of observed states says about the model's structure, when the user does not.

Two things cannot be read off the table. A jump from 1 to 3 between visits may be one move or two,
so a direct move is kept only if the likelihood needs it. And a state that ends a record may be a
death with its own date or a finding at a visit, so the two accounts of the times are compared.
"""

import logging
from dataclasses import dataclass

import numpy as np
from scipy.stats import ks_2samp

from causalstory.progression.multistate.dynamics import Dynamics, Panel
from causalstory.progression.multistate.emissions import Graded
from causalstory.progression.multistate.likelihood import Chain
from causalstory.progression.multistate.moves import fewest_moves
from causalstory.progression.optimise import Optimum, maximise

__all__ = ["Jumps"]

_NEEDED_GAIN = 3.84 / 2
"""The rise in log likelihood that earns a direct move its place: χ² on one degree of freedom."""

_NEGLIGIBLE_MOVES = 0.01
_RARELY = 0.03
_FEWEST_JUMPS = 5
_MOST_NAMED = 3
_MOST_ITERATIONS = 300
_ROUGH = 1e-9
_FEWEST_GAPS_TO_COMPARE = 30
_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Jumps:
    """Each row's state, and its gap since the row before (NaN at a first visit)."""

    n_states: int
    codes: np.ndarray
    gaps: np.ndarray
    discrete: bool

    @property
    def later(self) -> np.ndarray:
        return np.flatnonzero(~np.isnan(self.gaps))

    def counts(self) -> np.ndarray:
        """How often each state was followed by each."""
        pairs = self.codes[self.later - 1] * self.n_states + self.codes[self.later]
        return np.bincount(pairs, minlength=self.n_states**2).reshape(self.n_states, -1)

    def seen(self) -> np.ndarray:
        return np.argwhere(self.counts() * (1 - np.eye(self.n_states)))

    def final_states(self) -> list[int]:
        """The states that are entered, and end every record in which they appear."""
        counts = self.counts()
        return np.flatnonzero(counts.any(axis=0) & ~counts.any(axis=1)).tolist()

    def revivals(self) -> np.ndarray:
        """The rows that leave a state which ends nearly every record in which it appears."""
        counts = self.counts()
        all_but_final = counts.sum(axis=1) <= _RARELY * counts.sum(axis=0)
        before = self.codes[self.later - 1]
        return self.later[all_but_final[before] & (before != self.codes[self.later])]

    def unexplained(self, moves: np.ndarray) -> np.ndarray:
        """The rows that no run of allowed moves can reach from the row before."""
        later = self.later
        needed = fewest_moves(moves, self.n_states)[self.codes[later - 1], self.codes[later]]
        return later[needed > self.gaps[later] if self.discrete else np.isinf(needed)]

    def left_out(self, moves: np.ndarray) -> dict[tuple[int, int], int]:
        """The few commonest jumps that are no allowed move and not rare, with their counts."""
        counts = self.counts() * (1 - np.eye(self.n_states, dtype=int))
        fewest = max(_FEWEST_JUMPS, _RARELY * counts.sum())
        counts[*moves.T] = 0
        common = sorted(np.argwhere(counts >= fewest).tolist(), key=lambda jump: -counts[*jump])
        return {(a, b): int(counts[a, b]) for a, b in common[:_MOST_NAMED]}

    def crude(self, moves: np.ndarray) -> np.ndarray:
        """Starting values: the jumps seen, over the time or the steps spent in each state."""
        spent = np.bincount(self.codes[self.later - 1], self.gaps[self.later], self.n_states)
        spent = spent + np.nanmedian(self.gaps)
        return np.log((self.counts()[*moves.T] + 0.5) / spent[moves[:, 0]])

    def is_timed_exactly(self, state: int) -> bool:
        """Whether a final state's times are its own, rather than those of visits.

        As a finding, it ends a gap that is drawn like any other. As a dated event, it cuts short
        the wait for the next visit. Each account gives a likelihood for gaps and states together.
        """
        if self.discrete or self.keeps_to_schedule(state) or self._like_other_changes(state):
            return False
        _log.info("Judging whether deaths have dates of their own")
        gaps, ends = self.gaps[self.later], self.codes[self.later] == state
        moves, others = self.seen(), [final for final in self.final_states() if final != state]
        ordinary = ~np.isin(self.codes[self.later], others)
        as_finding = self._fit(moves, others).log_likelihood + _waiting(gaps, ordinary)
        as_event = self._fit(moves, [*others, state]).log_likelihood
        return as_event + _waiting(gaps, ordinary & ~ends) > as_finding

    def keeps_to_schedule(self, state: int) -> bool:
        """Whether the gaps that end in a state nearly all have lengths common among the rest."""
        gaps = np.round(np.log(self.gaps[self.later]), 4)
        ends = self.codes[self.later] == state
        lengths, counts = np.unique(gaps[~ends], return_counts=True)
        common = lengths[counts >= max(2, 0.005 * counts.sum())]
        return bool(np.isin(gaps[ends], common).mean() >= 0.9)

    def needed_moves(self, deaths: list[int], ordered: bool) -> np.ndarray:
        """The jumps seen, less those that other moves explain as well; the rarest is tried first.

        A move to a neighbouring state or to death is dropped only if its estimate is zero.
        """
        moves, exact = self.seen(), [] if self.discrete else deaths
        fitted = self._fit(moves, exact)
        made = self._chain(moves, exact).expected_moves(fitted.parameters)[1]
        for number, (source, target) in enumerate(moves[np.argsort(made[*moves.T], kind="stable")]):
            _log.info("Judging whether move %d is needed", number + 1)
            is_made = made[source, target] > _NEGLIGIBLE_MOVES
            is_natural = target in deaths or (ordered and abs(source - target) == 1)
            rest = (moves != (source, target)).any(axis=1)
            if (is_natural and is_made) or self.unexplained(moves[rest]).size:
                continue
            without = self._fit(moves[rest], exact) if is_made else fitted
            if fitted.log_likelihood - without.log_likelihood < _NEEDED_GAIN:
                moves, fitted = moves[rest], without
        return moves

    def _like_other_changes(self, state: int) -> bool:
        """Where any change brings a visit forward, short gaps are no sign of a dated event."""
        gaps, after = self.gaps[self.later], self.codes[self.later]
        others = (after != self.codes[self.later - 1]) & ~np.isin(after, self.final_states())
        samples = gaps[after == state], gaps[others]
        if min(map(len, samples)) < _FEWEST_GAPS_TO_COMPARE:
            return False
        return bool(ks_2samp(*samples, method="asymp").pvalue > 0.05)

    def _chain(self, moves: np.ndarray, exact: list[int]) -> Chain:
        panel = Panel.of(self.gaps, np.zeros((len(self.gaps), 0)), np.isin(self.codes, exact))
        dynamics = Dynamics(self.n_states, moves, np.zeros((0, len(moves)), int), self.discrete)
        return Chain(dynamics, panel, Graded.exactly(self.n_states, self.codes))

    def _fit(self, moves: np.ndarray, exact: list[int]) -> Optimum:
        return maximise(self._chain(moves, exact), self.crude(moves), _MOST_ITERATIONS, _ROUGH)


def _waiting(gaps: np.ndarray, attended: np.ndarray) -> float:
    """The log likelihood of the waits for a visit, under a piecewise constant hazard."""
    shares = np.linspace(0, 1, int(np.sqrt(len(gaps))) + 1)[1:]
    ends = np.unique(np.quantile(gaps, shares, method="higher"))
    pieces, widths = np.searchsorted(ends, gaps), np.diff(ends, prepend=0)
    # Each gap waits through every piece up to its own, less the end of that one.
    reaching = np.cumsum(np.bincount(pieces)[::-1])[::-1]
    waited = reaching * widths - np.bincount(pieces, ends[pieces] - gaps)
    visits = np.bincount(pieces[attended], minlength=len(ends))
    some = (visits > 0) & (waited > 0)
    return float(visits[some] @ (np.log(visits[some] / waited[some]) - 1))
