"""Creating a study and changing its question, labels, instructions, plan and state."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import validate_slug
from django.db import transaction
from django.utils.text import slugify

from cytoquorum.analysis.errors import InputError
from cytoquorum.annotate.core.database import changing, writing
from cytoquorum.annotate.core.log import Action, log
from cytoquorum.annotate.core.storage.base import default_storage
from cytoquorum.annotate.counting.rules import noting_the_rule
from cytoquorum.annotate.models.accounts import User
from cytoquorum.annotate.models.crowds import Crowd
from cytoquorum.annotate.models.rounds import FIRST_ROUND
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.models.votes import Kind, Turn
from cytoquorum.annotate.studies.labels import Change, LabelChange, LabelDraft
from cytoquorum.annotate.studies.questions import (
    COLUMNS,
    QuestionDraft,
    asked_after,
    from_json,
    lead_of,
    question_changes,
    question_drafts,
    store_questions,
    with_lead,
)

# What a study with one question calls the fields of that question.
OF_THE_LEAD = {"question": "text", "labels": "labels", "ordered_labels": "ordered", "cutoff": "cutoff"}


def find_study(slug: str) -> Study:
    try:
        return Study.objects.get(slug=slug)
    except Study.DoesNotExist:
        known = ", ".join(Study.objects.order_by("slug").values_list("slug", flat=True)) or "none yet"
        raise InputError(f"There is no study called {slug!r}. Studies here: {known}.") from None


def create_study(
    *,
    by: User | None,
    title: str,
    questions: Sequence[QuestionDraft] = (QuestionDraft("Which label fits the object in the centre?"),),
    slug: str = "",
    instructions: str = "",
    when_unsure: str = "",
    **settings: Any,
) -> Study:
    """`by` coordinates it; a study made on the command line goes to the site's owner.

    `settings` are Study fields, or those in OF_THE_LEAD.
    """
    of_the_lead = {name: value for name, value in _take_of_the_lead(settings).items() if value}
    with writing():
        slug = _checked_slug(slug) if slug else free_slug(title)
        study = Study.objects.create(slug=slug, title=title, **settings)
        study.coordinators.set([by] if by else User.objects.filter(is_owner=True))
        study.rounds.create(number=FIRST_ROUND, name=str(FIRST_ROUND))
        store_questions(study, with_lead(questions, **of_the_lead))
        _new_instructions(study, instructions, when_unsure)
        log(study, by, Action.CREATED_STUDY)
    return study


def _take_of_the_lead(settings: dict[str, Any]) -> dict[str, Any]:
    return {field: settings.pop(name) for name, field in OF_THE_LEAD.items() if name in settings}


def _checked_slug(slug: str) -> str:
    try:
        validate_slug(slug)
    except ValidationError:
        raise InputError(
            f"A study's short name has only letters, digits, - and _, such as {slugify(slug)!r}."
        ) from None
    if len(slug) > 60 or Study.objects.filter(slug=slug).exists():
        raise InputError(f"The short name {slug!r} is taken, or longer than 60 characters.")
    return slug


def free_slug(title: str) -> str:
    stem = slugify(title)[:50] or "study"
    slug, number = stem, 1
    while Study.objects.filter(slug=slug).exists():
        number += 1
        slug = f"{stem}-{number}"
    return slug


def set_questions(*, study: Study, by: User | None, questions: Sequence[QuestionDraft]) -> list[LabelChange]:
    """Each change is logged, and observers read of it before their next vote. Returns what they read."""
    with changing(study):
        before = question_drafts(study)
        store_questions(study, questions)
        after = question_drafts(study)
        _log_questions(study, by, before, after)
        was, now = (drafts[lead_of(drafts)] for drafts in (before, after))
        if (was.id, was.kind) != (now.id, now.kind):
            _forget_former_lead(study)
        if _as_asked(before) != _as_asked(after):
            study.refresh_from_db(fields=["instructions_version"])
            current = study.current_instructions()
            if current.question != now.text:
                _new_instructions(study, current.text, current.when_unsure)
                log(study, by, Action.WROTE_INSTRUCTIONS, version=study.instructions_version)
            elif study.observers.filter(accepted_version=current.version).exists():  # their pages show the old ones
                _new_instructions(study, current.text, current.when_unsure)
            earlier = study.instructions.filter(version__lt=study.instructions_version, former_questions__isnull=True)
            earlier.update(former_questions=[asdict(question) for question in before])
        changes = question_changes(before, after)
        for change in changes:
            if isinstance(change.kind, Change):
                log(study, by, Action[change.kind.name], label=change.label, before=change.before, after=change.after)
    return changes


def _forget_former_lead(study: Study) -> None:
    """Known answers and models are in its labels. Votes stay, as each names its own question."""
    study.known_items.all().delete()
    waiting = Turn.objects.filter(observer__study=study, round=FIRST_ROUND, answered=False)
    waiting.filter(kind__in=[Kind.PRACTICE, Kind.TEST]).delete()
    Crowd.objects.filter(study=study).update(reviewed_rules={})  # so that dealing looks at every image again
    for folder in study.trainings.exclude(folder="").values_list("folder", flat=True):
        transaction.on_commit(functools.partial(default_storage.remove_folder, folder))
    study.trainings.all().delete()
    study.snapshots.all().delete()


def _as_asked(questions: Sequence[QuestionDraft]) -> list[QuestionDraft]:
    """Without what only the analysis reads."""
    return [
        replace(one, name="", ordered=False, cutoff=None, cutoffs=(), leads=False, labels=labels)
        for one in questions
        for labels in [[replace(label, colour="") for label in one.labels]]
    ]


def _log_questions(study: Study, by: User | None, before: list[QuestionDraft], after: list[QuestionDraft]) -> None:
    earlier = {question.id: question for question in before}
    for question in after:
        if (was := earlier.pop(question.id, None)) is None:
            log(study, by, Action.ADDED_QUESTION, question=question.text)
            continue
        for field in (*COLUMNS, "leads"):
            old, new = getattr(was, field), getattr(question, field)
            if old != new and not (field == "text" and question.leads):  # that has a version of the instructions
                log(study, by, Action.CHANGED_QUESTION, setting=field, question=question.text, before=old, after=new)
        if asked_after(question, after) != asked_after(was, before):
            answers = question.condition.labels if question.condition else ["any answer"]
            log(study, by, Action.CHANGED_CONDITION, question=question.text, answers=answers)
    for question in earlier.values():
        log(study, by, Action.REMOVED_QUESTION, question=question.text)


def label_changes_since(study: Study, version: int) -> list[LabelChange]:
    """What is new to an observer who accepted that version of the instructions."""
    former = study.instructions.filter(version=version).values_list("former_questions", flat=True).first()
    return question_changes(list(map(from_json, former)), question_drafts(study)) if former else []


def label_drafts(study: Study) -> list[LabelDraft]:
    """Those of the question that leads."""
    drafts = question_drafts(study)
    return list(drafts[lead_of(drafts)].labels)


def edit_study(*, study: Study, by: User | None, **changes: Any) -> list[LabelChange]:
    """Change what is given, and nothing else: `questions`, what OF_THE_LEAD names, the instructions, or settings."""
    with changing(study):
        questions, of_the_lead = changes.pop("questions", None), _take_of_the_lead(changes)
        study.refresh_from_db(fields=["instructions_version"])
        current, changed = study.current_instructions(), []
        if questions is not None or of_the_lead:
            wanted = with_lead(question_drafts(study) if questions is None else questions, **of_the_lead)
            changed = set_questions(study=study, by=by, questions=wanted)
        wording = changes.pop("instructions", current.text), changes.pop("when_unsure", current.when_unsure)
        if wording != (current.text, current.when_unsure):
            if study.instructions_version == current.version:
                _new_instructions(study, *wording)
                log(study, by, Action.WROTE_INSTRUCTIONS, version=study.instructions_version)
            else:  # one edit makes one version
                study.instructions.filter(version=study.instructions_version).update(
                    text=wording[0], when_unsure=wording[1]
                )
        if changes:
            change_settings(study=study, by=by, **changes)
    return changed


def _new_instructions(study: Study, text: str, when_unsure: str) -> None:
    """Observers must accept each new version."""
    study.instructions_version += 1
    study.save(update_fields=["instructions_version"])
    wording = {"question": study.question.text, "text": text, "when_unsure": when_unsure}
    study.instructions.create(version=study.instructions_version, **wording)


def change_settings(*, study: Study, by: User | None, **values: Any) -> None:
    """Set any of the study's fields that `log.SETTING_NAMES` names, and log each one that changes."""
    with changing(study), noting_the_rule(study, by):
        store_settings(study, by, study, values)


def store_settings(study: Study, by: User | None, row: Study | Crowd, values: Mapping[str, object]) -> None:
    row.refresh_from_db(fields=list(values))
    for field, value in values.items():
        if (before := getattr(row, field)) != value:
            setattr(row, field, value)
            log(study, by, Action.CHANGED_SETTING, setting=field, before=before, after=value)
    row.save(update_fields=list(values))
