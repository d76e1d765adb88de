"""Nothing waits for a time that was stored before the clock was set back."""

import time
from datetime import timedelta

import pytest
from django.utils import timezone

from cytoquorum.annotate.classifiers import training
from cytoquorum.annotate.hosting import worker
from cytoquorum.annotate.models.classifiers import Retraining
from cytoquorum.annotate.models.jobs import Job
from cytoquorum.annotate.results import snapshots
from tests.build import run_jobs
from tests.crowds import look, make_crowd, work
from tests.site.results import cast, quick_charts  # noqa: F401

HOURS = 3 * 3600


@pytest.fixture
def set_back(monkeypatch):
    def by(seconds):
        now, epoch = timezone.now, time.time
        monkeypatch.setattr(timezone, "now", lambda: now() - timedelta(seconds=seconds))
        monkeypatch.setattr(time, "time", lambda: epoch() - seconds)

    return by


@pytest.mark.parametrize("seconds", [30, HOURS])
@pytest.mark.parametrize("asked_before", [False, True])
def test_the_dashboard_stays_live(study, set_back, seconds, asked_before):
    cast(study, {"a": "yyy"})
    snapshots.watch(study, "summary")
    run_jobs()
    cast(study, {"b": "yyn"})
    study.refresh_from_db()
    if asked_before:
        snapshots.watch(study, "summary")
    set_back(seconds)
    assert snapshots.watch(study, "summary").behind
    assert worker.run_next()
    assert not snapshots.watch(study, "summary").stale


def test_a_failure_rests_for_a_minute_and_is_forgotten_by_the_next_success(study, set_back):
    failed = snapshots.refresh.enqueue(study, page="summary")
    Job.objects.update(state="failed", error="No luck")
    assert snapshots.watch(study, "summary").error == "No luck" and list(Job.objects.all()) == [failed]
    set_back(HOURS)
    snapshots.watch(study, "summary")
    assert worker.run_next() and not Job.objects.exists()


def test_a_job_whose_worker_died_is_taken_up(study, set_back):
    snapshots.watch(study, "summary")
    Job.objects.update(state="running", attempts=1, heartbeat=timezone.now())
    set_back(HOURS)
    worker.recover_lapsed_jobs()
    assert worker.run_next() and not Job.objects.exists()


@pytest.mark.parametrize(("seconds", "wait"), [(0, 11), (HOURS, 1)])
def test_retraining_rests_no_longer_than_it_would_have(study, set_back, seconds, wait):
    Retraining.objects.create(study=study, due=timezone.now() + timedelta(seconds=10))
    set_back(seconds)
    training.schedule_retraining()
    job = training.retrain.jobs(study).get()
    assert (job.run_after - job.created_at).total_seconds() == pytest.approx(wait, abs=1)


def test_someone_who_walked_away_holds_no_images(coordinator, set_back):
    _, (absent, *others) = make_crowd(coordinator, items=8, people=6)
    look(absent)
    assert [len(work(seat)) for seat in others] == [8, 8, 8, 8, 0]
    set_back(HOURS)
    assert len(work(others[-1])) == 8
