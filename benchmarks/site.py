"""A real server on a simulated study of any size, for the benchmarks of the site."""

import contextlib
import http.client
import http.cookies
import json
import os
import random
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
import urllib.parse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SLUG = "benchmark"
FILES = 617  # larger studies show the same files in rotation, as the peers' drivers do


@dataclass(frozen=True)
class Site:
    port: int
    pid: int  # of the web process
    home: Path
    labels: list[int]
    coordinator: str  # paths of sign-in links
    observers: list[str]

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def query(self, statement: str, *values: Any) -> list[Any]:
        with contextlib.closing(sqlite3.connect(self.home / "cytoquorum.sqlite3")) as database:
            return database.execute(statement, values).fetchall()

    def wait_for_workers(self, *queues: str) -> float:
        """Until the background work that pages or dealing asked for is done. Returns the seconds."""
        started = time.perf_counter()
        for queue in queues or ("files", "results"):
            while self.query("SELECT 1 FROM annotate_job WHERE state IN ('waiting', 'running') AND queue = ?", queue):
                time.sleep(0.05)
        return time.perf_counter() - started

    def is_reviewed(self) -> bool:
        """Whether a crowd's dealing has acted on every edit of the study."""
        return self.query("SELECT reviewed_edits FROM annotate_crowd") == self.query("SELECT edits FROM annotate_study")


class Browser:
    """The HTTP calls of one person's pages, on a connection that is kept alive."""

    def __init__(self, site: Site, link: str) -> None:
        self.site, self.link = site, link
        self.connection = http.client.HTTPConnection("127.0.0.1", site.port, timeout=180)
        self.cookies: dict[str, str] = {}
        self.turns: list[str] = []
        self.acknowledged: list[tuple[str, int]] = []
        self.call(link)

    def call(self, path: str, form: dict[str, Any] | None = None) -> bytes:
        headers = {"Cookie": "; ".join(f"{name}={value}" for name, value in self.cookies.items())}
        if form is not None:
            headers["Content-Type"], headers["Accept"] = "application/x-www-form-urlencoded", "application/json"
            headers["X-CSRFToken"] = self.cookies["csrftoken"]
        body = None if form is None else urllib.parse.urlencode(form, doseq=True).encode()
        self.connection.request("GET" if form is None else "POST", path, body, headers)
        response = self.connection.getresponse()
        content = response.read()
        for header in response.headers.get_all("Set-Cookie", []):
            self.cookies |= {name: cookie.value for name, cookie in http.cookies.SimpleCookie(header).items()}
        if response.status >= 400:
            raise http.client.HTTPException(f"{path}: {response.status} {content[:200]!r}")
        return content

    def answer(self, **form: Any) -> None:
        reply = json.loads(self.call(f"/observe/{SLUG}/answer/", {**form, "have": self.turns[1:]}))
        self.turns = [turn["token"] for turn in reply["turns"]]

    def vote(self) -> dict[str, float]:
        """All that the labelling page does for one label: the reply holds a coming image. Returns the seconds."""
        if not self.turns:
            self.answer(action="look")
        started, token, label = time.perf_counter(), self.turns[0], random.choice(self.site.labels)
        self.answer(action="vote", token=token, label=label, seconds=1.0)
        self.acknowledged.append((token, label))
        return {"vote": time.perf_counter() - started}


@contextlib.contextmanager
def running_site(
    items: int, observers: int = 11, votes: int = 0, queues: Sequence[str] = (), **settings: Any
) -> Iterator[Site]:
    """Serve a study with fresh observers. Its `votes` are by others: `voters` of them, if that is in `settings`."""
    with tempfile.TemporaryDirectory() as home:
        environment = {**os.environ, "CYTOQUORUM_HOME": home}
        plan = json.dumps({"items": items, "observers": observers, "votes": votes, **settings})
        made = subprocess.check_output([sys.executable, "-m", "benchmarks.simulated_study", plan], env=environment)
        with serving(environment, port := free_port(), queues) as server:
            yield Site(port, server.pid, Path(home), **json.loads(made))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def serving(environment: dict[str, str], port: int, queues: Sequence[str] = ()) -> Iterator[subprocess.Popen[bytes]]:
    """With workers for all queues, or only for the named ones. With two names in one, they start on demand."""
    with contextlib.ExitStack() as running:

        def start(*arguments: str) -> subprocess.Popen[bytes]:
            command = [sys.executable, "-m", "cytoquorum", *arguments]
            process = running.enter_context(subprocess.Popen(command, env=environment, stdout=subprocess.PIPE))
            running.callback(process.terminate)
            return process

        server = start("serve", "--port", str(port), *(["--no-workers"] if queues else []))
        assert server.stdout
        server.stdout.readline()  # printed once it listens
        for queue in queues:
            start("worker", *queue.split())
        yield server
