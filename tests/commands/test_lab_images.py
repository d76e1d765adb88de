"""Images as labs really have them, through `cut` and `segment`."""

import io
import json
from dataclasses import replace

import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
import tifffile
from click.testing import CliRunner

from cytoquorum.__main__ import main
from cytoquorum.analysis import stored
from cytoquorum.analysis.cutouts.features import recipe_for
from cytoquorum.analysis.imaging.display import composite, png_bytes, propose_display
from cytoquorum.analysis.imaging.image import Image, channel_order
from cytoquorum.analysis.imaging.reading import read_header, read_image, read_labels
from cytoquorum.analysis.imaging.writing import tiff_bytes
from cytoquorum.analysis.pixels.classifier import FORMAT
from cytoquorum.analysis.tables import read_table

NOISE = np.random.default_rng(0).integers(0, 256, (6, 9, 3), np.uint8)


@pytest.fixture
def cases(shared, tmp_path, monkeypatch):
    folder = shared.resolve() / "cases/images"
    monkeypatch.chdir(tmp_path)
    return folder


def run(*words):
    return CliRunner().invoke(main, list(map(str, words)))


def counts(*words):
    result = run("cut", *words, "--out", "out", "--overwrite", "--json")
    assert result.exit_code == 0, result.output
    return list(json.loads(result.stdout)["counts"].values())


def tiff(pixels, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, pixels, **options)
    return file


@pytest.mark.parametrize(
    ("case", "options", "expected"),
    [
        ("bright-field-composite.tif", "", [36]),
        ("imagexpress", "", [20]),
        ("keyence", "", [20]),
        ("keyence", "--channel-marks CH1,CH2", [20]),
        ("three_positions.lsm", "--size 32", [1, 1, 1]),
        ("white-is-zero.tif", "", [1]),
    ],
)
def test_what_is_cut(cases, case, options, expected):
    assert counts(cases / case, *options.split()) == expected


@pytest.mark.parametrize(
    ("case", "said"),
    [
        ("72-dpi.ome.tif", "pixel size unknown"),
        ("aperio-crop.tif", "0.497 µm a pixel"),
        ("turned.jpg", "64 × 96 pixels"),
        ("imagexpress", "Left out 2 previews"),
        ("keyence", "such as exp_XY01_Overlay.tif"),
    ],
)
def test_what_is_listed(cases, case, said):
    assert said in run("cut", cases / case, "--dry-run").output


def test_cut_says_where_it_searched_and_refuses_marks_that_join_nothing(cases, tmp_path):
    (tmp_path / "a.tif").write_bytes(tiff_bytes(Image(np.zeros((50, 50, 2), np.uint16), ("CK", "DAPI"))))
    assert "a.tif. It was searched for bright nuclei in channel 2 (DAPI)" in run("cut", "a.tif", "--out", "a").output
    assert "1 field for dark nuclei" in run("cut", cases / "bright-field-composite.tif", "--out", "b").output
    assert "No files can be joined" in run("cut", cases / "keyence", "--channel-marks", "x,y", "--dry-run").output


def test_colour_pictures_with_marks_in_their_names_stay_apart(cases, tmp_path):
    for name in ("aperio-crop.tif", "72-dpi.ome.tif"):
        pixels = read_image(cases / name).pixels[:160, :160]
        (tmp_path / f"case_CD{len(name)}.png").write_bytes(png_bytes(pixels))
    assert len(json.loads(run("cut", ".", "--dry-run", "--json").stdout)["fields"]) == 2


@pytest.mark.parametrize("form", ["composite", "16 bits", "named", "files"])
def test_bright_field_is_one_decision_however_its_colours_are_stored(cases, tmp_path, form):
    image = read_image(cases / "bright-field-composite.tif")
    pink, source = image.pixels, tmp_path / "in"
    source.mkdir()
    if form == "16 bits":
        image = replace(image, pixels=pink.astype(np.uint16) * 16)
    if form == "named":
        image = Image(pink[..., ::-1], ("Blue", "Green", "Red"))
    files = {f"a_{name}.png": png_bytes(pink[..., n]) for n, name in enumerate(["red", "green", "blue"])}
    for name, content in (files if form == "files" else {"a.tif": tiff_bytes(image)}).items():
        (source / name).write_bytes(content)
    assert counts(source) == [36]
    cutouts = [read_image(path) for path in (tmp_path / "out").glob("a_*")]
    display = propose_display(cutouts)
    assert display.brightfield and recipe_for(cutouts).bright_field
    for shown in (composite(cutouts[0].pixels, display), composite(image.pixels, propose_display([image]))):
        red, green, blue = np.median(shown, axis=(0, 1))
        assert red > blue > green > 100


