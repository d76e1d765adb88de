"""Small operations on (height, width) planes of float32 that the search for nuclei is made of."""

import numpy as np
import PIL.Image
from scipy import ndimage


def resize(plane: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resample without aliasing. Pillow does it many times as fast as SciPy."""
    return np.asarray(PIL.Image.fromarray(plane).resize((shape[1], shape[0]), PIL.Image.Resampling.BICUBIC))


def blur(plane: np.ndarray, sigma: float) -> np.ndarray:
    return ndimage.gaussian_filter(plane, sigma, truncate=3)


def curvatures(plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The Hessian's eigenvalues, larger first. Both are negative on a blob; the first is positive in a valley."""
    p = np.pad(plane, 1, "edge")
    across = p[1:-1, 2:] + p[1:-1, :-2] - 2 * plane
    down = p[2:, 1:-1] + p[:-2, 1:-1] - 2 * plane
    twist = (p[2:, 2:] + p[:-2, :-2] - p[2:, :-2] - p[:-2, 2:]) / 2
    spread = np.sqrt((across - down) ** 2 + twist**2)
    return (across + down + spread) / 2, (across + down - spread) / 2


def fill_holes(mask: np.ndarray, below_area: float) -> np.ndarray:
    gaps, _ = ndimage.label(~mask)
    return mask | (np.bincount(gaps.ravel()) < below_area)[gaps]
