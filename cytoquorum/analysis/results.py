"""The whole observer analysis from Python, and behind `cytoquorum analyze`.

>>> results = analyze_votes("votes.csv", positive="CTC")
>>> results.summary()["fleiss_kappa"]
>>> results.write("report")
"""

import contextlib
import dataclasses
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from cytoquorum.analysis.agreement.analysis import Analysis, analyze
from cytoquorum.analysis.agreement.consensus import DEFAULT_ALPHA
from cytoquorum.analysis.agreement.final_labels import Reread
from cytoquorum.analysis.agreement.rules import Rule
from cytoquorum.analysis.agreement.stopping import stopping_boundary
from cytoquorum.analysis.agreement.stops import stops_of
from cytoquorum.analysis.choices import ChoiceNeeded
from cytoquorum.analysis.comparison import AnyAnalysis
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.figures.chart import Chart
from cytoquorum.analysis.figures.plate import pictures_in
from cytoquorum.analysis.numbers.analysis import analyze_numbers
from cytoquorum.analysis.outputs import write_files
from cytoquorum.analysis.progress import Progress, silent
from cytoquorum.analysis.report.blocks import Section, Table
from cytoquorum.analysis.report.design import Design
from cytoquorum.analysis.report.files import report_files
from cytoquorum.analysis.report.findings import Findings
from cytoquorum.analysis.study_defaults import StudyDefaults, with_its_study
from cytoquorum.analysis.text_files import Source
from cytoquorum.analysis.votes import side_tables
from cytoquorum.analysis.votes.answers import Numbers, Votes
from cytoquorum.analysis.votes.kinds import as_numbers
from cytoquorum.analysis.votes.options import ReadOptions
from cytoquorum.analysis.votes.reading import read_answers, read_votes
from cytoquorum.analysis.votes.report import ReadReport
from cytoquorum.analysis.wording import quoted_list


@dataclass(frozen=True)
class Results:
    """Nothing is worked out until it is asked for. `analysis` has every figure as arrays.

    Of several questions and rounds, `summary` and `write` give all, and the rest the first. `of` picks another.
    """

    findings: Findings
    read: ReadReport  # what was read, and what was left out

    @property
    def analysis(self) -> AnyAnalysis:
        return self.findings.chapters[0].analysis

    def of(self, question: str | None = None, round: str | int | None = None) -> "Results":
        """The results of one question, or one round, or both."""
        questions = self.findings.questions
        if question is not None:
            questions = {name: questions[name] for name in side_tables.find([question], list(questions), "question")}
        if round is not None:
            names = list(dict.fromkeys(name for rounds in questions.values() for name in rounds))
            [name] = side_tables.find([round], names, "round")
            questions = {asked: {name: rounds[name]} for asked, rounds in questions.items() if name in rounds}
        return Results(dataclasses.replace(self.findings, questions=questions), self.read)

    def __repr__(self) -> str:
        return "\n".join(self.findings.chapters[0].headline)

    def summary(self) -> dict[str, Any]:
        """What `cytoquorum analyze --json` prints."""
        return self.findings.summary() | {"read": self.read.as_dict()}

    def consensus(self, chosen_set: str = "all") -> list[dict[str, Any]]:
        """The rows of consensus.csv, ready for a data frame."""
        header, rows = self.findings.chapters[0].final_csv(chosen_set)
        return [dict(zip(header, row, strict=True)) for row in rows]

    @property
    def sections(self) -> list[Section]:
        return self.findings.chapters[0].sections

    @property
    def charts(self) -> dict[str, Chart]:
        return {chart.name: chart for section in self.sections for chart in section.charts}

    @property
    def tables(self) -> dict[str, Table]:
        return {table.name: table for section in self.sections for table in section.tables}

    def write(
        self,
        folder: str | Path,
        *,
        title: str = "Observer analysis",
        images: str | Path | None = None,
        design: Design | None = None,
        keep: Collection[Path] = (),
        overwrite: bool = False,
        progress: Progress = silent,
    ) -> Path:
        """Write the report's files, and return the path of report.html.

        A folder or ZIP of `images` adds a plate of them, and `design` tells the methods how the study was run.
        Without `overwrite`, it replaces only the files of an earlier report, and none in `keep`.
        """
        folder = Path(folder)
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file. The report needs a folder.")
        chapters = self.findings.chapters
        names = [name for chapter in chapters for name in chapter.analysis.items]
        with pictures_in(images, names) if images else contextlib.nullcontext() as pictures:
            designs = {(chapter.question, chapter.round): design for chapter in chapters if design}
            findings = (
                dataclasses.replace(self.findings, designs=designs, pictures=pictures)
                if design or images
                else self.findings
            )
            files = dict(report_files(findings, title=title, notes=self.read.lines_in_full(), progress=progress))
        write_files({folder / name: content for name, content in files.items()}, inputs=keep, overwrite=overwrite)
        return folder / "report.html"


