"""Bringing the database up to this version's tables."""

import contextlib
import sys
from collections.abc import Iterator

from django.apps import apps
from django.conf import settings
from django.core.files import locks
from django.core.management import call_command
from django.db import connection
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.migrations.executor import MigrationExecutor

from cytoquorum.analysis.errors import InputError
from cytoquorum.annotate.core.database import execute
from cytoquorum.annotate.hosting.backups.databases import copy_sqlite, safety_copy_path

MIGRATION_LOCK = 2**40  # beyond the numbers that `database.lock` uses


def upgrade() -> None:
    """Create or upgrade the tables. Any number of processes may start at once."""
    if is_behind(connection):
        call_command("migrate", verbosity=0)


def is_behind(database: BaseDatabaseWrapper) -> bool:
    executor = MigrationExecutor(database)
    loader = executor.loader
    if any(app == "annotate" and (app, name) not in loader.disk_migrations for app, name in loader.applied_migrations):
        raise InputError("This data was written by a later version of cytoquorum. Upgrade cytoquorum to open it.")
    return bool(executor.migration_plan(loader.graph.leaf_nodes()))


def create_tables(database: BaseDatabaseWrapper) -> None:
    """Straight from the models, all or nothing. Going through every migration gives the same, and takes seconds."""
    executor = MigrationExecutor(database)
    with database.schema_editor() as editor:
        for model in apps.get_models():
            editor.create_model(model)
        editor.create_model(executor.recorder.Migration)
        for migration, _ in executor.migration_plan(executor.loader.graph.leaf_nodes()):
            executor.record_migration(migration)


@contextlib.contextmanager
def migrating() -> Iterator[None]:
    """One process at a time, and on SQLite only once there is a copy to go back to."""
    with _alone():
        executor = MigrationExecutor(connection)
        pending = executor.migration_plan(executor.loader.graph.leaf_nodes())
        if pending and executor.loader.applied_migrations and connection.vendor == "sqlite":
            copy = safety_copy_path("before-upgrade", ".sqlite3")
            copy_sqlite(connection, copy)
            print(f"Upgrading the database. It is kept as it was in {copy}", file=sys.stderr)
        yield


@contextlib.contextmanager
def _alone() -> Iterator[None]:
    if connection.vendor == "postgresql":
        execute("SELECT pg_advisory_lock(%s)", MIGRATION_LOCK)
        try:
            yield
        finally:
            execute("SELECT pg_advisory_unlock(%s)", MIGRATION_LOCK)
    else:
        with (settings.HOME / "upgrade.lock").open("w") as file:
            locks.lock(file, locks.LOCK_EX)
            yield
