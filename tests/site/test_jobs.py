import contextlib
import errno
import os
import subprocess
import sys
import threading
from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session
from django.db import connection
from django.utils import timezone

from cytoquorum.analysis.errors import InputError
from cytoquorum.annotate.core import jobs, outages
from cytoquorum.annotate.hosting import chores, housekeeping, supervising, worker
from cytoquorum.annotate.models.jobs import Job, Queue
from tests.build import make_study, run_jobs


@jobs.task("trying", Queue.FILES, "Trying")
def attempt(job, progress, *, crashes=0, refuse=False, cancel=False, full=False, stop=False):
    if refuse:
        raise InputError("That file is empty.")
    if job.attempts <= crashes:
        raise RuntimeError("out of luck")
    if full:
        raise OSError(errno.ENOSPC, "No space left on device")
    if stop:
        worker.put_back(and_then=sys.exit)
    if cancel:
        jobs.cancel(job=job)
        progress("Working", 1, 2)
    return {"attempts": job.attempts}


def outcome(study, **arguments):
    job = attempt.enqueue(study, **arguments)
    run_jobs()
    return Job.objects.get(pk=job.pk)


def test_the_same_job_waits_once(study):
    assert attempt.enqueue(study, crashes=1) == attempt.enqueue(study, crashes=1) != attempt.enqueue(study)


def test_a_crash_is_retried_up_to_three_times_and_then_shown(study, signed_in):
    assert outcome(study, crashes=2).result == {"attempts": 3}
    failed = outcome(study, crashes=3)
    assert (failed.state, failed.attempts) == ("failed", 3)
    assert "out of luck" in signed_in.get(failed.get_absolute_url()).text
    signed_in.post(f"{failed.get_absolute_url()}retry/")
    run_jobs()
    assert Job.objects.get(pk=failed.pk).state == "done"


def test_bad_input_fails_at_once_with_its_message(study):
    job = outcome(study, refuse=True)
    assert (job.state, job.attempts, job.error) == ("failed", 1, "That file is empty.")


def test_a_cancelled_job_stops_at_its_next_report(study):
    job = outcome(study, cancel=True)
    assert (job.state, job.result) == ("cancelled", None)


def test_a_job_whose_worker_died_runs_again_and_a_live_one_is_left_alone(study, coordinator):
    dead, alive = attempt.enqueue(study), attempt.enqueue(make_study(coordinator, items=0))
    for job, silence in ((dead, 60), (alive, 1)):
        heartbeat = timezone.now() - timedelta(seconds=silence)
        Job.objects.filter(pk=job.pk).update(state="running", attempts=1, heartbeat=heartbeat)
    worker.recover_lapsed_jobs()
    run_jobs()
    assert list(Job.objects.values_list("state", "result")) == [("done", {"attempts": 2}), ("running", None)]


def test_a_full_disk_fails_a_job_at_once_in_plain_words(study):
    job = outcome(study, full=True)
    assert (job.state, job.attempts, job.error) == ("failed", 1, outages.FULL)


def test_a_job_that_is_put_back_uses_up_no_attempt(study):
    job = attempt.enqueue(study, stop=True)
    with pytest.raises(SystemExit):
        worker.run_next()
    job.refresh_from_db()
    assert (job.state, job.attempts, job.result) == ("waiting", 0, None)


def test_a_study_has_one_running_job_in_a_queue_and_holds_up_no_other(study, coordinator):
    first, _, other = attempt.enqueue(study), attempt.enqueue(study, crashes=1), make_study(coordinator, items=0)
    attempt.enqueue(other)
    Job.objects.filter(pk=first.pk).update(state="running", heartbeat=timezone.now())
    run_jobs()
    assert list(Job.objects.values_list("state", flat=True)) == ["running", "waiting", "done"]


def set_running(job):
    Job.objects.filter(pk=job.pk).update(state="running", heartbeat=timezone.now())


