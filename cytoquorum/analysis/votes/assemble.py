"""From the rows found in files to the votes that count."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.votes import spellings
from cytoquorum.analysis.votes.formats.found import NO_LABEL, Found
from cytoquorum.analysis.votes.formats.long import EXPORT
from cytoquorum.analysis.votes.options import ReadOptions
from cytoquorum.analysis.votes.report import FileReport, ReadReport
from cytoquorum.analysis.votes.spellings import Coded
from cytoquorum.analysis.votes.table import VoteTable
from cytoquorum.analysis.wording import quoted_list

REPEAT = "repeat"
MAX_LABELS = 200


@dataclass(frozen=True)
class Votes:
    """Everything that `read_votes` found."""

    table: VoteTable  # the votes that count
    repeats: VoteTable  # later labels by the same observer, over the same names; a pair may come several times
    cannot_judge: NDArray[np.int64]  # how many observers could not judge each item
    cohorts: dict[str, str]  # by observer, where the file names one
    # Every row worth keeping, in the order cast: item, observer, label ("" for cannot judge), counts and repeat. Where
    # the file has them, also seconds and cast_at as numbers, and cohort and an export's other columns as text.
    rows: pl.DataFrame
    report: ReadReport


def assemble(files: Sequence[tuple[str, Found]], options: ReadOptions) -> Votes:
    report = ReadReport()
    left_out: Counter[str] = Counter()
    frames = []
    for name, found in files:
        frames.append(_usable(found))
        left_out += found.left_out
        report.files.append(FileReport(name, found.format, frames[-1].height, found.notes))
    rows = pl.concat(frames, how="diagonal")
    ends = np.cumsum([frame.height for frame in frames]).tolist()
    exact = all(found.format == EXPORT for _, found in files)

    item, observer, label = (Coded.of(rows[column]) for column in ("item", "observer", "label"))
    unlabelled = label.codes == _code(label, "")
    if not exact:
        item = spellings.merge_items(item, observer, list(map(slice, [0, *ends], ends)), report.notes)
    observer = spellings.merge_observers(observer, item, options.map_observer, exact, report.notes)
    label = spellings.merge_labels(label, options.map_label, options.labels, exact, report.notes)
    unwanted = (observer.codes == _code(observer, "")) | ((label.codes == _code(label, "")) & ~unlabelled)
    left_out["mapped to nothing"] += int(unwanted.sum())

    rows = rows.with_columns(item=item.codes, observer=observer.codes, label=label.codes)
    rows = rows.filter(~unwanted) if unwanted.any() else rows
    if not exact or len(files) > 1:  # an export is in order of arrival, which decided what counts
        rows = _in_order(rows, left_out)
    rows, is_repeat = _mark_counting(rows, len(observer.names), _code(label, ""), left_out)
    report.left_out = {reason: count for reason, count in left_out.most_common() if count}
    if not rows["counts"].any():
        why = "".join(f" Left out {count:,}: {reason}." for reason, count in report.left_out.items())
        raise InputError(f"There are no votes in {quoted_list(name for name, _ in files)}.{why}")
    return _votes(rows, is_repeat, {"item": item, "observer": observer, "label": label}, options, report)


def _code(column: Coded, name: str) -> int:
    return column.names.index(name) if name in column.names else -1


def _usable(found: Found) -> pl.DataFrame:
    rows = found.rows
    # In an export, a row without a label says that the observer could not judge the item.
    needed = {} if found.format == EXPORT else {"label": NO_LABEL}
    for column, reason in {**needed, "item": "no item's name", "observer": "no observer's name"}.items():
        if empty := (rows[column] == "").sum():
            found.left_out[reason] += int(empty)
            rows = rows.filter(pl.col(column) != "")
    if "seconds" in rows:
        seconds = pl.col("seconds").str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        rows = rows.with_columns(pl.when(seconds.is_finite() & (seconds >= 0)).then(seconds))
    return rows.with_columns(cast_at=_unix_time(rows["cast_at"])) if "cast_at" in rows else rows


def _unix_time(text: pl.Series) -> pl.Series:
    """From ISO 8601, in UTC unless it says otherwise, or Unix time. A date such as 01/02/2025 stays unknown."""
    iso = text.str.replace(" UTC", "Z", literal=True).str.replace(" ", "T", literal=True)
    number = text.cast(pl.Float64, strict=False)
    time = number.set(~number.is_between(1e8, 1e10).fill_null(False), None)
    for layout in ("%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M", "%Y-%m-%d"):
        if time.null_count() > (text == "").sum():
            time = time.fill_null(iso.str.to_datetime(layout, strict=False, time_unit="us").dt.epoch("us") / 1e6)
    return time


def _in_order(rows: pl.DataFrame, left_out: Counter[str]) -> pl.DataFrame:
    """Sort the rows that have a time among themselves, and drop those that overlapping files list twice."""
    if "cast_at" not in rows:
        return rows
    time = rows["cast_at"].to_numpy()
    timed = np.flatnonzero(~np.isnan(time))
    order = np.arange(rows.height)
    order[timed] = timed[np.argsort(time[timed], kind="stable")]
    rows = rows[order]
    same = [column for column in ("item", "observer", "label", "cast_at", "counts", "reason") if column in rows]
    has_time_of_day = (pl.col("cast_at") % 86400 > 0).fill_null(False)
    kept = rows.filter(pl.struct(same).is_first_distinct() | ~has_time_of_day)
    left_out["listed twice"] += rows.height - kept.height
    return kept


def _mark_counting(
    rows: pl.DataFrame, observers: int, no_label: int, left_out: Counter[str]
) -> tuple[pl.DataFrame, NDArray[np.bool_]]:
    """An observer's first label on an item counts, among those that the file lets count. Also marks the repeats."""
    pair = rows["item"].to_numpy().astype(np.int64) * observers + rows["observer"].to_numpy()
    labelled = rows["label"].to_numpy() != no_label
    allowed = labelled & rows["counts"].fill_null(True).to_numpy() if "counts" in rows else labelled
    counts = allowed.copy()
    if (np.diff(np.sort(pair[allowed])) == 0).any():
        counts[allowed] = pl.Series(pair[allowed]).is_first_distinct().to_numpy()
    is_repeat = allowed & ~counts
    if "counts" in rows:
        reason = rows["reason"].fill_null("") if "reason" in rows else pl.repeat("", rows.height, eager=True)
        marked = reason.str.to_lowercase().str.contains(REPEAT).to_numpy() & labelled & ~allowed
        is_repeat[marked] = np.isin(pair[marked], pair[counts])
        for text, count in reason.filter(~counts & ~is_repeat).value_counts().iter_rows():
            left_out[f"marked as not counting ({text})" if text else "marked as not counting"] += count
    return rows.with_columns(counts=counts, repeat=is_repeat), is_repeat


