"""The settings that an export's study.json gives the votes.csv beside it."""

import dataclasses
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cytoquorum.analysis.agreement.consensus import NO_LABEL
from cytoquorum.analysis.agreement.rules import Rule
from cytoquorum.analysis.agreement.stopping import Boundary, boundary_for
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.study_json import describes_an_export, questions_in, rounds_in
from cytoquorum.analysis.text_files import read_json_records
from cytoquorum.analysis.votes.answers import Numbers, Votes
from cytoquorum.analysis.votes.formats.found import EXPORT
from cytoquorum.analysis.votes.items import read_items
from cytoquorum.analysis.votes.side_tables import with_labels


@dataclass(frozen=True)
class StudyDefaults:
    """What holds unless the user says otherwise. For a table from anywhere else, nothing does."""

    alpha: float | None = None
    positive: str | None = None
    ordered: bool = False
    labels_in_order: bool = False
    cutoff: int | None = None
    planned: int | None = None
    final: NDArray[np.bool_] | None = None
    rule: Rule | None = None
    boundary: Boundary | None = None
    imported: NDArray[np.bool_] | None = None
    known: NDArray[np.bool_] | None = None
    groups: list[str] | None = None
    experts: tuple[str, ...] = ()
    unit: str = ""
    cutoffs: tuple[float, ...] = ()
    aided: bool = False
    reviewed: NDArray[np.int64] | None = None
    adjudicated: NDArray[np.int64] | None = None
    reread_in: str | None = None  # the later round that gives some of the images their final labels


def with_its_study(source: Any, read: Votes | Numbers, *, keep_labels: bool) -> tuple[Votes | Numbers, StudyDefaults]:
    """The votes with the study's unused labels and unvoted items added, and the study's settings."""
    path = source[0] if isinstance(source, list | tuple) and len(source) == 1 else source
    if not isinstance(path, str | os.PathLike) or [file.format for file in read.report.files] != [EXPORT]:
        return read, StudyDefaults()
    file = Path(path).parent / "study.json"
    study = next(iter(read_json_records(file)), None) if file.is_file() else None
    if not describes_an_export(study):
        read.report.notes.append("No study.json lies beside the votes, so the study's own settings are not known.")
        return read, StudyDefaults()
    read.report.notes.append("Settings that were not given are those of study.json, beside the votes.")
    try:
        return _with_settings(study, file.with_name("items.csv"), read, keep_labels)
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{file} is damaged ({error}). Export the study again, or move the file away.") from None


def _named(name: str, among: list[dict[str, Any]]) -> dict[str, Any]:
    """A question or a round. A lone one needs no name."""
    return {one["name"]: one for one in among}[name] if among[1:] else among[0]


def _with_settings(
    study: dict[str, Any], items_file: Path, read: Votes | Numbers, keep_labels: bool
) -> tuple[Votes | Numbers, StudyDefaults]:
    question, held = _named(read.question, questions_in(study)), _named(read.round, rounds_in(study))
    listed, voted = read_items(items_file) if items_file.is_file() else {}, set(read.table.items)
    shown = (name for name in held.get("items", listed) if name in listed and not listed[name].columns.get("excluded"))
    unvoted = [name for name in shown if name not in voted]
    names = [*read.table.items, *unvoted]
    groups = [listed[name].group if name in listed else "" for name in names]
    tables: dict[str, Any] = {"table": read.table, "repeats": read.repeats}
    tables = {key: dataclasses.replace(table, items=names) for key, table in tables.items()}
    read = dataclasses.replace(read, cannot_judge=np.pad(read.cannot_judge, (0, len(unvoted))), **tables)
    counted = question.get("rounds", {}).get(held["name"], study["settings"])
    common = StudyDefaults(
        groups=groups if any(groups) else None, aided=bool(held["aid"]), reread_in=counted.get("reread_in")
    )
    if isinstance(read, Numbers):
        cutoffs = tuple(map(float, question.get("cutoffs", ())))
        return read, dataclasses.replace(common, unit=str(question.get("unit", "")), cutoffs=cutoffs)

    settings, labels = study["settings"], [label["name"] for label in question["labels"]]
    if declared := not keep_labels and set(read.table.labels) <= set(labels):
        read = dataclasses.replace(
            read, table=with_labels(read.table, labels), repeats=with_labels(read.repeats, labels)
        )
    # An imported item waits for no more votes, and nor does any item of a closed study.
    waiting = set(unvoted) | set(read.rows.filter(pl.col("counts"), _not_final(read.rows))["item"].unique())
    unfinished = set() if settings["state"] == "closed" else waiting - set(counted.get("finished", ()))
    alpha, planned = float(settings["alpha"]), int(held.get("planned_votes") or settings["planned_votes"])
    rule = Rule.parse(counted["rule"]) if counted.get("rule") else None
    rows = study.get("crowd", {}).get("known_items", [])
    known = {row["item"] for row in rows if row["role"] == "practice" or settings["mode"] != "panel"}
    positive = [one["name"] for one in question["labels"] if one["positive"] and one["name"] in read.table.labels]
    is_dealt_by = question["leads"] and "items" not in held
    place = {label: index for index, label in enumerate(read.table.labels)}

    def decided(how: str) -> NDArray[np.int64] | None:
        given = counted.get(how)
        return np.array([place.get(given.get(name), NO_LABEL) for name in names], dtype=np.int64) if given else None

    return read, dataclasses.replace(
        common,
        reviewed=decided("reviewed"),
        adjudicated=decided("adjudicated"),
        alpha=alpha,
        positive=next(iter(positive), None),
        ordered=bool(question["ordered"]) and declared,
        labels_in_order=declared,
        cutoff=int(question["cutoff"]) if question["cutoff"] and positive and any(groups) else None,
        planned=planned,
        final=np.array([name not in unfinished for name in names], dtype=bool),
        rule=rule,
        boundary=boundary_for(settings["mode"], rule, planned, len(labels), alpha) if is_dealt_by else None,
        imported=np.array([name not in waiting for name in names], dtype=bool),
        known=np.array([name in known for name in names], dtype=bool),
        experts=tuple(observer["name"] for observer in study["observers"] if observer["experience"] == "expert"),
    )


def _not_final(rows: pl.DataFrame) -> pl.Expr:
    return pl.col("final").fill_null("") != "yes" if "final" in rows else pl.lit(True)
