"""Anchors: codes that one comorbidity alone can cause. They give it a name and a meaning."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

import pandas as pd

from causalstory.arguments import as_names
from causalstory.concepts.names import name_key
from causalstory.errors import InputError, UnknownNameError
from causalstory.files.codes import case_codes
from causalstory.files.tables import TableSource, read_table
from causalstory.progression.comorbidity.windows import plain_codes

if TYPE_CHECKING:
    from causalstory.kg.graph import KnowledgeGraph

__all__ = ["Anchors", "read_titles", "resolve_anchors"]

Anchors = Mapping[str, Sequence[str]] | Sequence[str]
"""Codes by comorbidity. A name with no codes takes them from the knowledge graph."""

_TITLE_HEADINGS = dict.fromkeys(["title", "name", "label", "long_title"], "description")


def read_titles(source: TableSource | None) -> dict[str, str]:
    """Each code's title, from a table with the columns `code` and `description`."""
    if source is None:
        return {}
    table = read_table(source, required=["code", "description"], aliases=_TITLE_HEADINGS)
    pairs = pd.concat([table.text("code"), table.text("description")], axis=1).dropna()
    plain = plain_codes(table.text("code").dropna().unique())
    return {plain[code]: title for code, title in pairs.itertuples(index=False)}


def resolve_anchors(
    anchors: Anchors, titles: Mapping[str, str], knowledge: "KnowledgeGraph | None"
) -> dict[str, list[str]]:
    """The codes of each anchored comorbidity. `titles` has every code of the model as a key."""
    wanted = anchors if isinstance(anchors, Mapping) else dict.fromkeys(as_names(anchors), ())
    if knowledge is None and not all(map(as_names, wanted.values())):
        from causalstory.kg.graph import KnowledgeGraph

        knowledge = KnowledgeGraph.starter()
    resolved = {}
    owner_of: dict[str, str] = {}
    for name, patterns in wanted.items():
        if as_names(patterns) or knowledge is None:
            codes = [c for given in as_names(patterns) for c in _matching(given, titles)]
        else:
            codes = _known_as(name, titles, knowledge)
        resolved[name] = sorted(set(codes))
        for code in resolved[name]:
            if owner_of.setdefault(code, name) != name:
                raise InputError(
                    f"Code {code} anchors both {owner_of[code]!r} and {name!r}, "
                    "but an anchor belongs to one comorbidity."
                )
    return resolved


def _matching(typed: str, titles: Mapping[str, str]) -> list[str]:
    is_exact = any(fnmatchcase(code, typed) for code in case_codes(titles))
    pattern = typed if is_exact else plain_codes([typed], titles)[typed]
    if codes := [code for code in titles if code == pattern or fnmatchcase(code, pattern)]:
        return codes
    problem = f"The anchor {pattern!r} is not among the codes that are common enough to model."
    raise UnknownNameError.among(problem, pattern, titles)


def _known_as(name: str, titles: Mapping[str, str], knowledge: "KnowledgeGraph") -> list[str]:
    """The codes whose title, or own text, is the concept, a synonym or a narrower term."""
    terms = knowledge.terms(name)
    if codes := [c for c, title in titles.items() if terms & {name_key(c), name_key(title)}]:
        return codes
    problem = (
        f"No code is titled {name!r}, or anything that the knowledge graph files under it. "
        f"Supply the codes' descriptions, or give its codes, as in '{name}=CODE,CODE'."
    )
    raise UnknownNameError.among(problem, name, filter(None, titles.values()))
