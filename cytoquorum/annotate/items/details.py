"""What is known about items beside their pixels, and excluding or deleting them."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from django.db import connection
from django.db.models import Exists, OuterRef, QuerySet

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.imaging.folders import folder_of
from cytoquorum.analysis.names import group_column
from cytoquorum.analysis.progress import Progress, silent
from cytoquorum.analysis.votes.items import ItemInfo
from cytoquorum.analysis.wording import counted
from cytoquorum.annotate.core.database import changing, in_chunks
from cytoquorum.annotate.core.log import Action, log
from cytoquorum.annotate.items import displays, images
from cytoquorum.annotate.items.matching import match_items
from cytoquorum.annotate.models.accounts import User
from cytoquorum.annotate.models.items import Item
from cytoquorum.annotate.models.questions import Example
from cytoquorum.annotate.models.reviews import Tile
from cytoquorum.annotate.models.rounds import RoundItem
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.models.votes import Turn


@dataclass(frozen=True)
class TableReport:
    matched: int
    unknown: list[str]  # rows that name no image of the study
    ambiguous: list[str]  # rows that fit several
    groups: int  # among the rows that matched
    group_column: str

    def lines(self) -> list[str]:
        return [
            f"The table describes {self.matched:,} of the study's images.",
            *(f"The table has {name}, which fits several images. Give its folder." for name in self.ambiguous),
            *(f"The table has {name}, which is not in the study." for name in self.unknown),
        ]


def describe_items(
    *,
    study: Study,
    by: User | None,
    table: Mapping[str, ItemInfo],
    beside: Mapping[str, str] | None = None,
    progress: Progress = silent,
) -> TableReport:
    """Give items their group, pixel size and other columns. What the table leaves empty stays as it is.

    `beside` is as for `match_items`.
    """
    match = match_items(study, table, beside=beside)
    matches = match.known
    stored = {row[0]: row[1:] for row in study.items.values_list("name", "id", "group", "pixel_size_um", "columns")}
    changes = []
    for row_name, item_name in matches.items():
        info, (pk, group, size, columns) = table[row_name], stored[item_name]
        wanted = info.group[:255] or group, info.pixel_size_um or size, columns | info.columns
        if wanted != (group, size, columns):
            changes.append((wanted[0], wanted[1], json.dumps(wanted[2]), pk))
    # One statement for many rows: the ORM's bulk_update takes a millisecond for each.
    statement = f'UPDATE {Item._meta.db_table} SET "group" = %s, pixel_size_um = %s, columns = %s WHERE id = %s'
    for number, chunk in enumerate(in_chunks(changes, 1000)):
        progress("Storing the table of images", number * 1000, len(changes))
        with changing(study), connection.cursor() as cursor:
            cursor.executemany(statement, chunk)
    if changes:
        log(study, by, Action.DESCRIBED_ITEMS, count=len(changes))
    grouped = [table[name] for name in matches if table[name].group]
    return TableReport(
        matched=len(matches),
        unknown=[name for name in match.new if name not in match.ambiguous],
        ambiguous=list(match.ambiguous),
        groups=len({info.group for info in grouped}),
        group_column=group_column([(info.group, info.columns) for info in grouped]),
    )


def group_by_folder(*, study: Study, added: Collection[str]) -> int:
    """Make their folder the group of the items named in `added` that have none. Returns how many folders that made.

    A lone folder is no group, since nothing could be set against it. It becomes one when a second folder is added.
    """
    rows = list(study.items.exclude(file="").filter(source=None).values_list("id", "name", "path", "group"))
    folders = {name: folder_of(path or name)[:-1] for _, name, path, _ in rows}
    if len(set(folders.values())) < 2:
        return 0
    was_lone = len({folder for name, folder in folders.items() if name not in added}) == 1
    members = defaultdict(list)
    for pk, name, _, group in rows:
        if not group and folders[name] and (was_lone or name in added):
            members[folders[name]].append(pk)
    updates = [(folder, pk) for folder, ids in members.items() for pk in ids]
    for chunk in in_chunks(updates, 1000):
        with changing(study), connection.cursor() as cursor:
            cursor.executemany(f'UPDATE {Item._meta.db_table} SET "group" = %s WHERE id = %s', chunk)
    return len(members)


def exclude(*, item: Item, by: User | None, reason: str) -> None:
    """Observers no longer see it, and its votes are kept but don't count."""
    if not reason.strip():
        raise InputError("Give a reason for excluding this image.")
    with changing(item.study):
        item.excluded_reason = reason.strip()
        item.save(update_fields=["excluded_reason"])
        log(item.study, by, Action.EXCLUDED_ITEM, item=item.name, reason=item.excluded_reason)


