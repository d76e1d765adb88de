"""Votes scored against a reference: the others' consensus, a truth, or the observer's own first reading."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cytoquorum.analysis.agreement.arrays import Floats, Ints, cross_count, ratio
from cytoquorum.analysis.agreement.consensus import NO_LABEL, limits
from cytoquorum.analysis.votes.table import VoteTable


@dataclass(frozen=True)
class Scores:
    """For each rater. Precision, recall and specificity are those of the positive label."""

    items: Ints
    accuracy: Floats
    balanced_accuracy: Floats  # the mean recall of the reference's labels
    precision: Floats
    recall: Floats
    specificity: Floats


def score(
    rater: NDArray[np.integer], said: NDArray[np.integer], reference: NDArray[np.integer], raters: int, positive: int
) -> Scores:
    """From one entry for each vote. A vote with a negative reference is not scored."""
    scored = reference >= 0
    rater, said, reference = rater[scored], said[scored], reference[scored]
    shape = raters, max(reference.max(initial=0), positive) + 1
    asked = cross_count(rater, reference, shape)
    right = cross_count(rater[said == reference], reference[said == reference], shape)
    items, hits = asked.sum(axis=1), right[:, positive]
    calls = np.bincount(rater[said == positive], minlength=raters)
    return Scores(
        items=items,
        accuracy=ratio(right.sum(axis=1), items),
        balanced_accuracy=ratio((right / np.maximum(asked, 1)).sum(axis=1), (asked > 0).sum(axis=1)),
        precision=ratio(hits, calls),
        recall=ratio(hits, asked[:, positive]),
        specificity=1 - ratio(calls - hits, items - asked[:, positive]),
    )


def others_verdict(table: VoteTable, tallies: Ints, alpha: float) -> tuple[Ints, NDArray[np.bool_]]:
    """For each vote, the label on which the item's other votes agree, and whether that is a mere strict majority.

    The others need the consensus limit for their number. Only where that number has none does their majority do.
    """
    others = np.maximum(tallies.sum(axis=1) - 1, 0)
    needed = limits(others, tallies.shape[1], alpha)
    by_majority = needed > others
    needed = np.where(by_majority, others // 2 + 1, needed)
    verdict = np.full(tallies.shape, NO_LABEL)  # for an observer who chose the column's label
    for label, votes in enumerate(tallies.T):
        verdict[votes > needed] = label
        # With no vote to spare, a label passes only for those who did not choose it.
        exact = votes == needed
        verdict[exact, :label] = verdict[exact, label + 1 :] = label
    return verdict[table.item, table.label], by_majority[table.item]


def plurality_accuracy(tallies: Ints, truth: NDArray[np.integer]) -> float:
    """Over the items with a vote and a truth. A truth that is one of k labels tied for first place earns 1/k."""
    scored = (truth >= 0) & tallies.any(axis=1)
    leading = tallies[scored] == tallies[scored].max(axis=1, keepdims=True, initial=0)
    right = leading & (np.arange(tallies.shape[1]) == truth[scored, None])
    return float(ratio((right.sum(axis=1) / leading.sum(axis=1)).sum(), scored.sum()))


def self_agreement(table: VoteTable, repeats: VoteTable) -> Scores:
    """Each observer's later readings against their vote on the same item."""
    observers = len(table.observers)
    asked = repeats.item.astype(np.int64) * observers + repeats.observer
    keys = table.item.astype(np.int64) * observers + table.observer
    repeated = np.flatnonzero(np.isin(keys, asked))
    first = dict(zip(keys[repeated].tolist(), table.label[repeated].tolist(), strict=True))
    reference = np.array([first.get(key, NO_LABEL) for key in asked.tolist()], dtype=np.int64)
    return score(repeats.observer, repeats.label, reference, observers, positive=0)
