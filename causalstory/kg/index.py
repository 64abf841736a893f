"""Several sources seen as one: merged concepts, one hierarchy, and claims summed on demand.

Nothing is summed in advance, so opening a large store costs little, and a filter by source or
year is exact.
"""

import tomllib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from causalstory.concepts.hierarchy import Hierarchy
from causalstory.concepts.lexicon import Lexicon
from causalstory.kg.claims import ORIGINS, STARTER, Claim, Evidence
from causalstory.kg.evidence import SIDES, Side
from causalstory.kg.predicates import LINKS
from causalstory.kg.prefixes import entries_to_merge
from causalstory.kg.source import Source

__all__ = ["STOP_LIST", "Edge", "Index", "Scope"]

QUOTES_PER_CLAIM = 3

_STOP_GROUPS = files("causalstory.ontologies").joinpath("stop_list.toml").read_text("utf-8")
STOP_LIST = [name for group in tomllib.loads(_STOP_GROUPS).values() for name in group]

# A paper counts once, however many sentences and sources cite it. Counts beyond the paper add
# up across named sources, but two files of one source are versions of it, and the larger counts.
# Claims taken from the data stay apart, since their support is in reports.
_SUM_UP = f"""
WITH papers AS (
    SELECT subject, predicate, object, from_data,
        count(DISTINCT pmid) FILTER (NOT negated AND NOT restated) AS papers_for,
        count(DISTINCT pmid) FILTER (negated AND NOT restated) AS papers_against,
        coalesce(max(count) FILTER (restated AND NOT negated), 0) AS restated_for,
        coalesce(max(count) FILTER (restated AND negated), 0) AS restated_against,
        min(list_position({list(ORIGINS)}, origin)) - 1 AS origin,
        bool_or(curated AND NOT negated) AS curated,
        list_sort(list(DISTINCT source)) AS sources,
        min_by(position, (sentence IS NULL, negated, -coalesce(year, 0), pmid, sentence, position),
            {QUOTES_PER_CLAIM}) FILTER (pmid IS NOT NULL OR sentence IS NOT NULL) AS best
    FROM evidence GROUP BY ALL
), versions AS (
    SELECT subject, predicate, object, from_data, negated, source, file,
        sum(count - (pmid IS NOT NULL)::INT) AS count
    FROM evidence WHERE (pmid IS NULL OR count > 1) AND NOT restated GROUP BY ALL
), latest AS (
    SELECT subject, predicate, object, from_data, negated, source, max(count) AS count
    FROM versions GROUP BY ALL
), counts AS (
    SELECT subject, predicate, object, from_data,
        sum(count) FILTER (NOT negated) AS counts_for, sum(count) FILTER (negated) AS counts_against
    FROM latest GROUP BY ALL
)
SELECT subject, predicate, object,
    greatest(papers_for + coalesce(counts_for, 0), restated_for)::BIGINT AS support,
    greatest(papers_against + coalesce(counts_against, 0), restated_against)::BIGINT AS against,
    sources, origin, curated, best
FROM papers LEFT JOIN counts USING (subject, predicate, object, from_data)
ORDER BY subject, predicate, object, from_data
"""


class Edge(NamedTuple):
    """A claim, with the numbers of its two concepts."""

    subject: int
    object: int
    claim: Claim


@dataclass(frozen=True)
class Scope:
    """Which evidence counts. What the analysed data themselves show always does."""

    min_support: int = 1
    sources: Collection[str] | None = None
    before: int | None = None
    refuted: bool = False  # also the claims that do not stand
    curated: bool = False  # only curated evidence

    def admits(self, claim: Claim) -> bool:
        is_supported = claim.stands and (claim.curated or claim.support >= self.min_support)
        return is_supported or self.refuted