def include(*, item: Item, by: User | None) -> None:
    _check_may_return(item)
    with changing(item.study):
        _pass_over_in_tests(item.study, [item.pk])
        item.excluded_reason = ""
        item.save(update_fields=["excluded_reason"])
        log(item.study, by, Action.PUT_ITEM_BACK, item=item.name)


def include_all(*, study: Study, by: User | None, items: QuerySet[Item]) -> list[str]:
    """Put back those that can be, and say what happened."""
    allowed, refusals = [], []
    for item in list(items.exclude(excluded_reason="")):
        try:
            _check_may_return(item)
            allowed.append(item.pk)
        except InputError as error:
            refusals.append(str(error))
    for chunk in in_chunks(allowed, 500):
        with changing(study):
            _pass_over_in_tests(study, chunk)
            study.items.filter(pk__in=chunk).update(excluded_reason="")
    if allowed:
        log(study, by, Action.PUT_ITEMS_BACK, count=len(allowed))
    return [f"Put {counted(len(allowed), 'image')} back.", *refusals]


def _pass_over_in_tests(study: Study, items: Collection[int]) -> None:
    """Whoever has begun a test goes on without the images that return, since it may have been marked without them."""
    away = RoundItem.objects.filter(round__study=study, item__in=items, answer__isnull=False)
    for test, item in away.exclude(item__excluded_reason="").values_list("round__number", "item"):
        turns = Turn.objects.filter(observer__study=study, round=test)
        begun = set(turns.filter(answered=True).values_list("observer", flat=True))
        begun -= set(turns.filter(item=item, answered=True).values_list("observer", flat=True))
        turns.filter(item=item, observer__in=begun).delete()
        Turn.objects.bulk_create(
            Turn(observer_id=one, item_id=item, round=test, place=0, answered=True) for one in begun
        )


def _check_may_return(item: Item) -> None:
    if item.digest and Example.objects.filter(label__question__study=item.study, digest=item.digest).exists():
        raise InputError(f"{item.name} is an example, which tells observers its answer. Remove the example first.")
    if item.file and (display := displays.current(item.study)):
        displays.check_kind(item.name, images.load_image(item.file), display)


def deletable(items: QuerySet[Item]) -> QuerySet[Item]:
    """Those that no observer, adjudicator or reviewer has answered. The others can only be excluded."""
    reviewed = Tile.objects.filter(item=OuterRef("pk"), answered_at__isnull=False, review__gives_labels=True)
    return items.filter(~Exists(reviewed), votes=None, cases=None)


def delete(*, item: Item, by: User | None) -> None:
    with changing(item.study):
        if not deletable(Item.objects.filter(pk=item.pk)).delete()[0]:
            raise InputError(f"{item.name} has been labelled, so it can't be deleted. You can exclude it.")
        log(item.study, by, Action.DELETED_ITEM, item=item.name)
        displays.forget_if_unused(item.study)
    images.discard_unused(item.study, [item.file])


def delete_all(*, study: Study, by: User | None, items: QuerySet[Item], progress: Progress = silent) -> int:
    """Delete those that are `deletable`, and say how many."""
    files = dict(deletable(items).values_list("id", "file"))
    deleted = 0
    try:
        for chunk in in_chunks(files, 100):
            progress("Deleting", deleted, len(files))
            with changing(study):  # asked again, since a vote may have come meanwhile
                deleted += deletable(study.items.filter(pk__in=chunk)).delete()[1].get(Item._meta.label, 0)
    finally:  # a cancelled job has deleted some
        if deleted:
            log(study, by, Action.DELETED_ITEMS, count=deleted)
            displays.forget_if_unused(study)
            images.discard_unused(study, files.values())
    return deleted
