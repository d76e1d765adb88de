"""How long work reports on itself, whether a page or a terminal is watching."""

from collections.abc import Callable

# progress(step, done, total). It may raise, which is how a job is cancelled.
Progress = Callable[[str, int, int], None]


def silent(step: str, done: int, total: int) -> None:
    """The default, for work that nobody watches."""
