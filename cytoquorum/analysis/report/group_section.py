"""The section that counts the positive label for each patient, slide or other group."""

import numpy as np

from cytoquorum.analysis.agreement.analysis import Analysis
from cytoquorum.analysis.agreement.groups import CALLS, INDETERMINATE, NEGATIVE, POSITIVE, GroupCounts, call
from cytoquorum.analysis.figures import item_charts
from cytoquorum.analysis.report.blocks import (
    COUNT,
    NUMBER,
    TEXT,
    Column,
    Names,
    Section,
    table_of_columns,
    written,
)
from cytoquorum.analysis.wording import counted, percent, plural, quoted


def groups_section(analysis: Analysis) -> Section | None:
    if (found := analysis.groups) is None:
        return None
    label, cutoff = quoted(analysis.labels[analysis.positive]), analysis.settings.cutoff
    word = analysis.settings.group_word
    said = [
        f"Over {counted(len(found.names), word)}, the count of {label} by {found.by} lies between "
        f"{found.low.sum():,} and {found.high.sum():,}. It is a range because an unresolved image is not a negative."
    ]
    if (found.low == found.high).all():
        said = [f"Over {counted(len(found.names), word)}, the count of {label} by {found.by} is {found.low.sum():,}."]
    columns: list[Column] = [(word.capitalize(), Names.GROUP, found.names), ("Images", COUNT, found.items)]
    columns += [("At least", COUNT, found.low), ("At most", COUNT, found.high), ("By majority", COUNT, found.majority)]
    each: list[Column] = [
        (word.capitalize(), Names.GROUP, [found.names[group] for group in found.group.tolist()]),
        ("Observer", Names.OBSERVER, [analysis.observers[observer] for observer in found.observer.tolist()]),
        ("Count", COUNT, found.found.tolist()),
        ("Finished", TEXT, [f"no, {unseen:,} left" if unseen else "yes" for unseen in found.unseen.tolist()]),
    ]
    if cutoff:
        calls, tallies = call(found.low, found.high, cutoff), found.call_tallies(cutoff)
        columns.append((f"{cutoff} or more", TEXT, [CALLS[index] for index in calls]))
        columns += [("Observers above", COUNT, tallies[:, POSITIVE]), ("Observers below", COUNT, tallies[:, NEGATIVE])]
        each.append((f"{cutoff} or more", TEXT, [CALLS[index] for index in found.observer_calls(cutoff)]))
        said += _cutoff_sentences(analysis, found, cutoff)
    note = f"Counts of {label}: at least the images with that {found.by}, and at most those plus the unresolved ones."
    tables = [
        table_of_columns("groups", f"Counts by {found.by}", columns, note=note),
        table_of_columns(
            "group-observers",
            "Counts by each observer",
            each,
            detail=True,
            grey=frozenset(np.flatnonzero(found.unseen).tolist()),
            note=f"The count of an observer who did not finish a {word} may still rise.",
        ),
    ]
    return Section("groups", f"Counts for each {word}", said, [item_charts.group_counts(analysis, found)], tables)


def _cutoff_sentences(analysis: Analysis, found: GroupCounts, cutoff: int) -> list[str]:
    calls = np.bincount(call(found.low, found.high, cutoff), minlength=len(CALLS))
    word = analysis.settings.group_word
    said = [
        f"At the cut-off of {cutoff} or more, the {plural(word)} are {calls[POSITIVE]:,} positive, {calls[NEGATIVE]:,} "
        f"negative and {calls[INDETERMINATE]:,} indeterminate, with the cut-off inside their range."
    ]
    tallies = found.call_tallies(cutoff)
    agreed = analysis.cutoff_agreement
    if agreed.items:
        said.append(
            f"Two observers put a {word} on the same side of it {percent(agreed.mean_agreement.value)} of the "
            f"time, with Fleiss' kappa {written(agreed.fleiss_kappa, NUMBER)}. They are divided on "
            f"{counted(np.count_nonzero(tallies.all(axis=1)), word)}."
        )
    return said
