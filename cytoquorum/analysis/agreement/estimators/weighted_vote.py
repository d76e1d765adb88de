"""A vote in which observers who stray less from the result weigh more, one label against the rest.

Li, Rubinstein and Cohn (2019), "Truth inference at scale: a Bayesian model for adjudicating highly redundant crowd
annotations", The Web Conference. It assumes little, so it steadies the richer models when votes are few.
"""

import numpy as np

from cytoquorum.analysis.agreement.estimators.ballots import Ballots, Floats, change

PRIOR_VOTES = 15  # as published: an observer starts with this many votes of average quality


def weighted_vote(ballots: Ballots, rounds: int = 10, tolerance: float = 1e-3) -> Floats:
    labels, scores = ballots.labels, ballots.shares
    disagreement = (ballots.tallies * (1 - scores)).sum() / ballots.tallies.sum() / labels
    prior_errors = PRIOR_VOTES * disagreement * 4 * (1 - 1 / labels) + 1e-6
    votes = ballots.given.sum(axis=0)
    for _ in range(rounds):
        before, scores = scores, np.empty_like(scores)
        for label, score in enumerate(before):
            own = ballots.given[label] - 2 * ballots.by_observer(score)[label]
            squared_errors = (own + ballots.by_observer(score**2).sum(axis=0)).clip(0)
            weight = (PRIOR_VOTES + votes) / (prior_errors + squared_errors)
            in_favour = ballots.by_item(np.outer(np.arange(labels) == label, weight))
            scores[label] = (score.mean() + in_favour) / (1 + ballots.by_item(np.tile(weight, labels)))
        if change(before, scores) < tolerance:
            break
    return scores / scores.sum(axis=0)
