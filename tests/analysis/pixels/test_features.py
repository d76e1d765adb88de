import numpy as np
import pytest
from scipy import ndimage
from skimage import color

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.pixels.features import Recipe, feature_names
from cytoquorum.analysis.pixels.tiles import boxes


def features_of(image, *wanted, **options):
    recipe = Recipe(feature_names(wanted, image.shape[2]), image.shape[2], **options)
    return recipe.compute(image, (slice(0, image.shape[0]), slice(0, image.shape[1])))


def test_the_thirteen_features_of_one_colour():
    values = features_of(np.full((6, 6, 3), [100, 60, 40], np.uint8), "thirteen")[:, 3, 3]
    assert len(values) == 13
    assert values[:10] == pytest.approx([100, 60, 40, 200 / 3, 127.5, 76.5, 51, 40, 60, 20])
    assert values[12] == 0


def test_stains_are_scikit_images_deconvolution(scene):
    image = np.maximum(scene[0], 1)
    stains = color.separate_stains(image, color.hdx_from_rgb) * 6 * 255  # it takes a density of 6 as 1
    ours = np.maximum(features_of(image, "haematoxylin", "dab"), 0)
    assert np.allclose(np.moveaxis(ours, 0, 2), stains[..., :2], atol=0.01)


def test_the_gradient_is_that_of_a_least_squares_quadratic(scene):
    y, x = np.mgrid[-2:3, -2:3].reshape(2, -1)
    around = scene[0][5:10, 10:15].mean(axis=2).ravel()
    fit = np.linalg.lstsq(np.column_stack([x, y, x * x, x * y, y * y, np.ones(25)]), around)[0]
    assert features_of(scene[0], "gradient")[0, 7, 12] == pytest.approx(np.hypot(*fit[:2]), rel=1e-4)


def test_smoothing_median_and_neighbours_match_scipy(scene):
    image, red = scene[0], scene[0][..., 0].astype(float)
    weights = np.convolve([1, 2, 1], [1, 0, 2, 0, 1]) / 16
    assert np.allclose(features_of(image, "R_smoother")[0], ndimage.convolve(red, np.outer(weights, weights)))
    assert np.array_equal(features_of(image, "R", median=5)[0], ndimage.median_filter(red, 5))
    assert np.array_equal(features_of(image, "R", neighbours=True)[:, 7, 9], red[6:9, 8:11].ravel())


@pytest.mark.parametrize("channels", [1, 2, 3, 5])
def test_a_pixels_features_do_not_depend_on_its_tile(channels):
    image = np.random.default_rng(channels).integers(0, 256, (70, 45, channels), np.uint8)
    recipe = Recipe(feature_names(["all"], channels), channels, median=3, neighbours=True)
    whole = recipe.compute(image, (slice(0, 70), slice(0, 45)))
    for box in boxes(image.shape, 24):
        assert np.array_equal(recipe.compute(image, box), whole[:, *box])


def test_black_and_missing_values_give_finite_features():
    image = np.zeros((3, 2, 3), np.float32)
    image[0, 0] = np.nan, np.inf, -1
    assert np.isfinite(features_of(image, "all")).all()


def test_an_unknown_feature_lists_the_known_ones():
    with pytest.raises(InputError, match=r"no feature “DAB”.*C1_smooth"):
        feature_names(["DAB"], 1)
