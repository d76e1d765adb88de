import csv
import io
import uuid

import pytest
from django.utils import timezone

from cytoquorum.analysis.cutouts import classifiers, forest
from cytoquorum.analysis.cutouts import study as cutout_study
from cytoquorum.analysis.cutouts.model import load_model
from cytoquorum.analysis.imaging.display import png_bytes
from cytoquorum.annotate.classifiers import applying, latest, training
from cytoquorum.annotate.core import charts, uploads
from cytoquorum.annotate.core.storage.base import default_storage
from cytoquorum.annotate.counting.count import count_votes
from cytoquorum.annotate.counting.loading import load_votes
from cytoquorum.annotate.items import details
from cytoquorum.annotate.labelling import dealing
from cytoquorum.annotate.models.classifiers import Retraining
from cytoquorum.annotate.models.jobs import Job
from cytoquorum.annotate.studies import design
from tests.build import make_observer, run_jobs
from tests.cutout_build import drawn, kind_of, shapes_study

PAGE = "/studies/shapes/models/"


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(forest, "TREES_PER_FOLD", 4)
    monkeypatch.setattr(classifiers, "PAPER_TREES", 5)
    # The browser test draws them.
    monkeypatch.setattr(charts, "render_each", lambda chart, kinds: dict.fromkeys(kinds, b""))


def catch_up():
    Retraining.objects.update(due=None)
    training.schedule_retraining()
    run_jobs()


def upload(study, files):
    name = uuid.uuid4().hex
    pieces = [(number, file, len(content)) for number, (file, content) in enumerate(files.items())]
    uploads.store_part(study=study, upload=name, number=0, pieces=pieces, data=b"".join(files.values()))
    return name


def test_models_retrain_when_votes_change_and_measure_each_cutout_once(coordinator, signed_in, monkeypatch):
    study = shapes_study(coordinator)
    training.schedule_retraining()
    training.schedule_retraining()
    assert training.retrain.jobs(study).get().run_after > timezone.now()
    run_jobs()
    assert [(one.features, one.items) for one in study.trainings.all()] == [("default", 36)]
    Retraining.objects.update(due=None)
    training.schedule_retraining()
    assert not training.retrain.jobs(study).exists()

    first = latest.training(study)
    design.change_settings(study=study, by=coordinator, title="Renamed")
    catch_up()
    assert latest.training(study) == first

    for file in study.items.values_list("file", flat=True):  # their features are kept, so none is measured again
        default_storage.write(file, b"")
    details.exclude(item=study.items.first(), by=coordinator, reason="Out of focus")
    catch_up()
    assert [one.items for one in study.trainings.filter(features="default")] == [36, 35]
    page = signed_in.get(PAGE).text
    for text in ("The final labels are 35 by majority.", "Always “disc”", "Up to date"):
        assert text in page
    assert "paper" not in page
    model = load_model(signed_in.get(f"{PAGE}download/svm/").content)
    assert model.about["votes_revision"] == latest.training(study).revision


def test_the_page_says_what_is_missing_and_no_longer_once_training_has_begun(coordinator, signed_in, monkeypatch):
    study = shapes_study(coordinator, items=15)
    study.items.update(group="A", columns={"Slide ID": "A"})
    cross = study.items.get(name="cell_0.png")
    details.exclude(item=cross, by=coordinator, reason="Out of focus")
    catch_up()
    page = signed_in.get(PAGE).text
    assert "“cross” has 4 and needs 1 more" in page and "At the last look" not in page
    assert signed_in.get(f"{PAGE}download/rf/").status_code == 400

    details.include(item=cross, by=coordinator)
    assert "At the last look" in signed_in.get(PAGE).text
    meanwhile, cross_validate = [], cutout_study.cross_validate

    def looking(*given, **options):
        meanwhile.append(signed_in.get(PAGE).text)
        return cross_validate(*given, **options)

    monkeypatch.setattr(cutout_study, "cross_validate", looking)
    catch_up()
    assert "Retraining the models" in meanwhile[0] and "needs 1 more" not in meanwhile[0]
    assert "All tested images are of one slide" in signed_in.get(PAGE).text


def test_a_page_that_waits_for_the_first_model_is_loaded_again_for_its_new_tabs(coordinator, signed_in):
    shapes_study(coordinator, items=15)

    def is_told_to_reload():
        return "HX-Refresh" in signed_in.get(f"{PAGE}?untrained", headers={"HX-Request": "true"})

    assert "&amp;untrained" in signed_in.get(PAGE).text and not is_told_to_reload()
    catch_up()
    assert is_told_to_reload() and "&amp;untrained" not in signed_in.get(PAGE).text


def test_a_failed_training_is_shown_and_can_be_retried(coordinator, signed_in, monkeypatch):
    study = shapes_study(coordinator, items=15)
    with monkeypatch.context() as broken:
        broken.setattr(cutout_study, "cross_validate", lambda *_, **__: 1 / 0)
        catch_up()
    job = training.retrain.jobs(study).get()
    assert (job.state, job.attempts) == (Job.State.FAILED, 3)
    assert "ZeroDivisionError" in signed_in.get(PAGE).text
    signed_in.post(f"/studies/shapes/jobs/{job.pk}/retry/")
    run_jobs()
    assert latest.training(study).items == 15
    assert "ZeroDivisionError" not in signed_in.get(PAGE).text


