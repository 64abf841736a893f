"""The match score of two reports: log2 of how much likelier they are as one patient's than two's.

This is the hit-miss model of Copas and Hilton as Norén, Orre and Bate (2005) extended it. A blank
weighs nothing, a match weighs by its rarity, and a mismatch costs the chance of such a slip. Age,
weight and dates are a mixture of hits, near misses and misses.

A match's rarity is its largest probability given any earlier match, so a standard regimen or a
syndrome counts about once. That probability leaves out the reports that look like these two, or
nine copies of one patient would make their own drug list seem usual.
"""

from math import lgamma, log2

import numpy as np

from causalstory.jit import kernel
from causalstory.records.duplicates import facts as f
from causalstory.records.duplicates.chance import Company, together
from causalstory.records.duplicates.facts import days_apart, numbered_apart
from causalstory.records.duplicates.terms import (
    DRUG,
    INDICATION,
    MOST_OF_A_KIND,
    N_KINDS,
    REACTION,
    Terms,
)

# How many reports with a term it takes before their shares are believed. It is about the number
# of values that such reports spread over: a drug has one or two indications but many reactions.
KIND_SPREAD = np.array([0.0, 3, 1, 12])
TRAIT_SPREAD = np.array([50.0, 1, 1, 30, 2, 300, 2])
# Matches that later ones are conditioned on. They come rarest first.
MOST_CONDITIONS = 12

AGE_HIT, AGE_NEAR = 0.8, 0.1
WEIGHT_HIT, WEIGHT_NEAR, WEIGHT_MISS, NEAR_KILOGRAMS = 0.7, 0.04, 0.06, 3
ONSET_HIT, ONSET_WEEK, ONSET_MONTH = 0.85, 0.1 / 14, 0.05 / 48
RECEIVED_NEAR, NEAR_DAYS = 0.8, 183
COUNTRY_MISS = 0.02
NUMBERED_APART = 0.25
# The terms that neither report has are agreement too. Their worth was set on real reports whose
# ages were shifted so that any match was false (benchmarks/duplicates.py). That cannot be done for
# reports with no age or date, which get no such credit.
ABSENT_TERMS = 8.0

# The columns of what `compare` notes of a pair, after the terms shared of each kind.
N_DRUGS, N_REACTIONS, N_TELLING = range(N_KINDS, N_NOTES := N_KINDS + 3)


def _omission_bits(keeps: float = 4.0, omits: float = 0.4) -> np.ndarray:
    """By terms shared and terms left out. Senders differ in how much they omit: a beta law."""

    def log_beta(a: float, b: float) -> float:
        return lgamma(a) + lgamma(b) - lgamma(a + b)

    sizes = range(MOST_OF_A_KIND + 1)
    chances = [[log_beta(keeps + kept, omits + lost) for lost in sizes] for kept in sizes]
    return (np.array(chances) - log_beta(keeps, omits)) / np.log(2)


OMISSION_BITS = _omission_bits()


@kernel
def _given(n_both: float, n_condition: float, n_alike: int, spread: float) -> float:
    """One of the look-alikes is counted: it shows that the two can go together.

    The more of the other reports agree, the less room is left for values not yet seen.
    """
    agreeing, others = max(n_both - n_alike, 0.0), max(n_condition - n_alike, 0.0)
    unseen = spread * max(1 - agreeing / (others + 1), 0.0)
    return (agreeing + 1) / (others + 1 + unseen)


@kernel
def _trait_bits(facts: np.ndarray, a: int, b: int, chance: np.ndarray) -> float:
    """`chance` is that of each trait's value, and 0 unless both reports give it."""
    ratio = NUMBERED_APART if numbered_apart(facts, a, b) else 1.0
    if chance[f.AGE] or chance[f.ONSET_YEAR]:
        ratio *= ABSENT_TERMS
    if chance[f.AGE]:
        ratio *= (AGE_HIT if facts[a, f.AGE] == facts[b, f.AGE] else AGE_NEAR) / chance[f.AGE]
    if chance[f.SEX]:
        ratio /= chance[f.SEX]
    if chance[f.COUNTRY]:
        is_same = facts[a, f.COUNTRY] == facts[b, f.COUNTRY]
        ratio *= 1 / chance[f.COUNTRY] if is_same else COUNTRY_MISS
    if chance[f.WEIGHT]:
        gap = abs(facts[a, f.WEIGHT] - facts[b, f.WEIGHT])
        hit = (WEIGHT_NEAR if gap else WEIGHT_HIT) / chance[f.WEIGHT]
        ratio *= WEIGHT_MISS + (hit if gap <= NEAR_KILOGRAMS else 0)
    if chance[f.ONSET_YEAR]:
        gap = days_apart(facts, a, b)
        first, last = f.FIRST_DAY, f.LAST_DAY
        width = 1 + max(facts[a, last] - facts[a, first], facts[b, last] - facts[b, first])
        near = min(width * (ONSET_WEEK if gap <= 7 else ONSET_MONTH), 1 - ONSET_HIT)
        by_chance = max(chance[f.ONSET_YEAR] * width / 365, chance[f.ONSET_DAY])
        ratio *= (near if gap else ONSET_HIT) / by_chance
    elif chance[f.RECEIVED_YEAR]:
        is_near = abs(facts[a, f.RECEIVED_DAY] - facts[b, f.RECEIVED_DAY]) <= NEAR_DAYS
        ratio *= RECEIVED_NEAR / chance[f.RECEIVED_YEAR] if is_near else 1 - RECEIVED_NEAR
    return log2(ratio)


