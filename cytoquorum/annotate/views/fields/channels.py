"""The page on which a coordinator gives each channel its name, role, colour and range."""

import numpy as np
from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.cache import patch_cache_control

from cytoquorum.analysis.imaging.display import Display, composite, png_bytes, scale_channels
from cytoquorum.analysis.imaging.image import Image
from cytoquorum.annotate.core.jobs import ACTIVE
from cytoquorum.annotate.fields import catalogue, field_uploads
from cytoquorum.annotate.items.images import load_image
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.views.access import Request, for_coordinators
from cytoquorum.annotate.views.fields.forms import DisplayForm

SAMPLES = 4
SAMPLE_SIDE = 400


@for_coordinators
def channels(request: Request, study: Study) -> HttpResponse:
    if not study.display:
        return render(request, "fields/channels.html", {"study": study})
    display, first_uncut = Display.from_json(study.display), study.fields.filter(is_cut=False).first()
    if request.method == "POST":
        if "propose" in request.POST:
            field_uploads.propose_display.enqueue(study, by=request.user)
        else:
            catalogue.set_display(study=study, by=request.user, display=DisplayForm(display, request.POST).chosen())
            messages.success(request, "Saved. Every image of the study is now shown this way.")
            if "next" in request.POST and first_uncut:
                return redirect(first_uncut)
        return redirect("channels", study.slug)
    context = {
        "study": study,
        "display": display,
        "form": DisplayForm(display),
        "samples": range(len(_sample_files(study))),
        "has_votes": study.votes.exists(),
        "first_uncut": first_uncut,
        "jobs": field_uploads.propose_display.jobs(study).filter(state__in=ACTIVE),
    }
    return render(request, "fields/channels.html", context)


@for_coordinators
def sample(request: Request, study: Study, number: int) -> HttpResponse:
    """A row of the composite and each channel in grey, in the display that the page's form would save."""
    files = _sample_files(study)
    if number >= len(files):
        raise Http404
    display = Display.from_json(study.display)
    display = DisplayForm(display, request.GET).chosen() if request.GET else display
    pixels = _middle(load_image(files[number]))
    greys = list(np.moveaxis(scale_channels(pixels, display), 2, 0)) if display.panels else []
    gap = np.full((len(pixels), pixels.shape[1] // 50 + 1, 3), 255, np.uint8)
    parts = [composite(pixels, display), *(part for grey in greys for part in (gap, np.dstack([grey] * 3)))]
    response = HttpResponse(png_bytes(np.hstack(parts)), content_type="image/png")
    patch_cache_control(response, private=True, max_age=10 if request.GET else 0)  # The page checks it, then shows it.
    return response


def _sample_files(study: Study) -> list[str]:
    files = list(study.fields.values_list("overview", flat=True))
    files = files or list(study.items.exclude(file="").order_by("id").values_list("file", flat=True)[:1000])
    return files[:: max(1, len(files) // SAMPLES)][:SAMPLES]


def _middle(image: Image) -> np.ndarray:
    top, left = (max(0, (length - SAMPLE_SIDE) // 2) for length in image.pixels.shape[:2])
    return image.pixels[top : top + SAMPLE_SIDE, left : left + SAMPLE_SIDE]


urlpatterns = [
    path("fields/channels/", channels, name="channels"),
    path("fields/channels/<int:number>.png", sample, name="channels-sample"),
]
