"""A random forest that learns from vote shares, kept as plain arrays."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import cpu_count
from numpy.typing import NDArray

from cytoquorum.analysis.cutouts.folds import inner_splits
from cytoquorum.analysis.cutouts.labelled import Labelled

TREES_PER_FOLD = 25
MOST_ITEMS_PER_TREE = 10_000
LEAF = -1


@dataclass(frozen=True)
class Forest:
    """The nodes of all trees in one table. A child's number is always above its parent's."""

    roots: NDArray[np.int32]
    children: NDArray[np.int32]  # (nodes, 2): for values up to the threshold, and above it; LEAF at a leaf
    feature: NDArray[np.int32]
    threshold: NDArray[np.float64]
    shares: NDArray[np.float32]  # (nodes, labels)
    importance: NDArray[np.float64]  # of each feature; sums to 1

    def scores(self, rows: NDArray) -> NDArray[np.float64]:
        """(items, labels); higher is likelier."""
        blocks = [self._mean_shares(rows[start : start + 500]) for start in range(0, len(rows), 500)]
        return np.log(np.concatenate(blocks, dtype=np.float64) + 0.02)

    def _mean_shares(self, rows: NDArray) -> NDArray[np.float32]:
        node = np.tile(self.roots, len(rows))
        moving = np.arange(len(node))
        while len(moving := moving[self.children[node[moving], 0] != LEAF]):
            at = node[moving]
            above = rows[moving // len(self.roots), self.feature[at]] > self.threshold[at]
            node[moving] = self.children[at, above.astype(np.intp)]
        return self.shares[node].reshape(len(rows), len(self.roots), -1).mean(axis=1)

    def is_sound(self, features: int, labels: int) -> bool:
        """Whether every index stays in bounds and every path ends. Checked for a forest from a file."""
        nodes = len(self.threshold)
        shapes = self.children.shape, self.feature.shape, self.threshold.shape, self.shares.shape, self.roots.ndim
        if shapes != ((nodes, 2), (nodes,), (nodes,), (nodes, labels), 1) or not 0 < len(self.roots) <= 10_000:
            return False
        inner = np.flatnonzero(self.children[:, 0] != LEAF)
        return bool(
            all(indices.dtype.kind == "i" for indices in (self.roots, self.children, self.feature))
            and ((self.roots >= 0) & (self.roots < nodes)).all()
            and ((self.children[inner] > inner[:, None]) & (self.children[inner] < nodes)).all()
            and ((self.feature[inner] >= 0) & (self.feature[inner] < features)).all()
            and (self.shares >= 0).all()
        )


def fit_forest(rows: NDArray, labelled: Labelled, seed: int) -> tuple[Forest, NDArray[np.float64]]:
    """The forest, and each item's scores by the trees that saw nothing of its group.

    A quarter of the trees is grown without each inner fold, so those scores cost no extra trees.
    """
    held_out = np.empty(labelled.tallies.shape)
    grown = []
    for number, (train, test) in enumerate(inner_splits(labelled, seed)):
        trees = _grow(rows, train, labelled.take(train).balanced_weights(), np.random.default_rng([seed, number]))
        held_out[test] = as_arrays(trees).scores(rows[test])
        grown += trees
    return as_arrays(grown), held_out


def _grow(rows: NDArray, train: NDArray, weights: NDArray, random: np.random.Generator) -> list:
    """Trees on bootstrap samples that hold all labels equally (Chen, Liaw and Breiman, 2004).

    scikit-learn's forest spends longer on copying and checking each small tree than on growing it.
    """
    from sklearn import config_context
    from sklearn.tree import DecisionTreeRegressor

    total = weights.sum(axis=1)
    shares = weights / total[:, None]
    samples = random.choice(len(train), (TREES_PER_FOLD, min(len(train), MOST_ITEMS_PER_TREE)), p=total / total.sum())

    def tree(sample: NDArray, seed: int) -> Any:
        drawn, times = np.unique(sample, return_counts=True)
        # Squared error on vote shares is Gini impurity on the single votes.
        grower = DecisionTreeRegressor(
            max_features="sqrt", min_samples_leaf=min(1 + len(drawn) // 300, 5), random_state=seed
        )
        with config_context(skip_parameter_validation=True):
            return grower.fit(rows[train[drawn]], shares[drawn], times.astype(np.float64), check_input=False).tree_

    # Small trees are mostly Python's work, which threads cannot share.
    with ThreadPoolExecutor(cpu_count() if len(train) > 500 else 1) as threads:
        return list(threads.map(tree, samples, random.integers(2**31, size=TREES_PER_FOLD).tolist()))


def as_arrays(trees: list) -> Forest:
    sizes = np.array([tree.node_count for tree in trees])
    roots = np.cumsum(sizes) - sizes
    children = np.concatenate([np.stack([tree.children_left, tree.children_right], axis=1) for tree in trees])
    importance = np.sum([tree.compute_feature_importances() for tree in trees], axis=0)
    return Forest(
        roots=roots.astype(np.int32),
        children=np.where(children == LEAF, LEAF, children + np.repeat(roots, sizes)[:, None]).astype(np.int32),
        feature=np.concatenate([tree.feature for tree in trees]).astype(np.int32),
        threshold=np.concatenate([tree.threshold for tree in trees]),
        shares=np.concatenate([tree.value[:, :, 0] for tree in trees]).astype(np.float32),
        importance=importance / (importance.sum() or 1),
    )