class Index:
    def __init__(self, sources: Sequence[Source]) -> None:
        self.sources = sources
        self.lexicon = Lexicon(entries_to_merge(sources))
        self.stopped = {concept for name in STOP_LIST for concept in self.lexicon.meanings(name)}
        self._database = duckdb.connect(config={"threads": 1})
        self.hierarchy = Hierarchy(self._without_overruled(self._links()), self.stopped)

    def edges(
        self,
        subjects: Collection[int] | None = None,
        predicates: Collection[str] | None = None,
        objects: Collection[int] | None = None,
        scope: Scope | None = None,
    ) -> list[Edge]:
        """The claims that match; None matches all. With a scope, only those that it admits."""
        ends = {"subject": subjects, "object": objects}
        parts = [self._rows(number, ends, predicates, scope) for number in range(len(self.sources))]
        if not any(parts):
            return []
        edges = self._sum_up(pa.concat_tables(parts).combine_chunks())
        return [edge for edge in edges if scope is None or scope.admits(edge.claim)]

    def _links(self) -> np.ndarray:
        parts = [np.empty((0, 3), int)]
        for number, source in enumerate(self.sources):
            concepts = self.lexicon.concepts_of(number)
            ends = (concepts[source.links[end].to_numpy()] for end in ("child", "parent"))
            parts.append(np.column_stack([*ends, np.full(len(source.links), number)]))
        return np.concatenate(parts)

    def _without_overruled(self, links: np.ndarray) -> np.ndarray:
        """Between two of the starter's conditions, only it and the user say which is narrower.

        MeSH files cardiogenic shock under myocardial infarction, and the Disease Ontology cardiac
        arrest under heart failure. Neither is a case of that event.
        """
        for number, source in enumerate(self.sources):
            if source.info.name == STARTER:
                known = self.lexicon.concepts_of(number).tolist()
                conditions = [each for each in known if self.lexicon.kind(each) == "condition"]
                doubted = np.isin(links[:, :2], conditions).all(axis=1) & (links[:, 2] != number)
                children, parents = links[doubted, :2].T.tolist()
                stated = self.edges(children, LINKS, parents) if children else []
                upheld = {edge[:2] for edge in stated if edge.claim.origin in ("user", "starter")}
                doubted[doubted] = [
                    link not in upheld for link in zip(children, parents, strict=True)
                ]
                return links[~doubted]
        return links

    def _rows(
        self,
        number: int,
        ends: dict[str, Collection[int] | None],
        predicates: Collection[str] | None,
        scope: Scope | None,
    ) -> pa.Table:
        source, concepts = self.sources[number], self.lexicon.concepts_of(number)
        wanted = {
            side: np.full(len(concepts), True) if among is None else np.isin(concepts, list(among))
            for side, among in ends.items()
        }
        narrower: Side = min(SIDES, key=lambda side: wanted[side].sum())
        rows = source.evidence.rows(narrower, np.flatnonzero(wanted[narrower]))
        subjects, objects = (rows[side].to_numpy() for side in SIDES)
        from_data = _among(rows["origin"], ["data"])
        keep = wanted["subject"][subjects] & wanted["object"][objects]
        keep &= concepts[subjects] != concepts[objects]
        if predicates is not None:
            keep &= _among(rows["predicate"], predicates)
        if scope and scope.sources is not None and source.info.name not in scope.sources:
            keep &= from_data | _among(rows["source"], scope.sources)
        if scope and scope.curated:
            keep &= rows["curated"].to_numpy()
        if scope and scope.before is not None:
            keep &= from_data | (rows["year"].fill_null(scope.before).to_numpy() < scope.before)
        numbered = {
            "subject": concepts[subjects],
            "object": concepts[objects],
            "from_data": from_data,
            "file": np.full(len(rows), number),
        }
        rest = rows.drop_columns(list(SIDES))
        return pa.table(numbered | dict(zip(rest.column_names, rest.columns, strict=True))).filter(
            keep
        )

    def _sum_up(self, rows: pa.Table) -> list[Edge]:
        with self._database.cursor() as cursor:
            cursor.register("evidence", rows.append_column("position", [np.arange(len(rows))]))
            claims = cursor.execute(_SUM_UP).fetchall()
        quoted = [position for *_, best in claims for position in best or ()]
        columns = rows.select(list(Evidence.__slots__)).take(pa.array(quoted, pa.int64()))
        quotes = map(Evidence, *columns.to_pydict().values())
        name = self.lexicon.name
        edges = []
        for subject, predicate, target, support, against, sources, origin, curated, best in claims:
            claim = Claim(
                subject=name(subject),
                predicate=predicate,
                object=name(target),
                support=support,
                against=against,
                sources=tuple(sources),
                origin=ORIGINS[origin],
                curated=curated,
                evidence=_distinct([next(quotes) for _ in best or ()]),
            )
            edges.append(Edge(subject, target, claim))
        return edges


def _among(column: pa.ChunkedArray, values: Collection[str]) -> np.ndarray:
    return pc.is_in(column, pa.array(list(values), pa.string())).to_numpy()


def _distinct(quotes: list[Evidence]) -> tuple[Evidence, ...]:
    return tuple({(quote.pmid, quote.sentence): quote for quote in quotes}.values())
