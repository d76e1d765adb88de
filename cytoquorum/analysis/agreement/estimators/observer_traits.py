"""Dawid and Skene's model, with each observer's confusion matrix built from a few traits.

The log-odds that an observer gives label g to an item of class t are the sum of

    the panel's own [t, g]  +  the observer's skill, if g is t  +  their leaning to g  +  a habit of theirs [t, g].

Skill, leaning and habits have Gaussian priors around zero. Someone with five votes is therefore taken to be much
like the panel, and someone with five hundred is taken as they are. Penalised log-odds follow Zhou, Liu, Platt and
Meek (2014), "Aggregating ordinal labels from crowds by minimax conditional entropy", ICML.

Observers tend to err on the same items. To allow for that, each label can be split into a clear and a doubtful
class, after the subtypes of Li, Rubinstein and Cohn (2019), "Exploiting worker correlation for label aggregation in
crowdsourcing", ICML.
"""

import numpy as np

from cytoquorum.analysis.agreement.estimators.ballots import Ballots, Floats, change

# The precision of each trait's prior.
SKILL, LEANING, HABIT = 1.0, 1.5, 4.0
PANEL_PRIOR_VOTES = 6.0  # for each class: keeps a tiny study from being sure of anything


def observer_traits(ballots: Ballots, with_doubtful_items: bool, rounds: int = 30, tolerance: float = 1e-3) -> Floats:
    labels, shares = ballots.labels, ballots.shares
    clear = 0.1 + 0.8 * shares**2  # the more votes a label has, the likelier that the item is a clear case of it
    classes = np.concatenate([shares * clear, shares * (1 - clear)]) if with_doubtful_items else shares
    traits = _Traits(ballots.expected_counts(classes), labels)
    probabilities = shares
    for _ in range(rounds):
        log_confusion = traits.improve(ballots.expected_counts(classes))
        sizes = classes.sum(axis=1).reshape(-1, labels) + 1
        # Left to itself, a label's frequency runs away on sparse tables, so it is tied to its share of the votes.
        frequency = (sizes.sum(axis=0) / sizes.sum() + shares.mean(axis=1)) / 2
        classes = ballots.posterior(log_confusion, np.log(frequency * sizes / sizes.sum(axis=0)).ravel())
        before, probabilities = probabilities, classes.reshape(-1, *shares.shape).sum(axis=0)
        if change(before, probabilities) < tolerance:
            break
    return probabilities


class _Traits:
    """Every array has the axes (kind of item, true label, label given, observer), some of them of length one."""

    def __init__(self, counts: Floats, labels: int) -> None:
        observers = counts.shape[-1]
        self.shape = (-1, labels, labels, observers)
        self.right = np.eye(labels)[None, :, :, None]
        self.prior = PANEL_PRIOR_VOTES * (self.right + 1 / labels) / 2
        self.panel = np.log(counts.reshape(self.shape).sum(axis=3, keepdims=True) + self.prior)
        self.skill = np.zeros((1, 1, 1, observers))
        self.leaning = np.zeros((1, 1, labels, observers))
        self.habit = np.zeros((1, labels, labels, observers))

    def confusion(self) -> Floats:
        odds = np.exp(self.panel + (self.skill * self.right + self.leaning + self.habit))
        return odds / odds.sum(axis=2, keepdims=True)

    def improve(self, counts: Floats) -> Floats:
        """Take one damped Newton step in each trait. Returns log confusion as (classes, label given, observers)."""
        counts = counts.reshape(self.shape)
        totals = counts.sum(axis=2, keepdims=True)

        def slope_and_curvature(axes: tuple[int, ...], where: Floats | float = 1.0) -> tuple[Floats, Floats]:
            confusion = self.confusion()
            expected = totals * confusion
            slope, curvature = (counts - expected) * where, expected * (1 - confusion) * where
            return slope.sum(axis=axes, keepdims=True), curvature.sum(axis=axes, keepdims=True)

        slope, curvature = slope_and_curvature((3,))
        typical = np.exp(self.panel) / np.exp(self.panel).sum(axis=2, keepdims=True)
        slope += self.prior - PANEL_PRIOR_VOTES * typical
        self.panel += (slope / (2 * curvature + PANEL_PRIOR_VOTES)).clip(-1, 1)
        slope, curvature = slope_and_curvature((0, 1, 2), self.right)
        self.skill += ((slope - SKILL * self.skill) / (curvature + SKILL)).clip(-1, 1)
        # The labels given all step at once, each as if the others stood still: hence half a step.
        slope, curvature = slope_and_curvature((0, 1))
        self.leaning += ((slope - LEANING * self.leaning) / (2 * curvature + LEANING)).clip(-1, 1)
        slope, curvature = slope_and_curvature((0,))
        self.habit += ((slope - HABIT * self.habit) / (2 * curvature + HABIT)).clip(-1, 1)
        return np.log(self.confusion()).reshape(-1, *self.shape[2:])
