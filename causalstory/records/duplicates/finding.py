"""Find the reports that repeat another: gather pairs, score them, decide, and group."""

from concurrent.futures import Executor, ThreadPoolExecutor

import numba
import numpy as np
import pandas as pd

from causalstory.jit import kernel
from causalstory.records.duplicates import blocking, hit_miss
from causalstory.records.duplicates import facts as f
from causalstory.records.duplicates.blocking import FEWEST_DETAILS, Outlines
from causalstory.records.duplicates.chance import Company, count_company
from causalstory.records.duplicates.evidence import evidence
from causalstory.records.duplicates.facts import Readable, conflict
from causalstory.records.duplicates.groups import group
from causalstory.records.duplicates.identifiers import Texts, mixed, number_keys
from causalstory.records.duplicates.terms import Terms, read_terms

__all__ = ["find_duplicates"]

# A pair is linked at these odds that it is one patient.
ODDS = 3
# The share of reports that have a duplicate is estimated, within these bounds.
HIGHEST_SHARE, LOWEST_SHARE = 0.1, 0.0005
# More look-alikes than this are a crowd of patients, as in a lawsuit or a support programme.
MOST_COPIES, MOST_COPIES_WITH_AGE_OR_DATE = 12, 30
# So many identical reports are hard to put down to chance, even if each says little.
FEWEST_COPIES, LEAST_MARGIN = 5, 2

_MOST_THREADS, _PAIRS_AT_ONCE = 4, 500_000
_NOTES = ["papers", "drugs", "indications", "reactions", "all_drugs", "all_reactions", "telling"]


def find_duplicates(reports: Readable) -> pd.DataFrame:
    """One row for each report to remove: `row`, `kept_row`, `score` and `evidence`.

    The best documented report of a patient is kept. `score` is the match score in bits. The order
    of the reports changes nothing.
    """
    removed = pd.DataFrame({"row": 0, "kept_row": 0, "score": 0.0, "evidence": ""}, index=[])
    if len(reports) < 2:
        return removed
    facts = f.read_facts(reports)
    numbered, papers = _identify(reports, facts)
    terms = read_terms(reports, papers)
    del papers
    with ThreadPoolExecutor(min(numba.config.NUMBA_NUM_THREADS, _MOST_THREADS)) as pool:
        links = _links(reports, terms, facts, numbered, pool)
    if links.empty:
        return removed
    found = group(links, _best_first(reports, links, terms, facts), facts)
    found = found.assign(evidence=evidence(found, facts))[[*removed]]
    return found.astype(removed.dtypes).sort_values("row", ignore_index=True)


