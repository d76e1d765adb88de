"""Store an image with every value, its channel names and its pixel size, in a form that Fiji and QuPath open."""

import functools
import io
import uuid
from typing import IO, Any

import numpy as np

from cytoquorum.analysis.imaging.display import png_bytes
from cytoquorum.analysis.imaging.image import Image


def encode_image(image: Image) -> tuple[bytes, str]:
    """A file's content and suffix: PNG for 8-bit grey and RGB, which holds no pixel size, and else OME-TIFF."""
    if image.is_picture:
        return png_bytes(image.pixels), ".png"
    return tiff_bytes(image), ".tif"


def tiff_bytes(image: Image) -> bytes:
    """An OME-TIFF. It is not compressed, so that a part can be read alone. Noisy deep pixels shrink little anyway."""
    pixels = image.pixels if image.is_rgb else np.moveaxis(image.pixels, 2, 0)
    before, after = _wrapping(pixels.shape, pixels.dtype, image.channel_names, image.pixel_size_um, image.is_rgb)
    return before + pixels.tobytes() + after


@functools.lru_cache(maxsize=16)
def _wrapping(
    shape: tuple[int, ...], dtype: np.dtype, names: tuple[str, ...], pixel_size_um: float | None, is_rgb: bool
) -> tuple[bytes, bytes]:
    """The bytes before and after the pixels, found by writing a blank image of the same kind.

    A field's cutouts all share them. tifffile takes 0.2 ms to write each one whole, which makes cutting a dense field
    half as slow again, and Pillow cannot write OME-TIFF.
    """
    import tifffile

    # A fixed UUID gives the same pixels the same bytes, by which duplicates are told.
    metadata: dict[str, object] = {"axes": "YXS" if is_rgb else "CYX", "UUID": uuid.UUID(int=0).urn}
    if not is_rgb and any(names):
        metadata["Channel"] = {"Name": list(names)}
    if pixel_size_um:
        metadata |= {"PhysicalSizeX": pixel_size_um, "PhysicalSizeY": pixel_size_um}
    empty, zeros = io.BytesIO(), np.zeros(shape, dtype)
    photometric = "rgb" if is_rgb else "minisblack"
    with tifffile.TiffWriter(empty, ome=True) as writer:
        place = writer.write(zeros, photometric=photometric, metadata=metadata, returnoffset=True)
    assert place  # Uncompressed pixels lie in one piece.
    start = place[0]
    return bytes(empty.getbuffer()[:start]), bytes(empty.getbuffer()[start + zeros.nbytes :])


def read_rows(file: IO[bytes], top: int, bottom: int) -> np.ndarray:
    """A band of the pixels in a file from `tiff_bytes`, without reading the rest."""
    import tifffile

    with tifffile.TiffFile(file, name="image.tif") as tiff:
        bands = []
        pages: Any = tiff.series[0]
        for page in pages:
            height, width, samples = page.keyframe.imagelength, page.keyframe.imagewidth, page.keyframe.samplesperpixel
            rows = range(height)[max(top, 0) : bottom]
            tiff.filehandle.seek(page.dataoffsets[0] + rows.start * page.nbytes // height)
            values = tiff.filehandle.read_array(tiff.byteorder + page.dtype.char, len(rows) * width * samples)
            bands.append(values.reshape(len(rows), width, samples))
    return np.concatenate(bands, axis=2)
