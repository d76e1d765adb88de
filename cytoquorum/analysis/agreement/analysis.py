"""The whole observer analysis of one vote table. Each part is worked out when it is first asked for."""

import dataclasses
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from cytoquorum.analysis.agreement import chance, history, pairs, planner, scoring
from cytoquorum.analysis.agreement.arrays import Floats, Ints, cross_count, label_grid, places_on_item, ranks
from cytoquorum.analysis.agreement.coefficients import Coefficients, coefficients
from cytoquorum.analysis.agreement.cohorts import Cohort, compare_cohorts
from cytoquorum.analysis.agreement.common import CommonAnalysis
from cytoquorum.analysis.agreement.consensus import NO_LABEL, Consensus, find_consensus
from cytoquorum.analysis.agreement.final_labels import FinalLabels, final_labels
from cytoquorum.analysis.agreement.first_votes import ExtraReaders, find_extra_readers
from cytoquorum.analysis.agreement.groups import GroupCounts, count_groups
from cytoquorum.analysis.agreement.observers import Comparisons, Outlier, find_outliers
from cytoquorum.analysis.agreement.resampling import Resampler
from cytoquorum.analysis.agreement.rules import Rule
from cytoquorum.analysis.agreement.settings import Settings
from cytoquorum.analysis.agreement.stops import Stops
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.votes.table import VoteTable

if TYPE_CHECKING:
    from cytoquorum.analysis.agreement.estimate import Estimate

# Tables of pairs grow with the square of the observers, so they hold the busiest.
MOST_SHOWN = 40  # on a heat map, and with an interval for each pair
MOST_LISTED = 200  # in the table of pairs
MOST_PAIRED = 2000  # in the median and the maximum


def analyze(table: VoteTable, **settings: Any) -> "Analysis":
    """Analyse a vote table. The keywords are the fields of `Settings`. This returns at once."""
    return Analysis(table, Settings(**settings))


