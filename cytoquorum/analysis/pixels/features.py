"""What a classifier knows about a pixel: the thesis's thirteen features, and smoothing and texture at several scales.

Every filter reaches a fixed distance, and a tile is read with that much margin. So a pixel's features are
exactly the same whichever tile it falls in.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.pixels.tiles import Box, middle, window

FEATURE_SETS = ("colour", "thirteen", "multiscale", "all")

# Optical densities in R, G and B of haematoxylin and DAB (Ruifrok and Johnston, 2001), and what neither explains.
_HAEMATOXYLIN, _DAB = (0.650, 0.704, 0.286), (0.268, 0.570, 0.776)
_UNMIX = np.linalg.inv(np.array([_HAEMATOXYLIN, _DAB, np.cross(_HAEMATOXYLIN, _DAB)])).astype(np.float32)


def _blur(planes: np.ndarray, step: int) -> np.ndarray:
    """Weights of 1, 2, 1 at `step` pixels apart, both ways. The result is `step` smaller on every side."""
    for _ in range(2):
        pairs = planes[..., step:, :] + planes[..., :-step, :]
        planes = (pairs[..., step:, :] + pairs[..., :-step, :]).swapaxes(-1, -2)
    planes *= 1 / 16
    return planes


class Patch:
    """Part of an image, (channels, height, width) on a scale of 0 to 255, with the steps that features share."""

    def __init__(self, planes: np.ndarray) -> None:
        self.planes = planes
        self._levels = [planes]

    @cached_property
    def intensity(self) -> np.ndarray:
        return self.planes.mean(axis=0)

    def smooth(self, level: int) -> np.ndarray:
        """Levels 1 to 5 are close to Gaussians of σ = 0.7, 1.6, 3.2, 6.5 and 13, and each costs the same."""
        while len(self._levels) <= level:
            self._levels.append(_blur(self._levels[-1], 2 ** (len(self._levels) - 1)))
        return self._levels[level]

    def band(self, channel: int, fine: int, coarse: int) -> np.ndarray:
        """How much brighter a pixel is than its surroundings."""
        surroundings = self.smooth(coarse)[channel]
        return middle(self.smooth(fine)[channel], surroundings.shape) - surroundings

    def share(self, channel: int) -> np.ndarray:
        """Chromaticity. Black has an equal share of every channel."""
        plane, total = self.planes[channel], self.intensity * len(self.planes)
        return 255 * np.divide(plane, total, out=np.full_like(plane, 1 / len(self.planes)), where=total > 0)

    def stain(self, which: int) -> np.ndarray:
        """Colour deconvolution. An optical density of 1 is 255."""
        density = -np.log10(np.maximum(self.planes, 1) / 255)
        return 255 * (density * _UNMIX[:, which, None, None]).sum(axis=0)

    def gradient(self) -> np.ndarray:
        """The slope of a quadratic fitted by least squares to the 5 × 5 intensities around a pixel."""

        def slope(plane: np.ndarray) -> np.ndarray:
            rise = 2 * (plane[4:] - plane[:-4]) + plane[3:-1] - plane[1:-3]
            return (rise[:, :-4] + rise[:, 1:-3] + rise[:, 2:-2] + rise[:, 3:-1] + rise[:, 4:]) / 50

        return np.sqrt(slope(self.intensity) ** 2 + slope(self.intensity.T).T ** 2)

    def edges(self) -> np.ndarray:
        plane = self.smooth(2).mean(axis=0)
        return np.sqrt((plane[2:, 1:-1] - plane[:-2, 1:-1]) ** 2 + (plane[1:-1, 2:] - plane[1:-1, :-2]) ** 2)

    def roughness(self) -> np.ndarray:
        smooth = self.smooth(1).mean(axis=0)
        grain = np.abs(middle(self.intensity, smooth.shape) - smooth)
        return _blur(_blur(_blur(grain, 1), 2), 4)


@dataclass(frozen=True)
class Feature:
    compute: Callable[..., np.ndarray]  # of a Patch and `arguments`; the result is `reach` smaller on every side
    arguments: tuple[int, ...] = ()
    reach: int = 0
    family: str = ""  # names a feature that every channel has; the channel is then the first argument
    weight: float = 1.0  # in the fast SVM


@cache
def catalogue(channels: int) -> dict[str, dict[str, Feature]]:
    """Each of FEATURE_SETS for images with that many channels, which are named R, G, B or else C1, C2, …"""
    names = list(enumerate("RGB" if channels == 3 else [f"C{number + 1}" for number in range(channels)]))
    colour = {name: Feature(lambda patch, c: patch.planes[c], (c,), family="colour") for c, name in names}

    thirteen = dict(colour)
    if channels > 1:
        thirteen["intensity"] = Feature(lambda patch: patch.intensity)
        thirteen |= {f"{name}_share": Feature(Patch.share, (c,)) for c, name in names}
    for (a, first), (b, second) in itertools.combinations(names, 2) if channels <= 4 else itertools.pairwise(names):
        thirteen[f"{first}-{second}"] = Feature(lambda patch, a, b: patch.planes[a] - patch.planes[b], (a, b))
    if channels == 3:
        thirteen |= {"DAB": Feature(Patch.stain, (1,)), "haematoxylin": Feature(Patch.stain, (0,))}
    thirteen["gradient"] = Feature(Patch.gradient, reach=2)

    multiscale = dict(colour)
    for c, name in names:
        multiscale[f"{name}_smooth"] = Feature(lambda patch, c: patch.smooth(1)[c], (c,), 1, "smooth")
        multiscale[f"{name}_smoother"] = Feature(lambda patch, c: patch.smooth(2)[c], (c,), 3, "smoother")
        multiscale[f"{name}_detail"] = Feature(Patch.band, (c, 1, 3), 7, "detail")
        multiscale[f"{name}_context"] = Feature(Patch.band, (c, 3, 5), 31, "context", weight=0.5)
    multiscale["edges"] = Feature(Patch.edges, reach=4, weight=2)
    multiscale["roughness"] = Feature(Patch.roughness, reach=8, weight=2)
    return {"colour": colour, "thirteen": thirteen, "multiscale": multiscale, "all": thirteen | multiscale}


def feature_names(wanted: Sequence[str], channels: int) -> tuple[str, ...]:
    """Spell out a list of features and sets of features, typed in any letter case."""
    sets = catalogue(channels)
    known = {name.lower(): [name] for name in sets["all"]} | {name: list(members) for name, members in sets.items()}
    known["color"] = known["rgb"] = known["colour"]
    for name in wanted:
        if name.lower() not in known:
            raise InputError(
                f"There is no feature “{name}” for an image with {channels} channel(s). "
                f"Choose among the sets {', '.join(FEATURE_SETS)}, or the features {', '.join(sets['all'])}."
            )
    return tuple(dict.fromkeys(feature for name in wanted for feature in known[name.lower()]))


@dataclass(frozen=True)
class Recipe:
    """Everything that decides a pixel's features."""

    names: tuple[str, ...]
    channels: int
    scale: float = 1.0  # brings stored values to 0..255
    median: int = 0  # the side of a median filter applied first
    neighbours: bool = False  # each feature comes nine times: at the pixel and at its 8 neighbours

    @property
    def width(self) -> int:
        """How many values describe a pixel."""
        return len(self.names) * (9 if self.neighbours else 1)

    @property
    def reach(self) -> int:
        """How far from a pixel its features look. At 0 they depend on its colour alone."""
        features = catalogue(self.channels)["all"]
        return max(features[name].reach for name in self.names) + self.median // 2 + self.neighbours

    def compute(self, image: np.ndarray, box: Box) -> np.ndarray:
        """The features of a box of a (height, width, channels) image, as float32 (features, height, width)."""
        height, width = box[0].stop - box[0].start, box[1].stop - box[1].start
        planes = window(image, box, self.reach).astype(np.float32, order="C")
        if image.dtype.kind == "f":
            np.nan_to_num(planes, copy=False, posinf=0, neginf=0)
        planes *= self.scale
        if self.median:
            from scipy.ndimage import median_filter

            planes = median_filter(planes, size=self.median, axes=(1, 2))

        patch, features = Patch(planes), catalogue(self.channels)["all"]
        values = [features[name].compute(patch, *features[name].arguments) for name in self.names]
        if not self.neighbours:
            return np.stack([middle(plane, (height, width)) for plane in values])
        around = [middle(plane, (height + 2, width + 2)) for plane in values]
        return np.stack([plane[y : y + height, x : x + width] for plane in around for y in range(3) for x in range(3)])
