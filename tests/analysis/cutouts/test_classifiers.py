from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics
from sklearn.ensemble import RandomForestRegressor
from sklearn.svm import SVC

from cytoquorum.analysis.cutouts import classifiers, evaluation, experiments, forest, scores, svm
from cytoquorum.analysis.cutouts.calibration import calibrate
from cytoquorum.analysis.cutouts.features import Recipe
from cytoquorum.analysis.cutouts.labelled import prepare, what_is_missing
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.splits import assign_folds
from tests.cutout_build import clouds

RECIPE = Recipe("default", ("Grey",), False, (1.0,), None)  # the last 8 columns are its histogram
PAPER = replace(RECIPE, name="paper")


@pytest.fixture(autouse=True)
def small_forests(monkeypatch):
    monkeypatch.setattr(forest, "TREES_PER_FOLD", 8)
    monkeypatch.setattr(classifiers, "PAPER_TREES", 5)


@pytest.mark.parametrize("seed", range(10))
def test_folds_keep_groups_whole_and_spread_a_rare_label(seed):
    random = np.random.default_rng(seed)
    groups = random.integers(0, 25, 400)
    strata = np.isin(groups, range(8)) & (random.random(400) < 0.3)
    fold = assign_folds(strata, groups, 4, seed)
    assert all(len(set(fold[groups == group])) == 1 for group in set(groups))
    assert set(fold[strata]) == set(fold[~strata]) == {0, 1, 2, 3}
    assert np.ptp(np.bincount(assign_folds(strata, np.arange(400), 4, seed)[strata])) <= 1


def test_the_stored_forest_answers_as_scikit_learn_does():
    rows, known = clouds([40, 30, 20], gap=1)
    fitted = RandomForestRegressor(7, min_samples_leaf=2, random_state=0).fit(rows, known.tallies)
    stored = forest.as_arrays([tree.tree_ for tree in fitted.estimators_])
    new = clouds([600], seed=1)[0]
    np.testing.assert_allclose(np.exp(stored.scores(new)) - 0.02, fitted.predict(new), atol=1e-5)


@pytest.mark.parametrize("counts", [[60, 50], [40, 30, 30]])
def test_the_papers_svm_answers_as_a_plain_svc_does(counts):
    rows, known = clouds(counts, gap=2, features=40)
    train, test = np.arange(0, len(rows), 2), np.arange(1, len(rows), 2)
    plain = SVC(C=2, gamma=0.005).fit(rows[train], known.agreed[train]).predict(rows[test])
    assert len(set(plain)) > 1
    assert classifiers.paper_svm(rows)(train, known.take(train), test).label.tolist() == plain.tolist()


@pytest.mark.parametrize("name", ["rf", "svm"])
def test_a_rare_label_is_found_and_its_probability_stays_honest(name):
    rows, known = clouds([570, 30], gap=1.8, features=4)
    new, truth = clouds([3800, 200], gap=1.8, features=4, seed=1)
    fitted = classifiers.fit_classifier(name, rows, known)
    answers = fitted.answers(new)
    assert metrics.balanced_accuracy_score(truth.agreed, answers.label) > 0.83  # the best possible is 0.90
    assert fitted.calibration.probabilities(fitted.scorer.scores(new))[:, 1].mean() == pytest.approx(0.05, abs=0.02)
    assert (answers.label == truth.agreed)[answers.confidence >= 0.75].mean() > 0.97


def test_calibration_recovers_a_known_curve():
    random = np.random.default_rng(0)
    score = random.normal(size=20_000)
    chance = 1 / (1 + np.exp(2 - 3 * score))
    both = np.stack([0 * score, score], axis=1)
    fitted, _ = calibrate(both, np.eye(2)[(random.random(len(score)) < chance).astype(int)])
    np.testing.assert_allclose(fitted.probabilities(both)[:, 1], chance, atol=0.02)


