"""Whether an image is enough like those that a classifier learnt from to trust its mask.

Each class's colour is compared, not how much there is of it: a field with few positive nuclei is no stranger.
A field that is only brighter or dimmer is trusted if taking that difference away leaves its mask much as it was.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cytoquorum.analysis.pixels.overlap import dice

FARTHEST = 1.5  # standard deviations between a class's median colours in two images that are alike
FARTHEST_MATCHED = 1.0  # once the brightness is matched, when what is left is a difference of stain
WIDEST = 1.1  # times its painted spread, for a class that fills an image; a wider one has swallowed another
LEAST_DICE = 0.85  # between the masks before and after the brightness is matched
SMALLEST_SHARE = 0.02  # a rarer class may be only specks and rims, whose colour says little
_NOISE = 2.0  # on a scale of 0 to 255, so that a flat background is not held to its exact value


@dataclass(frozen=True)
class Look:
    """The colours of one class in one image."""

    value: int
    share: float
    median: list[float]
    covariance: list[list[float]]

    @property
    def spread(self) -> float:
        return float(np.sqrt(np.trace(self.covariance)))

    def distance(self, other: "Look") -> float:
        """To the class in another image. There it is narrow if only its brightest part is found, and that counts."""
        shift = np.subtract(other.median, self.median)
        own, others = (float(np.sqrt(shift @ np.linalg.solve(look.covariance, shift))) for look in (self, other))
        return max(own, 0.75 * others)


def looks_of(colours: np.ndarray, classes: np.ndarray, leeway: float = 1) -> list[Look]:
    """Of (pixels, channels) and their classes, the commonest class first. `leeway` widens their spread."""
    looks = []
    for value in np.flatnonzero(np.bincount(classes) >= 20):
        own = colours[classes == value]
        covariance = (np.cov(own.T) + np.eye(own.shape[1]) * _NOISE**2) * leeway**2
        looks.append(Look(int(value), len(own) / len(classes), np.median(own, axis=0).tolist(), covariance.tolist()))
    return sorted(looks, key=lambda look: -look.share)


def _paired(colours: np.ndarray, classes: np.ndarray, known: Sequence[Sequence[Look]]) -> list[tuple[Look, Look]]:
    """Each class's look, with that of the same class in the nearest of the known images."""
    return [
        (look, min(same, key=lambda other: other.distance(look)))
        for look in looks_of(colours, classes)
        if (same := [other for looks in known for other in looks if other.value == look.value])
    ]


def _common(pairs: list[tuple[Look, Look]]) -> list[tuple[Look, Look]]:
    return [(look, painted) for look, painted in pairs if look.share >= SMALLEST_SHARE]


def is_unlike(
    colours: np.ndarray,
    classes: np.ndarray,
    known: Sequence[Sequence[Look]],
    classify: Callable[[float, float], np.ndarray],
) -> bool:
    """Of a sample of an image's pixels. `classify(gain, offset)` gives their classes at another brightness."""
    pairs = _paired(colours, classes, known)
    common = _common(pairs)
    commonest = {looks[0].value for looks in known if looks}
    if common and commonest.isdisjoint(look.value for look, _ in common):
        return True  # as when a brighter background is all taken for objects
    swallows = len(common) == 1 and common[0][0].spread > WIDEST * common[0][1].spread
    if not swallows and all(painted.distance(look) <= FARTHEST for look, painted in common):
        return False

    here, there = np.mean([[look.median, painted.median] for look, painted in pairs], axis=2).T
    if not np.ptp(here):
        return True  # one level of brightness tells no contrast
    gain, offset = np.polyfit(here, there, 1, w=[look.share**0.5 for look, _ in pairs]).tolist()
    matched = classify(gain, offset)
    after = _common(_paired(colours * gain + offset, matched, known))
    return any(painted.distance(look) > FARTHEST_MATCHED for look, painted in after) or any(
        dice(classes, matched, look.value) < LEAST_DICE for look, _ in common + after
    )
