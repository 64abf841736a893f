"""The result of an assessment. Only its case series says anything about a single report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from causalstory.engine.constraints import Constraints
from causalstory.engine.disproportionality import Counts
from causalstory.engine.estimate import Estimate
from causalstory.engine.graph import CPDAG, PAG
from causalstory.engine.network import CausalNetwork
from causalstory.files.formats import csv_text, json_text
from causalstory.files.writing import PathLike, write_folder
from causalstory.grounding.decisions import Candidate, Decision
from causalstory.grounding.report_population import ReportPopulation
from causalstory.grounding.unmatched import UnmatchedTerm, unmatched_terms
from causalstory.grounding.variables import pooled_levels
from causalstory.kg.story import Role, Story
from causalstory.records.attrition import Step
from causalstory.study.assessment import narrative, strength
from causalstory.study.assessment.cohort_summary import CohortSummary, patient_table, summarise
from causalstory.study.assessment.core import Provenance
from causalstory.study.assessment.disclosure import WithheldStep, protected
from causalstory.study.assessment.look_alikes import largest_look_alike_group
from causalstory.study.assessment.structure import Structure, learn_structure
from causalstory.study.assessment.wider_evidence import WiderEvidence, wider_evidence
from causalstory.study.assessment.written import Draft, write_draft
from causalstory.study.case_review.series import CaseSeries, case_series
from causalstory.study.comparison.bias_factors import BiasFactor
from causalstory.study.comparison.diagnostics import Diagnostics
from causalstory.study.comparison.pair import Comparison
from causalstory.study.comparison.verdict import Analysis, Judgement, Verdict
from causalstory.study.render import assessment_json, assessment_page, assessment_rdf

__all__ = ["Assessment", "assessment_of"]


@dataclass(frozen=True, repr=False)
class Assessment:
    """One drug and one event.

    estimates: "crude", "adjusted", "restricted", and any that try a doubtful decision both ways.
    other_measures: the crude table, and the adjusted effect, in further measures.
    removed_by: the covariates that did most to move the estimate toward no effect.
    inseparable: covariates that are almost identical to the exposure.
    e_values: for the adjusted estimate, and for the bound of its interval nearest to no effect.
    detectable: the effect that these data would have shown four times in five.
    bias_factors: how each adjusted variable is tied to the drug and to the event.
    pooled_levels: for an adjusted column of many categories, how many rare ones count as one.
    cases: for spontaneous reports, each exposed case by its report id, with draft grades.
    look_alikes: how many cases are identical and may be one patient, if enough to matter.
    wider: crude strata, other reactions and claims of mechanism or analogy, for `draft`.
    unmatched_terms: those of the analyst's definition of the event that the data lack.
    remarks: what the two names were taken to mean, and what was left out that they might.
    diagnostics: overlap and balance, for data that give risks.
    cohort: for health records with dates, the design, the groups and their Kaplan-Meier curves.
    counts_withheld: the table has a cell of one to four people, so `counts` is None.
    patients: a row for each member of the cohort, only if it was asked for.
    """

    drug: str
    event: str
    judgement: Judgement
    estimates: Mapping[str, Analysis]
    other_measures: tuple[Analysis, ...]
    removed_by: tuple[str, ...]
    inseparable: tuple[str, ...]
    e_values: tuple[float, float] | None
    detectable: float | None
    candidates: tuple[Candidate, ...]
    bias_factors: Mapping[str, BiasFactor]
    pooled_levels: Mapping[str, int]
    cases: CaseSeries | None
    look_alikes: int
    wider: WiderEvidence
    story: Story
    structure: Structure
    drug_terms: Mapping[str, int | None]
    event_terms: Mapping[str, int | None]
    unmatched_terms: tuple[UnmatchedTerm, ...]
    remarks: tuple[str, ...]
    indications: tuple[str, ...]
    attrition: tuple[Step | WithheldStep, ...]
    unit: str
    is_spontaneous: bool
    provenance: Provenance
    has_risks: bool
    caveats: tuple[str, ...]
    diagnostics: Diagnostics | None
    cohort: CohortSummary | None
    counts_withheld: bool = False
    patients: pd.DataFrame | None = None

    @property
    def verdict(self) -> Verdict:
        return self.judgement.verdict

    @property
    def comparator(self) -> str | None:
        typed = self.provenance.settings.comparator
        return self.cohort.others.name if self.cohort and typed else typed

    @property
    def in_role(self) -> str:
        """What follows a drug's name where only one of its roles counts as exposure."""
        role = self.provenance.settings.role
        return "" if role == "any" else f" in the role {role}"

    @property
    def counts(self) -> Counts | None:
        return self.estimates["crude"].counts

    @property
    def crude(self) -> Estimate | None:
        return self.estimates["crude"].estimate

    @property
    def adjusted(self) -> Estimate | None:
        return self.estimates["adjusted"].estimate

    @property
    def risk_difference(self) -> Estimate | None:
        """The adjusted one, where the data give risks."""
        adjusted = (each.estimate for each in self.other_measures if each.key == "adjusted")
        return next((e for e in adjusted if e and e.measure.startswith("risk difference")), None)

    @property
    def constraints(self) -> Constraints:
        return self.structure.constraints

    @property
    def graph(self) -> CPDAG:
        return self.structure.graph

    @property
    def pag(self) -> PAG:
        return self.structure.pag

    @property
    def network(self) -> CausalNetwork:
        return self.structure.network

    @property
    def unmeasured_confounders(self) -> tuple[Candidate, ...]:
        missing = (each for each in self.candidates if each.decision == Decision.NOT_MEASURED)
        return tuple(each for each in missing if Role.CONFOUNDER in each.roles)

    def bias_factor(self, candidate: Candidate) -> BiasFactor | None:
        """That of the candidate's variable, or of its most influential one if it has several."""
        seen = (
            self.bias_factors[name] for name in candidate.variables if name in self.bias_factors
        )
        return max(seen, key=lambda each: abs(each.shift), default=None)

    @property
    def headline(self) -> narrative.Sentence:
        return narrative.Sentence(narrative.headline(self), "estimates")

    @cached_property
    def sentences(self) -> tuple[narrative.Sentence, ...]:
        """The answer, each sentence with the section of the report that it rests on."""
        return tuple(narrative.tell(self))

    @cached_property
    def draft(self) -> Draft:
        """The written assessment: GVP Module IX, Bradford Hill's viewpoints and READUS-PV."""
        return write_draft(self)

    def explain(self) -> str:
        return " ".join(sentence.text for sentence in self.sentences)

    def estimate_table(self) -> pd.DataFrame:
        rows = [assessment_json.analysis_fields(each) for each in self.estimates.values()]
        return pd.DataFrame(rows).set_index("key")

    def candidate_table(self) -> pd.DataFrame:
        rows = [
            (each.name, ", ".join(each.roles), each.decision.value, each.reason, each.both_ways)
            for each in self.candidates
        ]
        return pd.DataFrame(rows, columns=["name", "roles", "decision", "reason", "both_ways"])

    def to_dict(self) -> dict[str, Any]:
        """The content of `result.json`."""
        return assessment_json.as_dict(self)

    def to_html(self) -> str:
        return assessment_page.page(self)

    def save(self, folder: PathLike) -> Path:
        """Write report.html, result.json, story.ttl, graph.txt and network.bif, or none of them."""
        files = {
            "report.html": self.to_html(),
            "result.json": json_text(self.to_dict()),
            "story.ttl": assessment_rdf.turtle(self),
            "graph.txt": self.graph.to_tetrad(),
            "network.bif": self.structure.exported.to_bif(),
        }
        if self.patients is not None:
            files["patients.csv"] = csv_text(self.patients)
        return write_folder(folder, files)

    def __repr__(self) -> str:
        return f"<Assessment of {self.drug!r} and {self.event!r}: {self.verdict.value}>"

    def _repr_html_(self) -> str:
        return f"<p>{escape(self.explain())}</p>{assessment_page.forest(self)}"


