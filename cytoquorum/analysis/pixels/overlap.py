"""How far masks of one image agree."""

from collections.abc import Sequence

import numpy as np


def dice(first: np.ndarray, second: np.ndarray, value: int) -> float:
    """Twice the overlap of one class in two masks, over the sum of its areas. NaN where neither has the class."""
    in_first, in_second = first == value, second == value
    total = np.count_nonzero(in_first) + np.count_nonzero(in_second)
    return 2 * np.count_nonzero(in_first & in_second) / total if total else float("nan")


def differences(masks: Sequence[np.ndarray]) -> np.ndarray:
    """True where the masks do not all give the same class."""
    differ = np.zeros(masks[0].shape, bool)
    for other in masks[1:]:
        differ |= other != masks[0]
    return differ
