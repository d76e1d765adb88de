"""All that an observer is ever sent about the images: tokens, pixels and their round's aid. Blinding is kept here."""

from collections.abc import Collection
from typing import Any

from cytoquorum.annotate.items import pictures
from cytoquorum.annotate.labelling import crowd_dealing, dealing, later_rounds, practice, voting
from cytoquorum.annotate.labelling.answers import Answer
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.rounds import FIRST_ROUND, RoundItem
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.models.votes import Kind, Turn


def act(observer: Observer, answer: Answer, whole: bool = False) -> dict[str, Any]:
    """Do what the observer asks, and return their queue. After a vote in the practice it comes with `feedback`."""
    token, feedback = answer.token, None
    match answer.action:
        case "vote" | "decline":
            turn = voting.answer_turn(observer=observer, token=token, given=answer.given, details=answer.details)
            feedback = practice.feedback(turn) if answer.given else None
        case "skip":
            voting.skip(observer=observer, token=token)
        case "undo":
            voting.undo(observer=observer, token=token)
        case "flag":
            voting.flag(observer=observer, token=token, note=answer.note)
        case "practise":
            practice.try_again(observer=observer)
    return queue_for(observer, answer.have, whole) | {"feedback": feedback}


def queue_for(observer: Observer, have: Collection[str] = (), whole: bool = False) -> dict[str, Any]:
    """The observer's next turns, with the pictures of those not in `have`. Large ones are tiled, unless `whole`.

    The state is one of: open; waiting, while others hold all the images that want votes, or until `resumes_at` for
    a washout; finished; paused or closed, as the study is; held, if this observer is paused; failed, after the
    practice; or instructions, when there is a version to accept.
    Hidden tests and repeats look like any other turn, and count toward `answered` like any other.
    """
    study = observer.study
    turns, resumes_at = [], None
    if study.state != Study.State.OPEN:
        state = study.state
    elif observer.paused:
        state = "held"
    elif observer.accepted_version != study.instructions_version:
        state = "instructions"
    else:
        practice.reconsider(observer)
        if study.mode != Study.Mode.PANEL and crowd_dealing.is_stale(observer):
            crowd_dealing.give_back(observer=observer, keep=have)
        turns = dealing.next_turns(observer)
        state = "open" if turns else _why_empty(observer)
        if state == "finished" and (coming := later_rounds.coming(observer)):
            state, resumes_at = "waiting", coming.not_before
    aids = _aids(study, turns)
    return {
        "state": state,
        "resumes_at": resumes_at,
        "answered": observer.answered,
        "instructions_version": study.instructions_version,
        "practice": practice.progress(observer),
        "turns": [
            {
                "token": turn.token,
                "may_decline": turn.may_decline,
                "correction": turn.corrects_id is not None,
                "practice": turn.kind == Kind.PRACTICE,
                "round": turn.round,
                "aid": aids.get((turn.round, turn.item_id)),
                "picture": None if turn.token in have else pictures.for_observer(observer, turn, whole),
            }
            for turn in turns
        ],
    }


def first_address(observer: Observer) -> str:
    """Of the picture that their page will show first, unless that travels inside a reply or can't be told yet."""
    study = observer.study
    is_stale = study.mode != Study.Mode.PANEL and crowd_dealing.is_stale(observer)
    if study.state != Study.State.OPEN or observer.paused or is_stale or not (turns := dealing.next_turns(observer)):
        return ""
    src: str = pictures.for_observer(observer, turns[0])["src"]
    return src if src.startswith("/") else ""


def _aids(study: Study, turns: list[Turn]) -> dict[tuple[int, int], Any]:
    """By round and item. The first round has none, and costs no query."""
    later = [turn for turn in turns if turn.round != FIRST_ROUND]
    if not later:
        return {}
    images = RoundItem.objects.filter(round__study=study, item__in=[turn.item_id for turn in later])
    return {(round, item): aid for round, item, aid in images.values_list("round__number", "item", "aid")}


def _why_empty(observer: Observer) -> str:
    if observer.practice == Observer.Practice.FAILED:
        return "failed"
    return "waiting" if dealing.more_to_come(observer) else "finished"
