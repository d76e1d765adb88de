"""Training without strokes: fuzzy C-means (Bezdek, 1981) on colours, whose most certain pixels stand in for them."""

import numpy as np

from cytoquorum.analysis.errors import InputError

CERTAIN_SHARE = 0.5  # of each cluster's pixels


def memberships(colours: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """How much each of (pixels, channels) belongs to each cluster, with the usual fuzziness of 2. Rows sum to 1."""
    nearness = 1 / (((colours[:, None] - centres) ** 2).sum(axis=2) + 1e-9)
    return nearness / nearness.sum(axis=1, keepdims=True)


def fuzzy_c_means(colours: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Move the centres from where they start until they settle."""
    for _ in range(300):
        weights = memberships(colours, centres) ** 2
        centres, before = weights.T @ colours / weights.sum(axis=0)[:, None], centres
        if np.abs(centres - before).max() < 0.01:
            break
    return centres


def find_centres(colours: np.ndarray, clusters: int) -> np.ndarray:
    """Cluster centres from darkest to brightest, so that the classes' numbers mean the same in every run."""
    distinct = np.unique(colours, axis=0)
    if len(distinct) < clusters:
        raise InputError(f"The image has too few different colours to find {clusters} classes in it.")
    by_brightness = distinct[np.argsort(distinct.sum(axis=1))]
    centres = fuzzy_c_means(colours, np.array([part.mean(axis=0) for part in np.array_split(by_brightness, clusters)]))
    return centres[np.argsort(centres.sum(axis=1))]


def certain_pixels(colours: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that belong most clearly to each cluster, and their clusters."""
    belonging = memberships(colours, centres)
    cluster = belonging.argmax(axis=1)
    by_certainty = np.argsort(-belonging.max(axis=1), kind="stable")
    members = [by_certainty[cluster[by_certainty] == number] for number in range(len(centres))]
    rows = np.concatenate([own[: int(np.ceil(CERTAIN_SHARE * len(own)))] for own in members])
    return rows, cluster[rows]
