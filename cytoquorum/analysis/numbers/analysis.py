"""The whole analysis of one table of numbers. Each part is worked out when it is first asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cytoquorum.analysis.agreement.analysis import MOST_SHOWN, Analysis, analyze
from cytoquorum.analysis.agreement.arrays import Floats, Ints, ratio
from cytoquorum.analysis.agreement.common import CommonAnalysis, CommonSettings
from cytoquorum.analysis.agreement.resampling import Interval
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.numbers import differences
from cytoquorum.analysis.numbers.differences import Differences
from cytoquorum.analysis.numbers.icc import Iccs, iccs
from cytoquorum.analysis.numbers.readings import OwnAgreement, with_themselves
from cytoquorum.analysis.votes.table import NumberTable, VoteTable

BELOW, AT_OR_ABOVE = "below", "at or above"


@dataclass(frozen=True, kw_only=True)
class NumberSettings(CommonSettings):
    unit: str = ""  # such as "%" or "µm"
    cutoffs: Sequence[float] = ()  # an answer that equals one counts as above it
    repeats: NumberTable | None = None  # later readings, indexed as the table is
    truth: Floats | None = None  # NaN where unknown
    reread: Floats | None = None  # a later round's final values, and NaN for the items that it gives none


class Pair(NamedTuple):
    """The first observer's answers less the second's, on their common items."""

    first: int
    second: int
    common: int
    mean: Interval
    spread: float
    limits: tuple[float, float]


def analyze_numbers(table: NumberTable, **settings: Any) -> "NumberAnalysis":
    """Analyse a table of numbers. The keywords are the fields of `NumberSettings`. This returns at once."""
    return NumberAnalysis(table, NumberSettings(**settings))


class NumberAnalysis(CommonAnalysis[NumberTable, NumberSettings]):
    def __init__(self, table: NumberTable, settings: NumberSettings) -> None:
        if not np.isfinite(np.append(table.value, settings.cutoffs)).all():
            raise InputError("Every answer and every cut-off must be a finite number.")
        super().__init__(table, settings)

    @cached_property
    def with_everyone(self) -> "NumberAnalysis":
        return self.but(left_out={})

    def notable(self, most: int) -> list[int]:
        return self._notable(self.outliers, most)

    @property
    def _unit_of_item(self) -> Ints | None:
        return self.resampler.unit if self.resampler.over_groups else None

    # Agreement

    @cached_property
    def iccs(self) -> Iccs:
        return iccs(self.table, intervals=self.settings.intervals)

    @cached_property
    def at_cutoffs(self) -> dict[float, Analysis]:
        """For each cut-off, the answers as a choice between below it and not."""
        table, told = self.table, self.settings
        names = table.items, table.observers, (BELOW, AT_OR_ABOVE), table.item, table.observer
        return {
            cutoff: analyze(
                VoteTable(*names, (table.value >= cutoff).astype(np.int32)),
                positive=AT_OR_ABOVE,
                groups=told.groups,
                intervals=told.intervals,
            )
            for cutoff in sorted(set(told.cutoffs))
        }

    # Observers

    @cached_property
    def from_others(self) -> Differences:
        return differences.from_the_others(self.table, self._unit_of_item)

    @cached_property
    def within_cohorts(self) -> list[Differences]:
        tables = self._split_by_cohort(self.table)
        return [differences.from_the_others(table, self._unit_of_item) for table in tables] or [self.from_others]

    @cached_property
    def outliers(self) -> dict[int, float]:
        """Who stands apart, with their mean difference from the rest of their cohort."""
        return differences.find_outliers(self.within_cohorts)

    @cached_property
    def pairs(self) -> list[Pair]:
        """Every two notable observers who have an item in common."""
        shown, found = self.notable(MOST_SHOWN), []
        table = self.table.where(np.isin(self.table.observer, shown))
        for place, second in enumerate(shown[1:], 1):
            gaps = differences.from_one(table, second, self._unit_of_item)
            means, (low, high) = gaps.mean.intervals(), gaps.limits
            found += [
                Pair(first, second, int(gaps.items[first]), means[first], gaps.spread[first], (low[first], high[first]))
                for first in shown[:place]
                if gaps.items[first]
            ]
        return sorted(found)

    @cached_property
    def self_agreement(self) -> dict[str, OwnAgreement]:
        repeats = self.settings.repeats
        return {} if repeats is None else with_themselves(self.table, repeats, intervals=self.settings.intervals)

    @cached_property
    def against_truth(self) -> Differences | None:
        truth = self.settings.truth
        return (
            None if truth is None else differences.differences(self.table, truth[self.table.item], self._unit_of_item)
        )

    # Items

    @cached_property
    def medians(self) -> Floats:
        """Of each item's answers, or NaN without any."""
        return self.table.quantiles(0.5)

    @cached_property
    def final(self) -> Floats:
        later = self.settings.reread
        return self.medians if later is None else np.where(np.isnan(later), self.medians, later)

    @cached_property
    def final_sources(self) -> np.ndarray:
        sources = np.where(np.isnan(self.final), "", "median").astype(object)
        if self.settings.reread is not None:
            sources[~np.isnan(self.settings.reread)] = "later round"
        return sources

    @cached_property
    def extremes(self) -> tuple[Floats, Floats]:
        """Each item's lowest and highest answer."""
        return self.table.quantiles(0), self.table.quantiles(1)

    @cached_property
    def spreads(self) -> Floats:
        """The standard deviation of each item's answers; NaN with fewer than two."""
        table, answers = self.table, self.table.answers_per_item()
        means = ratio(np.bincount(table.item, table.value, len(answers)), answers)
        squares = np.bincount(table.item, (table.value - means[table.item]) ** 2, len(answers))
        return np.sqrt(ratio(squares, np.maximum(answers - 1, 0)))

    @cached_property
    def disputed(self) -> Ints:
        """The items whose answers differ, those with the largest standard deviation first."""
        lowest, highest = self.extremes
        order = np.lexsort((self.item_ranks, -self.spreads.astype(np.float32)))  # rounding must not break a tie
        return order[(highest > lowest)[order]]
