"""The central object of a cutout: finding it, and measuring its outline."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from cytoquorum.analysis.cutouts.geometry import COLUMNS, RADIUS, ROWS, SIDE, TINY, blur, flat, quantile

Measures = Iterator[tuple[str, NDArray]]  # a name, and its value for each cutout

# One threshold never suits every stain, so the object is outlined at several heights between background and peak.
OUTLINES = {"faint outline": 0.35, "outline": 0.5, "dense part": 0.65, "densest part": 0.8}

_TOUCHING = np.pad(np.ones((1, 3, 3), bool), ((1, 1), (0, 0), (0, 0)))  # within a cutout, and never between two
_ANGLES = np.linspace(0, np.pi, 16, endpoint=False)
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]).astype(np.float32)
_NEARNESS = np.exp(-0.5 * (RADIUS / 9) ** 2)
_INNER, _AROUND = np.flatnonzero(RADIUS < 13), np.flatnonzero(RADIUS < 40)


@dataclass(frozen=True)
class Outline:
    main: NDArray[np.bool_]  # the piece that the cutout is centred on
    whole: NDArray[np.bool_]  # with the fragments beside it
    piece_areas: NDArray[np.float64]  # of the pieces of `whole`,
    piece_cutouts: NDArray[np.intp]  # and the cutout that each is in


def relief(density: NDArray) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """Stain density rescaled so that the background is 0 and the central object's peak is 1, and that contrast."""
    smooth = blur(density, 0.8)
    background = quantile(flat(smooth).take(_AROUND, axis=1), 0.35)
    contrast = np.maximum(quantile(flat(smooth).take(_INNER, axis=1), 0.97) - background, 0, dtype=np.float64)
    return (smooth - background[:, None, None]) / (contrast + 0.01).astype(np.float32)[:, None, None], contrast


def outline(heights: NDArray, level: float) -> Outline:
    high = heights > level
    pieces, count = ndimage.label(high, _TOUCHING)
    inside = np.flatnonzero(high)
    piece, pixel = pieces.take(inside).astype(np.intp) - 1, inside % SIDE**2
    cutout = np.empty(count, np.intp)
    cutout[piece] = inside // SIDE**2
    areas = np.bincount(piece).astype(np.float64)
    pull, strongest = np.bincount(piece, _NEARNESS.take(pixel)), np.zeros(len(heights))
    np.maximum.at(strongest, cutout, pull)
    is_main = pull >= strongest[cutout] * (1 - TINY)
    belongs = is_main | ((np.bincount(piece, RADIUS.take(pixel)) / areas < 17) & (areas >= 3))
    main, whole = np.zeros_like(high), np.zeros_like(high)
    main.put(inside, is_main[piece])
    whole.put(inside, belongs[piece])
    return Outline(main, whole, areas[belongs], cutout[belongs])


def outline_measures(found: Outline) -> Measures:
    """Size, regularity and fragmentation. An empty outline measures as one pixel."""
    for name, value in _form(found.main):
        yield f"{name} of the main piece", value
    for name, value in _form(found.whole):
        yield f"{name} of all pieces", value
    cutout, cutouts = found.piece_cutouts, len(found.whole)
    shares = found.piece_areas / np.bincount(cutout, found.piece_areas)[cutout]
    yield "Number of pieces", np.log(np.maximum(np.bincount(cutout, minlength=cutouts), 1))
    yield "Fragmentation", -np.bincount(cutout, shares * np.log(shares), cutouts)


def _form(masks: NDArray[np.bool_]) -> Measures:
    filled = flat(masks).copy()
    filled[~filled.any(axis=1), 0] = True
    # The points of all cutouts lie in one list, in which each cutout's begin at its `start`.
    inside = np.flatnonzero(filled)
    start = np.searchsorted(inside, np.arange(len(masks)) * SIDE**2)
    area, pixel = np.diff(start, append=len(inside)), inside % SIDE**2

    def mean(values: NDArray) -> NDArray:
        return np.add.reduceat(values, start, axis=-1) / area

    points = np.stack([ROWS.take(pixel), COLUMNS.take(pixel)])
    points -= mean(points).astype(np.float32).repeat(area, axis=1)
    spreads, axes = np.linalg.eigh(mean(points[:, None] * points).T + np.eye(2) / 12)
    narrow, wide = spreads.T
    yield "Area", np.log(area)
    yield "Length", np.log(wide) / 2
    yield "Width", np.log(narrow) / 2
    yield "Elongation", np.log(wide / narrow) / 2
    yield "Departure from an ellipse", np.log(4 * np.pi * np.sqrt(wide * narrow) / area)

    # Cauchy's formula: the length of a convex outline is π times its mean width.
    shadows = _DIRECTIONS @ points
    widths = np.maximum.reduceat(shadows, start, axis=1) - np.minimum.reduceat(shadows, start, axis=1)
    convex_length = np.pi * (widths.mean(axis=0) + 1)
    length = np.maximum(_outline_length(masks), np.pi)
    yield "Roughness", np.log(length / convex_length)
    yield "Thickness", np.log(2 * area / length)
    yield "Departure from a circle", np.log(length**2 / (4 * np.pi * area))

    # Stretched until it is as wide as long, any ellipse is a disc. What remains is lobes and lopsidedness.
    stretch = ((axes / np.sqrt(spreads)[:, None]) @ [1, 1j]).T.astype(np.complex64).repeat(area, axis=1)
    places = stretch[0] * points[0] + stretch[1] * points[1]
    squares = places * places
    yield "Lopsidedness", np.sqrt(abs(mean(squares * places.conj())) + 0.01)
    yield "Three-lobed form", np.sqrt(abs(mean(squares * places)) + 0.01)
    yield "Four-lobed form", np.sqrt(abs(mean(squares * squares)) + 0.01)


def _outline_length(masks: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Crofton's estimate, from the edges met along rows, columns and diagonals."""

    def edges(ones: NDArray, others: NDArray) -> NDArray:
        return (ones != others).sum(axis=(1, 2), dtype=np.uint16).astype(np.float64)  # short numbers add up quickest

    straight = edges(masks[:, 1:], masks[:, :-1]) + edges(masks[:, :, 1:], masks[:, :, :-1])
    slanted = edges(masks[:, 1:, 1:], masks[:, :-1, :-1]) + edges(masks[:, 1:, :-1], masks[:, :-1, 1:])
    return np.pi / 8 * (straight + slanted / np.sqrt(2))
