import csv
import importlib
import io
import zipfile
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from django.apps import apps
from django.db import connection

from cytoquorum.analysis.imaging.image import Image
from cytoquorum.analysis.imaging.reading import read_labels
from cytoquorum.analysis.pixels import experiments
from cytoquorum.analysis.pixels.classifier import Classifier
from cytoquorum.annotate.core import charts
from cytoquorum.annotate.core.storage.base import default_storage
from cytoquorum.annotate.fields import catalogue
from cytoquorum.annotate.hosting import worker
from cytoquorum.annotate.models.paintings import Stroke
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.painter import batches, classes, overlays, strokes, tidying
from cytoquorum.annotate.painter.demo import add_painted_study
from tests.build import make_study, make_user, run_jobs

Y, X = np.mgrid[:90, :120]
# Simulated 16-bit fields: nine dim discs (2) and three bright ones (3) on a dark ground (1).
TRUTH = np.where((Y % 30 - 15) ** 2 + (X % 30 - 15) ** 2 < 81, 2 + (X < 30), 1)
LINES = {
    1: [[2, 1, 100, 1], [2, 60, 100, 60]],
    2: [[42, 15, 48, 15], [72, 45, 78, 45]],
    3: [[12, 15, 18, 15], [12, 45, 18, 45]],
}
JSON = {"Accept": "application/json"}
BASE = "/studies/pilot/painter/"


@pytest.fixture
def study(coordinator):
    study = make_study(coordinator, items=0)
    for number in range(2):
        pixels = (TRUTH * 1000 + np.random.default_rng(number).normal(0, 60, TRUTH.shape)).astype(np.uint16)
        catalogue.add_field(study=study, name=f"f{number}.tif", image=Image(pixels[..., None], ("",), 0.5), group="P1")
    classes.set_classes(study=study, by=coordinator, drafts=classes.PRESETS["Ki-67"])
    return study


def address(study, field=0, part=1):
    return f"{BASE}{study.fields.all()[field].pk}/{part}/"


def adding(*numbers):
    return [
        {"add": {"token": f"{number}x{position}", "class": number, "size": 5, "points": points}}
        for number in numbers
        for position, points in enumerate(LINES[number])
    ]


def send(client, where, changes):
    """Post changes, let the workers finish, and give what the page would then be told."""
    assert client.post(f"{where}state/", changes, "application/json", headers=JSON).status_code == 200
    run_jobs()
    return client.get(f"{where}state/").json()


def downloaded(client, url):
    return io.BytesIO(b"".join(client.get(url).streaming_content))


def post_and_run(client, page, **data):
    reply = client.post(f"{BASE}{page}/", data)
    run_jobs()
    return client.get(reply.url).text


def test_strokes_on_two_fields_give_one_overlay_and_its_figures(signed_in, study):
    first, second = address(study), address(study, 1)
    assert "No strokes yet: Negative nuclei, Positive nuclei" in send(signed_in, first, adding(1))["results"]
    state = send(signed_in, second, adding(2))
    assert "No strokes yet: Positive nuclei" in state["results"]
    assert signed_in.get(f"{first}state/").json()["working"]
    assert signed_in.get(f"{first}mask.png").status_code == 400

    newer = send(signed_in, second, adding(3))
    assert (newer["status"], newer["working"]) == ("Saved", False)
    assert 'id="index-by-count">25.0%' in newer["results"]
    assert "100.0%</strong> correct" in newer["results"]
    assert "µm²" in newer["results"]
    assert signed_in.get(state["layers"]["mask"]).status_code == 404  # replaced overlays are not kept
    mask = read_labels(downloaded(signed_in, f"{second}mask.tif"))
    assert (mask == TRUTH).mean() > 0.95
    assert np.array_equal(mask, read_labels(downloaded(signed_in, newer["layers"]["mask"])))
    assert set(np.unique(read_labels(downloaded(signed_in, f"{second}strokes.png")))) == {0, 2, 3}


def test_a_change_sent_twice_counts_once(signed_in, study):
    for _ in range(2):
        send(signed_in, address(study), [*adding(1, 2), {"remove": "2x0"}])
    assert sorted(Stroke.objects.values_list("token", flat=True)) == ["1x0", "1x1", "2x1"]


@pytest.mark.parametrize(
    "fault",
    [{"size": 0}, {"size": 101}, {"points": [1, 2, 3]}, {"points": [1, 1e300]}, {"token": "a\0"}, {"class": "1"}],
)
def test_a_faulty_stroke_is_refused_with_all_beside_it(signed_in, study, fault):
    changes = [*adding(1), {"add": adding(2)[0]["add"] | fault}]
    assert signed_in.post(f"{address(study)}state/", changes, "application/json", headers=JSON).status_code == 400
    assert not Stroke.objects.exists()


