"""A picture as tiles, at its full size and at each half of that. Level 0 is the overview, and the last has every pixel.

Tiles are made when asked for and never stored, so they follow the display and go when their image goes.
"""

import contextlib
import io
import math
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import PIL.Image
from cachetools import LRUCache, cached

from cytoquorum.analysis.imaging.display import Display, composite, png_bytes, scale_channels
from cytoquorum.annotate.core.outages import room_for_files
from cytoquorum.annotate.items.images import load_image

LONGEST_LOSSLESS = 512  # pixels; a longer picture is a field, and travels as JPEG if it is in colour
JPEG_QUALITY = 90
JPEG_OVERVIEW = 640  # pixels: enough to be sharp across a phone, or the height of a small laptop, with no further tile
TILE_CACHE_BYTES = 16 * 2**20
LEVEL_CACHE_BYTES = 2 * 2**30  # of temporary files; a field of 4,096 × 4,096 in colour takes 64 MB
LEVEL_CACHE_PICTURES = 64  # each level holds a file open
LARGEST_IN_MEMORY = 2**20
BAND = 256  # rows that are drawn at once

_decoding = threading.Semaphore(2)  # A large image takes several times its size while it is decoded.


@dataclass(frozen=True)
class Layout:
    width: int
    height: int
    planes: int  # how many channels each tile holds in grey, one below another; 0 if it holds the colour picture
    is_jpeg: bool

    @classmethod
    def of(cls, shape: tuple[int, ...], display: Display) -> "Layout":
        height, width, channels = shape
        planes = channels if display.panels and channels == len(display.channels) else 0
        return cls(width, height, planes, max(width, height) > LONGEST_LOSSLESS and channels > 1 and not planes)

    @property
    def side(self) -> int:
        """Of a tile, which should take a slow phone under a second."""
        return 512 if self.is_jpeg else 256 if self.planes <= 4 else 128

    @property
    def last_level(self) -> int:
        return (math.ceil(max(self.width, self.height) / self.side) - 1).bit_length()

    @property
    def overview_step(self) -> float:
        """How many of the picture's pixels one of level 0 spans. In 32nds, which a browser divides by as exactly."""
        if not self.is_jpeg:
            return 1 << self.last_level
        return max(1, math.ceil(32 * max(self.width, self.height) / JPEG_OVERVIEW) / 32)

    def encoded(self, drawn: np.ndarray) -> bytes:
        if self.is_jpeg:
            return jpeg_bytes(drawn)
        if self.planes:
            return png_bytes(np.vstack(list(np.moveaxis(drawn, 2, 0))))
        is_grey = (drawn[..., 1:] == drawn[..., :1]).all()
        return png_bytes(drawn[..., :1] if is_grey else drawn)


def jpeg_bytes(pixels: np.ndarray, quality: int = JPEG_QUALITY) -> bytes:
    """With colour at full resolution, where JPEG usually halves it."""
    buffer = io.BytesIO()
    PIL.Image.fromarray(pixels).save(buffer, "JPEG", quality=quality, subsampling=0)
    return buffer.getvalue()


def media_type(encoded: bytes) -> str:
    return "image/png" if encoded.startswith(b"\x89PNG") else "image/jpeg"


def draw(pixels: np.ndarray, display: Display, orientation: int) -> tuple[np.ndarray, Layout]:
    """In 8 bits, and turned. That comes before tiling, so a hidden repeat's tiles don't tell that it is one."""
    layout = Layout.of(pixels.shape, display)
    paint = scale_channels if layout.planes else composite
    drawn = np.concatenate([paint(pixels[top : top + BAND], display) for top in range(0, layout.height, BAND)])
    drawn = drawn[:: -1 if orientation & 2 else 1, :: -1 if orientation & 1 else 1]
    return drawn.swapaxes(0, 1) if orientation & 4 and layout.width == layout.height else drawn, layout


# A stored file is named after its content, so it never changes.
@cached(LRUCache(TILE_CACHE_BYTES, getsizeof=lambda encoded: len(encoded or "") + 1000), lock=threading.Lock())
def tile(file: str, display: Display, orientation: int, level: int, column: int, row: int) -> bytes | None:
    """None if there is no such tile."""
    levels, layout = _levels(file, display, orientation)
    if not level:
        return None if column or row else layout.encoded(np.array(levels[0]))
    top, left = row * layout.side, column * layout.side
    if level >= len(levels) or top >= levels[level].shape[0] or left >= levels[level].shape[1]:
        return None
    return layout.encoded(np.array(levels[level][top : top + layout.side, left : left + layout.side]))


def _room_taken(made: tuple[list[np.ndarray], Layout]) -> int:
    return max(sum(level.nbytes for level in made[0]), LEVEL_CACHE_BYTES // LEVEL_CACHE_PICTURES)


# With the condition, a picture's tiles that are asked for together wait for one decoding.
@cached(LRUCache(LEVEL_CACHE_BYTES, getsizeof=_room_taken), condition=threading.Condition())
def _levels(file: str, display: Display, orientation: int) -> tuple[list[np.ndarray], Layout]:
    with _decoding:
        drawn, layout = draw(load_image(file).pixels, display, orientation)
        levels = [np.ascontiguousarray(drawn)]
        for _ in range(layout.last_level):
            levels.insert(0, _halved(levels[0]))
        if layout.is_jpeg:
            size = math.ceil(layout.width / layout.overview_step), math.ceil(layout.height / layout.overview_step)
            finer = next(level for level in levels if level.shape[1] >= size[0] and level.shape[0] >= size[1])
            levels[0] = np.asarray(PIL.Image.fromarray(finer).resize(size))
        return [_set_aside(level) for level in levels], layout


def _halved(pixels: np.ndarray) -> np.ndarray:
    if pixels.shape[2] == 3:
        return np.asarray(PIL.Image.fromarray(pixels).reduce(2))
    return np.dstack([np.asarray(PIL.Image.fromarray(plane).reduce(2)) for plane in np.moveaxis(pixels, 2, 0)])


def _set_aside(pixels: np.ndarray) -> np.ndarray:
    """Into a file that has no name and goes with the array, so that many observers' fields need not fit in memory."""
    if LARGEST_IN_MEMORY < pixels.nbytes < room_for_files(Path(tempfile.gettempdir())):
        with contextlib.suppress(OSError), tempfile.TemporaryFile() as file:
            file.write(pixels.data)
            file.flush()
            return np.memmap(file, pixels.dtype, "r", shape=pixels.shape)
    return pixels
