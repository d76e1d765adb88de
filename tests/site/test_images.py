import io
import json
import uuid
import zipfile

import numpy as np
import pytest
import tifffile
from django.core.files.storage import default_storage

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.imaging.folders import File
from cytoquorum.annotate.core.database import name_contains
from cytoquorum.annotate.items import details, examples, images
from cytoquorum.annotate.models.items import Item
from cytoquorum.annotate.models.jobs import Job
from tests.build import make_study, memory_file, noise_png, run_jobs


@pytest.fixture
def empty(coordinator):
    return make_study(coordinator, items=0)


def add(study, files):
    return images.add_images(study=study, by=None, files=[memory_file(*entry) for entry in files.items()])


def upload(client, files, **options):
    """Send each file in two pieces, as the page does with large ones."""
    upload_id = uuid.uuid4()
    pieces = [(n, name, part) for n, (name, data) in enumerate(files.items()) for part in (data[:40], data[40:])]
    for number, (index, name, part) in enumerate(pieces):
        data = {"pieces": json.dumps([[index, name, len(part)]]), "data": io.BytesIO(part)}
        assert client.post(f"/studies/pilot/uploads/{upload_id}/{number}/", data).status_code == 200
    client.post("/studies/pilot/images/", {"upload": upload_id, **options})
    run_jobs()
    return Job.objects.last()


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def deep_tiff(seed):
    buffer = io.BytesIO()
    pixels = np.random.default_rng(seed).integers(100, 4000, (2, 16, 16), dtype=np.uint16)
    tifffile.imwrite(buffer, pixels, imagej=True, resolution=(2, 2), metadata={"axes": "CYX", "unit": "um"})
    return buffer.getvalue()


def test_problems_are_listed_and_the_rest_goes_in(study):
    files = {"new.png": noise_png(20), "twin.png": noise_png(0), "CELL_1.png": noise_png(21), "bad.png": b"text"}
    report = add(study, {**files, "cell_2.png": noise_png(2), "deep.tif": deep_tiff(0)})
    assert (report.added, report.already_there) == (1, 1)
    assert report.duplicates == ["twin.png was left out: it has the same pixels as cell_0.png."]
    assert [line.split()[0] for line in report.clashes + report.unreadable] == ["CELL_1.png", "bad.png", "deep.tif"]


def test_a_deep_tiff_is_kept_byte_for_byte_with_its_pixel_size(empty, signed_in):
    add(empty, {"a.tif": deep_tiff(0)})
    item = empty.items.get()
    with default_storage.open(item.file) as stored:
        assert (stored.read(), item.pixel_size_um) == (deep_tiff(0), 0.5)
    assert signed_in.get(f"/studies/pilot/images/{item.pk}.png").content.startswith(b"\x89PNG")


def test_items_with_votes_get_their_images_later_even_twins(empty):
    Item.objects.bulk_create(Item(study=empty, name=name) for name in ("a", "B.PNG"))
    assert add(empty, {"cells/a.png": noise_png(0), "cells/b.png": noise_png(0)}).added == 2
    assert sorted(empty.items.exclude(file="").values_list("name", flat=True)) == ["B.PNG", "a"]


def test_a_zip_with_folders_and_an_items_table(empty, signed_in):
    table = b"item,Patient,pixel_size_um,stain\nP1/a.png,P1,0.5,CK\nP2/a.png,P2,,CK\nlost.png,P3,,\n"
    inside = {"run/P1/a.png": noise_png(0), "run/P2/a.png": noise_png(1), "run/items.csv": table, "run/notes.txt": b"x"}
    job = upload(signed_in, {"run.zip": zipped({**inside, "__MACOSX/run/._a.png": b"x"})})
    rows = empty.items.order_by("name").values_list("name", "group", "pixel_size_um", "columns__stain")
    assert list(rows) == [("run/P1/a.png", "P1", 0.5, "CK"), ("run/P2/a.png", "P2", None, "CK")]
    page = signed_in.get(job.get_absolute_url()).text
    assert all(text in page for text in ("Added 2 images", "lost.png", "run/notes.txt", "“Patient” names 2 patients"))


def test_a_table_alone_describes_the_images_that_are_there(study, signed_in):
    table = {"Book1.csv": b"item;stain;donor\ncell_0;CK;D7\n"}
    assert "names no patient or slide" in signed_in.get(upload(signed_in, table).get_absolute_url()).text
    job = upload(signed_in, table, group_column="Donor")
    assert "“donor” names 1 donor." in signed_in.get(job.get_absolute_url()).text
    assert study.items.get(name="cell_0.png").group == "D7"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.png": noise_png(0), "items.csv": b"item,pixel_size_um\na.png,tiny\n"}, "pixel size"),
        ({"a.zip": b"not a zip at all"}, "ZIP"),
        ({"notes.docx": b"words"}, "no images"),
    ],
)
def test_a_bad_upload_says_why_and_adds_nothing(empty, signed_in, files, message):
    assert message in upload(signed_in, files).error
    assert not empty.items.exists()


def test_a_file_name_cannot_lead_out_of_the_temporary_folder(empty, signed_in, tmp_path):
    upload(signed_in, {f"../../..{tmp_path}/up.png": noise_png(0), f"{tmp_path}/out.png": noise_png(1)})
    assert (empty.items.get().name, list(tmp_path.iterdir())) == (f"{tmp_path}/out.png".lstrip("/"), [])


def test_a_file_goes_with_the_last_row_that_names_it(study):
    yes, no = study.labels.all()
    for label in (yes, no):
        examples.add_examples(label=label, by=None, files=[("a.png", io.BytesIO(noise_png(50)))])
    file = yes.examples.get().file
    examples.remove_example(example=yes.examples.get(), by=None)
    assert default_storage.exists(file)
    examples.remove_example(example=no.examples.get(), by=None)
    assert not default_storage.exists(file)
    images.discard_unused(study, [study.items.first().file])
    assert default_storage.exists(study.items.first().file)


def test_a_search_ignores_the_case_of_any_letter(empty):
    add(empty, {"Überblick (1).png": noise_png(0), "other.png": noise_png(1)})
    for typed in ("überblick (1", "ÜBERBLICK", "BLICK ("):
        assert [item.name for item in empty.items.filter(name_contains(typed))] == ["Überblick (1).png"]


def test_no_image_is_both_an_example_and_put_to_the_vote(study):
    def show(seed):
        examples.add_examples(label=study.labels.first(), by=None, files=[("a.png", io.BytesIO(noise_png(seed)))])

    with pytest.raises(InputError, match="one of the study's own"):
        show(0)
    item = study.items.get(name="cell_0.png")
    details.exclude(item=item, by=None, reason="To be an example")
    show(0)
    with pytest.raises(InputError, match="is an example"):
        details.include(item=item, by=None)
    show(50)
    report = add(study, {"later.png": noise_png(50)})
    assert report.added == 0 and "an example of yes" in report.duplicates[0]


def test_a_samples_file_that_is_too_large_is_refused_unread():
    with pytest.raises(InputError, match="too large"):
        images.content_of(File("slide.tif", images.MOST_BYTES + 1, open=None))
