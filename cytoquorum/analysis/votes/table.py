"""The vote table that every analysis starts from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class VoteTable:
    """Votes as parallel arrays of indices into the three lists of names, in the order they were cast.

    It holds at most one vote for each item and observer. Items and observers with no vote may be listed.
    """

    items: Sequence[str]
    observers: Sequence[str]
    labels: Sequence[str]
    item: NDArray[np.int32]
    observer: NDArray[np.int32]
    label: NDArray[np.int32]
    seconds: NDArray[np.float64] | None = None  # time on the image; NaN where unknown
    cast_at: NDArray[np.float64] | None = None  # Unix time; NaN where unknown

    def __len__(self) -> int:
        return len(self.item)

    def tallies(self) -> NDArray[np.int64]:
        """Votes for each label on each item, as (items, labels)."""
        shape = len(self.items), len(self.labels)
        cells = self.item.astype(np.int64) * shape[1] + self.label
        return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
