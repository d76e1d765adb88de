"""All that an export takes from the database, read at one moment. Whatever is written later changes none of it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from django.db.models import Max
from numpy.typing import NDArray

from cytoquorum.annotate.core.database import one_moment
from cytoquorum.annotate.counting.loading import StudyVotes, every_table, load_votes
from cytoquorum.annotate.exchange.exports.ledger import Named, names_by_id
from cytoquorum.annotate.exchange.exports.options import Options
from cytoquorum.annotate.labelling import crowd_options
from cytoquorum.annotate.labelling.adjudication import Decision, decisions
from cytoquorum.annotate.models.exports import Ledger
from cytoquorum.annotate.models.items import Flag
from cytoquorum.annotate.models.questions import Example
from cytoquorum.annotate.models.rounds import Round
from cytoquorum.annotate.models.studies import Instructions, Study
from cytoquorum.annotate.models.votes import Vote
from cytoquorum.annotate.studies.questions import QuestionDraft, question_drafts


class ItemDetails(NamedTuple):
    """A tuple, since a model instance for each of 100,000 items would take several times the memory."""

    file: str
    path: str
    digest: str
    pixel_size_um: float | None
    excluded_reason: str
    x: float | None
    y: float | None
    columns: dict[str, str]
    source: str | None  # the name of the field that it was cut from


class FlagDetails(NamedTuple):
    item: int
    observer: int
    note: str


class RoundDetails(NamedTuple):
    round: Round
    observers: set[int]
    aids: dict[int, Any]  # for each of its items, by id


@dataclass(frozen=True)
class VoteDetails:
    """The values of `Vote.DETAILS`. Millions of votes have only a few combinations of them, so each is kept once."""

    ids: NDArray[np.int64]  # in rising order
    combination: NDArray[np.int64]
    combinations: list[tuple[Any, ...]]

    def of(self, ids: NDArray[np.int64]) -> list[tuple[Any, ...]]:
        return [self.combinations[index] for index in self.combination[np.searchsorted(self.ids, ids)]]


@dataclass(frozen=True)
class StoredStudy:
    votes: StudyVotes  # on the question that leads, in the main round
    tables: list[StudyVotes]  # those too, among the votes on each question in each round; the leading question first
    questions: list[QuestionDraft]
    rounds: list[RoundDetails]
    vote_details: VoteDetails
    items: dict[int, ItemDetails]  # by id, as are the decisions
    decisions: dict[int, Decision]
    flags: list[FlagDetails]
    names: dict[Named, dict[int, str]]
    instructions: list[Instructions]
    examples: list[Example]
    crowd: dict[str, Any]  # as study.json has it
    ledger: Ledger
    last_release: int  # its number, or 0


def read_study(study: Study, options: Options) -> StoredStudy:
    """The details of items and of votes are large, so a single table gets only those that it shows."""
    with one_moment():
        study = Study.objects.get(pk=study.pk)
        rounds, main = list(study.rounds.all()), (study.lead_question, study.main_round)
        tables = list(every_table(study)) if options.table in ("", "votes") else [load_votes(study)]
        votes = next(one for one in tables if (one.question.number, one.round.number) == main)
        items = study.items.values_list("id", *ItemDetails._fields[:-1], "source__name")
        if options.table not in ("", "consensus"):
            items = items.none()
        flags = Flag.objects.filter(observer__study=study).order_by("id").values_list(*FlagDetails._fields)
        return StoredStudy(
            votes=votes,
            tables=tables,
            questions=question_drafts(study),
            rounds=[
                RoundDetails(
                    one, {seat.pk for seat in one.observers.all()}, dict(one.round_items.values_list("item", "aid"))
                )
                for one in rounds
            ],
            vote_details=_vote_details(study, wanted=options.table in ("", "votes")),
            items={pk: ItemDetails(*rest) for pk, *rest in items.iterator()},
            decisions=decisions(study),
            flags=[FlagDetails(*row) for row in flags],
            names=names_by_id(study),
            instructions=list(study.instructions.all()),
            examples=list(Example.objects.filter(label__question__study=study)),
            crowd=crowd_options.as_json(study, known_items=not options.public),
            ledger=Ledger.objects.get(study=study),
            last_release=last_release(study),
        )


def last_release(study: Study) -> int:
    return study.exports.aggregate(last=Max("number"))["last"] or 0


def _vote_details(study: Study, *, wanted: bool) -> VoteDetails:
    rows = study.votes.order_by("id").values_list("id", *Vote.DETAILS).iterator() if wanted else ()
    seen: dict[tuple[Any, ...], int] = {}
    pairs = np.fromiter(((row[0], seen.setdefault(row[1:], len(seen))) for row in rows), dtype=(np.int64, 2))
    return VoteDetails(pairs[:, 0].copy(), pairs[:, 1].copy(), list(seen))
