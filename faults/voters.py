"""Observers who vote without a pause and, like the labelling page, send a vote again until it is acknowledged."""

import collections
import contextlib
import http.client
import random
import threading
import time
from collections.abc import Iterator
from typing import Any

from benchmarks import site as benchmark
from faults.site import Site, holds

LONGEST_RUN = 1800  # seconds


class Voter(benchmark.Browser):
    def __init__(self, site: benchmark.Site, link: str) -> None:
        super().__init__(site, link)
        self.seconds: list[float] = []
        self.errors: list[str] = []

    def keep_voting(self, ended: threading.Event) -> None:
        deadline = time.monotonic() + LONGEST_RUN
        self._until_acknowledged(ended, action="look")
        while self.turns and not ended.is_set() and time.monotonic() < deadline:
            started, token, label = time.perf_counter(), self.turns[0], random.choice(self.site.labels)
            if self._until_acknowledged(ended, action="vote", token=token, label=label, seconds=1.0):
                self.acknowledged.append((token, label))
                self.seconds.append(time.perf_counter() - started)

    def _until_acknowledged(self, ended: threading.Event, **form: Any) -> bool:
        for _ in range(400):
            try:
                self.answer(**form)
                return True
            except (OSError, http.client.HTTPException) as error:
                self.errors.append(f"{type(error).__name__}: {error}")
                self.connection.close()
                time.sleep(0.3)
        ended.set()
        return False


def sign_in(site: Site, study: dict[str, Any]) -> list[Voter]:
    """`study` is what `benchmarks.simulated_study.build` returns."""
    served = benchmark.Site(site.port, 0, site.scratch, **study)
    return [Voter(served, link) for link in served.observers]


@contextlib.contextmanager
def voting(voters: list[Voter]) -> Iterator[None]:
    ended = threading.Event()
    threads = [threading.Thread(target=voter.keep_voting, args=[ended], daemon=True) for voter in voters]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        ended.set()
    for thread in threads:
        thread.join()


def acknowledged(voters: list[Voter]) -> list[tuple[str, int]]:
    return [vote for voter in voters for vote in voter.acknowledged]


def check_votes(voters: list[Voter]) -> None:
    from cytoquorum.annotate.models.observers import Observer
    from cytoquorum.annotate.models.votes import Vote

    sent, cast = collections.Counter(acknowledged(voters)), Vote.objects.exclude(turn=None)
    stored = collections.Counter(cast.values_list("turn__token", "label_id"))
    holds(sent and not sent - stored, f"all {sent.total():,} acknowledged votes are stored", sent - stored)
    pairs = cast.values("observer", "item").distinct().count()
    totals = sum(Observer.objects.exclude(user=None).values_list("answered", flat=True))
    holds(stored.total() == sent.total() == pairs == totals, "none is doubled", (stored.total(), pairs, totals))
