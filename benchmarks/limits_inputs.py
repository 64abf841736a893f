"""Write into a folder the inputs that the commands of limits.txt name."""

import bz2
import gzip
import lzma
import re
import sys
import zipfile
from itertools import chain, repeat
from pathlib import Path

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
from pyarrow import feather, parquet

import causalstory as cs
from benchmarks import limits_sheets, omop_cohort

MEGABYTE = b"0,1\n" * 2**18
DEPTH = 100_000
RDF = '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
LAUGHS = f'<?xml version="1.0"?><!DOCTYPE a [<!ENTITY e0 "ha">{LAUGHS}]>'
OWL = "@prefix : <urn:example:> . @prefix owl: <http://www.w3.org/2002/07/owl#> . "
OWL += "@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> . "

rng = np.random.default_rng(0)


def numbered(values):
    return pd.DataFrame(values).add_prefix("v")


def flags(n_rows, n_columns):
    return numbered(rng.integers(2, size=(n_rows, n_columns)))


def labels(n_rows, n_columns, n_levels):
    return numbered(rng.integers(n_levels, size=(n_rows, n_columns))).astype(str).radd("level ")


def one_factor(n_rows, n_columns):
    return numbered(rng.normal(size=(n_rows, 1)) + rng.normal(size=(n_rows, n_columns)))


def visits(n_subjects=200, n_measures=20):
    """Four visits each, with a grade g, a state of 16, a label of 51, a code and measurements."""
    n = 4 * n_subjects
    columns = {
        "id": np.arange(n) // 4,
        "t": np.arange(n) % 4,
        "g": rng.integers(1, 4, n),
        "s15": rng.integers(1, 16, n),
        "s21": rng.integers(1, 22, n),
        "code": labels(n, 1, 51)["v0"],
    }
    return pd.DataFrame(columns).join(numbered(rng.normal(size=(n, n_measures))))


def bomb(compress):
    """10 GB, as one compressed piece written many times."""
    return repeat(compress(MEGABYTE * 10), 1000)


def zip_bomb(path):
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("table.csv", "w") as member,
    ):
        member.writelines(repeat(MEGABYTE, 200))


def parquet_bomb(path):
    duckdb.sql("SELECT 0 v0, 0 v1 FROM range(100_000_000)").write_parquet(str(path))


def repeated_text(path):
    column = pa.DictionaryArray.from_arrays(np.zeros(40_000, np.int32), ["x" * 10**5])
    parquet.write_table(pa.table({"v0": column}), path, store_schema=False, write_statistics=False)


def feather_bomb(path):
    zeros = pa.table({"v0": np.zeros(2 * 10**8)})
    feather.write_feather(zeros, path, compression="zstd", chunksize=len(zeros))


def sheet(corner):
    def write(path):
        book = openpyxl.Workbook()
        book.active["A1"] = book.active[corner] = "x"
        book.save(path)

    return write


def cdm(path, n_people=5_000_001):
    """Everyone starts the drug or its comparator."""
    tables = omop_cohort.simulate(100)
    omop_cohort.write(tables, path, "parquet")
    drugs = f"{omop_cohort.PRODUCT} + if(range % 2, {omop_cohort.DRUG}, {omop_cohort.COMPARATOR})"
    for table, columns in {
        "person": "8507 gender_concept_id, 1950 year_of_birth",
        "observation_period": "range observation_period_id, date '2010-01-01' "
        "observation_period_start_date, date '2020-01-01' observation_period_end_date",
        "drug_exposure": f"{drugs} drug_concept_id, date '2019-01-01' drug_exposure_start_date",
    }.items():
        rows = duckdb.sql(f"SELECT range + 1000 person_id, {columns} FROM range({n_people})")
        rows.write_parquet(str(path / f"{table}.parquet"))


def bif(n_roots, n_children, n_states=2):
    """Each child has every root as a parent, and its table is one default row."""
    roots, children = [f"r{n}" for n in range(n_roots)], [f"c{n}" for n in range(n_children)]
    states = f"[{n_states}] {{{', '.join('ab'[:n_states])}}}"
    row = ", ".join([str(1 / n_states)] * n_states)
    yield from (f"variable {name} {{ type discrete {states}; }}\n" for name in roots + children)
    yield from (f"probability ({c} | {', '.join(roots)}) {{ default {row}; }}\n" for c in children)


