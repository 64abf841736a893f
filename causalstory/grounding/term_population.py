"""Health records as variables: one for each condition or drug that enough of the rows have."""

from collections.abc import Mapping

from causalstory.concepts.names import name_key
from causalstory.grounding.population import SMALLEST_SHARED, Population
from causalstory.grounding.variables import Column, Kind, Variable
from causalstory.kg.graph import KnowledgeGraph
from causalstory.records.attrition import Source, Step
from causalstory.records.term_index import TermIndex

__all__ = ["TermPopulation"]


class TermPopulation(Population):
    """`aliases` lead from an id or a code to a term. A rare term is no variable, nor ever named."""

    is_confidential = True

    def __init__(
        self,
        n_rows: int,
        knowledge: KnowledgeGraph,
        terms: Mapping[Kind, TermIndex],
        attrition: tuple[Step, ...],
        sources: tuple[Source, ...],
        background: tuple[Variable, ...] = (),
        aliases: Mapping[str, str] = {},
    ) -> None:
        super().__init__(n_rows, knowledge, background, (), {}, attrition, sources)
        self._terms, self._aliases = terms, aliases
        self._made: dict[tuple[Kind, frozenset[str]], Variable | None] = {}
        self._taken = {variable.name for variable in background}
        recorded = (
            self._variable(kind, name, knowledge.terms(name, narrower=False))
            for kind, index in terms.items()
            for name, count in index.counts(index.names).items()
            if count >= SMALLEST_SHARED
        )
        self.variables = tuple(sorted(set(filter(None, recorded)), key=lambda v: v.name))

    def measure(self, concept: str, without: frozenset[str] = frozenset()) -> tuple[Variable, ...]:
        """A concept is measured with its narrower terms."""
        code = concept.strip().replace(".", "")
        concept = self._aliases.get(code) or self._aliases.get(code.upper(), concept)
        keys, itself = self.knowledge.terms(concept), self.knowledge.terms(concept, narrower=False)
        if columns := tuple(v for v in self.background if v.concept in keys):
            return columns
        found = (self._variable(kind, concept, itself | (keys - without)) for kind in self._terms)
        return tuple(filter(None, found))

    def measure_later(self, concept: str) -> tuple[Variable, ...]:
        return ()

    def _variable(self, kind: Kind, concept: str, wanted: frozenset[str]) -> Variable | None:
        """The same terms are always the same variable."""
        keys = self._terms[kind].present(wanted)
        if (kind, keys) not in self._made:
            rows, variable = self._terms[kind].rows(keys), None
            if len(rows) >= SMALLEST_SHARED:
                is_broad = not keys <= self.knowledge.terms(concept, narrower=False)
                name = f"any {concept}" if is_broad else concept
                name = f"{name} ({kind})" if name in self._taken else name
                self._taken.add(name)
                variable = Variable(name, kind, (Column(rows),), name_key(concept), keys)
            self._made[kind, keys] = variable
        return self._made[kind, keys]
