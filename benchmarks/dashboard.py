"""How soon a vote shows on the dashboard, and how long the results pages of very large studies take to open.

python -m benchmarks.dashboard [live] [million] [new_vote] [after_idling] [crowd] [--before CHECKOUT]
"""

import os
import random
import re
import shutil
import statistics
import threading
import time

import psutil

from benchmarks.site import SLUG, Browser, running_site
from benchmarks.versions import run_parts

STUDY = f"/studies/{SLUG}/"
TABS = ["agreement", "observers", "consensus", "cohorts", "groups", "estimate", "planner", "truth"]
TRIALS = 25
REPEATS = 5


def live() -> None:
    """From a vote's acknowledgement to its count on an open dashboard in Chromium, at the paper's size."""
    from playwright.sync_api import sync_playwright

    with running_site(617, observers=1, votes=6170, voters=10) as site, sync_playwright() as playwright:
        observer, votes = Browser(site, site.observers[0]), 6170
        chromium = playwright.chromium.launch(executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium"))
        page = chromium.new_page(base_url=site.url)
        page.goto(site.coordinator)
        page.goto(f"{STUDY}dashboard/")
        page.locator("#chart-consensus-growth img").wait_for(timeout=120_000)
        # The worst case is a vote just after a snapshot, which has to wait out the gap between two.
        for name, longest_pause in [("at any moment", 3.0), ("straight after an update", 0.0)]:
            seconds = []
            for _ in range(TRIALS if longest_pause else TRIALS // 2):
                time.sleep(random.uniform(0, longest_pause))
                observer.vote()
                started, votes = time.perf_counter(), votes + 1
                while f"cast {votes:,} votes" not in page.locator("#headline").inner_text():
                    time.sleep(0.02)
                seconds.append(time.perf_counter() - started)
            print(f"A vote {name} shows after {statistics.median(seconds):.2f} s, at worst {max(seconds):.2f} s")


def _first_snapshot(coordinator: Browser, path: str) -> tuple[str, float]:
    started = time.perf_counter()
    while "Working out the results…" in (page := coordinator.call(STUDY + path).decode()):
        time.sleep(0.3)
    assert "could not be worked out" not in page, path
    return page, time.perf_counter() - started


def _slowest_opening(coordinator: Browser, path: str, repeats: int = REPEATS, pause: float = 0) -> float:
    seconds = []
    for _ in range(repeats):
        time.sleep(pause)
        started = time.perf_counter()
        page = coordinator.call(STUDY + path).decode()
        assert "data-revision" in page, f"{path} showed no snapshot"
        for chart in re.findall(r'<img src="(\S+/charts/\S+)"', page):
            coordinator.call(chart)
        seconds.append(time.perf_counter() - started)
    return max(seconds)


def million() -> None:
    """Opening the dashboard, with its charts, while votes keep its snapshot stale and the worker busy."""
    with running_site(100_000, observers=1, votes=1_000_000, voters=200) as site:
        coordinator, observer = Browser(site, site.coordinator), Browser(site, site.observers[0])
        print(f"1,000,000 votes: the first snapshot takes {_first_snapshot(coordinator, 'dashboard/')[1]:.1f} s")
        done = threading.Event()

        def keep_voting() -> None:
            while not done.wait(0.5):
                observer.vote()

        voting = threading.Thread(target=keep_voting)
        voting.start()
        try:
            slowest = _slowest_opening(coordinator, "dashboard/", repeats=30, pause=0.4)
        finally:
            done.set()
            voting.join()
        print(f"1,000,000 votes: the dashboard opens in at most {slowest:.3f} s while the next is computed")


def new_vote() -> None:
    """From a vote to its count on the dashboard of a million, with a worker that is there already."""
    with running_site(100_000, observers=1, votes=1_000_000, voters=200, queues=["results"]) as site:
        coordinator, observer = Browser(site, site.coordinator), Browser(site, site.observers[0])
        [worker] = [child for child in psutil.Process().children() if "worker" in child.cmdline()]
        _first_snapshot(coordinator, "dashboard/")
        for votes in range(1_000_001, 1_000_004):
            site.wait_for_workers("results")
            time.sleep(1.5)  # the gap between two snapshots
            observer.vote()
            started, used = time.perf_counter(), sum(worker.cpu_times()[:2])
            while f"cast {votes:,} votes" not in coordinator.call(f"{STUDY}dashboard/").decode():
                time.sleep(0.1)
            seconds, used = time.perf_counter() - started, sum(worker.cpu_times()[:2]) - used
            size = worker.memory_info().rss / 2**20
            print(f"A new vote shows after {seconds:.1f} s, and {used:.1f} CPU s of a worker of {size:.0f} MiB")


def after_idling() -> None:
    """Opening a dashboard that is out of date, when every worker has left. They are told to, to save the wait."""
    for items, cast, voters in (617, 6170, 10), (100_000, 1_000_000, 200):
        with running_site(items, observers=1, votes=cast, voters=voters, queues=["results files"]) as site:
            coordinator, observer = Browser(site, site.coordinator), Browser(site, site.observers[0])
            [supervisor] = [child for child in psutil.Process().children() if "worker" in child.cmdline()]
            _first_snapshot(coordinator, "dashboard/")
            for votes in range(cast + 1, cast + 4):
                observer.vote()
                site.wait_for_workers()
                for worker in supervisor.children():
                    worker.terminate()
                time.sleep(2)  # the gap between two starts
                started = time.perf_counter()
                assert f"cast {votes - 1:,} votes" in coordinator.call(f"{STUDY}dashboard/").decode()
                stored = time.perf_counter() - started
                while f"cast {votes:,} votes" not in coordinator.call(f"{STUDY}dashboard/").decode():
                    time.sleep(0.3)  # as the page does
                fresh = time.perf_counter() - started
                used = sum(sum(worker.cpu_times()[:2]) for worker in supervisor.children())
                print(f"{cast:,} votes: stored figures in {stored:.2f} s, fresh in {fresh:.1f} s ({used:.1f} CPU s)")


def crowd() -> None:
    """Every results page of 500,000 items, 5,000,000 votes and 2,000 observers."""
    with running_site(500_000, observers=1, votes=5_000_000, voters=2000) as site:
        coordinator = Browser(site, site.coordinator)

        def report(path: str) -> str:
            page, first = _first_snapshot(coordinator, path)
            print(f"{path:45} opens in {_slowest_opening(coordinator, path):.3f} s; first snapshot {first:.1f} s")
            return page

        for path in ["dashboard/", *(f"dashboard/{tab}/" for tab in TABS)]:
            report(path)
        for query in ["", "?show=disputed&page=500", f"?label={site.labels[0]}&group=patient+7", "?search=.png"]:
            report(f"gallery/{query}")
        report(re.findall(r"observers/\d+/", report("people/?order=agreement"))[0])


if __name__ == "__main__":
    run_parts(__doc__, live, million, new_vote, after_idling, crowd)
