"""From a cutout's pixels to its row of features, by the paper's recipe or the default one."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage import color, transform, util

from cytoquorum.analysis.cutouts import shape, stains, texture
from cytoquorum.analysis.cutouts.geometry import RADIUS, SIDE, blur, resample
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.imaging.display import Display, composite, is_brightfield, propose_display
from cytoquorum.analysis.imaging.image import MAX_CHANNELS, RGB_NAMES, Image, channel_order

# Stored features and models name this. A change to any measure needs a new number, with the old measure kept.
FEATURES_VERSION = 1
PAPER_WINDOW_UM = 50.0
PAPER_SIDE = 50
SAMPLE = 200  # cutouts from which a recipe is chosen


@dataclass(frozen=True)
class Recipe:
    """Everything that decides a row of features. It is the same for every cutout that a model ever sees."""

    name: str
    channels: tuple[str, ...]
    bright_field: bool  # objects are darker than their ground
    full_scale: tuple[float, ...]  # the brightness of each channel that counts as 1
    window_um: float | None  # the width that is measured; the whole cutout where pixel sizes are unknown
    version: int = FEATURES_VERSION
    display: Display | None = None  # for the paper's recipe, which needs colour pictures

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Recipe":
        """The inverse of `asdict`. Raises ValueError for one that `recipe_for` cannot have made."""
        channels, full_scale = tuple(map(str, stored["channels"])), tuple(map(float, stored["full_scale"]))
        window_um = None if stored["window_um"] is None else float(stored["window_um"])
        sizes = np.array([*full_scale, 1 if window_um is None else window_um])
        if not (0 < len(channels) == len(full_scale) <= MAX_CHANNELS and (np.isfinite(sizes) & (sizes > 0)).all()):
            raise ValueError("not a recipe")
        return cls("default", channels, bool(stored["bright_field"]), full_scale, window_um, int(stored["version"]))

    @cached_property
    def feature_names(self) -> list[str]:
        if self.name == "paper":
            return [f"{part} of pixel {place}" for place in range(PAPER_SIDE**2) for part in ("Hue", "Saturation")]
        blank = np.zeros((1, len(self.channels), SIDE, SIDE), np.float32)
        return [name for name, _ in self._measures(blank, np.ones(1))]

    def measures(self, rows: NDArray) -> NDArray:
        """The columns of default rows that the forest and the SVM use."""
        return rows[:, : -len(self.channels) * stains.HISTOGRAM_BINS]

    def histograms(self, rows: NDArray) -> NDArray:
        """The last columns of default rows: colour histograms, for the label-free baseline."""
        return rows[:, -len(self.channels) * stains.HISTOGRAM_BINS :]

    def rows(self, images: Iterable[Image]) -> NDArray[np.float32]:
        """For a batch of a few dozen at most. Each image is let go before the next is taken."""
        if self.name == "paper":
            return np.array([_paper_row(image, self.display) for image in images])
        frames = [(self._stain_amounts(image), self.window_um or max(image.pixels.shape[:2])) for image in images]
        if not frames:
            return np.empty(0, np.float32)
        amounts, widths = map(np.array, zip(*frames, strict=True))
        return np.array([values for _, values in self._measures(amounts, widths)], np.float32).T

    def channel_order(self, image: Image) -> list[int]:
        """Where the image has each of our channels: by name where both sides have names, and else by position."""
        names = channel_names(image)
        if (order := channel_order(names, self.channels)) is None:
            raise InputError(f"its channels are {', '.join(names)}, and the model needs {', '.join(self.channels)}.")
        return order

    def _measures(self, amounts: NDArray, widths: NDArray) -> shape.Measures:
        heights, contrast = shape.relief(amounts.mean(axis=1))
        yield "Width of the cutout", np.log(widths)
        yield "Contrast of the object", np.log(contrast + 0.01)

        outlines = {name: shape.outline(heights, level) for name, level in shape.OUTLINES.items()}
        for name, outline in outlines.items():
            for measure, value in shape.outline_measures(outline):
                yield f"{measure} ({name})", value

        whole = outlines["outline"].whole
        own = np.where(whole.any(axis=(1, 2), keepdims=True), whole, RADIUS < 6)
        closeness = blur(own.astype(np.float32), 3.0)
        regions = {"the object": own, "its halo": (closeness > 0.03) & ~own, "the surroundings": closeness <= 0.03}
        yield from texture.ring_measures(heights, own)
        yield from texture.texture_measures(heights, regions)
        yield from stains.stain_measures(amounts, self.channels, regions)
        yield from stains.histogram_measures(amounts, self.channels)

    def _stain_amounts(self, image: Image) -> NDArray:
        """(channels, SIDE, SIDE), from 0 for no stain to about 1, whether the stain absorbs light or gives it off."""
        size_um = image.pixel_size_um
        span = self.window_um / size_um if self.window_um and size_um else max(image.pixels.shape[:2])
        planes = _brightness(np.moveaxis(image.pixels, 2, 0)[self.channel_order(image)].copy())
        planes /= np.array(self.full_scale, np.float32)[:, None, None]
        if not self.bright_field:
            return np.sqrt(resample(planes, span))  # the root evens out photon noise, and lifts dim stains
        # Black bars pad cutouts from the edge of a slide. They are not dense stain.
        picture = np.outer(planes.any(axis=(0, 2)), planes.any(axis=(0, 1)))
        if picture.any() and not picture.all():
            planes[:, ~picture] = np.median(planes[:, picture], axis=1)[:, None]
        return np.log(1.1 / (resample(planes, span) + 0.1)) / np.float32(np.log(11))  # optical density


def recipe_for(sample: Sequence[Image], name: str = "default") -> Recipe:
    """The recipe that suits cutouts like these. It looks at no labels."""
    channels = Counter(channel_names(cutout) for cutout in sample).most_common(1)[0][0]
    sample = [cutout for cutout in sample if channel_names(cutout) == channels]
    if name == "paper":
        return paper_recipe(channels, propose_display(sample))

    frames = np.stack([resample(np.moveaxis(_brightness(c.pixels), 2, 0), max(c.pixels.shape[:2])) for c in sample])
    if all(cutout.pixels.dtype == np.uint8 for cutout in sample):
        full_scale = np.ones(len(channels))
    else:
        # A camera seldom fills 16 bits. Powers of two keep the recipe the same as more cutouts come.
        brightest = np.quantile(frames.max(axis=(2, 3)), 0.95, axis=0)
        full_scale = 2 ** np.ceil(np.log2(np.where(brightest > 0, brightest, 1)))
    widths = sorted(max(c.pixels.shape[:2]) * c.pixel_size_um for c in sample if c.pixel_size_um)
    window_um = round(widths[len(widths) // 2], 3) if widths else None
    return Recipe(name, channels, is_brightfield(sample), tuple(full_scale.tolist()), window_um)


def paper_recipe(channels: tuple[str, ...], display: Display) -> Recipe:
    """The paper had RGB pictures. Other images become one through `display`."""
    return Recipe("paper", channels, False, (), PAPER_WINDOW_UM, display=display)


def channel_names(image: Image) -> tuple[str, ...]:
    if image.is_rgb:
        return RGB_NAMES
    unnamed = _unnamed(image.pixels.shape[2])
    return tuple(name or default for name, default in zip(image.channel_names, unnamed, strict=True))


def _unnamed(count: int) -> tuple[str, ...]:
    return ("Grey",) if count == 1 else tuple(f"Channel {number}" for number in range(1, count + 1))


def paper_crop(pixels: NDArray, pixel_size_um: float | None) -> NDArray | None:
    """The central 50 × 50 µm, unless the pixel size is unknown or the cutout is smaller."""
    side = round(PAPER_WINDOW_UM / pixel_size_um) if pixel_size_um else 0
    if not 0 < side <= min(pixels.shape[:2]):
        return None
    top, left = (pixels.shape[0] - side) // 2, (pixels.shape[1] - side) // 2
    return pixels[top : top + side, left : left + side]


def _brightness(pixels: NDArray) -> NDArray[np.float32]:
    values = util.img_as_float32(pixels)
    return values if pixels.dtype.kind == "u" else np.clip(np.nan_to_num(values, posinf=0), 0, None)


def _paper_row(image: Image, display: Display | None) -> NDArray[np.float32]:
    """Crop 50 × 50 µm, blur by 1 pixel, resize to 50 × 50, and keep hue and saturation."""
    pixels = image.pixels if image.is_rgb or not display else composite(image.pixels, display)
    cropped = paper_crop(pixels, image.pixel_size_um)
    rgb = _brightness(pixels if cropped is None else cropped).astype(np.float64)
    blurred = ndimage.gaussian_filter(rgb, (1, 1, 0), mode="nearest")
    planes = [transform.resize(blurred[..., c], (PAPER_SIDE, PAPER_SIDE), anti_aliasing=False) for c in range(3)]
    return color.rgb2hsv(np.dstack(planes))[..., :2].astype(np.float32).ravel()
