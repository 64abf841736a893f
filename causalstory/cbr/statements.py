"""Causal statements: conditions that together stand in a relation to an effect.

A statement is written as people say it: `TSH high and TT4 low causes primary hypothyroid`.
"""

import math
import re
import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from importlib.resources import files

from causalstory.cbr.features import (
    LEVELS,
    Feature,
    Kind,
    Problem,
    Schema,
    categories_by_key,
    find_category,
    flag_of,
    show,
)
from causalstory.errors import InputError, LimitError, UnknownNameError

__all__ = [
    "AGAINST",
    "LEARNED_RELATION",
    "MAX_STATEMENT_LENGTH",
    "SENTENCES",
    "Condition",
    "Origin",
    "Statement",
    "Strength",
    "parse_statement",
]

SENTENCES = tomllib.loads(
    files("causalstory.ontologies").joinpath("sentences.toml").read_text(encoding="utf-8")
)
AGAINST = "argues against"
LEARNED_RELATION = "goes with"
MAX_STATEMENT_LENGTH = 1000

_RELATION = re.compile(rf"\s({'|'.join(SENTENCES['relations'])})\s", re.IGNORECASE)
_AND = re.compile("( and )", re.IGNORECASE)
_NUMBER = r"[-+]?\d*\.?\d+(?:e[-+]?\d+)?"
_INTERVAL = re.compile(rf"(?:(?:>|above) ?({_NUMBER}))? ?(?:(?:<=|up to) ?({_NUMBER}))?")


class Origin(StrEnum):
    """Who says so, the most trusted first."""

    PERSON = "person"
    ONTOLOGY = "ontology"
    LEARNED = "learned"


@dataclass(frozen=True)
class Condition:
    """A feature at a level, in a category or in an interval; with none of these, unrecorded.

    A condition on the target column is a solution.
    """

    feature: str
    state: str | None = None
    above: float | None = None
    up_to: float | None = None

    @property
    def is_interval(self) -> bool:
        return self.above is not None or self.up_to is not None

    @property
    def is_unrecorded(self) -> bool:
        return self.state is None and not self.is_interval

    @property
    def test(self) -> str:
        """What is asked of the feature, in words."""
        if not self.is_interval:
            return self.state or "not recorded"
        limits = (("above", self.above), ("up to", self.up_to))
        return " ".join(f"{word} {show(limit)}" for word, limit in limits if limit is not None)

    def holds(self, problem: Problem, schema: Schema) -> bool:
        value = problem.get(self.feature)
        if self.is_unrecorded:
            return value is None
        if value is None:
            return False
        feature = schema.by_name[self.feature]
        if not isinstance(value, float):
            return self.state in feature.members(value)
        if not self.is_interval:
            return feature.level(value) == self.state
        return (self.above is None or value > self.above) and (
            self.up_to is None or value <= self.up_to
        )

    def __str__(self) -> str:
        return self.feature if self.state == "yes" else f"{self.feature} {self.test}"


@dataclass(frozen=True)
class Strength:
    """The effect's probability in the learned network, before and after do(causes)."""

    before: float
    after: float
    n_cases: int


@dataclass(frozen=True, eq=False)
class Statement:
    """Two statements are equal if they say the same, whoever says it and in whatever order.

    finding: how to word an effect that is a solution. None for any other effect.
    """

    premises: tuple[Condition, ...]
    relation: str
    effect: Condition
    origin: Origin
    finding: str | None = None
    strength: Strength | None = None

    @cached_property
    def _meaning(self) -> frozenset[object]:
        return frozenset([*self.premises, (self.relation, self.effect)])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Statement) and self._meaning == other._meaning

    def __hash__(self) -> int:
        return hash(self._meaning)

    def applies(self, problem: Problem, schema: Schema) -> bool:
        return all(premise.holds(problem, schema) for premise in self.premises)

    def __str__(self) -> str:
        """The statement as `parse_statement` reads it."""
        if self.finding is not None:
            effect = str(self.effect.state)
        elif "level" in SENTENCES["relations"][self.relation]:
            effect = self.effect.feature
        else:
            effect = str(self.effect)
        return f"{' and '.join(map(str, self.premises))} {self.relation} {effect}"