def _votes(
    rows: pl.DataFrame, is_repeat: NDArray[np.bool_], coded: dict[str, Coded], options: ReadOptions, report: ReadReport
) -> Votes:
    """List only the names that have a vote that counts, and index into those lists."""
    counts = rows["counts"].to_numpy()
    names, codes = {}, {}
    for column, found in coded.items():
        old = rows[column].to_numpy()
        used = np.flatnonzero(np.bincount(old[counts | is_repeat], minlength=len(found.names)))
        names[column] = found.names if len(used) == len(found.names) else [found.names[code] for code in used]
        new = np.full(len(found.names), -1, dtype=np.int32)
        new[used] = np.arange(len(used))
        if column == "label" and options.labels:
            new[used] = [options.labels.index(name) for name in names[column]]
            names[column] = list(options.labels)
        codes[column] = new[old]
    if len(names["label"]) > MAX_LABELS:
        raise InputError(
            f"The votes hold {len(names['label']):,} different labels, such as {quoted_list(names['label'], 3)}, "
            f"and the most is {MAX_LABELS}. If that is the wrong column, name the right one with --label-column."
        )

    def table(chosen: NDArray[np.bool_]) -> VoteTable:
        known = [column for column in ("seconds", "cast_at") if column in rows and rows[column].count()]
        times = {column: rows[column].to_numpy()[chosen] for column in known}
        return VoteTable(
            names["item"], names["observer"], names["label"], *(code[chosen] for code in codes.values()), **times
        )

    unjudged = _cannot_judge(rows, _code(coded["label"], ""), codes)
    rows = rows.with_columns(
        pl.Series(column, found.names, dtype=pl.String).gather(rows[column]) for column, found in coded.items()
    )
    cohorts = {}
    if "cohort" in rows:
        cohorts = dict(rows.filter(pl.col("cohort") != "")["observer", "cohort"].unique().sort("cohort").iter_rows())
    votes = table(counts)
    report.votes, report.items, report.observers = len(votes), len(votes.items), len(votes.observers)
    report.repeats = int(is_repeat.sum())
    given = np.bincount(votes.label, minlength=len(votes.labels)).tolist()
    report.label_counts = dict(zip(votes.labels, given, strict=True))
    cannot_judge = np.bincount(unjudged, minlength=len(votes.items))
    return Votes(votes, table(is_repeat), cannot_judge, cohorts, rows, report)


def _cannot_judge(rows: pl.DataFrame, no_label: int, codes: dict[str, NDArray[np.int32]]) -> NDArray[np.int32]:
    """The item of each "cannot judge" that stands: one that was not corrected, say, or given in practice."""
    if no_label < 0:
        return np.empty(0, dtype=np.int32)
    stands = rows["label"] == no_label
    if "reason" in rows:
        stands &= rows["reason"].fill_null("").str.to_lowercase().is_in(["", "cannot judge"])
    pairs = pl.DataFrame({"item": codes["item"], "observer": rows["observer"]})
    blank = pairs.filter(stands, pl.col("item") >= 0).unique()
    return blank.join(pairs.filter(rows["counts"]), on=["item", "observer"], how="anti")["item"].to_numpy()
