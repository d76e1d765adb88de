"""What a table of votes would change in a study. Nothing is written here, so this is also the preview."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from django.db.models import BooleanField

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.names import natural_key
from cytoquorum.analysis.votes import columns
from cytoquorum.analysis.votes.answers import Reading
from cytoquorum.analysis.votes.options import ReadOptions
from cytoquorum.analysis.votes.spellings import Coded
from cytoquorum.analysis.wording import counted, quoted_list
from cytoquorum.annotate.counting.count import Reason, count_votes
from cytoquorum.annotate.counting.loading import CANNOT_JUDGE, load_votes
from cytoquorum.annotate.counting.observers import counted_cohorts, left_out_observers, uncounted_observers
from cytoquorum.annotate.exchange.imports.imported_rounds import Held, match_rounds
from cytoquorum.annotate.exchange.imports.question_matching import (
    Asked,
    has_votes,
    known_names,
    match_questions,
    meanings,
)
from cytoquorum.annotate.items.matching import ItemMatch, match_items
from cytoquorum.annotate.models.rounds import FIRST_ROUND
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.models.votes import Kind, Vote
from cytoquorum.annotate.people import members

# In a row, a question is its place in the study and a round its number. A number's label is its value, as text.
IMAGE = ("question", "round", "item")
PAIR = (*IMAGE, "observer")
NAMES = (*PAIR, "label")
LONGEST = {"item": 255, "observer": 200, "cohort": 60}
KINDS = {columns.key(kind.name): int(kind) for kind in Kind}


@dataclass(frozen=True)
class Match:
    rows: pl.DataFrame  # those to add, under the study's names, with all of `Vote`'s details
    names: dict[str, dict[str, str]]  # for items and observers: the study's name for each of the file's
    new: dict[str, list[str]]  # the names that the study lacks
    questions: list[Asked]
    rounds: dict[str, Held]  # by the name in the file
    items: ItemMatch
    with_image: int  # how many of the file's images the study can show
    already_there: int
    conflicts: int  # votes by someone who has another vote on that item in the study
    plans: dict[int, int]  # by round: the fewest votes for each image with which every new vote counts

    @property
    def planned_votes(self) -> int:
        return self.plans.get(FIRST_ROUND, 1)

    @property
    def replaced_labels(self) -> list[str]:
        return [label for asked in self.questions for label in asked.replaced_labels]

    @cached_property
    def uncounted_cohorts(self) -> list[str]:
        ruled_out = self.rows.filter(reason=Reason.COHORT_NOT_COUNTED.code, kind=int(Kind.REGULAR))
        return ruled_out["cohort"].unique().sort().to_list()

    def lines(self, *, labels_are_chosen: bool = True) -> list[str]:
        sizes = {"image": len(self.new["item"]), "observer": len(self.new["observer"])}
        sizes["label"] = sum(len(asked.new_labels) for asked in self.questions)
        sizes["question"] = sum(asked.before is None for asked in self.questions)
        sizes["round"] = sum(held.is_new for held in self.rounds.values())
        new = ", ".join(counted(size, what) for what, size in sizes.items() if size)
        first = next((name for name, held in self.rounds.items() if held.number == FIRST_ROUND), "")
        name, own = max(self.items.known.items(), key=lambda pair: pair[0] != pair[1], default=("", ""))
        sentences = [
            (name != own, f"Some images have another name in the study. For example, “{name}” is “{own}”."),
            (new, f"New to the study: {new}."),
            *(
                (
                    asked.before and asked.before.text != asked.after.text,
                    f"“{asked.after.text}” replaces “{asked.before and asked.before.text}”, which nobody has answered.",
                )
                for asked in self.questions
            ),
            (len(self.rounds) > 1 and first, f"“{first}” is the study's first round."),
            *((held.aided, f"The votes of “{held.name}” count as aided.") for held in self.rounds.values()),
            (
                labels_are_chosen and self.replaced_labels,
                f"The file's labels replace {quoted_list(self.replaced_labels)}, which nobody has chosen. "
                "Check that the question, the instructions and the positive label still fit.",
            ),
            (self.items.elsewhere, self._elsewhere()),
            (self.already_there, f"Already in the study, and not added again: {counted(self.already_there, 'vote')}."),
            (
                self.conflicts,
                f"{counted(self.conflicts, 'vote')} will not count, since the same observer has an earlier one on that "
                "image in the study. To replace the votes of an earlier import, undo it first.",
            ),
        ]
        return [sentence for applies, sentence in sentences if applies]

    def _elsewhere(self) -> str:
        name, others = next(iter(self.items.elsewhere.items()), ("", [""]))
        return (
            f"Taken to be new, although the study has their file names: {counted(len(self.items.elsewhere), 'image')}. "
            f"For example, “{name}” is not “{others[0]}”."
        )


def match_votes(
    study: Study | None,
    votes: Reading,
    options: ReadOptions,
    as_exported: bool = False,
    *,
    beside: Mapping[str, str] | None = None,
    ignore_folders: bool = False,
) -> Match:
    """`study` is None for one that is yet to be created. With `as_exported`, it has the rules of the votes' own.

    The last two are as for `match_items`.
    """
    rows = _with_details(votes.rows)
    found = {what: Coded.of(rows[what]).names for what in ("item", "observer")}
    found["observer"].sort(key=natural_key)
    questions = match_questions(study, votes, rows, options)
    in_the_file = list(dict.fromkeys([*votes.rounds, *rows["round"].unique(maintain_order=True)]))
    first_is_empty = study is None or not has_votes(study, round=FIRST_ROUND)
    aided = {part.round for part in votes.parts if part.is_aided}
    rounds = match_rounds(study, in_the_file, meanings(study, "rounds"), first_is_empty, aided)
    items = match_items(study, found["item"], beside=beside, ignore_folders=ignore_folders)
    for name, fitting in items.ambiguous.items():
        raise InputError(
            f"“{name}” could be any of {quoted_list(fitting, 3)}. Put the folder in front of each name in the votes."
        )
    pictured = set(study.items.exclude(file="").values_list("name", flat=True)) if study else set()
    seats = dict(study.observers.values_list("id", "name")) if study else {}
    chosen = set(options.map_observer.values())
    known = {
        "item": items.known,
        "observer": known_names(seats, meanings(study, "observers"), found["observer"], chosen, str.casefold),
    }
    names = {what: {name: known[what].get(name, name) for name in found[what]} for what in found}
    new = {what: [name for name in found[what] if name not in known[what]] for what in found}
    names["item"] |= items.new
    new["item"] = list(items.new.values())
    for what, own in {**new, "cohort": list(cohorts_in(votes).values())}.items():
        if long := next((name for name in own if len(name) > LONGEST[what]), None):
            raise InputError(f"The {what} “{long[:50]}…” has a name of more than {LONGEST[what]} characters.")
    label = pl.col("label")
    for asked in questions:
        renamed = pl.col("label").replace(_changed(asked.labels))
        label = pl.when(question=asked.name).then(renamed).otherwise(label) if _changed(asked.labels) else label
    rows = rows.with_columns(
        *(pl.col(what).replace(_changed(names[what])) for what in found),
        label=pl.coalesce(pl.col("value").cast(pl.String), label),
        question=pl.col("question").replace_strict({one.name: one.place for one in questions}, return_dtype=pl.Int32),
        round=pl.col("round").replace_strict({name: one.number for name, one in rounds.items()}, return_dtype=pl.Int32),
    )

    stored = _stored_rows(study, questions, rounds)
    fresh = _not_yet_stored(rows, stored)
    earlier = stored.filter("regular").select(PAIR).unique().with_columns(earlier=True)
    fresh = fresh.join(earlier, on=PAIR, how="left", maintain_order="left")
    fresh = fresh.with_columns(conflict=pl.col("counts") & pl.col("earlier").fill_null(False))
    plans = _plans_needed(study, fresh.filter(pl.col("counts") & ~pl.col("conflict")), stored)
    return Match(
        rows=fresh.with_columns(kind=_kinds(study, fresh, new, plans, as_exported)),
        names=names,
        new=new,
        questions=questions,
        rounds=rounds,
        items=items,
        with_image=len(pictured.intersection(items.known.values())),
        already_there=rows.height - fresh.height,
        conflicts=int(fresh["conflict"].sum()),
        plans=plans,
    )


def _changed(names: dict[str, str]) -> dict[str, str]:
    return {old: new for old, new in names.items() if old != new}


def cohorts_in(votes: Reading) -> dict[str, str]:
    return {observer: cohort for part in votes.parts for observer, cohort in part.cohorts.items()}


def _with_details(rows: pl.DataFrame) -> pl.DataFrame:
    """Give every row an export's columns, as the types that the database stores."""

    def text(name: str) -> pl.Expr:
        return pl.col(name).fill_null("") if name in rows else pl.lit("")

    def flag(name: str) -> pl.Expr:
        return text(name).str.to_lowercase().replace_strict(columns.YES_OR_NO, default=None, return_dtype=pl.Boolean)

    def detail(name: str) -> pl.Expr:
        """Yes or no, or a whole number from 0. A cell that is neither gets the default of its column."""
        field: Any = Vote._meta.get_field(name)
        number = text(name).cast(pl.Int32, strict=False)
        value = flag(name) if isinstance(field, BooleanField) else pl.when(number >= 0).then(number)
        return (value.fill_null(field.default) if field.has_default() else value).alias(name)

    return rows.with_columns(
        *(pl.lit(None, pl.Float64).alias(name) for name in ("value", "seconds", "cast_at") if name not in rows),
        *map(detail, Vote.DETAILS),
        question=text("question"),
        round=text("round"),
        cohort=text("cohort"),
        reason=text("reason").str.to_lowercase(),
        kind=text("kind").str.to_lowercase().str.replace_all(r"[\W_]", "").replace_strict(KINDS, default=0),
        final=flag("final").fill_null(True),
    )


