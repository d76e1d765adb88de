import colorsys

import numpy as np
import pytest
from scipy import ndimage

from cytoquorum.analysis.cutouts import shape
from cytoquorum.analysis.cutouts.features import recipe_for
from cytoquorum.analysis.cutouts.geometry import COLUMNS, RADIUS, ROWS
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.imaging.image import Image
from tests.cutout_build import drawn, rgb


def row_of(recipe, image):
    return recipe.rows([image])[0]


def blobs(seed, shape=(70, 70, 3)):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).random(shape), (3, 3, 0))
    return ((noise - noise.min()) / np.ptp(noise) * 255).astype(np.uint8)


@pytest.mark.parametrize("seed", range(6))
def test_quarter_turns_and_flips_change_no_feature(seed):
    pixels = blobs(seed, (70, 70 - 9 * (seed % 2), 3))
    recipe = recipe_for([rgb(pixels)])
    for moved in (np.rot90(pixels), np.rot90(pixels, 2), pixels[::-1], pixels.transpose(1, 0, 2)):
        np.testing.assert_allclose(row_of(recipe, rgb(moved)), row_of(recipe, rgb(pixels)), atol=5e-3)


def test_a_row_does_not_depend_on_the_rest_of_its_batch():
    pictures = [blobs(0), np.zeros((9, 9, 3), np.uint8), drawn("cross", 0), blobs(1, (30, 50, 3)), drawn("disc", 1)]
    images = [rgb(pixels) for pixels in pictures]
    recipe = recipe_for(images)
    np.testing.assert_allclose(recipe.rows(images), [row_of(recipe, image) for image in images], atol=1e-5)


def spread_of_change(changed, pixel_size_um=None):
    """How far `changed` moves the typical feature, in standard deviations among cutouts."""
    cutouts = [drawn(kind, seed, 80) for kind in ("disc", "cross") for seed in range(4)]
    recipe = recipe_for([rgb(pixels, pixel_size_um) for pixels in cutouts])
    before = recipe.rows(rgb(pixels, pixel_size_um) for pixels in cutouts)
    after = recipe.rows(map(changed, cutouts))
    return np.median(abs(after - before) / (before.std(axis=0) + 1e-6))


def test_any_rotation_changes_the_features_little():
    assert spread_of_change(lambda pixels: rgb(ndimage.rotate(pixels, 33, reshape=False, mode="reflect"))) < 0.15


def test_the_pixel_size_sets_the_scale():
    def finer_and_wider(pixels):
        return np.pad(pixels.repeat(2, 0).repeat(2, 1), ((60, 60), (60, 60), (0, 0)), mode="edge")

    assert spread_of_change(lambda pixels: rgb(finer_and_wider(pixels), 0.25), 0.5) < 0.15
    assert spread_of_change(lambda pixels: rgb(finer_and_wider(pixels), 0.5), 0.5) > 0.4


@pytest.mark.parametrize("features", ["default", "paper"])
@pytest.mark.parametrize(
    "pixels",
    [
        np.zeros((30, 30, 3), np.uint8),
        np.full((30, 30, 1), 255, np.uint8),
        np.full((1, 1, 2), 900, np.uint16),
        np.full((3, 200, 5), np.nan, np.float32),
        np.full((9, 9, 1), -5, np.int16),
        blobs(0, (20, 20, 4)).astype(np.float32) * 1e6,
        blobs(0, (20, 20, 2)).astype(np.uint32),
    ],
)
def test_blank_and_odd_images_have_finite_features(pixels, features):
    image = Image(pixels, ("",) * pixels.shape[2])
    recipe = recipe_for([image], features)
    row = row_of(recipe, image)
    assert np.isfinite(row).all()
    assert len(row) == len(set(recipe.feature_names))


def test_dark_objects_are_found_like_bright_ones():
    for pixels, bright_field in ((drawn("disc", 0), False), (255 - drawn("disc", 0), True)):
        recipe = recipe_for([rgb(pixels)])
        measured = dict(zip(recipe.feature_names, row_of(recipe, rgb(pixels)), strict=True))
        area = np.count_nonzero(drawn("disc", 0)[..., 1] > 60) * (96 / 40) ** 2
        assert recipe.bright_field == bright_field
        assert np.exp(measured["Area of the main piece (outline)"]) == pytest.approx(area, rel=0.15)


def test_outline_measures_match_geometry():
    def measures(mask):
        return {name: values[0] for name, values in shape.outline_measures(shape.outline(mask[None], 0.5))}

    disc, ellipse = measures(RADIUS < 20), measures(np.hypot(ROWS, COLUMNS / 3) < 10)
    assert disc["Departure from a circle of the main piece"] == pytest.approx(0, abs=0.03)
    assert disc["Roughness of the main piece"] == pytest.approx(0, abs=0.03)
    assert np.exp(ellipse["Elongation of the main piece"]) == pytest.approx(3, rel=0.03)
    assert ellipse["Departure from an ellipse of the main piece"] == pytest.approx(0, abs=0.01)
    assert np.exp(measures(np.hypot(ROWS, abs(COLUMNS) - 9) < 5)["Number of pieces"]) == pytest.approx(2)


def test_channels_are_matched_by_name():
    pixels = blobs(1).astype(np.uint16)
    image = Image(pixels, ("DAPI", "CK", "CD45"))
    recipe = recipe_for([image])
    assert "CK and CD45: co-location in the object" in recipe.feature_names
    np.testing.assert_array_equal(
        row_of(recipe, Image(pixels[..., ::-1], ("cd45", "CK", "DAPI"))), row_of(recipe, image)
    )
    np.testing.assert_array_equal(row_of(recipe, Image(pixels, ("", "", ""))), row_of(recipe, image))
    for other, named in ((Image(pixels, ("DAPI", "CK", "Ki67")), "DAPI, CK, Ki67"), (rgb(pixels), "Red, Green, Blue")):
        with pytest.raises(InputError, match=f"{named}, and the model needs DAPI, CK, CD45"):
            row_of(recipe, other)


def test_the_papers_recipe_is_hue_and_saturation_of_the_blurred_crop():
    pixels = blobs(2, (100, 100, 3))
    blurred = ndimage.gaussian_filter(pixels[25:75, 25:75] / 255, (1, 1, 0), mode="nearest")
    expected = [value for colour in blurred.reshape(-1, 3) for value in colorsys.rgb_to_hsv(*colour)[:2]]
    recipe = recipe_for([rgb(pixels)], "paper")
    np.testing.assert_allclose(row_of(recipe, rgb(pixels, 1.0)), expected, atol=1e-3)
    # At 0.5 µm the crop is the whole cutout, which is also what an unknown or smaller pixel gives.
    np.testing.assert_array_equal(row_of(recipe, rgb(pixels, 0.5)), row_of(recipe, rgb(pixels)))
    np.testing.assert_array_equal(row_of(recipe, rgb(pixels, 0.2)), row_of(recipe, rgb(pixels)))


@pytest.mark.parametrize(("negative", "expected"), [(False, 11.661), (True, 10.601)])
def test_the_features_of_stored_models_have_not_changed(negative, expected):
    """Downloaded models rely on these values. To change a measure, add a FEATURES_VERSION and keep this one."""
    image = rgb(255 - drawn("cross", 0) if negative else drawn("cross", 0))
    row = row_of(recipe_for([image]), image)
    assert row @ np.cos(np.arange(255)) == pytest.approx(expected, abs=0.01)
