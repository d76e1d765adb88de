"""Which images an observer sees next. The modes of a study differ only here.

For a panel, items are shuffled, across patients, into blocks. Everyone takes the blocks in the same order, and each
block in a random order of their own. So dealing costs the same in a study of any size, and half-finished work still
overlaps. A crowd is dealt small hands of the items that still want votes, by `crowd_dealing.py`.

A queue is filled from one round at a time: the first, and once that has nothing left, those of `later_rounds.py`.
"""

import random
import time
from collections.abc import Sequence

from django.db.models import Max, Min, QuerySet

from cytoquorum.annotate.core.database import insert_rows, writing
from cytoquorum.annotate.labelling import (
    crowd_dealing,
    doubtful_first,
    hidden_checks,
    later_rounds,
    practice,
    reopening,
    volunteers,
)
from cytoquorum.annotate.models.crowds import Crowd
from cytoquorum.annotate.models.items import SHOWABLE, Item
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.rounds import FIRST_ROUND
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.models.votes import Kind, Turn

BLOCK_SIZE = 200
LOOK_AHEAD = 4  # the image on screen, and those that the page holds ready
# How many open items each try at a hand looks through. The later tries are for when the first ones want no vote.
SEARCHES = (3 * crowd_dealing.HAND, *[400] * 8)

# Plain SQL, since every vote asks for this: see `database.execute`.
FRONT_OF_QUEUE = f"""
    SELECT turn.* FROM annotate_turn turn JOIN annotate_item item ON item.id = turn.item_id
    WHERE turn.observer_id = %s AND NOT turn.answered AND item.excluded_reason = ''
    ORDER BY turn.place LIMIT {LOOK_AHEAD}
"""

_shuffle = random.SystemRandom().shuffle


def waiting_turns(observer: Observer) -> QuerySet[Turn]:
    return Turn.objects.filter(observer=observer, answered=False)


def front_of_queue(observer: Observer) -> list[Turn]:
    return list(Turn.objects.raw(FRONT_OF_QUEUE, [observer.pk]))


def next_turns(observer: Observer) -> list[Turn]:
    """The front of the observer's queue. It is refilled when it runs short."""
    turns = front_of_queue(observer)
    # If a crowd had nothing for them a vote ago, it is not searched again until their queue is empty.
    if observer.study.mode != Study.Mode.PANEL and 0 < len(turns) < LOOK_AHEAD - 1:
        return turns
    while len(turns) < LOOK_AHEAD and _deal(observer, {turn.round for turn in turns}):
        turns = front_of_queue(observer)
    return turns


def more_to_come(observer: Observer) -> bool:
    """For someone whose queue is empty: whether it is worth their while to wait."""
    if volunteers.must_slow_down(observer):
        return True
    study = observer.study
    return (
        study.mode != Study.Mode.PANEL
        and observer.in_first_round
        and (crowd_dealing.may_get_more(observer) or reopening.is_due(Crowd.of(study)))
    )


def last_place(observer: Observer) -> int:
    return waiting_turns(observer).aggregate(last=Max("place"))["last"] or 0


def first_place(observer: Observer) -> int:
    return waiting_turns(observer).aggregate(first=Min("place"))["first"] or 0


def _deal(observer: Observer, rounds: set[int]) -> bool:
    """Add to the observer's queue, which holds turns of `rounds`, and say whether that is worth another look at it."""
    if observer.practice == Observer.Practice.RUNNING or not (observer.practice or observer.answered):
        with writing():
            _lock(observer)
            if observer.practice == Observer.Practice.RUNNING and not front_of_queue(observer):
                practice.finish(observer)
            elif items := practice.begin(observer):
                _shuffle(items)
                _append(observer, [hidden_checks.Showing(item, Kind.PRACTICE) for item in items])
                return True
    if observer.practice in (Observer.Practice.RUNNING, Observer.Practice.FAILED):
        return False
    if volunteers.must_slow_down(observer):
        return False
    deal_first_round = _deal_block if observer.study.mode == Study.Mode.PANEL else _deal_hand
    if observer.in_first_round and rounds <= {FIRST_ROUND} and deal_first_round(observer):
        return True
    return FIRST_ROUND not in rounds and _deal_later_round(observer)


def _deal_later_round(observer: Observer) -> bool:
    coming = later_rounds.coming(observer)
    if coming is None or coming.not_before:
        return False
    round = coming.round
    with writing():
        _lock(observer)
        is_busy = any(turn.round != round.number for turn in front_of_queue(observer))
        if is_busy or not later_rounds.rounds_of(observer).contains(round):
            return False
        items = list(later_rounds.undealt(observer, round).values_list("item", flat=True)[:BLOCK_SIZE])
        _shuffle(items)
        kind = Kind.TEST if round.is_test else Kind.REGULAR
        _append(observer, [hidden_checks.Showing(item, kind) for item in items], round.number)
    return True


def _lock(observer: Observer) -> None:
    """Their other device, or another observer, may have been here a moment ago."""
    observer.study.blocks = crowd_dealing.lock(observer.study).blocks
    observer.refresh_from_db(fields=["blocks_dealt", "answered", "practice", "practice_scores"])


def _deal_items(observer: Observer, crowd: Crowd, items: list[int]) -> None:
    _shuffle(items)
    _append(observer, hidden_checks.mix_in(observer, crowd, items))
    observer.active_at = time.time()
    observer.save(update_fields=["blocks_dealt", "rank_reached", "active_at"])


def _append(observer: Observer, showings: Sequence[hidden_checks.Showing], round: int = FIRST_ROUND) -> None:
    start = last_place(observer) + 1
    rows = [
        (observer.pk, round, place, item, int(kind), way) for place, (item, kind, way) in enumerate(showings, start)
    ]
    insert_rows(Turn, ["observer_id", "round", "place", "item_id", "kind", "orientation"], rows)


def _deal_hand(observer: Observer) -> bool:
    crowd = Crowd.of(observer.study)
    doubtful_first.keep_up(crowd)
    dealt = 0
    for candidates in SEARCHES:
        with writing():
            _lock(observer)
            reopening.keep_up(observer.study)
            hand, was_last = crowd_dealing.choose(observer, candidates)
            if hand:
                _deal_items(observer, crowd, hand)
        dealt += len(hand)
        if was_last or 2 * dealt >= crowd_dealing.HAND:
            break
    return dealt > 0


def _undealt(study: Study) -> QuerySet[Item]:
    return Item.objects.filter(SHOWABLE, study=study, block=None)


def _deal_block(observer: Observer) -> bool:
    if observer.blocks_dealt >= observer.study.blocks and not _undealt(observer.study).exists():
        return False
    with writing():
        _lock(observer)
        study = observer.study
        if observer.blocks_dealt == study.blocks and not _form_block(study):
            return False
        block = Item.objects.filter(study=study, block=observer.blocks_dealt)
        seen = observer.votes.standing(), observer.turns, *crowd_dealing.told_about(observer)
        had = {item for rows in seen for item in rows.filter(item__in=block).values_list("item", flat=True)}
        observer.blocks_dealt += 1
        _deal_items(observer, Crowd.of(study), list(set(block.values_list("id", flat=True)) - had))
    return True


def _form_block(study: Study) -> bool:
    """Blocks are formed as late as possible, so that images uploaded patient by patient are still mixed."""
    chosen = list(_undealt(study).order_by("rank").values_list("id", flat=True)[:BLOCK_SIZE])
    if chosen:
        Item.objects.filter(pk__in=chosen).update(block=study.blocks)
        study.blocks += 1
        study.save(update_fields=["blocks"])
    return bool(chosen)
