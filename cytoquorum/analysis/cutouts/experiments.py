"""The paper's two experiments on imperfect labels: each observer as truth, and label noise."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from cytoquorum.analysis.agreement.consensus import NO_LABEL
from cytoquorum.analysis.cutouts import scores
from cytoquorum.analysis.cutouts.classifiers import Learner, learners
from cytoquorum.analysis.cutouts.evaluation import describe, positive_index
from cytoquorum.analysis.cutouts.features import Recipe
from cytoquorum.analysis.cutouts.labelled import FEWEST_ITEMS, Labelled
from cytoquorum.analysis.cutouts.names import METRICS
from cytoquorum.analysis.cutouts.summaries import Figures, NoiseLevel, Summary
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.progress import Progress, silent
from cytoquorum.analysis.splits import Split, assign_folds
from cytoquorum.analysis.wording import plural

REPETITIONS = 50
FEWEST_VOTES = 30  # of an observer, to stand as truth


def each_observer_as_truth(
    recipe: Recipe,
    rows: NDArray,
    labelled: Labelled,
    votes: Mapping[str, tuple[NDArray, NDArray]],
    *,
    positive: str | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Summary:
    """Train and test on one observer's labels at a time: of 5 folds, 3 train and 1 tests, in turn.

    `votes` gives each observer's rows and labels.
    """
    able = {
        name: (seen, given)
        for name, (seen, given) in votes.items()
        if len(seen) >= FEWEST_VOTES
        and np.count_nonzero(np.bincount(given) >= FEWEST_ITEMS) >= 2
        and len(np.unique(labelled.groups[seen])) >= 2
    }
    if not able:
        raise InputError(f"No observer has {FEWEST_VOTES} votes yet, with {FEWEST_ITEMS} each for two labels.")
    chosen, positive_label = _forest_and_svm(recipe, rows, seed), positive_index(labelled, positive)
    per_observer: dict[str, dict[str, Figures]] = {}
    for place, (observer, (seen, given)) in enumerate(able.items()):
        truth = np.full(len(rows), NO_LABEL)
        truth[seen] = given
        fold = assign_folds(given, labelled.groups[seen], 5, seed)
        folds = fold.max() + 1  # fewer than 5 where there are fewer groups
        turns = [(seen[((fold - n) % folds >= 1) & ((fold - n) % folds <= 3)], seen[fold == n]) for n in range(folds)]
        per_observer[observer] = {}
        for number, (name, learn) in enumerate(chosen.items()):
            progress("Each observer as truth", 2 * place + number, 2 * len(able))
            per_observer[observer][name] = _figures(learn, labelled.with_answers(truth), turns, positive_label)

    summary = describe(recipe, labelled, positive_label, seed)
    if left_out := len(votes) - len(able):
        summary["notes"].append(f"Observers left out, for too few votes or only one label: {left_out}.")
    models = {name: _mean_and_sd([figures[name] for figures in per_observer.values()]) for name in chosen}
    return summary | {"experiment": "observers", "items": len(rows), "models": models, "per_observer": per_observer}


def label_noise(
    recipe: Recipe,
    rows: NDArray,
    labelled: Labelled,
    *,
    positive: str | None = None,
    repetitions: int = REPETITIONS,
    chosen: Mapping[str, Learner] | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Summary:
    """Train on two folds, of which 0, 1 or 2 hold uncertain items with a random observer's label; test on unanimous.

    With no uncertain fold only the split changes, so that level has a fifth of the repetitions.
    """
    votes = labelled.tallies.sum(axis=1)
    unanimous = (votes >= 2) & (labelled.tallies.max(axis=1) == votes)
    certain, uncertain = np.flatnonzero(unanimous), np.flatnonzero((votes >= 2) & ~unanimous)
    leader = labelled.tallies.argmax(axis=1)
    if np.count_nonzero(np.bincount(leader[certain]) >= FEWEST_ITEMS) < 2 or len(uncertain) < 2 * FEWEST_ITEMS:
        raise InputError(
            f"The label-noise experiment needs {FEWEST_ITEMS} unanimous images each of two labels, and "
            f"{2 * FEWEST_ITEMS} images on which observers differ. There are {len(certain)} and {len(uncertain)}."
        )
    if min(len(np.unique(labelled.groups[part])) for part in (certain, uncertain)) < 3:
        groups = plural(labelled.group_word)
        raise InputError(f"The label-noise experiment needs unanimous and uncertain images from at least 3 {groups}.")

    chosen, positive_label = chosen or _forest_and_svm(recipe, rows, seed), positive_index(labelled, positive)
    runs = [(level, n) for level in range(3) for n in range(repetitions if level else max(repetitions // 5, 1))]
    found: dict[tuple[int, str], list[Figures]] = defaultdict(list)
    for done, (level, repetition) in enumerate(runs):
        random = np.random.default_rng([seed, level, repetition])
        picked = (random.random(len(rows)) * votes)[:, None]
        noisy = labelled.with_answers((labelled.tallies.cumsum(axis=1) > picked).argmax(axis=1))
        turns = list(noise_splits(labelled, certain, uncertain, level, int(random.integers(2**31))))
        for name, learn in chosen.items():
            progress("Label noise", done, len(runs))
            found[level, name].append(_figures(learn, noisy, turns, positive_label))

    levels: list[NoiseLevel] = [
        {
            "uncertain_folds": level,
            "repetitions": sum(run[0] == level for run in runs),
            "models": {name: _mean_and_sd(found[level, name]) for name in chosen},
        }
        for level in range(3)
    ]
    return describe(recipe, labelled, positive_label, seed) | {
        "experiment": "label-noise",
        "items": len(certain) + len(uncertain),
        "unanimous_items": len(certain),
        "uncertain_items": len(uncertain),
        "models": levels[0]["models"],
        "levels": levels,
    }


def noise_splits(labelled: Labelled, certain: NDArray, uncertain: NDArray, level: int, seed: int) -> Iterator[Split]:
    leader = labelled.tallies.argmax(axis=1)
    if labelled.grouped:
        # The groups are cut in three, and the two uncertain folds come from the parts that are not being tested.
        part = assign_folds(np.where(np.isin(np.arange(len(leader)), certain), leader, -1), labelled.groups, 3, seed)
        clean = [certain[part[certain] == n] for n in range(3)]
        noisy = [[uncertain[part[uncertain] == (n + step) % 3] for step in (1, 2)] for n in range(3)]
    else:
        third, half = assign_folds(leader[certain], certain, 3, seed), assign_folds(0 * uncertain, uncertain, 2, seed)
        clean = [certain[third == n] for n in range(3)]
        noisy = [[uncertain[half == (n + step) % 2] for step in (0, 1)] for n in range(3)]
    for n in range(3):
        train = noisy[n][:level] + [clean[(n + step) % 3] for step in (1, 2)][level:]
        yield np.sort(np.concatenate(train)), clean[n]


def _forest_and_svm(recipe: Recipe, rows: NDArray, seed: int) -> dict[str, Learner]:
    return {name: learn for name, learn in learners(recipe, rows, seed).items() if name in ("rf", "svm")}


def _figures(learn: Learner, labelled: Labelled, turns: Sequence[Split], positive: int | None) -> Figures:
    """The scores of the pooled answers. Turns that share their training rows share one model."""
    tests: dict[tuple[int, ...], list[NDArray]] = defaultdict(list)
    for train, test in turns:
        if len(train) and len(test):
            tests[tuple(train.tolist())].append(test)
    truths, answers = [], []
    for shared, parts in tests.items():
        train, test = np.array(shared), np.concatenate(parts)
        truths.append(labelled.agreed[test])
        answers.append(learn(train, labelled.take(train), test))
    truth, label = np.concatenate(truths), np.concatenate([part.label for part in answers])
    auc = scores.mean_auc(truth, np.concatenate([part.evidence for part in answers]))
    return scores.rates(scores.confusion(truth, label, len(labelled.labels)), positive) | {"auc": auc}


def _mean_and_sd(runs: Sequence[Figures]) -> Figures:
    """Over the runs in which each figure is defined."""
    defined = {metric: [run[metric] for run in runs if not np.isnan(run[metric])] for metric in METRICS}
    means = scores.named([float(np.mean(values)) if values else np.nan for values in defined.values()])
    sds = {metric: float(np.std(values, ddof=1)) if len(values) > 1 else np.nan for metric, values in defined.items()}
    return means | {"sd": sds}
