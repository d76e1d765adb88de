"""What goes on each results page, as JSON and undrawn charts. Only workers call this.

Every figure and sentence comes from `analysis`, which `cytoquorum analyze` also prints. This module only arranges.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from cytoquorum.analysis.agreement.analysis import Analysis
from cytoquorum.analysis.agreement.observers import FEWEST_ITEMS, OUTLIER_RULE
from cytoquorum.analysis.agreement.resampling import Interval
from cytoquorum.analysis.agreement.rules import BINOMIAL
from cytoquorum.analysis.comparison import AnyAnalysis, by_column
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.figures import heat_maps, item_charts, number_charts, observer_charts
from cytoquorum.analysis.figures.chart import Chart
from cytoquorum.analysis.numbers import differences
from cytoquorum.analysis.numbers.analysis import NumberAnalysis
from cytoquorum.analysis.report import number_sections, number_sentences, sentences
from cytoquorum.analysis.report.blocks import (
    COUNT,
    NUMBER,
    SHARE,
    SIGNED,
    TENTHS,
    TEXT,
    Names,
    Section,
    Styled,
    Table,
    cell,
    written,
)
from cytoquorum.analysis.report.comparison_sections import rounds_section, strata_section
from cytoquorum.analysis.report.observer_page import observer_page
from cytoquorum.analysis.report.panel_sections import observers_section
from cytoquorum.analysis.report.sections import SECTIONS
from cytoquorum.analysis.report.whose_votes import side_by_side
from cytoquorum.analysis.wording import listed
from cytoquorum.annotate.core.charts import pixel_size
from cytoquorum.annotate.counting.count import Count, Reason, count_votes
from cytoquorum.annotate.models.shown import Shown, ShownSection, ShownTable, Values
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.results import gallery, observer_checks
from cytoquorum.annotate.results.analysing import any_analysis_of, last_results, last_rows, not_counted
from cytoquorum.annotate.results.for_the_report import counts_of, findings_of
from cytoquorum.annotate.results.selection import Selection, column_values

MOST_ROWS = 200  # of a table on a page; its download has them all
SHORT_TABLE = 10  # rows
THOUSANDTHS = "z.3f"
FOR_NUMBERS = {"agreement": ["agreement", "cutoffs"], "consensus": ["final"]}  # the sections on these pages


@dataclass(frozen=True)
class Results:
    """One question in one round, at one revision of the study."""

    selection: Selection
    count: Count

    @property
    def study(self) -> Study:
        return self.count.votes.study

    @cached_property
    def analysis(self) -> AnyAnalysis:
        return any_analysis_of(self.count)


@dataclass
class Content:
    shown: Shown
    charts: dict[str, Chart] = field(default_factory=dict)
    tables: dict[str, Table] = field(default_factory=dict)
    arrays: bytes = b""


def results_of(study: Study, selection: Selection) -> Results:
    study.refresh_from_db()
    key = study.pk, study.created_at, study.revision, selection
    if (results := last_results.get(key)) is None:
        last_results.clear()  # before the next is loaded, which may take as much memory
        results = last_results[key] = Results(selection, selection.count(study, remembered=last_rows))
    return results


def build(page: str, results: Results) -> Content:
    """`page` is a name in PAGES, `observer_checks.PAGES` or SECTIONS, or "observer-" and an observer's id."""
    count = results.count
    any_votes = bool((count.reasons == Reason.COUNTS).any())
    content = Content({"any_votes": any_votes, "sections": [], "not_counted": not_counted(count)})
    content.shown["beyond_the_plan"] = bool((count.reasons == Reason.BEYOND_THE_PLAN).any())
    if page in observer_checks.PAGES:
        content.shown |= observer_checks.PAGES[page](count)
    elif page.startswith("observer-"):
        _observer(content, results, int(page.removeprefix("observer-")))
    elif page == "gallery":
        content.arrays = gallery.pack_index(count, results.analysis if any_votes else None)
    elif page in PAGES and (any_votes or page in NEED_NO_VOTES):
        PAGES[page](content, results)
    elif any_votes:
        _add_named(content, results, page)
    return content


