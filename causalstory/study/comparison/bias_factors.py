"""How each adjusted variable shows in the data: its tie to the drug, and its tie to the event.

A variable's shift is what it alone would add to the crude estimate: the outcome that its effect
predicts among the exposed, against that among the others. For a rare outcome this is Bross's (1966)
bias factor.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from causalstory.engine.estimate import Effect
from causalstory.grounding.variables import Column, Design, Kind, Variable
from causalstory.rowsets import union

__all__ = ["BiasDesign", "BiasFactor", "Biases"]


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


class Biases(NamedTuple):
    """For each variable of a design, its shift, which is 0 unless it is adjusted for.

    `effects` and `tables` mean something for a binary variable. Tables are as in `Effect`.
    """

    variables: Sequence[Variable]
    shifts: np.ndarray
    effects: np.ndarray
    tables: np.ndarray

    def by_variable(
        self, adjusted: frozenset[Variable], is_ratio: bool
    ) -> dict[Variable, BiasFactor]:
        """Largest shift first."""
        found = {}
        for place, variable in enumerate(self.variables):
            if variable in adjusted:
                shift, effect = float(self.shifts[place]), float(self.effects[place])
                (ours, ill), (theirs, other_ill) = (
                    self.tables[:, place].round().astype(int).tolist()
                )
                own = (
                    ours,
                    theirs,
                    ill + other_ill,
                    other_ill,
                    math.exp(effect) if is_ratio else effect,
                )
                found[variable] = BiasFactor(shift, *own if variable.is_binary else ())
        return dict(sorted(found.items(), key=lambda item: (-item[1].shift, item[0].name)))


class BiasDesign:
    """A design, laid out so that all its variables' shifts are a few operations on arrays.

    For each class that has members among the `fitted`, it gains a column for their rows.
    """

    def __init__(
        self, variables: frozenset[Variable], fitted: frozenset[Variable], n_rows: int
    ) -> None:
        self.variables = sorted(
            (v for v in variables if v.columns), key=lambda variable: variable.name
        )
        members = _members(self.variables)
        covered = {
            broad: _any_of(narrower)
            for broad, narrow in members.items()
            if (narrower := [each for each in narrow if each in fitted])
        }
        self.design = design = Design([*self.variables, *covered.values(), *variables], n_rows)
        sizes = [len(variable.columns) for variable in self.variables]
        self._owners = np.repeat(np.arange(len(sizes)), sizes)
        self._firsts = np.cumsum([0, *sizes])[:-1]
        self._less = _column_pairs(design, covered.items())
        self._within = _column_pairs(
            design, ((n, b) for b, narrow in members.items() for n in narrow)
        )
        self._numeric = [
            (place, variable)
            for place, variable in enumerate(self.variables)
            if any(column.values is not None for column in variable.columns)
        ]
        self.is_binary = np.array([variable.is_binary for variable in self.variables], dtype=bool)

    def biases(
        self,
        effect: Effect,
        tables: np.ndarray,
        is_adjusted: np.ndarray,
        sizes: tuple[int, int],
        n_other_cases: int,
        groups: Callable[[], tuple[np.ndarray, np.ndarray]],
    ) -> Biases:
        """`sizes` count the two groups, and `groups` finds their masks if a number needs them."""
        own, is_ratio = _as_array(effect.coefficients, is_adjusted), effect.estimate.is_ratio
        baseline = logit((n_other_cases + 0.5) / (sizes[1] + 1)) if is_ratio else 0.0
        mean_at, link = (expit, logit) if is_ratio else (np.asarray, np.asarray)
        total, used = own, slice(len(self._owners))
        if len(self._within[0]):
            total, tables = own.copy(), tables.copy()
            np.add.at(total, self._within[0], own[self._within[1]])
            tables[:, self._less[0]] -= tables[:, self._less[1]]
        rises = (mean_at(baseline + total * is_adjusted) - mean_at(baseline))[used]
        ours, theirs = (
            mean_at(baseline)
            + np.bincount(self._owners, rises * table[used, 0], len(self.variables)) / size
            for table, size in zip(tables, sizes, strict=True)
        )
        for place, variable in self._numeric:
            linear = variable.times(own[self.design.columns([variable])], self.design.n_rows)
            ours[place], theirs[place] = (mean_at(baseline + linear[g]).mean() for g in groups())
        shifts = link(ours) - link(theirs)
        return Biases(self.variables, shifts, total[self._firsts], self.of_variables(tables))

    def of_variables(self, tables: np.ndarray) -> np.ndarray:
        """From tables by column to those of each variable's first."""
        return tables[:, self._firsts]


def _as_array(
    coefficients: Mapping[int, float] | np.ndarray, is_adjusted: np.ndarray
) -> np.ndarray:
    if isinstance(coefficients, np.ndarray):
        return np.where(is_adjusted, coefficients, 0.0)
    return np.array([coefficients.get(column, 0.0) for column in range(len(is_adjusted))])


def _members(variables: Sequence[Variable]) -> dict[Variable, list[Variable]]:
    """The narrower variables under each class or broad term."""
    binary = [variable for variable in variables if variable.is_binary]
    found = {
        broad: [v for v in binary if v.keys < broad.keys and _are_of_a_kind(v, broad)]
        for broad in binary
        if len(broad.keys) > 1
    }
    return {broad: narrower for broad, narrower in found.items() if narrower}


def _are_of_a_kind(first: Variable, second: Variable) -> bool:
    return first.kind == second.kind or {first.kind, second.kind} == {Kind.DRUG, Kind.DRUG_CLASS}


def _any_of(members: Sequence[Variable]) -> Variable:
    keys = frozenset().union(*(member.keys for member in members))
    rows = Column(lambda: union(member.rows for member in members))
    return replace(members[0], columns=(rows,), keys=keys)


def _column_pairs(design: Design, pairs: Iterable[tuple[Variable, Variable]]) -> np.ndarray:
    columns = [[design.columns([variable])[0] for variable in pair] for pair in pairs]
    return np.array(columns, dtype=int).reshape(-1, 2).T