def analyze_votes(
    votes: Any,
    *,
    positive: Any = None,
    alpha: float | None = None,
    rule: str | int | None = None,
    ordered: bool = False,
    truth: Source | Mapping[Any, Any] | None = None,
    items: Source | None = None,
    group: str | None = None,
    groups: Mapping[Any, Any] | None = None,
    by: str | Mapping[Any, Any] | None = None,
    cutoff: Any = None,
    unit: Any = None,
    aided: Collection[str] = (),
    cohorts: Source | Mapping[Any, Any] | None = None,
    count_cohorts: Collection[str] = (),
    experts: Collection[str] = (),
    leave_out: Collection[str] = (),
    stopped_early: int | None = None,
    first_votes: int | None = None,
    intervals: bool = True,
    one_choice: bool = False,
    **read_options: Any,
) -> Results:
    """Analyse votes from a path, several paths, a data frame, a matrix, or a tuple of (items, observers, labels).

    Each keyword is the option of `cytoquorum analyze` with that name. `truth`, `cohorts`, `groups` and `by` also take
    a dictionary or a pandas series, by item or observer, and `cutoff` and `unit` one by question. An export's votes.csv
    brings its study's settings. With `one_choice`, the votes must be one choice question, and one round is read.
    """
    options = ReadOptions(**read_options)
    for_labels = ordered or positive is not None
    read = [read_votes(votes, options)] if one_choice else _read(votes, options, for_labels=for_labels)
    parts = [with_its_study(votes, part, keep_labels=bool(options.labels)) for part in read]
    report, kinds = read[0].report, {part.question: part.kind for part in read}
    if truth is not None and len(kinds) > 1:
        raise ChoiceNeeded("Which question is the truth for?", "question", kinds.keys())
    of_choices = {"--positive": positive, "--ordered": ordered or None, "--rule": rule, "--alpha": alpha}
    of_choices |= {"--stopped-early": stopped_early, "--first-votes": first_votes, "--expert": experts or None}
    if "choice" not in kinds.values() and (given := [name for name, value in of_choices.items() if value is not None]):
        raise InputError(
            f"These answers are numbers, and {given[0]} is for labels. If they are codes, add --kind choice."
        )
    cutoffs, units = _by_question(cutoff, kinds), _by_question(unit, kinds)

    names = list(dict.fromkeys(name for part, _ in parts for name in part.table.items))
    observers = list(dict.fromkeys(name for part in read for name in part.table.observers))
    labels = list(dict.fromkeys(name for part, _ in parts if isinstance(part, Votes) for name in part.table.labels))
    sought = None if positive is None else side_tables.find([positive], labels, "label")[0]
    group_of = side_tables.groups_of(names, items, group, groups, report.notes)
    cohort_of = {name: cohort for part in read for name, cohort in part.cohorts.items()}
    cohort_of |= side_tables.cohorts_of(observers, cohorts, report.notes)
    counting = side_tables.find(count_cohorts, sorted(set(cohort_of.values())), "cohort")
    named = side_tables.find(experts, [*sorted(set(cohort_of.values())), *observers], "observer or cohort")
    left_out = side_tables.find(leave_out, observers, "observer")

    questions: dict[str, dict[str, AnyAnalysis]] = {}
    for part, study in parts:
        common: dict[str, Any] = {
            "groups": [group_of.get(name, "") for name in part.table.items] if group_of else study.groups,
            "cohorts": cohort_of,
            "counting_cohorts": counting or None,
            "left_out": {name: "" for name in left_out if name in part.table.observers},
            "intervals": intervals,
        }
        analysis: AnyAnalysis
        if isinstance(part, Numbers):
            analysis = analyze_numbers(
                part.table,
                unit=units.get(part.question, [study.unit])[-1],
                cutoffs=[_number(text) for text in cutoffs.get(part.question, [])] or study.cutoffs,
                repeats=part.repeats,
                truth=side_tables.true_numbers(part.table, truth, options),
                **common,
            )
        else:
            table, repeats, chosen = part.table, part.repeats, named or study.experts
            if ordered and not (options.labels or study.labels_in_order):
                table, repeats = side_tables.in_numeric_order(table), side_tables.in_numeric_order(repeats)
            analysis = analyze(
                table,
                alpha=(study.alpha or DEFAULT_ALPHA) if alpha is None else alpha,
                positive=sought if sought in table.labels else study.positive,
                ordered=ordered or study.ordered,
                cutoff=_count(cutoffs[part.question]) if part.question in cutoffs else study.cutoff,
                rule=study.rule if rule is None else Rule.parse(rule),
                planned=study.planned,
                known=study.known,
                final=study.final,
                reviewed=study.reviewed,
                adjudicated=study.adjudicated,
                aided=study.aided,
                cannot_judge=part.cannot_judge,
                first_votes=first_votes,
                experts=[name for name in table.observers if name in chosen or cohort_of.get(name) in chosen],
                repeats=repeats,
                truth=side_tables.truth_of(table, truth, options),
                **common,
            )
            analysis = _with_stops(analysis, study, stopped_early)
        if len(analysis.table):
            questions.setdefault(part.question, {})[part.round] = analysis
    if not questions:
        raise InputError(f"No votes are left to analyse. The observers are {quoted_list(observers)}.")
    for part, study in parts:
        own = questions.get(part.question, {})
        if part.round in own and study.reread_in in own:
            own[part.round] = _with_later_round(own[part.round], own[study.reread_in])
    report.notes[:] = dict.fromkeys(report.notes)

    rounds = list(dict.fromkeys(part.round for part in read if part.round))
    marked = side_tables.find(aided, rounds, "round")
    marked += [part.round for part, study in parts if study.aided or part.is_aided]
    if by is None:
        return Results(Findings(questions, marked), report)
    column = by if isinstance(by, str) else str(getattr(by, "name", None) or "stratum")
    return Results(Findings(questions, marked, column, side_tables.column_of(names, items, by)), report)