def _identify(reports: Readable, facts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Note the texts among the facts. Gives the pairs that share a number, and the papers."""
    maker = Texts.of(reports.column("maker")).hashes
    f.note_text(facts, f.MAKER, maker)
    makers = number_keys(Texts.of(reports.column("maker_number")), maker)
    f.note_text(facts, f.NUMBER, makers)
    # Where no country is given, the data are taken to be of one.
    country = Texts.of(reports.column("country")).hashes + np.uint64(1)
    authorities = number_keys(Texts.of(reports.column("authority_number")), country)
    del maker, country
    papers = f.papers(Texts.of(reports.column("literature")))
    f.note_text(facts, f.PAPER, papers)

    # One maker's number often comes back as another's authority number.
    authorities[authorities == makers] = 0
    rows = np.concatenate([np.flatnonzero(makers), np.flatnonzero(authorities)], dtype=np.int32)
    keys = np.concatenate([makers[makers != 0], authorities[authorities != 0]])
    del makers, authorities
    holders = blocking.sharing(keys, rows, 2, MOST_COPIES_WITH_AGE_OR_DATE)
    pairs, keys = blocking.all_pairs(*holders[:2])
    is_conflict = _conflicts(facts, blocking.unpacked(pairs))
    # A number borne by different patients is that of a study or a batch.
    doubt = pd.Series(is_conflict).groupby(keys).transform("mean").to_numpy()
    return blocking.distinct(pairs[~is_conflict & (doubt < 0.25)]), papers


@kernel
def _conflicts(facts: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    found = np.empty(len(pairs), np.bool_)
    for pair in range(len(pairs)):
        found[pair] = conflict(facts, pairs[pair, 0], pairs[pair, 1])
    return found


def _links(
    reports: Readable, terms: Terms, facts: np.ndarray, numbered: np.ndarray, pool: Executor
) -> pd.DataFrame:
    outlines = Outlines.of(terms)
    n_alike, n_copies, copied = _look_alikes(outlines, facts)
    similar = blocking.similar_pairs(outlines, facts, pool)
    del outlines
    if not len(similar) + len(copied) + len(numbered):
        return pd.DataFrame()
    lots = mixed(Texts.of(reports.column("report_id")).hashes, np.zeros(1, int)) / 2.0**64
    company = count_company(terms, facts, lots, pool)
    del lots

    def scored(pairs: np.ndarray, lowest: float) -> pd.DataFrame:
        parts = np.array_split(pairs, 1 + len(pairs) // _PAIRS_AT_ONCE)
        return pd.concat(
            pool.map(lambda part: _scored(terms, facts, company, n_alike, part, lowest), parts)
        )

    # Any of the reports could be the one that matches by chance.
    size = np.log2(len(facts))
    links = pd.concat(
        [
            scored(numbered, -np.inf).assign(has_number=True, copies=0),
            scored(copied, size).assign(has_number=False, copies=lambda x: n_copies[x["a"]]),
            scored(similar, size + np.log2(ODDS / HIGHEST_SHARE)).assign(
                has_number=False, copies=0
            ),
        ],
        ignore_index=True,
    ).drop_duplicates(["a", "b"])
    links = links[_is_one_patient(links, facts)]
    # A shared number singles out one report among all.
    return links.assign(score=links["score"] + size * links["has_number"])


def _look_alikes(outlines: Outlines, facts: np.ndarray) -> tuple[np.ndarray, ...]:
    """By report, how many may be its patient's and how many are identical; then those pairs."""
    person = mixed(mixed(facts[:, f.AGE_MONTHS], facts[:, f.SEX]), facts[:, f.FIRST_DAY])
    content = outlines.hashes.view(np.uint64)[:, 0]
    is_personal = (facts[:, f.AGE] >= 0) | (facts[:, f.FIRST_DAY] >= 0)
    n_alike, n_copies = np.ones((2, len(facts)), np.uint8)
    everyone = np.arange(len(facts), dtype=np.int32)

    rows, keys, sizes = blocking.sharing(mixed(person, content), everyone, 3, MOST_COPIES)
    n_alike[rows] = n_copies[rows] = sizes
    pairs, _ = blocking.all_pairs(rows[sizes >= FEWEST_COPIES], keys[sizes >= FEWEST_COPIES])
    is_conflict = _conflicts(facts, blocking.unpacked(pairs))

    keys = mixed(mixed(person, outlines.rarest[:, 0, 0]), outlines.rarest[:, 1, 0])[is_personal]
    rows, _, sizes = blocking.sharing(keys, everyone[is_personal], 3, MOST_COPIES_WITH_AGE_OR_DATE)
    n_alike[rows] = sizes
    return n_alike, n_copies, np.sort(pairs[~is_conflict])


def _scored(
    terms: Terms,
    facts: np.ndarray,
    company: Company,
    n_alike: np.ndarray,
    packed: np.ndarray,
    lowest: float,
) -> pd.DataFrame:
    pairs = blocking.unpacked(packed)
    scores, notes = np.empty(len(pairs)), np.zeros((len(pairs), hit_miss.N_NOTES), np.uint8)
    hit_miss.compare(terms, facts, company, n_alike, pairs, float(lowest), scores, notes)
    kept = scores >= lowest
    links = pd.DataFrame(notes[kept], columns=_NOTES)
    return links.assign(a=pairs[kept, 0], b=pairs[kept, 1], score=scores[kept])


def _is_one_patient(links: pd.DataFrame, facts: np.ndarray) -> pd.Series:
    a, b = (facts[links[end]][:, [f.AGE, f.FIRST_DAY, f.WEIGHT]] for end in ("a", "b"))
    n_personal = (np.minimum(a, b) >= 0).sum(axis=1)
    n_terms = links[["papers", "drugs", "indications", "reactions"]].sum(axis=1)
    # With nothing personal, what a drug brings along (its indication, its partner) is no detail.
    n_details = np.where(n_personal > 0, n_terms + n_personal, links["telling"])
    is_copy = links["copies"] >= FEWEST_COPIES
    # Identical reports may lack one detail, unless all they have is a drug and two reactions.
    is_excused = is_copy & ((n_personal > 0) | (links["reactions"] == 1))
    has_detail = n_details >= FEWEST_DETAILS - is_excused
    by_number = links["has_number"] & (links["drugs"] > 0)
    by_number &= (links["reactions"] > 0) | (n_personal > 0)

    # The prior odds of a pair are the share of duplicates over the number of reports. Lowering the
    # share until it agrees with what is found leaves data with no duplicates nearly untouched.
    surplus = links["score"] - np.log2(len(facts))
    share = HIGHEST_SHARE
    while True:
        # Every maker whose drug a paper names must report it, so there duplicates are common.
        margin = np.log2(ODDS / np.where(links["papers"] > 0, HIGHEST_SHARE, share))
        for_copies = LEAST_MARGIN + (margin - LEAST_MARGIN) / np.maximum(links["copies"] - 1.0, 1)
        is_linked = by_number | (has_detail & (surplus >= np.where(is_copy, for_copies, margin)))
        n_linked = len(blocking.distinct(links.loc[is_linked, ["a", "b"]].to_numpy().flatten()))
        found = max(n_linked / len(facts), LOWEST_SHARE)
        if found >= 0.95 * share:
            return is_linked
        share = found


def _best_first(
    reports: Readable, links: pd.DataFrame, terms: Terms, facts: np.ndarray
) -> np.ndarray:
    """The linked rows by facts of the patient given, then terms, then which came first."""
    rows = blocking.distinct(links[["a", "b"]].to_numpy().flatten())
    own = facts[rows]
    merits = {
        "blanks": (own[:, [f.AGE, f.SEX, f.WEIGHT, f.FIRST_DAY, f.ONSET_DAY]] < 0).sum(axis=1),
        "brevity": terms.starts[rows] - terms.starts[rows + 1],
        "received": own[:, f.RECEIVED_DAY],
        "id": reports.column("report_id").iloc[rows].astype("str").array,
    }
    return rows[pd.DataFrame(merits).sort_values([*merits]).index]
