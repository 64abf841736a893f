"""A base of solved cases that predicts, explains, and learns from its reviewers.

>>> import pandas as pd
>>> cases = pd.DataFrame({"TSH": [1, 2, 40, 60], "TT4": [90, 99, 30, 20], "class": [*"nnpp"]})
>>> base = CaseBase.build(cases.replace({"n": "negative", "p": "primary"}), "class", "thyroid")
>>> print(base.predict({"TSH": 45, "TT4": 35}).chain[-1].statement)
TSH high and TT4 low points to primary

Aamodt and Plaza (1994), Case-based reasoning: foundational issues, methodological variations,
and system approaches.
"""

import logging
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import pandas as pd

from causalstory.cbr import exchange
from causalstory.cbr.building import Groups, Solved, case_ids, read_solved
from causalstory.cbr.case import Case, Fact
from causalstory.cbr.memory import Memory
from causalstory.cbr.model import Model, check_k, k_grid_of, learn_model
from causalstory.cbr.owl import read_ontology
from causalstory.cbr.prediction import Prediction, Predictions
from causalstory.cbr.problems import read_problem, read_problems, read_solutions
from causalstory.cbr.reasoner import MAX_SECONDS
from causalstory.cbr.revising import Reviewer, Sentences
from causalstory.cbr.sources import CaseSource, read_cases
from causalstory.cbr.statements import Statement
from causalstory.cbr.store import Store
from causalstory.errors import StoreError
from causalstory.files.layout import heading_key
from causalstory.files.tables import Table
from causalstory.files.writing import PathLike, write_export

__all__ = ["CaseBase"]

_CASES_BETWEEN_REPORTS = 500

_log = logging.getLogger(__name__)


