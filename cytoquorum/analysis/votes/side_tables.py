"""What comes beside the votes (truth, groups, cohorts, names in options), matched to the vote table's own names."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cytoquorum.analysis.choices import ChoiceNeeded
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.names import is_missing, label_key
from cytoquorum.analysis.tables import read_table
from cytoquorum.analysis.text_files import Source, name_of
from cytoquorum.analysis.votes import columns
from cytoquorum.analysis.votes.items import matched, read_items, read_truth, truth_labels
from cytoquorum.analysis.votes.kinds import as_numbers
from cytoquorum.analysis.votes.options import ReadOptions
from cytoquorum.analysis.votes.table import NumberTable, VoteTable
from cytoquorum.analysis.wording import counted, quoted_list

COHORT = ["cohort", "group", "role", "experience"]


def find(wanted: Iterable[Any], names: Sequence[str], kind: str) -> list[str]:
    """The names that the user means. Letter case matters only where two names differ in nothing else."""
    found: list[str] = []
    for text in [wanted] if isinstance(wanted, str) else map(str, wanted):
        matches = {text} if text in names else {name for name in names if label_key(name) == label_key(text)}
        if len(matches) != 1:
            there = f"Choose from {quoted_list(names)}." if names else "These votes have none."
            raise InputError(f"There is no {kind} “{text}”. {there}")
        found += matches
    return found


def in_numeric_order(table: VoteTable) -> VoteTable:
    """The same votes with their labels sorted as numbers, where -1 comes before 0, and 1.25 before 1.5."""
    try:
        labels = sorted(table.labels, key=lambda label: float(label.replace(",", ".").replace("−", "-")))
    except ValueError:
        raise InputError(
            f"The order of the labels {quoted_list(table.labels)} is not known. List them, lowest first, with --labels."
        ) from None
    return with_labels(table, labels)


def with_labels(table: VoteTable, labels: list[str]) -> VoteTable:
    """The same votes under a list that holds all their labels, in any order, and perhaps others."""
    place = np.array([labels.index(label) for label in table.labels], dtype=np.int32)
    return dataclasses.replace(table, labels=labels, label=place[table.label])


def _as_text(mapping: Any) -> dict[str, str]:
    """From a dictionary or a pandas series, without its missing values."""
    texts = {str(key): "" if value is None else str(value).strip() for key, value in mapping.items()}
    return {key: text for key, text in texts.items() if not is_missing(text)}


def truth_of(table: VoteTable, truth: Any, options: ReadOptions) -> NDArray[np.int32] | None:
    if truth is None:
        return None
    labels = _as_text(truth) if hasattr(truth, "items") else read_truth(truth, options.item_column)
    renamed = {label_key(old): new for old, new in options.map_label.items()}
    new = {label: renamed.get(label_key(label), label) for label in set(labels.values())}
    return truth_labels({item: new[label] for item, label in labels.items() if new[label]}, table)


def true_numbers(table: NumberTable, truth: Any, options: ReadOptions) -> NDArray[np.float64] | None:
    """Each item's true value, or NaN."""
    if truth is None:
        return None
    texts = _as_text(truth) if hasattr(truth, "items") else read_truth(truth, options.item_column)
    values = dict(zip(texts, as_numbers(pl.Series(list(texts.values()), dtype=pl.String)), strict=True))
    if wrong := [texts[item] for item, value in values.items() if value is None]:
        raise InputError(f"The answers are numbers, but the truth has {quoted_list(wrong, 3)}.")
    matches = matched(table.items, values, "The truth")
    return np.array([values[matches[item]] if item in matches else np.nan for item in table.items])


def column_of(names: Sequence[str], items: Source | None, by: Any) -> dict[str, str]:
    """Each item's value in the column `by` of a table of images. `by` may be a dictionary instead."""
    if hasattr(by, "items"):
        values = _as_text(by)
    elif items is None:
        raise InputError("--by names a column of the table of images. Give that table with --items.")
    else:
        try:
            values = {name: info.group for name, info in read_items(items, by).items()}
        except ChoiceNeeded as error:
            raise ChoiceNeeded(error.question, "by", error.choices) from None
    return {name: values[match] for name, match in matched(names, values, "The table of images").items()}


def groups_of(
    names: Sequence[str], items: Source | None, column: str | None, groups: Any, notes: list[str]
) -> dict[str, str]:
    """Each item's group, from a table of images or a dictionary. What does not match is added to `notes`."""
    if column and items is None:
        raise InputError("--group names a column of the table of images. Give that table with --items.")
    if items is None and groups is None:
        return {}
    group_of = {} if items is None else {name: info.group for name, info in read_items(items, column).items()}
    group_of |= {} if groups is None else _as_text(groups)
    matches = matched(names, group_of, "The table of images")
    found = {item: group_of[match] for item, match in matches.items() if group_of[match]}
    if not found:
        notes.append("The table of images gives no groups. Name their column with --group.")
        return {}
    if ungrouped := len(names) - len(found):
        notes.append(f"In no group, and so in no group's count: {counted(ungrouped, 'image')}.")
    if unvoted := len(group_of.keys() - matches.values()):
        notes.append(f"Listed without a vote, and so in no group's count: {counted(unvoted, 'image')}.")
    return found


def cohorts_of(observers: Sequence[str], cohorts: Any, notes: list[str]) -> dict[str, str]:
    """Each observer's cohort, from a dictionary or an `observer,cohort` table."""
    if cohorts is None:
        return {}
    pairs = list(_as_text(cohorts).items()) if hasattr(cohorts, "items") else _read_cohorts(cohorts)
    known = {label_key(name): name for name in observers} | {name: name for name in observers}
    spelling: dict[str, str] = {}
    found: dict[str, str] = {}
    for name, cohort in sorted(pairs):
        cohort = spelling.setdefault(label_key(cohort), cohort)
        if (observer := known.get(name) or known.get(label_key(name))) and found.setdefault(observer, cohort) != cohort:
            raise InputError(f"“{name}” is in two cohorts, “{found[observer]}” and “{cohort}”. Keep one.")
    if not found:
        raise InputError(f"The cohorts name none of the observers, who are {quoted_list(observers)}.")
    if without := [name for name in observers if name not in found]:
        notes.append(f"Not in the table of cohorts: {quoted_list(without, 5)}.")
    return found


def _read_cohorts(source: Source) -> list[tuple[str, str]]:
    table = read_table(source)
    observer = columns.first(table.columns, [*columns.OBSERVER, "name", *columns.OBSERVER_OR_OTHER])
    cohort = columns.first(table.columns, COHORT)
    if observer is None or cohort is None:
        raise InputError(
            f"{name_of(source)} needs the columns “observer” and “cohort”. It has {quoted_list(table.columns)}."
        )
    return [(name, text) for name, text in table.select(observer, cohort).iter_rows() if not is_missing(text)]
