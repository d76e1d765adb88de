"""Join touching fragments that are parts of one nucleus, by a logistic score of their shapes and their seam."""

from collections.abc import Callable

import numpy as np

from cytoquorum.analysis.imaging.fragments import (
    AREA,
    DEPTH,
    GRAIN,
    LENGTH,
    LIGHT,
    NUCLEUS_AREA,
    SEAM_DEPTH,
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
    "joint size": -0.94,
    "enclosure": 1.67,
    "joint elongation": -1.01,
    "seam depth": 2.39,
    "valley": -3.06,
    "seam brightness": -3.7,
    "brightness gap": -2.55,
    "pallor": 1.64,
    "own grain": 0.58,
    "field's grain": 0.66,
    "constant": 9.13,
}

# (evidence (pairs, weights), pairs (pairs, 2), the current owner of each fragment) -> a score, positive to join.
Judge = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def by_weights(splitting: float, weights: dict[str, float]) -> Judge:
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
        scores = judge(_evidence(sums[pairs[:, 0]], sums[pairs[:, 1]], seams, fragments), pairs, owners)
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


def elongation(sums: np.ndarray) -> np.ndarray:
    """The length over the width of the ellipse with each region's moments."""
    mean = sums / sums[:, [AREA]]
    xx = mean[:, XX] - mean[:, X] ** 2 + 1 / 12  # A pixel is a square, not a point.
    yy = mean[:, YY] - mean[:, Y] ** 2 + 1 / 12
    xy = mean[:, XY] - mean[:, X] * mean[:, Y]
    return np.exp(np.arccosh(((xx + yy) / 2 / np.sqrt(xx * yy - xy**2)).clip(1)))


def _evidence(one: np.ndarray, other: np.ndarray, seams: np.ndarray, field: Fragments) -> np.ndarray:
    both = one + other
    stretch = elongation(both)
    means, seam = np.stack([one / one[:, [AREA]], other / other[:, [AREA]]]), seams / seams[:, [LENGTH]]
    evidence = {
        "joint size": np.log(both[:, AREA] / NUCLEUS_AREA).clip(-0.5, 1.2),
        "enclosure": (seams[:, LENGTH] / np.sqrt(np.minimum(one[:, AREA], other[:, AREA])) - 2).clip(0, 3),
        "joint elongation": np.log((stretch + 1 / stretch) / 2),
        # Two nuclei meet at a neck, close to the outline. A line through one nucleus lies deep within it.
        "seam depth": np.log(seam[:, SEAM_DEPTH] / means[..., DEPTH].min(axis=0)),
        "valley": np.arcsinh(100 * seam[:, VALLEY]),
        "seam brightness": seam[:, SEAM_LIGHT].clip(0, 1.5),
        "brightness gap": np.ptp(np.log(means[..., LIGHT]), axis=0),
        # In a section, a pale nucleus is one with open chromatin: large, and crossed by lines of its own.
        "pallor": -np.log(both[:, LIGHT] / both[:, AREA]) * field.brightfield,
        "own grain": np.log(both[:, GRAIN] / both[:, AREA] + 0.0003),
        "field's grain": np.full(len(both), field.graininess),
        "constant": np.ones(len(both)),
    }
    return np.stack([evidence[name] for name in WEIGHTS], axis=1)
