"""Columns of a long table as numbers for a model, coded the same way in fitting and afterwards."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from causalstory.arguments import Names, as_names
from causalstory.errors import InputError, LimitError
from causalstory.files.values import label_key
from causalstory.progression.visits import Visits
from causalstory.wording import listed

__all__ = [
    "MOST_LEVELS",
    "Coding",
    "carried_forward",
    "encode",
    "holds_numbers",
    "learn_coding",
    "measured",
    "with_covariates",
]

MOST_LEVELS = 50

Coding = dict[str, list[str] | None]
"""For each column, its levels with the reference first, or None if it holds numbers."""


def learn_coding(visits: Visits, columns: Names) -> Coding:
    coding: Coding = {}
    for name in map(visits.column, as_names(columns)):
        if holds_numbers(visits, name) or visits.recorded.frame[name].isna().all():
            coding[name] = None
            continue
        levels = sorted(sorted(visits.recorded.labels(name).dropna().unique()), key=label_key)
        if len(levels) > MOST_LEVELS:
            raise LimitError(
                f"{name!r} has {len(levels):,} different texts ({listed(levels, most=3)}); "
                f"a category may have at most {MOST_LEVELS}."
            )
        coding[name] = levels
    return coding


def holds_numbers(visits: Visits, name: str) -> bool:
    """A measurement with a stray word in it is refused here, lest it be read as a category."""
    return is_numeric_dtype(visits.frame[name]) or is_numeric_dtype(visits.table.inferred(name))


def encode(visits: Visits, coding: Mapping[str, Sequence[str] | None]) -> pd.DataFrame:
    """A row a visit. A category becomes `name=level` indicators, and missing stays NaN."""
    columns = {}
    for name, levels in coding.items():
        if levels is None:
            columns[name] = visits.numbers(name)
            continue
        codes = visits.level_codes(name, levels)
        for code, level in enumerate(levels[1:], 1):
            columns[f"{name}={level}"] = np.where(codes < 0, np.nan, codes == code)
    values = np.column_stack([np.zeros((len(visits), 0)), *columns.values()])
    return pd.DataFrame(values, columns=list(columns))


def carried_forward(visits: Visits, coding: Coding) -> pd.DataFrame:
    """Covariates, each keeping its last known value, even one from a row that was left out."""
    recorded = visits.recorded
    values, rows = encode(recorded, coding), recorded.frame.index.get_indexer(visits.frame.index)
    return pd.DataFrame(recorded.latest(values.to_numpy())[rows], columns=values.columns)


def with_covariates(visits: Visits, coding: Coding) -> Visits:
    """The visits at which every covariate has a value to carry forward."""
    unknown = np.isnan(carried_forward(visits, coding).to_numpy()).any(axis=1)
    return visits.where(~unknown, "no value yet of a covariate")


def measured(visits: Visits, name: str, log: bool) -> np.ndarray:
    """An outcome's values, or their logarithms."""
    values = visits.numbers(name)
    if log and (values <= 0).any():
        row = (values <= 0).argmax()
        raise InputError(f"{visits.place(row)}: {name} is {values[row]:g}, which has no logarithm.")
    return np.log(values) if log else values
