"""The small core of an assessment."""

from dataclasses import dataclass

from causalstory.kg.source import SourceInfo
from causalstory.records.attrition import Source
from causalstory.study.comparison.spec import StudySpec

__all__ = ["Provenance"]


@dataclass(frozen=True)
class Provenance:
    """What it takes to get the same result again."""

    settings: StudySpec
    bootstraps: int
    seed: int
    inputs: tuple[Source, ...]
    knowledge: tuple[SourceInfo, ...]
    simulated: bool
