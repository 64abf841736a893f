"""From tables of solved cases to a new store."""

import logging
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from causalstory.cbr.columns import infer_schema
from causalstory.cbr.doubts import doubts
from causalstory.cbr.features import Row, Schema, categories_by_key, find_category
from causalstory.cbr.model import Origins, learn_model
from causalstory.cbr.ontology import Ontology
from causalstory.cbr.problems import read_problems, read_solutions
from causalstory.cbr.sources import CaseSource, read_cases
from causalstory.cbr.store import Store
from causalstory.errors import InputError, LimitError, UnknownNameError
from causalstory.files.identifiers import is_identifier, is_identifier_heading, is_person_heading
from causalstory.files.layout import heading_key
from causalstory.files.tables import Table, TableSource, read_table
from causalstory.files.values import one_spelling
from causalstory.wording import counted, quoted

__all__ = ["MAX_SOLUTIONS", "Groups", "Solved", "case_ids", "id_column", "read_solved"]

Groups = bool | Mapping[str, str] | TableSource
"""True for the ontology's groups, or each solution's group as a mapping or a table."""

MAX_SOLUTIONS = 200

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Solved:
    """Cases that are read, checked, and ready to learn from.

    units: a number for each case, which is the same for all rows of one patient, say.
    held_out_by: the column that says so, if any.
    """

    schema: Schema
    ontology: Ontology
    origins: Origins
    ids: Sequence[str]
    rows: Sequence[Row]
    solutions: Sequence[str]
    units: np.ndarray
    held_out_by: str | None

    @classmethod
    def of(
        cls,
        table: Table,
        target: str,
        ontology: Ontology,
        grouping: Mapping[str, str],
        ignore: Collection[str],
        keep: Collection[str],
    ) -> Self:
        """The cases in a table from `read_solved`. Whatever is doubtful is logged and kept."""
        _log.info("Reading %s", table.name)
        schema = infer_schema(table, target, ontology, ignore, keep)
        solutions = table.frame[schema.target].tolist()
        _check_fit(table, schema, ontology, set(solutions))
        problems = read_problems(table, schema)
        notes = [
            *problems.located_notes(table),
            *doubts(schema, ontology, problems.rows, set(solutions)),
        ]
        if (heading := id_column(table, schema)) and not schema.identifier:
            notes.append(f"{heading!r} repeats or has gaps, so the cases are numbered from 1.")
        for note in notes:
            _log.warning("%s", note)
        origins = Origins(table.name, table.checksum, table.dropped, tuple(notes), grouping)
        ids, unit = case_ids(table, schema), _repeated_identifier(table, schema)
        units = _units(table, unit)
        return cls(schema, ontology, origins, ids, problems.rows, solutions, units, unit)

    def only(self, positions: Sequence[int]) -> Self:
        return replace(
            self,
            ids=[self.ids[at] for at in positions],
            rows=[self.rows[at] for at in positions],
            solutions=[self.solutions[at] for at in positions],
            units=self.units[positions],
        )

    def learn(self, k_grid: Sequence[int], seed: int) -> Store:
        model = learn_model(
            self.schema,
            self.ontology,
            self.origins,
            self.rows,
            self.solutions,
            k_grid,
            seed,
            self.units,
        )
        _log.info("Storing %s", counted(len(self.rows), "case"))
        return Store.create(model, self.ids, self.rows, self.solutions)


def read_solved(
    source: CaseSource | Sequence[CaseSource], target: str, ontology: Ontology, groups: Groups
) -> tuple[Table, dict[str, str]]:
    """The rows that have a solution, with solutions grouped, and each solution's group."""
    sources = source if isinstance(source, list | tuple) else [source]
    table = _stacked([read_cases(one, target) for one in sources])
    target = table.column(target)
    solutions = pd.Series(read_solutions(table, target), table.frame.index, dtype="str")
    labels = set(solutions.dropna())
    if not labels:
        raise InputError(f"{table.name} has no row with a value in {target!r}.")
    grouping = _grouping(labels, ontology, groups)
    solutions = solutions.map(grouping) if grouping else solutions
    if solutions.nunique() > MAX_SOLUTIONS:
        raise LimitError(
            f"{target!r} has {solutions.nunique():,} different values, and the limit is "
            f"{MAX_SOLUTIONS}. The target must be a category: band a measurement first."
        )
    dropped = Counter(table.dropped) + Counter({"no solution": int(solutions.isna().sum())})
    frame = table.frame.assign(**{target: solutions})[solutions.notna()]
    return replace(table, frame=frame, dropped=dict(dropped)), grouping


