"""What a mask amounts to: the area of each class, its objects, and a ratio such as the Ki-67 index."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.imaging.objects import FieldObject
from cytoquorum.analysis.pixels.tiles import boxes, grown

_TILE = 2560


@dataclass(frozen=True)
class Ratio:
    """part / (part + rest). For the Ki-67 index, the part is the positive nuclei and the rest the negative ones."""

    part: tuple[int, ...]
    rest: tuple[int, ...]

    @classmethod
    def parse(cls, text: str) -> "Ratio":
        """Read "3/2+3" or "3/(2+3)"."""
        sides = re.fullmatch(r"(\d{1,3}(?:[+,]\d{1,3})*)/(\d{1,3}(?:[+,]\d{1,3})*)", re.sub(r"[\s()]", "", text))
        part, whole = (
            ({int(value) for value in re.split("[+,]", side)} for side in sides.groups()) if sides else (set(), set())
        )
        if not part < whole:
            raise InputError(
                "Write the ratio as a part over a whole that includes it, such as 3/2+3 for class 3 among 2 and 3."
            )
        return cls(tuple(sorted(part)), tuple(sorted(whole - part)))

    def of(self, amounts: Mapping[int, float]) -> float:
        part, rest = (sum(amounts.get(value, 0) for value in side) for side in (self.part, self.rest))
        return part / (part + rest) if part + rest else math.nan


def find_objects(
    mask: np.ndarray, classes: Sequence[int], diameter: float | None = None
) -> dict[int, list[FieldObject]]:
    """The objects that these classes make up, with touching ones split. `diameter` is a typical one's, in pixels.

    They are found in all the classes together, and each takes the class of most of it. So the blue rim of a brown
    nucleus is not counted as a second nucleus.
    """
    from cytoquorum.analysis.imaging.finding import split_mask
    from cytoquorum.analysis.imaging.settings import Settings

    wanted = np.isin(np.arange(256), classes)
    found: dict[int, list[FieldObject]] = {value: [] for value in classes}
    # The fullest tile goes first, and sets the size of an object for all.
    for box in sorted(boxes(mask.shape, _TILE), key=lambda box: -np.count_nonzero(wanted[mask[box]])):
        around = grown(box, max(128, round(3 * (diameter or 0))), mask.shape)
        tile, corner = mask[around], np.array([around[1].start, around[0].start])
        if not wanted[tile].any():
            break
        split = split_mask(wanted[tile], Settings(diameter=diameter))
        diameter = split.diameter
        for one in split.objects:
            x, y = (corner + np.array([one.x, one.y])).tolist()
            if box[1].start <= x < box[1].stop and box[0].start <= y < box[0].stop:
                outline = None if one.outline is None else one.outline + corner
                found[_main_class(one, tile, classes)].append(replace(one, x=x, y=y, outline=outline))
    return found


def _main_class(one: FieldObject, mask: np.ndarray, classes: Sequence[int]) -> int:
    """The commonest class on four rings, each of which stands for a quarter of the object's area."""
    centre = np.array([one.x, one.y])
    spokes = np.zeros((1, 2)) if one.outline is None else one.outline - centre
    points = centre + np.sqrt([1 / 8, 3 / 8, 5 / 8, 7 / 8])[:, None, None] * spokes
    x, y = points.reshape(-1, 2).astype(int).clip(0, np.array(mask.shape[::-1]) - 1).T
    return classes[np.bincount(mask[y, x], minlength=256)[list(classes)].argmax()]


@dataclass(frozen=True)
class Measurement:
    pixels: dict[int, int]  # of each class
    area_um2: dict[int, float] | None  # None where the pixel size is unknown
    objects: dict[int, int]  # of the ratio's classes
    ratio: Ratio | None

    @property
    def fractions(self) -> dict[int, float]:
        return {value: count / sum(self.pixels.values()) for value, count in self.pixels.items()}

    @property
    def ratio_by_area(self) -> float:
        return self.ratio.of(self.area_um2 or self.pixels) if self.ratio else math.nan

    @property
    def ratio_by_count(self) -> float:
        return self.ratio.of(self.objects) if self.ratio else math.nan


def measure(
    mask: np.ndarray,
    classes: Sequence[int],
    pixel_size_um: float | None = None,
    ratio: Ratio | None = None,
    diameter: float | None = None,
) -> Measurement:
    """The areas of these classes in a mask and, given a ratio, the objects of its classes."""
    pixels = {int(value): int(np.count_nonzero(mask == value)) for value in classes}
    area = {value: count * pixel_size_um**2 for value, count in pixels.items()} if pixel_size_um else None
    objects = find_objects(mask, ratio.part + ratio.rest, diameter) if ratio else {}
    return Measurement(pixels, area, {value: len(own) for value, own in objects.items()}, ratio)


def pooled(measurements: Sequence[Measurement]) -> Measurement:
    """Several images as one. Their ratio is that of the totals, so that a nearly empty field counts for little."""

    def total(amounts: list[Any]) -> dict[int, Any]:
        sums: Counter[int] = Counter()
        for amount in amounts:
            sums.update(amount)
        return dict(sums)

    areas = [one.area_um2 for one in measurements]
    pixels, objects = total([one.pixels for one in measurements]), total([one.objects for one in measurements])
    return Measurement(pixels, total(areas) if all(areas) else None, objects, measurements[0].ratio)


def results_table(
    results: Mapping[str, Measurement | str], names: Mapping[int, str], groups: Mapping[str, str] | None = None
) -> tuple[list[str], list[list[Any]]]:
    """A header, and a row for each image, for each of their `groups`, and for all together.

    An image that failed has a message for a result.
    """
    measured = [result for result in results.values() if isinstance(result, Measurement)]
    by_group = defaultdict(list)
    for name, result in results.items():
        if groups and groups[name] and isinstance(result, Measurement):
            by_group[groups[name]].append(result)

    def cells(result: Measurement | str) -> dict[str, Any]:
        if isinstance(result, str):
            return {"problem": result}
        row: dict[str, Any] = {}
        if result.ratio:
            row |= {"ratio_by_area": result.ratio_by_area, "ratio_by_count": result.ratio_by_count}
        for value, pixels in result.pixels.items():
            row[f"{names[value]} pixels"] = pixels
            row[f"{names[value]} share"] = result.fractions[value]
            row[f"{names[value]} area_um2"] = result.area_um2[value] if result.area_um2 else None
            if value in result.objects:
                row[f"{names[value]} objects"] = result.objects[value]
        return row

    rows = [{"image": name} | cells(result) for name, result in results.items()]
    rows += [{"image": f"all of {group}"} | cells(pooled(own)) for group, own in by_group.items() if len(own) > 1]
    if len(measured) > 1:
        rows.append({"image": "all images"} | cells(pooled(measured)))
    header = ["image", *(cells(measured[0]) if measured else []), "problem"]
    return header, [[row.get(column) for column in header] for row in rows]
