"""Which votes count, and why. Dealing, dashboards, training and exports all ask here."""

import enum
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cytoquorum.analysis.agreement.consensus import CONSENSUS, DISPUTED, NO_LABEL, Consensus, find_consensus
from cytoquorum.analysis.agreement.final_labels import FinalLabels, Reread, final_labels
from cytoquorum.analysis.agreement.rules import Rule
from cytoquorum.analysis.agreement.stopping import Boundary, boundary_for
from cytoquorum.analysis.agreement.stops import Stops, follow
from cytoquorum.analysis.votes.table import NumberTable, VoteTable
from cytoquorum.annotate.counting import rules
from cytoquorum.annotate.counting.loading import CANNOT_JUDGE, StudyVotes, load_votes
from cytoquorum.annotate.counting.observers import counted_cohorts
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.rounds import FIRST_ROUND
from cytoquorum.annotate.models.studies import CONSENSUS_ALONE, Study
from cytoquorum.annotate.models.votes import Kind


class Reason(enum.IntEnum):
    """Why a vote does not count. Where several hold, the first is given."""

    code: str  # in votes.csv and the API. Stored files and users' programs rely on it, so it never changes.
    wording: str  # for people

    COUNTS = 0, "", ""
    CORRECTED = 1, "corrected", "corrected"
    PRACTICE = 2, "practice", "practice"
    TEST = 3, "test", "hidden test"
    SET_ASIDE_IN_ITS_FILE = 4, "set aside in its file", "set aside in the imported file"
    REPEAT = 5, "repeat", "repeat"
    ITEM_EXCLUDED = 6, "item excluded", "image excluded"
    OBSERVER_LEFT_OUT = 7, "observer left out", "observer left out"
    COHORT_NOT_COUNTED = 8, "cohort not counted", "cohort not counted"
    CANNOT_JUDGE = 9, "cannot judge", "cannot judge"
    BEYOND_THE_PLAN = 10, "beyond the plan", "beyond the plan"
    AFTER_THE_ITEM_WAS_DECIDED = 11, "after the item was decided", "after the image was decided"
    NO_LONGER_ASKED = 12, "no longer asked", "no longer asked, after a correction"

    def __new__(cls, number: int, code: str = "", wording: str = "") -> "Reason":
        reason = int.__new__(cls, number)
        reason._value_, reason.code, reason.wording = number, code, wording
        return reason


def boundary_of(study: Study, labels: int) -> Boundary | None:
    """The study's stopping rule. With none, as when too few votes are planned for one, items get all their votes."""
    rule = rules.rule_of(study, labels) if study.mode == Study.Mode.DECIDED else None
    return boundary_for(study.mode, rule, study.planned_votes, labels, study.alpha)


