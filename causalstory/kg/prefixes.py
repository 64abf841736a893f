"""The prefixes that a file declares for its codes, as in SSSOM's `curie_map` or OBO's `idspace`.

>>> codes_for("disease:4", {"DISEASE": "http://purl.obolibrary.org/obo/DOID_"})
['DOID:4']
>>> codes_for("ward:7", {"WARD": "https://example.org/wards/"})
['https://example.org/wards/7', 'WARD:7']
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from causalstory.concepts.identifiers import VOCABULARIES, curie, prefix_of
from causalstory.kg.source import Source

__all__ = ["codes_for", "entries_to_merge"]


def codes_for(written: str, prefixes: Mapping[str, str]) -> list[str]:
    """Each code by which other files may know it, its own first. `prefixes` is in capitals."""
    prefix, colon, local = written.strip().partition(":")
    if not colon or prefix.upper() not in prefixes or local.startswith("//"):
        return [curie(written)]
    iri, short = prefixes[prefix.upper()] + local, curie(written)
    if (known := curie(iri)) != iri:
        return [known]
    return [short, iri] if prefix_of(short) in VOCABULARIES else [iri, short]


def entries_to_merge(sources: Sequence[Source]) -> list[pa.Table]:
    """Each source's entries. A private prefix that two of them define differently joins nothing."""
    meanings = defaultdict(set)
    for source in sources:
        for prefix, namespace in source.info.prefixes.items():
            meanings[prefix].add(curie(f"{namespace}0"))
    disputed = {prefix for prefix, found in meanings.items() if len(found) > 1} - VOCABULARIES
    tables = []
    for source in sources:
        table = source.entries
        for prefix in disputed.intersection(source.info.prefixes):
            is_short = pc.starts_with(table["text"], f"{prefix}:")
            role = pc.if_else(
                pc.and_(is_short, pc.equal(table["role"], "id")), "xref", table["role"]
            )
            table = table.set_column(table.column_names.index("role"), "role", role)
        tables.append(table)
    return tables
