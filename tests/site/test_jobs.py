from datetime import timedelta

from django.utils import timezone

from cytoquorum.analysis.errors import InputError
from cytoquorum.annotate import jobs, worker
from cytoquorum.annotate.models.jobs import Job, Queue
from tests.build import run_jobs


@jobs.task(Queue.FILES, "Trying")
def attempt(job, progress, *, crashes=0, refuse=False, cancel=False):
    if refuse:
        raise InputError("That file is empty.")
    if job.attempts <= crashes:
        raise RuntimeError("out of luck")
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


def test_a_job_whose_worker_died_runs_again_and_a_live_one_is_left_alone(study):
    dead, alive = attempt.enqueue(study), attempt.enqueue(study, crashes=1)
    for job, silence in ((dead, 60), (alive, 1)):
        heartbeat = timezone.now() - timedelta(seconds=silence)
        Job.objects.filter(pk=job.pk).update(state="running", attempts=1, heartbeat=heartbeat)
    worker.recover_lapsed_jobs()
    run_jobs()
    assert list(Job.objects.values_list("state", "result")) == [("done", {"attempts": 2}), ("running", None)]
