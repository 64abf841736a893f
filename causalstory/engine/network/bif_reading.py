"""Read the Bayesian Interchange Format (BIF) as bnlearn, pgmpy and JavaBayes write it.

Not pgmpy's reader, which can lose or misread a table (tests/test_libraries.py).
"""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import unquote

import numpy as np

from causalstory.engine.graph import Edge
from causalstory.engine.network.bif_writing import CHOSEN_PROPERTY, NAME_PROPERTY, STATES_PROPERTY
from causalstory.engine.network.nodes import Node, TableNode, check_table_size
from causalstory.errors import InputError, LimitError

__all__ = ["MAX_NETWORK_CELLS", "parse_bif"]

# One `default` line can stand for a whole table, so a file's size is no bound on memory.
MAX_NETWORK_CELLS = 2**25
_MOST_PARENTS = 50
# Published tables are rounded, some to two decimals.
_ROUNDING = 0.021

_COMMENT = re.compile(r'("[^"]*")|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_TEXT = r'(?:"[^"]*"|[^{}"]++)*+'
_BLOCK = re.compile(
    rf"\s*+(network|variable|probability)\b({_TEXT})\{{({_TEXT}(?:\{{{_TEXT}\}}{_TEXT})*+)\}}"
)
_STATEMENT = re.compile(r'\s*+((?:"[^"]*"|[^;"]++)++)')
_TYPE = re.compile(r"type\s+discrete\s*\[\s*(\d+)\s*\]\s*\{(.*)\}\s*", re.DOTALL)
_PROPERTY = re.compile(r"property\s+(\w+)\s*=(.*)", re.DOTALL)
_ENTRY = re.compile(r"(?:(table|default)|\((.*)\))([^()]*)", re.DOTALL)


@dataclass
class _Variable:
    name: str
    states: list[str]
    properties: dict[str, list[str]] = field(default_factory=dict)

    @cached_property
    def position(self) -> dict[str, int]:
        return {state: position for position, state in enumerate(self.states)}


class _SyntaxError(Exception):
    """What is wrong, and how many characters into its block's body."""

    def __init__(self, problem: str, offset: int = 0) -> None:
        super().__init__(problem)
        self.offset = offset


def parse_bif(text: str, source: str) -> tuple[dict[str, Node], tuple[Edge, ...]]:
    """The nodes in the order declared, and the directions recorded as chosen."""
    # A comment leaves its line breaks behind, so that errors name the right line.
    text = _COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text).rstrip()
    variables: dict[str, _Variable] = {}
    tables: dict[str, tuple[list[str], np.ndarray]] = {}
    cells = 0
    for block in sorted(_blocks(text, source), key=lambda block: block[1] == "probability"):
        keyword, heading, body = block.groups()
        try:
            if keyword == "variable":
                _declare(_word(heading), body, variables)
            elif keyword == "probability":
                *parents, name = _family(heading, variables)
                if name in tables:
                    raise _SyntaxError(f"{name!r} has a second probability block")
                tables[name] = parents, _table(body, [variables[each] for each in (*parents, name)])
                cells += tables[name][1].size
        except _SyntaxError as error:
            raise _located(text, block.start(3) + error.offset, source, str(error)) from error
        if cells > MAX_NETWORK_CELLS:
            raise LimitError(f"The tables of {source} have over {MAX_NETWORK_CELLS:,} cells.")
    if not variables:
        raise InputError(f"{source} declares no variable, so it is not a BIF network.")
    for name in variables:
        if name not in tables:
            raise InputError(f"{source} has no probability block for {name!r}.")
    return _with_true_names(variables, tables, source)


def _blocks(text: str, source: str) -> Iterator[re.Match[str]]:
    position = 0
    while position < len(text):
        block = _BLOCK.match(text, position)
        if block is None:
            start = len(text) - len(text[position:].lstrip())
            found = text[start : start + 40].partition("\n")[0]
            expected = "a whole BIF block (network, variable or probability)"
            raise _located(text, start, source, f"expected {expected}, but found {found!r}")
        yield block
        position = block.end()


def _located(text: str, position: int, source: str, problem: str) -> InputError:
    line = text.count("\n", 0, position) + 1
    return InputError(f"{source}, line {line}: {problem}.")


def _statements(body: str) -> Iterator[tuple[str, int]]:
    return ((found[1], found.start(1)) for found in _STATEMENT.finditer(body.rstrip()))


def _word(text: str) -> str:
    return text.strip().strip('"')


def _words(text: str, several: bool = True) -> list[str]:
    """Words are parted by commas, and may hold spaces; JavaBayes parts them by spaces alone."""
    if '"' in text:
        return [_word(word) for word in re.findall(r'"[^"]*"|[^\s,"]+', text)]
    if "," in text or not several:
        return [word for word in map(str.strip, text.split(",")) if word]
    return text.split()


