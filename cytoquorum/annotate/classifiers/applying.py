"""Applying a model to a sample or to a study's unlabelled items, and adding a patient's images to the study."""

import json
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np

from cytoquorum.analysis.cutouts.names import UNLIKE
from cytoquorum.analysis.cutouts.review import Cutoff
from cytoquorum.analysis.cutouts.tables import group_counts
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.progress import Progress, silent
from cytoquorum.analysis.votes.items import ItemInfo
from cytoquorum.analysis.wording import counted
from cytoquorum.annotate.classifiers import latest, patients
from cytoquorum.annotate.classifiers.sample_files import SampleCutout, store_sample, stored_file
from cytoquorum.annotate.core import uploads
from cytoquorum.annotate.core.database import changing, in_chunks, insert_rows, writing
from cytoquorum.annotate.core.jobs import task
from cytoquorum.annotate.core.log import Action, log
from cytoquorum.annotate.core.storage.base import default_storage
from cytoquorum.annotate.counting.count import count_study
from cytoquorum.annotate.items import details, images
from cytoquorum.annotate.items.image_uploads import uploaded_folder
from cytoquorum.annotate.labelling import grid
from cytoquorum.annotate.models.accounts import User
from cytoquorum.annotate.models.classifiers import Application, PinnedModel, Prediction
from cytoquorum.annotate.models.jobs import Job, Queue
from cytoquorum.annotate.models.reviews import Review, Tile
from cytoquorum.annotate.models.studies import Study

if TYPE_CHECKING:
    from cytoquorum.analysis.cutouts.measuring import Measured
    from cytoquorum.analysis.cutouts.model import Model

HOLDS = {  # what an upload may hold
    "cutouts": "Images of single cells",
    "fields": "Microscope fields",
    "max": "Z-stacks: take the maximum",
    "mean": "Z-stacks: take the mean",
}


class Applied(TypedDict):
    application: int
    title: str


def count_sample(*, study: Study, by: User | None, pinned: PinnedModel, cutoff: Cutoff | None, **options: Any) -> Job:
    """Queue `apply_model`, with its other `options`."""
    patients.check_cutoff(cutoff, pinned.choices)
    return apply_model.enqueue(study, by=by, pinned=pinned.pk, cutoff=cutoff and vars(cutoff), **options)


@task("models.apply", Queue.MODELS, "Applying a model", template="classifiers/applied.html")
def apply_model(
    job: Job,
    progress: Progress,
    *,
    model: str = "",
    pinned: int | None = None,
    upload: str = "",
    holds: str = "cutouts",
    title: str = "",
    size: int | None = None,
    cutoff: dict[str, Any] | None = None,
) -> Applied:
    """A pinned model or the latest, to the upload or else to the items with no vote. A `size` starts the review."""
    from cytoquorum.analysis.cutouts.model import load_model

    study = job.study
    for unfinished in study.applications.filter(counts__isnull=True):
        remove(application=unfinished)
    source = study.pinned.get(pk=pinned) if pinned else None
    learnt, content = (source, default_storage.read(source.file)) if source else latest.model_file(study, model)
    loaded = load_model(content)
    if upload:
        cutouts, measured, notes = _measure_upload(job, loaded, upload, holds, progress)
    else:
        (cutouts, measured), notes = _measure_unlabelled(study, loaded, progress), []
    usable = [cutout for cutout, has_row in zip(cutouts, measured.usable, strict=True) if has_row]
    predicted = loaded.predict(measured.rows[measured.usable])
    guesses, outcomes, probabilities = predicted.columns()

    with writing():
        application = study.applications.create(
            title=title or counted(len(usable), "new image" if upload else "unlabelled image"),
            model=loaded.name,
            pinned=source,
            revision=learnt.revision,
            labels=list(loaded.labels),
            notes=measured.notes + notes,
            from_upload=bool(upload),
        )
    columns = ["application_id", *SampleCutout._fields, "guess", "outcome", "confidence", "probabilities"]
    answers = zip(guesses, outcomes, predicted.confidence.tolist(), map(json.dumps, probabilities), strict=True)
    rows = ((application.pk, *one, *answer) for one, answer in zip(usable, answers, strict=True))
    for number, chunk in enumerate(in_chunks(rows, 2000)):
        progress("Storing the predictions", number * 2000, len(usable))
        with writing():
            insert_rows(Prediction, columns, chunk)
    if size:
        progress("Choosing what to review", 0, 0)
        patients.start_review(sample=application, size=size, cutoff=Cutoff(**cutoff) if cutoff else None)
    groups = [cutout.group for cutout in usable]
    application.counts = sorted(group_counts(loaded.labels, zip(groups, guesses, outcomes, strict=True))[1])
    with writing():
        application.save(update_fields=["counts"])
    if upload:
        uploads.discard(study, upload)
    return {"application": application.pk, "title": application.title}


def _measure_unlabelled(study: Study, model: "Model", progress: Progress) -> tuple[list[SampleCutout], "Measured"]:
    from cytoquorum.annotate.classifiers.features import cutouts_of, measure_cached

    count, pictured = count_study(study), cutouts_of(study)
    cutouts = [pictured[pk] for pk in count.item_ids[count.consensus.votes == 0].tolist() if pk in pictured]
    if not cutouts:
        raise InputError("Every image of this study has a vote already. To label others, send them as files.")
    measured = _usable(measure_cached(study, model.recipe, cutouts, progress))
    return [SampleCutout(*one[1:], item_id=one.id) for one in cutouts], measured


