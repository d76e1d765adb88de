"""Where the nuclei are in an image and how large they are, told from the image alone."""

import numpy as np
from scipy import ndimage
from skimage.measure import label, regionprops

from cytoquorum.analysis.imaging.display import is_brightfield, named_nuclear_channel, thinned
from cytoquorum.analysis.imaging.filters import blobs, blur, fill_holes, resize
from cytoquorum.analysis.imaging.image import Image

FALLBACK_DIAMETER = 24.0  # for an image without blobs
STEPS_PER_OCTAVE = 3
SHARP_EDGE = 0.15  # A slight blur changes a disc by 0.25 of its height, and a smooth hill by 0.1.
TILE, TILES = 768, 2  # A large field is judged by its busiest tiles.
# Tuned as those in `fragments` were.
SURELY_NUCLEI = 64  # pixels: smaller blobs are not glowing tissue
BARE = 0.25  # of the range of the stain, which glass does not reach
MOSTLY_OVAL, PARTLY_OVAL = 0.4, 0.25  # shares of the blobs' area
RIVAL_PEAK, CLEAR_DIP = 0.4, 1.3  # of the highest peak's strength, and over the lowest point on the way to it


def searched_channel(image: Image, channel: int | None = None, brightfield: bool | None = None) -> int | None:
    """The channel in which to look for bright nuclei, or None for bright field."""
    if is_brightfield([image]) if brightfield is None else brightfield:
        return None
    return guess_nuclear_channel(image) if channel is None else channel


def nuclear_signal(image: Image, channel: int | None) -> np.ndarray:
    """A float32 plane in which nuclei are bright. `channel` is as `searched_channel` gives it."""
    pixels = image.pixels
    if channel is None:
        # Haematoxylin and DAB absorb red light, and eosin hardly does.
        red = _finite(pixels[..., 0]).clip(0)
        white = float(np.percentile(thinned(red), 99)) or 1
        # Optical density, levelled off so that the darkest nuclei do not outweigh the pale ones.
        stain = -np.log(red / white + 0.5)
        # The ground is the tissue, not the white gaps in it.
        return stain.clip(np.percentile(_without_glass(stain), 30))
    return _finite(pixels[..., channel])


def guess_nuclear_channel(image: Image) -> int:
    """The channel that is named for a nuclear stain, or else the one that consists most of solid blobs."""
    channels = image.pixels.shape[2]
    named = named_nuclear_channel(image.channel_names)
    if channels == 1 or named is not None:
        return named or 0
    scores = []
    for index in range(channels):
        tiles = _prepared(_finite(image.pixels[..., index]), brightfield=False)
        diameters, strengths = _blob_spectrum(tiles)
        heights = np.abs(np.concatenate([thinned(tile - np.median(thinned(tile))).ravel() for tile in tiles])) + 1e-6
        # Spots are blobs too, but carry little of a channel's light. A marker is on fewer cells than a nuclear stain.
        blobness = strengths[diameters > 7].max(initial=0) / np.mean(heights**3)
        coverage = np.mean(heights**2) ** 2 / np.mean(heights**4)
        scores.append(blobness * coverage**0.5)
    scores[2 if image.is_rgb else 0] *= 1.5  # By habit, nuclei are blue, or first.
    return int(np.argmax(scores))


def estimate_diameter(signal: np.ndarray, brightfield: bool = False) -> float:
    """A typical nucleus's diameter in pixels: the size at which the image is most blob-like."""
    tiles = _prepared(signal, brightfield)
    diameter, strength = _peak(tiles)
    side = min(tiles[0].shape)
    if diameter < min(SURELY_NUCLEI, side / 8):
        return diameter
    # Glowing tissue and uneven light are large blobs too, and far outshine the small, dim nuclei that lie in them.
    is_sharp, roundness = _looks(tiles[0], diameter)
    if is_sharp and roundness > MOSTLY_OVAL and diameter < side / 4:
        return diameter
    within = [tile - ndimage.grey_opening(blur(tile, 1), round(diameter / 7) + 2) for tile in tiles]
    smaller, its_strength = _peak(within)
    # Chromatin within a large nucleus is ragged, and noise is feeble.
    if smaller < diameter / 7 and its_strength > 1e-4 * strength and _looks(within[0], smaller)[1] > PARTLY_OVAL:
        return smaller
    return diameter if is_sharp or diameter < side / 3 else FALLBACK_DIAMETER


