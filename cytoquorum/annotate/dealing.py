"""Which images an observer sees next.

Items are shuffled, across patients, into blocks. Everyone takes the blocks in the same order, and each block in a
random order of their own. So dealing costs the same in a study of any size, and half-finished work still overlaps.
"""

import random

from django.db.models import Max, Min, QuerySet

from cytoquorum.annotate.database import changing, insert_rows
from cytoquorum.annotate.models.items import SHOWABLE, Item
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.models.votes import Import, Turn

BLOCK_SIZE = 200
LOOK_AHEAD = 4  # the image on screen, and those that the page holds ready

# Plain SQL, since every vote asks for this: see `database.execute`.
FRONT_OF_QUEUE = f"""
    SELECT turn.* FROM annotate_turn turn JOIN annotate_item item ON item.id = turn.item_id
    WHERE turn.observer_id = %s AND NOT turn.answered AND item.excluded_reason = ''
    ORDER BY turn.place LIMIT {LOOK_AHEAD}
"""

_shuffle = random.SystemRandom().shuffle


def waiting_turns(observer: Observer) -> QuerySet[Turn]:
    return Turn.objects.filter(observer=observer, answered=False)


def next_turns(observer: Observer) -> list[Turn]:
    """The front of the observer's queue. It is refilled when it runs short."""
    while True:
        turns = list(Turn.objects.raw(FRONT_OF_QUEUE, [observer.pk]))
        if len(turns) == LOOK_AHEAD or not _deal_block(observer):
            return turns


def last_place(observer: Observer) -> int:
    return waiting_turns(observer).aggregate(last=Max("place"))["last"] or 0


def first_place(observer: Observer) -> int:
    return waiting_turns(observer).aggregate(first=Min("place"))["first"] or 0


def _undealt(study: Study) -> QuerySet[Item]:
    return Item.objects.filter(SHOWABLE, study=study, block=None)


def _deal_block(observer: Observer) -> bool:
    """Add the observer's next block to their queue, and say whether there was one."""
    study = observer.study
    if observer.blocks_dealt >= study.blocks and not _undealt(study).exists():
        return False
    with changing(study):
        # Their other device, or another observer, may have been here a moment ago.
        observer.refresh_from_db(fields=["blocks_dealt"])
        study.refresh_from_db(fields=["blocks"])
        if observer.blocks_dealt == study.blocks and not _form_block(study):
            return False
        block = Item.objects.filter(study=study, block=observer.blocks_dealt)
        voted = observer.votes.filter(item__in=block).exclude(imported__state=Import.State.WITHDRAWN)
        items = list(set(block.values_list("id", flat=True)) - set(voted.values_list("item", flat=True)))
        _shuffle(items)
        start = last_place(observer) + 1
        rows = [(observer.pk, item, place) for place, item in enumerate(items, start)]
        insert_rows(Turn, ["observer_id", "item_id", "place"], rows)
        observer.blocks_dealt += 1
        observer.save(update_fields=["blocks_dealt"])
    return True


def _form_block(study: Study) -> bool:
    """Blocks are formed as late as possible, so that images uploaded patient by patient are still mixed."""
    chosen = list(_undealt(study).order_by("rank").values_list("id", flat=True)[:BLOCK_SIZE])
    if chosen:
        Item.objects.filter(pk__in=chosen).update(block=study.blocks)
        study.blocks += 1
        study.save(update_fields=["blocks"])
    return bool(chosen)
