"""Starting a round, and what a coordinator can change about one afterwards."""

import enum
import json
import random
from collections.abc import Collection, Mapping
from typing import Any

from django.db.models import Max, Q

from cytoquorum.analysis.errors import InputError
from cytoquorum.annotate.core.database import changing, in_chunks, insert_rows, writing
from cytoquorum.annotate.core.log import Action, log
from cytoquorum.annotate.counting.count import count_study
from cytoquorum.annotate.labelling import crowd_dealing, dealing
from cytoquorum.annotate.models.accounts import User
from cytoquorum.annotate.models.items import SHOWABLE
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.rounds import FIRST_ROUND, FIRST_TEST, Round, RoundItem
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.models.votes import Kind, Turn
from cytoquorum.annotate.people import members
from cytoquorum.annotate.rounds import aids

MOST_ROUNDS = 20
LONGEST_WASHOUT = 365  # days
WRITTEN_AT_ONCE = 5000


class Images(enum.StrEnum):
    ALL = "all"
    DISPUTED = "disputed"
    SAMPLE = "sample"


def start_round(
    *,
    study: Study,
    by: User | None,
    people: Collection[Observer],
    name: str = "",
    images: str = Images.ALL,
    sample: int | None = None,
    washout_days: int = 0,
    aid: str = "",
    based_on: int | None = None,
    only_this_round: bool = False,
) -> Round:
    """`based_on` is the number of the round whose disputes or tallies are taken: by default the one that counts."""
    if study.rounds.count() >= MOST_ROUNDS:
        raise InputError(f"A study can have {MOST_ROUNDS} rounds.")
    if based_on is not None and not study.rounds.filter(number=based_on).exists():
        raise InputError(f"There is no round {based_on}.")
    ids = set(study.items.filter(SHOWABLE).values_list("id", flat=True))
    count = count_study(study, round=based_on)
    ids -= set(count.votes.item_ids[count.votes.item_known].tolist())
    if not ids:
        raise InputError("The study has no images to show yet.")
    if images == Images.DISPUTED:
        if by and members.would_be_unblinded(study, by):
            raise InputError("You observe blind, and would know that these images are disputed. Open Results first.")
        if count.votes.question.is_number:
            raise InputError("Only a choice can be disputed, and the leading question asks for a number.")
        ids &= set(count.item_ids[count.disputed].tolist())
        if not ids:
            raise InputError(f"No image is disputed in round “{count.votes.round.name}” so far.")
    shown = aids.frozen(Round.Aid(aid), count, ids) if aid else dict.fromkeys(ids)
    if images == Images.SAMPLE:
        if not sample or sample > len(shown):
            raise InputError(f"The sample can have from 1 to {len(shown):,} images.")
        shown = {item: shown[item] for item in random.sample(list(shown), sample)}
    round = Round(study=study, name=name, washout_days=washout_days, aid=aid)
    rows = {item: (None if one is None else json.dumps(one), None) for item, one in shown.items()}
    store(round=round, by=by, rows=rows, people=people, only_this_round=only_this_round, item_set=str(images))
    return round


def store(
    *,
    round: Round,
    by: User | None,
    rows: Mapping[int, tuple[str | None, int | None]],
    people: Collection[Observer],
    only_this_round: bool,
    **logged: Any,
) -> None:
    """Number and save a round or test. `rows` has each image's aid, as JSON, and the id of its right answer."""
    study = round.study
    if not people:
        raise InputError("Choose who takes part.")
    if study.state == Study.State.CLOSED:
        raise InputError("The study is closed. Open it again first.")
    with changing(study):
        siblings = Round.with_tests.filter(study=study, pass_percent__isnull=not round.is_test)
        round.number = siblings.aggregate(last=Max("number", default=FIRST_TEST - 1))["last"] + 1
        round.name = round.name.strip() or (
            f"Test {round.number - FIRST_TEST + 1}" if round.is_test else str(round.number)
        )
        if round.name.casefold() in {name.casefold() for name in siblings.values_list("name", flat=True)}:
            raise InputError(f"The name “{round.name}” is taken. Choose another.")
        round.planned_votes = len(people)
        round.save()
    try:
        for chunk in in_chunks(random.sample(list(rows), len(rows)), WRITTEN_AT_ONCE):
            with writing():
                columns = ["round_id", "item_id", "aid", "answer_id"]
                insert_rows(RoundItem, columns, [(round.pk, item, *rows[item]) for item in chunk])
        with changing(study):  # Nobody is dealt a round until they are in it, and so until it is whole.
            action = Action.MADE_TEST if round.is_test else Action.STARTED_ROUND
            log(study, by, action, name=round.name, count=len(rows), **logged)
            set_people(round=round, by=by, people=people)
            if only_this_round:
                newcomers = [one for one in people if not one.answered]
                _set_people(study.rounds.get(number=FIRST_ROUND), by, joining=[], leaving=newcomers)
    except BaseException:
        with changing(study):
            round.delete()
        raise


