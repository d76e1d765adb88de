"""Find the nuclei on a field, as candidates for observers to judge. It errs towards finding too many."""

import math
from dataclasses import dataclass

import numpy as np

from cytoquorum.analysis.imaging import fragments as parts
from cytoquorum.analysis.imaging.image import Image
from cytoquorum.analysis.imaging.joining import WEIGHTS, by_weights, elongation, join
from cytoquorum.analysis.imaging.objects import FieldObject
from cytoquorum.analysis.imaging.scale import estimate_diameter, nuclear_signal, searched_channel
from cytoquorum.analysis.imaging.settings import DEFAULTS, Settings

OUTLINE_CORNERS = 20
# Tuned as those in `fragments` were. Areas are multiples of a typical nucleus's, and brightness a share of one's.
SMALLEST, LARGEST = 0.06, 25
SLIVER = 0.4  # of SMALLEST, for what the field's edge cuts through
DIM, LEAST_CONTRAST = 0.5, 0.01
# An object's brightness times its width must be OVER_FIBRES times the tissue's own detail, within these bounds.
OVER_FIBRES, LEAST_VISIBLE, PLAINLY_VISIBLE = 12, 0.06, 0.4
RIPPLE, RIPPLE_OF_GLOW, RIPPLE_OF_TEXTURE = 0.25, 0.35, 25
# Coarse chromatin has dark lines of its own, so it takes this much more evidence to part two nuclei, in log odds.
DOUBT, DOUBT_IN_BRIGHT_FIELD = 1.1, 0.4
NARROWER_IN_BRIGHT_FIELD = 0.93  # Darkly stained nuclei look wider than they are, and small ones would be lost.
ENOUGH_OBJECTS, TOO_WIDE = 30, 1.1  # for a second search: how many were found, and their width over the expected


@dataclass(frozen=True)
class Found:
    objects: list[FieldObject]  # from top to bottom
    diameter: float  # of a typical nucleus, in pixels: as given, or as estimated
    channel: int | None = None  # the one that was searched; None in bright field


def find_objects(image: Image, settings: Settings = DEFAULTS) -> Found:
    settings = settings.in_pixels(image)
    channel = searched_channel(image, settings.channel, settings.brightfield)
    signal = nuclear_signal(image, channel)
    brightfield = channel is None

    def search(diameter: float) -> Found:
        fragments = parts.break_up(signal, diameter, settings.sensitivity, brightfield)
        return Found(select(fragments, signal.shape, settings), diameter, channel)

    if settings.diameter:
        return search(settings.diameter)
    found = search(estimate_diameter(signal, brightfield) * (NARROWER_IN_BRIGHT_FIELD if brightfield else 1))
    # Long nuclei in a row look as small as they are narrow. Their parts then come out larger than was expected.
    for _ in range(2):
        widths = [one.diameter or 0 for one in found.objects]
        if len(widths) < ENOUGH_OBJECTS or (excess := float(np.median(widths)) / found.diameter) < TOO_WIDE:
            break
        found = search(found.diameter * excess**2)  # Squared, since the parts were still cut to the expected size.
    return found


def split_mask(mask: np.ndarray, settings: Settings = DEFAULTS) -> Found:
    """The objects in a mask of booleans, with touching ones split and specks dropped. Sizes are pixels."""
    signal = mask.astype(np.float32)
    diameter = settings.diameter or estimate_diameter(signal)
    fragments = parts.break_up(signal, diameter)
    return Found(select(fragments, signal.shape, settings), diameter)


def select(
    fragments: parts.Fragments, shape: tuple[int, ...], settings: Settings, weights: dict[str, float] = WEIGHTS
) -> list[FieldObject]:
    """Join the fragments, and describe what has a nucleus's size and shape in the pixels of a field of `shape`."""
    doubt = (DOUBT_IN_BRIGHT_FIELD if fragments.brightfield else DOUBT) * fragments.graininess
    owners, sums = join(fragments, by_weights(settings.splitting - doubt, weights))
    numbers = np.flatnonzero(sums[:, parts.AREA])
    sums = sums[numbers]
    zoom = np.array(shape[::-1]) / fragments.labels.shape[::-1]
    areas, at_edge = sums[:, parts.AREA] * zoom.prod(), sums[:, parts.AT_EDGE] > 0

    typical = parts.NUCLEUS_AREA * zoom.prod()
    smallest = SMALLEST * (1 + fragments.graininess) * typical  # Coarse chromatin leaves more crumbs.
    if settings.min_diameter is not None:
        smallest = math.pi * settings.min_diameter**2 / 4
    largest = math.pi * settings.max_diameter**2 / 4 if settings.max_diameter else LARGEST * typical
    keep = (areas > np.where(at_edge, SLIVER, 1) * smallest) & (areas <= largest)
    keep &= np.where(at_edge, settings.keep_edges, elongation(sums) <= settings.max_elongation)
    # What is left of a glow has no edge to speak of.
    light, contrast, glow = (sums[:, [parts.LIGHT, parts.CONTRAST, parts.GLOW]] / sums[:, [parts.AREA]]).T
    keep &= contrast > LEAST_CONTRAST * (light + np.minimum(glow, light)) * (light < DIM)
    # The narrower a spot, the stronger it must be to be seen. In a section it must stand out of the stained fibres too.
    visibility = light * np.sqrt(np.minimum(areas / typical, 1)) * settings.sensitivity
    keep &= visibility > np.clip(OVER_FIBRES * fragments.fibres, LEAST_VISIBLE, PLAINLY_VISIBLE)
    # Glowing tissue has a texture, which is faint beside the nuclei and the glow, and like the ground nearby.
    keep &= light * settings.sensitivity > np.minimum(
        min(RIPPLE, RIPPLE_OF_TEXTURE * fragments.texture), RIPPLE_OF_GLOW * glow
    )

    centres = sums[keep][:, [parts.X, parts.Y]] / sums[keep][:, [parts.AREA]]
    outlines = _outlines(owners[fragments.labels], numbers[keep], centres) * zoom
    objects = [
        FieldObject(x, y, area, outline)
        for (x, y), area, outline in zip((centres * zoom).tolist(), areas[keep].tolist(), outlines, strict=True)
    ]
    return sorted(objects, key=lambda one: (one.y, one.x))


def _outlines(labels: np.ndarray, numbers: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(objects, corners, 2): where rays from each centre leave its object. All rays advance together."""
    angles = np.linspace(0, 2 * np.pi, OUTLINE_CORNERS, endpoint=False)
    directions = np.tile(np.stack([np.cos(angles), np.sin(angles)], axis=1), (len(centres), 1))
    starts, owners = centres.repeat(OUTLINE_CORNERS, axis=0), numbers.repeat(OUTLINE_CORNERS)
    padded = np.pad(labels, 2)
    lengths: np.ndarray = np.zeros(len(starts))
    inside, length = np.arange(len(starts)), 0.5
    while inside.size:
        length += 0.5
        lengths[inside] = length - 0.25
        x, y = (starts[inside] + length * directions[inside] + 2).astype(int).T
        inside = inside[padded[y, x] == owners[inside]]
    lengths = lengths.reshape(-1, OUTLINE_CORNERS)
    lengths = (np.roll(lengths, 1, axis=1) + 4 * lengths + np.roll(lengths, -1, axis=1)) / 6  # Smooths the pixel steps.
    corners = (starts + lengths.reshape(-1, 1) * directions).clip(0, labels.shape[::-1])
    return corners.reshape(-1, OUTLINE_CORNERS, 2)
