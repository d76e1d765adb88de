"""Starting Django for the commands that work on a site."""

import os


def start_django() -> None:
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "cytoquorum.annotate.config.settings"
    django.setup()


def open_site() -> None:
    """Start Django on the data folder, which is created or upgraded as needed."""
    start_django()

    from django.core.management import call_command

    call_command("migrate", run_syncdb=True, verbosity=0)
