import itertools
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from cytoquorum.analysis.agreement.consensus import consensus_limit
from cytoquorum.analysis.agreement.planner import plan, votes_to_settle
from cytoquorum.analysis.agreement.replay import replay
from cytoquorum.analysis.agreement.stopping import stopping_boundary
from cytoquorum.analysis.votes.reading import read_votes


@pytest.fixture(scope="module")
def paper():
    return read_votes(Path(__file__).parents[2] / "data/paper-figures.csv").table.tallies()


def play(boundary, votes, labels):
    """The label that the votes settle, if any, and how many were spent."""
    tallies = [0] * labels
    for spent, label in enumerate(votes, start=1):
        tallies[label] += 1
        if (decision := boundary.decide(tallies)) != "open":
            return label if decision == "settled" else None, spent
    raise AssertionError("The boundary wants more than the most votes.")


def test_the_boundary_for_eleven_votes():
    boundary = stopping_boundary(11, 2, 0.05)
    assert (boundary.needed, boundary.chance_level) == ((5, 8), 1 / 32 + 5 / 512)
    decisions = [boundary.decide(tallies) for tallies in ([0, 0], [0, 5], [5, 1], [8, 1], [2, 2], [9, 2])]
    assert decisions == ["open", "settled", "open", "settled", "given_up", "given_up"]
    assert stopping_boundary(4, 2, 0.05) is None


@pytest.mark.parametrize(("most", "labels", "alpha"), [(11, 2, 0.05), (12, 2, 0.01), (7, 3, 0.05), (5, 4, 0.05)])
def test_the_chance_level_is_that_of_every_sequence_of_guesses(most, labels, alpha):
    boundary = stopping_boundary(most, labels, alpha)
    settled = sum(play(boundary, votes, labels)[0] == 0 for votes in itertools.product(range(labels), repeat=most))
    assert settled / labels**most == pytest.approx(boundary.chance_level)


@pytest.mark.parametrize(("most", "labels"), [(30, 2), (100, 2), (20, 3), (15, 9)])
def test_random_voters_stay_below_alpha(most, labels):
    boundary = stopping_boundary(most, labels, 0.05)
    guesses = np.random.default_rng(0).integers(labels, size=(3000, most)).tolist()
    share = np.mean([play(boundary, votes, labels)[0] is not None for votes in guesses]) / labels
    assert boundary.chance_level < 0.05
    assert share == pytest.approx(boundary.chance_level, abs=0.008)
    for against, needed in enumerate(boundary.needed):
        assert needed >= consensus_limit(needed + against, labels, 0.05)


def test_the_votes_wanted_are_never_wasted():
    boundary = stopping_boundary(8, 3, 0.05)
    for votes in itertools.product(range(3), repeat=8):
        spent = play(boundary, votes, 3)[1]
        for cast in range(0, spent, 2):
            assert 1 <= boundary.votes_wanted([votes[:cast].count(label) for label in range(3)]) <= spent - cast


def test_replay_on_the_papers_table(paper):
    result = replay(paper)
    assert result.votes_per_item == pytest.approx(5.44, abs=0.02)
    assert result.settled == pytest.approx(479, abs=1.5)
    assert (result.unconfirmed, result.missed) == pytest.approx((10, 33), abs=1.5)
    assert replay(np.random.default_rng(0).permutation(paper)[:, ::-1]) == result


def test_replay_agrees_with_deciding_vote_by_vote():
    boundary = stopping_boundary(7, 3, 0.05)
    played = [play(boundary, votes, 3) for votes in set(itertools.permutations([0, 0, 0, 0, 0, 1, 2]))]
    result = replay(np.array([[5, 1, 1]] * 100))
    assert result.votes_per_item == pytest.approx(np.mean([spent for _, spent in played]), abs=0.05)
    assert result.settled == pytest.approx(100 * np.mean([label is not None for label, _ in played]), abs=1.5)


def test_smaller_panels_are_hypergeometric(paper):
    panels = {panel.observers: panel for panel in plan(paper).panels}
    assert (panels[4].limit, panels[4].settled, panels[11].settled) == (None, 0, 502)
    assert panels[8].settled == pytest.approx(stats.hypergeom.sf(6, 11, paper, 8).sum())
    assert (panels[11].forecast, panels[12].forecast) == (False, True)


def test_the_forecast_comes_true_in_a_simulation():
    random = np.random.default_rng(0)
    rates = random.beta(0.4, 0.6, 20_000)
    first, more = random.binomial(4, rates), random.binomial(4, rates)
    forecast = next(step for step in plan(np.c_[first, 4 - first]).more_votes if step.each == 4)
    assert forecast.settled == pytest.approx(np.isin(first + more, [0, 1, 7, 8]).sum(), rel=0.02)


def test_the_fewest_further_votes():
    assert votes_to_settle(np.array([[5, 0], [3, 0], [5, 1], [2, 8], [0, 0]])).tolist() == [0, 2, 2, 1, 5]


@pytest.mark.parametrize(
    "tallies", [np.zeros((0, 2), int), np.zeros((2, 2), int), np.array([[3], [2]]), np.eye(2, dtype=int)]
)
def test_too_few_votes_give_no_early_stopping(tallies):
    assert plan(tallies).as_dict()["early_stopping"] is None
