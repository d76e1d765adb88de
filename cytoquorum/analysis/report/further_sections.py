"""The sections that only some studies have. Each function gives None where it has nothing to say."""

from typing import Any

import numpy as np

from cytoquorum.analysis.agreement.analysis import Analysis
from cytoquorum.analysis.agreement.arrays import Ints
from cytoquorum.analysis.agreement.consensus import CONSENSUS, NO_LABEL
from cytoquorum.analysis.agreement.groups import CALLS, INDETERMINATE, NEGATIVE, POSITIVE, GroupCounts, call
from cytoquorum.analysis.figures import item_charts
from cytoquorum.analysis.report.blocks import COUNT, NUMBER, SHARE, SIGNED, TEXT, Section, Table, written
from cytoquorum.analysis.report.panel_sections import Column, observer_table
from cytoquorum.analysis.wording import counted, listed, percent, quoted

SURE = 0.95
TRUTH_SCORES = {"accuracy": "Accuracy", "precision": "Precision", "recall": "Sensitivity", "specificity": "Specificity"}


def split(analysis: Analysis, counts: Ints) -> str:
    """One item's votes, such as "9 × CTC, 2 × no CTC"."""
    order = np.argsort(-counts, kind="stable")
    return ", ".join(f"{counts[label]} × {analysis.labels[label]}" for label in order if counts[label])


def side_by_side(analyses: dict[str, Analysis]) -> Table:
    """The headline figures of several analyses, under these headings. This previews leaving an observer out."""

    def figures(analysis: Analysis) -> dict[str, str]:
        found = analysis.coefficients
        return {
            "Observers": written(len(analysis.voters), COUNT),
            "Votes": written(len(analysis.table), COUNT),
            "Mean agreement": written(found.mean_agreement, SHARE),
            "Fleiss' kappa": written(found.fleiss_kappa, NUMBER),
            "Krippendorff's alpha": written(found.krippendorff_alpha, NUMBER),
            "Unanimous items": written(analysis.consensus.pick("unanimous")[0].sum(), COUNT),
            "Items that pass the limit": written(np.count_nonzero(analysis.consensus.label != NO_LABEL), COUNT),
            "Of those, final": written(analysis.consensus.count(CONSENSUS), COUNT),
        }

    columns = [figures(analysis) for analysis in analyses.values()]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    if all(row == last for row, last in zip(rows[-2][1:], rows[-1][1:], strict=True)):
        rows.pop()
    headings = [("Figure", TEXT), *((heading, COUNT) for heading in analyses)]
    return Table("both-ways", "The headline figures both ways", headings, rows)


def left_out_section(analysis: Analysis) -> Section | None:
    if not (left_out := analysis.settings.left_out):
        return None
    said = [f"{name} is left out{f': {why}' if why else '.'}" for name, why in left_out.items()]
    said.append("Their votes are kept, and enter no figure outside this section.")
    both = side_by_side({"As reported": analysis, "With everyone": analysis.with_everyone})
    return Section("left-out", "Observers left out", said, tables=[both])