def _declare(name: str, body: str, variables: dict[str, _Variable]) -> None:
    if name in variables:
        raise _SyntaxError(f"{name!r} is declared twice")
    variable = variables[name] = _Variable(name, [])
    for statement, offset in _statements(body):
        if declared := _TYPE.fullmatch(statement):
            variable.states = _words(declared[2], several=declared[1] != "1")
            if {str(len(variable.states)), str(len(set(variable.states)))} != {declared[1]}:
                raise _SyntaxError(f"{name!r} must list {declared[1]} different states", offset)
        elif noted := _PROPERTY.fullmatch(statement):
            variable.properties[noted[1]] = [unquote(item) for item in noted[2].strip().split(",")]
    if not variable.states:
        raise _SyntaxError(f"{name!r} needs a line like 'type discrete [ 2 ] {{ no, yes }};'")


def _family(heading: str, variables: Mapping[str, _Variable]) -> list[str]:
    """The parents, then the node."""
    inside = heading.strip().removeprefix("(").removesuffix(")")
    names = _words(inside.replace("|", ","), several=inside.strip() not in variables)
    if len(names) > _MOST_PARENTS + 1:
        raise LimitError(
            f"A node of a BIF file has at most {_MOST_PARENTS} parents; "
            f"{names[0][:80]!r} has {len(names) - 1:,}."
        )
    names = [name if name in variables else _in_another_case(name, variables) for name in names]
    if not names or len(set(names)) < len(names):
        raise _SyntaxError("expected '( node | parents )', with each variable once")
    return [*names[1:], names[0]]


def _in_another_case(name: str, variables: Mapping[str, _Variable]) -> str:
    """Some published files declare NEUROTICISM and then speak of neuroticism, as pgmpy allows."""
    alike = [declared for declared in variables if declared.lower() == name.lower()]
    if len(alike) != 1:
        raise _SyntaxError(f"{name[:80]!r} is not a declared variable")
    return alike[0]


def _table(body: str, family: list[_Variable]) -> np.ndarray:
    *parents, node = family
    shape = [len(member.states) for member in family]
    check_table_size(node.name, shape)
    table, default = np.full(shape, np.nan), np.full(shape[-1], np.nan)
    for statement, offset in _statements(body):
        if statement.startswith("property"):
            continue
        entry = _ENTRY.fullmatch(statement)
        if entry is None:
            raise _SyntaxError(f"expected a row of probabilities, not {statement[:40]!r}", offset)
        keyword, condition, numbers = entry.groups()
        if keyword == "table":
            # Here the node's own state varies slowest.
            rows = _rows(numbers, shape[-1], table.size // shape[-1], offset)
            table = rows.reshape(shape)
        elif keyword == "default":
            default = _rows(numbers, shape[-1], 1, offset)[0]
        else:
            row = table[_row_index(condition, parents, offset)]
            if not math.isnan(row[0]):
                raise _SyntaxError(f"({condition}) is listed twice", offset)
            row[:] = _rows(numbers, shape[-1], 1, offset)[0]
    table = np.where(np.isnan(table), default, table)
    for gap in np.argwhere(np.isnan(table))[:1]:
        states = ", ".join(
            parent.states[state] for parent, state in zip(parents, gap, strict=False)
        )
        raise _SyntaxError(f"{node.name!r} has no probabilities for ({states})")
    return table


def _rows(text: str, n_states: int, n_rows: int, offset: int) -> np.ndarray:
    try:
        rows = np.array(text.replace(",", " ").split(), dtype=float).reshape(n_states, n_rows).T
    except ValueError as error:
        problem = f"expected {n_states * n_rows} numbers, not {text.strip()[:40]!r}"
        raise _SyntaxError(problem, offset) from error
    if rows.min() >= 0 and rows.max() <= 1 + _ROUNDING:
        totals = rows.sum(axis=1, keepdims=True)
        if abs(totals - 1).max() <= _ROUNDING:
            return rows / totals
    raise _SyntaxError("probabilities must lie from 0 to 1 and sum to 1", offset)


def _row_index(condition: str, parents: list[_Variable], offset: int) -> tuple[int, ...]:
    states = _words(condition, several=len(parents) > 1)
    try:
        return tuple(parent.position[state] for parent, state in zip(parents, states, strict=True))
    except (KeyError, ValueError) as error:
        names = ", ".join(parent.name for parent in parents)
        raise _SyntaxError(f"({condition[:80]}) are not states of ({names})", offset) from error


def _with_true_names(
    variables: Mapping[str, _Variable],
    tables: Mapping[str, tuple[list[str], np.ndarray]],
    source: str,
) -> tuple[dict[str, Node], tuple[Edge, ...]]:
    names = {word: of.properties.get(NAME_PROPERTY, [word])[0] for word, of in variables.items()}
    nodes: dict[str, Node] = {}
    chosen = []
    for word, variable in variables.items():
        name, (parent_words, table) = names[word], tables[word]
        states = variable.properties.get(STATES_PROPERTY, variable.states)
        if name in nodes or not len(states) == len(set(states)) == len(variable.states):
            raise InputError(f"{source}: the causalstory properties of {word!r} do not fit it.")
        parents = tuple(names[parent] for parent in parent_words)
        nodes[name] = TableNode(name, tuple(states), parents, table)
        recorded = variable.properties.get(CHOSEN_PROPERTY, [])
        chosen += [Edge(parent, name) for parent in parents if parent in recorded]
    return nodes, tuple(sorted(chosen))