def _stored_rows(study: Study | None, questions: list[Asked], rounds: dict[str, Held]) -> pl.DataFrame:
    """The study's votes on those questions in those rounds."""
    schema = {"question": pl.Int32, "round": pl.Int32, **dict.fromkeys(("item", "observer", "label"), pl.String)}
    frames = [pl.DataFrame(schema=schema | {"cast_at": pl.Float64, "regular": pl.Boolean, "planned": pl.Boolean})]
    if study is None:
        return frames[0]

    def named(names: list[str], codes: np.ndarray) -> pl.Series:
        return pl.Series(names, dtype=pl.String).gather(codes)

    numbers = dict(study.questions.values_list("id", "number"))
    for asked, held in itertools.product(questions, rounds.values()):
        if asked.before is None or held.is_new:
            continue
        votes = load_votes(study, question=numbers[asked.before.id or 0], round=held.number)
        labels = [*(label.name for label in votes.labels), ""]
        own = {
            "item": named(votes.item_names, votes.item),
            "observer": named([observer.name for observer in votes.observers], votes.observer),
            "label": pl.Series(votes.value, nan_to_null=True).cast(pl.String).fill_null("")
            if votes.question.is_number
            else named(labels, np.where(votes.label == CANNOT_JUDGE, len(labels) - 1, votes.label)),
            "cast_at": pl.Series(votes.cast_at, nan_to_null=True),
            "regular": votes.kind == Kind.REGULAR,
            "planned": np.isin(count_votes(votes).reasons, [Reason.COUNTS, Reason.BEYOND_THE_PLAN]),
        }
        part = {"question": pl.lit(asked.place, pl.Int32), "round": pl.lit(held.number, pl.Int32)}
        frames.append(pl.DataFrame(own).with_columns(**part).select(frames[0].columns))
    return pl.concat(frames)


