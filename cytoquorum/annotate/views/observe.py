"""The observer's pages: the welcome, the labelling page, and the requests that this page makes."""

import itertools

from django import forms
from django.http import HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import include, path
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_POST

from cytoquorum.annotate.items import pictures, tiles
from cytoquorum.annotate.labelling import later_rounds, observing, practice
from cytoquorum.annotate.labelling.answers import read_answer
from cytoquorum.annotate.models.crowds import Crowd, KnownItem
from cytoquorum.annotate.models.items import SHOWABLE
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.questions import Example, Label, Question
from cytoquorum.annotate.models.rounds import FIRST_ROUND
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.people import members
from cytoquorum.annotate.studies import design
from cytoquorum.annotate.studies.labels import LABEL_KEYS
from cytoquorum.annotate.views.access import Request, for_members, for_observers, for_the_same_account
from cytoquorum.annotate.views.forms import typed
from cytoquorum.annotate.views.people import volunteers
from cytoquorum.annotate.views.pictures import turns_in_view
from cytoquorum.annotate.views.review import adjudication


def _briefing(observer: Observer) -> dict[str, object]:
    study = observer.study
    return {
        "study": study,
        "observer": observer,
        "instructions": study.current_instructions(),
    }


class WelcomeForm(forms.Form):
    version = forms.IntegerField(widget=forms.HiddenInput)
    experience = forms.ChoiceField(
        label="How well do you know such images?", choices=Observer.Experience.choices, widget=forms.RadioSelect
    )
    colour_vision = forms.ChoiceField(
        label="How is your colour vision?", choices=Observer.ColourVision.choices, widget=forms.RadioSelect
    )


@for_observers
def welcome(request: Request, observer: Observer) -> HttpResponse:
    version = observer.study.instructions_version
    form = WelcomeForm(request.POST or None, initial={**forms.model_to_dict(observer), "version": version})
    if form.is_valid():
        if form.cleaned_data["version"] == version:  # else they changed while being read, and are shown again
            members.accept_instructions(observer=observer, **form.cleaned_data)
        return redirect("observe", observer.study.slug)
    checks = {"crowd": Crowd.of(observer.study), "practice": practice.items_due(observer)}
    checks["has_tests"] = observer.study.known_items.filter(role=KnownItem.Role.TEST).exists()
    checks["label_changes"] = design.label_changes_since(observer.study, observer.accepted_version)
    return render(request, "observe/welcome.html", {**_briefing(observer), **checks, "form": form})


@for_observers
@ensure_csrf_cookie
def label(request: Request, observer: Observer) -> HttpResponse:
    study = observer.study
    if observer.accepted_version != study.instructions_version and study.state != Study.State.CLOSED:
        return redirect("welcome", study.slug)
    crowd = Crowd.of(study)
    asked = [
        (question, _choices(question), crowd.ask_sure and question.number == study.lead_question)
        for question in study.questions.prefetch_related("labels")
    ]
    context = {
        "has_images": study.items.filter(SHOWABLE).exists(),
        "total": _turns_in_all(observer, crowd),
        "test": later_rounds.rounds_of(observer).exclude(pass_percent=None).last(),
        "roughly": crowd.repeat_percent > 0,
        "asked": asked,
        "first_picture": observing.first_address(observer),
        "crowded": any(question.is_number or len(choices) > 9 for question, choices, _ in asked),
    }
    return render(request, "observe/label.html", {**_briefing(observer), **context})


def _choices(question: Question) -> list[tuple[Label | str, str]]:
    """Each label with the key of its "unsure" button, for as long as there are keys."""
    labels = list(question.labels.all())
    spare_keys = [key for key in LABEL_KEYS if key not in {label.key for label in labels}]
    return list(itertools.zip_longest(labels, spare_keys[: len(labels)], fillvalue=""))


def _turns_in_all(observer: Observer, crowd: Crowd) -> int:
    """What their progress is measured against; 0 in a crowd, where everyone does as many as they like."""
    study = observer.study
    if study.mode != Study.Mode.PANEL and observer.in_first_round:
        return 0
    left = sum(later_rounds.left(observer, one) for one in later_rounds.rounds_of(observer))
    if not observer.in_first_round:
        return observer.answered + left
    done = observer.votes.standing().exclude(round=FIRST_ROUND)  # also in rounds that they have left
    later = left + done.values("round", "item").distinct().count()
    practised = practice.items_of(study).count() if observer.practice else practice.items_due(observer)
    return later + round((study.items.filter(SHOWABLE).count() - practised) * (1 + crowd.repeat_percent / 100))


@for_the_same_account
@for_observers
@require_POST
def answer(request: Request, observer: Observer) -> HttpResponse:
    """Do what the observer asks, and reply with their queue, so that a vote costs one request."""
    return JsonResponse(observing.act(observer, read_answer(request.POST)))


@for_observers
def surroundings(request: Request, observer: Observer) -> HttpResponse:
    turns = turns_in_view(observer).select_related("item__source")
    turn = get_object_or_404(turns, token=typed(request.GET, "turn"))
    return JsonResponse(pictures.surroundings(observer.study, turn.item, turn.orientation))


@for_members
def example(request: Request, study: Study, pk: int) -> HttpResponse:
    file = get_object_or_404(Example, pk=pk, label__question__study=study).file
    encoded = pictures.example(file, whole="whole" in request.GET)
    return HttpResponse(encoded, content_type=tiles.media_type(encoded))


urlpatterns = [
    path("", label, name="observe"),
    path("welcome/", welcome, name="welcome"),
    path("answer/", answer, name="answer"),
    path("surroundings/", surroundings, name="surroundings"),
    path("contribution/", volunteers.contribution, name="contribution"),
    path("adjudicate/", adjudication.as_observer, name="adjudicate"),
    path("examples/<int:pk>.png", example, name="example"),
    path("", include("cytoquorum.annotate.views.pictures")),
]
