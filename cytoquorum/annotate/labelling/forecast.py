"""What a plan will cost, and how much of it is left. A large study is judged from a random sample, to be quick."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cytoquorum.analysis.agreement.rules import Rule
from cytoquorum.analysis.crowds.costs import Trade, compare_plans
from cytoquorum.annotate.counting.count import Count, count_study, count_votes
from cytoquorum.annotate.labelling import doubtful_first, pace
from cytoquorum.annotate.models.items import SHOWABLE
from cytoquorum.annotate.models.rounds import FIRST_ROUND
from cytoquorum.annotate.models.studies import Study

SAMPLE = 1000  # items, at the least


@dataclass(frozen=True)
class Outlook:
    """It does not say which items are settled or disputed, so a coordinator who is still blind may see it."""

    finished: int
    under_way: int
    untouched: int
    votes_each: float | None  # that a finished item took
    votes_left: int  # at the least
    seconds_left: float
    estimated: bool


@dataclass(frozen=True)
class Forecast:
    study: Study

    @cached_property
    def items(self) -> int:
        """Those that take votes in a crowd."""
        return (
            self.study.items.filter(SHOWABLE).count() - self.study.known_items.filter(item__excluded_reason="").count()
        )

    @cached_property
    def pace(self) -> float:
        return pace.usual_pace(self.study)

    @property
    def _step(self) -> int:
        """The sample is one item in this many; 0 in a study that is small enough to count whole."""
        return self.items // (SAMPLE * doubtful_first.ONE_IN) * doubtful_first.ONE_IN

    @cached_property
    def _sample(self) -> Count:
        items = doubtful_first.every_nth(self.study, self._step) if self._step else self.study.items.all()
        ids = list(items.filter(SHOWABLE, known=None).values_list("id", flat=True))
        return count_study(self.study, round=FIRST_ROUND, item_ids=ids)  # the one that a plan deals

    def trade(self, planned: int, rule: Rule, *, blind: bool) -> Trade:
        """A fixed number of votes against the ways of stopping, with at most `planned` for an item.

        For someone who is `blind` it does not draw on the study's own votes.
        """
        panel = copy.copy(self.study)
        panel.mode, panel.planned_votes = Study.Mode.PANEL, planned
        tallies = count_votes(replace(self._sample.votes, study=panel)).table.tallies()
        votes = tallies.sum(axis=1)
        # Where voting stopped early, the few items with many votes are the hard ones, and no guide to the rest.
        stops = self.study.mode in Study.STOPS_EARLY
        fair = not stops or np.sum(votes >= planned) >= 0.9 * np.sum(votes > 0)
        return compare_plans(
            planned, max(tallies.shape[1], 2), self.study.alpha, tallies if fair and not blind else None, rule
        )

    @cached_property
    def outlook(self) -> Outlook:
        count = self._sample
        wanted = count.votes_wanted
        votes = count.numbers.answers_per_item() if count.votes.question.is_number else count.consensus.votes
        scale = self.items / max(len(wanted), 1)
        finished, begun = round(scale * np.sum(wanted == 0)), round(scale * np.sum((wanted == 0) | (votes > 0)))
        votes_left = round(scale * wanted.sum())
        return Outlook(
            finished=finished,
            under_way=begun - finished,
            untouched=self.items - begun,
            votes_each=float(votes[wanted == 0].mean()) if finished else None,
            votes_left=votes_left,
            seconds_left=votes_left * self.pace,
            estimated=self._step > 0,
        )
