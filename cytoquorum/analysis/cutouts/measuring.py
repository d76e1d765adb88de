"""Reading many cutouts and measuring each, with only a few in memory at a time."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from joblib import cpu_count
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from cytoquorum.analysis.cutouts.features import SAMPLE, Recipe, paper_crop, recipe_for
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.imaging.folders import File
from cytoquorum.analysis.imaging.image import RGB_NAMES, Image
from cytoquorum.analysis.progress import Progress, silent

MOST_PIXELS = 16_000_000
SAMPLE_BYTES = 200_000_000
PLANES_AT_ONCE = 48  # cutouts times channels in a batch: few enough to stay in the processor's cache
MOST_THREADS = 4  # more would wait for Python, which runs in one at a time


@dataclass(frozen=True)
class Cutout:
    file: File
    pixel_size_um: float | None = None  # overrides the file's

    def read(self) -> Image:
        image = self.file.read_image(max_pixels=MOST_PIXELS)
        return replace(image, pixel_size_um=self.pixel_size_um or image.pixel_size_um)


@dataclass(frozen=True)
class Measured:
    recipe: Recipe
    rows: NDArray[np.float32]  # one for each cutout; zeros for those in `failed`
    unscaled: NDArray[np.bool_]  # the recipe wanted a window in µm that the cutout could not give
    failed: dict[int, str]  # a cutout's place: why it has no row

    @property
    def usable(self) -> NDArray[np.bool_]:
        return ~np.isin(np.arange(len(self.rows)), list(self.failed))

    @property
    def notes(self) -> list[str]:
        notes, total = [], len(self.rows)
        if count := np.count_nonzero(self.unscaled):
            caveat = (
                " or span under 50 µm, so the paper's recipe took the whole image."
                if self.recipe.name == "paper"
                else f", and were taken to be {self.recipe.window_um:g} µm wide, like the training images."
            )
            notes.append(f"{count:,} of {total:,} images have no pixel size{caveat}")
        if self.failed:
            notes.append(f"{len(self.failed):,} of {total:,} images could not be used. {self.failed[min(self.failed)]}")
        return notes


def choose_recipe(cutouts: Sequence[Cutout], name: str) -> Recipe:
    """From an even sample of the cutouts."""
    sample: list[Image] = []
    problem = InputError("There are no images.")
    for cutout in cutouts[:: len(cutouts) // SAMPLE + 1]:
        try:
            sample.append(cutout.read())
        except InputError as error:
            problem = error
        if sum(image.pixels.nbytes for image in sample) > SAMPLE_BYTES:
            break
    if not sample:
        raise problem
    return recipe_for(sample, name)


def measure(
    recipe: Recipe, cutouts: Sequence[Cutout], *, strict: bool = False, progress: Progress = silent
) -> Measured:
    """Cutouts that cannot be read are listed, and so are those with other channels, unless `strict` refuses them."""
    rows = np.zeros((len(cutouts), len(recipe.feature_names)), np.float32)
    failed: dict[int, str] = {}
    unscaled = np.zeros(len(cutouts), bool)
    reading = threading.Lock()  # the cutouts may share a ZIP

    def readable(places: range) -> Iterator[Image]:
        for place in places:
            try:
                with reading:
                    image = cutouts[place].read()
            except InputError as error:
                failed[place] = str(error)
                continue
            if not strict and recipe.channels == RGB_NAMES and image.pixels.shape[2] == 1:
                # Some programs save a colour picture as grey when it happens to have no colour.
                image = Image(image.pixels.repeat(3, axis=2), RGB_NAMES, image.pixel_size_um, is_rgb=True)
            try:
                recipe.channel_order(image)
            except InputError as error:
                failed[place] = f"{cutouts[place].file.name} does not fit: {error}"
                if strict:
                    raise InputError(failed[place]) from None
                continue
            unscaled[place] = _is_unscaled(recipe, image)
            yield image

    def fill(places: range) -> int:
        if len(found := recipe.rows(readable(places))):
            rows[[place for place in places if place not in failed]] = found
        return places.stop

    size = max(PLANES_AT_ONCE // len(recipe.channels), 1)
    batches = [range(start, min(start + size, len(cutouts))) for start in range(0, len(cutouts), size)]
    with threadpool_limits(1):  # the matrices are too small to share out
        threads = ThreadPoolExecutor(min(cpu_count(), MOST_THREADS))
        try:
            for done in threads.map(fill, batches):
                progress("Measuring images", done, len(cutouts))
        finally:
            threads.shutdown(cancel_futures=True)
    return Measured(recipe, rows, unscaled, failed)


def _is_unscaled(recipe: Recipe, image: Image) -> bool:
    if recipe.name == "paper":
        return paper_crop(image.pixels, image.pixel_size_um) is None
    return bool(recipe.window_um and not image.pixel_size_um)
