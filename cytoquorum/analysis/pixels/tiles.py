"""Working on an image a tile at a time, so that memory does not grow with the image."""

import numpy as np

Box = tuple[slice, slice]


def boxes(shape: tuple[int, ...], side: int) -> list[Box]:
    """Tiles of nearly equal size, at most side × side pixels, that cover an image."""

    def cuts(length: int) -> list[slice]:
        count = -(-length // side)
        return [slice(part * length // count, (part + 1) * length // count) for part in range(count)]

    return [(rows, columns) for rows in cuts(shape[0]) for columns in cuts(shape[1])]


def grown(box: Box, margin: int, shape: tuple[int, ...]) -> Box:
    """The box with a margin around it, as far as the image goes."""
    rows, columns = box
    return (
        slice(max(rows.start - margin, 0), min(rows.stop + margin, shape[0])),
        slice(max(columns.start - margin, 0), min(columns.stop + margin, shape[1])),
    )


def window(image: np.ndarray, box: Box, margin: int) -> np.ndarray:
    """The box and its whole margin, as (channels, height, width). Beyond its edges the image is mirrored."""
    there = grown(box, margin, image.shape)
    missing = [
        (margin - (wanted.start - got.start), margin - (got.stop - wanted.stop))
        for wanted, got in zip(box, there, strict=True)
    ]
    return np.pad(np.moveaxis(image[there], 2, 0), [(0, 0), *missing], mode="symmetric")


def middle(planes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The central part of the last two axes, as large as the last two of `shape`."""
    height, width = shape[-2:]
    top, left = (planes.shape[-2] - height) // 2, (planes.shape[-1] - width) // 2
    return planes[..., top : top + height, left : left + width]
