"""Training a pixel classifier, applying it, and keeping it in a file."""

import itertools
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, fields, replace
from functools import cache, cached_property, partial

import numpy as np
from threadpoolctl import ThreadpoolController

from cytoquorum.analysis import stored
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.imaging.image import Image
from cytoquorum.analysis.pixels import fuzzy
from cytoquorum.analysis.pixels.features import Recipe, feature_names
from cytoquorum.analysis.pixels.likeness import Look, is_unlike, looks_of
from cytoquorum.analysis.pixels.methods import doubts, fit_method, winners
from cytoquorum.analysis.pixels.samples import (
    Painted,
    Samples,
    TooFewClasses,
    Training,
    describe,
    gather,
    in_one_order,
    with_channels,
)
from cytoquorum.analysis.pixels.settings import MOST_PIXELS, Settings
from cytoquorum.analysis.pixels.tiles import Box, boxes
from cytoquorum.analysis.progress import Progress, silent

FORMAT = ("pixel classifier", 1)
_TILE = 512
_CHUNK = 32_768  # pixels scored at once
_LOOK_TILES, _LOOK_PIXELS = 32, 20_000  # how much of an image is looked at to tell its colours
_PARTS = ("painted", "anywhere")

_libraries = cache(ThreadpoolController)


def _examples(training: Training, settings: Settings) -> Samples:
    """The pixels to learn from: the strokes', fuzzy C-means's, or both."""
    painted, anywhere = training.painted, training.anywhere
    if settings.clusters:
        centres = fuzzy.find_centres(anywhere.colours, settings.clusters, np.random.default_rng(settings.seed))
        rows, clusters = fuzzy.certain_pixels(anywhere.colours, centres)
        numbers = np.array(settings.cluster_classes or range(1, settings.clusters + 1), np.uint8)
        return replace(anywhere[rows], classes=numbers[clusters])
    classes = np.unique(painted.classes)
    if len(classes) < 2:
        raise TooFewClasses(classes.tolist())
    if not settings.fuzzy:
        return painted
    means = np.array([painted.colours[painted.classes == value].mean(axis=0) for value in classes])
    rows, clusters = fuzzy.certain_pixels(anywhere.colours, fuzzy.fuzzy_c_means(anywhere.colours, means))
    # A cluster may drift off its class's colours. Then its pixels would teach the opposite of the strokes.
    agreed = fuzzy.memberships(anywhere.colours[rows], means).argmax(axis=1) == clusters
    return Samples.joined([painted, replace(anywhere[rows], classes=classes[clusters])[agreed]])


