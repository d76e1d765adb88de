import os
import sys
import threading

import click

from cytoquorum.commands._site import start_django

# Votes come first; then what someone is waiting for; then the rest.
NICENESS = {"quick": 2, "results": 5, "files": 10, "models": 19}


@click.command("worker")
@click.argument("queue", type=click.Choice(list(NICENESS)))
@click.option("--until-stdin-closes", is_flag=True, hidden=True)
def command(queue: str, until_stdin_closes: bool) -> None:
    """Run one queue's background jobs. `serve` does this for you.

    \b
    Example:
      cytoquorum worker models
    """
    if hasattr(os, "nice"):
        os.nice(NICENESS[queue])
    if until_stdin_closes:
        threading.Thread(target=_exit_with_parent, daemon=True).start()
    start_django()
    from cytoquorum.annotate.models.jobs import Queue
    from cytoquorum.annotate.worker import work

    work(Queue(queue))


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)
