"""The classification methods. Each is fitted to (pixels, features) and to labels that count from 0."""

from typing import Protocol

import numpy as np

from cytoquorum.analysis.pixels.features import Recipe
from cytoquorum.analysis.pixels.samples import Samples
from cytoquorum.analysis.pixels.scaling import standardiser
from cytoquorum.analysis.pixels.settings import Settings
from cytoquorum.analysis.pixels.svm import ExactSvm, FastSvm

ENSEMBLE_SIZE = 5


class Method(Protocol):
    def scores(self, columns: np.ndarray) -> np.ndarray:
        """(features, pixels) to (classes, pixels). The highest score wins, and a lead of 1 or more is certain."""


def winners(scores: np.ndarray) -> np.ndarray:
    """`scores.argmax(axis=0)`, several times as fast when there are few classes."""
    best, winner = scores[0], np.zeros(scores.shape[1], np.uint8)
    for label in range(1, len(scores)):
        winner = np.maximum(winner, (scores[label] > best) * np.uint8(label))
        best = np.maximum(best, scores[label])
    return winner


def doubts(scores: np.ndarray) -> np.ndarray:
    """From 0, where the winner is certain, to 255, where the best two classes tie."""
    best, second = scores[0], np.full_like(scores[0], -np.inf)
    for score in scores[1:]:
        best, second = np.maximum(best, score), np.maximum(second, np.minimum(best, score))
    return (255 * (1 - np.minimum(best - second, 1))).astype(np.uint8)


class Bayes:
    """One multivariate Gaussian for each class, with equal priors: how much was painted says nothing of the image."""

    def __init__(self, values: np.ndarray, labels: np.ndarray) -> None:
        self.gaussians = []
        rounding = np.eye(values.shape[1]) / 12  # the variance of rounding to whole values keeps a flat class usable
        for label in range(labels.max() + 1):
            own = values[labels == label].astype(np.float64)
            root = np.linalg.cholesky(np.cov(own.T, bias=True) + rounding)
            self.gaussians.append((own.mean(axis=0)[:, None], np.linalg.inv(root), np.log(root.diagonal()).sum()))

    def scores(self, columns: np.ndarray) -> np.ndarray:
        logs = np.array(
            [-((whiten @ (columns - mean)) ** 2).sum(axis=0) / 2 - size for mean, whiten, size in self.gaussians]
        )
        likelihoods = np.exp(np.maximum(logs - logs.max(axis=0), -60))
        return likelihoods / likelihoods.sum(axis=0)


class NearestMean:
    """What the thesis calls K-means: a pixel takes the class whose mean is nearest."""

    def __init__(self, values: np.ndarray, labels: np.ndarray) -> None:
        self.means = [values[labels == label].mean(axis=0)[:, None] for label in range(labels.max() + 1)]

    def scores(self, columns: np.ndarray) -> np.ndarray:
        distances = np.sqrt([((columns - mean) ** 2).sum(axis=0) for mean in self.means])
        return -distances / (distances.min(axis=0) + 1e-6)  # certain once the next mean is twice as far


class Forest:
    def __init__(self, values: np.ndarray, labels: np.ndarray, seed: int) -> None:
        from sklearn.ensemble import RandomForestClassifier

        self.forest = RandomForestClassifier(50, class_weight="balanced", random_state=seed).fit(values, labels)

    def scores(self, columns: np.ndarray) -> np.ndarray:
        return self.forest.predict_proba(np.ascontiguousarray(columns.T)).T


class Ensemble:
    """The majority vote of several SVMs, each trained on a random half of every class's pixels."""

    def __init__(
        self, values: np.ndarray, labels: np.ndarray, c: float, gamma: float, rng: np.random.Generator
    ) -> None:
        self.classes = labels.max() + 1
        by_class = [np.flatnonzero(labels == label) for label in range(self.classes)]
        self.members = []
        for _ in range(ENSEMBLE_SIZE):
            half = np.concatenate([rng.permutation(rows)[: (len(rows) + 1) // 2] for rows in by_class])
            self.members.append(_svm(values[half], labels[half], c, gamma))

    def scores(self, columns: np.ndarray) -> np.ndarray:
        votes = np.array([winners(member.scores(columns)) for member in self.members])
        return np.array([(votes == label).mean(axis=0) for label in range(self.classes)])


def _svm(values: np.ndarray, labels: np.ndarray, c: float, gamma: float) -> ExactSvm:
    from sklearn.svm import SVC

    return ExactSvm(SVC(C=c, gamma=gamma).fit(values, labels))


def fit_method(examples: Samples, labels: np.ndarray, recipe: Recipe, settings: Settings) -> Method:
    values = examples.values
    c, gamma = settings.parameters(values.shape[1])
    rng = np.random.default_rng(settings.seed)
    match settings.method:
        case "fast":
            return FastSvm(values, labels, standardiser(recipe, values, examples.colours, labels), c, gamma, rng)
        case "svm":
            return _svm(values, labels, c, gamma)
        case "ensemble":
            return Ensemble(values, labels, c, gamma, rng)
        case "bayes":
            return Bayes(values, labels)
        case "kmeans":
            return NearestMean(values, labels)
        case _:
            return Forest(values, labels, settings.seed)
