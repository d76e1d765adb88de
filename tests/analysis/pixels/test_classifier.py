from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.pixels import classifier as module
from cytoquorum.analysis.pixels.classifier import Classifier, segment, train
from cytoquorum.analysis.pixels.overlap import dice
from cytoquorum.analysis.pixels.samples import Painted, gather
from cytoquorum.analysis.pixels.settings import METHODS, Settings
from cytoquorum.analysis.pixels.validation import held_out_accuracy, stroke_numbers


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_the_discs_and_survives_saving(scene, method):
    image, strokes, truth = scene
    classifier = train([Painted(image, strokes)], Settings(method))
    mask, doubt = classifier.classify_with_doubt(image)
    assert (mask == truth).mean() > 0.96
    assert doubt[strokes > 0].mean() < 64
    assert np.array_equal(Classifier.from_bytes(classifier.to_bytes()).classify(image), mask)


@pytest.mark.parametrize("method", ["fast", "svm"])
@pytest.mark.parametrize(
    "convert",
    [
        lambda image: image.astype(np.uint16) * 16,
        lambda image: (image[..., 2].astype(np.uint16) * 257).astype(">u2"),
        lambda image: image.astype(np.float32) / 1e6,
        lambda image: image[..., 1:].astype(np.int16) - 100,
        lambda image: np.dstack([image, image[..., :1], np.zeros_like(image[..., :1])]),
    ],
    ids=["12-bit", "16-bit grey", "float", "signed, two channels", "five channels, one empty"],
)
def test_any_depth_and_number_of_channels(scene, convert, method):
    image, strokes, truth = scene
    assert (segment(convert(image), strokes, Settings(method)) == truth).mean() > 0.9


@pytest.mark.parametrize("depth", [np.uint8, np.uint16])
def test_another_brightness_is_held_back_only_if_it_spoils_the_mask(depth):
    y, x = np.mgrid[:150, :150]
    discs = (y % 30 - 15) ** 2 + (x % 30 - 15) ** 2 < 170  # they cover more than the background does
    rng = np.random.default_rng(0)
    glow = ndimage.gaussian_filter(discs * np.kron(rng.uniform(40, 80, (5, 5)), np.ones((30, 30))), 1)

    def field(gain, ground=10):
        return (rng.normal(ground + gain * glow, 2).clip(0) * (1 if depth is np.uint8 else 16)).astype(depth)

    classifier = train([Painted(field(1), (1 + discs) * (y % 15 < 2) * (abs(x % 30 - y % 30) < 2))])
    for gain, ground, unlike in [(1, 10, False), (2.5, 10, False), (0.3, 10, True), (0.1, 10, True), (1, 45, True)]:
        image = field(gain, ground)
        mask = classifier.classify(image)
        assert (dice(mask, 1 + discs, 2) < 0.8) == unlike
        assert classifier.is_unlike(image) == classifier.is_unlike(image, mask) == unlike


def test_an_empty_field_is_no_stranger_but_another_stain_is(scene):
    image, strokes, _ = scene
    classifier = train([Painted(image, strokes)])
    assert not classifier.is_unlike(np.tile(image[:5], (8, 1, 1)))
    assert classifier.is_unlike((image * [1, 0.8, 1]).astype(np.uint8))


def test_strokes_far_from_any_edge_leave_no_halo_and_no_rim(scene):
    image, strokes, truth = scene
    assert (segment(image, strokes) == truth).mean() > 0.995
    soft = segment(ndimage.gaussian_filter(image, (1.5, 1.5, 0)), strokes)
    assert (soft[:, 30:60] == 2).sum() < 0.1 * (truth == 3).sum()  # no blue around the brown discs


def test_texture_tells_apart_what_colour_cannot():
    truth = np.ones((100, 100), np.uint8)
    truth[:, 50:] = 2
    image = (128 + np.random.default_rng(0).normal(0, 1, truth.shape) * np.array([0, 10, 25])[truth]).clip(0, 255)
    strokes = truth * (np.arange(100) % 25 < 4)[:, None]
    assert (segment(image, strokes, Settings("svm")) == truth).mean() < 0.8
    assert (segment(image, strokes) == truth).mean() > 0.93


