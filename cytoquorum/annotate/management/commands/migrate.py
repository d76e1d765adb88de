import contextlib
from typing import Any

from django.core.management.commands import migrate
from django.db import DEFAULT_DB_ALIAS, connections

from cytoquorum.annotate.hosting.upgrading import create_tables, migrating


class Command(migrate.Command):
    """Django's own, which first backs up a SQLite database, and takes a short cut for an empty one."""

    def handle(self, *args: Any, **options: Any) -> None:
        changes = not (options["plan"] or options["check_unapplied"])
        site, database = connections[DEFAULT_DB_ALIAS], connections[options["database"]]
        with migrating() if changes and database is site else contextlib.nullcontext():
            if changes and not options["app_label"] and not database.introspection.table_names():
                create_tables(database)
            super().handle(*args, **options)
