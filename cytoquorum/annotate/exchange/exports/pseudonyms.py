"""The names, and the order, in a dataset that is to be published."""

import copy
import dataclasses
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cytoquorum.annotate.counting.loading import StudyVotes
from cytoquorum.annotate.exchange.exports.ledger import Named, amending, number_in, pseudonyms_of
from cytoquorum.annotate.exchange.exports.stored_study import StoredStudy
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.models.votes import Kind

WITHHELD = "reason withheld"


@dataclass(frozen=True)
class Pseudonyms:
    items: dict[int, str]  # by id, as are the observers
    observers: dict[int, str]
    groups: dict[str, str]  # by name, as are the rest
    cohorts: dict[str, str]
    adjudicators: dict[str, str]


def give_pseudonyms(stored: StoredStudy, *, keep_cohort_names: bool) -> Pseudonyms:
    """They are stored before any file has them, so that none is ever given twice."""
    votes, adjudicators = stored.votes, stored.names[Named.ADJUDICATOR]
    cohorts = {observer.cohort for observer in votes.observers} - {""}
    with amending(votes.study) as ledger:
        of_adjudicator = pseudonyms_of(ledger, Named.ADJUDICATOR, adjudicators)
        return Pseudonyms(
            items=pseudonyms_of(ledger, Named.ITEM, votes.item_ids.tolist()),
            observers=pseudonyms_of(ledger, Named.OBSERVER, [observer.pk for observer in votes.observers]),
            groups=pseudonyms_of(ledger, Named.GROUP, set(votes.item_groups) - {""}),
            cohorts={name: name for name in cohorts}
            if keep_cohort_names
            else pseudonyms_of(ledger, Named.COHORT, cohorts),
            adjudicators={name: of_adjudicator[pk] for pk, name in sorted(adjudicators.items(), reverse=True)},
        )


def with_pseudonyms(votes: StudyVotes, names: Pseudonyms, *, only_cohort: str | None) -> StudyVotes:
    """The same votes with nothing that names a person or a patient. Every public file and figure starts from these.

    Items and observers come in the order of their pseudonyms, since their own order would give the names away.
    With `only_cohort`, all other votes are dropped, or the report would compare the cohorts.
    """
    if only_cohort is not None:
        inside = np.array([observer.cohort == only_cohort for observer in votes.observers], dtype=bool)
        votes = _take(votes, np.flatnonzero(inside[votes.observer]))
    study, observers = copy.copy(votes.study), [copy.copy(observer) for observer in votes.observers]
    cohorts = {observer.cohort: names.cohorts.get(observer.cohort, "") for observer in observers}
    study.uncounted_cohorts = sorted(cohorts[name] for name in study.uncounted_cohorts if name in cohorts)
    for observer in observers:
        observer.name, observer.cohort = names.observers[observer.pk], cohorts[observer.cohort]
        observer.left_out_reason = observer.left_out_reason and WITHHELD
    item_names = [names.items[pk] for pk in votes.item_ids.tolist()]
    seats = np.argsort([number_in(observer.name) for observer in observers])
    items = np.argsort([number_in(name) for name in item_names])
    renamed = dataclasses.replace(
        votes,
        study=study,
        lead=votes.lead and with_pseudonyms(votes.lead, names, only_cohort=only_cohort),
        observers=[observers[index] for index in seats],
        observer=np.argsort(seats).astype(np.int32)[votes.observer],
        item_ids=votes.item_ids[items],
        item_names=[item_names[index] for index in items],
        item_groups=[names.groups.get(votes.item_groups[index], "") for index in items],
        item_excluded=votes.item_excluded[items],
        item_known=votes.item_known[items],
        item=np.argsort(items).astype(np.int32)[votes.item],
        cast_at=np.full(len(votes.ids), np.nan),
        # Fatigue is judged from the seconds in the rows' order, and imported votes are about to be reordered.
        seconds=np.where(votes.imported, np.nan, votes.seconds),
    )
    return _take(renamed, _without_the_files_order(renamed))


def _take(votes: StudyVotes, positions: NDArray[np.intp]) -> StudyVotes:
    """Those votes, in that order. Every array has an entry for each vote, except those named `item_…`."""
    arrays = {name: value for name, value in vars(votes).items() if isinstance(value, np.ndarray)}
    taken = {name: array[positions] for name, array in arrays.items() if not name.startswith("item_")}
    return dataclasses.replace(votes, **taken)  # type: ignore[arg-type]


def _without_the_files_order(votes: StudyVotes) -> NDArray[np.intp]:
    """Sorts each run of imported votes by pseudonym, since a lab's table is usually sorted by the real names.

    Votes that were cast here came in a random order, and keep their places. Where the first votes on an item decide
    which count, one item's votes keep their order too.
    """
    most = np.bincount(votes.item[(votes.kind == Kind.REGULAR) & ~votes.corrected]).max(initial=0)
    first_come = votes.study.mode in Study.STOPS_EARLY or most > votes.planned
    run = 2 * np.cumsum(~votes.imported) + votes.imported  # each vote cast here ends a run
    return np.lexsort((votes.item, run) if first_come else (votes.observer, votes.item, run))
