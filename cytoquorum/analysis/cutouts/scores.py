"""Scoring held-out answers: the figures, their intervals and the curves, as plain lists and numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

from cytoquorum.analysis.cutouts.classifiers import Answers
from cytoquorum.analysis.cutouts.labelled import Labelled
from cytoquorum.analysis.cutouts.names import METRICS, SURE

CURVE_POINTS = 200


def confusion(truth: NDArray, answer: NDArray, labels: int, weights: NDArray | None = None) -> NDArray:
    """(true label, answered label)."""
    return np.bincount(truth * labels + answer, weights, labels * labels).reshape(labels, labels)


def rates(table: NDArray, positive: int | None) -> dict[str, float]:
    """Figures of a confusion matrix. Precision and recall are the positive label's, or else the mean over labels.

    Precision is undefined for a positive label that was never answered. In a mean, such a label counts as 0.
    """
    right, true, answered = np.diag(table), table.sum(axis=1), table.sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        recalls, precisions = right / true, right / answered
    balanced = recalls[true > 0].mean()
    return {
        "accuracy": float(right.sum() / table.sum()),
        "balanced_accuracy": float(balanced),
        "precision": float(np.nan_to_num(precisions[true > 0]).mean() if positive is None else precisions[positive]),
        "recall": float(balanced if positive is None else recalls[positive]),
    }


def score(tested: Labelled, answers: Answers, positive: int | None, seed: int) -> dict[str, Any]:
    """Everything that is reported of one model's pooled answers on the tested items."""
    truth, labels = tested.agreed, len(tested.labels)
    curved = [positive or 0] if labels == 2 else range(labels)
    ranks = {label: np.unique(answers.evidence[:, label], return_inverse=True)[1] for label in curved}

    def figures(weights: NDArray) -> list[float]:
        table = confusion(truth, answers.label, labels, weights)
        if not table.sum(axis=1).all():
            return [np.nan] * len(METRICS)
        auc = np.mean([_auc(rank, truth == label, weights) for label, rank in ranks.items()])
        return [*rates(table, positive).values(), float(auc)]

    group = np.unique(tested.groups, return_inverse=True)[1]
    count, random = group.max() + 1, np.random.default_rng(seed)
    draws = (random.integers(count, size=count) for _ in range(1000 if len(truth) <= 5000 else 200))
    resampled = np.array([figures(np.bincount(drawn, minlength=count)[group]) for drawn in draws])
    return dict(zip(METRICS, figures(np.ones(len(truth))), strict=True)) | {
        "intervals": {name: _interval(column, tested) for name, column in zip(METRICS, resampled.T, strict=True)},
        "confusion": confusion(truth, answers.label, labels).tolist(),
        "curves": {tested.labels[label]: _curves(truth == label, answers.evidence[:, label]) for label in curved},
        "coverage": _coverage(truth == answers.label, answers.confidence),
    }


def mean_auc(truth: NDArray, evidence: NDArray) -> float:
    """The area under the ROC curve of each label against the rest, averaged over the labels that occur."""
    ranks = {label: np.unique(evidence[:, label], return_inverse=True)[1] for label in np.unique(truth)}
    if len(ranks) < 2:
        return np.nan
    return float(np.mean([_auc(rank, truth == label, np.ones(len(truth))) for label, rank in ranks.items()]))


def _auc(rank: NDArray, is_positive: NDArray, weights: NDArray) -> float:
    positives, negatives = np.bincount(rank, weights * is_positive), np.bincount(rank, weights * ~is_positive)
    return positives @ (np.cumsum(negatives) - negatives / 2) / (positives.sum() * negatives.sum())


def _interval(resampled: NDArray, tested: Labelled) -> list[float]:
    """95%, from a bootstrap over groups."""
    defined = resampled[np.isfinite(resampled)]
    if not len(defined):
        return [np.nan, np.nan]
    if (defined == 1).all():
        # Resampling cannot find errors where there were none. This is the exact bound for the rarest label.
        return [float(0.025 ** (1 / tested.counts.min())), 1.0]
    return np.quantile(defined, [0.025, 0.975]).tolist()


def _thinned(*columns: NDArray) -> list[list[float]]:
    some = np.unique(np.linspace(0, len(columns[0]) - 1, CURVE_POINTS).round().astype(int))
    return np.stack(columns, axis=1)[some].round(4).tolist()


def _curves(is_positive: NDArray, evidence: NDArray) -> dict[str, list[list[float]]]:
    false_alarms, found, _ = metrics.roc_curve(is_positive, evidence)
    precision, recall, _ = metrics.precision_recall_curve(is_positive, evidence, drop_intermediate=True)
    return {"roc": _thinned(false_alarms, found), "precision_recall": _thinned(recall, precision)}


def _coverage(right: NDArray, confidence: NDArray) -> dict[str, Any] | None:
    """Accuracy against the share of items answered, surest first, and the point at which the model abstains."""
    if np.isnan(confidence).any():
        return None
    answered = np.arange(1, len(right) + 1)
    accuracy = np.cumsum(right[np.argsort(-confidence, kind="stable")]) / answered
    sure = confidence >= SURE
    return {
        "curve": _thinned(answered / len(right), accuracy),
        "share": float(sure.mean()),
        "accuracy": float(right[sure].mean()) if sure.any() else np.nan,
    }