def _add_named(content: Content, results: Results, name: str) -> None:
    """The report's section of that name, or what stands for it where the answers are numbers."""
    if isinstance(analysis := results.analysis, Analysis):
        _add_section(content, results, SECTIONS[name](analysis))
        return
    for own in FOR_NUMBERS.get(name, [name]):
        if build_section := number_sections.SECTIONS.get(own):
            _add_section(content, results, build_section(analysis))


def _add_section(content: Content, results: Results, section: Section | None) -> None:
    if section is None:
        return
    content.charts |= {chart.name: chart for chart in section.charts}
    tables = [_table(content, results, table) for table in section.tables]
    # A short table of the main figures is read before the charts.
    leading = int(
        bool(tables) and len(section.tables[0].rows) <= SHORT_TABLE and section.tables[0].names != Names.OBSERVER
    )
    shown: ShownSection = {
        "name": section.name,
        "title": section.title,
        "sentences": section.sentences,
        "leading_tables": tables[:leading],
        "charts": [{"name": chart.name, "title": chart.title, **pixel_size(chart)} for chart in section.charts],
        "tables": tables[leading:],
    }
    content.shown["sections"].append(shown)


def _table(content: Content, results: Results, table: Table) -> ShownTable:
    content.tables[table.name] = table
    ids = {observer.name: observer.pk for observer in results.count.votes.observers}
    numbers = table.numeric[1:]
    return {
        "name": table.name,
        "title": table.title,
        "note": table.note,
        "detail": table.detail,
        "headings": list(zip(table.headings, table.numeric, strict=True)),
        "names": table.names,
        "rows": [
            {
                "name": first.text,
                "observer": ids.get(first.text) if table.names == Names.OBSERVER else None,
                "cells": [one._asdict() | {"numeric": numeric} for one, numeric in zip(rest, numbers, strict=True)],
                "grey": row in table.grey,
            }
            for row, (first, *rest) in enumerate(table.cells(MOST_ROWS))
        ],
        "all_rows": len(table.rows),
    }


def _summary(content: Content, results: Results) -> None:
    analysis = results.analysis
    main = _of_choices(content, analysis) if isinstance(analysis, Analysis) else _of_numbers(content, analysis)
    _add_named(content, results, "left-out")
    _add_section(content, results, main)


def _of_numbers(content: Content, analysis: NumberAnalysis) -> Section:
    content.shown["headline"] = number_sentences.headline(analysis)
    if np.isnan((found := analysis.iccs).agreement.value):
        return Section("summary", "")
    names = "Agreement, ICC(2,1)", "Consistency, ICC(3,1)", "The panel's mean, ICC(2,k)"
    content.shown["figures"] = list(map(_coefficient, names, (found.agreement, found.consistency, found.mean)))
    charts = [number_charts.answers_by_image(analysis), number_charts.bland_altman(analysis)]
    return Section("summary", "", [], charts, [number_sections.observers_table(analysis)])


def _of_choices(content: Content, analysis: Analysis) -> Section:
    found = analysis.consensus
    charts = [item_charts.vote_splits(analysis)]
    if (found.label >= 0).any():
        charts.append(item_charts.consensus_growth(analysis))
    if analysis.coefficients.items:
        charts[:0] = [
            observer_charts.bias_plot(analysis, sentences.apart(analysis)),
            heat_maps.agreement_maps(analysis)[0],
        ]
    looks = item_charts.STATE_LOOKS
    counts, *others = observers_section(analysis).tables
    tables = [counts, *(replace(table, detail=True) for table in others[:1])]
    content.shown |= {
        "headline": sentences.headline(analysis),
        "figures": _figures(analysis) if analysis.coefficients.items else [],
        "statuses": [
            {"key": state, "name": looks[state][0], "colour": looks[state][1], "items": int(own.sum())}
            for state, own in item_charts.states(analysis).items()
            if own.any()
        ],
    }
    return Section("summary", "", [], charts, tables)


