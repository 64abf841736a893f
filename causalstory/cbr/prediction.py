"""Predictions as users get them, with their tables and pages."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from causalstory.cbr.pages import prediction_fragment, predictions_page
from causalstory.cbr.reasoning import Reasoning
from causalstory.files.formats import csv_text
from causalstory.files.writing import PathLike, write_folder

__all__ = ["Prediction", "Predictions"]


class Prediction(Reasoning):
    __doc__ = Reasoning.__doc__

    def save(self, folder: PathLike) -> Path:
        return Predictions((self,), ("1",)).save(folder)

    def _repr_html_(self) -> str:
        return prediction_fragment(self)


@dataclass(frozen=True)
class Predictions:
    """The predictions for a table, in its order. `recorded` is its target column, if it has one."""

    predictions: tuple[Prediction, ...] = field(repr=False)
    ids: tuple[str, ...] = field(repr=False)
    recorded: Sequence[str | None] | None = field(default=None, repr=False)
    notes: tuple[str, ...] = ()
    source: str = "one case"

    def __len__(self) -> int:
        return len(self.predictions)

    def __iter__(self) -> Iterator[Prediction]:
        return iter(self.predictions)

    def __getitem__(self, position: int) -> Prediction:
        return self.predictions[position]

    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(prediction.solution for prediction in self).most_common())

    @property
    def accuracy(self) -> float | None:
        """The share of recorded solutions that were predicted."""
        pairs = zip(self, self.recorded or (), strict=False)
        hits = [prediction.solution == label for prediction, label in pairs if label is not None]
        return sum(hits) / len(hits) if hits else None

    def to_frame(self) -> pd.DataFrame:
        frame = pd.DataFrame(
            {
                "case": self.ids,
                "prediction": [p.solution for p in self],
                "vote": [round(p.proposals[0].share, 3) for p in self],
                "similarity": [round(p.neighbours[0].similarity, 3) for p in self],
                "close": [p.is_close for p in self],
                "chain_length": [p.proposals[0].chain_length for p in self],
                "neighbours": [" | ".join(n.case.id for n in p.neighbours) for p in self],
                "explanation": [p.explanation for p in self],
            }
        )
        if self.recorded is not None:
            frame.insert(2, "recorded", self.recorded)
        return frame

    def save(self, folder: PathLike) -> Path:
        """Write `predictions.csv` and `report.html`."""
        files = {
            "predictions.csv": csv_text(self.to_frame()),
            "report.html": predictions_page(
                self.predictions,
                self.ids,
                self.recorded,
                source=self.source,
                accuracy=self.accuracy,
                notes=self.notes,
            ),
        }
        return write_folder(folder, files)

    def _repr_html_(self) -> str:
        return str(self.to_frame()._repr_html_())
