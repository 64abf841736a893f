"""The family of pairs that a screen declares."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from causalstory.errors import InputError
from causalstory.files.tables import Table, TableSource, read_table
from causalstory.files.values import label_key, one_spelling
from causalstory.grounding.case_counts import case_counts
from causalstory.grounding.report_population import ReportPopulation
from causalstory.records.attrition import Source

__all__ = ["Family", "PairsSource", "grid", "open_family", "read_pairs"]

PairsSource = TableSource | Iterable[tuple[str, str]]

_LABELS = {
    **dict.fromkeys(["1", "true", "yes", "y", "positive", "positive control"], 1),
    **dict.fromkeys(["0", "false", "no", "n", "negative", "negative control"], 0),
}


@dataclass(frozen=True)
class Family:
    """`pairs` has drug and event as categories, and perhaps label.

    In an open family, `n_unlisted` more were declared, but have too few cases to signal; they get
    no row, and still count toward the false discovery rate. `margins` are its pairs' counts.
    """

    pairs: pd.DataFrame
    n_unlisted: int = 0
    sources: tuple[Source, ...] = ()
    margins: Mapping[str, np.ndarray] | None = None

    @property
    def is_open(self) -> bool:
        return self.margins is not None


def read_pairs(source: PairsSource) -> Family:
    if isinstance(source, Iterable) and not isinstance(source, str | pd.DataFrame):
        source = pd.DataFrame(list(source), columns=["drug", "event"])
    table = read_table(
        source,
        required=("drug", "event"),
        optional=("label",),
        aliases=dict.fromkeys(["ingredient", "drug name"], "drug")
        | dict.fromkeys(["reaction", "adverse event", "preferred term", "pt"], "event"),
    )
    if table.frame.empty:
        raise InputError(f"{table.name} lists no pair.")
    pairs = pd.DataFrame({name: table.text(name) for name in ("drug", "event")})
    for name, column in pairs.items():
        if column.hasnans:
            raise InputError(f"{table.place(column.isna().idxmax())} has no {name}.")
    pairs = pairs.assign(**{name: _as_listed(one_spelling(cells)) for name, cells in pairs.items()})
    if "label" in table.frame:
        pairs["label"] = _labels(table)
    return Family(pairs.reset_index(drop=True), sources=(Source(table.name, table.checksum),))


def _labels(table: Table) -> pd.Series:
    texts = table.text("label").map(label_key, na_action="ignore").astype("str")
    texts = texts.str.replace(r"([.,]0*)?(e[-+]?0+)?$", "", regex=True)  # 1.0 and 1e+00 are 1.
    texts = texts.mask(texts.isin(["na", "n/a", "#n/a", "nan"]))
    if len(odd := texts[texts.notna() & ~texts.isin(_LABELS)]):
        raise InputError(f"{table.place(odd.index[0])}: a label is 1 or 0, not {odd.iloc[0]!r}.")
    return texts.map(_LABELS).astype("Int64")


def grid(drugs: Collection[str], events: Collection[str]) -> Family:
    """Each drug with each event."""
    if not (drugs and events):
        raise InputError(
            "These data do not say what is a drug and what an event. "
            "Give --pairs, or both --drug and --event."
        )
    drug, event = _as_listed(list(drugs)), _as_listed(list(events))
    places = np.arange(len(drug) * len(event))
    return Family(
        pd.DataFrame({"drug": drug[places % len(drug)], "event": event[places // len(drug)]})
    )


def open_family(
    reports: ReportPopulation,
    fewest: int,
    drugs: Sequence[str],
    events: Mapping[str, Sequence[str]],
) -> Family:
    """The pairs with `fewest` cases. A side that is not named is all that the reports list."""
    found = case_counts(reports, fewest, drugs, events)
    if not len(found.n_cases):
        raise InputError(f"None of these pairs has {fewest} cases, so none can be a signal.")
    pairs = {
        "drug": pd.Categorical.from_codes(found.drug, pd.Index(found.drugs, dtype="str")),
        "event": pd.Categorical.from_codes(found.event, pd.Index(found.events, dtype="str")),
    }
    margins = {
        "n_exposed": np.array([*found.drugs.values()], dtype=np.int32)[found.drug],
        "n_cases": found.n_cases,
        "n_with_event": np.array([*found.events.values()], dtype=np.int32)[found.event],
        "n_total": np.broadcast_to(reports.n_rows, len(found.n_cases)),
    }
    n_unlisted = len(found.drugs) * len(found.events) - len(found.n_cases)
    return Family(pd.DataFrame(pairs), n_unlisted, margins=margins)


def _as_listed(names: Sequence[str] | pd.Series) -> pd.Categorical:
    """Categories in the order in which they first appear."""
    return pd.Categorical.from_codes(*pd.factorize(pd.Series(names, dtype="str")))
