"""The practice that a newcomer goes through first: known items, with feedback and an optional pass mark."""

from typing import Any

from django.db.models import QuerySet

from cytoquorum.analysis.errors import InputError
from cytoquorum.annotate.core.database import writing
from cytoquorum.annotate.core.log import Action, log
from cytoquorum.annotate.labelling import crowd_dealing
from cytoquorum.annotate.models.accounts import User
from cytoquorum.annotate.models.crowds import Crowd, KnownItem
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.models.votes import Kind, Turn

MOST_ATTEMPTS = 3


def items_of(study: Study) -> QuerySet[KnownItem]:
    return study.known_items.filter(role=KnownItem.Role.PRACTICE, item__excluded_reason="")


def items_due(observer: Observer) -> int:
    """How many practice images they are about to be dealt: none once they have begun, or have voted."""
    return 0 if observer.practice or observer.answered else items_of(observer.study).count()


def begin(observer: Observer) -> list[int]:
    """The items of an attempt, if one is due. Call it with the study locked, and deal them in the same transaction."""
    if not items_due(observer):
        return []
    observer.practice = Observer.Practice.RUNNING
    observer.save(update_fields=["practice"])
    return list(items_of(observer.study).values_list("item", flat=True))


def finish(observer: Observer) -> None:
    """Mark an attempt whose items are all answered. Call it with the study locked."""
    votes = observer.votes.filter(kind=Kind.PRACTICE, question=observer.study.lead_question)
    said = dict(votes.order_by("id").values_list("item", "label"))  # the latest attempt's
    answers = items_of(observer.study).values_list("item", "label")
    marks = [said[item] == label for item, label in answers if item in said]
    passed = _passes([[sum(marks), len(marks)]], _pass_mark(observer.study))
    observer.practice = Observer.Practice.PASSED if passed else Observer.Practice.FAILED
    observer.practice_scores.append([sum(marks), len(marks)])
    observer.save(update_fields=["practice", "practice_scores"])


def _pass_mark(study: Study) -> int:
    """In percent. It holds nobody back once it is cleared, or the practice has no images left."""
    return (Crowd.of(study).pass_percent or 0) if items_of(study).exists() else 0


def _passes(scores: list[list[int]], mark: int) -> bool:
    return not mark or any(100 * right >= mark * asked for right, asked in scores)


def reconsider(observer: Observer) -> None:
    """Pass someone who failed, if the pass mark has since come down to one of their scores."""
    if observer.practice == Observer.Practice.FAILED and _passes(observer.practice_scores, _pass_mark(observer.study)):
        with writing():
            failed = Observer.objects.filter(pk=observer.pk, practice=Observer.Practice.FAILED)
            failed.update(practice=Observer.Practice.PASSED)
        observer.refresh_from_db(fields=["practice"])


def held_back(study: Study) -> list[Observer]:
    """Those who can't start labelling, since none of their attempts reaches the pass mark as it now is."""
    failed, mark = study.observers.filter(practice=Observer.Practice.FAILED).exclude(user=None), _pass_mark(study)
    return [observer for observer in failed.order_by("name") if not _passes(observer.practice_scores, mark)]


def try_again(*, observer: Observer) -> None:
    with writing():
        crowd_dealing.lock(observer.study)
        observer.refresh_from_db(fields=["practice", "practice_scores"])
        if observer.practice != Observer.Practice.FAILED:
            return
        if len(observer.practice_scores) >= MOST_ATTEMPTS:
            raise InputError("You have used all your attempts. The study's coordinator can let you in.")
        observer.practice = ""
        observer.save(update_fields=["practice"])


def let_in(*, observer: Observer, by: User | None) -> None:
    """Let someone start labelling who has not reached the pass mark."""
    with writing():
        failed = Observer.objects.filter(pk=observer.pk, practice=Observer.Practice.FAILED)
        if failed.update(practice=Observer.Practice.WAIVED):
            log(observer.study, by, Action.WAIVED_PRACTICE, person=observer.name)


def feedback(turn: Turn) -> dict[str, Any] | None:
    """What an observer is told once they have answered. About any other kind of turn they are told nothing."""
    if turn.kind != Kind.PRACTICE:
        return None
    known = KnownItem.objects.filter(item=turn.item_id, role=KnownItem.Role.PRACTICE).select_related("label").first()
    if known is None:
        return None
    right = turn.votes.filter(label=known.label_id).exists()
    return {"token": turn.token, "right": right, "label": known.label.name, "explanation": known.explanation}


def progress(observer: Observer) -> dict[str, Any] | None:
    """How their practice is going, until their first real answer."""
    if not observer.practice or observer.answered:
        return None
    waiting = observer.turns.filter(answered=False, kind=Kind.PRACTICE, item__excluded_reason="").count()
    total = max(items_of(observer.study).count(), waiting)
    return {
        "state": observer.practice,
        "done": total - waiting,
        "total": total,
        "scores": observer.practice_scores,
        "pass_percent": Crowd.of(observer.study).pass_percent,
        "attempts_left": MOST_ATTEMPTS - len(observer.practice_scores),
    }
