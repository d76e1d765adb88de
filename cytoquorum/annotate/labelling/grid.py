"""Dealing a review's images in pages of one suggested label, and storing what the reviewer accepts.

The answers are aided, so they are no votes. Doing an action twice changes nothing, as the page's outbox needs.
"""

import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TypedDict

from django.db.models import Exists, OuterRef, QuerySet
from django.urls import reverse
from django.utils import timezone

from cytoquorum.analysis.agreement.final_labels import BY_VOTES
from cytoquorum.analysis.errors import InputError
from cytoquorum.annotate.core.database import changing, lock, writing
from cytoquorum.annotate.counting.count import count_study
from cytoquorum.annotate.counting.rules import standing
from cytoquorum.annotate.items import pictures
from cytoquorum.annotate.models.crowds import Adjudicator, Case
from cytoquorum.annotate.models.fields import SourceImage
from cytoquorum.annotate.models.items import Item
from cytoquorum.annotate.models.reviews import Page, Review, Reviewer, Tile
from cytoquorum.annotate.models.votes import Turn

PAGE_SIZE = 50
TILE_SIDE = 256  # pixels, at most
AT_HAND = 3  # the page on screen, and those that the browser holds ready
CORRECTION = "Corrected in the grid, with the models' suggestion on screen."  # an adjudication's reason


class ShownTile(TypedDict):
    id: int
    src: str  # empty if it cannot be drawn
    answer: int
    rival: int | None


class ShownPage(TypedDict):
    token: str
    suggested: int
    accepted: bool
    tiles: list[ShownTile]


@contextlib.contextmanager
def holding(review: Review) -> Iterator[None]:
    """A transaction in which nobody else deals, answers, refills or signs this review."""
    with writing():
        lock(f"review {review.pk}")
        review.refresh_from_db(fields=["signed_at", "gives_labels"])
        yield


def showable(review: Review) -> QuerySet[Tile]:
    """Not the study's images that have since been excluded or deleted, nor those whose suggested label has."""
    if review.kind == Review.Kind.PATIENT:
        return review.tiles.all()
    return review.tiles.filter(item__excluded_reason="", suggested__in=[one["id"] for one in review.choices])


def progress(review: Review) -> tuple[int, int]:
    """How many images have an answer, and how many wait for one."""
    return review.tiles.filter(answered_at__isnull=False).count(), showable(review).filter(answered_at=None).count()


def deal(
    review: Review, reviewer: Reviewer, have: Collection[str] = (), first: str = "", skip: Collection[str] = ()
) -> list[ShownPage]:
    """The pages that the browser lacks: `first`, their own unfinished ones, new ones, and at last other people's.

    `skip` has the pages on which the browser could not show every image, and which would otherwise return for ever.
    """
    wanted = AT_HAND - len(have)
    with holding(review):
        if review.signed_at or wanted <= 0:
            return []
        lacking = review.pages.exclude(token__in=[*have, *skip])
        begun = lacking.filter(Exists(Tile.objects.filter(page=OuterRef("pk"), answered_at=None)))
        unfinished = [page for page in begun.exclude(token=first) if _tiles(review, page, waiting=True)]
        own = set(reviewer.pages.filter(pk__in=[page.pk for page in unfinished]))
        pages = [*lacking.filter(token=first), *(page for page in unfinished if page in own)][:wanted]
        while len(pages) < wanted and (page := _new_page(review)):
            pages.append(page)
        if not pages and not have:
            pages = unfinished[:1]
        note_seen(reviewer=reviewer, pages=pages)
    return [_shown(review, page, tiles) for page in pages if (tiles := _tiles(review, page))]


def note_seen(*, reviewer: Reviewer, pages: Sequence[Page]) -> None:
    """If they also observe, these images leave their queue, and are not dealt to them blind again."""
    with writing():
        reviewer.pages.add(*pages)
        items = Tile.objects.filter(page__in=pages).values("item")
        Turn.objects.filter(item__in=items, observer__user=reviewer.user_id or 0, answered=False).delete()


def _new_page(review: Review) -> Page | None:
    """The likeliest mistake that is left, with the next likeliest of its label."""
    pile = showable(review).filter(page=None).order_by("confidence")
    label = pile.values_list("suggested", flat=True).first()
    if label is None:
        return None
    chosen = list(pile.filter(suggested=label).values_list("id", flat=True)[:PAGE_SIZE])
    page = Page.objects.create(review=review)
    Tile.objects.filter(pk__in=chosen).update(page=page)
    return page


def _tiles(review: Review, page: Page, *, waiting: bool = False) -> list[Tile]:
    """Like `showable`, for one page."""
    tiles = sorted(page.tiles.select_related("item", "prediction"), key=lambda tile: (tile.confidence, tile.pk))
    if review.kind != Review.Kind.PATIENT:
        labels = {one["id"] for one in review.choices}
        tiles = [one for one in tiles if one.item and not one.item.excluded_reason and one.suggested in labels]
    return [tile for tile in tiles if not (waiting and tile.answered_at)]


