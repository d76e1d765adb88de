"""The coordinator's pages for the practice and for the hidden checks. Both show answers, so both count as results."""

from collections.abc import Iterable

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count
from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from cytoquorum.analysis.crowds.trust import ENOUGH
from cytoquorum.annotate.core.database import name_contains, writing
from cytoquorum.annotate.labelling import crowd_options, hidden_checks, known_items, practice
from cytoquorum.annotate.models.crowds import Crowd, KnownItem
from cytoquorum.annotate.models.items import SHOWABLE
from cytoquorum.annotate.models.results import Truth
from cytoquorum.annotate.models.studies import Label, Study
from cytoquorum.annotate.rounds import staff_tests
from cytoquorum.annotate.views.access import Request, for_coordinators
from cytoquorum.annotate.views.editing import EditForm
from cytoquorum.annotate.views.forms import cleaned, typed

PAGES = {KnownItem.Role.PRACTICE: "practice", KnownItem.Role.TEST: "checks"}
OFFERED = 10  # images to pick from


class PracticeForm(EditForm):
    pass_percent = forms.IntegerField(
        label="Pass mark, in % (optional)",
        help_text=f"Below it they may try again, {practice.MOST_ATTEMPTS} times in all. With none, everyone goes on.",
        required=False,
        min_value=1,
        max_value=crowd_options.MOST_PERCENT["pass_percent"],
    )


class ChecksForm(EditForm):
    test_percent = forms.IntegerField(
        label="Hidden tests, in % of the images shown",
        help_text=f"A newcomer gets more at first: {ENOUGH} of each label. 0 turns tests off.",
        min_value=0,
        max_value=crowd_options.MOST_PERCENT["test_percent"],
    )
    repeat_percent = forms.IntegerField(
        label="Hidden repeats, in % of the images shown",
        help_text=f"An image comes back flipped or rotated, at least {hidden_checks.REPEAT_GAP} images later.",
        min_value=0,
        max_value=crowd_options.MOST_PERCENT["repeat_percent"],
    )
    ask_sure = forms.BooleanField(
        label="Offer an “unsure” answer for each label",
        help_text="Still one key or tap, and one vote. It tells a cautious observer from one who sees differently.",
        required=False,
    )


@for_coordinators
def overview(request: Request, study: Study, role: KnownItem.Role) -> HttpResponse:
    crowd = Crowd.of(study)
    form_class = PracticeForm if role == KnownItem.Role.PRACTICE else ChecksForm
    form = form_class(request.POST or None, initial=forms.model_to_dict(crowd))
    if form.is_valid():
        crowd_options.change_options(study=study, by=request.user, **form.changes())
        messages.success(request, "Saved.")
        return redirect(PAGES[role], study.slug)
    known = study.known_items.filter(role=role)
    numbers = dict(known.filter(item__excluded_reason="").order_by().values_list("label").annotate(Count("id")))
    labels = list(study.labels.all())
    search = typed(request.GET, "search")
    page = Paginator(known.select_related("item").reverse(), 24).get_page(request.GET.get("page"))
    context = {
        "study": study,
        "role": role,
        "form": form,
        "labels": labels,
        "numbers": [(label, numbers.get(label.pk, 0)) for label in labels],
        "too_few": any(numbers.get(label.pk, 0) < ENOUGH for label in labels),
        "enough": ENOUGH,
        "page": page,
        "tiles": [(one, PickForm(labels, one)) for one in page],
        "held_back": practice.held_back(study) if role == KnownItem.Role.PRACTICE else [],
        "has_truth": Truth.objects.filter(study=study).exists(),
        "searched": "search" in request.GET,
    }
    if "search" in request.GET:
        offered = study.items.filter(SHOWABLE, name_contains(search), known=None).order_by("id")
        context["offered"] = Paginator(offered, OFFERED).get_page(request.GET.get("offered"))
    return render(request, f"design/{PAGES[role]}.html", context)


@for_coordinators
@require_POST
def let_in(request: Request, study: Study) -> HttpResponse:
    """Only those whom the page listed: others may have failed since."""
    listed = set(typed(request.POST, "observers").split())
    chosen = [observer for observer in practice.held_back(study) if str(observer.pk) in listed]
    with writing():
        for observer in chosen:
            practice.let_in(observer=observer, by=request.user)
    if chosen:
        who = chosen[0].name if len(chosen) == 1 else f"{len(chosen):,} people"
        messages.success(request, f"{who} can start labelling.")
    else:
        messages.info(request, "They are no longer waiting to be let in.")
    return redirect("practice", study.slug)


class PickForm(EditForm):
    role = forms.ChoiceField(choices=KnownItem.Role.choices)
    label = forms.TypedChoiceField(label="The right answer", coerce=int)
    explanation = forms.CharField(required=False, max_length=1000)

    def __init__(self, labels: Iterable[Label], known: KnownItem | None, data: QueryDict | None = None) -> None:
        super().__init__(data, initial=forms.model_to_dict(known) if known else None, auto_id=False)
        self.fields["label"].choices = [(label.pk, label.name) for label in labels]  # type: ignore[attr-defined]


@for_coordinators
@require_POST
def pick(request: Request, study: Study, pk: int) -> HttpResponse:
    item = get_object_or_404(study.items, pk=pk)
    data = cleaned(PickForm(study.labels.all(), study.known_items.filter(item=item).first(), request.POST))
    label = get_object_or_404(study.labels, pk=data.pop("label"))
    known_items.pick(item=item, by=request.user, label=label, **data)
    messages.success(request, f"Saved {item.name} as “{label.name}”.")
    # The form's address carries the search and the page that it was on.
    return redirect(reverse(PAGES[data["role"]], args=[study.slug], query=request.GET))


class TakeForm(forms.Form):
    role = forms.ChoiceField(choices=KnownItem.Role.choices)
    each = forms.IntegerField(label="Images of each label", min_value=1, max_value=500)
    from_truth = forms.BooleanField(required=False)


@for_coordinators
@require_POST
def take(request: Request, study: Study) -> HttpResponse:
    data = cleaned(TakeForm(request.POST))
    if data.pop("from_truth"):
        truth = staff_tests.right_answers(study, staff_tests.Answers.TRUTH)
        found, kind = known_items.take_true(study=study, by=request.user, truth=truth, **data), "with a true label"
    else:
        found, kind = known_items.take_unanimous(study=study, by=request.user, **data), "unanimous ones"
    added = ", ".join(f"{number} “{label}”" for label, number in found.items())
    short = f" There are no more {kind}." if min(found.values()) < data["each"] else ""
    messages.success(request, f"Added {added}.{short}")
    return redirect(PAGES[data["role"]], study.slug)


@for_coordinators
@require_POST
def remove(request: Request, study: Study, pk: int) -> HttpResponse:
    known = get_object_or_404(study.known_items, pk=pk)
    known_items.remove(known=known, by=request.user)
    return redirect(PAGES[KnownItem.Role(known.role)], study.slug)


urlpatterns = [
    *[path(f"crowd/{name}/", overview, {"role": role}, name=name) for role, name in PAGES.items()],
    path("crowd/practice/let-in/", let_in, name="let-in"),
    path("crowd/known/unanimous/", take, name="take-unanimous"),
    path("crowd/known/items/<int:pk>/", pick, name="pick-known"),
    path("crowd/known/<int:pk>/remove/", remove, name="remove-known"),
]
