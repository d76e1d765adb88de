"""What observers are told about their own work. How it compares with others' is kept back until the study closes."""

import statistics
from typing import Any

from django.db.models import Count, Max, Min, Q, Sum

from cytoquorum.analysis.crowds.trust import ENOUGH
from cytoquorum.annotate.counting.observers import left_out_observers
from cytoquorum.annotate.labelling import later_rounds
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.rounds import FIRST_ROUND
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.models.votes import Kind
from cytoquorum.annotate.results import snapshots

FEWEST_PEERS = 3  # with fewer, "the others" would give away what one person answered
BANDS = 20  # of the chart of everyone's agreement


def of_everyone(study: Study) -> dict[str, int]:
    return study.observers.aggregate(answers=Sum("answered", default=0), people=Count("id", filter=Q(answered__gt=0)))


def of_observer(observer: Observer) -> dict[str, Any]:
    """Hidden tests and repeats are in every figure, so that none gives them away.

    Their labels are held back while they have a later round to finish, in which their earlier answers are hidden.
    """
    hidden = observer.study.state != Study.State.CLOSED and any(
        later_rounds.left(observer, round) for round in later_rounds.rounds_of(observer)
    )
    votes = observer.votes.filter(imported=None, correction=None, question=observer.study.lead_question)
    votes = votes.exclude(kind=Kind.PRACTICE)
    given = dict(votes.filter(round=FIRST_ROUND).order_by().values_list("label").annotate(Count("id")))
    total = sum(given.values())
    times = votes.aggregate(first=Min("cast_at"), last=Max("cast_at"))
    labels = observer.study.labels if total and not hidden else []
    return {
        "labels": [(label, given.get(label.pk, 0), total) for label in labels],
        "days": int((times["last"] - times["first"]) // 86400) + 1 if times["first"] else 0,
        "ahead": observer.study.observers.filter(answered__gt=observer.answered).count(),
    }


def comparison(observer: Observer) -> dict[str, Any]:
    """How they compare with the others in a closed study. `waiting` is set while that is being worked out."""
    if observer.study.question.is_number:
        return {}
    watched = snapshots.watch(observer.study, "crowd")
    if watched.stale or watched.snapshot is None:
        return {"waiting": True}
    rows = watched.snapshot.content["observers"]
    left_out = set(left_out_observers(observer.study).values_list("id", flat=True))
    own = next((row for row in rows if row["id"] == observer.pk), None)
    others = [row for row in rows if row is not own and row["id"] not in left_out]
    if own is None or len(others) < FEWEST_PEERS:
        return {}
    everyones = [sum(counts) for counts in zip(*(row["label_counts"] for row in others), strict=True)]
    labels = zip(observer.study.labels.all(), own["label_counts"], everyones, strict=True)
    found: dict[str, Any] = {
        "own": own,
        "labels": [(label, 100 * mine / own["answers"], 100 * all_ / sum(everyones)) for label, mine, all_ in labels],
        "usual_seconds": watched.snapshot.content["usual_seconds"],
    }
    shares = [row["known"][0] / row["known"][1] for row in others if row["known"][1] >= ENOUGH]
    if own["known"][1] >= ENOUGH and len(shares) >= FEWEST_PEERS:
        found |= {"usual": 100 * statistics.median(shares), "bands": _bands(own["known"][0] / own["known"][1], shares)}
    return found


def _bands(own: float, others: list[float]) -> list[dict[str, Any]]:
    own_band, *bands = (min(int(share * BANDS), BANDS - 1) for share in (own, *others))
    people = [bands.count(band) + (band == own_band) for band in range(BANDS)]
    return [
        {"start": 100 * band // BANDS, "people": number, "height": 100 * number // max(people), "own": band == own_band}
        for band, number in enumerate(people)
    ]
