"""Simulated fluorescence fields of a blood sample enriched for circulating tumour cells (CTCs), for the demo and tests.

The channels are DAPI, cytokeratin and CD45, from a 12-bit camera. Nothing here is measured data.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from cytoquorum.analysis.imaging.image import Image

CHANNEL_NAMES = ("DAPI", "Cytokeratin", "CD45")
PIXEL_SIZE_UM = 0.32
KINDS = {"ctc": 0.27, "blood cell": 0.24, "debris": 0.09, "dim": 0.22, "double positive": 0.10, "damaged": 0.08}

REACH = 48  # pixels from an object's centre to the edge of its patch
CAMERA_OFFSET, CAMERA_MAX = 100, 4095


@dataclass(frozen=True)
class SimulatedObject:
    x: float
    y: float
    kind: str  # a key of KINDS
    ctc_likeness: float  # 0 is plainly not a CTC, 1 plainly is, and people would disagree in between


@dataclass(frozen=True)
class SimulatedField:
    name: str
    image: Image
    objects: tuple[SimulatedObject, ...]

    def nearest(self, x: float, y: float) -> SimulatedObject:
        """The object that an observer would judge in a cutout centred here."""
        return min(self.objects, key=lambda one: (one.x - x) ** 2 + (one.y - y) ** 2)


def simulate_fields(
    count: int, *, seed: int = 0, objects: int = 34, height: int = 576, width: int = 768
) -> Iterator[SimulatedField]:
    """Yield `count` fields of about `objects` objects each. The same seed gives the same fields."""
    rng = np.random.default_rng(seed)
    painter = _Painter(rng)
    for number in range(1, count + 1):
        light = np.zeros((3, height + 2 * REACH, width + 2 * REACH), np.float32)
        placed = []
        for x, y in _positions(rng, objects, height, width):
            kind = str(rng.choice(list(KINDS), p=list(KINDS.values())))
            patch, likeness = painter.paint(kind)
            light[:, y : y + 2 * REACH, x : x + 2 * REACH] += patch
            placed.append(SimulatedObject(x + 0.5, y + 0.5, kind, round(float(likeness), 3)))
        for x, y in rng.integers(0, (width, height), (objects // 2, 2)):
            light[rng.integers(1, 3), y : y + 2 * REACH, x : x + 2 * REACH] += painter.speck()
        pixels = _photograph(rng, light[:, REACH:-REACH, REACH:-REACH])
        image = Image(pixels, CHANNEL_NAMES, PIXEL_SIZE_UM)
        yield SimulatedField(f"simulated_field_{number:02}.tif", image, tuple(placed))


def _positions(rng: np.random.Generator, count: int, height: int, width: int) -> list[tuple[int, int]]:
    """Scattered places, of which some lie right beside another."""
    places = np.empty((0, 2))
    margin = 16
    for _ in range(count * 30):
        if len(places) and rng.random() < 0.12:
            angle, gap = rng.uniform(0, 2 * np.pi), 42
            place = places[-1] + rng.uniform(43, 52) * np.array([np.cos(angle), np.sin(angle)])
        else:
            place, gap = rng.uniform(0, (width, height)), 66
        inside = (place >= margin).all() and (place < (width - margin, height - margin)).all()
        if inside and (np.hypot(*(places - place).T) >= gap).all():
            places = np.vstack([places, place])
        if len(places) == count:
            break
    return [(int(x), int(y)) for x, y in places]


def _photograph(rng: np.random.Generator, light: np.ndarray) -> np.ndarray:
    """What the camera makes of the light: an uneven glow, darker corners, shot noise and read noise."""
    _, height, width = light.shape

    def bumps(length: int) -> np.ndarray:
        return np.exp(-((np.linspace(0, 4, length)[:, None] - np.arange(5)) ** 2)).astype(np.float32)

    glow = bumps(height) @ rng.gamma(2, 0.17, (5, 5)).astype(np.float32) @ bumps(width).T
    rows, columns = (np.linspace(-1, 1, n, dtype=np.float32) ** 2 for n in (height, width))
    light = (light + glow * np.array([75, 60, 45], np.float32)[:, None, None]) * (1 - 0.1 * (rows[:, None] + columns))
    light += np.sqrt(3 * light + 120) * rng.standard_normal(light.shape, np.float32) + CAMERA_OFFSET
    return np.ascontiguousarray(np.moveaxis(light.clip(0, CAMERA_MAX).astype(np.uint16), 0, 2))


class _Painter:
    """Draws the light that one object gives off, as (3, 2 × REACH, 2 × REACH)."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.y, self.x = np.mgrid[-REACH:REACH, -REACH:REACH].astype(np.float32)
        noise = rng.standard_normal((384, 384), np.float32)
        grains = {size: ndimage.gaussian_filter(noise, size, mode="wrap") for size in (1.3, 2.5, 6)}
        self.grains = {size: grain / grain.std() for size, grain in grains.items()}
        self.fade = (2 * (1 - np.hypot(self.x, self.y) / REACH)).clip(0, 1)

    def paint(self, kind: str) -> tuple[np.ndarray, float]:
        between = self.rng.uniform
        doubt = between(0, 1)
        if kind == "ctc":
            return self.cell(between(12.5, 17), between(900, 1900), 0, between(1.4, 1.65)), between(0.96, 1)
        if kind == "blood cell":
            lobed = self.rng.random() < 0.4
            return self.cell(between(10, 12.5), 15, between(700, 1500), between(1.25, 1.45), lobed), between(0, 0.02)
        if kind == "dim":  # The fainter the cytokeratin, the fewer would call it.
            return self.cell(between(10.5, 14), 70 + 430 * doubt**1.5, between(0, 50), 1.35), 0.1 + 0.8 * doubt
        if kind == "double positive":  # Any CD45 rules it out, if one sees it.
            return self.cell(between(11, 15), between(600, 1200), 560 - 430 * doubt, 1.45), 0.1 + 0.65 * doubt
        if kind == "damaged":
            return self.damaged_cell(1 - doubt), 0.2 + 0.6 * doubt
        return self.debris(), between(0, 0.04)

    def cell(self, radius: float, keratin: float, cd45: float, body: float, lobed: bool = False) -> np.ndarray:
        between = self.rng.uniform
        nucleus = self.outline(radius, 0.13 if lobed else 0.035)
        cytoplasm = self.outline(radius * body, 0.045, offset=0.25 * radius)
        nucleoli = 1 - 0.45 * _inside(2.6 - self.grain(2.5), 0.25) * (keratin > 300)
        chromatin = (1 + 0.09 * self.grain(1.3) + 0.1 * self.grain(2.5)) * nucleoli
        dapi = between(900, 1500) * 13 / radius * _dome(nucleus) * chromatin
        fibres = 1 + 0.12 * self.grain(1.3) + 0.14 * self.grain(2.5) + 0.2 * self.grain(6)
        green = keratin * _dome(cytoplasm) * (1 - 0.72 * _inside(nucleus, 0.1)) * fibres
        membrane = 0.3 * _inside(cytoplasm) + np.exp(-(((cytoplasm - 0.88) / 0.13) ** 2))
        red = 0.8 * cd45 * membrane * (1 + 0.17 * self.grain(2.5) + 0.18 * self.grain(6))
        return self.through_lens(np.stack([dapi, green, red]))

    def damaged_cell(self, damage: float) -> np.ndarray:
        """A dying tumour cell, whose chromatin clumps and whose keratin gathers in dots."""
        light = self.cell(self.rng.uniform(11, 14), self.rng.uniform(500, 900), 0, 1.4)
        light[0] *= (1 - 0.25 * damage + 0.3 * damage * self.grain(1.3)).clip(0.2)
        light[1] *= 1 - 0.75 * damage + 2.2 * damage * _inside(1.9 - self.grain(1.3), 0.2)
        return light

    def debris(self) -> np.ndarray:
        """A flake that glows with the same shape in every channel."""
        flake = _inside(self.outline(self.rng.uniform(8.5, 12), 0.17)) * (1 + 0.15 * self.grain(2.5))
        return self.through_lens(flake * self.rng.uniform((600, 300, 500), (1100, 1100, 1200))[:, None, None])

    def speck(self) -> np.ndarray:
        return self.rng.uniform(150, 900) * np.exp(-(self.x**2 + self.y**2) / self.rng.uniform(2, 9))

    def outline(self, radius: float, roughness: float, offset: float = 0) -> np.ndarray:
        """Each pixel's distance from the centre of a rounded shape, in units that make its edge 1."""
        shift, turn = self.rng.uniform(-offset, offset, 2), self.rng.uniform(0, np.pi)
        place = ((self.x - shift[0]) + 1j * (self.y - shift[1])) * np.exp(1j * turn)
        stretch = self.rng.uniform(1, 1.18)
        across, along = (place.real / stretch).astype(np.float32), (place.imag * stretch).astype(np.float32)
        angle = np.arctan2(along, across)
        edge = np.ones_like(angle)
        for waves in (2, 3, 4, 5):
            edge += self.rng.uniform(0, roughness) * 3 / waves * np.cos(waves * angle + self.rng.uniform(0, 2 * np.pi))
        return np.hypot(across, along) / (radius * edge)

    def grain(self, size: float) -> np.ndarray:
        top, left = self.rng.integers(0, 384 - 2 * REACH, 2)
        return self.grains[size][top : top + 2 * REACH, left : left + 2 * REACH]

    def through_lens(self, light: np.ndarray) -> np.ndarray:
        """Slightly out of focus, with a halo of scattered light."""
        focus = self.rng.uniform(0.6, 1.3)
        sharp = ndimage.gaussian_filter(light.clip(0), (0, focus, focus), truncate=2.5)
        halo = ndimage.uniform_filter(ndimage.uniform_filter(sharp, (0, 11, 11)), (0, 11, 11))
        return (0.82 * sharp + 0.22 * halo.clip(0)) * self.fade


def _inside(distance: np.ndarray, softness: float = 0.04) -> np.ndarray:
    return 0.5 - 0.5 * np.tanh((distance - 1) / (2 * softness))


def _dome(distance: np.ndarray) -> np.ndarray:
    """The brightness of a flattened ball, which is thickest in the middle."""
    return _inside(distance) * (0.6 + 0.4 * np.sqrt((1 - distance**2).clip(0)))
