"""What the results pages show, as it was last worked out, and the truth that a study may be scored against."""

from pathlib import PurePosixPath

from django.db import models

from cytoquorum.annotate.models.shown import Shown
from cytoquorum.annotate.models.studies import Study


class Snapshot(models.Model):
    """The latest state of one results page. It is a cache: deleting it loses nothing."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="snapshots")
    page = models.CharField(max_length=40)
    selection = models.TextField(default="")  # a `Selection.key`
    format = models.PositiveSmallIntegerField()  # one in another format is worked out again
    revision = models.PositiveBigIntegerField()  # the study's
    content: "models.JSONField[Shown, Shown]" = models.JSONField()
    arrays = models.BinaryField(default=b"")  # for a page that lists items, packed by `analysis.stored`
    charts = models.JSONField(default=dict)  # name: StoredChart; they follow the content, one at a time
    undrawn = models.JSONField(default=list)  # the charts that are missing or older than the content, oldest first
    retired = models.JSONField(default=dict)  # the drawings before those, which an open page may still ask for
    edition = models.PositiveBigIntegerField(default=0)  # rises with each change of the row
    started_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "page", "selection"], name="one_snapshot_of_a_page")]


class Truth(models.Model):
    """An uploaded table of true labels. It scores the votes, and never changes them."""

    study = models.OneToOneField(Study, models.CASCADE, related_name="truth")
    name = models.CharField(max_length=255)
    file = models.CharField(max_length=200)
    items = models.PositiveIntegerField()

    @property
    def edition(self) -> str:
        """Changes whenever the table, or the meaning of its labels, does."""
        return PurePosixPath(self.file).stem