@dataclass(frozen=True)
class Count:
    """The outcome of counting. Everything but `reasons` is aligned with `table`, which has no excluded item."""

    votes: StudyVotes
    reasons: NDArray[np.int8]  # a Reason for each of `votes`
    cohorts: frozenset[str]  # that were counted
    all_stops: Stops | None = None  # under a stopping rule, for all of `votes.item_ids`
    lead: "Count | None" = None  # of `votes.lead`
    view: tuple[Collection[str] | None, Collection[int] | None] = None, None  # `count_votes`' cohorts and left_out

    @cached_property
    def _items(self) -> NDArray[np.intp]:
        return np.flatnonzero(~self.votes.item_excluded)

    @cached_property
    def _observers(self) -> NDArray[np.int32]:
        return np.unique(self.votes.observer[self.reasons == Reason.COUNTS])

    @property
    def item_ids(self) -> NDArray[np.int64]:
        return self.votes.item_ids[self._items]

    @property
    def groups(self) -> list[str]:
        return [self.votes.item_groups[index] for index in self._items]

    @property
    def observers(self) -> list[Observer]:
        """Those with a vote that counts."""
        return [self.votes.observers[index] for index in self._observers]

    @cached_property
    def table(self) -> VoteTable:
        """The votes that count. It is empty if the question asks for a number."""
        return self.choices_of((self.reasons == Reason.COUNTS) & (not self.votes.question.is_number), self._observers)

    @cached_property
    def numbers(self) -> NumberTable:
        """The numbers that count. It is empty if the question is a choice."""
        return self.numbers_of((self.reasons == Reason.COUNTS) & self.votes.question.is_number, self._observers)

    def choices_of(self, chosen: NDArray[np.bool_], observers: NDArray[np.integer]) -> VoteTable:
        """Any votes on the items of `table`. `observers` are rising places in `votes.observers`, and include theirs."""
        labels = [one.name for one in self.votes.labels]
        return VoteTable(labels=labels, label=self.votes.label[chosen], **self._columns(chosen, observers))

    def numbers_of(self, chosen: NDArray[np.bool_], observers: NDArray[np.integer]) -> NumberTable:
        return NumberTable(value=self.votes.value[chosen], **self._columns(chosen, observers))

    @property
    def cannot_judge(self) -> NDArray[np.int64]:
        return self._for_each_item(self.reasons == Reason.CANNOT_JUDGE)

    @property
    def _done_by_the_panel(self) -> NDArray[np.bool_]:
        enough = self.votes.round.number == FIRST_ROUND and rules.own_plan(self.votes.study)
        if not enough:
            return np.zeros(len(self._items), dtype=bool)
        return self._for_each_item((self.reasons == Reason.COUNTS) & ~self.votes.imported) >= enough

    @property
    def final_votes(self) -> NDArray[np.bool_]:
        """For each vote, whether it must be imported as final. The next study will know nothing of this one's panel."""
        return self.votes.final | np.isin(self.votes.item, self._items[self._done_by_the_panel])

    @property
    def final(self) -> NDArray[np.bool_]:
        """Items that wait for no more votes, however few they have: all once the study closes, and imported ones.

        So are those that have all their panel's votes, where only an import has raised the plan beyond those.
        """
        if self.votes.study.state == Study.State.CLOSED:
            return np.ones(len(self._items), dtype=bool)
        still_coming = (self.reasons == Reason.COUNTS) & ~self.votes.final
        heard = (self.reasons == Reason.COUNTS) | (self.reasons == Reason.CANNOT_JUDGE)  # not someone who is left out
        imported = (self._for_each_item(self.votes.final & heard) > 0) & (self._for_each_item(still_coming) == 0)
        imported |= self._done_by_the_panel
        if self.lead:
            return imported | np.isin(self.item_ids, self.lead.item_ids[self.lead.votes_wanted == 0])
        return imported

    @cached_property
    def consensus(self) -> Consensus:
        study = self.votes.study
        return find_consensus(
            self.table.tallies(),
            study.alpha,
            planned=self.votes.planned,
            final=self.final,
            cannot_judge=self.cannot_judge,
            stops=self.stops,
            known=self.known,
        )

    @cached_property
    def rule(self) -> Rule:
        votes = self.votes
        return rules.rule_of(votes.study, len(votes.labels), planned=votes.planned, round=votes.round.number)

    @cached_property
    def decisions(self) -> dict[str, Any]:
        """What overrules the votes of the main round, as keywords of `final_labels` and of an analysis."""
        votes, study = self.votes, self.votes.study
        if votes.round.number != study.main_round:
            return {}
        found = {} if votes.round.number == study.counting_round else {"reread": self._reread()}
        if study.rule == CONSENSUS_ALONE or votes.question.is_number:
            return found
        about = study, self.item_ids, votes.labels
        return found | {"adjudicated": rules.adjudicated(*about), "reviewed": rules.reviewed(*about)}

    def _reread(self) -> Reread | NDArray[np.float64]:
        """The verdicts of the round that counts, which has only some of the images."""
        study, question, ids = self.votes.study, self.votes.question, self.item_ids
        few = ids.tolist() if len(ids) < 900 else None
        votes = load_votes(study, question=question.number, round=study.counting_round, item_ids=few)
        cohorts, left_out = self.view
        if cohorts is not None:
            called = {one.pk: one.cohort for one in self.votes.observers}  # in a public export, by a pseudonym
            cohorts = {one.cohort for one in votes.observers if called.get(one.pk, one.cohort) in cohorts}
        later = count_votes(votes, cohorts=cohorts, left_out=left_out)
        _, rows, theirs = np.intersect1d(ids, later.item_ids, return_indices=True)
        if question.is_number:
            values = np.full(len(ids), np.nan)
            values[rows] = later.numbers.quantiles(0.5)[theirs]
            return values
        return Reread.of(later.final_labels, rows, theirs)

    @cached_property
    def final_labels(self) -> FinalLabels:
        """The one label of each item that everything downstream uses, and its source."""
        tallies, planned, aided = self.table.tallies(), self.votes.planned, bool(self.votes.round.aid)
        return final_labels(self.rule, tallies, self.consensus, planned=planned, aided=aided, **self.decisions)

    @property
    def left_open(self) -> NDArray[np.bool_]:
        """The items for an adjudicator."""
        return self.disputed if self.votes.study.rule == CONSENSUS_ALONE else self.final_labels.left_open

    @property
    def disputed(self) -> NDArray[np.bool_]:
        """Those that failed the limit. A panel that is too small for any consensus has those on which it is split."""
        found = self.consensus
        finished = self.final | (found.votes >= self.votes.planned)
        split = finished & (found.status != CONSENSUS) & (found.votes >= 2) & (found.unanimous == NO_LABEL)
        return split | (found.status == DISPUTED)

    @cached_property
    def stops(self) -> Stops | None:
        return self.all_stops and self.all_stops.take(self._items)

    @property
    def known(self) -> NDArray[np.bool_]:
        return self.votes.item_known[self._items]

    @property
    def votes_wanted(self) -> NDArray[np.int64]:
        """How many more votes each item is sure to take in crowd mode."""
        votes, planned = self._for_each_item(self.reasons == Reason.COUNTS), self.votes.planned
        wanted = np.maximum(planned - votes, 0)
        if stops := self.stops:
            wanted = np.where(stops.ended, 0, stops.boundary.votes_wanted_by(self.table.tallies()))
        unjudgeable = self.cannot_judge > np.maximum(votes, planned // 2)
        return np.where(self.final | unjudgeable, 0, wanted)

    def _for_each_item(self, chosen: NDArray[np.bool_]) -> NDArray[np.int64]:
        return np.bincount(self.votes.item[chosen], minlength=len(self.votes.item_ids))[self._items]

    @cached_property
    def _item_names(self) -> list[str]:
        return [self.votes.item_names[index] for index in self._items]

    def _columns(self, chosen: NDArray[np.bool_], observers: NDArray[np.integer]) -> dict[str, Any]:
        """The fields that both kinds of table have."""
        votes = self.votes
        observer_row = np.searchsorted(observers, np.arange(len(votes.observers)))
        return {
            "items": self._item_names,
            "observers": [votes.observers[index].name for index in observers],
            "item": (np.cumsum(~votes.item_excluded, dtype=np.int32) - 1)[votes.item[chosen]],
            "observer": observer_row.astype(np.int32)[votes.observer[chosen]],
            "seconds": votes.seconds[chosen],
            "cast_at": votes.cast_at[chosen],
        }


def count_study(study: Study, **which: Any) -> Count:
    """Count the votes that `load_votes` reads with those keywords."""
    return count_votes(load_votes(study, **which))


def count_votes(
    votes: StudyVotes, *, cohorts: Collection[str] | None = None, left_out: Collection[int] | None = None
) -> Count:
    """Decide which votes count.

    `cohorts` replaces the study's choice of the cohorts that count, and `left_out` its list of observers (by id)
    who are left out. Both serve to look at the same votes in another way.
    """
    # Before the defaults below, which know only of those who answered this question.
    lead = count_votes(votes.lead, cohorts=cohorts, left_out=left_out) if votes.lead else None
    study, view = votes.study, (cohorts, left_out)
    if cohorts is None:
        cohorts = counted_cohorts(study, (observer.cohort for observer in votes.observers))
    if left_out is None:
        left_out = {observer.pk for observer in votes.observers if observer.left_out_reason}
    reasons = np.zeros(len(votes.ids), dtype=np.int8)

    def rule_out(chosen: NDArray[np.bool_], reason: Reason) -> None:
        reasons[chosen & (reasons == Reason.COUNTS)] = reason

    rule_out(votes.corrected, Reason.CORRECTED)
    rule_out(votes.kind == Kind.NOT_ASKED, Reason.NO_LONGER_ASKED)
    pairs = votes.item.astype(np.int64) * len(votes.observers) + votes.observer
    # Whoever practised on an item was told its answer.
    rule_out(np.isin(pairs, pairs[votes.kind == Kind.PRACTICE]), Reason.PRACTICE)
    rule_out(votes.kind == Kind.TEST, Reason.TEST)
    rule_out(votes.kind == Kind.SET_ASIDE, Reason.SET_ASIDE_IN_ITS_FILE)
    rule_out(votes.kind == Kind.REPEAT, Reason.REPEAT)

    _, first_of_pair, pair = np.unique(pairs, return_index=True, return_inverse=True)
    arrival = first_of_pair[pair]  # a correction keeps the place in the plan of the vote that it corrects
    rule_out(_earlier_ones(pair, np.arange(len(pair)), among=reasons == Reason.COUNTS) > 0, Reason.REPEAT)

    rule_out(votes.item_excluded[votes.item], Reason.ITEM_EXCLUDED)
    is_left_out = np.array([observer.pk in left_out for observer in votes.observers], dtype=bool)
    rule_out(is_left_out[votes.observer], Reason.OBSERVER_LEFT_OUT)
    in_cohorts = np.array([observer.cohort in cohorts for observer in votes.observers], dtype=bool)
    rule_out(~in_cohorts[votes.observer], Reason.COHORT_NOT_COUNTED)
    rule_out(votes.label == CANNOT_JUDGE, Reason.CANNOT_JUDGE)
    if lead:  # a turn that came too late for the leading question came too late for all
        for late in Reason.BEYOND_THE_PLAN, Reason.AFTER_THE_ITEM_WAS_DECIDED:
            rule_out(np.isin(_pairs(votes), _pairs(lead.votes)[lead.reasons == late]), late)
    before = _earlier_ones(votes.item, arrival, among=reasons == Reason.COUNTS)
    rule_out(before >= votes.planned, Reason.BEYOND_THE_PLAN)
    is_dealt_by = votes.question.number == study.lead_question and votes.round.number == FIRST_ROUND
    boundary = boundary_of(study, len(votes.labels)) if is_dealt_by and not votes.question.is_number else None
    if boundary is None:
        return Count(votes, reasons, frozenset(cohorts), lead=lead, view=view)

    counts, shape = reasons == Reason.COUNTS, (len(votes.item_ids), len(votes.labels))
    collected_here = np.bincount(votes.item[counts & ~votes.final], minlength=shape[0]) > 0
    imported = ~collected_here & (np.bincount(votes.item[counts], minlength=shape[0]) > 0)
    stops = follow(boundary, votes.item[counts], votes.label[counts], before[counts], shape, imported)
    rule_out((before >= stops.votes[votes.item]) & collected_here[votes.item], Reason.AFTER_THE_ITEM_WAS_DECIDED)
    return Count(votes, reasons, frozenset(cohorts), stops, view=view)


def _pairs(votes: StudyVotes) -> NDArray[np.int64]:
    """A number for each vote's item and observer, which is the same for every question."""
    observer_ids = np.array([observer.pk for observer in votes.observers], dtype=np.int64)
    return votes.item_ids[votes.item] << 31 | observer_ids[votes.observer]


def _earlier_ones(keys: NDArray[np.integer], arrival: NDArray[np.intp], among: NDArray[np.bool_]) -> NDArray[np.intp]:
    """For each chosen row, how many chosen rows with the same key arrived before it."""
    chosen = np.flatnonzero(among)
    order = chosen[np.argsort(keys[chosen].astype(np.int64) * len(keys) + arrival[chosen], kind="stable")]
    earlier = np.zeros(len(keys), dtype=np.intp)
    earlier[order] = np.arange(len(order)) - np.searchsorted(keys[order], keys[order])
    return earlier
