"""From a classifier's scores to probabilities, labels and confidence."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special


@dataclass(frozen=True)
class Calibration:
    """softmax(slope · scores + offsets): Platt's (1999) scaling, for any number of labels."""

    slope: NDArray[np.float64]  # one number
    offsets: NDArray[np.float64]
    rates: NDArray[np.float64]  # how common each label was

    def probabilities(self, scores: NDArray) -> NDArray[np.float64]:
        """For items like the agreed ones that the model learned from, rare labels being as rare."""
        return special.softmax(self.slope * scores + self.offsets + np.log(self.rates), axis=1)

    def balanced(self, scores: NDArray) -> NDArray[np.float64]:
        """As if all labels were equally common. Choosing by these gives the best balanced accuracy."""
        return special.softmax(self.slope * scores + self.offsets, axis=1)

    def decide(self, scores: NDArray) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Each item's label, and the lower of that label's two probabilities.

        So a rare label is found although it is rare, but is called sure only when it is also likely.
        """
        balanced = self.balanced(scores)
        label = balanced.argmax(axis=1)
        return label, np.minimum(balanced, self.probabilities(scores))[np.arange(len(label)), label]

    def is_sound(self, labels: int) -> bool:
        shapes = self.slope.shape, self.offsets.shape, self.rates.shape
        return shapes == ((), (labels,), (labels,)) and bool((self.rates > 0).all())


def calibrate(scores: NDArray, tallies: NDArray) -> tuple[Calibration, float]:
    """Fit to held-out scores and the votes on those items, both (items, labels). Also gives the mean log loss."""
    shares = tallies / tallies.sum(axis=1, keepdims=True)
    counts = shares.sum(axis=0)
    # One made-up item of each label, spread over the others, keeps a perfect split from claiming certainty.
    present = counts > 0
    doubt = (shares / (counts + 2)).sum(axis=1, keepdims=True)
    targets = shares * (1 - 2 * doubt) + 2 * doubt * present / present.sum()

    def loss(parameters: NDArray) -> tuple[float, NDArray]:
        logits = parameters[0] * scores + parameters[1:]
        logits -= logits.max(axis=1, keepdims=True)
        logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True))
        error = (np.exp(logits) - targets) / len(scores)
        return -(targets * logits).sum() / len(scores), np.append((error * scores).sum(), error.sum(axis=0))

    bounds = [(0.01, 100.0)] + [(-50.0, 50.0)] * len(counts)
    best = optimize.minimize(loss, np.append(1.0, np.zeros(len(counts))), jac=True, method="L-BFGS-B", bounds=bounds)
    rates = (counts + 0.5) / (counts + 0.5).sum()
    offsets = np.where(present, best.x[1:] - np.log(rates), -100.0)
    return Calibration(np.array(best.x[0]), offsets, rates), float(best.fun)
