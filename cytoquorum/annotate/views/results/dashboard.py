"""The dashboard's tabs, and the truth table that one of them takes."""

from typing import Any

from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from cytoquorum.analysis.errors import InputError
from cytoquorum.annotate.models.results import Truth
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.results import snapshots, truths
from cytoquorum.annotate.results.selection import Selection, item_columns
from cytoquorum.annotate.views.access import Request, for_coordinators
from cytoquorum.annotate.views.forms import UploadForm, back, cleaned
from cytoquorum.annotate.views.live import live_page
from cytoquorum.annotate.views.navigation import SIDEBAR

TABS = {page.argument or snapshots.SUMMARY: tab for tab in SIDEBAR["Results"] for page in (tab, *tab.parts)}  # by page
OF_LABELS = {"checks", "estimate", "planner", "groups", "truth"}  # the pages that mean nothing for a number


@for_coordinators
def dashboard(request: Request, study: Study, tab: str = snapshots.SUMMARY) -> HttpResponse:
    if tab not in TABS:
        raise Http404
    question = study.questions.get(number=Selection.read(study, request.GET.dict()).question or study.lead_question)
    unfit = OF_LABELS if question.is_number else set() if question.number == study.lead_question else {"truth"}
    parts = [part for part in TABS[tab].parts if part.argument not in unfit and part.is_useful(study)]
    page = tab if tab != "comparisons" else parts[0].argument if parts else "by"
    context: dict[str, Any] = {
        "tab_name": TABS[tab].title,
        "parts": [(part.title.format(study=study), part.url(study.slug), part.argument == page) for part in parts],
        "unfit": page in unfit,
        "columns": item_columns(study) if page == "by" else [],
        "truth": Truth.objects.filter(study=study).first() if page == "truth" else None,
    }
    return live_page(request, study, page, "results/dashboard.html", **context)


@for_coordinators
@require_POST
def try_again(request: Request, study: Study) -> HttpResponse:
    snapshots.forget_failures(study=study)
    return back(request, "dashboard", study.slug)


@for_coordinators
@require_POST
def add_truth(request: Request, study: Study) -> HttpResponse:
    return redirect(truths.read_upload.enqueue(study, by=request.user, **cleaned(UploadForm(request.POST))))


@for_coordinators
@require_POST
def remove_truth(request: Request, study: Study) -> HttpResponse:
    truths.remove_truth(study=study, by=request.user, edition=request.POST.get("edition", ""))
    return redirect("dashboard-tab", study.slug, "truth")


@for_coordinators
def truth_labels(request: Request, study: Study) -> HttpResponse:
    """Say which of the study's labels each of the truth table's is."""
    if (truth := Truth.objects.filter(study=study).first()) is None:
        return redirect("dashboard-tab", study.slug, "truth")
    rows = truths.label_choices(truth)
    if request.method != "POST":
        context = {"study": study, "truth": truth, "rows": rows, "labels": study.labels.all()}
        return render(request, "results/truth_labels.html", context)
    if request.POST.get("edition") != truth.edition:
        raise InputError(truths.CHANGED_MEANWHILE)
    meanings: dict[str, int | None] = {"other": None, "none": truths.NO_TRUTH}
    meanings |= {str(pk): pk for pk in study.labels.values_list("id", flat=True)}
    chosen = {}
    for index, (text, _, _) in enumerate(rows):
        if (choice := request.POST.get(f"label-{index}", "")) not in meanings:
            raise InputError(f"Say which of the study's labels “{text}” is.")
        chosen[text] = meanings[choice]
    truths.map_labels(truth=truth, by=request.user, labels=chosen)
    return redirect("dashboard-tab", study.slug, "truth")


urlpatterns = [
    path("dashboard/", dashboard, name="dashboard"),
    path("dashboard/try-again/", try_again, name="retry-results"),
    path("dashboard/truth/add/", add_truth, name="add-truth"),
    path("dashboard/truth/labels/", truth_labels, name="truth-labels"),
    path("dashboard/truth/remove/", remove_truth, name="remove-truth"),
    path("dashboard/<slug:tab>/", dashboard, name="dashboard-tab"),
]
