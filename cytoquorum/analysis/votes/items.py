"""The tables that describe items: their groups and pixel sizes, and their true labels."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from cytoquorum.analysis.choices import ChoiceNeeded
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.names import commonest_spellings, is_missing, label_key, match_names
from cytoquorum.analysis.tables import read_table
from cytoquorum.analysis.text_files import Source, name_of
from cytoquorum.analysis.votes import columns
from cytoquorum.analysis.votes.spreadsheet_habits import without_habits
from cytoquorum.analysis.wording import quoted_list

if TYPE_CHECKING:
    import numpy as np
    import polars as pl
    from numpy.typing import NDArray

    from cytoquorum.analysis.votes.table import VoteTable

PIXEL_SIZE = ["pixelsizeum", "pixelsizeμm", "pixelsizemicrons", "pixelsize", "umperpixel", "μmperpixel", "mpp"]


@dataclass(frozen=True)
class ItemInfo:
    group: str = ""
    pixel_size_um: float | None = None
    columns: dict[str, str] = field(default_factory=dict)  # every other column, the group's own included


def read_items(source: Source, group_column: str | None = None) -> dict[str, ItemInfo]:
    """Read a table of images, by item name.

    The group is `group_column`, or else the first of the columns group, patient, slide and field that is there.
    """
    name = name_of(source)
    table, _ = without_habits(read_table(source, is_header=columns.is_header))
    item = _item_column(table, name)
    others = [header for header in table.columns if header != item]
    group = columns.first(others, columns.GROUP)
    if group_column:
        [group] = columns.named(table.columns, [group_column], name, "group", several=False)
    size = columns.first(others, PIXEL_SIZE)
    kept = [header for header in others if header != size and columns.key(header) != "group"]
    groups = _one_spelling(table[group].to_list()) if group else {}
    items: dict[str, ItemInfo] = {}
    for row in table.iter_rows(named=True):
        if not row[item]:
            continue
        info = ItemInfo(
            group=groups[row[group]] if group else "",
            pixel_size_um=_pixel_size(row[size], row[item], name) if size else None,
            columns={header: row[header] for header in kept},
        )
        if items.setdefault(row[item], info) != info:
            raise InputError(f"{name} lists “{row[item]}” twice, with different details. Keep one row.")
    if not items:
        raise InputError(f"{name} lists no images.")
    return items


def read_truth(source: Source, item_column: Sequence[str] = ()) -> dict[str, str]:
    """Read an `item,label` table, as each item's label. Items with an empty label are left out.

    The votes' `item_column` is used if the table has it, so a wide table with a truth column can serve as both.
    """
    name = name_of(source)
    table, _ = without_habits(read_table(source, is_header=columns.is_header))
    try:
        item = columns.named(table.columns, item_column, name, "item_column")
    except ChoiceNeeded:
        item = []
    item = item or [_item_column(table, name)]
    others = [header for header in table.columns if header not in item]
    label = columns.first(others, columns.TRUTH + columns.LABEL + columns.LABEL_OR_OTHER)
    if label is None and len(others) != 1:
        raise InputError(f"{name} needs a column “label”. It has {quoted_list(table.columns)}.")
    labels = table[label or others[0]].to_list()
    spelling = _one_spelling(labels)
    truth: dict[str, str] = {}
    for item_name, text in zip(table.select(columns.joined(item)).to_series(), labels, strict=True):
        if item_name and spelling[text] and truth.setdefault(item_name, spelling[text]) != spelling[text]:
            raise InputError(f"{name} gives “{item_name}” two labels, “{truth[item_name]}” and “{text}”. Keep one.")
    if not truth:
        raise InputError(f"{name} holds no labels.")
    return truth


def truth_labels(truth: dict[str, str], table: VoteTable) -> NDArray[np.int32]:
    """Each item's true label as an index into `table.labels`.

    It is -1 where there is no truth, and `len(table.labels)` where the truth is a label that nobody gave.
    """
    import numpy as np

    matches = matched(table.items, truth, "The truth")
    known = {label_key(label): index for index, label in enumerate(table.labels)}
    codes = {label: known.get(label_key(label), len(table.labels)) for label in set(truth.values())}
    if min(codes.values()) == len(table.labels):
        raise InputError(
            f"The truth has the labels {quoted_list(sorted(codes))}, but the votes have {quoted_list(table.labels)}. "
            "Make them agree (on the command line, --map-label does that)."
        )
    return np.array([codes[truth[matches[item]]] if item in matches else -1 for item in table.items], dtype=np.int32)


def matched(names: Sequence[str], listed: Collection[str], what: str) -> dict[str, str]:
    """For each of the votes' `names`, that in another table, which is `what` in the refusal if none matches."""
    if not (matches := match_names(names, listed)):
        raise InputError(
            f"{what} names none of the images that have votes. It has {quoted_list(listed, 3)}; "
            f"the votes have {quoted_list(names, 3)}."
        )
    return matches


def _item_column(table: pl.DataFrame, name: str) -> str:
    try:
        item = columns.guess(table, [columns.ITEM, columns.ITEM_OR_OTHER], "", "")
    except ChoiceNeeded:
        item = None
    if item is None:
        raise InputError(f"{name} needs a column “item”, with each image's name. It has {quoted_list(table.columns)}.")
    return item


def _one_spelling(values: Sequence[str]) -> dict[str, str]:
    """Map each value to the commonest way of writing it, and missing values to ""."""
    spellings = commonest_spellings(Counter(values))
    return {value: "" if is_missing(value) else spelling for value, spelling in spellings.items()}


def _pixel_size(text: str, item: str, name: str) -> float | None:
    if is_missing(text):
        return None
    try:
        size = float(label_key(text).removesuffix("μm").removesuffix("um").replace(",", "."))
    except ValueError:
        size = math.nan
    if not 0 < size < math.inf:
        raise InputError(f"{name} gives “{item}” the pixel size “{text}”. It must be a number of µm, such as 0.25.")
    return size