def cohorts_section(analysis: Analysis) -> Section | None:
    said, tables = [], []
    if cohorts := analysis.cohorts:
        counting, label = analysis.settings.counting_cohorts, quoted(analysis.labels[analysis.positive])
        columns = [("Cohort", TEXT), ("Counts", TEXT), ("Observers", COUNT), ("Votes", COUNT)]
        columns += [("Agreement within", SHARE), ("Fleiss' kappa", NUMBER), ("Agreement with the rest", SHARE)]
        columns += [("Δ per 100 items", SIGNED)]
        rows = [
            [
                cohort.name or "No cohort",
                "yes" if counting is None or cohort.name in counting else "no",
                *(cohort.observers, cohort.votes, cohort.within.mean_agreement, cohort.within.fleiss_kappa),
                *(cohort.agreement_with_rest, cohort.bias),
            ]
            for cohort in cohorts
        ]
        note = f"Δ is for {label}, against everyone outside the cohort. Figures within a cohort need two observers."
        tables.append(Table("cohorts", "Cohorts compared", columns, rows, note))
        within = [
            f"{percent(cohort.within.mean_agreement.value)} among {cohort.name or 'those in no cohort'}"
            for cohort in cohorts
            if cohort.within.items
        ]
        said += [f"Agreement is {listed(within)}."] if within else []
    if analysis.settings.experts and analysis.expert_tallies.any():
        items = analysis.against_experts
        said.append(f"The consensus opposes the experts' majority on {counted(len(items), 'item')}.")
        columns = [("Item", TEXT), ("Consensus", TEXT), ("Votes that count", TEXT), ("The experts' votes", TEXT)]
        rows = [
            [
                *(analysis.items[item], analysis.labels[analysis.consensus.label[item]]),
                *(split(analysis, analysis.tallies[item]), split(analysis, analysis.expert_tallies[item])),
            ]
            for item in items
        ]
        tables += [Table("against-experts", "Items where the experts were outvoted", columns, rows)] if rows else []
    return Section("cohorts", "Cohorts and experts", said, tables=tables) if said or tables else None


def groups_section(analysis: Analysis) -> Section | None:
    if (found := analysis.groups) is None:
        return None
    label, cutoff = quoted(analysis.labels[analysis.positive]), analysis.settings.cutoff
    said = [
        f"Over {counted(len(found.names), 'group')}, the count of {label} lies between {found.low.sum():,} and "
        f"{found.high.sum():,}. It is a range because an unresolved item is not a negative."
    ]
    columns: list[Column] = [("Group", TEXT, found.names), ("Items", COUNT, found.items)]
    columns += [("At least", COUNT, found.low), ("At most", COUNT, found.high), ("By majority", COUNT, found.majority)]
    each: list[Column] = [
        ("Group", TEXT, [found.names[group] for group in found.group.tolist()]),
        ("Observer", TEXT, [analysis.observers[observer] for observer in found.observer.tolist()]),
        ("Count", COUNT, found.found.tolist()),
        ("Finished", TEXT, [f"no, {unseen:,} left" if unseen else "yes" for unseen in found.unseen.tolist()]),
    ]
    if cutoff:
        calls, tallies = call(found.low, found.high, cutoff), found.call_tallies(cutoff)
        columns.append((f"{cutoff} or more", TEXT, [CALLS[index] for index in calls]))
        columns += [("Observers above", COUNT, tallies[:, POSITIVE]), ("Observers below", COUNT, tallies[:, NEGATIVE])]
        each.append((f"{cutoff} or more", TEXT, [CALLS[index] for index in found.observer_calls(cutoff)]))
        said += _cutoff_sentences(analysis, found, cutoff)
    note = f"Counts of {label}: at least the consensus items, and at most those plus the unresolved ones."
    tables = [
        _from_columns("groups", "Counts by consensus", columns, note=note),
        _from_columns(
            "group-observers",
            "Counts by each observer",
            each,
            detail=True,
            grey=frozenset(np.flatnonzero(found.unseen).tolist()),
            note="The count of an observer who did not finish a group may still rise.",
        ),
    ]
    return Section(
        "groups", "Patients, slides and other groups", said, [item_charts.group_counts(analysis, found)], tables
    )


def _from_columns(name: str, title: str, columns: list[Column], **more: Any) -> Table:
    rows = list(zip(*(values for *_, values in columns), strict=True))
    return Table(name, title, [column[:2] for column in columns], rows, **more)


