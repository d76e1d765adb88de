"""Drawing many charts on two cores."""

import contextlib
import gc
import importlib
import multiprocessing
import os
import pickle
import sys
import tempfile
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from cytoquorum.analysis.figures.chart import Chart, render_each

PATIENCE_SECONDS = 5  # with the copy's last chart


@contextlib.contextmanager
def drawn(wanted: Sequence[tuple[Chart, Collection[str]]]) -> Iterator[Iterator[dict[str, bytes]]]:
    """Each chart's files, in order. A copy of this process starts at once, and draws from the last chart backwards.

    What the copy has not finished soon after the two have met is drawn here, so it does no harm if it fails or hangs.
    """
    for module in "figure", "backends.backend_svg", "backends.backend_pdf":
        importlib.import_module(f"matplotlib.{module}")  # once for both
    with tempfile.TemporaryDirectory() as folder:
        work = [(Path(folder, str(number)), one) for number, one in enumerate(wanted)]

        def backwards() -> None:
            for place, one in reversed(work):
                place.mkdir()  # takes the chart, or ends the copy where it is taken
                (place / "draft").write_bytes(pickle.dumps(render_each(*one)))
                (place / "draft").rename(place / "done")

        def forwards() -> Iterator[dict[str, bytes]]:
            for place, one in work:
                try:
                    place.mkdir()
                except FileExistsError:
                    end_copy(PATIENCE_SECONDS)
                yield pickle.loads((place / "done").read_bytes()) if (place / "done").exists() else render_each(*one)

        end_copy = _in_a_copy(backwards)
        try:
            yield forwards()
        finally:
            end_copy(0)


def _in_a_copy(work: Callable[[], None]) -> Callable[[float], None]:
    """Start the work, and return what ends it after at most so many seconds.

    Only on Linux, where a fork shares our memory. A fresh process would take 100 MB, and load for too long.
    """
    if sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2 or multiprocessing.current_process().daemon:
        return lambda _: None

    def run() -> None:
        try:
            gc.freeze()  # our garbage, such as a database connection, is not for the copy to close
            work()
        finally:
            os._exit(0)

    def end(seconds: float) -> None:
        if copy.is_alive():
            copy.join(seconds)
            copy.kill()
            copy.join()

    copy = multiprocessing.get_context("fork").Process(target=run)
    # Python warns that a lock which another thread holds may hang the copy.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning), contextlib.suppress(OSError):
        copy.start()
    return end