def test_a_large_field_is_painted_in_parts(signed_in, study, monkeypatch):
    monkeypatch.setattr(strokes, "PART_SIDE", 100)
    send(signed_in, address(study), adding(1, 2, 3))
    assert 'width="60" height="90"' in signed_in.get(address(study, part=2)).text
    send(signed_in, address(study, part=2), [])
    assert (read_labels(downloaded(signed_in, f"{address(study, part=2)}mask.png")) == TRUTH[:, 60:]).mean() > 0.9
    assert signed_in.get(address(study, part=3)).status_code == 404


def test_a_slow_overlay_leaves_the_quick_queue(signed_in, study, monkeypatch):
    monkeypatch.setattr(overlays, "QUICK_SECONDS", -1)
    monkeypatch.setattr("cytoquorum.analysis.pixels.classifier._TILE", 40)
    signed_in.post(f"{address(study)}state/", adding(1, 2), "application/json")
    assert worker.run_next(["quick"])
    assert list(study.jobs.values_list("queue", flat=True)) == ["models"]
    run_jobs()
    assert signed_in.get(f"{address(study)}state/").json()["layers"]["mask"]


def test_removing_a_field_unlearns_its_strokes(signed_in, study, coordinator):
    send(signed_in, address(study, 1), adding(2))
    assert send(signed_in, address(study), adding(1))["layers"]["mask"]
    catalogue.remove_field(field=study.fields.last(), by=coordinator)
    assert not send(signed_in, address(study), [])["layers"]["mask"]


def test_a_batch_gives_one_table_the_masks_and_the_classifier(signed_in, study):
    send(signed_in, address(study), adding(1, 2, 3))
    assert "all of P1" in post_and_run(signed_in, "results", suffix=".tif")
    archive = zipfile.ZipFile(downloaded(signed_in, f"{BASE}results/{study.jobs.get().pk}/masks.zip"))
    rows = list(csv.DictReader(archive.read("results.csv").decode().splitlines()))
    assert [row["Positive nuclei objects"] for row in rows] == ["3", "3", "6", "6"]
    mask = read_labels(io.BytesIO(archive.read("masks/f1.mask.tif")))
    assert float(rows[1]["Positive nuclei area_um2"]) == (mask == 3).sum() / 4
    saved = Classifier.from_bytes(archive.read("classifier.npz"))
    assert np.array_equal(saved.classify(catalogue.load_field(study.fields.last()).pixels), mask)


def table(client, study):
    """The rows of the latest results, by name, once the page has been opened and the workers have finished."""
    client.get(f"{BASE}results/")
    run_jobs()
    file = downloaded(client, f"{BASE}results/{batches.classify_fields.jobs(study).last().pk}/results.csv")
    return {row["image"]: row for row in csv.DictReader(file.read().decode("utf-8-sig").splitlines())}


def test_results_follow_a_corrected_pixel_size_a_group_and_a_removed_field(signed_in, study, coordinator):
    send(signed_in, address(study), adding(1, 2, 3))
    post_and_run(signed_in, "results", suffix=".png")
    first, before = study.jobs.get(), table(signed_in, study)
    catalogue.describe_field(field=study.fields.last(), by=coordinator, group="P2", pixel_size_um=1.0)
    assert "<table" not in signed_in.get(f"{BASE}results/", follow=True).text
    after, area = table(signed_in, study), "Positive nuclei area_um2"
    assert float(after["f1.tif"][area]) == 4 * float(before["f1.tif"][area])
    assert list(after) == ["f0.tif", "f1.tif", "all images"]
    assert "f1.tif got another pixel size" in signed_in.get(f"{BASE}results/").text
    assert "This table is out of date" in signed_in.get(f"{BASE}results/?run={first.pk}").text

    catalogue.remove_field(field=study.fields.last(), by=coordinator)
    assert list(table(signed_in, study)) == ["f0.tif"]
    assert "f1.tif was removed" in signed_in.get(f"{BASE}results/").text
    assert batches.classify_fields.jobs(study).count() == 3
    add_brighter_field(study)
    assert list(table(signed_in, study)) == ["f0.tif", "bright.tif", "all images"]
    assert "bright.tif was added" in signed_in.get(f"{BASE}results/").text


def add_brighter_field(study):
    pixels = (TRUTH * 1000 + 600 + np.random.default_rng(2).normal(0, 60, TRUTH.shape)).astype(np.uint16)
    catalogue.add_field(study=study, name="bright.tif", image=Image(pixels[..., None], ("",), 0.5), group="P1")
    return address(study, study.fields.count() - 1)


