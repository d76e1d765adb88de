"""A stopwatch, and the commands, Python calls and server that it times."""

import contextlib
import os
import re
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from benchmarks.interfaces.client import Client, wait_for
from benchmarks.interfaces.inputs import Inputs
from benchmarks.site import free_port, serving

INTERFACES = PAGE, API, COMMAND, PYTHON = "Page", "API", "Command", "Python"
WORKERS_START_SECONDS = 1
Times = dict[str, dict[str, float]]  # seconds, by what was done and through which interface
# Where models are not the subject their workers stay off, or they would train meanwhile on the same two cores.
WITHOUT_MODELS = "quick", "results", "files"


def processor_seconds() -> float:
    """Of all the processes that this one has started, ended or not. Other load hardly changes it."""
    used = sum(os.times()[2:4])
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            used += sum(process.cpu_times()[:4])
    return used


@dataclass
class Bench:
    folder: Path  # in which commands run
    inputs: Inputs
    times: Times = field(default_factory=dict)

    @contextlib.contextmanager
    def timing(self, what: str, interface: str, *, repeats: int | Callable[[], int] = 1) -> Iterator[None]:
        used, started = processor_seconds(), time.perf_counter()
        yield
        repeats = repeats() if callable(repeats) else repeats
        seconds = self.times.setdefault(what, {})[interface] = (time.perf_counter() - started) / repeats
        used = (processor_seconds() - used) / repeats
        print(f"{what}, {interface}, ×{self.inputs.scale:g}: {seconds:.3f} s, CPU {used:.3f} s", file=sys.stderr)

    def environment(self, home: str) -> dict[str, str]:
        return {**os.environ, "CYTOQUORUM_HOME": str(self.folder / home)}

    def _python(self, arguments: Sequence[object], home: str = "home") -> None:
        command = [sys.executable, *map(str, arguments)]
        ended = subprocess.run(command, env=self.environment(home), cwd=self.folder, capture_output=True, check=False)
        assert ended.returncode == 0, ended.stderr.decode()

    def run(self, *arguments: object, home: str = "home") -> None:
        """A command that only prepares something."""
        self._python(["-m", "cytoquorum", *arguments], home)

    def command(self, what: str, *arguments: object, home: str = "home") -> None:
        with self.timing(what, COMMAND):
            self.run(*arguments, home=home)

    def script(self, what: str, code: str, *arguments: object) -> None:
        with self.timing(what, PYTHON):
            self._python(["-c", code, *arguments])

    def wait_for_workers(self) -> None:
        """Until no job runs, so that none that follows by itself falls into the next timing."""
        with contextlib.closing(sqlite3.connect(self.folder / "home" / "cytoquorum.sqlite3")) as database:
            active = "SELECT 1 FROM annotate_job WHERE state IN ('waiting', 'running')"
            wait_for(lambda: not database.execute(active).fetchall())

    @contextlib.contextmanager
    def site(self, slug: str = "", queues: Sequence[str] = WITHOUT_MODELS) -> Iterator[Client]:
        """Serve the data folder, with its first coordinator signed in. No queues at all means every queue."""
        port = free_port()
        with serving(self.environment("home"), port, queues) as server:
            assert server.stdout
            link = next(found[0] for line in server.stdout if (found := re.search(r"/link/\S+", line.decode())))
            client = Client(f"http://127.0.0.1:{port}", slug)
            client.sign_up(link, "coordinator")
            client.get("/api/studies/")
            time.sleep(WORKERS_START_SECONDS)
            yield client