@kernel
def compare(
    terms: Terms,
    facts: np.ndarray,
    company: Company,
    n_alike: np.ndarray,
    pairs: np.ndarray,
    lowest: float,
    scores: np.ndarray,
    notes: np.ndarray,
) -> None:
    """Score pairs that do not conflict. A score under `lowest` is left unfinished."""
    starts, items, kinds, n_reports = terms
    firsts, entries, scale, n_known, first_value, share = company
    shared = np.empty(N_KINDS * MOST_OF_A_KIND, np.int64)
    own, chance = np.empty((2, N_KINDS), np.int64), np.empty(f.N_TRAITS)
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        alike = max(n_alike[a], n_alike[b], 2)
        for kind in range(N_KINDS):
            own[0, kind] = own[1, kind] = 0
        i, j, n_shared, bits = starts[a], starts[b], 0, 0.0
        while i < starts[a + 1] or j < starts[b + 1]:
            if j == starts[b + 1] or (i < starts[a + 1] and items[i] < items[j]):
                own[0, kinds[items[i]]] += 1
                i += 1
            elif i == starts[a + 1] or items[j] < items[i]:
                own[1, kinds[items[j]]] += 1
                j += 1
            else:
                shared[n_shared] = items[i]
                notes[pair, kinds[items[i]]] += 1
                bits -= log2(share[items[i]])
                i, j, n_shared = i + 1, j + 1, n_shared + 1
        for kind in range(DRUG, N_KINDS):
            both = notes[pair, kind]
            if both or (own[0, kind] and own[1, kind]):
                bits += OMISSION_BITS[both, own[0, kind]] + OMISSION_BITS[both, own[1, kind]]
                bits -= OMISSION_BITS[both, 0]
        notes[pair, N_DRUGS] = notes[pair, DRUG] + own[0, DRUG] + own[1, DRUG]
        notes[pair, N_REACTIONS] = notes[pair, REACTION] + own[0, REACTION] + own[1, REACTION]

        for trait in range(f.N_TRAITS):
            x, y = first_value[trait] + facts[a, trait], first_value[trait] + facts[b, trait]
            chance[trait] = max(share[x], share[y]) if min(x, y) >= first_value[trait] else 0
        most_from_traits = _trait_bits(facts, a, b, chance)

        for place in range(n_shared):
            if bits + most_from_traits < lowest:
                break
            term = shared[place]
            likeliest = share[term]
            for earlier in range(min(place, MOST_CONDITIONS)):
                given = shared[earlier]
                rarer, other = (
                    (term, given) if n_reports[term] < n_reports[given] else (given, term)
                )
                n_both = together(firsts, entries, rarer, other) * scale[rarer]
                spread = KIND_SPREAD[kinds[term]]
                likeliest = max(likeliest, _given(n_both, n_reports[given], alike, spread))
            bits += log2(share[term] / min(likeliest, 1.0))
            is_reason = kinds[term] == INDICATION
            notes[pair, N_TELLING] += kinds[term] == REACTION or likeliest < (
                0.1 if is_reason else 0.2
            )

        for trait in range(f.N_TRAITS):
            if not chance[trait] or bits + most_from_traits < lowest:
                continue
            x, y = first_value[trait] + facts[a, trait], first_value[trait] + facts[b, trait]
            for earlier in range(min(n_shared, MOST_CONDITIONS)):
                given = shared[earlier]
                n_both = together(firsts, entries, given, x)
                if x != y:
                    n_both = max(n_both, together(firsts, entries, given, y))
                n_given = n_known[given, trait] * scale[given]
                likely = _given(n_both * scale[given], n_given, alike, TRAIT_SPREAD[trait])
                chance[trait] = max(chance[trait], likely)
        scores[pair] = bits + _trait_bits(facts, a, b, chance)
