"""A study's latest models, for whatever shows or uses them."""

import contextlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cytoquorum.analysis import stored
from cytoquorum.analysis.agreement.consensus import NO_LABEL
from cytoquorum.analysis.cutouts.names import MODEL_NAMES, MODEL_SUFFIX
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.progress import Progress
from cytoquorum.annotate.classifiers import experiments
from cytoquorum.annotate.core import charts
from cytoquorum.annotate.core.database import writing
from cytoquorum.annotate.core.jobs import task
from cytoquorum.annotate.core.storage.base import default_storage
from cytoquorum.annotate.counting.count import Count
from cytoquorum.annotate.models.classifiers import Retraining, Training
from cytoquorum.annotate.models.jobs import Job, Queue
from cytoquorum.annotate.models.studies import Study

ANSWERS, ANSWERS_FORMAT = "held-out.npz", ("list of answers", 1)


def training(study: Study) -> Training | None:
    return study.trainings.filter(features="default").last()


def model_file(study: Study, name: str = "") -> tuple[Training, bytes]:
    """The file of "rf" or "svm", or of the better one."""
    trained = training(study)
    if trained is None or trained.summary is None:
        raise InputError("This study has no trained model yet.")
    return trained, default_storage.read(f"{trained.folder}/{name or trained.summary['best']}{MODEL_SUFFIX}")


def models_as_observers(count: Count) -> dict[str, Any]:
    """The latest models' out-of-fold votes on the counted items, and their scores, as keywords of `Settings`."""
    study = count.votes.study
    if (count.votes.question.number, count.votes.round.number) != (study.lead_question, study.main_round):
        return {}
    trained = training(study)
    votes: dict[str, NDArray[np.int64]] = {}
    scores = {}
    if trained:
        with contextlib.suppress(FileNotFoundError):  # replaced this moment, which also asks for a new snapshot
            _, answers = stored.unpack(default_storage.read(f"{trained.folder}/{ANSWERS}"), *ANSWERS_FORMAT)
            _, ours, theirs = np.intersect1d(count.item_ids, answers.pop("items"), return_indices=True)
            for name in "rf", "svm":  # an earlier training also stored the mixture's answers
                votes[MODEL_NAMES[name]] = own = np.full(len(count.item_ids), NO_LABEL)
                for index, label in enumerate(count.votes.labels):
                    own[ours[answers[name][theirs] == label.pk]] = index
        scores = {MODEL_NAMES[name]: trained.scores[name] for name in ("rf", "svm")}
    if trained and trained.summary:
        always = trained.summary["commonest"].copy()
        scores[f"Always “{always.pop('label')}”"] = always
    return {"model_votes": votes, "model_scores": scores, "appendix_scores": experiments.scores_of_the_paper(study)}


def charts_key(trained: Training) -> str:
    return f"training-{trained.pk}"


@task("models.draw-charts", Queue.FILES, "Drawing the models' charts", keep=False)
def draw_charts(job: Job, progress: Progress) -> None:
    """Queued by the page, so that charts are drawn only while someone watches."""
    from cytoquorum.analysis.figures import classifiers as figures

    study = job.study
    trained = training(study)
    before = Retraining.objects.get(study=study).charts
    if not trained or not trained.summary or before.get("key") == charts_key(trained):
        return
    history = [
        (MODEL_NAMES[name], items, scores[name]["balanced_accuracy"])
        for items, scores in study.trainings.filter(features="default").values_list("items", "scores")
        for name in ("rf", "svm")
    ]
    wanted = [*figures.charts_of(trained.summary), figures.history(history)]
    drawn = [charts.store(study, chart) for chart in wanted]
    with writing():
        Retraining.objects.filter(study=study).update(charts={"key": charts_key(trained), "drawn": drawn})
    charts.discard(study, before.get("drawn", []))
