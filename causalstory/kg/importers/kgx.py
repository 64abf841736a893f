"""KGX nodes and edges, as TSV, JSON Lines or JSON. They meet through their identifiers."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from causalstory.concepts.identifiers import curie
from causalstory.errors import InputError
from causalstory.files.reading import checksum, plain_name, read_text
from causalstory.files.tables import Table, read_table
from causalstory.kg.importers import biolink
from causalstory.kg.importers.blocks import unquoted_batches
from causalstory.kg.importers.claim_table import cells, is_negated
from causalstory.kg.predicates import LINKS, is_sameness, read_predicate
from causalstory.kg.source import Source, SourceBuilder, source_name

__all__ = [
    "ALIASES",
    "EDGE_COLUMNS",
    "NODE_COLUMNS",
    "is_json",
    "read_json",
    "read_kgx",
    "read_node_tsv",
    "recognises",
]

NODE_COLUMNS = ("id", "name", "category", "synonym", "exact_synonym", "xref", "deprecated")
EDGE_COLUMNS = ("subject", "predicate", "object", "negated", "publications", *biolink.COLUMNS)
# As RTX-KG2 heads them.
ALIASES = {
    f"qualified_object_{part}": f"object_{part}_qualifier" for part in ("direction", "aspect")
}

_KINDS = {
    **dict.fromkeys(["drug", "smallmolecule", "chemicalentity", "molecularmixture"], "drug"),
    **dict.fromkeys(["disease", "phenotypicfeature", "diseaseorphenotypicfeature"], "condition"),
    **dict.fromkeys(["behavioralfeature", "clinicalfinding"], "condition"),
}
_IDENTIFIER = r"[A-Za-z][\w.-]*:\S+"  # Any CURIE or IRI, whatever its vocabulary.
_PMID = re.compile(r"(?:PMID:? ?|pubmed[:/]|pubmed\.ncbi\.nlm\.nih\.gov/)(\d+)", re.IGNORECASE)


def recognises(table: Table) -> bool:
    if not {"subject", "predicate", "object"} <= set(table.frame):
        return {"id", "category"} <= set(table.frame)
    is_coded = table.text("subject").dropna().str.fullmatch(_IDENTIFIER).any()
    is_biolink = table.text("predicate").str.lower().str.contains("biolink[:/]").any()
    is_qualified = not set(biolink.COLUMNS).isdisjoint(table.frame)
    return bool(is_coded and (is_qualified or (is_biolink and "count" not in table.frame)))


def is_json(path: Path, opening: str) -> bool:
    suffix = plain_name(path).suffix
    is_graph = re.search(r'"(nodes|edges)"\s*:\s*\[', opening) and "@context" not in opening
    return suffix == ".jsonl" or (suffix == ".json" and bool(is_graph))


def read_json(path: Path) -> Source:
    try:
        if plain_name(path).suffix == ".json":
            graph = json.loads(read_text(path))
            records = [*graph.get("nodes", []), *graph.get("edges", [])]
        else:
            records = [json.loads(line) for line in read_text(path).split("\n") if line.strip()]
        rows = [_flat(record) for record in records]
    except InputError:
        raise
    except (ValueError, AttributeError, TypeError, RecursionError) as error:
        raise InputError(
            f"{path.name} is not KGX, with a JSON object a record: {error}."
        ) from error
    builder = SourceBuilder(source_name(path))
    nodes, edges = ([row for row in rows if ("subject" in row) == side] for side in (False, True))
    for part in filter(None, (nodes, edges)):
        table = read_table(pd.DataFrame(part), aliases=ALIASES, name=path.name)
        if not ({"id", "category"} <= set(table.frame) or part is edges):
            raise InputError(f"{path.name} holds neither KGX nodes nor KGX edges.")
        (_add_edges if part is edges else _add_nodes)(builder, table)
    return builder.build("KGX", checksum(path))


def _flat(record: dict[str, Any]) -> dict[str, object]:
    """Lists as the TSV has them. Nested qualifiers and sources become columns of their own."""
    row: dict[str, object] = {}
    for key, value in record.items():
        items = value if isinstance(value, list) else [value]
        for item in (each for each in items if isinstance(each, dict)):
            column = item.get("qualifier_type_id") or item.get("resource_role")
            row[biolink.term(column) or key] = item.get("qualifier_value") or item.get(
                "resource_id"
            )
        if plain := [str(each) for each in items if not isinstance(each, dict | None)]:
            row[key] = "|".join(plain)
    return row


def read_node_tsv(path: Path) -> Source | None:
    """Nodes as KGX writes them, with no quoting; None for any other table."""
    builder, required = SourceBuilder(source_name(path)), ("id", "category")
    optional = [each for each in NODE_COLUMNS if each not in required]
    if (tables := unquoted_batches(path, required, optional, builder.skipped)) is None:
        return None
    for table in tables:
        _add_nodes(builder, table)
    return builder.build("KGX", checksum(path))


def read_kgx(table: Table, name: str) -> SourceBuilder:
    builder = SourceBuilder(name)
    builder.skipped.update(table.dropped)
    (_add_edges if "predicate" in table.frame else _add_nodes)(builder, table)
    return builder


def _rows(table: Table, columns: Sequence[str]) -> Iterator[dict[str, str | None]]:
    values = zip(*(cells(table, each) for each in columns), strict=True)
    return (dict(zip(columns, row, strict=True)) for row in values)


def _add_nodes(builder: SourceBuilder, table: Table) -> None:
    for node in _rows(table, NODE_COLUMNS):
        if node["id"] is None:
            builder.skipped["corrupt, with no id"] += 1
        elif biolink.term(node["deprecated"]) in ("true", "1"):
            builder.skipped["obsolete"] += 1
        else:
            categories = (biolink.term(each).replace("_", "") for each in _parts(node["category"]))
            kind = next(filter(None, map(_KINDS.get, categories)), "other")
            synonyms = _parts(node["synonym"]) + _parts(node["exact_synonym"])
            entry = builder.entries.add(node["name"], curie(node["id"]), kind, synonyms)
            builder.entries.attach(entry, "xref", map(curie, _parts(node["xref"])))


def _add_edges(builder: SourceBuilder, table: Table) -> None:
    for edge in _rows(table, EDGE_COLUMNS):
        try:
            fault = _add_edge(builder, edge)
        except InputError as error:
            fault = f"corrupt, with {error}"
        if fault:
            builder.skipped[fault] += 1


def _add_edge(builder: SourceBuilder, edge: dict[str, str | None]) -> str | None:
    """Add its claim, or say why not."""
    subject, predicate, target = edge["subject"], edge["predicate"], edge["object"]
    if subject is None or predicate is None or target is None:
        raise InputError("no subject, predicate or object")
    negated, curated = is_negated(edge["negated"]), biolink.is_curated(edge)
    start = builder.entries.add(None, curie(subject))
    if is_sameness(predicate) and curated and not negated:
        builder.entries.attach(start, "id", [curie(target)])
        return None
    end = builder.entries.add(None, curie(target))
    if (stated := read_predicate(predicate)) is None:
        return f"with the predicate {predicate}, which no story uses"
    if (reading := biolink.reading_of(edge, stated)) is None:
        return "with a direction or aspect that makes it a claim about something else"
    papers = list(dict.fromkeys(_PMID.findall(edge["publications"] or "")))
    if reading.predicate in LINKS and not (curated or papers):
        return "links of the hierarchy that are neither asserted nor published"
    source = edge["primary_knowledge_source"]
    reading = reading._replace(negated=reading.negated or negated)
    for pmid in papers or [None]:
        builder.claim(start, reading, end, source=source, curated=curated, pmid=pmid)
    return None


def _parts(text: str | None) -> list[str]:
    return [part for each in (text or "").split("|") if (part := each.strip())]
