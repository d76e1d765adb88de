"""Everything that an analysis may be told beyond the votes."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from cytoquorum.analysis.agreement.common import CommonSettings
from cytoquorum.analysis.agreement.consensus import DEFAULT_ALPHA
from cytoquorum.analysis.agreement.final_labels import Reread
from cytoquorum.analysis.agreement.rules import Rule
from cytoquorum.analysis.agreement.stops import Stops
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.votes.table import VoteTable
from cytoquorum.analysis.wording import quoted_list

if TYPE_CHECKING:
    from cytoquorum.analysis.agreement.analysis import Analysis

MOST_GRADES = 30  # ordered figures take every pair of grades


@dataclass(frozen=True, kw_only=True)
class Settings(CommonSettings):
    alpha: float = DEFAULT_ALPHA
    positive: str | None = None  # by default the label with the fewest votes
    ordered: bool = False  # the table's labels are grades, lowest first
    cutoff: int | None = None  # a group is positive with this many positive items, or more

    # How far the study is, as `find_consensus` takes it. By default the table is finished.
    planned: int | None = None
    final: NDArray[np.bool_] | None = None
    cannot_judge: NDArray[np.integer] | None = None
    stops: Stops | None = None
    known: NDArray[np.bool_] | None = None
    first_votes: int | None = None  # agreement and bias rest on that many of each item; found out unless given

    # Final labels, as `final_labels` takes them.
    rule: Rule | None = None  # by default the one that suits the panel's size
    reviewed: NDArray[np.integer] | None = None
    adjudicated: NDArray[np.integer] | None = None
    aided: bool = False
    reread: Reread | None = None

    experts: Collection[str] = ()
    # Where taking back those who are left out also changes which items were settled: a full recount.
    with_everyone: "Callable[[], Analysis] | None" = None
    repeats: VoteTable | None = None  # later readings, indexed as the table is
    truth: NDArray[np.integer] | None = None  # a label's index, or a negative number where unknown

    model_votes: Mapping[str, NDArray[np.integer]] = field(default_factory=dict)  # model: labels, as for `truth`
    model_scores: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # model: {field of Scores: value}
    appendix_scores: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # of the paper's models

    # The costly parts, beside `intervals`.
    estimate: bool = True
    planner: bool = True

    def check(self, table: VoteTable) -> None:
        if not 0 < self.alpha < 1:
            raise InputError(f"α must lie between 0 and 1, not {self.alpha}.")
        if self.positive is not None and self.positive not in table.labels:
            raise InputError(
                f"The positive label “{self.positive}” is not among the labels: {quoted_list(table.labels)}."
            )
        if self.ordered and len(table.labels) > MOST_GRADES:
            raise InputError(f"Up to {MOST_GRADES} labels can be ordered, and these votes have {len(table.labels)}.")
        if self.cutoff is not None and (self.positive is None or not any(self.groups or ())):
            raise InputError(
                "A cut-off counts positive images in each group, so it needs the positive label and groups."
            )
        if self.cutoff is not None and self.cutoff < 1:
            raise InputError(f"The cut-off must be at least 1, not {self.cutoff}.")
        if self.first_votes is not None and self.first_votes < 2:
            raise InputError("Agreement needs at least the first 2 votes of each image.")
        known = set(table.observers)
        for name in (*self.left_out, *self.experts):
            if name not in known:
                raise InputError(f"There is no observer “{name}”. Choose from {quoted_list(table.observers)}.")
        for name in ("final", "cannot_judge", "known", "reviewed", "adjudicated", "groups", "truth"):
            values = getattr(self, name)
            if values is not None and len(values) != len(table.items):
                raise InputError(f"`{name}` has {len(values)} entries for {len(table.items)} images.")
