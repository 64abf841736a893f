"""A wide table as variables. Columns are background unless knowledge or the user says otherwise."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api import types
from scipy import sparse

from causalstory.concepts.names import name_key
from causalstory.engine.doubly_robust import DoublyRobust
from causalstory.engine.estimate import Model
from causalstory.errors import InputError, UnknownNameError
from causalstory.files.codes import case_codes
from causalstory.files.layout import heading_key
from causalstory.files.values import (
    NOT_AVAILABLE,
    VAST,
    commonest_spellings,
    find_level,
    levels_by_key,
)
from causalstory.grounding.columns import is_number, refuse_columns_that_determine, why_unusable
from causalstory.grounding.population import SMALLEST_SHARED, Exposure, Outcome, Population
from causalstory.grounding.variables import Kind, Variable, flag_or_categorical, numeric
from causalstory.kg.graph import KnowledgeGraph
from causalstory.records.wide import WideTable
from causalstory.rowsets import RowSet
from causalstory.wording import listed

__all__ = ["TablePopulation"]

# Three numbers may be a score, but also a status: censored, transplanted and dead.
_MOST_STATUS_CODES = 3
_MOST_QUOTED = 5
# Headings without case or spacing. The event cuts follow-up short, so adjusting for it misleads.
_UNIT = "(time|days|weeks|months|years)"
_FOLLOW_UP = re.compile(
    rf"followup{_UNIT}?|(fu|surv|survival|person){_UNIT}|{_UNIT}to(event|death|censoring)"
)
_AS_MEASUREMENT = "=mean"
_CAVEAT = (
    "The estimate is causal only if no confounder is missing, and if everything adjusted for came "
    "before the exposure. A table does not show when a column was measured: check the list above."
)


class TablePopulation(Population):
    """With `covariates`, exactly those columns are background, and all are adjusted for."""

    is_confidential = True

    def __init__(
        self,
        table: WideTable,
        knowledge: KnowledgeGraph,
        covariates: Sequence[str] | None = None,
        left_out: Sequence[str] = (),
    ) -> None:
        self.table, self._twins = table, _case_twins(table.frame.columns)
        named = [table.column(name) for name in covariates or ()]
        usable, unusable = [], {}
        for name, column in sorted(table.frame.items(), key=lambda item: item[0]):
            if name in table.faults:
                is_wanted = covariates is None or name in named
                if is_wanted and name_key(name) not in map(name_key, left_out):
                    raise InputError(f"{table.faults[name]} Correct it, or --exclude the column.")
                unusable[name] = "Not all of its values can be read as numbers."
            elif reason := why_unusable(column):
                unusable[name] = reason
            elif covariates is not None and name not in named:
                unusable[name] = "The analyst did not name it among the covariates."
            else:
                variable, key = _encode(name, column), self._key(name)
                usable.append(replace(variable, concept=key, keys=frozenset([key])))
        background, variables = ((), usable) if covariates is None else (usable, ())
        super().__init__(
            len(table),
            knowledge,
            tuple(background),
            tuple(variables),
            unusable,
            table.attrition,
            table.sources,
            caveats=(_CAVEAT,),
        )

    def exposure(self, drug: str) -> Exposure:
        heading, exposed = self._flag(drug)
        rows, among = np.flatnonzero(exposed.fillna(False)), np.flatnonzero(exposed.notna())
        if not 0 < len(rows) < len(among):
            problem = f"{'Every' if len(rows) else 'No'} patient is exposed to {drug!r}."
            gaps = " Empty cells count as unknown; write 0 for no."
            raise InputError(problem + gaps * exposed.hasnans)
        limit = among if len(among) < self.n_rows else None
        keys = frozenset([self._key(heading)])
        return Exposure(drug, rows, keys, {heading: None}, limit, f"{heading} missing")

    def _key(self, heading: str) -> str:
        return f"Code {heading}" if heading in self._twins else name_key(heading)

    def _flag(self, name: str) -> tuple[str, pd.Series]:
        heading, values = self._column(name)
        if not types.is_bool_dtype(values):
            raise InputError(_not_binary("exposure", heading, values))
        return heading, values

    def collinear(self, exposure: Exposure, share: float) -> tuple[Variable, ...]:
        """A table may record the exposure again in words, as doses, or with 0 and 1 swapped."""
        rows = np.arange(self.n_rows) if exposure.among is None else exposure.among
        exposed = exposure.mask(self.n_rows)[rows]
        return tuple(
            variable
            for variable in (*self.background, *self.variables)
            if variable.keys.isdisjoint(exposure.keys)
            and _tells(variable.as_states(self.n_rows).codes[rows], exposed, share)
        )

    def follow_up_times(self, outcome: Outcome) -> Iterator[Variable]:
        """A bare `time` may be background, so it counts only if it is shorter for the cases."""
        for variable in self.variables:
            column, key = self.table.frame[variable.name], heading_key(variable.name)
            if variable.keys & outcome.keys or not (key == "time" or _FOLLOW_UP.fullmatch(key)):
                continue
            if is_number(column) and (key != "time" or _is_cut_short(column, outcome)):
                yield variable

    def check_adjustable(self, variables: Iterable[Variable], outcome: Outcome) -> None:
        known = slice(None) if outcome.known is None else outcome.known
        columns = self.table.frame[[variable.name for variable in variables]][known]
        refuse_columns_that_determine(columns, pd.Series(outcome.values[known], name=outcome.name))

    def outcome(self, event: str, terms: Sequence[str] = ()) -> Outcome:
        name = event.removesuffix(_AS_MEASUREMENT)
        heading, values = self._any_of(terms) if terms else self._column(name)
        known, most_codes = values.notna().to_numpy(), _MOST_STATUS_CODES if name == event else 1
        if types.is_bool_dtype(values):
            cases = numbers = values.fillna(False).to_numpy(dtype=bool)
        elif types.is_numeric_dtype(values) and values.nunique() > most_codes:
            numbers = values.to_numpy(dtype=float, na_value=0.0)
            below_top = values[values < values.max()].max()
            cases = known & (numbers > min(values.median(), below_top))
        else:
            raise InputError(_not_binary("outcome", heading, values))
        if not cases.any():
            raise InputError(f"None of the patients has the event {event!r}.")
        keys = self.knowledge.terms(event).union(map(self._key, (heading, *terms)))
        measurements, recorded = (
            None if numbers is cases else numbers,
            None if known.all() else known,
        )
        return Outcome(event, RowSet.of_mask(cases), keys, {heading: None}, recorded, measurements)

    def _any_of(self, terms: Sequence[str]) -> tuple[str, pd.Series]:
        keys = set(map(self._key, terms))
        columns = dict(self._column(n) for n in self.table.frame if self._key(n) in keys)
        if not columns:
            raise InputError(f"No column is named for any of the terms {', '.join(terms)}.")
        for heading, values in columns.items():
            if not types.is_bool_dtype(values):
                raise InputError(_not_binary("outcome", heading, values))
        return " or ".join(columns), pd.DataFrame(columns).any(axis=1, skipna=False)

    def _column(self, name: str) -> tuple[str, pd.Series]:
        """The column for a name, a synonym, or `column=value`; as booleans where it is 0 and 1."""
        frame = self.table.frame
        if "=" in name and name not in frame:
            heading, _, level = name.partition("=")
            return _equals(frame[self.table.column(heading.strip())], level.strip())
        try:
            heading = self.table.column(name)
        except UnknownNameError:
            keys = self.knowledge.terms(name, narrower=False)
            synonyms = [column for column in frame if name_key(column) in keys]
            if len(synonyms) != 1:
                raise
            heading = synonyms[0]
        if heading in self.table.faults:
            raise InputError(self.table.faults[heading])
        return heading, _as_booleans(_finite(frame[heading]))

    def measure(self, concept: str, without: frozenset[str] = frozenset()) -> tuple[Variable, ...]:
        usable = (*self.background, *self.variables)
        if exact := tuple(variable for variable in usable if variable.name == concept):
            return exact
        keys = self.knowledge.terms(concept)
        return tuple(variable for variable in usable if variable.concept in keys)

    def measure_later(self, concept: str) -> tuple[Variable, ...]:
        return self.measure(concept)

    def event_vocabulary(self) -> list[str]:
        return list(self.table.frame)

    def estimator(self, covariates: sparse.csc_array, outcome: np.ndarray) -> Model:
        return DoublyRobust(covariates, outcome)


def _case_twins(headings: Iterable[str]) -> set[str]:
    """Headings such as the Read codes 137L. and 137l., which as names would be one."""
    codes = case_codes(headings)
    uses = Counter(map(name_key, codes))
    return {code for code in codes if uses[name_key(code)] > 1}


def _is_cut_short(times: pd.Series, outcome: Outcome) -> bool:
    return outcome.is_binary and bool(times.astype(float)[outcome.cases].mean() < times.mean())


def _tells(states: np.ndarray, exposed: np.ndarray, share: float) -> bool:
    """Whether guessing each state's commoner group is nearly always right, for both groups."""
    guessed = (2 * np.bincount(states, exposed) > np.bincount(states))[states]
    fewer_right = min(np.sum(guessed & exposed), np.sum(~guessed & ~exposed))
    return bool(fewer_right >= share * (fewer_right + np.sum(guessed != exposed)))


