"""Dated mentions as a small CDM, so that notes get the very same cohort logic."""

from dataclasses import replace

import pandas as pd

from causalstory.records.notes import NoteMentions
from causalstory.records.omop.database import Cdm
from causalstory.records.omop.design import Cohort
from causalstory.records.omop.embedded import FrameStore

__all__ = ["cdm_of", "with_own_ids"]


def cdm_of(found: NoteMentions) -> Cdm:
    """A patient is under observation from their first dated note to their last."""
    patients = _patients(found)
    concepts = pd.Index(sorted(found.mentions["concept"].unique()), dtype="str")

    def dated(rows: pd.DataFrame) -> pd.DataFrame:
        rows = rows.dropna(subset=["patient", "date"])
        return rows.assign(person_id=pd.Categorical(rows["patient"], patients).codes.astype(int))

    spans = dated(found.notes).groupby("person_id")["date"]
    periods = spans.agg(observation_period_start_date="min", observation_period_end_date="max")
    mentions = dated(found.mentions)
    mentions = mentions.assign(id=concepts.get_indexer(mentions["concept"].astype("str")) + 1)
    is_drug = mentions["kind"].isin(["drug", "drug_class"])
    rows = mentions[["person_id", "id"]].assign(date=_onsets(mentions, periods, is_drug))
    frames = {
        "person": pd.DataFrame(
            {"person_id": periods.index, "gender_concept_id": 0, "year_of_birth": float("nan")}
        ),
        "observation_period": periods.reset_index(),
        "drug_exposure": rows[is_drug].set_axis(
            ["person_id", "drug_concept_id", "drug_exposure_start_date"], axis=1
        ),
        "condition_occurrence": rows[~is_drug].set_axis(
            ["person_id", "condition_concept_id", "condition_start_date"], axis=1
        ),
        "concept": pd.DataFrame(
            {"concept_id": range(1, len(concepts) + 1), "concept_name": concepts}
        ),
    }
    return Cdm(FrameStore(frames, found.sources))


def _onsets(mentions: pd.DataFrame, periods: pd.DataFrame, is_drug: pd.Series) -> pd.Series:
    """What is first told of as past began before the notes did, and is no new event or start.

    A condition then counts from the first note, and a drug from before it.
    """
    by_concept = [mentions["person_id"], mentions["id"]]
    is_first = mentions["date"] == mentions["date"].groupby(by_concept).transform("min")
    is_told_as_new = (is_first & ~mentions["past"]).groupby(by_concept).transform("any")
    began = mentions["person_id"].map(periods["observation_period_start_date"])
    earlier = began - pd.to_timedelta(is_drug.astype(int), unit="D")
    return mentions["date"].mask(is_first & ~is_told_as_new, earlier)


def with_own_ids(cohort: Cohort, found: NoteMentions) -> Cohort:
    """Give the people of a cohort from `cdm_of` the ids that they have in the notes."""
    ids = _patients(found).take(cohort.people["person_id"])
    return replace(cohort, people=cohort.people.assign(person_id=ids))


def _patients(found: NoteMentions) -> pd.Index:
    """A patient's place in this list is their `person_id`, which has to be a number."""
    return pd.Index(sorted(found.notes["patient"].dropna().unique()))