def _shown(review: Review, page: Page, tiles: Sequence[Tile]) -> ShownPage:
    return {
        "token": page.token,
        "suggested": tiles[0].suggested,
        "accepted": all(tile.answered_at for tile in tiles),
        "tiles": [
            {
                "id": tile.pk,
                "src": _small(review, tile),
                "answer": tile.suggested if tile.answer is None else tile.answer,
                "rival": tile.rival,
            }
            for tile in tiles
        ],
    }


def _small(review: Review, tile: Tile) -> str:
    """Inside the reply, so that a page that has arrived is whole when the network drops. Large ones come apart."""
    file = image_of(tile).file
    try:
        if pictures.is_large(file):
            return reverse("grid-thumbnail", args=[review.study.slug, review.pk, tile.pk])
        return pictures.data_address(pictures.thumbnail(review.study, file, TILE_SIDE))
    except (InputError, OSError):
        return ""


def image_of(tile: Tile) -> Item:
    """The study's item, or an unsaved one that stands for a sample's cutout."""
    if not (cutout := tile.prediction):
        assert tile.item
        return tile.item
    source = SourceImage(file=cutout.field_file) if cutout.field_file else None
    return Item(file=cutout.file, pixel_size_um=cutout.pixel_size_um, source=source, x=cutout.x, y=cutout.y)


def accept(
    *, review: Review, reviewer: Reviewer, token: str, answers: Mapping[int, int], correcting: bool = False
) -> None:
    """Store a label for each tile that was on screen, by their ids. Others' answers change only when `correcting`."""
    with _answering(review, reviewer, token) as page:
        if not set(answers.values()) <= {one["id"] for one in review.choices}:
            raise InputError("The labels have changed, so that page was not accepted. Load this page again.")
        tiles = [tile for tile in _tiles(review, page) if tile.pk in answers]
        tiles = [tile for tile in tiles if not tile.answered_at or tile.answer != answers[tile.pk]]
        if not correcting and any(tile.answered_at and tile.answered_by_id != reviewer.pk for tile in tiles):
            raise InputError("Someone else has just accepted that page, and their answers stand.")
        Case.objects.filter(pk__in=[tile.case_id or 0 for tile in tiles]).update(replaced=True)
        stamp = {"answered_by": reviewer, "answered_at": timezone.now(), "case": None}
        for label in {answers[tile.pk] for tile in tiles}:
            Tile.objects.filter(pk__in=[one.pk for one in tiles if answers[one.pk] == label]).update(
                answer=label, **stamp
            )
        corrected = {tile.item_id: tile for tile in tiles if tile.item_id and answers[tile.pk] != tile.suggested}
        if review.gives_labels and corrected:
            _adjudicate(reviewer, corrected, answers)


def undo(*, review: Review, reviewer: Reviewer, token: str) -> None:
    """Take back their answers on a page. They stay on it as marks."""
    with _answering(review, reviewer, token) as page:
        own = page.tiles.filter(answered_by=reviewer)
        Case.objects.filter(pk__in=own.values("case")).update(replaced=True)
        own.update(answered_at=None, case=None)


@contextlib.contextmanager
def _answering(review: Review, reviewer: Reviewer, token: str) -> Iterator[Page]:
    with changing(review.study, by_answer=True) if review.gives_labels else writing(), holding(review):
        if review.signed_at:
            raise InputError("This count is signed off, so its answers can't change. A coordinator can reopen it.")
        page = review.pages.filter(token=token, seen_by=reviewer).first()
        if page is None:
            raise InputError("That page was not shown to you.")
        yield page


def _adjudicate(reviewer: Reviewer, corrected: Mapping[int, Tile], answers: Mapping[int, int]) -> None:
    """A correction that goes against the votes' final label is an adjudication. An earlier one stands."""
    study = reviewer.study
    decided = set(standing(study).filter(item__in=list(corrected)).values_list("item", flat=True))
    count = count_study(study, item_ids=list(corrected))
    final, labels = count.final_labels, [label.pk for label in count.votes.labels]
    reviewer.refresh_from_db(fields=["adjudicator"])
    for item, label, source in zip(count.item_ids.tolist(), final.label, final.source, strict=True):
        answer = answers[corrected[item].pk]
        if source in BY_VOTES and item not in decided and answer in labels and answer != labels[label]:
            if reviewer.adjudicator is None:
                reviewer.adjudicator = Adjudicator.objects.create(study=study, name=reviewer.name)
                reviewer.save(update_fields=["adjudicator"])
            decision = {"label_id": answer, "reason": CORRECTION, "decided_at": timezone.now()}
            case = Case.objects.create(adjudicator=reviewer.adjudicator, item_id=item, **decision)
            Tile.objects.filter(pk=corrected[item].pk).update(case=case)