def _finite(column: pd.Series) -> pd.Series:
    if types.is_float_dtype(column) and (column.abs() >= VAST).any():
        raise InputError(f"The column {column.name!r} is infinite, or over {VAST:g}, on some rows.")
    return column


def _as_booleans(column: pd.Series) -> pd.Series:
    is_binary = types.is_numeric_dtype(column) and column.dropna().isin([0, 1]).all()
    return column.astype("boolean") if is_binary else column


def _equals(column: pd.Series, level: str) -> tuple[str, pd.Series]:
    texts = column.astype("str").str.removesuffix(".0")
    counts = texts.value_counts()
    spellings = commonest_spellings(counts.to_dict())
    by_key, wanted = levels_by_key(spellings), []
    for each in [level] if find_level(level, by_key) else map(str.strip, level.split("|")):
        if (found := find_level(each.removesuffix(".0"), by_key)) is None:
            problem = f"The column {column.name!r} never holds {each!r}."
            raise UnknownNameError.among(problem, each, counts.index[counts >= SMALLEST_SHARED])
        wanted.append(found)
    matches = texts.map(spellings).isin(wanted)
    unknown = column.isna() | (texts.str.lower().isin(NOT_AVAILABLE - {"-"}) & ~matches)
    return str(column.name), matches.astype("boolean").mask(unknown)


