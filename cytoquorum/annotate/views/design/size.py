"""Before any vote: how many images and observers the study needs."""

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path

from cytoquorum.analysis import sample_size
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.views.access import Request, for_coordinators
from cytoquorum.annotate.views.forms import refusals_shown_on


def _fraction(label: str, help_text: str) -> forms.FloatField:
    steps = forms.NumberInput({"step": "0.01"})
    return forms.FloatField(label=label, help_text=help_text, min_value=0.01, max_value=0.99, widget=steps)


class SizeForm(forms.Form):
    expected = _fraction("The agreement that you expect", "A kappa or an ICC, from a pilot or a paper.")
    width = _fraction("The width of its 95% interval", "From end to end: 0.2 is like 0.5 to 0.7.")
    kind = forms.ChoiceField(
        label="Observers give", choices=[("choice", "A label (kappa)"), ("number", "A number (ICC)")]
    )
    labels = forms.IntegerField(label="Labels", min_value=2, max_value=sample_size.MOST_LABELS)
    rarest = forms.FloatField(
        label="The rarest label's share (%)",
        help_text="Leave it empty if all are about as common.",
        min_value=0.01,
        required=False,
    )
    offsets = forms.FloatField(
        label="Disagreement that is habit (%)",
        help_text="The part that comes from some observers steadily scoring higher.",
        min_value=0,
        max_value=99,
    )

    def sizes(self) -> list[sample_size.Size]:
        """None of them while the form has errors."""
        if not self.is_valid():
            return []
        told = self.cleaned_data
        with refusals_shown_on(self):
            if told["kind"] == "number":
                return sample_size.sizes_for_icc(told["expected"], told["width"], offsets=told["offsets"] / 100)
            rarest = told["rarest"] and told["rarest"] / 100
            return sample_size.sizes_for_kappa(told["expected"], told["width"], labels=told["labels"], rarest=rarest)
        return []


@for_coordinators
def size(request: Request, study: Study) -> HttpResponse:
    usual = {"expected": 0.6, "width": 0.2, "offsets": round(100 * sample_size.USUAL_OFFSETS)}
    own = {"kind": study.question.kind, "labels": max(study.labels.count(), 2)}
    form = SizeForm(usual | own | request.GET.dict())
    return render(request, "design/size.html", {"study": study, "sizes": form.sizes(), "form": form})


urlpatterns = [path("size/", size, name="size")]
