"""When to stop collecting votes on an item, without raising the chance that guessing settles it.

Looking after every vote gives guessing many tries, so each look must be stricter than α. All looks share one level,
the most lenient that keeps the total below α (Pocock, 1977, Biometrika 64, 191-199). Everything here is counted in
whole numbers and needs no NumPy, so that a web request can call it.
"""

import bisect
import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import comb
from typing import Literal

from cytoquorum.analysis.errors import InputError

MAX_VOTES = 100
Decision = Literal["open", "settled", "given_up"]


@dataclass(frozen=True)
class Boundary:
    """A label settles an item with `needed[d]` votes, where d is the number of votes against it."""

    needed: tuple[int, ...]
    chance_level: float  # that guessing takes one given label over the boundary

    @property
    def fewest_votes(self) -> int:
        return self.needed[0]

    @property
    def most_votes(self) -> int:
        """No item takes more. It can be below the number planned."""
        return self.needed[-1] + len(self.needed) - 1

    def decide(self, tallies: Sequence[int]) -> Decision:
        """From an item's votes for each label. It is the leading label that settles."""
        leading = max(tallies, default=0)
        against = sum(tallies) - leading
        if against >= len(self.needed):
            return "given_up"
        return "settled" if leading >= self.needed[against] else "open"

    def votes_wanted(self, tallies: Sequence[int]) -> int:
        """How many more votes the item is sure to take, so that they can all be asked for at once."""
        if self.decide(tallies) != "open":
            return 0
        leading = max(tallies, default=0)
        against = sum(tallies) - leading
        to_settle = self.needed[against] - leading
        # Giving up takes every label past the most votes against.
        to_give_up = len(self.needed) - against
        return min(to_settle, to_give_up)

    def describe(self) -> str:
        steps = [f"{needed} of {needed + against}" for against, needed in enumerate(self.needed)]
        steps = steps if len(steps) <= 5 else [*steps[:3], "…", steps[-1]]
        against = len(self.needed)
        return f"{', else '.join(steps)}; give up once every label has {against} vote{'s' * (against > 1)} against it"


@functools.lru_cache(maxsize=256)
def stopping_boundary(most_votes: int, labels: int, alpha: float = 0.05) -> Boundary | None:
    """The boundary for at most `most_votes` votes an item, or None where that many can settle nothing."""
    if most_votes > MAX_VOTES:
        raise InputError(f"Early stopping plans for at most {MAX_VOTES} votes an item.")
    if labels < 2:
        return None
    limit = Fraction(str(alpha))
    tails = _tails(most_votes, labels)
    levels = sorted({tail for tail in tails.values() if tail < limit})

    def chance(level: Fraction) -> Fraction:
        return crossing_chance(_needed(tails, level), labels)

    allowed = bisect.bisect_left(levels, limit, key=chance)
    if not allowed:
        return None
    return Boundary(_needed(tails, levels[allowed - 1]), float(chance(levels[allowed - 1])))


def crossing_chance(needed: Sequence[int], labels: int) -> Fraction:
    """The chance that uniform guesses take one given label to `needed[d]` votes with d against, for some d."""
    chance = Fraction(0)
    ways = [1]  # to have each number of votes in favour, not yet over the boundary, just after the last vote against
    for against, target in enumerate(needed):
        ways += [0] * (target - len(ways))
        ways = list(itertools.accumulate(ways))
        chance += Fraction(ways[-1] * (labels - 1) ** against, labels ** (target + against))
    return chance


def _tails(most_votes: int, labels: int) -> dict[tuple[int, int], Fraction]:
    """P(X ≥ votes in favour) for every strict majority, by (against, in favour), fewest votes first."""
    tails = {}
    for votes in range(1, most_votes + 1):
        ways = 0
        for against in range((votes + 1) // 2):
            ways += comb(votes, against) * (labels - 1) ** against
            tails[against, votes - against] = Fraction(ways, labels**votes)
    return tails


def _needed(tails: dict[tuple[int, int], Fraction], level: Fraction) -> tuple[int, ...]:
    needed: list[int] = []
    for (against, in_favour), tail in tails.items():
        if against == len(needed) and tail <= level:
            needed.append(in_favour)
    return tuple(needed)
