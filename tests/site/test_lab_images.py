"""Images as labs really have them, through the site's review of an upload."""

import io
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from django.apps import apps
from django.db import connection

from cytoquorum.analysis.imaging.display import png_bytes
from cytoquorum.analysis.imaging.folders import File, Folder, on_disk
from cytoquorum.analysis.imaging.image import StackChoice
from cytoquorum.analysis.imaging.reading import read_image
from cytoquorum.analysis.imaging.writing import tiff_bytes
from cytoquorum.annotate import migrations
from cytoquorum.annotate.classifiers.sample_files import stored_file
from cytoquorum.annotate.fields import catalogue, overlays
from cytoquorum.annotate.items import images, pictures
from tests.build import make_study
from tests.site.test_fields import finished, uploaded

FIELDS = "/studies/pilot/fields/"


@pytest.fixture
def study(coordinator):
    return make_study(coordinator, items=0)


@pytest.fixture
def cases(shared):
    return shared / "cases/images"


def upload_of(study, path):
    return uploaded(study, {one.name: one.read_bytes() for one in (path.iterdir() if path.is_dir() else [path])})


def in_memory(name, content):
    return File(name, len(content), lambda: io.BytesIO(content))


@pytest.mark.parametrize(
    ("case", "said", "cutouts"),
    [
        ("bright-field-composite.tif", "1 field<", 36),
        ("imagexpress", "not needed: 2", 20),
        ("keyence", "exp_XY01_Overlay.tif", 20),
        ("white-is-zero.tif", "1 field<", 1),
        ("three_positions.lsm", "3 fields<", 3),
        ("72-dpi.ome.tif", "pixel size unknown", None),
        ("aperio-crop.tif", "0.497 µm a pixel", None),
        ("turned.jpg", "64 × 96 pixels", None),
    ],
)
def test_the_review_and_what_is_cut(signed_in, study, cases, case, said, cutouts):
    upload = upload_of(study, cases / case)
    assert said in finished(signed_in, FIELDS, upload=upload)
    finished(signed_in, FIELDS + "add/", upload=upload)
    if cutouts:
        assert f"Added {cutouts} cutout" in finished(signed_in, FIELDS + "cut/")
    if case.startswith(("bright", "white")):
        study.refresh_from_db()
        shown = pictures.as_shown(study, catalogue.load_field(study.fields.get()))
        assert (shown == read_image(cases / case).pixels).all()


def test_objects_keep_to_the_field_s_plane(signed_in, study, cases):
    finished(signed_in, FIELDS + "add/", upload=upload_of(study, cases / "lapse.tif"), time=2)
    assert "Read 1 object" in finished(signed_in, FIELDS + "objects/", upload=upload_of(study, cases / "lapse.geojson"))
    finished(signed_in, FIELDS + "cut/")
    assert list(study.items.values_list("x", "y")) == [(50, 50)]
    assert overlays.features(study.fields.get())[0]["geometry"]["plane"] == {"c": -1, "z": 0, "t": 1}


def test_the_review_offers_only_what_is_then_added(signed_in, study, cases):
    image = read_image(cases / "channel-order/train.ome.tif")
    files = {
        "a.tif": tiff_bytes(image),
        "copy.tif": (cases / "channel-order/reordered.ome.tif").read_bytes(),
        "grey.png": png_bytes(np.eye(40, dtype=np.uint8)),
        "stains.tif": tiff_bytes(replace(image, pixels=image.pixels[::-1], channel_names=("DAPI", "CD3", "CK"))),
        "torn.jpg": (cases / "turned.jpg").read_bytes()[:-150],
    }
    upload = uploaded(study, files)
    review, added = (finished(signed_in, FIELDS + step, upload=upload) for step in ("", "add/"))
    assert "Add 1 field<" in review and "Added 1 field" in added
    for reason in ("same pixels as a.tif", "grey.png has 1 channel", "DAPI, CD3, CK, unlike", "torn.jpg is damaged"):
        assert reason in review and reason in added


def test_cutouts_are_shown_with_their_channels_in_one_order(study, cases):
    first, second = (read_image(cases / f"channel-order/{name}.ome.tif") for name in ("train", "reordered"))
    others = replace(first, channel_names=("DAPI", "CD3", "CK"))
    given = [first, replace(second, pixels=second.pixels[::-1]), others]
    files = [in_memory(f"{number}.tif", tiff_bytes(image)) for number, image in enumerate(given)]
    report = images.add_images(study=study, by=None, files=files)
    assert np.array_equal(images.load_image(study.items.get(name="1.tif").file).pixels, first.pixels[::-1])
    assert report.added == 2 and "DAPI, CD3, CK, unlike" in report.unreadable[0]


@pytest.mark.parametrize("case", ["turned.jpg", "white-is-zero.tif"])
@pytest.mark.parametrize("exported", [False, True])
def test_a_new_image_is_as_a_viewer_shows_it_and_an_exported_one_as_it_was(study, cases, case, exported):
    beside = [in_memory(f"export/{name}", b"") for name in ("study.json", "SHA256SUMS") if exported]
    images.add_images(
        study=study, by=None, files=Folder.of([on_disk(cases / case, f"export/train/{case}"), *beside]).images
    )
    file, expected = study.items.get().file, read_image(cases / case, as_stored=exported).pixels
    assert np.array_equal(images.load_image(file).pixels, expected)
    assert np.array_equal(stored_file(case, file).read_image().pixels, expected)
    assert images.add_images(study=study, by=None, files=[on_disk(cases / case, case)]).already_there == 1


def test_an_upgrade_notes_the_plane_of_a_stored_field(study):
    origin = "a; b.tif; the maximum of 5 slices; number 2 of 3 time points"
    study.fields.create(name="a", origin=origin, width=1, height=1)
    [module] = Path(migrations.__path__[0]).glob("*_planes_and_cuts.py")
    import_module(f"{migrations.__name__}.{module.stem}").note_planes(apps, connection.schema_editor())
    assert study.fields.get().plane == StackChoice("max", 2)
