"""Which drug was given for which indication, on which reports."""

from collections.abc import Collection

import numpy as np
from scipy import sparse

from causalstory.records.store.cache import Arrays
from causalstory.records.store.indexes import entries_by_part
from causalstory.records.store.report_store import ReportStore, runs
from causalstory.records.store.vocabulary import vocabulary
from causalstory.records.term_index import Lists, TermIndex

__all__ = ["given_for", "indication_counts", "prescriptions"]


def prescriptions(store: ReportStore, rows: np.ndarray, drugs: Arrays, reasons: Arrays) -> Arrays:
    """For each indication, its distinct pairs of ingredient and report, sorted.

    Terms are numbered as in the indexes `drugs` and `reasons`.
    """
    given, why = vocabulary(store, "ingredient"), vocabulary(store, "indication")
    drug_number = drugs["key_numbers"][given.key[given.spelling]]
    reason_number = reasons["key_numbers"][why.key[why.spelling]]
    sizes, reason, drug = [np.zeros(1, np.int32)], [], []
    both = (entries_by_part(store, rows, names, "any", "any") for names in (given, why))
    for (entries, starts), (stated, _) in zip(*both, strict=True):
        first = given.starts.take(entries)
        repeats = (given.starts.take(entries + 1) - first) * (stated < len(reason_number))
        sizes.append(np.diff(np.concatenate([[0], repeats.cumsum()])[starts]).astype(np.int32))
        reason.append(reason_number.take(np.repeat(stated, repeats)))
        drug.append(drug_number.take(runs(first, repeats)))
    content = np.concatenate(drug), np.concatenate(reason), np.concatenate(sizes).cumsum(dtype="i4")
    del drug, reason
    table = sparse.csr_array(content, shape=(len(rows), len(reasons["term_starts"]) - 1)).tocsc()
    del content
    ingredient, report, ends = table.data, table.indices, [0]
    for first, last in zip(table.indptr[:-1].tolist(), table.indptr[1:].tolist(), strict=True):
        pairs = _distinct(ingredient[first:last].astype(np.int64) << 32 | report[first:last])
        ends.append(ends[-1] + len(pairs))
        ingredient[ends[-2] : ends[-1]], report[ends[-2] : ends[-1]] = pairs >> 32, pairs
    used = slice(ends[-1])
    return {"starts": np.array(ends), "ingredient": ingredient[used], "report": report[used]}


def _distinct(numbers: np.ndarray) -> np.ndarray:
    numbers.sort()
    return numbers[_is_first(numbers)]


def _is_first(ordered: np.ndarray) -> np.ndarray:
    return np.concatenate([np.ones(min(len(ordered), 1), bool), ordered[1:] != ordered[:-1]])


def _pairs_for(given: Arrays, reasons: Collection[int]) -> tuple[np.ndarray, np.ndarray]:
    """The distinct pairs of ingredient and report that have any of some indications."""
    spans = [slice(*given["starts"][reason : reason + 2]) for reason in reasons] or [slice(0)]
    if len(spans) == 1:
        return given["ingredient"][spans[0]], given["report"][spans[0]]
    pairs = [given["ingredient"][s].astype(np.int64) << 32 | given["report"][s] for s in spans]
    distinct = _distinct(np.concatenate(pairs))
    return (distinct >> 32).astype(np.int32), distinct.astype(np.int32)


def given_for(given: Arrays, reasons: Collection[int], drugs: TermIndex) -> TermIndex:
    ingredient, report = _pairs_for(given, reasons)
    starts = np.flatnonzero(_is_first(ingredient))
    keys = (drugs.keys[number] for number in ingredient[starts].tolist())
    by_term = Lists(np.append(starts, len(report)), report)
    return TermIndex({key: drugs.names[key] for key in keys}, by_term, n_rows=drugs.n_rows)


def indication_counts(given: Arrays, is_stated: np.ndarray) -> Arrays:
    """The reports of each ingredient with each stated indication, and with any of them."""
    is_first = _is_first(given["ingredient"])
    is_first[given["starts"][:-1]] = True
    first = np.flatnonzero(is_first)
    indication = np.searchsorted(given["starts"], first, side="right") - 1
    kept = is_stated[indication]
    ingredient = given["ingredient"][first[kept]]
    with_any, _ = _pairs_for(given, np.flatnonzero(is_stated).tolist())
    return {
        "ingredient": ingredient,
        "indication": indication[kept],
        "n_reports": np.diff(first, append=len(is_first))[kept],
        "n_stated": np.bincount(with_any)[ingredient],
    }
