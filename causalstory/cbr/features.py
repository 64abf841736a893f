"""What a case's problem is made of, and how one cell becomes a value.

>>> tsh = Feature("TSH", Kind.NUMBER, normal=(0.2, 6.0))
>>> tsh.level(tsh.read("6")), tsh.level(tsh.read(6.1))
('normal', 'high')
"""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

import numpy as np
import pandas as pd

from causalstory.errors import InputError, UnknownNameError
from causalstory.files.layout import heading_key
from causalstory.files.values import (
    NOT_AVAILABLE,
    TRUTH,
    WHOLE_NUMBER,
    find_level,
    label_key,
    levels_by_key,
)

__all__ = [
    "LEVELS",
    "NO_CATEGORY",
    "SET_SEPARATOR",
    "Feature",
    "Kind",
    "Part",
    "Problem",
    "Row",
    "Schema",
    "Value",
    "categories_by_key",
    "category_key",
    "find_category",
    "flag_of",
    "show",
]

Value = float | bool | str | tuple[str, ...]
Problem = Mapping[str, Value]
"""A case's known values by feature name. An unknown value is absent."""
Row = tuple[Value | None, ...]
"""The same, in the order of the schema's features."""

LEVELS = ("low", "normal", "high")
SET_SEPARATOR = re.compile(r"\s*[|;]\s*")
# "None", "unknown" and "-" are left out: each is a real category in some table.
NO_CATEGORY = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null"})

_FLAGS = TRUTH | {"1": True, "0": False}


class Kind(StrEnum):
    NUMBER = "number"
    FLAG = "flag"
    CATEGORY = "category"
    SET = "set"


class Part(StrEnum):
    """A feature's part in a causal account, in time order. Context has none."""

    BACKGROUND = "background"
    HISTORY = "history"
    TEST = "test"
    CONTEXT = "context"


def category_key(text: str) -> str:
    """Equal for `Primary hypothyroid` and `primary_hypothyroid`, but not for `A+` and `A-`."""
    return re.sub(WHOLE_NUMBER, r"\1", label_key(text.replace("_", " ")))


def categories_by_key(labels: Collection[str]) -> dict[str, str]:
    return levels_by_key(labels, category_key)


def find_category(text: str, by_key: Mapping[str, str]) -> str | None:
    return find_level(text, by_key, category_key)


def flag_of(text: str) -> bool | None:
    return _FLAGS.get(category_key(text))


def show(value: Value | None) -> str:
    """A value for reading. A number keeps every digit, so that it never rounds across a limit."""
    if value is None:
        return "not recorded"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return value if isinstance(value, str) else " | ".join(value)


