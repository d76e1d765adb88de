"""Tests of staff: rounds with right answers and a pass mark, and each person's marked sheet."""

import enum
import itertools
import random
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime

from django.db.models import QuerySet

from cytoquorum.analysis.errors import InputError
from cytoquorum.annotate.counting.count import count_study
from cytoquorum.annotate.labelling import later_rounds
from cytoquorum.annotate.models.accounts import User
from cytoquorum.annotate.models.items import SHOWABLE
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.questions import Label
from cytoquorum.annotate.models.rounds import FIRST_ROUND, Round, RoundItem
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.models.votes import Vote
from cytoquorum.annotate.results import truths
from cytoquorum.annotate.rounds import starting

MOST_IMAGES = 500
MOST_TESTS = 1000


class Answers(enum.StrEnum):
    """Where the right answers come from."""

    TRUTH = "truth"
    FINAL = "final"


def tests_of(study: Study) -> QuerySet[Round]:
    return Round.with_tests.filter(study=study).exclude(pass_percent=None)


def right_answers(study: Study, source: str) -> dict[int, int]:
    """The id of the label of each image that has one, can be shown, and is not in the practice or a hidden test."""
    count = count_study(study, round=FIRST_ROUND if source == Answers.TRUTH else None)
    labels = count.votes.labels
    if not labels:
        raise InputError("The leading question asks for a number, which can't be marked right or wrong.")
    found = truths.true_labels(study, count.table, labels) if source == Answers.TRUTH else count.final_labels.label
    free = set(study.items.filter(SHOWABLE, known=None).values_list("id", flat=True))
    pairs = [] if found is None else zip(count.item_ids.tolist(), found.tolist(), strict=True)
    answers = {item: labels[label].pk for item, label in pairs if item in free and 0 <= label < len(labels)}
    if not answers:
        missing = "true label. Add a truth table under Results" if source == Answers.TRUTH else "final label yet"
        raise InputError(f"No image that is free for this has a {missing}.")
    return answers


def make_test(
    *,
    study: Study,
    by: User | None,
    people: Collection[Observer],
    size: int,
    pass_percent: int,
    answers: str = Answers.TRUTH,
    name: str = "",
    only_this_round: bool = False,
) -> Round:
    """It has equally many images of each label, as far as there are any, and first those that no test has had."""
    if tests_of(study).count() >= MOST_TESTS:
        raise InputError(f"A study can have {MOST_TESTS:,} tests.")
    right = right_answers(study, answers)
    if size > len(right):
        raise InputError(f"The test can have up to {len(right):,} images, since no more have such a label.")
    used = set(RoundItem.objects.filter(round__in=tests_of(study)).values_list("item", flat=True))
    of_label = defaultdict(list)
    for item in sorted(random.sample(list(right), len(right)), key=used.__contains__):
        of_label[right[item]].append(item)
    in_turn = filter(None, itertools.chain.from_iterable(itertools.zip_longest(*of_label.values())))
    rows = {item: (None, right[item]) for item in itertools.islice(in_turn, size)}
    test = Round(study=study, name=name, pass_percent=pass_percent)
    starting.store(
        round=test, by=by, rows=rows, people=people, only_this_round=only_this_round, pass_percent=pass_percent
    )
    return test


@dataclass(frozen=True)
class Mark:
    item_id: int
    right: Label
    given: Label | None  # None for "cannot judge", which is a miss


@dataclass(frozen=True)
class Sheet:
    test: Round
    observer: Observer
    finished_at: datetime
    marks: list[Mark]

    @property
    def missed(self) -> list[Mark]:
        return [mark for mark in self.marks if mark.given != mark.right]

    @property
    def asked(self) -> int:
        return len(self.marks)

    @property
    def right(self) -> int:
        return self.asked - len(self.missed)

    @property
    def percent(self) -> int:
        """Rounded down, so that a score just short of the pass mark is never shown as reaching it."""
        return 100 * self.right // self.asked

    @property
    def passed(self) -> bool:
        return self.percent >= (self.test.pass_percent or 0)

    @property
    def by_label(self) -> list[tuple[Label, int, int]]:
        """Each label, how many of its images they got right, and how many there were."""
        given = defaultdict(list)
        for mark in sorted(self.marks, key=lambda mark: mark.right.position):
            given[mark.right].append(mark.given)
        return [(label, answers.count(label), len(answers)) for label, answers in given.items()]


def sheets(test: Round, only: Observer | None = None) -> list[Sheet]:
    """Of those who have finished. Until then nothing is marked, since answers can still be changed."""
    right = {one.item_id: one.answer for one in test.round_items.select_related("answer__question") if one.answer}
    questions = {label.question.number for label in right.values()}
    votes = Vote.objects.filter(item__in=right, round=test.number, question__in=questions, correction=None)
    cast = defaultdict(list)
    for vote in (votes.filter(observer=only) if only else votes).select_related("observer", "label").order_by("id"):
        cast[vote.observer].append(vote)
    return [
        Sheet(
            test,
            observer,
            datetime.fromtimestamp(own[-1].cast_at or 0, UTC),
            [Mark(vote.item_id, right[vote.item_id], vote.label) for vote in own],
        )
        for observer, own in cast.items()
        if not later_rounds.left(observer, test)
    ]


def sheets_of(observer: Observer) -> list[Sheet]:
    taken = tests_of(observer.study).filter(number__in=observer.votes.values("round"))
    return [sheet for test in taken for sheet in sheets(test, observer)]
