"""Graphs as the text that Tetrad, Graphviz and dagitty use.

In Tetrad text a name stands as it is, spaces included. One that could be mistaken for syntax
(`a;b`, `a --> b`, a line break) is written as a JSON string.
"""

import json
import re
from collections.abc import Collection, Sequence

from causalstory.engine.edges import MARKS_OF_SYMBOL, Edge, Mark
from causalstory.errors import InputError

__all__ = ["dagitty_text", "dot_text", "parse_tetrad", "tetrad_text"]

_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_SYMBOL = r"[-<o]-[->o]"
_NEEDS_QUOTES = re.compile(rf'^$|^[\s"(]|\s$|;|(?:^|\s){_SYMBOL}(?:\s|$)|^Graph \w+:')
_NUMBERING = re.compile(r"\d+\.\s+")
_EDGE = re.compile(rf"({_QUOTED}|\S.*?(?<=\S))\s++({_SYMBOL})\s++(.+)")
# Tetrad may follow an edge with its properties or its bootstrap frequencies.
_ANNOTATED = re.compile(rf"({_QUOTED}|\S+)(?:\s++(?:(?:dd|pd|nl|pl)\b|\[).*)?")

_LATER_SECTION = re.compile(r"Graph |(Ambiguous|Underline) triples|Dotted |={10}|-{10}")

_DOT_ENDS = {Mark.TAIL: "none", Mark.ARROW: "normal", Mark.CIRCLE: "odot"}
_DAGITTY_SYMBOLS = {
    "-->": "->",
    "---": "--",
    "<->": "<->",
    "o->": "@->",
    "o-o": "@-@",
    "--o": "--@",
}


def tetrad_text(nodes: Sequence[str], edges: Sequence[Edge]) -> str:
    written = {name: _tetrad_name(name, alone=len(nodes) == 1) for name in nodes}
    lines = ["Graph Nodes:", ";".join(written.values()), "", "Graph Edges:"]
    for number, edge in enumerate(edges, start=1):
        lines.append(f"{number}. {written[edge.source]} {edge.symbol} {written[edge.target]}")
    return "\n".join(lines) + "\n"


def _tetrad_name(name: str, alone: bool) -> str:
    plain = name.isprintable() and not _NEEDS_QUOTES.search(name) and not (alone and "," in name)
    return name if plain else json.dumps(name, ensure_ascii=not name.isprintable())


def parse_tetrad(text: str, source: str) -> tuple[list[str], list[Edge]]:
    """The nodes and edges of Tetrad text. What surrounds them, such as causal-cmd's settings
    above and the attributes below, is skipped.
    """
    nodes: list[str] = []
    known: set[str] = set()
    edges: list[Edge] = []
    section, has_ended = None, False
    for number, line in enumerate(map(str.strip, text.splitlines()), start=1):
        try:
            if not line or (section is None and line != "Graph Nodes:"):
                continue
            if line == "Graph Nodes:" and section:
                raise ValueError("a second graph begins here. Keep one in each file")
            if line in ("Graph Nodes:", "Graph Edges:"):
                section = line
            elif section == "Graph Nodes:":
                names = _parse_nodes(line)
                nodes += names
                known.update(names)
            elif _LATER_SECTION.match(line) and not _EDGE.fullmatch(line):
                has_ended = True
            elif not has_ended:
                edges.append(_parse_edge(line, known))
        except ValueError as error:
            raise InputError(f"{source}, line {number} ({line[:80]!r}): {error}.") from error
    if section is None:
        raise InputError(f"{source} has no 'Graph Nodes:' line, so it is not Tetrad's text.")
    if section != "Graph Edges:":
        raise InputError(f"{source} has no 'Graph Edges:' line, so it is not a whole Tetrad graph.")
    return nodes, edges


def _parse_nodes(line: str) -> list[str]:
    separator = ";" if ";" in line else ","
    names = map(str.strip, re.findall(rf"\s*+({_QUOTED}|[^{separator}]+)", line))
    # Tetrad puts a latent node in brackets here, and nowhere else.
    return [_unquoted(re.sub(r"^\((.+)\)$", r"\1", name)) for name in names if name]


def _parse_edge(line: str, known: Collection[str]) -> Edge:
    numbering = _NUMBERING.match(line)
    parts = _EDGE.fullmatch(line, numbering.end() if numbering else 0)
    if parts is None:
        raise ValueError("an edge looks like '1. a --> b', with one of --> --- <-> o-> o-o")
    left, symbol, right = parts.groups()
    if right not in known and (annotated := _ANNOTATED.fullmatch(right)):
        right = annotated[1]
    edge = Edge(_unquoted(left), _unquoted(right), *MARKS_OF_SYMBOL[symbol])
    for name in (edge.source, edge.target):
        if name not in known:
            raise ValueError(f"{name[:80]!r} is not listed under 'Graph Nodes:'")
    return edge


def _unquoted(name: str) -> str:
    return str(json.loads(name)) if name.startswith('"') else name


def dot_text(nodes: Sequence[str], edges: Sequence[Edge]) -> str:
    lines = [f"{_in_quotes(name)};" for name in nodes]
    for edge in edges:
        tail, head = _DOT_ENDS[edge.at_source], _DOT_ENDS[edge.at_target]
        ends = "" if edge.is_directed else f" [dir=both, arrowtail={tail}, arrowhead={head}]"
        lines.append(f"{_in_quotes(edge.source)} -> {_in_quotes(edge.target)}{ends};")
    return _block("digraph", lines)


def dagitty_text(kind: str, nodes: Sequence[str], edges: Sequence[Edge]) -> str:
    lines = [_dagitty_name(name) for name in nodes]
    for edge in edges:
        symbol = _DAGITTY_SYMBOLS[edge.symbol]
        lines.append(f"{_dagitty_name(edge.source)} {symbol} {_dagitty_name(edge.target)}")
    return _block(kind, lines)


def _dagitty_name(name: str) -> str:
    """dagitty escapes only quotes and line ends, and allows no control character in a name."""
    text = re.sub(r"[\x00-\x1f\x7f]", lambda found: repr(found[0])[1:-1], name)
    # An escaped line end stands for nothing, and keeps a last backslash off the closing quote.
    ending = "\\\n" if text.endswith("\\") else ""
    return '"' + text.replace('"', '\\"') + ending + '"'


def _in_quotes(name: str) -> str:
    escaped = name.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'


def _block(keyword: str, lines: Sequence[str]) -> str:
    return f"{keyword} {{\n" + "".join(f"  {line}\n" for line in lines) + "}\n"
