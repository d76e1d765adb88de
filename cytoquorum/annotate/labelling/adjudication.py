"""A named expert's decisions on the items that the rule leaves open. They give final labels, and never a consensus."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db.models import F
from django.utils import timezone

from cytoquorum.analysis.errors import InputError
from cytoquorum.annotate.core.database import changing, writing
from cytoquorum.annotate.core.log import Action, log
from cytoquorum.annotate.counting.count import count_study
from cytoquorum.annotate.counting.rules import standing
from cytoquorum.annotate.models.accounts import User
from cytoquorum.annotate.models.crowds import Adjudicator, Case
from cytoquorum.annotate.models.items import SHOWABLE, Item
from cytoquorum.annotate.models.questions import Label
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.models.votes import Turn
from cytoquorum.annotate.people import members

CHECKED_AT_ONCE = 200  # disputed items whose votes are counted again in the search for the next case


@dataclass(frozen=True)
class Decision:
    label: str | None  # None: the image does not allow a decision
    reason: str
    by: str
    saw_tallies: bool
    at: datetime


def decisions(study: Study) -> dict[int, Decision]:
    """The decision that stands on each item, by the item's id."""
    columns = "item", "label__name", "reason", "adjudicator__name", "saw_tallies", "decided_at"
    return {item: Decision(*rest) for item, *rest in standing(study).values_list(*columns)}


def appoint(*, study: Study, by: User | None, user: User, sees_tallies: bool) -> Adjudicator:
    seat = study.observers.filter(user=user).first()
    if seat is None and not study.coordinators.contains(user):
        raise InputError("An adjudicator is a member of the study. Invite them as an observer first.")
    with changing(study):
        name = seat.name if seat else user.name
        if not study.adjudicators.filter(user=user).exists():  # one who was dismissed returns to their own cases
            former = study.adjudicators.filter(user=None, reviewer=None, name=name).values("pk")[:1]
            Adjudicator.objects.filter(pk__in=former).update(user=user)
        details = {"name": name, "sees_tallies": sees_tallies}
        adjudicator, _ = Adjudicator.objects.update_or_create(study=study, user=user, defaults=details)
        named = Action.NAMED_ADJUDICATOR_WITH_TALLIES if sees_tallies else Action.NAMED_ADJUDICATOR
        log(study, by, named, person=adjudicator.name)
    return adjudicator


def dismiss(*, adjudicator: Adjudicator, by: User | None) -> None:
    """Their decisions stand."""
    with changing(adjudicator.study):
        if Adjudicator.objects.filter(pk=adjudicator.pk).exclude(user=None).update(user=None):
            log(adjudicator.study, by, Action.DISMISSED_ADJUDICATOR, person=adjudicator.name)


def undecided(study: Study, disputed: Sequence[int]) -> list[int]:
    decided = set(standing(study).values_list("item", flat=True))
    return [item for item in disputed if item not in decided]


def next_case(*, adjudicator: Adjudicator, disputed: Sequence[int]) -> Case | None:
    """The case that they were shown and have not decided, else a random new one, else the one put off longest ago.

    `disputed` may be out of date, so an item's votes are counted again before it is shown.
    """
    study = adjudicator.study
    waiting = set(undecided(study, disputed))
    own = adjudicator.cases.filter(decided_at=None).order_by(F("passed_at").asc(nulls_first=True), "id")
    begun = [case for case in own if case.item_id in waiting]
    fresh = list(waiting - {case.item_id for case in begun})
    opened, passed = ([case.item_id for case in begun if bool(case.passed_at) == put_off] for put_off in (False, True))
    items = [*opened, *random.sample(fresh, min(len(fresh), CHECKED_AT_ONCE)), *passed[:CHECKED_AT_ONCE]]
    count = count_study(study, item_ids=items)
    still_disputed = Item.objects.filter(SHOWABLE, pk__in=count.item_ids[count.left_open].tolist())
    usable = set(still_disputed.values_list("id", flat=True))
    item = next((item for item in items if item in usable), None)
    return None if item is None else open_case(adjudicator=adjudicator, item_id=item)


def open_case(*, adjudicator: Adjudicator, item_id: int) -> Case:
    with writing():
        if adjudicator.user:  # they now know that it is disputed, so they can no longer vote on it blind
            Turn.objects.filter(item=item_id, observer__user=adjudicator.user, answered=False).delete()
        case = adjudicator.cases.filter(item=item_id, decided_at=None).first()
        return case or Case.objects.create(adjudicator=adjudicator, item_id=item_id)


def show_tallies(*, case: Case) -> list[tuple[Label, int]]:
    """The votes for each label, if this adjudicator may see them. From then on they are no longer blind."""
    adjudicator = case.adjudicator
    if not adjudicator.sees_tallies or adjudicator.user is None:
        return []
    members.note_results_seen(study=adjudicator.study, user=adjudicator.user)
    with writing():
        Case.objects.filter(pk=case.pk).update(saw_tallies=True)
    study = adjudicator.study
    was_reread = case.item.round_items.filter(round__number=study.counting_round).exists()
    count = count_study(study, round=study.counting_round if was_reread else None, item_ids=[case.item_id])
    return list(zip(count.votes.labels, count.table.tallies().sum(axis=0).tolist(), strict=True))


def put_off(*, case: Case) -> None:
    with writing():
        Case.objects.filter(pk=case.pk).update(passed_at=timezone.now())


def decide(*, case: Case, label: Label | None, reason: str) -> None:
    """It replaces their own earlier decision on the item, which is kept."""
    adjudicator, reason = case.adjudicator, reason.strip()
    if not reason:
        raise InputError("Give a reason for your decision. It is exported with it.")
    with changing(adjudicator.study):
        case.refresh_from_db()
        if case.decided_at:
            if (case.label, case.reason) != (label, reason):
                raise InputError("You already decided on that image in another window, and that decision stands.")
            return
        earlier = standing(adjudicator.study).filter(item=case.item_id)
        if earlier.exclude(adjudicator=adjudicator).exists():
            raise InputError("Another adjudicator has just decided on that image, and their decision stands.")
        earlier.update(replaced=True)
        case.saw_tallies |= adjudicator.cases.filter(item=case.item_id, saw_tallies=True).exists()
        case.label, case.reason, case.decided_at = label, reason, timezone.now()
        case.save()


def withdraw(*, case: Case, by: User | None) -> None:
    """Put the item before the adjudicators again."""
    study = case.adjudicator.study
    with changing(study):
        if standing(study).filter(pk=case.pk).update(replaced=True):
            log(study, by, Action.WITHDREW_DECISION, person=case.adjudicator.name, item=case.item.name)