def _not_yet_stored(rows: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """Drop the rows that the study has: the same question, round, image, observer and answer, cast in the same second.

    Where either side has no time, the file's first such row is the study's first, its second the second, and so on.
    """
    if stored.is_empty():
        return rows
    keys = {"nth": pl.int_range(pl.len()).over(NAMES), "second": pl.col("cast_at").round(3).floor()}
    rows, stored = rows.with_columns(**keys), stored.select(*NAMES, **keys)
    rows = rows.join(stored, on=[*NAMES, "second"], how="anti", maintain_order="left")
    twins = stored.select(*NAMES, "nth", twin_is_timed=pl.col("second").is_not_null())
    rows = rows.join(twins, on=[*NAMES, "nth"], how="left", maintain_order="left")
    return rows.filter(pl.col("twin_is_timed").is_null() | (pl.col("twin_is_timed") & pl.col("second").is_not_null()))


def _plans_needed(study: Study | None, counting: pl.DataFrame, stored: pl.DataFrame) -> dict[int, int]:
    """For each round, the most votes on a question that any of the images with a new vote will have."""
    if study:
        left_out = uncounted_observers(study)
        counting = counting.filter(~pl.col("observer").is_in(list(left_out.values_list("name", flat=True))))
    items = counting.select(IMAGE)
    before = stored.filter("planned").select(IMAGE).join(items, on=IMAGE, how="semi")
    return dict(pl.concat([items, before]).group_by(IMAGE).len().group_by("round").agg(pl.max("len")).iter_rows())


def _kinds(
    study: Study | None, rows: pl.DataFrame, new: dict[str, list[str]], plans: dict[int, int], as_exported: bool
) -> pl.Expr:
    """Store each row so that it counts, or fails to count, as its file says.

    A row stays a regular vote if the study will rule it out for the file's own reason, so that bringing an observer
    back works as it did where the file was exported. Any other row that does not count is set aside.
    """
    reason, kind = pl.col("reason"), pl.col("kind")

    def never_counting(what: str, among: list[str]) -> pl.Expr:
        return pl.col(what).is_in(among) & ~pl.col("counts").any().over(what)

    # What the study can rule out: anything new, which is created as the file says, and what it rules out already.
    items, observers, cohorts = new["item"], new["observer"], rows["cohort"].unique().to_list()
    if study:
        items = [*items, *study.items.exclude(excluded_reason="").values_list("name", flat=True)]
        observers = [*observers, *left_out_observers(study).values_list("name", flat=True)]
        cohorts = list(set(cohorts) - counted_cohorts(study, members.cohorts(study)))
    showing = pl.struct(*PAIR, kind.replace(int(Kind.NOT_ASKED), int(Kind.REGULAR)))
    planned = pl.col("round").replace_strict(plans, default=1, return_dtype=pl.Int64)
    now = {one.number: one.planned_votes or study.planned_votes for one in study.rounds.all()} if study else {}
    same_plan = pl.col("round").replace_strict(now, default=1, return_dtype=pl.Int64) <= planned
    ruled_out_here = (
        ((reason == Reason.CORRECTED.code) & ~showing.is_last_distinct())
        | ((reason == Reason.PRACTICE.code) & (kind == int(Kind.PRACTICE)).any().over(PAIR))
        | (reason.is_in([Reason.AFTER_THE_ITEM_WAS_DECIDED.code, Reason.BEYOND_THE_PLAN.code]) & as_exported)
        | ((reason == Reason.REPEAT.code) & ~showing.is_first_distinct())
        | ((reason == Reason.ITEM_EXCLUDED.code) & never_counting("item", items))
        | ((reason == Reason.OBSERVER_LEFT_OUT.code) & never_counting("observer", observers))
        | ((reason == Reason.COHORT_NOT_COUNTED.code) & never_counting("cohort", cohorts))
        | ((reason == Reason.BEYOND_THE_PLAN.code) & (pl.col("counts").cum_sum().over(IMAGE) >= planned) & same_plan)
        | ((pl.col("label") == "") & reason.is_in(["", Reason.CANNOT_JUDGE.code]))
    )
    # Without a time, a differing label may be an edit of the file, and says nothing about self-agreement.
    conflict = pl.when(pl.col("cast_at").is_null()).then(int(Kind.SET_ASIDE)).otherwise(int(Kind.REPEAT))
    return (
        pl.when("conflict").then(conflict)
        .when("counts").then(int(Kind.REGULAR))
        .when((kind != int(Kind.REGULAR)) | ruled_out_here).then(kind)
        .when("repeat").then(int(Kind.REPEAT))
        .otherwise(int(Kind.SET_ASIDE))
    )  # fmt: skip
