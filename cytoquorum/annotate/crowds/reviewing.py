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
READ_AT_ONCE, WRITTEN_AT_ONCE = 5000, 400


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
    ids = list(study.items.filter(held_back=False).order_by("id").values_list("id", flat=True))
    for start in range(0, len(ids), READ_AT_ONCE):
        progress("Counting their votes", start, len(ids))
        part = ids[start : start + READ_AT_ONCE]
        wanted = hands.votes_wanted(study, part)
        stored = Item.objects.filter(pk__in=wanted).values_list("id", "deal_after")
        doubtful = [item for item, state in stored if state != (hands.OPEN if wanted[item] else hands.CLOSED)]
        for chunk in in_chunks(doubtful, WRITTEN_AT_ONCE):
            with writing():
                hands.lock(study)
                Item.objects.filter(pk__in=[item for item in chunk if wanted[item]]).update(deal_after=hands.OPEN)
                # Counted again under the lock, since a correction may have come in.
                hands.close_finished(study, [item for item in chunk if not wanted[item]])
    with writing():
        _note(study, events)


def _note(study: Study, events: int) -> None:
    Crowd.objects.update_or_create(study=study, defaults={"reviewed_events": events})
