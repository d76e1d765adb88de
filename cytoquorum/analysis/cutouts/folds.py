"""Splitting items into folds that keep each group whole and spread each label evenly."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from cytoquorum.analysis.cutouts.labelled import Labelled

Split = tuple[NDArray[np.int64], NDArray[np.int64]]  # the rows to train on, and to test on
INNER_FOLDS = 4


def assign_folds(strata: NDArray[np.integer], groups: NDArray[np.integer], folds: int, seed: int) -> NDArray[np.int64]:
    """Each item's fold. The weightiest group goes first, each to the fold that has least of what it brings."""
    stratum, group = np.unique(strata, return_inverse=True)[1], np.unique(groups, return_inverse=True)[1]
    shares = np.zeros((group.max(initial=0) + 1, stratum.max(initial=0) + 1))
    np.add.at(shares, (group, stratum), 1 / np.bincount(stratum)[stratum])
    # The jitter lets the seed decide among groups of a similar weight.
    weight = shares.max(axis=1) * np.random.default_rng(seed).uniform(0.5, 1, len(shares))
    held = np.zeros((folds, shares.shape[1]))
    fold_of_group = np.empty(len(shares), np.int64)
    for number in np.argsort(-weight):
        fold = fold_of_group[number] = (held @ (shares[number] + 1e-9)).argmin()
        held[fold] += shares[number]
    return fold_of_group[group]


def splits(fold: NDArray[np.int64]) -> Iterator[Split]:
    for number in np.unique(fold):
        yield np.flatnonzero(fold != number), np.flatnonzero(fold == number)


def inner_splits(labelled: Labelled, seed: int) -> list[Split]:
    """Folds within a training set, for tuning and calibration.

    They keep groups whole too, unless a label comes from one group alone, and so could never be calibrated.
    """
    if len(labelled) < 2:
        return [(np.arange(len(labelled)),) * 2]
    present = np.flatnonzero(labelled.counts)
    spread = [len(np.unique(labelled.groups[labelled.agreed == label])) for label in present]
    groups = labelled.groups if min(spread, default=0) >= 2 else np.arange(len(labelled))
    return list(splits(assign_folds(labelled.agreed, groups, INNER_FOLDS, seed)))
