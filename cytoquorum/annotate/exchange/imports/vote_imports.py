"""Storing votes that were cast elsewhere. They are written in chunks under an `Import`, and show all at once."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import polars as pl
from django.db import connection

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.progress import Progress, silent
from cytoquorum.analysis.votes.answers import Reading
from cytoquorum.analysis.votes.options import ReadOptions
from cytoquorum.analysis.wording import counted, quoted_list
from cytoquorum.annotate.core.database import changing, in_chunks, insert_rows, writing
from cytoquorum.annotate.core.log import Action, log
from cytoquorum.annotate.counting.count import Reason
from cytoquorum.annotate.exchange.imports import imported_rounds, plans, withdrawals
from cytoquorum.annotate.exchange.imports.imported_names import catch_up
from cytoquorum.annotate.exchange.imports.question_matching import with_questions
from cytoquorum.annotate.exchange.imports.vote_matching import PAIR, Match, cohorts_in, match_votes
from cytoquorum.annotate.models.accounts import User
from cytoquorum.annotate.models.items import Item
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.questions import Question
from cytoquorum.annotate.models.rounds import FIRST_ROUND
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.models.votes import Import, Kind, Turn, Vote
from cytoquorum.annotate.people import members
from cytoquorum.annotate.studies import design
from cytoquorum.annotate.studies.questions import COLUMNS, check_questions, question_drafts

CHUNK = 3000
DETAILS = ["round", "value", "kind", "seconds", "cast_at", *Vote.DETAILS]
AS_IN_THE_FILE = "As in the imported file."
REPORT_VERSION = 1


def import_votes(
    *,
    study: Study,
    by: User | None,
    votes: Reading,
    options: ReadOptions | None = None,
    add_labels: bool = False,
    as_exported: bool = False,
    beside: Mapping[str, str] | None = None,
    ignore_folders: bool = False,
    made_the_study: bool = False,
    progress: Progress = silent,
) -> list[str]:
    """Add those of the votes that the study lacks, and return what happened, in sentences.

    `options` are those that the votes were read with. A label that the study lacks changes what consensus means, so
    it is added only with `add_labels`, if the options declare it, or if the question has no labels yet. The same
    holds for a new question, which the study's own observers would then be asked.

    Imported votes are final, unless `as_exported` says that the study has the rules of the one they were exported
    from. Then those that were not final there go on waiting for the plan.

    `beside` and `ignore_folders` are as for `match_items`. `made_the_study` says that nobody chose the study's plan.
    """
    options = options or ReadOptions()
    for unfinished in study.imports.filter(state=Import.State.WRITING):
        withdrawals.abandon(batch=unfinished, by=by)
    study.refresh_from_db()
    progress("Comparing with the study", 0, 0)
    match = match_votes(study, votes, options, as_exported, beside=beside, ignore_folders=ignore_folders)
    check_design(study, match, add_labels or bool(options.labels))
    lines = votes.report.lines_in_full() + match.lines()
    if match.rows.is_empty():
        return [*lines, "There was nothing to add."]

    name = quoted_list((file.name for file in votes.report.files), 3)
    rows = match.rows if as_exported else match.rows.with_columns(final=True)
    # Being final belongs to an import, so an export with both kinds of vote makes two.
    sizes = dict(rows["final"].value_counts().sort("final", descending=True).iter_rows())
    with writing():
        batches = {
            final: Import.objects.create(
                study=study,
                name=name if final or len(sizes) == 1 else f"{name}, the votes that are not final",
                report={"version": REPORT_VERSION, "votes": size},
            )
            for final, size in sizes.items()
        }
    first = next(iter(batches.values()))
    try:
        questions, labels = _change_design(first, by, match)
        ids = _create_names(first, match, cohorts_in(votes), progress)
        rows = _with_ids(rows, ids, questions, labels)
        for (number,), own in rows.filter(pl.col("round") != FIRST_ROUND).group_by("round"):
            imported_rounds.join_round(first, number, set(own["item_id"]), set(own["observer_id"]))
        batch_id = pl.col("final").replace_strict(
            {final: one.pk for final, one in batches.items()}, return_dtype=pl.Int64
        )
        _insert(first, rows.with_columns(imported_id=batch_id), progress)
        report: dict[str, Any] = {
            "lines": lines,
            "made_the_study": made_the_study,
            "relies_on_earlier": bool(match.already_there or match.conflicts),
            # What the file's names meant, so that a later version of the file finds them after a renaming.
            "observers": _meanings(match.names["observer"], options.map_observer, ids["observer"]),
            **_design_meanings(study, match, options, questions, labels),
        }
        with changing(study):
            _check_not_overtaken(first)
            report |= _make_room(first, by, match)
            for final, batch in batches.items():
                batch.state, batch.planned_votes = Import.State.COMPLETE, study.planned_votes if final else 0
                batch.report |= report
                batch.save()
            log(study, by, Action.IMPORTED_VOTES, count=rows.height, file=name)
    except BaseException:  # a cancelled job and Ctrl-C too
        for batch in batches.values():
            withdrawals.abandon(batch=batch, by=by)
        raise
    catch_up(study, set(first.report["observers"].values()), progress)
    if report["plan_after"] != report["plan_before"]:
        lines.append(f"The study now plans {counted(study.planned_votes, 'vote')} for each image, so that all count.")
    return [*lines, f"Added {counted(rows.height, 'vote')}."]


def check_design(study: Study, match: Match, may_add: bool) -> None:
    """Refuse questions and labels that the study can't have or, without `may_add`, has not been told to take."""
    drafts = question_drafts(study)
    has_a_design = any(draft.labels or draft.kind == Question.Kind.NUMBER for draft in drafts)
    for asked in match.questions if not may_add else ():
        if has_a_design and (asked.before is None or asked.before.text != asked.after.text):
            own = [draft.name or draft.text for draft in drafts]
            raise InputError(
                f"The votes answer “{asked.after.text}”, but the study asks {quoted_list(own)}. "
                + (f"Say which is which with --map-question “{asked.name}={own[0]}”, or add" if asked.name else "Take")
                + " it with --add-labels."
            )
        if asked.before and (known := [label.name for label in asked.before.labels]) and (new := asked.new_labels):
            raise InputError(
                f"The votes use {quoted_list(new)}, but the study's labels are {quoted_list(known)}. "
                f"Say which is which with --map-label “{new[0]}={known[0]}”, or add them with --add-labels."
            )
    check_questions(with_questions(drafts, match.questions))


