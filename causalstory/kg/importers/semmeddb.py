"""SemMedDB (Kilicoglu et al., Bioinformatics 2012): PREDICATION, with CITATIONS and SENTENCE.

Each file is streamed to Parquet. DuckDB then joins and sorts within a fixed amount of memory,
spilling to the temporary folder, so only the names of the concepts are ever held whole.
"""

import logging
import re
import weakref
from collections import Counter
from collections.abc import Iterable
from itertools import zip_longest
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from causalstory.concepts.entries import Entries
from causalstory.concepts.identifiers import curie
from causalstory.errors import InputError, StoreError
from causalstory.files.scratch import Scratch
from causalstory.kg.evidence import ROWS_PER_GROUP, SIDES, EvidenceTable, file_name
from causalstory.kg.importers.blocks import (
    bare,
    heading_line,
    joint_checksum,
    layout_of,
    read_blocks,
)
from causalstory.kg.predicates import PREDICATES
from causalstory.kg.source import PAPERS_FOR_A_MINED_LINK, Source, SourceInfo, source_name

__all__ = ["check_companions", "companion", "read_semmeddb", "recognises"]

log = logging.getLogger(__name__)

LABEL = "SemMedDB"
_MEMORY_LIMIT = "1GB"

_ENDS = [
    f"{side.upper()}_{part}" for side in SIDES for part in ("CUI", "NAME", "SEMTYPE", "NOVELTY")
]
# The leading columns of each file as it is distributed, and those that are used.
_COLUMNS = {
    "PREDICATION": ["PREDICATION_ID", "SENTENCE_ID", "PMID", "PREDICATE", *_ENDS],
    "CITATIONS": ["PMID", "ISSN", "DP", "EDAT", "PYEAR"],
    "SENTENCE": ["SENTENCE_ID", "PMID", "TYPE", "NUMBER", "SENT_START_INDEX", "SENTENCE"],
}
_USED = {
    "PREDICATION": ["SENTENCE_ID", "PMID", "PREDICATE", *(c for c in _ENDS if "NOVELTY" not in c)],
    "CITATIONS": ["PMID", "PYEAR"],
    "SENTENCE": ["SENTENCE_ID", "SENTENCE"],
}
_TELLING = _USED | {"PREDICATION": ["PREDICATE", "SUBJECT_CUI"]}
_ID = r"\d[\d., \xa0\u202fE+]{0,15}"
_PREDICATION_ROW = re.compile(rf"^(?:{_ID}[,;\t]){{3}}[A-Za-z_]{{3,}}[,;\t][C\d|]", re.MULTILINE)
_COMPANION_ROWS = {
    "CITATIONS": re.compile(r'"?\d+"?,(?:"[^"]*"|[^,]*),(?:"[^"]*"|[^,]*),[^,]*,"?\d{4}"?\r?\n'),
    "SENTENCE": re.compile(r'"?\d+"?,"?\d+"?,"?(?:ti|ab)"?,'),
}
# Any other id would silently join nothing, and 19.75 would be the year 20. A word is no year.
_SOUND_CELLS = {
    "CITATIONS": {"PMID": r"^\d+$", "PYEAR": r"^((\d{4}|0)(\.0+)?|[A-Za-z/]*)$"},
    "SENTENCE": {"SENTENCE_ID": r"^\d+$"},
}
# UMLS semantic types.
_KINDS = {
    **dict.fromkeys(["phsu", "antb", "clnd", "orch", "horm", "vita", "strd"], "drug"),
    **dict.fromkeys(["dsyn", "patf", "sosy", "neop", "mobd", "inpo", "fndg"], "condition"),
    **dict.fromkeys(["cgab", "acab", "anab", "comd"], "condition"),
}

