"""What `evaluate` and `predict` share."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cytoquorum.analysis.errors import InputError

if TYPE_CHECKING:
    from cytoquorum.analysis.cutouts.measuring import Cutout
    from cytoquorum.analysis.imaging.folders import File

items_option = click.option(
    "--items",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A table with a column `item`, and optionally a group and `pixel_size_um`.",
)
group_option = click.option(
    "--group", metavar="COLUMN", help="The group's column in --items. By default group, patient, slide or field."
)


def describe_files(files: Sequence["File"], items: Path | None, group: str | None) -> tuple[list["Cutout"], list[str]]:
    """Each file with its pixel size, and its group, from the items table."""
    from cytoquorum.analysis.cutouts.measuring import Cutout
    from cytoquorum.analysis.votes.items import ItemInfo, read_items
    from cytoquorum.analysis.votes.names import match_names

    if not files:
        raise InputError("There are no images there. Give a folder or a ZIP of PNG, JPEG or TIFF files.")
    if group and not items:
        raise InputError("--group names a column of the items table, so it needs --items.")
    listed = read_items(items, group) if items else {}
    by_file = {file: listed[name] for name, file in match_names(listed, (file.name for file in files)).items()}
    if items and not by_file:
        raise InputError(f"{items.name} names none of the images, such as “{files[0].name}”.")
    if items and len(by_file) < len(files):
        click.echo(f"{len(files) - len(by_file):,} images are not in {items.name}, and so have no group.", err=True)
    details = [by_file.get(file.name, ItemInfo()) for file in files]
    return [Cutout(f, info.pixel_size_um) for f, info in zip(files, details, strict=True)], [d.group for d in details]


def print_table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    lines = [[str(cell) for cell in line] for line in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        click.echo("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def save_table(path: Path, header: Sequence[str], rows: Any) -> None:
    from cytoquorum.analysis.tables import write_csv

    with path.open("w", newline="", encoding="utf-8") as file:
        write_csv(file, header, rows)
