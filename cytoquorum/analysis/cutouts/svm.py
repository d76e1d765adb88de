"""An RBF support vector machine that learns from vote shares and tunes itself, kept as plain arrays."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from cytoquorum.analysis.cutouts.calibration import calibrate
from cytoquorum.analysis.cutouts.folds import inner_splits
from cytoquorum.analysis.cutouts.labelled import Labelled
from cytoquorum.analysis.kernels import Kernel, rbf

MOST_EXACT_ITEMS = 2500  # whose kernel can take 200 MB. Above this it is approximated, from landmarks.
ITEMS_PER_LANDMARK, MOST_LANDMARKS = 8, 1000
MANY_ITEMS = 5000  # may be look-alikes
TUNING_ITEMS = 1500
CALIBRATION_ITEMS = 5000
FURTHEST = 4  # standard deviations at which a feature is cut off, so that one wild value cannot swamp the rest


class Setting(NamedTuple):
    gamma: float
    cost: float
    focused: bool  # features count by their correlation with the votes, for when only a few of them matter
    landmarks: int = 0  # none for the exact kernel. The inner folds follow the whole set, whose scores they calibrate.


SETTINGS = (Setting(0.25, 1.5, False), Setting(0.25, 10, False), Setting(0.25, 4, True))


@dataclass(frozen=True)
class Machine:
    """One machine for each label against the rest, sharing their support vectors."""

    centre: NDArray[np.float32]
    spread: NDArray[np.float32]
    emphasis: NDArray[np.float32]  # of each feature, with γ folded in
    vectors: NDArray[np.float32]
    weights: NDArray[np.float32]  # (vectors, labels)
    bias: NDArray[np.float32]

    def scores(self, rows: NDArray) -> NDArray[np.float64]:
        """(items, labels); higher is likelier."""
        placed = _standardise(rows, self.centre, self.spread) * self.emphasis
        return (Kernel(self.vectors, 1.0).sums(self.weights.T, placed.T).T + self.bias).astype(np.float64)

    def is_sound(self, features: int, labels: int) -> bool:
        count = len(self.vectors)
        return (
            self.centre.shape == self.spread.shape == self.emphasis.shape == (features,)
            and (self.vectors.shape, self.weights.shape) == ((count, features), (count, labels))
            and self.bias.shape == (labels,)
            and bool((self.spread > 0).all())
        )


def fit_svm(rows: NDArray, labelled: Labelled, seed: int) -> tuple[Machine, NDArray[np.float64]]:
    """The machine with the setting that does best on the inner folds, and the scores that it gave there.

    In a large set only some items get such a score, and the others NaN.
    """
    some = labelled.sample(TUNING_ITEMS, seed)
    trials = {setting: _held_out(rows[some], labelled.take(some), setting, seed) for setting in SETTINGS}
    best = _best(trials, labelled.take(some))
    if len(some) < len(rows):
        trials = {setting: _held_out(rows, labelled, setting, seed) for setting in _for_more_items(best, len(rows))}
        best = _best(trials, labelled)
    return _fit(rows, labelled, best, seed), trials[best]


def _for_more_items(tuned: Setting, items: int) -> list[Setting]:
    """The settings to try on all items, when `tuned` was the best on a sample.

    New items deserve a closer fit. Look-alikes do not, and at the same cost would be learned by heart. The inner
    folds tell which a large set has.
    """
    growth = items / TUNING_ITEMS
    powers = (0.5, 1) if items > MANY_ITEMS else (0.5,)
    landmarks = min(items // ITEMS_PER_LANDMARK, MOST_LANDMARKS) if items > MOST_EXACT_ITEMS else 0
    return [tuned._replace(cost=tuned.cost / growth**power, landmarks=landmarks) for power in powers]


def _best(trials: dict[Setting, NDArray[np.float64]], labelled: Labelled) -> Setting:
    """The setting whose held-out scores fit the votes best, once calibrated."""

    def log_loss(setting: Setting) -> float:
        scored = np.isfinite(trials[setting][:, 0])
        return calibrate(trials[setting][scored], labelled.tallies[scored])[1]

    return min(trials, key=log_loss)


def _held_out(rows: NDArray, labelled: Labelled, setting: Setting, seed: int) -> NDArray[np.float64]:
    scores = np.full(labelled.tallies.shape, np.nan)
    for train, test in inner_splits(labelled, seed):
        scores[test] = _fit(rows[train], labelled.take(train), setting, seed).scores(rows[test])
        scored = labelled.take(np.isfinite(scores[:, 0]))
        if len(scored) >= CALIBRATION_ITEMS and scored.counts.min() >= 100:
            break
    return scores


def _standardise(rows: NDArray, centre: NDArray, spread: NDArray) -> NDArray[np.float32]:
    return np.clip((rows - centre) / spread, -FURTHEST, FURTHEST)


def _fit(rows: NDArray, labelled: Labelled, setting: Setting, seed: int) -> Machine:
    weights = labelled.balanced_weights()
    centre = rows.mean(axis=0, dtype=np.float64).astype(np.float32)
    spread = rows.std(axis=0) + np.float32(1e-4)
    placed = _standardise(rows, centre, spread)
    emphasis = np.ones(rows.shape[1], np.float32)
    if setting.focused:
        label_means = weights.T.astype(np.float32) @ placed / np.maximum(weights.sum(axis=0), 1)[:, None]
        emphasis = (label_means.var(axis=0) + 1e-6).astype(np.float32) ** 0.75
    emphasis *= np.sqrt(setting.gamma) / np.linalg.norm(emphasis)
    placed *= emphasis

    # With two labels the second machine would be the mirror image of the first.
    two = weights.shape[1] == 2
    for_label = weights[:, :1] if two else weights
    against = np.maximum(weights.sum(axis=1, keepdims=True) - for_label, 0)
    if not setting.landmarks:
        vectors, coefficients, bias = _exact(placed, for_label, against, setting.cost)
    else:
        vectors = placed[labelled.sample(setting.landmarks, seed)]
        coefficients, bias = _approximate(placed, vectors, for_label, against, setting.cost)
    if two:
        coefficients, bias = np.hstack([coefficients, -coefficients]), np.hstack([bias, -bias])
    return Machine(centre, spread, emphasis, vectors, coefficients.astype(np.float32), bias.astype(np.float32))


def _exact(placed: NDArray, for_label: NDArray, against: NDArray, cost: float) -> tuple[NDArray, NDArray, NDArray]:
    """A disputed item enters on both sides, each time weighted by the votes for that side."""
    from sklearn import config_context
    from sklearn.svm import SVC

    kernel = rbf(placed, placed, 1.0)
    coefficients, bias = np.zeros(for_label.shape), np.zeros(for_label.shape[1])
    for label in range(len(bias)):
        yes, no = np.flatnonzero(for_label[:, label] > 1e-9), np.flatnonzero(against[:, label] > 1e-9)
        if not len(yes) or not len(no):
            bias[label] = 1 if len(yes) else -1
            continue
        both = np.concatenate([yes, no])
        side = np.arange(len(both)) < len(yes)
        weight = np.concatenate([for_label[yes, label], against[no, label]])
        with config_context(assume_finite=True, skip_parameter_validation=True):
            fitted = SVC(C=cost, kernel="precomputed", tol=0.01).fit(_between(kernel, both), side, weight)
        np.add.at(coefficients[:, label], both[fitted.support_], fitted.dual_coef_[0])
        bias[label] = fitted.intercept_[0]
    used = coefficients.any(axis=1)
    return placed[used], coefficients[used], bias


def _between(kernel: NDArray, items: NDArray) -> NDArray[np.float64]:
    """The kernel of these items, in the precision that SVC needs. Row by row, to make no second copy."""
    part = np.empty((len(items), len(items)))
    for place, item in enumerate(items):
        part[place] = kernel[item].take(items)
    return part


def _approximate(
    placed: NDArray, landmarks: NDArray, for_label: NDArray, against: NDArray, cost: float
) -> tuple[NDArray, NDArray]:
    """A linear SVM with the squared hinge loss, for all labels at once.

    The pixels' `linear_svm` minimises the same loss by Newton's method, which takes 40 times as long at a thousand
    coordinates. This solver would do for their few dozen, but loading it would slow `segment` by a third of a second.
    """
    columns, whiten = Kernel(landmarks, 1.0).nystrom(placed.T, smallest=1e-3)
    mapped = columns.T
    # Centred and scaled directions let the solver finish in a few dozen steps.
    middle = mapped.mean(axis=0)
    mapped -= middle
    scale = 1 / np.sqrt(np.einsum("ij,ij->j", mapped, mapped)[:, None] + 1 / cost)
    shape = (mapped.shape[1] + 1, for_label.shape[1])
    bias_scale = 1 / np.sqrt(len(mapped))

    def loss(flat: NDArray) -> tuple[float, NDArray]:
        plane, bias = flat.reshape(shape)[:-1] * scale, flat.reshape(shape)[-1] * bias_scale
        scores = mapped @ plane.astype(np.float32) + bias
        too_low, too_high = np.maximum(1 - scores, 0), np.maximum(1 + scores, 0)
        pull = against * too_high - for_label * too_low
        value = (for_label * too_low**2).sum() + (against * too_high**2).sum() + (plane**2).sum() / cost
        slopes = [(mapped.T @ pull.astype(np.float32) + plane / cost) * scale, pull.sum(axis=0) * bias_scale]
        return value / 2, np.vstack(slopes).ravel()

    options = {"maxiter": 100, "ftol": 1e-5}
    best = optimize.minimize(loss, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options=options).x
    plane = best.reshape(shape)[:-1] * scale
    return whiten @ plane, best.reshape(shape)[-1] * bias_scale - middle @ plane
