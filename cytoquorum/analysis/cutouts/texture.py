"""Texture and Fourier-ring descriptors of a cutout's stain density."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from cytoquorum.analysis.cutouts.geometry import CENTRE, COLUMNS, ROWS, SIDE, TINY, blur, flat, mean_in
from cytoquorum.analysis.cutouts.shape import Measures

SCALES = {"fine": 0.7, "medium": 1.6, "coarse": 3.2}
RINGS = {"core": 0.5, "body": 1.0, "edge": 1.5, "fringe": 2.1}  # in units of the object's own radius
HARMONICS = ["Lopsidedness", "Two-fold pattern", "Three-fold pattern", "Four-fold pattern", "Five-fold pattern"]
_TURN = np.linspace(0, 2 * np.pi, 48, endpoint=False)
_RADII = np.outer(list(RINGS.values()), [0.85, 1, 1.15])[..., None]  # each ring is the mean of three circles
_CIRCLES = np.stack([_RADII * np.sin(_TURN), _RADII * np.cos(_TURN)])
_MOMENTS = np.stack([ROWS, COLUMNS, ROWS**2 + COLUMNS**2]).astype(np.float64)[None]


def texture_measures(heights: NDArray, regions: Mapping[str, NDArray[np.bool_]]) -> Measures:
    """Edges, spots, ridges and gaps at three scales, in each region. `heights` comes from `shape.relief`."""
    weights = flat(np.stack(list(regions.values()), axis=1)).astype(np.float32)
    weights /= np.maximum(weights.sum(axis=2, keepdims=True), 1)

    def means(values: NDArray) -> dict[str, NDArray]:
        return dict(zip(regions, np.matvec(weights, flat(values)).T, strict=True))

    for scale, sigma in SCALES.items():
        smooth = blur(heights, sigma)
        down, across = _slope_down(smooth), _slope_across(smooth)
        down_down, down_across, across_across = _slope_down(down), _slope_across(down), _slope_across(across)
        middle = (down_down + across_across) / 2
        half_gap = np.sqrt((down_down - middle) ** 2 + down_across**2)
        most, least = middle + half_gap, middle - half_gap  # the principal curvatures
        steepness, ridges, gaps = down**2 + across**2, np.maximum(-least, 0), np.maximum(most, 0)
        maps = {
            "Edges": np.sqrt(steepness),
            "Spots": gaps - most,
            "Ridges": ridges,
            "Gaps": gaps,
            "Saddles": np.minimum(gaps, ridges),
        }
        for name, values in maps.items():
            for region, mean in means(values).items():
                yield f"{name} in {region}, {scale}", np.log(mean + 1e-4)
        total, downward, slanted = (means(values)["the object"] for values in (steepness, down**2, down * across))
        yield f"Alignment of the object's edges, {scale}", np.hypot(2 * downward - total, 2 * slanted) / (total + 1e-4)


def _slope_down(planes: NDArray) -> NDArray:
    slope = _slope(planes, SIDE)
    slope[:, [0, -1]] = 0
    return slope


def _slope_across(planes: NDArray) -> NDArray:
    slope = _slope(planes, 1)
    slope[:, :, [0, -1]] = 0
    return slope


def _slope(planes: NDArray, step: int) -> NDArray:
    """Between the pixels `step` before and after, as if all lay in one line. That is quick, and wrong at the edges."""
    line, slope = planes.ravel(), np.empty(planes.size, np.float32)
    np.subtract(line[2 * step :], line[: -2 * step], out=slope[step:-step])
    slope[step:-step] /= 2
    return slope.reshape(planes.shape)


def ring_measures(heights: NDArray, whole: NDArray[np.bool_]) -> Measures:
    """Fourier-ring descriptors: how the stain varies along circles around the object's centre of mass.

    A rotation or flip only changes the phases, which are dropped.
    """
    row, column, squared = mean_in(_MOMENTS, whole)[0].T
    radius = np.sqrt(np.maximum(squared - row**2 - column**2, 4))
    places = np.stack([row, column]).T[..., None, None, None] + CENTRE + np.multiply.outer(radius, _CIRCLES)
    circles = [
        ndimage.map_coordinates(plane, own, order=1, mode="nearest")
        for plane, own in zip(np.maximum(heights, 0), places, strict=True)
    ]
    spectra = np.abs(np.fft.rfft(np.mean(circles, axis=2))).transpose(1, 2, 0) / len(_TURN)
    for ring, spectrum in zip(RINGS, spectra, strict=True):
        yield f"Fourier ring at the {ring}: mean density", spectrum[0]
        for name, amplitude in zip(HARMONICS, spectrum[1:], strict=False):
            yield f"Fourier ring at the {ring}: {name.lower()}", np.sqrt(amplitude + 1e-3)
        yield f"Fourier ring at the {ring}: fine pattern", np.sqrt(np.linalg.norm(spectrum[6:], axis=0) + 1e-3)
    # Whatever looks the same after half a turn has only even harmonics.
    power = (spectra[:, 1:] ** 2).sum(axis=0)
    odd = power[::2].sum(axis=0)
    yield "Asymmetry under half a turn", np.log(odd + 1e-4)
    yield "Share of the pattern that is asymmetric", odd / (power.sum(axis=0) + 100 * TINY)
    yield "Distance of the object from the centre", np.log1p(np.hypot(row, column))