def test_an_unlike_field_shows_no_figure_until_it_has_strokes_that_stay(signed_in, study):
    bright = add_brighter_field(study)
    send(signed_in, address(study), adding(1, 2, 3))
    signed_in.get(f"{bright}state/")
    assert worker.run_next(["quick"])
    unchecked = signed_in.get(f"{bright}state/").json()
    assert unchecked["layers"]["mask"] and "%" not in unchecked["results"]
    assert "unlike those that you painted" in send(signed_in, bright, [])["results"]
    assert "bright.tif: Left out" in post_and_run(signed_in, "cutouts", number=3, into="this")
    assert study.items.count() == 6
    assert "index-by-area" in send(signed_in, bright, adding(1))["results"]
    erasing = [{"add": one["add"] | {"token": f"e{at}", "class": 0, "size": 9}} for at, one in enumerate(adding(1))]
    assert "%" not in send(signed_in, bright, erasing)["results"]


@pytest.mark.parametrize("preset", ["H&E", "Fluorescence"])
def test_a_preset_without_an_index_counts_its_objects_only(signed_in, study, coordinator, preset):
    drafts = classes.PRESETS[preset]
    classes.set_classes(study=study, by=coordinator, drafts=drafts)
    assert "chosen meanwhile" in signed_in.post(f"{BASE}start/", {"preset": "Ki-67"}).text
    assert signed_in.post(f"{BASE}start/", {"preset": preset}).url == address(study)
    panel = send(signed_in, address(study), adding(*range(1, len(drafts) + 1)))["results"]
    count = {"H&E": "9", "Fluorescence": "12"}[preset]
    assert f">{count}</td>" in panel and "Index" not in panel
    assert "Index" not in post_and_run(signed_in, "results", suffix=".png")
    row = table(signed_in, study)["f1.tif"]
    assert {key: row[key] for key in row if "objects" in key or "ratio" in key} == {f"{drafts[1].name} objects": count}


def test_an_upgrade_corrects_the_presets_and_nothing_else(study, coordinator):
    migration = next(
        importlib.import_module(f"cytoquorum.annotate.migrations.{path.stem}")
        for path in Path(apps.get_app_config("annotate").path).glob("migrations/*_counted_classes*.py")
    )
    for stored, roles in [
        ([("Background", ""), ("Nuclei", "positive"), ("Other tissue", "negative")], ["", "counted", ""]),
        ([("Background", ""), ("Objects", "")], ["", "counted"]),
        ([("Background", ""), ("Nuclei", "positive"), ("Stroma", "negative")], ["", "positive", "negative"]),
    ]:
        drafts = [classes.ClassDraft(n, name, "#000000", role) for n, (name, role) in enumerate(stored, start=1)]
        classes.set_classes(study=study, by=coordinator, drafts=drafts)
        migration.count_and_check(apps, SimpleNamespace(connection=connection))
        assert [one.role for one in study.pixel_classes.all()] == roles


def test_the_method_is_an_experiment_and_each_form_keeps_the_others_choices(signed_in, study):
    assert "SVM" not in post_and_run(signed_in, "settings", save="method", source="both", diameter=18)
    post_and_run(signed_in, "experiments", **METHOD)
    post_and_run(signed_in, "settings", save="method", source="both", diameter=20)
    painter = study.painters.get()
    assert (painter.settings["method"], painter.settings["fuzzy"], painter.diameter) == ("bayes", True, 20)
    post_and_run(signed_in, "experiments", save="defaults")
    painter = study.painters.get()
    assert (painter.settings["method"], painter.settings["fuzzy"], painter.diameter) == ("fast", True, 20)


def test_objects_become_items_once_here_or_in_a_new_study(signed_in, study):
    send(signed_in, address(study), adding(1, 2))
    assert "Positive nuclei has no strokes" in post_and_run(signed_in, "cutouts", number=3, into="new")
    send(signed_in, address(study), adding(3))
    assert "Added 6 images" in post_and_run(signed_in, "cutouts", number=3, into="this")
    assert "6 more were there already" in post_and_run(signed_in, "cutouts", number=3, into="this")
    post_and_run(signed_in, "cutouts", number=2, into="new", field_id=study.fields.last().pk)
    items = Study.objects.exclude(pk=study.pk).get().items.all()
    assert [(TRUTH[int(item.y), int(item.x)], item.group, item.pixel_size_um) for item in items] == [(2, "P1", 0.5)] * 9


