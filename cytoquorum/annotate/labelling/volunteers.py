"""A study's public page, on which anyone may register, and the limits that keep that safe."""

import time
from datetime import timedelta

from django.utils import timezone
from django.utils.crypto import salted_hmac

from cytoquorum.analysis.errors import InputError
from cytoquorum.annotate.core.database import changing, writing
from cytoquorum.annotate.core.log import Action, log
from cytoquorum.annotate.models.accounts import User
from cytoquorum.annotate.models.crowds import Consent, PublicPage, SignUp
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.people import accounts, members

SIGN_UPS_FROM_AN_ADDRESS = 60  # in an hour; a whole class may share one address
SIGN_UPS_FOR_A_STUDY = 1000  # in an hour
ANSWERS_A_MINUTE = 240

USUAL_CONSENT = """\
I take part of my own free will, and can stop at any time.

My answers, the time that each took, and what I say about my experience and colour vision are stored. They may be \
used for research, and published under a pseudonym.

I will not copy or pass on the images."""
# The site does this whatever a coordinator writes, so it is always part of what a volunteer agrees to.
ON_DELETION = "I can delete my account at any time. My answers then stay in the study, under a pseudonym."


class TooManySignUps(InputError):
    pass


def consent_text(page: PublicPage) -> str:
    return f"{page.consent}\n\n{ON_DELETION}"


def set_page(
    *, study: Study, by: User | None, published: bool, organiser: str, description: str, consent: str, cohort: str
) -> None:
    values = {"published": published, "organiser": organiser, "description": description, "consent": consent}
    with writing():
        was_published = PublicPage.objects.filter(study=study, published=True).exists()
        PublicPage.objects.update_or_create(
            study=study, defaults=values | {"cohort": members.known_cohort(study, cohort)}
        )
        change = Action.PUBLISHED_PAGE if published else Action.TOOK_DOWN_PAGE
        log(study, by, Action.EDITED_PAGE if published == was_published else change)


def sign_up(*, page: PublicPage, user: User, address: str) -> Observer:
    """A seat for `user`, who may not be stored yet, and who has agreed to `consent_text(page)`."""
    study = page.study
    with changing(study):
        if study.state == Study.State.CLOSED:
            raise InputError("This study is closed, and takes no more volunteers.")
        _count_sign_up(study, address)
        if user.pk is None:
            accounts.store_user(user)
        seat = members.join(study=study, user=user, cohort=page.cohort)
        Consent.objects.get_or_create(observer=seat, defaults={"text": consent_text(page)})
    return seat


def check_room(study: Study, address: str) -> None:
    now, hour = timezone.now(), timedelta(hours=1)
    lately = SignUp.objects.filter(at__range=(now - hour, now + hour))
    if lately.filter(address=_hashed(address)).count() >= SIGN_UPS_FROM_AN_ADDRESS:
        raise TooManySignUps("Many people have just registered from your network. Please try again in an hour.")
    if lately.filter(study=study).count() >= SIGN_UPS_FOR_A_STUDY:
        raise TooManySignUps("A great many people have just joined this study. Please try again in an hour.")


def must_slow_down(observer: Observer) -> bool:
    """Whether a volunteer answers faster than a person can. They are dealt no more until the minute is over."""
    if observer.answered < ANSWERS_A_MINUTE or not Consent.objects.filter(observer=observer).exists():
        return False
    votes = observer.votes.filter(question=observer.study.lead_question)
    times = votes.order_by("-id").values_list("cast_at", flat=True)
    return any(at and abs(time.time() - at) < 60 for at in times[ANSWERS_A_MINUTE - 1 : ANSWERS_A_MINUTE])


def _count_sign_up(study: Study, address: str) -> None:
    check_room(study, address)
    SignUp.objects.filter(at__lt=timezone.now() - timedelta(hours=1)).delete()
    SignUp.objects.create(study=study, address=_hashed(address))


def _hashed(address: str) -> str:
    return salted_hmac("sign-up", address, algorithm="sha256").hexdigest()
