"""One OMOP database: its tables as Ibis expressions, checked against the specification.

Dates become day numbers, as `date.toordinal` counts them. The three engines disagree about
intervals, and agree about integers.
"""

import datetime
import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from causalstory.errors import InputError
from causalstory.files.tables import Table, read_table
from causalstory.records.attrition import Source
from causalstory.records.notes import Notes
from causalstory.records.omop.recognition import is_server
from causalstory.records.omop.specification import DOMAINS, TABLES, VOCABULARY

if TYPE_CHECKING:
    import ibis
    import pandas as pd

    from causalstory.records.omop.stores import Store

__all__ = ["Cdm", "Flaw", "day_number"]

logger = logging.getLogger(__name__)

# Exports write 2099-12-31 or 9999-12-31 for an open end.
_FIRST_OPEN_END = datetime.date(2099, 1, 1).toordinal()
_LONGEST_SILENCE = 3650

_NOTES_IN_QUERY = 20_000


@dataclass(frozen=True)
class Flaw:
    """Rows that break the specification. They are counted, and never stop a study."""

    table: str
    problem: str
    rows: int | None


class Cdm:
    """Health records that stay where they are. `read_records` opens one."""

    def __init__(self, store: "Store") -> None:
        self.store = store
        self._opened: dict[str, ibis.Table] = {}

    @classmethod
    def open(cls, source: Any) -> "Cdm":
        """From a folder, a DuckDB file, a PostgreSQL or Spark Connect URL, or a Spark session."""
        from causalstory.records.omop import embedded, folder, servers

        if is_server(source):
            return cls(servers.connect(source))
        path = Path(source).expanduser()
        if not path.is_dir():
            return cls(embedded.DatabaseFile(path))
        database = cls(folder.FolderStore(path))
        database.require("person")
        return database

    def in_schema(self, schema: str | None) -> "Cdm":
        return self if schema is None else Cdm(self.store.in_schema(schema))

    def __repr__(self) -> str:
        return f"<OMOP CDM: {self.store.name}>"

    def _repr_html_(self) -> str:
        found = ", ".join(filter(self.has, TABLES)) or "none here; give a schema"
        return f"<p>OMOP CDM: {escape(self.store.name)}</p><p>Tables: {found}</p>"

    def has(self, table: str) -> bool:
        return self.store.has(table)

    def require(self, table: str) -> None:
        if not self.has(table):
            raise InputError(
                f"{self.store.name} has no table {table}, which this study needs. A folder holds "
                f"it as {table}.csv, say, or {table}.parquet; a database may need --schema."
            )

    def require_records(self, domain: str) -> None:
        if domain not in self.domains:
            self.require(DOMAINS[domain].table)

    def table(self, name: str, kind: str | None = None) -> "ibis.Table":
        """A table of the model, or one of another `name` that is laid out like `kind`."""
        if name not in self._opened:
            self.require(name)
            self._opened[name] = self.store.open(name, TABLES[kind or name])
        return self._opened[name]

    def fetch(self, query: "ibis.Table") -> "pd.DataFrame":
        return self.store.fetch(query)

    @cached_property
    def has_hierarchy(self) -> bool:
        return all(map(self._has_rows, VOCABULARY))

    @cached_property
    def domains(self) -> dict[str, list[str]]:
        """The tables that are read for each kind of record. Eras stand in where there is none."""
        found = {}
        for name, domain in DOMAINS.items():
            tables = [domain.table] if self.has(domain.table) else []
            if domain.era and self.has(domain.era):
                lacks_ingredients = name == "drug" and not self.has_hierarchy
                if lacks_ingredients or not self._has_rows(domain.table):
                    tables.append(domain.era)
            if tables:
                found[name] = tables
        return found

    def records(self, domain: str) -> "ibis.Table":
        """`person_id`, `concept_id`, `source_id`, `code`, `day` and `last_day` of dated records."""
        import ibis

        self.require_records(domain)
        return ibis.union(*(self._records(domain, name) for name in self.domains[domain]))

    def periods(self) -> "ibis.Table":
        """`person_id`, and the days on which observation `opens` and `closes`."""
        table = self.table("observation_period")
        closes = day_number(table.observation_period_end_date)
        if (last := self.open_ends_close) is not None:
            closes = (closes > last + _LONGEST_SILENCE).ifelse(last, closes)
        opens = day_number(table.observation_period_start_date)
        return table.select("person_id", opens=opens, closes=closes)

    @cached_property
    def open_ends_close(self) -> int | None:
        """The day of the last record, if some period has an open end such as 9999-12-31."""

        def latest(table: "ibis.Table") -> float:
            return float(self.fetch(table.aggregate(day=table.day.max().fill_null(0)))["day"][0])

        table = self.table("observation_period")
        end = latest(table.select(day=day_number(table.observation_period_end_date)))
        if end < _FIRST_OPEN_END:
            return None
        starts = table.select(day=day_number(table.observation_period_start_date))
        last = max(map(latest, [starts, *map(self.records, self.domains)]))
        if end <= last + _LONGEST_SILENCE:  # Dates that were shifted for privacy.
            return None
        if not self.domains:
            raise InputError(
                "Some observation periods end in the far future, and there are no records to tell "
                "when the data end. Replace those ends with the day of the export."
            )
        return int(last)

    @cached_property
    def flaws(self) -> tuple[Flaw, ...]:
        logger.info("Checking the tables against the specification")
        return tuple(flaw for name in self._clinical_tables for flaw in self._flaws(name))

    def sources(self, cohort_table: str | None = None) -> tuple[Source, ...]:
        """Open, and so check, every table that a study reads."""
        names = [*self._clinical_tables, *filter(self.has, VOCABULARY)]
        tables = {name: self.table(name) for name in names}
        if cohort_table is not None:
            tables[cohort_table] = self.table(cohort_table, "cohort")
        return self.store.sources(tables)

    def notes(self) -> Notes:
        """The NOTE table, fetched a share of the people at a time."""
        table = self.table("note")
        return Notes(self._note_batches, self.store.sources({"note": table}))

    @property
    def _clinical_tables(self) -> list[str]:
        records = [name for tables in self.domains.values() for name in tables]
        return ["person", "observation_period", *records, *filter(self.has, ["death"])]

    def _has_rows(self, name: str) -> bool:
        return self.has(name) and len(self.fetch(self.table(name).limit(1))) > 0

    def _records(self, domain: str, name: str) -> "ibis.Table":
        import ibis

        table, spec = self.table(name), DOMAINS[domain]
        if name == spec.era:
            spec = replace(spec, start=f"{name}_start_date", end=f"{name}_end_date", supply=None)
            source_id, code = ibis.literal(0, "int64"), ibis.literal("")
        else:
            source_id = table[f"{domain}_source_concept_id"].fill_null(0)
            code = table[f"{domain}_source_value"].fill_null("")
        day = day_number(table[spec.start])
        ends = [day_number(table[spec.end])] if spec.end else []
        if spec.supply:
            ends.append(day + table[spec.supply].ceil() - 1)
        return table.filter(table[spec.start].notnull()).select(
            "person_id",
            concept_id=table[f"{domain}_concept_id"].fill_null(0),
            source_id=source_id,
            code=code,
            day=day,
            last_day=ibis.coalesce(*ends, day),
        )

    def _flaws(self, name: str) -> Iterator[Flaw]:
        table, spec = self.table(name), TABLES[name]
        checks = {f"no {column}": table.count() - table[column].count() for column in spec.required}
        if spec.key:
            checks[f"repeated {spec.key}"] = table[spec.key].count() - table[spec.key].nunique()
        dates = [column for column in spec.columns if column.endswith("_date")]
        if len(dates) == 2:
            checks["ends before it starts"] = table.count(where=table[dates[1]] < table[dates[0]])
        if "days_supply" in spec.columns:
            checks["negative days_supply"] = table.count(where=table.days_supply < 0)
        counted = self.fetch(table.aggregate(**{f"n{i}": n for i, n in enumerate(checks.values())}))
        # Spark sums to null where there is nothing to compare.
        found = dict(zip(checks, counted.fillna(0).iloc[0], strict=True))
        if name != "person":
            known = table.filter(table.person_id.notnull()).select("person_id")
            orphans = known.anti_join(self.table("person").select("person_id"), "person_id")
            found["no such person"] = self.store.count(orphans)
        found |= self.store.dropped(name)
        return (Flaw(name, problem, int(rows)) for problem, rows in found.items() if rows)

    def _note_batches(self) -> Iterator[Table]:
        notes = self.table("note")
        shares = math.ceil(self.store.count(notes) / _NOTES_IN_QUERY)
        for share in range(shares):
            part = notes.filter((notes.person_id.fill_null(0) % shares).abs() == share).select(
                note_id=notes.note_id.cast("string"),
                patient=notes.person_id.cast("string"),
                date=notes.note_date.cast("string"),
                text=notes.note_text,
            )
            if len(frame := self.fetch(part)):
                yield read_table(frame, name="note")


def day_number(date: "ibis.Column") -> "ibis.Column":
    years = date.year().cast("int64") - 1
    leap_days = years // 4 - years // 100 + years // 400
    return (365 * years + leap_days + date.day_of_year()).cast("int64")