def test_painters_are_blind_to_each_other_and_then_compared(signed_in, study):
    send(signed_in, address(study), adding(1, 2, 3))
    assert "No image has two painters" in signed_in.get(f"{BASE}agreement/").text
    colleague = make_user("colleague")
    study.coordinators.add(colleague)
    signed_in.force_login(colleague, backend="django.contrib.auth.backends.ModelBackend")
    assert signed_in.get(address(study)).context["start"]["strokes"] == []
    send(signed_in, address(study), adding(1, 2))
    assert "coordinator and colleague" in post_and_run(signed_in, "agreement")
    (image,) = study.jobs.get().result["images"]
    assert image["pairs"][0][2] == pytest.approx([1, 2 * 9 / 21, 0], abs=0.08)
    differ = read_labels(downloaded(signed_in, f"{BASE}layers/{image['differences']}.png"))
    assert differ[TRUTH == 3].mean() > 0.95 > 0.1 > differ[TRUTH != 3].mean()


METHOD = {"save": "method", "method": "bayes", "median": 0, "pixels": 200}


def test_experiments_and_improve_from_the_page(signed_in, study, monkeypatch):
    monkeypatch.setattr(experiments, "C_POWERS", range(2))
    send(signed_in, address(study), adding(1, 2, 3)[:-1])
    assert "Paint another of: Positive nuclei" in post_and_run(signed_in, "experiments", run="features")
    send(signed_in, address(study), adding(3))
    assert "best single feature is" in post_and_run(signed_in, "experiments", run="features")
    assert "Nothing was clearly better" in post_and_run(signed_in, "experiments", run="improve")

    study.painters.update(settings={"method": "bayes", "features": ["gradient"]})
    assert "Applied: the accuracy rose" in post_and_run(signed_in, "experiments", run="improve")
    assert "Found by Improve: C1" in signed_in.get(f"{BASE}experiments/").text


def test_tidying_removes_only_what_no_page_leads_to(signed_in, study, coordinator, monkeypatch):
    monkeypatch.setattr(batches, "KEPT", 1)
    monkeypatch.setattr(charts, "render_each", lambda chart, kinds: dict.fromkeys(kinds, b""))
    for field in (1, 0):
        shown = send(signed_in, address(study, field), adding(1, 2, 3))["layers"]
    catalogue.remove_field(field=study.fields.last(), by=coordinator)
    for _ in range(2):
        signed_in.post(f"{BASE}results/", {"suffix": ".png"})
        signed_in.post(f"{BASE}experiments/", {"run": "methods"})
        run_jobs()

    def stored(folder):
        return len(list(default_storage.walk(f"{study.folder}/{folder}")))

    tidying.tidy()
    assert (stored("painter/batches"), stored("blind-charts"), stored("painter/layers")) == (3, 3, 6)
    monkeypatch.setattr(tidying, "SETTLED_AFTER", timedelta())
    tidying.tidy()
    assert stored("painter/layers") == 3
    latest = batches.classify_fields.jobs(study).get()
    for path in [*shown.values(), f"{BASE}results/{latest.pk}/masks.zip", f"{BASE}experiments/"]:
        assert signed_in.get(path).status_code == 200


def test_fuzzy_c_means_needs_no_strokes(signed_in, study):
    post_and_run(signed_in, "settings", **METHOD, source="fuzzy")
    assert 'id="index-by-area">25.0%' in send(signed_in, address(study), [])["results"]
    assert f"{BASE}results/" in signed_in.get(BASE).text


def test_classes_are_renamed_as_text_and_keep_their_strokes(signed_in, study):
    send(signed_in, address(study), adding(1, 2, 3))
    form = {"save": "classes", "name1": "Ground", "name2": "<b>Dim</b>"} | {
        f"colour{n}": "#123456" for n in range(1, 10)
    }
    assert "Positive nuclei has strokes" in signed_in.post(f"{BASE}settings/", form).text
    assert "same name" in signed_in.post(f"{BASE}settings/", form | {"name3": "ground"}).text
    signed_in.post(f"{BASE}classes/3/clear/")
    post_and_run(signed_in, "settings", **form)
    assert Stroke.objects.count() == 4
    assert "&lt;b&gt;Dim" in send(signed_in, address(study), [])["results"]
    late = signed_in.post(f"{address(study)}state/", adding(3), "application/json", headers=JSON)
    assert "has been deleted" in late.json()["error"]


def test_the_demos_image_is_painted(signed_in, coordinator):
    painting = add_painted_study(by=coordinator)
    assert "correct on strokes left out" in send(signed_in, painting.get_absolute_url(), [])["results"]
