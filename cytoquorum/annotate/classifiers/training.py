"""Retraining a study's models as its votes come in."""

import time
import uuid
from datetime import timedelta
from typing import TYPE_CHECKING

import numpy as np
from django.db.models import F, Q
from django.utils import timezone

from cytoquorum.analysis import stored
from cytoquorum.analysis.cutouts.names import METRICS, MODEL_SUFFIX
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.progress import Progress
from cytoquorum.annotate.classifiers import files, latest
from cytoquorum.annotate.core.database import changing, writing
from cytoquorum.annotate.core.jobs import seconds_until, task
from cytoquorum.annotate.core.log import Action, log
from cytoquorum.annotate.core.storage.base import default_storage
from cytoquorum.annotate.models.accounts import User
from cytoquorum.annotate.models.classifiers import Retraining, Training
from cytoquorum.annotate.models.jobs import Job, Queue
from cytoquorum.annotate.models.studies import Study

if TYPE_CHECKING:
    from cytoquorum.analysis.cutouts.evaluation import Evaluation
    from cytoquorum.analysis.cutouts.study import TrainingData
    from cytoquorum.annotate.classifiers.features import Material

DEBOUNCE_SECONDS = 1
# After a training, the next waits this many times as long as it took, within these limits.
REST, SHORTEST_REST_SECONDS, LONGEST_REST_SECONDS = 3, 2, 20
MOST_SECOND_LOOKS = 200


def schedule_retraining() -> None:
    """Queue a training for each study whose votes have changed."""
    stale = Study.objects.filter(Q(retraining=None) | Q(retraining__revision__lt=F("revision")))
    for study in stale:
        if not retrain.pending(study):
            with writing():
                state, _ = Retraining.objects.update_or_create(study=study, defaults={"revision": study.revision})
                retrain.enqueue(study, delay=DEBOUNCE_SECONDS + seconds_until(state.due, at_most=LONGEST_REST_SECONDS))


def choose_training_votes(*, study: Study, by: User | None, all_votes: bool) -> None:
    with changing(study):
        Retraining.objects.update_or_create(study=study, defaults={"all_votes": all_votes, "due": None})
        log(study, by, Action.LEARNING_FROM_ALL_VOTES if all_votes else Action.LEARNING_FROM_CONSENSUS)


@task("models.retrain", Queue.MODELS, "Retraining the models", keep=False)
def retrain(job: Job, progress: Progress) -> None:
    with writing():
        state, _ = Retraining.objects.get_or_create(study=job.study)
    try:
        seconds, missing = _retrain(job.study, state.all_votes, progress), ""
    except InputError as error:
        seconds, missing = 0.0, str(error)
    rest = timedelta(seconds=min(SHORTEST_REST_SECONDS + REST * seconds, LONGEST_REST_SECONDS))
    with writing():
        Retraining.objects.filter(pk=state.pk).update(missing=missing, due=timezone.now() + rest)


def _retrain(study: Study, all_votes: bool, progress: Progress) -> float:
    """Returns the seconds of the work that recurs, which loading libraries and measuring images do not."""
    from cytoquorum.analysis.cutouts.scores import named
    from cytoquorum.analysis.cutouts.study import consensus_experiment
    from cytoquorum.annotate.classifiers.features import Material

    progress("Reading the votes", 0, 0)
    started = time.monotonic()
    material = Material(study)
    with writing():  # what was missing last time no longer is
        Retraining.objects.filter(study=study).update(missing="")
    inputs = material.digest(all_votes)
    before = latest.training(study)
    if before and before.inputs == inputs:
        return time.monotonic() - started
    measuring = time.monotonic()
    data = material.training_data("default", progress)
    started += time.monotonic() - measuring
    evaluation = consensus_experiment(data, all_votes=all_votes, models=("rf", "svm"), progress=progress)
    progress("Training on all images", 0, 0)
    folder = _store_models(material, data, evaluation)
    summary = files.storable(evaluation.summary)
    scores = {name: named([figures[metric] for metric in METRICS]) for name, figures in summary["models"].items()}
    with changing(study):  # the dashboard shows the models too
        Training.objects.create(
            study=study,
            features="default",
            revision=material.study.revision,
            inputs=inputs,
            items=summary["items"],
            scores=scores,
            summary=summary,
            folder=folder,
        )
        # That this write raised the revision is no reason to train again.
        Retraining.objects.filter(study=study).update(revision=material.study.revision + 1)
    if before:
        _retire(before, summary["items"])
    return time.monotonic() - started


def _store_models(material: "Material", data: "TrainingData", evaluation: "Evaluation") -> str:
    """Store the models and their held-out answers, complete the summary, and return their folder."""
    from cytoquorum.analysis.cutouts.model import train_models

    folder = f"{material.study.folder}/models/{uuid.uuid4().hex}"
    models = train_models(data.recipe, data.rows, data.labelled, evaluation, revision=material.study.revision)
    for name, model in models.items():
        default_storage.write(f"{folder}/{name}{MODEL_SUFFIX}", model.to_bytes())

    item_ids, labels = material.count.item_ids[data.items], data.labelled.labels
    id_of = {label.name: label.pk for label in material.count.votes.labels}
    label_ids = np.array([id_of[label] for label in labels])
    answers = {name: label_ids[found.label] for name, found in evaluation.answers.items()}
    default_storage.write(
        f"{folder}/{latest.ANSWERS}", stored.pack(*latest.ANSWERS_FORMAT, {}, {"items": item_ids, **answers})
    )

    forest, machine = evaluation.answers["rf"], evaluation.answers["svm"]
    evaluation.summary["best"] = evaluation.best
    evaluation.summary["second_look"] = [
        {
            "item": int(item_ids[row]),
            "agreed": labels[data.labelled.agreed[row]],
            "votes_for": int(data.labelled.tallies[row, data.labelled.agreed[row]]),
            "votes": int(material.count.consensus.votes[data.items[row]]),
            "answer": labels[forest.label[row]],
            "confidence": float(forest.confidence[row] + machine.confidence[row]) / 2,
        }
        for row in evaluation.contradicted(data.labelled)[:MOST_SECOND_LOOKS]
    ]
    return folder


def _retire(training: Training, items_now: int) -> None:
    """Keep only its scores, for the history, and not even those unless the tested set had changed by 2%."""
    earlier = training.study.trainings.filter(features=training.features, pk__lt=training.pk).last()
    own_row = Training.objects.filter(pk=training.pk)
    with writing():
        if training.items == items_now or (earlier and abs(training.items - earlier.items) < 0.02 * earlier.items):
            own_row.delete()
        else:
            own_row.update(summary=None, folder="")
    if training.folder:
        default_storage.remove_folder(training.folder)
