"""What a study asks about each image: its questions, their labels, and examples of those."""

from django.db import models
from django.db.models import Q


class Questions(models.QuerySet["Question"]):
    def with_labels(self) -> "Questions":
        return self.prefetch_related("labels__examples")


class Question(models.Model):
    class Kind(models.TextChoices):
        CHOICE = "choice"
        NUMBER = "number"

    study = models.ForeignKey("Study", models.CASCADE, related_name="questions")
    number = models.PositiveSmallIntegerField()  # by which votes know it; it stays when the question is moved
    position = models.PositiveSmallIntegerField()
    name = models.CharField(max_length=60, blank=True)  # in tables and menus; a study's only question needs none
    text = models.CharField(max_length=200)
    kind = models.CharField(max_length=6, choices=Kind, default=Kind.CHOICE)
    asked_after = models.JSONField(default=list)  # ids of an earlier question's labels; with none it is always asked
    # Of a choice.
    ordered = models.BooleanField(default=False)
    cutoff = models.PositiveIntegerField(null=True, blank=True)  # a group is positive from this many positive items
    # Of a number. One that came with an imported table may have no range.
    minimum = models.FloatField(null=True, blank=True)
    maximum = models.FloatField(null=True, blank=True)
    step = models.FloatField(null=True, blank=True)
    unit = models.CharField(max_length=20, blank=True)
    cutoffs = models.JSONField(default=list)  # the values at which agreement is also given as a kappa

    objects = Questions.as_manager()

    class Meta:
        ordering = ["position"]
        constraints = [models.UniqueConstraint(fields=["study", "number"], name="one_question_of_a_number")]

    def __str__(self) -> str:
        return self.text

    @property
    def is_number(self) -> bool:
        return self.kind == self.Kind.NUMBER

    @property
    def allowed(self) -> str:
        """Which numbers it takes, in words."""
        ends = [f"{word} {end:.15g}" for word, end in (("from", self.minimum), ("to", self.maximum)) if end is not None]
        span = f"{' '.join(ends)} {self.unit}".strip() if ends else "any number" + (self.unit and f" in {self.unit}")
        return f"{span}, in steps of {self.step:.15g}" if self.step else span

    @property
    def condition(self) -> "models.QuerySet[Label]":
        """The answers after which it is asked."""
        return Label.objects.filter(pk__in=self.asked_after)


class Label(models.Model):
    question = models.ForeignKey(Question, models.CASCADE, related_name="labels")
    name = models.CharField(max_length=60)
    key = models.CharField(max_length=1)
    colour = models.CharField(max_length=7)
    position = models.PositiveSmallIntegerField()
    positive = models.BooleanField(default=False)

    class Meta:
        ordering = ["position"]
        constraints = [
            models.UniqueConstraint(fields=["question", "name"], name="one_label_of_a_name"),
            models.UniqueConstraint(fields=["question"], condition=Q(positive=True), name="one_positive_label"),
        ]


class Example(models.Model):
    """A picture that shows observers what a label means."""

    label = models.ForeignKey(Label, models.CASCADE, related_name="examples")
    file = models.CharField(max_length=200)
    digest = models.CharField(max_length=64, blank=True)  # of the pixels that it was drawn from, like an item's
    caption = models.CharField(max_length=200, blank=True)

    class Meta:
        ordering = ["id"]
