"""Zeiss CZI and Nikon ND2, through the readers in the `microscopes` extra."""

import contextlib
import importlib
import io
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import IO, Any

import numpy as np

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.imaging.image import RGB_NAMES, Header, Stack

CZI_TYPES = {"Gray8": "u1", "Gray16": "u2", "Gray32Float": "f4", "Bgr24": "u1", "Bgr48": "u2", "Bgr96Float": "f4"}


@contextlib.contextmanager
def open_czi(file: IO[bytes], position: int) -> Iterator[Stack]:
    reader = _extra("pylibCZIrw.czi", "CZI")
    with _on_disk(file, ".czi") as path, reader.open_czi(str(path)) as czi:
        bounds = czi.total_bounding_box
        channels, slices, times = (range(*bounds[axis]) for axis in "CZT")
        scenes = sorted(czi.scenes_bounding_rectangle) or [None]
        scene = scenes[position % len(scenes)]
        area = czi.total_bounding_rectangle if scene is None else czi.scenes_bounding_rectangle[scene]
        types = czi.pixel_types.values()
        is_rgb = any(kind.startswith("Bgr") for kind in types)
        if is_rgb and len(channels) > 1:
            raise InputError("it has several colour images in one. Export the one that you need as a TIFF.")
        metadata = czi.metadata["ImageDocument"]["Metadata"]
        described = _listed(metadata, "Information", "Image", "Dimensions", "Channels", "Channel")
        names = tuple(channel.get("@Name", "") for channel in described)
        if len(names) != len(channels):
            names = ("",) * len(channels)
        metres = {step["@Id"]: step.get("Value") for step in _listed(metadata, "Scaling", "Items", "Distance")}

        def plane(z: int, time: int) -> np.ndarray:
            places = [{"C": channel, "Z": slices[z], "T": times[time]} for channel in channels]
            pixels = np.concatenate([czi.read(plane=place, scene=scene) for place in places], axis=2)
            return pixels[..., ::-1] if is_rgb else pixels

        header = Header(
            height=area.h,
            width=area.w,
            dtype=np.result_type(*(CZI_TYPES[kind] for kind in types)),
            channel_names=RGB_NAMES if is_rgb else names,
            pixel_size_um=float(metres.get("X") or 0) * 1e6 or None,
            is_rgb=is_rgb,
            slices=len(slices),
            times=len(times),
            positions=len(scenes),
        )
        yield Stack(header, plane)


@contextlib.contextmanager
def open_nd2(file: IO[bytes], position: int) -> Iterator[Stack]:
    reader = _extra("nd2", "ND2")
    with _on_disk(file, ".nd2") as path, reader.ND2File(path) as nd2:
        sizes = nd2.sizes
        if set(sizes) - set("PTZCYXS") or (nd2.is_rgb and "C" in sizes):
            raise InputError("its layout is not supported. Export the images that you need as TIFF.")
        described = nd2.metadata.channels
        names = RGB_NAMES if nd2.is_rgb else tuple(channel.channel.name for channel in described)
        positions = sizes.get("P", 1)

        def plane(z: int, time: int) -> np.ndarray:
            wanted = {"P": position % positions, "T": time, "Z": z}
            number = next(n for n, place in enumerate(nd2.loop_indices) if place.items() <= wanted.items())
            frame = np.array(nd2.read_frame(number))  # A copy: the frame is a view of the open file.
            if nd2.is_rgb:
                return frame[..., 2::-1]
            return np.moveaxis(frame.reshape(len(names), sizes["Y"], sizes["X"]), 0, 2)

        header = Header(
            height=sizes["Y"],
            width=sizes["X"],
            dtype=nd2.dtype,
            channel_names=names,
            pixel_size_um=nd2.voxel_size().x if described[0].volume.axesCalibrated[0] else None,
            is_rgb=nd2.is_rgb,
            slices=sizes.get("Z", 1),
            times=sizes.get("T", 1),
            positions=positions,
        )
        yield Stack(header, plane)


def _extra(module: str, kind: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        if kind == "CZI" and sys.version_info >= (3, 14):
            raise InputError("Zeiss' reader of CZI files needs Python 3.13 or earlier. Or export as TIFF.") from error
        raise InputError(f'{kind} files need an extra. In the clone, run: pip install ".[microscopes]"') from error


@contextlib.contextmanager
def _on_disk(file: IO[bytes], suffix: str) -> Iterator[Path]:
    """Both readers need a real file, and ours may come from an archive or from object storage.

    One that is on the disk is not copied, since it is opened once for each of its stage positions.
    """
    raw = getattr(file, "raw", None)
    if isinstance(raw, io.FileIO) and str(raw.name).lower().endswith(suffix):
        yield Path(str(raw.name))
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "image" + suffix)
        with path.open("wb") as copy:
            shutil.copyfileobj(file, copy)
        yield path


def _listed(tree: Any, *keys: str) -> list[dict[str, Any]]:
    """The elements at a path in XML that was turned into dictionaries, where a lone element is not in a list."""
    for key in keys:
        tree = (tree or {}).get(key)
    return tree if isinstance(tree, list) else [tree] if tree else []
