"""A table of true labels, against which a study's observers, consensus and best estimate are scored."""

import json
import secrets
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.names import label_key
from cytoquorum.analysis.progress import Progress
from cytoquorum.analysis.text_files import Source
from cytoquorum.analysis.votes.items import read_truth, truth_labels
from cytoquorum.analysis.votes.table import VoteTable
from cytoquorum.analysis.wording import quoted_list
from cytoquorum.annotate.core import uploads
from cytoquorum.annotate.core.database import changing
from cytoquorum.annotate.core.jobs import task
from cytoquorum.annotate.core.log import Action, log
from cytoquorum.annotate.core.storage.base import default_storage
from cytoquorum.annotate.items.matching import match_items
from cytoquorum.annotate.models.accounts import User
from cytoquorum.annotate.models.jobs import Job, Queue
from cytoquorum.annotate.models.questions import Label
from cytoquorum.annotate.models.results import Truth
from cytoquorum.annotate.models.studies import Study

FORMAT = 1
NO_TRUTH = 0  # in place of a label's id, for rows that are to be left out
MOST_LABELS = 100
CHANGED_MEANWHILE = "Someone has changed the truth table meanwhile. Look at it again."


@dataclass(frozen=True)
class Stored:
    items: dict[str, str]  # each image's label, as the table spells it
    # The id of the study's label for each spelling, so that renaming a label keeps its truth. None if it has none.
    labels: dict[str, int | None]


def set_truth(*, study: Study, by: User | None, source: Source, name: str) -> dict[str, int | list[str]]:
    """Replace the study's truth with an `item,label` table, and say how well it fits the study."""
    truth = read_truth(source)
    match = match_items(study, truth)
    if not match.known:
        own = study.items.values_list("name", flat=True)
        raise InputError(
            f"The truth names none of the study's images, or each name fits several. "
            f"It has {quoted_list(truth, 3)}; the study has {quoted_list(own, 3) or 'none yet'}."
        )
    known = {label_key(label.name): label.pk for label in study.labels.all()}
    ids = {text: known.get(label_key(text)) for text in sorted(set(truth.values()))}
    if len(ids) > MOST_LABELS:
        raise InputError(f"{name} has {len(ids):,} different labels. Call the column with the true labels “label”.")
    # Under the study's own names, so that adding a folder with the same file names later changes nothing.
    stored = Stored({match.known.get(item, item): text for item, text in truth.items()}, ids)
    file = _write(study, stored)
    with changing(study):
        before = Truth.objects.filter(study=study).first()
        details = {"name": name[:255], "file": file, "items": len(match.known)}
        Truth.objects.update_or_create(study=study, defaults=details)
        log(study, by, Action.ADDED_TRUTH, file=name, count=len(match.known))
    if before:
        default_storage.delete(before.file)
    unknown = [text for text, pk in ids.items() if pk is None]
    return {"matched": len(match.known), "unmatched": len(match.new), "unknown_labels": unknown[:20]}


def label_choices(truth: Truth) -> list[tuple[str, int, int | None]]:
    """Each of the table's labels, on how many rows it stands, and what it is taken to be."""
    stored = _read(truth)
    rows = Counter(stored.items.values())
    return [(text, rows[text], stored.labels[text]) for text in sorted(stored.labels)]


def map_labels(*, truth: Truth, by: User | None, labels: Mapping[str, int | None]) -> None:
    """Say which of the study's labels each of the table's is: its id, NO_TRUTH, or None for one that it lacks."""
    study, before = truth.study, _read(truth)
    stored = Stored(before.items, before.labels | dict(labels))
    if stored == before:
        return
    with_truth = [item for item, text in stored.items.items() if stored.labels[text] != NO_TRUTH]
    file, items = _write(study, stored), len(match_items(study, with_truth).known)
    with changing(study):
        if replaced := Truth.objects.filter(pk=truth.pk, file=truth.file).update(file=file, items=items):
            log(study, by, Action.MAPPED_TRUTH, file=truth.name)
    default_storage.delete(truth.file if replaced else file)
    if not replaced:
        raise InputError(CHANGED_MEANWHILE)


def _write(study: Study, stored: Stored) -> str:
    content = json.dumps({"format": FORMAT, "labels": stored.labels, "items": stored.items}).encode()
    return default_storage.write(f"{study.folder}/truth-{secrets.token_hex(8)}.json", content)


def _read(truth: Truth) -> Stored:
    content = json.loads(default_storage.read(truth.file))
    return Stored(content["items"], content["labels"])


def remove_truth(*, study: Study, by: User | None, edition: str) -> None:
    with changing(study):
        if (truth := Truth.objects.filter(study=study).first()) is None:
            return
        if truth.edition != edition:
            raise InputError(CHANGED_MEANWHILE)
        truth.delete()
        log(study, by, Action.REMOVED_TRUTH, file=truth.name)
    default_storage.delete(truth.file)


def true_labels(study: Study, table: VoteTable, labels: Sequence[Label]) -> NDArray[np.int32] | None:
    """For each of the table's items, as `Settings.truth` takes them."""
    if (truth := Truth.objects.filter(study=study).first()) is None:
        return None
    stored = _read(truth)
    names = {label.pk: label.name for label in labels}
    renamed = {text: names.get(pk or 0, text) for text, pk in stored.labels.items() if pk != NO_TRUTH}
    rows = ((item, stored.items[row]) for row, item in match_items(study, stored.items).known.items())
    counted_items = set(table.items)
    known = {item: renamed[text] for item, text in rows if text in renamed and item in counted_items}
    try:
        return truth_labels(known, table)
    except InputError:  # its labels are yet to be mapped, or every image that it names has been excluded since
        return None


@task("results.read-truth", Queue.FILES, "Reading the truth table", template="results/truth_report.html")
def read_upload(job: Job, progress: Progress, upload: str) -> dict[str, int | list[str]]:
    with uploads.received(job.study, upload) as files:
        if len(files) != 1:
            raise InputError(f"The truth is one table, and {len(files):,} files were added.")
        report = set_truth(study=job.study, by=job.by, source=files[0].path, name=files[0].name)
    uploads.discard(job.study, upload)
    return report
