from math import log2

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.special import comb
from scipy.stats import betabinom

from benchmarks.planted_duplicates import KINDS, Tables, with_duplicates
from causalstory.records.duplicates import find_duplicates
from causalstory.records.duplicates.identifiers import Texts
from causalstory.records.reading import read_records

PAPER = "An invented paper on several patients. Journal of Tests 1:1"
RICH = {
    "age_years": 61.0,
    "sex": "F",
    "ingredient": ["drug40", "drug41", "drug42"],
    "reaction": ["term50", "term51", "term52", "term53"],
}
SPARSE = {"ingredient": ["drug0"], "reaction": ["term0"]}


def some(rng, name, n, most):
    weights = 1 / np.arange(3, n + 3)
    drawn = rng.choice(n, rng.integers(1, most + 1), p=weights / weights.sum())
    return sorted({f"{name}{number}" for number in drawn})


def strangers(n, n_drugs=100, n_terms=200):
    rng = np.random.default_rng(n)
    return [
        {
            "age_years": float(rng.integers(18, 90)),
            "sex": rng.choice(["F", "M"]),
            "ingredient": some(rng, "drug", n_drugs, 5),
            "indication": some(rng, "illness", 30, 1),
            "reaction": some(rng, "term", n_terms, 5),
        }
        for _ in range(n)
    ]


OTHERS = strangers(1500)


def tables(reports):
    people = pd.DataFrame(reports).drop(columns=list(KINDS), errors="ignore")
    people["report_id"] = [f"r{row:05}" for row in range(len(reports))]
    if "event_date" in people:
        people["event_date"] = pd.to_datetime(people["event_date"])
    terms = {
        kind: pd.DataFrame(
            [(row, term) for row, report in enumerate(reports) for term in report.get(kind, ())],
            columns=["report", "term"],
        )
        for kind in KINDS
    }
    return Tables(people, terms)


def found_among_others(*reports):
    found = find_duplicates(tables([*reports, *OTHERS]))
    return found[found["row"] < len(reports)]


def merged(*reports):
    return dict(found_among_others(*reports)[["row", "kept_row"]].to_numpy())


@pytest.mark.parametrize(
    "edit",
    [
        {},
        {"age_years": 62.0},
        {"age_years": None},
        {"event_date": None},
        {"event_date": "2020-03-17"},
        {"event_date": "2020-01-01"},
        {"event_date": None, "event_period": "2020-03"},
        {"ingredient": RICH["ingredient"][:2], "reaction": RICH["reaction"][1:]},
    ],
)
def test_an_edited_copy_is_found(edit):
    original = RICH | {"event_date": "2020-03-14"}
    assert merged(original, original | edit) == {1: 0}


@pytest.mark.parametrize(
    "edit",
    [
        {"age_years": 64.0},
        {"sex": "M"},
        {"event_date": "2020-06-14"},
        {"event_date": None, "event_period": "2019"},
    ],
)
def test_another_patient_or_episode_is_kept_however_much_else_agrees(edit):
    original = RICH | {"event_date": "2020-03-14", "authority_number": "GB-AGENCY-20200001"}
    assert merged(original, original | edit) == {}


def test_infants_months_apart_are_two_patients():
    assert merged(RICH | {"age_years": 0.1}, RICH | {"age_years": 0.6}) == {}


def test_the_best_documented_report_is_kept_and_the_evidence_says_what_agrees():
    found = found_among_others(
        RICH | {"age_years": 62.0, "ingredient": RICH["ingredient"][:2]}, RICH | {"weight_kg": 70}
    )
    assert found[["row", "kept_row", "evidence"]].to_numpy().tolist() == [
        [0, 1, "same sex; 2 of 3 drugs and 4 of 4 reactions in common; age not quite the same"]
    ]


@pytest.mark.parametrize("n", [2, 4, 9, 40])
@pytest.mark.parametrize("more", [{}, {"sex": "F"}, {"indication": ["Unknown indication"]}])
def test_sparse_reports_that_merely_agree_are_kept(n, more):
    assert merged(*[{"ingredient": ["rare"], "reaction": ["odd"], **more}] * n) == {}


