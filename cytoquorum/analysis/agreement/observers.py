"""Each observer against the others who labelled the same items, and the rule for who stands apart.

A mean over colleagues that weights each by the items in common is a sum over the observer's own votes, so none of
this needs a table of pairs.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cytoquorum.analysis.agreement.arrays import Floats, Ints, ratio
from cytoquorum.analysis.agreement.resampling import Interval, Resampler
from cytoquorum.analysis.votes.table import VoteTable

FEWEST_ITEMS = 30  # in common with anyone; with fewer an observer is greyed out, and never said to stand apart
SMALLEST_GAP = 0.05  # 5 items in 100, or a twentieth of a grade
ROBUST_SDS = 2.0
SDS_IN_A_DEVIATION = 1.4826  # a normal distribution's standard deviation, in median absolute deviations
FALSE_ALARMS = 0.05  # for the whole study, over all its observers and measures

OUTLIER_RULE = (
    "An observer stands apart when their bias for a label lies far from their cohort's median, or their agreement far "
    f"below it. Far means over {ROBUST_SDS:g} robust standard deviations, over {100 * SMALLEST_GAP:g} images in 100, "
    f"and beyond sampling error ({FALSE_ALARMS:.0%} for the whole study, with Bonferroni's correction). The rule "
    f"needs three observers in a cohort who each share {FEWEST_ITEMS} images with others."
)


@dataclass(frozen=True)
class Rates:
    """One figure for each observer, per comparison with a colleague."""

    value: Floats
    error: Floats  # the standard error of a ratio of sums over independent items or groups
    units: Ints  # how many of those
    equal_error: Floats | float = 0  # what it would be if each item's votes were dealt to its observers at random

    def margin(self, level: float = 0.05) -> Floats:
        return _t_quantile(self.units, level) * self.error

    def intervals(self, scale: float = 1, within: tuple[float, float] = (-np.inf, np.inf)) -> list[Interval]:
        margin = self.margin()
        ends = np.clip([self.value - margin, self.value + margin], *within)
        return [Interval(*row) for row in (scale * np.column_stack([self.value, *ends])).tolist()]


def _t_quantile(units: Ints, level: float) -> Floats:
    from scipy.special import stdtrit

    return stdtrit(units - 1, 1 - level / 2)


class Comparisons:
    """The figures of every observer of a table. Each is worked out when first asked for."""

    def __init__(self, table: VoteTable, tallies: Ints, resampler: Resampler) -> None:
        self.tallies, self.observers = tallies, len(table.observers)
        self.votes = tallies.sum(axis=1)
        shared = self.votes[table.item] >= 2
        self._item = table.item[shared].astype(np.intp)
        self._observer = table.observer[shared].astype(np.intp)
        self._label = table.label[shared]
        self._colleagues = self.votes[self._item] - 1.0
        self.shared_items = np.bincount(self._observer, minlength=self.observers)
        self._comparisons = self._sum(self._colleagues)

        # A cluster is one observer's votes in one group, or one vote where items have no groups.
        self._cluster, self._cluster_observer = None, self._observer
        if resampler.over_groups:
            keys = resampler.unit[self._item] * self.observers + self._observer
            clusters, self._cluster = np.unique(keys, return_inverse=True)
            self._cluster_observer = clusters % self.observers
        self._units = np.bincount(self._cluster_observer, minlength=self.observers)

    def _sum(self, per_vote: np.ndarray) -> Floats:
        return np.bincount(self._observer, per_vote, self.observers).astype(np.float64)

    def _rates(self, per_vote: np.ndarray, variance: np.ndarray | None = None) -> Rates:
        value = ratio(self._sum(per_vote), self._comparisons)
        residual = per_vote - value[self._observer] * self._colleagues
        if self._cluster is not None:
            residual = np.bincount(self._cluster, residual)
        squares = np.bincount(self._cluster_observer, residual**2, self.observers)
        error = ratio(np.sqrt(squares * np.abs(ratio(self._units, self._units - 1))), self._comparisons)
        equal = 0 if variance is None else ratio(np.sqrt(self._sum(variance[self._item])), self._comparisons)
        return Rates(value, error, self._units, equal)

    @cached_property
    def _allies(self) -> Ints:
        return self.tallies[self._item, self._label] - 1

    @cached_property
    def agreement(self) -> Rates:
        return self._rates(self._allies)

    @cached_property
    def excess_agreement(self) -> Rates:
        """Agreement beyond what is usual on the same items, so that being dealt hard items is not held against one."""
        allies = self.tallies - 1.0
        usual = (self.tallies * allies).sum(axis=1) / np.maximum(self.votes, 1)
        # On an item with two votes, both observers always have the usual agreement. So compare with all such items.
        if (two := self.votes == 2).any():
            usual[two] = usual[two].mean()
        variance = (self.tallies * (allies - usual[:, None]) ** 2).sum(axis=1) / np.maximum(self.votes, 1)
        return self._rates(self._allies - usual[self._item], variance)

    @cached_property
    def bias(self) -> list[Rates]:
        """For each label: the observer's rate of choosing it, minus their colleagues' on the same items."""
        return [
            self._rates(
                (self._colleagues + 1) * (self._label == label) - chosen[self._item], chosen * (self.votes - chosen)
            )
            for label, chosen in enumerate(np.ascontiguousarray(self.tallies.T, dtype=np.float64))
        ]

    @cached_property
    def grade_bias(self) -> Rates:
        """For ordered labels: the observer's mean grade, minus their colleagues' on the same items."""
        grades = np.arange(self.tallies.shape[1])
        total = self.tallies @ grades
        variance = self.votes * (self.tallies @ grades**2) - total**2
        return self._rates((self._colleagues + 1) * self._label - total[self._item], variance)


@dataclass(frozen=True)
class Outlier:
    observer: int
    measure: str  # "bias", "grade" or "agreement"
    label: int | None  # for a bias
    value: float  # per comparison with a colleague of the same cohort


def can_be_judged(cohort: Comparisons) -> bool:
    return bool(np.count_nonzero(cohort.shared_items >= FEWEST_ITEMS) >= 3)


def find_outliers(cohorts: list[Comparisons], *, positive: int, ordered: bool) -> list[Outlier]:
    """Apply OUTLIER_RULE in each cohort. An observer is named once, for the plainest reason."""
    judged = [(cohort, cohort.shared_items >= FEWEST_ITEMS) for cohort in cohorts if can_be_judged(cohort)]
    people = sum(int(enough.sum()) for _, enough in judged)
    found: dict[int, Outlier] = {}
    for cohort, enough in judged:
        # With two labels, the bias for one mirrors the bias for the other.
        labels = [positive] if len(cohort.bias) <= 2 else range(len(cohort.bias))
        grades = ordered and len(cohort.bias) > 2
        level = FALSE_ALARMS / (people * (len(labels) + 1 + grades))
        leanings = [
            Outlier(observer, "bias", label, float(cohort.bias[label].value[observer]))
            for label in labels
            for observer in standing_apart(cohort.bias[label], enough, level)
        ]
        reasons = sorted(leanings, key=lambda outlier: (-abs(outlier.value), -outlier.value))
        if grades:
            rates = cohort.grade_bias
            far = standing_apart(rates, enough, level)
            reasons[:0] = [Outlier(who, "grade", None, float(rates.value[who])) for who in far]
        rates = cohort.excess_agreement
        low = [who for who in standing_apart(rates, enough, level) if rates.value[who] < 0]
        reasons += [Outlier(who, "agreement", None, float(rates.value[who])) for who in low]
        for reason in reasons:
            found.setdefault(reason.observer, reason)
    return [found[observer] for observer in sorted(found)]


def standing_apart(rates: Rates, enough: np.ndarray, level: float, smallest_gap: float = SMALLEST_GAP) -> list[int]:
    """Those of the observers with `enough` items who are far from the rest of them, in all three ways."""
    gap = rates.value - np.median(rates.value[enough])
    robust_sd = SDS_IN_A_DEVIATION * np.median(np.abs(gap[enough]))
    # Someone who never chose a rare label has almost no sampling error, so the error by chance is a floor.
    noise = _t_quantile(rates.units, level) * np.maximum(rates.error, rates.equal_error)
    wide = np.abs(gap) > max(ROBUST_SDS * robust_sd, smallest_gap)
    real = (np.minimum(np.abs(gap), np.abs(rates.value)) > noise) & (gap * rates.value > 0)
    return np.flatnonzero(enough & wide & real).tolist()
