"""The result of a screen."""

from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from pathlib import Path

import pandas as pd

from causalstory import __version__
from causalstory.engine.calibration import FEWEST_CONTROLS, Calibration
from causalstory.files.formats import csv_text, json_text
from causalstory.files.writing import PathLike, write_folder
from causalstory.grounding.unmatched import UnmatchedTerm, tell_unmatched
from causalstory.grounding.variables import tell_pooled
from causalstory.kg.claims import STARTER, STARTER_CAVEAT
from causalstory.kg.source import SourceInfo
from causalstory.records.attrition import Source, Step
from causalstory.report.page import render
from causalstory.report.signals import crude_against_adjusted
from causalstory.study.assessment.narrative import SIMULATED_CAVEAT
from causalstory.study.comparison.spec import StudySpec
from causalstory.study.comparison.verdict import FEWEST_CASES, Verdict
from causalstory.study.evaluation.result import FILE_NAME, Evaluation, discard_evaluation
from causalstory.study.screening.checkpoint import Checkpoint
from causalstory.wording import counted

__all__ = ["Screening"]

FORMAT_VERSION = 1
_MOST_ROWS_SHOWN = 3000


@dataclass(frozen=True, eq=False, repr=False)
class Screening:
    """`signals` has a row for each pair, in the order asked. A higher `score` is more suspicious.

    `n_declared` is the size of the family over which the false discovery rate is controlled.
    Like `n_discoveries`, it counts a repeated pair once. `n_unlisted` of its pairs have no row.
    `evaluation` is there if the pairs have labels.
    """

    signals: pd.DataFrame
    fdr: float
    n_declared: int
    n_unlisted: int
    n_discoveries: int
    calibration: Calibration | None
    attrition: tuple[Step, ...]
    unit: str
    settings: StudySpec
    inputs: tuple[Source, ...]
    knowledge: tuple[SourceInfo, ...]
    simulated: bool
    unmatched_terms: tuple[UnmatchedTerm, ...]
    pooled_levels: Mapping[str, int]
    evaluation: Evaluation | None = None

    def ranked(self) -> pd.DataFrame:
        return self.signals.sort_values("score", ascending=False, kind="stable")

    def sentences(self) -> list[str]:
        told = [SIMULATED_CAVEAT, self._tally()] if self.simulated else [self._tally()]
        if (self.signals["verdict"] == Verdict.SIGNAL).any():
            told.append(
                f"A false discovery rate of {self.fdr * 100:g}% over the "
                f"{counted(self.n_declared, 'pair')} declared leaves "
                f"{counted(self.n_discoveries, 'signal')}."
            )
        if self.n_unlisted:
            told.append(f"Pairs with fewer than {FEWEST_CASES} cases are counted but not listed.")
        if len(failed := self.signals[self.signals["verdict"] == Verdict.NOT_ESTIMABLE]):
            drug, event, reason = failed.iloc[0][["drug", "event", "reason"]]
            which = "The" if len(failed) == 1 else "The first"
            told.append(f"{which} pair with no estimate is {drug} and {event}. {reason}")
        if self.unmatched_terms:
            told.append(tell_unmatched(self.unmatched_terms))
        if self.pooled_levels:
            told.append(tell_pooled(self.pooled_levels))
        told.append(self._calibration_sentence())
        return [*told, self.evaluation.sentence()] if self.evaluation else told

    def _tally(self) -> str:
        counts = self.signals["verdict"].value_counts()
        tally = ", ".join(f"{counts[v]:,} {v.replace('_', ' ')}" for v in Verdict if v in counts)
        return f"Verdicts on {counted(len(self.signals), 'pair')}: {tally}."

    def _calibration_sentence(self) -> str:
        fit = self.calibration
        if fit is None:
            return "Not calibrated: with no negative controls, the p-values allow for chance alone."
        dropped = f"{fit.n_dropped:,} more had no estimate, or under one expected case"
        if fit.bias is None:
            return (
                f"Not calibrated: {counted(fit.n_used, 'negative control')} could be used, and "
                f"{FEWEST_CONTROLS} are needed ({dropped})."
            )
        return (
            f"Calibrated on {fit.n_used:,} negative controls ({dropped}). Their log ratios show a "
            f"bias of {fit.bias:+.2f} and a spread of {fit.spread:.2f} beyond chance."
        )

    def explain(self) -> str:
        return " ".join(self.sentences())

    def to_html(self) -> str:
        # Lost signals rank low, and are the ones that a reader looks for.
        by_interest = self.ranked().sort_values(
            "verdict",
            key=lambda v: v.isin([Verdict.NO_SIGNAL, Verdict.NOT_ESTIMABLE]),
            kind="stable",
        )
        shown = by_interest.head(_MOST_ROWS_SHOWN).sort_values("score", ascending=False)
        has_starter = any(source.name == STARTER for source in self.knowledge)
        return render(
            "screening.html",
            result=self,
            rows=shown.astype(object).where(shown.notna(), None).to_dict("records"),
            plot=crude_against_adjusted(self.signals),
            is_calibrated=self.calibration is not None and self.calibration.bias is not None,
            starter_caveat=STARTER_CAVEAT if has_starter else None,
        )

    def save(self, folder: PathLike) -> Path:
        """Write signals.csv, report.html, result.json and any evaluation.json; end any resuming."""
        record = {k: v for k, v in vars(self).items() if k not in ("signals", "evaluation")}
        record["knowledge"] = [Source(each.name, each.checksum) for each in self.knowledge]
        versions = {"format_version": FORMAT_VERSION, "causalstory_version": __version__}
        files = {
            "signals.csv": csv_text(self.signals),
            "report.html": self.to_html(),
            "result.json": json_text(versions | record),
        }
        if self.evaluation:
            files[FILE_NAME] = self.evaluation.to_json()
        written = write_folder(folder, files)
        if not self.evaluation:
            discard_evaluation(written)
        Checkpoint.discard(folder)
        return written

    def __repr__(self) -> str:
        return f"<Screening: {self._tally()}>"

    def _repr_html_(self) -> str:
        columns = [
            "drug",
            "event",
            "n_cases",
            "ror",
            "adjusted",
            "score",
            "verdict",
            "explained_by",
        ]
        table = self.ranked()[columns].head(10).to_html(index=False, na_rep="")
        return f"<p>{escape(self.explain())}</p>{table}"