def test_a_report_like_two_patients_does_not_join_them():
    groups = merged(RICH | {"age_years": None}, RICH | {"age_years": 30.0}, RICH)
    assert groups.keys() == {0}
    ladder = merged(*(RICH | {"age_years": age} for age in (61.0, 60.0, 62.0)))
    assert ladder == {1: 0}


def test_many_copies_do_not_hide_each_other():
    copy = RICH | {"ingredient": ["rare", *RICH["ingredient"]]}
    assert merged(*[copy] * 20) == dict.fromkeys(range(1, 20), 0)


def numbered(maker, number):
    return SPARSE | {"maker": maker, "maker_number": number}


@pytest.mark.parametrize(
    ("first", "second", "is_one"),
    [
        (numbered("Acme", "2020-00417"), numbered("ACME", "2020 00417"), True),
        (numbered("Acme", "2020-00417"), numbered("Zenith", "2020-00417"), False),
        (numbered("Acme", "US-ACME-2020-00417"), numbered("Zenith", "US-ACME-2020-00417"), True),
        (
            numbered("Acme", "US-ACME-2020-00417"),
            SPARSE | {"authority_number": "us-acme-202000417"},
            True,
        ),
        (
            SPARSE | {"authority_number": "784968", "country": "US"},
            SPARSE | {"authority_number": "784968", "country": "JP"},
            False,
        ),
        (
            numbered("Acme", "2020-00417"),
            numbered("Acme", "2020-00417") | {"ingredient": ["drug1"]},
            False,
        ),
        *(
            (numbered("Acme", filler), numbered("Acme", filler), False)
            for filler in ("UNK", "1", "000000", "123456", "NOT AVAILABLE", "", None)
        ),
    ],
)
def test_shared_numbers(first, second, is_one):
    assert merged(first, second) == ({1: 0} if is_one else {})


def test_the_number_of_a_study_joins_nobody():
    trial = numbered("Acme", "STUDY-2020-001")
    assert merged(*(trial | {"age_years": age} for age in (None, 30.0, 30.0, 50.0, 70.0))) == {}


def test_each_patient_of_a_paper_is_kept_once():
    patient = {"ingredient": ["drug3"], "reaction": ["term4", "term9"], "sex": "F"}
    reports = [
        patient
        | {"age_years": age, "literature": paper, "maker": maker, "maker_number": f"2020{n}"}
        for maker, paper in (("Acme", PAPER), ("Zenith", PAPER.upper()))
        for n, age in enumerate((34.0, 52.0, 71.0))
    ]
    assert merged(*reports) == {3: 0, 4: 1, 5: 2}
    series = [
        RICH | {"literature": PAPER, "maker": "Acme", "maker_number": f"2020{n}"} for n in "12"
    ]
    assert merged(*series) == {}


@pytest.mark.parametrize("n", [12, 300])
@pytest.mark.parametrize("crowd", ["lawsuit", "vaccine", "regimen"])
def test_a_drug_whose_reports_are_all_alike_does_not_collapse(crowd, n):
    rng = np.random.default_rng(0)
    drugs = [f"new{number}" for number in range(1 if crowd == "lawsuit" else 4)]
    ages = [0.2, 1.0] if crowd == "vaccine" else [None, *range(20, 90)]
    template = [f"term{number}" for number in range(60, 68)]
    reports = [
        {
            "age_years": rng.choice(ages),
            "sex": "F",
            "ingredient": drugs,
            "reaction": template if crowd == "lawsuit" else some(rng, "term", 12, 3),
        }
        for _ in range(n)
    ]
    assert merged(*reports) == {}


@pytest.mark.parametrize("n", [200, 5000])
def test_simple_simulated_reports_lose_next_to_nothing(n):
    assert len(find_duplicates(tables(strangers(n, n_drugs=12, n_terms=10)))) <= n / 2000


def test_planted_copies_are_found_in_any_order_of_rows():
    reports, original = with_duplicates(tables(strangers(4000)), 0.05, seed=0)
    found = find_duplicates(reports)
    is_right = original[found["row"]] == original[found["kept_row"]]
    assert is_right.sum() >= 0.85 * 200
    assert (~is_right).sum() <= 4

    order = np.random.default_rng(1).permutation(len(reports))
    again = find_duplicates(reports.take(order))
    again = again.assign(row=order[again["row"]], kept_row=order[again["kept_row"]])
    pd.testing.assert_frame_equal(again.sort_values("row", ignore_index=True), found)


