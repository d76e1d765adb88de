"""Cross-validating the models on the agreed items: the paper's consensus experiment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from cytoquorum.analysis.agreement.consensus import NO_LABEL
from cytoquorum.analysis.cutouts import scores
from cytoquorum.analysis.cutouts.classifiers import Answers, learners
from cytoquorum.analysis.cutouts.features import Recipe
from cytoquorum.analysis.cutouts.labelled import FEWEST_ITEMS, Labelled, training_set
from cytoquorum.analysis.cutouts.names import MODEL_NAMES
from cytoquorum.analysis.cutouts.summaries import Scored, Summary
from cytoquorum.analysis.cutouts.svm import MOST_EXACT_ITEMS
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.progress import Progress, silent
from cytoquorum.analysis.splits import assign_folds, splits
from cytoquorum.analysis.wording import plural

FOLDS = 4
CONTRADICTS = 0.9  # the mean confidence at which an agreed item is worth a second look


@dataclass(frozen=True)
class Evaluation:
    summary: Summary
    answers: dict[str, Answers]  # of each model, for every row, from the fold that held the row out

    @property
    def best(self) -> str:
        """The better of the forest and the SVM."""
        models = self.summary["models"]
        return max(("rf", "svm"), key=lambda name: models[name]["balanced_accuracy"] + models[name]["auc"])

    def contradicted(self, labelled: Labelled) -> NDArray[np.int64]:
        """The rows whose agreed label both the forest and the SVM confidently reject, surest first."""
        forest, machine = self.answers["rf"], self.answers["svm"]
        confidence = (forest.confidence + machine.confidence) / 2
        rejected = labelled.known & (forest.label == machine.label) & (forest.label != labelled.agreed)
        rows = np.flatnonzero(rejected & (confidence >= CONTRADICTS))
        return rows[np.argsort(-confidence[rows])]


def positive_index(labelled: Labelled, name: str | None) -> int | None:
    """The label that precision and recall are about: the named one, or the rarer of two. None means all labels."""
    if name in labelled.labels:
        return labelled.labels.index(name)
    return int(labelled.counts.argmin()) if len(labelled.labels) == 2 else None


def describe(recipe: Recipe, labelled: Labelled, positive: int | None, seed: int) -> Summary:
    """The part of a summary that all experiments share."""
    return {
        "features": recipe.name,
        "labels": list(labelled.labels),
        "positive": None if positive is None else labelled.labels[positive],
        "set": labelled.set_name,
        "groups": len(np.unique(labelled.groups)) if labelled.grouped else None,
        "group_word": labelled.group_word,
        "seed": seed,
        "notes": list(labelled.notes),
    }


def cross_validate(
    recipe: Recipe,
    rows: NDArray,
    labelled: Labelled,
    *,
    positive: str | None = None,
    all_votes: bool = True,
    models: Sequence[str] | None = None,
    fair: NDArray[np.bool_] | None = None,
    tested: NDArray[np.bool_] | None = None,
    other_sets: Mapping[str, NDArray[np.int64]] = {},
    seed: int = 0,
    progress: Progress = silent,
) -> Evaluation:
    """Answer for every item with models that never saw its group, and score the answers on the agreed items.

    The paper's models always learn from the agreed items alone. Where a model has chosen which items got votes,
    `fair` marks those that came by chance, and only they are scored. The same answers are also scored against the
    labels of each of `other_sets`. Agreed items that `tested` leaves out are only learned from.
    """
    paper = recipe.name == "paper"
    all_votes = all_votes and not paper
    chosen = {name: learn for name, learn in learners(recipe, rows, seed).items() if name in (models or [name])}
    folds = list(splits(assign_folds(labelled.agreed, labelled.groups, FOLDS, seed)))
    if not all(labelled.known[train].any() for train, _ in folds):
        raise InputError(
            f"The agreed images come from too few {plural(labelled.group_word)} to test a model on another."
        )
    positive_label = positive_index(labelled, positive)
    truth = labelled.agreed if tested is None else np.where(tested, labelled.agreed, NO_LABEL)
    scored, notes = _scored(replace(labelled, agreed=truth), fair)

    answers = {}
    for place, (name, learn) in enumerate(chosen.items()):
        pooled = Answers(np.empty(len(rows), np.int64), np.empty(labelled.tallies.shape), np.empty(len(rows)))
        for number, (train, test) in enumerate(folds):
            step = f"{MODEL_NAMES[f'paper_{name}' if paper else name]}, fold {number + 1}"
            progress(step, place * len(folds) + number, len(chosen) * len(folds))
            # The mixture sees every training item, so that no observer has a say in what it is fitted to.
            part = learn(*training_set(labelled, train, all_votes or name == "mixture"), test)
            pooled.label[test], pooled.evidence[test], pooled.confidence[test] = part
        answers[name] = pooled

    others, seen = {}, [truth]
    for name, truth in other_sets.items():
        other = replace(labelled, agreed=truth)
        among = _scored(other, fair)[0]
        if other.take(among).counts.min() >= 2 and not any(np.array_equal(truth, one) for one in seen):
            others[name] = _score(other, among, answers, positive_label)
            seen.append(truth)
    summary = describe(recipe, labelled, positive_label, seed)
    summary.update(_score(labelled, scored, answers, positive_label))
    summary |= {
        "experiment": "consensus",
        "voted_items": len(labelled),
        "trained_on": "votes" if all_votes else "consensus",
        "folds": len(folds),
        "other_sets": others,
    }
    summary["notes"] += notes
    if not paper and (len(labelled) if all_votes else labelled.counts.sum()) > MOST_EXACT_ITEMS:
        summary["notes"].append(
            f"With over {MOST_EXACT_ITEMS:,} images the SVM's kernel is approximated from a sample of them."
        )
    return Evaluation(summary, answers)


def _score(labelled: Labelled, scored: NDArray[np.bool_], answers: dict[str, Answers], positive: int | None) -> Scored:
    tested = labelled.take(scored)
    commonest = int(tested.counts.argmax())
    always = scores.confusion(tested.agreed, np.full(len(tested), commonest), len(tested.labels))
    return {
        "items": len(tested),
        "label_counts": dict(zip(tested.labels, tested.counts.tolist(), strict=True)),
        "models": {
            name: scores.score(tested, Answers._make(part[scored] for part in found), positive)
            for name, found in answers.items()
        },
        "commonest": scores.rates(always, positive) | {"label": tested.labels[commonest], "auc": 0.5},
    }


def _scored(labelled: Labelled, fair: NDArray[np.bool_] | None) -> tuple[NDArray[np.bool_], list[str]]:
    if fair is None:
        return labelled.known, []
    cause = "Observers get the images that a model is least sure of first"
    if labelled.take(fair).counts.min() < FEWEST_ITEMS:
        return labelled.known, [f"{cause}, and too few others are done to score them alone. So scores may be low."]
    return labelled.known & fair, [f"{cause}, so only the images that stayed in random order are scored."]
