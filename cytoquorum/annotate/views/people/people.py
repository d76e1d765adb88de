"""The coordinator's page of people: their links, cohorts, progress and warnings."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from cytoquorum.analysis.crowds import trust
from cytoquorum.analysis.wording import counted
from cytoquorum.annotate.core.database import changing, writing
from cytoquorum.annotate.counting.observers import uncounted_observers
from cytoquorum.annotate.exchange.imports import plans
from cytoquorum.annotate.labelling import pace, practice
from cytoquorum.annotate.models.accounts import Link
from cytoquorum.annotate.models.observers import Observer
from cytoquorum.annotate.models.results import Snapshot
from cytoquorum.annotate.models.shown import Shown
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.people import accounts, members
from cytoquorum.annotate.studies import design
from cytoquorum.annotate.views.access import Request, for_coordinators, members_of
from cytoquorum.annotate.views.editing import EditForm, Ticks
from cytoquorum.annotate.views.forms import back, cleaned, typed
from cytoquorum.annotate.views.live import live_page

PER_PAGE = 50
Row = dict[str, Any]  # for the template


class CohortForm(forms.Form):
    cohort = forms.CharField(required=False, max_length=60)


class OwnCohortForm(EditForm, CohortForm):
    @classmethod
    def of(cls, observer: Observer, data: QueryDict | None = None) -> "OwnCohortForm":
        return cls(data, initial={"cohort": observer.cohort}, auto_id=False)


class CountedCohortsForm(EditForm):
    counts = Ticks(required=False)

    def __init__(self, study: Study, data: QueryDict | None = None) -> None:
        self.cohorts = members.cohorts(study)
        super().__init__(data, initial={"counts": [one for one in self.cohorts if one not in study.uncounted_cohorts]})
        self.fields["counts"].choices = [(one, one) for one in self.cohorts]  # type: ignore[attr-defined]


class InviteForm(CohortForm):
    names = forms.CharField(max_length=10_000)
    take_over = forms.BooleanField(required=False)


def _lowest(name: str, sign: int = 1) -> Callable[[Row], Any]:
    """Those whose figure is undefined, or rests on few images, come last."""

    def key(row: Row) -> tuple[bool, bool, float]:
        value = row.get(name, {}).get("value")
        return value is None, row.get("few", True), sign * (value or 0)

    return key


ORDERS: dict[str, tuple[str, Callable[[Row], Any]]] = {
    "name": ("Name", lambda row: row["observer"].name.casefold()),
    "links": ("Newest links", lambda row: -row["links"][-1].pk if row["links"] else 0),
    "votes": ("Most done", lambda row: -row["work"].done),
}
ORDERS_BY_RESULTS: dict[str, tuple[str, Callable[[Row], Any]]] = {
    "warnings": ("Warnings first", lambda row: (not row["warned"], not row.get("apart"))),
    **ORDERS,
    "agreement": ("Lowest agreement", _lowest("agreement")),
    "cautious": ("Lowest bias", _lowest("bias")),
    "liberal": ("Highest bias", _lowest("bias", -1)),
}


def _listing(request: Request, study: Study, found: Shown) -> dict[str, Any]:
    """One row a person, with whatever has been `found` about them."""
    checks = {row["id"]: row for row in found.get("observers", [])}
    links = defaultdict(list)
    for link in accounts.live_links().filter(study=study, kind=Link.Kind.INVITE).order_by("id"):
        links[link.observer_id].append(link)
    rows: list[Row] = []
    for work in pace.workloads(study):
        observer, own = work.observer, checks.get(work.observer.pk)
        row = {"observer": observer, "work": work, "links": links[observer.pk], "checks": own}
        row["warned"] = bool(own and own["concerns"] and not observer.left_out_reason)
        row["beyond"] = found.get("beyond_the_plan_of", {}).get(str(observer.pk))
        rows.append({**row, **found.get("by_observer", {}).get(str(observer.pk), {})})
    orders = ORDERS_BY_RESULTS if found else ORDERS
    order = request.GET["order"] if request.GET.get("order") in orders else next(iter(orders))
    search, cohort = typed(request.GET, "search").casefold(), request.GET.get("cohort")
    listed = [row for row in rows if search in row["observer"].name.casefold()]
    listed = [row for row in listed if not cohort or row["observer"].cohort == cohort.strip()]
    listed.sort(key=ORDERS["name"][1])
    page = Paginator(sorted(listed, key=orders[order][1]), PER_PAGE).get_page(request.GET.get("page"))
    return {
        "page": page,
        "rows": [(row, OwnCohortForm.of(row["observer"])) for row in page],
        "people": len(rows),
        "any_links": any(row["links"] for row in page),
        "warned": [row["observer"] for row in rows if row["warned"]],
        "unjudged": sum(bool(row["lacking"] and not row["concerns"]) for row in checks.values()),
        "set_aside": sum(bool(row["observer"].left_out_reason) for row in rows),
        "orders": [(name, text, name == order) for name, (text, _) in orders.items()],
    }


@for_coordinators
def overview(request: Request, study: Study) -> HttpResponse:
    """Agreement and warnings are shown only to a coordinator who has seen results, so inviting unblinds nobody."""
    links = (
        accounts.live_links()
        .filter(study=study)
        .exclude(kind__in=[Link.Kind.DEMO, Link.Kind.INVITE])
        .filter(reviewer=None)
    )
    context: dict[str, Any] = {
        # The template calls these, and most polls never get that far.
        "listing": lambda: _listing(request, study, {}),
        "counted": lambda: CountedCohortsForm(study),
        "panel": study.observers.filter(in_first_round=True).exclude(pk__in=uncounted_observers(study)).count,
        "cohorts": members.cohorts(study),
        "links": links.exclude(Q(kind=Link.Kind.RESET) & ~Q(issued_by=request.user))
        .select_related("user")
        .order_by("id"),
        "coordinators": study.coordinators.order_by("name"),
        "enough": trust.ENOUGH,
        "has_votes": study.votes.exists(),
    }
    if not context["has_votes"] or request.is_blind() or not study.seen_results.contains(request.user):
        return render(request, "people/people.html", context | {"study": study})

    def describe(snapshot: Snapshot) -> dict[str, Any]:
        return {"listing": _listing(request, study, snapshot.content), "held_back": len(practice.held_back(study))}

    return live_page(request, study, "people", "people/people.html", describe, settles=True, **context)


@for_coordinators
@require_POST
def invite(request: Request, study: Study) -> HttpResponse:
    data = cleaned(InviteForm(request.POST))
    cohort = members.known_cohort(study, data["cohort"])
    with writing():  # one refused name invites nobody
        for name in filter(str.strip, data["names"].splitlines()):  # sending the list again adds nobody twice
            accounts.invite(study=study, by=request.user, name=name, cohort=cohort, take_over=data["take_over"])
    messages.success(request, "Copy each personal link below, and send it to that person.")
    return redirect(reverse("people", args=[study.slug], query={"order": "links"}))


@for_coordinators
@require_POST
def open_link(request: Request, study: Study) -> HttpResponse:
    kind = Link.Kind.COORDINATE if "coordinator" in request.POST else Link.Kind.JOIN
    cohort = members.known_cohort(study, cleaned(CohortForm(request.POST))["cohort"])
    accounts.open_link(study=study, by=request.user, kind=kind, cohort=cohort)
    messages.success(request, "The link is ready to copy, below.")
    return redirect("people", study.slug)


@for_coordinators
@require_POST
def withdraw_link(request: Request, study: Study, pk: int) -> HttpResponse:
    accounts.withdraw_link(link=get_object_or_404(study.links, pk=pk, used_by=None), by=request.user)
    return back(request, "people", study.slug)


@for_coordinators
@require_POST
def set_cohort(request: Request, study: Study, pk: int) -> HttpResponse:
    with plans.counting_more_observers(study, request.user, pk) as effects, changing(study):
        observer = get_object_or_404(study.observers, pk=pk)
        if (cohort := cleaned(OwnCohortForm.of(observer, request.POST))["cohort"]) != observer.cohort:
            members.set_cohort(observer=observer, by=request.user, cohort=cohort)
    if effects:
        messages.success(request, " ".join(effects))
    return back(request, "people", study.slug)


@for_coordinators
@require_POST
def count_cohorts(request: Request, study: Study) -> HttpResponse:
    with plans.counting_more_observers(study, request.user) as effects, changing(study):
        study.refresh_from_db()
        form = CountedCohortsForm(study, request.POST)
        uncounted = [name for name in form.cohorts if name not in cleaned(form)["counts"]]
        design.change_settings(study=study, by=request.user, uncounted_cohorts=uncounted)
    messages.success(request, " ".join(["Saved. The consensus now comes from the ticked cohorts.", *effects]))
    return redirect("people", study.slug)


@for_coordinators
@require_POST
def reset_password(request: Request, study: Study, pk: int) -> HttpResponse:
    accounts.reset_link(user=get_object_or_404(members_of(study), pk=pk), by=request.user, study=study)
    messages.success(request, "The password link is ready to copy, below.")
    return redirect("people", study.slug)


@for_coordinators
@require_POST
def remove_observer(request: Request, study: Study, pk: int) -> HttpResponse:
    members.remove_observer(observer=get_object_or_404(study.observers, pk=pk), by=request.user)
    return back(request, "people", study.slug)


@for_coordinators
@require_POST
def remove_coordinator(request: Request, study: Study, pk: int) -> HttpResponse:
    user = get_object_or_404(study.coordinators, pk=pk)
    if withdrawn := members.remove_coordinator(study=study, by=request.user, user=user):
        messages.warning(request, f"Withdrew {counted(withdrawn, 'link')} with which {user.name} could have come back.")
    return redirect("home") if pk == request.user.pk else redirect("people", study.slug)


@for_coordinators
@require_POST
def observe_too(request: Request, study: Study) -> HttpResponse:
    members.join(study=study, user=request.user)
    return redirect("observe", study.slug)


urlpatterns = [
    path("people/", overview, name="people"),
    path("people/warnings/", overview, name="warnings"),  # unlike the last, it counts as seeing results
    path("people/invite/", invite, name="invite"),
    path("people/links/", open_link, name="open-link"),
    path("people/links/<int:pk>/withdraw/", withdraw_link, name="withdraw-link"),
    path("people/cohorts/", count_cohorts, name="count-cohorts"),
    path("people/observe/", observe_too, name="observe-too"),
    path("people/observers/<int:pk>/cohort/", set_cohort, name="set-cohort"),
    path("people/observers/<int:pk>/remove/", remove_observer, name="remove-observer"),
    path("people/accounts/<int:pk>/password/", reset_password, name="reset-password"),
    path("people/coordinators/<int:pk>/remove/", remove_coordinator, name="remove-coordinator"),
]