@pytest.mark.parametrize("counts", [[200, 200], [150, 150, 100]])
def test_the_approximate_svm_agrees_with_the_exact_one(monkeypatch, counts):
    (rows, known), new = clouds(counts), clouds(counts, seed=1)[0]
    exact = classifiers.fit_classifier("svm", rows, known)
    for name, value in {"MOST_EXACT_ITEMS": 150, "ITEMS_PER_LANDMARK": 5, "TUNING_ITEMS": 100}.items():
        monkeypatch.setattr(svm, name, value)
    approximate = classifiers.fit_classifier("svm", rows, known)
    assert len(approximate.scorer.vectors) == 80
    assert (approximate.answers(new).label == exact.answers(new).label).mean() > 0.96


def test_a_label_that_only_tells_groups_apart_is_not_learned():
    random = np.random.default_rng(0)
    groups = np.arange(400) // 10
    rows = (random.normal(size=(40, 12))[groups] + random.normal(0, 0.05, (400, 12))).astype(np.float32)
    known = clouds([200, 200])[1]
    leaky, honest = (
        evaluation.cross_validate(RECIPE, rows, replace(known, groups=used), models=["rf"]).summary["models"]["rf"]
        for used in (np.arange(400), groups)
    )
    assert leaky["accuracy"] > 0.97
    assert honest["accuracy"] < 0.7


def test_only_agreed_items_are_scored_and_a_wrong_one_gets_a_second_look():
    rows, known = clouds([80, 80], gap=6)
    known.agreed[0], known.tallies[0] = 1, [0, 1]
    known.agreed[1:21], known.tallies[1:21] = -1, [3, 2]
    result = evaluation.cross_validate(RECIPE, rows, known)
    assert result.summary["items"] == np.sum(result.summary["models"]["svm"]["confusion"]) == 140
    assert result.contradicted(known).tolist() == [0]
    assert result.summary["commonest"]["accuracy"] == pytest.approx(81 / 140)


def test_items_that_a_model_chose_are_not_scored_while_enough_others_are():
    rows, known = clouds([40, 40])
    for every, tested in ((4, 20), (10, 80)):
        fair = np.arange(80) % every == 0
        summary = evaluation.cross_validate(RECIPE, rows, known, models=["svm"], fair=fair).summary
        assert summary["items"] == np.sum(summary["models"]["svm"]["confusion"]) == tested
        assert "least sure of first" in summary["notes"][0]


def test_the_mixture_does_not_depend_on_the_labels():
    rows, known = clouds([60, 60], gap=8)
    learn, everything = classifiers.mixture(rows, 0), np.arange(120)
    shuffled = known.with_answers(np.random.default_rng(0).permutation(known.agreed))
    assert learn(everything, known, everything).label.tolist() == known.agreed.tolist()
    assert metrics.adjusted_rand_score(learn(everything, shuffled, everything).label, known.agreed) == 1


@pytest.mark.parametrize("counts", [[70, 30], [50, 30, 20]])
def test_scores_match_scikit_learn(counts):
    rows, known = clouds(counts, gap=1, groups=20)
    evidence = rows[:, : len(counts)].round(1).astype(float)  # with ties
    truth, said, positive = known.agreed, evidence.argmax(axis=1), 1 if len(counts) == 2 else None
    ours = scores.score(known, classifiers.Answers(said, evidence, evidence.max(axis=1)), positive)
    average = "binary" if positive else "macro"
    expected = {
        "accuracy": metrics.accuracy_score(truth, said),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, said),
        "precision": metrics.precision_score(truth, said, average=average),
        "recall": metrics.recall_score(truth, said, average=average),
        "auc": np.mean([metrics.roc_auc_score(truth == n, evidence[:, n]) for n in ([1] if positive else range(3))]),
    }
    for name, value in expected.items():
        assert ours[name] == pytest.approx(value)
        assert ours["intervals"][name][0] < value < ours["intervals"][name][1]


