"""Who is in a study, and in which role."""

from django.db.models import Count, Max, Q

from cytoquorum.analysis.errors import InputError
from cytoquorum.annotate.core.database import changing, writing
from cytoquorum.annotate.core.log import Action, log
from cytoquorum.annotate.counting.observers import uncounted_observers
from cytoquorum.annotate.models.accounts import Link, User
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.reviews import Review, Reviewer
from cytoquorum.annotate.models.rounds import Round
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.models.votes import Kind


def checked_name(typed: str) -> str:
    name = " ".join(typed.split())
    if not 0 < len(name) <= 100:
        raise InputError("A person's name has 1 to 100 characters.")
    return name


def find_observer(study: Study, name: str) -> Observer | None:
    same = [pk for pk, own in study.observers.values_list("id", "name") if own.casefold() == name.casefold()]
    return study.observers.get(pk=same[0]) if same else None


def join(*, study: Study, user: User, cohort: str = "") -> Observer:
    """A seat for the account, under a name that nobody else in the study has."""
    with writing():
        if seat := study.observers.filter(user=user).first():
            return seat
        if study.observers.filter(removed_user=user).exists():  # a second seat would vote again on the same items
            raise InputError("Your part in this study was ended. Ask its coordinator for a personal link to carry on.")
        taken = {name.casefold() for name in study.observers.values_list("name", flat=True)}
        name, number = user.name, 1
        while name.casefold() in taken:
            number += 1
            name = f"{user.name} ({number})"
        seat = Observer.objects.create(study=study, name=name, cohort=cohort)
        give_seat(observer=seat, user=user)
    return seat


def give_seat(*, observer: Observer, user: User) -> None:
    with writing():
        study = observer.study
        if other := study.observers.filter(user=user).exclude(pk=observer.pk).first():
            raise InputError(f"That account already takes part in this study, as {other.name}.")
        observer.user, observer.removed_user = user, None
        observer.unblinded |= study.seen_results.contains(user)
        observer.save(update_fields=["user", "removed_user", "unblinded"])
        _dismiss_adjudicators_who_left(study, user)  # the seat may have had another account


def become_reviewer(*, reviewer: Reviewer, user: User) -> None:
    """An account that reviews here already, under another name, keeps that name."""
    with writing():
        if known := reviewer.study.reviewers.filter(user=user).first():
            known.reviews.add(*reviewer.reviews.all())
            reviewer.links.update(reviewer=known)
            reviewer.delete()
        else:
            Reviewer.objects.filter(pk=reviewer.pk).update(user=user)


def accept_instructions(*, observer: Observer, version: int, experience: str, colour_vision: str) -> None:
    with changing(observer.study):
        observer.accepted_version, observer.experience, observer.colour_vision = version, experience, colour_vision
        observer.save(update_fields=["accepted_version", "experience", "colour_vision"])


def would_be_unblinded(study: Study, user: User) -> bool:
    """Whether this coordinator is also a blind observer of a study that still takes votes."""
    return study.state != Study.State.CLOSED and study.observers.filter(user=user, unblinded=False).exists()


def note_results_seen(*, study: Study, user: User) -> None:
    """From now on their votes are marked as unblinded, even if they only become an observer later."""
    if study.seen_results.contains(user):
        return
    with writing():
        study.seen_results.add(user)
        if study.observers.filter(user=user).update(unblinded=True):
            log(study, user, Action.OPENED_RESULTS)


def note_compared(*, observer: Observer) -> None:
    """They have seen how the others voted in a closed study, which may be opened again."""
    if not observer.unblinded:
        with writing():
            Observer.objects.filter(pk=observer.pk).update(unblinded=True)


def set_cohort(*, observer: Observer, by: User | None, cohort: str) -> None:
    with changing(observer.study):
        observer.cohort = known_cohort(observer.study, cohort)
        observer.save(update_fields=["cohort"])
        log(observer.study, by, Action.SET_COHORT, person=observer.name, cohort=observer.cohort or "no cohort")


def cohorts(study: Study) -> list[str]:
    """Their names. The empty one stands for observers in no cohort."""
    return list(study.observers.order_by("cohort").values_list("cohort", flat=True).distinct())


