#!/usr/bin/env python
"""Django's administrative commands, on the data folder named by CYTOQUORUM_HOME."""

import os

from django.core.management import execute_from_command_line

if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "cytoquorum.annotate.config.settings")
    execute_from_command_line()
