"""Observers: the seats in a study to which votes belong."""

from django.db import models

from cytoquorum.annotate.models.accounts import User
from cytoquorum.annotate.models.studies import Study


class Observer(models.Model):
    """A person with an account, someone who is invited, or a name from an imported table."""

    class Experience(models.TextChoices):
        EXPERT = "expert", "I judge images like these in my work"
        NEW = "new", "I am new to them"

    class ColourVision(models.TextChoices):
        NORMAL = "normal", "Normal"
        DEFICIENT = "deficient", "I have trouble telling some colours apart"
        UNKNOWN = "unknown", "I don't know"

    study = models.ForeignKey(Study, models.CASCADE, related_name="observers")
    name = models.CharField(max_length=200)
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="seats")
    cohort = models.CharField(max_length=60, blank=True)
    experience = models.CharField(max_length=10, choices=Experience, blank=True)
    colour_vision = models.CharField(max_length=10, choices=ColourVision, blank=True)
    accepted_version = models.PositiveIntegerField(default=0)  # of the instructions; 0 until they accept
    unblinded = models.BooleanField(default=False)  # has seen the results
    left_out_reason = models.TextField(blank=True)
    blocks_dealt = models.PositiveIntegerField(default=0)
    # Running totals, so that no page has to count millions of votes.
    answered = models.PositiveIntegerField(default=0)
    timed = models.PositiveIntegerField(default=0)
    seconds = models.FloatField(default=0)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["study", "name"], name="one_observer_of_a_name"),
            models.UniqueConstraint(fields=["study", "user"], name="one_seat_for_an_account"),
        ]
