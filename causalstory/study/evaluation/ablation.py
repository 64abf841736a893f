"""Our method with part of the knowledge withheld.

Every variant keeps names, synonyms and the hierarchy, so that each studies the same drugs and
events. Each also keeps the indications that the reports themselves record: those are data.
"""

from collections.abc import Callable
from dataclasses import replace

from causalstory.kg.story import Finding, Role, Story

__all__ = ["VARIANTS", "ablated", "only"]

Keep = Callable[[Finding], bool]

VARIANTS: dict[str, Keep] = {
    "only_causes": lambda f: f.pattern in ("confounder_causes", "other_cause_causes"),
    "only_predisposes": lambda f: (
        f.pattern in ("confounder_predisposes", "other_cause_predisposes")
    ),
    "only_coexists": lambda f: f.pattern == "confounder_coexists",
    "only_confounders": lambda f: f.role in (Role.CONFOUNDER, Role.OTHER_CAUSE),
    "only_exclusions": lambda f: f.role in (Role.MEDIATOR, Role.CONSEQUENCE, Role.RESCUE),
    "no_knowledge": lambda f: False,
}


def ablated(variant: str, story: Story) -> Story:
    def keeps(finding: Finding) -> bool:
        claims = (claim for claim in finding.claims if not claim.is_link)
        return VARIANTS[variant](finding) or all(claim.origin == "data" for claim in claims)

    return only(story, keeps)


def only(story: Story, keep: Keep) -> Story:
    """The story with just these findings about third concepts."""
    thinned = (replace(c, findings=tuple(filter(keep, c.findings))) for c in story.candidates)
    return replace(story, candidates=tuple(each for each in thinned if each.findings))