_CLASSIFY = rf"""
CREATE MACRO is_code(codes) AS regexp_full_match(codes, '\|*C?\d+(\|(C?\d+)?)*');
CREATE MACRO semantic_type(text) AS regexp_extract(lower(text), '\b[a-z]{{4}}\b');
CREATE VIEW classified AS SELECT *,
    starts_with(upper(PREDICATE), 'NEG_') AS negated,
    replace(upper(PREDICATE), 'NEG_', '') AS relation,
    CASE
        WHEN NOT (is_code(SUBJECT_CUI) AND is_code(OBJECT_CUI) AND regexp_full_match(PMID, '\d+'))
            THEN 'corrupt, with a malformed identifier'
        WHEN semantic_type(SUBJECT_SEMTYPE) = '' OR semantic_type(OBJECT_SEMTYPE) = ''
            OR NOT regexp_full_match(relation, '[A-Z_]+')
            THEN 'corrupt, with a malformed predicate or semantic type'
        WHEN relation NOT IN {tuple(PREDICATES)} THEN 'with a predicate that no story uses'
        WHEN SUBJECT_CUI = OBJECT_CUI THEN 'subject and object are the same'
    END AS fault
FROM PREDICATION;
CREATE VIEW kept AS FROM classified WHERE fault IS NULL;
"""
_CONCEPTS = """
SELECT code, name, list(DISTINCT semantic_type(type)) FROM (
    SELECT SUBJECT_CUI AS code, SUBJECT_NAME AS name, SUBJECT_SEMTYPE AS type FROM kept
    UNION SELECT OBJECT_CUI, OBJECT_NAME, OBJECT_SEMTYPE FROM kept
) GROUP BY ALL ORDER BY 1, 2
"""
_EVIDENCE = f"""
CREATE TABLE evidence AS
SELECT s.entry AS subject, relation AS predicate, o.entry AS object, negated, 1::BIGINT AS count,
    '{LABEL}' AS source, 'literature' AS origin, false AS curated, false AS restated,
    kept.PMID AS pmid, years.year, quotes.sentence
FROM kept
JOIN entries s ON s.code = SUBJECT_CUI
JOIN entries o ON o.code = OBJECT_CUI
LEFT JOIN (SELECT PMID, min(nullif(try_cast(PYEAR AS INT), 0)) AS year FROM CITATIONS GROUP BY ALL)
    years USING (PMID)
LEFT JOIN (SELECT SENTENCE_ID, SENTENCE AS sentence FROM SENTENCE) quotes USING (SENTENCE_ID)
WHERE s.entry <> o.entry
"""
_LINKS = f"""
SELECT subject AS child, object AS parent FROM evidence WHERE predicate = 'ISA' GROUP BY ALL
HAVING count(DISTINCT pmid) FILTER (NOT negated) - count(DISTINCT pmid) FILTER (negated)
    >= {PAPERS_FOR_A_MINED_LINK}
ORDER BY ALL
"""


def recognises(opening: str) -> bool:
    return bool(
        heading_line(opening, _TELLING["PREDICATION"]) or _PREDICATION_ROW.search(bare(opening))
    )


def companion(path: Path, opening: str) -> str | None:
    """CITATIONS or SENTENCE, if the file is one of these."""
    if recognises(opening):
        return None
    for kind, row in _COMPANION_ROWS.items():
        is_named = kind in path.name.upper() and re.search(rf"(?m)^{_ID}[,;\t]", bare(opening))
        if (
            is_named
            or heading_line(opening, _USED[kind])
            or any(map(row.match, (opening, bare(opening))))
        ):
            return kind
    return None


def check_companions(companions: dict[str, Path], openings: Iterable[str]) -> None:
    given = [path for kind, path in companions.items() if kind in _COMPANION_ROWS]
    if given and not any(map(recognises, openings)):
        raise InputError(f"{given[0].name} adds to SemMedDB's PREDICATION file. Give both at once.")


def read_semmeddb(path: Path, companions: dict[str, Path]) -> Source:
    files = {"PREDICATION": path} | {k: companions[k] for k in _COMPANION_ROWS if k in companions}
    scratch = Scratch()
    try:
        source = _import(files, scratch.path)
    except BaseException:
        scratch.remove()
        raise
    weakref.finalize(source.evidence, lambda: scratch.remove())  # Its rows stay in those files.
    return source


def _import(files: dict[str, Path], folder: Path) -> Source:
    skipped: Counter[str] = Counter()
    settings = {"memory_limit": _MEMORY_LIMIT, "threads": 2, "enable_progress_bar": False}
    with Scratch(inside=folder) as scratch:
        try:
            with duckdb.connect(scratch / "work.duckdb") as database:
                for setting, value in settings.items():
                    database.execute(f"SET {setting} = ?", [value])
                for kind in _USED:
                    staged = scratch / f"{kind}.parquet"
                    _stage(files.get(kind), kind, staged, skipped)
                    database.read_parquet(str(staged)).create_view(kind)
                entries, links, counts = _index(database, folder, skipped)
        except (OSError, duckdb.IOException, duckdb.OutOfMemoryException) as error:
            raise StoreError(
                f"Ran out of room while indexing {files['PREDICATION'].name}. "
                f"Set TMPDIR to a larger disk. {error}"
            ) from error
    name, identity = source_name(files["PREDICATION"]), joint_checksum(files.values())
    info = SourceInfo(
        name, f"{LABEL} {', '.join(files)}", identity, counts, dict(+skipped), (LABEL,)
    )
    return Source(info, entries, EvidenceTable.open(folder), links)