def _figures(analysis: Analysis) -> list[tuple[str, str, str]]:
    """The headline figures: each one's name, its value, and a line below it."""
    found, unanimity = analysis.coefficients, analysis.unanimity
    median, highest = (written(value, SHARE) for value in analysis.median_and_max)
    final, rule = analysis.final.counts(len(analysis.labels)), analysis.final.rule
    split = listed([f"{final[label]:,} {name}" for label, name in enumerate(analysis.labels) if final[label]], 3)
    expected = f"{written(unanimity.expected, TENTHS)} expected if all were equally hard"
    comparable = not (np.isnan(unanimity.expected) or analysis.first_votes)
    unanimous = analysis.consensus.pick("unanimous")[0].sum()
    return [
        ("Agreement", written(found.mean_agreement.value, SHARE), f"median {median}, highest {highest}"),
        _coefficient("Fleiss' kappa", found.fleiss_kappa),
        _coefficient("Krippendorff's alpha", found.krippendorff_alpha),
        ("Consensus images" if analysis.final.is_consensus else "Final labels", written(final.sum(), COUNT), split),
        ("Consensus limit" if rule == BINOMIAL else f"By {rule.name}", *_rule(analysis)),
        ("Unanimous images", written(unanimous, COUNT), expected if comparable else ""),
    ]


def _coefficient(name: str, figure: Interval) -> tuple[str, str, str]:
    text, interval = cell(figure, THOUSANDTHS)
    return name, text, interval and f"95% interval {interval}"


def _rule(analysis: Analysis) -> tuple[str, str]:
    rule, panel, alpha = analysis.final.rule, analysis.panel, analysis.settings.alpha
    labels = max(len(analysis.labels), 2)
    if analysis.stops and analysis.stopped_early and rule == BINOMIAL:
        boundary = analysis.stops.boundary
        return "Stop early", f"{boundary.describe()}; chance level {boundary.chance_level:.3g} for one label"
    if (level := rule.chance_level(panel, labels, alpha)) is None:
        return "None", rule.describe(panel, labels, alpha)
    chance = f"chance level {level:.3g} for one label, {labels * level:.3g} for any"
    return f"{rule.needed(panel, labels, alpha)} of {panel}", chance


def _people(content: Content, results: Results) -> None:
    """Each observer's warnings, and the figures by which the People page sorts."""
    count = results.count
    content.shown |= observer_checks.observers(count)
    beyond = Counter(count.votes.observer[count.reasons == Reason.BEYOND_THE_PLAN].tolist())
    content.shown["beyond_the_plan_of"] = {str(count.votes.observers[one].pk): votes for one, votes in beyond.items()}
    if not content.shown["any_votes"]:
        return
    if isinstance(analysis := results.analysis, Analysis):
        found, label = analysis.comparisons, analysis.labels[analysis.positive]
        figures = {
            "agreement": (found.agreement.intervals(within=(0, 1)), SHARE),
            "bias": (found.bias[analysis.positive].intervals(100, within=(-1, 1)), SIGNED),
        }
        content.shown |= {"bias": f"Bias for {label}", "apart": sentences.apart(analysis), "rule": OUTLIER_RULE}
        reasons, few = sentences.reasons(analysis), found.shared_items < FEWEST_ITEMS
    else:
        figures = {"bias": (analysis.from_others.mean.intervals(), number_sentences.style(analysis, signed=True))}
        heading = number_charts.axis_name("Mean difference", analysis.settings.unit)
        content.shown |= {"bias": heading, "apart": number_sentences.apart(analysis), "rule": differences.OUTLIER_RULE}
        reasons, few = number_sentences.reasons(analysis), analysis.from_others.items < differences.FEWEST_ITEMS
    ids = {observer.name: observer.pk for observer in count.votes.observers}
    content.shown["by_observer"] = {
        str(ids[analysis.observers[who]]): {
            "votes": int(analysis.answers[who]),
            "apart": reasons.get(who, ""),
            "few": bool(few[who]),
            **{name: _sortable(values[who], style) for name, (values, style) in figures.items()},
        }
        for who in analysis.voters.tolist()
    }


