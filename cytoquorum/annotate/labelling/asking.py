"""Which questions a turn asks, and whether the answers given fit them."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from cytoquorum.analysis.errors import InputError
from cytoquorum.annotate.models.questions import Question
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.models.votes import Turn

CHANGED = "The questions or their labels have changed. Reload the page."
LARGEST_NUMBER = 1e15  # for a question with no range

Given = Mapping[int | None, float]  # a label's id or a number, by the question's id; None stands for the only question


class Said(NamedTuple):
    """One answer: a label or a number. With neither, it is "cannot judge"."""

    label_id: int | None = None
    value: float | None = None


def checked(study: Study, given: Given | None) -> dict[int, Said]:
    """The answer to each question that is asked, by its number. `given` is None for "cannot judge"."""
    questions = _questions(study, [int(one) for one in (given or {}).values() if 0 < one < 2**62])
    if given is None:
        return {question.number: Said() for question in questions if not question.asked_after}
    unused, said = dict(given), dict[int, Said]()
    if None in unused:
        if (first := next(iter(questions))).is_number:  # or a label's id would be stored as a measurement
            raise InputError(f"“{first.text}” asks for a number. Send it in `answers`.")
        unused[first.pk] = unused.pop(None)
    for question, labels in questions.items():
        if question.asked_after and not {one.label_id for one in said.values()}.intersection(question.asked_after):
            continue
        if (answer := unused.pop(question.pk, None)) is None:
            raise InputError(f"“{question.text}” has no answer. If it is new to you, reload the page.")
        if question.is_number:
            said[question.number] = Said(value=_in_range(question, answer))
        elif answer in labels:
            said[question.number] = Said(label_id=int(answer))
        else:
            raise InputError(CHANGED)
    if unused:
        raise InputError(CHANGED)
    return said


def is_stored(turn: Turn, given: Given | None) -> bool:
    """Whether these are the answers that the turn already has."""
    ids = dict(Question.objects.filter(study__observers=turn.observer_id).values_list("number", "id"))
    votes = turn.votes.exclude(label=None, value=None).values_list("question", "label", "value")
    stored = {ids[number]: label or value for number, label, value in votes}
    return list(stored.values()) == [given[None]] if given and None in given else stored == (given or {})


def _questions(study: Study, label_ids: list[int]) -> dict[Question, set[int]]:
    """Each question, with those of the labels that it has. Plain SQL, since every vote asks: see `database.execute`."""
    query = f"""
        SELECT question.*, label.id AS label_id FROM annotate_question question LEFT JOIN annotate_label label
        ON label.question_id = question.id AND label.id IN (0{", %s" * len(label_ids)})
        WHERE question.study_id = %s ORDER BY question.position
    """
    questions: dict[Question, set[int]] = {}
    for row in Question.objects.raw(query, [*label_ids, study.pk]):
        questions.setdefault(row, set()).add(row.label_id)  # type: ignore[attr-defined]
    return questions


def _in_range(question: Question, value: float) -> float:
    low = -LARGEST_NUMBER if question.minimum is None else question.minimum
    high = LARGEST_NUMBER if question.maximum is None else question.maximum
    if not low <= value <= high:
        raise InputError(f"The answer to “{question.text}” must be from {low:.15g} to {high:.15g}.")
    if question.step:
        steps = (value - (question.minimum or 0)) / question.step
        if not math.isclose(steps, round(steps), abs_tol=1e-6):
            raise InputError(f"The answer to “{question.text}” goes in steps of {question.step:.15g}.")
    return float(value)
