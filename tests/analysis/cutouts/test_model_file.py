import io
import subprocess
import sys

import numpy as np
import pytest

from cytoquorum.analysis import stored
from cytoquorum.analysis.cutouts.evaluation import cross_validate
from cytoquorum.analysis.cutouts.features import recipe_for
from cytoquorum.analysis.cutouts.model import FORMAT, KIND, load_model, train_models
from cytoquorum.analysis.cutouts.names import IS_SURE, UNLIKE
from cytoquorum.analysis.errors import InputError
from tests.cutout_build import clouds, drawn, rgb

KINDS = ["disc"] * 20 + ["cross"] * 20


@pytest.fixture(scope="module")
def models():
    cutouts = [rgb(drawn(kind, seed)) for seed, kind in enumerate(KINDS)]
    recipe, known = recipe_for(cutouts), clouds([20, 20])[1]
    rows = recipe.rows(cutouts)
    return train_models(recipe, rows, known, cross_validate(recipe, rows, known), revision=7)


@pytest.mark.parametrize("name", ["rf", "svm"])
def test_a_loaded_model_answers_as_before_and_refuses_strangers(models, name):
    loaded = load_model(models[name].to_bytes())
    strangers = [np.zeros((40, 40, 3), np.uint8), 255 - drawn("disc", 0), drawn("disc", 0)[..., [0, 0, 1]]]
    new = [drawn("disc", 100), drawn("cross", 101), *strangers]
    rows = loaded.recipe.rows(map(rgb, new))
    predicted = loaded.predict(rows)
    np.testing.assert_array_equal(predicted.probabilities, models[name].predict(rows).probabilities)
    assert predicted.label[:2].tolist() == [0, 1]
    assert predicted.outcome.tolist() == [IS_SURE, IS_SURE, UNLIKE, UNLIKE, UNLIKE]
    assert (loaded.recipe.channels, loaded.about["votes_revision"]) == (("Red", "Green", "Blue"), 7)
    assert "scikit-learn" in loaded.about["libraries"]


@pytest.mark.parametrize(
    ("name", "array", "value"),
    [
        ("rf", "scorer.children", 0),  # a loop
        ("rf", "scorer.children", 10**8),
        ("rf", "scorer.feature", 10**6),
        ("rf", "scorer.feature", -5),
        ("rf", "scorer.roots", -1),
        ("svm", "scorer.weights", np.nan),
        ("svm", "calibration.rates", 0),
    ],
)
def test_a_value_out_of_bounds_is_refused(models, name, array, value):
    description, arrays = stored.unpack(models[name].to_bytes(), KIND, FORMAT)
    arrays[array].flat[0] = value
    with pytest.raises(InputError, match="damaged"):
        load_model(stored.pack(KIND, FORMAT, description, arrays))


@pytest.mark.parametrize("name", ["rf", "svm"])
def test_any_missing_or_misshapen_part_is_refused(models, name):
    description, arrays = stored.unpack(models[name].to_bytes(), KIND, FORMAT)
    spoilt = [(description | {key: None}, arrays) for key in description]
    spoilt += [(description, arrays | {key: np.ones((2, 1, 2))}) for key in arrays if "importance" not in key]
    for parts in spoilt:
        with pytest.raises(InputError, match="damaged"):
            load_model(stored.pack(KIND, FORMAT, *parts))


class Planted:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_nothing_is_unpickled(tmp_path):
    content = io.BytesIO()
    np.savez(content, header=np.array([Planted(tmp_path / "ran")], dtype=object))
    with pytest.raises(InputError, match="not a cytoquorum cutout model"):
        load_model(content.getvalue())
    assert not (tmp_path / "ran").exists()


def test_other_files_are_refused_plainly(models, monkeypatch):
    whole = models["svm"].to_bytes()
    for content in (b"", b"item,label\n", whole[:-100], whole[:500] + bytes(50) + whole[550:]):
        with pytest.raises(InputError, match="not a cytoquorum cutout model"):
            load_model(content)
    with pytest.raises(InputError, match="newer cytoquorum"):
        load_model(stored.pack(KIND, FORMAT + 1, {}, {}))
    monkeypatch.setattr(stored, "MOST_BYTES", 1000)
    with pytest.raises(InputError, match="unpack to over"):
        load_model(whole)


def test_a_model_is_applied_without_loading_scikit_learn(models):
    code = (
        "import sys, numpy, cytoquorum.analysis.cutouts.model as m;"
        "m.load_model(sys.stdin.buffer.read()).predict(numpy.zeros((1, 255), 'f'));"
        "sys.exit('sklearn' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], input=models["svm"].to_bytes(), check=True)
