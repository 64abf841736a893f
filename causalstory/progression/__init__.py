"""Models of disease over time.

Every model takes one long table, a row a visit, and follows scikit-learn's conventions: settings
go to the constructor, `fit` returns the model, and what it learnt ends in an underscore.
`fit_report` also validates on held-out subjects, beside a naive baseline.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from causalstory.files.writing import PathLike
    from causalstory.progression.knees import simulate_knees
    from causalstory.progression.model import ProgressionModel
    from causalstory.progression.reading import read_visits
    from causalstory.progression.reports.causes import CausesModel
    from causalstory.progression.reports.comorbidity import ComorbidityModel
    from causalstory.progression.reports.forecast import ForecastModel
    from causalstory.progression.reports.markov import MarkovModel
    from causalstory.progression.reports.multitask import MultitaskModel
    from causalstory.progression.reports.stages import StageModel
    from causalstory.progression.reports.trajectories import TrajectoryModel
    from causalstory.progression.result import ProgressionResult

__all__ = [
    "CausesModel",
    "ComorbidityModel",
    "ForecastModel",
    "MarkovModel",
    "MultitaskModel",
    "ProgressionResult",
    "StageModel",
    "TrajectoryModel",
    "load",
    "read_visits",
    "simulate_knees",
]

_HOMES = {
    "CausesModel": "reports.causes",
    "ComorbidityModel": "reports.comorbidity",
    "ForecastModel": "reports.forecast",
    "MarkovModel": "reports.markov",
    "MultitaskModel": "reports.multitask",
    "ProgressionResult": "result",
    "StageModel": "reports.stages",
    "TrajectoryModel": "reports.trajectories",
    "read_visits": "reading",
    "simulate_knees": "knees",
}


def load(path: "PathLike") -> "ProgressionModel":
    """Open a saved model of any kind: its file, or the folder of a result."""
    from causalstory.progression.model import read_model

    return read_model(path, __getattr__)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
