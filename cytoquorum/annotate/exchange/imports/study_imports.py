"""Rebuilding a study from its export. Each step adds only what is missing, so a second run changes nothing."""

import contextlib
import dataclasses
import json
import math
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.db import DataError, IntegrityError
from django.db.models import Model
from django.utils import timezone

from cytoquorum.analysis.agreement.rules import Rule
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.imaging.display import Display
from cytoquorum.analysis.progress import Progress, silent
from cytoquorum.analysis.study_json import questions_in
from cytoquorum.analysis.votes.options import ReadOptions
from cytoquorum.analysis.wording import counted
from cytoquorum.annotate.classifiers import suggesting
from cytoquorum.annotate.core.database import changing, in_chunks, insert_rows, writing
from cytoquorum.annotate.core.log import Action, log
from cytoquorum.annotate.exchange.exports.contents import CLASH_PREFIX, ITEM_COLUMNS
from cytoquorum.annotate.exchange.exports.descriptions import INSTRUCTION_FIELDS, OBSERVER_FIELDS, SETTINGS
from cytoquorum.annotate.exchange.imports.design_imports import (
    drafts_in,
    fill_rounds,
    images_of_rounds,
    only,
    take_rounds,
)
from cytoquorum.annotate.exchange.imports.ledger_imports import read_promises, restore_promises
from cytoquorum.annotate.exchange.imports.unpacking import Unpacked
from cytoquorum.annotate.exchange.imports.vote_imports import check_design, import_votes
from cytoquorum.annotate.exchange.imports.vote_matching import match_votes
from cytoquorum.annotate.items import examples, images
from cytoquorum.annotate.labelling import crowd_options
from cytoquorum.annotate.labelling.adjudication import Decision, decisions
from cytoquorum.annotate.models.accounts import User
from cytoquorum.annotate.models.crowds import Adjudicator, Case, Crowd
from cytoquorum.annotate.models.items import Flag, Item
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.questions import Label
from cytoquorum.annotate.models.reviews import Review, Tile
from cytoquorum.annotate.models.studies import CONSENSUS_ALONE, Instructions, Study
from cytoquorum.annotate.studies import design, limits


class ItemRow(NamedTuple):
    """A row of items.csv, ready for `insert_rows`."""

    name: str
    group: str
    pixel_size_um: float | None
    excluded_reason: str
    x: float | None
    y: float | None
    columns: str  # as JSON


def is_blank(study: Study) -> bool:
    """Whether an export may replace its settings, labels and instructions."""
    return not study.items.exists() and not study.observers.exists()


def import_export(*, slug: str, by: User | None, export: Unpacked, progress: Progress = silent) -> list[str]:
    """Create the study, or fill a blank one. Any other keeps its settings, and gets the items and votes it lacks."""
    with _refusing_nonsense():
        items = [_item(row) for row in export.items]
        pictures = {row["item"]: export.files[row["file"]] for row in export.items if row["file"]}
        settings = dict(export.description["settings"])
        decided = {row["item"]: _decision(row) for row in export.adjudications}
        flags = [(row["item"], row["observer"], row["note"]) for row in export.flags]
        paths = {name: path[:255] for name, path in export.description.get("paths", {}).items()}
        promises, later_images = read_promises(export), images_of_rounds(export.description)
    with _refusing_nonsense(), writing():
        study = Study.objects.filter(slug=slug).first() or design.create_study(by=by, slug=slug, title=slug, labels=[])
        lines = []
        if is_blank(study):
            _set_up(study, by, export)
            lines.append(f"Took the settings, labels, instructions and observers of “{study.title}”.")
    if export.votes and not lines:
        check_design(study, match_votes(study, export.votes, ReadOptions()), may_add=False)

    known = set(study.items.values_list("name", flat=True))
    new = list({item.name: (study.pk, *item) for item in items if item.name not in known}.values())
    for chunk in in_chunks(new, 2000):
        with changing(study):
            insert_rows(Item, ["study_id", *ItemRow._fields], chunk)
    awaited = [name for name in study.items.filter(file="").values_list("name", flat=True) if name in pictures]
    files = [dataclasses.replace(pictures[name], name=name) for name in awaited]
    report = images.add_images(study=study, by=by, files=files, progress=progress) if files else images.ImageReport()
    added = len(new) + len(known.intersection(report.item_of.values()))  # a name that has now got its picture, too
    lines += [f"Added {counted(added, 'image')}.", *report.problems]
    fill_rounds(study, later_images)
    same_rules = all(getattr(study, field) == settings.get(field) for field in ("mode", "alpha", "planned_votes"))
    if same_rules and "crowd" in export.description and not Crowd.objects.filter(study=study).exists():
        crowd_options.restore(study=study, by=by, stored=export.description["crowd"])
    if export.votes:
        lines += import_votes(study=study, by=by, votes=export.votes, as_exported=same_rules, progress=progress)
    _add_flags(study, flags)
    _add_decisions(study, decided)
    _add_reviewed(study, export.reviewed)
    for chunk in in_chunks(paths.keys() - known, 200):
        with writing():
            for name in chunk:
                study.items.filter(name=name).update(path=paths[name])
    restore_promises(study, promises, progress)
    return lines


@contextlib.contextmanager
def _refusing_nonsense() -> Iterator[None]:
    """The checksums catch damage. This catches an export that was written by hand, or by another program."""
    try:
        yield
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError, ValidationError, DataError, IntegrityError) as error:
        raise InputError(f"The export describes no study that can be stored: {str(error)[:200]}") from None