def waited(job, seconds):
    Job.objects.filter(pk=job.pk).update(run_after=timezone.now() - timedelta(seconds=seconds))


def test_a_worker_is_started_only_for_a_job_that_no_other_will_take(study, coordinator):
    def needed():
        return [alive for alive in range(5) if supervising.needs_another(Queue.FILES, alive)]

    first = attempt.enqueue(study, delay=20)
    assert needed() == []
    waited(first, 5)
    assert needed() == [0]
    set_running(first)
    waited(attempt.enqueue(study, crashes=1), 5)
    assert needed() == []  # a study's own jobs take turns
    other = attempt.enqueue(make_study(coordinator, items=0))
    waited(other, 5)
    assert needed() == [0, 1]
    for _ in range(3):
        set_running(attempt.enqueue(make_study(coordinator, items=0)))
    assert needed() == [0, 1, 2]


def test_a_worker_does_its_jobs_and_then_leaves(study):
    job = attempt.enqueue(study)
    worker.work(Queue.FILES, leaves=lambda idle: idle > 0.1)
    assert Job.objects.get(pk=job.pk).state == "done"


def test_an_idle_worker_leaves_early_when_memory_is_short(tmp_path):
    environment = {**os.environ, "CYTOQUORUM_HOME": str(tmp_path), "DATABASE_URL": ""}
    command = [sys.executable, "-m", "cytoquorum", "worker", "files", "--supervised"]
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0) as one:
        for _ in range(120):  # well short of the time that it stays otherwise
            with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                one.stdin.write(b"!")
                one.wait(0.5)
        assert one.poll() == 0


def test_a_chore_that_fails_is_done_again(monkeypatch):
    monkeypatch.setattr(worker.time, "sleep", lambda _: None)
    calls = threading.Semaphore(0)

    def fail():
        calls.release()
        raise RuntimeError

    with chores.repeating(fail, seconds=0.01):
        assert calls.acquire(timeout=20) and calls.acquire(timeout=20)


def test_a_waiting_job_says_what_for_and_names_nothing_of_other_studies(study, coordinator, signed_in):
    job, other = attempt.enqueue(study), attempt.enqueue(make_study(coordinator, items=0))
    Job.objects.filter(pk=other.pk).update(title="A secret")

    def page():
        return signed_in.get(job.get_absolute_url()).text

    assert "Starting" in page()
    waited(job, 60)
    assert "Nothing has taken this up" in page()
    set_running(other)
    assert "works for another study" in page() and "A secret" not in page()
    set_running(attempt.enqueue(study, crashes=1))
    assert "Waiting for “Trying” in this study" in page()
    address = f"/api/studies/{study.slug}/jobs/{job.pk}/"
    assert signed_in.get(address).json()["waits_for"] == {"reason": "own study", "title": "Trying"}
    jobs.cancel(job=job)
    assert signed_in.get(address).json()["waits_for"] is None


def test_requests_that_queue_the_same_job_at_once_get_one(transactional_db, study):
    together = threading.Barrier(6)

    def enqueue():
        connection.ensure_connection()
        together.wait()
        attempt.enqueue(study)
        connection.close()

    threads = [threading.Thread(target=enqueue) for _ in range(together.parties)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert Job.objects.count() == 1


def test_old_jobs_and_sessions_are_pruned_and_results_are_kept(study, signed_in):
    kept, failed, waiting = outcome(study), outcome(study, refuse=True), attempt.enqueue(study, cancel=True)
    Job.objects.update(run_after=timezone.now() - timedelta(days=31))
    recent = Job.objects.create(study=study, queue=failed.queue, state="failed")
    Session.objects.create(session_key="old", expire_date=timezone.now())
    housekeeping.tidy()
    assert list(Job.objects.all()) == [kept, waiting, recent]
    assert list(Session.objects.values_list("pk", flat=True)) == [signed_in.session.session_key]
