"""A study: its plan, instructions, coordinators and log."""

from functools import cached_property
from typing import ClassVar

from django.db import models
from django.db.models import Q

from cytoquorum.analysis.names import group_word
from cytoquorum.annotate.models.accounts import User
from cytoquorum.annotate.models.questions import Label, Question

# In place of a rule, in a study from before there were any: it counts by its consensus, and uses no adjudication.
CONSENSUS_ALONE = "consensus"


class LiveStudies(models.Manager["Study"]):
    def get_queryset(self) -> models.QuerySet["Study"]:
        return super().get_queryset().filter(deleted_at=None)


class Study(models.Model):
    class State(models.TextChoices):
        OPEN = "open"
        PAUSED = "paused"
        CLOSED = "closed"

    class Mode(models.TextChoices):
        PANEL = "panel"  # everyone sees everything
        FIXED = "fixed"  # each item is dealt until it has its planned votes
        EARLY = "early"  # or until its result is clear
        DECIDED = "decided"  # or until the remaining votes could not change its final label

    STOPS_EARLY = Mode.EARLY, Mode.DECIDED

    slug = models.SlugField(max_length=60, unique=True)
    title = models.CharField(max_length=120)
    # The number of the question that dealing, practice, hidden tests and the models follow.
    lead_question = models.PositiveSmallIntegerField(default=1)
    counting_round = models.PositiveSmallIntegerField(default=1)  # the number of the one that gives final labels
    state = models.CharField(max_length=8, choices=State, default=State.OPEN)
    mode = models.CharField(max_length=8, choices=Mode, default=Mode.PANEL)
    rule = models.CharField(max_length=12, blank=True, default="")  # as `Rule.parse` reads it; "" follows the panel
    alpha = models.FloatField(default=0.05)
    planned_votes = models.PositiveIntegerField(default=11)
    uncounted_cohorts = models.JSONField(default=list)
    display = models.JSONField(default=dict)  # one display for all images: see analysis.imaging.display
    display_is_proposed = models.BooleanField(default=False)  # from the images, and not changed by hand since
    simulated = models.BooleanField(default=False)
    parent = models.ForeignKey("self", models.SET_NULL, null=True, related_name="follow_ups")
    coordinators = models.ManyToManyField(User, related_name="coordinated_studies")
    seen_results = models.ManyToManyField(User, related_name="+")
    instructions_version = models.PositiveIntegerField(default=0)
    blocks = models.PositiveIntegerField(default=0)  # how many blocks of items have been formed
    revision = models.PositiveBigIntegerField(default=0)  # rises with every write that could change a result
    edits = models.PositiveBigIntegerField(default=0)  # the same, without observers' answers
    created_at = models.DateTimeField(auto_now_add=True)
    deleted_at = models.DateTimeField(null=True)
    former_slug = models.CharField(max_length=60, blank=True)  # a deleted study gives up its slug

    objects: ClassVar[LiveStudies] = LiveStudies()
    with_deleted: ClassVar[models.Manager["Study"]] = models.Manager()

    class Meta:
        constraints = [
            models.CheckConstraint(condition=Q(alpha__gt=0, alpha__lt=1), name="alpha_is_a_probability"),
            models.CheckConstraint(condition=Q(planned_votes__gte=1), name="a_vote_is_planned"),
        ]

    def get_absolute_url(self) -> str:
        return f"/studies/{self.slug}/"  # `reverse` would make a command load every view

    @property
    def folder(self) -> str:
        """The prefix of all its files in the storage."""
        return f"studies/{self.pk}"

    @cached_property
    def group_word(self) -> str:
        """What its table of images calls an image's group, such as "slide" for a column "Slide ID"."""
        return group_word(list(self.items.exclude(group="").values_list("group", "columns")[:100]))

    @property
    def main_round(self) -> int:
        """The round that results, models and exports go by.

        That is the one that counts, if it has all the images. Otherwise it is the first, and the one that counts
        gives the final labels of its own images.
        """
        if self.counting_round == 1:
            return 1
        voted_on = self.items.filter(excluded_reason="", known=None)
        return 1 if voted_on.exclude(round_items__round__number=self.counting_round).exists() else self.counting_round

    @property
    def question(self) -> Question:
        """The one that leads."""
        return self.questions.get(number=self.lead_question)

    @property
    def labels(self) -> models.QuerySet[Label]:
        """Those of the question that leads."""
        return Label.objects.filter(question__study=self.pk, question__number=self.lead_question)

    def current_instructions(self) -> "Instructions":
        return self.instructions.get(version=self.instructions_version)


class Instructions(models.Model):
    """One version of what observers are told. Its wording is never edited."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="instructions")
    version = models.PositiveIntegerField()
    question = models.CharField(max_length=200)  # the one that led
    text = models.TextField(blank=True)
    when_unsure = models.TextField(blank=True)
    former_questions = models.JSONField(null=True)  # those that went with it, noted once they have changed
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["version"]
        constraints = [models.UniqueConstraint(fields=["study", "version"], name="one_text_for_a_version")]


class Event(models.Model):
    """A line in the study's log of what coordinators did."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="events")
    by = models.CharField(max_length=100)  # a name, not a key: the log outlives accounts
    action = models.CharField(max_length=40)  # the name of a `log.Action`
    values = models.JSONField(default=dict)
    at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]
