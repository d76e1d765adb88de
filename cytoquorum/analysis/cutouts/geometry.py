"""The square frame in which the default features are measured, and resampling into it.

Cutouts are measured in batches, along the first axis of each array: for one alone, calling NumPy is most of the work.
"""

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


def mean_in(planes: NDArray, *regions: NDArray[np.bool_]) -> NDArray:
    """The means of (cutouts, planes, SIDE, SIDE), as (regions, cutouts, planes); 0 in a region that is empty.

    The regions are all (cutouts, SIDE, SIDE), or all (SIDE, SIDE).
    """
    weights = flat(np.stack(regions, axis=-3)).astype(np.float32)
    sums = weights @ flat(planes).mT
    return np.moveaxis(sums / np.maximum(weights.sum(axis=-1, keepdims=True), 1), 1, 0)


def flat(planes: NDArray) -> NDArray:
    return planes.reshape(*planes.shape[:-2], SIDE * SIDE)


def quantile(values: NDArray, share: float) -> NDArray:
    """Along the last axis. NumPy sorts several times as fast as `np.quantile` selects."""
    below, part = divmod(share * (values.shape[-1] - 1), 1)
    return np.quantile(np.sort(values)[..., int(below) : int(below) + 2], part, axis=-1)
