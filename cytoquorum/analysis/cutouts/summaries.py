"""What an experiment found, as it is stored and as `evaluate --json` prints it. A stored NaN becomes None."""

from typing import Literal, TypedDict

Metric = Literal["accuracy", "balanced_accuracy", "precision", "recall", "auc"]
Curve = list[list[float]]


class Coverage(TypedDict):
    curve: Curve
    share: float  # of the items, that the model is sure of
    accuracy: float  # on those


class Figures(TypedDict, total=False):
    accuracy: float
    balanced_accuracy: float
    precision: float
    recall: float
    auc: float
    sd: dict[Metric, float]  # where they are means over several runs
    # Of a cross-validated model:
    intervals: dict[Metric, list[float]]
    confusion: list[list[int]]
    curves: dict[str, dict[str, Curve]]  # by label, and then "roc" or "precision_recall"
    coverage: Coverage | None
    label: str  # of the baseline, which always gives it
    name: str  # of an observer, who was scored on `items`
    items: int


class Scored(TypedDict):
    """The models' held-out answers against one set of labels."""

    items: int
    label_counts: dict[str, int]
    models: dict[str, Figures]
    commonest: Figures


class NoiseLevel(TypedDict):
    uncertain_folds: int
    repetitions: int
    models: dict[str, Figures]


class SecondLook(TypedDict):
    item: int
    agreed: str
    votes_for: int
    votes: int
    answer: str
    confidence: float


class Summary(TypedDict, total=False):
    experiment: str
    features: str
    labels: list[str]
    positive: str | None
    set: str
    groups: int | None
    group_word: str
    seed: int
    notes: list[str]
    items: int
    models: dict[str, Figures]
    # Of "consensus":
    voted_items: int
    label_counts: dict[str, int]
    trained_on: str
    folds: int
    set_words: str
    rule: str
    sources: dict[str, int]  # how many of the tested items have their final label from each
    other_sets: dict[str, Scored]  # "majority" and "unanimous", where they differ from the tested set
    commonest: Figures
    observers: list[Figures]
    importance: list[tuple[str, float]]  # once models are trained
    # Of "observers":
    per_observer: dict[str, dict[str, Figures]]
    # Of "label-noise":
    unanimous_items: int
    uncertain_items: int
    levels: list[NoiseLevel]
    # On the site:
    votes_revision: int
    best: str
    second_look: list[SecondLook]
