"""Where the nuclei are in an image and how large they are, told from the image alone."""

import numpy as np

from cytoquorum.analysis.imaging.display import is_brightfield, named_nuclear_channel, thinned
from cytoquorum.analysis.imaging.filters import blur, curvatures
from cytoquorum.analysis.imaging.image import Image

FALLBACK_DIAMETER = 24.0  # for an image without blobs
STEPS_PER_OCTAVE = 3
TILE, TILES = 768, 4  # A large field is judged by its busiest tiles.


def nuclear_signal(
    image: Image, channel: int | None = None, brightfield: bool | None = None
) -> tuple[np.ndarray, bool]:
    """A float32 plane in which nuclei are bright, and whether the image is bright field."""
    pixels = image.pixels
    if brightfield is None:
        brightfield = is_brightfield(thinned(pixels).reshape(-1, pixels.shape[2]), image.is_rgb)
    if brightfield:
        # Optical density, levelled off so that the darkest nuclei do not outweigh the pale ones.
        white = np.percentile(_finite(thinned(pixels)), 99) or 1
        density = [-np.log(_finite(pixels[..., index]).clip(0) / white + 0.3) for index in range(pixels.shape[2])[:2]]
        # Haematoxylin and DAB absorb red light. Eosin absorbs a little of it, and much green.
        stain = (density[0] - 0.25 * density[1] if image.is_rgb else density[0]).astype(np.float32)
        # The ground is the tissue, not the white gaps in it.
        return stain.clip(np.percentile(thinned(stain), 30)), True
    return _finite(pixels[..., guess_nuclear_channel(image) if channel is None else channel]), False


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
        # Spots are blobs too, but carry little of a channel's variance. Noise carries none that a blur leaves.
        variance = np.mean([tile.var() for tile in tiles]) + 1e-12
        scores.append(strengths[diameters > 7].max(initial=0) / variance**1.5)
    scores[2 if image.is_rgb else 0] *= 1.5  # By habit, nuclei are blue, or first.
    return int(np.argmax(scores))


def estimate_diameter(signal: np.ndarray, brightfield: bool = False) -> float:
    """A typical nucleus's diameter in pixels: the size at which the image is most blob-like."""
    diameters, strengths = _blob_spectrum(_prepared(signal, brightfield))
    peaks = [i for i in range(1, len(strengths) - 1) if strengths[i - 1] < strengths[i] >= strengths[i + 1]]
    if not peaks:
        return FALLBACK_DIAMETER
    highest = max(peaks, key=strengths.__getitem__)

    def stands_alone(peak: int) -> bool:
        """Whether a smaller size is the nuclei, and the highest peak only the clumps or the glow that they lie in."""
        is_glow = diameters[highest] > max(4 * diameters[peak], min(*signal.shape, TILE) / 8)
        dips = strengths[peak : highest + 1].min() < 0.75 * strengths[peak]
        return bool(dips and strengths[peak] > (0.02 if is_glow else 0.4) * strengths[highest])

    peak = max(
        (peak for peak in peaks if peak < highest and stands_alone(peak)), key=strengths.__getitem__, default=highest
    )
    before, top, after = np.log(strengths[peak - 1 : peak + 2] + 1e-30)
    between_steps = (before - after) / min(before - 2 * top + after, -1e-9) / 2
    return float(diameters[peak] * 2 ** (between_steps / STEPS_PER_OCTAVE))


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
    values = np.concatenate([thinned(tile).ravel() for tile in tiles])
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
            responses = [larger.clip(max=0) * smaller for larger, smaller in map(curvatures, tiles)]
            strengths.append(np.mean([(r * np.sqrt(r)).mean() for r in responses]) * sigma**6)
            tiles = [blur(tile, sigma * (step**2 - 1) ** 0.5) for tile in tiles]
        tiles = [tile[::2, ::2] for tile in tiles]
    # A disc answers most at a sigma of its radius over √2.
    return 2 * 2**0.5 * first * step ** np.arange(len(strengths)), np.array(strengths)
