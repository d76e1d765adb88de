import numpy as np
import pytest

COLOURS = np.array([[0, 0, 0], [225, 220, 215], [90, 100, 170], [130, 85, 50]])


@pytest.fixture
def scene():
    """A simulated field of blue (2) and brown (3) discs on a pale ground (1): image, strokes and true classes."""
    y, x = np.mgrid[:120, :150]
    in_disc = (y % 30 - 15) ** 2 + (x % 30 - 15) ** 2 < 81
    truth = np.where(in_disc, 2 + (x // 30 == 1), 1).astype(np.uint8)
    image = (COLOURS[truth] + np.random.default_rng(0).normal(0, 14, (120, 150, 3))).clip(0, 255).astype(np.uint8)
    brushed = (abs(x % 30 - 15) < 6) & ((abs(y % 30 - 15) < 4) | (y % 30 < 3)) & (x < 90)
    return image, truth * brushed, truth
