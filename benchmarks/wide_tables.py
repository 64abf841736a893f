"""Simulated tables of patients: how often intervals cover the truth, and diagnostics fail.

python -m benchmarks.wide_tables [coverage] [overlap] [assess] [--seed N] [--runs N]

Each table has a shape of its own, drawn at random. The truth is the marginal effect among the
exposed, from 20,000 patients of the same shape.
"""

import argparse
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import causalstory as cs
from causalstory.engine.balance import propensity_log_odds, weights_to_exposed
from causalstory.engine.doubly_robust import DoublyRobust
from causalstory.grounding.columns import is_number
from causalstory.grounding.thresholds import Thresholds
from causalstory.grounding.variables import Design, Kind, flag_or_categorical, numeric
from causalstory.study.comparison.diagnostics import diagnose

SIZES = (100, 200, 500)
STRENGTHS = (0.5, 1.0, 1.5)
OUTCOMES = ("binary", "measured")
GAPS = ("a group", "a range", "separation")


@dataclass
class Shape:
    """`strength` is the standard deviation of the log odds of exposure."""

    strength: float
    is_binary: bool
    is_flag: np.ndarray
    to_exposure: np.ndarray
    to_outcome: np.ndarray
    exposed_share: float
    risk: float
    effect: float
    effect_varies: bool
    noise: str

    @classmethod
    def drawn(cls, rng, strength, outcome):
        size = rng.integers(1, 9)
        to_exposure = rng.uniform(0.2, 1, size)
        to_outcome = rng.uniform(-0.3, 1, size)
        return cls(
            strength,
            outcome == "binary",
            np.append(False, rng.random(size - 1) < 0.5),
            to_exposure / np.linalg.norm(to_exposure),
            to_outcome / np.linalg.norm(to_outcome) * rng.uniform(0.5, 1.2),
            exposed_share=rng.uniform(0.2, 0.55),
            risk=rng.uniform(0.08, 0.4),
            effect=rng.choice([0, 0.5, 1]),
            effect_varies=rng.random() < 0.3,
            noise=rng.choice(["normal", "skewed", "uneven"]),
        )

    def patients(self, rng, size):
        """Covariates, chances of exposure, and expected outcomes without and with it."""
        x = rng.normal(size=(size, len(self.is_flag)))
        x = np.where(self.is_flag, x > 0.5, x)
        standard = np.where(self.is_flag, (x - 0.3085) / 0.4619, x)
        chances = expit(logit(self.exposed_share) + self.strength * standard @ self.to_exposure)
        without = standard @ self.to_outcome
        means = np.array([without, without + self.effect * (1 + self.effect_varies * x[:, 0] / 3)])
        return x, chances, expit(logit(self.risk) + means) if self.is_binary else means

    def truth(self, rng):
        _, chances, means = self.patients(rng, 20_000)
        means = means @ chances / chances.sum()
        return np.exp(np.diff(logit(means))[0]) if self.is_binary else np.diff(means)[0]

    def table(self, rng, size, gap=None):
        """With a `gap`, a third or more of the exposed have no like among the unexposed."""
        x, chances, means = self.patients(rng, size)
        table = pd.DataFrame(x).add_prefix("x")
        sure = self.exposed_share / (2 + self.exposed_share)
        if gap == "a group":
            table["group"] = rng.random(size) < sure
            chances[table["group"]] = 1
        elif gap == "a range":
            chances[x[:, 0] > np.quantile(x[:, 0], 1 - sure)] = 1
        elif gap == "separation":
            chances = expit(8 * (logit(chances) - logit(self.exposed_share)) / self.strength)
        exposed = rng.random(size) < chances
        expected = np.where(exposed, means[1], means[0])
        noise = rng.exponential(size=size) - 1 if self.noise == "skewed" else rng.normal(size=size)
        noise *= np.exp(x[:, 0] / 4 + exposed / 4) if self.noise == "uneven" else 1
        outcome = rng.random(size) < expected if self.is_binary else expected + noise
        return table.assign(treated=exposed, outcome=outcome)


def by_engine(table):
    """The estimate, and the check that failed if any, with every column adjusted for."""
    variables = [
        (numeric if is_number(column) else flag_or_categorical)(name, Kind.COLUMN, column)
        for name, column in table.drop(columns=["treated", "outcome"]).items()
    ]
    matrix, exposed = Design(variables, len(table)).matrix, table["treated"].to_numpy()
    model = DoublyRobust(matrix, table["outcome"].to_numpy())
    effect = model.effect(np.flatnonzero(exposed), range(matrix.shape[1]))
    log_odds = propensity_log_odds(matrix.tocsr(), exposed)
    weights = weights_to_exposed(log_odds, exposed)
    checks = diagnose(variables, (exposed, ~exposed), log_odds, weights, False, Thresholds())
    return (
        effect.estimate,
        None if checks.passed else "unbalanced" if checks.overlap_passed else "no_overlap",
    )


def by_assess(table):
    result = cs.assess(table, "treated", "outcome", bootstraps=0)
    return result.adjusted, result.diagnostics and not result.diagnostics.passed


def shares(rng, runs, analyse, size, strength, outcome, gap=None):
    """Of the intervals that cover the truth, and of the tables that fail a check."""
    found = []
    for _ in range(runs):
        shape = Shape.drawn(rng, strength, outcome)
        estimate, failure = analyse(shape.table(rng, size, gap))
        found.append((estimate.lower <= shape.truth(rng) <= estimate.upper, bool(failure)))
    return np.mean(found, axis=0)


def row(*cells):
    texts = (f"{cell:.1%}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def coverage(rng, runs, analyse=by_engine, sizes=SIZES, strengths=STRENGTHS):
    row("Patients", "Confounding", "Covers, binary", "Covers, measured", "A check fails")
    for size in sizes:
        for strength in strengths:
            found = np.array([shares(rng, runs, analyse, size, strength, o) for o in OUTCOMES])
            row(size, f"{strength:g}", *found[:, 0], found[:, 1].mean())


def overlap(rng, runs):
    row("Patients", *GAPS)
    for size in SIZES:
        row(size, *(shares(rng, runs // 20, by_engine, size, 1, "measured", g)[1] for g in GAPS))


def assess(rng, runs):
    coverage(rng, runs // 10, by_assess, sizes=(200,), strengths=(1.0,))


def main():
    parts = {part.__name__: part for part in (coverage, overlap, assess)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--runs", type=int, default=1000)
    options = parser.parse_args()
    for name in options.parts:
        parts[name](np.random.default_rng([options.seed, len(name)]), options.runs)


if __name__ == "__main__":
    main()
