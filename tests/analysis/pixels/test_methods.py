import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.neighbors import NearestCentroid
from sklearn.svm import SVC, LinearSVC

from cytoquorum.analysis.pixels import fuzzy
from cytoquorum.analysis.pixels.methods import Bayes, NearestMean, doubts, winners
from cytoquorum.analysis.pixels.svm import ExactSvm, linear_svm


def clouds(classes, features=3, seed=0):
    """Overlapping classes, and columns that reach far beyond them."""
    rng = np.random.default_rng(seed)
    labels = np.arange(400) % classes
    values = rng.uniform(90, 160, (classes, features))[labels] + rng.normal(0, 25, (400, features))
    return values.astype(np.float32), labels, rng.uniform(0, 255, (features, 8000)).astype(np.float32)


@pytest.mark.parametrize(
    ("classes", "features", "gamma"), [(2, 3, -11), (3, 3, -11), (5, 13, -12), (4, 3, -3), (3, 1, -11)]
)
def test_the_svm_gives_libsvms_labels(classes, features, gamma):
    values, labels, columns = clouds(classes, features, seed=classes)
    svc = SVC(C=512, gamma=2.0**gamma).fit(values, labels)
    assert np.array_equal(winners(ExactSvm(svc).scores(columns)), svc.predict(columns.T))


def test_newtons_method_finds_liblinears_weights():
    values, labels, _ = clouds(2)
    values, costs = (values - 128.0).astype(float) / 30, np.linspace(0.5, 4, 400)
    expected = LinearSVC(fit_intercept=False, dual=False, tol=1e-10).fit(values, labels, costs).coef_[0]
    assert linear_svm(values, 2.0 * labels - 1, costs) == pytest.approx(expected, abs=1e-4)


def test_bayes_gives_gaussian_posteriors():
    values, labels, _ = clouds(3)
    gaussians = [multivariate_normal(*multivariate_normal.fit(values[labels == label])) for label in range(3)]
    densities = np.array([gaussian.pdf(values) for gaussian in gaussians])
    assert np.allclose(Bayes(values, labels).scores(values.T), densities / densities.sum(axis=0), atol=1e-3)


def test_k_means_takes_the_nearest_mean():
    values, labels, columns = clouds(4)
    expected = NearestCentroid().fit(values, labels).predict(columns.T)
    assert np.array_equal(winners(NearestMean(values, labels).scores(columns)), expected)


def test_winners_and_doubts():
    scores = np.array([[0.5, 0.0, 0.1, -3], [0.5, 0.25, 0.1, 4], [0.0, 0.75, 0.8, 0]])
    assert winners(scores).tolist() == [0, 2, 2, 1]
    assert doubts(scores).tolist() == [255, 127, 76, 0]


def test_fuzzy_c_means_finds_clusters_and_keeps_their_cores():
    truth = np.array([[30.0, 30], [120, 90], [200, 220]])
    colours = truth.repeat(200, axis=0) + np.random.default_rng(0).normal(0, 10, (600, 2))
    centres = fuzzy.find_centres(colours, 3, np.random.default_rng(0))
    assert np.allclose(centres, truth, atol=2)
    rows, clusters = fuzzy.certain_pixels(colours, centres)
    assert len(rows) == 300
    assert np.array_equal(rows // 200, clusters)
    assert np.linalg.norm(colours[rows] - truth[clusters], axis=1).max() < 16
