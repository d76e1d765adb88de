"""Telling when a cutout is unlike anything that a model was trained on."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cytoquorum.analysis.cutouts.labelled import Labelled
from cytoquorum.analysis.kernels import squared_distances

EXAMPLES = 2000
NEIGHBOURS = 3
FURTHEST = 8  # standard deviations; one odd feature alone does not make a stranger


@dataclass(frozen=True)
class Familiar:
    """Training cutouts, and how far from its nearest ones a new cutout may lie."""

    centre: NDArray[np.float32]
    spread: NDArray[np.float32]
    examples: NDArray[np.float32]  # standardised
    limit: NDArray[np.float64]  # one number

    def unlike(self, rows: NDArray) -> NDArray[np.bool_]:
        placed = np.clip((rows - self.centre) / self.spread, -FURTHEST, FURTHEST)
        blocks = (placed[start : start + 1000] for start in range(0, len(rows), 1000))
        return np.concatenate([_nearest(squared_distances(block, self.examples)) for block in blocks]) > self.limit

    def is_sound(self, features: int) -> bool:
        shapes = self.centre.shape, self.spread.shape, self.examples.shape[1:], self.limit.shape
        fitting = shapes == ((features,), (features,), (features,), ())
        return fitting and len(self.examples) >= NEIGHBOURS and bool((self.spread > 0).all())


def learn_familiar(rows: NDArray, labelled: Labelled, seed: int = 0) -> Familiar:
    """Set the limit so that about 1 in 50 cutouts from a new group of the same kind is refused."""
    some = labelled.sample(EXAMPLES, seed)
    rows, groups = rows[some], labelled.groups[some]
    centre, spread = rows.mean(axis=0), rows.std(axis=0) + np.float32(1e-3)
    examples = np.clip((rows - centre) / spread, -FURTHEST, FURTHEST)
    distances = squared_distances(examples, examples)
    together = groups[:, None] == groups
    has_others = (~together).sum(axis=1, keepdims=True) >= NEIGHBOURS
    distances[np.where(has_others, together, np.eye(len(rows), dtype=bool))] = np.inf
    # A small sample understates its own spread, so new cutouts lie further out than its members do.
    margin = 1.02 + 5 / len(rows)
    return Familiar(centre, spread, examples, np.array(float(np.quantile(_nearest(distances), 0.98)) * margin))


def _nearest(squared: NDArray) -> NDArray:
    return np.sqrt(np.partition(squared, NEIGHBOURS - 1, axis=1)[:, :NEIGHBOURS]).mean(axis=1)
