"""The causal graph of an assessment: FGES under the story's constraints, FCI, and bootstraps."""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from scipy import sparse

from causalstory.engine.adjustment import is_visible
from causalstory.engine.constraints import Constraints
from causalstory.engine.dataset import Dataset
from causalstory.engine.fci import fci
from causalstory.engine.fges import fges
from causalstory.engine.graph import CPDAG, PAG, Edge, Graph, Mark
from causalstory.engine.independence import GSquared
from causalstory.engine.network import CausalNetwork
from causalstory.engine.scores import DiscreteBIC
from causalstory.engine.stability import EdgeStability, stability
from causalstory.grounding.causes import FamilySearch
from causalstory.grounding.story_constraints import Link, Tier, compile_constraints, story_links
from causalstory.grounding.variables import Column, Kind, Variable, categorical
from causalstory.study.assessment.disclosure import can_tabulate
from causalstory.study.assessment.neighbourhood import Neighbourhood, neighbourhood_of
from causalstory.study.comparison.pair import Comparison

__all__ = ["MOST_EXPORTED_ROWS", "HiddenCause", "Structure", "learn_structure"]

logger = logging.getLogger(__name__)

# A BIF file needs a row for each combination of parents, which doubles with each parent.
MOST_EXPORTED_ROWS = 4096
_FCI_DEPTH = 3


class HiddenCause(StrEnum):
    """What FCI says about an unmeasured common cause of the drug and the event."""

    SUGGESTED = "suggested"
    OPEN = "open"
    SPOKEN_AGAINST = "spoken_against"


@dataclass(frozen=True)
class Structure:
    """`core` names the nodes that `pag` and the bootstraps cover, most relevant first.

    `exported` is the network as written to BIF, where `not_exported` edges did not fit.
    """

    graph: CPDAG
    pag: PAG
    hidden_cause: HiddenCause
    stability: EdgeStability | None
    pag_stability: EdgeStability | None
    constraints: Constraints
    links: tuple[Link, ...]
    tiers: Mapping[str, Tier]
    core: tuple[str, ...]
    network: CausalNetwork
    exported: CausalNetwork
    not_exported: tuple[Edge, ...]


def learn_structure(comparison: Comparison, bootstraps: int, seed: int) -> Structure:
    logger.info("Learning the causal graph")
    near = neighbourhood_of(comparison)
    links = story_links(comparison.adjustment_set.decisions, near.tiers, near.drug, near.event)
    by_user = comparison.event_model.spec.constraints.restricted_to(near.tiers)
    constraints = compile_constraints(near.tiers, links) | by_user
    search = _CoreSearch(near, constraints.restricted_to(near.core))
    core_graph, pag = search.run(near.counts)
    rng, resampled = np.random.default_rng(seed), []
    for draw in range(bootstraps):
        logger.info("Bootstrap %d of %d", draw + 1, bootstraps)
        resampled.append(
            search.run(rng.multinomial(near.counts.sum(), near.counts / near.counts.sum()))
        )
    outer = [(parent, node) for node, parents in near.outer_parents.items() for parent in parents]
    graph = CPDAG(near.tiers, [*core_graph.edges, *outer])
    logger.info("Fitting the network")
    network = CausalNetwork.fit(
        graph, near.states(graph.nodes), logistic=search.logistic, constraints=constraints
    )
    population = comparison.event_model.population
    exported = _exportable(network, near, search.logistic, population.is_confidential)
    return Structure(
        graph,
        pag,
        search.hidden_cause(core_graph, pag, population.has_risks and not comparison.inseparable),
        stability([graphs[0] for graphs in resampled]) if resampled else None,
        stability([graphs[1] for graphs in resampled]) if resampled else None,
        constraints,
        links,
        near.tiers,
        tuple(near.core),
        exported if population.is_confidential else network,
        exported,
        tuple(edge for edge in network.graph.edges if edge not in exported.graph.edges),
    )


