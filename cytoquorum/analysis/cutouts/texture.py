"""Texture and Fourier-ring descriptors of a cutout's stain density."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from cytoquorum.analysis.cutouts.geometry import CENTRE, COLUMNS, ROWS, TINY, blur, mean_in
from cytoquorum.analysis.cutouts.shape import Measures

SCALES = {"fine": 0.7, "medium": 1.6, "coarse": 3.2}
RINGS = {"core": 0.5, "body": 1.0, "edge": 1.5, "fringe": 2.1}  # in units of the object's own radius
HARMONICS = ["Lopsidedness", "Two-fold pattern", "Three-fold pattern", "Four-fold pattern", "Five-fold pattern"]
_TURN = np.linspace(0, 2 * np.pi, 48, endpoint=False)


def texture_measures(heights: NDArray, regions: Mapping[str, NDArray[np.bool_]]) -> Measures:
    """Edges, spots, ridges and gaps at three scales, in each region. `heights` comes from `shape.relief`."""
    masks = np.stack([region.ravel() for region in regions.values()]).astype(np.float32)
    masks /= np.maximum(masks.sum(axis=1, keepdims=True), 1)
    for scale, sigma in SCALES.items():
        down, across = _slopes(blur(heights, sigma))
        (down_down, down_across), (_, across_across) = _slopes(down), _slopes(across)
        middle = (down_down + across_across) / 2
        half_gap = np.sqrt(((down_down - across_across) / 2) ** 2 + down_across**2)
        most, least = middle + half_gap, middle - half_gap  # the principal curvatures
        maps = {
            "Edges": np.sqrt(down**2 + across**2),
            "Spots": np.maximum(-most, 0),
            "Ridges": np.maximum(-least, 0),
            "Gaps": np.maximum(most, 0),
            "Saddles": np.minimum(np.maximum(most, 0), np.maximum(-least, 0)),
        }
        means = np.stack([values.ravel() for values in maps.values()]) @ masks.T
        for name, row in zip(maps, np.log(means + 1e-4), strict=True):
            for region, value in zip(regions, row, strict=True):
                yield f"{name} in {region}, {scale}", value
        own = regions["the object"]
        aligned = np.hypot(mean_in(down**2 - across**2, own), mean_in(2 * down * across, own))
        yield f"Alignment of the object's edges, {scale}", aligned / (mean_in(down**2 + across**2, own) + 1e-4)


def _slopes(plane: NDArray) -> tuple[NDArray, NDArray]:
    down, across = np.zeros_like(plane), np.zeros_like(plane)
    down[1:-1] = (plane[2:] - plane[:-2]) / 2
    across[:, 1:-1] = (plane[:, 2:] - plane[:, :-2]) / 2
    return down, across


def ring_measures(heights: NDArray, whole: NDArray[np.bool_]) -> Measures:
    """Fourier-ring descriptors: how the stain varies along circles around the object's centre of mass.

    A rotation or flip only changes the phases, which are dropped.
    """
    row, column = mean_in(ROWS, whole), mean_in(COLUMNS, whole)
    radius = max(np.sqrt(mean_in((ROWS - row) ** 2 + (COLUMNS - column) ** 2, whole)), 2.0)
    radii = radius * np.array(list(RINGS.values()))[:, None, None] * np.array([0.85, 1, 1.15])[:, None]
    places = [CENTRE + row + radii * np.sin(_TURN), CENTRE + column + radii * np.cos(_TURN)]
    circles = ndimage.map_coordinates(np.maximum(heights, 0), places, order=1, mode="nearest").mean(axis=1)
    spectra = np.abs(np.fft.rfft(circles)) / len(_TURN)
    for ring, spectrum in zip(RINGS, spectra, strict=True):
        yield f"Fourier ring at the {ring}: mean density", spectrum[0]
        for name, amplitude in zip(HARMONICS, spectrum[1:], strict=False):
            yield f"Fourier ring at the {ring}: {name.lower()}", np.sqrt(amplitude + 1e-3)
        yield f"Fourier ring at the {ring}: fine pattern", np.sqrt(np.linalg.norm(spectrum[6:]) + 1e-3)
    # Whatever looks the same after half a turn has only even harmonics.
    power = (spectra[:, 1:] ** 2).sum(axis=0)
    yield "Asymmetry under half a turn", np.log(power[::2].sum() + 1e-4)
    yield "Share of the pattern that is asymmetric", power[::2].sum() / (power.sum() + 100 * TINY)
    yield "Distance of the object from the centre", np.log1p(np.hypot(row, column))
