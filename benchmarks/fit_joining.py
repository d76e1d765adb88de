"""Fit the weights in cytoquorum/analysis/imaging/joining.py, and score them with each field left out of its own fit.

python -m benchmarks.fit_joining
"""

import json

import numpy as np
from skimage.transform import resize
from sklearn.linear_model import LogisticRegression

from benchmarks.drawn_nuclei import DrawnField, load, noisy, recall_and_precision, relit
from cytoquorum.analysis.imaging.finding import find_objects, select
from cytoquorum.analysis.imaging.fragments import Fragments, break_up
from cytoquorum.analysis.imaging.joining import WEIGHTS, by_weights, join
from cytoquorum.analysis.imaging.scale import estimate_diameter, nuclear_signal, searched_channel
from cytoquorum.analysis.imaging.settings import DEFAULTS

# A missed nucleus costs more than a nucleus that is cut twice, so joining takes better than even odds.
CAUTION = 1.0
# Wrong guesses of the diameter teach the weights about nuclei that are larger and smaller than their neighbours.
MISJUDGED = (1, 0.6, 0.8, 1.25)

Examples = tuple[np.ndarray, np.ndarray]


def fragments_of(field: DrawnField, factor: float = 1, diameter: float | None = None) -> Fragments:
    channel = searched_channel(field.image, 0)
    signal, brightfield = nuclear_signal(field.image, channel), channel is None
    return break_up(signal, diameter or factor * estimate_diameter(signal, brightfield), brightfield=brightfield)


def examples(field: DrawnField, fragments: Fragments, weights: dict[str, float] | None) -> Examples:
    """The pairs that come up while joining by the weights (or by the truth), and whether each is one nucleus."""
    overlap = np.zeros((len(fragments.sums), field.nuclei.max() + 1))
    np.add.at(overlap, (fragments.labels, resize(field.nuclei, fragments.labels.shape, order=0)), 1)
    overlap[:, 0] /= 2
    seen = [np.zeros((0, len(WEIGHTS) + 1))]

    def judge(evidence: np.ndarray, pairs: np.ndarray, owners: np.ndarray) -> np.ndarray:
        pooled = np.zeros_like(overlap)
        np.add.at(pooled, owners, overlap)
        one, other = pooled.argmax(axis=1)[pairs].T
        seen.append(np.column_stack([evidence, one == other])[(one > 0) & (other > 0)])
        return by_weights(0, weights)(evidence, pairs, owners) if weights else (one == other) - 0.5

    join(fragments, judge)
    rows = np.unique(np.concatenate(seen), axis=0)
    return rows[:, :-2], rows[:, -1]


def fit(cases: list[tuple[DrawnField, Fragments]]) -> dict[str, float]:
    weights = None
    for _ in range(2):  # The second round learns from the pairs that the first one's mistakes lead to.
        sets = [examples(field, fragments, weights) for field, fragments in cases]
        evidence, same = map(np.concatenate, zip(*sets, strict=True))
        # A crowded field counts for more than a sparse one, but not in proportion.
        importance = np.concatenate([np.full(len(answers), (len(answers) + 20) ** -0.5) for _, answers in sets])
        mean, spread = evidence.mean(axis=0), evidence.std(axis=0)
        model = LogisticRegression(C=0.1).fit((evidence - mean) / spread, same, importance / importance.mean())
        slopes = model.coef_[0] / spread
        constant = model.intercept_[0] - slopes @ mean - CAUTION
        weights = dict(zip(WEIGHTS, np.append(slopes, constant).round(2).tolist(), strict=True))
    return weights


def main() -> None:
    sets = {name: load(name) for name in ("fluorescence-nuclei", "he-fields")}
    cases = [
        (field, fragments_of(field, factor)) for fields in sets.values() for field in fields for factor in MISJUDGED
    ]
    cases += [(field, fragments_of(relit(field, noisy))) for field in sets["fluorescence-nuclei"]]
    print("WEIGHTS =", json.dumps(fit(cases), indent=4))
    for name, fields in sets.items():
        scores = []
        for field in fields:
            weights = fit([case for case in cases if case[0] is not field])
            fragments = fragments_of(field, diameter=find_objects(field.image).diameter)
            scores.append(field.score(select(fragments, field.nuclei.shape, DEFAULTS, weights)))
        print("{}, each field left out: recall {:.1%}, precision {:.1%}".format(name, *recall_and_precision(scores)))


if __name__ == "__main__":
    main()
