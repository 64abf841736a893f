"""Invented patients with the skew of real FAERS reports, and reports of them sent in again.

Ingredients fall into therapeutic clusters, which share indications and are taken together. Half
of the reactions come from a profile of the report's drugs or indications. Acute kidney injury is
in no profile: it depends on age and on the odds ratios below. Furosemide is confounded by heart
failure and has no effect of its own. The reports of levothyroxine are all alike.

The shares and the shapes of the tails follow a pooled sample of 29,164 real reports and 1,000
reports of 2025 Q4. A number that a report lacks is -1.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

EVENT = "acute kidney injury"
RISK_BY_DRUG = {"vancomycin": 5.0, "acyclovir": 3.0, "ibuprofen": 2.0, "tenofovir": 3.0}
RISK_BY_INDICATION = {"Sepsis": 6.0, "Cardiac failure": 5.0, "Diabetes mellitus": 2.0}
ALIKE_DRUG = "levothyroxine"

N_INGREDIENTS, N_CLUSTERS, N_REACTIONS, INDICATIONS_PER_CLUSTER = 4400, 200, 12_000, 10
N_MAKERS, PROFILE_LENGTH = 300, 30
COUNTRIES = {"US": 55, "CA": 9, "GB": 7, "JP": 7, "FR": 7, "DE": 4, "CN": 4, "IT": 3, "BR": 4}

_REAL_CLUSTERS = {
    "Hypertension": ["amlodipine", "lisinopril", "losartan", "hydrochlorothiazide"],
    "Pain": ["acetaminophen", "ibuprofen", "naproxen", "oxycodone"],
    "Diabetes mellitus": ["metformin", "insulin glargine", "sitagliptin", "empagliflozin"],
    "Rheumatoid arthritis": ["adalimumab", "methotrexate", "prednisone", "etanercept"],
    "Cardiac failure": ["furosemide", "carvedilol", "spironolactone", "digoxin"],
    "Atrial fibrillation": ["apixaban", "warfarin", "rivaroxaban", "amiodarone"],
    "Depression": ["sertraline", "quetiapine", "fluoxetine", "venlafaxine"],
    "Gastrooesophageal reflux disease": ["omeprazole", "pantoprazole", "famotidine"],
    "Sepsis": ["vancomycin", "meropenem", "piperacillin", "norepinephrine"],
    "Herpes zoster": ["acyclovir", "valacyclovir", "gabapentin"],
    "HIV infection": ["tenofovir", "emtricitabine", "dolutegravir"],
    "Hypothyroidism": [ALIKE_DRUG],
}
_REAL_REACTIONS = ["Drug ineffective", "Nausea", "Fatigue", "Diarrhoea", "Headache", "Rash"]
_SYLLABLES = [consonant + vowel for consonant in "bdglmnprtv" for vowel in "aiou"]


class Patients(NamedTuple):
    """`report` in the drugs and the reactions is a row of `people`, and is sorted."""

    people: pd.DataFrame
    drugs: pd.DataFrame
    reactions: pd.DataFrame

    def take(self, rows: np.ndarray) -> "Patients":
        def of(table: pd.DataFrame) -> pd.DataFrame:
            starts = np.searchsorted(table["report"], np.arange(len(self.people) + 1))
            report = np.repeat(np.arange(len(rows)), np.diff(starts)[rows])
            taken = table.iloc[starts[rows][report] + places(report)]
            return taken.assign(report=report).reset_index(drop=True)

        people = self.people.iloc[rows].reset_index(drop=True)
        return Patients(people, of(self.drugs), of(self.reactions))

    @staticmethod
    def joined(*parts: "Patients") -> "Patients":
        firsts = np.cumsum([0, *(len(part.people) for part in parts[:-1])])
        shifted = [
            (part.people, *(table.assign(report=table["report"] + first) for table in part[1:]))
            for part, first in zip(parts, firsts, strict=True)
        ]
        return Patients(*(pd.concat(t, ignore_index=True) for t in zip(*shifted, strict=True)))


def places(report: np.ndarray) -> np.ndarray:
    """0 for each report's first row, 1 for its second, and so on."""
    sizes = np.bincount(report)
    return np.arange(len(report)) - (np.cumsum(sizes) - sizes)[report]


