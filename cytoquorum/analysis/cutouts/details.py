"""The group and pixel size of each cutout in a folder."""

import io
from pathlib import Path

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.imaging.folders import Folder
from cytoquorum.analysis.votes.items import ItemInfo, read_items
from cytoquorum.analysis.votes.names import match_names

TABLE_NAMES = ("items.csv", "items.tsv", "items.xlsx")


def details_of(folder: Folder, table: Path | None = None, group: str | None = None) -> list[ItemInfo | None]:
    """For each image, its row in the items table: the given one, or else any that lie among the images."""
    if not folder.images:
        raise InputError("There are no images in that. Give a folder or a ZIP of PNG, JPEG or TIFF files.")
    names = [file.name for file in folder.images]
    listed = read_items(table, group) if table else _tables_within(folder, group)
    if group and not listed:
        raise InputError("--group names a column of the items table, so it needs --items.")
    by_file = {file: listed[name] for name, file in match_names(listed, names).items()}
    if listed and not by_file:
        raise InputError(f"The items table names none of the images, such as “{names[0]}”.")
    return [by_file.get(name) for name in names]


def _tables_within(folder: Folder, group: str | None) -> dict[str, ItemInfo]:
    listed: dict[str, ItemInfo] = {}
    for file in folder.others:
        inside, slash, name = file.name.rpartition("/")
        if name.lower() in TABLE_NAMES:
            with file.open() as opened:
                content = io.BytesIO(opened.read())
            content.name = file.name
            # Each patient's folder may have a table of its own, with the same item names.
            own = {image.name for image in folder.images if image.name.startswith(inside + slash)}
            rows = read_items(content, group)
            listed |= {image: rows[item] for item, image in match_names(rows, own).items()}
    return listed


def group_or_subfolder(name: str, info: ItemInfo | None) -> str:
    """For counting predictions. Training must not guess so, since there a subfolder is often a label."""
    return (info and info.group) or name.rpartition("/")[0]