def case_base(path):
    table = pd.DataFrame({"TSH": rng.gamma(2, size=60), "class": ["negative", "primary"] * 30})
    with cs.CaseBase.build(table, "class", "thyroid") as base:
        base.save(path)


def nested(opening, closing, before="", after=""):
    return [before, opening * DEPTH, closing * DEPTH, after]


# A DataFrame is written as CSV, pieces of text or bytes are joined, and a function gets the path.
INPUTS = {
    "small.csv": lambda: flags(200, 4),
    "bomb.csv.gz": lambda: bomb(gzip.compress),
    "bomb.csv.bz2": lambda: bomb(bz2.compress),
    "bomb.csv.xz": lambda: bomb(lzma.compress),
    "bomb.zip": lambda: zip_bomb,
    "bomb.parquet": lambda: parquet_bomb,
    "text.parquet": lambda: repeated_text,
    "bomb.feather": lambda: feather_bomb,
    "stray.ods": lambda: [limits_sheets.stray_ods(999_999, 98)],
    "stray.xlsb": lambda: [limits_sheets.stray_xlsb(999_999, 98)],
    "stray.xlsx": lambda: sheet("CU1000000"),
    "corner.xlsx": lambda: sheet("XFD1048576"),
    "columns.csv": lambda: flags(20, 100_000),
    "cell.csv": lambda: ["v0,v1\n0,1\n1,", "x" * 10**8, "\n"],
    "lines.csv": lambda: ['v0,v1\n0,1\n1,"', ("x" * 999 + "\n") * 10**5, '"\n'],
    "deep.json": lambda: nested("[", "]", '{"results": ', "}"),
    "text.txt": lambda: ["word " * 2_000_001],
    "cdm": lambda: cdm,
    "deep.ttl": lambda: nested("[ <urn:p> ", "]", "<urn:a> <urn:p> ", " ."),
    "deep.jsonld": lambda: nested('{"urn:p": ', "}"),
    "deep.rdf": lambda: nested("<rdf:li>", "</rdf:li>", RDF, "</rdf:RDF>"),
    "deep.xml": lambda: nested("<a>", "</a>", "<PubmedArticleSet>", "</PubmedArticleSet>"),
    "laughs.rdf": lambda: [LAUGHS, RDF, "&e9;</rdf:RDF>"],
    "laughs.xml": lambda: [LAUGHS, "<PubmedArticleSet>&e9;</PubmedArticleSet>"],
    "MRCONSO.RRF": lambda: repeat("C0000001|ENG|P||PF||Y|||||X|PT|1|a|0|N||\n" * 10**5, 201),
    "long.rq": lambda: ["ASK {}", " " * 10**6],
    "deep.rq": lambda: nested("{", "}", "ASK "),
    "variables.csv": lambda: flags(50, 5001),
    "boss.csv": lambda: flags(50, 2001),
    "levels.csv": lambda: labels(5000, 2, 101),
    "mixed.csv": lambda: labels(1000, 76, 80).assign(dose=rng.normal(size=1000)),
    "kernel.csv": lambda: one_factor(5001, 3),
    "related.csv": lambda: one_factor(500, 300),
    "dense.csv": lambda: one_factor(500, 5000).round(2),
    "table.bif": lambda: bif(20, 1),
    "tables.bif": lambda: bif(19, 33),
    "parents.bif": lambda: bif(51, 1, n_states=1),
    "features.csv": lambda: flags(50, 2002),
    "solutions.csv": lambda: labels(5000, 2, 201),
    "base.db": lambda: case_base,
    "case.xml": lambda: ["<case>", " " * 8 * 2**20, "</case>"],
    "tower.ttl": lambda: chain(
        [OWL], (f":C{n} a owl:Class ; rdfs:subClassOf :C{n + 1} .\n" for n in range(3000))
    ),
    "visits.csv": visits,
    "measures.csv": lambda: visits(50, 1001),
}


def write(path, content):
    if isinstance(content, pd.DataFrame):
        content.to_csv(path, index=False)
    elif callable(content):
        content(path)
    else:
        with path.open("wb") as file:
            file.writelines(part.encode() if isinstance(part, str) else part for part in content)


if __name__ == "__main__":
    folder, *commands = sys.argv[1:]
    named = set(re.findall(r"[\w.]+", " ".join(commands)))
    for name in filter(named.__contains__, INPUTS):
        write(Path(folder, name), INPUTS[name]())