def word(number: int, ending: str) -> str:
    return "".join(_SYLLABLES[number // 40**place % 40] for place in range(3)) + ending


def draw(rng: np.random.Generator, weights: np.ndarray, size: int | tuple[int, int]) -> np.ndarray:
    return rng.choice(len(weights), size, p=weights / weights.sum())


def zipf(n: int, offset: float = 1, power: float = 1) -> np.ndarray:
    return (np.arange(n) + float(offset)) ** -power


def _vocabulary() -> tuple[list[str], list[str], list[str]]:
    """Ingredient i and indication i belong to cluster i modulo the number of clusters."""
    ingredients = [word(n, ("statin", "pril", "mab")[n % 3]) for n in range(N_INGREDIENTS)]
    n_indications = N_CLUSTERS * INDICATIONS_PER_CLUSTER
    indications = [word(n, " disease").capitalize() for n in range(n_indications)]
    for cluster, (indication, drugs) in enumerate(_REAL_CLUSTERS.items()):
        indications[cluster] = indication
        for rank, drug in enumerate(drugs):
            ingredients[cluster + rank * N_CLUSTERS] = drug
    invented = (word(n, "algia").capitalize() for n in range(N_REACTIONS - 7))
    return ingredients, indications, [EVENT.capitalize(), *_REAL_REACTIONS, *invented]


INGREDIENTS, INDICATIONS, REACTIONS = _vocabulary()

_order = np.argsort(-np.outer(zipf(N_INGREDIENTS // N_CLUSTERS), zipf(N_CLUSTERS, 4)), axis=None)
_DRUG_WEIGHTS = zipf(N_INGREDIENTS, 55, 1.65)[np.argsort(_order)]
_TERM_WEIGHTS = np.r_[0, zipf(N_REACTIONS - 1, 22, 1.3)]
_world = np.random.default_rng(0)
DRUG_PROFILES, INDICATION_PROFILES, _SYNDROMES = (
    draw(_world, _TERM_WEIGHTS, (n, PROFILE_LENGTH))
    for n in (N_INGREDIENTS, len(INDICATIONS), N_REACTIONS)
)
_USUAL_AGE, _SHARE_FEMALE = _world.normal(57, 9, N_CLUSTERS), _world.beta(6, 4, N_CLUSTERS)
_MAKER_OF = draw(_world, zipf(N_MAKERS, 4), N_INGREDIENTS)


@lru_cache(maxsize=2)
def new_patients(quarter: pd.Period, n: int, seed: int) -> Patients:
    """Those first reported in a quarter. Days count from 1970."""
    rng = np.random.default_rng([seed, quarter.ordinal])
    burden = rng.normal(size=n)
    drugs = _prescriptions(rng, _sizes(0.66, 1.2, burden))
    first = drugs["ingredient"].to_numpy()[places(drugs["report"].to_numpy()) == 0]
    is_alike = first == INGREDIENTS.index(ALIKE_DRUG)
    drugs = drugs[~is_alike[drugs["report"]] | ~drugs["report"].duplicated()]
    age = rng.normal(_USUAL_AGE[first % N_CLUSTERS], 18).clip(1, 99).astype(int)
    received = days_in(rng, quarter, n)
    onset = received - rng.lognormal(4.3, 1.3, n).clip(1, 4000).astype(int)
    is_female = rng.random(n) < np.where(is_alike, 0.9, _SHARE_FEMALE[first % N_CLUSTERS])
    country = draw(rng, np.array([*COUNTRIES.values()]), n)
    # Age, sex and the date tend to be left out together.
    care = rng.normal(size=n)

    def given(values: np.ndarray, cut: float) -> np.ndarray:
        return np.where(0.7 * care + 0.71 * rng.normal(size=n) > cut, values, -1)

    people = {
        "case": (quarter.ordinal - 109) * 10**6 + np.arange(n),
        "version": 1,
        "age": given(age, -0.4),
        "sex": given(is_female.astype(int), -1),
        "weight": given(rng.normal(76, 19, n).clip(35, 200).astype(int), 0.8),
        "onset": given(onset, 0),
        "onset_digits": rng.choice([8, 6, 4], n, p=[0.68, 0.18, 0.14]),
        "first_received": received,
        "received": received,
        "country": np.where(is_alike, [*COUNTRIES].index("FR"), country),
        "maker": np.where(rng.random(n) < 0.7, _MAKER_OF[first], other_makers(rng, n)),
        "maker_number": sometimes(rng, serial_numbers(rng, n), 0.96),
        "authority_number": sometimes(rng, serial_numbers(rng, n), 0.16),
        # A paper on a common drug describes many patients.
        "paper": sometimes(
            rng, (quarter.ordinal * 10**4 + first) * 9 + rng.integers(9, size=n), 0.07
        ),
    }
    size = len(drugs)
    start = onset[drugs["report"]] - rng.lognormal(4, 1.7, size).clip(0, 5000).astype(int) + 3
    end = np.minimum(start + rng.integers(200, size=size), received[drugs["report"]])
    sizes = _sizes(np.where(is_alike, 2, 1.05), 0.95, 0.25 * burden + 0.97 * rng.normal(size=n))
    reactions = _reactions(rng, sizes, drugs, is_alike, _kidney_injuries(rng, age, drugs))
    drugs = drugs.assign(
        indication=sometimes(rng, drugs["indication"], 0.45),
        start=sometimes(rng, start, 0.35),
        end=sometimes(rng, np.maximum(start, end), 0.45),
    )
    return Patients(pd.DataFrame(people), drugs.reset_index(drop=True), reactions)


def days_in(rng: np.random.Generator, quarter: pd.Period, n: int) -> np.ndarray:
    return quarter.asfreq("D", "start").ordinal + rng.integers(90, size=n)


def sometimes(rng: np.random.Generator, values: np.ndarray, share: float) -> np.ndarray:
    return np.where(rng.random(len(values)) < share, values, -1)


def other_makers(rng: np.random.Generator, n: int) -> np.ndarray:
    return draw(rng, zipf(N_MAKERS, 4), n)


def serial_numbers(rng: np.random.Generator, n: int) -> np.ndarray:
    return rng.integers(10**13, 10**14, n)


def _sizes(centre: float | np.ndarray, spread: float, normal: np.ndarray) -> np.ndarray:
    return np.exp(centre + spread * normal).clip(1, 1500).astype(int)


def _prescriptions(rng: np.random.Generator, sizes: np.ndarray) -> pd.DataFrame:
    """A drug is from the cluster of an earlier drug of its report, or from anywhere."""
    report = np.repeat(np.arange(len(sizes)), sizes)
    size, place = len(report), places(report)
    anywhere = draw(rng, _DRUG_WEIGHTS, size) % N_CLUSTERS
    earlier = np.arange(size) - place + (place * rng.random(size) ** 2).astype(int)
    cluster = np.where(rng.random(size) < 0.55, anywhere[earlier], anywhere)
    within = _DRUG_WEIGHTS.reshape(-1, N_CLUSTERS).T
    ladder = np.cumsum(within / within.sum(axis=1, keepdims=True))
    rank = np.searchsorted(ladder, cluster + rng.random(size)) % within.shape[1]
    usual = np.where(rank < 4, 0, rank % INDICATIONS_PER_CLUSTER)
    reason = np.where(rng.random(size) < 0.6, usual, draw(rng, zipf(INDICATIONS_PER_CLUSTER), size))
    ingredient, indication = cluster + N_CLUSTERS * rank, cluster + N_CLUSTERS * reason
    rows = pd.DataFrame({"report": report, "ingredient": ingredient, "indication": indication})
    return rows.drop_duplicates(["report", "ingredient"])


def _kidney_injuries(rng: np.random.Generator, age: np.ndarray, drugs: pd.DataFrame) -> np.ndarray:
    log_odds = -4.8 + 0.02 * (age - 56)
    for names, column, risks in (
        (INGREDIENTS, "ingredient", RISK_BY_DRUG),
        (INDICATIONS, "indication", RISK_BY_INDICATION),
    ):
        for name, odds_ratio in risks.items():
            exposed = drugs["report"][drugs[column] == names.index(name)].unique()
            log_odds[exposed] += np.log(odds_ratio)
    return np.flatnonzero(rng.random(len(age)) < expit(log_odds))


def _reactions(
    rng: np.random.Generator,
    sizes: np.ndarray,
    drugs: pd.DataFrame,
    is_alike: np.ndarray,
    injured: np.ndarray,
) -> pd.DataFrame:
    report = np.repeat(np.arange(len(sizes)), sizes)
    size = len(report)
    n_drugs = np.bincount(drugs["report"])
    # The first drug, which is the primary suspect, is the likeliest cause.
    cause = (np.cumsum(n_drugs) - n_drugs)[report] + n_drugs[report] * rng.random(size) ** 3
    ingredient, indication = drugs[["ingredient", "indication"]].to_numpy()[cause.astype(int)].T
    rank = draw(rng, zipf(PROFILE_LENGTH, 3), size)
    origin = np.where(is_alike[report], 0, rng.choice(4, size, p=[0.35, 0.15, 0.35, 0.15]))
    term = np.select(
        [origin == 0, origin == 1],
        [DRUG_PROFILES[ingredient, rank], INDICATION_PROFILES[indication, rank]],
        draw(rng, _TERM_WEIGHTS, size),
    )
    place = places(report)
    with_first = _SYNDROMES[term[np.arange(size) - place], rank // 4]
    term = np.where((origin == 3) & (place > 0), with_first, term)
    rows = pd.DataFrame({"report": np.r_[report, injured], "term": np.r_[term, 0 * injured]})
    return rows.drop_duplicates().sort_values("report", kind="stable", ignore_index=True)


def followed_up(rng: np.random.Generator, earlier: Patients, quarter: pd.Period) -> Patients:
    """The next version of each case, at times with a further reaction."""
    people = earlier.people.assign(version=2, received=days_in(rng, quarter, len(earlier.people)))
    return Patients(people, earlier.drugs, _one_more(rng, earlier.reactions, 0.3))


def sent_again(rng: np.random.Generator, originals: Patients, quarter: pd.Period) -> Patients:
    """Each patient as somebody else would report them, mostly through another maker."""
    people, n = originals.people, len(originals.people)
    received = np.maximum(days_in(rng, quarter, n), people["received"])
    is_resent = rng.random(n) < 0.15
    slip = rng.choice([-1, 0, 1], n, p=[0.1, 0.8, 0.1])
    delay = np.where(rng.random(n) < 0.1, rng.integers(-7, 8, n), 0)
    people = people.assign(
        received=received,
        first_received=received,
        age=sometimes(rng, people["age"] + slip * (people["age"] > 0), 0.95),
        sex=sometimes(rng, people["sex"], 0.97),
        weight=sometimes(rng, people["weight"], 0.7),
        onset=sometimes(rng, people["onset"] + delay * (people["onset"] > 0), 0.8),
        maker=np.where(is_resent, people["maker"], other_makers(rng, n)),
        maker_number=np.where(is_resent, people["maker_number"], serial_numbers(rng, n)),
        authority_number=sometimes(rng, people["authority_number"], 0.8),
        paper=sometimes(rng, people["paper"], 0.9),
    )
    reactions = _one_more(rng, one_less(rng, originals.reactions, 0.25), 0.1)
    return Patients(people, one_less(rng, originals.drugs, 0.25), reactions)


def one_less(rng: np.random.Generator, rows: pd.DataFrame, share: float) -> pd.DataFrame:
    """Drop any one row from a share of the reports that have several."""
    report = rows["report"].to_numpy()
    sizes = np.bincount(report)
    dropped = np.where(sizes > 1, sometimes(rng, rng.integers(sizes), share), -1)
    return rows[places(report) != dropped[report]]


def _one_more(rng: np.random.Generator, reactions: pd.DataFrame, share: float) -> pd.DataFrame:
    report = reactions["report"].unique()
    report = report[rng.random(len(report)) < share]
    more = pd.DataFrame({"report": report, "term": draw(rng, _TERM_WEIGHTS, len(report))})
    return pd.concat([reactions, more]).drop_duplicates().sort_values("report", kind="stable")
