import io

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import f1_score

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.imaging.reading import read_image, read_labels
from cytoquorum.analysis.pixels import measuring
from cytoquorum.analysis.pixels.masks import coloured_png, draw_strokes, mask_bytes
from cytoquorum.analysis.pixels.measuring import Ratio, find_objects, measure, results_table
from cytoquorum.analysis.pixels.overlap import dice, differences

INDEX = Ratio((3,), (2,))


def test_areas_and_the_ratio_by_area_and_by_count(scene):
    result = measure(scene[2], [1, 2, 3], 0.5, INDEX)
    assert result.pixels == {1: 18000 - 20 * 249, 2: 16 * 249, 3: 4 * 249}
    assert result.area_um2[3] == 249
    assert result.objects == {2: 16, 3: 4}
    assert result.ratio_by_area == result.ratio_by_count == 0.2


def test_touching_objects_are_split_and_a_rim_is_no_second_object():
    y, x = np.mgrid[:80, :120]
    mask = np.ones((80, 120), np.uint8)
    for left, radius, value in [(25, 12, 2), (46, 12, 2), (90, 12, 2), (90, 10, 3)]:
        mask[np.hypot(y - 40, x - left) < radius] = value
    objects = find_objects(mask, (2, 3))
    assert sorted(one.x for one in objects[2]) == pytest.approx([25.5, 46.5], abs=2)
    assert [one.x for one in objects[3]] == pytest.approx([90.5], abs=1)


def test_an_object_on_the_border_of_two_tiles_counts_once(scene, monkeypatch):
    mask = np.tile(scene[2], (1, 3))
    monkeypatch.setattr(measuring, "_TILE", 230)
    assert measure(mask, [1, 2, 3], ratio=INDEX).objects == {2: 48, 3: 12}


def test_a_ratio_of_nothing_is_undefined():
    result = measure(np.ones((9, 9), np.uint8), [1, 2, 3], ratio=INDEX)
    assert np.isnan([result.ratio_by_area, result.ratio_by_count]).all()


@pytest.mark.parametrize("text", ["3/2+3", "3 / (3 + 2)", "3/2,3"])
def test_ratios_as_people_type_them(text):
    assert Ratio.parse(text) == INDEX


@pytest.mark.parametrize("text", ["3/2", "3", "3/3", "a/a+b"])
def test_an_ambiguous_ratio_is_refused(text):
    with pytest.raises(InputError, match="such as 3/2"):
        Ratio.parse(text)


def test_the_table_pools_totals_and_keeps_failures(scene):
    whole, strip = (measure(mask, [1, 2, 3], ratio=INDEX) for mask in (scene[2], scene[2][:, :60]))
    header, rows = results_table({"bad": "Damaged.", "a": whole, "b": strip}, {1: "ground", 2: "blue", 3: "brown"})
    bad, _, _, together = (dict(zip(header, row, strict=True)) for row in rows)
    assert (bad["problem"], bad["brown pixels"]) == ("Damaged.", None)
    assert together["ratio_by_count"] == 8 / 28
    assert together["brown area_um2"] is None


def test_dice_is_the_f1_score_and_undefined_for_an_absent_class():
    first, second = np.random.default_rng(0).integers(1, 4, (2, 20, 20))
    assert [dice(first, second, value) for value in (1, 2, 3)] == pytest.approx(
        f1_score(first.ravel(), second.ravel(), average=None)
    )
    assert np.isnan(dice(first, second, 4))
    assert np.array_equal(differences([first, first, second]), first != second)


@pytest.mark.parametrize("suffix", [".png", ".TIF"])
def test_masks_keep_their_values(scene, suffix):
    assert np.array_equal(read_labels(io.BytesIO(mask_bytes(scene[2], suffix))), scene[2])


def test_a_tiff_mask_keeps_the_pixel_size(scene):
    assert read_image(io.BytesIO(mask_bytes(scene[2], ".tif", 0.227))).pixel_size_um == pytest.approx(0.227)


def test_an_overlay_is_transparent_where_it_has_no_colour():
    picture = Image.open(io.BytesIO(coloured_png(np.array([[0, 2]], np.uint8), {2: "#e69f00"})))
    assert np.array(picture.convert("RGBA")).tolist() == [[[0, 0, 0, 0], [230, 159, 0, 255]]]


@pytest.mark.parametrize("size", [1, 2, 5, 12])
def test_a_stroke_is_as_wide_as_its_brush_and_the_eraser_cuts_it(size):
    line = {"class": 2, "size": size, "points": [10.5, 20.5, 50.5, 20.5]}
    eraser = {"class": 0, "size": 3, "points": [40.5, 0, 40.5, 39]}
    strokes = draw_strokes([line, eraser], 40, 60)
    assert strokes[:, 30].sum() == 2 * size
    assert strokes[20, 30] == 2
    assert not strokes[:, 39:42].any()
