"""Reopening and closing a crowd's items after something other than a vote has changed what counts.

Whatever can do that (a plan, a cohort, an import, someone left out) raises `Study.edits`. Whenever that has risen,
dealing compares the rules of counting with those that it last saw, and has the items reviewed that the difference
can reach.
"""

from collections.abc import Collection
from typing import Any

from django.db.models import Exists, OuterRef

from cytoquorum.analysis.progress import Progress
from cytoquorum.annotate.core import jobs
from cytoquorum.annotate.core.database import in_chunks, writing
from cytoquorum.annotate.counting.observers import uncounted_observers
from cytoquorum.annotate.labelling import crowd_dealing
from cytoquorum.annotate.models.crowds import Crowd
from cytoquorum.annotate.models.items import Item
from cytoquorum.annotate.models.jobs import Job, Queue
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.models.votes import Vote

SMALL_STUDY = 3000  # items; dealing itself can go through that many
READ_AT_ONCE, WRITTEN_AT_ONCE = 5000, 1000


def is_due(crowd: Crowd) -> bool:
    return crowd.reviewed_edits != _edits(crowd.study) or review.jobs(crowd.study).exists()


def keep_up(study: Study) -> int:
    """Review a small study at once, and a large one in the background. Returns `Study.edits`.

    Call it with the study locked before closing any item, so that items are only ever closed under recorded rules.
    """
    for stopped in review.jobs(study).exclude(state__in=jobs.ACTIVE):
        jobs.retry(job=stopped)
    crowd, edits = Crowd.of(study), _edits(study)
    if crowd.reviewed_edits == edits:
        return edits
    before, now = crowd.reviewed_rules, _rules(Study.objects.get(pk=study.pk))
    if not study.items.all()[SMALL_STUDY:].exists():
        study.items.exclude(deal_after=crowd_dealing.OPEN).update(deal_after=crowd_dealing.OPEN)
    elif before.get("plan") != now["plan"]:
        review.enqueue(study)
    elif before != now:
        changed = {name: sorted(set(before[name]) ^ set(now[name])) for name in ("uncounted", "known")}
        review.enqueue(study, part={"observers": changed["uncounted"], "items": changed["known"]})
    Crowd.objects.update_or_create(study=study, defaults={"reviewed_edits": edits, "reviewed_rules": now})
    return edits


def _edits(study: Study) -> int:
    return Study.objects.values_list("edits", flat=True).get(pk=study.pk)


def _rules(study: Study) -> dict[str, Any]:
    """All that `votes_wanted` goes by, other than the votes. A change of the plan can reach any item."""
    imports = study.imports.complete().order_by("id").values_list("id", "planned_votes")
    # One of these goes when it is merged into another observer.
    imported_names = study.observers.filter(Exists(Vote.objects.filter(observer=OuterRef("pk"))), user=None)
    return {
        "plan": {
            "settings": [study.mode, study.rule, study.planned_votes, study.alpha, study.state == Study.State.CLOSED],
            "labels": study.labels.count(),
            "imports": [list(row) for row in imports],
            "imported_names": list(imported_names.values_list("id", flat=True)),
        },
        "uncounted": list(uncounted_observers(study).values_list("id", flat=True)),
        "known": list(study.known_items.values_list("item", flat=True)),
    }


@jobs.task("dealing.reopen", Queue.FILES, "Finding the images that still need votes", keep=False)
def review(job: Job, progress: Progress, *, part: dict[str, list[int]] | None = None) -> None:
    study = job.study
    ids = sorted(_reached_by(study, **part) if part else study.items.values_list("id", flat=True))
    for start in range(0, len(ids), READ_AT_ONCE):
        progress("Counting their votes", start, len(ids))
        _review_items(study, ids[start : start + READ_AT_ONCE])


def _reached_by(study: Study, observers: Collection[int], items: Collection[int]) -> set[int]:
    voted_on = Vote.objects.filter(observer__in=observers).values_list("item", flat=True)
    held = study.items.filter(deal_after__gt=crowd_dealing.OPEN).values_list("id", flat=True)  # perhaps by one of them
    return {*voted_on, *held, *items}


def _review_items(study: Study, ids: list[int]) -> None:
    with writing():
        edits = keep_up(crowd_dealing.lock(study))
    last_vote = study.votes.order_by("-id").values_list("id", flat=True).first() or 0
    # An excluded item is left open, so that putting it back takes no review.
    finished = {item for item, votes in crowd_dealing.votes_wanted(study, ids).items() if not votes}
    stored = Item.objects.filter(pk__in=ids).values_list("id", "deal_after")
    wrong = [
        item for item, state in stored if state != (crowd_dealing.CLOSED if item in finished else crowd_dealing.OPEN)
    ]
    for chunk in in_chunks(wrong, WRITTEN_AT_ONCE):
        with writing():
            crowd_dealing.lock(study)
            # A correction, or a change of the rules, that came in since the count may have reopened an item.
            voted_since = set(study.votes.filter(pk__gt=last_vote).values_list("item", flat=True))
            closing = finished.intersection(chunk) - voted_since if _edits(study) == edits else set()
            Item.objects.filter(pk__in=closing).update(deal_after=crowd_dealing.CLOSED)
            Item.objects.filter(pk__in=set(chunk) - closing).update(deal_after=crowd_dealing.OPEN)
