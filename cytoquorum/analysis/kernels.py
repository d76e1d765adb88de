"""Distances and the RBF kernel as matrix products, which is many times faster than libsvm's loops."""

import numpy as np
from numpy.typing import NDArray

BLOCK_VALUES = 250_000  # kernel values computed at a time, to stay in the processor's cache


def squared_distances(rows: NDArray, others: NDArray) -> NDArray:
    """Between each of (n, features) and each of (m, features), as (n, m), in the precision of the inputs."""
    distances = rows @ others.T
    distances *= -2
    distances += np.einsum("ij,ij->i", rows, rows)[:, None]
    distances += np.einsum("ij,ij->i", others, others)
    return np.maximum(distances, 0, out=distances)


def rbf(rows: NDArray, others: NDArray, gamma: float) -> NDArray:
    """exp(−γ · distance²), as (n, m)."""
    kernel = squared_distances(rows, others)
    kernel *= -gamma
    return np.exp(kernel, out=kernel)


def rbf_times(rows: NDArray, vectors: NDArray, gamma: float, weights: NDArray) -> NDArray:
    """rbf(rows, vectors) @ weights, for weights of (vectors, outputs), without ever holding the whole kernel."""
    result = np.empty((len(rows), weights.shape[1]), np.result_type(rows, vectors, weights))
    step = max(64, BLOCK_VALUES // max(1, len(vectors)))
    for start in range(0, len(rows), step):
        result[start : start + step] = rbf(rows[start : start + step], vectors, gamma) @ weights
    return result
