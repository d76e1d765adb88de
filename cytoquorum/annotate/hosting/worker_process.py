"""A worker's process: its priority, its temporary files, and when and how it stops."""

import contextlib
import math
import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import psutil
from django.core.files import locks

from cytoquorum.annotate.hosting import worker
from cytoquorum.annotate.models.jobs import Queue

# Votes come first; then what someone is waiting for; then the rest.
NICENESS = {Queue.QUICK: 2, Queue.RESULTS: 5, Queue.FILES: 10, Queue.MODELS: 15, Queue.EXPERIMENTS: 19}
# A worker stays for the next job, which is then spared the seconds that its libraries take to load.
IDLE_SECONDS = 90
IDLE_SECONDS_WHEN_CROWDED = {Queue.QUICK: 20, Queue.RESULTS: 5, Queue.FILES: 1, Queue.MODELS: 1, Queue.EXPERIMENTS: 1}
SCRATCH_PREFIX = "cytoquorum-worker-"


def run(queue: Queue, *, supervised: bool) -> NoReturn:
    """A supervised worker leaves when it is idle, or its input closes. Any other stays, and does its queue's chores."""
    if sys.platform == "win32":
        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
    else:
        os.nice(NICENESS[queue])
    tidying = _own_temporary_folder()

    def leave() -> NoReturn:
        tidying.close()
        os._exit(0)

    def stop_after(waiting: Callable[[], object]) -> NoReturn:
        waiting()
        worker.put_back(and_then=leave)

    # A signal handler would not run until a library call returns, which may take minutes. A thread wakes at once.
    signalled, signals = socket.socketpair()
    signals.setblocking(False)
    signal.set_wakeup_fd(signals.fileno())
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    threading.Thread(target=stop_after, args=[lambda: signalled.recv(1)], daemon=True).start()
    if not supervised:
        from cytoquorum.annotate.hosting import chores

        with chores.of([queue]):
            stop_after(lambda: worker.work(queue, leaves=lambda _: False))

    pipe, crowded_until = _take_stdin(), -math.inf

    def listen() -> None:
        nonlocal crowded_until
        while os.read(pipe, 1):
            crowded_until = time.monotonic() + 1

    def leaves(idle: float) -> bool:
        return idle > (IDLE_SECONDS_WHEN_CROWDED[queue] if time.monotonic() < crowded_until else IDLE_SECONDS)

    threading.Thread(target=stop_after, args=[listen], daemon=True).start()
    stop_after(lambda: worker.work(queue, leaves))


def _take_stdin() -> int:
    """Move standard input to a descriptor that only we know.

    On Windows, whoever looks at a pipe waits for the thread that is reading it. NumPy's and SciPy's libraries look at
    standard input as they load, and so would never finish loading.
    """
    pipe = os.dup(0)
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return pipe


def _own_temporary_folder() -> contextlib.ExitStack:
    """Keep all temporary files in one folder. Closing the result removes it, or else the next worker does."""
    tidying = contextlib.ExitStack()
    with contextlib.suppress(OSError):  # on a full disk there is none
        for marker in Path(tempfile.gettempdir()).glob(f"{SCRATCH_PREFIX}*/in-use"):
            with contextlib.suppress(OSError):
                with marker.open() as file:
                    abandoned = locks.lock(file, locks.LOCK_EX | locks.LOCK_NB) and file.read()
                if abandoned:
                    shutil.rmtree(marker.parent)
        scratch = tempfile.mkdtemp(prefix=SCRATCH_PREFIX)
        tidying.callback(shutil.rmtree, scratch, ignore_errors=True)
        held = tidying.enter_context(Path(scratch, "in-use").open("wb", buffering=0))  # noqa: SIM115 (`tidying` does)
        locks.lock(held, locks.LOCK_EX)
        held.write(str(os.getpid()).encode())
        tempfile.tempdir = scratch
    return tidying
