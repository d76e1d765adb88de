"""Differences between answers to the same item: their mean, Bland and Altman's (1986) limits, and who stands apart."""

from dataclasses import dataclass

import numpy as np

from cytoquorum.analysis.agreement.arrays import Floats, Ints, ratio
from cytoquorum.analysis.agreement.observers import FALSE_ALARMS, ROBUST_SDS, Rates, standing_apart
from cytoquorum.analysis.votes.table import NumberTable

LIMIT_SDS = 1.96  # 95% of a normal distribution
FEWEST_ITEMS = 10  # shared with anyone; a number says more than a choice, for which 30 are asked
SMALLEST_GAP = 0.1  # standard deviations of all answers, as 5 items in 100 are for an even choice of two

OUTLIER_RULE = (
    "An observer stands apart when their mean difference from the others lies far from their cohort's median. Far "
    f"means over {ROBUST_SDS:g} robust standard deviations, over {SMALLEST_GAP:g} standard deviations of the answers, "
    f"and beyond sampling error ({FALSE_ALARMS:.0%} for the whole study, with Bonferroni's correction). The rule "
    f"needs three observers in a cohort who each share {FEWEST_ITEMS} images with others."
)


@dataclass(frozen=True)
class Differences:
    """Answers less the numbers that they are held against. Figures have one entry for each observer."""

    observer: Ints
    answer: Floats
    against: Floats
    items: Ints
    mean: Rates
    spread: Floats  # the standard deviation of the differences

    @property
    def limits(self) -> tuple[Floats, Floats]:
        """Between which 95% of the differences are expected."""
        return self.mean.value - LIMIT_SDS * self.spread, self.mean.value + LIMIT_SDS * self.spread


def differences(table: NumberTable, against: Floats, unit: Ints | None = None) -> Differences:
    """`against` has a number for each answer, or NaN. `unit` numbers each item's group, where errors go by groups."""
    known = ~np.isnan(against)
    observer, observers = table.observer[known].astype(np.int64), len(table.observers)
    gaps = table.value[known] - against[known]
    items = np.bincount(observer, minlength=observers)
    mean = ratio(np.bincount(observer, gaps, observers), items)
    residual = gaps - mean[observer]
    spread = np.sqrt(ratio(np.bincount(observer, residual**2, observers), np.maximum(items - 1, 0)))
    owner = observer
    if unit is not None:
        clusters, cluster = np.unique(unit[table.item[known]] * observers + observer, return_inverse=True)
        owner, residual = clusters % observers, np.bincount(cluster, residual)
    units = np.bincount(owner, minlength=observers)
    error = ratio(np.sqrt(np.bincount(owner, residual**2, observers) * np.abs(ratio(units, units - 1))), items)
    return Differences(observer, table.value[known], against[known], items, Rates(mean, error, units), spread)


def from_the_others(table: NumberTable, unit: Ints | None = None) -> Differences:
    """Each answer against the mean of the other answers to its item."""
    totals = np.bincount(table.item, table.value, len(table.items))[table.item]
    return differences(table, ratio(totals - table.value, table.answers_per_item()[table.item] - 1), unit)


def from_one(table: NumberTable, observer: int, unit: Ints | None = None) -> Differences:
    """Each answer against one observer's."""
    theirs, own = np.full(len(table.items), np.nan), table.observer == observer
    theirs[table.item[own]] = table.value[own]
    return differences(table, theirs[table.item], unit)


def can_be_judged(cohort: Differences) -> bool:
    return bool(np.count_nonzero(cohort.items >= FEWEST_ITEMS) >= 3)


def find_outliers(cohorts: list[Differences]) -> dict[int, float]:
    """Apply OUTLIER_RULE in each cohort. Those who stand apart, with their mean difference from their cohort."""
    judged = [(cohort, cohort.items >= FEWEST_ITEMS) for cohort in cohorts if can_be_judged(cohort)]
    people = sum(int(enough.sum()) for _, enough in judged)
    found: dict[int, float] = {}
    for cohort, enough in judged:
        far = standing_apart(cohort.mean, enough, FALSE_ALARMS / people, SMALLEST_GAP * cohort.answer.std())
        found |= {observer: float(cohort.mean.value[observer]) for observer in far}
    return dict(sorted(found.items()))
