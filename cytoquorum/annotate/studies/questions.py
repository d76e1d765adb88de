"""A study's questions as values: reading them, checking them, and storing them so that votes keep their meaning."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Max, Min, QuerySet

from cytoquorum.analysis.errors import InputError
from cytoquorum.annotate.models.crowds import Case
from cytoquorum.annotate.models.questions import Label, Question
from cytoquorum.annotate.models.reviews import Tile
from cytoquorum.annotate.models.rounds import RoundItem
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.models.votes import Vote
from cytoquorum.annotate.studies import limits
from cytoquorum.annotate.studies.labels import (
    LabelChange,
    LabelDraft,
    QuestionChange,
    changes_between,
    check_labels,
    completed,
    named,
)


@dataclass(frozen=True)
class Condition:
    """A question is asked only after one of these answers to an earlier one."""

    question: int  # its place in the list, from 0
    labels: tuple[str, ...]


@dataclass(frozen=True)
class QuestionDraft:
    """A question as the coordinator wants it. The fields are those of `Question`."""

    text: str
    labels: Sequence[LabelDraft] = ()
    name: str = ""
    kind: str = Question.Kind.CHOICE.value
    ordered: bool = False
    cutoff: int | None = None
    minimum: float | None = None
    maximum: float | None = None
    step: float | None = None
    unit: str = ""
    cutoffs: Sequence[float] = ()
    condition: Condition | None = None
    leads: bool = False  # if none does, the first
    id: int | None = None  # of the stored question that it replaces


COLUMNS = [field.name for field in fields(QuestionDraft) if field.name not in ("labels", "condition", "leads", "id")]
UNCHECKED = "study", "number", "position", "asked_after", "cutoffs"  # the fields that `clean_fields` skips


def question_drafts(study: Study) -> list[QuestionDraft]:
    lead = Study.with_deleted.values_list("lead_question", flat=True).get(pk=study.pk)
    drafts: list[QuestionDraft] = []
    for question in study.questions.prefetch_related("labels"):
        labels = [LabelDraft(one.name, one.key, one.colour, one.positive, one.pk) for one in question.labels.all()]
        conditions = (
            Condition(place, names)
            for place, earlier in enumerate(drafts)
            if (names := tuple(label.name for label in earlier.labels if label.id in question.asked_after))
        )
        values = {column: getattr(question, column) for column in COLUMNS}
        values.update(cutoffs=tuple(question.cutoffs), condition=next(conditions, None))
        drafts.append(QuestionDraft(labels=labels, leads=question.number == lead, id=question.pk, **values))
    return drafts


def with_lead(drafts: Sequence[QuestionDraft], **changes: object) -> list[QuestionDraft]:
    """With those changes to the question that leads. A question that follows one of its labels follows a new name."""
    place = lead_of(drafts)
    changed = [replace(one, **changes) if index == place else one for index, one in enumerate(drafts)]  # type: ignore[arg-type]
    if drafts[place].id is None:
        return changed
    return [replace(one, condition=carried(one.condition, drafts, changed)) for one in changed]


def carried(
    condition: Condition | None, before: Sequence[QuestionDraft], after: Sequence[QuestionDraft]
) -> Condition | None:
    """The same condition once questions have moved and labels are renamed. If its question is gone, it is invalid."""
    if condition is None:
        return None
    was = before[condition.question]
    place = next((place for place, draft in enumerate(after) if draft.id == was.id), -1)
    names = {label.id: label.name for label in after[place].labels if label.id}
    renamed = {label.name: names.get(label.id or 0, label.name) for label in was.labels}
    return Condition(place, tuple(renamed.get(name, name) for name in condition.labels))


def asked_after(draft: QuestionDraft, drafts: Sequence[QuestionDraft]) -> set[int | None]:
    """The ids of the labels in its condition, which stay the same through moves and new names."""
    condition = draft.condition or Condition(0, ())
    return {label.id for name in condition.labels if (label := named(name, drafts[condition.question].labels))}


def question_changes(before: Sequence[QuestionDraft], after: Sequence[QuestionDraft]) -> list[LabelChange]:
    """What differs between the two lists, as an observer would notice it."""
    earlier, kept = {one.id: one for one in before}, {one.id for one in after}
    changes = [LabelChange(QuestionChange.REMOVED, before=one.text) for one in before if one.id not in kept]
    for now in after:
        if (was := earlier.get(now.id)) is None:
            changes.append(LabelChange(QuestionChange.ADDED, after=now.text))
            continue
        own = changes_between(was.labels, now.labels)
        if now.text != was.text:
            own.insert(0, LabelChange(QuestionChange.REWORDED, before=was.text, after=now.text))
        if now.kind == Question.Kind.NUMBER and _as_row(now).allowed != _as_row(was).allowed:
            own.append(LabelChange(QuestionChange.ALLOWED, after=_as_row(now).allowed))
        if asked_after(now, after) != asked_after(was, before):
            answers = " or ".join(f"“{name}”" for name in now.condition.labels) if now.condition else "any answer"
            own.append(LabelChange(QuestionChange.CONDITION, after=answers))
        changes += [replace(one, question=now.name) for one in own] if len(after) > 1 else own
    if [one.id for one in before if one.id in kept] != [one.id for one in after if one.id in earlier]:
        changes.append(LabelChange(QuestionChange.MOVED))
    return changes


def from_json(stored: dict[str, Any]) -> QuestionDraft:
    """The reverse of `asdict`."""
    labels = [LabelDraft(**label) for label in stored["labels"]]
    condition = stored["condition"] and Condition(**stored["condition"])
    return replace(QuestionDraft(**stored), labels=labels, condition=condition)


def _as_row(draft: QuestionDraft) -> Question:
    return Question(**{column: getattr(draft, column) for column in COLUMNS})


def lead_of(drafts: Sequence[QuestionDraft]) -> int:
    return next((place for place, draft in enumerate(drafts) if draft.leads), 0)


def check_questions(drafts: Sequence[QuestionDraft]) -> None:
    if not 0 < len(drafts) <= limits.MOST_QUESTIONS:
        raise InputError(f"A study has 1 to {limits.MOST_QUESTIONS} questions, and this one would have {len(drafts)}.")
    names = [_name(draft, drafts).casefold() for draft in drafts]
    if len(set(names)) < len(names):
        raise InputError("Two questions have the same short name.")
    if sum(draft.leads for draft in drafts) > 1:
        raise InputError("Only one question can lead.")
    if drafts[lead_of(drafts)].condition:
        raise InputError("The question that leads must be asked of every image.")
    for place, draft in enumerate(drafts):
        check_labels(draft.labels)
        try:
            _as_row(draft).clean_fields(exclude=UNCHECKED)
        except ValidationError as error:
            field, (problem, *_) = next(iter(error.message_dict.items()))
            raise InputError(f"A question's {field}: {problem}") from None
        if draft.kind == Question.Kind.NUMBER:
            _check_number(draft)
        if condition := draft.condition:
            earlier = drafts[condition.question].labels if 0 <= condition.question < place else ()
            if earlier and not condition.labels:
                raise InputError(f"Choose the answers after which “{draft.text}” is asked.")
            if not earlier:
                raise InputError(f"“{draft.text}” can only depend on labels of a question that comes before it.")
            if gone := [name for name in condition.labels if not named(name, earlier)]:
                raise InputError(f"“{draft.text}” can only depend on labels that exist, and “{gone[0]}” is none now.")


def _name(draft: QuestionDraft, drafts: Sequence[QuestionDraft]) -> str:
    return draft.name or (draft.text[: limits.QUESTION_NAME["max_length"]] if len(drafts) > 1 else "")


def _check_number(draft: QuestionDraft) -> None:
    low, high = _range(draft)
    if draft.labels:
        raise InputError(f"“{draft.text}” asks for a number, so it has no labels.")
    if not all(math.isfinite(value or 0) for value in (draft.minimum, draft.maximum, draft.step, *draft.cutoffs)):
        raise InputError(f"The range, step and cut-offs of “{draft.text}” must be ordinary numbers.")
    if low >= high:
        raise InputError(f"The lowest answer to “{draft.text}” must be below the highest.")
    if draft.step is not None and not 0 < draft.step <= high - low:
        raise InputError(f"The step of “{draft.text}” must be above 0, and fit in its range.")
    if len(draft.cutoffs) > limits.MOST_CUTOFFS or not all(low < value <= high for value in draft.cutoffs):
        raise InputError(f"“{draft.text}” can have up to {limits.MOST_CUTOFFS} cut-offs, all inside its range.")


def _range(draft: QuestionDraft) -> tuple[float, float]:
    return -math.inf if draft.minimum is None else draft.minimum, math.inf if draft.maximum is None else draft.maximum


def check_votes_are_kept(study: Study, drafts: Sequence[QuestionDraft]) -> None:
    numbers, wanted = dict(study.questions.values_list("id", "number")), {draft.id: draft for draft in drafts}
    if sum(draft.id in numbers for draft in drafts) > len(numbers.keys() & wanted):
        raise InputError("Two questions have the same id.")
    for stored in question_drafts(study):
        draft, votes = wanted.get(stored.id), study.votes.filter(question=numbers[stored.id or 0])
        if (draft is None or draft.kind != stored.kind) and votes.exists():
            raise InputError(f"“{stored.text}” has been answered, so it can't be removed, nor become another kind.")
        if draft and draft.kind == Question.Kind.NUMBER and _range(draft) != _range(stored):
            low, high = votes.aggregate(low=Min("value"), high=Max("value")).values()
            if low is not None and not _range(draft)[0] <= low <= high <= _range(draft)[1]:
                raise InputError(f"The range of “{stored.text}” must hold its answers so far: {low:g} to {high:g}.")
        _check_labels_are_kept(study, stored.labels, draft.labels if draft else ())
        if stored.leads:
            _check_lead(study, stored, drafts[lead_of(drafts)])


def _check_lead(study: Study, was: QuestionDraft, now: QuestionDraft) -> None:
    stops_early = study.mode in Study.STOPS_EARLY
    if stops_early and now.kind == Question.Kind.NUMBER != was.kind:
        raise InputError("Early stopping needs labels, so a number can't lead. First change “Rule and workload”.")
    if now.id == was.id:
        return
    if stops_early and study.votes.exists():
        raise InputError(f"The voting on images has been stopped by “{was.text}”, so that question has to lead.")
    in_rounds = RoundItem.objects.filter(item__study=study)
    if study.rounds.exclude(aid="").exists() or in_rounds.exclude(answer=None).exists():
        raise InputError(f"A round's aid or a test's answers are about “{was.text}”, so that question has to lead.")
    if Case.objects.filter(item__study=study).exclude(decided_at=None).exists():
        raise InputError(f"Adjudicators have decided images by “{was.text}”, so that question has to lead.")


def _check_labels_are_kept(study: Study, stored: Sequence[LabelDraft], drafts: Sequence[LabelDraft]) -> None:
    wanted = {draft.id: draft for draft in drafts}
    if sum(draft.id == label.id for draft in drafts for label in stored) > sum(label.id in wanted for label in stored):
        raise InputError("Two labels have the same id.")
    for label in stored:
        draft, heir = wanted.get(label.id), named(label.name, drafts)
        if (draft and draft.name == label.name) or not _has_been_chosen(study, label.id):
            continue
        if draft is None:
            raise InputError(
                f"“{label.name}” has been chosen, so it can be renamed but not removed, nor take another label's name."
            )
        if named(draft.name, stored) not in (None, label):
            raise InputError(f"“{label.name}” has been chosen, so it can't take the name of “{draft.name}”.")
        if heir not in (None, draft):
            raise InputError(f"“{label.name}” has been chosen, so its name can't pass to another label.")


def _has_been_chosen(study: Study, label: int | None) -> bool:
    uses = (
        Vote.objects.filter(label=label),
        Case.objects.filter(label=label),
        RoundItem.objects.filter(answer=label),
        Tile.objects.filter(review__study=study, review__gives_labels=True, answer=label, answered_at__isnull=False),
    )
    return any(rows.exists() for rows in uses)


def unused_labels(study: Study, among: QuerySet[Label]) -> list[Label]:
    """Those that can go without loss: never chosen, with no example or known answer, and followed by no question."""
    followed = [pk for ids in study.questions.values_list("asked_after", flat=True) for pk in ids]
    free = among.filter(examples=None).exclude(pk__in=followed).exclude(pk__in=study.known_items.values("label"))
    return [label for label in free if not _has_been_chosen(study, label.pk)]


def store_questions(study: Study, drafts: Sequence[QuestionDraft]) -> None:
    """Call it inside `changing`."""
    check_questions(drafts)
    check_votes_are_kept(study, drafts)
    study.questions.exclude(pk__in=[draft.id for draft in drafts if draft.id]).delete()
    kept = study.questions.in_bulk()
    highest = max((question.number for question in kept.values()), default=0)
    label_ids: list[dict[str, int]] = []
    for position, draft in enumerate(drafts):
        question = kept.get(draft.id or 0) or Question(study=study, number=(highest := highest + 1))
        for column in COLUMNS:
            setattr(question, column, getattr(draft, column))
        question.position, question.name, question.cutoffs = position, _name(draft, drafts), sorted(set(draft.cutoffs))
        after = draft.condition or Condition(0, ())
        question.asked_after = [label_ids[after.question][name.casefold()] for name in after.labels]
        question.save()
        label_ids.append(_store_labels(question, draft.labels))
        if position == lead_of(drafts):
            study.lead_question = question.number
    study.save(update_fields=["lead_question"])


def _store_labels(question: Question, drafts: Sequence[LabelDraft]) -> dict[str, int]:
    stored = question.labels.in_bulk()
    question.labels.filter(pk__in=stored.keys() - {draft.id for draft in drafts}).delete()
    for pk in stored:  # out of the way of the unique constraints, so that two labels can swap names
        Label.objects.filter(pk=pk).update(name=f"\t{pk}", positive=False)
    ids = {}
    for position, draft in enumerate(completed(drafts)):
        label = stored.get(draft.id or 0) or Label(question=question)
        label.name, label.key, label.colour = draft.name, draft.key, draft.colour
        label.position, label.positive = position, draft.positive
        label.save()
        ids[label.name.casefold()] = label.pk
    return ids
