"""The report of a `CausesModel`."""

from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from causalstory.progression.causes.model import STEADY
from causalstory.progression.causes.model import CausesModel as Estimator
from causalstory.progression.causes.status import Status
from causalstory.progression.reading import VisitSource
from causalstory.progression.result import ProgressionResult, Section
from causalstory.progression.validation import Comparison
from causalstory.progression.visits import Visits
from causalstory.report.digits import percent
from causalstory.report.prognosis import importance_bars, lagged_graph
from causalstory.wording import listed

if TYPE_CHECKING:
    from causalstory.kg.graph import KnowledgeGraph

__all__ = ["CausesModel"]

_MARKS = (
    "A --> B: A causes the next B, perhaps indirectly. A o-> B: A causes the next B, or they share "
    "a hidden cause, or both. A <-> B: they share a hidden cause, and A is no cause."
)
_SHARES = {
    "explains_alone": "explains alone",
    "adds_to_the_rest": "adds to the rest",
    "route_share": "bootstraps with a route",
    "adjacent": "bootstraps with an edge",
    "same_marks": "with these marks",
}


class CausesModel(Estimator):
    __doc__ = Estimator.__doc__

    def fit_report(
        self, table: VisitSource, knowledge: "KnowledgeGraph | None" = None, folds: int = 5
    ) -> ProgressionResult:
        visits = self.read(table)
        return _report(self.fit(visits, knowledge, folds), visits)


def _report(model: CausesModel, visits: Visits) -> ProgressionResult:
    table, edges, outcome = model.table_, model.edges_, model.outcome_
    statuses = table.set_index("variable")["status"]
    worded = edges.assign(direction=edges["direction"].map({1: "higher", -1: "lower"}))
    claims = Section(
        "Knowledge used",
        "A claim forbids the reverse edge within a visit only. Across visits the data decide.",
        table=model.claims_,
    )
    return ProgressionResult(
        command="causes",
        title=f"Causes and predictors of later {outcome}",
        model=model,
        visits=visits,
        findings=_findings(table, outcome),
        comparisons=[Comparison(**model.comparison_)],
        sections=[
            Section(
                "Importance beside causal status",
                f"Importance is a share of the variance of the next {outcome}, in held-out linear "
                "regressions. Each step of a route takes one visit. A route that most bootstraps "
                "lack is unsteady and gives no status; a mark that most dispute shows as a circle.",
                partial(importance_bars, table),
                _readable(table),
            ),
            Section(
                "From one visit to the next",
                f"{_MARKS} A dashed edge is in under {STEADY:.0%} of bootstraps. "
                "A variable's edge to its own next value is listed but not drawn.",
                partial(lagged_graph, edges, statuses, outcome, STEADY),
                _readable(worded),
            ),
            *([claims] if len(model.claims_) else []),
        ],
        assumptions=[
            *model.notes_,
            f"Relations are close to linear and alike in all {model.pairs_:,} pairs of visits. "
            "Neither the gap between visits nor dropout depends on the later values.",
            "A missing edge is no proof of no effect, and a cause measured with error leaves room "
            "for its consequences to look like causes.",
        ],
        cautions=[
            *([] if model.bootstraps else ["With no bootstraps, every edge is taken as steady."]),
            *visits.single_visit_note("gives no pair of visits"),
        ],
        figures={
            "outcome": outcome,
            "pairs": model.pairs_,
            "variables": table.to_dict("records"),
            "edges": edges.to_dict("records"),
            "claims": model.claims_.to_dict("records"),
        },
        tables={"causes": table, "edges": edges},
        files={"graph.txt": model.graph_},
    )


def _findings(table: pd.DataFrame, outcome: str) -> list[str]:
    openings = {
        Status.CAUSE: f"The graph points to these as causes of later {outcome}",
        Status.POSSIBLE_CAUSE: f"These may cause later {outcome}, or share a hidden cause with it",
        Status.PREDICTOR_ONLY: "These predict it, with no steady sign of causing it",
        Status.NO_LINK: "No link was found with",
    }
    groups = {
        opening: table["variable"][table["status"] == status]
        for status, opening in openings.items()
    }
    groups["A hidden common cause is suggested for"] = table["variable"][
        table["hidden_cause"] == "suggested"
    ]
    groups["A hidden common cause is possible, on unsteady evidence, for"] = table["variable"][
        (table["hidden_cause"] == "possible") & (table["status"] != Status.POSSIBLE_CAUSE)
    ]
    findings = [
        f"{start}: {listed(names, most=12)}." for start, names in groups.items() if len(names)
    ]
    if not table["status"].isin([Status.CAUSE, Status.POSSIBLE_CAUSE]).any():
        findings.insert(0, f"No variable has a steady route to later {outcome}.")
    return findings


def _readable(table: pd.DataFrame) -> pd.DataFrame:
    shares = {name: table[name].map(_share) for name in _SHARES if name in table}
    return table.assign(**shares).rename(columns=_SHARES | {"hidden_cause": "hidden cause"})


def _share(share: float) -> str:
    return percent(max(share, 0), 1 if 0.0005 <= share < 0.01 else 0)
