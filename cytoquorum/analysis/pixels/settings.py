"""The choices behind a pixel classifier. The site and `--help` import this, so it loads no numerical library."""

import math
from dataclasses import dataclass

from cytoquorum.analysis.errors import InputError

METHODS = {
    "fast": "Fast SVM",
    "svm": "SVM",
    "bayes": "Bayes",
    "kmeans": "K-means",
    "rf": "Random forest",
    "ensemble": "SVM ensemble",
}
SVM_METHODS = ("fast", "svm", "ensemble")
EXPERIMENTS = {
    "parameters": "Parameters",
    "training-size": "Training size",
    "features": "Features",
    "methods": "Methods",
    "stability": "Stability",
}
MOST_CLASSES = 32
MOST_PIXELS = 20_000


@dataclass(frozen=True)
class Settings:
    """What is left out takes the method's own default."""

    method: str = "fast"
    features: tuple[str, ...] = ()  # names of features, or of sets of them
    median: int = 0  # the side of a median filter applied first; 0 for none
    neighbours: bool = False  # add the 8 neighbours' features
    c: float | None = None
    gamma: float | None = None
    pixels: int = 3000  # train on at most this many painted pixels
    fuzzy: bool = False  # add to the strokes the pixels that fuzzy C-means is most certain of
    clusters: int = 0  # use no strokes, and let fuzzy C-means find this many classes
    cluster_classes: tuple[int, ...] = ()  # their numbers from darkest to brightest, if not 1, 2, 3…
    seed: int = 0

    def __post_init__(self) -> None:
        names = self.features.split(",") if isinstance(self.features, str) else self.features
        object.__setattr__(self, "features", tuple(name.strip() for name in names if name.strip()))
        if self.method not in METHODS:
            raise InputError(f"There is no method “{self.method}”. Choose among {', '.join(METHODS)}.")
        if self.median not in (0, 3, 5, 7, 9):
            raise InputError("The median filter's side is 3, 5, 7 or 9 pixels, or 0 for no filter.")
        if any(
            value is not None and not (math.isfinite(value) and 1e-9 <= value <= 1e6) for value in (self.c, self.gamma)
        ):
            raise InputError("C and γ are positive numbers, between 0.000000001 and 1,000,000.")
        if not 100 <= self.pixels <= MOST_PIXELS:
            raise InputError(f"Train on between 100 and {MOST_PIXELS:,} pixels.")
        if self.clusters and not 2 <= self.clusters <= MOST_CLASSES:
            raise InputError(f"Fuzzy C-means finds between 2 and {MOST_CLASSES} classes.")

    @property
    def chosen_features(self) -> tuple[str, ...]:
        return self.features or (("multiscale",) if self.method in ("fast", "rf") else ("colour",))

    def parameters(self, features: int) -> tuple[float, float]:
        """C and γ. The thesis's are for values in 0..255; the fast SVM's are for standardised features."""
        c, gamma = (4.0, 0.25 / features) if self.method == "fast" else (2.0**9, 2.0**-11)
        return self.c or c, self.gamma or gamma
