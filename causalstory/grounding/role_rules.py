"""The rules for a concept whose roles in the story conflict, as ordered tables.

Claims are noisy. Recorded dates settle a conflict first, then the weight of the claims. Where
neither does, the rule asks for an estimate both ways. In each table the first rule that fits
decides.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from causalstory.grounding.decisions import Follows
from causalstory.grounding.population import Dated
from causalstory.grounding.thresholds import Thresholds
from causalstory.kg.claims import Claim, outweighs
from causalstory.kg.story import Role

__all__ = ["RULES", "Conflict", "RoleRule", "followed_the_event"]


@dataclass(frozen=True)
class Conflict:
    """The best claim that would leave a concept out, and the best that would adjust for it.

    is_recorded_first: the data hold it as an indication or a drug, which are presumed to come
        first. A bare column says nothing of its own timing.
    is_long_term: a rescue drug that is also taken for other reasons.
    is_indication: the reports themselves say that the drug is given for it.
    """

    later: Claim
    earlier: Claim | None
    dated: Dated
    thresholds: Thresholds
    is_recorded_first: bool = False
    is_long_term: bool = False
    is_indication: bool = False

    @property
    def is_dated_first(self) -> bool:
        before, _, undated = self.dated
        limits = self.thresholds
        return before >= max(limits.fewest_dated_cases, limits.dated_share * (before + undated))

    @property
    def is_outweighed(self) -> bool:
        return outweighs(self.earlier, self.later, self.thresholds.decisive_support)

    @property
    def is_contested(self) -> bool:
        return not outweighs(self.later, self.earlier, self.thresholds.decisive_support)

    @property
    def leans_earlier(self) -> bool:
        is_heavier = self.earlier is not None and self.earlier.weight >= self.later.weight
        return self.is_contested and (self.is_recorded_first or is_heavier)


class RoleRule(NamedTuple):
    """A concept that `follows` the drug or the event is left out. Any other is a cause."""

    name: str
    fits: Callable[[Conflict], bool]
    sentence: str
    follows: Follows | None = None
    both_ways: bool = False


_DATED_FIRST = RoleRule(
    "dated first",
    lambda it: it.is_dated_first,
    "Dates put it before the event in {before} of {not_after} cases.",
)
_RESCUE = "Given to treat the event, so it tends to follow it."
_CONSEQUENCE = "A consequence of the event: adjusting for it would distort the estimate."
_MEDIATOR = "On the path from drug to event: adjusting for it would hide the effect."
_ALSO_BACKGROUND = "The data also record it as background."

RULES: Mapping[Role, tuple[RoleRule, ...]] = {
    Role.RESCUE: (
        _DATED_FIRST,
        RoleRule(
            "only recorded",
            lambda it: it.later.origin == "data",
            "Some reports give the event as its indication.",
            both_ways=True,
        ),
        RoleRule(
            "outweighed",
            lambda it: it.is_outweighed,
            "A weaker claim says that it treats the event.",
            both_ways=True,
        ),
        RoleRule(
            "contested",
            lambda it: it.is_contested,
            f"{_RESCUE} It is also said to cause the event.",
            follows="event",
            both_ways=True,
        ),
        RoleRule(
            "long term",
            lambda it: it.is_long_term,
            f"{_RESCUE} It is also taken for other reasons, and may have come first.",
            follows="event",
            both_ways=True,
        ),
        RoleRule("plain", lambda _: True, _RESCUE, follows="event"),
    ),
    Role.CONSEQUENCE: (
        _DATED_FIRST,
        RoleRule("outweighed", lambda it: it.is_outweighed, "A weaker claim runs the other way."),
        RoleRule(
            "leans earlier",
            lambda it: it.leans_earlier,
            "It is also said to follow the event.",
            both_ways=True,
        ),
        RoleRule(
            "contested",
            lambda it: it.is_contested,
            "Said both to follow the event and, a little less often, to cause it.",
            follows="event",
            both_ways=True,
        ),
        RoleRule(
            "recorded first",
            lambda it: it.is_recorded_first,
            f"{_CONSEQUENCE} {_ALSO_BACKGROUND}",
            follows="event",
            both_ways=True,
        ),
        RoleRule("plain", lambda _: True, _CONSEQUENCE, follows="event"),
    ),
    Role.MEDIATOR: (
        RoleRule(
            "indication",
            lambda it: it.is_indication,
            "The drug is said to cause it too, but was given for it.",
        ),
        RoleRule(
            "outweighed",
            lambda it: it.is_outweighed,
            "A weaker claim says that the drug causes it.",
        ),
        RoleRule(
            "contested",
            lambda it: it.is_contested,
            "The drug is also said to cause it.",
            both_ways=True,
        ),
        RoleRule(
            "recorded first",
            lambda it: it.is_recorded_first,
            f"{_MEDIATOR} {_ALSO_BACKGROUND}",
            follows="drug",
            both_ways=True,
        ),
        RoleRule("plain", lambda _: True, _MEDIATOR, follows="drug"),
    ),
}


def followed_the_event(dated: Dated, thresholds: Thresholds) -> str | None:
    """The reason to exclude a variable that mostly starts after the event, whatever its roles."""
    if dated.after < thresholds.fewest_dated_cases or dated.after <= dated.before:
        return None
    total = dated.after + dated.before
    return f"Its recorded start follows the event in {dated.after} of {total} dated cases."
