"""Editing a study: its wording, plan, examples and state. Also its log."""

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST

from cytoquorum.analysis.errors import InputError
from cytoquorum.annotate.core.database import changing
from cytoquorum.annotate.items import examples
from cytoquorum.annotate.models.questions import Example, Label
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.people import members
from cytoquorum.annotate.studies import design
from cytoquorum.annotate.studies.consequences import Consequence, consequences
from cytoquorum.annotate.studies.questions import question_drafts
from cytoquorum.annotate.views.access import Request, for_coordinators
from cytoquorum.annotate.views.blinding import TELLING_LINES
from cytoquorum.annotate.views.design.study_form import StudyForm
from cytoquorum.annotate.views.forms import cleaned, refusals_shown_on


@for_coordinators
def edit(request: Request, study: Study) -> HttpResponse:
    unconfirmed: list[Consequence] = []
    form = _study_form(study, None)
    if request.method == "POST":
        with changing(study):  # so that nothing else is stored between comparing and saving
            study.refresh_from_db()
            form = _study_form(study, request.POST)
            asked = _consequences(study, form) if form.is_valid() else []
            if not {one.subject for one in asked} <= set(request.POST.getlist("confirmed")):
                unconfirmed = asked
            elif form.is_valid():
                changed = design.edit_study(study=study, by=request.user, **form.changes())
                messages.success(request, " ".join(["Saved.", *map(str, changed)]))
                return redirect(study)
    return render(request, "design/settings.html", {"study": study, "form": form, "unconfirmed": unconfirmed})


def _study_form(study: Study, data: QueryDict | None) -> StudyForm:
    current = study.current_instructions()
    wording = {"instructions": current.text, "when_unsure": current.when_unsure}
    numbers = list(study.questions.values_list("number", flat=True))
    return StudyForm(data, forms.model_to_dict(study) | wording, question_drafts(study), numbers)


def _consequences(study: Study, form: StudyForm) -> list[Consequence]:
    with refusals_shown_on(form):
        return consequences(study, form.drafts)
    return []


class ExampleForm(forms.Form):
    label = forms.IntegerField()
    caption = forms.CharField(required=False, max_length=200)


@for_coordinators
def instructions(request: Request, study: Study) -> HttpResponse:
    labels = Label.objects.filter(question__study=study).select_related("question")
    if request.method == "POST":
        data = cleaned(ExampleForm(request.POST))
        label = get_object_or_404(labels, pk=data["label"])
        files = [(file.name or "", file) for file in request.FILES.getlist("images")]
        examples.add_examples(label=label, by=request.user, files=files, caption=data["caption"])
        return redirect("instructions", study.slug)
    context = {
        "study": study,
        "instructions": study.current_instructions(),
        "earlier": study.instructions.exclude(version=study.instructions_version).reverse(),
        "labels": labels.order_by("question__position", "position"),
        "several": study.questions.count() > 1,
    }
    return render(request, "design/instructions.html", context)


@for_coordinators
@require_POST
def remove_example(request: Request, study: Study, pk: int) -> HttpResponse:
    examples.remove_example(example=get_object_or_404(Example, pk=pk, label__question__study=study), by=request.user)
    return redirect("instructions", study.slug)


class StateForm(forms.Form):
    state = forms.ChoiceField(choices=Study.State.choices)


@for_coordinators
@require_POST
def set_state(request: Request, study: Study) -> HttpResponse:
    state = cleaned(StateForm(request.POST))["state"]
    if study.state not in (state, request.POST.get("was", study.state)):
        raise InputError(f"The study is {study.state} by now, so nothing was changed.")
    design.change_settings(study=study, by=request.user, state=state)
    return redirect(study)


@for_coordinators
@require_POST
def unblind(request: Request, study: Study) -> HttpResponse:
    members.note_results_seen(study=study, user=request.user)
    onward = request.POST.get("next", "")
    return redirect(onward if "/" in onward and url_has_allowed_host_and_scheme(onward, request.get_host()) else study)


@for_coordinators
def log(request: Request, study: Study) -> HttpResponse:
    telling = study.events.none() if study.seen_results.contains(request.user) else study.events.filter(TELLING_LINES)
    page = Paginator(study.events.exclude(pk__in=telling), 100).get_page(request.GET.get("page"))
    return render(request, "studies/log.html", {"study": study, "page": page, "hidden": telling.count()})


urlpatterns = [
    path("settings/", edit, name="settings"),
    path("instructions/", instructions, name="instructions"),
    path("examples/<int:pk>/remove/", remove_example, name="remove-example"),
    path("state/", set_state, name="set-state"),
    path("unblind/", unblind, name="unblind"),
    path("log/", log, name="log"),
]
