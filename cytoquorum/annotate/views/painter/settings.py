"""The page of a study's pixel classes and a painter's method."""

from dataclasses import asdict
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.pixels.settings import METHODS, MOST_PIXELS, Settings
from cytoquorum.annotate.models.paintings import Painter, PixelClass
from cytoquorum.annotate.models.studies import Study
from cytoquorum.annotate.painter import classes, strokes
from cytoquorum.annotate.views.access import Request, for_coordinators
from cytoquorum.annotate.views.editing import EditForm
from cytoquorum.annotate.views.forms import cleaned

NUMBERS = range(1, classes.MOST_CLASSES + 1)
FEATURES = {
    "": "The method's own",
    "colour": "Colour alone",
    "thirteen": "Colours, stains and edges",
    "multiscale": "Colour, smoothing and texture",
    "all": "All of these",
}


class ClassesForm(EditForm):
    def __init__(self, data: Any, study: Study) -> None:
        super().__init__(data)
        self.stored = {one.number: one for one in study.pixel_classes.all()}
        for number in NUMBERS:
            one = self.stored.get(number) or PixelClass(colour=classes.COLOURS[number - 1])
            row = {
                "name": forms.CharField(required=False, max_length=40, widget=forms.TextInput({"placeholder": "Name"})),
                "colour": forms.RegexField(r"^#[0-9a-fA-F]{6}\Z", widget=forms.ColorInput),
                "role": forms.ChoiceField(choices=PixelClass.Role.choices, required=False),
            }
            for part, field in row.items():
                field.initial = getattr(one, part)
                field.label = field.widget.attrs["aria-label"] = f"Class {number}: {part}"
                self.fields[f"{part}{number}"] = field

    def rows(self) -> list[dict[str, Any]]:
        return [
            {"number": number, "painted": number in self.stored and self.stored[number].strokes.exists()}
            | {part: self[f"{part}{number}"] for part in ("name", "colour", "role")}
            for number in NUMBERS
        ]

    def drafts(self) -> list[classes.ClassDraft]:
        data = cleaned(self)
        return [
            classes.ClassDraft(n, data[f"name{n}"], data[f"colour{n}"], data[f"role{n}"])
            for n in NUMBERS
            if data[f"name{n}"]
        ]


class MethodForm(EditForm):
    """A painter's own choices. What few people need is on the page of experiments."""

    FOR_ALL = ("source", "diameter")
    FOR_EXPERIMENTS = ("method", "features", "median", "c", "gamma", "pixels", "neighbours")

    method = forms.ChoiceField(
        choices=list(METHODS.items()),
        help_text="The fast SVM suits most images. It and the forest add smoothing and texture to colour.",
    )
    features = forms.ChoiceField(label="What it looks at", required=False)
    source = forms.ChoiceField(
        label="Learn from",
        choices=[
            ("", "My strokes"),
            ("both", "My strokes, and places of clearly the same colour"),
            ("fuzzy", "The colours alone, without strokes"),
        ],
        help_text="Without strokes, list the classes from the background to the most strongly stained.",
        required=False,
    )
    median = forms.TypedChoiceField(
        label="Smooth away noise (median filter)",
        choices=[(0, "None"), *[(side, f"{side} × {side}") for side in (3, 5, 7, 9)]],
        coerce=int,
    )
    c = forms.FloatField(
        label="How closely an SVM follows the strokes (C)", required=False, help_text="Empty is its default."
    )
    gamma = forms.FloatField(label="How fine its borders are (γ)", required=False)
    pixels = forms.IntegerField(label="Painted pixels to train on", min_value=100, max_value=MOST_PIXELS)
    diameter = forms.FloatField(
        label="Diameter of a typical object, in pixels",
        help_text="For splitting touching objects. Empty estimates it from each mask.",
        required=False,
        min_value=3,
        max_value=1000,
    )
    neighbours = forms.BooleanField(label="Also use each pixel's 8 neighbours", required=False)

    def __init__(self, request: Request, painter: Painter, shown: tuple[str, ...]) -> None:
        stored = asdict(Settings(**painter.settings))
        features, fuzzy = ",".join(stored["features"]), stored.pop("fuzzy")
        source = "fuzzy" if painter.unguided else "both" if fuzzy else ""
        initial = stored | {"features": features, "source": source, "diameter": painter.diameter}
        super().__init__(request.POST if request.POST.get("save") == "method" else None, initial=initial)
        offered = FEATURES if features in FEATURES else FEATURES | {features: f"Found by Improve: {features}"}
        self.fields["features"].choices = list(offered.items())  # type: ignore[attr-defined]
        self.fields, self.painter = {name: self.fields[name] for name in (*shown, "seen")}, painter

    def save(self, request: Request) -> bool:
        """Whether the request was for this form, and is done."""
        try:
            if request.POST.get("save") == "defaults":
                data = {name: self.initial[name] for name in self.FOR_ALL}
            elif self.is_bound:
                data = {**self.initial, **cleaned(self)}
                if data["method"] != self.initial["method"]:  # one method's C and γ mean nothing to another
                    data |= {name: None for name in ("c", "gamma") if name not in self.changed_data}
            else:
                return False
            source, diameter = data.pop("source"), data.pop("diameter")
            chosen = Settings(**data, fuzzy=source == "both")
        except InputError as error:  # shown here, so that what was typed stays
            messages.error(request, str(error))
            return False
        classes.choose_method(painter=self.painter, settings=chosen, unguided=source == "fuzzy", diameter=diameter)
        messages.success(request, "Saved.")
        return True


@for_coordinators
def settings(request: Request, study: Study) -> HttpResponse:
    class_form = ClassesForm(request.POST if request.POST.get("save") == "classes" else None, study)
    form = MethodForm(request, classes.painter_for(study, request.user), MethodForm.FOR_ALL)
    if form.save(request):
        return redirect("painter-settings", study.slug)
    if class_form.is_bound:
        try:
            classes.set_classes(study=study, by=request.user, drafts=class_form.drafts())
            messages.success(request, "Saved.")
            return redirect("painter-settings", study.slug)
        except InputError as error:
            messages.error(request, str(error))
    return render(request, "painter/settings.html", {"study": study, "classes": class_form, "form": form})


@for_coordinators
@require_POST
def start(request: Request, study: Study) -> HttpResponse:
    """Take a ready set of classes, and go on to the first field."""
    drafts, names = classes.PRESETS.get(request.POST.get("preset", ""), []), study.pixel_classes.values_list("name")
    if not names:
        classes.set_classes(study=study, by=request.user, drafts=drafts)
    elif list(names) != [(draft.name,) for draft in drafts]:
        raise InputError("Other classes were chosen meanwhile. You can change them under Classes.")
    first = study.fields.order_by("id").first()
    return redirect("paint", study.slug, first.pk, 1) if first else redirect("painter", study.slug)


@for_coordinators
@require_POST
def delete_strokes(request: Request, study: Study, number: int) -> HttpResponse:
    strokes.delete_strokes(pixel_class=get_object_or_404(study.pixel_classes, number=number), by=request.user)
    return redirect("painter-settings", study.slug)


urlpatterns = [
    path("painter/settings/", settings, name="painter-settings"),
    path("painter/start/", start, name="start-painting"),
    path("painter/classes/<int:number>/clear/", delete_strokes, name="delete-strokes"),
]
