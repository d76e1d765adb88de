"""One observer's results, and pausing them or leaving them out."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from cytoquorum.analysis.errors import InputError
from cytoquorum.annotate.exchange.imports import plans
from cytoquorum.annotate.models.results import Snapshot
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.people import members
from cytoquorum.annotate.views.access import Request, for_coordinators
from cytoquorum.annotate.views.forms import cleaned, previous_page
from cytoquorum.annotate.views.live import live_page

MOST_PICTURES = 12


@for_coordinators
def observer_page(request: Request, study: Study, pk: int) -> HttpResponse:
    observer = get_object_or_404(study.observers, pk=pk)

    def describe(snapshot: Snapshot) -> dict[str, Any]:
        tables = [table for section in snapshot.content["sections"] for table in section["tables"]]
        alone = [row for table in tables if table["names"] == "image" for row in table["rows"][:MOST_PICTURES]]
        items = study.items.filter(name__in=[row["name"] for row in alone]).exclude(file="")
        pictured = {item.name: item for item in items}
        return {
            "alone": [(pictured[row["name"]], row["cells"]) for row in alone if row["name"] in pictured],
            # One from before they were left out, or brought back, would show the wrong way round.
            "preview_fits": snapshot.content.get("left_out") == bool(observer.left_out_reason),
        }

    return live_page(
        request,
        study,
        f"observer-{pk}",
        "results/observer.html",
        describe,
        observer=observer,
        section_url=reverse("people", args=[study.slug]),
    )


class ReasonForm(forms.Form):
    reason = forms.CharField(max_length=1000)


def _back(request: Request, study: Study, pk: int) -> HttpResponse:
    return redirect(previous_page(request) or reverse("observer", args=[study.slug, pk], query=request.GET))


@for_coordinators
@require_POST
def leave_out(request: Request, study: Study, pk: int) -> HttpResponse:
    observer = get_object_or_404(study.observers, pk=pk)
    if observer.left_out_reason and "pause" not in request.POST:
        raise InputError(f"{observer.name} is left out already, because: {observer.left_out_reason}")
    measure, done = (members.pause, "paused") if "pause" in request.POST else (members.leave_out, "left out")
    measure(observer=observer, by=request.user, **cleaned(ReasonForm(request.POST)))
    reopened = "" if study.mode == Study.Mode.PANEL else " Images that depended on them take votes again."
    messages.success(request, f"{observer.name} is {done}. Their votes are kept, and don't count.{reopened}")
    return _back(request, study, pk)


@for_coordinators
@require_POST
def bring_back(request: Request, study: Study, pk: int) -> HttpResponse:
    observer = get_object_or_404(study.observers, pk=pk)
    reason = cleaned(ReasonForm(request.POST)) if "reason" in request.POST else {}
    with plans.counting_more_observers(study, request.user, pk) as effects:
        members.bring_back(observer=observer, by=request.user, **reason)
    messages.success(request, " ".join([f"{observer.name} takes part again, and their votes count.", *effects]))
    return _back(request, study, pk)


urlpatterns = [
    path("observers/<int:pk>/", observer_page, name="observer"),
    path("observers/<int:pk>/leave-out/", leave_out, name="leave-out"),
    path("observers/<int:pk>/bring-back/", bring_back, name="bring-back"),
]
