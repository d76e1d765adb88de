"""The classifiers behind one interface, so that every experiment can run any of them.

Only fitting imports scikit-learn, which takes a second to load. Applying a model needs none of it.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from threadpoolctl import ThreadpoolController, threadpool_limits

from cytoquorum.analysis.cutouts.calibration import Calibration, calibrate
from cytoquorum.analysis.cutouts.features import Recipe
from cytoquorum.analysis.cutouts.forest import Forest, fit_forest
from cytoquorum.analysis.cutouts.labelled import Labelled
from cytoquorum.analysis.cutouts.svm import Machine, fit_svm
from cytoquorum.analysis.kernels import rbf

PAPER_TREES, PAPER_COST, PAPER_GAMMA = 500, 2.0, 0.005
_THREADS = ThreadpoolController()


class Answers(NamedTuple):
    label: NDArray[np.int64]
    evidence: NDArray[np.float64]  # (items, labels), to rank items by for the curves
    confidence: NDArray[np.float64]  # in the label; NaN from a model that has no calibrated probabilities


# learner(rows to train on, what is known of those rows, rows to answer for)
Learner = Callable[[NDArray[np.int64], Labelled, NDArray[np.int64]], Answers]


@dataclass(frozen=True)
class Classifier:
    scorer: Forest | Machine
    calibration: Calibration

    def answers(self, rows: NDArray) -> Answers:
        scores = self.scorer.scores(rows)
        label, confidence = self.calibration.decide(scores)
        return Answers(label, self.calibration.balanced(scores), confidence)


def fit_classifier(name: str, rows: NDArray, labelled: Labelled, seed: int = 0) -> Classifier:
    """Train "rf" or "svm". Tuning and calibration see only these rows."""
    with _THREADS.limit(limits=1):  # NumPy's and SciPy's matrix threads only get in each other's way
        scorer, held_out = fit_forest(rows, labelled, seed) if name == "rf" else fit_svm(rows, labelled, seed)
    scored = np.isfinite(held_out[:, 0])
    agreed = labelled.take(scored & labelled.known)
    if agreed.counts.min() >= 2:
        calibration, _ = calibrate(held_out[scored & labelled.known], agreed.with_answers(agreed.agreed).tallies)
    else:
        calibration, _ = calibrate(held_out[scored], labelled.tallies[scored])
    return Classifier(scorer, calibration)


def learners(recipe: Recipe, rows: NDArray, seed: int) -> dict[str, Learner]:
    """The models that go with these features, by name."""
    if recipe.name == "paper":
        return {"rf": paper_forest(rows, seed), "svm": paper_svm(rows)}
    measures = recipe.measures(rows)

    def learner(name: str) -> Learner:
        return lambda train, known, test: fit_classifier(name, measures[train], known, seed).answers(measures[test])

    return {"rf": learner("rf"), "svm": learner("svm"), "mixture": mixture(recipe.histograms(rows), seed)}


def paper_forest(rows: NDArray, seed: int) -> Learner:
    from sklearn.ensemble import RandomForestClassifier

    def learn(train: NDArray, known: Labelled, test: NDArray) -> Answers:
        forest = RandomForestClassifier(PAPER_TREES, n_jobs=-1, random_state=seed).fit(rows[train], known.agreed)
        evidence = np.zeros((len(test), len(known.labels)))
        # Threads would add the trees' votes in any order, and so break ties differently from run to run.
        evidence[:, forest.classes_] = forest.set_params(n_jobs=1).predict_proba(rows[test])
        return _uncalibrated(evidence.argmax(axis=1), evidence)

    return learn


def paper_svm(rows: NDArray) -> Learner:
    """One kernel matrix serves every fold and repetition."""
    from sklearn.svm import SVC

    precise = rows.astype(np.float64)
    kernel = rbf(precise, precise, PAPER_GAMMA)

    def learn(train: NDArray, known: Labelled, test: NDArray) -> Answers:
        evidence = np.full((len(test), len(known.labels)), -1.0)
        if np.count_nonzero(known.counts) < 2:
            return _uncalibrated(np.full(len(test), known.agreed[0]), evidence)
        machine = SVC(C=PAPER_COST, kernel="precomputed").fit(kernel[np.ix_(train, train)], known.agreed)
        against_training = kernel[np.ix_(test, train)]
        scores = machine.decision_function(against_training)
        evidence[:, machine.classes_] = np.stack([-scores, scores], axis=1) if scores.ndim == 1 else scores
        return _uncalibrated(machine.predict(against_training), evidence)

    return learn


def mixture(histograms: NDArray, seed: int) -> Learner:
    """A naive Bayes mixture of colour histograms, with a component for each label.

    It is fitted without labels. They only decide afterwards which component goes by which name.
    """

    def learn(train: NDArray, known: Labelled, test: NDArray) -> Answers:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.mixture import GaussianMixture

        labels = len(known.labels)
        evidence = np.zeros((len(test), labels))
        if len(train) >= labels:
            fitted = GaussianMixture(labels, covariance_type="diag", reg_covar=1e-3, random_state=seed)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), threadpool_limits(1):
                component = fitted.fit_predict(histograms[train].astype(np.float64))
            overlap = np.eye(labels)[component].T @ known.balanced_weights()
            evidence[:, linear_sum_assignment(overlap, maximize=True)[1]] = fitted.predict_proba(histograms[test])
        return _uncalibrated(evidence.argmax(axis=1), evidence)

    return learn


def _uncalibrated(label: NDArray, evidence: NDArray) -> Answers:
    return Answers(label, evidence, np.full(len(label), np.nan))
