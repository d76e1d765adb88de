"""Reading a study's votes from the database into arrays."""

import itertools
from collections.abc import Collection, Iterator, MutableMapping
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from django.db import connection
from django.db.models import QuerySet
from numpy.typing import NDArray

from cytoquorum.annotate.models.crowds import KnownItem
from cytoquorum.annotate.models.items import Item
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.questions import Label, Question
from cytoquorum.annotate.models.rounds import FIRST_ROUND, Round
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.models.votes import Vote

CANNOT_JUDGE = -1
# A vote's columns. Those that may be NULL are floats, and have NaN for it.
STORED = [
    *((name, "i8") for name in ("id", "item", "observer")),
    *((name, "f8") for name in ("label", "value", "corrects", "imported", "seconds", "cast_at")),
    ("kind", "i1"),
    ("sure", "f2"),
]


@dataclass(frozen=True)
class StudyVotes:
    """The votes on one question in one round, in order of arrival, as arrays that index items, observers and labels."""

    study: Study  # as it was just before the votes were read
    question: Question
    round: Round
    lead: "StudyVotes | None"  # the votes on the leading question, where those decide how many this one gets
    labels: list[Label]
    observers: list[Observer]
    item_ids: NDArray[np.int64]
    item_names: list[str]
    item_groups: list[str]
    item_excluded: NDArray[np.bool_]  # or not in the round
    item_known: NDArray[np.bool_]  # takes no votes, being for practice or a crowd's hidden tests
    ids: NDArray[np.int64]
    item: NDArray[np.int32]
    observer: NDArray[np.int32]
    label: NDArray[np.int32]  # or CANNOT_JUDGE; 0 for any number
    value: NDArray[np.float64]
    kind: NDArray[np.int8]
    corrected: NDArray[np.bool_]
    imported: NDArray[np.bool_]
    final: NDArray[np.bool_]  # imported, and the plan has not been raised since
    seconds: NDArray[np.float64]
    cast_at: NDArray[np.float64]
    sure: NDArray[np.float16]  # 1, 0, or NaN where they were not asked

    @property
    def planned(self) -> int:
        return self.round.planned_votes or self.study.planned_votes


# The rows that were read last, by question and round, under the study and its number of edits.
Remembered = MutableMapping[tuple[int, datetime, int], dict[tuple[int, int], NDArray[np.void]]]


