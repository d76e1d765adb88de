"""The kinds of value that several commands take."""

from pathlib import Path

import click

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FILE_OR_FOLDER = click.Path(exists=True, path_type=Path)


def plane(context: click.Context, option: click.Parameter, typed: str | None) -> int | str | None:
    """The callback of --z and --time, which take a number or a word such as "max"."""
    return int(typed) if typed and typed.isdecimal() else typed and typed.lower()