def test_given_objects_are_placed_by_each_position_s_own_size_and_magnification(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with tifffile.TiffWriter("plate.ome.tif", ome=True) as writer:
        writer.write(np.zeros((40, 40), np.uint8), metadata={"PhysicalSizeX": 1})
        writer.write(np.zeros((100, 120), np.uint8), metadata={"PhysicalSizeX": 0.5})
    (tmp_path / "cells.csv").write_text("source,x um,y um\nplate_position1,30,20\nplate_position2,30,20\n")
    assert counts("plate.ome.tif", "--objects", "cells.csv", "--size", 16) == [1, 1]
    rows = read_table(tmp_path / "out/items.csv").select("x", "y").rows()
    assert [tuple(map(float, row)) for row in rows] == [(30, 20), (60, 40)]


def test_objects_keep_to_their_plane(cases, tmp_path):
    (tmp_path / "lapse.csv").write_text("x,y,Frame\n20,50,1\n50,50,2\n80,50,3\n")
    for objects in (tmp_path / "lapse.csv", cases / "lapse.geojson"):
        given = cases / "lapse.tif", "--objects", objects, "--geojson", "--time"
        assert [counts(*given, time) for time in ("max", 1, 2)] == [[3], [1], [1]]
        assert [path.name for path in (tmp_path / "out").glob("*.tif")] == ["lapse_x50_y50.tif"]
    [written] = json.loads((tmp_path / "out/lapse.geojson").read_text())["features"]
    assert written["geometry"]["plane"] == {"c": -1, "z": 0, "t": 1}
    tifffile.imwrite("one.tif", tifffile.imread(cases / "lapse.tif")[0])
    assert "several time points" in run("cut", "one.tif", "--objects", cases / "lapse.geojson", "--out", "b").output


def test_a_pixel_classifier_matches_channels_by_name(cases, tmp_path):
    folder = cases / "channel-order"
    train, reordered, strokes = (folder / name for name in ("train.ome.tif", "reordered.ome.tif", "strokes.png"))
    run("segment", train, "--strokes", strokes, "--out", "a.png", "--save", "c.npz")
    run("segment", reordered, "--classifier", "c.npz", "--out", "b.png")
    run("segment", reordered, "--also", train, strokes, "--also", reordered, strokes, "--out", "c.png")
    first = read_labels("a.png")
    assert (first == 3).mean() == pytest.approx(0.088, abs=0.002) and np.array_equal(first, read_labels("b.png"))
    assert (first == read_labels("c.png")).mean() > 0.99
    (tmp_path / "other.tif").write_bytes(tiff_bytes(replace(read_image(train), channel_names=("DAPI", "CD3", "CK"))))
    assert "DAPI, CD3, CK, unlike" in run("segment", "other.tif", "--classifier", "c.npz", "--out", "d.png").output


def test_what_was_painted_on_keeps_its_reading(cases, tmp_path):
    strokes = np.where(read_image(cases / "white-is-zero.tif").pixels[..., 0] > 128, 1, 2).astype(np.uint8)
    (tmp_path / "strokes.png").write_bytes(png_bytes(strokes))
    assert run("segment", cases / "turned.jpg", "--strokes", "strokes.png", "--out", "a.png").exit_code == 0
    assert read_labels("a.png").shape == (64, 96)

    tifffile.imwrite("negative.tif", tifffile.imread(cases / "white-is-zero.tif"))
    run("segment", "negative.tif", "--strokes", "strokes.png", "--out", "a.png", "--save", "c.npz")
    description, arrays = stored.unpack((tmp_path / "c.npz").read_bytes(), *FORMAT)
    del description["channel_names"]
    (tmp_path / "c.npz").write_bytes(stored.pack(*FORMAT, description, arrays))
    run("segment", cases / "white-is-zero.tif", "--classifier", "c.npz", "--out", "b.png")
    assert np.array_equal(read_labels("a.png"), read_labels("b.png"))


def test_white_is_zero_is_inverted_but_not_in_a_mask(cases):
    assert np.unique(read_image(cases / "white-is-zero.tif").pixels).tolist() == [40, 230]
    assert np.unique(read_labels(cases / "white-is-zero.tif")).tolist() == [25, 215]


@pytest.mark.parametrize(("dtype", "shown"), [("u2", [65535, 65534]), (bool, [1, 0]), ("f4", [1, 0])])
def test_white_is_zero_at_other_depths(dtype, shown):
    file = tiff(np.array([[0, 1]], dtype), photometric="miniswhite")
    assert read_image(file).pixels.ravel().tolist() == shown
    assert read_image(file, as_stored=True).pixels.ravel().tolist() == [0, 1]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_are_turned_as_pillow_turns_them(orientation):
    exif = PIL.Image.Exif()
    exif[274] = orientation
    for kind in ("JPEG", "PNG"):
        PIL.Image.fromarray(NOISE).save(file := io.BytesIO(), kind, exif=exif)
        shown = np.array(PIL.ImageOps.exif_transpose(PIL.Image.open(file)))
        assert np.array_equal(read_image(file).pixels, shown)
    file = tiff(NOISE, extratags=[(274, "H", 1, orientation)])
    assert np.array_equal(read_image(file).pixels, shown) and read_header(file).height == len(shown)
    assert np.array_equal(read_image(file, as_stored=True).pixels, NOISE)


def test_a_damaged_exif_block_is_passed_over():
    PIL.Image.fromarray(NOISE).save(file := io.BytesIO(), "PNG", exif=b"Exif\0\0nonsense")
    assert np.array_equal(read_image(file).pixels, NOISE)


@pytest.mark.parametrize(("per_cm", "size"), [(96 / 2.54, None), (300 / 2.54, None), (200, 50)])
def test_a_screen_s_resolution_is_no_pixel_size(per_cm, size):
    file = tiff(NOISE, imagej=True, resolution=(per_cm, per_cm), metadata={"unit": "cm"})
    assert read_header(file).pixel_size_um == size


@pytest.mark.parametrize(
    ("names", "order"),
    [("ck,Dapi", [1, 0]), ("CD45,CK,DAPI", [2, 1]), (",", [0, 1]), ("W1,W2", [0, 1]), ("DAPI,CD3", None), (",,", None)],
)
def test_channels_are_matched_by_name_where_they_have_one(names, order):
    assert channel_order(names.split(","), ["DAPI", "CK"]) == order
