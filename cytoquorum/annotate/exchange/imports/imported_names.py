"""The observers that an import brought: renaming them, and merging one with another or with an account."""

import random
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from django.db import connection
from django.db.models import Exists, Max, OuterRef, Q, QuerySet

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.progress import Progress, silent
from cytoquorum.annotate.core.database import changing, in_chunks, insert_rows, writing
from cytoquorum.annotate.core.log import Action, log
from cytoquorum.annotate.counting.observers import uncounted_observers
from cytoquorum.annotate.exchange.imports import plans
from cytoquorum.annotate.labelling import crowd_dealing, dealing, pace
from cytoquorum.annotate.models.accounts import User
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.rounds import FIRST_ROUND
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.models.votes import Import, Kind, Turn, Vote
from cytoquorum.annotate.people import members

CHUNK = 900


def imported_observers(study: Study) -> QuerySet[Observer]:
    """Those whom an import names. They are read from its report, which is quicker than searching its votes."""
    reports = study.imports.complete().values_list("report", flat=True)
    return study.observers.filter(pk__in={pk for report in reports for pk in report.get("observers", {}).values()})


def rename(*, observer: Observer, by: User | None, name: str) -> None:
    name = members.checked_name(name)
    with changing(observer.study):
        if members.find_observer(observer.study, name) not in (None, observer):
            raise InputError(f"There is an observer called {name} already. If they are the same person, merge them.")
        if name != observer.name:
            log(observer.study, by, Action.RENAMED, person=observer.name, other_person=name)
            observer.study.adjudicators.filter(user=None, name=observer.name).update(name=name)
            observer.name = name
            observer.save(update_fields=["name"])


@dataclass(frozen=True)
class Merged:
    overlap: int  # images on which both had voted; there the earlier vote counts
    set_aside: int  # later votes that may be copies of the earlier ones, and so are no repeats
    planned_votes: int | None  # if the plan has come down


def merge(*, observer: Observer, into: Observer, by: User | None) -> Merged:
    """Give an imported name's votes to another observer, who may have an account."""
    study = observer.study
    if into.pk == observer.pk or into.study_id != observer.study_id:
        raise InputError("Choose another observer of this study.")
    if observer.user_id or observer.votes.filter(imported=None).exists():
        raise InputError(f"{observer.name} takes part on this site, so other names can only be merged into them.")
    uncounted = list(uncounted_observers(study).filter(pk__in=[observer.pk, into.pk]))
    if len(uncounted) == 1:
        [out], other = uncounted, into if observer in uncounted else observer
        why = "is left out" if out.left_out_reason else "is in a cohort that does not count"
        raise InputError(
            f"{out.name} {why}, and {other.name} is counted, so merging them would change which votes count. "
            f"First count {out.name} again, or leave {other.name} out."
        )
    overlap, copies = _overlap(observer, into)
    for chunk in in_chunks(copies, CHUNK):
        with changing(study):
            votes = Vote.objects.filter(pk__in=chunk)
            votes.update(kind=Kind.SET_ASIDE)
            for batch in study.imports.filter(pk__in=set(votes.values_list("imported", flat=True))):
                batch.report["relies_on_earlier"] = True  # undoing the earlier import would leave neither vote
                batch.save(update_fields=["report"])
    for chunk in in_chunks(list(observer.votes.values_list("id", flat=True)), CHUNK):
        with changing(study):
            Vote.objects.filter(pk__in=chunk).update(observer=into)
    with changing(study):
        for batch in study.imports.all():
            meanings = batch.report.get("observers", {})
            if observer.pk in meanings.values():
                batch.report["observers"] = {
                    name: into.pk if pk == observer.pk else pk for name, pk in meanings.items()
                }
                batch.save(update_fields=["report"])
        if observer.in_first_round:
            Observer.objects.filter(pk=into.pk).update(in_first_round=True)
        into.later_rounds.add(*observer.later_rounds.all())
        observer.flags.exclude(item__in=into.flags.values("item")).update(observer=into)
        log(study, by, Action.MERGED, person=observer.name, other_person=into.name)
        observer.delete()
    catch_up(study, [into.pk])
    return Merged(overlap, len(copies), plans.lower_plan_after_merge(study=study, by=by) if overlap else None)


