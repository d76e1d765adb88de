"""An image's folder is part of what it is: for uploads, tables, votes and fields, on the page and elsewhere."""

import io
import uuid

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from cytoquorum.analysis.errors import InputError
from cytoquorum.annotate.core import uploads
from cytoquorum.annotate.counting.count import count_votes
from cytoquorum.annotate.counting.loading import load_votes
from cytoquorum.annotate.fields import field_uploads
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.results import truths
from tests.build import noise_png, run_jobs
from tests.site import test_images, test_import_command, test_vote_imports
from tests.site.test_api import api_of
from tests.site.test_images import upload, zipped
from tests.site.test_vote_imports import HEADER, bring, finished
from tests.vote_files import named_file

empty, run = test_images.empty, test_import_command.run


def patient(number, folder=None, cells=range(2)):
    start = f"patient{number}/" if folder is None else folder
    return {f"{start}c{cell}.png": noise_png(100 * number + cell) for cell in cells}


def groups(study):
    return dict(study.items.values_list("name", "group"))


def voted_on(study):
    return sorted(study.votes.values_list("item__name", "item__path"))


TWO_PATIENTS = {f"patient{n}/c{cell}.png": f"patient{n}" for n in (1, 2) for cell in (0, 1)}


def test_votes_for_another_folder_wait_for_its_images(empty, signed_in):
    upload(signed_in, patient(1))
    assert set(groups(empty).values()) == {""}
    text = HEADER + "patient2/c0.png,A,yes\npatient2/c1.png,A,no\n"
    preview = test_vote_imports.upload(signed_in, empty, "votes.csv", text.encode())
    assert (preview.result["images"]["found"], preview.result["images"]["missing"]) == (0, 2)
    assert "not patient1/c0.png" in signed_in.get(preview.get_absolute_url()).text
    bring(empty, text)
    assert upload(signed_in, patient(2)).result["added"] == 2
    assert groups(empty) == TWO_PATIENTS
    assert voted_on(empty) == [("patient2/c0.png", ""), ("patient2/c1.png", "")]


def test_an_image_that_votes_named_keeps_its_folder_too(empty, signed_in):
    bring(empty, HEADER + "c0.png,A,yes\n")
    upload(signed_in, patient(1, cells=[0]))
    bring(empty, HEADER + "patient2/c0.png,A,no\npatient1/c0.png,B,yes\n")
    upload(signed_in, patient(2, cells=[0]))
    assert voted_on(empty) == [("c0.png", "patient1/c0.png")] * 2 + [("patient2/c0.png", "")]
    assert groups(empty) == {"c0.png": "patient1", "patient2/c0.png": "patient2"}


def test_a_name_that_fits_two_folders_is_refused(empty, signed_in):
    upload(signed_in, patient(1) | patient(2))
    with pytest.raises(InputError, match=r"could be any of “patient1/c0\.png”"):
        bring(empty, HEADER + "c0.png,A,yes\n")
    assert upload(signed_in, {"table.csv": b"item,patient\nc0.png,X\n"}).result["ambiguous"]["listed"] == ["c0.png"]
    assert groups(empty) == TWO_PATIENTS


def test_a_renamed_folder_can_be_ignored_in_the_preview(empty, signed_in):
    upload(signed_in, patient(1))
    job = test_vote_imports.upload(signed_in, empty, "votes.csv", (HEADER + "old/c0.png,A,yes\n").encode())
    job = finished(signed_in.post(reverse("read-votes-again", args=["pilot", job.pk]), {"folders": "ignore"}))
    finished(signed_in.post(reverse("confirm-import", args=["pilot", job.pk]), {"label-0": empty.labels.first().pk}))
    assert voted_on(empty) == [("patient1/c0.png", "")]


def test_a_zip_and_a_folder_from_any_level_are_the_same_images(empty, signed_in):
    upload(signed_in, {"patient1.zip": zipped(patient(1, "")), "Archive.zip": zipped(patient(2))})
    assert groups(empty) == TWO_PATIENTS
    report = upload(signed_in, patient(1, "all/patient1/", range(3)) | patient(3, "all/patient3/", [0])).result
    assert (report["added"], report["already_there"]) == (2, 2)
    assert groups(empty) == TWO_PATIENTS | {"patient1/c2.png": "patient1", "all/patient3/c0.png": "all/patient3"}


def test_a_table_describes_the_folder_that_it_came_with(empty, signed_in):
    upload(signed_in, patient(1, cells=range(3)))
    table = {"patient2/items.csv": b"item,slide\nc0.png,S7\nc2.png,S8\n"}
    report = upload(signed_in, patient(2) | table).result
    assert (report["matched"], report["groups"], report["unknown"]["listed"]) == (1, 1, ["c2.png"])
    assert groups(empty) == TWO_PATIENTS | {"patient1/c2.png": "patient1", "patient2/c0.png": "S7"}


