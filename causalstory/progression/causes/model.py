"""Set each variable's power to predict the outcome beside its place in a causal graph.

Wang et al. (2020) ran FCI on knee osteoarthritis for this purpose. Time order puts an arrowhead at
the later end of an edge, and never a tail at the earlier: only the data can rule out a hidden
common cause.
"""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import compress
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from causalstory.arguments import check_repeats
from causalstory.engine.constraints import NO_CONSTRAINTS, Constraints
from causalstory.engine.graph import PAG, Edge, Mark
from causalstory.engine.stability import stability
from causalstory.errors import FitError, InputError, LimitError
from causalstory.progression.causes.importance import direction, importance
from causalstory.progression.causes.independence import SubjectTest
from causalstory.progression.causes.lagged import Lagged, lag, later, variable_of
from causalstory.progression.causes.search import search
from causalstory.progression.causes.status import Standing, Status, across_visits, standings
from causalstory.progression.model import ProgressionModel
from causalstory.progression.predictors import safe_predictors
from causalstory.progression.reading import VisitSource
from causalstory.progression.ties import measurements_stand
from causalstory.progression.visits import Visits

if TYPE_CHECKING:
    from causalstory.cbr.casebase import CaseBase
    from causalstory.kg.graph import KnowledgeGraph

__all__ = ["MOST_VARIABLES", "STEADY", "CausesModel"]

MOST_VARIABLES = 100
STEADY = 0.5

_FEWEST_SUBJECTS = 30
_log = logging.getLogger(__name__)


