"""Dealing the items that the model is least sure of first.

Items are dealt by their random rank. Those that nobody has seen swap ranks among themselves, so that the most
doubtful get the lowest. One item in five never swaps, and stays a fair sample on which to score the models.
"""

from django.db import connection
from django.db.models import Exists, F, OuterRef, QuerySet

from cytoquorum.analysis.progress import Progress
from cytoquorum.annotate.database import in_chunks, writing
from cytoquorum.annotate.jobs import ACTIVE, task
from cytoquorum.annotate.models.crowds import Crowd
from cytoquorum.annotate.models.items import SHOWABLE, Item
from cytoquorum.annotate.models.jobs import Job, Queue
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.models.votes import Turn, Vote

ONE_IN = 5  # the random share is the items whose rank is a multiple of this
MOST_ORDERED = 20_000  # at a time, from the front of the order
SECONDS_APART = 60


def random_share(study: Study) -> set[int] | None:
    """The items that a model's scores should rest on, once a model has had a say in the order. Until then None."""
    if not Crowd.of(study).ordered_by_training:
        return None
    return set(every_nth(study, ONE_IN).values_list("id", flat=True))


def every_nth(study: Study, step: int) -> QuerySet[Item]:
    """A random sample. It is untouched by the model's order if `step` is a multiple of ONE_IN."""
    return study.items.alias(remainder=F("rank") % step).filter(remainder=0, rank__gte=0)


def keep_up(crowd: Crowd) -> None:
    """Have the items put in order, if there is a model that has not done so yet."""
    if not crowd.least_sure_first or _latest_training(crowd.study) in (None, crowd.ordered_by_training):
        return
    if not reorder.jobs(crowd.study).filter(state__in=ACTIVE).exists():
        reorder.enqueue(crowd.study, delay=SECONDS_APART if crowd.ordered_by_training else 0)


@task(Queue.MODELS, "Putting the most doubtful images first", keep=False)
def reorder(job: Job, progress: Progress) -> None:
    from cytoquorum.annotate.classifiers.applying import uncertainty

    study, training = job.study, _latest_training(job.study)
    if training is None or not Crowd.of(study).least_sure_first:
        return
    begun = Exists(Turn.objects.filter(item=OuterRef("pk"))) | Exists(Vote.objects.filter(item=OuterRef("pk")))
    # A rank below 0 was given by hand, to put the item first.
    movable = study.items.alias(remainder=F("rank") % ONE_IN).filter(SHOWABLE, ~begun, remainder__gt=0, rank__gt=0)
    ranks = dict(movable.order_by("rank").values_list("id", "rank")[:MOST_ORDERED])
    doubts = uncertainty(study, ranks, progress)
    with writing():
        Crowd.objects.filter(study=study).update(ordered_by_training=training)
    swaps = zip(sorted(ranks[item] for item in doubts), sorted(doubts, key=lambda item: -doubts[item]), strict=True)
    for chunk in in_chunks(swaps, 1000):
        with writing(), connection.cursor() as cursor:
            cursor.executemany('UPDATE annotate_item SET "rank" = %s WHERE id = %s', chunk)


def _latest_training(study: Study) -> int | None:
    return study.trainings.filter(features="default").values_list("id", flat=True).last()
