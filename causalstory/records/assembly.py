"""The last stage of every reader: drop what says nothing, and make a part of a store."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from causalstory.records import codes
from causalstory.records.attrition import Step, removals
from causalstory.records.store.part import SCHEMAS, Origin, Part, conformed

__all__ = ["assemble"]

_OLDEST_AGE = 120
_HEAVIEST_KG = 650


def assemble(
    origin: Origin,
    steps: Iterable[Step],
    *,
    reports: pd.DataFrame,
    drugs: pd.DataFrame,
    reactions: pd.DataFrame,
    outcomes: pd.DataFrame,
    deleted: Sequence[str] = (),
    covariates: Sequence[str] = (),
) -> Part:
    """The frames have columns of `SCHEMAS`, and `covariates` names the user's in `reports`."""
    reports, blanked = _plausible(reports)
    drugs, names, dropped = _usable(drugs)
    event = reports["event_date"].to_numpy()[drugs["report"]]
    start = drugs["start_date"].to_numpy()
    own = [name for name in covariates if name not in SCHEMAS["reports"].names[1:]]
    standard = reports.drop(columns=own).assign(report=np.arange(len(reports)))
    mixed = {name: "str" for name in own if reports[name].dtype == object}
    frames = {
        "reports": standard,
        "drugs": drugs.assign(start_order=(start > event).astype(np.int8) - (start < event)),
        "names": names,
        "reactions": _each_once(reactions),
        "outcomes": outcomes.dropna().drop_duplicates(),
        "deleted": pd.DataFrame({"case_id": pd.Series(deleted, dtype="str")}),
    }
    if own:
        frames["covariates"] = reports[own].astype(mixed)
    tables = {kind: conformed(kind, frame) for kind, frame in frames.items()}
    return Part(origin, len(reports), (*steps, *dropped, *blanked), tuple(covariates), tables)


def _plausible(reports: pd.DataFrame) -> tuple[pd.DataFrame, list[Step]]:
    steps: list[Step] = []
    for column, noun, most, unit in (
        ("age_years", "age", _OLDEST_AGE, "years"),
        ("weight_kg", "weight", _HEAVIEST_KG, "kg"),
    ):
        values = reports[column].astype(float)
        is_impossible = (values < 0) | (values > most)
        reports = reports.assign(**{column: values.mask(is_impossible)})
        reason = f"{noun} outside 0 to {most} {unit}, treated as missing"
        steps += removals({reason: is_impossible.sum()}, reports[column].count(), f"{noun}s", True)
    return reports, steps


def _usable(drugs: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame, list[Step]]:
    """The rows to keep, and their distinct pairs of product and substance."""
    product, substance = (
        drugs[name].cat.codes.to_numpy(np.int64) for name in ("product", "substance")
    )
    drugs = drugs.assign(name=(product + 1) << 32 | substance + 1).reset_index(drop=True)
    is_named = drugs["name"] > 0
    is_given = is_named & (drugs["role"] != codes.NOT_GIVEN)
    # Few drugs are listed twice on a report, so only those rows are compared in full.
    is_repeat = drugs.duplicated(["report", "name"], keep=False) & is_given
    is_repeat[is_repeat] = drugs[is_repeat].duplicated()
    dropped = {
        "no drug name": (~is_named).sum(),
        "drug not administered": (is_named & ~is_given).sum(),
        "repeats another row of its report": is_repeat.sum(),
    }
    drugs = drugs[is_given & ~is_repeat]
    number, pairs = pd.factorize(drugs["name"], sort=True)
    example = np.zeros(len(pairs), dtype=np.intp)
    example[number] = np.arange(len(number))
    names = drugs[["product", "substance"]].iloc[example].assign(rows=np.bincount(number))
    return drugs.assign(name=number), names, list(removals(dropped, len(drugs), "drug rows", True))


def _each_once(reactions: pd.DataFrame) -> pd.DataFrame:
    """A reaction that is listed twice recurred if either row says so."""
    reactions = reactions.reset_index(drop=True)
    recurred = reactions.sort_values("recurred", ascending=False, kind="stable")
    repeats = recurred.index[recurred.duplicated(["report", "reaction"])]
    return reactions.drop(index=repeats)
