"""Keeping results pages up to date while someone watches them.

A page shows its last snapshot at once, and calls `watch` each time it is opened or polled. Only that queues work. A
worker publishes the numbers first, and then the charts one by one.
"""

import time
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from django.db.models import F, QuerySet
from django.utils import timezone

from cytoquorum.analysis.figures.chart import Chart
from cytoquorum.analysis.progress import Progress
from cytoquorum.annotate.core import charts
from cytoquorum.annotate.core.database import writing
from cytoquorum.annotate.core.jobs import due, seconds_until, task
from cytoquorum.annotate.models.jobs import Job, Queue
from cytoquorum.annotate.models.results import Snapshot
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.results import downloads
from cytoquorum.annotate.results.selection import USUAL, Selection

if TYPE_CHECKING:
    from cytoquorum.annotate.results.result_pages import Content, Results

FORMAT = 5  # raise it when the content of a page changes shape
SHORTEST_GAP = timedelta(seconds=1.5)  # between two snapshots of a page
NOTICEABLY_OLD = timedelta(seconds=6)
MOST_KEPT = 40  # for each study, beside its summary
CHARTS_SHARE = 0.25  # before they give way to other work, charts get this share of the time that the numbers took
SUMMARY = "summary"


@dataclass(frozen=True)
class Watched:
    snapshot: Snapshot | None
    stale: bool
    error: str  # of the last attempt to bring it up to date

    @property
    def behind(self) -> bool:
        """Worth telling the reader. While votes stream in, a snapshot is always a moment old."""
        return self.snapshot is None or (self.stale and abs(timezone.now() - self.snapshot.started_at) > NOTICEABLY_OLD)

    @property
    def state(self) -> str:
        """Changes whenever the page would look different."""
        edition = f"{self.snapshot.pk}.{self.snapshot.edition}" if self.snapshot else "none"
        return f"{edition}.{self.behind:d}.{bool(self.error):d}"


def watch(study: Study, page: str, selection: Selection = USUAL) -> Watched:
    """The page's last snapshot. If that is out of date, the next is asked for."""
    snapshot = _latest(study, page, selection)
    stale = snapshot is None or snapshot.revision < study.revision
    if snapshot and not (stale or snapshot.undrawn):
        return Watched(snapshot, stale, error="")
    too_soon_until = snapshot.started_at + SHORTEST_GAP if snapshot and stale else None
    delay = seconds_until(too_soon_until, at_most=SHORTEST_GAP.total_seconds())
    job = refresh.renew(study, delay=delay, page=page, **selection.arguments)
    if stale and job.state == Job.State.RUNNING:  # it may be drawing charts, which give way to a job that waits
        refresh.enqueue(study, delay=delay, page=page, **selection.arguments)
    return Watched(snapshot, stale, job.error)


def forget_failures(*, study: Study) -> None:
    """So that the next look at a page tries again at once."""
    with writing():
        refresh.jobs(study).filter(state=Job.State.FAILED).delete()


def forget(*, study: Study) -> None:
    """Delete all that was worked out, as when a name in it must go."""
    _remove(study, Snapshot.objects.filter(study=study))
    downloads.remove_old(study, before=timezone.now())


def _rows(study: Study, page: str, selection: Selection) -> QuerySet[Snapshot]:
    return Snapshot.objects.filter(study=study, page=page, selection=selection.key)


def _latest(study: Study, page: str, selection: Selection) -> Snapshot | None:
    return _rows(study, page, selection).filter(format=FORMAT).defer("content", "arrays").first()


def _has_work(job: Job, snapshot: Snapshot | None) -> bool:
    if snapshot is None:
        return True
    if snapshot.revision >= job.study.revision:
        return bool(snapshot.undrawn)
    # One that was queued while this snapshot was being made comes too soon after it. The page will ask again.
    return abs(job.run_after - snapshot.started_at) >= SHORTEST_GAP


@task("results.refresh", Queue.RESULTS, "Working out the results", keep=False)
def refresh(job: Job, progress: Progress, page: str, **chosen: Any) -> None:
    from cytoquorum.annotate.results import result_pages

    study, started_at, started = job.study, timezone.now(), time.monotonic()
    selection = Selection(**chosen)
    if _has_work(job, _latest(study, page, selection)):
        results = result_pages.results_of(study, selection)
        content = result_pages.build(page, results)
        undrawn = _publish(study, page, results, content, started_at)
        patience = time.monotonic() + (time.monotonic() - started) * CHARTS_SHARE
        for name in undrawn:
            _draw(study, page, selection, content.charts[name])
            if time.monotonic() > patience and _someone_waits():
                break
        others = Snapshot.objects.filter(study=study).exclude(page=SUMMARY, selection="")
        # Never this one, though the others look newer if the clock was set back.
        _remove(study, others.order_by("-started_at").exclude(started_at__gt=started_at)[MOST_KEPT:])


def _someone_waits() -> bool:
    return Job.objects.filter(due(), state=Job.State.WAITING, queue=Queue.RESULTS).exists()


def _publish(study: Study, page: str, results: "Results", content: "Content", started_at: datetime) -> list[str]:
    """Store the numbers, and return the names of the charts to draw."""
    selection, revision = results.selection, results.study.revision
    with writing():
        row = _rows(study, page, selection).select_for_update().defer("content", "arrays").first()
        row = row or Snapshot(study=study, page=page, selection=selection.key, format=FORMAT, revision=0)
        if row.pk and row.format == FORMAT and row.revision >= revision:
            return row.undrawn if row.revision == revision else []
        gone = [drawn.pop(name) for drawn in (row.charts, row.retired) for name in set(drawn) - set(content.charts)]
        longest_waiting = [name for name in row.undrawn if name in content.charts]
        row.undrawn = list(dict.fromkeys([*longest_waiting, *content.charts]))
        row.format, row.revision = FORMAT, revision
        row.content, row.arrays, row.started_at = content.shown, content.arrays, started_at
        row.edition += 1
        row.save()
    charts.discard(study, gone)
    return row.undrawn


def _draw(study: Study, page: str, selection: Selection, chart: Chart) -> None:
    """With no PNG, which takes longer than the rest together and is seldom wanted: `downloads.py` makes it."""
    drawn = charts.store(study, chart, png=False)
    with writing():
        rows = _rows(study, page, selection)
        if (row := rows.select_for_update().defer("content", "arrays").first()) is None:
            gone = drawn
        else:
            gone = row.retired.pop(chart.name, None)
            if chart.name in row.charts:
                row.retired[chart.name] = row.charts[chart.name]
            undrawn = [name for name in row.undrawn if name != chart.name]
            charts_now = row.charts | {chart.name: drawn}
            rows.update(charts=charts_now, retired=row.retired, undrawn=undrawn, edition=F("edition") + 1)
    charts.discard(study, [gone] if gone else [])


def _remove(study: Study, rows: QuerySet[Snapshot]) -> None:
    for row in rows.only("charts", "retired"):
        with writing():
            Snapshot.objects.filter(pk=row.pk).delete()
        charts.discard(study, [*row.charts.values(), *row.retired.values()])