class Analysis(CommonAnalysis[VoteTable, Settings]):
    def __init__(self, table: VoteTable, settings: Settings) -> None:
        if not len(table.labels):
            raise InputError("There are no votes to analyse.")
        settings.check(table)
        super().__init__(table, settings)
        self.labels = table.labels
        is_over = settings.planned is not None and settings.final is not None and settings.final.all()
        if is_over and np.bincount(self.table.item).max(initial=0) < (settings.planned or 0):
            # Voting ended before any item had its planned votes, so the plan's limit applied to none.
            self.settings = dataclasses.replace(settings, planned=None)

    @cached_property
    def with_everyone(self) -> "Analysis":
        """With nobody left out."""
        return self.settings.with_everyone() if self.settings.with_everyone else self.but(left_out={})

    # The votes

    @cached_property
    def tallies(self) -> Ints:
        return self.table.tallies()

    @cached_property
    def label_counts(self) -> Ints:
        """As (observers, labels)."""
        return cross_count(self.table.observer, self.table.label, (len(self.observers), len(self.labels)))

    @cached_property
    def positive(self) -> int:
        """The label that bias, precision and recall are about. Unless told, the rarest: that is what people seek."""
        if self.settings.positive is not None:
            return list(self.labels).index(self.settings.positive)
        totals = np.bincount(self.given.label, minlength=len(self.labels))
        rarest = totals == totals.min(where=totals > 0, initial=len(self.given))
        if rarest.sum() == 1 or not len(self.given):
            return int(rarest.argmax())
        # A tie goes by the first item and observer, and not by the labels' names, which must change no result.
        votes = self.given.where(rarest[self.given.label])
        return int(votes.label[np.lexsort((ranks(self.observers)[votes.observer], self.item_ranks[votes.item]))[0]])

    def busiest(self, most: int) -> Ints:
        """The observers with the most votes, in the table's order."""
        return np.sort(self._busiest_first[:most])

    @cached_property
    def shown(self) -> Ints:
        return self.busiest(MOST_SHOWN)

    # Agreement and bias

    @cached_property
    def stops(self) -> Stops | None:
        """None unless a stopping rule collected some of these votes."""
        stops = self.settings.stops
        return stops if stops is not None and stops.governed[self.table.item].any() else None

    @property
    def stopped_early(self) -> bool:
        """Whether early stopping's boundary has taken the place of the binomial limit."""
        return self.stops is not None and not self.stops.boundary.rule

    @cached_property
    def extra_readers(self) -> ExtraReaders | None:
        return None if self.stops else find_extra_readers(self.table, self.tallies, self.settings.first_votes)

    @cached_property
    def first_votes(self) -> int | None:
        """Where hard items got more votes: how many every item got. Only those are a fair sample."""
        if self.stops and not self.settings.first_votes:
            return max(2, self.stops.boundary.first_votes(len(self.labels)))
        first = self.extra_readers.first if self.extra_readers else self.settings.first_votes
        return first if first and first < self.consensus.votes.max() else None

    def _unbiased(self, table: VoteTable) -> VoteTable:
        if self.first_votes is None:
            return table
        if self.extra_readers and table is self.table:
            return table.where(self.extra_readers.is_first)
        keep = places_on_item(table) < self.first_votes
        if self.stops and not self.settings.first_votes:
            keep |= ~self.stops.governed[table.item]
        return table.where(keep)

    @cached_property
    def compared(self) -> VoteTable:
        """The votes that agreement and bias rest on."""
        return self._unbiased(self.table)

    @cached_property
    def compared_tallies(self) -> Ints:
        return self.tallies if self.compared is self.table else self.compared.tallies()

    @cached_property
    def coefficients(self) -> Coefficients:
        return coefficients(self.compared_tallies, self.resampler, ordered=self.settings.ordered)

    @cached_property
    def median_and_max(self) -> tuple[float, float]:
        return pairs.median_and_max(self.compared, self.busiest(MOST_PAIRED))

    @cached_property
    def grid(self) -> NDArray[np.int16]:
        """The labels of the shown observers, as (shown, items), with -1 for no vote."""
        return label_grid(self.compared, self.shown)

    def pairs(self, most: int = MOST_LISTED) -> list[tuple[str, str, pairs.Pair]]:
        """Cohen's kappa of every two among the busiest observers, with their names."""
        who = self.busiest(most)
        resampler = self.resampler if len(who) <= MOST_SHOWN else self.but(intervals=False).resampler
        grid = label_grid(self.compared, who)
        found = pairs.compare_pairs(grid, len(self.labels), resampler, ordered=self.settings.ordered)
        return [(self.observers[who[pair.first]], self.observers[who[pair.second]], pair) for pair in found]

    @cached_property
    def comparisons(self) -> Comparisons:
        return Comparisons(self.compared, self.compared_tallies, self.resampler)

    @cached_property
    def within_cohorts(self) -> list[Comparisons]:
        tables = self._split_by_cohort(self.compared)
        return [Comparisons(table, table.tallies(), self.resampler) for table in tables] or [self.comparisons]

    @cached_property
    def outliers(self) -> list[Outlier]:
        return find_outliers(self.within_cohorts, positive=self.positive, ordered=self.settings.ordered)

    def notable(self, most: int) -> list[int]:
        return self._notable([outlier.observer for outlier in self.outliers], most)

    @cached_property
    def self_agreement(self) -> scoring.Scores | None:
        repeats = self.settings.repeats
        return scoring.self_agreement(self.table, repeats) if repeats is not None and len(repeats) else None

    # Consensus

    @cached_property
    def consensus(self) -> Consensus:
        told = self.settings
        return find_consensus(
            self.tallies,
            told.alpha,
            planned=told.planned,
            final=told.final,
            cannot_judge=told.cannot_judge,
            stops=told.stops,
            known=told.known,
        )

    @cached_property
    def final(self) -> FinalLabels:
        told = self.settings
        rule = told.rule or Rule.default(self.panel, len(self.labels), told.alpha)
        return final_labels(
            rule,
            self.tallies,
            self.consensus,
            planned=told.planned,
            reviewed=told.reviewed,
            adjudicated=told.adjudicated,
            aided=told.aided,
            reread=told.reread,
        )

    @cached_property
    def panel(self) -> int:
        """The planned votes for an item, or else the commonest number."""
        return self.settings.planned or (self.stops.boundary.most_votes if self.stops else self.usual_votes)

    @property
    def usual_votes(self) -> int:
        votes = self.consensus.votes
        return int(np.bincount(votes[votes > 0], minlength=1).argmax())

    @cached_property
    def on_consensus(self) -> VoteTable:
        """The votes on items that pass their limit, provisional ones included."""
        return self.table.where(self.consensus.label[self.table.item] != NO_LABEL)

    @cached_property
    def unanimity(self) -> chance.Unanimity:
        agreement = self.coefficients.mean_agreement.value
        return chance.unanimity(self.compared_tallies, agreement, simulate=self.settings.intervals)

    @cached_property
    def consensus_by_chance(self) -> Floats:
        return chance.consensus_by_chance(self.table, self.label_counts, self.item_ranks, self.settings.alpha)

    @cached_property
    def growth(self) -> history.Growth:
        return history.growth(self.table, self.item_ranks, self.consensus, self.settings)

    def _score(self, reference: NDArray[np.integer]) -> scoring.Scores:
        return scoring.score(self.table.observer, self.table.label, reference, len(self.observers), self.positive)

    @cached_property
    def against_others(self) -> tuple[scoring.Scores, Ints]:
        """Each observer against a consensus made without them, and on how many items that was a mere majority."""
        verdict, by_majority = scoring.others_verdict(self.table, self.tallies, self.settings.alpha)
        if self.settings.cannot_judge is not None:
            verdict[(self.settings.cannot_judge > self.consensus.votes)[self.table.item]] = NO_LABEL
        majorities = self.table.observer[by_majority & (verdict != NO_LABEL)]
        return self._score(verdict), np.bincount(majorities, minlength=len(self.observers))

    @cached_property
    def against_consensus(self) -> scoring.Scores:
        """The paper's version, which flatters: each observer helped to make this consensus."""
        return self._score(self.consensus.label[self.table.item])

    # Cohorts, experts and groups

    @cached_property
    def cohorts(self) -> list[Cohort]:
        if len(set(self.cohort_of)) < 2:
            return []
        table = self._unbiased(self.given.of_observers(self._kept))
        return compare_cohorts(table, self.cohort_of, self.resampler, self.positive)

    @cached_property
    def expert_tallies(self) -> Ints:
        experts = set(self.settings.experts)
        return self.given.of_observers(self._kept & np.array([n in experts for n in self.observers], bool)).tallies()

    @cached_property
    def against_experts(self) -> Ints:
        """The items whose consensus is not the label that most of the experts gave them."""
        theirs, ours = find_consensus(self.expert_tallies).majority, self.consensus.label
        return np.flatnonzero((theirs != NO_LABEL) & (ours != NO_LABEL) & (theirs != ours))

    @cached_property
    def groups(self) -> GroupCounts | None:
        """By the consensus until a rule is declared, so that no patient's count changes unasked."""
        groups, final = self.settings.groups, self.final if self.settings.rule else None
        return (
            count_groups(self.table, groups, self.consensus, self.positive, final) if groups and any(groups) else None
        )

    @cached_property
    def cutoff_agreement(self) -> Coefficients:
        """Of the observers' calls on whether a group reaches the cut-off."""
        assert self.groups is not None and self.settings.cutoff
        tallies = self.groups.call_tallies(self.settings.cutoff)
        groups = Resampler(np.arange(len(tallies)), None, tallies.sum(axis=1) > 0, resample=self.settings.intervals)
        return coefficients(tallies, groups)

    # The planner, the best estimate and the truth

    @cached_property
    def plan(self) -> planner.Plan | None:
        """None for votes that were stopped early, which are no fair sample of what a panel would say."""
        if not self.settings.planner or self.first_votes or not len(self.table):
            return None
        return planner.plan(self.tallies, self.settings.alpha, self.consensus, self.settings.planned)

    @cached_property
    def estimate(self) -> "Estimate | None":
        if not (self.settings.estimate and len(self.table)):
            return None
        from cytoquorum.analysis.agreement.estimate import best_estimate

        return best_estimate(self.table)

    @cached_property
    def against_truth(self) -> scoring.Scores | None:
        return None if self.settings.truth is None else self._score(self.settings.truth[self.table.item])

    @cached_property
    def truth_accuracy(self) -> dict[str, float]:
        """Of the plurality and the estimate, on the items that have a vote and a truth."""
        if (truth := self.settings.truth) is None:
            return {}
        estimate = np.nan if self.estimate is None else self.score_labels(self.estimate.labels).accuracy[0]
        return {"plurality": scoring.plurality_accuracy(self.tallies, truth), "estimate": float(estimate)}

    def score_labels(self, labels: NDArray[np.integer]) -> scoring.Scores:
        """One label for each item, or NO_LABEL, against the truth."""
        assert self.settings.truth is not None
        truth = np.where((labels != NO_LABEL) & (self.consensus.votes > 0), self.settings.truth, NO_LABEL)
        return scoring.score(np.zeros(len(truth), dtype=np.int64), labels, truth, 1, self.positive)
