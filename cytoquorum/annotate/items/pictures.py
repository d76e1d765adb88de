"""Items as browsers get them: drawn afresh from the pixels, so that no name or metadata of a file goes along."""

import base64
import contextlib
import functools
import io
import logging
import threading
from typing import Any

import numpy as np
import PIL.Image
from cachetools import LRUCache, cached
from django.urls import reverse

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.imaging import cutting
from cytoquorum.analysis.imaging.display import (
    Display,
    colour_blind_palette,
    composite,
    png_bytes,
    propose_display,
    reduced,
)
from cytoquorum.analysis.imaging.image import Image
from cytoquorum.analysis.imaging.reading import read_header, read_image
from cytoquorum.analysis.imaging.writing import read_rows
from cytoquorum.annotate.core.database import writing
from cytoquorum.annotate.core.log import Action
from cytoquorum.annotate.core.storage.base import default_storage
from cytoquorum.annotate.items import tiles
from cytoquorum.annotate.items.images import load_image
from cytoquorum.annotate.items.tiles import Layout
from cytoquorum.annotate.models.items import Item
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.models.votes import Turn

logger = logging.getLogger(__name__)

MOST_INLINE = 128 * 128 * 3  # values in a picture that travels inside a reply, of which the first holds four
SMALL_FILE = 2**17  # bytes; such a file is decoded at once, without a look at its header first
WIDER = 3  # how many cutouts wide the view of an object's surroundings is
LONGEST_WIDER = 1024  # pixels
THUMBNAIL_SIDE = 224
THUMBNAIL_BYTES = 30_000  # at that side; sixty on a page stay under 2 MB
CACHE_BYTES = 16 * 2**20

_large_thumbnail = threading.Lock()  # One at a time leaves a core for the votes.


def png(study: Study, image: Image) -> bytes:
    return png_bytes(as_shown(study, image))


def as_shown(study: Study, image: Image) -> np.ndarray:
    return _shown(Display.from_json(study.display) if study.display else None, image)


def _shown(display: Display | None, image: Image) -> np.ndarray:
    """The image in the study's display. One of another kind, such as an 8-bit example, is shown on its own terms."""
    if (image.is_picture and not (display and display.for_pictures)) or (display and not display.takes(image)):
        display = propose_display([image])
    if not display:
        raise InputError("Add the study's images first: they set how pictures of this kind are shown.")
    return composite(image.pixels, display)


def thumbnail(study: Study, file: str, side: int = THUMBNAIL_SIDE) -> bytes:
    """A PNG if that is light enough, as a small cutout's is, and else a JPEG."""
    return _thumbnail(file, Display.from_json(study.display) if study.display else None, side)


def example(file: str, whole: bool) -> bytes:
    """An example is stored as it is shown. A large one comes as a thumbnail, unless it is wanted `whole`."""
    if is_large(file) and not whole:
        return _thumbnail(file, None, THUMBNAIL_SIDE)
    pixels = load_image(file).pixels
    return tiles.jpeg_bytes(pixels) if max(pixels.shape) > tiles.LONGEST_LOSSLESS else png_bytes(pixels)


@functools.lru_cache(maxsize=10_000)
def is_large(file: str) -> bool:
    """Whether it takes so long to decode that no reply should wait for many."""
    return default_storage.size(file) > SMALL_FILE


@cached(LRUCache(CACHE_BYTES, getsizeof=len), lock=threading.Lock())
def _thumbnail(file: str, display: Display | None, side: int) -> bytes:
    stored = default_storage.read(file)
    with _large_thumbnail if len(stored) > SMALL_FILE else contextlib.nullcontext():
        picture = PIL.Image.fromarray(_shown(display, read_image(io.BytesIO(stored), as_stored=True)))
        picture.thumbnail((side, side))
    pixels, most = np.asarray(picture), THUMBNAIL_BYTES * (side / THUMBNAIL_SIDE) ** 2
    encoded = png_bytes(pixels)
    for quality in (85, 60, 30):
        if len(encoded) > most:
            encoded = tiles.jpeg_bytes(pixels, quality)
    return encoded


def for_observer(observer: Observer, turn: Turn, whole: bool = False) -> dict[str, Any]:
    """What `viewer.js` needs to show a turn. It travels inside the reply to an earlier vote.

    `src` is a data: address with every pixel, if the picture is small or wanted `whole`. Else it is the address of
    level 0 of its `tiles`. Where `channels` is not empty, a picture or tile holds the channels in grey, one below
    another, each within its display range. `um` is the edge of a pixel at full size, if known, `mark` whether it is
    about an object in its centre, and `wider` the token for its surroundings.
    """
    picture = for_viewer(observer.study, turn.item, "turn-tile", turn.token, orientation=turn.orientation, whole=whole)
    if picture["src"].startswith("data:image/jpeg"):
        note_jpeg(observer.study)
    return picture | {"wider": turn.token if picture["src"] and turn.item.source_id else None}


