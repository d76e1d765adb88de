"""What all pages that follow a snapshot share: the choice of question, round and cohort, and answering `live.js`."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from django.http import HttpResponse
from django.shortcuts import render

from cytoquorum.annotate.models.results import Snapshot
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.people import members
from cytoquorum.annotate.results import snapshots
from cytoquorum.annotate.results.selection import NO_COHORT, Selection
from cytoquorum.annotate.views.access import Request

CARRIED = "question", "round", "cohort"  # the parts of an address's query that links pass on


def live_page(
    request: Request,
    study: Study,
    page: str,
    template: str,
    describe: Callable[[Snapshot], dict[str, Any]] = lambda snapshot: {},
    *,
    selection: Selection | None = None,  # for a page that has its own, whatever the address says
    **context: Any,
) -> HttpResponse:
    """Render the page from its last snapshot, with whatever `describe` adds. A poll gets nothing unless it changed."""
    selection = selection or Selection.read(study, request.GET.dict())
    watched = snapshots.watch(study, page, selection)
    if (shown := request.headers.get("X-Shown")) == watched.state:
        return HttpResponse(status=204)
    if shown:
        context["messages"] = []  # they belong to the next page that is opened
    # Read again as a whole, so that numbers and charts are of one moment.
    if watched.snapshot and (snapshot := Snapshot.objects.filter(pk=watched.snapshot.pk).first()):
        for section in snapshot.content["sections"]:
            section["charts"] = [snapshot.charts.get(chart["name"], chart) for chart in section["charts"]]
        context |= {"snapshot": snapshot, "content": snapshot.content, **describe(snapshot)}
    cohorts, questions, rounds = members.cohorts(study), list(study.questions.all()), list(study.rounds.all())
    carried = {key: request.GET[key] for key in CARRIED if request.GET.get(key)}
    context |= {
        "study": study,
        "live_page": page,
        "watched": watched,
        "selection": selection,
        "question": next(one for one in questions if one.number == (selection.question or study.lead_question)),
        "round": next(one for one in rounds if one.number == (selection.round or study.main_round)),
        "carried": f"?{urlencode(carried)}" if carried else "",
        "chosen_here": (*CARRIED, "page"),
        "carried_fields": carried.items(),
        "questions": questions if len(questions) > 1 else [],
        "rounds": rounds if len(rounds) > 1 else [],
        "cohort_choices": [(name or NO_COHORT, name) for name in cohorts] if len(cohorts) > 1 else [],
    }
    return render(request, template, context)
