"""Who may open which grid."""

from collections.abc import Iterable

from django.db.models import QuerySet

from cytoquorum.annotate.core.database import lock, writing
from cytoquorum.annotate.core.log import Action, log
from cytoquorum.annotate.models.accounts import Link, User
from cytoquorum.annotate.models.reviews import Review, Reviewer
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.people import accounts, members


def open_to(study: Study, user: User) -> QuerySet[Review]:
    reviews = study.reviews.exclude(kind=Review.Kind.PATIENT, sample=None)
    return reviews if study.coordinators.contains(user) else reviews.filter(asked__user=user)


def reviewer_for(study: Study, user: User) -> Reviewer:
    if reviewer := study.reviewers.filter(user=user).first():
        return reviewer
    with writing():
        return Reviewer.objects.get_or_create(study=study, user=user, defaults={"name": user.name})[0]


def ask(*, study: Study, by: User, name: str, reviews: Iterable[Review]) -> None:
    """Open these reviews to the reviewer of that name. A new one gets a personal link."""
    name = members.checked_name(name)
    with writing():
        lock(f"reviewers {study.pk}")
        same = (one for one in study.reviewers.all() if one.name.casefold() == name.casefold())
        reviewer = next(same, None) or Reviewer.objects.create(study=study, name=name)
        reviewer.reviews.add(*reviews)
        if not reviewer.user_id and not accounts.live_links().filter(reviewer=reviewer).exists():
            accounts.issue_link(Link.Kind.REVIEW, by=by, study=study, reviewer=reviewer)
        log(study, by, Action.ASKED_REVIEWER, person=reviewer.name)


def dismiss(*, reviewer: Reviewer, by: User, reviews: Iterable[Review]) -> None:
    """Stop them reviewing. The answers that they gave stand."""
    with writing():
        reviewer.reviews.remove(*reviews)
        if not reviewer.reviews.exists():
            reviewer.links.all().delete()
        log(reviewer.study, by, Action.DISMISSED_REVIEWER, person=reviewer.name)


def asked_for(reviews: QuerySet[Review]) -> list[tuple[Reviewer, Link | None]]:
    """Those who were asked for any of the reviews, each with the link that they have yet to use."""
    people = Reviewer.objects.filter(reviews__in=reviews).distinct()
    return [(one, accounts.live_links().filter(reviewer=one).first()) for one in people]
