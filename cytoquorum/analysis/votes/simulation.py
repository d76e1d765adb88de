"""Simulated observers, for the demo. No person cast these votes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class SimulatedObserver:
    """Sees an object's likeness through noise, and answers "yes" when what they see passes their threshold."""

    expert: bool
    noise: float  # in logits
    threshold: float  # in logits; a cautious observer's is high
    share_done: float

    def says_yes(self, likeness: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.bool_]:
        likeness = np.clip(likeness, 0.002, 0.998)
        return np.log(likeness / (1 - likeness)) + rng.logistic(0, self.noise, len(likeness)) > self.threshold


# Eleven, part-way through. As in the published study, the fifth and the seventh answer "no" whenever in doubt.
PANEL = [
    SimulatedObserver(True, 0.7, 0.0, 1.0),
    SimulatedObserver(True, 0.8, 0.3, 1.0),
    SimulatedObserver(True, 0.7, -0.1, 0.85),
    SimulatedObserver(False, 1.0, -0.6, 1.0),
    SimulatedObserver(True, 0.8, 2.2, 0.9),
    SimulatedObserver(False, 0.9, -0.3, 0.7),
    SimulatedObserver(False, 0.9, 2.4, 1.0),
    SimulatedObserver(False, 1.0, -0.5, 0.6),
    SimulatedObserver(False, 0.9, -0.2, 0.8),
    SimulatedObserver(False, 1.0, -0.3, 1.0),
    SimulatedObserver(False, 0.9, 0.1, 0.55),
]