def surroundings(study: Study, item: Item, orientation: int = 0) -> dict[str, Any]:
    """Like `for_observer`, for the field around the item. Only those rows of the field are read."""
    display = Display.from_json(study.display)
    if not item.source or item.x is None or item.y is None:
        raise InputError("There is no wider view of this image.")
    side = WIDER * _layout_and_src(item.file, display, orientation, False)[0].height
    top = max(cutting.corner(item.y, side), 0)
    with default_storage.open_in_parts(item.source.file) as stored:
        band = read_rows(stored, top, top + side)
    pixels, factor = reduced(cutting.square(band, item.x, item.y - top, side, cutting.background(band)), LONGEST_WIDER)
    drawn, layout = tiles.draw(pixels, display, orientation)
    return _described(item, display, layout, factor) | {"src": data_address(layout.encoded(drawn))}


def note_jpeg(study: Study) -> None:
    """The methods text says so from the first time that an observer is sent one."""
    noted = study.events.filter(action=Action.SENT_JPEG.name)
    if not noted.exists():
        with writing():
            values = {"side": tiles.LONGEST_LOSSLESS, "quality": tiles.JPEG_QUALITY}
            study.events.create(by="cytoquorum", action=Action.SENT_JPEG.name, values=values)


def data_address(encoded: bytes) -> str:
    return f"data:{tiles.media_type(encoded)};base64,{base64.b64encode(encoded).decode()}"


def legend(display: Display) -> list[dict[str, str]]:
    return [
        {"name": channel.name, "colour": channel.colour, "safe_colour": safe, "safe_name": safe_name}
        for channel, (safe, safe_name) in zip(display.channels, colour_blind_palette(display), strict=True)
    ]


def for_viewer(
    study: Study, item: Item, route: str, *keys: str | int, orientation: int = 0, whole: bool = False
) -> dict[str, Any]:
    """As `for_observer` describes it. `route` names the address of its tiles, which takes `keys` after the study."""
    display = Display.from_json(study.display)
    try:
        layout, src = _layout_and_src(item.file, display, orientation, whole)
    except (InputError, OSError):  # One lost file must not stop an observer, who can flag it and go on.
        logger.exception("Item %s cannot be drawn", item.pk)
        return {"src": "", "channels": [], "um": None}
    picture = _described(item, display, layout) | {"src": src or reverse(route, args=[study.slug, *keys, 0, 0, 0])}
    if layout.last_level and not src:
        url = picture["src"].removesuffix("0/0/0")
        sizes = {"side": layout.side, "last_level": layout.last_level, "overview_step": layout.overview_step}
        picture["tiles"] = {"url": url, **sizes}
    return picture


def _described(item: Item, display: Display, layout: Layout, factor: int = 1) -> dict[str, Any]:
    return {
        "width": layout.width,
        "height": layout.height,
        "channels": legend(display) if layout.planes else [],
        # Rounded, since the last digits of a calibration could tell one slide from another.
        "um": float(f"{item.pixel_size_um * factor:.3g}") if item.pixel_size_um else None,
        "mark": bool(item.source_id) or max(layout.width, layout.height) <= tiles.LONGEST_LOSSLESS,
    }


# A panel works through the same block of items at about the same time, so most pictures were drawn a moment ago.
# A stored file is named after its content, so it never changes.
@cached(LRUCache(CACHE_BYTES, getsizeof=lambda made: len(made[1]) + 1000), lock=threading.Lock())
def _layout_and_src(file: str, display: Display, orientation: int, whole: bool) -> tuple[Layout, str]:
    """The address is empty if the picture is to be fetched by itself. A vote never waits for a large file."""
    with default_storage.open_in_parts(file) as stored:
        start = stored.read(SMALL_FILE)
        if len(start) == SMALL_FILE and not whole:
            header = read_header(stored, as_stored=True)
            return Layout.of((header.height, header.width, header.channels), display), ""
    pixels = (load_image(file) if len(start) == SMALL_FILE else read_image(io.BytesIO(start), as_stored=True)).pixels
    if pixels.size > MOST_INLINE and not whole:
        return Layout.of(pixels.shape, display), ""
    drawn, layout = tiles.draw(pixels, display, orientation)
    return layout, data_address(layout.encoded(drawn))
