"""Running jobs. Any number of workers may serve a queue: a job belongs to the one whose claim changed its row."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from typing import Any, NoReturn

from django import db
from django.db import connection
from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone

from cytoquorum.analysis.errors import InputError
from cytoquorum.annotate.core import jobs, outages
from cytoquorum.annotate.core.database import lock, writing
from cytoquorum.annotate.models.jobs import Job, Queue
from cytoquorum.annotate.results.analysing import free_memory

logger = logging.getLogger(__name__)

MOST_ATTEMPTS = 3
HEARTBEAT_SECONDS = 3
LAPSE = timedelta(seconds=30)
RETRY_DELAY = timedelta(seconds=5)
POLL_SECONDS = {Queue.QUICK: 0.03, Queue.RESULTS: 0.1, Queue.FILES: 0.05, Queue.MODELS: 0.1, Queue.EXPERIMENTS: 0.5}


class Withdrawn(BaseException):
    """The job was cancelled, or given to another worker. No task may catch this by accident."""


_claiming = threading.Lock()
_in_hand: list[Job] = []  # the job that this process claimed last


def work(queue: Queue, leaves: Callable[[float], bool]) -> None:
    """Run the queue's jobs, until `leaves` says so of the seconds that have passed without one."""
    idle_since = time.monotonic()
    while True:
        with surviving(f"The {queue} worker"):
            if queue in queues_with_work() and run_next([queue]):
                idle_since = time.monotonic()
                continue
            free_memory()
            time.sleep(POLL_SECONDS[queue])
        if leaves(time.monotonic() - idle_since):
            return


@contextlib.contextmanager
def surviving(who: str) -> Iterator[None]:
    """For a step of a loop that must outlast a full disk or a database's restart."""
    try:
        yield
    except Exception as error:
        outage = outages.explain(error)
        logger.error("%s goes on after an error. %s", who, outage or "", exc_info=not outage)
        connection.close()  # the next query connects again
        time.sleep(3)


def queues_with_work() -> set[Queue]:
    """In plain SQL, since it is asked many times a second."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT DISTINCT queue FROM annotate_job WHERE state = 'waiting'")
        return {Queue(queue) for (queue,) in cursor.fetchall()}


def claimable(queues: Sequence[str]) -> QuerySet[Job]:
    """A study has one running job in a queue, however many workers there are, so its jobs never race each other."""
    running = Job.objects.filter(state=Job.State.RUNNING, study=OuterRef("study"), queue=OuterRef("queue"))
    return Job.objects.filter(~Exists(running), state=Job.State.WAITING, queue__in=queues)


def run_next(queues: Sequence[str] = Queue.values, *, early: bool = False) -> bool:
    """Run the oldest job that is due (or, if `early`, any that waits), and say whether there was one."""
    waiting = claimable(queues)
    job = (waiting if early else waiting.filter(jobs.due())).first()
    if job is None:
        return False
    with _claiming, writing():
        lock(f"{job.queue} {job.study_id}")
        unclaimed = waiting.filter(pk=job.pk, attempts=job.attempts)
        if not unclaimed.update(state=Job.State.RUNNING, attempts=F("attempts") + 1, heartbeat=timezone.now()):
            return True
        job.attempts += 1
        _in_hand[:] = [job]
    _run(job)
    return True


def put_back(*, and_then: Callable[[], NoReturn]) -> NoReturn:
    """Another worker may start this process's job at once, and no attempt is used up. `and_then` ends the process."""
    with _claiming:  # so that it takes no other job meanwhile
        try:
            for job in _in_hand:
                _update(job, state=Job.State.WAITING, attempts=F("attempts") - 1, step="", done=0)
        finally:
            and_then()


def recover_lapsed_jobs() -> None:
    now = timezone.now()  # a heartbeat is in the future if the clock was set back since
    for job in Job.objects.filter(state=Job.State.RUNNING).exclude(heartbeat__range=(now - LAPSE, now + LAPSE)):
        _fail(job, "Its worker stopped before it was finished.", again=True)


def _run(job: Job) -> None:
    reported_at = 0.0

    def progress(step: str, done: int, total: int) -> None:
        nonlocal reported_at
        if time.monotonic() - reported_at > 0.5:
            reported_at = time.monotonic()
            if not _update(job, step=step[:200], done=done, total=total):
                raise Withdrawn

    try:
        with _heartbeat(job):
            task = jobs.named(job.task)
            result = task.function(job, progress, **job.arguments)
        if task.keep:
            _update(job, state=Job.State.DONE, result=result, error="")
        else:
            with writing():
                if _own_row(job).delete()[0]:
                    stopped = Job.objects.filter(study=job.study_id, task=job.task).exclude(state__in=jobs.ACTIVE)
                    stopped.filter(pk__in=[old.pk for old in stopped if old.arguments == job.arguments]).delete()
    except Withdrawn:
        pass
    except InputError as error:
        _fail(job, str(error), again=False)
    except Exception as error:
        outage = outages.explain(error)
        logger.error("Job %s (%s) failed: %s", job.pk, job.title, error, exc_info=not outage)
        if not connection.in_atomic_block:
            connection.close()  # it may be what broke
        _fail(job, outage or f"{type(error).__name__}: {error}", again=outage != outages.FULL)


def _own_row(job: Job) -> QuerySet[Job]:
    return Job.objects.filter(pk=job.pk, state=Job.State.RUNNING, attempts=job.attempts)


def _update(job: Job, **values: Any) -> bool:
    with writing():
        return bool(_own_row(job).update(heartbeat=timezone.now(), **values))


def _fail(job: Job, error: str, *, again: bool) -> None:
    state = Job.State.WAITING if again and job.attempts < MOST_ATTEMPTS else Job.State.FAILED
    _update(job, state=state, error=error.replace("\0", ""), run_after=timezone.now() + RETRY_DELAY)


@contextlib.contextmanager
def _heartbeat(job: Job) -> Iterator[None]:
    """Show that the job is alive, even while it is deep in a library and reports nothing."""
    ended = threading.Event()

    def beat() -> None:
        while not ended.wait(HEARTBEAT_SECONDS):
            try:
                _update(job)
            except db.Error:
                connection.close()  # the next beat may get through
        connection.close()

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