def test_a_sample_keeps_a_rare_label_but_otherwise_the_proportions():
    known = clouds([3000, 990, 10])[1]
    assert known.take(known.sample(410)).counts.tolist() == [200, 200, 10]
    assert known.take(known.sample(410, even_up_to=10)).counts == pytest.approx([295, 105, 10], rel=0.2)


def test_a_label_with_too_few_items_is_named():
    agreed = np.array([0] * 6 + [1] * 2 + [2] * 5)
    assert "“b” has 2 and needs 3 more" in what_is_missing(["a", "b"], agreed[:8], "consensus")
    assert not what_is_missing(list("abc"), agreed, "consensus")
    rows, known = prepare(list("abc"), np.eye(3, dtype=int)[agreed], agreed, [""] * 13, "consensus")
    assert (known.labels, known.counts.tolist(), len(rows)) == (["a", "c"], [6, 5], 11)
    assert "“b” is left out" in known.notes[0]


@pytest.mark.parametrize("recipe", [RECIPE, PAPER])
@pytest.mark.parametrize("groups", ["aaaaabbbbb", "aaaaaaaaaa", "abbbbbbbbb", "abcdeabcde", "aaaaabcdef"])
def test_the_smallest_sets_give_scores_however_they_are_grouped(recipe, groups):
    rows, known = clouds([5, 5], gap=9)
    _, known = prepare(known.labels, known.tallies, known.agreed, list(groups), "consensus")
    summary = evaluation.cross_validate(recipe, rows, known).summary
    accuracies = [summary["models"][name]["accuracy"] for name in ("rf", "svm")]
    if groups == "aaaaabbbbb":
        assert accuracies == [0, 0]
        assert "has seen none" in summary["notes"][0]
    assert all(0 <= accuracy <= 1 for accuracy in accuracies)


def noisy_panel(groups=None):
    rows, known = clouds([90, 90], gap=6, groups=groups)
    tallies = known.tallies * 5
    tallies[np.arange(180) % 5 < 2] = [3, 2]
    return rows, replace(known, tallies=tallies)


@pytest.mark.parametrize("groups", [None, 11])
@pytest.mark.parametrize("level", range(3))
def test_label_noise_trains_on_the_right_folds(level, groups):
    _, known = noisy_panel(groups)
    is_certain = known.tallies.max(axis=1) == 5
    turns = list(experiments.noise_splits(known, np.flatnonzero(is_certain), np.flatnonzero(~is_certain), level, 0))
    assert sorted(np.concatenate([test for _, test in turns])) == np.flatnonzero(is_certain).tolist()
    for train, test in turns:
        assert not set(known.groups[train]) & set(known.groups[test])
        assert is_certain[train].mean() == pytest.approx([1, 0.55, 0][level], abs=0.2 if level == 1 else 0)


def test_label_noise_is_seeded_and_hurts():
    first, again, other = (experiments.label_noise(PAPER, *noisy_panel(), repetitions=5, seed=n) for n in (1, 1, 2))
    accuracies = [level["models"]["rf"]["accuracy"] for level in first["levels"]]
    assert accuracies[0] > 0.95 > 0.7 > accuracies[2]
    assert [level["repetitions"] for level in first["levels"]] == [1, 5, 5]
    assert repr(first) == repr(again) != repr(other | {"seed": 1})
    with pytest.raises(InputError, match="on which observers differ"):
        experiments.label_noise(PAPER, *clouds([20, 20]))


def test_a_careful_observer_is_easier_to_learn_than_a_guesser():
    rows, known = clouds([60, 60], gap=6)
    seen, guesses = np.arange(120), np.random.default_rng(0).integers(2, size=120)
    votes = {"careful": (seen, known.agreed), "guesser": (seen, guesses), "brief": (seen[:9], guesses[:9])}
    summary = experiments.each_observer_as_truth(PAPER, rows, known, votes)
    careful, guesser = (figures["svm"]["accuracy"] for figures in summary["per_observer"].values())
    assert careful > 0.95 > 0.65 > guesser
    assert summary["models"]["svm"]["accuracy"] == pytest.approx((careful + guesser) / 2)
