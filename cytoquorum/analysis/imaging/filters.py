"""Small operations on (height, width) planes of float32 that the search for nuclei is made of."""

from collections.abc import Callable

import numpy as np
import PIL.Image
from scipy import ndimage

BAND_PIXELS = 60_000


def resize(plane: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resample without aliasing. Pillow does it many times as fast as SciPy."""
    return np.asarray(PIL.Image.fromarray(plane).resize((shape[1], shape[0]), PIL.Image.Resampling.BICUBIC))


def blur(plane: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian filter. On a large plane SciPy's takes twice as long, with or without the bands."""
    reach = int(3 * sigma + 0.5)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1, dtype=np.float32) / max(float(sigma), 0.1)) ** 2)
    weights /= weights.sum()

    def down(band: np.ndarray) -> np.ndarray:
        length = len(band) - 2 * reach
        total = weights[reach] * band[reach : reach + length]
        for step in range(reach):
            total += weights[step] * (band[step : step + length] + band[2 * reach - step :][:length])
        return total

    return _in_bands(lambda band: down(down(band).T).T, plane, reach)


def largest_nearby(plane: np.ndarray, width: int) -> np.ndarray:
    """The maximum in a square of an odd width around each pixel."""

    def down(band: np.ndarray) -> np.ndarray:
        covered = 1
        while step := min(covered, width - covered):
            band = np.maximum(band[step:], band[:-step])
            covered += step
        return band

    return _in_bands(lambda band: down(down(band).T).T, plane, width // 2)


def valleys(plane: np.ndarray) -> np.ndarray:
    """The Hessian's larger eigenvalue, which is positive along a dark line."""

    def larger(band: np.ndarray) -> np.ndarray:
        across, down, twist = _hessian(band)
        return (across + down) / 2 + np.sqrt(((across - down) / 2) ** 2 + twist**2)

    return _in_bands(larger, plane, 1)


def blobs(plane: np.ndarray) -> np.ndarray:
    """The Hessian's determinant where the plane curves down in every direction, and elsewhere 0."""

    def determinant(band: np.ndarray) -> np.ndarray:
        across, down, twist = _hessian(band)
        return np.maximum(across * down - twist**2, 0) * (across < 0)

    return _in_bands(determinant, plane, 1)


def _hessian(p: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    twice = 2 * p[1:-1, 1:-1]
    twist = (p[2:, 2:] + p[:-2, :-2] - p[2:, :-2] - p[:-2, 2:]) / 4
    return p[1:-1, 2:] + p[1:-1, :-2] - twice, p[2:, 1:-1] + p[:-2, 1:-1] - twice, twist


def _in_bands(function: Callable[[np.ndarray], np.ndarray], plane: np.ndarray, reach: int) -> np.ndarray:
    """Apply a filter that eats a margin of `reach` pixels. On bands that fit the cache, NumPy outruns SciPy."""
    padded, result = np.pad(plane, reach, "symmetric"), np.empty_like(plane)
    rows = max(8, BAND_PIXELS // plane.shape[1])
    for top in range(0, len(plane), rows):
        result[top : top + rows] = function(padded[top : top + rows + 2 * reach])
    return result


def fill_holes(mask: np.ndarray, below_area: float) -> np.ndarray:
    gaps, _ = ndimage.label(~mask)
    return mask | (np.bincount(gaps.ravel()) < below_area)[gaps]


def depths(mask: np.ndarray, limit: int) -> np.ndarray:
    """Each pixel's distance to the nearest one outside the mask, up to `limit`. SciPy's has no limit, and is slow."""

    def squared(band: np.ndarray) -> np.ndarray:
        for _ in range(2):
            length = len(band) - 2 * limit
            least = band[limit : limit + length].copy()
            for step in range(1, limit):
                if step**2 >= least.max():
                    break
                either = np.minimum(band[limit - step :][:length], band[limit + step :][:length])
                np.minimum(least, either + np.int16(step**2), out=least)
            band = np.ascontiguousarray(least.T)
        return band

    return np.sqrt(_in_bands(squared, mask * np.int16(limit**2), limit), dtype=np.float32)