class CaseBase:
    """Make one with `build` or `open`. Once it has a file, every change is stored at once."""

    def __init__(self, store: Store) -> None:
        self._store = store
        with store.transaction():
            self._memory = Memory(store)

    @classmethod
    def build(
        cls,
        table: CaseSource | Sequence[CaseSource],
        target: str,
        ontology: PathLike | None = None,
        *,
        k: int | Sequence[int] = 3,
        groups: Groups = False,
        ignore: Collection[str] = (),
        keep: Collection[str] = (),
        seed: int = 0,
    ) -> Self:
        """Learn from solved cases. The base is in memory until it is saved.

        `ontology` is "thyroid" or an OWL file. Given several values of `k`, cross-validation
        chooses. `groups` replaces each solution by its group. `ignore` leaves columns out, and
        `keep` makes a feature of one that looks like an identifier.
        """
        k_grid, knowledge = k_grid_of(k), read_ontology(ontology)
        cases, grouping = read_solved(table, target, knowledge, groups)
        return cls(Solved.of(cases, target, knowledge, grouping, ignore, keep).learn(k_grid, seed))

    @classmethod
    def open(cls, path: PathLike) -> Self:
        return cls(Store.open(path))

    @classmethod
    def from_xml(cls, folder: PathLike) -> Self:
        """The case base that `export_xml` wrote."""
        return cls(exchange.restore(Path(folder)))

    def save(self, path: PathLike, *, overwrite: bool = False) -> Path:
        """Write the one file, and keep later changes there. Reviews in its way need `overwrite`."""
        file = Path(path)
        if not (self._store.path and file.exists() and file.samefile(self._store.path)):
            self._store.copy_to(file, overwrite)
            self._store.close()
            self._store = Store.open(file)
        return file

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _current(self, write: bool = False) -> Iterator[Memory]:
        with self._store.transaction(write):
            self._memory = self._memory.caught_up(self._store)
            yield self._memory

    @property
    def model(self) -> Model:
        """The schema, k, the learned statements, and the notes from reading the cases."""
        with self._current() as memory:
            return memory.model

    @property
    def solutions(self) -> dict[str, int]:
        """The number of cases with each solution."""
        with self._current() as memory:
            return dict(Counter(memory.solutions).most_common())

    @property
    def statements(self) -> tuple[Statement, ...]:
        """The statements that all cases share: people's, the ontology's, and the learned ones."""
        with self._current() as memory:
            return memory.theory.statements

    @property
    def facts(self) -> tuple[Fact, ...]:
        with self._current():
            return tuple(self._store.facts())

    def __len__(self) -> int:
        with self._current() as memory:
            return len(memory.solutions)

    def __iter__(self) -> Iterator[Case]:
        for position in range(len(self)):
            with self._current() as memory:
                case = memory.case(self._store, position)
            yield case

    def case(self, case_id: str | int) -> Case:
        with self._current() as memory:
            return memory.case(self._store, self._store.locate(str(case_id)))

    def __repr__(self) -> str:
        return (
            f"<CaseBase: {len(self):,} cases, {len(self.solutions)} solutions, k = {self.model.k}>"
        )

    def predict(self, problem: Mapping[str, object], *, k: int | None = None) -> Prediction:
        """Retrieve and reuse for one problem, given as column names and values."""
        with self._current() as memory:
            values, notes = read_problem(problem, memory.schema)
            return memory.predict(self._store, values, notes, self._k(k))

    def explain(self, table: CaseSource, *, k: int | None = None) -> Predictions:
        """Predict every row of a table. Its target column, if any, is only compared with."""
        model, k = self.model, self._k(k)
        schema = model.schema
        queries = read_cases(table, schema.target, list(schema.by_name))
        problems = read_problems(queries, schema)
        predictions = []
        for position, row in enumerate(problems.rows):
            if position % _CASES_BETWEEN_REPORTS == 0:
                _log.info("Explaining case %d of %d", position + 1, len(problems.rows))
            notes = problems.row_notes.get(position, [])
            with self._current() as memory:
                if not memory.model.is_same_build(model):
                    raise StoreError(f"{self._store.path} was built anew meanwhile. Try again.")
                predictions.append(memory.predict(self._store, schema.problem(row), notes, k))
        notes = [*problems.notes, *problems.located_notes(queries)]
        for note in notes:
            _log.warning("%s", note)
        ids = tuple(case_ids(queries, schema))
        return Predictions(
            tuple(predictions), ids, self._recorded(queries), tuple(notes), queries.name
        )

    def _k(self, k: int | None) -> int:
        return self._memory.model.k if k is None else check_k(k)

    def _recorded(self, table: Table) -> list[str | None] | None:
        target, groups = self._memory.schema.target, self._memory.model.origins.groups
        if heading_key(target) not in map(heading_key, table.frame.columns):
            return None
        labels = read_solutions(table, target, [*groups, *self._memory.labels])
        grouped = {**groups, **{group: group for group in groups.values()}}
        return [grouped.get(str(label)) for label in labels] if groups else labels

    def retain(
        self,
        problem: Mapping[str, object] | Prediction,
        solution: str | None = None,
        *,
        statements: Sentences = (),
        case_id: str | None = None,
        author: str | None = None,
        note: str = "",
        allow_new: bool = False,
    ) -> Case:
        """Store a confirmed case. A prediction brings its own solution, unless one is given.

        A solution or category that no case has is taken for a slip, unless `allow_new`.
        """
        if isinstance(problem, Prediction):
            solution = problem.solution if solution is None else solution
            problem = problem.problem
        with self._current(write=True) as memory:
            reviewer = Reviewer(self._store, memory, author, note, allow_new)
            case_id = reviewer.retain(problem, solution, statements, case_id)
        return self.case(case_id)

    def retain_table(
        self,
        table: CaseSource,
        *,
        author: str | None = None,
        note: str = "",
        allow_new: bool = False,
    ) -> list[str]:
        """Retain every row of a table of solved cases, or none. Returns their ids."""
        with self._current(write=True) as memory:
            solved = read_cases(table, memory.schema.target, list(memory.schema.by_name))
            return Reviewer(self._store, memory, author, note, allow_new).retain_table(solved)

    def revise(
        self,
        case_id: str | int,
        solution: str | None = None,
        *,
        add: Sentences = (),
        remove: Sentences = (),
        author: str | None = None,
        note: str = "",
        allow_new: bool = False,
    ) -> Case:
        """Correct a stored case's solution or statements. With no change, confirm it."""
        with self._current(write=True) as memory:
            reviewer = Reviewer(self._store, memory, author, note, allow_new)
            reviewer.revise(str(case_id), solution, add, remove)
        return self.case(case_id)

    def revise_ontology(
        self,
        *,
        add: Sentences = (),
        remove: Sentences = (),
        author: str | None = None,
        note: str = "",
    ) -> list[Fact]:
        """Add facts for every case that they fit, or withdraw shared statements of any origin."""
        with self._current(write=True) as memory:
            return Reviewer(self._store, memory, author, note).revise_ontology(add, remove)

    def relearn(self, k: int | Sequence[int] | None = None) -> None:
        """Learn the metric and the statements again from today's cases. Reviews and facts stay."""
        with self._current(write=True) as memory:
            old = memory.model
            k_grid = k_grid_of(old.k if k is None else k)
            rows, solutions = self._store.rows(0)
            model = learn_model(
                old.schema, old.ontology, old.origins, rows, solutions, k_grid, old.seed
            )
            self._store.put_model(model)
            self._store.put_coded(model, rows, solutions)

    def verify(self) -> None:
        """Raise `StoreError` if any part of the file is damaged."""
        with self._current():
            self._store.verify()

    def export_xml(self, folder: PathLike) -> Path:
        """Write one XML file for each case, and `casebase.json` with what they share."""
        with self._current() as memory:
            return exchange.export(self._store, memory, Path(folder))

    def import_xml(self, source: PathLike) -> int:
        """Add an XML file's case, or a folder's cases and facts. Returns how many cases are new."""
        with self._current(write=True) as memory:
            return exchange.add_to(self._store, memory.model, Path(source))

    def export_rdf(self, path: PathLike) -> Path:
        """Write the ontology, and the cases as its individuals with their levels, as Turtle."""
        return write_export(path, self._turtle())

    def query(self, sparql: str) -> pd.DataFrame:
        """Ask SPARQL about the graph that `export_rdf` writes."""
        from causalstory.cbr.individuals import query_cases

        return query_cases(self._turtle(), self.model.ontology, sparql)

    def _turtle(self) -> bytes:
        from causalstory.cbr.individuals import cases_turtle

        with self._current() as memory:
            return cases_turtle(memory.model, list(self._store.cases(memory.schema)))

    def is_consistent(self, *, seconds: float = MAX_SECONDS) -> bool:
        """Have HermiT check the ontology with the cases' levels and solutions. It needs Java."""
        from causalstory.cbr.individuals import check_consistency, distinct_cases

        with self._current() as memory:
            kinds = distinct_cases(memory.model, self._store.cases(memory.schema))
        return check_consistency(memory.model, kinds, seconds)
