"""Why two reports were taken for one, in words."""

import numpy as np
import pandas as pd

from causalstory.records.duplicates import facts as f
from causalstory.wording import counted, listed

__all__ = ["evidence"]

_COMPARED = {
    "age": f.AGE,
    "sex": f.SEX,
    "weight": f.WEIGHT,
    "event date": f.FIRST_DAY,
    "country": f.COUNTRY,
}


def evidence(removed: pd.DataFrame, facts: np.ndarray) -> np.ndarray:
    """A sentence for each link. Few differ, so each is written once."""
    a, b = (facts[removed[end]][:, [*_COMPARED.values()]] for end in ("a", "b"))
    states = np.where(np.minimum(a, b) < 0, 0, np.where(a == b, 1, 2))
    shown = removed[
        ["has_number", "papers", "drugs", "all_drugs", "indications", "reactions", "all_reactions"]
    ].assign(
        is_direct=(removed["a"] == removed["kept_row"]) | (removed["b"] == removed["kept_row"]),
        copies=removed["copies"],
        **dict(zip(_COMPARED, states.T, strict=True)),
    )
    kind = shown.groupby([*shown], sort=False).ngroup()
    sentences = [_sentence(link) for link in shown[~kind.duplicated()].to_dict("records")]
    return np.array(sentences, object)[kind]


def _sentence(link: dict[str, int]) -> str:
    same = ["maker's or authority's number"] * link["has_number"]
    same += ["literature reference"] * link["papers"]
    same += [name for name in _COMPARED if link[name] == 1]
    other = [name for name in _COMPARED if link[name] == 2]
    shared = [
        f"{link['drugs']} of {counted(link['all_drugs'], 'drug')}",
        *[counted(link["indications"], "indication")] * bool(link["indications"]),
        f"{link['reactions']} of {counted(link['all_reactions'], 'reaction')}",
    ]
    parts = [
        f"same {listed(same)}" if same else "",
        f"{listed(shared)} in common",
        f"{listed(other)} not quite the same" if other else "",
        f"one of {link['copies']} identical reports" if link["copies"] > 2 else "",
        "" if link["is_direct"] else "compared with another duplicate of the kept report",
    ]
    return "; ".join(filter(None, parts))