def _check_not_overtaken(batch: Import) -> None:
    """Call inside a transaction. Two imports at once could each add the same vote, so the later one stops the other."""
    if not Import.objects.filter(pk=batch.pk, state=Import.State.WRITING).exists():
        raise InputError("Another import into this study began meanwhile. Import these votes again once it is done.")


def _change_design(
    batch: Import, by: User | None, match: Match
) -> tuple[dict[int, Question], dict[tuple[int, str], int]]:
    """Add the questions, labels and rounds that are new. Returns questions by place, and ids by place and label."""
    study = batch.study
    with changing(study):
        _check_not_overtaken(batch)
        before = question_drafts(study)
        matched = [(asked.place, asked.before) for asked in match.questions]
        if any(draft != (before[place] if place < len(before) else None) for place, draft in matched):
            raise InputError("The study's questions were changed meanwhile. Import these votes again.")
        if (wanted := with_questions(before, match.questions)) != before:
            design.set_questions(study=study, by=by, questions=wanted)
        questions = dict(enumerate(study.questions.all()))
        labels = {(place, one.name): one.pk for place, own in questions.items() for one in own.labels.all()}
        batch.report["new_questions"] = [questions[one.place].pk for one in match.questions if one.before is None]
        batch.report["new_labels"] = [labels[one.place, name] for one in match.questions for name in one.new_labels]
        for asked in match.questions:
            if asked.before and asked.replaced_labels:
                batch.report["labels_before"] = [asdict(draft) for draft in asked.before.labels]
            if asked.before and replace(asked.before, labels=()) != replace(asked.after, labels=()):
                batch.report["question_before"] = {name: getattr(asked.before, name) for name in COLUMNS}
        imported_rounds.add_rounds(batch, match.rounds)
        batch.save(update_fields=["report"])
    return questions, labels


def _create_names(
    batch: Import, match: Match, cohorts: dict[str, str], progress: Progress
) -> dict[str, dict[str, int]]:
    """Add the observers and items that are new, and return the ids of all, by name."""
    study = batch.study
    regular = match.rows.filter(pl.col("kind") == int(Kind.REGULAR))

    def ruled_out(what: str, reason: Reason) -> dict[str, str]:
        return dict.fromkeys(regular.filter(pl.col("reason") == reason.code)[what].unique(), AS_IN_THE_FILE)

    left_out, excluded = ruled_out("observer", Reason.OBSERVER_LEFT_OUT), ruled_out("item", Reason.ITEM_EXCLUDED)
    spelling = {cohort: members.known_cohort(study, cohort) for cohort in {"", *cohorts.values()}}
    for names in in_chunks(match.new["observer"], 500):
        with changing(study):
            _check_not_overtaken(batch)
            seats = Observer.objects.bulk_create(
                Observer(
                    study=study,
                    name=name,
                    cohort=spelling[cohorts.get(name, "")],
                    left_out_reason=left_out.get(name, ""),
                )
                for name in names
            )
            batch.report.setdefault("new_observers", []).extend(seat.pk for seat in seats)
            batch.save(update_fields=["report"])
    for number, names in enumerate(in_chunks(match.new["item"], CHUNK)):
        progress("Adding the images", number * CHUNK, len(match.new["item"]))
        with changing(study):
            _check_not_overtaken(batch)
            rows = [(study.pk, name, excluded.get(name, "")) for name in names]
            insert_rows(Item, ["study_id", "name", "excluded_reason"], rows)
    tables: dict[str, Any] = {"item": study.items, "observer": study.observers}
    return {what: dict(table.values_list("name", "id")) for what, table in tables.items()}


