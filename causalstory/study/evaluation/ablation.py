"""Our method with part of the knowledge withheld.

Every variant keeps names, synonyms and the hierarchy, so that each studies the same drugs and
events. Each also keeps the indications that the reports themselves record: those are data.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from causalstory.grounding.population import Outcome, Population
from causalstory.kg.story import Finding, Role, Story
from causalstory.study.comparison.event_model import EventModel
from causalstory.study.comparison.spec import StudySpec

__all__ = ["VARIANTS", "AblatedModel", "only"]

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


class AblatedModel(EventModel):
    def __init__(
        self, population: Population, outcome: Outcome, settings: StudySpec, variant: str
    ) -> None:
        self._wanted = VARIANTS[variant]
        super().__init__(population, outcome, settings)

    def stories(self, drugs: Sequence[str]) -> Mapping[str, Story]:
        return {drug: only(story, self._keeps) for drug, story in super().stories(drugs).items()}

    def _keeps(self, finding: Finding) -> bool:
        claims = (claim for claim in finding.claims if not claim.is_link)
        return self._wanted(finding) or all(claim.origin == "data" for claim in claims)


def only(story: Story, keep: Keep) -> Story:
    """The story with just these findings about third concepts."""
    thinned = (replace(c, findings=tuple(filter(keep, c.findings))) for c in story.candidates)
    return replace(story, candidates=tuple(each for each in thinned if each.findings))
