"""What a user can tell the search for nuclei. Whatever is left as None is worked out from each field."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.imaging.image import Image

SIZES = ("diameter", "min_diameter", "max_diameter")
SMALLEST_DIAMETER = 3  # pixels


@dataclass(frozen=True)
class Settings:
    channel: int | None = None  # the nuclear channel, counted from 0; bright field needs none
    brightfield: bool | None = None  # whether nuclei are dark on a light ground
    unit: str = "px"  # of the three sizes: "px" or "um"
    diameter: float | None = None  # of a typical nucleus
    min_diameter: float | None = None
    max_diameter: float | None = None
    max_elongation: float = 8.0  # length over width
    sensitivity: float = 1.0  # 2 takes nuclei half as bright
    splitting: float = 0.0  # above 0 splits more, below 0 less
    keep_edges: bool = True  # whether to keep nuclei that the field's edge cuts

    def __post_init__(self) -> None:
        if not all(size is None or 0 < size < math.inf for size in (self.diameter, self.max_diameter)):
            raise InputError("A diameter must be a number above 0.")
        if not 0 <= (self.min_diameter or 0) < (self.max_diameter or math.inf):
            raise InputError("The smallest diameter must lie between 0 and the largest.")
        if not (0.1 <= self.sensitivity <= 10 and -10 <= self.splitting <= 10 and self.max_elongation >= 1):
            raise InputError("Sensitivity runs from 0.1 to 10, splitting from -10 to 10, and elongation from 1.")

    def in_pixels(self, image: Image) -> "Settings":
        """The same settings with sizes in the pixels of this image, once they are known to suit it."""
        channels = image.pixels.shape[2]
        if self.channel is not None and not 0 <= self.channel < channels:
            raise InputError(f"There is no channel {self.channel + 1}: the field has {channels}.")
        sizes: dict[str, Any] = {name: getattr(self, name) for name in SIZES if getattr(self, name)}
        if self.unit == "um" and sizes:
            if not image.pixel_size_um:
                raise InputError("The field's pixel size is unknown. Give it, or give the sizes in pixels.")
            sizes = {name: size / image.pixel_size_um for name, size in sizes.items()}
        if sizes.get("diameter", math.inf) < SMALLEST_DIAMETER:
            raise InputError(
                f"That diameter is {sizes['diameter']:.1f} pixels, too few to find a nucleus by. Check the pixel size."
            )
        return replace(self, unit="px", **sizes)

    def to_json(self) -> dict[str, Any]:
        return {"version": 1, "settings": asdict(self)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Settings":
        return cls(**stored["settings"])


DEFAULTS = Settings()
