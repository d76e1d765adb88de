"""How much each observer has done, and how long the rest will take."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Count, Sum

from cytoquorum.annotate.labelling import practice
from cytoquorum.annotate.models.items import SHOWABLE
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.rounds import FIRST_ROUND
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.models.votes import Vote

LONGEST_LOOK = 60.0  # seconds; any longer was a break, and would spoil the estimate of the time left
USUAL_LOOK = 4.0  # seconds, until the study has a pace of its own
FEWEST_TIMED = 10  # answers, before they give a pace


class LaterRound(NamedTuple):
    name: str
    done: int
    total: int


@dataclass(frozen=True)
class Workload:
    observer: Observer
    done: int  # in the first round
    total: int | None  # in a crowd, nobody has a share of their own
    pace: float  # seconds for an image
    later: Sequence[LaterRound]

    @property
    def done_in_all(self) -> int:
        return self.done + sum(one.done for one in self.later)

    @property
    def seconds_left(self) -> float:
        first = 0 if self.total is None else self.total - self.done
        return (first + sum(one.total - one.done for one in self.later)) * self.pace


def workloads(study: Study) -> list[Workload]:
    """How much each observer has done, and how long the rest will take at their own pace."""
    observers = list(study.observers.select_related("user"))
    items = study.items.filter(SHOWABLE).count() if study.mode == Study.Mode.PANEL else None
    practised = practice.items_of(study).count()
    usual, later = usual_pace(study), _later_rounds(study)

    def workload(observer: Observer) -> Workload:
        pace = observer.seconds / observer.timed if observer.timed >= FEWEST_TIMED else usual
        own = later.get(observer.pk, [])
        if items is None:
            return Workload(observer, observer.answered - sum(one.done for one in own), None, pace, own)
        done = observer.answered - observer.checks
        if not observer.in_first_round:
            return Workload(observer, done, done, pace, own)
        return Workload(observer, done, max(items - practised * bool(observer.practice), done), pace, own)

    return [workload(observer) for observer in observers]


def _later_rounds(study: Study) -> dict[int, list[LaterRound]]:
    """By the observer's id."""
    found = defaultdict(list)
    for round in study.rounds.exclude(number=FIRST_ROUND):
        people = round.observers.values_list("id", flat=True)
        images = study.items.filter(SHOWABLE, round_items__round=round).count()
        votes = Vote.objects.standing().filter(observer__in=people, round=round.number)
        done = dict(votes.values_list("observer").annotate(Count("item", distinct=True)))
        for pk in people:
            found[pk].append(LaterRound(round.name, done.get(pk, 0), max(images, done.get(pk, 0))))
    return found


def usual_pace(study: Study) -> float:
    """Seconds for an image."""
    totals = study.observers.aggregate(timed=Sum("timed", default=0), seconds=Sum("seconds", default=0))
    return totals["seconds"] / totals["timed"] if totals["timed"] >= FEWEST_TIMED else USUAL_LOOK
