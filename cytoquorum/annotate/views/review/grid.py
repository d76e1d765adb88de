"""A reviewer's pages: what they were asked to review, the grid, and a patient's counts. They name no other image."""

from django import forms
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import Http404, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_POST

from cytoquorum.analysis.cutouts import review as science
from cytoquorum.analysis.cutouts.names import MODEL_NAMES
from cytoquorum.analysis.errors import InputError
from cytoquorum.annotate.classifiers import patients, suggesting
from cytoquorum.annotate.items import pictures
from cytoquorum.annotate.labelling import grid
from cytoquorum.annotate.models.reviews import Review, Reviewer, Tile
from cytoquorum.annotate.people import reviewers
from cytoquorum.annotate.views.access import Request, for_reviewers, for_the_same_account
from cytoquorum.annotate.views.forms import cleaned, typed
from cytoquorum.annotate.views.pictures import TILE, thumbnail, tile_of

CELLS_ON_A_PAGE = 200


def _reviews(reviewer: Reviewer) -> QuerySet[Review]:
    assert reviewer.user
    return reviewers.open_to(reviewer.study, reviewer.user).exclude(sample__in_review=False).select_related("sample")


def _patient(reviewer: Reviewer, pk: int) -> Review:
    return get_object_or_404(_reviews(reviewer), pk=pk, kind=Review.Kind.PATIENT)


@for_reviewers
def assigned(request: Request, reviewer: Reviewer) -> HttpResponse:
    page = Paginator(_reviews(reviewer).order_by("-sample", "id"), 50).get_page(request.GET.get("page"))
    rows = [(review, *grid.progress(review)) for review in page]
    return render(request, "review/assigned.html", {"study": reviewer.study, "rows": rows, "page": page})


@for_reviewers
@ensure_csrf_cookie
def show(request: Request, reviewer: Reviewer, pk: int) -> HttpResponse:
    review = get_object_or_404(_reviews(reviewer), pk=pk)
    if review.signed_at:
        return redirect("patient", reviewer.study.slug, pk)
    suggesting.keep_up(review, at_once=True)
    context = {"study": reviewer.study, "review": review, "reviewer": reviewer, "choices": review.choices}
    return render(request, "review/grid.html", context | {"instructions": reviewer.study.current_instructions()})


class ActionForm(forms.Form):
    action = forms.ChoiceField(choices=[(name, name) for name in ("look", "accept", "undo")])
    token = forms.CharField(required=False)
    answers = forms.JSONField(required=False)
    correcting = forms.BooleanField(required=False)

    def clean_answers(self) -> dict[int, int]:
        try:
            return {int(tile): int(label) for tile, label in (self.cleaned_data["answers"] or {}).items()}
        except (AttributeError, OverflowError, TypeError, ValueError):
            raise forms.ValidationError("Give a label's id for each image's id.") from None


@for_the_same_account
@for_reviewers
@require_POST
def act(request: Request, reviewer: Reviewer, pk: int) -> HttpResponse:
    """Do what the reviewer asks, and reply with the pages that they lack."""
    review, sent = get_object_or_404(_reviews(reviewer), pk=pk), cleaned(ActionForm(request.POST))
    action, reply = sent.pop("action"), {}
    if action == "accept":
        grid.accept(review=review, reviewer=reviewer, **sent)
    elif action == "undo":
        grid.undo(review=review, reviewer=reviewer, token=sent["token"])
    else:
        own = review.tiles.filter(answered_by=reviewer, answered_at__isnull=False).order_by("-answered_at")
        reply = {"progress": grid.progress(review), "last": own.values_list("page__token", flat=True).first()}
    job = suggesting.keep_up(review)
    have, skip = ([token.replace("\0", "") for token in request.POST.getlist(name)] for name in ("have", "skip"))
    pages = grid.deal(review, reviewer, have, first=sent["token"] if action == "look" else "", skip=skip)
    return JsonResponse({**reply, "pages": pages, "sorting": bool(job and job.active), "error": job and job.error})


def _shown_tile(reviewer: Reviewer, pk: int, tile: int) -> Tile:
    review = get_object_or_404(_reviews(reviewer), pk=pk)
    return get_object_or_404(grid.showable(review), pk=tile, page__seen_by=reviewer)


@for_reviewers
def small(request: Request, reviewer: Reviewer, pk: int, tile: int) -> HttpResponse:
    try:
        return thumbnail(reviewer.study, grid.image_of(_shown_tile(reviewer, pk, tile)).file)
    except (InputError, FileNotFoundError):
        raise Http404 from None