@dataclass(frozen=True)
class Feature:
    """One column of the cases.

    names: what the ontology calls it, its label first.
    normal: the reference range. Both limits are normal.
    possible: the least and the most that can be true.
    spellings: each known category or set member, under the key of every way to write it.
    broader: the ontology's broader concepts of each category or set member.
    """

    name: str
    kind: Kind
    names: tuple[str, ...] = ()
    part: Part | None = None
    normal: tuple[float | None, float | None] | None = None
    possible: tuple[float | None, float | None] = (None, None)
    spellings: Mapping[str, str] = field(default_factory=dict, repr=False)
    broader: Mapping[str, tuple[str, ...]] = field(default_factory=dict, repr=False)

    @property
    def label(self) -> str:
        return self.names[0] if self.names else self.name

    @property
    def is_described(self) -> bool:
        """Whether the ontology has it as a variable, or its values as concepts."""
        return bool(self.names or self.broader)

    def read(self, cell: object) -> Value | None:
        """The value of a cell, or None if it is empty."""
        if type(cell) is float and self.kind is Kind.NUMBER:
            return None if math.isnan(cell) else cell
        if isinstance(cell, list | tuple | set | frozenset | np.ndarray):
            cell = "|".join(map(str, cell))
        if not pd.api.types.is_scalar(cell):
            raise InputError(f"{self.name} needs one value, not a {type(cell).__name__}.")
        if pd.isna(cell):
            return None
        text = str(cell).strip()
        if self.kind in (Kind.NUMBER, Kind.FLAG):
            return None if not text or text.lower() in NOT_AVAILABLE else self._measure(text)
        if text.lower() in NO_CATEGORY:
            return None
        if self.kind is Kind.CATEGORY:
            return self.spell(text)
        return tuple(sorted({self.spell(m) for m in SET_SEPARATOR.split(text) if m})) or None

    def _measure(self, text: str) -> float | bool:
        if self.kind is Kind.FLAG and (flag := flag_of(text)) is not None:
            return flag
        try:
            return float(text)
        except ValueError:
            allowed = "yes or no" if self.kind is Kind.FLAG else "a number"
            raise InputError(f"column {self.name!r}: {text!r} is not {allowed}.") from None

    def spell(self, text: str) -> str:
        """A category as the stored cases write it."""
        return find_category(text, self.spellings) or text

    def knows(self, text: str) -> bool:
        return find_category(text, self.spellings) is not None

    def is_possible(self, value: Value) -> bool:
        if not isinstance(value, float):
            return True
        return self.kind is Kind.NUMBER and math.isfinite(value) and _within(value, self.possible)

    def level(self, value: Value | None) -> str | None:
        if self.normal is None or not isinstance(value, float):
            return None
        if _within(value, self.normal):
            return "normal"
        return "low" if self.normal[0] is not None and value < self.normal[0] else "high"

    def members(self, value: Value | None) -> tuple[str, ...]:
        """A flag, category or set as words, with their broader concepts."""
        if value is None:
            return ()
        own = value if isinstance(value, tuple) else (show(value),)
        return tuple(dict.fromkeys([*own, *(b for m in own for b in self.broader.get(m, ()))]))

    @property
    def reference_range(self) -> str:
        low, high = self.normal or (None, None)
        if low is None:
            return "" if high is None else f"up to {show(high)}"
        return f"{show(low)} or more" if high is None else f"{show(low)} to {show(high)}"


def _within(value: float, limits: tuple[float | None, float | None]) -> bool:
    low, high = limits
    return (low is None or value >= low) and (high is None or value <= high)


@dataclass(frozen=True)
class Schema:
    """The columns of a case base. `ignored` gives the reason for each that is no feature."""

    features: tuple[Feature, ...]
    target: str
    identifier: str | None = None
    ignored: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def by_name(self) -> dict[str, Feature]:
        return {feature.name: feature for feature in self.features}

    @cached_property
    def _by_key(self) -> dict[str, Feature]:
        others = {heading_key(name): f for f in self.features for name in f.names}
        return others | {heading_key(f.name): f for f in self.features}

    def find(self, heading: str) -> Feature | None:
        """The feature under this heading, whatever its case and spacing."""
        return self.by_name.get(heading) or self._by_key.get(heading_key(heading))

    def feature(self, heading: str) -> Feature:
        if feature := self.find(heading):
            return feature
        raise UnknownNameError.among(
            f"The case base has no column {heading!r}.", heading, self.by_name
        )

    @cached_property
    def other_keys(self) -> Collection[str]:
        """The headings that belong in a table of cases without being features."""
        return {heading_key(name) for name in (self.target, *self.ignored)}

    def finding(self, solution: str) -> str:
        """A solution for a sentence. A code such as 1 or "yes" says nothing without its column."""
        is_word = sum(map(str.isalpha, solution)) > 2 and flag_of(solution) is None
        return solution if is_word else f"{self.target} = {solution}"

    def row(self, problem: Problem) -> Row:
        return tuple(problem.get(name) for name in self.by_name)

    def problem(self, row: Row) -> dict[str, Value]:
        pairs = zip(self.by_name, row, strict=True)
        return {name: value for name, value in pairs if value is not None}