def assessment_of(
    comparison: Comparison, terms: Sequence[str], provenance: Provenance, patient_rows: bool
) -> Assessment:
    """Everything about one comparison, with its graph and its case series."""
    study, exposure = comparison.event_model, comparison.exposure
    analyses = (
        comparison.crude,
        comparison.adjusted,
        comparison.restricted,
        *comparison.sensitivity_analyses,
    )
    unmatched = unmatched_terms(study.outcome.name, terms, study.population.event_vocabulary())
    result = Assessment(
        drug=exposure.name,
        event=study.outcome.name,
        judgement=comparison.judgement,
        estimates={analysis.key: analysis for analysis in analyses},
        other_measures=tuple(strength.other_measures(comparison)),
        removed_by=comparison.removed_by,
        inseparable=comparison.inseparable,
        e_values=strength.e_values(comparison.adjusted),
        detectable=strength.detectable(comparison.adjusted),
        candidates=comparison.adjustment_set.candidates,
        bias_factors={variable.name: seen for variable, seen in comparison.bias_factors.items()},
        pooled_levels=pooled_levels(comparison.adjustment_set.adjusted),
        cases=case_series(comparison),
        look_alikes=_look_alikes(comparison),
        wider=wider_evidence(comparison),
        story=comparison.story,
        structure=learn_structure(comparison, provenance.bootstraps, provenance.seed),
        drug_terms=exposure.terms,
        event_terms=study.outcome.terms,
        unmatched_terms=tuple(unmatched),
        remarks=study.population.remarks(exposure, study.outcome),
        indications=tuple(variable.name for variable in comparison.indications),
        attrition=comparison.attrition,
        unit=study.population.unit,
        is_spontaneous=study.population.is_spontaneous,
        provenance=provenance,
        has_risks=study.population.has_risks,
        caveats=study.population.caveats,
        diagnostics=comparison.diagnostics,
        patients=patient_table(comparison) if patient_rows else None,
        cohort=summarise(comparison),
    )
    if study.population.is_confidential:
        return protected(result, comparison)
    return result


def _look_alikes(comparison: Comparison) -> int:
    population, rows = comparison.event_model.population, comparison.exposure.rows
    if not isinstance(population, ReportPopulation):
        return 0
    return largest_look_alike_group(
        population.reports, rows[comparison.event_model.outcome.cases[rows]]
    )
