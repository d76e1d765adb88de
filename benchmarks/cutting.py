"""Finding and cutting nuclei, against scikit-image's textbook route.

python -m benchmarks.cutting [accuracy] [speed]
python -m benchmarks.cutting score IMAGE LABELS
"""

import functools
import math
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage
from skimage import feature, filters, measure, morphology, segmentation

from benchmarks.drawn_nuclei import HARDER, DrawnField, load, recall_and_precision
from cytoquorum.__main__ import main as cytoquorum
from cytoquorum.analysis.imaging.finding import find_objects
from cytoquorum.analysis.imaging.objects import FieldObject
from cytoquorum.analysis.imaging.reading import read_image, read_labels
from cytoquorum.analysis.imaging.scale import nuclear_signal, searched_channel

SIDE, CUTOUT, ROUNDS = 4000, 100, 2


def textbook(plane: np.ndarray, diameter: float, square: bool = False) -> list[FieldObject]:
    """It is told the nuclei's diameter, and its top-hat gets a decomposed disc or, quicker still, a square."""
    smooth = filters.gaussian(plane.astype(np.float32), 1, preserve_range=True)
    width = 2 * round(diameter) + 1
    if square:
        footprint = morphology.footprint_rectangle((width, width), decomposition="separable")
    else:
        footprint = morphology.disk(width // 2, decomposition="crosses")
    flat = morphology.white_tophat(smooth, footprint)
    mask = flat > filters.threshold_otsu(flat)
    distance = ndimage.distance_transform_edt(mask)
    peaks = feature.peak_local_max(distance, min_distance=round(diameter / 3), exclude_border=False)
    seeds = np.zeros(mask.shape, np.int32)
    seeds[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    regions = measure.regionprops(segmentation.watershed(-distance, seeds, mask=mask))
    return [FieldObject(r.centroid[1] + 0.5, r.centroid[0] + 0.5) for r in regions if r.area > 0.05 * diameter**2]


def drawn_diameter(field: DrawnField) -> float:
    areas = np.bincount(field.nuclei.ravel())[1:]
    return float(np.median(np.sqrt(areas[areas > 0] * 4 / np.pi)))


def accuracy() -> None:
    fluorescence = load("fluorescence-nuclei")
    sets = {"fluorescence-nuclei": fluorescence, "he-fields": load("he-fields")}
    sets |= {name: [change(field) for field in fluorescence] for name, change in HARDER.items()}
    print("| Fields | Recall | Precision | Textbook recall | Textbook precision |")
    for name, fields in sets.items():
        ours = [field.score(find_objects(field.image).objects) for field in fields]
        theirs = [
            field.score(textbook(nuclear_signal(field.image, searched_channel(field.image)), drawn_diameter(field)))
            for field in fields
        ]
        figures = *recall_and_precision(ours), *recall_and_precision(theirs)
        print(f"| {name} |", " | ".join(f"{figure:.1%}" for figure in figures), "|")


def score(image: Path, labels: Path) -> None:
    """Any other field, against a label image of its nuclei."""
    field = DrawnField(image.stem, read_image(image), read_labels(labels))
    figures = recall_and_precision([field.score(find_objects(field.image).objects)])
    print("Recall {:.1%}, precision {:.1%}".format(*figures))


def textbook_cut(path: Path, out: Path, diameter: float, square: bool) -> None:
    pixels = tifffile.imread(path)
    padded = np.pad(pixels, ((0, 0), (CUTOUT // 2,) * 2, (CUTOUT // 2,) * 2))
    out.mkdir()
    for number, one in enumerate(textbook(pixels[0], diameter, square)):
        cutout = padded[:, int(one.y) : int(one.y) + CUTOUT, int(one.x) : int(one.x) + CUTOUT]
        tifffile.imwrite(out / f"{number}.tif", cutout, photometric="minisblack")


def our_cut(path: Path, out: Path) -> None:
    cytoquorum(["cut", str(path), "--size", str(CUTOUT), "--out", str(out)], standalone_mode=False)


def speed() -> None:
    fields = {field.name: field for field in load("fluorescence-nuclei")}
    rng = np.random.default_rng(0)
    for field in (fields["field_a90cad45"], fields["field_8c3ef7aa"]):
        plane = field.image.pixels[..., 0].astype(np.uint16) * 16
        mosaic = np.pad(plane, [(0, SIDE - length) for length in plane.shape], "symmetric")
        pixels = np.stack([mosaic, mosaic.T // 2, mosaic[::-1] // 3]) + rng.integers(0, 16, (3, SIDE, SIDE), np.uint16)
        diameter = drawn_diameter(field)
        routes = {
            "ours": our_cut,
            "textbook": functools.partial(textbook_cut, diameter=diameter, square=False),
            "textbook with a square": functools.partial(textbook_cut, diameter=diameter, square=True),
        }
        seconds = dict.fromkeys(routes, math.inf)
        for name in list(routes) * ROUNDS:
            with tempfile.TemporaryDirectory() as scratch:
                path = Path(scratch, "field.tif")
                tifffile.imwrite(path, pixels, imagej=True, metadata={"axes": "CYX", "Labels": ["DAPI", "CK", "CD45"]})
                started = time.perf_counter()
                routes[name](path, Path(scratch, "out"))
                seconds[name] = min(seconds[name], time.perf_counter() - started)
        for name, best in seconds.items():
            print(f"Nuclei of {diameter:.0f} pixels, {name}: {best:.1f} s ({best / seconds['ours']:.1f}×)", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["score"]:
        score(*map(Path, sys.argv[2:]))
    else:
        for part in sys.argv[1:] or ["accuracy", "speed"]:
            {"accuracy": accuracy, "speed": speed}[part]()