class CausesModel(ProgressionModel):
    """The causes and the mere predictors of `outcome` at the next visit.

    predictors: the columns to use. By default, those that change between visits.
    background: columns to add that are known at the first visit, such as sex.
    alpha, depth: the level of each test, and the most variables that one conditions on.
    bootstraps: resamples of the subjects. A status needs the support of half of them.
    """

    def __init__(
        self,
        subject: str,
        time: str,
        outcome: str,
        *,
        predictors: Sequence[str] = (),
        background: Sequence[str] = (),
        alpha: float = 0.01,
        depth: int | None = 4,
        bootstraps: int = 50,
        random_state: int = 0,
    ) -> None:
        self.subject = subject
        self.time = time
        self.outcome = outcome
        self.predictors = predictors
        self.background = background
        self.alpha = alpha
        self.depth = depth
        self.bootstraps = bootstraps
        self.random_state = random_state

    def fit(
        self, table: VisitSource, knowledge: "KnowledgeGraph | None" = None, folds: int = 5
    ) -> Self:
        """Search under `knowledge`'s claims about the columns. Importance uses `folds`."""
        if not 0 < self.alpha < 1:
            raise InputError(f"alpha must lie between 0 and 1; got {self.alpha!r}.")
        check_repeats(self.bootstraps, "bootstraps")
        visits = self.read(table).followed_up()
        lagged = self._lagged(visits)
        known = self._known(knowledge, lagged.variables)
        predictive = importance(lagged, self.outcome_, folds, self.random_state)
        _log.info("Searching")
        graph = search(lagged, SubjectTest(lagged, self.alpha), known, self.depth)
        resampled = self._resampled(lagged, known)
        self.graph_ = graph.to_tetrad()
        self.edges_ = _edge_table(graph, resampled, lagged)
        self.route_shares_ = _route_shares(resampled, self.variables_, self.outcome_)
        self.table_ = self._status_table(predictive.table)
        self.comparison_ = asdict(predictive.comparison)
        self.pairs_ = len(lagged.frame)
        return self

    @property
    def graph(self) -> PAG:
        """The later visit's nodes are named like `narrowing (next visit)`."""
        read = PAG.from_tetrad(self._fitted()["graph_"])
        return PAG(read.nodes, read.edges)

    def standings(self) -> dict[str, Standing]:
        """Each variable's route to the outcome, and whether the bootstraps bear it out.

        They do if half have each of its edges, or if half find the variable a route of any kind:
        scores of one ability take turns. A mark that most bootstraps dispute is read as a circle.
        """
        shares = self._fitted()["edges_"]
        edges = [
            replace(edge, at_source=Mark.CIRCLE) if same < STEADY * adjacent else edge
            for edge, adjacent, same in zip(
                across_visits(self.graph), shares["adjacent"], shares["same_marks"], strict=True
            )
        ]
        steady_edges = list(compress(edges, ~(shares["adjacent"] < STEADY)))
        steady = standings(steady_edges, self.variables_, self.outcome_)
        return {
            name: steady[name]
            if steady[name].route or not seen.route
            else replace(seen, is_steady=self.route_shares_[name] >= STEADY)
            for name, seen in standings(edges, self.variables_, self.outcome_).items()
        }

    def case_base(self, table: VisitSource, threshold: float | None = None) -> "CaseBase":
        """Past visits as cases: will the outcome be above `threshold` at the next visit?

        Its explanations follow the routes found here. The default threshold is the median.
        """
        from causalstory.progression.causes.cases import build_case_base

        found = self.standings()
        routes = [found[name].route for name in self.table_["variable"] if found[name].may_cause]
        signs = self.edges_.set_index(["from", "to"])["direction"].to_dict()
        return build_case_base(
            self.read(table), self.outcome_, self.coding_, routes, signs, threshold
        )

    def read(self, table: VisitSource) -> Visits:
        return measurements_stand(super().read(table), self.outcome)

    def _lagged(self, visits: Visits) -> Lagged:
        outcome = visits.column(self.outcome)
        if outcome in (visits.subject, visits.time):
            raise InputError(f"{outcome!r} cannot be both the outcome and the subject or time.")
        names, notes = safe_predictors(visits, outcome, self.predictors, self.background)
        if len(names) > MOST_VARIABLES:
            raise LimitError(
                f"{visits.table.name} has {len(names):,} variables, and a search takes at most "
                f"{MOST_VARIABLES}. Name the predictors."
            )
        lagged = lag(visits, outcome, names)
        if len(lagged.variables) < 2:
            raise InputError(
                " ".join([f"No variable is left beside {outcome}.", *notes, *lagged.notes])
            )
        complete = lagged.frame[[outcome, later(outcome)]].notna().all(axis=1)
        if (followed := len(np.unique(lagged.owners[complete]))) < _FEWEST_SUBJECTS:
            raise FitError(
                f"Only {followed} subjects in {visits.table.name} have {outcome} at two visits in "
                f"a row; the tests need at least {_FEWEST_SUBJECTS}."
            )
        self.outcome_, self.variables_, self.coding_ = outcome, lagged.variables, lagged.coding
        self.notes_ = [*notes, *lagged.notes]
        return lagged

    def _known(self, knowledge: "KnowledgeGraph | None", variables: list[str]) -> Constraints:
        from causalstory.grounding.column_constraints import claimed_edges, constraints_from

        claimed = claimed_edges(knowledge, variables) if knowledge is not None else ()
        self.claims_ = pd.DataFrame(
            [(e.claim.sentence(), e.claim.provenance(), e.consequence) for e in claimed],
            columns=["claim", "source", "use"],
        )
        return constraints_from(claimed) if claimed else NO_CONSTRAINTS

    def _resampled(self, lagged: Lagged, known: Constraints) -> list[PAG]:
        rng, subjects = np.random.default_rng(self.random_state), np.unique(lagged.owners)
        graphs = []
        for number in range(self.bootstraps):
            _log.info("Bootstrap %d of %d", number + 1, self.bootstraps)
            copies = np.bincount(rng.choice(subjects, len(subjects)), minlength=subjects[-1] + 1)
            test = SubjectTest(lagged, self.alpha, copies)
            graphs.append(search(lagged, test, known, self.depth))
        return graphs

    def _status_table(self, predictive: pd.DataFrame) -> pd.DataFrame:
        found = self.standings()
        rows = [
            {
                "variable": name,
                "explains_alone": predictive.loc[name, "alone"],
                "adds_to_the_rest": predictive.loc[name, "added"],
                "status": str(found[name].status(predictive.loc[name, "predicts"])),
                "hidden_cause": found[name].hidden_cause,
                "route": str(found[name]),
                "route_share": self.route_shares_[name],
            }
            for name in predictive.sort_values("alone", ascending=False, kind="stable").index
            if name != self.outcome_
        ]
        order = [*map(str, Status)]
        rows.sort(key=lambda row: order.index(row["status"]))
        return pd.DataFrame(rows)


def _route_shares(resampled: list[PAG], variables: list[str], outcome: str) -> dict[str, float]:
    found = [standings(across_visits(graph), variables, outcome) for graph in resampled]
    return {
        name: sum(one[name].may_cause for one in found) / len(found) if found else np.nan
        for name in variables
    }


def _edge_table(graph: PAG, resampled: list[PAG], lagged: Lagged) -> pd.DataFrame:
    """The edges across visits, with the share of bootstraps that have each, and each's marks."""
    edges, shares = across_visits(graph), stability(resampled) if resampled else None

    def row(edge: Edge) -> tuple[str, str, str, int, float, float]:
        others = [other.source for other in edges if other.target == edge.target]
        return (
            edge.source,
            edge.symbol,
            variable_of(edge.target),
            direction(lagged, edge.source, edge.target, others),
            shares.adjacency(edge.source, edge.target) if shares else np.nan,
            shares.frequency(edge) if shares else np.nan,
        )

    columns = ["from", "edge", "to", "direction", "adjacent", "same_marks"]
    return pd.DataFrame([*map(row, edges)], columns=columns)
