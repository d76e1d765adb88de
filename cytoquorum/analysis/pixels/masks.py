"""Masks as pictures and files, and brush strokes as masks."""

import io
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from cytoquorum.analysis.errors import InputError

MASK_ENDING = ".mask.png"  # added to the whole name of each image in a batch, so that a.tif and a.png keep apart


def draw_strokes(strokes: Iterable[Mapping[str, Any]], height: int, width: int) -> np.ndarray:
    """Paint strokes in order. Each has a `class` (0 erases), a brush `size` and `points` as x, y, x, y, …

    Coordinates are in pixels from the image's top left corner, so the first pixel's centre is 0.5, 0.5.
    """
    canvas = Image.new("L", (width, height))
    pen = ImageDraw.Draw(canvas)
    for stroke in strokes:
        points = [(int(x), int(y)) for x, y in zip(stroke["points"][::2], stroke["points"][1::2], strict=True)]
        value, size = stroke["class"], stroke["size"]
        pen.line(points, value, size)
        pen.point(points, value)
        before, after = (size - 1) // 2, size // 2
        for x, y in points:
            pen.ellipse((x - before, y - before, x + after, y + after), value)
    return np.asarray(canvas)


def check_suffix(suffix: str) -> None:
    if suffix.lower() not in (".png", ".tif", ".tiff"):
        raise InputError("A mask is written as .png or .tif, which keep every value exact.")


def mask_bytes(mask: np.ndarray, suffix: str, pixel_size_um: float | None = None) -> bytes:
    """An 8-bit grey PNG or TIFF in which a pixel's value is its class. The TIFF keeps the pixel size for Fiji."""
    check_suffix(suffix)
    file = io.BytesIO()
    if suffix.lower() == ".png":
        Image.fromarray(mask).save(file, "PNG", compress_level=2)
    else:
        import tifffile

        resolution = (1 / pixel_size_um,) * 2 if pixel_size_um else None
        metadata = {"unit": "um"} if pixel_size_um else {}
        tifffile.imwrite(file, mask, imagej=True, resolution=resolution, metadata=metadata, compression="zlib")
    return file.getvalue()


def coloured_png(values: np.ndarray, colours: Mapping[int, str]) -> bytes:
    """A picture of uint8 values in "#rrggbb" colours, to lay over an image. A value with no colour is transparent."""
    picture = Image.fromarray(values)
    picture.putpalette(b"".join(bytes.fromhex(colours.get(value, "#000000")[1:]) for value in range(256)))
    file = io.BytesIO()
    picture.save(file, "PNG", compress_level=1, transparency=bytes(255 * (value in colours) for value in range(256)))
    return file.getvalue()


def doubt_png(doubt: np.ndarray) -> bytes:
    """A picture to lay over an image: it dims what is certain and lights up what is not."""
    shades = ("#000000", "#4d0040", "#b00090", "#ff50e0")  # few, so that the picture is small and quick to make
    return coloured_png(doubt >> 6, dict(enumerate(shades)))
