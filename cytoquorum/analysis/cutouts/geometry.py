"""The square frame in which the default features are measured, and resampling into it."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

SIDE = 96
CENTRE = (SIDE - 1) / 2
ROWS, COLUMNS = np.indices((SIDE, SIDE), dtype=np.float32) - np.float32(CENTRE)
RADIUS = np.hypot(ROWS, COLUMNS)
TINY = 1e-6  # added to denominators, so that a blank image has finite features


@lru_cache(maxsize=256)
def _sampler(length: int, span: float, sigma: float) -> NDArray[np.float32]:
    """(SIDE, length): Gaussian weights that sample the middle `span` of `length` pixels at SIDE even steps.

    Beyond the image its edge is repeated. `sigma` is in steps.
    """
    step = span / SIDE
    places = np.clip((np.arange(SIDE) - CENTRE) * step + (length - 1) / 2, 0, length - 1)
    weights = np.exp(-0.5 * ((places[:, None] - np.arange(length)) / max(sigma * step, 0.5)) ** 2)
    weights[weights < 1e-6] = 0  # subnormal numbers make matrix products crawl
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def resample(planes: NDArray, span: float, sigma: float = 0.45) -> NDArray[np.float32]:
    """The central square of `span` pixels of (..., height, width), as (..., SIDE, SIDE)."""
    height, width = planes.shape[-2:]
    return _sampler(height, span, sigma) @ planes @ _sampler(width, span, sigma).T


def blur(planes: NDArray, sigma: float) -> NDArray[np.float32]:
    return resample(planes, SIDE, sigma)


def mean_in(values: NDArray, region: NDArray[np.bool_]) -> NDArray:
    """The mean of (..., SIDE, SIDE) over a region; 0 if it is empty."""
    weights = region.ravel().astype(np.float32)
    return values.reshape(*values.shape[:-2], -1) @ weights / max(weights.sum(), 1)
