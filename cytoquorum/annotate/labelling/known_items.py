"""Choosing the items for the practice and the hidden tests."""

import random
import time
from collections.abc import Mapping

from cytoquorum.analysis.agreement.consensus import NO_LABEL
from cytoquorum.analysis.crowds.trust import FEWEST_OTHERS
from cytoquorum.analysis.errors import InputError
from cytoquorum.annotate.core.database import changing
from cytoquorum.annotate.core.log import Action, log
from cytoquorum.annotate.counting.count import count_study
from cytoquorum.annotate.models.accounts import User
from cytoquorum.annotate.models.crowds import KnownItem
from cytoquorum.annotate.models.items import SHOWABLE, Item
from cytoquorum.annotate.models.questions import Label
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.models.votes import Kind, Turn

MOST = {KnownItem.Role.PRACTICE: 200, KnownItem.Role.TEST: 1000}
PLACES = {KnownItem.Role.PRACTICE: "the practice", KnownItem.Role.TEST: "the hidden tests"}
SEARCHED_AT_ONCE, MOST_SEARCHED = 2000, 20_000


def pick(*, item: Item, by: User | None, role: KnownItem.Role, label: Label, explanation: str = "") -> None:
    """Add the item, or change its answer or explanation."""
    study = item.study
    if not Item.objects.filter(SHOWABLE, pk=item.pk).exists():
        raise InputError(f"{item.name} is excluded or has no image, so observers can't be shown it.")
    with changing(study):
        known = KnownItem.objects.filter(item=item).first()
        if known is None:
            _add(study, role, {item.pk: label.pk})
            log(study, by, Action.ADDED_KNOWN_ITEM, item=item.name, place=PLACES[role])
        elif known.role != role:
            raise InputError(f"{item.name} is in {PLACES[KnownItem.Role(known.role)]} already. Remove it there first.")
        elif known.label != label:
            log(study, by, Action.CHANGED_KNOWN_ANSWER, item=item.name)
        KnownItem.objects.filter(item=item).update(label=label, explanation=explanation.strip())


def take_unanimous(*, study: Study, by: User | None, role: KnownItem.Role, each: int) -> dict[str, int]:
    """Add up to `each` random unanimous items of every label, and return how many there were of each."""
    labels = list(study.labels.all())
    found: list[list[int]] = [[] for _ in labels]
    # Items are dealt by rank, so the lowest are a random sample, and the first to have their votes.
    ids = list(study.items.filter(SHOWABLE, known=None).order_by("rank").values_list("id", flat=True)[:MOST_SEARCHED])
    fewest = max(2, min(FEWEST_OTHERS, study.planned_votes))
    for start in range(0, len(ids), SEARCHED_AT_ONCE):
        count = count_study(study, item_ids=ids[start : start + SEARCHED_AT_ONCE])
        usable = (count.consensus.unanimous != NO_LABEL) & (count.consensus.votes >= fewest)
        rows = list(zip(count.item_ids[usable], count.consensus.unanimous[usable], strict=True))
        votes = dict(zip(count.item_ids, count.consensus.votes, strict=True))
        for item, label in sorted(random.sample(rows, len(rows)), key=lambda row: -votes[row[0]]):
            found[label].append(int(item))
        if all(len(items) >= each for items in found):
            break
    chosen = {label: items[:each] for label, items in zip(labels, found, strict=True)}
    if not any(chosen.values()):
        raise InputError(f"No further image has {fewest} or more votes that all agree. Pick images yourself instead.")
    return _take(study, by, role, chosen, Action.ADDED_UNANIMOUS_ITEMS)


def take_true(
    *, study: Study, by: User | None, role: KnownItem.Role, each: int, truth: Mapping[int, int]
) -> dict[str, int]:
    """Like `take_unanimous`, from the id of the true label of each image that is free for it."""
    found = {label: [item for item in truth if truth[item] == label.pk] for label in study.labels.all()}
    chosen = {label: random.sample(items, min(each, len(items))) for label, items in found.items()}
    return _take(study, by, role, chosen, Action.ADDED_TRUE_ITEMS)


def _take(
    study: Study, by: User | None, role: KnownItem.Role, chosen: Mapping[Label, list[int]], action: Action
) -> dict[str, int]:
    answers = {item: label.pk for label, items in chosen.items() for item in items}
    with changing(study):
        _add(study, role, answers)
        log(study, by, action, count=len(answers), place=PLACES[role])
    return {label.name: len(items) for label, items in chosen.items()}


def remove(*, known: KnownItem, by: User | None) -> None:
    with changing(known.study):
        Turn.objects.filter(item=known.item, kind__in=[Kind.PRACTICE, Kind.TEST], answered=False).delete()
        known.delete()
        log(known.study, by, Action.REMOVED_KNOWN_ITEM, item=known.item.name, place=PLACES[KnownItem.Role(known.role)])


def _add(study: Study, role: KnownItem.Role, answers: Mapping[int, int]) -> None:
    if study.known_items.filter(role=role).count() + len(answers) > MOST[role]:
        raise InputError(f"There is room for {MOST[role]:,} images in {PLACES[role]}.")
    now = time.time()
    rows = [
        KnownItem(study=study, item_id=item, label_id=label, role=role, since=now) for item, label in answers.items()
    ]
    KnownItem.objects.bulk_create(rows, ignore_conflicts=True)
    if role == KnownItem.Role.PRACTICE:
        # Whoever has opened the study but not answered yet begins with the practice, too.
        newcomers = study.observers.filter(answered=0, practice="")
        Turn.objects.filter(observer__in=newcomers, answered=False).delete()
        newcomers.update(blocks_dealt=0)
