"""Rounds: each is one pass of some people over some images."""

from typing import ClassVar

from django.db import models

from cytoquorum.annotate.models.items import Item
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.questions import Label
from cytoquorum.annotate.models.studies import Study

FIRST_ROUND = 1  # every study has it; it takes all images, and follows the study's plan
FIRST_TEST = 1001  # Tests of staff are numbered from here. So they come last, and leave no gap among the others.


class WithoutTests(models.Manager["Round"]):
    """A test of staff is dealt as a round, and is no part of the study's results."""

    def get_queryset(self) -> models.QuerySet["Round"]:
        return super().get_queryset().filter(pass_percent=None)


class Round(models.Model):
    class Aid(models.TextChoices):
        TALLIES = "tallies"  # an earlier round's
        MODEL = "model"
        OTHER = "other"  # an imported round's, which the site does not know

    study = models.ForeignKey(Study, models.CASCADE, related_name="rounds")
    number = models.PositiveSmallIntegerField()  # by which turns and votes know it
    name = models.CharField(max_length=60)
    # The rest is for later rounds.
    planned_votes = models.PositiveIntegerField(null=True)
    observers = models.ManyToManyField(Observer, related_name="later_rounds")
    washout_days = models.PositiveSmallIntegerField(default=0)
    aid = models.CharField(max_length=8, choices=Aid, blank=True)  # a round with none is blind
    pass_percent = models.PositiveSmallIntegerField(null=True)  # a round with a pass mark is a test of staff
    created_at = models.DateTimeField(auto_now_add=True)

    objects: ClassVar[WithoutTests] = WithoutTests()
    with_tests: ClassVar[models.Manager["Round"]] = models.Manager()

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["study", "number"], name="one_round_of_a_number")]

    @property
    def title(self) -> str:
        return f"Round {self.name}" if self.name.isdigit() else self.name

    @property
    def is_test(self) -> bool:
        return self.pass_percent is not None

    @property
    def is_blind(self) -> bool:
        """A test is not, since it ends with its right answers."""
        return not self.aid and not self.is_test


class RoundItem(models.Model):
    """An image of a later round. They are dealt in the order of their ids, so they are stored shuffled."""

    round = models.ForeignKey(Round, models.CASCADE, related_name="round_items", db_index=False)
    item = models.ForeignKey(Item, models.CASCADE, related_name="round_items")
    aid = models.JSONField(null=True)  # as observers are shown it, frozen when the round starts
    answer = models.ForeignKey(Label, models.CASCADE, null=True, related_name="+")  # the right one, in a test

    class Meta:
        constraints = [models.UniqueConstraint(fields=["round", "item"], name="an_item_once_in_a_round")]
