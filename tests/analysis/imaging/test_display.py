import json

import numpy as np
import pytest

from cytoquorum.analysis.imaging.display import Display, colour_blind_palette, composite, propose_display
from cytoquorum.analysis.imaging.image import RGB_NAMES, Image
from cytoquorum.analysis.imaging.simulation import simulate_fields


@pytest.fixture(scope="module")
def field():
    return next(simulate_fields(1, objects=12, height=320, width=320))


def test_8_bit_pictures_stay_as_they_are():
    pixels = np.random.default_rng(0).integers(20, 90, (9, 9, 3), dtype=np.uint8)
    for first in (Image(pixels, RGB_NAMES, is_rgb=True), Image(pixels[..., :1], ("",))):
        display = propose_display([first])
        assert np.array_equal(composite(pixels, display), pixels)
        assert np.array_equal(composite(pixels[..., :1], display), pixels[..., [0, 0, 0]])


def test_stains_get_their_roles_in_any_order_and_survive_storing(field):
    display = propose_display([Image(field.image.pixels[..., ::-1], ("CD45-APC", "pan_CK", "Hoechst 33342"))])
    assert [channel.role for channel in display.channels] == ["exclusion", "marker", "nucleus"]
    assert [name for _, name in colour_blind_palette(display)] == ["white", "amber", "blue"]
    assert Display.from_json(json.loads(json.dumps(display.to_json()))) == display


def test_a_channel_of_nothing_but_noise_stays_dark(field):
    pixels = field.image.pixels.copy()
    pixels[..., 2] = np.random.default_rng(0).normal(300, 12, pixels.shape[:2])
    display = propose_display([Image(pixels, field.image.channel_names)])
    pixels[..., :2] = 0
    assert composite(pixels, display).mean() < 8


def test_a_part_looks_the_same_alone_as_within_the_whole(field):
    display, pixels = propose_display([field.image]), field.image.pixels
    assert np.array_equal(composite(pixels[:20, :20], display), composite(pixels, display)[:20, :20])


def test_floats_that_are_no_numbers_are_shown_without_harm():
    pixels = np.array([[0, 1, np.nan, np.inf, 0.5]], np.float32)[..., None]
    assert composite(pixels, propose_display([Image(pixels, ("",))]))[0, [0, 2, 3], 0].tolist() == [0, 0, 255]


def test_the_simulation_is_seeded_and_mostly_clear(field):
    again = next(simulate_fields(1, objects=12, height=320, width=320))
    assert np.array_equal(again.image.pixels, field.image.pixels)
    likeness = np.array([one.ctc_likeness for field in simulate_fields(3) for one in field.objects])
    assert 0.5 < np.mean(np.abs(likeness - 0.5) > 0.45) < 0.72
