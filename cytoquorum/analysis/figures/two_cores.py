"""Drawing many charts on two cores."""

import contextlib
import gc
import importlib
import os
import pickle
import signal
import sys
import tempfile
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from cytoquorum.analysis.figures.chart import Chart, render_each


@contextlib.contextmanager
def drawn(wanted: Sequence[tuple[Chart, Collection[str]]]) -> Iterator[Iterator[dict[str, bytes]]]:
    """Each chart's files, in order. A copy of this process starts at once, and draws from the last chart backwards.

    Nothing waits for the copy. What it has not finished is drawn here, so it does no harm if it fails or hangs.
    """
    importlib.import_module("matplotlib.figure")  # once for both
    with tempfile.TemporaryDirectory() as folder:
        draft, files = Path(folder, "draft"), [Path(folder, str(number)) for number in range(len(wanted))]

        def backwards() -> None:
            for file, one in zip(reversed(files), reversed(wanted), strict=True):
                draft.write_bytes(pickle.dumps(render_each(*one)))
                draft.replace(file)

        with _meanwhile(backwards):
            yield (
                pickle.loads(file.read_bytes()) if file.exists() else render_each(*one)
                for file, one in zip(files, wanted, strict=True)
            )


@contextlib.contextmanager
def _meanwhile(work: Callable[[], None]) -> Iterator[None]:
    """Only on Linux, where a fork shares our memory. A fresh process would take 100 MB, and load for too long."""
    copy = None
    if sys.platform == "linux" and len(os.sched_getaffinity(0)) > 1:
        # Python warns that a lock which another thread holds may hang the copy.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning), contextlib.suppress(OSError):
            copy = os.fork()
        if copy == 0:
            try:
                gc.freeze()  # our garbage, such as a database connection, is not for it to close
                work()
            finally:
                os._exit(0)
    try:
        yield
    finally:
        if sys.platform == "linux" and copy:
            with contextlib.suppress(ProcessLookupError, ChildProcessError):  # the calling program may collect its own
                os.kill(copy, signal.SIGKILL)
                os.waitpid(copy, 0)