def _overlap(one: Observer, other: Observer) -> tuple[int, list[int]]:
    """On how many images both voted, and the ids of the later name's imported votes there that are no second look.

    As in an import, only times that differ show a second look. The same answers from two files would otherwise give
    a self-agreement of 100%.
    """
    votes = Vote.objects.filter(observer__in=[one, other], kind__in=[Kind.REGULAR, Kind.REPEAT]).order_by("id")
    # By image, question and round: who answered first, and in which seconds.
    first: dict[tuple[int, ...], int] = {}
    seconds: dict[tuple[int, ...], set[int | None]] = defaultdict(set)
    shared, copies = set(), []
    for pk, observer, batch, cast_at, item, question, round_ in votes.standing().values_list(
        "id", "observer", "imported", "cast_at", "item", "question", "round"
    ):
        asked, second = (item, question, round_), None if cast_at is None else int(round(cast_at, 3))
        if first.setdefault(asked, observer) == observer:
            seconds[asked].add(second)
            continue
        shared.add(item)
        if batch and (second is None or seconds[asked] & {second, None}):
            copies.append(pk)
    return len(shared), copies


def catch_up(study: Study, observer_ids: Collection[int], progress: Progress = silent) -> None:
    """Update these observers' totals and queues after an import, an undo or a merge has changed their votes."""
    observers = [observer for observer in study.observers.all() if observer.pk in observer_ids]
    for number, chunk in enumerate(in_chunks(observers, 20)):
        progress("Counting each observer's votes", number * 20, len(observers))
        _recount(chunk)
        for observer in chunk:
            if observer.user_id or observer.blocks_dealt:
                _requeue(observer)


def _recount(observers: list[Observer]) -> None:
    """Set the running totals, which count turns. Grouping by observer also keeps SQLite from scanning all votes."""
    shown = Q(imported=None) | Q(imported__state=Import.State.COMPLETE)
    votes = Vote.objects.filter(shown, observer__in=observers, kind=Kind.REGULAR, corrects=None)
    turns, values = votes.values("observer", "item", "round").annotate(look=Max("seconds")).query.sql_with_params()
    spent = f"COALESCE(SUM(CASE WHEN look > {pace.LONGEST_LOOK} THEN {pace.LONGEST_LOOK} ELSE look END), 0)"
    later = f"COUNT(CASE WHEN round <> {FIRST_ROUND} THEN 1 END)"
    totals = f"SELECT observer, COUNT(*), {later}, COUNT(look), {spent} FROM ({turns}) turns GROUP BY observer"
    with connection.cursor() as cursor:  # before the transaction, for which every vote would wait
        cursor.execute(totals, values)
        found = {observer: own for observer, *own in cursor.fetchall()}
    checks = Turn.objects.filter(answered=True, corrects=None, kind__in=[Kind.REPEAT, Kind.TEST])
    with writing():
        for observer in observers:
            regular, in_later_rounds, timed, seconds = found.get(observer.pk, (0, 0, 0, 0.0))
            hidden = checks.filter(observer=observer).count() if observer.checks else 0
            Observer.objects.filter(pk=observer.pk).update(
                answered=regular + hidden, checks=in_later_rounds + hidden, timed=timed, seconds=seconds
            )


def _requeue(observer: Observer) -> None:
    """Nobody is shown an item twice in a round, and nobody misses one whose vote was taken away."""
    answered = Exists(observer.votes.standing().filter(item=OuterRef("item"), round=OuterRef("round")))
    with changing(observer.study):
        dealing.waiting_turns(observer).filter(answered, kind=Kind.REGULAR, corrects=None).delete()
    dealt = observer.study.items.filter(block__lt=observer.blocks_dealt)
    missed = list(dealt.filter(~crowd_dealing.seen_by(observer)).values_list("id", flat=True))
    random.SystemRandom().shuffle(missed)
    for chunk in in_chunks(missed, CHUNK):
        with changing(observer.study):
            rows = [(observer.pk, item, place) for place, item in enumerate(chunk, dealing.last_place(observer) + 1)]
            insert_rows(Turn, ["observer_id", "item_id", "place"], rows)
