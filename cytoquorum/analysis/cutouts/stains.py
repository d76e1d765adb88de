"""How much of each stain a cutout has, where it lies, and which stains lie together."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from cytoquorum.analysis.cutouts.geometry import RADIUS, blur, flat, mean_in, quantile
from cytoquorum.analysis.cutouts.shape import Measures

ZONES = {
    "at the centre": RADIUS < 6,
    "near the centre": (RADIUS >= 6) & (RADIUS < 13),
    "midway out": (RADIUS >= 13) & (RADIUS < 24),
    "far from the centre": (RADIUS >= 24) & (RADIUS < 46),
}
MIDDLE = np.flatnonzero(RADIUS < 24)
HISTOGRAM_BINS = 8


def stain_measures(stains: NDArray, channels: Sequence[str], regions: Mapping[str, NDArray[np.bool_]]) -> Measures:
    """`stains` is (cutouts, channels, SIDE, SIDE), higher where there is more stain."""
    own, halo = regions["the object"], regions["its halo"]
    smooth = blur(stains, 1.0)
    background = quantile(flat(smooth), 0.25)
    above = smooth - background[..., None, None]
    inside, around, overall = mean_in(above, own, halo, own | halo)
    middle = flat(above).take(MIDDLE, axis=2)
    peak, level = middle.max(axis=2), inside + background
    covariance = _covariance(above, inside, own)
    measures = {
        "background level": background,
        "level in the object": level,
        "object above background": inside,
        "halo above background": around,
        "peak above background": peak,
        "share of the object's colour": level / (level.sum(axis=1, keepdims=True) + 0.01),
        "share of the object's contrast": inside / (np.abs(inside).sum(axis=1, keepdims=True) + 0.01),
        "share of the halo's contrast": around / (np.abs(around).sum(axis=1, keepdims=True) + 0.05),
        "unevenness in the object": np.sqrt(np.linalg.diagonal(covariance)),
        "graininess in the object": mean_in(np.abs(stains - smooth), own)[0],
        "stained share of the middle": np.clip(middle / (peak[..., None] + 0.01), 0, 1).mean(axis=2),
    }
    for zone, values in zip(ZONES, mean_in(above, *ZONES.values()), strict=True):
        measures[f"above background {zone}"] = values
    for name, values in measures.items():
        for channel, value in zip(channels, values.T, strict=True):
            yield f"{channel}: {name}", value

    covariances = {"in the object": covariance, "in and around the object": _covariance(above, overall, own | halo)}
    for place, covariance in covariances.items():
        spread = np.sqrt(np.linalg.diagonal(covariance) + 1e-4)
        correlation = covariance / (spread[:, :, None] * spread[:, None])
        for a, b in combinations(range(len(channels)), 2):
            yield f"{channels[a]} and {channels[b]}: co-location {place}", correlation[:, a, b]
    for a, b in combinations(range(len(channels)), 2):
        yield f"{channels[a]} minus {channels[b]} in the object", inside[:, a] - inside[:, b]


def _covariance(stains: NDArray, means: NDArray, region: NDArray[np.bool_]) -> NDArray:
    """(cutouts, channels, channels), within a region that is not empty."""
    weights = flat(region).astype(np.float32)[:, None]
    centred = flat(stains) - means[..., None]
    return (centred * weights) @ centred.mT / weights.sum(axis=2, keepdims=True)


def histogram_measures(stains: NDArray, channels: Sequence[str]) -> Measures:
    """The colour histogram of the middle of the cutout, as the share of its pixels above each of several levels."""
    levels = np.arange(1, HISTOGRAM_BINS + 1, dtype=np.float32) / (HISTOGRAM_BINS + 1)
    above = flat(stains).take(MIDDLE, axis=2)[:, :, None] > levels[:, None]
    shares = above.sum(axis=3, dtype=np.uint16) / len(MIDDLE)
    for place, channel in enumerate(channels):
        for step, share in enumerate(shares[:, place].T, 1):
            yield f"{channel}: share of the middle above level {step}", share