def known_cohort(study: Study, typed: str) -> str:
    """The study's own spelling, so that "students" and "Students" are one cohort."""
    typed = " ".join(typed.split())
    known = cohorts(study) + study.uncounted_cohorts
    return next((name for name in known if name.casefold() == typed.casefold()), typed)


def leave_out(*, observer: Observer, by: User | None, reason: str) -> None:
    """Their votes are kept, and stop counting."""
    if not reason.strip():
        raise InputError("Give a reason for leaving this observer out. It goes in the report.")
    with changing(observer.study):
        observer.left_out_reason = reason.strip()
        observer.save(update_fields=["left_out_reason"])
        log(observer.study, by, Action.LEFT_OUT, person=observer.name, reason=observer.left_out_reason)


def pause(*, observer: Observer, by: User | None, reason: str) -> None:
    """Leave them out, and show them no more images either, until they are brought back."""
    with changing(observer.study):
        observer.paused, observer.left_out_reason = True, observer.left_out_reason or f"Paused. {reason}".strip()
        observer.save(update_fields=["paused", "left_out_reason"])
        log(observer.study, by, Action.PAUSED, person=observer.name, reason=reason)


def bring_back(*, observer: Observer, by: User | None, reason: str = "") -> None:
    with changing(observer.study):
        observer.left_out_reason, observer.paused = "", False
        observer.save(update_fields=["left_out_reason", "paused"])
        log(observer.study, by, Action.COUNTED_AGAIN, person=observer.name, reason=reason)


def remove_observer(*, observer: Observer, by: User) -> None:
    """End their access. A seat that holds votes stays, with no account."""
    with changing(observer.study):
        removed = observer.user_id or observer.removed_user_id
        # If the seat goes, only this line still leads from the account to its name in the log.
        log(observer.study, by, Action.REMOVED_OBSERVER, person=observer.name, account=removed)
        if observer.votes.exists() or observer.flags.exists():
            observer.links.all().delete()
            Observer.objects.filter(pk=observer.pk).update(user=None, removed_user=removed)
        else:
            rounds = list(observer.study.rounds.filter(observers=observer))
            observer.delete()
            for round in rounds:  # or its images would wait for their votes
                plan_for_its_people(round)
        _dismiss_adjudicators_who_left(observer.study, by)


def plan_for_its_people(round: Round) -> None:
    """A later round plans a vote from each, and never fewer than an image has, or one that counts would cease to."""
    votes = round.study.votes.filter(round=round.number, kind=Kind.REGULAR)
    votes = votes.exclude(observer__in=uncounted_observers(round.study))
    voters = votes.values("item").annotate(voters=Count("observer", distinct=True))
    round.planned_votes = max(round.observers.count(), voters.aggregate(most=Max("voters", default=1))["most"])
    round.save(update_fields=["planned_votes"])


def remove_coordinator(*, study: Study, by: User, user: User) -> int:
    """Returns how many links were withdrawn. The invitations of one who leaves of their own accord stay."""
    with changing(study):
        if not study.coordinators.exclude(pk=user.pk).exists():
            raise InputError("A study needs at least one coordinator.")
        study.coordinators.remove(user)
        Review.asked.through.objects.filter(reviewer__study=study, reviewer__user=user).delete()
        ways_back = Q(kind=Link.Kind.RESET, issued_by=user)
        if by != user:  # any link that they made, or saw and that opens an account or someone's seat
            opens_an_account = Q(kind__in=[Link.Kind.COORDINATE, Link.Kind.RESET, Link.Kind.REVIEW])
            opens_a_seat = Q(observer__user__isnull=False) | Q(observer__answered__gt=0)
            ways_back = Q(issued_by=user) | opens_an_account | opens_a_seat
        withdrawn, _ = study.links.filter(ways_back, used_by=None).delete()
        log(study, by, Action.REMOVED_COORDINATOR, person=user.name)
        _dismiss_adjudicators_who_left(study, by)
    return withdrawn


def _dismiss_adjudicators_who_left(study: Study, by: User) -> None:
    """Or they would see the disputed images again as soon as they rejoined through an open link."""
    for adjudicator in study.adjudicators.exclude(user=None):
        user = adjudicator.user_id
        if not (study.coordinators.filter(pk=user).exists() or study.observers.filter(user=user).exists()):
            study.adjudicators.filter(pk=adjudicator.pk).update(user=None)
            log(study, by, Action.DISMISSED_ADJUDICATOR, person=adjudicator.name)
