"""Learn which questions about a case decide its solution.

A random forest is grown on the cases. It never predicts: it only says which questions ("is TSH
above 6?") it would ask of one particular problem. Cases that give the same answers are that
problem's neighbours, so a feature weighs much where it matters and little elsewhere.

Lin and Jeon (2006), Random forests and adaptive nearest neighbors.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from causalstory.jit import kernel

__all__ = ["Questions", "learn_questions"]

_N_TREES = 50
_MOST_LEAVES = 1000
_SHARE_OF_VIEWS_TRIED = 0.5
_MOST_VIEWS_TRIED = 50


@dataclass(frozen=True)
class Questions:
    """Question q asks whether view `views[q]` exceeds `thresholds[q]`. They are sorted by view.

    Each node of the forest has a question (-1 at a leaf) and the nodes that follow no and yes.
    """

    views: tuple[int, ...]
    thresholds: tuple[float, ...]
    roots: tuple[int, ...]
    nodes: tuple[tuple[int, int, int], ...]

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        views, roots, nodes = (np.array(x, np.int64) for x in (self.views, self.roots, self.nodes))
        return views, np.array(self.thresholds), roots, nodes

    def ask(self, views: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A problem's answer to every question, and how many times the forest asks each."""
        asked, thresholds, roots, nodes = self._arrays
        answers = views[asked] > thresholds
        return answers, _count_questions(answers, roots, nodes)


def learn_questions(
    views: np.ndarray, names: Sequence[str], solutions: Sequence[str], seed: int
) -> Questions:
    """Views are sorted by name and rows by content, so a table's order changes nothing."""
    from sklearn.ensemble import RandomForestClassifier

    columns = np.argsort(names, kind="stable")
    labels = np.unique(solutions, return_inverse=True)[1]
    rows = np.lexsort([*views[:, columns].T, labels])
    forest = RandomForestClassifier(
        _N_TREES,
        criterion="entropy",
        max_features=min(int(np.ceil(_SHARE_OF_VIEWS_TRIED * views.shape[1])), _MOST_VIEWS_TRIED),
        max_leaf_nodes=_MOST_LEAVES,
        random_state=np.random.RandomState(np.random.MT19937(seed)),
        n_jobs=-1,
    ).fit(views[np.ix_(rows, columns)], labels[rows])
    trees = [estimator.tree_ for estimator in forest.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    splits = np.vstack([np.column_stack([tree.feature, tree.threshold]) for tree in trees])
    is_split = splits[:, 0] >= 0
    splits[is_split, 0] = columns[splits[is_split, 0].astype(int)]
    distinct, which = np.unique(splits[is_split], axis=0, return_inverse=True)
    asked = np.full(len(splits), -1)
    asked[is_split] = which
    following = [
        root + np.column_stack([tree.children_left, tree.children_right])
        for root, tree in zip(roots, trees, strict=True)
    ]
    return Questions(
        views=tuple(distinct[:, 0].astype(int).tolist()),
        thresholds=tuple(distinct[:, 1].tolist()),
        roots=tuple(roots.tolist()),
        nodes=tuple(map(tuple, np.column_stack([asked, np.vstack(following)]).tolist())),
    )


@kernel
def _count_questions(answers: np.ndarray, roots: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    counts = np.zeros(len(answers))
    for node in roots:
        while nodes[node, 0] >= 0:
            question = nodes[node, 0]
            counts[question] += 1
            node = nodes[node, 2] if answers[question] else nodes[node, 1]
    return counts