def test_reports_with_1500_drugs():
    long = RICH | {"ingredient": [f"drug{number}" for number in range(1500)]}
    assert merged(long, long | {"ingredient": long["ingredient"][:-1]}) == {1: 0}


@pytest.mark.parametrize("n", [0, 1, 2, 3])
def test_tiny_inputs(n):
    found = find_duplicates(tables([SPARSE] * n))
    assert found.empty
    assert [*found] == ["row", "kept_row", "score", "evidence"]


def test_texts_hash_alike_however_they_are_held():
    texts = ["Ab-1", None, "ab 1", "", "ab2", "é1"]
    plain = Texts.of(pd.Series(texts, dtype=object)).hashes
    assert pd.factorize(plain)[0].tolist() == [0, 1, 0, 1, 2, 3]
    chunks = pa.chunked_array([pa.array(["x", *texts[:2]])[1:], pa.array(["y", *texts[2:]])[1:]])
    for column in (chunks.to_pandas(), pd.Series(texts, dtype="category")):
        assert Texts.of(column).hashes.tolist() == plain.tolist()


def slow_score(reports, a, b):
    """The score from its definition, for reports with an age, a sex and no look-alikes."""

    def holders(kind, value):
        own = (report[kind] if kind in KINDS else [report[kind]] for report in reports)
        return {row for row, values in enumerate(own) if value in values}

    def chance(rows, conditions, spread):
        chances = [max(len(rows) - 1, 1) / (len(reports) - 1)]
        for given in conditions:
            agreeing, others = max(len(rows & given) - 2, 0), len(given) - 2
            chances.append((agreeing + 1) / (others + 1 + spread * (1 - agreeing / (others + 1))))
        return max(chances)

    def omitted(n_shared, n):
        return log2(betabinom.pmf(n, n_shared + n, 0.4, 4) / comb(n_shared + n, n))

    bits, matched = 3, []
    for kind, spread in zip(KINDS, (3, 1, 12), strict=True):
        x, y = set(a[kind]), set(b[kind])
        n = len(x & y)
        bits += omitted(n, len(x - y)) + omitted(n, len(y - x)) - omitted(n, 0)
        for rows in sorted((holders(kind, term) for term in sorted(x & y)), key=len):
            bits -= log2(chance(rows, matched, spread))
            matched.append(rows)
    by_age = max(chance(holders("age_years", x["age_years"]), matched, 50) for x in (a, b))
    bits += log2((0.8 if a["age_years"] == b["age_years"] else 0.1) / by_age)
    return bits - log2(chance(holders("sex", a["sex"]), matched, 1))


def test_scores_against_counting_sets():
    copies = [
        report
        | {"age_years": report["age_years"] + n % 2}
        | {"reaction": report["reaction"][: 5 - n % 3]}
        for n, report in enumerate(OTHERS[:60])
    ]
    reports = [*OTHERS, *copies]
    found = find_duplicates(tables(reports))
    assert len(found) > 45
    slow = [slow_score(reports, reports[x.row], reports[x.kept_row]) for x in found.itertuples()]
    np.testing.assert_allclose(found["score"], slow, atol=1e-9)


def test_known_duplicates_among_real_reports(shared_data):
    reports = read_records(shared_data / "safety" / "faers_pooled", keep_duplicates=True)
    kept = np.setdiff1d(np.arange(len(reports)), find_duplicates(reports)["row"])

    def before_and_after(**terms):
        rows = np.arange(len(reports))
        for kind, name in terms.items():
            index = reports.index(kind)
            rows = np.intersect1d(rows, index.rows(k for k, v in index.names.items() if v == name))
        return len(rows), np.isin(rows, kept).sum()

    injury = {"indication": "encephalitis viral", "reaction": "acute kidney injury"}
    assert before_and_after(ingredient="acyclovir", **injury) == (9, 1)
    assert before_and_after(ingredient="laxido", reaction="cellulitis") == (9, 1)
    before, after = before_and_after(ingredient="levothyroxine")
    assert after > 0.99 * before > 1000
    before, after = before_and_after(ingredient="atorvastatin", reaction="type 2 diabetes mellitus")
    assert after == before > 170
