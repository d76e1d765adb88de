"""Storing a sample's cutouts: those of a folder, or those cut from its fields with the study's settings."""

import hashlib
import io
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from cytoquorum.analysis.cutouts.details import details_of, group_or_subfolder
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.imaging import cutting
from cytoquorum.analysis.imaging.folders import File, Folder
from cytoquorum.analysis.imaging.image import StackChoice
from cytoquorum.analysis.imaging.writing import encode_image, tiff_bytes
from cytoquorum.analysis.progress import Progress
from cytoquorum.analysis.wording import quoted_list
from cytoquorum.annotate.core.storage.base import default_storage
from cytoquorum.annotate.core.storage.overlapping import overlapping
from cytoquorum.annotate.fields import candidates, field_uploads
from cytoquorum.annotate.items import images
from cytoquorum.annotate.models.studies import Study

Store = Callable[[bytes], str]


class SampleCutout(NamedTuple):
    """The columns of a prediction that say which image it is about."""

    name: str
    file: str
    pixel_size_um: float | None
    group: str
    item_id: int | None = None
    field_file: str = ""
    x: float | None = None
    y: float | None = None


def stored_file(name: str, file: str) -> File:
    return File(name, 0, partial(_open, file), as_stored=True)


def _open(file: str) -> io.BytesIO:
    return io.BytesIO(default_storage.read(file))


def store_sample(
    study: Study, folder: Folder, into: str, *, fields: bool, z: str | None, progress: Progress
) -> tuple[list[SampleCutout], list[str]]:
    """The cutouts, and notes for whoever reads their counts. `z` projects a stack, as "max" or "mean"."""
    notes: list[str] = []
    with overlapping(default_storage.write) as write:

        def store(content: bytes) -> str:
            write(name := f"{into}/{hashlib.sha256(content).hexdigest()}", content)
            return name

        found = _cut(study, folder, store, z, notes, progress) if fields else _copy(folder, store, notes, progress)
        return [one._replace(name=one.name[-255:], group=one.group[-255:]) for one in found], notes


def _copy(folder: Folder, store: Store, notes: list[str], progress: Progress) -> Iterator[SampleCutout]:
    problems = []
    for place, (file, info) in enumerate(zip(folder.images, details_of(folder), strict=True)):
        progress("Storing the images", place, len(folder.images))
        try:
            stored = store(images.content_of(file))
        except InputError as error:
            problems.append(str(error))
            continue
        yield SampleCutout(file.name, stored, info.pixel_size_um if info else None, group_or_subfolder(file.name, info))
    if problems:
        notes.append(f"{len(problems):,} of {len(folder.images):,} images could not be used. {problems[0]}")


def _cut(
    study: Study, folder: Folder, store: Store, z: str | None, notes: list[str], progress: Progress
) -> Iterator[SampleCutout]:
    from cytoquorum.analysis.imaging.finding import find_objects

    listing = field_uploads.fields_in(folder, False, "", progress)
    if listing.problems:  # a field that is left out would change a patient's count
        raise InputError(" ".join(["Nothing was counted.", *listing.problems[:5]]))
    settings, example = candidates.settings_of(study), images.load_image(study.items.exclude(file="")[0].file)
    size = candidates.plan_of(study).size or example.pixels.shape[0]
    seen: dict[str, str] = {}
    empty = []
    for number, field in enumerate(listing.fields):
        progress("Cutting the fields", number, len(listing.fields))
        image = field.read(StackChoice(z, None)).in_order(example.channel_names)
        if (twin := seen.setdefault(images.pixel_digest(image.pixels), field.name)) != field.name:
            raise InputError(f"{field.name} has the same pixels as {twin}, so its cells would count twice. Keep one.")
        try:
            objects = find_objects(
                image, replace(settings, channel=None) if image.pixels.shape[2] == 1 else settings
            ).objects
        except InputError as error:
            raise InputError(f"{field.name}: {error}") from error
        if not objects:
            empty.append(field.name)
            continue
        place, stored = field.name.rpartition("/")[0], store(tiff_bytes(image))
        names = cutting.cutout_names(field.name.rpartition("/")[2], objects)
        for one, name, cutout in zip(objects, names, cutting.cutouts(image, objects, size), strict=True):
            data, suffix = encode_image(cutout)
            path = f"{place}/{name}{suffix}".removeprefix("/")
            yield SampleCutout(path, store(data), image.pixel_size_um, place, None, stored, float(one.x), float(one.y))
    if empty:
        notes.append(f"No cell was found on {quoted_list(empty)}.")