def _with_ids(
    rows: pl.DataFrame,
    ids: dict[str, dict[str, int]],
    questions: dict[int, Question],
    labels: dict[tuple[int, str], int],
) -> pl.DataFrame:
    schema = {"question": pl.Int32, "label": pl.String, "label_id": pl.Int64}
    label_ids = pl.DataFrame([(*key, pk) for key, pk in labels.items()], schema=schema, orient="row")
    return rows.join(label_ids, on=["question", "label"], how="left", maintain_order="left").with_columns(
        pl.col("question").replace_strict({place: one.number for place, one in questions.items()}),
        **{f"{what}_id": pl.col(what).replace_strict(own, return_dtype=pl.Int64) for what, own in ids.items()},
    )


def _insert(batch: Import, rows: pl.DataFrame, progress: Progress) -> None:
    keys = "imported_id", "item_id", "observer_id", "label_id", "question"
    stored = rows.select(*DETAILS, *keys, study_id=batch.study_id)
    for number, chunk in enumerate(in_chunks(stored.iter_rows(), CHUNK)):
        progress("Storing the votes", number * CHUNK, stored.height)
        with writing():
            _check_not_overtaken(batch)
            insert_rows(Vote, stored.columns, chunk)
    is_corrected = (pl.col("reason") == Reason.CORRECTED.code) & (pl.col("kind") != int(Kind.SET_ASIDE))
    if rows.select(is_corrected.any()).item():
        written = Vote.objects.filter(imported__in=rows["imported_id"].unique().to_list()).order_by("id")
        rows = rows.with_columns(id=pl.Series(list(written.values_list("id", flat=True))))
        # An answer that was taken back belongs with the regular ones that come before and after it.
        showing = pl.col("kind").replace(int(Kind.NOT_ASKED), int(Kind.REGULAR))
        successor = pl.col("id").shift(-1).over(*PAIR, showing, "imported_id")
        links = rows.with_columns(successor=successor).filter(is_corrected)
        for chunk in in_chunks(links.select("id", "successor").drop_nulls().iter_rows(), CHUNK):
            with writing(), connection.cursor() as cursor:
                cursor.executemany(f"UPDATE {Vote._meta.db_table} SET corrects_id = %s WHERE id = %s", chunk)


def _meanings(names: dict[str, str], mapped: Mapping[str, str], ids: dict[str, int]) -> dict[str, int]:
    meanings = {name: ids[own] for name, own in names.items()}
    return meanings | {old: meanings[new] for old, new in mapped.items() if new in meanings}


def _design_meanings(
    study: Study, match: Match, options: ReadOptions, questions: dict[int, Question], labels: dict[tuple[int, str], int]
) -> dict[str, dict[str, int]]:
    asked = {one.name: questions[one.place].pk for one in match.questions}
    rounds = dict(study.rounds.values_list("number", "id"))
    meant: dict[str, dict[str, int]] = {
        "questions": asked | {old: asked[new] for old, new in options.map_question.items() if new in asked},
        "rounds": {name: rounds[held.number] for name, held in match.rounds.items() if name},
        "labels": {},
    }
    for one in match.questions:
        ids = {name: labels[one.place, name] for name in one.labels.values()}
        mapped = {old.removeprefix(f"{one.name}="): new for old, new in options.map_label.items()}
        prefix = f"{asked[one.name]}=" if len(asked) > 1 else ""  # two questions may have labels of the same name
        meant["labels"] |= {prefix + name: pk for name, pk in _meanings(one.labels, mapped, ids).items()}
    return meant


def _make_room(batch: Import, by: User | None, match: Match) -> dict[str, Any]:
    """Change the study's settings so that the votes count as their file says. Returns what an undo needs."""
    study = batch.study
    study.refresh_from_db()
    before = study.planned_votes
    for number, planned in match.plans.items():
        plans.raise_plan(study=study, by=by, planned_votes=planned, round=number)
    for joined in batch.report.get("joined", []):
        joined["plan_after"] = study.rounds.get(pk=joined["round"]).planned_votes
    if cohorts := [cohort for cohort in match.uncounted_cohorts if cohort not in study.uncounted_cohorts]:
        design.change_settings(study=study, by=by, uncounted_cohorts=[*study.uncounted_cohorts, *cohorts])
    under_way = Turn.objects.filter(observer__study=study, answered=True).exists()
    plan = {"plan_before": before, "plan_after": study.planned_votes, "under_way": under_way}
    return plan | {"uncounted_cohorts": cohorts}