@pytest.mark.parametrize("choices", [Settings(), Settings("svm"), Settings("svm", median=3, neighbours=True)])
def test_tiles_and_the_colour_table_change_no_label(scene, choices, monkeypatch):
    image, strokes, _ = scene
    classifier = train([Painted(image, strokes)], choices)
    values = classifier.training.recipe.compute(image, (slice(0, 120), slice(0, 150)))
    monkeypatch.setattr(module, "_TILE", 37)
    assert np.array_equal(classifier.classify(image).ravel(), classifier.predict(values.reshape(len(values), -1).T))


def test_strokes_on_several_images_train_one_model_and_keep_their_numbers(scene):
    image, strokes, truth = scene
    numbers = np.array([0, 7, 255, 40])
    painted = [Painted(image, numbers[strokes] * (strokes == value)) for value in (1, 2, 3)]
    assert (train(painted).classify(image) == numbers[truth]).mean() > 0.96


def test_a_small_class_keeps_all_its_pixels(scene):
    image, _, truth = scene
    samples = gather([Painted(image, truth)], Settings(pixels=4000)).painted
    assert np.bincount(samples.classes).tolist() == [0, 1502, 1502, (truth == 3).sum()]
    assert np.array_equal(samples.values[:, :3], image[samples.places[:, 1], samples.places[:, 2]])


@pytest.mark.parametrize("method", METHODS)
def test_one_pixel_of_each_class_is_enough(method):
    image = np.array([[10, 10, 200, 200]], np.uint8)
    assert segment(image, np.array([[1, 0, 0, 2]]), Settings(method, "colour")).tolist() == [[1, 1, 2, 2]]


def test_fuzzy_c_means_trains_alone_or_with_strokes(scene):
    image, strokes, truth = scene
    darkest_first = np.array([0, 3, 2, 1])[truth]
    assert (segment(image, None, Settings("svm", clusters=3)) == darkest_first).mean() > 0.96
    assert (segment(image, strokes, Settings("svm", fuzzy=True)) == truth).mean() > 0.96


def test_accuracy_holds_out_whole_strokes():
    """Each stroke has a grey of its own that says nothing of its class, so only a leak could score well."""
    image = np.arange(0, 240, 10, np.uint8).repeat(4)[None].repeat(10, axis=0)
    painted = [Painted(image, (1 + image // 10 % 2) * (np.arange(96) % 4 < 3))]
    classifier = train(painted, Settings("rf", "colour"))
    result = held_out_accuracy(classifier, painted)
    samples = classifier.training.painted
    assert (classifier.predict(samples.values) == samples.classes).all()
    assert result.strokes == 24
    assert result.accuracy < 0.5


def test_touching_strokes_are_one_and_a_lone_stroke_gives_no_accuracy(scene):
    strokes = np.zeros((120, 150), np.uint8)
    strokes[0, :9] = strokes[1, 9:20] = strokes[-1, :9] = 1
    strokes[15, 10:20] = 2
    painted = [Painted(scene[0], strokes)]
    classifier = train(painted)
    assert len(set(stroke_numbers(painted, classifier.training.painted))) == 3
    result = held_out_accuracy(classifier, painted)
    assert np.isnan(result.accuracy)
    assert result.lone_classes == [2]


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda image, strokes: segment(image, 0 * strokes), "Nothing is painted"),
        (lambda image, strokes: segment(image, strokes == 2), "Only class 1"),
        (lambda image, strokes: segment(image, strokes[:50]), "150 × 50 pixels, but the image is 150 × 120"),
        (lambda image, strokes: segment(image, strokes.astype(int) * 100), "from 1 to 255"),
        (lambda image, strokes: segment(image, image[..., 0]), "hard-edged pencil"),
        (lambda image, strokes: segment(0 * image, None, Settings(clusters=2)), "too few different colours"),
        (lambda image, strokes: train([Painted(image, strokes)]).classify(image[..., 0]), "8-bit with 1 channel,"),
        (lambda image, strokes: train([Painted(image, strokes), Painted(image / 2, strokes)]), "of one kind"),
        (lambda image, strokes: Classifier.from_bytes(b"PK"), "not a cytoquorum pixel classifier"),
        (lambda image, strokes: Settings(gamma=float("nan")), "positive numbers"),
    ],
)
def test_unusable_input_is_explained(scene, attempt, message):
    with pytest.raises(InputError, match=message):
        attempt(*scene[:2])


def test_the_manuals_example_runs():
    manual = (Path(__file__).parents[3] / "docs/api.md").read_text(encoding="utf-8")
    names = {}
    exec(manual.split("```python")[-1].split("```")[0], names)
    assert sum(names["result"].area_um2.values()) == 512 * 512 / 4
