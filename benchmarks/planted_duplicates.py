"""Reports as plain tables that `find_duplicates` can read, and duplicates planted into them."""

import numpy as np
import pandas as pd

from benchmarks.faers_patients import one_less
from causalstory.records.term_index import TermIndex

KINDS = ("ingredient", "indication", "reaction")
IDENTIFIERS = ("maker_number", "authority_number", "literature")
COLUMNS = (
    *("report_id", "age_years", "sex", "weight_kg", "country", "maker"),
    *("event_date", "event_period", "received_date", *IDENTIFIERS),
)


class Tables:
    """`people` has a row for each report, and `terms` for each kind a `report` and a `term`."""

    def __init__(self, people, terms):
        self.people, self.terms = people, terms
        self._indexes = {
            kind: TermIndex.of(rows["report"], rows["term"], len(people))
            for kind, rows in terms.items()
        }

    @classmethod
    def of(cls, reports):
        terms = {}
        for kind in KINDS:
            index = reports.index(kind)
            report = np.repeat(np.arange(len(reports)), np.diff(index.by_row.starts))
            term = pd.Categorical.from_codes(index.by_row.items, [*index.names.values()])
            terms[kind] = pd.DataFrame({"report": report, "term": term})
        return cls(pd.DataFrame({name: reports.column(name) for name in COLUMNS}), terms)

    def __len__(self):
        return len(self.people)

    def index(self, kind):
        return self._indexes[kind]

    def column(self, name):
        return self.people.get(
            name, pd.Series(pd.NaT if "_date" in name else np.nan, range(len(self)))
        )

    def take(self, rows):
        """These rows in this order. A row may come twice."""
        new = pd.DataFrame({"report": rows, "new": np.arange(len(rows))})
        terms = {
            kind: new.merge(table)[["new", "term"]].rename(columns={"new": "report"})
            for kind, table in self.terms.items()
        }
        return Tables(self.people.iloc[rows].reset_index(drop=True), terms)


def with_duplicates(tables, share, seed):
    """The reports, then edited copies of a share of them; and the row of each one's original."""
    rng, n = np.random.default_rng(seed), len(tables)
    original = np.r_[np.arange(n), rng.choice(n, int(share * n), replace=False)]
    both = tables.take(original)

    def edited(chance):
        return (np.arange(len(both)) >= n) & (rng.random(len(both)) < chance)

    age = both.column("age_years")
    people = both.people.assign(
        report_id=both.column("report_id").astype("str") + np.where(edited(1), " again", ""),
        age_years=age + (edited(0.2) & (age >= 2)) * rng.choice([-1, 1], len(both)),
        event_date=both.column("event_date").mask(edited(0.2)),
        **dict.fromkeys(["maker", *IDENTIFIERS], np.nan),
    )
    for kind in ("ingredient", "reaction"):
        rows = both.terms[kind]
        shortened = one_less(rng, rows, 0.25)
        both.terms[kind] = pd.concat(
            [rows[rows["report"] < n], shortened[shortened["report"] >= n]]
        )
    return Tables(people, both.terms), original
