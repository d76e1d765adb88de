"""Crowd mode: which items an observer is dealt next.

Items are dealt from the lowest rank up, so they are finished steadily. A dealt turn holds one of the votes that its
item is sure to need, for as long as its observer is at work.

`Item.deal_after` only says where to look. Every item is counted afresh before it is dealt, so to mark one as open is
always safe, and that is all that a vote has to do.
"""

import time
from collections import defaultdict
from collections.abc import Collection

from django.db.models import Exists, OuterRef, Q, QuerySet

from cytoquorum.annotate.core.database import writing
from cytoquorum.annotate.counting.count import count_study
from cytoquorum.annotate.counting.observers import uncounted_observers
from cytoquorum.annotate.models.crowds import Adjudicator, Case
from cytoquorum.annotate.models.items import SHOWABLE, Item
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.reviews import Tile
from cytoquorum.annotate.models.rounds import FIRST_ROUND
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.models.votes import Kind, Turn, Vote

HAND = 32
HOLD_SECONDS = 600  # with no answer for this long, an observer has walked away
FRONT = 1000  # open items that are searched before an observer's own place in the order
OPEN, CLOSED = 0, None  # values of `Item.deal_after`


def lock(study: Study) -> Study:
    """The study as it now is. Like `changing`, this holds up its other writes, but it marks no result as stale."""
    return Study.objects.select_for_update(no_key=True).get(pk=study.pk)


def seen_by(observer: Observer, item: str = "pk") -> Q:
    """For a query whose column `item` names an item: whether the observer has had it or has it coming, in any round."""
    seen = Turn.objects.filter(observer=observer), Vote.objects.filter(observer=observer), *told_about(observer)
    return Q(*(Exists(rows.filter(item=OuterRef(item))) for rows in seen), _connector=Q.OR)


def told_about(observer: Observer) -> tuple[QuerySet[Case], QuerySet[Tile]]:
    """The items on which they can't vote blind: seen as disputed, by an adjudicator, or with a suggested label."""
    # An adjudicator who was dismissed has no account any more, and is known by name.
    theirs = Q(user=observer.user_id or 0) | Q(user=None, name=observer.name)
    cases = Case.objects.filter(adjudicator__in=Adjudicator.objects.filter(theirs, study=observer.study_id))
    return cases, Tile.objects.filter(page__seen_by__user__seats=observer, item__isnull=False)


def choose(observer: Observer, candidates: int) -> tuple[list[int], bool]:
    """A hand from the next few open items, which may all turn out to want nothing, and whether those were the last.

    Call it with the study locked, and deal the hand in the same transaction.
    """
    study, now = observer.study, time.time()
    # A hold that would last longer than any can dates from before the clock was set back.
    study.items.filter(deal_after__gt=OPEN).exclude(deal_after__range=(now, now + HOLD_SECONDS)).update(deal_after=OPEN)
    ranks = _unseen(observer, candidates)
    # Nobody else may come by to close the items that this observer has just finished.
    latest = observer.votes.order_by("-id").values_list("item", "item__deal_after")[: 2 * HAND]
    wanted = _close_finished(study, [*ranks, *(item for item, state in latest if state == OPEN)])
    uncounted = set(uncounted_observers(study).values_list("id", flat=True))
    holds = _holds([item for item in ranks if wanted.get(item)], uncounted, now)
    holding = observer.pk not in uncounted
    hand: list[int] = []
    taken = defaultdict(list)
    for item in filter(wanted.get, ranks):
        if len(hand) < HAND and (not holding or len(holds[item]) < wanted[item]):
            hand.append(item)
            observer.rank_reached = ranks[item]
            holds[item] += [now] * holding
        if len(holds[item]) >= wanted[item]:
            taken[min(holds[item]) + HOLD_SECONDS].append(item)
    for lapse, items in taken.items():
        Item.objects.filter(pk__in=items).update(deal_after=lapse)
    return hand, len(ranks) < candidates


def votes_wanted(study: Study, items: Collection[int]) -> dict[int, int]:
    """Excluded items are missing from it. One with a known answer takes no votes."""
    count = count_study(study, round=FIRST_ROUND, item_ids=items)
    known = dict.fromkeys(Item.objects.filter(pk__in=items, known__isnull=False).values_list("id", flat=True), 0)
    return dict(zip(count.item_ids.tolist(), count.votes_wanted.tolist(), strict=True)) | known


def _close_finished(study: Study, items: Collection[int]) -> dict[int, int]:
    """Close those of the items that want no vote, and return `votes_wanted`."""
    wanted = votes_wanted(study, items) if items else {}
    finished = [item for item, votes in wanted.items() if not votes]
    Item.objects.filter(pk__in=finished).exclude(deal_after=CLOSED).update(deal_after=CLOSED)
    return wanted


def may_get_more(observer: Observer) -> bool:
    """Whether an item that they have not had is still undecided, though others hold it for now."""
    items = observer.study.items.filter(SHOWABLE, ~seen_by(observer))
    return items.filter(deal_after__gt=OPEN).exists() or items.filter(deal_after=OPEN).exists()


def is_stale(observer: Observer) -> bool:
    """Whether their queue dates from panel mode, or from before a break in which its items went to others."""
    took_a_break = observer.active_at > 0 and abs(time.time() - observer.active_at) > HOLD_SECONDS
    return observer.blocks_dealt > 0 or took_a_break


def give_back(*, observer: Observer, keep: Collection[str]) -> None:
    """Empty a stale queue, but for the turns with the tokens in `keep`, which their page may be showing."""
    with writing():
        turns = observer.turns.filter(round=FIRST_ROUND, answered=False, corrects=None)
        turns = turns.exclude(kind=Kind.PRACTICE).exclude(token__in=keep)
        Item.objects.filter(pk__in=turns.values("item")).update(deal_after=OPEN)
        turns.delete()
        observer.blocks_dealt, observer.active_at = 0, time.time()
        observer.save(update_fields=["blocks_dealt", "active_at"])


def _unseen(observer: Observer, most: int) -> dict[int, int]:
    """The first open items that are new to the observer, with their ranks.

    Someone who is far ahead of the others has seen all the first ones. They carry on from their own place, so that
    their hands don't grow slower and slower.
    """
    items = observer.study.items.filter(SHOWABLE, deal_after=OPEN).order_by("rank")

    def first(among: QuerySet[Item]) -> dict[int, int]:
        return dict(among.filter(~seen_by(observer)).values_list("id", "rank")[:most])

    end_of_front = items.values_list("rank", flat=True)[FRONT : FRONT + 1]
    if not end_of_front:
        return first(items)
    found = first(items.filter(rank__lt=end_of_front[0]))
    if len(found) < most:
        found |= first(items.filter(rank__gte=max(end_of_front[0], observer.rank_reached)))
    return found if len(found) >= most else first(items)


def _holds(items: Collection[int], uncounted: set[int], now: float) -> defaultdict[int, list[float]]:
    """For each item, when each of those who are about to cast a vote that counts was last at work."""
    turns = Turn.objects.filter(item__in=items, round=FIRST_ROUND, answered=False, kind=Kind.REGULAR, corrects=None)
    holds = defaultdict(list)
    for item, observer, active_at in turns.values_list("item", "observer", "observer__active_at"):
        if abs(now - active_at) < HOLD_SECONDS and observer not in uncounted:
            holds[item].append(active_at)
    return holds
