"""The result of an evaluation."""

from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd
from markupsafe import Markup

from causalstory.engine.ranking import Ranking
from causalstory.files.formats import json_text
from causalstory.files.writing import PathLike, write_folder
from causalstory.records.attrition import Step
from causalstory.report.page import render
from causalstory.report.roc import roc_panels
from causalstory.study.evaluation.methods import METHODS, OURS, PLOTTED
from causalstory.version import __version__
from causalstory.wording import counted, listed

__all__ = ["FILE_NAME", "Evaluation", "discard_evaluation"]

FILE_NAME = "evaluation.json"
FORMAT_VERSION = 1
_MOST_EVENTS_PLOTTED = 12
_BASELINES = {"ic025": "IC025", "n_cases": "the number of cases"}
_MOST_EVENTS_LISTED = 100
# With fewer in a class, resampling it shows little of how the figure could vary.
_FEWEST_FOR_AN_INTERVAL = 5


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """`mean` has a row for each method, and `by_event` one for each event and method.

    Their columns are `auroc` and `average_precision`, and each one's `_difference` from our
    method's, all with `_lower` and `_upper` 95% bounds. Both are empty if no event has positives
    and negatives. `events` counts the labels, and `pairs` holds the scores that were compared.
    """

    mean: pd.DataFrame
    by_event: pd.DataFrame
    events: pd.DataFrame
    pairs: pd.DataFrame
    attrition: tuple[Step, ...]
    min_exposed: int
    n_draws: int

    @property
    def scored_events(self) -> pd.DataFrame:
        return self.events[self.events["has_both_classes"]]

    def sentence(self) -> str:
        if self.mean.empty:
            steps = "; ".join(f"{s.step}: {s.removed:,}" for s in self.attrition if s.removed)
            return (
                f"Not evaluated: no event has both a positive and a negative pair left ({steps})."
            )
        ours, n_events = self.mean.loc[OURS], len(self.scored_events)
        told = (
            f"Mean AUROC {ours['auroc']:.3f} (95% interval {ours['auroc_lower']:.3f} to "
            f"{ours['auroc_upper']:.3f}) over {counted(n_events, 'event')} "
            f"and {len(self.pairs):,} of the {self.attrition[0].remaining:,} pairs"
        )
        if n_last := self.scored_events["n_ranked_last"].sum():
            told += f", with {n_last:,} ranked last for want of an estimate"
        aurocs = self.mean["auroc"]
        others = [
            f"{aurocs[key]:.3f} by {name}" for key, name in _BASELINES.items() if key in aurocs
        ]
        return f"{told}." + f" Other rankings give {listed(others)}." * bool(others)

    def to_json(self) -> str:
        events = self.events.to_dict("index")
        for event in self.scored_events.index:
            events[event]["methods"] = self.by_event.loc[event].to_dict("index")
        return json_text(
            {
                "format_version": FORMAT_VERSION,
                "causalstory_version": __version__,
                "summary": self.sentence(),
                "min_exposed": self.min_exposed,
                "n_draws": self.n_draws,
                "attrition": self.attrition,
                "methods": {name: METHODS[name] for name in self.mean.index},
                "mean": self.mean.to_dict("index"),
                "events": events,
                "pairs": self.pairs,
            }
        )

    def save(self, folder: PathLike) -> Path:
        """Write evaluation.json."""
        return write_folder(folder, {FILE_NAME: self.to_json()})

    def section(self) -> Markup:
        """Its part of the screen's report."""
        shown = self.scored_events.head(_MOST_EVENTS_LISTED)
        smallest_class = self.scored_events[["n_positive", "n_negative"]].min(axis=1)
        return Markup(
            render(
                "evaluation.html",
                result=self,
                labels=METHODS,
                mean=self.mean.to_dict("index"),
                events=[self._event_row(event) for event in shown.index],
                one_class=list(self.events.index[~self.events["has_both_classes"]]),
                n_thin=int((smallest_class < _FEWEST_FOR_AN_INTERVAL).sum()),
                fewest=_FEWEST_FOR_AN_INTERVAL,
                plots=self._plots(),
                most_plotted=_MOST_EVENTS_PLOTTED,
            )
        )

    def _event_row(self, event: str) -> dict[str, Any]:
        methods = self.by_event.loc[event].to_dict("index")
        return {"name": event, **self.events.loc[event], "methods": methods}

    def _plots(self) -> list[Markup]:
        largest = self.pairs["event"].value_counts().index[:_MOST_EVENTS_PLOTTED]
        panels = self.pairs[self.pairs["event"].isin(largest)].groupby("event", sort=False)
        groups = ([name for name in group if name in self.mean.index] for group in PLOTTED)
        return [
            roc_panels({str(event): _curves(rows, group) for event, rows in panels})
            for group in groups
            if len(group) > 1
        ]

    def __repr__(self) -> str:
        return f"<Evaluation: {self.sentence()}>"

    def _repr_html_(self) -> str:
        table = self.mean.rename(index=METHODS).filter(like="auroc").round(3).to_html()
        return f"<p>{escape(self.sentence())}</p>{table}"


def discard_evaluation(folder: Path) -> None:
    """Remove what an earlier screen left, but not another program's file of that name."""
    path = folder / FILE_NAME
    if path.is_file() and b'"causalstory_version"' in path.read_bytes():
        path.unlink()


def _curves(rows: pd.DataFrame, methods: list[str]) -> dict[str, tuple[Any, Any]]:
    is_positive = rows["label"].to_numpy() == 1
    return {METHODS[m]: Ranking(rows[m].to_numpy(), is_positive).roc_curve() for m in methods}