def _read(votes: Any, options: ReadOptions, *, for_labels: bool) -> list[Votes | Numbers]:
    """`for_labels` says that an option for labels was given, which settles the kind of a lone question."""
    if options.kind or not for_labels:
        return read_answers(votes, options).parts
    as_labels = dataclasses.replace(options, kind=["choice"])
    try:
        reading = read_answers(votes, options)
    except ChoiceNeeded as error:
        if error.option != "kind" or len((reading := read_answers(votes, as_labels)).questions) > 1:
            raise
    return (read_answers(votes, as_labels) if list(reading.kinds.values()) == ["number"] else reading).parts


def _by_question(given: Any, kinds: Mapping[str, str]) -> dict[str, list[str]]:
    """From values that may start with "QUESTION=". The others go to the number questions or, without any, to all."""

    def several(value: Any) -> list[Any]:
        return [] if value is None else [value] if isinstance(value, str) else np.ravel(value).tolist()

    if isinstance(given, Mapping):
        given = [f"{question}={value}" for question, values in given.items() for value in several(values)]
    usual = [question for question, kind in kinds.items() if kind == "number"] or list(kinds)
    found: dict[str, list[str]] = {}
    for text in several(given):
        name, _, value = str(text).rpartition("=")
        for question in side_tables.find([name.strip()], list(kinds), "question") if name else usual:
            found.setdefault(question, []).append(value.strip())
    return found


def _number(text: str) -> float:
    [number] = as_numbers(pl.Series([text]))
    if number is None:
        raise InputError(f"--cutoff takes a number, not “{text}”. For several, give it several times.")
    return number


def _count(texts: list[str]) -> int:
    if len(texts) > 1 or not _number(texts[0]).is_integer():
        raise InputError("For labels, --cutoff is one whole number: the positive images that make a group positive.")
    return int(_number(texts[0]))


def _with_later_round(first: AnyAnalysis, later: AnyAnalysis) -> AnyAnalysis:
    """The later one gives the final labels of its own images."""
    _, rows, later_rows = np.intersect1d(first.items, later.items, return_indices=True)
    if isinstance(later, Analysis):
        return first.but(reread=Reread.of(later.final, rows, later_rows))
    values = np.full(len(first.items), np.nan)
    values[rows] = later.medians[later_rows]
    return first.but(reread=values)


def _with_stops(analysis: Analysis, study: StudyDefaults, stopped_early: int | None) -> Analysis:
    boundary, told = study.boundary, analysis.settings
    if not len(analysis.table):
        return analysis
    if stopped_early is not None and not (
        boundary := stopping_boundary(stopped_early, max(len(analysis.labels), 2), told.alpha)
    ):
        raise InputError(f"Early stopping can settle nothing with at most {stopped_early} votes for an image.")
    if boundary:
        everyone = analysis.with_everyone
        analysis = analysis.but(
            stops=stops_of(analysis.table, boundary, study.imported),
            with_everyone=lambda: everyone.but(stops=stops_of(everyone.table, boundary, study.imported)),
        )
    if told.first_votes is None and (extra := analysis.extra_readers) and not extra.order_known:
        first, most = str(extra.first), str(analysis.consensus.votes.max())
        raise ChoiceNeeded(
            f"Only images on which {first} observers differed got more votes, which would distort agreement, and the "
            "rows don't show who came first. How many votes of each image should agreement rest on?",
            "first_votes",
            {first: f"{first} (a fair draw)", most: f"{most} (all of them)"},
        )
    return analysis
