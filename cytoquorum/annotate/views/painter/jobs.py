"""The painter's longer work: batches, cutouts, the agreement between painters, and experiments."""

from typing import Any

from django import forms
from django.core.files.storage import default_storage
from django.http import FileResponse, Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path

from cytoquorum.analysis.pixels.settings import EXPERIMENTS
from cytoquorum.annotate.models.jobs import Job
from cytoquorum.annotate.models.paintings import Painter, Stroke
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.painter import batches, classes, comparing, cutouts, experiments
from cytoquorum.annotate.views.access import Request, for_coordinators
from cytoquorum.annotate.views.forms import cleaned
from cytoquorum.annotate.views.painter.settings import MethodForm

CHANGES = {
    "added": "was added",
    "removed": "was removed",
    "pixel_size_um": "got another pixel size",
    "group": "got another patient or slide",
    "accepted": "was accepted or held back",
}
QUESTIONS = {
    "methods": "Which method suits these images?",
    "features": "Which features tell the classes apart?",
    "parameters": "How closely should an SVM follow the strokes (C and γ)?",
    "training-size": "How many painted pixels are enough?",
    "stability": "Does the result depend on which pixels are drawn?",
}


class FieldsForm(forms.Form):
    field_id = forms.TypedChoiceField(label="Fields", coerce=int, required=False, empty_value=None)

    def __init__(self, request: Request, study: Study) -> None:
        super().__init__(request.POST or None, initial={"field_id": request.GET.get("field")})
        fields = list(study.fields.order_by("id").values_list("id", "name"))
        self.fields["field_id"].choices = [("", f"All {len(fields):,}"), *fields]  # type: ignore[attr-defined]


class BatchForm(FieldsForm):
    suffix = forms.ChoiceField(label="Masks as", choices=[(".png", "PNG"), (".tif", "TIFF")])


class CutoutsForm(FieldsForm):
    number = forms.TypedChoiceField(label="Objects of the class", coerce=int)
    title = forms.CharField(label="Title of the new study", max_length=120, required=False)

    def __init__(self, request: Request, study: Study) -> None:
        super().__init__(request, study)
        own = list(study.pixel_classes.all())
        self.fields["number"].choices = [(one.number, one.name) for one in own]  # type: ignore[attr-defined]
        self.initial["number"] = next((one.number for one in own if one.role == "positive"), own and own[-1].number)


def _has_painted(painter: Painter) -> bool:
    return Stroke.objects.filter(painting__painter=painter).exists()


def _can_classify(painter: Painter) -> bool:
    return _has_painted(painter) or (painter.unguided and painter.study.fields.exists())


@for_coordinators
def batch(request: Request, study: Study) -> HttpResponse:
    painter, form = classes.painter_for(study, request.user), BatchForm(request, study)
    if request.method == "POST":
        batches.classify_fields.enqueue(study, by=request.user, painter_id=painter.pk, **cleaned(form))
        return redirect("painter-batch", study.slug)
    own = batches.classify_fields.jobs(study).filter(by=request.user)
    jobs = list(own.defer("result").order_by("-id")[: batches.KEPT])
    job = next((job for job in jobs if str(job.pk) == request.GET.get("run")), jobs[0] if jobs else None)
    changes = batches.changes_since(job, painter) if job and job.state == Job.State.DONE else []
    if job and changes and job == jobs[0]:  # a table that has become wrong is made again, and not shown
        batches.classify_fields.enqueue(study, by=request.user, **job.arguments | {"since": changes})
        return redirect("painter-batch", study.slug)
    context = {"study": study, "painter": painter, "form": form, "job": job, "jobs": jobs}
    changed = [(name, CHANGES[kind]) for name, kind in changes or (job.arguments.get("since", []) if job else [])]
    context |= {"ready": _can_classify(painter), "changed": changed, "outdated": bool(changes)}
    return render(request, "painter/batches.html", context)


@for_coordinators
def batch_file(request: Request, study: Study, pk: int, name: str) -> FileResponse:
    files = get_object_or_404(batches.classify_fields.jobs(study), pk=pk, state=Job.State.DONE).result["files"]
    if name not in files:
        raise Http404
    return FileResponse(default_storage.open(files[name]), as_attachment=True, filename=f"{study.slug}-{name}")


@for_coordinators
def cut(request: Request, study: Study) -> HttpResponse:
    painter, form = classes.painter_for(study, request.user), CutoutsForm(request, study)
    if request.method == "POST":
        is_new = request.POST.get("into") == "new"
        arguments = {"painter_id": painter.pk, "new_study": is_new, **cleaned(form)}
        return redirect(cutouts.cut_class.enqueue(study, by=request.user, **arguments))
    return render(request, "painter/cutouts.html", {"study": study, "form": form, "ready": _can_classify(painter)})


@for_coordinators
def agreement(request: Request, study: Study) -> HttpResponse:
    if request.method == "POST":
        comparing.compare_painters.enqueue(study, by=request.user)
        return redirect("painter-agreement", study.slug)
    job = comparing.compare_painters.jobs(study).last()
    context = {
        "study": study,
        "job": job,
        "shared": len(comparing.shared_paintings(study)),
        "stamp": comparing.stamp(study),
    }
    return render(request, "painter/agreement.html", context)


@for_coordinators
def experiment(request: Request, study: Study) -> HttpResponse:
    painter = classes.painter_for(study, request.user)
    own: dict[str, Any] = {"by": request.user, "painter_id": painter.pk}
    form = MethodForm(request, painter, MethodForm.FOR_EXPERIMENTS)
    if form.save(request):
        return redirect("painter-experiments", study.slug)
    if wanted := request.POST.get("run"):
        if wanted == "improve":
            experiments.improve_classifier.enqueue(study, **own)
        for name in QUESTIONS:
            if wanted in (name, "all"):
                experiments.experiment.enqueue(study, name=name, **own)
        return redirect("painter-experiments", study.slug)
    latest = {job.arguments["name"]: job for job in experiments.experiment.jobs(study).filter(by=request.user)}
    context = {
        "study": study,
        "painter": painter,
        "form": form,
        "painted": _has_painted(painter),
        "improvement": experiments.improve_classifier.jobs(study).filter(by=request.user).last(),
        "experiments": [(name, EXPERIMENTS[name], question, latest.get(name)) for name, question in QUESTIONS.items()],
    }
    return render(request, "painter/experiments.html", context)


urlpatterns = [
    path("painter/results/", batch, name="painter-batch"),
    path("painter/results/<int:pk>/<str:name>", batch_file, name="painter-batch-file"),
    path("painter/cutouts/", cut, name="painter-cutouts"),
    path("painter/agreement/", agreement, name="painter-agreement"),
    path("painter/experiments/", experiment, name="painter-experiments"),
]
