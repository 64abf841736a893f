"""What a person should be told about a table of solved cases, though it can be used."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from causalstory.cbr.features import Feature, Kind, Row, Schema, show
from causalstory.cbr.ontology import Ontology
from causalstory.wording import quoted

__all__ = ["doubts"]

# Among fewer different values than this, a wide gap is no surprise.
_FEWEST_BEFORE_A_JUMP = 20
_JUMP = 3
_ROWS_TO_JUDGE_UNITS = 1000
_FEWEST_TO_JUDGE_UNITS = 50
_LEAST_SHARE_NORMAL = 0.02


def doubts(
    schema: Schema, ontology: Ontology, rows: Sequence[Row], labels: Collection[str]
) -> Iterator[str]:
    yield from _outliers(schema, rows)
    yield from _other_units(schema, rows)
    yield from _not_in_ontology(schema, ontology, labels)
    yield from _not_in_cases(schema, ontology, labels)


def _outliers(schema: Schema, rows: Sequence[Row]) -> Iterator[str]:
    """Where no ontology says what is possible, a gap far wider than all that lies below it."""
    for column, feature in enumerate(schema.features):
        if feature.kind is not Kind.NUMBER or feature.possible != (None, None):
            continue
        values = np.unique(np.array([row[column] for row in rows if row[column] is not None]))
        is_jump = np.diff(values / _JUMP) > values[:-1] - values[:1]
        is_jump[:_FEWEST_BEFORE_A_JUMP] = False
        if is_jump.any():
            last, odd = values[is_jump.argmax() :][:2].tolist()
            yield (
                f"{feature.name} jumps from {show(last)} to {show(odd)}. It is kept, as nothing "
                "says what is possible: blank it if it is a slip."
            )


def _other_units(schema: Schema, rows: Sequence[Row]) -> Iterator[str]:
    """A reference range that fits hardly anyone is probably in other units than the column."""
    sample = rows[:: 1 + len(rows) // _ROWS_TO_JUDGE_UNITS]  # The ill may all be listed first.
    for column, feature in enumerate(schema.features):
        cells = (row[column] for row in sample)
        is_normal = [level == "normal" for level in map(feature.level, cells) if level]
        if len(is_normal) >= _FEWEST_TO_JUDGE_UNITS and np.mean(is_normal) < _LEAST_SHARE_NORMAL:
            yield (
                f"Hardly any {feature.name} is within the ontology's range of "
                f"{feature.reference_range}. If the units differ, its levels are wrong: convert it."
            )


def _not_in_ontology(schema: Schema, ontology: Ontology, labels: Collection[str]) -> Iterator[str]:
    if ontology.name and not ontology.statements:
        yield "The ontology has no cb:Statement, so every explanation is learned from the cases."
    unknown = sorted(set(labels) - set(ontology.meanings(labels))) if ontology.solutions else []
    if ontology.variables:
        unknown += [f.name for f in schema.features if not (f.is_described or f.part)]
    if unknown:
        names = quoted(unknown, most=30)
        yield f"Not in the ontology, so explained by learned statements: {names}."


def _not_in_cases(schema: Schema, ontology: Ontology, labels: Collection[str]) -> Iterator[str]:
    """A condition that its column cannot meet silences every statement about it."""
    statements = ontology.statements_for(schema, labels)
    for condition in dict.fromkeys(c for s in statements for c in (*s.premises, s.effect)):
        feature, state = schema.by_name.get(condition.feature), str(condition.state)
        if feature and not _can_be(feature, state):
            yield f"The ontology speaks of {feature.name} {state!r}, which no case has."


def _can_be(feature: Feature, state: str) -> bool:
    if feature.kind is Kind.NUMBER:
        return feature.normal is not None
    if feature.kind is Kind.FLAG:
        return state in ("yes", "no")
    return feature.knows(state)
