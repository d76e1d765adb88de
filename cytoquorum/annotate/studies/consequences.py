"""What a change of the questions would do to earlier work."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cytoquorum.analysis.agreement.consensus import consensus_limit
from cytoquorum.analysis.wording import counted
from cytoquorum.annotate.models.questions import Question
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.studies import limits
from cytoquorum.annotate.studies.labels import LabelDraft
from cytoquorum.annotate.studies.questions import (
    QuestionDraft,
    asked_after,
    check_questions,
    check_votes_are_kept,
    lead_of,
    question_drafts,
)


@dataclass(frozen=True)
class Consequence:
    """Something that the coordinator must agree to."""

    subject: str  # the same while votes keep arriving, unlike the text
    text: str


def consequences(study: Study, drafts: Sequence[QuestionDraft]) -> list[Consequence]:
    """Of storing these questions. A change that can't be made at all is refused."""
    check_questions(drafts)
    check_votes_are_kept(study, drafts)
    stored, rows = question_drafts(study), study.questions.in_bulk()
    wanted, found = {draft.id: draft for draft in drafts}, list[Consequence]()
    for was in stored:
        question, now = rows[was.id], wanted.get(was.id)
        own = list(_of_labels(study, question, now.labels if now else ()))
        if now and (answers := study.votes.filter(question=question.number).count()):
            own += _of_answered(study, was, now, counted(answers, "answer"))
            if asked_after(was, stored) != asked_after(now, drafts):
                text = "Its answers so far were given under another condition, and the results would pool both."
                own.append(Consequence(f"condition {was.id}", text))
        found += [Consequence(one.subject, f"{was.name}: {one.text}") for one in own] if len(stored) > 1 else own
    if study.votes.exists():
        for text in (draft.text for draft in drafts if draft.id not in rows):
            found.append(Consequence(f"add {text}", f"Nobody is asked “{text}” about an image that they have done."))
    lead = drafts[lead_of(drafts)]
    if lead.id != stored[lead_of(stored)].id and (study.votes.exists() or study.known_items.exists()):
        text = f"“{lead.text}” would lead: the plan and the models would follow it, and today's models are deleted."
        if known := study.known_items.count():
            text += f" The practice and hidden tests lose their {counted(known, 'known answer')}."
        found.append(Consequence(f"lead {lead.text}", text))
    return found


def _of_labels(study: Study, question: Question, drafts: Sequence[LabelDraft]) -> Iterator[Consequence]:
    wanted = {draft.id: draft for draft in drafts}
    for label in question.labels.all():
        if label.pk not in wanted:
            lost = {"example": label.examples.count(), "known answer": study.known_items.filter(label=label).count()}
            if parts := " and ".join(counted(number, noun) for noun, number in lost.items() if number):
                yield Consequence(f"remove {label.pk}", f"Removing “{label.name}” also removes its {parts}.")
        elif (name := wanted[label.pk].name) != label.name and (votes := label.votes.count()):
            yield Consequence(
                f"rename {label.pk} {name}",
                f"“{label.name}” has {counted(votes, 'vote')}, which would count for “{name}”. That is only right if "
                "both names mean the same.",
            )


def _of_answered(study: Study, was: QuestionDraft, now: QuestionDraft, answers: str) -> Iterator[Consequence]:
    if now.text != was.text:
        yield Consequence(
            f"wording {was.id} {now.text}",
            f"“{was.text}” has {answers}, which would count for “{now.text}” That is only right if both ask the same.",
        )
    if now.unit != was.unit:
        yield Consequence(
            f"unit {was.id} {now.unit}",
            f"{answers} in “{was.unit}” would be read as “{now.unit}”, and not converted. That is only right if both "
            "are the same unit.",
        )
    if (now.minimum, now.maximum) != (was.minimum, was.maximum):
        yield Consequence(
            f"range {was.id} {now.minimum} {now.maximum}",
            f"{answers} had another range, and would not be converted. That is only right if the scale is the same.",
        )
    before, after = (max(len(one.labels), limits.FEWEST_LABELS) for one in (was, now))
    if before != after:  # guessing among more labels is harder
        old, new = (consensus_limit(study.planned_votes, count, study.alpha) or "none" for count in (before, after))
        yield Consequence(
            f"number {was.id} {after}",
            f"The votes so far were cast among {before} labels, and would be judged as if there had been {after}. The "
            f"consensus limit for {study.planned_votes} votes is {old} now, and would be {new}. That is only right if "
            "observers really had that choice; otherwise start a new study.",
        )
