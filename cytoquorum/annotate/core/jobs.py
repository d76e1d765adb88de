"""Declaring background work and queueing it. `hosting/worker.py` runs it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from importlib import import_module
from typing import Any, Generic, TypedDict, TypeVar, cast

from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils import timezone

from cytoquorum.annotate.core.database import lock, writing
from cytoquorum.annotate.models.accounts import User
from cytoquorum.annotate.models.jobs import Job, Queue
from cytoquorum.annotate.models.studies import Study

ACTIVE = [Job.State.WAITING, Job.State.RUNNING]
LONGEST_DELAY = timedelta(seconds=90)  # of any job
REST_AFTER_FAILURE = timedelta(minutes=1)

Result = TypeVar("Result", bound=Mapping[str, object] | None)


class Listed(TypedDict):
    """A list in a job's result, which may be cut short."""

    count: int
    listed: list[str]


def first_of(lines: list[str], most: int = 200) -> Listed:
    return {"count": len(lines), "listed": lines[:most]}


def seconds_until(moment: datetime | None, *, at_most: float) -> float:
    """A moment that is further off than it ever could be was stored before the clock was set back, and has passed."""
    seconds = (moment - timezone.now()).total_seconds() if moment else 0
    return seconds if 0 < seconds <= at_most else 0


def due() -> Q:
    """The jobs whose time has come, or that date from before the clock was set back."""
    now = timezone.now()
    return ~Q(run_after__gt=now, run_after__lte=now + LONGEST_DELAY, created_at__lte=now)


@dataclass(frozen=True)
class Task(Generic[Result]):
    """A function `(job, progress, **arguments)` that returns None, or JSON in a TypedDict that fits stored jobs too.

    A job whose worker dies runs again from the start, so the function must be safe to repeat, and should publish
    what it made in one last transaction.
    """

    name: str  # stored in its jobs, so a new one takes a migration
    function: Callable[..., Result]
    queue: Queue
    title: str
    template: str  # shows `job.result` on the job's page
    keep: bool  # False for routine work, whose row is deleted when it is done, with those of its failures

    def jobs(self, study: Study) -> QuerySet[Job]:
        return Job.objects.filter(study=study, task=self.name)

    def result_of(self, job: Job) -> Result:
        return cast(Result, job.result)

    def pending(self, study: Study, **arguments: Any) -> Job | None:
        """The latest such job, if it is under way, or stopped so lately that another would fare no better."""
        job = next((job for job in self.jobs(study).reverse() if job.arguments == arguments), None)
        return job if job and (job.active or abs(timezone.now() - job.run_after) < REST_AFTER_FAILURE) else None

    def renew(self, study: Study, *, delay: float = 0, **arguments: Any) -> Job:
        """For whoever finds a stored result stale, however often: the job that brings it up to date, or failed to."""
        return self.pending(study, **arguments) or self.enqueue(study, delay=delay, **arguments)

    def enqueue(self, study: Study, *, by: User | None = None, delay: float = 0, **arguments: Any) -> Job:
        """Queue a job, unless the very same one is waiting already."""
        with writing():
            lock(f"{self.name} {study.pk}")
            same = (job for job in self.jobs(study).filter(state=Job.State.WAITING) if job.arguments == arguments)
            return next(same, None) or Job.objects.create(
                study=study,
                by=by,
                task=self.name,
                title=self.title,
                queue=self.queue,
                arguments=arguments,
                run_after=timezone.now() + timedelta(seconds=delay),
            )


_registered: dict[str, Task] = {}


def task(
    name: str, queue: Queue, title: str, *, template: str = "", keep: bool = True
) -> Callable[[Callable[..., Result]], Task[Result]]:
    """Register a task. Its module must be in the setting TASK_MODULES."""

    def register(function: Callable[..., Result]) -> Task[Result]:
        _registered[name] = Task(name, function, queue, title, template, keep)
        return _registered[name]

    return register


def named(name: str) -> Task:
    """How a worker finds a job's task, and how a package asks for a task that it may not import."""
    subject = name.partition(".")[0]  # a fresh worker loads little but the modules that are named after it
    for module in sorted(settings.TASK_MODULES, key=lambda module: subject not in module):
        if name in _registered:
            break
        import_module(module)
    return _registered[name]


def cancel(*, job: Job) -> None:
    """A running job stops at its next report of progress."""
    with writing():
        Job.objects.filter(pk=job.pk, state__in=ACTIVE).update(state=Job.State.CANCELLED)


def retry(*, job: Job) -> None:
    with writing():
        stopped = Job.objects.filter(pk=job.pk, state__in=[Job.State.FAILED, Job.State.CANCELLED])
        stopped.update(state=Job.State.WAITING, run_after=timezone.now(), error="", done=0)
