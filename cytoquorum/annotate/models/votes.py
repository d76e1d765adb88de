"""Turns, the votes that answer them, and imports of votes cast elsewhere."""

from django.db import models
from django.db.models import Q

from cytoquorum.annotate.models.accounts import new_token
from cytoquorum.annotate.models.items import Item
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.questions import Label
from cytoquorum.annotate.models.rounds import FIRST_ROUND
from cytoquorum.annotate.models.studies import Study


class Kind(models.IntegerChoices):
    """Why an item was shown. Only regular votes can count."""

    REGULAR = 0
    REPEAT = 1
    TEST = 2
    PRACTICE = 3
    SET_ASIDE = 4  # imported from a file that says it does not count
    NOT_ASKED = 5  # takes back an answer to a question that a correction of an earlier one has left unasked


class Turn(models.Model):
    """One showing of an item to an observer, who sees its token and never the item's name or id."""

    token = models.CharField(max_length=32, unique=True, default=new_token)
    observer = models.ForeignKey(Observer, models.CASCADE, related_name="turns")
    item = models.ForeignKey(Item, models.CASCADE, related_name="turns", db_index=False)
    kind = models.PositiveSmallIntegerField(choices=Kind, default=Kind.REGULAR)
    round = models.PositiveSmallIntegerField(default=FIRST_ROUND)  # its number
    place = models.IntegerField()  # in the observer's queue
    orientation = models.PositiveSmallIntegerField(default=0)  # bits: 1 mirrored, 2 upside down, 4 transposed
    corrects = models.OneToOneField("Vote", models.CASCADE, null=True, related_name="correction_turn")  # a turn's first
    may_decline = models.BooleanField(default=False)  # skipped or flagged once, so "cannot judge" is on offer
    answered = models.BooleanField(default=False)

    class Meta:
        indexes = [
            models.Index(fields=["observer", "place"], condition=Q(answered=False), name="waiting_turns"),
            models.Index(fields=["item", "observer"], name="turns_of_an_item"),
        ]


class Imports(models.QuerySet["Import"]):
    def complete(self) -> "Imports":
        return self.filter(state=Import.State.COMPLETE)


class Import(models.Model):
    """A table of votes. Its rows are written in chunks, and show only while it is complete."""

    class State(models.TextChoices):
        WRITING = "writing"
        COMPLETE = "complete"
        WITHDRAWN = "withdrawn"

    study = models.ForeignKey(Study, models.CASCADE, related_name="imports")
    name = models.TextField()
    state = models.CharField(max_length=10, choices=State, default=State.WRITING)
    planned_votes = models.PositiveIntegerField(default=0)  # its items are final until the plan is raised above this
    report = models.JSONField(default=dict)
    created_at = models.DateTimeField(auto_now_add=True)

    objects = Imports.as_manager()


class Votes(models.QuerySet["Vote"]):
    def standing(self) -> "Votes":
        """Without those of an import that was undone, which are yet to be cleared away."""
        return self.exclude(imported__state=Import.State.WITHDRAWN)


class Vote(models.Model):
    """One answer to one question. It is never changed, and is deleted only by undoing the import that brought it."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="votes")
    item = models.ForeignKey(Item, models.RESTRICT, related_name="votes", db_index=False)
    observer = models.ForeignKey(Observer, models.RESTRICT, related_name="votes")
    # By their numbers in the study, which need no join and no index.
    question = models.PositiveSmallIntegerField(default=1)
    round = models.PositiveSmallIntegerField(default=FIRST_ROUND)
    # The answer is one of these. With neither it is "cannot judge".
    label = models.ForeignKey(Label, models.RESTRICT, null=True, related_name="votes")
    value = models.FloatField(null=True)
    kind = models.PositiveSmallIntegerField(choices=Kind, default=Kind.REGULAR)
    turn = models.ForeignKey(Turn, models.RESTRICT, null=True, related_name="votes", db_index=False)
    corrects = models.OneToOneField("self", models.RESTRICT, null=True, related_name="correction")
    imported = models.ForeignKey(Import, models.RESTRICT, null=True, related_name="votes")
    instructions_version = models.PositiveIntegerField(null=True)
    seconds = models.FloatField(null=True)  # with the image on screen, for the whole turn
    cast_at = models.FloatField(null=True)  # Unix time, since millions of datetimes are slow to load
    unblinded = models.BooleanField(default=False)
    display_changed = models.BooleanField(default=False)
    sure = models.BooleanField(null=True)

    # No count reads these. Exports, imports and the API carry them along under these names.
    DETAILS = "instructions_version", "unblinded", "display_changed", "sure"

    objects = Votes.as_manager()

    class Meta:
        indexes = [models.Index(fields=["item", "observer"], name="votes_on_an_item")]
        # So that a request that is sent twice adds nothing.
        constraints = [models.UniqueConstraint(fields=["turn", "question"], name="one_answer_in_a_turn")]
