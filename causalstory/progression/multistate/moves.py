"""States, the moves allowed between them, and the effects that moves share, as users write them.

>>> parse_moves("well-ill, ill > dead", ["well", "ill", "dead"]).tolist()
[[0, 1], [1, 2]]
"""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from rapidfuzz.distance import OSA
from scipy.sparse.csgraph import shortest_path

from causalstory.arguments import Names, as_names
from causalstory.errors import InputError, LimitError, UnknownNameError
from causalstory.files.values import find_level, levels_by_key
from causalstory.progression.visits import Visits, are_numbers, label
from causalstory.wording import listed

__all__ = [
    "MOST_STATES",
    "fewest_moves",
    "move_names",
    "parse_effects",
    "parse_moves",
    "state_number",
    "states_in",
]

MOST_STATES = 15
_MOST_SLIPS = 2
_GAP_CODES = (77, 88, 98, 99, 888, 999, 9999)

# Which changes in rank each named pattern allows among the living states.
_PATTERNS = {
    "forward": lambda change: change == 1,
    "onward": lambda change: change > 0,
    "neighbours": lambda change: abs(change) == 1,
    "any": lambda change: change != 0,
}


def states_in(visits: Visits, column: str, order: Names) -> list[str]:
    """The states in the order given; else by value; else by how late in a record they come."""
    seen = visits.states(column)
    states = [label(state) for state in as_names(order)] or list(seen.dropna().unique())
    if len(states) > MOST_STATES:
        raise LimitError(
            f"{column!r} has {len(states):,} different values ({listed(states, most=5)}); a model "
            f"may have at most {MOST_STATES} states. For a measurement, use `stages --measure`."
        )
    if len(levels_by_key(states)) < max(len(states), 2):
        found = listed(states, most=5) or "none"
        raise InputError(f"A model needs two or more different states of {column!r}; got {found}.")
    if as_names(order):
        return states
    if are_numbers(states):
        _refuse_gap_codes(visits, column, seen)
        return sorted(states, key=float)
    _refuse_slips(visits, column, seen)
    lateness = pd.Series(visits.ranks / np.diff(visits.starts)[visits.owners], seen.index)
    return list(lateness.groupby(seen).mean().sort_values(kind="stable").index)


def _refuse_gap_codes(visits: Visits, column: str, seen: pd.Series) -> None:
    """A 99 among 1, 2 and 3 may be a death, but not if subjects come back from it."""
    numbers = seen.astype(float).to_numpy()
    is_code = np.isin(np.abs(numbers), _GAP_CODES) | (numbers == -9)
    others = np.where(is_code, np.nan, numbers)
    is_left = np.isin(visits.previous(numbers), numbers[is_code]) & ~np.isnan(others)
    if is_left.any() and np.nanmax(np.abs(others)) <= MOST_STATES:
        row = np.flatnonzero(is_code & (numbers == visits.previous(numbers)[is_left][0]))[0]
        raise InputError(
            f"{visits.place(row)}: {column} is {numbers[row]:g}, which looks like a code for "
            "unknown. Empty such cells, or if it is a state, list them all with --states."
        )


def _refuse_slips(visits: Visits, column: str, seen: pd.Series) -> None:
    """A word at one or two visits that is a letter away from a common state."""
    counts = seen.value_counts()
    words = counts[counts.index.str.fullmatch(r"[^\W\d]{4,}")]
    for rare in words.index[words <= _MOST_SLIPS]:
        for common in words.index[words >= 5 * _MOST_SLIPS]:
            if OSA.distance(rare.casefold(), common.casefold()) == 1:
                raise InputError(
                    f"{visits.place((seen == rare).argmax())}: {column} is {rare!r}, which looks "
                    f"like a slip for {common!r}. Correct it, or list the states with --states."
                )


