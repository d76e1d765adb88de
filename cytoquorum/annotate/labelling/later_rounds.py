"""What is left for a person in the rounds after the first, and from when.

Each is a panel over its own images. A person takes their rounds in order, and so their tests last.
"""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from django.db.models import Exists, Max, OuterRef, Q, QuerySet
from django.utils import timezone

from cytoquorum.annotate.labelling.crowd_dealing import told_about
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.rounds import Round, RoundItem
from cytoquorum.annotate.models.votes import Kind, Turn, Vote


class Coming(NamedTuple):
    round: Round
    not_before: datetime | None  # while the washout lasts


def rounds_of(observer: Observer) -> QuerySet[Round]:
    return Round.with_tests.filter(observers=observer)


def coming(observer: Observer) -> Coming | None:
    """The first of their rounds that has images yet to be dealt to them."""
    for round in rounds_of(observer):
        if undealt(observer, round).exists():
            return Coming(round, washout_end(observer, round))
    return None


def undealt(observer: Observer, round: Round) -> QuerySet[RoundItem]:
    """In the round's own random order. Nobody is asked to judge blind what they were told something about."""
    barred = Q(round=round.number)
    images = round.round_items.filter(item__excluded_reason="").exclude(item__file="").order_by("id")
    if round.is_blind:
        telling = Round.with_tests.filter(study=round.study_id)
        barred |= Q(round__in=[one.number for one in telling if not one.is_blind]) | Q(kind=Kind.PRACTICE)
        for told in told_about(observer):
            images = images.exclude(item__in=told.values("item"))
    own = barred & Q(observer=observer, item=OuterRef("item"))
    return images.filter(~Exists(Turn.objects.filter(own)), ~Exists(Vote.objects.standing().filter(own)))


def washout_end(observer: Observer, round: Round) -> datetime | None:
    """None once it is over. An imported vote with no time is taken to be as late as it can be: that of its import."""
    if not round.washout_days:
        return None
    votes = Vote.objects.standing().filter(observer=observer, item__in=round.round_items.values("item"))
    latest = {"cast": Max("cast_at"), "batch": Max("imported__created_at", filter=Q(cast_at=None))}
    cast, imported = votes.exclude(round=round.number).aggregate(**latest).values()
    last = max(filter(None, [cast and datetime.fromtimestamp(cast, UTC), imported]), default=None)
    end = last and last + timedelta(days=round.washout_days)
    return end if end and end > timezone.now() else None


def done(observer: Observer, round: Round) -> int:
    votes = Vote.objects.standing().filter(observer=observer, round=round.number, item__excluded_reason="")
    return votes.values("item").distinct().count()


def left(observer: Observer, round: Round) -> int:
    waiting = observer.turns.filter(round=round.number, answered=False, item__excluded_reason="")
    return waiting.count() + undealt(observer, round).count()
