"""The two sums that every estimator alternates between, as sparse products."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cytoquorum.analysis.votes.table import VoteTable

Floats = NDArray[np.float64]


class Ballots:
    """A vote table as a sparse matrix of items × (label given, observer).

    Items are the last axis of every array, and observers of the rest, since NumPy is slow along a short last axis.
    """

    def __init__(self, table: VoteTable) -> None:
        self.labels, self.observers, items = len(table.labels), len(table.observers), len(table.items)
        cells = table.item, table.label * np.int32(self.observers) + table.observer
        self._matrix = sparse.csr_array((np.ones(len(table)), cells), shape=(items, self.labels * self.observers))
        self._transposed = self._matrix.T
        self.tallies = np.ascontiguousarray(table.tallies().T, dtype=np.float64)
        self.shares = self.tallies / self.tallies.sum(axis=0)
        self.given = self.by_observer(np.ones(items))

    def by_observer(self, weights: Floats) -> Floats:
        """Sum a weight for each item over each observer's votes, as (label given, observers)."""
        return (self._transposed @ weights).reshape(self.labels, self.observers)

    def by_item(self, values: Floats) -> Floats:
        """Sum a value for each (label given, observer) over each item's votes."""
        return self._matrix @ values.ravel()

    def expected_counts(self, probabilities: Floats) -> Floats:
        """How often each observer gave each label to each class of item, as (classes, label given, observers)."""
        counts = np.empty((len(probabilities), self.labels, self.observers))
        for index, row in enumerate(probabilities[1:], start=1):
            counts[index] = self.by_observer(row)
        counts[0] = (self.given - counts[1:].sum(axis=0)).clip(0)  # saves a pass over the votes
        return counts

    def posterior(self, log_confusion: Floats, log_prior: Floats) -> Floats:
        """Each item's class probabilities by Bayes' rule, from (classes, label given, observers) and (classes,)."""
        scores = np.zeros((len(log_prior), self.shares.shape[1]))
        for index in range(1, len(scores)):
            scores[index] = self.by_item(log_confusion[index] - log_confusion[0])
            scores[index] += log_prior[index] - log_prior[0]
        scores -= scores.max(axis=0)
        np.exp(scores, out=scores)
        scores /= scores.sum(axis=0)
        return scores


def change(old: Floats, new: Floats) -> float:
    """The probability that moved, on average over the items."""
    return float(np.abs(new - old).sum() / 2 / old.shape[1])