def state_number(state: object, states: Sequence[str]) -> int:
    if (found := find_level(label(state), levels_by_key(states))) is None:
        raise UnknownNameError(
            f"There is no state {label(state)!r}. The states are {listed(states)}."
        )
    return states.index(found)


def parse_moves(
    wanted: str | Sequence, states: Sequence[str], deaths: Sequence[int] = ()
) -> np.ndarray:
    """Rows (from, to) for a pattern's name, for text such as "1-2, 2-3", or for pairs.

    Under a pattern, every living state can also lead to each of `deaths`.
    """
    if isinstance(wanted, str) and wanted in _PATTERNS:
        living = [state for state in range(len(states)) if state not in deaths]
        moves = [(a, death) for a in living for death in deaths] + [
            (a, b)
            for i, a in enumerate(living)
            for j, b in enumerate(living)
            if _PATTERNS[wanted](j - i)
        ]
    else:
        items = [
            item
            for part in ([wanted] if isinstance(wanted, str) else wanted)
            for item in _items(part)
        ]
        moves = [_move(item, states) for item in items]
    for source, target in moves:
        if source == target or source in deaths:
            why = "staying needs no transition" if source == target else "nobody leaves death"
            raise InputError(f"{states[source]} → {states[target]} cannot be allowed: {why}.")
    if not moves:
        raise InputError("No transition is allowed, so there is nothing to fit.")
    return np.array(sorted(set(moves)))


def move_names(moves: np.ndarray, states: Sequence[str]) -> list[str]:
    return [f"{states[source]} → {states[target]}" for source, target in moves]


def fewest_moves(moves: np.ndarray, n_states: int) -> np.ndarray:
    """The length of the shortest route from each state to each, infinite where there is none."""
    allowed = np.zeros((n_states, n_states))
    allowed[*moves.T] = 1
    return shortest_path(allowed, unweighted=True)


def parse_effects(
    shared: Names, terms: Sequence[str], moves: np.ndarray, states: Sequence[str]
) -> np.ndarray:
    """Number the effect of each term on each move.

    "age" in `shared` gives age one effect on all moves, and "age: 1-2, 2-3" one on those two.
    """
    effects = np.arange(len(terms) * len(moves)).reshape(len(terms), len(moves))
    names = move_names(moves, states)
    for rule in as_names(shared):
        covariate, _, chosen = (part.strip() for part in rule.partition(":"))
        rows = [
            row
            for row, term in enumerate(terms)
            if covariate.casefold() in (term.casefold(), term.casefold().partition("=")[0])
        ]
        if not rows:
            problem = f"An effect of {covariate!r} cannot be shared: it is not a covariate."
            raise UnknownNameError.among(problem, covariate, terms)
        group = move_names(parse_moves(chosen, states), states) if chosen else names
        if absent := [name for name in group if name not in names]:
            raise InputError(f"{rule!r} names {absent[0]}, which is not an allowed transition.")
        for row in rows:
            joined = effects[row, np.isin(names, group)]
            effects[row, np.isin(effects[row], joined)] = joined.min()
    return np.unique(effects, return_inverse=True)[1].reshape(effects.shape)


def _items(part: Names) -> list:
    return [item for item in part.split(",") if item.strip()] if isinstance(part, str) else [part]


def _move(item: Names, states: Sequence[str]) -> tuple[int, int]:
    if len(pair := as_names(item)) == 2:
        return state_number(pair[0], states), state_number(pair[1], states)
    # A state's own name may hold a hyphen, so every place to split is tried.
    text, by_key = str(item), levels_by_key(states)
    for mark in re.finditer("->|[->→]", text):
        source, target = text[: mark.start()].strip(), text[mark.end() :].strip()
        if find_level(source, by_key) and find_level(target, by_key):
            return state_number(source, states), state_number(target, states)
    raise InputError(
        f"Cannot read the transition {text.strip()!r}. Write FROM-TO with the states "
        f"{listed(states)}, or name a pattern: {', '.join(_PATTERNS)}."
    )
