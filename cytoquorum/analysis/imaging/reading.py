"""Read any supported image file into pixels at their stored depth, with channel names and pixel size."""

import contextlib
import io
import math
import struct
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np
import PIL.Image
from PIL import ExifTags, ImageFile, JpegImagePlugin, PngImagePlugin

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.imaging.image import (
    MAX_CHANNELS,
    MAX_PIXELS,
    NO_CHOICE,
    RGB_NAMES,
    Header,
    Image,
    Stack,
    StackChoice,
)

Source = str | Path | IO[bytes]

PNG, JPEG, CZI = b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"ZISRAWFILE"
TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
ND2 = (b"\xda\xce\xbe\x0a", b"\0\0\0\x0cjP  ")
PNG_GREY, PNG_GREY_ALPHA = 0, 4
# Converters write a screen's or printer's resolution into the metadata as if it were the specimen's.
USUAL_DPI = (72, 96, 120, 144, 150, 180, 240, 300, 600)


def read_image(
    source: Source,
    name: str = "",
    *,
    choice: StackChoice = NO_CHOICE,
    max_pixels: int = MAX_PIXELS,
    as_stored: bool = False,
) -> Image:
    """Read a path or a seekable binary file, as a viewer shows it. `name` is what messages call it.

    What a study holds or has exported is read `as_stored`, so that no tag can change what was voted on.
    """
    with _open(source, name, (choice.position or 1) - 1) as stored:
        stack = stored if as_stored else _as_shown(stored)
        header = stack.header
        header.check_size(max_pixels)
        _pick(choice.position, header.positions, "position", ())
        times = _pick(choice.time, header.times, "time point", ("max", "mean"))
        slices = _pick(choice.z, header.slices, "slice", ("max", "mean", "channels"))
        names, is_rgb = header.channel_names, header.is_rgb

        def at(z: int) -> np.ndarray:
            return _project((stack.plane(z, time) for time in times), choice.time)

        if choice.z == "channels" and len(slices) > 1:
            if header.channels > 1 or len(slices) > MAX_CHANNELS:
                raise InputError(f"its {len(slices)} slices cannot be channels. Choose a projection or one slice.")
            names = ("",) * len(slices)
            Header(header.height, header.width, header.dtype, names).check_size()
            pixels = np.concatenate([at(z) for z in slices], axis=2)
        else:
            pixels = _project(map(at, slices), choice.z)
        return Image(np.ascontiguousarray(pixels), names, header.pixel_size_um, is_rgb, is_as_stored=stack is stored)


def read_header(
    source: Source, name: str = "", *, position: int = 1, max_pixels: int = MAX_PIXELS, as_stored: bool = False
) -> Header:
    """Describe a file without decoding it, and refuse it if it is too large or visibly damaged."""
    with _open(source, name, position - 1) as stack:
        stack.header.check_size(max_pixels)
        return (stack if as_stored else _as_shown(stack)).header


def read_labels(source: Source, name: str = "") -> np.ndarray:
    """Read a mask as (height, width) whole numbers. In a palette of colours they are the indices."""
    with _open(source, name, 0, as_mask=True) as stack:
        stack.header.check_size()
        if stack.header.is_stack:
            raise InputError("a mask must be a single plane, and this is a stack.")
        pixels = _turned(stack.plane(0, 0), stack.orientation)
        if (pixels != pixels[..., :1]).any():
            raise InputError("it is in colour. Save it as a grey or indexed PNG, with 0 where nothing is marked.")
        if pixels.min() < 0 or (pixels.dtype.kind == "f" and (pixels % 1).any()):
            raise InputError("a mask must hold whole numbers, with 0 for the background.")
        return pixels[..., 0].astype(np.uint32) if pixels.dtype.kind == "f" else pixels[..., 0]


def _as_shown(stack: Stack) -> Stack:
    """Turned and inverted as its tags say, with a pixel size that can be a specimen's. If nothing changes, itself."""
    header, size = stack.header, stack.scanner_pixel_um or stack.header.pixel_size_um
    if size and any(math.isclose(size, 25_400 / dpi, rel_tol=1e-3) for dpi in USUAL_DPI):
        size = None
    if stack.orientation == 1 and stack.white is None and size == header.pixel_size_um:
        return stack

    def plane(z: int, time: int) -> np.ndarray:
        pixels = _turned(stack.plane(z, time), stack.orientation)
        if stack.white is None:
            return pixels
        return (np.nanmax(pixels) if stack.white == math.inf else stack.white) - pixels

    height, width = (header.width, header.height) if stack.orientation > 4 else (header.height, header.width)
    return Stack(replace(header, height=height, width=width, pixel_size_um=size), plane)


def _turned(pixels: np.ndarray, orientation: int) -> np.ndarray:
    pixels = pixels.swapaxes(0, 1) if orientation > 4 else pixels
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


