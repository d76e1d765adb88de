"""The page “Rule and workload”: who sees which image, and what makes a final label."""

import copy
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from cytoquorum.analysis.agreement.rules import BINOMIAL, MOST_NEEDED, Rule
from cytoquorum.analysis.agreement.stopping import MAX_VOTES
from cytoquorum.analysis.crowds.costs import Cost
from cytoquorum.annotate.core.database import changing
from cytoquorum.annotate.counting.count import boundary_of
from cytoquorum.annotate.counting.rules import results_were_seen, rule_of
from cytoquorum.annotate.labelling import crowd_options
from cytoquorum.annotate.labelling.forecast import Forecast
from cytoquorum.annotate.models.crowds import Crowd
from cytoquorum.annotate.models.studies import CONSENSUS_ALONE, Study
from cytoquorum.annotate.people import members
from cytoquorum.annotate.studies import limits
from cytoquorum.annotate.views.access import Request, for_coordinators
from cytoquorum.annotate.views.editing import EditForm
from cytoquorum.annotate.views.forms import cleaned

IMAGINED_ITEMS = 1000


DEFAULT, COUNT = "default", "count"  # the choices of a rule that are not stored under their own name
RULES = {
    CONSENSUS_ALONE: ("No rule yet", "As before the upgrade: the consensus alone, and no adjudication, is counted."),
    DEFAULT: ("Follow the panel", "The binomial limit where there are votes enough for one, and else a majority."),
    "binomial": ("The binomial limit", "So many votes that guessing is unlikely to give them."),
    "majority": ("Majority", ""),
    "unanimous": ("Unanimity", ""),
    COUNT: ("At least", ""),
}


class DealingForm(EditForm):
    mode = forms.ChoiceField(label="Who sees which image", choices=Study.Mode.choices)
    planned_votes = forms.IntegerField(label="Votes for each image", **limits.PLANNED_VOTES)
    rule = forms.ChoiceField(choices=[(value, name) for value, (name, _) in RULES.items()], required=False)
    needed = forms.IntegerField(label="Votes that a label needs", min_value=1, max_value=MOST_NEEDED, required=False)
    least_sure_first = forms.BooleanField(required=False)


def _dealing(study: Study) -> dict[str, Any]:
    is_count = study.rule.isdecimal()
    return {
        "mode": study.mode,
        "planned_votes": study.planned_votes,
        "rule": COUNT if is_count else study.rule or DEFAULT,
        "needed": int(study.rule) if is_count else study.planned_votes // 2 + 1,
        "least_sure_first": Crowd.of(study).least_sure_first,
    }


def _as_stored(choice: str, needed: int | None) -> str:
    return {DEFAULT: "", COUNT: str(needed or 0)}.get(choice, choice)


def _rules(study: Study, chosen: dict[str, Any], labels: int) -> dict[str, Rule]:
    """What each choice would come to under the chosen plan."""
    found, tried = {}, copy.copy(study)
    tried.mode, tried.planned_votes = chosen["mode"], chosen["planned_votes"]
    for choice in RULES:
        if choice != CONSENSUS_ALONE or study.rule == CONSENSUS_ALONE:
            tried.rule = _as_stored(choice, chosen["needed"] or 1)
            found[choice] = rule_of(tried, labels)
    return found


@for_coordinators
def plan(request: Request, study: Study) -> HttpResponse:
    """Each change of the form asks for this page again, to show what that plan would cost."""
    if request.method == "POST":
        with changing(study):
            study.refresh_from_db()
            data = cleaned(DealingForm(request.POST, initial=_dealing(study)))
            choice, needed = data.pop("rule"), data.pop("needed")
            declared = _as_stored(choice, needed) if choice else None
            crowd_options.change_options(study=study, by=request.user, least_sure_first=data.pop("least_sure_first"))
            crowd_options.set_plan(study=study, by=request.user, rule=declared, **data)
        messages.success(request, "Saved. Images are shared out, and votes counted, by this plan from now on.")
        return redirect("crowd", study.slug)
    form, labels, stored = DealingForm(request.GET), study.labels.count(), _dealing(study)
    form.is_valid()
    chosen = stored | {name: value for name, value in form.cleaned_data.items() if request.GET.get(name)}
    rules = _rules(study, chosen, labels)
    rule = rules.get(chosen["rule"], rules[DEFAULT])
    size = chosen["planned_votes"], labels, study.alpha
    forecast = Forecast(study)
    trade = forecast.trade(chosen["planned_votes"], rule, blind=members.would_be_unblinded(study, request.user))
    items = forecast.items or IMAGINED_ITEMS

    def totals(cost: Cost | None) -> dict[str, Any]:
        each = cost.votes if cost else chosen["planned_votes"]
        shares = {name: round(items * getattr(cost, name)) for name in ("settled", "unconfirmed", "missed") if cost}
        spent = {"votes": round(items * each), "seconds": items * each * forecast.pace}
        return {"cost": cost, "each": each, "percent": 100 * each / chosen["planned_votes"], **spent, **shares}

    context = {
        "study": study,
        "crowd": Crowd.of(study),
        "chosen": chosen,
        "form": DealingForm(initial=stored),
        "plan_limit": max(limits.PLANNED_VOTES["max_value"], study.planned_votes),
        "forecast": forecast,
        "items": items,
        "own_items": trade.own_items,
        "fixed": totals(trade.fixed),
        "early": totals(trade.early),
        "boundary": boundary_of(study, labels),
        "decided": totals(trade.decided),
        "labels": labels,
        "by_limit": rule == BINOMIAL,
        "rules": [
            {
                "value": choice,
                "name": RULES[choice][0],
                "about": RULES[choice][1],
                "needs": one.describe(*size),
                "chance": one.chance_level(*size),
            }
            for choice, one in rules.items()
        ],
        "results_seen": results_were_seen(study),
        "most": MAX_VOTES,
        "has_votes": study.votes.exists(),
    }
    return render(request, "design/trade.html" if request.htmx else "design/plan.html", context)


urlpatterns = [path("crowd/", plan, name="crowd")]
