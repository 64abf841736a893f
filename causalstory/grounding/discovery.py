"""Causal search on any table: read it, gather what is known, search, and repeat on resamples.

>>> import numpy as np, pandas as pd
>>> a, b, noise = np.random.default_rng(0).normal(size=(3, 1000))
>>> found = discover(pd.DataFrame({"a": a, "b": b, "c": a + b + noise}))
>>> [str(edge) for edge in found.graph.edges]
['a --> c', 'b --> c']
"""

import logging
import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from causalstory.engine.comparison import Comparison, compare
from causalstory.engine.constraints import NO_CONSTRAINTS, Constraints
from causalstory.engine.dataset import Dataset
from causalstory.engine.equivalence import class_of
from causalstory.engine.graph import CPDAG, DAG, Graph
from causalstory.engine.method import Method, ScoreChoice, TestChoice
from causalstory.engine.stability import EdgeStability, stability
from causalstory.errors import ConstraintError, InputError
from causalstory.files.inputs import note_input
from causalstory.files.tables import Table, TableSource, read_table
from causalstory.files.writing import PathLike
from causalstory.grounding.column_constraints import ClaimedEdge, claimed_edges, constraints_from
from causalstory.grounding.discovery_result import Discovery, data_notes, search_notes
from causalstory.grounding.discovery_table import MISSING_MARKERS, describe_columns, to_dataset

if TYPE_CHECKING:
    from causalstory.grounding.knowledge import KnowledgeSource

__all__ = ["discover"]

_log = logging.getLogger(__name__)

# Within these sizes the default bootstraps take a few seconds at most.
_DEFAULT_BOOTSTRAPS = 20
_SMALL_ROWS, _SMALL_VARIABLES, _SMALL_STATES, _SMALL_EDGES = 20_000, 15, 10, 30


def discover(
    data: TableSource,
    method: str = "fges",
    *,
    constraints: Constraints | PathLike | None = None,
    knowledge: "KnowledgeSource | None" = None,
    bootstraps: int | None = None,
    score: ScoreChoice = None,
    penalty: float | None = None,
    test: TestChoice = None,
    alpha: float | None = None,
    depth: int | None = None,
    categorical: Collection[str] = (),
    continuous: Collection[str] = (),
    exclude: Collection[str] = (),
    truth: Graph | PathLike | None = None,
    seed: int = 0,
) -> Discovery:
    """Search a DataFrame or a table file for the causal graph of its columns.

    method: "fges" or "boss" for a CPDAG; "fci" or "gfci" for a PAG, which allows hidden causes.
    constraints: `Constraints`, or a file of them.
    knowledge: a graph, or files to add to the starter, whose claims add constraints.
    bootstraps: how many resamples of the rows to search, for each edge's frequency. Unless
        given, 20 for a small search with a built-in score or test, and otherwise none.
    score, test: a name, an object of your own, or a function that makes one from a `Dataset`.
        By default they follow from the column types. `penalty` weights a BIC, `alpha` is a test's
        level (0.01; less for FCI past 100 variables), and `depth` caps a test's given variables.
    categorical, continuous: columns whose type should not be guessed.
    exclude: columns to leave out.
    truth: a graph, or a file of Tetrad text, to compare the result with.
    """
    search = Method(method, score, penalty, test, alpha, depth, seed)
    if bootstraps is not None:
        search.check_bootstraps(bootstraps)
    if not isinstance(data, pd.DataFrame | str | os.PathLike):
        raise InputError(f"discover takes a DataFrame or a path; got {type(data).__name__}.")
    table = read_table(data, missing=MISSING_MARKERS)
    own = _own_constraints(constraints, table)
    truth = _true_graph(truth, table)
    sort_rows = len(table.frame) <= _SMALL_ROWS if bootstraps is None else bootstraps > 0
    dataset = to_dataset(table, categorical, continuous, exclude, own.names, sort_rows)
    columns = describe_columns(table, dataset)
    _check_required(own, columns)
    own = own.restricted_to(dataset.names)
    claims = _claims(knowledge, dataset.names, own)
    known = own | constraints_from(claims)

    _log.info("Searching %d variables with %s", len(dataset.names), search.name.upper())
    outcome = search.run(dataset, known)
    if bootstraps is None:
        is_cheap = search.is_quick and _is_small(dataset, outcome.graph)
        bootstraps = _DEFAULT_BOOTSTRAPS if is_cheap else 0
    notes = [*search_notes(search.name, outcome.graph)]
    if knowledge is not None and not claims:
        notes.append("The knowledge graph has no causal claim about any two of these columns.")
    return Discovery(
        graph=outcome.graph,
        stability=_stability(search, dataset, known, bootstraps),
        comparison=None if truth is None else _compare(outcome.graph, truth, known),
        constraints=known,
        own_constraints=own,
        claims=claims,
        columns=columns,
        notes=(*data_notes(table, dataset, search.name), *notes),
        method=search.name,
        settings=outcome.settings,
        n_rows=dataset.n_rows,
        source=table.name,
        checksum=table.checksum,
        seed=seed,
    )


