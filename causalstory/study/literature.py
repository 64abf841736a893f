"""Explore a drug in the literature alone, with no patient data.

With an event: the candidates and what to do with each, and the paths from drug to event. Without
one: the events that the drug reaches through an intermediate, with no direct claim yet.

>>> found = explore(KnowledgeGraph.starter(), "vancomycin", "acute kidney injury")
>>> found.covariates().iloc[0][["name", "use"]].tolist()
['sepsis', 'adjust']
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import pandas as pd

from causalstory.engine.graph import DAG
from causalstory.errors import InputError
from causalstory.files.formats import csv_text, json_text
from causalstory.files.writing import PathLike, write_folder
from causalstory.kg.claims import STARTER, STARTER_CAVEAT, Claim, outweighs, provenance
from causalstory.kg.event import Event
from causalstory.kg.graph import KnowledgeGraph
from causalstory.kg.index import Scope
from causalstory.kg.paths import Chain, Lead, leads, mechanisms
from causalstory.kg.source import SourceInfo
from causalstory.kg.story import Candidate, Role, Story
from causalstory.report.page import notebook_frame
from causalstory.report.story import closed_page, open_page

__all__ = ["ClosedDiscovery", "OpenDiscovery", "Use", "explore", "use_of"]

FORMAT_VERSION = 1


class Use(StrEnum):
    ADJUST = "adjust"
    NEVER_ADJUST = "never adjust"
    CHECK_TIMING = "check timing"


def use_of(candidate: Candidate) -> Use:
    """What the claims alone advise. Where they conflict evenly, only the data's dates can tell."""
    # Every mediator is a cause of the event too, so only a reason to give the drug contests it.
    is_mediator = Role.MEDIATOR in candidate.roles
    earlier = _strongest(candidate, Role.CONFOUNDER, *([] if is_mediator else [Role.OTHER_CAUSE]))
    later = _strongest(candidate, Role.MEDIATOR, Role.CONSEQUENCE, Role.RESCUE)
    if outweighs(earlier, later):
        return Use.ADJUST
    return Use.NEVER_ADJUST if outweighs(later, earlier) else Use.CHECK_TIMING


def _strongest(candidate: Candidate, *roles: Role) -> Claim | None:
    """The weakest claim of the best finding in these roles."""
    weakest = (
        min(each.claims, key=lambda claim: (claim.is_link, claim.weight))
        for each in candidate.findings
        if each.role in roles
    )
    return max(weakest, key=lambda claim: claim.weight, default=None)


def _lies_on_the_path(candidate: Candidate) -> bool:
    """Whether what comes later is better supported as a mediator than as a sequel of the event."""
    mediates = _strongest(candidate, Role.MEDIATOR)
    follows = _strongest(candidate, Role.CONSEQUENCE, Role.RESCUE)
    return follows is None or (mediates is not None and mediates.weight >= follows.weight)


@dataclass(frozen=True)
class _Discovery(ABC):
    sources: tuple[SourceInfo, ...]
    scope: Scope

    @abstractmethod
    def to_html(self) -> str: ...

    @abstractmethod
    def _tables(self) -> dict[str, str]: ...

    @property
    def caveat(self) -> str | None:
        if any(STARTER in source.labels for source in self.sources):
            return f"Claims from the starter graph are {STARTER_CAVEAT}, and have no citations."
        return None

    def save(self, folder: PathLike) -> Path:
        result = {"format_version": FORMAT_VERSION, "caveat": self.caveat, **vars(self)}
        files = {"report.html": self.to_html(), "result.json": json_text(result)}
        return write_folder(folder, files | self._tables())

    def _repr_html_(self) -> str:
        return notebook_frame(self.to_html())


@dataclass(frozen=True)
class ClosedDiscovery(_Discovery):
    story: Story
    mechanisms: tuple[Chain, ...]

    def covariates(self) -> pd.DataFrame:
        """A row for each candidate, ranked, with its use and its best finding."""
        rows = []
        for each in self.story.candidates:
            best = each.findings[0]
            about = (each.name, each.kind, use_of(each).value, " ".join(each.roles))
            rows.append((*about, best.support, best.sentence(), provenance(best.claims)))
        columns = ["name", "kind", "use", "roles", "support", "claims", "sources"]
        return pd.DataFrame(rows, columns=columns)

    def graph(self) -> DAG:
        """The story as a DAG, less the candidates whose place in time is in doubt."""
        drug, event = self.story.drug, self.story.event
        edges = [(drug, event)]
        for each in self.story.candidates:
            name, use = each.name, use_of(each)
            if use is Use.ADJUST:
                edges += [(name, event)] + [(name, drug)] * (Role.CONFOUNDER in each.roles)
            elif use is Use.NEVER_ADJUST:
                on_path = _lies_on_the_path(each)
                edges += [(drug, name), (name, event)] if on_path else [(event, name)]
        return DAG(dict.fromkeys(node for edge in edges for node in edge), edges)

    def to_dagitty(self) -> str:
        """For dagitty.net or R's dagitty, with the exposure and the outcome marked."""
        opening, drug, event, *rest = self.graph().to_dagitty().split("\n")
        return "\n".join([opening, f"{drug} [exposure]", f"{event} [outcome]", *rest])

    def to_html(self) -> str:
        uses = {each.name: use_of(each).value for each in self.story.candidates}
        return closed_page(self, uses, [(edge.source, edge.target) for edge in self.graph().edges])

    def _tables(self) -> dict[str, str]:
        paths = [
            (
                each.sentence(),
                "raises" if each.raises else "lowers",
                each.support,
                provenance(each.claims),
            )
            for each in self.mechanisms
        ]
        return {
            "covariates.csv": csv_text(self.covariates()),
            "findings.csv": csv_text(self.story.to_frame()),
            "paths.csv": csv_text(
                pd.DataFrame(paths, columns=["claims", "effect", "support", "sources"])
            ),
            "dagitty.txt": self.to_dagitty(),
        }


@dataclass(frozen=True)
class OpenDiscovery(_Discovery):
    drug: str
    leads: tuple[Lead, ...]

    def to_frame(self) -> pd.DataFrame:
        rows = []
        for lead in self.leads:
            best = lead.chains[0]
            links = (len(lead.through), " | ".join(lead.through))
            rows.append(
                (lead.event, *links, best.support, best.sentence(), provenance(best.claims))
            )
        columns = ["event", "links", "through", "support", "claims", "sources"]
        return pd.DataFrame(rows, columns=columns)

    def to_html(self) -> str:
        return open_page(self)

    def _tables(self) -> dict[str, str]:
        return {"leads.csv": csv_text(self.to_frame())}


def explore(
    knowledge: KnowledgeGraph,
    drug: str,
    event: str | None = None,
    *,
    min_support: int = 1,
    sources: Iterable[str] | None = None,
    before: int | None = None,
) -> ClosedDiscovery | OpenDiscovery:
    """The filters are those of `KnowledgeGraph.story`, but here an unknown name is an error."""
    scope = knowledge.scope(min_support, sources, before)
    index, start = knowledge.index, knowledge.locate(drug)
    if event is None:
        found = tuple(leads(index, start, scope))
        return OpenDiscovery(knowledge.sources, scope, index.lexicon.name(start), found)
    if knowledge.locate(event) == start:
        raise InputError(f"The drug {drug!r} and the event {event!r} are one concept.")
    story = knowledge.story(
        drug, event, min_support=min_support, sources=scope.sources, before=before
    )
    paths = mechanisms(index, start, Event.named(index, event), scope)
    return ClosedDiscovery(knowledge.sources, scope, story, tuple(paths))