def _item(row: dict[str, str]) -> ItemRow:
    size, x, y = (float(row[name]) if row.get(name) else None for name in ("pixel_size_um", "source_x", "source_y"))
    if not 0 < len(row["item"]) <= 255 or len(row["group"]) > 255 or not (size is None or 0 < size < math.inf):
        raise ValueError(f"the image “{row['item'][:60]}” has a name, group or pixel size out of range")
    columns = {
        name.removeprefix(CLASH_PREFIX) if name.removeprefix(CLASH_PREFIX) in ITEM_COLUMNS else name: value
        for name, value in row.items()
        if name not in ITEM_COLUMNS
    }
    if row.get("source"):  # the field itself is not in an export
        columns["source field"] = row["source"]
    return ItemRow(row["item"], row["group"], size, row["excluded"], x, y, json.dumps(columns))


def _decision(row: dict[str, str]) -> Decision:
    at = datetime.fromisoformat(row["decided_at"]) if row["decided_at"] else timezone.now()  # none in a public export
    return Decision(row["adjudicated"] or None, row["reason"], row["by"][:200], row["saw_tallies"] == "yes", at)


def _set_up(study: Study, by: User | None, export: Unpacked) -> None:
    described = export.description
    versions = [
        Instructions(study=study, **{field: one[field] for field in INSTRUCTION_FIELDS})
        for one in described["instructions"]
    ]
    observers = [Observer(study=study, **only(one, OBSERVER_FIELDS)) for one in described["observers"]]
    latest = max(versions, key=lambda one: one.version)
    settings = only(described["settings"], SETTINGS) | {
        "uncounted_cohorts": [str(cohort) for cohort in described["uncounted_cohorts"]],
        "instructions_version": latest.version,
        "rule": described["settings"].get("declared_rule", CONSENSUS_ALONE),
    }
    for field, value in settings.items():
        setattr(study, field, value)
    if not limits.fit_for_import(study.planned_votes, study.alpha):
        raise ValueError("its plan or alpha is out of range")
    if study.rule not in ("", CONSENSUS_ALONE):
        Rule.parse(study.rule)
    if study.display:
        Display.from_json(study.display)
    for row in (study, *versions, *observers):
        _validate(row)
    drafts = drafts_in(described)

    with changing(study):
        study.save(update_fields=list(settings))
        study.instructions.all().delete()
        Instructions.objects.bulk_create(versions)
        design.set_questions(study=study, by=by, questions=drafts)
        Observer.objects.bulk_create(observers)
        take_rounds(study, described)
        log(study, by, Action.IMPORTED_DESIGN)
    labels = [label for question in study.questions.all() for label in question.labels.all()]
    for label, one in zip(
        labels, (one for question in questions_in(described) for one in question["labels"]), strict=True
    ):
        for example in one["examples"]:
            file = export.files[example["file"]].as_source(images.MOST_BYTES)
            examples.add_examples(label=label, by=by, files=[(example["file"], file)], caption=example["caption"][:200])


def _validate(row: Model) -> None:
    """Check lengths, ranges and choices, which SQLite does not."""
    empty = [field.name for field in row._meta.fields if getattr(row, field.attname) in field.empty_values]
    row.clean_fields(exclude=empty)


def _add_flags(study: Study, flags: list[tuple[str, str, str]]) -> None:
    if not flags:
        return
    items, observers = (dict(table.values_list("name", "id")) for table in (study.items, study.observers))
    rows = (
        Flag(item_id=items[item], observer_id=observers[observer], note=note)
        for item, observer, note in flags
        if item in items and observer in observers
    )
    for chunk in in_chunks(rows, 500):
        with writing():
            Flag.objects.bulk_create(chunk, ignore_conflicts=True)


def _add_reviewed(study: Study, reviewed: list[tuple[str, str | None, str]]) -> None:
    """As pages that nobody here has seen. An answer that the study has already stands."""
    if not reviewed:
        return
    review = suggesting.pile(study, Review.Kind.UNLABELLED)
    named = Label.objects.filter(question__study=study).values_list("question__name", "name", "id")
    labels: dict[tuple[str | None, str], int] = {(None, one.name): one.pk for one in study.labels}
    labels |= {(question, name): pk for question, name, pk in named}
    answered = Tile.objects.filter(review__study=study, answered_at__isnull=False, item__isnull=False)
    items = dict(study.items.exclude(pk__in=answered.values("item")).values_list("name", "id"))
    new = [(items[row[0]], labels[row[1:]]) for row in reviewed if row[0] in items and row[1:] in labels]
    for chunk in in_chunks(new, 500):
        with changing(study):
            same = {"review": review, "page": review.pages.create(), "confidence": 1, "answered_at": timezone.now()}
            Tile.objects.bulk_create(Tile(item_id=item, suggested=label, answer=label, **same) for item, label in chunk)


def _add_decisions(study: Study, decided: dict[str, Decision]) -> None:
    """The adjudicators come as names, without accounts. A decision that the study has already stands."""
    if not decided:
        return
    items, labels = (dict(table.values_list("name", "id")) for table in (study.items, study.labels))
    standing = decisions(study)
    new = [
        (items[item], one)
        for item, one in decided.items()
        if item in items and items[item] not in standing and one.label in (None, *labels)
    ]
    for chunk in in_chunks(new, 200):
        with changing(study):
            experts = {
                name: study.adjudicators.filter(name=name).first() or Adjudicator.objects.create(study=study, name=name)
                for name in dict.fromkeys(one.by for _, one in chunk)
            }
            Case.objects.bulk_create(
                Case(
                    adjudicator=experts[one.by],
                    item_id=item,
                    label_id=labels.get(one.label or ""),
                    reason=one.reason,
                    saw_tallies=one.saw_tallies,
                    decided_at=one.at,
                )
                for item, one in chunk
            )
