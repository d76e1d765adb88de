import numpy as np
import pytest
from statsmodels.stats.proportion import proportion_confint

from cytoquorum.analysis.figures.chart import render
from cytoquorum.analysis.figures.pixel_experiments import run_experiment
from cytoquorum.analysis.pixels import experiments
from cytoquorum.analysis.pixels.samples import Painted
from cytoquorum.analysis.pixels.settings import Settings
from cytoquorum.analysis.pixels.validation import Score

QUICK = Settings("fast", "colour", pixels=150)


@pytest.mark.parametrize(
    ("name", "rows"),
    [("parameters", 15 * 13), ("training-size", 3), ("features", 13), ("methods", 6), ("stability", 40)],
)
def test_each_experiment_gives_a_table_and_a_chart(scene, name, rows):
    chart = run_experiment(name, [Painted(*scene[:2])], QUICK)
    assert len(chart.rows) == rows
    column = next(number for number, title in enumerate(chart.header) if "accuracy" in title)
    assert max(row[column] for row in chart.rows) > 0.95
    assert b"<svg" in render(chart)


def test_the_parameter_maps_show_the_worst_image(scene, monkeypatch):
    monkeypatch.setattr(experiments, "C_POWERS", range(2))
    monkeypatch.setattr(experiments, "GAMMA_POWERS", range(-3, 0))
    image, strokes, _ = scene
    noise = np.random.default_rng(0).integers(0, 256, image.shape, np.uint8)
    result = experiments.parameters([Painted(image, strokes), Painted(noise, strokes)], QUICK)
    assert result.images == 2
    assert result.worst_accuracy.max() == result.accuracy < 0.5


def test_error_reduction_and_wald_interval():
    scores = {"svm": Score(981, 1000, 0), "bayes": Score(953, 1000, 0), "kmeans": Score(954, 1000, 0)}
    assert experiments.Methods(scores).error_reduction == pytest.approx(27 / 46)
    assert 0.981 + scores["svm"].wald == pytest.approx(proportion_confint(981, 1000)[1], abs=1e-5)


def test_improve_mends_poor_settings_and_leaves_good_ones(scene, monkeypatch):
    monkeypatch.setattr(experiments, "C_POWERS", range(0, 10, 3))
    painted = [Painted(*scene[:2])]
    better = experiments.improve(painted, Settings("svm", "G", gamma=1, pixels=150))
    assert better.changed
    assert better.before < 0.85 < 0.95 < better.after
    good = Settings("bayes", pixels=150)
    assert experiments.improve(painted, good).settings == good


def test_a_class_with_one_stroke_is_named(scene):
    image, strokes, _ = scene
    strokes[30:][strokes[30:] == 3] = 0
    with pytest.raises(experiments.TooFewStrokes, match="another stroke of class 3"):
        experiments.stability([Painted(image, strokes)], QUICK)