def _encode(name: str, column: pd.Series) -> Variable:
    if is_number(column):
        return numeric(name, Kind.COLUMN, _finite(column))
    return flag_or_categorical(name, Kind.COLUMN, _as_booleans(column))


def _not_binary(role: str, heading: str, values: pd.Series) -> str:
    """A screen writes this into its results, so a long column's rare values are not quoted."""
    counts = values.value_counts()
    common = counts[counts >= SMALLEST_SHARED] if len(counts) > _MOST_QUOTED else counts
    found = sorted(str(value).removesuffix(".0") for value in common.index)
    rare = ["values that few rows share"] * (len(common) < len(counts))
    shown = listed([*found, *rare], most=_MOST_QUOTED)
    allowed = "0 and 1, or yes and no" + (", or a measurement" if role == "outcome" else "")
    advice = f" Say which value counts, as in '{heading}={found[-1]}'." if found else ""
    if len(found) > 2:
        advice = f"{advice[:-1]}, or which do, as in '{heading}={found[-2]}|{found[-1]}'."
    if role == "outcome" and len(found) > 1 and types.is_numeric_dtype(values):
        advice += f" If it is a count or a score, write '{heading}{_AS_MEASUREMENT}'."
    return f"The {role} {heading!r} must hold {allowed}; it holds {shown or 'nothing'}.{advice}"
