"""Deleting a study. It is hidden from everyone at once, can be brought back for 30 days, and is then erased."""

import secrets
from datetime import datetime, timedelta

from django.db.models import QuerySet
from django.utils import timezone

from cytoquorum.analysis.errors import InputError
from cytoquorum.annotate.core import uploads
from cytoquorum.annotate.core.database import changing, writing
from cytoquorum.annotate.core.jobs import ACTIVE
from cytoquorum.annotate.core.log import Action, log
from cytoquorum.annotate.core.storage.base import default_storage
from cytoquorum.annotate.hosting.housekeeping import delete_rows
from cytoquorum.annotate.models.accounts import User
from cytoquorum.annotate.models.classifiers import Prediction
from cytoquorum.annotate.models.jobs import Job
from cytoquorum.annotate.models.reviews import Tile
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.models.votes import Turn
from cytoquorum.annotate.studies import design

GRACE = timedelta(days=30)


def delete_study(*, study: Study, by: User, typed: str) -> None:
    """Its short name becomes free, and whatever still looks for it by that name finds nothing."""
    _confirm(study.slug, typed)
    with changing(study):
        hidden = {"deleted_at": timezone.now(), "former_slug": study.slug, "slug": f"deleted-{secrets.token_hex(12)}"}
        Study.objects.filter(pk=study.pk).update(**hidden)
        study.jobs.filter(state__in=ACTIVE).update(state=Job.State.CANCELLED)
        log(study, by, Action.DELETED_STUDY)


def recoverable(user: User) -> QuerySet[Study]:
    return Study.with_deleted.filter(coordinators=user, deleted_at__gt=timezone.now() - GRACE).order_by("-deleted_at")


def last_chance(study: Study) -> datetime:
    assert study.deleted_at
    return study.deleted_at + GRACE


def bring_back(*, study: Study, by: User) -> Study:
    """Under its old short name, unless another study has taken that."""
    with changing(study):
        taken = Study.objects.filter(slug=study.former_slug).exists()
        slug = design.free_slug(study.former_slug) if taken else study.former_slug
        if not recoverable(by).filter(pk=study.pk).update(deleted_at=None, former_slug="", slug=slug):
            raise InputError("That study can no longer be brought back.")
        log(study, by, Action.RECOVERED_STUDY)
    return Study.objects.get(pk=study.pk)


def give_up(*, study: Study, by: User, typed: str) -> None:
    """End its 30 days now, as for images that should never have been uploaded."""
    _confirm(study.former_slug, typed)
    with writing():
        recoverable(by).filter(pk=study.pk).update(deleted_at=timezone.now() - GRACE)


def erase_expired() -> None:
    """The study's own row goes last, so that an erasure that was broken off is taken up again."""
    for study in Study.with_deleted.filter(deleted_at__lte=timezone.now() - GRACE):
        default_storage.remove_folder(study.folder)
        uploads.discard_all(study)
        turns = Turn.objects.filter(observer__study=study)
        with writing():
            turns.exclude(corrects=None).update(corrects=None)  # votes and turns point at each other
        tiles = Tile.objects.filter(review__study=study)
        predictions = Prediction.objects.filter(application__study=study)
        for large in (study.votes.all(), turns, tiles, predictions, study.items.all()):
            delete_rows(large)
        with writing():
            study.delete()


def _confirm(slug: str, typed: str) -> None:
    if typed.strip().casefold() != slug.casefold():
        raise InputError(f"Nothing was deleted. To go ahead, type the study's short name: {slug}")
