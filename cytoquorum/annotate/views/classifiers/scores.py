"""The Models page: scores, downloads and follow-up studies."""

from typing import Any

from django import forms
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from cytoquorum.analysis.cutouts import tables
from cytoquorum.analysis.cutouts.names import MODEL_NAMES, MODEL_SUFFIX
from cytoquorum.annotate.classifiers import files, follow_ups, latest, training
from cytoquorum.annotate.models.classifiers import Retraining, Training
from cytoquorum.annotate.models.items import SHOWABLE
from cytoquorum.annotate.models.jobs import Job
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.views.access import Request, for_coordinators
from cytoquorum.annotate.views.forms import refusals_shown_on


def training_is_possible(study: Study) -> bool:
    """With no label, no image or no vote it is not. Whether there are enough, only a training can tell."""
    return study.labels.exists() and study.items.filter(SHOWABLE).exists() and study.votes.exists()


@for_coordinators
def overview(request: Request, study: Study) -> HttpResponse:
    """The page asks again every few seconds, and gets an answer only for the part that has changed."""
    state = Retraining.objects.filter(study=study).first() or Retraining(study=study)
    trained = latest.training(study)
    if trained and request.htmx and "untrained" in request.GET:  # the first model also brings new tabs
        return HttpResponseClientRefresh()
    drawing = bool(trained and state.charts.get("key") != latest.charts_key(trained))
    jobs = [task.jobs(study).last() for task in (training.retrain, latest.draw_charts)]
    if drawing:
        latest.draw_charts.renew(study)
    stale = state.revision < study.revision or bool(jobs[0] and jobs[0].active)
    shown = trained and latest.charts_key(trained), state.charts.get("key"), state.missing, state.missing and stale
    context: dict[str, Any] = {
        "study": study,
        "state": state,
        "trained": trained,
        "drawing": drawing,
        "running": next((job for job in jobs[:1] if job and job.state == Job.State.RUNNING), None),
        "stale": stale,
        "has_material": training_is_possible(study),
        "troubled": [job for job in jobs if job and (job.error or not job.active)],
        "version": files.digest(shown)[:12],
    }
    if request.htmx and request.GET.get("version") == context["version"]:
        return render(request, "classifiers/status.html", context)
    if trained:
        context |= _scores(trained)
    return render(request, "classifiers/update.html" if request.htmx else "classifiers/overview.html", context)


def _scores(trained: Training) -> dict[str, Any]:
    summary = trained.summary
    assert summary  # the latest training has one
    header, rows = tables.readable_scores(summary)
    # New images are not only the easy ones, so the headline takes the set that leaves the fewest out.
    widest = max([summary, *tables.other_sets(summary).values()], key=lambda scored: scored["items"])
    return {
        "summary": summary,
        "widest": widest,
        "best_name": MODEL_NAMES[summary["best"]],
        "best": widest["models"][summary["best"]],
        "header": header,
        "rows": rows,
        "others": tables.other_scores(summary),
        "method": tables.method(summary),
        "notes": summary["notes"],
    }


@for_coordinators
def download(request: Request, study: Study, name: str) -> HttpResponse:
    if name not in ("rf", "svm"):
        raise Http404
    trained, content = latest.model_file(study, name)
    disposition = content_disposition_header(True, f"{study.slug}-{name}-{trained.revision}{MODEL_SUFFIX}")
    return HttpResponse(content, "application/octet-stream", headers={"Content-Disposition": disposition})


@for_coordinators
@require_POST
def choose_votes(request: Request, study: Study) -> HttpResponse:
    training.choose_training_votes(study=study, by=request.user, all_votes=request.POST.get("train_on") != "consensus")
    return redirect("models", study.slug)


class FollowUpForm(forms.Form):
    label = forms.TypedChoiceField(label="Take the images with the final label", coerce=int)
    title = forms.CharField(label="The new study's title", max_length=120)
    question = forms.CharField(max_length=200, help_text="For example: Is this cell apoptotic or viable?")
    labels = forms.CharField(
        label="Its labels, one on each line", max_length=1000, widget=forms.Textarea(attrs={"rows": 3})
    )

    def clean_labels(self) -> list[str]:
        names = [line.strip() for line in self.cleaned_data["labels"].splitlines() if line.strip()]
        if len(names) < 2:
            raise forms.ValidationError("Give at least two labels, each on a line of its own.")
        return names


@for_coordinators
def follow_up(request: Request, study: Study) -> HttpResponse:
    labels = study.labels.in_bulk()
    positive = next((pk for pk, label in labels.items() if label.positive), None)
    form = FollowUpForm(request.POST or None, initial={"label": positive})
    form.fields["label"].choices = [(pk, label.name) for pk, label in labels.items()]  # type: ignore[attr-defined]
    if form.is_valid():
        chosen: dict[str, Any] = form.cleaned_data | {"label": labels[form.cleaned_data["label"]]}
        with refusals_shown_on(form):
            return redirect(follow_ups.start_follow_up(study=study, by=request.user, **chosen))
    started = study.follow_ups.filter(coordinators=request.user)
    return render(request, "classifiers/follow_up.html", {"study": study, "form": form, "started": started})


urlpatterns = [
    path("models/", overview, name="models"),
    path("models/download/<slug:name>/", download, name="download-model"),
    path("models/train-on/", choose_votes, name="models-train-on"),
    path("models/follow-up/", follow_up, name="follow-up"),
]