def _sortable(figure: Interval, style: str) -> Values:
    return cell(figure, style)._asdict() | {"value": None if np.isnan(figure.value) else figure.value}


def _checks(content: Content, results: Results, only: int | None = None) -> None:
    if not results.count.votes.question.is_number:
        _add_section(content, results, observer_checks.section(results.count, only))


def _observer(content: Content, results: Results, pk: int) -> None:
    votes = results.count.votes
    observer = next((observer for observer in votes.observers if observer.pk == pk), None)
    if observer is None or not (votes.labels or votes.question.is_number):
        return
    if observer.name in (now := results.analysis).observers:
        # Counted afresh, because leaving someone out frees places in the plan for votes that came after theirs.
        left_out = {other.pk for other in votes.observers if other.left_out_reason} ^ {pk}
        then = any_analysis_of(count_votes(votes, cohorts=results.selection.cohorts, left_out=left_out), models=False)
        both: dict[str, Any] = {"Now": now, "With them" if observer.left_out_reason else "Without them": then}
        if isinstance(now, Analysis):
            own, preview = observer_page(now, observer.name), side_by_side(both)
        else:
            own, preview = number_sections.observer_page(now, observer.name), _iccs_side_by_side(both)
        _add_section(content, results, own)
        shown = _table(content, results, replace(preview, title="What would change"))
        content.shown |= {"preview": shown, "left_out": bool(observer.left_out_reason)}
    _checks(content, results, pk)


def _iccs_side_by_side(analyses: dict[str, NumberAnalysis]) -> Table:
    rows: list[list[Any]] = [
        ["Observers", *(len(one.voters) for one in analyses.values())],
        ["Agreement, ICC(2,1)", *(Styled(one.iccs.agreement, NUMBER) for one in analyses.values())],
        ["Consistency, ICC(3,1)", *(Styled(one.iccs.consistency, NUMBER) for one in analyses.values())],
    ]
    return Table("both-ways", "", [("Figure", TEXT), *((heading, COUNT) for heading in analyses)], rows)


def _rounds(content: Content, results: Results) -> None:
    every_round = replace(results.selection, question=results.count.votes.question.number, round=None)
    findings = findings_of(counts_of(results.study, every_round))
    for rounds in findings.questions.values():
        _add_section(content, results, rounds_section(rounds, findings.aided) if len(rounds) > 1 else None)


def _by_column(content: Content, results: Results) -> None:
    if not (column := results.selection.column):
        return
    analysis: Any = results.analysis
    values = column_values(results.study, column)
    try:
        section = strata_section(analysis, by_column(analysis, [values.get(one, "") for one in analysis.items]), column)
    except InputError as error:  # too many values, which trying again would not mend
        section = Section("by", "", [str(error)])
    _add_section(content, results, section)


def _for_the_api(content: Content, results: Results) -> None:
    """On top stand the question and round that the pages would show, and beside them all others."""
    study, selection = results.study, results.selection
    is_all = study.questions.count() == study.rounds.count() == 1
    findings = findings_of([results.count] if is_all else counts_of(study, selection), by=selection.column)
    if findings.questions:
        found = findings.summary()
        content.shown["as_json"] = found | found.get("rounds", {}).get(results.count.votes.round.name, {})


PAGES: dict[str, Callable[[Content, Results], None]] = {
    "summary": _summary,
    "people": _people,
    "checks": _checks,
    "rounds": _rounds,
    "by": _by_column,
    "figures": _for_the_api,
}
# These have something to show even if no vote counts for the chosen question and round.
NEED_NO_VOTES = {"people", "checks", "rounds", "figures"}