def id_column(table: Table, schema: Schema) -> str | None:
    """The heading of the column that is meant to name the cases, whether or not it can."""
    others = [h for h in table.frame.columns if not schema.find(h) and h != schema.target]
    named = [h for h in others if heading_key(h) == heading_key(schema.identifier or "")]
    return next(iter(named or filter(is_identifier_heading, others)), None)


def case_ids(table: Table, schema: Schema) -> list[str]:
    """The table's own identifiers if each row has its own, and otherwise the rows from 1."""
    if heading := id_column(table, schema):
        ids = table.ids(heading)
        if ids.is_unique and not ids.hasnans:
            return list(ids.tolist())
    return [str(number) for number in range(1, len(table.frame) + 1)]


def _repeated_identifier(table: Table, schema: Schema) -> str | None:
    """The column that names the patient, or failing that anything else, with several rows."""
    frame = table.frame
    named = [h for h in schema.ignored if is_person_heading(h)] or [
        h for h in schema.ignored if is_identifier_heading(h) and is_identifier(frame[h])
    ]
    repeating = [h for h in named if 1 < frame[h].nunique() < frame[h].count()]
    return max(repeating, key=lambda heading: frame[heading].nunique(), default=None)


def _units(table: Table, heading: str | None) -> np.ndarray:
    """The first row with each row's identifier. A row that has none stands alone."""
    rows = pd.Series(range(len(table.frame)))
    if heading is None:
        return rows.to_numpy()
    firsts = rows.groupby(table.text(heading).to_numpy()).transform("min")
    return firsts.fillna(rows).to_numpy(int)


def _check_fit(table: Table, schema: Schema, ontology: Ontology, labels: set[str]) -> None:
    is_used = ontology.meanings(labels) or any(f.is_described for f in schema.features)
    if ontology.name and not is_used:
        names = [variable.label for variable in ontology.variables.values()]
        names += [concept.label for concept in (*ontology.solutions, *ontology.concepts)]
        raise InputError(
            f"The ontology {ontology.name!r} describes no column and no solution of {table.name}. "
            "A column must be a variable there, such as a cb:Test, and a solution or a category a "
            f"class. It has {quoted(names, most=8)}. Name another ontology, or none."
        )


def _stacked(tables: Sequence[Table]) -> Table:
    if not tables:
        raise InputError("Name at least one table of cases.")
    first, *others = tables
    if not others:
        return first
    frames = [first.frame]
    for table in others:
        frames.append(table.frame.rename(columns=first.column))
        if absent := first.frame.columns.difference(frames[-1].columns).tolist():
            raise InputError(f"{table.name} lacks the column {absent[0]!r} of {first.name}.")
    return replace(
        first,
        name=" + ".join(table.name for table in tables),
        checksum=" + ".join(table.checksum for table in tables),
        frame=_end_to_end(frames),
        dropped=sum((Counter(table.dropped) for table in tables), Counter()),
    )


def _end_to_end(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Line numbers run on, as if the files had been joined."""
    offsets = np.cumsum([0, *(max(frame.index, default=0) for frame in frames)])
    return pd.concat(f.set_axis(f.index + n) for f, n in zip(frames, offsets, strict=False))


def _grouping(labels: Collection[str], ontology: Ontology, groups: Groups) -> dict[str, str]:
    if isinstance(groups, bool):
        return ontology.groups(labels) if groups else {}
    if not isinstance(groups, Mapping):
        frame = read_table(groups, required=["solution", "group"]).frame.dropna(
            subset=["solution", "group"]
        )
        frame = frame[["solution", "group"]].apply(one_spelling)
        if (both := frame.groupby("solution")["group"].nunique() > 1).any():
            raise InputError(f"The solution {both.idxmax()!r} is in more than one group.")
        groups = dict(zip(frame["solution"], frame["group"], strict=True))
    group_of = {str(solution): str(group) for solution, group in groups.items()}
    by_key, grouping = categories_by_key(group_of), {}
    for label in sorted(labels):
        if (solution := find_category(label, by_key)) is None:
            raise UnknownNameError.among(f"The solution {label!r} has no group.", label, group_of)
        grouping[label] = group_of[solution]
    return grouping
