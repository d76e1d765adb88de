"""The results for a question whose answers are numbers. The dashboard and report.html both show these."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from cytoquorum.analysis.agreement.analysis import MOST_SHOWN
from cytoquorum.analysis.figures import number_charts
from cytoquorum.analysis.numbers.analysis import AT_OR_ABOVE, NumberAnalysis
from cytoquorum.analysis.numbers.differences import FEWEST_ITEMS, OUTLIER_RULE, Differences
from cytoquorum.analysis.report import number_sentences as sentences
from cytoquorum.analysis.report.blocks import COUNT, NUMBER, SHARE, TEXT, Names, Section, Table, written
from cytoquorum.analysis.report.comparison_sections import cohorts_compared
from cytoquorum.analysis.report.sentences import who_is_left_out
from cytoquorum.analysis.wording import counted

MOST_DISPUTED = 20
LIMITS = "The limits of agreement are the mean difference ± 1.96 standard deviations: about 95% of differences."


def icc_table(analysis: NumberAnalysis) -> Table:
    found = analysis.iccs
    rows = [
        ("Agreement, ICC(2,1)", found.agreement, "How far one observer's number can stand in for another's"),
        ("Consistency, ICC(3,1)", found.consistency, "The same, if steadily higher or lower scores are forgiven"),
        ("Mean of the panel, ICC(2,k)", found.mean, f"Agreement between means of {round(found.k, 1):g} observers"),
    ]
    note = "0 is no agreement, and 1 is perfect."
    if analysis.settings.intervals:
        note += " Intervals (95%) allow for other images and other observers, and take images as independent."
    columns = [("Figure", TEXT), ("Value", NUMBER), ("Meaning", TEXT)]
    return Table("agreement", "The panel's agreement", columns, rows, note)


def agreement_section(analysis: NumberAnalysis) -> Section:
    said = [sentences.agreement(analysis)]
    if np.isnan(analysis.iccs.agreement.value):
        return Section("agreement", "Agreement", said)
    said += [sentences.offsets(analysis), sentences.typical_gap(analysis), sentences.of_the_mean(analysis)]
    variances = np.maximum(analysis.iccs.variances, 0)
    sources = "Differences between images", "Observers' steady offsets", "Everything else"
    columns = [("Source", TEXT), ("Standard deviation", sentences.style(analysis)), ("Share of the variance", SHARE)]
    rows = list(zip(sources, np.sqrt(variances), variances / variances.sum(), strict=True))
    tables = [icc_table(analysis), Table("variances", "Where the variation comes from", columns, rows, detail=True)]
    charts = [number_charts.answers_by_image(analysis)]
    return Section("agreement", "Agreement", list(filter(None, said)), charts, tables)


def cutoffs_section(analysis: NumberAnalysis) -> Section | None:
    if not (said := sentences.cutoffs(analysis)):
        return None
    rows = [
        [
            sentences.with_unit(f"{cutoff:g}", analysis.settings.unit),
            sides.tallies[:, sides.labels.index(AT_OR_ABOVE)].sum() / len(sides.table),
            *(sides.coefficients.mean_agreement, sides.coefficients.fleiss_kappa, sides.coefficients.gwet_ac1),
            np.count_nonzero(sides.tallies.all(axis=1)),
        ]
        for cutoff, sides in analysis.at_cutoffs.items()
    ]
    columns = [("Cut-off", TEXT), ("Answers at or above", SHARE), ("Agreement", SHARE), ("Fleiss' kappa", NUMBER)]
    columns += [("Gwet's AC1", NUMBER), ("Images with answers on both sides", COUNT)]
    note = "An answer that equals the cut-off counts as above it. Kappa is undefined if all fall on one side."
    return Section(
        "cutoffs", "Cut-offs", said, tables=[Table("cutoffs", "Agreement at each cut-off", columns, rows, note)]
    )


def _difference_columns(analysis: NumberAnalysis) -> list[tuple[str, str]]:
    plain, signed = sentences.style(analysis), sentences.style(analysis, signed=True)
    mean = number_charts.axis_name("Mean difference", analysis.settings.unit)
    return [(mean, signed), ("Standard deviation", plain), ("Lower limit", signed), ("Upper limit", signed)]


def _differences_table(analysis: NumberAnalysis, found: Differences, name: str, title: str, note: str) -> Table:
    who, means, (low, high) = analysis.voters.tolist(), found.mean.intervals(), found.limits
    columns = [("Observer", Names.OBSERVER), ("Images", COUNT), *_difference_columns(analysis)]
    rows = [
        [analysis.observers[one], found.items[one], means[one], found.spread[one], low[one], high[one]] for one in who
    ]
    few = frozenset(np.flatnonzero(found.items[who] < FEWEST_ITEMS).tolist())
    return Table(name, title, columns, rows, note, grey=few)


def observers_table(analysis: NumberAnalysis) -> Table:
    note = f"Each answer less the mean of the others' to the same image. {LIMITS} {OUTLIER_RULE}"
    return _differences_table(analysis, analysis.from_others, "observers", "Each observer against the others", note)


def _pairs_table(analysis: NumberAnalysis) -> Table:
    names = analysis.observers
    columns = [("Observer", Names.OBSERVER), ("Other", TEXT), ("Common images", COUNT), *_difference_columns(analysis)]
    rows = [
        [names[pair.first], names[pair.second], pair.common, pair.mean, pair.spread, *pair.limits]
        for pair in analysis.pairs
    ]
    note = f"The observer's answer less the other's. {LIMITS}"
    if len(analysis.voters) > MOST_SHOWN:
        note += f" These are the pairs among {MOST_SHOWN} observers: those who stand apart, and the busiest."
    few = frozenset(row for row, pair in enumerate(analysis.pairs) if pair.common < FEWEST_ITEMS)
    return Table("pairs", "Every two observers", columns, rows, note, detail=True, grey=few)


def observers_section(analysis: NumberAnalysis) -> Section | None:
    if not analysis.from_others.items.any():
        return None
    tables = [observers_table(analysis), _pairs_table(analysis)]
    if again := analysis.self_agreement:
        columns = [("Observer", Names.OBSERVER), ("Images read twice", COUNT), ("ICC(2,1)", NUMBER)]
        rows = [[name, own.items, own.figure] for name, own in again.items()]
        tables.append(Table("repeats", "Each observer against themselves", columns, rows))
    said = list(filter(None, [sentences.apart(analysis)]))
    return Section("observers", "Observers", said, [number_charts.bland_altman(analysis)], tables)


def observer_page(analysis: NumberAnalysis, name: str) -> Section:
    """One observer against the others."""
    who, found = list(analysis.observers).index(name), analysis.from_others
    own = analysis.answers[who]
    said = [f"{name} gave {counted(own, 'number')} that {'counts' if own == 1 else 'count'}."]
    if not found.items[who]:
        return Section(f"observer-{who}", name, said)
    signed = sentences.style(analysis, signed=True)
    said.append(
        f"On {counted(found.items[who], 'image')} their mean difference from the others is "
        f"{written(found.mean.intervals()[who], signed)}."
    )
    if reason := sentences.reasons(analysis).get(who):
        said.append(f"They stand apart, by {reason}.")
    return Section(f"observer-{who}", name, said, [number_charts.bland_altman(analysis, [who])])


def final_section(analysis: NumberAnalysis) -> Section:
    final = analysis.final[~np.isnan(analysis.final)]
    plain, unit = sentences.style(analysis), analysis.settings.unit
    lowest, highest = (sentences.with_unit(written(end, plain), unit) for end in (final.min(), final.max()))
    said = [f"{sentences.final_rule(analysis, 'is')} They run from {lowest} to {highest}."]
    if not len(analysis.disputed):
        return Section("final", "Final values", said)
    answers = analysis.table.answers_per_item()
    columns = [("Image", Names.IMAGE), ("Answers", COUNT), ("Median", plain), ("Lowest", plain), ("Highest", plain)]
    columns.append(("Standard deviation", plain))
    figures = answers, analysis.medians, *analysis.extremes, analysis.spreads
    rows = [[analysis.items[item], *(one[item] for one in figures)] for item in analysis.disputed[:MOST_DISPUTED]]
    note = f"The answers differ on {counted(len(analysis.disputed), 'image')}. These have the widest spread."
    return Section(
        "final", "Final values", said, tables=[Table("disputed", "The most disputed images", columns, rows, note)]
    )


def truth_section(analysis: NumberAnalysis) -> Section | None:
    if (found := analysis.against_truth) is None or not found.items.any():
        return None
    assert analysis.settings.truth is not None
    errors = np.abs(analysis.final - analysis.settings.truth)
    final, single = (
        sentences.gap(analysis, float(np.nanmean(one))) for one in (errors, np.abs(found.answer - found.against))
    )
    said = (
        f"On {counted(np.count_nonzero(~np.isnan(errors)), 'image')} the final value misses the truth by {final} on "
        f"average, and a single answer by {single}."
    )
    note = f"Each answer less the truth. {LIMITS}"
    table = _differences_table(analysis, found, "truth-observers", "Each observer against the truth", note)
    return Section("truth", "Against the truth", [said], tables=[table])


def left_out_section(analysis: NumberAnalysis) -> Section | None:
    if not (left_out := analysis.settings.left_out):
        return None
    said = who_is_left_out(left_out)
    said.append(
        f"With everyone the ICC would be {written(analysis.with_everyone.iccs.agreement, NUMBER)}, and not "
        f"{written(analysis.iccs.agreement, NUMBER)}. Their answers are kept, and enter no other figure."
    )
    return Section("left-out", "Observers left out", said)


SECTIONS: dict[str, Callable[[NumberAnalysis], Section | None]] = {
    "left-out": left_out_section,
    "agreement": agreement_section,
    "cutoffs": cutoffs_section,
    "observers": observers_section,
    "final": final_section,
    "cohorts": cohorts_compared,
    "truth": truth_section,
}


def number_sections(analysis: NumberAnalysis) -> list[Section]:
    """Those that have something to say. Their charts are not drawn yet."""
    if not len(analysis.table):
        return []
    return [section for build in SECTIONS.values() if (section := build(analysis))]


def final_values_csv(analysis: NumberAnalysis) -> tuple[list[str], Iterator[list[Any]]]:
    """The header and rows of consensus.csv for numbers: one for each item, in the table's order."""
    columns: dict[str, Any] = {
        "item": np.array(analysis.items, dtype=object),
        "votes": analysis.table.answers_per_item(),
        "median": analysis.medians.round(12),
        "lowest": analysis.extremes[0],
        "highest": analysis.extremes[1],
        "standard_deviation": analysis.spreads.round(12),
        "final_label": analysis.final.round(12),
        "final_source": analysis.final_sources,
    }
    if (groups := analysis.settings.groups) and any(groups):
        columns["group"] = np.array(groups, dtype=object)
    return list(columns), map(list, zip(*(values.tolist() for values in columns.values()), strict=True))
