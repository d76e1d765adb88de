"""Turning the objects on fields into a study's items, and undoing that."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypedDict

import numpy as np
from django.db.models import Count, QuerySet, RestrictedError

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.imaging import cutting
from cytoquorum.analysis.imaging.image import Image
from cytoquorum.analysis.imaging.objects import FieldObject
from cytoquorum.analysis.imaging.outlines import overlapping
from cytoquorum.analysis.imaging.writing import encode_image
from cytoquorum.analysis.progress import Progress, silent
from cytoquorum.annotate.core.database import changing, in_chunks, writing
from cytoquorum.annotate.core.jobs import Listed, first_of, task
from cytoquorum.annotate.core.log import Action, log
from cytoquorum.annotate.fields import candidates, catalogue
from cytoquorum.annotate.items import images
from cytoquorum.annotate.models.accounts import User
from cytoquorum.annotate.models.fields import SourceImage
from cytoquorum.annotate.models.items import Item
from cytoquorum.annotate.models.jobs import Job, Queue
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.models.votes import Vote

CHUNK = 100


class CutReport(TypedDict):
    added: int
    fields: int
    empty: Listed


class Cut(NamedTuple):
    number: int  # 0 for those that have none
    cutouts: int
    fields: int


@task("fields.cut", Queue.FILES, "Cutting out objects", template="fields/cut_report.html")
def cut(job: Job, progress: Progress, *, field: int | None = None) -> CutReport:
    """Cut one field, or all that are not cut yet."""
    chosen = list(job.study.fields.filter(pk=field) if field else job.study.fields.filter(is_cut=False))
    counts = cut_fields(study=job.study, by=job.by, chosen=chosen, number=job.pk, progress=progress)
    empty = [one.name for one in chosen if not one.items.exists()]
    return {"added": sum(counts), "fields": len(chosen), "empty": first_of(empty)}


def cut_fields(
    *,
    study: Study,
    by: User | None,
    chosen: Sequence[SourceImage],
    size: int | None = None,
    number: int | None = None,
    progress: Progress = silent,
) -> list[int]:
    """Make an item of each candidate on these fields, and say how many each one added. `number` is `Item.cut`."""
    if not chosen:
        return []
    progress("Choosing the cutouts' size", 0, 0)
    sample = (candidates.candidates(chosen[place]) for place in cutting.size_sample(len(chosen)))
    size = size or candidates.plan_of(study).size or cutting.cutout_size(sample)
    counts = []
    for place, field in enumerate(chosen):

        def report(step: str, done: int, total: int, place: int = place) -> None:
            progress("Fields cut", place, len(chosen))

        report("", 0, 0)
        counts.append(cut_objects(field=field, size=size, number=number, progress=report))
    if sum(counts):
        log(study, by, Action.CUT_FIELDS, count=sum(counts), fields=len(chosen))
    return counts


def cut_objects(
    *,
    field: SourceImage,
    objects: Sequence[FieldObject] | None = None,
    size: int | None = None,
    number: int | None = None,
    progress: Progress = silent,
) -> int:
    """Make items of the objects (by default the field's candidates) that are not items yet, and say how many."""
    study, image = field.study, catalogue.load_field(field)
    objects = candidates.candidates(field, image) if objects is None else objects
    size = size or candidates.plan_of(study).size or cutting.cutout_size([objects])
    # Names are given before anything is left out, so that a job that runs again gives the same ones.
    named = list(zip(objects, cutting.cutout_names(field.name, objects), strict=True))
    have = overlapping(objects, cut_objects_of(field))
    named = [pair for index, pair in enumerate(named) if index not in have]
    cutouts = cutting.cutouts(image, [one for one, _ in named], size)
    before = field.items.count()
    if named:
        candidates.change_plan(study=study, size=size)
    for start in range(0, len(named), CHUNK):
        progress("Cutting", start, len(named))
        with images.storing(study) as store:
            items = [
                _item(field, one, name, next(cutouts), store, number) for one, name in named[start : start + CHUNK]
            ]
        with changing(study):
            Item.objects.bulk_create(items, ignore_conflicts=True)
    with writing():
        corrections = field.added, field.removed
        field.refresh_from_db(fields=["added", "removed"])
        field.is_cut = corrections == (field.added, field.removed)  # Someone may have clicked meanwhile.
        field.save(update_fields=["is_cut"])
    return field.items.count() - before


def cut_objects_of(field: SourceImage) -> list[FieldObject]:
    return [object_of(item) for item in field.items.only("x", "y", "outline", "source")]


def object_of(item: Item) -> FieldObject:
    assert item.x is not None and item.y is not None
    return FieldObject(item.x, item.y, outline=np.array(item.outline) if item.outline else None)


def _item(
    field: SourceImage, one: FieldObject, name: str, cutout: Image, store: Callable[[bytes], str], number: int | None
) -> Item:
    data, suffix = encode_image(cutout)
    return Item(
        study=field.study,
        name=name + suffix,
        file=store(data),
        digest=images.pixel_digest(cutout.pixels),
        group=field.group,
        pixel_size_um=field.pixel_size_um,
        source=field,
        cut=number,
        x=round(one.x, 2),
        y=round(one.y, 2),
        outline=None if one.outline is None else one.outline.round(2).tolist(),
    )


def last_cut(items: QuerySet[Item]) -> Cut | None:
    cuts = (
        items.filter(source__isnull=False)
        .values("cut")
        .annotate(cutouts=Count("id"), fields=Count("source", distinct=True))
    )
    return max((Cut(one["cut"] or 0, one["cutouts"], one["fields"]) for one in cuts), default=None)


@task("fields.undo-cut", Queue.FILES, "Undoing a cut", template="fields/cut_undone.html")
def undo(job: Job, progress: Progress, *, number: int, field: int | None = None) -> dict[str, int]:
    fields = job.study.fields.filter(pk=field) if field else job.study.fields.all()
    return {"removed": undo_cutting(study=job.study, by=job.by, fields=fields, number=number)}


def undo_cutting(*, study: Study, by: User | None, fields: QuerySet[SourceImage], number: int) -> int:
    """Take what one cut made of these fields out of the study, and say how many. Votes on them make that impossible."""
    items = study.items.filter(source__in=fields, cut=number or None)
    rows = list(items.values_list("pk", "file", "source__name"))
    counts = Counter(name for _, _, name in rows)
    for chunk in in_chunks([pk for pk, _, _ in rows], CHUNK):
        with changing(study):
            if Vote.objects.filter(item__in=items).exists():
                raise InputError("Observers have voted on these cutouts, so they stay. You can exclude single ones.")
            try:
                Item.objects.filter(pk__in=chunk).delete()
            except RestrictedError:
                raise InputError("Other work in this study depends on these cutouts, so they stay.") from None
    for name, count in counts.items():
        with writing():
            fields.filter(name=name).update(is_cut=False)
            log(study, by, Action.UNDID_CUTTING, count=count, field=name)
    with writing():
        fields.filter(items=None).update(is_cut=False)
    images.discard_unused(study, [file for _, file, _ in rows])
    return len(rows)