def _cutoff_sentences(analysis: Analysis, found: GroupCounts, cutoff: int) -> list[str]:
    calls = np.bincount(call(found.low, found.high, cutoff), minlength=len(CALLS))
    said = [
        f"At the cut-off of {cutoff} or more, the groups are {calls[POSITIVE]:,} positive, {calls[NEGATIVE]:,} "
        f"negative and {calls[INDETERMINATE]:,} indeterminate, with the cut-off inside their range."
    ]
    tallies = found.call_tallies(cutoff)
    agreed = analysis.cutoff_agreement
    if agreed.items:
        said.append(
            f"Two observers put a group on the same side of it {percent(agreed.mean_agreement.value)} of the time, "
            f"with Fleiss' kappa {written(agreed.fleiss_kappa, NUMBER)}. They are divided on "
            f"{counted(np.count_nonzero(tallies.all(axis=1)), 'group')}."
        )
    return said


def estimate_section(analysis: Analysis) -> Section | None:
    if not analysis.coefficients.items or (found := analysis.estimate) is None:
        return None
    voted = analysis.consensus.votes > 0
    sure, unresolved = found.probabilities.max(axis=1) >= SURE, voted & (analysis.consensus.status != CONSENSUS)
    said = [
        "A model of each observer's errors gives every item a likeliest label and its probability. That is an "
        "estimate and not a consensus: it assumes that observers err independently, and is too sure if they don't."
    ]
    if unresolved.any():
        said.append(
            f"Of {counted(unresolved.sum(), 'item')} without a consensus, it gives {(sure & unresolved).sum():,} a "
            f"probability of {SURE:.0%} or more."
        )
    differs = (analysis.consensus.status == CONSENSUS) & (found.labels != analysis.consensus.label)
    if differs.any():
        said.append(f"It differs from the consensus on {counted(differs.sum(), 'item')}.")
    labels = [analysis.positive] if len(analysis.labels) <= 2 else range(len(analysis.labels))
    columns: list[Column] = []
    for label in labels:
        name = analysis.labels[label]
        columns.append((f"Sensitivity, {name}", SHARE, found.sensitivity[:, label]))
        columns.append((f"Specificity, {name}", SHARE, found.specificity[:, label]))
    table = observer_table(analysis, "estimated-errors", "Each observer's errors, as estimated", columns)
    return Section("estimate", "Best estimate", said, tables=[table])


def truth_section(analysis: Analysis) -> Section | None:
    if (scores := analysis.against_truth) is None or not scores.items.any():
        return None
    accuracy, found = analysis.truth_accuracy, analysis.consensus
    leading = analysis.tallies == analysis.tallies.max(axis=1, keepdims=True)
    methods = {
        "Consensus": found.pick("consensus")[1],
        "Plurality, without ties": np.where(leading.sum(axis=1) == 1, leading.argmax(axis=1), NO_LABEL),
    }
    if analysis.estimate is not None:
        methods["Best estimate"] = analysis.estimate.labels
    rows: list[list[Any]] = []
    for name, labels in methods.items():
        scored = analysis.score_labels(labels)
        rows += (
            [[name, scored.items[0], *(getattr(scored, field)[0] for field in TRUTH_SCORES)]] if scored.items[0] else []
        )
    estimate = "" if analysis.estimate is None else f", the best estimate on {accuracy['estimate']:.1%}"
    said = (
        f"Against the truth, the plurality is right on {accuracy['plurality']:.1%} of the items{estimate}, and a "
        f"single vote on {np.nansum(scores.accuracy * scores.items) / scores.items.sum():.1%}."
    )
    note = f"Precision, sensitivity and specificity are for {quoted(analysis.labels[analysis.positive])}."
    columns: list[Column] = [("Items scored", COUNT, scores.items)]
    columns += [(heading, SHARE, getattr(scores, field)) for field, heading in TRUTH_SCORES.items()]
    tables = [
        Table("truth", "The panel against the truth", [("Label by", TEXT), *(c[:2] for c in columns)], rows, note),
        observer_table(analysis, "truth-observers", "Each observer against the truth", columns, note=note),
    ]
    return Section("truth", "Against the truth", [said], tables=tables)
