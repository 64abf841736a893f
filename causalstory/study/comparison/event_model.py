"""One event against any number of drugs: one search, then an estimate and a verdict for each.

`assess` and `screen` both come through here, which is why they agree.
"""

from collections.abc import Iterator, Mapping, Sequence

from causalstory.engine.estimate import Estimator
from causalstory.errors import InputError
from causalstory.grounding.indications import Uses
from causalstory.grounding.overrides import overriding_decisions
from causalstory.grounding.population import Exposure, Outcome, Population
from causalstory.grounding.roles import Decision
from causalstory.grounding.selection import Selection
from causalstory.grounding.variables import Design
from causalstory.kg.story import Story
from causalstory.study.comparison.pair import Comparison
from causalstory.study.comparison.spec import StudySpec

__all__ = ["EventModel", "check_distinct", "check_pair"]


def check_distinct(exposure: Exposure, outcome: Outcome) -> None:
    if exposure.name == outcome.name or exposure.terms.keys() & outcome.terms.keys():
        raise InputError(f"The drug {exposure.name!r} and the event {outcome.name!r} are the same.")


def check_pair(
    population: Population, exposure: Exposure, outcome: Outcome, spec: StudySpec
) -> None:
    check_distinct(exposure, outcome)
    for name in (*spec.adjust, *spec.exclude):
        if any(variable.keys & exposure.keys for variable in population.measure(name)):
            raise InputError(f"{name!r} is the exposure or includes it, so it is no covariate.")
    variables = (variable.name for variable in (*population.background, *population.variables))
    spec.constraints.check({exposure.name, outcome.name, *variables})


class EventModel:
    def __init__(
        self,
        population: Population,
        outcome: Outcome,
        spec: StudySpec,
        estimator: Estimator | None = None,
    ) -> None:
        self.population, self.outcome, self.spec = population, outcome, spec
        self.estimator = estimator or population.estimator
        story = self.stories([""])[""]
        overrides = overriding_decisions(
            population,
            outcome,
            story,
            adjust=spec.adjust,
            exclude=spec.exclude,
            after=spec.after,
        )
        filters = spec.min_support, spec.claim_sources, spec.known_before
        self.uses = Uses(population.knowledge, population.knowledge.scope(*filters))
        self.selection = Selection(
            population, outcome, story, overrides, spec.constraints, self.uses
        )

    def stories(self, drugs: Sequence[str]) -> Mapping[str, Story]:
        spec = self.spec
        return self.population.knowledge.stories(
            drugs,
            self.outcome.name,
            event_terms=tuple(self.outcome.terms),
            min_support=spec.min_support,
            sources=spec.claim_sources,
            before=spec.known_before,
        )

    def compare(self, exposures: Sequence[Exposure]) -> Iterator[Comparison]:
        stories = self.stories([exposure.name for exposure in exposures])
        self.uses.of(exposure.name for exposure in exposures)
        plans = [
            self.selection.adjustment_set(stories[exposure.name], exposure)
            for exposure in exposures
        ]
        needed = {v for plan in plans for v in plan.adjusted | plan.doubtful(Decision.EXCLUDED)}
        design = Design(sorted(needed, key=lambda v: v.name), self.population.n_rows)
        model = self.estimator(design.matrix, self.outcome.values)
        for exposure, plan in zip(exposures, plans, strict=True):
            yield Comparison(self, exposure, stories[exposure.name], plan, design, model)
