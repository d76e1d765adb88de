"""Join touching fragments that are parts of one nucleus, by a logistic score of their shapes and their seam."""

from collections.abc import Callable

import numpy as np

from cytoquorum.analysis.imaging.fragments import (
    AREA,
    AT_EDGE,
    GRAIN,
    LENGTH,
    LIGHT,
    NUCLEUS_AREA,
    SEAM_LIGHT,
    VALLEY,
    XX,
    XY,
    YY,
    Fragments,
    X,
    Y,
)

# Log odds that two fragments belong together, for each unit of `_evidence`.
# `python -m benchmarks.fit_joining` fits them.
WEIGHTS = {
    "joint size": -1.52,
    "smaller size": 0.13,
    "enclosure": 0.93,
    "joint misfit": -1.58,
    "own misfit": 4.02,
    "joint elongation": -1.31,
    "valley": -2.54,
    "seam brightness": -1.2,
    "brightness gap": -0.99,
    "at the edge": 0.1,
    "own grain": 0.45,
    "field's grain": 1.34,
    "constant": 4.95,
}

# (evidence (pairs, weights), pairs (pairs, 2), the current owner of each fragment) -> a score, positive to join.
Judge = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def by_weights(splitting: float = 0.0, weights: dict[str, float] = WEIGHTS) -> Judge:
    """A higher `splitting` asks for more evidence before two fragments are joined."""
    return lambda evidence, pairs, owners: evidence @ np.array(list(weights.values())) - splitting


def join(fragments: Fragments, judge: Judge) -> tuple[np.ndarray, np.ndarray]:
    """The label that each fragment ends under, and the sums of each label. A label that was absorbed has zeros."""
    sums, pairs, seams = fragments.sums.copy(), fragments.pairs, fragments.seams
    count = len(sums)
    owners = np.arange(count)
    while (apart := pairs[:, 0] != pairs[:, 1]).any():
        keys, same = np.unique(np.sort(pairs[apart]) @ np.array([count, 1]), return_inverse=True)
        pairs = np.stack(np.divmod(keys, count), axis=1)
        seams = np.stack([np.bincount(same, column) for column in seams[apart].T], axis=1)
        scores = judge(_evidence(sums[pairs[:, 0]], sums[pairs[:, 1]], seams, fragments.graininess), pairs, owners)
        # Pairs that are each other's best match join in one round, and the rest are judged again beside the result.
        ranks = scores.argsort().argsort()[:, None].repeat(2, axis=1)
        best = np.full(count, -1)
        np.maximum.at(best, pairs, ranks)
        kept, absorbed = pairs[(scores > 0) & (best[pairs] == ranks).all(axis=1)].T
        if not kept.size:
            break
        sums[kept] += sums[absorbed]
        sums[absorbed] = 0
        renamed = np.arange(count)
        renamed[absorbed] = kept
        owners, pairs = renamed[owners], renamed[pairs]
    return owners, sums


def ellipse(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each region's misfit to the ellipse with its moments (0 for an ellipse), and that ellipse's length over width."""
    mean = sums / sums[:, [AREA]]
    xx = mean[:, XX] - mean[:, X] ** 2 + 1 / 12  # A pixel is a square, not a point.
    yy = mean[:, YY] - mean[:, Y] ** 2 + 1 / 12
    xy = mean[:, XY] - mean[:, X] * mean[:, Y]
    spread = np.sqrt(xx * yy - xy**2)
    misfit = (1 - sums[:, AREA] / (4 * np.pi * spread)).clip(0)
    return misfit, np.exp(np.arccosh(((xx + yy) / 2 / spread).clip(1)))


def _evidence(one: np.ndarray, other: np.ndarray, seams: np.ndarray, graininess: float) -> np.ndarray:
    both = one + other
    smaller = np.minimum(one[:, AREA], other[:, AREA])
    lights = one[:, LIGHT] / one[:, AREA], other[:, LIGHT] / other[:, AREA]
    misfit, elongation = ellipse(both)
    own_misfit = sum(np.sqrt(ellipse(part)[0] + 0.003) * part[:, AREA] for part in (one, other)) / both[:, AREA]
    evidence = {
        "joint size": np.log(both[:, AREA] / NUCLEUS_AREA).clip(-0.5, 1.2),
        "smaller size": np.log(smaller / NUCLEUS_AREA).clip(-4, 0),
        "enclosure": (seams[:, LENGTH] / np.sqrt(smaller) - 2).clip(0, 3),
        "joint misfit": np.sqrt(misfit + 0.003),
        "own misfit": own_misfit,
        "joint elongation": np.log((elongation + 1 / elongation) / 2),
        "valley": np.arcsinh(100 * seams[:, VALLEY] / seams[:, LENGTH]),
        "seam brightness": np.log(seams[:, SEAM_LIGHT] / seams[:, LENGTH] / np.minimum(*lights)),
        "brightness gap": np.abs(np.log(lights[0] / lights[1])),
        "at the edge": both[:, AT_EDGE] > 0,
        "own grain": np.log(both[:, GRAIN] / both[:, AREA] + 0.0003),
        "field's grain": np.full(len(both), graininess),
        "constant": np.ones(len(both)),
    }
    return np.stack([evidence[name] for name in WEIGHTS], axis=1)
