"""The units in which the fast SVM compares pixels."""

from collections import defaultdict

import numpy as np

from cytoquorum.analysis.pixels.features import Recipe, catalogue


def _covariance(colours: np.ndarray) -> np.ndarray:
    return np.atleast_2d(np.cov(colours.T, bias=True))


def standardiser(recipe: Recipe, values: np.ndarray, colours: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A (features, features) matrix that measures features against how much colour varies within a class.

    Channels rise and fall together, so they are decorrelated: a change of hue then counts for more than a change
    of brightness, and the pale rim of a brown nucleus is not taken for blue.

    Smoothing and texture are measured in the units of the colours, not by their own spread. That spread is tiny on
    strokes painted far from any edge, and dividing by it would put a halo around every object.
    """
    within = np.mean([_covariance(colours[labels == label]) for label in range(labels.max() + 1)], axis=0)
    within += _covariance(colours) / 25
    spread = np.sqrt(within.diagonal())
    per_unit = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-3)
    correlation = 0.9 * within * np.outer(per_unit, per_unit) + 0.1 * np.eye(len(spread))

    features = [catalogue(recipe.channels)["all"][name] for name in recipe.names]
    matrix = np.eye(len(features)) / max(spread.mean(), 1e-3)
    families = defaultdict(list)
    for position, feature in enumerate(features):
        if feature.family:
            families[feature.family].append(position)
    for positions in families.values():
        channels = [features[position].arguments[0] for position in positions]
        sizes, axes = np.linalg.eigh(correlation[np.ix_(channels, channels)])
        matrix[np.ix_(positions, positions)] = (axes / np.sqrt(sizes)) @ axes.T * per_unit[channels]
    matrix *= [feature.weight for feature in features]
    if recipe.neighbours:
        matrix = np.kron(matrix, np.eye(9))
    return (matrix / (np.sqrt((values @ matrix.T).var(axis=0).mean()) or 1)).astype(np.float32)
