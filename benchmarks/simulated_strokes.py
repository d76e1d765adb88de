"""Brush strokes simulated from a mask, and Ki-67 fields simulated from tissue with drawn nuclei."""

import numpy as np
from scipy import ndimage
from skimage import color, draw


def simulate_strokes(truth, seed, per_class=12, radius=2, margin=1, length=24):
    """Straight strokes at random places, each ending where it would come within `margin` pixels of another class."""
    rng = np.random.default_rng(seed)
    strokes = np.zeros(truth.shape, np.uint8)
    for value in np.unique(truth):
        allowed = ndimage.distance_transform_edt(truth == value) > radius + margin
        for start in rng.choice(np.argwhere(allowed), per_class):
            angle = rng.uniform(0, 2 * np.pi)
            for step in range(length):
                y, x = np.round(start + step * np.array([np.sin(angle), np.cos(angle)])).astype(int)
                if not (0 <= y < truth.shape[0] and 0 <= x < truth.shape[1] and allowed[y, x]):
                    break
                strokes[draw.disk((y, x), radius + 0.5, shape=truth.shape)] = value
    return strokes


def timid_strokes(truth, seed):
    """Five strokes of each class, all far from any edge, as people paint at first."""
    cores = np.zeros_like(truth)
    for value in np.unique(truth):
        depth = ndimage.distance_transform_edt(truth == value)
        cores[depth > np.median(depth[depth > 0])] = value
    return simulate_strokes(cores, seed, per_class=5, radius=1, margin=0)


def simulate_ki67(image, nuclei, seed):
    """Turn 30% of the drawn nuclei brown, weakly to strongly. Classes: 1 background, 2 negative, 3 positive."""
    rng = np.random.default_rng(seed)
    positive = rng.random(nuclei.max() + 1) < 0.3
    positive[0] = False
    strength = ndimage.gaussian_filter((positive * rng.uniform(0.25, 1, positive.size))[nuclei], 1)
    density = -np.log10(np.maximum(image, 1) / 255).mean(axis=2)
    stain = (density * (1 - 0.6 * strength))[..., None] * color.rgb_from_hdx[0]
    stain += (density * 1.3 * strength)[..., None] * color.rgb_from_hdx[1]
    noisy = 255 * 10 ** (-1.5 * stain) + rng.normal(0, 4, stain.shape)
    return noisy.clip(0, 255).astype(np.uint8), (1 + (nuclei > 0) + positive[nuclei]).astype(np.uint8)
