"""Which of a study's questions and labels a table's stand for, and which the study lacks. Nothing is written here."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from cytoquorum.analysis.choices import ChoiceNeeded
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.names import label_key
from cytoquorum.analysis.votes.answers import Reading, Votes
from cytoquorum.analysis.votes.kinds import as_numbers
from cytoquorum.analysis.votes.options import ReadOptions
from cytoquorum.analysis.votes.reading import read_answers
from cytoquorum.analysis.wording import quoted_list
from cytoquorum.annotate.models.questions import Question
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.studies import limits
from cytoquorum.annotate.studies.labels import LabelDraft
from cytoquorum.annotate.studies.questions import QuestionDraft, question_drafts, unused_labels

CHOICE, NUMBER = Question.Kind.CHOICE.value, Question.Kind.NUMBER.value
ANY_LABEL, ANY_NUMBER = "Which label fits the object in the centre?", "Which number fits this image?"


@dataclass(frozen=True)
class Asked:
    """One of the table's questions."""

    name: str  # in the file, or ""
    place: int  # among the study's questions
    before: QuestionDraft | None  # None if the study lacks it
    after: QuestionDraft
    labels: dict[str, str]  # the study's name for each of the file's

    @property
    def new_labels(self) -> list[str]:
        return [label.name for label in self.after.labels if label.id is None]

    @property
    def replaced_labels(self) -> list[str]:
        """The study's own, which make way."""
        return [label.name for label in (self.before.labels if self.before else ()) if label not in self.after.labels]


def read_for(study: Study | None, source: Any, options: ReadOptions) -> Reading:
    """Read the votes. Where the user has not said whether answers are labels or numbers, the study may know."""
    drafts = question_drafts(study) if study else []

    def known_kind(name: str, alone: bool) -> str | None:
        place = _by_name(study, drafts, name, options) if study else None
        place = 0 if place is None and alone and len(drafts) == 1 and not (name and drafts[0].name) else place
        if study is None or place is None or options.kinds.keys() & {"", name}:
            return None
        codes = as_numbers(pl.Series([label.name for label in drafts[place].labels], dtype=pl.String)).count()
        return drafts[place].kind if codes or not _is_draft(study, drafts) or drafts[place].kind == NUMBER else None

    while True:
        try:
            reading = _read(source, options)
        except ChoiceNeeded as needed:
            name = next(iter(needed.choices), "").rpartition("=")[0] or options.question
            if needed.option != "kind" or not (kind := known_kind(name, alone=True)):
                raise
            wrong = {name: kind}
        else:
            kinds = {name: known_kind(name, alone=len(reading.kinds) == 1) for name in reading.kinds}
            if not (wrong := {name: kind for name, kind in kinds.items() if kind and kind != reading.kinds[name]}):
                return reading
        stated = (kind if options.question else f"{name}={kind}" for name, kind in wrong.items())
        options = replace(options, kind=[*options.kind, *stated])


def _read(source: Any, options: ReadOptions) -> Reading:
    """For a table that names no question, `options.question` says which one it answers."""
    try:
        return read_answers(source, options)
    except InputError as error:
        if isinstance(error, ChoiceNeeded) or not options.question:
            raise
        if (reading := read_answers(source, replace(options, question=""))).questions != [""]:
            raise
    parts = [replace(part, question=options.question) for part in reading.parts]
    return replace(reading, parts=parts, rows=reading.rows.with_columns(question=pl.lit(options.question)))


def match_questions(study: Study | None, reading: Reading, rows: pl.DataFrame, options: ReadOptions) -> list[Asked]:
    """`rows` are the reading's, with the columns question and value."""
    drafts = question_drafts(study) if study else [QuestionDraft(ANY_LABEL)]
    shares = {
        name: own for (name,), own in rows["question", "label", "value"].partition_by("question", as_dict=True).items()
    }
    names = list(dict.fromkeys([*reading.questions, *shares]))
    # Another tool has a word of its own for a lone question, which tells it from no other.
    named = len(names) > 1 or bool(options.question or options.map_question or reading.previews)
    wanted = {name: _as_in_the_file(name, shares[name], reading) for name in names}
    is_draft = study is None or _is_draft(study, drafts)
    places = _places(study, drafts, wanted, options, named)
    if makes_way := is_draft and not places:
        places = {names[0]: 0}
    asked, free = [], len(drafts)
    for name, own in wanted.items():
        if name not in places:
            asked.append(Asked(name, free, None, own, {label.name: label.name for label in own.labels}))
            free += 1
            continue
        before = after = drafts[places[name]]
        own = own if own.labels or own.kind == NUMBER else replace(own, kind=before.kind)  # nobody could judge any
        if is_draft and (before.kind != own.kind or (makes_way and named and name)):
            after = replace(own, id=before.id, leads=True, labels=before.labels if own.labels else ())
        elif before.kind != own.kind:
            what = "a number" if before.kind == NUMBER else "a label"
            raise InputError(f"“{before.text}” asks for {what}, and the file's answers to it are not of that kind.")
        after = replace(after, name=before.name or (own.name if named else ""))
        _check_range(after, shares[name]["value"])
        found = [label.name for label in own.labels]
        meant = {key.removeprefix(f"{before.id}="): pk for key, pk in meanings(study, "labels").items()}
        current = {label.id: label.name for label in after.labels}
        known = known_names(current, meant, found, set(options.map_label.values()), label_key)
        new = [LabelDraft(label) for label in found if label not in known]
        gone = _replaceable_labels(study) - set(known.values()) if study and new and before.leads else set()
        after = replace(after, labels=[*(label for label in after.labels if label.name not in gone), *new])
        asked.append(Asked(name, places[name], before, after, {label: known.get(label, label) for label in found}))
    return asked


