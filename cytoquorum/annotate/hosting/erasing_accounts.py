"""Deleting an account. Its votes stay, under a pseudonym, and its name goes from all that the site has stored."""

import re
import secrets
from collections.abc import Callable
from typing import Any

from axes.utils import reset as forget_failed_sign_ins
from django.db.models import Q, QuerySet

from cytoquorum.analysis.errors import InputError
from cytoquorum.annotate.core import charts
from cytoquorum.annotate.core.database import changing, writing
from cytoquorum.annotate.core.log import Action
from cytoquorum.annotate.core.storage.base import default_storage
from cytoquorum.annotate.models.accounts import Link, User
from cytoquorum.annotate.models.classifiers import Retraining
from cytoquorum.annotate.models.jobs import Job
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.reviews import Review
from cytoquorum.annotate.models.studies import Event, Study
from cytoquorum.annotate.results import snapshots

Disguise = Callable[[str], str]
# All that ties an account to a study. The last three also find a coordinator who has left, and is still in its log.
TIES = (
    *("coordinators", "seen_results", "observers__user", "observers__removed_user", "adjudicators__user"),
    *("painters__user", "reviewers__user", "links__used_by", "links__issued_by", "jobs__by"),
)


def obstacle(user: User) -> str:
    """Why the account can't be deleted yet, if it can't."""
    if user.is_owner:
        return "This account set the site up, and coordinates the studies made on the command line. It has to stay."
    for study in user.coordinated_studies.all():
        if not study.coordinators.exclude(pk=user.pk).exists():
            return f"You are the only coordinator of “{study.title}”. Add another one, or delete the study, first."
    return ""


def delete_account(*, user: User) -> None:
    if reason := obstacle(user):
        raise InputError(reason)
    theirs = {study for tie in TIES for study in Study.with_deleted.filter(**{tie: user}).distinct()}
    theirs |= set(Study.with_deleted.filter(pk__in=_removals(user).values("study")))
    # The account goes last, so that whoever is interrupted here can sign in and finish.
    for study in theirs:
        _leave(study, user)
    with writing():
        forget_failed_sign_ins(username=user.username)
        # Their invitations stay. A password link is only as good as the rights of whoever made it.
        Link.objects.filter(kind=Link.Kind.RESET, issued_by=user).delete()
        User.objects.filter(pk=user.pk).delete()


def _leave(study: Study, user: User) -> None:
    pseudonym = f"Former member {secrets.token_hex(3)}"  # another in each study, so that they can't be linked
    names, others = _names(study, user)
    disguise = _disguise(names, others, pseudonym)
    with changing(study):
        for seat in _seats(study, user):
            seat.links.all().delete()
            seat.turns.filter(answered=False).delete()
            seat.name, seat.blocks_dealt, seat.left_out_reason = pseudonym, 0, disguise(seat.left_out_reason)
            seat.save(update_fields=["name", "blocks_dealt", "left_out_reason"])
        dismissed = Q(user=None, reviewer=None, name__in=names)
        study.adjudicators.filter(Q(user=user) | Q(reviewer__user=user) | dismissed).update(name=pseudonym)
        Review.asked.through.objects.filter(reviewer__study=study, reviewer__user=user).delete()
        study.reviewers.filter(user=user).update(name=pseudonym)
        study.painters.filter(user=user).update(name=pseudonym)
        _disguise_log(study, names, pseudonym, disguise)
        study.events.create(by=pseudonym, action=Action.DELETED_ACCOUNT.name)
        for batch in study.imports.all():
            batch.report["lines"] = [disguise(line) for line in batch.report.get("lines", [])]
            batch.report["observers"] = {disguise(name): pk for name, pk in batch.report.get("observers", {}).items()}
            batch.save(update_fields=["report"])
        for training in study.trainings.filter(summary__isnull=False):
            for scores in (training.summary or {}).get("observers", []):
                scores["name"] = disguise(scores["name"])
            training.save(update_fields=["summary"])
    _forget_results(study, disguise)


def _seats(study: Study, user: User) -> QuerySet[Observer]:
    return study.observers.filter(Q(user=user) | Q(removed_user=user))


def _removals(user: User) -> QuerySet[Event]:
    return Event.objects.filter(action=Action.REMOVED_OBSERVER.name, values__account=user.pk)


def _names(study: Study, user: User) -> tuple[set[str], set[str]]:
    """The names that they have had in the study, before a renaming or a merge too, and everyone else's."""
    others = {
        *study.observers.exclude(pk__in=_seats(study, user)).values_list("name", flat=True),
        *study.coordinators.exclude(pk=user.pk).values_list("name", flat=True),
    }
    own = {*({user.name} - others), *_seats(study, user).values_list("name", flat=True)}
    own |= set(study.reviewers.filter(user=user).values_list("name", flat=True)) - others
    own |= {event.values["person"] for event in _removals(user).filter(study=study)} - others
    for event in study.events.filter(action__in=[Action.RENAMED.name, Action.MERGED.name]):  # the newest first
        if event.values["other_person"] in own:
            own |= {event.values["person"]} - others
    return own, others


def _disguise_log(study: Study, names: set[str], pseudonym: str, disguise: Disguise) -> None:
    for event in study.events.all():
        values = event.values | {key: pseudonym for key in ("person", "other_person") if event.values.get(key) in names}
        if "person" in values and "reason" in values:
            values["reason"] = disguise(values["reason"])
        by = pseudonym if event.by in names else event.by
        if (by, values) != (event.by, event.values):
            Event.objects.filter(pk=event.pk).update(by=by, values=values)


def _disguise(own: set[str], others: set[str], pseudonym: str) -> Disguise:
    """Replaces their names in a text. Other people's are matched too, so that "Ann Lee" stays when "Ann" leaves."""
    if not own:
        return lambda text: text
    names = sorted(own | {other for other in others if any(name in other for name in own)}, key=len, reverse=True)
    pattern = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, names))})(?!\w)")
    return lambda text: pattern.sub(lambda found: pseudonym if found[0] in own else found[0], text)


def _forget_results(study: Study, disguise: Disguise) -> None:
    """Remove what was drawn or written with the name in it. All of it can be made again; a release can't, and stays."""
    snapshots.forget(study=study)
    for retraining in Retraining.objects.filter(study=study):
        with writing():
            Retraining.objects.filter(pk=retraining.pk).update(charts={})
        charts.discard(study, retraining.charts.get("drawn", []))
    for job in study.jobs.filter(state=Job.State.DONE, export=None):
        if _mentions(job.result, disguise):
            with writing():
                job.delete()
            charts.discard(study, job.result.get("charts", []) if isinstance(job.result, dict) else [])
    for export in study.exports.filter(number=None):
        if not export.options.get("public"):
            with writing():
                export.delete()
            default_storage.delete(export.file)


def _mentions(value: Any, disguise: Disguise) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return any(_mentions(entry, disguise) for entry in value)
    return isinstance(value, str) and disguise(value) != value
