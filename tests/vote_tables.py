"""Vote tables for tests: the constructed one with the paper's figures, and simulated panels."""

from pathlib import Path

import numpy as np

from cytoquorum.analysis.votes.table import VoteTable

PAPER = Path(__file__).parent / "data" / "paper-figures.csv"


def table_of(grid, labels=2, observers=None, **more):
    """From (items, observers) label indices with -1 for no vote. `labels` is a number, or the names."""
    grid = np.array(grid, dtype=np.int32, ndmin=2)
    item, observer = np.nonzero(grid >= 0)
    return VoteTable(
        items=[f"item{number:05}" for number in range(grid.shape[0])],
        observers=observers or [f"obs{number:04}" for number in range(grid.shape[1])],
        labels=[f"label{number}" for number in range(labels)] if isinstance(labels, int) else labels,
        item=item.astype(np.int32),
        observer=observer.astype(np.int32),
        label=grid[item, observer],
        **more,
    )


def simulated(items, observers, labels=2, *, holes=0.0, seed=0, rates=None):
    """A grid of equal observers, on items of which some are clear and some are not."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(labels, size=(items, 1), p=rates)
    seen = rng.random((items, observers)) < rng.beta(2, 0.7, size=(items, 1))
    grid = np.where(seen, truth, rng.choice(labels, size=(items, observers), p=rates))
    return np.where(rng.random(grid.shape) < holes, -1, grid)
