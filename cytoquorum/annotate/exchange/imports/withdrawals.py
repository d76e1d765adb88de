"""Undoing an import: its votes stop showing at once, and then all that it added is cleared away."""

from dataclasses import replace
from typing import Any

from django.db import connection

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.progress import Progress, silent
from cytoquorum.annotate.core.database import changing, in_chunks, writing
from cytoquorum.annotate.core.log import Action, log
from cytoquorum.annotate.exchange.imports.imported_names import catch_up
from cytoquorum.annotate.exchange.imports.imported_rounds import leave_rounds
from cytoquorum.annotate.models.accounts import User
from cytoquorum.annotate.models.questions import Label
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.models.votes import Import, Vote
from cytoquorum.annotate.studies import design
from cytoquorum.annotate.studies.labels import LabelDraft
from cytoquorum.annotate.studies.questions import QuestionDraft, lead_of, question_drafts, unused_labels

CHUNK = 900


def withdraw(*, batch: Import, by: User | None) -> None:
    """Hide the import's votes and take back its change of plan. Call `clear_away` next."""
    study = batch.study
    with changing(study):
        batch.refresh_from_db()
        if batch.state != Import.State.COMPLETE:
            return
        later = list(study.imports.complete().filter(pk__gt=batch.pk).order_by("-id"))
        own = set(batch.report["observers"].values())
        for other in later:
            if other.report["relies_on_earlier"] and own & set(other.report["observers"].values()):
                raise InputError(
                    f"The later import of {other.name} overlaps this one, and left out what this one had added. "
                    "Undo that one first."
                )
        batch.state = Import.State.WITHDRAWN
        batch.save(update_fields=["state"])
        log(study, by, Action.UNDID_IMPORT, file=batch.name)
        study.refresh_from_db()
        if not later and study.planned_votes == batch.report["plan_after"]:
            design.change_settings(study=study, by=by, planned_votes=batch.report["plan_before"])
            study.imports.filter(planned_votes__gt=study.planned_votes).update(planned_votes=study.planned_votes)
        if not later:
            cohorts = [one for one in study.uncounted_cohorts if one not in batch.report["uncounted_cohorts"]]
            design.change_settings(study=study, by=by, uncounted_cohorts=cohorts)


def abandon(*, batch: Import, by: User | None) -> None:
    """Remove an import that did not finish."""
    with writing():
        ours = Import.objects.filter(pk=batch.pk, state=Import.State.WRITING).update(state=Import.State.WITHDRAWN)
    if ours:
        clear_away(batch=batch, by=by)


def clear_away(*, batch: Import, by: User | None = None, progress: Progress = silent) -> None:
    """Delete a withdrawn import's votes, and all that was there only for imported votes.

    Left in place they would still bear on results: an unused label lowers the consensus limit. Safe to repeat.
    """
    batch.refresh_from_db()
    if batch.state != Import.State.WITHDRAWN:
        return
    study = batch.study
    ids = list(batch.votes.order_by("-id").values_list("id", flat=True))  # corrections go before what they correct
    for number, chunk in enumerate(in_chunks(ids, 3 * CHUNK)):
        progress("Removing the votes", number * 3 * CHUNK, len(ids))
        # The ORM would load every vote first.
        with writing(), connection.cursor() as cursor:
            statement = f"DELETE FROM {Vote._meta.db_table} WHERE imported_id = %s AND id BETWEEN %s AND %s"
            cursor.execute(statement, [batch.pk, chunk[-1], chunk[0]])
    _remove_unused(study, by, progress)
    catch_up(study, set(batch.report.get("observers", {}).values()), progress)


def _remove_unused(study: Study, by: User | None, progress: Progress) -> None:
    if study.imports.filter(state=Import.State.WRITING).exists():
        return  # it is about to use some of them
    leave_rounds(study)
    reports = list(study.imports.values_list("report", flat=True))
    bare = {"file": "", "votes": None, "cases": None}
    items = list(study.items.filter(**bare).values_list("id", flat=True))
    for number, chunk in enumerate(in_chunks(items, CHUNK)):
        progress("Removing names that have no picture and no vote", number * CHUNK, len(items))
        with changing(study):
            study.items.filter(pk__in=chunk, **bare).delete()
    for chunk in in_chunks([pk for report in reports for pk in report.get("new_observers", [])], 200):
        with changing(study):
            study.observers.filter(pk__in=chunk, user=None, votes=None, links=None).delete()
    with changing(study):
        study.refresh_from_db()
        drafts = question_drafts(study)
        if (kept := _with_what_was_replaced(study, _without_unused(study, drafts, reports))) != drafts:
            design.set_questions(study=study, by=by, questions=kept)


def _without_unused(study: Study, drafts: list[QuestionDraft], reports: list[dict[str, Any]]) -> list[QuestionDraft]:
    """Without the questions and labels that imports added, where nothing rests on them."""
    standing = study.imports.complete().values_list("report", flat=True)

    def added(what: str) -> set[int]:
        declared = {pk for report in standing for pk in report.get(what, {}).values()}  # even if never chosen
        return {pk for report in reports for pk in report.get(f"new_{what}", [])} - declared

    labels = {label.pk for label in unused_labels(study, Label.objects.filter(pk__in=added("labels")))}
    drafts = [replace(one, labels=[label for label in one.labels if label.id not in labels]) for one in drafts]
    questions = study.questions.filter(pk__in=added("questions"))
    unanswered = {one.pk for one in questions if not study.votes.filter(question=one.number).exists()}
    kept = [place for place, one in enumerate(drafts) if one.id not in unanswered or one.labels or one.leads]
    return [
        replace(one, condition=one.condition and replace(one.condition, question=kept.index(one.condition.question)))
        for one in map(drafts.__getitem__, kept)
    ]


def _with_what_was_replaced(study: Study, drafts: list[QuestionDraft]) -> list[QuestionDraft]:
    """Once no vote is left, the question and labels that an import replaced come back, unless they have been edited."""
    if study.votes.exists():
        return drafts
    lead = drafts[lead_of(drafts)]
    for batch in study.imports.filter(report__has_any_keys=["labels_before", "question_before"]).order_by("-id"):
        labels, columns = batch.report.pop("labels_before", None), batch.report.pop("question_before", {})
        batch.save(update_fields=["report"])
        before = lead.labels if labels is None else [LabelDraft(**draft) for draft in labels]
        if {(one.id, one.name) for one in lead.labels} <= {(one.id, one.name) for one in before}:
            ids = {one.id for one in lead.labels}
            lead = replace(lead, labels=[one if one.id in ids else replace(one, id=None) for one in before])
            lead = replace(lead, **columns) if len(drafts) == 1 else lead
    return [lead if one.leads else one for one in drafts]
