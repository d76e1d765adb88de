"""Running the site and its workers as one process tree."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator

import waitress
from django.core.wsgi import get_wsgi_application

from cytoquorum.analysis.errors import InputError
from cytoquorum.annotate.addresses import remember_address
from cytoquorum.annotate.models.jobs import Queue

LARGEST_REQUEST = 64 * 2**20  # uploads come in parts of 8 MB


def serve(host: str, port: int, greet: Callable[[], None]) -> None:
    """Serve until interrupted. `greet` is called once the port is ours."""
    try:
        server = waitress.create_server(
            get_wsgi_application(),
            host=host,
            port=port,
            threads=4,
            connection_limit=1000,
            asyncore_use_poll=True,
            max_request_body_size=LARGEST_REQUEST,
            ident=None,
        )
    except OSError as error:
        raise InputError(
            f"Can't listen on {host}:{port} ({error.strerror}). Choose another port with --port."
        ) from None
    remember_address(f"http://{host}:{port}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with _workers():
        greet()
        server.run()


@contextlib.contextmanager
def _workers() -> Iterator[None]:
    """Keep one worker running for each queue."""
    running = {queue: _start_worker(queue) for queue in Queue.values}
    ended = threading.Event()

    def restart_the_dead() -> None:
        while not ended.wait(2):
            running.update(
                {queue: _start_worker(queue) for queue, child in running.items() if child.poll() is not None}
            )

    watcher = threading.Thread(target=restart_the_dead, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()
        for child in running.values():
            child.terminate()
        for child in running.values():
            child.wait()


def _start_worker(queue: str) -> subprocess.Popen[bytes]:
    # -P: a user's own numpy.py in the working folder must not shadow the library.
    command = [sys.executable, "-P", "-m", "cytoquorum", "worker", queue, "--until-stdin-closes"]
    # A process group of its own keeps Ctrl+C from it; the pipe ends it even if this process is killed outright.
    return subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0 if os.name == "posix" else None)