def parse_statement(text: str, schema: Schema, solutions: Collection[str]) -> Statement:
    """A person's statement, from its sentence."""
    if len(text) > MAX_STATEMENT_LENGTH:
        raise LimitError(f"A statement may have {MAX_STATEMENT_LENGTH} characters at most.")
    sentence = " ".join(text.split())
    refusals: list[InputError] = []
    # The name of a column may hold a relation's words too, as "causes of injury" does.
    for found in _RELATION.finditer(sentence):
        causes, effect = sentence[: found.start()], sentence[found.end() :]
        try:
            return _statement(
                _premises(causes, schema), found[1].lower(), effect, schema, solutions
            )
        except InputError as error:
            refusals.append(error)
    if refusals:
        raise type(refusals[-1])(f"In {text!r}: {refusals[-1]}")
    raise InputError(
        f"Cannot read the statement {text!r}. Write CAUSE [and CAUSE] RELATION EFFECT, "
        f"where the relation is one of: {', '.join(SENTENCES['relations'])}."
    )


def _premises(text: str, schema: Schema) -> tuple[Condition, ...]:
    """Conditions joined by "and", which may also be part of a name, as in "head and neck"."""
    pieces = _AND.split(text)
    premises: list[Condition] = []
    refusals: list[InputError] = []
    start = 0
    for stop in range(1, len(pieces) + 1, 2):
        try:
            premises.append(_condition("".join(pieces[start:stop]), schema))
            refusals, start = [], stop + 1
        except InputError as error:
            refusals.append(error)
    if refusals:
        raise refusals[0]
    return tuple(dict.fromkeys(premises))


def _statement(
    premises: tuple[Condition, ...],
    relation: str,
    effect: str,
    schema: Schema,
    solutions: Collection[str],
) -> Statement:
    labels = categories_by_key(solutions)
    if level := SENTENCES["relations"][relation].get("level"):
        outcome, finding = _state(schema.feature(effect), level), None
    elif label := find_category(effect, labels):
        outcome, finding = Condition(schema.target, label), schema.finding(label)
    elif relation != AGAINST and _split(effect, schema):
        outcome, finding = _condition(effect, schema), None
    else:
        problem = f"{effect!r} is not a solution in this case base."
        raise UnknownNameError.among(problem, effect, solutions)
    if outcome in premises:
        raise InputError(f"{outcome} would be its own cause.")
    return Statement(premises, relation, outcome, Origin.PERSON, finding)


def _split(text: str, schema: Schema) -> tuple[Feature, str] | None:
    """The longest feature name at either end of the text, and the other words."""
    words = re.sub(r"([<>]=?)", r" \1 ", text).split()
    for size in range(len(words), 0, -1):
        for name, rest in ((words[:size], words[size:]), (words[-size:], words[:-size])):
            if feature := schema.find(" ".join(name)):
                return feature, re.sub(r"^(is|has|=) ", "", " ".join(rest))
    return None


def _condition(text: str, schema: Schema) -> Condition:
    if found := _split(text, schema):
        return _state(*found)
    problem = f"{text!r} names no column of the case base."
    raise UnknownNameError.among(problem, text, schema.by_name)


def _state(feature: Feature, text: str) -> Condition:
    word = text.lower().removesuffix(".")
    if word == "not recorded":
        return Condition(feature.name)
    if feature.kind is Kind.FLAG:
        flag = {"": True, "not": False}.get(word, flag_of(word))
        if flag is None:
            raise InputError(f"{feature.name} is yes or no, and cannot be {text!r}.")
        return Condition(feature.name, show(flag))
    if feature.kind is Kind.NUMBER:
        return _number_state(feature, word)
    if not feature.knows(text):
        problem = f"{feature.name} has no category {text!r}."
        raise UnknownNameError.among(problem, text, feature.spellings.values())
    return Condition(feature.name, feature.spell(text))


def _number_state(feature: Feature, word: str) -> Condition:
    if word in LEVELS and feature.normal:
        return Condition(feature.name, word)
    if word and (limits := _INTERVAL.fullmatch(word)):
        above, up_to = (None if limit is None else float(limit) for limit in limits.groups())
        ends = [limit for limit in (above, up_to) if limit is not None]
        if not all(map(math.isfinite, ends)) or ends != sorted(set(ends)):
            raise InputError(f"No {feature.name} is {word}.")
        return Condition(feature.name, None, above, up_to)
    levels = "low, normal, high, " if feature.normal else ""
    raise InputError(
        f"{feature.name} cannot be {word!r}{'' if levels else ': it has no reference range'}. "
        f"Follow it with {levels}'above 5', 'up to 5' or 'not recorded'."
    )