@contextlib.contextmanager
def _open(source: Source, name: str, position: int, as_mask: bool = False) -> Iterator[Stack]:
    """Open a file by its content, whatever its extension. Whatever goes wrong is reported under the file's name."""
    is_path = isinstance(source, str | Path)
    name = name or (Path(str(source)).name if is_path else "The image")
    with contextlib.ExitStack() as opened:
        try:
            file = opened.enter_context(Path(source).open("rb")) if isinstance(source, str | Path) else source
        except OSError as error:
            raise InputError(f"{name} cannot be opened: {error.strerror}.") from error
        try:
            file.seek(0)
            start = file.read(32)
            file.seek(0)
            if start.startswith((PNG, JPEG)):
                yield _picture(file, start, as_mask)
            elif start.startswith(TIFF):
                from cytoquorum.analysis.imaging.tiff import open_tiff

                yield opened.enter_context(open_tiff(file, position, as_mask))
            elif start.startswith((CZI, *ND2)):
                from cytoquorum.analysis.imaging.vendors import open_czi, open_nd2

                yield opened.enter_context((open_czi if start.startswith(CZI) else open_nd2)(file, position))
            else:
                raise InputError("it is not a PNG, JPEG, TIFF, CZI or ND2 image." if start else "it is empty.")
        except InputError as error:
            raise InputError(f"{name} cannot be used: {error}") from error
        except (ImportError, MemoryError):
            raise
        except Exception as error:  # Decoders raise nearly anything at a damaged file.
            raise InputError(f"{name} is damaged or incomplete. Save or copy it again.") from error


def _picture(file: IO[bytes], start: bytes, as_mask: bool) -> Stack:
    # The format's own class, because Image.open applies a size limit of its own, lower than ours.
    is_png = start.startswith(PNG)
    if as_mask and not is_png:
        raise InputError("JPEG changes the values of a mask. Save it as PNG or TIFF from the original.")
    picture = PngImagePlugin.PngImageFile(file) if is_png else JpegImagePlugin.JpegImageFile(file)
    if is_png and picture.get_format_mimetype() == "image/apng":
        raise InputError("it is an animated PNG. Save the series as a TIFF stack.")
    bits, colour_type = start[24:26] if is_png else (8, None)
    if is_png and file.seek(0, io.SEEK_END) * 1100 < picture.height * picture.width * bits // 8:
        raise EOFError("deflate cannot fit so many pixels into so few bytes")
    # By the PNG's colour type, since Pillow calls 16-bit grey with alpha RGBA.
    is_grey = colour_type in (PNG_GREY, PNG_GREY_ALPHA) or picture.mode == "L" or _has_grey_palette(picture)
    keep_indices = as_mask and picture.mode == "P" and not is_grey
    is_rgb = not (is_grey or keep_indices)
    names = RGB_NAMES if is_rgb else ("",)

    def plane(z: int, time: int) -> np.ndarray:
        if bits == 16 and colour_type != PNG_GREY:  # Pillow would cut these to 8 bits.
            import imagecodecs

            file.seek(0)
            pixels = imagecodecs.png_decode(file.read())
        elif bits == 16 or keep_indices or picture.mode in ("L", "LA", "RGB", "RGBA"):
            pixels = np.array(picture)
        else:
            pixels = np.array(picture.convert("RGBA" if is_rgb else "LA"))
        pixels = np.atleast_3d(pixels)
        if as_mask and pixels.shape[2] > len(names):  # A transparent pixel is unpainted, whatever colour it hides.
            pixels[pixels[..., -1] == 0] = 0
        return pixels[..., : len(names)]

    dtype = np.dtype(np.uint16 if bits == 16 else np.uint8)
    return Stack(Header(picture.height, picture.width, dtype, names, None, is_rgb), plane, _orientation(picture))


def _orientation(picture: ImageFile.ImageFile) -> int:
    """From the Exif block alone. `getexif` would decode a PNG, and heed XMP, which browsers don't."""
    exif = PIL.Image.Exif()
    with contextlib.suppress(SyntaxError, ValueError, OSError, struct.error):  # Viewers pass over a damaged block too.
        exif.load(picture.info.get("exif", b""))
        if (orientation := exif.get(ExifTags.Base.Orientation)) in range(1, 9):
            return int(orientation or 1)
    return 1


def _has_grey_palette(picture: ImageFile.ImageFile) -> bool:
    """Whether it is a grey picture that a program has packed into a palette, in whatever order."""
    if picture.mode != "P" or not picture.palette:
        return False
    colours = bytes(picture.palette.palette)
    red, green, blue = colours[0::3], colours[1::3], colours[2::3]
    return red == green == blue and 0 in red and len(set(red)) == len(red)


def _pick(choice: int | str | None, count: int, noun: str, projections: tuple[str, ...]) -> range:
    """The planes along one axis that a choice takes."""
    if count == 1 or choice in projections:
        return range(count)
    if choice is None:
        ways = "one of them, or a projection (max or mean)" if projections else "one of them"
        raise InputError(f"it has {count} {noun}s. Choose {ways}.")
    if not isinstance(choice, int) or not 1 <= choice <= count:
        raise InputError(f"it has no {noun} {choice}. Choose from 1 to {count}.")
    return range(choice - 1, choice)


def _project(planes: Iterable[np.ndarray], how: int | str | None) -> np.ndarray:
    """Combine planes as they are read, so that a deep stack takes the memory of a shallow one."""
    rest = iter(planes)
    result = next(rest)
    dtype, count = result.dtype, 1
    for plane in rest:
        result = np.add(result, plane, dtype=np.float64) if how == "mean" else np.fmax(result, plane)
        count += 1
    if how == "mean" and count > 1:
        result = (result / count if dtype.kind == "f" else np.rint(result / count)).astype(dtype)
    return result
