"""Simulated files as users would bring them. Each kind is written when it is first needed."""

import io
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from cytoquorum.analysis.imaging.cutting import cutouts
from cytoquorum.analysis.imaging.objects import FieldObject
from cytoquorum.analysis.imaging.simulation import simulate_fields
from cytoquorum.analysis.imaging.writing import encode_image, tiff_bytes
from cytoquorum.analysis.votes.simulation import PANEL

CUTOUTS, NEW_CUTOUTS, CUTOUT_SIDE, PATIENTS = 600, 300, 100, 20
FIELDS, FIELD_SIDE, NUCLEI = 5, 1024, 120
LARGEST_ZIP = 60 * 2**20  # keeps a request to the API under its limit


@dataclass
class Inputs:
    folder: Path
    scale: float
    seed: int

    @cached_property
    def _cells(self) -> Iterator[tuple[bytes, float]]:
        """Three-channel cutouts of 12 bits without end, each with how much it looks like a tumour cell."""
        return (
            (encode_image(cutout)[0], cell.ctc_likeness)
            for field in simulate_fields(10**6, seed=self.seed)
            for cell, cutout in zip(
                field.objects,
                cutouts(field.image, [FieldObject(cell.x, cell.y) for cell in field.objects], CUTOUT_SIDE),
                strict=True,
            )
        )

    def _write_cutouts(self, name: str, usual: int) -> np.ndarray:
        (self.folder / name).mkdir(parents=True)
        likeness = np.empty(round(usual * self.scale))
        for number in range(len(likeness)):
            content, likeness[number] = next(self._cells)
            (self.folder / name / f"{number}.tif").write_bytes(content)
        return likeness

    @cached_property
    def _likeness(self) -> np.ndarray:
        return self._write_cutouts("images", CUTOUTS)

    @cached_property
    def images(self) -> Path:
        """With a table of their patients."""
        rows = (f"{number}.tif,patient {number % PATIENTS}\n" for number in range(len(self._likeness)))
        (self.folder / "images" / "items.csv").write_text("item,patient\n" + "".join(rows))
        return self.folder / "images"

    def cutouts(self, name: str, usual: int) -> Path:
        """A folder of further ones."""
        self._write_cutouts(name, usual)
        return self.folder / name

    @cached_property
    def new_images(self) -> Path:
        return self.cutouts("new-images", NEW_CUTOUTS)

    @cached_property
    def votes(self) -> Path:
        """By the demo's eleven simulated observers, on all of `images`."""
        rng = np.random.default_rng(self.seed)
        rows = [
            f"{number}.tif,observer {seat},{'yes' if says_yes else 'no'}\n"
            for seat, observer in enumerate(PANEL)
            for number, says_yes in enumerate(observer.says_yes(self._likeness, rng))
        ]
        (self.folder / "votes.csv").write_text("item,observer,label\n" + "".join(rows))
        return self.folder / "votes.csv"

    @cached_property
    def _nuclei(self) -> list[list[tuple[int, int]]]:
        (self.folder / "fields").mkdir(parents=True)
        count, places = max(round(FIELDS * self.scale), 1), []
        fields = simulate_fields(count, seed=self.seed, objects=NUCLEI, height=FIELD_SIDE, width=FIELD_SIDE)
        for number, field in enumerate(fields):
            (self.folder / "fields" / f"slide{number:04}.tif").write_bytes(tiff_bytes(field.image))
            places.append([(int(cell.x), int(cell.y)) for cell in field.objects])
        return places

    @property
    def fields(self) -> Path:
        assert self._nuclei
        return self.folder / "fields"

    @cached_property
    def strokes(self) -> list[dict]:
        """On the first field, in turn on the background and on a nucleus: 12 at the usual size."""
        rng, nuclei = np.random.default_rng(self.seed), np.array(self._nuclei[0])
        anywhere = rng.integers(20, FIELD_SIDE - 20, (2000, 2))
        clear = anywhere[np.linalg.norm(anywhere[:, None] - nuclei, axis=2).min(axis=1) > 30]
        strokes: list[dict] = []
        for pair in list(zip(clear.tolist(), nuclei.tolist(), strict=False))[: max(round(6 * self.scale), 3)]:
            for number, (x, y) in enumerate(pair, start=1):
                strokes.append({"token": str(len(strokes)), "class": number, "size": 5, "points": [x - 5, y, x + 5, y]})
        return strokes


def zipped(files: Iterable[Path]) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for file in files:
            archive.write(file, file.name)
    return buffer.getvalue()


def zipped_for_the_api(folder: Path) -> list[bytes]:
    """In as many ZIPs as it takes. A table comes last, after the images that it describes."""
    files = sorted(folder.iterdir())
    each = LARGEST_ZIP // (max(file.stat().st_size for file in files if file.suffix != ".csv") + 200)
    return [zipped(files[start : start + each]) for start in range(0, len(files), each)]