def _peak(tiles: list[np.ndarray]) -> tuple[float, float]:
    """The diameter at which the blob spectrum peaks, and its strength there."""
    diameters, strengths = _blob_spectrum(tiles)
    peaks = [i for i in range(1, len(strengths) - 1) if strengths[i - 1] < strengths[i] >= strengths[i + 1]]
    if not peaks:
        return FALLBACK_DIAMETER, 0.0
    highest = max(peaks, key=strengths.__getitem__)
    # A smaller size that stands apart is the nuclei, and the highest peak the clumps or glands that they form.
    peak = next(
        peak
        for peak in peaks
        if peak == highest
        or strengths[peak] > max(RIVAL_PEAK * strengths[highest], CLEAR_DIP * strengths[peak:highest].min())
    )
    before, top, after = np.log(strengths[peak - 1 : peak + 2] + 1e-30)
    between_steps = (before - after) / min(before - 2 * top + after, -1e-9) / 2
    return float(diameters[peak] * 2 ** (between_steps / STEPS_PER_OCTAVE)), float(strengths[peak])


def _looks(tile: np.ndarray, diameter: float) -> tuple[bool, float]:
    """Whether the blobs of this size have a nucleus's clear edge, and what share of their area lies in ovals."""
    width = min(diameter, 16)
    small = blur(resize(tile, tuple(max(2, round(length * width / diameter)) for length in tile.shape)), 0.7)
    low, high = np.percentile(small, [10, 99.5])
    is_sharp = np.percentile(np.abs(small - blur(small, 2)), 99.5) > SHARP_EDGE * (high - low)
    regions = regionprops(label(fill_holes(small > (low + high) / 2, width**2 / 3)))
    regions = regions[:: len(regions) // 300 + 1]
    ovals = [
        region.area
        for region in regions
        if 0.95 * np.pi / 4 * region.axis_major_length * region.axis_minor_length < region.area
        and 0.15 < region.area / width**2 < 2.5
    ]
    return bool(is_sharp), sum(ovals) / max(1, sum(region.area for region in regions))


def _without_glass(stain: np.ndarray) -> np.ndarray:
    """A sample of the pixels, less the wide, bare stretches beside a section."""
    sample = thinned(stain)
    low, high = np.percentile(sample, [1, 99.9])
    reach = max(sample.shape) // 16
    near_stain = ndimage.maximum_filter(sample, 2 * reach + 1) >= low + BARE * (high - low)
    return sample[near_stain]


def _finite(pixels: np.ndarray) -> np.ndarray:
    plane = pixels.astype(np.float32)
    return np.nan_to_num(plane, copy=False, posinf=0, neginf=0) if pixels.dtype.kind == "f" else plane


def _prepared(signal: np.ndarray, brightfield: bool) -> list[np.ndarray]:
    """Tiles in which the brightest objects are toned down, so that a few of them do not decide."""
    tiles = [signal]
    if signal.size > TILES * TILE**2:
        rows = np.array_split(signal, max(1, signal.shape[0] // TILE))
        tiles = [tile for row in rows for tile in np.array_split(row, max(1, signal.shape[1] // TILE), axis=1)]
        tiles = sorted(tiles, key=lambda tile: -tile[::4, ::4].std())[:TILES]
    values = np.concatenate([_without_glass(tile) if brightfield else thinned(tile).ravel() for tile in tiles])
    low, middle, most, high = np.percentile(values, [1, 50, 93, 99.9]).tolist()
    if brightfield:
        return [np.minimum(tile, max(most, middle + 0.3 * (high - middle))) for tile in tiles]
    return [np.sqrt(((tile - low) / (high - low or 1)).clip(0, 3) + 0.05) for tile in tiles]


def _blob_spectrum(tiles: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Blob diameters, and for each the mean cube of the scale-normalised determinant-of-Hessian response."""
    first, step = 2**0.5, 2 ** (1 / STEPS_PER_OCTAVE)
    tiles = [blur(tile, first) for tile in tiles]
    strengths = []
    while min(tiles[0].shape) >= 6:
        for sigma in first * step ** np.arange(STEPS_PER_OCTAVE):
            strengths.append(np.mean([(r * np.sqrt(r)).mean() for r in map(blobs, tiles)]) * sigma**6)
            tiles = [blur(tile, sigma * (step**2 - 1) ** 0.5) for tile in tiles]
        tiles = [tile[::2, ::2] for tile in tiles]
    # A disc answers most at a sigma of its radius over √2.
    return 2 * 2**0.5 * first * step ** np.arange(len(strengths)), np.array(strengths)