def test_models_vote_beside_the_observers_and_doubt_a_wrong_consensus(coordinator, signed_in):
    study = shapes_study(coordinator, items=75, mislabel=lambda _, number: number == 4)
    votes = study.votes.count()
    catch_up()
    count = count_votes(load_votes(study))
    said = latest.models_as_observers(count)["model_votes"]["SVM"]
    assert [count.table.labels[label] for label in said] == [kind_of(number) for number in range(75)]
    assert (study.votes.count(), len(count.table.observers)) == (votes, 2)
    assert [study.items.get(pk=one["item"]).name for one in latest.training(study).summary["second_look"]] == [
        "cell_4.png"
    ]


def test_the_latest_model_answers_for_unlabelled_items(coordinator, signed_in):
    study = shapes_study(coordinator, items=42, voted=36)
    catch_up()
    applying.apply_model.enqueue(study, model="svm")
    run_jobs()
    application = study.applications.get()
    rows = list(csv.DictReader(io.StringIO(signed_in.get(f"{PAGE}apply/{application.pk}/predictions.csv").text)))
    assert {row["item"]: row["best_guess"] for row in rows} == {f"cell_{n}.png": kind_of(n) for n in range(36, 42)}
    assert "Label them in the grid" in signed_in.get(application.get_absolute_url()).text
    assert len(applying.opinions(study, list(study.items.values_list("id", flat=True)))) == 42


def test_a_new_folder_is_counted_by_group_and_can_be_reviewed_later(coordinator, signed_in):
    study = shapes_study(coordinator)
    catch_up()
    files = {f"ann/cell_{n}.png": png_bytes(drawn(kind_of(n), n + 100)) for n in range(3)}
    files |= {"cell_1.png": png_bytes(255 - drawn("disc", 0)), "ann/spoilt.png": b"no image"}
    applying.apply_model.enqueue(study, model="svm", upload=upload(study, files))
    run_jobs()
    application = study.applications.get()
    assert application.counts == [["", 1, 0, 0, 0, 1], ["ann", 3, 1, 2, 0, 0]]
    assert "spoilt.png" in application.notes[0]
    assert study.items.count() == 36
    assert "Start the review" in signed_in.get(application.get_absolute_url()).text
    for size in 2, 3:  # the second changes nothing
        signed_in.post(f"{PAGE}apply/{application.pk}/review/", {"size": size})
    assert [(review.group, review.tiles.count()) for review in application.reviews.all()] == [("", 1), ("ann", 2)]
    signed_in.post(f"{PAGE}apply/{application.pk}/delete/")
    assert not study.reviews.exists()

    applying.apply_model.enqueue(
        study, model="rf", upload=upload(study, {"g.png": png_bytes(drawn("disc", 0)[..., 0])})
    )
    run_jobs()
    assert "its channels are Grey" in applying.apply_model.jobs(study).last().error
    assert not list(default_storage.walk(f"{study.folder}/predictions"))


def test_a_follow_up_study_takes_one_labels_items(coordinator, signed_in):
    study = shapes_study(coordinator, items=9)
    asked = {"label": study.labels.first().pk, "title": "Crosses", "question": "Thin?", "labels": "thin\n\nthick"}
    design.change_settings(study=study, by=None, rule="binomial")
    assert "No image has the final label" in signed_in.post(f"{PAGE}follow-up/", asked).text
    design.change_settings(study=study, by=None, rule="")
    signed_in.post(f"{PAGE}follow-up/", asked)
    run_jobs()
    follow_up = study.follow_ups.get()
    assert [label.name for label in follow_up.labels.all()] == ["thin", "thick"]
    assert sorted(item.name for item in follow_up.items.all()) == ["cell_0.png", "cell_3.png", "cell_6.png"]
    assert all(item.file.startswith(f"{follow_up.folder}/") for item in follow_up.items.all())
    assert not follow_up.votes.exists()
    assert dealing.next_turns(make_observer(follow_up, "newcomer"))


def test_an_experiment_runs_as_a_job(coordinator, signed_in):
    study = shapes_study(coordinator, items=48, mislabel=lambda observer, number: observer and number % 4 == 0)
    asked = {"experiment": "label-noise", "features": "paper", "repetitions": 2, "seed": 3}
    signed_in.post(f"{PAGE}experiments/", asked)
    assert study.jobs.get().queue != training.retrain.queue  # or it would hold retraining up
    assert "Cancel" in signed_in.get(f"{PAGE}experiments/").text
    run_jobs()
    job = study.jobs.get(title="Experiment")
    assert "2 of 2 folds uncertain" in signed_in.get(f"{PAGE}experiments/{job.pk}/").text
    summary = signed_in.get(f"{PAGE}experiments/{job.pk}.json").json()
    assert [summary[key] for key in ("seed", "unanimous_items", "uncertain_items")] == [3, 36, 12]
