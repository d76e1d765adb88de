"""How far each person has got in a round."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from django.db.models import Count

from cytoquorum.annotate.labelling import crowd_dealing, later_rounds, pace
from cytoquorum.annotate.models.items import SHOWABLE
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.rounds import FIRST_ROUND, Round
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.models.votes import Vote


@dataclass(frozen=True)
class Standing:
    observer: Observer
    done: int
    total: int | None  # in a crowd's first round, nobody has a share of their own
    has_earlier_work: bool = False  # in another round, which comes first
    not_before: datetime | None = None  # the end of their washout


def images_in(round: Round) -> int:
    if round.number == FIRST_ROUND:
        return round.study.items.filter(excluded_reason="").count()
    return round.round_items.filter(item__excluded_reason="").count()


class Standings:
    """For one page. What someone has left takes a look at every image, so its rounds and tests share the answers."""

    def __init__(self) -> None:
        self._images, self._done = cache(images_in), cache(_done_by_each)
        self._unfinished, self._is_in_the_first_round = cache(later_rounds.left), cache(_is_in_the_first_round)

    def of(self, round: Round, people: Sequence[Observer]) -> list[Standing]:
        if round.number == FIRST_ROUND:
            first = {work.observer: work for work in pace.workloads(round.study)}
            return [Standing(one, first[one].done, first[one].total) for one in people]
        return [self._standing(one, round) for one in people]

    def _left(self, observer: Observer, round: Round) -> int:
        return 0 if self._done(round)[observer.pk] == self._images(round) else self._unfinished(observer, round)

    def _standing(self, observer: Observer, round: Round) -> Standing:
        done, left = self._done(round)[observer.pk], self._left(observer, round)
        if done or not left:
            return Standing(observer, done, done + left)
        earlier = later_rounds.rounds_of(observer).filter(number__lt=round.number)
        if any(self._left(observer, one) for one in earlier) or self._is_in_the_first_round(observer):
            return Standing(observer, done, left, has_earlier_work=True)
        return Standing(observer, done, left, not_before=later_rounds.washout_end(observer, round))


def _done_by_each(round: Round) -> Counter[int]:
    """By the observer's id."""
    images = round.round_items.filter(item__excluded_reason="").values("item")
    votes = Vote.objects.standing().filter(item__in=images, round=round.number)
    return Counter(dict(votes.values_list("observer").annotate(Count("item", distinct=True))))


def _is_in_the_first_round(observer: Observer) -> bool:
    if not observer.in_first_round:
        return False
    study = observer.study
    if observer.turns.filter(round=FIRST_ROUND, answered=False, item__excluded_reason="").exists():
        return True
    if study.mode != Study.Mode.PANEL:
        return crowd_dealing.may_get_more(observer)
    return study.items.filter(SHOWABLE, ~crowd_dealing.seen_by(observer)).exists()
