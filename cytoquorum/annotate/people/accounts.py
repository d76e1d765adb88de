"""Links that make accounts, members and new passwords, with no mail server."""

from datetime import timedelta
from typing import Any

from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils import timezone

from cytoquorum.analysis.errors import InputError
from cytoquorum.annotate.core.database import changing, writing
from cytoquorum.annotate.core.log import Action, log
from cytoquorum.annotate.models.accounts import Link, User
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.people import members

LIFETIMES = {
    Link.Kind.SET_UP: timedelta(days=7),
    Link.Kind.INVITE: timedelta(days=30),
    Link.Kind.REVIEW: timedelta(days=30),
    Link.Kind.COORDINATE: timedelta(days=7),
    Link.Kind.RESET: timedelta(days=2),
    Link.Kind.DEMO: timedelta(days=7),
}
SPENT = "This link has been used, withdrawn or has expired. Ask for a new one."


def attempted_username(request: HttpRequest, credentials: dict[str, Any] | None) -> str:
    """Whom a sign-in attempt counts against: changing the letter case must not buy more guesses."""
    return User.normalize_username((credentials or request.POST).get("username") or "")[:150]


def live_links() -> QuerySet[Link]:
    in_time = Q(expires_at=None) | Q(expires_at__gt=timezone.now())
    return Link.objects.filter(in_time, used_by=None, study__deleted_at=None)


def is_theirs_already(link: Link, user: User) -> bool:
    """Whether they have what the link offers. People keep their link as the way to the study."""
    if link.study is None or link.study.deleted_at or link.user or link.reviewer:
        return link.used_by == user
    if link.kind == Link.Kind.COORDINATE:
        return link.used_by == user and link.study.coordinators.contains(user)
    seat = link.study.observers.filter(user=user).first()
    return seat is not None and link.observer in (None, seat)


def issue_link(kind: Link.Kind, *, by: User | None = None, **target: Any) -> Link:
    expires_at = timezone.now() + LIFETIMES[kind] if kind in LIFETIMES else None
    with writing():
        return Link.objects.create(kind=kind, issued_by=by, expires_at=expires_at, **target)


def set_up_link() -> Link | None:
    """The link that creates the first coordinator, as long as the site has none."""
    if User.objects.filter(is_owner=True).exists():
        return None
    return live_links().filter(kind=Link.Kind.SET_UP).first() or issue_link(Link.Kind.SET_UP)


def invite(*, study: Study, by: User | None, name: str, cohort: str = "", take_over: bool = True) -> Link:
    """The personal link for the observer of that name, who is added if they are new.

    Whoever uses the link takes the seat, with its votes. That is how an imported name gets an account, and how
    someone who is locked out of their account carries on. Without `take_over`, a seat that has an account is refused.
    """
    name = members.checked_name(name)
    with writing():
        observer = members.find_observer(study, name) or Observer.objects.create(study=study, name=name, cohort=cohort)
        if observer.user_id and not take_over:
            raise InputError(
                f"{observer.name} takes part already. Give a second person another name. If they are locked out, "
                + ("use “Personal link” beside their name." if by else "add --again.")
            )
        link = live_links().filter(kind=Link.Kind.INVITE, observer=observer).first()
        if link is None:
            link = issue_link(Link.Kind.INVITE, by=by, study=study, observer=observer)
            log(study, by, Action.INVITED, person=observer.name)
    return link


def open_link(*, study: Study, by: User, kind: Link.Kind, cohort: str = "") -> Link:
    """A link on which observers join, or a single-use one for another coordinator."""
    with writing():
        if kind == Link.Kind.JOIN and (same := live_links().filter(kind=kind, study=study, cohort=cohort).first()):
            return same
        log(study, by, Action.OPENED_JOIN_LINK if kind == Link.Kind.JOIN else Action.INVITED_COORDINATOR)
        return issue_link(kind, by=by, study=study, cohort=cohort)


def withdraw_link(*, link: Link, by: User) -> None:
    assert link.study
    with writing():
        link.delete()
        log(link.study, by, Action.WITHDREW_LINK, kind=link.kind)


def may_reset(coordinator: User, user: User) -> bool:
    """Whoever sets a password can use the account, so it must open nothing that the coordinator can't open already."""
    theirs = Study.with_deleted.filter(Q(coordinators=user) | Q(observers__user=user) | Q(reviewers__user=user))
    return not user.is_owner and not theirs.exclude(coordinators=coordinator).exists()


def reset_link(*, user: User, by: User | None, study: Study | None = None) -> Link:
    if by and not may_reset(by, user):
        raise InputError(
            f"The account of {user.name} is used beyond your studies, so you can't reset its password. Whoever runs "
            f"this site can, with “cytoquorum reset-password {user.username}”. Or send an observer a new personal "
            "link: with it they carry on in this study under a new account."
        )
    with writing():
        Link.objects.filter(kind=Link.Kind.RESET, user=user).delete()
        if study:
            log(study, by, Action.MADE_PASSWORD_LINK, person=user.name)
        return issue_link(Link.Kind.RESET, by=by, study=study, user=user)


def reset_password(*, link: Link, user: User) -> None:
    """Store `user` with the password that they chose. Their sessions elsewhere end."""
    with writing():
        _spend(link, user)
        if link.issued_by and not may_reset(link.issued_by, user):  # they may have joined a study since
            raise InputError(SPENT)
        user.save(update_fields=["password"])


def accept_link(*, link: Link, user: User) -> None:
    """Give `user`, who may not be stored yet, what the link offers."""
    with changing(link.study) if link.study else writing():
        user.is_owner |= link.kind == Link.Kind.SET_UP
        user.may_create_studies |= link.kind in (Link.Kind.SET_UP, Link.Kind.COORDINATE)
        store_user(user)
        _spend(link, user)
        if link.study is None:
            user.coordinated_studies.add(*Study.objects.filter(coordinators=None))
        elif link.kind == Link.Kind.COORDINATE:
            link.study.coordinators.add(user)
            log(link.study, user, Action.BECAME_COORDINATOR)
        elif link.reviewer:
            members.become_reviewer(reviewer=link.reviewer, user=user)
        elif link.observer:
            members.give_seat(observer=link.observer, user=user)
        else:
            members.join(study=link.study, user=user, cohort=link.cohort)


def store_user(user: User) -> None:
    if user.pk is None and User.objects.filter(username=user.username).exists():
        raise InputError("That user name is taken. Choose another.")
    user.save()


def _spend(link: Link, user: User) -> None:
    row = live_links().filter(pk=link.pk)
    # Of two requests that race for a single-use link, only one finds it unused.
    if not (row.exists() if link.kind == Link.Kind.JOIN else row.update(used_by=user, expires_at=None)):
        raise InputError(SPENT)