class _CoreSearch:
    """The event and its mediators are scored logistically, and the other nodes by tables."""

    def __init__(self, near: Neighbourhood, constraints: Constraints) -> None:
        self.near, self.constraints = near, constraints
        core = near.core
        self.logistic = [
            name
            for name in core
            if near.tiers[name] in (Tier.MEDIATORS, Tier.EVENT) and near.variables[name].is_binary
        ]
        codes = np.column_stack([column.cat.codes for _, column in core.items()]).astype(np.int8)
        levels = np.array([len(column.cat.categories) for _, column in core.items()])
        self.data = Dataset(tuple(core), levels, sparse.csc_array(codes), np.empty((0, len(core))))
        self.variables = {name: categorical(name, Kind.COLUMN, core[name]) for name in core}
        self.families = {name: self._family(name) for name in self.logistic}
        into_logistic = [(cause, name) for name in self.logistic for cause in core if cause != name]
        among_mediators = [
            (cause, name)
            for cause in self.logistic
            for name in core
            if near.tiers[cause] == near.tiers[name] and cause != name
        ]
        self.table_constraints = Constraints(
            tiers=constraints.tiers,
            forbidden=[*constraints.forbidden, *into_logistic, *among_mediators],
            required=[pair for pair in constraints.required if pair[1] not in self.logistic],
            not_adjacent=constraints.not_adjacent,
            priors=constraints.priors,
        )

    def _family(self, name: str) -> tuple[FamilySearch, list[Variable]]:
        tiers, n_rows = self.near.tiers, len(self.near.core)
        earlier = [v for v in self.variables.values() if tiers[v.name] < tiers[name]]
        background = [v for v in earlier if tiers[v.name] == Tier.DEMOGRAPHICS]
        if (score := self.near.risk_scores.get(name)) is not None:
            column = Column(np.flatnonzero(score), score[score != 0])
            background.append(Variable.of("", Kind.COVARIATE, [column]))
        return FamilySearch(background, earlier, n_rows, self.constraints), earlier

    def run(self, counts: np.ndarray) -> tuple[CPDAG, PAG]:
        data = self.data.take(np.repeat(np.arange(len(counts)), counts))
        # Retries would settle directions among covariates, on which no estimate depends.
        edges = list(fges(DiscreteBIC(data), self.table_constraints, retry=False).edges)
        for name, (search, earlier) in self.families.items():
            present = self.near.core[name].cat.codes.to_numpy() > 0
            parents = search.parents(name, present, earlier, counts)
            edges += [Edge(parent.name, name) for parent in parents if parent in earlier]
        pag = fci(GSquared(self.data, weights=counts), self.constraints, _FCI_DEPTH)
        return CPDAG(self.data.names, edges), pag

    def hidden_cause(self, graph: CPDAG, pag: PAG, can_rule_out: bool) -> HiddenCause:
        """A visible edge settles nothing in reports, nor beside a near copy of the drug."""
        drug, event = self.near.drug, self.near.event
        edge = pag.edge(drug, event)
        if edge is not None and edge.symbol == "<->" and self._drug_is_a_collider(graph, pag):
            return HiddenCause.SUGGESTED
        if can_rule_out and is_visible(pag, drug, event):
            return HiddenCause.SPOKEN_AGAINST
        return HiddenCause.OPEN

    def _drug_is_a_collider(self, graph: CPDAG, pag: PAG) -> bool:
        """Confirm an arrowhead at the drug by the dependence that it predicts.

        FCI draws one when a cause of the drug seems unrelated to the event, which also happens
        when a true effect is merely too faint to show at that distance. Only a hidden cause makes
        the two related once the drug is held fixed (compare Ramsey, Zhang and Spirtes 2006).
        """
        near = self.near
        test, parents = GSquared(self.data, weights=near.counts), graph.parents(near.event)
        held = [n for n in near.core if n in parents and near.tiers[n] <= Tier.DRUGS]
        return any(
            test.p_value(edge.target, near.event, sorted({near.drug, *held} - {edge.target}))
            < test.alpha
            for edge in pag.edges_at(near.drug)
            if edge.at_source == Mark.ARROW and edge.target != near.event
            if pag.edge(edge.target, near.event) is None
        )


def _exportable(
    network: CausalNetwork, near: Neighbourhood, logistic: list[str], is_confidential: bool
) -> CausalNetwork:
    """The core's network, refitted with each node's most relevant parents that fit in a table.

    A table's probabilities give its counts away, so for health records it may have no small cell.
    """

    def can_show(*names: str) -> bool:
        return not is_confidential or can_tabulate(near.core[list(names)], near.counts)

    edges, nodes = [], list(filter(can_show, near.core))
    for node in nodes:
        kept: list[str] = []
        for parent in (name for name in nodes if name in network.graph.parents(node)):
            fits = math.prod(len(network.states[n]) for n in (*kept, parent)) <= MOST_EXPORTED_ROWS
            if fits and can_show(node, *kept, parent):
                kept.append(parent)
        edges += [(parent, node) for parent in kept]
    graph, logistic = Graph(nodes, edges), [name for name in logistic if name in nodes]
    return CausalNetwork.fit(graph, near.core, weights=near.counts, logistic=logistic)
