"""Imported votes decide how many votes a study plans for each image. This keeps that true as observers change."""

import contextlib
from collections import Counter
from collections.abc import Iterator

import numpy as np

from cytoquorum.analysis.wording import counted, listed
from cytoquorum.annotate.core.database import changing
from cytoquorum.annotate.counting.count import Count, Reason, count_study, count_votes
from cytoquorum.annotate.counting.loading import every_table
from cytoquorum.annotate.counting.observers import uncounted_observers
from cytoquorum.annotate.models.accounts import User
from cytoquorum.annotate.models.rounds import FIRST_ROUND
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.studies import design

# The votes that would count if the plan had room for all.
CANDIDATES = [Reason.COUNTS, Reason.BEYOND_THE_PLAN, Reason.AFTER_THE_ITEM_WAS_DECIDED]


def raise_plan(*, study: Study, by: User | None, planned_votes: int, round: int = FIRST_ROUND) -> None:
    """Unlike a coordinator's own change of plan, this leaves images final that were imported as final."""
    with changing(study):
        study.refresh_from_db(fields=["planned_votes"])
        if round != FIRST_ROUND:
            study.rounds.filter(number=round, planned_votes__lt=planned_votes).update(planned_votes=planned_votes)
        elif planned_votes > (before := study.planned_votes):
            design.change_settings(study=study, by=by, planned_votes=planned_votes)
            study.imports.filter(planned_votes__gte=before).update(planned_votes=planned_votes)


def lower_plan_after_merge(*, study: Study, by: User | None) -> int | None:
    """Take back what imports added to the plan for a name that turned out to be someone else's. Returns a new plan."""
    most: dict[int, int] = {}
    for votes in every_table(study):
        own = int(_votes_for_each_item(count_votes(votes, left_out=())).max(initial=1))
        most[votes.round.number] = max(own, most.get(votes.round.number, 1))
    needed = most.pop(FIRST_ROUND)
    with changing(study):
        study.refresh_from_db(fields=["planned_votes"])
        batches = list(study.imports.complete().order_by("-id"))
        imported = study.rounds.filter(pk__in=[pk for batch in batches for pk in batch.report.get("new_rounds", [])])
        for number, plan in most.items():
            imported.filter(number=number, planned_votes__gt=plan).update(planned_votes=plan)
        chosen = study.planned_votes  # by the coordinator, found by walking back through the imports that raised it
        for batch in batches:
            if batch.report["plan_after"] == chosen:
                chosen = 1 if batch.report.get("made_the_study") else batch.report["plan_before"]
        if (plan := max(needed, chosen)) >= study.planned_votes:
            return None
        design.change_settings(study=study, by=by, planned_votes=plan)
        for batch in batches:
            batch.planned_votes = min(batch.planned_votes, plan)
            batch.report |= {name: min(batch.report[name], plan) for name in ("plan_before", "plan_after")}
            batch.save(update_fields=["planned_votes", "report"])
    return plan


@contextlib.contextmanager
def counting_more_observers(study: Study, by: User | None, observer: int | None = None) -> Iterator[list[str]]:
    """Around a change that makes someone's votes count, which may leave no room in the plan for another's.

    The plan rises for imported votes, as when they were imported. For votes cast here it is the coordinator's to
    raise. The list that this yields is filled afterwards, with sentences that say which of the two happened.
    Name the `observer` if the change is to one alone: where they count already, the study need not be counted twice.
    """
    said: list[str] = []
    may_join = uncounted_observers(study) if observer is None else uncounted_observers(study).filter(pk=observer)
    before = list(map(count_votes, every_table(study))) if may_join.exists() else []
    yield said
    for count in before:
        said += [line for line in _make_room_again(study, by, count) if line not in said]


def _make_room_again(study: Study, by: User | None, before: Count) -> Iterator[str]:
    were_in_the_plan, held = before.votes.ids[before.reasons != Reason.BEYOND_THE_PLAN], before.votes.round
    is_first = held.number == FIRST_ROUND

    def pushed_out() -> tuple[Count, np.ndarray]:
        now = count_study(study, question=before.votes.question.number, round=held.number)
        return now, (now.reasons == Reason.BEYOND_THE_PLAN) & np.isin(now.votes.ids, were_in_the_plan)

    count, pushed = pushed_out()
    if (imported := pushed & count.votes.final).any():
        planned = int(_votes_for_each_item(count)[count.votes.item[imported]].max())
        raise_plan(study=study, by=by, planned_votes=planned, round=held.number)
        who = "The study" if is_first else f"The round “{held.name}”"
        yield f"{who} now plans {counted(planned, 'vote')} for each image, so that all count."
        count, pushed = pushed_out()
    if pushed.any():
        whose = Counter(count.votes.observers[index].name for index in count.votes.observer[pushed])
        where = "" if is_first else f" in the round “{held.name}”"
        yield (
            f"The plan of {counted(count.votes.planned, 'vote')} for each image{where} leaves no room for "
            + listed([f"{counted(votes, 'vote')} of {name}" for name, votes in whose.most_common()], 5)
            + f". To count them too, raise it to {_votes_for_each_item(count)[count.votes.item[pushed]].max()}."
        )


def _votes_for_each_item(count: Count) -> np.ndarray:
    return np.bincount(count.votes.item[np.isin(count.reasons, CANDIDATES)], minlength=len(count.votes.item_ids))