def load_votes(
    study: Study,
    *,
    question: int | None = None,
    round: int | None = None,
    item_ids: Collection[int] | None = None,
    remembered: Remembered | None = None,
) -> StudyVotes:
    """Read the votes on all items, or on a few. An incomplete import is not part of a study.

    `question` and `round` are numbers. By default they are the question that leads and the main round.
    Whoever reads all votes again and again passes the same `remembered`, and then only new ones are fetched.
    """
    study = Study.objects.get(pk=study.pk)
    asked = study.questions.get(number=question or study.lead_question)
    held = study.rounds.get(number=round or study.main_round)
    follows = asked.number != study.lead_question and (asked.asked_after or study.mode != Study.Mode.PANEL)
    plans = dict(study.imports.complete().values_list("id", "planned_votes"))
    items = study.items.order_by("id")
    votes = study.votes.order_by("id")
    if item_ids is not None:
        items = Item.objects.filter(pk__in=item_ids).order_by("id")
        # Sorted below: asked for an order, SQLite reads the whole table once there are many items.
        votes = Vote.objects.filter(item__in=[0, *item_ids])  # Django has no SQL for an empty list
    votes = votes.filter(question=asked.number, round=held.number)
    if remembered is None or item_ids is not None:
        rows = _fetch(votes)
    else:
        if (known_rows := remembered.get(edition := (study.pk, study.created_at, study.edits))) is None:
            remembered.clear()
            known_rows = {}
        part = asked.number, held.number
        rows = known_rows[part] = _with_new(known_rows[part], votes) if part in known_rows else _fetch(votes)
        remembered[edition] = known_rows

    # Read after the votes, so that everything they refer to is there.
    item_rows = list(items.values_list("id", "name", "group", "excluded_reason", "known__role"))
    unvoted_roles = [KnownItem.Role.PRACTICE] if study.mode == Study.Mode.PANEL else KnownItem.Role.values
    read_ids = np.array([row[0] for row in item_rows], dtype=np.int64)
    observers = study.observers.all()
    if item_ids is not None:
        rows = rows[np.argsort(rows["id"])]
        observers = observers.filter(pk__in=np.unique(rows["observer"]).tolist())
    labels = list(asked.labels.all())
    excluded = np.array([bool(row[3]) for row in item_rows], dtype=bool)
    if held.number != FIRST_ROUND:
        members = held.round_items.all() if item_ids is None else held.round_items.filter(item__in=item_ids)
        excluded |= ~np.isin(read_ids, list(members.values_list("item", flat=True)))

    shown = (np.isnan(rows["imported"]) | np.isin(rows["imported"], list(plans))) & np.isin(rows["item"], read_ids)
    if not shown.all():
        rows = rows[shown]
    label_index = np.where(np.isnan(rows["value"]), CANNOT_JUDGE, 0).astype(np.int32)
    for index, known in enumerate(labels):
        label_index[rows["label"] == known.pk] = index
    corrected_ids = rows["corrects"][~np.isnan(rows["corrects"])].astype(np.int64)
    least = study.planned_votes if held.number == FIRST_ROUND else 1  # an import of votes that are not final has 0
    final_imports = [pk for pk, plan in plans.items() if plan >= least]
    return StudyVotes(
        study=study,
        question=asked,
        round=held,
        lead=load_votes(study, round=held.number, item_ids=item_ids, remembered=remembered) if follows else None,
        labels=labels,
        observers=list(observers),
        item_ids=read_ids,
        item_names=[row[1] for row in item_rows],
        item_groups=[row[2] for row in item_rows],
        item_excluded=excluded,
        item_known=np.array([row[4] in unvoted_roles for row in item_rows], dtype=bool),
        ids=rows["id"].copy(),
        item=np.searchsorted(read_ids, rows["item"]).astype(np.int32),
        observer=np.searchsorted([seat.pk for seat in observers], rows["observer"]).astype(np.int32),
        label=label_index,
        value=rows["value"].copy(),
        kind=rows["kind"].copy(),
        corrected=np.isin(rows["id"], corrected_ids),
        imported=~np.isnan(rows["imported"]),
        final=np.isin(rows["imported"], final_imports),
        seconds=rows["seconds"].copy(),
        cast_at=rows["cast_at"].copy(),
        sure=rows["sure"].copy(),
    )


def every_table(study: Study, *, question: int | None = None, round: int | None = None) -> Iterator[StudyVotes]:
    """The votes on each question in each round, or only on the one that is named. The question that leads is first."""
    questions = sorted(study.questions.values_list("number", flat=True), key=lambda one: one != study.lead_question)
    rounds = [round] if round else list(study.rounds.values_list("number", flat=True))
    for asked, held in itertools.product([question] if question else questions, rounds):
        yield load_votes(study, question=asked, round=held)


def _fetch(votes: QuerySet[Vote]) -> NDArray[np.void]:
    """Straight from the cursor into an array: model instances would take 30 times as long."""
    with connection.chunked_cursor() as cursor:
        cursor.execute(*votes.values_list(*dict(STORED)).query.sql_with_params())
        return np.fromiter(itertools.chain.from_iterable(iter(lambda: cursor.fetchmany(10_000), [])), dtype=STORED)


def _with_new(rows: NDArray[np.void], votes: QuerySet[Vote]) -> NDArray[np.void]:
    """Between two edits of a study its votes change only by observers' answers, which are stored one at a time.

    An import's rows say nothing of how far those have come, since they are stored beside them.
    """
    last = int(rows["id"][np.isnan(rows["imported"])].max(initial=0))
    return np.concatenate([rows, _fetch(votes.filter(pk__gt=last, imported=None))])
