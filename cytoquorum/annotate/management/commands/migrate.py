from typing import Any

from django.core.management.commands import migrate
from django.db import DEFAULT_DB_ALIAS

from cytoquorum.annotate.upgrading import migrating


class Command(migrate.Command):
    """Django's own, which first backs up a SQLite database."""

    def handle(self, *args: Any, **options: Any) -> None:
        if options["database"] != DEFAULT_DB_ALIAS or options["plan"] or options["check_unapplied"]:
            return super().handle(*args, **options)
        with migrating():
            return super().handle(*args, **options)