def people_of(round: Round) -> list[Observer]:
    if round.number == FIRST_ROUND:
        return list(round.study.observers.filter(in_first_round=True))
    return list(round.observers.all())


def set_people(*, round: Round, by: User | None, people: Collection[Observer]) -> None:
    """Whoever leaves a round is dealt no more of it. Their answers stay."""
    with changing(round.study):
        before, after = dict.fromkeys(people_of(round)), dict.fromkeys(people)
        joining, leaving = [one for one in after if one not in before], [one for one in before if one not in after]
        _set_people(round, by, joining, leaving)


def _set_people(round: Round, by: User | None, joining: list[Observer], leaving: list[Observer]) -> None:
    study = round.study
    if round.number == FIRST_ROUND:
        study.observers.filter(pk__in=[one.pk for one in joining]).update(in_first_round=True)
        study.observers.filter(pk__in=[one.pk for one in leaving]).update(in_first_round=False)
        for one in leaving:
            crowd_dealing.give_back(observer=one, keep=())
    else:
        round.observers.add(*joining)
        round.observers.remove(*leaving)
        _empty_queues(round, leaving)
        members.plan_for_its_people(round)
    for action, people in (Action.PUT_IN_ROUND, joining), (Action.TOOK_OUT_OF_ROUND, leaving):
        for one in people:
            log(study, by, action, person=one.name, name=round.title)


def _empty_queues(round: Round, people: list[Observer]) -> None:
    """An image that may have been on screen with its aid stays on record, as a practice turn of no round."""
    waiting = Turn.objects.filter(observer__in=people, round=round.number, answered=False)
    seen = []
    if round.aid:
        front = [turn.pk for one in people for turn in dealing.front_of_queue(one)]
        seen = list(waiting.filter(Q(pk__in=front) | Q(may_decline=True)).values("observer_id", "item_id"))
    waiting.delete()
    Turn.objects.bulk_create(Turn(**one, round=0, kind=Kind.PRACTICE, place=0, answered=True) for one in seen)


def has_votes(round: Round) -> bool:
    return round.study.votes.standing().filter(round=round.number).exists()


def remove_round(*, round: Round, by: User | None) -> None:
    study = round.study
    with changing(study):
        if round.number == FIRST_ROUND:
            raise InputError("The first round can't be removed.")
        if has_votes(round):
            raise InputError(f"“{round.name}” has answers, so it stays. To stop it, take its people out.")
        if Study.objects.filter(pk=study.pk, counting_round=round.number).exists():
            raise InputError(f"“{round.name}” gives the final labels. Choose another round for that first.")
        _empty_queues(round, list(round.observers.all()))
        round.delete()
        log(study, by, Action.REMOVED_ROUND, name=round.title)


def let_count(*, round: Round, by: User | None) -> None:
    """Make it the round that gives the final labels."""
    study = round.study
    with changing(study):
        if not study.rounds.filter(pk=round.pk).exists():
            raise InputError("Only a round of the study can give final labels.")
        if round.number != FIRST_ROUND and not has_votes(round):
            raise InputError(f"Round “{round.name}” has no answers yet.")
        if Study.objects.filter(pk=study.pk).exclude(counting_round=round.number).update(counting_round=round.number):
            log(study, by, Action.COUNTED_AIDED_ROUND if round.aid else Action.COUNTED_ROUND, name=round.name)
        study.counting_round = round.number
