"""How the site writes: in short transactions, one after another for each study."""

import contextlib
import itertools
import re
import threading
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from django.db import OperationalError, connection, connections, models, transaction
from django.db.backends.base.base import BaseDatabaseWrapper

from cytoquorum.annotate.config.environment import SQLITE_LOG_BYTES
from cytoquorum.annotate.models.studies import Study

T = TypeVar("T")

# SQLite makes a second writer sleep and poll. Threads that queue on a lock take over the moment it is free.
_sqlite_writer = threading.RLock()


@contextlib.contextmanager
def writing() -> Iterator[None]:
    """A transaction. Keep it under 100 ms: on SQLite every vote waits for it."""
    on_sqlite = connection.vendor == "sqlite"
    with _sqlite_writer if on_sqlite else contextlib.nullcontext():
        if on_sqlite and not connection.in_atomic_block and _sqlite_log_bytes() > SQLITE_LOG_BYTES:
            _checkpoint()
        with transaction.atomic():
            yield


def _sqlite_log_bytes() -> int:
    try:
        return Path(f"{connection.settings_dict['NAME']}-wal").stat().st_size
    except FileNotFoundError:
        return 0


def _checkpoint() -> None:
    """Move SQLite's log into the database, while an empty transaction keeps every other writer waiting.

    Its own checkpoints run beside other writers. Before version 3.51.3, a commit at just the wrong moment of one can
    be lost: SQLite calls that the WAL-reset bug.
    """
    # A failure, as on a full disk, leaves all in the log, and need not stop the write that follows.
    with transaction.atomic(), contextlib.suppress(OperationalError), contextlib.closing(connection.copy()) as other:
        other.cursor().execute("PRAGMA wal_checkpoint(PASSIVE)")


@contextlib.contextmanager
def changing(study: Study, *, by_answer: bool = False) -> Iterator[None]:
    """A transaction that may change the study's results.

    Raising the revision marks what was computed from the study as stale. It also locks the study's row, so that on
    PostgreSQL, as on SQLite, what is read inside the block stays true until the block ends.
    Any write but an observer's answer may also change which votes count, and so is one of `Study.edits`.
    """
    with writing():
        raised = "revision = revision + 1" if by_answer else "revision = revision + 1, edits = edits + 1"
        execute(f"UPDATE annotate_study SET {raised} WHERE id = %s", study.pk)
        yield


@contextlib.contextmanager
def one_moment() -> Iterator[None]:
    """Every read in the block sees the tables as they were at the first. Nobody waits for it.

    Write nothing in it, not even a job's progress. Leave it soon, since SQLite can't empty its log meanwhile.
    """
    database: Any = connections["default"]
    database.ensure_connection()
    with contextlib.ExitStack() as stack:
        if database.vendor == "sqlite":
            usual, database.transaction_mode = database.transaction_mode, "DEFERRED"  # which takes no write lock
            stack.callback(setattr, database, "transaction_mode", usual)
        outermost = not database.in_atomic_block
        stack.enter_context(transaction.atomic())
        if database.vendor == "postgresql" and outermost:
            execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        yield


def lock(name: str) -> None:
    """Until this transaction ends, make others wait that lock the same name. On SQLite all writers wait anyway."""
    if connection.vendor == "postgresql":
        execute("SELECT pg_advisory_xact_lock(%s)", zlib.crc32(name.encode()))


def execute(statement: str, *values: Any) -> None:
    """Plain SQL, for the path that every vote takes. The ORM spends ten times as long building a query as it runs."""
    with connection.cursor() as cursor:
        cursor.execute(statement, values)


def name_contains(text: str) -> models.Q:
    """In any letter case. SQLite's LIKE is quick, but knows the cases of ASCII letters only."""
    return models.Q(name__icontains=text) if text.isascii() else models.Q(name__iregex=re.escape(text))


def in_chunks(things: Iterable[T], size: int) -> Iterator[list[T]]:
    """Split a long write into one transaction for each chunk, and leave gaps in which votes get their turn."""
    remaining = iter(things)
    pause = 0.0
    while chunk := list(itertools.islice(remaining, size)):
        time.sleep(pause)
        started = time.monotonic()
        yield chunk
        pause = min((time.monotonic() - started) / 2, 0.05)


def insert_rows(model: type[models.Model], columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Insert plain numbers and strings, about ten times as fast as `bulk_create`. Other columns get their defaults."""
    database = connections["default"]
    others = [field for field in model._meta.fields if field.attname not in columns and not field.primary_key]
    drawn = [f for f in others if f.has_default() and callable(f.default) and not isinstance(f, models.JSONField)]
    # A NULL is left out, since sqlite3 takes long to bind one.
    fixed = [field for field in others if field not in drawn and field.get_default() is not None]
    fixed_values = [field.get_db_prep_save(field.get_default(), database) for field in fixed]
    names = [*columns, *(field.attname for field in fixed + drawn)]
    load_rows(database, model, names, [(*row, *fixed_values, *(field.default() for field in drawn)) for row in rows])


def load_rows(
    database: BaseDatabaseWrapper, model: type[models.Model], columns: Sequence[str], rows: Iterable[Sequence[Any]]
) -> None:
    """Insert values that are ready for that database, in its fastest way."""
    table = f"{database.ops.quote_name(model._meta.db_table)} ({', '.join(map(database.ops.quote_name, columns))})"
    with database.cursor() as cursor:
        if database.vendor == "sqlite":
            cursor.executemany(f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(columns))})", rows)  # type: ignore[arg-type]
        else:
            with database.wrap_database_errors, cursor.cursor.copy(f"COPY {table} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
