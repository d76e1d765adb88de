"""A study's rule for final labels, and the decisions of people that overrule it."""

import statistics
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from django.db.models import Count, Q, QuerySet
from numpy.typing import NDArray

from cytoquorum.analysis.agreement.consensus import NO_LABEL
from cytoquorum.analysis.agreement.rules import BINOMIAL, Rule
from cytoquorum.annotate.core.log import Action, log
from cytoquorum.annotate.models.accounts import User
from cytoquorum.annotate.models.crowds import Case
from cytoquorum.annotate.models.questions import Label
from cytoquorum.annotate.models.reviews import Tile
from cytoquorum.annotate.models.rounds import FIRST_ROUND
from cytoquorum.annotate.models.studies import CONSENSUS_ALONE, Study
from cytoquorum.annotate.models.votes import Import, Kind, Turn, Vote

PANEL_SAMPLE = 200  # items, whose observers are counted to find the size of a finished panel


def rule_of(study: Study, labels: int, *, planned: int | None = None, round: int | None = None) -> Rule:
    """The declared rule, or else the one that suits the panel. It is the same whichever items are being counted."""
    if study.rule:
        return BINOMIAL if study.rule == CONSENSUS_ALONE else Rule.parse(study.rule)
    by_plan = Rule.default(planned or study.planned_votes, labels, study.alpha)
    if by_plan != BINOMIAL or study.mode in Study.STOPS_EARLY:
        return by_plan
    panel = _finished_panel(study, round or study.counting_round)
    return Rule.default(panel, labels, study.alpha) if panel else by_plan


def rule_in_force(study: Study) -> Rule | None:
    """For the question that leads, in the round that counts. A number has none."""
    planned = study.rounds.get(number=study.counting_round).planned_votes
    return rule_of(study, labels, planned=planned) if (labels := study.labels.count()) else None


def own_plan(study: Study) -> int | None:
    """The votes that a panel under way was to give each image, if imports have raised the plan since.

    They did so to make room for their own votes, and brought nobody who could give the other images more.
    """
    if study.mode != Study.Mode.PANEL:
        return None
    plan = study.planned_votes
    raised = study.imports.filter(state=Import.State.COMPLETE, report__under_way=True).order_by("-id")
    for before, after in raised.values_list("report__plan_before", "report__plan_after"):
        plan = before if after == plan else plan
    return plan if plan < study.planned_votes else None


def _finished_panel(study: Study, round: int) -> int | None:
    """The usual number of votes on an item, if no more are awaited. A study can end far short of its plan."""
    own = own_plan(study) if study.state != Study.State.CLOSED and round == FIRST_ROUND else None
    if study.state != Study.State.CLOSED and not own:
        plans = study.imports.complete().values_list("planned_votes", flat=True)
        all_final = min(plans, default=0) >= study.planned_votes
        if not all_final or Turn.objects.filter(observer__study=study, answered=True).exists():
            return None
    first = study.votes.order_by("id").values_list("item", flat=True)[: PANEL_SAMPLE * 5]
    sample = list(dict.fromkeys(first))[:PANEL_SAMPLE]
    votes = Vote.objects.filter(item__in=sample, round=round, kind=Kind.REGULAR).values("item")
    beside = Q(imported__state=Import.State.COMPLETE) if own else None  # the panel's own votes may be yet to come
    sizes = votes.annotate(size=Count("observer", distinct=True, filter=beside)).values_list("size", flat=True)
    usual = min(statistics.multimode(sizes), default=0)
    return min(own + usual, study.planned_votes) if own else usual


def results_were_seen(study: Study) -> bool:
    return (study.seen_results.exists() or study.exports.exists()) and study.votes.exists()


@contextmanager
def noting_the_rule(study: Study, by: User | None) -> Iterator[None]:
    """Log it if the rule in force changes after results were seen, be it only that the default follows a new plan."""
    before = rule_in_force(Study.with_deleted.get(pk=study.pk)) if results_were_seen(study) else None
    yield
    if before and (after := rule_in_force(Study.with_deleted.get(pk=study.pk))) and after != before:
        log(study, by, Action.CHANGED_RULE_LATE, before=str(before), after=str(after))


def standing(study: Study) -> QuerySet[Case]:
    """The cases whose decision is in force: made, and neither changed nor withdrawn since."""
    return Case.objects.filter(adjudicator__study=study, decided_at__isnull=False, replaced=False)


def adjudicated(study: Study, item_ids: NDArray[np.int64], labels: Sequence[Label]) -> NDArray[np.int64]:
    """For each item the index of the label that an adjudicator gave it, or NO_LABEL."""
    decided = standing(study).filter(label__in=labels).values_list("item", "label")
    return _aligned(dict(decided), item_ids, labels)


def reviewed(study: Study, item_ids: NDArray[np.int64], labels: Sequence[Label]) -> NDArray[np.int64]:
    """Likewise, the latest answer in a grid."""
    reviews = list(study.reviews.filter(gives_labels=True).values_list("id", flat=True))
    if not reviews:
        return np.full(len(item_ids), NO_LABEL)
    # Whoever counts a few items must not read all answers for that.
    which = Q(item__in=item_ids.tolist()) if len(item_ids) < 900 else Q(review__in=reviews)
    tiles = Tile.objects.filter(which, answered_at__isnull=False)
    rows = tiles.order_by("answered_at").values_list("item", "answer", "review")
    own, giving = {label.pk for label in labels}, set(reviews)
    answers = {item: label for item, label, of in rows if item and label in own and of in giving}
    return _aligned(answers, item_ids, labels)


def _aligned(decided: dict[int, int], item_ids: NDArray[np.int64], labels: Sequence[Label]) -> NDArray[np.int64]:
    index = {label.pk: place for place, label in enumerate(labels)}
    found = np.full(len(item_ids), NO_LABEL)
    rows = np.flatnonzero(np.isin(item_ids, list(decided)))
    found[rows] = [index[decided[item]] for item in item_ids[rows].tolist()]
    return found
