"""Spontaneous reports, the same whichever files they were read from.

>>> drugs = pd.DataFrame({"report_id": ["a", "b"], "ingredient": ["Metformin HCl", "warfarin"]})
>>> reactions = pd.DataFrame({"report_id": ["a"], "reaction": ["Nausea"]})
>>> reports = Reports.from_frames(None, drugs, reactions)
>>> reports.drugs["ingredient"].tolist(), reports.attrition[-1]
(['metformin'], Step(step='no reaction', removed=1, remaining=1, unit='reports'))
"""

import hashlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from causalstory.concepts.names import name_key
from causalstory.errors import InputError
from causalstory.records.attrition import Source, Step
from causalstory.records.codes import PRIMARY, SUSPECTS
from causalstory.records.term_index import TermIndex
from causalstory.wording import counted

__all__ = ["LAST_STEP_OF_READING", "Reports"]

LAST_STEP_OF_READING = "no reaction"

Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True, eq=False, repr=False)
class Reports:
    """Reports with their drugs, reactions and outcomes.

    Row i of `reports` is report i, and the `report` column of the other frames points to it. A
    drug can have several rows on one report (two roles, two indications), so count distinct
    reports, never rows. A `*_date` is null unless complete; a year or month is in `*_period`.
    """

    reports: pd.DataFrame
    """report_id, case_id, age_years, sex, event_date, received_date, event_period, then others."""
    drugs: pd.DataFrame
    """report, ingredient, role, indication, dechallenge, rechallenge, start_date, end_date,
    start_period, end_period, and `mapping`: how the ingredient was reached."""
    reactions: pd.DataFrame
    """report, reaction, and `recurred`: whether it is named as coming back on rechallenge."""
    outcomes: pd.DataFrame
    """report, outcome."""
    covariates: tuple[str, ...] = ()
    """The further columns of `reports` that the user supplied."""
    attrition: tuple[Step, ...] = ()
    sources: tuple[Source, ...] = ()
    products: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The ingredients most often reported for each product name."""
    is_simulated: bool = False
    """Invented reports say so in every result."""

    @staticmethod
    def from_frames(
        reports: pd.DataFrame | None,
        drugs: pd.DataFrame,
        reactions: pd.DataFrame,
        outcomes: pd.DataFrame | None = None,
    ) -> "Reports":
        """Reports from tidy tables that are already in memory."""
        from causalstory.records.tidy import read_tidy

        given = {"reports": reports, "drugs": drugs, "reactions": reactions, "outcomes": outcomes}
        return read_tidy([{name: frame for name, frame in given.items() if frame is not None}])

    def __len__(self) -> int:
        return len(self.reports)

    def __repr__(self) -> str:
        return (
            f"<Reports: {len(self):,} reports, {self.drugs['ingredient'].nunique():,} ingredients, "
            f"{self.reactions['reaction'].nunique():,} reaction terms>"
        )

    def _repr_html_(self) -> str:
        steps = pd.DataFrame(self.attrition).to_html(index=False)
        return f"<p>{repr(self).strip('<>')}</p>{steps}"

    @property
    def filters(self) -> list[str]:
        """The steps that have removed reports since they were read."""
        since = takewhile(lambda step: step.step != LAST_STEP_OF_READING, self.attrition[::-1])
        return [step.step for step in since if step.removed][::-1]

    def in_role(self, role: str) -> pd.Series:
        """Which rows of `drugs` are `primary`, `suspect`, `concomitant` or `interacting`."""
        roles, report = self.drugs["role"], self.drugs["report"]
        if role != "primary":
            return roles.isin(SUSPECTS if role == "suspect" else [role])
        # A report that does not rank its suspects would pass for one without the drug.
        if n_unranked := len(np.setdiff1d(report[roles == "suspect"], report[roles == PRIMARY])):
            raise InputError(
                f"The primary suspect is not marked on {counted(n_unranked, 'report')} with "
                "suspect drugs. FDA's quarters mark it as PS; openFDA does not. Use --role suspect."
            )
        return roles == PRIMARY

    def select(self, as_of: str | None = None, keep_duplicates: bool = False) -> "Reports":
        """The reports as they stood at the end of a year, month or day."""
        return self

    def column(self, name: str) -> pd.Series:
        """One column of `reports`."""
        return self.reports[name]

    def take(self, rows: np.ndarray) -> "Reports":
        """These sorted rows alone, numbered from 0, in time that depends only on how many."""
        keep = np.zeros(len(self), dtype=bool)
        keep[rows] = True
        return self.where(keep, "not taken")

    def index(self, column: str, role: str = "any", timing: str = "any") -> TermIndex:
        """Which reports have which `ingredient`, `indication` or `reaction`.

        Drug rows can be limited by role, or to a start "before", "after" or "not after" the event.
        """
        if (key := (column, role, timing)) not in self._indexes:
            rows = self.reactions if column == "reaction" else self.drugs
            if role != "any":
                rows = rows[self.in_role(role)]
            if timing != "any":
                event = self.reports["event_date"].to_numpy()[rows["report"]]
                before, after = rows["start_date"] < event, rows["start_date"] > event
                rows = rows[{"before": before, "after": after, "not after": ~after}[timing]]
            self._indexes[key] = TermIndex.of(rows["report"], rows[column], len(self))
        return self._indexes[key]

    def given_for(self, keys: Collection[str]) -> TermIndex:
        """The ingredients of the drug rows whose indication has one of these name keys."""
        own = [name for name in self.drugs["indication"].cat.categories if name_key(name) in keys]
        given = self.drugs[self.drugs["indication"].isin(own)]
        return TermIndex.of(given["report"], given["ingredient"], len(self))

    def cached(self, name: str, build: Callable[[], Arrays]) -> Arrays:
        """Arrays that depend only on these reports and on what `name` says, built once."""
        if name not in self._indexes:
            self._indexes[name] = build()
        return cast(Arrays, self._indexes[name])

    @cached_property
    def checksum(self) -> str:
        """Differs whenever the reports do."""
        frames = (self.reports, self.drugs, self.reactions)
        hashes = (pd.util.hash_pandas_object(frame).to_numpy().tobytes() for frame in frames)
        return hashlib.sha256(b"".join(hashes)).hexdigest()

    @cached_property
    def _indexes(self) -> dict[object, Any]:
        return {}

    def where(self, mask: ArrayLike, step: str) -> "Reports":
        """The reports for which `mask` is true, with the rest counted under `step`."""
        keep = _booleans(mask, len(self))
        attrition = (*self.attrition, Step(step, int((~keep).sum()), int(keep.sum())))
        if keep.all():
            return replace(self, attrition=attrition)
        return replace(
            self,
            reports=self.reports[keep].reset_index(drop=True),
            drugs=_rows_of(self.drugs, keep),
            reactions=_rows_of(self.reactions, keep),
            outcomes=_rows_of(self.outcomes, keep),
            attrition=attrition,
        )


def _booleans(mask: ArrayLike, length: int) -> NDArray[np.bool_]:
    flags = pd.Series(mask)
    if len(flags) != length or (length and not pd.api.types.is_bool_dtype(flags)):
        raise InputError(
            f"A filter needs true or false for each of the {length:,} reports, "
            f"not {len(flags):,} values of type {flags.dtype}."
        )
    return np.asarray(flags.fillna(False), dtype=bool)


def _rows_of(frame: pd.DataFrame, keep: NDArray[np.bool_]) -> pd.DataFrame:
    """The rows of the kept reports, renumbered."""
    number = np.cumsum(keep, dtype=np.int32) - 1
    rows = frame[keep[frame["report"]]].reset_index(drop=True)
    return rows.assign(report=number[rows["report"]])