def _measure_upload(
    job: Job, model: "Model", upload: str, holds: str, progress: Progress
) -> tuple[list[SampleCutout], "Measured", list[str]]:
    from cytoquorum.analysis.cutouts.measuring import Cutout, measure

    # Not shared with an earlier sample of the same files, which someone may be deleting just now.
    into, z = f"{job.study.folder}/predictions/{job.pk}", holds if holds in ("max", "mean") else None
    try:
        with uploaded_folder(job.study, upload) as folder:
            cutouts, notes = store_sample(job.study, folder, into, fields=holds != "cutouts", z=z, progress=progress)
        if not cutouts:
            raise InputError(" ".join(["There is nothing to count.", *notes[:3]]))
        opened = [Cutout(stored_file(one.name, one.file), one.pixel_size_um) for one in cutouts]
        measured = measure(model.recipe, opened, strict=True, progress=progress)
        return cutouts, _usable(measured), notes
    except BaseException:
        default_storage.remove_folder(into)
        raise


def _usable(measured: "Measured") -> "Measured":
    if not measured.usable.any():
        raise InputError(measured.notes[-1])
    return measured


@task("models.add-patient", Queue.FILES, "Adding a patient's images to the study", template="classifiers/added.html")
def add_to_study(job: Job, progress: Progress, *, review: int) -> dict[str, list[str]]:
    """Add a patient's reviewed images to the study. The reviewers' answers then give final labels."""

    study = job.study
    patient = study.reviews.filter(pk=review, sample__isnull=False, signed_at__isnull=False).first()
    if patient is None or patient.sample is None:
        raise InputError("Only a count that is signed off can be added to the study.")
    answers = patient.tiles.filter(answered_at__isnull=False).exclude(answer__in=study.labels.values("id"))
    if lost := [one["name"] for one in patient.choices if answers.filter(answer=one["id"]).exists()]:
        raise InputError(f"Nothing was added: the study's leading question no longer has the label “{lost[0]}”.")
    # Every patient's folder may hold a cell_001.png, and so may the study.
    place = f"sample {patient.sample.pk}"
    cutouts = Prediction.objects.filter(tile__review=patient, tile__answered_at__isnull=False, tile__item=None)
    named = {f"{place}/{one.name[-230:]}": one for one in cutouts}
    lines = ["They were all in the study already."]
    if named:
        files = [stored_file(name, one.file) for name, one in named.items()]
        report = images.add_images(study=study, by=job.by, files=files, progress=progress)
        table = {
            item: ItemInfo(patient.group or place, named[name].pixel_size_um) for name, item in report.item_of.items()
        }
        if table:
            details.describe_items(study=study, by=job.by, table=table, progress=progress)
        ids, lines = dict(study.items.values_list("name", "id")), report.lines()
        for chunk in in_chunks(report.item_of.items(), 100):
            with writing():
                for name, item in chunk:
                    Tile.objects.filter(prediction=named[name]).update(item=ids[item])
    with changing(study):
        Review.objects.filter(pk=review).update(gives_labels=True)
        for reviewer in study.reviewers.filter(pages__review=patient).distinct():
            grid.note_seen(reviewer=reviewer, pages=list(reviewer.pages.filter(review=patient)))
    return {"lines": lines[:200]}


def remove(*, application: Application, by: User | None = None) -> None:
    """What was answered for images of the study stays, and so does who has seen them."""
    study, rows = application.study, list(application.predictions.values_list("id", "file", "field_file"))
    with writing():  # it is hidden first, and whatever is left of it is removed with the next sample
        Application.objects.filter(pk=application.pk).update(counts=None, in_review=False)
        if by:
            log(study, by, Action.DELETED_SAMPLE, title=application.title)
    for chunk in in_chunks([row[0] for row in rows], 900):
        with writing():
            Tile.objects.filter(prediction__in=chunk, item=None).delete()
            Prediction.objects.filter(pk__in=chunk).delete()
    with writing():
        application.reviews.filter(tiles=None).delete()
        application.delete()
    images.discard_unused(study, (file for row in rows for file in row[1:]))


def opinions(study: Study, item_ids: Collection[int], progress: Progress = silent) -> dict[int, tuple[str, float]]:
    """The better model's label for each item, and its confidence from 0 to 1; empty while there is no model.

    An item unlike the training data has 0. This measures cutouts, so call it from a job.
    """
    from cytoquorum.analysis.cutouts.model import load_model
    from cytoquorum.annotate.classifiers.features import cutouts_of, measure_cached

    pictured = cutouts_of(study)
    cutouts = [pictured[pk] for pk in item_ids if pk in pictured]
    if not cutouts or latest.training(study) is None:
        return {}
    model = load_model(latest.model_file(study)[1])
    measured = measure_cached(study, model.recipe, cutouts, progress)
    predicted = model.predict(measured.rows)
    sure = np.where(predicted.outcome == UNLIKE, 0, predicted.confidence).tolist()
    return {cutouts[row].id: (model.labels[predicted.label[row]], sure[row]) for row in np.flatnonzero(measured.usable)}