def with_questions(drafts: Sequence[QuestionDraft], asked: Sequence[Asked]) -> list[QuestionDraft]:
    """The study's questions as they will be after the import."""
    changed = dict(enumerate(drafts)) | {one.place: one.after for one in asked}
    return [changed[place] for place in sorted(changed)]


def _as_in_the_file(name: str, rows: pl.DataFrame, reading: Reading) -> QuestionDraft:
    short, text = name[: limits.QUESTION_NAME["max_length"]], name[: limits.QUESTION["max_length"]]
    if short != name:  # a form's questions often differ only in their last words
        short = f"{name[:29]}…{name[-30:]}"
    if rows["value"].count():
        unit = "%" if rows["label"].str.ends_with("%").any() else ""
        return QuestionDraft(text or ANY_NUMBER, name=short, kind=NUMBER, unit=unit)
    declared = next((part.table.labels for part in reading.of(name) if isinstance(part, Votes)), [])
    labels = dict.fromkeys([*declared, *filter(None, rows["label"].unique(maintain_order=True))])
    return QuestionDraft(text or ANY_LABEL, list(map(LabelDraft, labels)), name=short)


def _places(
    study: Study | None,
    drafts: list[QuestionDraft],
    wanted: dict[str, QuestionDraft],
    options: ReadOptions,
    named: bool,
) -> dict[str, int]:
    """The place of each of the file's questions that the study has."""
    if study is None:
        return {}
    places = {name: place for name in wanted if (place := _by_name(study, drafts, name, options)) is not None}
    for place, times in Counter(places.values()).items():
        if times > 1:
            both = quoted_list(name for name in places if places[name] == place)
            raise InputError(f"{both} would be the same question of the study. Say which is which with --map-question.")
    first = next(iter(wanted))
    if places:
        return places
    if len(drafts) == 1 and not (named and first and drafts[0].name):
        fitting = [name for name, own in wanted.items() if len(wanted) == 1 or _fits(own, drafts[0])]
        return {fitting[0]: 0} if len(fitting) == 1 else {}
    if named and first:
        return {}
    fitting_places = [place for place, draft in enumerate(drafts) if _fits(wanted[first], draft)]
    if len(fitting_places) != 1:
        choices = [draft.name for draft in drafts]
        if first:
            raise InputError(f"Say which question “{first}” is, with --map-question. There are {quoted_list(choices)}.")
        raise ChoiceNeeded("Which of the study's questions do these votes answer?", "question", choices)
    return {first: fitting_places[0]}


def _by_name(study: Study, drafts: list[QuestionDraft], name: str, options: ReadOptions) -> int | None:
    """By its short name or its text or, unless the user has just chosen the name, by an earlier import's meaning."""
    if not name:
        return None
    meant = None if name in options.map_question.values() else meanings(study, "questions").get(name)
    same = [place for place, draft in enumerate(drafts) if draft.id == meant]
    same += [place for place, draft in enumerate(drafts) if label_key(name) == label_key(draft.name)]
    same += [place for place, draft in enumerate(drafts) if label_key(name) == label_key(draft.text)]
    return next(iter(same), None)


def _fits(own: QuestionDraft, draft: QuestionDraft) -> bool:
    keys = {label_key(label.name) for label in draft.labels}
    return own.kind == draft.kind and all(label_key(label.name) in keys for label in own.labels)


def _check_range(draft: QuestionDraft, values: pl.Series) -> None:
    for limit, outside, side in (draft.minimum, values.lt, "lowest"), (draft.maximum, values.gt, "highest"):
        if limit is not None and len(wrong := values.filter(outside(limit))):
            raise InputError(
                f"The file answers “{draft.text}” with {wrong[0]:g}, and its {side} answer is {limit:g}. "
                "Correct the file or widen the range. If that stands for no answer, say so with --missing."
            )


def has_votes(study: Study, **only: int) -> bool:
    return study.votes.standing().filter(**only).exists()


def _is_draft(study: Study, drafts: list[QuestionDraft]) -> bool:
    """Whether its only question is one that nothing rests on, such as a template's."""
    return len(drafts) == 1 and not has_votes(study) and len(_replaceable_labels(study)) == len(drafts[0].labels)


def _replaceable_labels(study: Study) -> set[str]:
    """Before the first vote they are a draft. One that imported observers never had would lower the consensus limit."""
    return set() if has_votes(study) else {label.name for label in unused_labels(study, study.labels)}


def meanings(study: Study | None, what: str) -> dict[str, int]:
    """The id that each name of an observer, label, question or round had in earlier imports."""
    batches = study.imports.complete().order_by("id") if study else ()
    return {name: pk for batch in batches for name, pk in batch.report.get(what, {}).items()}


def known_names(
    current: Mapping[Any, str], meant: Mapping[str, int], found: list[str], chosen: set[str], key: Callable[[str], str]
) -> dict[str, str]:
    """Match by name or, unless the user has just `chosen` the name, by the id that it `meant` in an earlier import."""
    exact, alike = set(current.values()), {key(name): name for name in current.values()}
    spellings = Counter(map(key, found))  # the reader keeps "anna" from "Anna" only if they are two people
    known = {}
    for name in found:
        if name not in chosen and name in meant and meant[name] in current:
            known[name] = current[meant[name]]
        elif name in exact:
            known[name] = name
        elif key(name) in alike and spellings[key(name)] == 1:
            known[name] = alike[key(name)]
    return known
