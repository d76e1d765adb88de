"""What an observer can do with a turn. Each action may be sent twice, and then happens once."""

import time
from dataclasses import replace

from cytoquorum.analysis.errors import InputError
from cytoquorum.annotate.core.database import changing, execute, insert_rows
from cytoquorum.annotate.labelling import asking, crowd_dealing, dealing, later_rounds
from cytoquorum.annotate.labelling.answers import Details
from cytoquorum.annotate.labelling.pace import LONGEST_LOOK
from cytoquorum.annotate.models.items import Flag
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.rounds import FIRST_ROUND, Round
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.models.votes import Kind, Turn, Vote

NO_DETAILS = Details()
KEPT_BY_A_CORRECTION = "observer_id", "item_id", "kind", "round", "orientation", "may_decline"


def answer_turn(*, observer: Observer, token: str, given: asking.Given | None, details: Details = NO_DETAILS) -> Turn:
    """Record all the answers of a turn, or with None "cannot judge". When this returns, they are on the disk."""
    study = observer.study
    with changing(study, by_answer=True):
        turn = _own_turn(observer, token)
        if turn.answered:
            if not asking.is_stored(turn, given):
                raise InputError("You already answered that image in another window, and that answer stands.")
            return turn
        said = asking.checked(study, given)
        _check_may_answer(observer)
        if given is None and not turn.may_decline:
            raise InputError("Skip an image once, or flag it, before you mark it as impossible to judge.")
        # An answer can wait in the browser, through a sign-out, while a later version is written and accepted.
        version = details.instructions_version or observer.accepted_version
        if version > observer.accepted_version:
            raise InputError(f"You have not accepted version {version} of the instructions.")
        details = replace(details, instructions_version=version, sure=details.sure if given else None)
        _store_votes(observer, turn, said, details)
        execute("UPDATE annotate_turn SET answered = TRUE WHERE id = %s", turn.pk)
        if study.mode != Study.Mode.PANEL:
            execute("UPDATE annotate_item SET deal_after = %s WHERE id = %s", crowd_dealing.OPEN, turn.item_id)
            # Back from a long break. The images that their page holds are kept, as answers to them may be on the way.
            if crowd_dealing.is_stale(observer):
                on_the_page = [one.token for one in dealing.front_of_queue(observer)]
                crowd_dealing.give_back(observer=observer, keep=on_the_page)
        if turn.corrects_id is None and turn.kind != Kind.PRACTICE:
            _add_to_totals(observer, turn, details.seconds)
    return turn


def _store_votes(observer: Observer, turn: Turn, said: dict[int, asking.Said], details: Details) -> None:
    """A correction replaces the whole of the earlier turn, with any answer to a question that it does not ask."""
    corrected = {}
    if turn.corrects_id:
        corrected = dict(Vote.objects.filter(turn__votes=turn.corrects_id).values_list("question", "id"))
    same = vars(details) | {"study_id": observer.study_id, "observer_id": observer.pk, "item_id": turn.item_id}
    same |= {"turn_id": turn.pk, "round": turn.round, "cast_at": time.time(), "unblinded": observer.unblinded}
    rows = [
        same
        | said.get(number, asking.Said())._asdict()
        | {"question": number, "corrects_id": corrected.get(number)}
        | {"kind": turn.kind if number in said else Kind.NOT_ASKED.value}
        | {"sure": details.sure if number == observer.study.lead_question else None}  # it is asked only of that one
        for number in {**said, **corrected}
    ]
    insert_rows(Vote, list(rows[0]), [tuple(row.values()) for row in rows])


def _add_to_totals(observer: Observer, turn: Turn, seconds: float | None) -> None:
    totals = "answered = answered + 1, checks = checks + %s, timed = timed + %s, seconds = seconds + %s, active_at = %s"
    is_extra = turn.kind != Kind.REGULAR or turn.round != FIRST_ROUND
    values = int(is_extra), int(seconds is not None), min(seconds or 0, LONGEST_LOOK), time.time()
    execute(f"UPDATE annotate_observer SET {totals} WHERE id = %s", *values, observer.pk)
    observer.answered += 1
    observer.active_at = values[-1]


def skip(*, observer: Observer, token: str) -> None:
    """Move the turn to the back of the queue, once. It comes back with "cannot judge" on offer."""
    with changing(observer.study, by_answer=True):
        turn = _own_turn(observer, token)
        if not turn.answered and not turn.may_decline:
            Turn.objects.filter(pk=turn.pk).update(may_decline=True, place=dealing.last_place(observer) + 1)
            # At the back of the queue it could come next to its own hidden repeat, which would give that away.
            dealing.waiting_turns(observer).filter(item=turn.item_id, kind=Kind.REPEAT).exclude(pk=turn.pk).delete()


def undo(*, observer: Observer, token: str) -> None:
    """Bring the turn's image back to the front, or say why not. A vote on it stands until the new one is cast."""
    with changing(observer.study, by_answer=True):
        _check_may_answer(observer)
        turn = _own_turn(observer, token)
        _check_may_change(observer, turn)
        front = dealing.first_place(observer) - 1
        if not turn.answered:
            Turn.objects.filter(pk=turn.pk).update(may_decline=False, place=front)
            return
        same = {name: getattr(turn, name) for name in KEPT_BY_A_CORRECTION}
        correction, _ = Turn.objects.update_or_create(
            corrects=turn.votes.earliest("id"), defaults={"place": front}, create_defaults={**same, "place": front}
        )
        if correction.answered:
            raise InputError("You have already answered that image again, and that answer stands.")


def _check_may_change(observer: Observer, turn: Turn) -> None:
    """An answer stands once they have learned something that could sway it."""
    if turn.kind == Kind.PRACTICE and turn.answered:
        raise InputError("An answer in the practice can't be changed.")
    if turn.item.excluded_reason:
        raise InputError("That image has been taken out of the study, so there is no answer to change.")
    for told, how in zip(
        crowd_dealing.told_about(observer), ("as an adjudicator", "with a suggested label"), strict=True
    ):
        if told.filter(item=turn.item_id).exists():
            raise InputError(f"You have since seen that image {how}, so your blind answer stands.")
    if observer.turns.filter(pk__gt=turn.pk).exclude(round=turn.round).exists():
        raise InputError("You have since begun another round, so that answer stands.")
    test = Round.with_tests.filter(study=observer.study_id, number=turn.round).exclude(pass_percent=None).first()
    if test and not later_rounds.left(observer, test):
        raise InputError("The test has been marked, so that answer stands.")


def flag(*, observer: Observer, token: str, note: str) -> None:
    """Tell the coordinators what is wrong with the image. It stays on screen, with "cannot judge" on offer."""
    with changing(observer.study, by_answer=True):
        turn = _own_turn(observer, token)
        Flag.objects.update_or_create(item_id=turn.item_id, observer=observer, defaults={"note": note})
        Turn.objects.filter(pk=turn.pk).update(may_decline=True)


def _own_turn(observer: Observer, token: str) -> Turn:
    found = Turn.objects.raw("SELECT * FROM annotate_turn WHERE token = %s AND observer_id = %s", [token, observer.pk])
    if not found:
        raise InputError("That image is no longer in your queue.")
    return found[0]


def _check_may_answer(observer: Observer) -> None:
    if observer.study.state != Study.State.OPEN:
        raise InputError(f"The study is {observer.study.state}, and takes no answers.")
    if observer.paused:
        raise InputError("The coordinator has paused your part in this study.")
    if not observer.accepted_version:
        raise InputError("Read and accept the instructions first.")
