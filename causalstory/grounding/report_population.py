"""Spontaneous reports as variables.

Age, sex, indications and co-medications are presumed to come before the event, unless a recorded
date says otherwise. A report's other reactions are not.
"""

from collections.abc import Collection, Iterable, Sequence
from functools import reduce

import numpy as np
import pandas as pd
from scipy import sparse

from causalstory.concepts.names import name_key
from causalstory.engine.estimate import Model
from causalstory.engine.odds_ratio import LogisticOdds
from causalstory.errors import InputError
from causalstory.grounding.drug_names import drug_remarks, resolve_drug
from causalstory.grounding.event_names import event_remarks, resolve_event
from causalstory.grounding.indications import says_nothing, with_recorded_indications
from causalstory.grounding.population import Dated, Exposure, Outcome, Population, Subset
from causalstory.grounding.report_background import background_of
from causalstory.grounding.variables import (
    Column,
    Kind,
    Variable,
    mask_of,
)
from causalstory.kg.graph import KnowledgeGraph
from causalstory.records.products import UNSPECIFIED
from causalstory.records.reports import Reports
from causalstory.records.term_index import TermIndex

__all__ = ["ROLES", "ReportPopulation"]

ROLES = ("any", "primary", "suspect", "concomitant", "interacting")


class ReportPopulation(Population):
    unit = "reports"
    is_spontaneous = True
    has_risks = False
    odds_measure = "reporting odds ratio"
    proportion_measure = "proportional reporting ratio"

    def __init__(
        self,
        reports: Reports,
        knowledge: KnowledgeGraph,
        role: str = "any",
        comparator: str | None = None,
        covariates: Sequence[str] | None = None,
    ) -> None:
        if role not in ROLES:
            raise InputError(f"The role must be one of {', '.join(ROLES)}; got {role!r}.")
        _refuse_if_empty(reports)
        self.reports, self.role, self.comparator = reports, role, comparator
        self.n_rows = len(reports)
        self.knowledge = with_recorded_indications(knowledge, reports.drugs)
        self._index_terms()
        self._made: dict[tuple[Kind, frozenset[str]], Variable] = {}
        self._given_for: dict[frozenset[str], TermIndex] = {}
        background, unusable = background_of(reports, covariates)
        self._column_names = {variable.name for variable in background}
        drugs = self._recorded(Kind.DRUG, self._drugs)
        indications = self._recorded(Kind.INDICATION, self._indications)
        variables = tuple(sorted({*drugs, *indications}, key=lambda variable: variable.name))
        self._comparator = None if comparator is None else self._exposed(comparator)
        super().__init__(
            len(reports),
            self.knowledge,
            background,
            variables,
            unusable,
            reports.attrition,
            reports.sources,
        )
        if covariates is None:
            self.presumed = frozenset(v for v in background if v.name in reports.covariates)

    def _index_terms(self) -> None:
        drugs, reactions = self.reports.drugs, self.reports.reactions
        event_date = self.reports.reports["event_date"].to_numpy()[drugs["report"]]
        before, after = drugs["start_date"] < event_date, drugs["start_date"] > event_date

        def index(column: str, chosen: pd.Series | slice) -> TermIndex:
            return TermIndex.of(drugs["report"][chosen], drugs[column][chosen], self.n_rows)

        self._reactions = TermIndex.of(reactions["report"], reactions["reaction"], self.n_rows)
        self._drugs = index("ingredient", slice(None))
        self._indications = index("indication", slice(None))
        self._exposing = self._drugs
        if self.role != "any":
            self._exposing = index("ingredient", self.reports.in_role(self.role))
        sides = {Kind.DRUG: "ingredient", Kind.INDICATION: "indication"}
        self._not_after = {kind: index(column, ~after) for kind, column in sides.items()}
        self._before = {kind: index(column, before) for kind, column in sides.items()}
        self._after = {kind: index(column, after) for kind, column in sides.items()}

    def exposure(self, drug: str) -> Exposure:
        own, other = self._exposed(drug), self._comparator
        if other is None:
            return own
        rows, others = own.rows, other.rows
        only = np.setdiff1d(rows, others, assume_unique=True)
        if not len(only):
            raise InputError(f"Every report of {drug!r} also lists {self.comparator!r}.")
        among = np.setxor1d(rows, others, assume_unique=True)
        restriction = f"neither {drug} nor {self.comparator}, or both"
        obstacle = own.obstacle or other.obstacle
        return Exposure(drug, only, own.keys | other.keys, own.terms, among, restriction, obstacle)

    def remarks(self, exposure: Exposure, outcome: Outcome) -> tuple[str, ...]:
        drugs = filter(None, (exposure.name, self.comparator))
        said = [text for drug in drugs for text in drug_remarks(drug, self.reports, self.knowledge)]
        said += event_remarks(outcome, exposure, self.reports, self.knowledge)
        return tuple(dict.fromkeys(said))

    def drug_rows(self) -> dict[str, np.ndarray]:
        """The exposed reports of every named drug, its synonyms taken together."""
        drugs = {self._drugs.names[v.concept]: v for v in self.variables if v.kind == Kind.DRUG}
        return {n: self._exposing.rows(drug.keys) for n, drug in drugs.items() if n != UNSPECIFIED}

    def event_rows(self) -> dict[str, np.ndarray]:
        """The cases of every reaction, with its synonyms and narrower terms."""
        names: dict[frozenset[str], str] = {}
        for name in self._reactions.counts(self._reactions.names):
            names.setdefault(self._reactions.present(self.knowledge.terms(name)), name)
        return {name: self._reactions.rows(keys) for keys, name in names.items()}

    def _exposed(self, drug: str) -> Exposure:
        parts, obstacle = resolve_drug(drug, self.reports, self.knowledge)
        rows = reduce(np.intersect1d, map(self._exposing.rows, parts))
        if not len(rows):
            listed = reduce(np.intersect1d, map(self._drugs.rows, parts))
            raise InputError(
                f"No exposed report is left after the step 'role is {self.role}': "
                f"{len(listed):,} reports list {drug!r}, but none in that role."
            )
        keys = frozenset().union(*parts)
        return Exposure(drug, rows, keys, self._exposing.counts(keys), obstacle=obstacle)

    def outcome(self, event: str, terms: Sequence[str] = ()) -> Outcome:
        keys = resolve_event(event, terms, self.reports, self.knowledge)
        cases = mask_of(self._reactions.rows(keys), self.n_rows)
        own = keys.union(
            self.knowledge.terms(event), *(self.knowledge.terms(t, narrower=False) for t in terms)
        )
        return Outcome(event, cases, cases, own, self._reactions.counts(keys))

    def measure(self, concept: str, without: frozenset[str] = frozenset()) -> tuple[Variable, ...]:
        """A condition is measured with its narrower terms and alone, as the two may differ."""
        keys, itself = self.knowledge.terms(concept), self.knowledge.terms(concept, narrower=False)
        if columns := tuple(v for v in self.background if v.concept in keys):
            return columns
        if members := self._drugs.present(keys):
            members = members if members <= itself else members - without
            return (self._variable(Kind.DRUG_CLASS, concept, members),) if members else ()
        forms = (self._indications.present(terms) for terms in (keys, itself))
        return tuple(dict.fromkeys(self._variable(Kind.INDICATION, concept, f) for f in forms if f))

    def measure_later(self, concept: str) -> tuple[Variable, ...]:
        recorded = self._reactions.present(self.knowledge.terms(concept))
        return (self._variable(Kind.REACTION, concept, recorded),) if recorded else ()

    def _recorded(self, kind: Kind, index: TermIndex) -> list[Variable]:
        """A variable for each term with its synonyms, under the commonest of their spellings."""
        commonest_first = index.counts(index.names)
        synonyms = ((name, self.knowledge.terms(name, narrower=False)) for name in commonest_first)
        return [self._variable(kind, name, index.present(keys)) for name, keys in synonyms]

    def _variable(self, kind: Kind, concept: str, keys: frozenset[str]) -> Variable:
        """The same terms are always the same variable, as for a class with one recorded member."""
        identity = _side(kind), keys
        if identity not in self._made:
            index = self._reactions if kind == Kind.REACTION else self._not_after[_side(kind)]
            name, columns = self._unique_name(kind, concept, keys), (Column(index.rows(keys)),)
            self._made[identity] = Variable(name, kind, columns, name_key(concept), keys)
        return self._made[identity]

    def _unique_name(self, kind: Kind, concept: str, keys: frozenset[str]) -> str:
        """One word can be a column, a drug, an indication and a reaction; the first keeps it."""
        if kind == Kind.DRUG:
            return f"{concept} (drug)" if concept in self._column_names else concept
        if kind == Kind.REACTION:
            return f"{concept} (reaction)" if self.measure(concept) else concept
        if kind == Kind.DRUG_CLASS or not keys <= self.knowledge.terms(concept, narrower=False):
            return f"any {concept}"
        is_taken = concept in self._column_names or self._drugs.present([name_key(concept)])
        return f'indication "{concept}"' if is_taken or says_nothing(concept) else concept

    def estimator(self, covariates: sparse.csc_array, outcome: np.ndarray) -> Model:
        return LogisticOdds(covariates, outcome, self.odds_measure)

    def event_vocabulary(self) -> Collection[str]:
        return self._reactions.names.values()

    def sometimes_late(self) -> Iterable[Variable]:
        return (v for v in self.variables if self._after[v.kind].present(v.keys))

    def dated(self, variable: Variable, outcome: Outcome) -> Dated:
        side = _side(variable.kind)
        if side not in self._before:
            return Dated()
        before = int(outcome.cases[self._before[side].rows(variable.keys)].sum())
        after = int(outcome.cases[self._after[side].rows(variable.keys)].sum())
        return Dated(before, after, int(outcome.cases[variable.rows].sum()) - before)

    def doubtful_rows(
        self, exposure: Exposure, outcome: Outcome, rescues: frozenset[str]
    ) -> Iterable[Subset]:
        given = self._drugs_given_for(outcome)
        # That a rescue drug was given for the event is no sign that the event came first.
        expected = rescues if rescues.isdisjoint(exposure.keys) else frozenset()
        as_indication = given.rows(given.names.keys() - expected)
        yield Subset(
            "without_indication_reports",
            "Without reports that also give the event as an indication",
            as_indication[outcome.cases[as_indication]],
        )
        after = self._after[Kind.DRUG].rows(exposure.keys)
        if len(after):
            not_after = self._not_after[Kind.DRUG].rows(exposure.keys)
            yield Subset(
                "without_late_starts",
                "Without reports where the drug began after the event",
                np.setdiff1d(after, not_after, assume_unique=True),
            )

    def _drugs_given_for(self, outcome: Outcome) -> TermIndex:
        if outcome.keys not in self._given_for:
            drugs = self.reports.drugs
            spellings = drugs["indication"].cat.categories
            own = [name for name in spellings if name_key(name) in outcome.keys]
            given = drugs[drugs["indication"].isin(own)]
            self._given_for = {
                outcome.keys: TermIndex.of(given["report"], given["ingredient"], self.n_rows)
            }
        return self._given_for[outcome.keys]


def _side(kind: Kind) -> Kind:
    return Kind.DRUG if kind == Kind.DRUG_CLASS else kind


def _refuse_if_empty(reports: Reports) -> None:
    if not len(reports):
        emptied = [step for step in reports.attrition if step.removed and not step.remaining]
        cause = f": the step {emptied[-1].step!r} removed the last of them" if emptied else ""
        raise InputError(f"No report is left to analyse{cause}.")
