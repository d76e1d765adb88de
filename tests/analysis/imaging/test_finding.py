from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from skimage.draw import disk

from benchmarks.drawn_nuclei import HARDER, in_tissue, load, recall_and_precision
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.imaging.filters import blur, depths, largest_nearby
from cytoquorum.analysis.imaging.finding import find_objects, split_mask
from cytoquorum.analysis.imaging.image import Image
from cytoquorum.analysis.imaging.reading import read_image
from cytoquorum.analysis.imaging.scale import guess_nuclear_channel
from cytoquorum.analysis.imaging.settings import Settings
from cytoquorum.analysis.imaging.simulation import simulate_fields


def discs(*circles, shape=(200, 260), ground=100.0):
    """Each circle is (x, y, radius, brightness)."""
    light = np.zeros(shape)
    for x, y, radius, brightness in circles:
        light[disk((y - 0.5, x - 0.5), radius, shape=shape)] = brightness
    light += ground + np.random.default_rng(0).normal(0, 5, shape)
    return Image(light.astype(np.uint16)[..., None], ("",), 0.5)


def centres(image, **settings):
    return sorted((round(one.x), round(one.y)) for one in find_objects(image, Settings(**settings)).objects)


def measured(fields):
    return recall_and_precision([field.score(find_objects(field.image).objects) for field in fields])


@pytest.mark.parametrize("shape", [(1, 1), (3, 50), (300, 700)])
def test_the_filters_agree_with_scipy(shape):
    plane = np.random.default_rng(0).random(shape, np.float32)
    for sigma in (0, 0.7, 2):
        assert np.allclose(blur(plane, sigma), ndimage.gaussian_filter(plane, sigma, truncate=3), atol=1e-5)
    for width in (3, 11):
        assert np.array_equal(largest_nearby(plane, width), ndimage.maximum_filter(plane, width))
    mask = (plane > 0.01) & (plane > plane.min())
    for limit in (4, 40):
        assert np.allclose(depths(mask, limit), ndimage.distance_transform_edt(mask).clip(0, limit))


def test_recall_and_precision_on_drawn_nuclei(shared):
    recall, precision = measured(load("fluorescence-nuclei"))
    assert recall >= 0.95 and precision >= 0.97
    recall, precision = measured(load("he-fields"))
    assert recall >= 0.89 and precision >= 0.86


def test_an_embryo_s_long_nuclei_stay_whole_and_its_yolk_is_left_out(shared):
    assert len(find_objects(read_image(shared / "cases/images/embryo.png")).objects) == pytest.approx(196, rel=0.1)


@pytest.mark.parametrize("glass", [0, 900])
def test_stained_fibres_are_no_nuclei_however_much_bare_glass_lies_beside_them(glass):
    places = [(x, y) for x in range(40, 400, 80) for y in range(40, 300, 80)]
    fibres = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(300, 400)), (1.5, 6))
    density = 0.3 + 0.12 * fibres / fibres.std()
    for x, y in places:
        density[disk((y - 0.5, x - 0.5), 11)] = 1.3
    light = 240 * np.exp(-np.pad(density.clip(0), ((0, 0), (0, glass)))[..., None] * [1, 1.3, 0.6])
    found = centres(Image(light.astype(np.uint8), ("Red", "Green", "Blue")), brightfield=True)
    assert all(np.abs(np.subtract(found, place)).max(axis=1).min() <= 4 for place in places)
    assert len(found) <= len(places) + 2


def test_the_texture_of_glowing_tissue_is_no_nucleus(shared):
    _, precision = measured(map(in_tissue, load("fluorescence-nuclei")[:2]))
    assert precision >= 0.95


@pytest.mark.parametrize("change", HARDER)
def test_the_defaults_adapt_to_harder_fields(shared, change):
    assert min(measured(map(HARDER[change], load("fluorescence-nuclei")[2:4]))) >= 0.9


@pytest.mark.parametrize("scale", [0.4, 1, 3])
def test_touching_nuclei_are_split_and_centred_at_any_magnification(scale):
    places = np.array([(60, 60), (82, 60), (180, 70), (120, 150)]) * scale
    image = discs(*[(x, y, 12 * scale, 500) for x, y in places], shape=(int(200 * scale), int(260 * scale)))
    found = find_objects(image)
    assert np.abs(np.array(centres(image)) - sorted(places.tolist())).max() <= max(1, scale)
    assert found.diameter == pytest.approx(24 * scale, rel=0.2)
    assert found.objects[-1].diameter == pytest.approx(24 * scale, rel=0.15)


def test_dim_nuclei_are_found_on_glowing_tissue_beside_bright_ones():
    glow = 100 + 1500 * np.outer(np.hanning(400), np.hanning(500))
    circles = [(250, 200, 7, 150), (200, 150, 7, 150), (60, 60, 8, 600), (420, 330, 8, 600), (90, 300, 8, 600)]
    assert (
        np.abs(np.array(centres(discs(*circles, shape=glow.shape, ground=glow))) - sorted(c[:2] for c in circles)).max()
        <= 1
    )


def test_a_nucleus_three_times_the_usual_width_is_one_object():
    small = [(x, 30, 9, 500) for x in range(20, 250, 30)] + [(x, 175, 9, 500) for x in range(20, 250, 30)]
    assert [place for place in centres(discs(*small, (130, 100, 27, 500))) if 50 < place[1] < 150] == [(130, 100)]


@pytest.mark.parametrize("ground", [100.0, 100 + 300 * np.outer(np.hanning(200), np.hanning(260))])
def test_an_empty_field_has_no_objects(ground):
    assert centres(discs(ground=ground)) == []


@pytest.mark.parametrize("pixels", [np.zeros((50, 50)), np.ones((1, 1)), np.full((3, 900), np.nan)])
def test_degenerate_images_have_no_objects(pixels):
    assert centres(Image(pixels[..., None], ("",))) == []


def test_sizes_in_micrometres_and_the_other_filters():
    image = discs((50, 50, 8, 500), (120, 60, 12, 500), (190, 120, 16, 500), (2, 150, 12, 500))
    assert centres(image, unit="um", min_diameter=10, max_diameter=15, keep_edges=False) == [(120, 60)]
    with pytest.raises(InputError, match="pixel size is unknown"):
        centres(replace(image, pixel_size_um=None), unit="um", min_diameter=10)
    with pytest.raises(InputError, match="no channel 2"):
        centres(image, channel=1)


def test_simulated_objects_are_found_without_their_channels_names():
    field = next(simulate_fields(1, seed=5))
    objects = find_objects(Image(field.image.pixels, ("",) * 3)).objects
    assert {field.nearest(one.x, one.y) for one in objects} == set(field.objects)
    assert len(objects) <= len(field.objects) + 3


@pytest.mark.parametrize(
    ("name", "channel"),
    [
        ("16bit__nup_nuclei", 1),
        ("8bit__membranes_nuclei", 1),
        ("16bit__cell_dna_mts_actin", 0),
        ("16bit__hela-cells", 2),
    ],
)
def test_the_nuclear_channel_is_recognised(shared, name, channel):
    assert guess_nuclear_channel(read_image(shared / f"data/microscope-files/xyc_{name}.tif")) == channel


def test_a_mask_s_touching_objects_are_split():
    mask = discs((60, 60, 12, 500), (82, 60, 12, 500), (180, 70, 12, 500), (20, 150, 1, 500)).pixels[..., 0] > 300
    assert len(split_mask(mask).objects) == 3
    assert split_mask(np.zeros((40, 40), bool)).objects == []
