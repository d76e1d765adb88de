"""Break a field's nuclei into fragments: too many, but none that spans two nuclei. `joining` puts them together."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.segmentation import watershed

from cytoquorum.analysis.imaging.display import thinned
from cytoquorum.analysis.imaging.filters import blur, depths, fill_holes, largest_nearby, resize, valleys

# Every field is resampled until its typical nucleus is this wide. One set of lengths then serves every magnification.
DIAMETER = 16
NUCLEUS_AREA = np.pi * DIAMETER**2 / 4
DEEPEST = 5 * DIAMETER // 2  # the radius of the largest nucleus
MAX_WORKING_PIXELS = 40_000_000
NOISE_MARGIN = 5  # standard deviations by which a nucleus stands out of the noise
TENTH_TO_SD = 7.96  # a tenth of normal noise lies within 1 / 7.96 standard deviations of zero

# Tuned on the Data Science Bowl's outlined fields: see `python -m benchmarks.cutting accuracy`. Lengths are working
# pixels. Brightness is a share of a typical nucleus's or, for OUTLINE and INTERIOR, of the brightest spot NEARBY.
SHARP, SOFT, VALLEY_WIDTH = 0.7, 2, 1.3  # sigmas of the blurs that keep an outline, a nucleus, and a line between two
NEARBY, LARGEST_HOLE = 11, 0.3 * NUCLEUS_AREA
FAINTEST, CLEAR, OUTLINE, INTERIOR = 0.09, 0.5, 0.42, 0.6
LEAST_EDGE = 0.05  # fine detail over brightness, which a glow does not reach
PARTING_DEPTH = 0.008  # the curvature from which a dark line parts two nuclei
GRAIN_PER_PIT, COARSEST = 40, 1.5  # from the depth of the chromatin's pits to the sigma of the blur that evens them

# The columns of Fragments.sums and Fragments.seams. All are sums over pixels, so joining two fragments adds their rows.
AREA, X, Y, XX, YY, XY, LIGHT, CONTRAST, GRAIN, GLOW, DEPTH, AT_EDGE = range(12)
LENGTH, VALLEY, SEAM_LIGHT, SEAM_DEPTH = range(4)


@dataclass(frozen=True)
class Fragments:
    labels: np.ndarray  # (height, width) at the working scale; 0 is the background
    sums: np.ndarray  # (labels + 1, 12)
    pairs: np.ndarray  # (touching pixels, 2): the labels on either side
    seams: np.ndarray  # (touching pixels, 4)
    graininess: float  # 0 for smooth nuclei, up to COARSEST for coarse chromatin or noise
    texture: float  # the usual fine detail of the ground, where it glows most
    brightfield: bool
    fibres: float  # the usual fine detail of the stained tissue between the clear nuclei; 0 in fluorescence


def break_up(signal: np.ndarray, diameter: float, sensitivity: float = 1.0, brightfield: bool = False) -> Fragments:
    """`signal` is bright on nuclei of about `diameter` pixels. Twice the sensitivity takes nuclei half as bright."""
    zoom = min(DIAMETER / diameter, (MAX_WORKING_PIXELS / signal.size) ** 0.5)
    working = resize(signal, tuple(max(4, round(length * zoom)) for length in signal.shape))
    sharp, soft = blur(working, SHARP), blur(working, SOFT)
    background = _background(soft)
    sharp -= background
    soft -= background
    detail = sharp - soft
    noise = _noise(signal, detail, brightfield) / sensitivity**0.5
    nearby = largest_nearby(soft, NEARBY)
    has_edge = largest_nearby(detail, NEARBY) > np.maximum(NOISE_MARGIN * noise, LEAST_EDGE * soft)
    peaks = np.sort(soft[(soft == nearby) & (soft > NOISE_MARGIN * noise) & has_edge])
    # From here on, 1 is a typical nucleus. Weighting by brightness keeps a host of faint specks from setting it.
    typical = float(peaks[np.searchsorted(peaks.cumsum(), peaks.sum() / 2)] if peaks.size else np.inf)
    light, detail = sharp / typical, detail / typical
    nearby = ndimage.uniform_filter(nearby / typical, 5).clip(1e-6)

    interior = ~largest_nearby(soft / typical <= np.maximum(INTERIOR * nearby, INTERIOR / 2), 3)
    pits = valleys(blur(light, SHARP))[interior] / nearby[interior]
    graininess = float(np.clip(GRAIN_PER_PIT * np.percentile(pits, 75), 0, COARSEST)) if pits.size else 0.0
    light = blur(light, graininess)

    # Each nucleus ends at a share of its own brightness, so dim ones are outlined as truly as bright ones.
    floor = max(FAINTEST / sensitivity, NOISE_MARGIN / 2 * noise / typical)
    mask = fill_holes((light > OUTLINE * nearby) & (light > floor), LARGEST_HOLE)
    root = blur(np.sqrt(light.clip(0) + 0.1), VALLEY_WIDTH)
    valley = VALLEY_WIDTH**2 * valleys(root) / np.sqrt(nearby + 0.1)
    # Nuclei that touch part at a neck in the outline, or along a faint dark line. Both are low in this landscape.
    cores = fill_holes(mask & (valley < PARTING_DEPTH), LARGEST_HOLE)
    height = (blur(depths(cores, DEEPEST), 0.6) + 0.5) * root**2 * mask
    seeds, count = ndimage.label(mask & (height == largest_nearby(height, 3)), np.ones((3, 3)))
    labels = watershed(-height, seeds, mask=mask)

    light = light.clip(0.01)
    glow = (background - np.percentile(thinned(background), 1)) / typical
    depth, share = depths(mask, DEEPEST), light / nearby
    sums = _sums(labels, count, light, detail, valley.clip(0) * (share > 0.7), glow, depth)
    ground = thinned(~mask)
    glows, details = thinned(glow)[ground], np.abs(thinned(detail)[ground])
    texture = float(np.median(details[glows >= np.percentile(glows, 90)])) if glows.size else 0.0
    fibres = _fibres(detail, nearby) if brightfield else 0.0
    return Fragments(labels, sums, *_seams(labels, valley, share, depth), graininess, texture, brightfield, fibres)


def _fibres(detail: np.ndarray, nearby: np.ndarray) -> float:
    """Measured within two diameters of a clear nucleus, so that bare glass beside the tissue does not count."""
    clear = nearby[::4, ::4] > CLEAR
    between = largest_nearby(clear, DIAMETER + 1) & ~clear
    return float(np.median(np.abs(detail[::4, ::4][between]))) if between.any() else 0.0


def _noise(signal: np.ndarray, detail: np.ndarray, brightfield: bool) -> float:
    """The standard deviation of the ground, from its flattest tenth. In tissue, fibres count as noise."""
    rounding = 1e-5 * np.abs(thinned(signal)).max() + 1e-30
    sample = np.abs(thinned(detail))
    if brightfield and (sample > rounding).any():  # Bare glass was levelled off, and tells nothing.
        sample = sample[sample > rounding]
    return float(TENTH_TO_SD * np.percentile(sample, 10) + rounding)


def _background(soft: np.ndarray) -> np.ndarray:
    """Whatever is wider than three nuclei: uneven light, and glowing tissue."""
    coarse = resize(soft, tuple(max(1, length // 4) for length in soft.shape))
    width = 3 * DIAMETER // 4 + 1
    # Continued as it is at the edge, since a mirrored slope would be a ridge, and be taken for nuclei.
    opened = ndimage.grey_opening(np.pad(coarse, width, "edge"), width)
    smooth = ndimage.uniform_filter(opened, 7)[width:-width, width:-width]
    return resize(np.ascontiguousarray(smooth), soft.shape)


def _sums(labels: np.ndarray, count: int, *planes: np.ndarray) -> np.ndarray:
    rows, columns = np.nonzero(labels)
    x, y = columns + 0.5, rows + 0.5
    at_edge = (rows == 0) | (columns == 0) | (rows == labels.shape[0] - 1) | (columns == labels.shape[1] - 1)
    values = (None, x, y, x * x, y * y, x * y, *(plane[rows, columns] for plane in planes), at_edge)
    owners = labels[rows, columns]
    return np.stack([np.bincount(owners, value, count + 1) for value in values], axis=1).astype(float)


def _seams(labels: np.ndarray, valley: np.ndarray, *planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    pairs, seams = [], []
    for here, there in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        touch = np.nonzero((labels[here] != labels[there]) & (labels[here] > 0) & (labels[there] > 0))
        dip = np.maximum(valley[here][touch], valley[there][touch])
        means = [(plane[here][touch] + plane[there][touch]) / 2 for plane in planes]
        pairs.append(np.stack([labels[here][touch], labels[there][touch]], axis=1))
        seams.append(np.stack([np.ones_like(dip), dip, *means], axis=1))
    return np.concatenate(pairs), np.concatenate(seams)
