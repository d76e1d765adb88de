"""Training without strokes: fuzzy C-means (Bezdek, 1981) on colours, whose most certain pixels stand in for them."""

import numpy as np

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.kernels import squared_distances

CERTAIN_SHARE = 0.5  # of each cluster's pixels


def memberships(colours: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """How much each of (pixels, channels) belongs to each cluster, with the usual fuzziness of 2. Rows sum to 1."""
    nearness = 1 / (squared_distances(colours, centres) + 1e-9)
    return nearness / nearness.sum(axis=1, keepdims=True)


def fuzzy_c_means(colours: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Move the centres from where they start until they settle."""
    for _ in range(300):
        weights = memberships(colours, centres) ** 2
        centres, before = weights.T @ colours / weights.sum(axis=0)[:, None], centres
        if np.abs(centres - before).max() < 0.01:
            break
    return centres


def find_centres(colours: np.ndarray, clusters: int, rng: np.random.Generator) -> np.ndarray:
    """The best centres of five starts, from darkest to brightest, so that the classes' numbers mean something."""
    if len(np.unique(colours, axis=0)) < clusters:
        raise InputError(f"The image has too few different colours to find {clusters} classes in it.")

    def spread_out() -> np.ndarray:
        """As in k-means++, a colour far from the centres so far is likely to be the next."""
        centres = rng.choice(colours, 1)
        while len(centres) < clusters:
            gaps = squared_distances(colours, centres).min(axis=1)
            centres = np.vstack([centres, rng.choice(colours, p=gaps / gaps.sum())])
        return centres

    def objective(centres: np.ndarray) -> float:
        return (memberships(colours, centres) ** 2 * squared_distances(colours, centres)).sum()

    best = min((fuzzy_c_means(colours, spread_out()) for _ in range(5)), key=objective)
    return best[np.argsort(best.sum(axis=1))]


def certain_pixels(colours: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that belong most clearly to each cluster, and their clusters."""
    belonging = memberships(colours, centres)
    cluster = belonging.argmax(axis=1)
    by_certainty = np.argsort(-belonging.max(axis=1), kind="stable")
    members = [by_certainty[cluster[by_certainty] == number] for number in range(len(centres))]
    rows = np.concatenate([own[: int(np.ceil(CERTAIN_SHARE * len(own)))] for own in members])
    return rows, cluster[rows]
