"""Applying a painter's classifier to whole fields: a table of results with the masks, or items for observers."""

import math
import tempfile
import zipfile
from typing import Any, NamedTuple, TypedDict

from django.core.files import File

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.imaging.cutting import stem
from cytoquorum.analysis.pixels.masks import mask_bytes
from cytoquorum.analysis.pixels.measuring import Measurement, measure, results_table
from cytoquorum.analysis.progress import Progress
from cytoquorum.analysis.tables import csv_bytes
from cytoquorum.annotate.core.jobs import task
from cytoquorum.annotate.core.storage.base import default_storage
from cytoquorum.annotate.fields.catalogue import load_field
from cytoquorum.annotate.models.fields import SourceImage
from cytoquorum.annotate.models.jobs import Job, Queue
from cytoquorum.annotate.models.paintings import Painter, PixelClass
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.painter.classes import counted, ratio_of
from cytoquorum.annotate.painter.learning import learn, trusted_fields

SHOWN_ROWS = 500
KEPT = 10  # of each person's batches


class FieldState(NamedTuple):
    """What a field's row depends on, besides its pixels and the classifier."""

    pk: int
    name: str
    pixel_size_um: float | None
    group: str
    accepted: bool


class Batch(TypedDict, total=False):
    files: dict[str, str]  # each one's place in the storage
    revision: int
    fields: list[FieldState]
    unlike: list[tuple[int, str]]  # the ids and names of the fields that were held back
    unpainted: list[str]
    header: list[str]
    rows: list[tuple[str, str, list[str]]]  # a field, its problem, and its figures
    cut_short: bool


def folder_of(job: Job) -> str:
    return f"{job.study.folder}/painter/batches/{job.pk}"


def chosen_fields(study: Study, field_id: int | None) -> list[SourceImage]:
    fields = list((study.fields.filter(pk=field_id) if field_id else study.fields).order_by("id"))
    if not fields:
        raise InputError("There are no such fields any more.")
    return fields


def _states(painter: Painter, fields: list[SourceImage]) -> list[FieldState]:
    accepted = set(painter.paintings.filter(accepted=True).values_list("field_id", flat=True))
    return [FieldState(one.pk, one.name, one.pixel_size_um, one.group, one.pk in accepted) for one in fields]


def changes_since(job: Job, painter: Painter) -> list[tuple[str, str]]:
    """What makes a finished table wrong: a field's name, and "added", "removed" or what of its state changed."""
    now = {state.pk: state for state in _states(painter, list(job.study.fields.all()))}
    changes, before = [], classify_fields.result_of(job).get("fields", [])
    for pk, name, *then in before:
        if pk not in now:
            changes.append((name, "removed"))
        else:
            parts = zip(FieldState._fields[2:], then, now.pop(pk)[2:], strict=True)
            changes += [(name, part) for part, old, new in parts if old != new]
    if before and not job.arguments["field_id"]:
        changes += [(state.name, "added") for state in now.values()]
    return changes


def _shown(header: list[str], rows: list[list[Any]], classes: list[PixelClass]) -> Batch:
    """The main columns of the table, as text."""
    columns = {"ratio_by_area": ("Index by area", "{:.1%}"), "ratio_by_count": ("Index by count", "{:.1%}")}
    columns |= {f"{one.name} objects": (f"{one.name}, count", "{:,}") for one in classes}
    for one in classes:
        columns[f"{one.name} share"] = (f"{one.name}, share", "{:.1%}")
        columns[f"{one.name} area_um2"] = ("µm²", "{:,.0f}")
    records = [dict(zip(header, row, strict=True)) for row in rows[:SHOWN_ROWS] + rows[SHOWN_ROWS:][-1:]]
    used = [key for key in columns if any(record.get(key) is not None for record in records)]

    def text(key: str, value: float | None) -> str:
        return "–" if value is None or math.isnan(value) else columns[key][1].format(value)

    return {
        "header": [columns[key][0] for key in used],
        "rows": [(record["image"], record["problem"], [text(key, record[key]) for key in used]) for record in records],
        "cut_short": len(records) < len(rows),
    }


@task("painter.classify", Queue.MODELS, "Classifying fields")
def classify_fields(
    job: Job, progress: Progress, painter_id: int, field_id: int | None, suffix: str, since: object = None
) -> Batch:
    """`since` holds, for the page, the changes for which an earlier table is made again."""
    painter, classes = job.study.painters.get(pk=painter_id), list(job.study.pixel_classes.all())
    classifier, _ = learn(painter)
    learnt = classifier.classes.tolist()
    used = [one for one in classes if one.number in learnt]
    fields = chosen_fields(job.study, field_id)
    states, trusted, held_back = _states(painter, fields), trusted_fields(painter), []
    results: dict[str, Measurement | str] = {}

    with tempfile.TemporaryFile() as packed:
        with zipfile.ZipFile(packed, "w") as archive:
            for done, field in enumerate(fields):
                progress("Fields", done, len(fields))
                try:
                    pixels = load_field(field).pixels
                    mask = classifier.classify(pixels)
                    if unlike := field.pk not in trusted and classifier.is_unlike(pixels, mask):
                        held_back.append((field.pk, field.name))
                    results[field.name] = measure(
                        mask, learnt, field.pixel_size_um, ratio_of(used), painter.diameter, counted(used), unlike
                    )
                    content = mask_bytes(mask, suffix, field.pixel_size_um)
                    archive.writestr(f"masks/{stem(field.name)}.mask{suffix}", content)
                except InputError as error:
                    results[field.name] = str(error)
            names = {one.number: one.name for one in classes}
            header, rows = results_table(results, names, {field.name: field.group for field in fields})
            files = {"results.csv": csv_bytes(header, rows), "classifier.npz": classifier.to_bytes()}
            for name, content in files.items():
                archive.writestr(name, content)
            legend = [[one.number, one.name, one.colour, one.role] for one in classes]
            archive.writestr("classes.csv", csv_bytes(["value", "class", "colour", "index"], legend))
        stored = {name: default_storage.write(f"{folder_of(job)}/{name}", content) for name, content in files.items()}
        stored["masks.zip"] = default_storage.save(f"{folder_of(job)}/masks.zip", File(packed))
    return _shown(header, rows, classes) | {
        "files": stored,
        "revision": painter.revision,
        "fields": states,
        "unlike": held_back,
        "unpainted": [one.name for one in classes if one not in used],
    }
