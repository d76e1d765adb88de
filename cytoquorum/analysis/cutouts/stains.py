"""How much of each stain a cutout has, where it lies, and which stains lie together."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from cytoquorum.analysis.cutouts.geometry import RADIUS, blur, mean_in
from cytoquorum.analysis.cutouts.shape import Measures

ZONES = {
    "at the centre": RADIUS < 6,
    "near the centre": (RADIUS >= 6) & (RADIUS < 13),
    "midway out": (RADIUS >= 13) & (RADIUS < 24),
    "far from the centre": (RADIUS >= 24) & (RADIUS < 46),
}
MIDDLE = RADIUS < 24
HISTOGRAM_BINS = 8


def stain_measures(stains: NDArray, channels: Sequence[str], regions: Mapping[str, NDArray[np.bool_]]) -> Measures:
    """`stains` is (channels, SIDE, SIDE), higher where there is more stain."""
    own, halo = regions["the object"], regions["its halo"]
    smooth = blur(stains, 1.0)
    background = np.quantile(smooth.reshape(len(stains), -1), 0.25, axis=1)
    above = smooth - background[:, None, None].astype(np.float32)
    inside, around = mean_in(above, own), mean_in(above, halo)
    peak = above[:, MIDDLE].max(axis=1)
    level = mean_in(smooth, own)
    measures = {
        "background level": background,
        "level in the object": level,
        "object above background": inside,
        "halo above background": around,
        "peak above background": peak,
        "share of the object's colour": level / (level.sum() + 0.01),
        "share of the object's contrast": inside / (np.abs(inside).sum() + 0.01),
        "share of the halo's contrast": around / (np.abs(around).sum() + 0.05),
        "unevenness in the object": np.sqrt(mean_in((above - inside[:, None, None]) ** 2, own)),
        "graininess in the object": mean_in(np.abs(stains - smooth), own),
        "stained share of the middle": mean_in(np.clip(above / (peak[:, None, None] + 0.01), 0, 1), MIDDLE),
    } | {f"above background {zone}": mean_in(above, region) for zone, region in ZONES.items()}
    for name, values in measures.items():
        for channel, value in zip(channels, values, strict=True):
            yield f"{channel}: {name}", value

    for place, region in {"in the object": own, "in and around the object": own | halo}.items():
        centred = smooth[:, region] - mean_in(smooth, region)[:, None]
        covariance = centred @ centred.T / max(region.sum(), 1)
        spread = np.sqrt(np.diag(covariance) + 1e-4)
        for a, b in combinations(range(len(channels)), 2):
            yield f"{channels[a]} and {channels[b]}: co-location {place}", covariance[a, b] / (spread[a] * spread[b])
    for a, b in combinations(range(len(channels)), 2):
        yield f"{channels[a]} minus {channels[b]} in the object", inside[a] - inside[b]


def histogram_measures(stains: NDArray, channels: Sequence[str]) -> Measures:
    """The colour histogram of the middle of the cutout, as the share of its pixels above each of several levels."""
    levels = np.arange(1, HISTOGRAM_BINS + 1, dtype=np.float32) / (HISTOGRAM_BINS + 1)
    shares = (stains[:, None, MIDDLE] > levels[:, None]).mean(axis=2)
    for channel, row in zip(channels, shares, strict=True):
        for step, share in enumerate(row, 1):
            yield f"{channel}: share of the middle above level {step}", share