def _stage(path: Path | None, kind: str, target: Path, skipped: Counter[str]) -> None:
    """Copy the columns in use to Parquet. A file that was not given makes an empty table."""
    schema = pa.schema(dict.fromkeys(_USED[kind], pa.string()))
    with pq.ParquetWriter(target, schema) as writer:
        if path is None:
            return
        layout, rows = layout_of(path, _COLUMNS[kind], _TELLING[kind]), 0
        for block in read_blocks(path, layout, _USED[kind], skipped, escape="\\"):
            rows += len(block)
            writer.write_table(_sound_rows(block, kind, skipped))
            log.info("Reading %s: %s rows", path.name, f"{rows:,}")


def _sound_rows(block: pa.Table, kind: str, skipped: Counter[str]) -> pa.Table:
    for column in {"PMID", "SENTENCE_ID", "PYEAR"}.intersection(block.column_names):
        ids = block[column]
        if not pc.all(pc.ascii_is_decimal(ids)).as_py():  # as 16530475.0 or 16,530,475
            is_grouped = pc.match_substring_regex(ids, r"^\d{1,3}([,.\pZ]\d{3})+$")
            ungrouped = pc.if_else(is_grouped, pc.replace_substring_regex(ids, r"\D", ""), ids)
            whole = pc.replace_substring_regex(ungrouped, r"\.00?$", "")
            block = block.set_column(block.column_names.index(column), column, whole)
    for column, pattern in _SOUND_CELLS.get(kind, {}).items():
        sound = block.filter(pc.match_substring_regex(block[column], pattern))
        skipped[f"corrupt rows of {kind}, with a malformed {column}"] += len(block) - len(sound)
        block = sound
    return block


def _concepts(rows: list[tuple[str, str, list[str]]]) -> tuple[Entries, pa.Table]:
    """The entries, and those that each id stands for: `C0021760|3569|3570` lists three."""
    entries = Entries()
    numbers: dict[tuple[str, int], None] = {}
    for codes, names, types in rows:
        kinds = (_KINDS.get(each, "other") for each in types)
        kind = min(kinds, key=["drug", "condition", "other"].index)
        slots = [each.split("|") for each in (codes, names)]
        if len(slots[0]) != len(slots[1]):  # Only one of them has an empty slot for the CUI.
            slots = [each.lstrip("|").split("|") for each in (codes, names)]
        for code, name in zip_longest(*slots):
            if code and code.startswith("C"):
                numbers[codes, entries.add(name, curie(code, "UMLS"), kind)] = None
            elif code:
                numbers[codes, entries.add(name, curie(code, "NCBIGene"))] = None
    schema = pa.schema({"code": pa.string(), "entry": pa.int32()})
    return entries, pa.table([[pair[at] for pair in numbers] for at in (0, 1)], schema=schema)


def _index(
    database: duckdb.DuckDBPyConnection, folder: Path, skipped: Counter[str]
) -> tuple[pa.Table, pa.Table, dict[str, int]]:
    log.info("Collecting the concepts of %s", LABEL)
    database.execute(_CLASSIFY)
    faults = "SELECT fault, count(*) FROM classified WHERE fault IS NOT NULL GROUP BY 1 ORDER BY 1"
    skipped.update(dict(database.execute(faults).fetchall()))
    entries, numbers = _concepts(database.execute(_CONCEPTS).fetchall())
    database.register("entries", numbers)
    database.execute(_EVIDENCE)
    for side in SIDES:
        log.info("Sorting %s by %s", LABEL, side)
        ordered = database.table("evidence").order(side)
        ordered.write_parquet(str(folder / file_name(side)), row_group_size=ROWS_PER_GROUP)
    ((rows, dated),) = database.execute("SELECT count(*), count(year) FROM evidence").fetchall()
    counts = {"concepts": len(entries), "evidence": rows, "dated": dated}
    return entries.to_table(), database.sql(_LINKS).to_arrow_table(), counts
