"""The one label of each item that counts, models and exports use, and where it came from."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from cytoquorum.analysis.agreement.arrays import Ints, top_two
from cytoquorum.analysis.agreement.consensus import DISPUTED, NO_LABEL, Consensus
from cytoquorum.analysis.agreement.rules import BINOMIAL, Rule

SOURCES = ("", "rule", "reviewed", "adjudication", "later round", "aided round")
NO_SOURCE, BY_RULE, BY_REVIEW, BY_ADJUDICATION, BY_LATER_ROUND, BY_AIDED_ROUND = range(6)
BY_VOTES = BY_RULE, BY_LATER_ROUND, BY_AIDED_ROUND


@dataclass(frozen=True)
class FinalLabels:
    rule: Rule
    label: Ints  # or NO_LABEL
    source: NDArray[np.int8]  # index into SOURCES
    left_open: NDArray[np.bool_]  # the rule has no label and can get none, whether or not a person has since given one
    aided: bool = False  # the votes were cast with an aid
    reread: bool = False  # some items go by a later round

    def source_names(self) -> NDArray[np.object_]:
        """For each item one of SOURCES, or "aided rule"."""
        names = [f"aided {name}" if self.aided and by == BY_RULE else name for by, name in enumerate(SOURCES)]
        return np.array(names, dtype=object)[self.source]

    @property
    def is_consensus(self) -> bool:
        """Whether these are just the consensus labels, so that people need only hear of those."""
        return self.rule == BINOMIAL and not self.reread and not (self.source > BY_RULE).any()

    @property
    def undecided(self) -> NDArray[np.bool_]:
        """Left open by the rule, and by everyone since."""
        return self.left_open & (self.label == NO_LABEL)

    def counts(self, labels: int) -> Ints:
        return np.bincount(self.label[self.label != NO_LABEL], minlength=labels)

    def count(self, source: int) -> int:
        return int(np.count_nonzero(self.source == source))


@dataclass(frozen=True)
class Reread:
    """A later round's verdicts on some of the items."""

    rows: Ints  # which items those are
    verdicts: FinalLabels

    @classmethod
    def of(cls, later: FinalLabels, rows: Ints, later_rows: Ints) -> "Reread":
        arrays = {name: getattr(later, name)[later_rows] for name in ("label", "source", "left_open")}
        return cls(rows, replace(later, **arrays))


def final_labels(
    rule: Rule,
    tallies: Ints,
    consensus: Consensus,
    *,
    planned: int | None = None,
    reviewed: NDArray[np.integer] | None = None,
    adjudicated: NDArray[np.integer] | None = None,
    aided: bool = False,
    reread: Reread | None = None,
) -> FinalLabels:
    """From (items, labels) tallies and their consensus. People's decisions are a label or NO_LABEL for each item.

    Items that were `reread` go by that round alone. A review gives a label only where the votes give none, and an
    adjudication overrules both.
    An item that still waits for some of its `planned` votes has a label once those could no longer change it.
    """
    if rule == BINOMIAL:
        label = consensus.pick("consensus")[1]
        hopeless = consensus.closed | (consensus.status == DISPUTED)
    else:
        panel = np.where(consensus.closed, consensus.votes, np.maximum(consensus.votes, planned or 0))
        to_come = panel - consensus.votes
        by_size = [rule.needed(size, tallies.shape[1]) or size + 1 for size in range(panel.max(initial=0) + 1)]
        needed, (top, second) = np.array(by_size)[panel], top_two(tallies)
        wins = consensus.judged & (top >= needed) & (top > second + to_come)
        label = np.where(wins, tallies.argmax(axis=1) if tallies.size else NO_LABEL, NO_LABEL)
        hopeless = consensus.closed | (top + to_come < needed)
    left_open = hopeless & (label == NO_LABEL) & (consensus.votes > 0)
    source = np.where(label == NO_LABEL, NO_SOURCE, BY_RULE).astype(np.int8)
    if reread:
        rows, later, label = reread.rows, reread.verdicts, label.copy()
        label[rows], left_open[rows] = later.label, later.left_open
        source[rows] = np.where(later.label == NO_LABEL, NO_SOURCE, BY_AIDED_ROUND if later.aided else BY_LATER_ROUND)
    if reviewed is not None:
        reviewed = np.where(label == NO_LABEL, reviewed, NO_LABEL)
    for decided, by in (reviewed, BY_REVIEW), (adjudicated, BY_ADJUDICATION):
        if decided is not None:
            label = np.where(decided == NO_LABEL, label, decided)
            source[decided != NO_LABEL] = by
    return FinalLabels(rule, label, source, left_open, aided, reread is not None)
