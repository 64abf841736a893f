"""Write a network in the Bayesian Interchange Format (BIF).

BIF has no escaping, so `HbA1c (%)` is written as a plain word, `HbA1c`. The true name goes beside
it, percent-encoded, in a property that other programs pass over and `CausalNetwork.read` restores.

Not pgmpy's writer, which takes twenty times as long, and seconds to import (benchmarks/bif.py).
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import product
from urllib.parse import quote

from causalstory.engine.graph import Edge
from causalstory.engine.network.nodes import Node

__all__ = ["CHOSEN_PROPERTY", "NAME_PROPERTY", "STATES_PROPERTY", "bif_text"]

NAME_PROPERTY = "causalstory_name"
STATES_PROPERTY = "causalstory_states"
CHOSEN_PROPERTY = "causalstory_chosen_parents"

_NOT_IN_NAME = re.compile(r"[^A-Za-z0-9_.-]+")
_NOT_IN_STATE = re.compile(r"(?:[^A-Za-z0-9_.<>=+/-]|/(?=/))+")
# pgmpy takes these for its keywords even inside a word, such as "defaulted" or "stable-angina".
_KEYWORD = re.compile(r"(?:table|default)(?=[\d.eE+-])")


def bif_text(nodes: Mapping[str, Node], chosen: Collection[Edge]) -> str:
    words = dict(zip(nodes, _plain_words(list(nodes), _NOT_IN_NAME), strict=True))
    states = {name: _plain_words(node.states, _NOT_IN_STATE) for name, node in nodes.items()}
    lines = ["network causalstory {", "}"]
    for name, node in nodes.items():
        properties = {
            NAME_PROPERTY: [name] if words[name] != name else [],
            STATES_PROPERTY: node.states if states[name] != node.states else [],
            CHOSEN_PROPERTY: [edge.source for edge in chosen if edge.target == name],
        }
        lines.append(f"variable {words[name]} {{")
        lines.append(f"  type discrete [ {len(node.states)} ] {{ {', '.join(states[name])} }};")
        for key, values in properties.items():
            if values:
                encoded = ",".join(quote(value, safe="") for value in values)
                lines.append(f"  property {key} = {encoded};")
        lines.append("}")
    for node in nodes.values():
        lines += _probability_block(node, words, states)
    return "\n".join(lines) + "\n"


def _probability_block(
    node: Node, words: Mapping[str, str], states: Mapping[str, Sequence[str]]
) -> Iterator[str]:
    rows = node.table.reshape(-1, len(node.states)).tolist()
    numbers = ", ".join(["%.12g"] * len(node.states))
    if node.parents:
        parents = ", ".join(words[parent] for parent in node.parents)
        yield f"probability ( {words[node.name]} | {parents} ) {{"
        conditions = product(*(states[parent] for parent in node.parents))
        for condition, row in zip(conditions, rows, strict=True):
            yield f"  ({', '.join(condition)}) {numbers % tuple(row)};"
    else:
        yield f"probability ( {words[node.name]} ) {{"
        yield f"  table {numbers % tuple(rows[0])};"
    yield "}"


def _plain_words(names: Sequence[str], unsafe: re.Pattern[str]) -> tuple[str, ...]:
    """A safe word for each name, distinct even to a reader that ignores case."""
    stems = {
        name: _KEYWORD.sub(
            lambda found: found[0].title(), "_".join(filter(None, unsafe.split(name)))
        )
        or "x"
        for name in names
    }
    words: dict[str, str] = {}
    taken: set[str] = set()
    # Names that are safe as they stand choose first, and so are kept.
    for name in sorted(names, key=lambda name: stems[name] != name):
        word, copy = stems[name], 1
        while word.lower() in taken:
            copy += 1
            word = f"{stems[name]}_{copy}"
        words[name] = word
        taken.add(word.lower())
    return tuple(words[name] for name in names)