def _own_constraints(constraints: Constraints | PathLike | None, table: Table) -> Constraints:
    if constraints is None:
        return NO_CONSTRAINTS
    if isinstance(constraints, str | os.PathLike):
        constraints = Constraints.read(constraints)
    if not isinstance(constraints, Constraints):
        raise InputError(
            f"constraints takes Constraints or a path, not a {type(constraints).__name__}."
        )
    constraints.check(list(table.frame.columns))
    return constraints


def _true_graph(truth: Graph | PathLike | None, table: Table) -> Graph | None:
    if truth is None:
        return None
    if not isinstance(truth, Graph):
        note_input(Path(truth), always=True)
    graph = truth if isinstance(truth, Graph) else Graph.read(truth)
    if unknown := sorted(set(graph.nodes).difference(table.frame.columns)):
        raise InputError(f"The true graph has nodes that {table.name} lacks: {unknown}.")
    return graph


def _check_required(own: Constraints, columns: pd.DataFrame) -> None:
    for pair in own.required:
        for name, reason in columns.loc[list(pair), "left_out"].dropna().items():
            raise ConstraintError(
                f"The edge {' --> '.join(pair)} is required, but {name!r} is left out: {reason}."
            )


def _claims(
    knowledge: "KnowledgeSource | None", names: Sequence[str], own: Constraints
) -> tuple[ClaimedEdge, ...]:
    if knowledge is None:
        return ()
    from causalstory.grounding.knowledge import knowledge_from

    if isinstance(knowledge, Constraints):
        raise InputError("knowledge takes claims. Tiers and edges go in constraints.")
    return claimed_edges(knowledge_from(knowledge), names, own)


def _is_small(data: Dataset, graph: Graph) -> bool:
    """Judged by size and never by the clock, so that the result is the same on every machine."""
    return bool(
        data.n_rows <= _SMALL_ROWS
        and len(data.names) <= _SMALL_VARIABLES
        and data.levels.max() <= _SMALL_STATES
        and len(graph.edges) <= _SMALL_EDGES
    )


def _stability(
    search: Method, data: Dataset, known: Constraints, bootstraps: int
) -> EdgeStability | None:
    graphs = []
    for number, rng in enumerate(np.random.default_rng(search.seed).spawn(bootstraps)):
        if number % _DEFAULT_BOOTSTRAPS == 0:
            _log.info("Bootstrap %d of %d", number + 1, bootstraps)
        graphs.append(search.run(data.resample(rng), known).graph)
    return stability(graphs) if graphs else None


def _compare(found: Graph, truth: Graph, known: Constraints) -> Comparison:
    """On the true graph's nodes, and against what data and these constraints together can show."""
    nodes = set(truth.nodes)
    edges = [edge for edge in found.edges if nodes >= {edge.source, edge.target}]
    if isinstance(found, CPDAG) and isinstance(truth, DAG):
        truth = class_of(truth, known)
    return compare(type(found)(truth.nodes, edges), truth)
