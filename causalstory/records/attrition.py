"""Where records came from, and what was left out on the way."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from causalstory.files.tables import Table

__all__ = ["Source", "Step", "pooled_steps", "removals", "table_steps"]


@dataclass(frozen=True)
class Step:
    """One exclusion: its reason, how many it removed and how many it left."""

    step: str
    removed: int
    remaining: int
    unit: str = "reports"


@dataclass(frozen=True, order=True)
class Source:
    """An input and the SHA-256 of its content."""

    name: str
    checksum: str


def removals(
    counts: Mapping[str, int], remaining: int, unit: str, even_empty: bool = False
) -> Iterable[Step]:
    """A step for each reason that removed something, in order, ending at `remaining`."""
    left = remaining + sum(counts.values())
    for reason, count in counts.items():
        left -= count
        if count or even_empty:
            yield Step(reason, int(count), int(left), unit)


def pooled_steps(sources: Iterable[Iterable[Step]]) -> list[Step]:
    """The steps of several sources, those with the same reason added up."""
    pooled: dict[tuple[str, str], Step] = {}
    for steps in sources:
        for step in steps:
            same = pooled.get((step.step, step.unit), Step("", 0, 0))
            removed, remaining = same.removed + step.removed, same.remaining + step.remaining
            pooled[step.step, step.unit] = Step(step.step, removed, remaining, step.unit)
    return [step for step in pooled.values() if step.removed]


def table_steps(table: Table, unit: str) -> Iterable[Step]:
    """The lines that the table reader passed over."""
    counts = {f"{table.name}: {reason}": count for reason, count in table.dropped.items()}
    return removals(counts, len(table.frame), unit)