def _spots(shape: tuple[int, ...]) -> list[tuple[Box, np.ndarray, np.ndarray]]:
    """The pixels that tell an image's colours, always the same for one shape: some tiles, and y and x in each."""
    rng, tiles = np.random.default_rng(0), boxes(shape, _TILE // 2)
    tiles = [tiles[at] for at in rng.permutation(len(tiles))[:_LOOK_TILES]]
    size = (_LOOK_PIXELS // len(tiles), 2)
    spots = [rng.integers([side.stop - side.start for side in box], size=size) for box in tiles]
    return [(box, own[:, 0], own[:, 1]) for box, own in zip(tiles, spots, strict=True)]


def _at_spots(array: np.ndarray) -> np.ndarray:
    return np.concatenate([array[box][y, x] for box, y, x in _spots(array.shape)])


class Classifier:
    """A trained pixel classifier. Make one with `train` or `from_bytes`."""

    def __init__(self, training: Training, settings: Settings, images: Sequence[np.ndarray] = ()) -> None:
        self.training, self.settings, self._images = training, settings, images
        examples = _examples(training, settings)
        self.classes, labels = np.unique(examples.classes, return_inverse=True)
        with _libraries().limit(limits=1):  # on matrices this small, threads only wait for each other
            self.method = fit_method(examples, labels, training.recipe, settings)

    @property
    def reads_as_stored(self) -> bool:
        """One that was saved without its channels' names learnt from files that were neither turned nor inverted."""
        return not self.training.channel_names

    def predict(self, values: np.ndarray) -> np.ndarray:
        """The classes of (pixels, features)."""
        return self.classes[winners(self.method.scores(values.T))]

    def classify(
        self, image: Image | np.ndarray, progress: Progress = silent, threads: int | None = None
    ) -> np.ndarray:
        """The class of every pixel, as uint8 (height, width). An `Image`'s channels are matched by name."""
        return self._apply(image, False, progress, threads)[0]

    def classify_with_doubt(
        self, image: Image | np.ndarray, progress: Progress = silent, threads: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The classes, and how unsure each is: 0 is certain, 255 a tie."""
        mask, doubt = self._apply(image, True, progress, threads)
        return mask, doubt

    @cached_property
    def known_looks(self) -> list[list[Look]]:
        """Those of each image that it learnt from. An overlay does not wait for them."""
        if self._images:
            return [looks_of(self._spot_colours(image), self._spot_classes(image)) for image in self._images]
        # Without the images there are only the strokes, which keep to the clearest places.
        examples = _examples(self.training, self.settings)
        return [looks_of(examples.colours, examples.classes, leeway=2.5)]

    def is_unlike(self, image: Image | np.ndarray, mask: np.ndarray | None = None) -> bool:
        """Whether its colours are too far from the painted images' to trust its mask. Giving that mask saves time."""
        image = self._checked(image)
        classes = self._spot_classes(image) if mask is None else _at_spots(mask)
        return is_unlike(self._spot_colours(image), classes, self.known_looks, partial(self._spot_classes, image))

    def _spot_colours(self, image: np.ndarray) -> np.ndarray:
        return np.nan_to_num(_at_spots(image).astype(float), posinf=0, neginf=0) * self.training.recipe.scale

    def _spot_classes(self, image: np.ndarray, gain: float = 1, offset: float = 0) -> np.ndarray:
        recipe, values = self.training.recipe, []
        for box, y, x in _spots(image.shape):
            tile = image[box] * np.float32(gain) + np.float32(offset / recipe.scale)
            values.append(recipe.compute(tile, (slice(0, len(tile)), slice(0, tile.shape[1])))[:, y, x].T)
        with _libraries().limit(limits=1):
            return self.predict(np.concatenate(values))

    def _checked(self, image: Image | np.ndarray) -> np.ndarray:
        if isinstance(image, Image):
            image = image.in_order(self.training.channel_names, "This image", "the classifier's images").pixels
        image = with_channels(image)
        if describe(image) != self.training.kind:
            raise InputError(f"This image is {describe(image)}, but the classifier's images were {self.training.kind}.")
        return image

    def _apply(self, image: Image | np.ndarray, doubt: bool, progress: Progress, threads: int | None) -> np.ndarray:
        image = self._checked(image)
        few_colours = image.dtype.kind == "u" and image.itemsize * image.shape[2] <= 3
        route = self._by_colour if few_colours and self.training.recipe.reach == 0 else self._by_tile
        return route(image, doubt, progress, threads)

    def _by_tile(self, image: np.ndarray, doubt: bool, progress: Progress, threads: int | None) -> np.ndarray:
        result = np.empty((1 + doubt, *image.shape[:2]), np.uint8)

        def fill(box: Box) -> None:
            features = self.training.recipe.compute(image, box)
            columns = features.reshape(len(features), -1)
            scores = np.hstack(
                [self.method.scores(columns[:, at : at + _CHUNK]) for at in range(0, columns.shape[1], _CHUNK)]
            )
            result[0][box] = self.classes.take(winners(scores)).reshape(features.shape[1:])
            if doubt:
                result[1][box] = doubts(scores).reshape(features.shape[1:])

        tiles = boxes(image.shape, _TILE if self.training.recipe.width <= 64 else _TILE // 2)
        pool = ThreadPoolExecutor(threads or min(os.cpu_count() or 1, 8))
        try:
            with _libraries().limit(limits=1):
                for done, _ in enumerate(pool.map(fill, tiles), start=1):
                    progress("Classifying", done, len(tiles))
        finally:
            pool.shutdown(cancel_futures=True)
        return result

    def _by_colour(self, image: np.ndarray, doubt: bool, progress: Progress, threads: int | None) -> np.ndarray:
        """Classify each distinct colour once, and look the pixels up."""
        size, (height, width) = image.itemsize * image.shape[2], image.shape[:2]
        rows = max(1, 2**17 // width)
        bands = [slice(top, top + rows) for top in range(0, height, rows)]

        def codes(band: slice) -> np.ndarray:
            """Each pixel's bytes as one number: four are read at every pixel, and those of the next masked off."""
            raw = image[band].tobytes() + bytes(3)
            overlapping = np.ndarray((len(raw) - 3) // size, "<u4", raw, strides=size)
            return overlapping & np.intp(256**size - 1)

        table = np.zeros((1 + doubt, 256**size), np.uint8)
        for band in bands:
            table[0][codes(band)] = 1
        present = np.flatnonzero(table[0].view(bool))
        narrow = np.resize(present, (-(-len(present) // 32), 32))  # many tiles, so that every thread has work
        palette = narrow.astype("<u4")[..., None].view(np.uint8)[..., :size].copy().view(image.dtype)
        table[:, narrow] = self._by_tile(palette, doubt, progress, threads)

        result = np.empty((1 + doubt, height, width), np.uint8)
        for band in bands:
            result[:, band] = table.take(codes(band), axis=1).reshape(1 + doubt, -1, width)
        return result

    def to_bytes(self) -> bytes:
        """The settings and training pixels, from which `from_bytes` refits in a moment. They hold no code."""
        training = self.training
        description = {
            "settings": asdict(self.settings),
            "recipe": asdict(training.recipe),
            "kind": training.kind,
            "channel_names": training.channel_names,
            "looks": [[asdict(look) for look in looks] for looks in self.known_looks],
        }
        arrays = {f"{part}_{name}": array for part in _PARTS for name, array in vars(getattr(training, part)).items()}
        return stored.pack(*FORMAT, description, arrays)

    @classmethod
    def from_bytes(cls, content: bytes) -> "Classifier":
        description, arrays = stored.unpack(content, *FORMAT)
        try:
            parts = [Samples(*(arrays[f"{part}_{field.name}"] for field in fields(Samples))) for part in _PARTS]
            recipe = Recipe(**description["recipe"])
            recipe = replace(recipe, names=feature_names(recipe.names, recipe.channels))
            if any(len(part) > MOST_PIXELS or part.values.shape[1] != recipe.width for part in parts):
                raise ValueError("the pixels do not fit their description")
            names = tuple(map(str, description.get("channel_names", ())))
            training = Training(recipe, description["kind"], parts[0], parts[1], names)
            classifier = cls(training, Settings(**description["settings"]))
            if "looks" in description:
                classifier.known_looks = [[Look(**look) for look in looks] for looks in description["looks"]]
                for look in itertools.chain(*classifier.known_looks):  # a damaged one fails here, not in a batch
                    look.distance(replace(look, median=[0] * recipe.channels))
            return classifier
        except (ValueError, KeyError, TypeError, IndexError) as error:
            raise InputError("This pixel classifier is damaged. Download or save it again.") from error


def train(painted: Sequence[Painted], settings: Settings | None = None) -> Classifier:
    """Train one classifier on the strokes of all these images."""
    settings = settings or Settings()
    return Classifier(gather(painted, settings), settings, [one.image for one in in_one_order(painted)])


def segment(image: np.ndarray, strokes: np.ndarray, settings: Settings | None = None) -> np.ndarray:
    """Train on an image's strokes, and give the class of its every pixel."""
    return train([Painted(image, strokes)], settings).classify(image)