def test_folders_can_be_ignored(empty, signed_in):
    upload(signed_in, patient(1, "run/yes/", [0]) | patient(2, "run/no/", [0]), ignore_folders="on")
    assert groups(empty) == {"yes/c0.png": "", "no/c0.png": ""}


def test_images_that_were_stored_without_their_folder_are_recognised(empty, signed_in):
    upload(signed_in, patient(1, ""))
    assert upload(signed_in, patient(1)).result["already_there"] == 2
    bring(empty, HEADER + "patient2/c0.png,A,yes\n")
    assert upload(signed_in, patient(2)).result["added"] == 2
    assert voted_on(empty) == [("patient2/c0.png", "")]
    assert groups(empty)["c0.png"] == "patient1"


def test_the_command_keeps_each_patient_with_their_votes(run, tmp_path):
    (tmp_path / "votes.csv").write_text(HEADER + "c0.png,A,x\nc1.png,A,y\n")
    for number in (1, 2, 2):
        (tmp_path / f"patient{number}").mkdir(exist_ok=True)
        for name, data in patient(number).items():
            (tmp_path / name).write_bytes(data)
        output = run("import", "pilot", "--images", f"patient{number}", "--votes", "votes.csv").output
        assert "without a file" not in output and "no image yet" not in output
    study = Study.objects.get()
    assert sorted(study.votes.values_list("item__group", flat=True)) == ["patient1"] * 2 + ["patient2"] * 2
    (tmp_path / "more.csv").write_text(HEADER + "patient3/c0.png,A,x\n")
    assert "Still without a file: 1 image." in run("import", "pilot", "--votes", "more.csv").output


def test_the_api_takes_a_folder_and_deletes(empty, coordinator):
    api = api_of(coordinator)
    for number in (1, 2):
        files = [io.BytesIO(data) for data in patient(number).values()]
        for cell, file in enumerate(files):
            file.name = f"c{cell}.png"
        reply = api.post("/api/studies/pilot/items/", {"files": files, "folder": f"patient{number}"})
        assert reply.status_code == 202
        run_jobs()
    assert groups(empty) == TWO_PATIENTS
    bring(empty, HEADER + "patient1/c0.png,A,yes\n")
    codes = [api.delete(f"/api/studies/pilot/items/{item.pk}/").status_code for item in empty.items.order_by("id")]
    assert (codes, empty.items.count()) == ([400, 204, 204, 204], 1)


def test_fields_of_one_name_in_two_folders_are_two_fields(empty):
    def add(files):
        key = uuid.uuid4().hex
        pieces = [(number, name, len(data)) for number, (name, data) in enumerate(files.items())]
        uploads.store_part(study=empty, upload=key, number=0, pieces=pieces, data=b"".join(files.values()))
        field_uploads.add.enqueue(empty, by=None, upload=key, by_folder=True)
        run_jobs()
        return dict(empty.fields.values_list("name", "group"))

    assert add(patient(1)) == {name: name for name in patient(1)}
    assert add(patient(2)) == add(patient(2, "all/patient2/")) == TWO_PATIENTS


def test_a_truth_table_is_mapped_on_the_site_and_stays_with_its_folder(empty, signed_in):
    upload(signed_in, patient(1, cells=range(3)))
    table = named_file("item,label\nc0.png,1\nc1.png,0\nc2.png,unknown\n")
    assert truths.set_truth(study=empty, by=None, source=table, name="t.csv")["unknown_labels"] == ["0", "1", "unknown"]
    upload(signed_in, patient(2))

    def scored():
        count = count_votes(load_votes(empty))
        return truths.true_labels(empty, count.table, count.votes.labels)

    assert scored() is None
    page, (yes, no) = reverse("truth-labels", args=["pilot"]), empty.labels.all()
    form = {
        "edition": signed_in.get(page).context["truth"].edition,
        "label-0": no.pk,
        "label-1": yes.pk,
        "label-2": "none",
    }
    signed_in.post(page, form)
    signed_in.post(page, form | {"label-0": yes.pk})  # from a page that is out of date
    assert scored().tolist() == [0, 1, -1, -1, -1]


def test_a_zip_sent_to_the_api_keeps_its_file_names_while_they_are_free(empty, coordinator):
    api = api_of(coordinator)
    for number in (1, 2, 1):
        api.post(
            "/api/studies/pilot/items/", {"files": SimpleUploadedFile("a.zip", zipped(patient(number, cells=[0])))}
        )
        run_jobs()
    assert groups(empty) == {"c0.png": "patient1", "patient2/c0.png": "patient2"}
