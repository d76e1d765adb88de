"""A trained model: applying it to new cutouts, and the one file that it travels in."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from cytoquorum.analysis import stored
from cytoquorum.analysis.cutouts.calibration import Calibration
from cytoquorum.analysis.cutouts.classifiers import Classifier, fit_classifier
from cytoquorum.analysis.cutouts.features import FEATURES_VERSION, Recipe
from cytoquorum.analysis.cutouts.forest import Forest
from cytoquorum.analysis.cutouts.labelled import Labelled, training_set
from cytoquorum.analysis.cutouts.names import IS_SURE, METRICS, SURE, UNLIKE, UNSURE
from cytoquorum.analysis.cutouts.novelty import Familiar, learn_familiar
from cytoquorum.analysis.cutouts.svm import Machine
from cytoquorum.analysis.errors import InputError

if TYPE_CHECKING:
    from cytoquorum.analysis.cutouts.evaluation import Evaluation

KIND, FORMAT = "cutout model", 1
LIBRARIES = ("cytoquorum", "numpy", "scipy", "scikit-image", "scikit-learn")


@dataclass(frozen=True)
class Predictions:
    label: NDArray[np.int64]  # the best guess, also where the model abstains
    probabilities: NDArray[np.float64]  # (items, labels)
    confidence: NDArray[np.float64]
    outcome: NDArray[np.int64]  # index into OUTCOMES

    def columns(self) -> tuple[list[int], list[int], list[list[float]]]:
        """The guesses, outcomes and probabilities as plain lists."""
        return self.label.tolist(), self.outcome.tolist(), self.probabilities.tolist()


@dataclass(frozen=True)
class Model:
    name: str  # "rf" or "svm"
    labels: Sequence[str]
    recipe: Recipe
    classifier: Classifier
    familiar: Familiar
    about: dict[str, Any]  # where it came from and how well it did

    def predict(self, rows: NDArray) -> Predictions:
        """For one or more rows made by this model's recipe."""
        measures = self.recipe.measures(rows)
        scores = self.classifier.scorer.scores(measures)
        label, confidence = self.classifier.calibration.decide(scores)
        outcome = np.select([self.familiar.unlike(measures), confidence < SURE], [UNLIKE, UNSURE], IS_SURE)
        return Predictions(label, self.classifier.calibration.probabilities(scores), confidence, outcome)

    def to_bytes(self) -> bytes:
        description = {
            "model": self.name,
            "labels": list(self.labels),
            "recipe": asdict(self.recipe),
            "features": self.recipe.feature_names,
            "about": self.about,
        }
        parts = {
            "scorer": self.classifier.scorer,
            "calibration": self.classifier.calibration,
            "familiar": self.familiar,
        }
        arrays = {f"{name}.{key}": array for name, part in parts.items() for key, array in vars(part).items()}
        return stored.pack(KIND, FORMAT, description, arrays)


def train_models(
    recipe: Recipe, rows: NDArray, labelled: Labelled, evaluation: "Evaluation", *, revision: str | int
) -> dict[str, Model]:
    """The forest and the SVM, trained on all items in the way that `evaluation` tested.

    It adds the features that matter most to the evaluation's summary.
    """
    summary, measures = evaluation.summary, recipe.measures(rows)
    train, known = training_set(labelled, np.arange(len(rows)), summary["trained_on"] == "votes")
    familiar = learn_familiar(measures, labelled, summary["seed"])
    models = {}
    for name in ("rf", "svm"):
        about = {
            "votes_revision": revision,
            "training_items": len(train),
            "trained_on": summary["trained_on"],
            "held_out_scores": {metric: summary["models"][name][metric] for metric in METRICS},
            "libraries": {library: version(library) for library in LIBRARIES},
        }
        classifier = fit_classifier(name, measures[train], known, summary["seed"])
        models[name] = Model(name, labelled.labels, recipe, classifier, familiar, about)
    summary["importance"] = _important_features(models["rf"])
    return models


def _important_features(model: Model, most: int = 15) -> list[tuple[str, float]]:
    """A forest's most used features, with their share of all its splitting."""
    forest = model.classifier.scorer
    assert isinstance(forest, Forest)
    order = np.argsort(-forest.importance)[:most]
    return [(model.recipe.feature_names[feature], float(forest.importance[feature])) for feature in order]


def load_model(content: bytes) -> Model:
    """Read a model file. Nothing in it is run, and every array is checked before it is used."""
    description, arrays = stored.unpack(content, KIND, FORMAT)

    def part(name: str, kind: type) -> Any:
        return kind(**{field.name: arrays[f"{name}.{field.name}"] for field in fields(kind)})

    try:
        recipe = Recipe.from_json(description["recipe"])
        if recipe.version > FEATURES_VERSION:
            raise InputError("This model's features come from a newer cytoquorum. Upgrade to use it.")
        name, labels = description["model"], [str(label) for label in description["labels"]]
        classifier = Classifier(part("scorer", {"rf": Forest, "svm": Machine}[name]), part("calibration", Calibration))
        model = Model(name, labels, recipe, classifier, part("familiar", Familiar), dict(description["about"]))
        if _is_sound(model, arrays.values()) and description["features"] == recipe.feature_names:
            return model
    except InputError:
        raise
    except (KeyError, TypeError, ValueError):
        pass
    raise InputError("This model file is damaged. Download it again.")


def _is_sound(model: Model, arrays: Iterable[NDArray]) -> bool:
    features = model.recipe.measures(np.empty((0, len(model.recipe.feature_names)))).shape[1]
    return (
        len(model.labels) >= 2
        and all(array.dtype.kind in "if" and np.isfinite(array).all() for array in arrays)
        and model.classifier.scorer.is_sound(features, len(model.labels))
        and model.classifier.calibration.is_sound(len(model.labels))
        and model.familiar.is_sound(features)
    )
