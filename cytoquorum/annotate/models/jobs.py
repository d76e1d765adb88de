"""Background work."""

from datetime import timedelta
from typing import Literal, NamedTuple

from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from cytoquorum.annotate.models.accounts import User
from cytoquorum.annotate.models.studies import Study


class Queue(models.TextChoices):
    """Each has workers of its own, so that short work never waits behind long work."""

    QUICK = "quick"  # overlays and previews: someone is waiting, for a second at most
    RESULTS = "results"  # snapshots and charts
    FILES = "files"  # uploads, imports and exports
    MODELS = "models"  # training, and applying what was trained
    EXPERIMENTS = "experiments"  # what may take many minutes: experiments, searches and the paper's models


class Wait(NamedTuple):
    reason: Literal["own study", "other studies", "no worker", "starting"]
    title: str = ""  # of the study's own job that comes first. Those of other studies are not told.


NO_WORKER_AFTER = timedelta(seconds=30)


class Job(models.Model):
    class State(models.TextChoices):
        WAITING = "waiting"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"

    study = models.ForeignKey(Study, models.CASCADE, related_name="jobs")
    by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    task = models.CharField(max_length=200)  # the name of a `jobs.Task`
    title = models.CharField(max_length=200)
    queue = models.CharField(max_length=12, choices=Queue)
    arguments = models.JSONField(default=dict)
    state = models.CharField(max_length=10, choices=State, default=State.WAITING)
    attempts = models.PositiveSmallIntegerField(default=0)
    step = models.CharField(max_length=200, blank=True)
    done = models.PositiveBigIntegerField(default=0)
    total = models.PositiveBigIntegerField(default=0)
    result = models.JSONField(null=True)
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    run_after = models.DateTimeField(default=timezone.now)
    heartbeat = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["state", "queue"], name="jobs_by_state")]
        constraints = [
            models.CheckConstraint(
                condition=~Q(state="running") | Q(heartbeat__isnull=False), name="a_running_job_has_a_heartbeat"
            )
        ]

    def get_absolute_url(self) -> str:
        return reverse("job", args=[self.study.slug, self.pk])

    @property
    def active(self) -> bool:
        return self.state in (Job.State.WAITING, Job.State.RUNNING)

    @property
    def waits_for(self) -> Wait | None:
        """Why a waiting job has not started."""
        if self.state != Job.State.WAITING:
            return None
        now, others = timezone.now(), Job.objects.filter(queue=self.queue).exclude(pk=self.pk)
        running = others.filter(state=Job.State.RUNNING)
        if own := running.filter(study=self.study_id).values_list("title", flat=True).first():
            return Wait("own study", own)
        if self.run_after <= now and running.exists():
            return Wait("other studies")
        since = now - NO_WORKER_AFTER
        if self.run_after < since and not others.filter(heartbeat__gt=since).exists():
            return Wait("no worker")
        return Wait("starting")
