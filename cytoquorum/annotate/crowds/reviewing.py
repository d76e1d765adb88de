"""Reopening and closing a crowd's items after something other than a vote has changed what counts.

Whatever can do that (a plan, a cohort, an import, someone left out) writes a line in the study's log. So dealing
needs no word from any of them: it has the items reviewed whenever the log has grown.
"""

from cytoquorum.analysis.progress import Progress
from cytoquorum.annotate.crowds import hands
from cytoquorum.annotate.database import in_chunks, writing
from cytoquorum.annotate.jobs import ACTIVE, task
from cytoquorum.annotate.models.crowds import Crowd
from cytoquorum.annotate.models.items import Item
from cytoquorum.annotate.models.jobs import Job, Queue
from cytoquorum.annotate.models.studies import Study

SMALL_STUDY = 3000  # items; dealing itself can go through that many
READ_AT_ONCE, WRITTEN_AT_ONCE = 5000, 1000


def is_due(crowd: Crowd) -> bool:
    return crowd.reviewed_events != crowd.study.events.count()


def keep_up(crowd: Crowd) -> None:
    """Review a small study at once, and a large one in the background."""
    study = crowd.study
    if not is_due(crowd):
        return
    if not study.items.all()[SMALL_STUDY:].exists():
        with writing():
            _note(hands.lock(study), study.events.count())
            study.items.exclude(deal_after=hands.OPEN).update(deal_after=hands.OPEN)
    elif not review.jobs(study).filter(state__in=ACTIVE).exists():
        review.enqueue(study)


@task(Queue.FILES, "Finding the images that still need votes", keep=False)
def review(job: Job, progress: Progress) -> None:
    study = job.study
    events = study.events.count()
    ids = list(study.items.order_by("id").values_list("id", flat=True))
    for start in range(0, len(ids), READ_AT_ONCE):
        progress("Counting their votes", start, len(ids))
        _review_part(study, ids[start : start + READ_AT_ONCE])
    with writing():
        _note(study, events)


def _review_part(study: Study, ids: list[int]) -> None:
    last_vote = study.votes.order_by("-id").values_list("id", flat=True).first() or 0
    wanted = hands.votes_wanted(study, ids)
    stored = Item.objects.filter(pk__in=wanted).values_list("id", "deal_after")
    wrong = [item for item, state in stored if state != (hands.OPEN if wanted[item] else hands.CLOSED)]
    for chunk in in_chunks(wrong, WRITTEN_AT_ONCE):
        with writing():
            hands.lock(study)
            # A correction that came in since the count may have reopened its item.
            voted_since = set(study.votes.filter(pk__gt=last_vote).values_list("item", flat=True))
            finished = {item for item in chunk if not wanted[item]} - voted_since
            Item.objects.filter(pk__in=finished).update(deal_after=hands.CLOSED)
            Item.objects.filter(pk__in=set(chunk) - finished).update(deal_after=hands.OPEN)


def _note(study: Study, events: int) -> None:
    Crowd.objects.update_or_create(study=study, defaults={"reviewed_events": events})
