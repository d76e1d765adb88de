"""From a study's counted votes to the analysis that `cytoquorum analyze` makes of a table."""

from typing import Any

import numpy as np
from cachetools import TTLCache

from cytoquorum.analysis.agreement.analysis import Analysis, analyze
from cytoquorum.analysis.numbers.analysis import NumberAnalysis, analyze_numbers
from cytoquorum.analysis.wording import counted
from cytoquorum.annotate.classifiers.latest import models_as_observers
from cytoquorum.annotate.counting.count import Count, Reason, count_votes
from cytoquorum.annotate.counting.loading import CANNOT_JUDGE
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.results import truths

# A reader goes from page to page, and loading the votes is the slow part. The worker calls `free_memory` between jobs.
last_results: TTLCache = TTLCache(maxsize=1, ttl=60)
last_rows: TTLCache = TTLCache(maxsize=1, ttl=60)


def free_memory() -> None:
    last_results.expire()
    last_rows.expire()


def not_counted(*counts: Count) -> str:
    """A line on the votes that don't count and why, if there are any."""
    numbers = np.bincount(np.concatenate([count.reasons for count in counts]), minlength=max(Reason) + 1)
    reasons = ", ".join(f"{reason.wording} ({numbers[reason]:,})" for reason in Reason if reason and numbers[reason])
    total = numbers[1:].sum()
    return f"{counted(total, 'vote')} {'is' if total == 1 else 'are'} kept but not counted: {reasons}." if total else ""


def _given(count: Count) -> tuple[Any, dict[str, Any]]:
    """The table and the settings that choices and numbers have in common.

    Beside the votes that count, the table has those of whoever is left out or in another cohort, to compare with.
    """
    votes = count.votes
    judged = (votes.label != CANNOT_JUDGE) & ~votes.item_excluded[votes.item]
    given = judged & np.isin(count.reasons, [Reason.COUNTS, Reason.OBSERVER_LEFT_OUT, Reason.COHORT_NOT_COUNTED])
    present = np.bincount(votes.observer[given], minlength=len(votes.observers)) > 0
    places = np.flatnonzero(present)
    table_of = count.numbers_of if votes.question.is_number else count.choices_of
    groups = count.groups
    left_out = np.unique(votes.observer[given & (count.reasons == Reason.OBSERVER_LEFT_OUT)])
    return table_of(given, places), {
        "groups": groups if any(groups) else None,
        "group_word": votes.study.group_word if any(groups) else "group",
        "cohorts": {votes.observers[index].name: votes.observers[index].cohort for index in places},
        "counting_cohorts": count.cohorts,
        "left_out": {votes.observers[index].name: votes.observers[index].left_out_reason for index in left_out},
        "repeats": table_of(judged & (count.reasons == Reason.REPEAT) & present[votes.observer], places),
    }


def any_analysis_of(count: Count, *, models: bool = True, **settings: Any) -> Analysis | NumberAnalysis:
    """For a question of either kind."""
    question = count.votes.question
    if not question.is_number:
        return analysis_of(count, models=models, **settings)
    table, common = _given(count)
    own = {"unit": question.unit, "cutoffs": question.cutoffs, **count.decisions}
    return analyze_numbers(table, **common | own | settings)


def analysis_of(count: Count, *, models: bool = True, **settings: Any) -> Analysis:
    """The analysis of a choice, whose `table` holds exactly the votes that count, with the items of `count.table`.

    `settings` replace those that follow from the study. `models` adds the latest models as observers, who enter no
    human figure. Like the truth table, they are for the question that leads.
    """
    votes, study = count.votes, count.votes.study
    table, common = _given(count)
    leads, experts = votes.question.number == study.lead_question, Observer.Experience.EXPERT
    positive = next((label.name for label in votes.labels if label.positive), None)

    def with_everyone() -> Analysis:
        """Counted afresh, since the votes that took their places in the plan would no longer count."""
        return analysis_of(count_votes(votes, cohorts=count.cohorts, left_out=()), models=False, **settings)

    own = {
        "alpha": study.alpha,
        "positive": positive,
        "ordered": votes.question.ordered,
        "cutoff": (votes.question.cutoff or None) if positive is not None and common["groups"] else None,
        "planned": votes.planned,
        "final": count.final,
        "cannot_judge": count.cannot_judge,
        "experts": [one.name for one in votes.observers if one.experience == experts and one.name in common["cohorts"]],
        "with_everyone": with_everyone,
        "truth": truths.true_labels(study, table, votes.labels) if leads else None,
        "stops": count.stops,
        "known": count.known,
        "rule": count.rule,
        "aided": bool(votes.round.aid),
        **count.decisions,
    }
    return analyze(table, **common | own | (models_as_observers(count) if models and leads else {}) | settings)
