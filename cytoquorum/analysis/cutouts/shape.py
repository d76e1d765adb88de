"""The central object of a cutout: finding it, and measuring its outline."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from cytoquorum.analysis.cutouts.geometry import COLUMNS, RADIUS, ROWS, TINY, blur

Measures = Iterator[tuple[str, float]]

# One threshold never suits every stain, so the object is outlined at several heights between background and peak.
OUTLINES = {"faint outline": 0.35, "outline": 0.5, "dense part": 0.65, "densest part": 0.8}

_TOUCHING = np.ones((3, 3), bool)
_ANGLES = np.linspace(0, np.pi, 16, endpoint=False)
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)]).astype(np.float32)
_NEARNESS = np.exp(-0.5 * (RADIUS / 9) ** 2)
_INNER, _AROUND = RADIUS < 13, RADIUS < 40


@dataclass(frozen=True)
class Outline:
    main: NDArray[np.bool_]  # the piece that the cutout is centred on
    whole: NDArray[np.bool_]  # with the fragments beside it
    piece_areas: NDArray[np.float64]


def relief(density: NDArray) -> tuple[NDArray[np.float32], float]:
    """Stain density rescaled so that the background is 0 and the central object's peak is 1, and that contrast."""
    smooth = blur(density, 0.8)
    background = np.quantile(smooth[_AROUND], 0.35)
    contrast = max(float(np.quantile(smooth[_INNER], 0.97) - background), 0.0)
    return (smooth - background) / np.float32(contrast + 0.01), contrast


def outline(heights: NDArray, level: float) -> Outline:
    pieces, count = ndimage.label(heights > level, _TOUCHING)
    if count == 0:
        return Outline(pieces > 0, pieces > 0, np.zeros(0))
    inside = pieces > 0
    piece = pieces[inside]
    areas = np.bincount(piece).astype(np.float64)
    pull = np.bincount(piece, _NEARNESS[inside])
    is_main = pull >= pull.max() * (1 - TINY)
    distances = np.bincount(piece, RADIUS[inside]) / np.maximum(areas, 1)
    belongs = is_main | ((distances < 17) & (areas >= 3))
    return Outline(is_main[pieces], belongs[pieces], areas[belongs])


def outline_measures(found: Outline) -> Measures:
    """Size, regularity and fragmentation. An empty outline measures as one pixel."""
    for name, value in _form(found.main):
        yield f"{name} of the main piece", value
    for name, value in _form(found.whole):
        yield f"{name} of all pieces", value
    shares = found.piece_areas / max(found.piece_areas.sum(), 1)
    yield "Number of pieces", np.log(max(len(shares), 1))
    yield "Fragmentation", -(shares * np.log(shares)).sum()


def _form(mask: NDArray[np.bool_]) -> Measures:
    points = np.stack([ROWS[mask], COLUMNS[mask]], axis=1) if mask.any() else np.zeros((1, 2), np.float32)
    area = len(points)
    points = points - points.mean(axis=0)
    spreads, axes = np.linalg.eigh(points.T @ points / area + np.eye(2) / 12)
    yield "Area", np.log(area)
    yield "Length", np.log(spreads[1]) / 2
    yield "Width", np.log(spreads[0]) / 2
    yield "Elongation", np.log(spreads[1] / spreads[0]) / 2
    yield "Departure from an ellipse", np.log(4 * np.pi * np.sqrt(spreads.prod()) / area)

    # Cauchy's formula: the length of a convex outline is π times its mean width.
    shadows = _DIRECTIONS.T @ points.T
    convex_length = np.pi * (np.ptp(shadows, axis=1).mean() + 1)
    length = max(_outline_length(mask), np.pi)
    yield "Roughness", np.log(length / convex_length)
    yield "Thickness", np.log(2 * area / length)
    yield "Departure from a circle", np.log(length**2 / (4 * np.pi * area))

    # Stretched until it is as wide as long, any ellipse is a disc. What remains is lobes and lopsidedness.
    round_points = points @ (axes / np.sqrt(spreads))
    places = round_points[:, 0] + 1j * round_points[:, 1]
    squares = places * places
    yield "Lopsidedness", np.sqrt(abs((places * abs(squares)).mean()) + 0.01)
    yield "Three-lobed form", np.sqrt(abs((squares * places).mean()) + 0.01)
    yield "Four-lobed form", np.sqrt(abs((squares * squares).mean()) + 0.01)


def _outline_length(mask: NDArray[np.bool_]) -> float:
    """Crofton's estimate, from the edges met along rows, columns and diagonals."""
    straight = np.count_nonzero(mask[1:] != mask[:-1]) + np.count_nonzero(mask[:, 1:] != mask[:, :-1])
    slanted = np.count_nonzero(mask[1:, 1:] != mask[:-1, :-1]) + np.count_nonzero(mask[1:, :-1] != mask[:-1, 1:])
    return np.pi / 8 * (straight + slanted / np.sqrt(2))
