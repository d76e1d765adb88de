"""The Rounds tab: each round's progress, and starting another. It gives no answer away."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from cytoquorum.analysis.wording import counted
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.rounds import FIRST_ROUND, Round
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.rounds import progress, starting
from cytoquorum.annotate.views.access import Request, for_coordinators
from cytoquorum.annotate.views.editing import EditForm, Ticks
from cytoquorum.annotate.views.forms import cleaned, refusals_shown_on

PEOPLE_ON_A_PAGE = 30


def _reachable(study: Study) -> list[Observer]:
    """Those with an account or an invitation, and so not the names of an imported table."""
    return list(study.observers.filter(Q(user__isnull=False) | Q(links__isnull=False)).distinct())


class StartForm(forms.Form):
    """What starting a round and making a test share."""

    people = forms.TypedMultipleChoiceField(
        label="Who takes part",
        help_text="You can add people later, once you have invited them.",
        widget=forms.CheckboxSelectMultiple,
        coerce=int,
        error_messages={
            "required": "Choose who takes part.",
            "invalid_choice": "Someone whom you ticked has left the study, or lost their link. Check the list.",
        },
    )
    only_this_round = forms.BooleanField(
        label="Those who have not answered yet do only this",
        help_text="Otherwise they first label the study's images, like everyone else.",
        required=False,
    )
    name = forms.CharField(label="Name (optional)", max_length=60, required=False)
    newest = forms.IntegerField(required=False, widget=forms.HiddenInput)  # of the rounds and tests that they saw

    def __init__(self, study: Study, data: QueryDict | None) -> None:
        self.offered = {one.pk: one for one in _reachable(study)}
        self.latest = Round.with_tests.filter(study=study).latest("id")
        ticked = [pk for pk, one in self.offered.items() if not one.left_out_reason]
        super().__init__(data and data.copy(), initial={"people": ticked, "newest": self.latest.pk})
        self.fields["people"].choices = [(pk, one.name) for pk, one in self.offered.items()]  # type: ignore[attr-defined]

    def clean_people(self) -> list[Observer]:
        return [self.offered[pk] for pk in set(self.cleaned_data["people"])]

    def clean(self) -> None:
        """A round that has answers stays, so two people must not both start the one that they had agreed on."""
        if (self.cleaned_data.pop("newest", None) or self.latest.pk) < self.latest.pk:
            self.data["newest"] = self.latest.pk  # type: ignore[index]
            raise forms.ValidationError(
                f"While this page was open, someone made “{self.latest.title}”. To add yours too, send this again."
            )


class RoundForm(StartForm):
    images = forms.ChoiceField(
        label="Images",
        choices={"all": "All", "disputed": "The disputed ones", "sample": "A random sample"},
        initial="all",
        widget=forms.RadioSelect,
    )
    sample = forms.IntegerField(label="Images in the sample", min_value=1, required=False)
    aid = forms.ChoiceField(
        label="Shown beside each image",
        help_text="An aid is fixed now. Images that have no votes yet can have none, and are left out of the round.",
        choices={
            "": "Nothing: the round is blind",
            Round.Aid.TALLIES.value: "How many chose each answer before",
            Round.Aid.MODEL.value: "The model's suggestion",
        },
        initial="",
        required=False,
        widget=forms.RadioSelect,
    )
    based_on = forms.TypedChoiceField(
        label="Take the disputes and tallies of round", coerce=int, required=False, empty_value=None
    )
    washout_days = forms.IntegerField(
        label="Washout, in days",
        help_text="Each person waits this long after their own last answer on these images, so as to forget them.",
        initial=14,
        min_value=0,
        max_value=starting.LONGEST_WASHOUT,
    )
    field_order = ["images", "sample", "aid", "based_on", "washout_days"]

    def __init__(self, study: Study, data: QueryDict | None) -> None:
        super().__init__(study, data)
        rounds = list(study.rounds.values_list("number", "name"))
        self.fields["based_on"].choices = rounds  # type: ignore[attr-defined]
        self.initial["based_on"] = study.counting_round
        if len(rounds) == 1:
            del self.fields["based_on"]
        if study.question.is_number:  # which has no disputes, and no models
            for name, unfit in ("images", "disputed"), ("aid", Round.Aid.MODEL):
                field: Any = self.fields[name]
                field.choices = [choice for choice in field.choices if choice[0] != unfit]


class PeopleForm(EditForm):
    people = Ticks(label="Who takes part", required=False)

    def __init__(self, round: Round, data: QueryDict | None = None) -> None:
        self.members = starting.people_of(round)
        self.offered = {
            str(one.pk): one for one in sorted({*_reachable(round.study), *self.members}, key=lambda one: one.pk)
        }
        super().__init__(data, initial={"people": [str(one.pk) for one in self.members]}, auto_id=False)
        self.fields["people"].choices = [(pk, one.name) for pk, one in self.offered.items()]  # type: ignore[attr-defined]


def cards(request: Request, rounds: Iterable[Round]) -> list[dict[str, Any]]:
    """For each, the context of `design/round_card.html`."""
    standings = progress.Standings()
    return [_card(request, round, standings) for round in rounds]


def _card(request: Request, round: Round, standings: progress.Standings) -> dict[str, Any]:
    form = PeopleForm(round)
    page = Paginator(form.members, PEOPLE_ON_A_PAGE).get_page(request.GET.get(f"page{round.number}"))
    images, has_votes = progress.images_in(round), starting.has_votes(round)
    return {
        "round": round,
        "images": images,
        "other_images": round.study.items.filter(excluded_reason="").count() - images,
        "may_count": not round.is_test and (has_votes or round.number == FIRST_ROUND),
        "may_remove": not has_votes and round.number != FIRST_ROUND,
        "page": page,
        "standings": standings.of(round, list(page)),
        "form": form,
    }


@for_coordinators
def overview(request: Request, study: Study) -> HttpResponse:
    form = RoundForm(study, request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form):
            round = starting.start_round(study=study, by=request.user, **form.cleaned_data)
            size = counted(progress.images_in(round), "image")
            messages.success(request, f"Started “{round.title}”, of {size}.")
            return redirect("rounds", study.slug)
    rounds = list(study.rounds.all())
    is_plain = len(rounds) == 1 and not study.observers.filter(in_first_round=False).exists()
    shown = [] if is_plain else cards(request, rounds)
    return render(request, "design/rounds.html", {"study": study, "form": form, "cards": shown})


def _round(study: Study, pk: int) -> Round:
    return get_object_or_404(Round.with_tests, study=study, pk=pk)


def _back(round: Round) -> HttpResponse:
    return redirect("staff-tests" if round.is_test else "rounds", round.study.slug)


@for_coordinators
@require_POST
def set_people(request: Request, study: Study, pk: int) -> HttpResponse:
    round = _round(study, pk)
    form = PeopleForm(round, request.POST)
    starting.set_people(round=round, by=request.user, people=[form.offered[pk] for pk in cleaned(form)["people"]])
    messages.success(request, f"Saved who takes part in “{round.title}”.")
    return _back(round)


@for_coordinators
@require_POST
def let_count(request: Request, study: Study, pk: int) -> HttpResponse:
    round = _round(study, pk)
    starting.let_count(round=round, by=request.user)
    messages.success(request, f"“{round.title}” gives the final labels of its images.")
    return _back(round)


@for_coordinators
@require_POST
def remove(request: Request, study: Study, pk: int) -> HttpResponse:
    round = _round(study, pk)
    starting.remove_round(round=round, by=request.user)
    messages.success(request, f"Removed “{round.title}”.")
    return _back(round)


urlpatterns = [
    path("rounds/", overview, name="rounds"),
    path("rounds/<int:pk>/people/", set_people, name="round-people"),
    path("rounds/<int:pk>/count/", let_count, name="count-round"),
    path("rounds/<int:pk>/remove/", remove, name="remove-round"),
]