@for_reviewers
def large(request: Request, reviewer: Reviewer, pk: int, tile: int) -> HttpResponse:
    image = grid.image_of(_shown_tile(reviewer, pk, tile))
    picture = pictures.for_viewer(reviewer.study, image, "grid-tile", pk, tile)
    return JsonResponse(picture | {"wider": tile if image.source else None})


@for_reviewers
def large_part(request: Request, reviewer: Reviewer, pk: int, tile: int, **place: int) -> HttpResponse:
    return tile_of(reviewer.study, grid.image_of(_shown_tile(reviewer, pk, tile)), 0, **place)


@for_reviewers
def surroundings(request: Request, reviewer: Reviewer, pk: int) -> HttpResponse:
    if not (tile := typed(request.GET, "turn")).isdecimal():
        raise Http404
    image = grid.image_of(_shown_tile(reviewer, pk, int(tile[:18])))
    return JsonResponse(pictures.surroundings(reviewer.study, image))


@for_reviewers
def patient(request: Request, reviewer: Reviewer, pk: int) -> HttpResponse:
    review = _patient(reviewer, pk)
    found, sample = patients.patient_of(review), review.sample
    assert sample
    cutoff, counts = patients.cutoff_of(sample), found.counts or {}
    # The cells that a reader wants to check: those of the cut-off, or else the scarce ones, or else the scarcest.
    present = sorted((name for name in counts if counts[name].confirmed), key=lambda name: counts[name].count)
    scarce = [name for name in present if counts[name].count < science.RARE_SHARE * found.images]
    shown = [request.GET["cells"]] if "cells" in request.GET else [cutoff.label] if cutoff else scarce or present[:1]
    answered = review.tiles.filter(answered_at__isnull=False).select_related("prediction", "page").order_by("id")
    context = {
        "study": reviewer.study,
        "sample": sample,
        "patient": found,
        "cutoff": cutoff,
        "model_name": MODEL_NAMES[sample.model],
        "finished_at": answered.order_by("answered_at").values_list("answered_at", flat=True).last(),
        "rows": [
            (choice, one, *(100 * figure / found.images for figure in (one.count, one.low, one.high)))
            for choice, one in zip(sample.choices, counts.values(), strict=False)
        ],
        "cells": [
            (choice, counts[choice["name"]].confirmed, answered.filter(answer=choice["id"])[:CELLS_ON_A_PAGE])
            for choice in sample.choices
            if counts and choice["name"] in shown
        ],
        "coordinates": reviewer.study.coordinators.contains(request.user),
    }
    return render(request, "review/patient.html", context)


@for_reviewers
def cell(request: Request, reviewer: Reviewer, pk: int, tile: int) -> HttpResponse:
    found = get_object_or_404(_patient(reviewer, pk).tiles, pk=tile, answered_at__isnull=False)
    assert found.page
    if found.item_id:
        grid.note_seen(reviewer=reviewer, pages=[found.page])
    return thumbnail(reviewer.study, grid.image_of(found).file, grid.TILE_SIDE)  # as the grid has just drawn it


@for_reviewers
@require_POST
def the_rest(request: Request, reviewer: Reviewer, pk: int) -> HttpResponse:
    patients.review_the_rest(review=(review := _patient(reviewer, pk)))
    return redirect(review)


@for_reviewers
@require_POST
def sign_off(request: Request, reviewer: Reviewer, pk: int) -> HttpResponse:
    patients.sign_off(review=_patient(reviewer, pk), reviewer=reviewer, version=typed(request.POST, "version"))
    return redirect("patient", reviewer.study.slug, pk)


urlpatterns = [
    path("", assigned, name="reviews"),
    path("<int:pk>/", show, name="grid"),
    path("<int:pk>/answer/", act, name="grid-answer"),
    path("<int:pk>/thumbnails/<int:tile>", small, name="grid-thumbnail"),
    path("<int:pk>/images/<int:tile>/", large, name="grid-image"),
    path(f"<int:pk>/images/<int:tile>/tiles/{TILE}", large_part, name="grid-tile"),
    path("<int:pk>/surroundings/", surroundings, name="grid-surroundings"),
    path("<int:pk>/counts/", patient, name="patient"),
    path("<int:pk>/counts/thumbnails/<int:tile>", cell, name="patient-cell"),
    path("<int:pk>/rest/", the_rest, name="review-the-rest"),
    path("<int:pk>/sign/", sign_off, name="sign-off"),
]
