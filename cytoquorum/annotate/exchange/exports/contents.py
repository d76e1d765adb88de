"""What goes into an export: the chosen items, their splits, and the rows of each table."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cytoquorum.analysis.comparison import AnyAnalysis
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.numbers.analysis import NumberAnalysis
from cytoquorum.analysis.report.consensus_csv import consensus_csv
from cytoquorum.analysis.report.number_sections import final_values_csv
from cytoquorum.analysis.splits import OTHER, TEST, split_items
from cytoquorum.annotate.counting.count import Count, Reason, count_votes
from cytoquorum.annotate.exchange.exports.ledger import KEY_HEADER, Named, Placed, key_rows, released_splits
from cytoquorum.annotate.exchange.exports.options import Options
from cytoquorum.annotate.exchange.exports.pseudonyms import WITHHELD, give_pseudonyms, with_pseudonyms
from cytoquorum.annotate.exchange.exports.stored_study import ItemDetails, read_study
from cytoquorum.annotate.labelling.adjudication import Decision
from cytoquorum.annotate.models.exports import Ledger
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.models.votes import Kind, Vote
from cytoquorum.annotate.results.analysing import any_analysis_of
from cytoquorum.annotate.results.for_the_report import findings_of

CHUNK = 5000
YES_OR_NO = {True: "yes", False: "no", None: ""}
PUBLIC_ITEM_COLUMNS = "item", "file", "group", "pixel_size_um", "split", "excluded"
ITEM_COLUMNS = *PUBLIC_ITEM_COLUMNS, "source", "source_x", "source_y"
PART_COLUMNS = "question", "round", "answer_kind", "aided"  # of votes.csv, unless there is one choice in one round
STRATA = 4  # ranges of a number, each of which the splits share out as they would a label
CLASH_PREFIX = "your "  # before a user's column that has the name of one of ours
DECIDED, UNDECIDABLE = "decided", "cannot be decided"  # the column `adjudication`


class Rows(NamedTuple):
    header: list[str]
    rows: Iterator[list[Any]]


class Contents:
    """An item's `index` is its place in `votes`, which has all the study's items. The analysis lacks the excluded.

    `votes`, `count` and `analysis` are of the question that leads, in the main round. `counts` has them all.
    """

    def __init__(self, study: Study, options: Options) -> None:
        self.options = options
        self.stored = read_study(study, options)
        votes, cohort = self.stored.votes, options.cohort
        if not votes.labels and not votes.question.is_number:
            raise InputError("The study has no labels yet, so there is nothing to export.")
        cohorts = sorted({observer.cohort for observer in votes.observers})
        if cohort is not None and cohort not in cohorts:
            known = ", ".join(filter(None, cohorts)) or "none"
            raise InputError(f"There is no cohort called {cohort!r}. This study's cohorts: {known}.")
        if options.table == "key" and not self.stored.ledger.has_pseudonyms:
            raise InputError("There is no key yet: pseudonyms are given with the first export for publishing.")
        self.pseudonyms, tables = None, self.stored.tables
        if options.public:
            self.pseudonyms = give_pseudonyms(self.stored, keep_cohort_names=options.cohort_names)
            tables = [with_pseudonyms(one, self.pseudonyms, only_cohort=cohort) for one in tables]
            cohort = cohort and self.pseudonyms.cohorts[cohort]
        self.cohort = cohort  # under the name that the export gives it
        self.counts = [count_votes(one, cohorts=None if cohort is None else [cohort]) for one in tables]
        self.count = next(one for one, own in zip(self.counts, self.stored.tables, strict=True) if own is votes)
        votes = self.votes = self.count.votes
        self.study = votes.study
        self.findings = findings_of(self.counts, public=options.public)
        self.analysis = self._analysis_of(self.count)
        self.observers_shown = np.array([cohort in (None, one.cohort) for one in votes.observers], dtype=bool)

        in_set, answers = self._chosen_set()
        if options.set != "all" and not in_set.any():
            raise InputError(
                f"No image is in the {options.set} set yet. Choose another set, or include provisional results."
            )
        self.is_exported = np.full(len(votes.item_ids), options.set == "all")
        self.is_exported[~votes.item_excluded] = in_set
        self.item_indices: list[int] = np.flatnonzero(self.is_exported).tolist()
        self.label_in_set = np.full(len(votes.item_ids), "", dtype=object)
        self.label_in_set[~votes.item_excluded] = answers

    def _analysis_of(self, count: Count) -> AnyAnalysis:
        question = count.votes.question.name if len(self.stored.questions) > 1 else ""
        round = count.votes.round.name if len(self.stored.rounds) > 1 else ""
        found = self.findings.questions.get(question, {}).get(round)
        return any_analysis_of(count, models=False) if found is None else found  # it has no votes yet

    def _chosen_set(self) -> tuple[NDArray[np.bool_], NDArray[np.object_]]:
        """Which of the analysed items are in it, and the answer that it gives each."""
        analysis, chosen, provisional = self.analysis, self.options.set, self.options.provisional
        final = final_answers(analysis)
        if isinstance(analysis, NumberAnalysis):
            if chosen not in ("all", "final"):
                raise InputError(f"This study's images get a number, so there is no {chosen} set. Export them all.")
        elif chosen != "final":
            in_set, label = analysis.consensus.pick(chosen, provisional=provisional)
            named = np.array([*analysis.labels, ""], dtype=object)[label]
            return in_set, np.where((final == "") & provisional, named, final) if chosen == "all" else named
        return (final != "") | (chosen == "all"), final

    def _strata(self) -> list[str]:
        """What the splits are balanced by, for each analysed item, or "" if it can't be tested on."""
        if not isinstance(self.analysis, NumberAnalysis):
            return final_answers(self.analysis).tolist()
        values = self.analysis.final
        known = np.sort(values[~np.isnan(values)])
        ranges = np.searchsorted(known, values) * STRATA // max(len(known), 1)
        return np.where(np.isnan(values), "", ranges.astype(str)).tolist()

    def _kept(self) -> tuple[list[int], list[str]]:
        """The ids of the items that are not excluded, and their groups' real names."""
        stored, kept = self.stored.votes, ~self.votes.item_excluded
        group_of = dict(zip(stored.item_ids.tolist(), stored.item_groups, strict=True))
        ids = self.votes.item_ids[kept].tolist()
        return ids, [group_of[pk] for pk in ids]

    @cached_property
    def _released(self) -> NDArray[np.object_]:
        """The split that a release has fixed for each item, or ""."""
        ledger = Ledger() if self.options.redraw_splits else self.stored.ledger
        released = np.full(len(self.votes.item_ids), "", dtype=object)
        released[~self.votes.item_excluded] = np.array(released_splits(ledger, *self._kept()), dtype=object)
        return released

    @cached_property
    def splits(self) -> NDArray[np.object_]:
        """Drawn over the whole study, so that an item has the same split whichever set is exported."""
        kept, (ids, groups) = ~self.votes.item_excluded, self._kept()
        # The draw knows an item by its pixels, and a group by those of one item, so that renaming changes nothing.
        marks = [self.stored.items[pk].digest or self.stored.names[Named.ITEM][pk] for pk in ids]
        mark_of_group = {group: mark for mark, group in sorted(zip(marks, groups, strict=True), reverse=True)}
        splits = np.full(len(kept), OTHER, dtype=object)
        splits[kept] = split_items(
            [mark_of_group[group] if group else mark for mark, group in zip(marks, groups, strict=True)],
            self._strata(),
            self._released[kept].tolist(),
        )
        return splits

    def displaced(self) -> dict[str, str]:
        """By name, the released split of each item that is in OTHER because it has joined a more protected group."""
        aside = (index for index in self.item_indices if self.splits[index] == OTHER)
        released = {self.votes.item_names[index]: self._released[index] for index in aside}
        return {name: split for name, split in released.items() if split and split != TEST}

    def placed(self) -> list[Placed]:
        kept = ~self.votes.item_excluded
        rows = zip(*self._kept(), self.splits[kept], self.is_exported[kept], strict=True)
        return [Placed(pk, group, split) for pk, group, split, is_exported in rows if is_exported]

    def vote_positions(self, count: Count) -> NDArray[np.intp]:
        """Where in `count.votes` the exported votes are."""
        return np.flatnonzero(self.is_exported[count.votes.item] & self.observers_shown[count.votes.observer])

    @property
    def is_simple(self) -> bool:
        """One choice, in one blind round."""
        parts = len(self.stored.questions) * len(self.stored.rounds)
        return parts == 1 and not self.votes.question.is_number and not self.votes.round.aid

    def items(self) -> Iterator[tuple[int, ItemDetails]]:
        return ((index, self.stored.items[int(self.votes.item_ids[index])]) for index in self.item_indices)

    @cached_property
    def decisions(self) -> dict[str, Decision]:
        """The adjudicators' decisions, by the exported item's name."""
        found = ((index, self.stored.decisions.get(int(self.votes.item_ids[index]))) for index in self.item_indices)
        return {self.votes.item_names[index]: decision for index, decision in found if decision}

    def consensus_rows(self) -> Rows:
        """The analysis's own table, with each label's share of the votes as a soft label, and the split."""
        split_of = dict(zip(self.votes.item_names, self.splits, strict=True))
        if isinstance(self.analysis, NumberAnalysis):
            header, rows = final_values_csv(self.analysis)
            names = {self.votes.item_names[index] for index in self.item_indices}
            return Rows([*header, "split"], ([*row, split_of[row[0]]] for row in rows if row[0] in names))
        header, rows = consensus_csv(self.analysis, self.options.set, provisional=self.options.provisional)
        labels = self.analysis.labels
        tallies = [header.index(f"votes: {name}") for name in labels]

        def extended() -> Iterator[list[Any]]:
            for row in rows:
                total = sum(row[column] for column in tallies)
                shares = [round(row[column] / total, 6) if total else None for column in tallies]
                decision = self.decisions.get(row[0])
                yield [*row, *shares, decision and decision.label, split_of[row[0]], decision and _outcome(decision)]

        added = [*(f"share: {name}" for name in labels), "adjudicated", "split", "adjudication"]
        return Rows([*header, *added], extended())

    @cached_property
    def finals(self) -> dict[str, dict[str, tuple[str | float, str]]]:
        """By question and then by item: the final label or value, and its source."""
        found = {}
        for count in (one for one in self.counts if one.votes.round.number == self.votes.round.number):
            one = self._analysis_of(count)
            pairs = zip(final_answers(one).tolist(), final_sources(one).tolist(), strict=True)
            found[count.votes.question.name] = dict(zip(one.items, pairs, strict=True))
        return found

    def final_rows(self) -> Rows:
        names = (self.votes.item_names[index] for index in self.item_indices)
        return Rows(
            ["item", "question", "final_label", "final_source"],
            ([name, question, *own[name]] for name in names for question, own in self.finals.items() if name in own),
        )

    def adjudication_rows(self) -> Rows:
        """What a named expert decided. It never becomes an item's `label` or `status`."""

        def rows() -> Iterator[list[Any]]:
            for item, one in self.decisions.items():
                details = [one.by, one.reason, one.at.isoformat()]
                if self.pseudonyms:
                    details = [self.pseudonyms.adjudicators[one.by], WITHHELD, ""]
                yield [item, one.label, YES_OR_NO[one.saw_tallies], *details, _outcome(one)]

        return Rows(["item", "adjudicated", "saw_tallies", "by", "reason", "decided_at", "adjudication"], rows())

    def vote_rows(self) -> Rows:
        """Every vote, with whether it counts and why not."""
        header = ["item", "observer", "label", "counts", "reason", "kind", "cohort", "seconds", "cast_at"]
        rows = (row for count in self.counts for row in self._vote_rows(count))
        return Rows([*header, *Vote.DETAILS, "final", *(() if self.is_simple else PART_COLUMNS)], rows)

    def _vote_rows(self, count: Count) -> Iterator[list[Any]]:
        votes, positions = count.votes, self.vote_positions(count)
        labels = np.array([*(label.name for label in votes.labels), ""], dtype=object)  # CANNOT_JUDGE picks the last
        answers = _numbers(votes.value) if votes.question.is_number else labels[votes.label]
        round = votes.round.name if len(self.stored.rounds) > 1 or votes.round.aid else ""
        where = (
            []
            if self.is_simple
            else [votes.question.name, round, votes.question.kind, YES_OR_NO[bool(votes.round.aid)]]
        )
        reasons, kinds = {reason: reason.code for reason in Reason}, {kind.value: kind.name.lower() for kind in Kind}
        columns = votes.item, votes.observer, answers, count.reasons, votes.kind, votes.seconds, votes.cast_at
        is_final = count.final_votes
        for start in range(0, len(positions), CHUNK):
            part = positions[start : start + CHUNK]
            plain = (column[part].tolist() for column in (*columns, is_final))
            rows = zip(self.stored.vote_details.of(votes.ids[part]), *plain, strict=True)
            for details, item, seat, answer, reason, kind, seconds, cast_at, final in rows:
                observer = votes.observers[seat]
                yield [
                    *(votes.item_names[item], observer.name, answer, YES_OR_NO[not reason], reasons[reason]),
                    *(kinds[kind], observer.cohort, seconds, _time(cast_at)),
                    *(YES_OR_NO[value] if isinstance(value, bool | None) else value for value in (*details, final)),
                    *where,
                ]

    def item_rows(self, files: dict[int, str]) -> Rows:
        """`files` says where each item's image is in the archive."""
        public = self.options.public
        ours = PUBLIC_ITEM_COLUMNS if public else ITEM_COLUMNS
        # Sorted, since PostgreSQL keeps no order of keys.
        theirs = [] if public else sorted({name for item in self.stored.items.values() for name in item.columns})

        def rows() -> Iterator[list[Any]]:
            for index, item in self.items():
                row: list[Any] = [self.votes.item_names[index], files.get(index), self.votes.item_groups[index]]
                row += [item.pixel_size_um, self.splits[index]]
                row += (
                    [item.excluded_reason and WITHHELD]
                    if public
                    else [item.excluded_reason, item.source, item.x, item.y]
                )
                yield row + [item.columns.get(name) for name in theirs]

        return Rows([*ours, *(CLASH_PREFIX + name if name in ours else name for name in theirs)], rows())

    def flag_rows(self) -> Rows:
        items = {int(self.votes.item_ids[index]): self.votes.item_names[index] for index in self.item_indices}
        observers = {one.pk: one.name for one in self.votes.observers if self.cohort in (None, one.cohort)}
        shown = (flag for flag in self.stored.flags if flag.item in items and flag.observer in observers)
        return Rows(
            ["item", "observer", "note"], ([items[one.item], observers[one.observer], one.note] for one in shown)
        )

    def table(self, name: str) -> Rows:
        """One of `options.TABLES`."""
        return {"consensus": self.consensus_rows, "votes": self.vote_rows, "key": self.key_rows}[name]()

    def key_rows(self) -> Rows:
        """What each pseudonym stands for."""
        return Rows(KEY_HEADER, key_rows(self.stored.ledger, self.stored.names))


def final_answers(analysis: AnyAnalysis) -> NDArray[np.object_]:
    """Each item's final label or value, or ""."""
    if isinstance(analysis, NumberAnalysis):
        return _numbers(analysis.final.round(12))
    return np.array([*analysis.labels, ""], dtype=object)[analysis.final.label]


def final_sources(analysis: AnyAnalysis) -> NDArray[np.object_]:
    return analysis.final_sources if isinstance(analysis, NumberAnalysis) else analysis.final.source_names()


def _numbers(values: NDArray[np.float64]) -> NDArray[np.object_]:
    return np.where(np.isnan(values), "", values.astype(object))


def _outcome(decision: Decision) -> str:
    return UNDECIDABLE if decision.label is None else DECIDED


def _time(unix: float) -> str:
    return "" if unix != unix else datetime.fromtimestamp(unix, UTC).isoformat(timespec="microseconds")
