"""The coordinator's page of images: adding them, looking through them, excluding and deleting them."""

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Exists, Max, OuterRef
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.utils.cache import patch_cache_control
from django.views.decorators.http import require_POST

from cytoquorum.analysis.errors import InputError
from cytoquorum.annotate.core.jobs import ACTIVE
from cytoquorum.annotate.items import details, pictures, selections
from cytoquorum.annotate.items.image_uploads import add_upload
from cytoquorum.annotate.items.images import load_image
from cytoquorum.annotate.models.items import Item
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.views.access import Request, for_coordinators
from cytoquorum.annotate.views.forms import UploadForm, back, cleaned, typed
from cytoquorum.annotate.views.pictures import thumbnail

PER_PAGE = 48


class ImagesForm(UploadForm):
    group_column = forms.CharField(required=False, max_length=200)
    ignore_folders = forms.BooleanField(required=False)


@for_coordinators
def overview(request: Request, study: Study) -> HttpResponse:
    if request.method == "POST":
        return redirect(add_upload.enqueue(study, by=request.user, **cleaned(ImagesForm(request.POST))))
    shown = selections.selected(study, typed(request.GET, "show"), typed(request.GET, "search"))
    answered = ~Exists(details.deletable(Item.objects.filter(pk=OuterRef("pk"))))
    listed = shown.order_by("id").annotate(answered=answered).prefetch_related("flags")
    context = {
        "study": study,
        "newest": study.items.aggregate(Max("id"))["id__max"],
        "any_items": study.items.exists(),
        "any_deletable": details.deletable(shown).exists(),
        "page": Paginator(listed, PER_PAGE).get_page(request.GET.get("page")),
        "jobs": add_upload.jobs(study).filter(state__in=ACTIVE),
    }
    return render(request, "images/images.html", context)


@for_coordinators
def small_picture(request: Request, study: Study, pk: int) -> HttpResponse:
    return thumbnail(study, get_object_or_404(study.items.exclude(file=""), pk=pk).file)


@for_coordinators
def picture(request: Request, study: Study, pk: int) -> HttpResponse:
    item = get_object_or_404(study.items.exclude(file=""), pk=pk)
    response = HttpResponse(pictures.png(study, load_image(item.file)), content_type="image/png")
    patch_cache_control(response, private=True, max_age=60)
    return response


class ExclusionForm(forms.Form):
    reason = forms.CharField(required=False, max_length=1000)


@for_coordinators
@require_POST
def exclude(request: Request, study: Study, pk: int) -> HttpResponse:
    """Exclude the item, or put it back, and return to the page that asked."""
    item = get_object_or_404(study.items, pk=pk)
    if "include" in request.POST:
        details.include(item=item, by=request.user)
    elif item.excluded_reason:
        raise InputError(f"{item.name} is excluded already, because: {item.excluded_reason}")
    else:
        details.exclude(item=item, by=request.user, **cleaned(ExclusionForm(request.POST)))
    return back(request, "images", study.slug)


@for_coordinators
@require_POST
def delete(request: Request, study: Study, pk: int) -> HttpResponse:
    item = get_object_or_404(study.items, pk=pk)
    details.delete(item=item, by=request.user)
    messages.success(request, f"Deleted {item.name}.")
    return back(request, "images", study.slug)


class SelectionForm(forms.Form):
    show = forms.CharField(required=False, max_length=20)
    search = forms.CharField(required=False, max_length=255)
    newest = forms.IntegerField(min_value=0, max_value=2**62)


@for_coordinators
@require_POST
def change_selected(request: Request, study: Study) -> HttpResponse:
    """Delete, or put back, all that the page's filters chose."""
    change = selections.delete_selected if "delete" in request.POST else selections.put_back_selected
    return redirect(change.enqueue(study, by=request.user, **cleaned(SelectionForm(request.POST))))


urlpatterns = [
    path("images/", overview, name="images"),
    path("images/<int:pk>.png", picture, name="item-whole"),
    path("images/thumbnails/<int:pk>", small_picture, name="item-picture"),
    path("images/<int:pk>/exclude/", exclude, name="exclude-item"),
    path("images/<int:pk>/delete/", delete, name="delete-item"),
    path("images/selected/", change_selected, name="change-images"),
]
