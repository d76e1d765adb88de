"""Tests of staff: the coordinator's table, and the sheets, which each person can also open for themselves."""

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse

from cytoquorum.annotate.models.items import SHOWABLE
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.results import Truth
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.rounds import staff_tests
from cytoquorum.annotate.views.access import Request, for_coordinators, for_observers
from cytoquorum.annotate.views.design.rounds import StartForm, cards
from cytoquorum.annotate.views.forms import refusals_shown_on
from cytoquorum.annotate.views.pictures import thumbnail

USUAL_SIZE = 20  # images
LATEST = 12  # tests on a page


class StaffTestForm(StartForm):
    answers = forms.ChoiceField(
        label="Right answers",
        choices={"truth": "From the truth table", "final": "The study's final labels"},
        widget=forms.RadioSelect,
    )
    size = forms.IntegerField(
        label="Images",
        help_text="Equally many of each label, as far as there are any. Those of earlier tests are taken last.",
        min_value=1,
        max_value=staff_tests.MOST_IMAGES,
    )
    pass_percent = forms.IntegerField(label="Pass mark, in %", initial=80, min_value=1, max_value=100)
    field_order = ["answers", "size", "pass_percent"]


@for_coordinators
def overview(request: Request, study: Study) -> HttpResponse:
    form = StaffTestForm(study, request.POST or None)
    truth = Truth.objects.filter(study=study).first()
    free = study.items.filter(SHOWABLE, known=None)
    most = min(free.count(), truth.items) if truth else free.exclude(votes=None)[:USUAL_SIZE].count()
    form.initial.update(answers="truth" if truth else "final", size=min(most, USUAL_SIZE) or None)
    if form.is_valid():
        with refusals_shown_on(form):
            test = staff_tests.make_test(study=study, by=request.user, **form.cleaned_data)
            messages.success(request, f"Made “{test.name}”. It waits for each person on their labelling page.")
            return redirect("staff-tests", study.slug)
    page = Paginator(staff_tests.tests_of(study).reverse(), LATEST).get_page(request.GET.get("page"))
    tests = list(page)[::-1]
    sheets = {(sheet.observer, test): sheet for test in tests for sheet in staff_tests.sheets(test)}
    people = sorted({observer for observer, _ in sheets}, key=lambda one: one.name.casefold())
    context = {
        "study": study,
        "form": form,
        "page": page,
        "tests": tests,
        "rows": [(one, [sheets.get((one, test)) for test in tests]) for one in people],
        "cards": cards(request, page),
    }
    return render(request, "people/staff_tests.html", context)


def _sheet(observer: Observer, pk: int) -> staff_tests.Sheet:
    found = staff_tests.sheets(get_object_or_404(staff_tests.tests_of(observer.study), pk=pk), observer)
    if not found:
        raise Http404
    return found[0]


@for_coordinators
def sheet(request: Request, study: Study, pk: int, observer: int) -> HttpResponse:
    found = _sheet(get_object_or_404(study.observers, pk=observer), pk)
    missed = [(mark, reverse("item-picture", args=[study.slug, mark.item_id])) for mark in found.missed]
    back = reverse("staff-tests", args=[study.slug])
    return render(request, "people/sheet.html", {"study": study, "sheet": found, "missed": missed, "back": back})


@for_observers
def own_sheet(request: Request, observer: Observer, pk: int) -> HttpResponse:
    """Its pictures go by their place on the sheet, since an observer never learns an image's name or id."""
    study, found = observer.study, _sheet(observer, pk)
    missed = [(mark, reverse("missed", args=[study.slug, pk, place])) for place, mark in enumerate(found.missed)]
    back = reverse("contribution", args=[study.slug])
    return render(request, "people/sheet.html", {"study": study, "sheet": found, "missed": missed, "back": back})


@for_observers
def missed(request: Request, observer: Observer, pk: int, place: int) -> HttpResponse:
    marks = _sheet(observer, pk).missed[place : place + 1]
    item = get_object_or_404(observer.study.items, pk__in=[mark.item_id for mark in marks])
    return thumbnail(observer.study, item.file)


urlpatterns = [
    path("studies/<slug:slug>/tests/", overview, name="staff-tests"),
    path("studies/<slug:slug>/tests/<int:pk>/<int:observer>/", sheet, name="sheet"),
    path("observe/<slug:slug>/tests/<int:pk>/", own_sheet, name="own-sheet"),
    path("observe/<slug:slug>/tests/<int:pk>/<int:place>.png", missed, name="missed"),
]
