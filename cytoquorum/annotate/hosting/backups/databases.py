"""Copying a whole database: to a SQLite file from either engine, and back."""

import contextlib
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import DataError, connection, connections, models, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.sqlite3.base import DatabaseWrapper
from django.utils import timezone

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.progress import Progress
from cytoquorum.annotate.core.database import load_rows, one_moment

# Values of these kinds are the same to both engines, and make up nearly all of a large site.
PLAIN = (models.IntegerField, models.FloatField, models.BooleanField, models.CharField, models.TextField)


def safety_copy_path(reason: str, suffix: str) -> Path:
    folder = settings.HOME / "backups"
    folder.mkdir(exist_ok=True)
    return folder / f"{reason}-{timezone.now():%Y-%m-%d-%H%M%S}{suffix}"


@contextlib.contextmanager
def sqlite_file(path: Path) -> Iterator[BaseDatabaseWrapper]:
    """A working copy as a second database of Django's."""
    options = {
        "NAME": path,
        "ENGINE": "django.db.backends.sqlite3",
        "OPTIONS": {"init_command": "PRAGMA synchronous=0"},
    }
    database = connections[str(path)] = DatabaseWrapper({**connection.settings_dict, **options}, alias=str(path))
    try:
        yield database
    finally:
        database.close()
        del connections[database.alias]


def migrate(database: BaseDatabaseWrapper) -> None:
    call_command("migrate", database=database.alias, verbosity=0, skip_checks=True)


def copy_sqlite(source: BaseDatabaseWrapper, path: Path) -> None:
    """In one step, which reads one moment of the database and makes no vote wait."""
    source.ensure_connection()
    try:
        with contextlib.closing(sqlite3.connect(path)) as copy:
            source.connection.backup(copy)
    except BaseException:
        path.unlink(missing_ok=True)
        raise


def save_database(path: Path, progress: Progress) -> None:
    """Write the site's tables, as they are at one moment, to a new SQLite file."""
    if connection.vendor == "sqlite":
        copy_sqlite(connection, path)
        return
    with sqlite_file(path) as copy:
        migrate(copy)
        with one_moment():
            _copy_tables(connection, copy, progress)


def load_database(source: BaseDatabaseWrapper, progress: Progress) -> None:
    """Replace the site's tables with those of an up-to-date SQLite file, all or nothing."""
    if connection.vendor == "sqlite":
        source.ensure_connection()
        connection.ensure_connection()
        source.connection.backup(connection.connection)
        return
    try:
        _copy_tables(source, connection, progress)
    except DataError as error:
        raise InputError(f"PostgreSQL refuses a value in the backup, so no table was changed: {error}") from None


def _copy_tables(source: BaseDatabaseWrapper, target: BaseDatabaseWrapper, progress: Progress) -> None:
    tables = [model for model in apps.get_models(include_auto_created=True) if not model._meta.proxy]
    # Both engines check foreign keys only at the commit, so the order of the tables does not matter.
    with transaction.atomic(target.alias), target.cursor() as cursor:
        # Only a sequence that was restarted in this transaction goes back with it, if it fails.
        names = [model._meta.db_table for model in tables]
        for statement in target.ops.sql_flush(no_style(), names, reset_sequences=True):
            cursor.execute(statement)
        for number, model in enumerate(tables):
            progress("Copying the tables", number, len(tables))
            columns = [str(field.column) for field in model._meta.concrete_fields]
            load_rows(target, model, columns, _rows(source, target, model))
        for statement in target.ops.sequence_reset_sql(no_style(), tables):
            cursor.execute(statement)
        _carry_last_ids(source, target, [model for model in tables if model._meta.auto_field])
        if target.vendor == "postgresql":
            cursor.execute("ANALYZE")  # or its first queries are planned for empty tables


def _carry_last_ids(
    source: BaseDatabaseWrapper, target: BaseDatabaseWrapper, tables: Sequence[type[models.Model]]
) -> None:
    """A deleted row's id must never be given again, since its pseudonym, split and links would go with it."""
    sequence = "pg_get_serial_sequence(%s, 'id')"
    with source.cursor() as read, target.cursor() as write:
        for name in (model._meta.db_table for model in tables):
            if source.vendor == "sqlite":
                read.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = %s", [name])
            else:
                read.execute(f"SELECT pg_sequence_last_value({sequence})", [name])
            if not (last := read.fetchone()[0]):
                continue
            if target.vendor == "sqlite":
                write.execute("DELETE FROM sqlite_sequence WHERE name = %s", [name])
                write.execute("INSERT INTO sqlite_sequence VALUES (%s, %s)", [name, last])
            else:
                write.execute(f"SELECT setval({sequence}, %s)", [name, last])


def _rows(source: BaseDatabaseWrapper, target: BaseDatabaseWrapper, model: type[models.Model]) -> Iterator[Sequence]:
    fields = model._meta.concrete_fields
    special = [(at, field) for at, field in enumerate(fields) if not isinstance(field, (*PLAIN, models.ForeignKey))]
    rows = model._base_manager.using(source.alias).order_by().values_list(*(field.attname for field in fields))
    for stored in rows.iterator(chunk_size=2000):
        row = [_without_nul(value) if isinstance(value, str | list | dict) else value for value in stored]
        for at, field in special:
            row[at] = field.get_db_prep_save(row[at], target)
        yield row


def _without_nul(value: Any) -> Any:
    """SQLite stores that character, and PostgreSQL can't."""
    if isinstance(value, dict):
        return {_without_nul(key): _without_nul(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_without_nul(inner) for inner in value]
    return value.replace("\0", "\ufffd") if isinstance(value, str) else value
