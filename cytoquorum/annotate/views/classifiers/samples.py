"""Pinned models, and the samples that they count."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_POST

from cytoquorum.analysis.cutouts import samples, tables
from cytoquorum.analysis.cutouts.names import MODEL_NAMES, MODEL_SUFFIX, SAMPLE_SIZE
from cytoquorum.analysis.cutouts.review import REASONS, Cutoff
from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.tables import csv_bytes
from cytoquorum.annotate.classifiers import applying, latest, patients, pinning
from cytoquorum.annotate.core.jobs import ACTIVE
from cytoquorum.annotate.core.storage.base import default_storage
from cytoquorum.annotate.models.classifiers import Application
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.people import reviewers
from cytoquorum.annotate.views.access import Request, for_coordinators
from cytoquorum.annotate.views.forms import UploadForm, cleaned
from cytoquorum.annotate.views.review.piles import change_reviewers

MOST_GROUPS_SHOWN = 200


class PinForm(forms.Form):
    name = forms.CharField(max_length=100)
    model = forms.ChoiceField(choices=[(name, MODEL_NAMES[name]) for name in ("rf", "svm")])


class ReviewForm(forms.Form):
    size = forms.IntegerField(
        label="Images drawn at random for each patient",
        help_text="Beside all doubtful and rare ones. More give narrower intervals.",
        initial=SAMPLE_SIZE,
        min_value=1,
        max_value=1_000_000,
    )
    cutoff = forms.CharField(
        label="Cut-off (optional)", help_text="Such as 5 cells or 20%: write 5 or 20%.", required=False
    )
    label = forms.ChoiceField(label="Of the label", required=False)

    def __init__(self, study: Study, data: Any = None) -> None:
        labels = list(study.labels)
        usual = {"label": next((one.name for one in labels if one.positive), None), "cutoff": study.question.cutoff}
        super().__init__(data, initial=usual)
        self.fields["label"].choices = [(one.name, one.name) for one in labels]  # type: ignore[attr-defined]

    def chosen_cutoff(self) -> Cutoff | None:
        chosen = self.cleaned_data
        return Cutoff.parse(chosen["label"], chosen["cutoff"]) if chosen["cutoff"] else None


class SampleForm(UploadForm, ReviewForm):
    title = forms.CharField(label="The sample's name (optional)", max_length=200, required=False)
    pinned: forms.Field = forms.ModelChoiceField(None, label="Pinned model", empty_label=None)
    holds = forms.ChoiceField(label="The files are", choices=applying.HOLDS.items())
    field_order = ["title", "pinned", "holds"]

    def __init__(self, study: Study, data: Any = None) -> None:
        super().__init__(study, data)
        self.fields["pinned"].queryset = study.pinned.all()  # type: ignore[attr-defined]
        self.initial["holds"] = "fields" if study.fields.exists() else "cutouts"


@for_coordinators
def overview(request: Request, study: Study) -> HttpResponse:
    form = SampleForm(study, request.POST or None)
    if request.method == "POST":
        chosen = {name: value for name, value in cleaned(form).items() if name not in ("label", "cutoff")}
        return redirect(applying.count_sample(study=study, by=request.user, cutoff=form.chosen_cutoff(), **chosen))
    context = {
        "study": study,
        "trained": latest.training(study),
        "form": form,
        "models": PinForm.base_fields["model"].choices,  # type: ignore[attr-defined]
        "pinned_models": study.pinned.all(),
        "jobs": applying.apply_model.jobs(study).filter(state__in=ACTIVE),
        "samples": study.applications.filter(counts__isnull=False).select_related("pinned").defer("counts"),
    }
    return render(request, "classifiers/samples.html", context)


@for_coordinators
@require_POST
def pin(request: Request, study: Study) -> HttpResponse:
    pinning.pin(study=study, by=request.user, **cleaned(PinForm(request.POST)))
    return redirect("samples", study.slug)


def _file(name: str, content: bytes, kind: str = "text/csv; charset=utf-8") -> HttpResponse:
    return HttpResponse(content, kind, headers={"Content-Disposition": content_disposition_header(True, name)})


@for_coordinators
def pinned_file(request: Request, study: Study, pk: int) -> HttpResponse:
    file = get_object_or_404(study.pinned, pk=pk).file
    return _file(f"{study.slug}-pinned-{pk}{MODEL_SUFFIX}", default_storage.read(file), "application/octet-stream")


def _sample(study: Study, pk: int) -> Application:
    return get_object_or_404(study.applications, pk=pk, counts__isnull=False)


@for_coordinators
def sample(request: Request, study: Study, pk: int) -> HttpResponse:
    found = _sample(study, pk)
    if request.method == "POST":
        return change_reviewers(request, study, found.reviews.all())
    context = {
        "study": study,
        "sample": found,
        "model_name": MODEL_NAMES[found.model],
        "patients": patients.patients(found),
        "cutoff": patients.cutoff_of(found),
        "asked": reviewers.asked_for(found.reviews.all()),
        "form": ReviewForm(study),
        "columns": [*found.labels, "Unsure", "Unlike the training data"],
        "groups": (found.counts or [])[:MOST_GROUPS_SHOWN],
        "more_groups": max(len(found.counts or []) - MOST_GROUPS_SHOWN, 0),
    }
    return render(request, "classifiers/sample.html", context)


@for_coordinators
@require_POST
def start_review(request: Request, study: Study, pk: int) -> HttpResponse:
    """Start the review of a sample whose predictions were made without one."""
    found, form = _sample(study, pk), ReviewForm(study, request.POST)
    if not found.from_upload:
        raise InputError("These are the study's own images. Review them under Review, in the grid.")
    if found.in_review:
        raise InputError("Someone has started this review already, and their size and cut-off stand.")
    patients.start_review(sample=found, size=cleaned(form)["size"], cutoff=form.chosen_cutoff())
    return redirect(found)


@for_coordinators
def table(request: Request, study: Study, pk: int) -> HttpResponse:
    found = _sample(study, pk)
    names = {choice["id"]: choice["name"] for choice in found.choices}
    columns = "name", "group", "guess", "outcome", "probabilities", "review", "tile__answer", "tile__answered_at"
    rows = (
        [*tables.prediction_row(name, group, found.labels, *said), REASONS[why], names[answer] if at else ""]
        for name, group, *said, why, answer, at in found.predictions.order_by("id").values_list(*columns).iterator()
    )
    return _file("predictions.csv", csv_bytes([*tables.prediction_header(found.labels), "review", "reviewed"], rows))


@for_coordinators
def counts(request: Request, study: Study, pk: int) -> HttpResponse:
    found = _sample(study, pk)
    return _file("counts.csv", csv_bytes(tables.group_counts(found.labels, [])[0], found.counts or []))


@for_coordinators
def reviewed_counts(request: Request, study: Study, pk: int) -> HttpResponse:
    found = _sample(study, pk)
    finished = {one.name: one for one in patients.patients(found) if one.counts}
    header, rows = samples.counts_table(
        {name: one.counts or {} for name, one in finished.items()}, patients.cutoff_of(found)
    )
    model = found.pinned.name if found.pinned else MODEL_NAMES[found.model]
    about = {name: [model, "; ".join(one.reviewers), one.signed_by, one.signed_at] for name, one in finished.items()}
    header += ["model", "reviewers", "signed_by", "signed_at"]
    return _file("reviewed-counts.csv", csv_bytes(header, (row + about[row[0]] for row in rows)))


@for_coordinators
@require_POST
def change_patient(request: Request, study: Study, pk: int, review: int) -> HttpResponse:
    found = _sample(study, pk)
    patient = get_object_or_404(found.reviews, pk=review)
    if "add" in request.POST:
        return redirect(applying.add_to_study.enqueue(study, by=request.user, review=patient.pk))
    patients.reopen(review=patient, by=request.user)
    return redirect(found)


@for_coordinators
@require_POST
def delete(request: Request, study: Study, pk: int) -> HttpResponse:
    applying.remove(application=_sample(study, pk), by=request.user)
    return redirect("samples", study.slug)


urlpatterns = [
    path("models/apply/", overview, name="samples"),
    path("models/apply/pin/", pin, name="pin-model"),
    path("models/apply/pinned/<int:pk>/", pinned_file, name="pinned-model"),
    path("models/apply/<int:pk>/", sample, name="predictions"),
    path("models/apply/<int:pk>/review/", start_review, name="start-review"),
    path("models/apply/<int:pk>/predictions.csv", table, name="predictions-table"),
    path("models/apply/<int:pk>/counts.csv", counts, name="prediction-counts"),
    path("models/apply/<int:pk>/reviewed-counts.csv", reviewed_counts, name="reviewed-counts"),
    path("models/apply/<int:pk>/patients/<int:review>/", change_patient, name="change-patient"),
    path("models/apply/<int:pk>/delete/", delete, name="delete-predictions"),
]
