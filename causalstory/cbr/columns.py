"""Decide what each column of a table is: a number, a flag, a category, a set, or no feature."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace

import pandas as pd
from pandas.api import types

from causalstory.arguments import as_names
from causalstory.cbr.features import (
    NO_CATEGORY,
    SET_SEPARATOR,
    Feature,
    Kind,
    Part,
    Schema,
    categories_by_key,
    category_key,
    flag_of,
)
from causalstory.cbr.ontology import Ontology
from causalstory.errors import InputError, LimitError
from causalstory.files.identifiers import is_identifier, is_identifier_heading, is_person_heading
from causalstory.files.layout import heading_key
from causalstory.files.tables import Table
from causalstory.files.values import NOT_AVAILABLE, are_dates, commonest_spellings

__all__ = ["MAX_FEATURES", "infer_schema"]

MAX_FEATURES = 2000

_IDENTIFIER = "an identifier"
_LEAST_SHARE_OF_LISTS = 0.2
_MOST_BANDS = 20


def infer_schema(
    table: Table,
    target: str,
    ontology: Ontology,
    ignore: Collection[str],
    keep: Collection[str] = (),
) -> Schema:
    """`ignore` and `keep` overrule the judgement of which columns are features."""
    target = table.column(target)
    if len(table.frame.columns) > MAX_FEATURES + 1:
        raise LimitError(
            f"{table.name} has more than {MAX_FEATURES:,} columns, which is the limit."
        )
    ignored = {table.column(name): "left out on request" for name in as_names(ignore)}
    if target in ignored:
        raise InputError(f"{target!r} is the target, so it cannot be left out.")
    kept = {table.column(name) for name in as_names(keep)}
    features = []
    names = table.frame.columns.drop([target, *ignored])
    described = ontology.variables_for(names)
    for name in names:
        feature = described.get(name, Feature(name, Kind.CATEGORY))
        cells = _typed(table, name)
        feature = _completed(replace(feature, name=name), cells, table, ontology)
        if not feature.is_described and name not in kept and (why := _flaw(feature, cells)):
            ignored[name] = why
        else:
            features.append(feature)
    if not features:
        reasons = "".join(f" {name!r} is {why}." for name, why in ignored.items())
        raise InputError(f"{table.name} has no column to compare cases by.{reasons} See --keep.")
    return Schema(tuple(features), target, _identifier(table, ignored), ignored)


def _identifier(table: Table, ignored: Mapping[str, str]) -> str | None:
    """The first column that can name the cases. One that is headed as an identifier goes first."""
    headed = [name for name in ignored if is_identifier_heading(name)]
    judged = [name for name, why in ignored.items() if why == _IDENTIFIER]
    return next((name for name in (*headed, *judged) if _is_key(table.frame[name])), None)


def _typed(table: Table, name: str) -> pd.Series:
    """A word among numbers is a slip in a measurement, but not in an identifier."""
    try:
        return table.inferred(name)
    except InputError:
        if is_identifier_heading(name):
            return table.text(name)
        raise


def _completed(feature: Feature, typed: pd.Series, table: Table, ontology: Ontology) -> Feature:
    """What the ontology says of a column, with what its cells add."""
    if feature.kind is Kind.NUMBER:
        if not _is_banded(typed):
            return feature
        feature = replace(feature, normal=None, possible=(None, None))
    counts = table.text(feature.name).value_counts()
    texts = pd.Series(counts.index)
    feature = replace(feature, kind=_kind(feature, texts, typed))
    if feature.kind is Kind.FLAG and heading_key(feature.name).endswith("measured"):
        return replace(feature, part=Part.CONTEXT)
    if feature.kind in (Kind.NUMBER, Kind.FLAG):
        return feature
    words: Counter[str] = Counter()
    for text, count in counts[~counts.index.str.lower().isin(NO_CATEGORY)].items():
        parts = SET_SEPARATOR.split(text) if feature.kind is Kind.SET else [text]
        words.update(dict.fromkeys(filter(None, parts), count))
    return _with_vocabulary(feature, commonest_spellings(words, category_key), ontology)


def _is_banded(typed: pd.Series) -> bool:
    """Whether a measurement is given as a few levels, such as `high` or `18-40`, and no number."""
    if types.is_numeric_dtype(typed):
        return False
    levels = pd.Series(typed.dropna().unique()).astype("str")
    levels = levels[~levels.str.lower().isin(NOT_AVAILABLE)]
    return 2 <= len(levels) <= _MOST_BANDS and not levels.str.fullmatch(r"-?[\d.,]+").any()


def _kind(feature: Feature, texts: pd.Series, typed: pd.Series) -> Kind:
    texts = texts[~texts.str.lower().isin(NOT_AVAILABLE)]
    if texts.empty:
        return Kind.CATEGORY
    if _is_flag(feature, texts):
        return Kind.FLAG
    if types.is_numeric_dtype(typed) and not types.is_bool_dtype(typed):
        is_code = is_identifier_heading(feature.name) and not (typed.dropna() % 1).any()
        return Kind.CATEGORY if is_code else Kind.NUMBER
    return Kind.SET if texts.str.contains("[|;]").mean() >= _LEAST_SHARE_OF_LISTS else Kind.CATEGORY


def _is_flag(feature: Feature, texts: pd.Series) -> bool:
    """Wider than a yes/no column of a table: 1 and 0 count, and so does a column of `f` alone."""
    is_answer = (flag_of(text) is not None for text in texts)
    if feature.part is Part.HISTORY:
        # A stray word must not turn it into a category, and so silence its statements.
        return 2 * sum(is_answer) > len(texts)
    is_sex = heading_key(feature.name) in ("sex", "gender")
    return not is_sex and all(is_answer) and set(texts.str.lower()) != {"t", "n"}


def _with_vocabulary(feature: Feature, words: Collection[str], ontology: Ontology) -> Feature:
    """Add the words, commonest first. If most are concepts, add their synonyms and relatives."""
    spellings = categories_by_key(words)
    concepts = {word: c for word in spellings.values() if (c := ontology.concept(word))}
    if 2 * len(concepts) <= len(spellings):
        return replace(feature, spellings=spellings)
    written = {concept.label: word for word, concept in concepts.items()}
    lineage = {label for c in concepts.values() for label in (c.label, *c.broader)}
    broader = {}
    for concept in ontology.concepts:
        if not lineage.isdisjoint((concept.label, *concept.broader)):
            word = written.get(concept.label, concept.label)
            spellings |= {category_key(name): word for name in concept.names}
            broader[word] = tuple(written.get(label, label) for label in concept.broader)
    return replace(feature, spellings=spellings, broader=broader)


def _flaw(feature: Feature, typed: pd.Series) -> str | None:
    """Why a column is no feature."""
    if feature.kind in (Kind.FLAG, Kind.SET):
        return None
    if feature.kind is Kind.CATEGORY and is_identifier_heading(feature.name):
        is_name = is_person_heading(feature.name) or _is_key(typed) or is_identifier(typed)
        return _IDENTIFIER if is_name else None
    if types.is_datetime64_any_dtype(typed) or are_dates(typed):
        return "a date"
    if is_identifier(typed):
        return _IDENTIFIER if typed.dropna().is_unique else "free text"
    return None


def _is_key(cells: pd.Series) -> bool:
    return bool(cells.is_unique and not cells.hasnans)
