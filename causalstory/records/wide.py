"""One table with a row for each patient and a column for each variable."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import pandas as pd

from causalstory.errors import InputError
from causalstory.files.identifiers import patient_columns
from causalstory.files.layout import heading_key
from causalstory.files.tables import Table, TableSource, read_table
from causalstory.files.values import NOT_AVAILABLE
from causalstory.records.attrition import Source, Step, table_steps
from causalstory.records.columns import as_variable

__all__ = ["WideTable", "read_wide"]


@dataclass(frozen=True, eq=False, repr=False)
class WideTable:
    """A cohort or trial. Numbers and yes/no columns in `frame` are typed; the rest is text."""

    frame: pd.DataFrame
    attrition: tuple[Step, ...]
    sources: tuple[Source, ...]
    faults: Mapping[str, str] = field(default_factory=dict)
    """For each column of numbers that is left as text, the cell that could not be read."""

    def __len__(self) -> int:
        return len(self.frame)

    def __repr__(self) -> str:
        return f"<WideTable: {len(self):,} patients, {self.frame.shape[1]:,} columns>"

    def _repr_html_(self) -> str:
        return f"<p>{repr(self).strip('<>')}</p>{self.frame.head().to_html(index=False)}"

    def column(self, name: str) -> str:
        """The exact heading for a name that a user typed."""
        source = self.sources[0]
        return Table(source.name, source.checksum, self.frame, {}).column(name)


def read_wide(source: TableSource) -> WideTable:
    """Read and type a wide table."""
    table = read_table(source)
    if table.frame.empty:
        raise InputError(f"{table.name} has headings but no rows.")
    if table.frame.shape[1] < 2:
        raise InputError(
            f"{table.name} has the one column {table.frame.columns[0][:60]!r}. A table of patients "
            "needs a column for the drug and one for the event."
        )
    lists_reactions = {"reportid", "reaction"} <= set(map(heading_key, table.frame.columns))
    if lists_reactions and not table.text("report_id").is_unique:
        raise InputError(
            f"{table.name} has several rows for a report. Split it into the tables, or sheets, "
            "drugs (report_id, ingredient), reactions (report_id, reaction) and reports."
        )
    table = _one_row_each(table)
    steps = (*table_steps(table, "rows"), Step("read", 0, len(table.frame), "patients"))
    columns, faults = {}, {}
    for name in table.frame:
        try:
            columns[name] = as_variable(table, name)
        except InputError as fault:  # It stops only an analysis that uses this column.
            columns[name], faults[name] = table.frame[name], str(fault)
    frame = pd.DataFrame({name: column.array for name, column in columns.items()})
    return WideTable(frame, steps, (Source(table.name, table.checksum),), faults)


def _one_row_each(table: Table) -> Table:
    """A patient counted twice makes every interval too narrow, and only a copy is safe to drop."""
    if not (names := patient_columns(table.frame)):
        return table
    name = max(names, key=lambda each: table.frame[each].nunique())
    ids = table.text(name).dropna()
    ids = ids[~ids.str.lower().isin(NOT_AVAILABLE)]
    if ids.is_unique:
        return table
    table.ids(name)  # Refuses those that are alike because a spreadsheet has rounded them.
    is_listed = table.frame.index.isin(ids.index)
    is_copy = table.frame.duplicated().to_numpy() & is_listed
    ids = ids[~is_copy[is_listed]]
    if len(again := ids[ids.duplicated()]):
        raise InputError(
            f"{table.place(again.index[0])}: this {name!r} is on an earlier row with other values "
            f"({len(ids):,} rows for {ids.nunique():,} patients). Counting each row as a patient "
            "would make the interval too narrow. Keep one row for each, such as the first "
            "exposure. If the rows are different people, as when each site numbers its own, "
            "remove the column."
        )
    dropped = {**table.dropped, "repeated row": int(is_copy.sum())}
    return replace(table, frame=table.frame[~is_copy], dropped=dropped)
