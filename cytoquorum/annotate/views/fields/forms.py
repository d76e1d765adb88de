"""The forms of the pages about microscope fields and channels."""

import math
from dataclasses import asdict, replace
from typing import Any

from django import forms
from django.http import QueryDict

from cytoquorum.analysis.errors import InputError
from cytoquorum.analysis.imaging.cutting import LARGEST_SIZE, SMALLEST_SIZE
from cytoquorum.analysis.imaging.display import ROLES, Channel, Display
from cytoquorum.analysis.imaging.settings import Settings
from cytoquorum.annotate.fields.candidates import CORRECTIONS
from cytoquorum.annotate.views.editing import EditForm
from cytoquorum.annotate.views.forms import UploadForm, cleaned


def _pixel_size() -> forms.FloatField:
    return forms.FloatField(label="A pixel's edge, in µm", required=False, min_value=0.001, max_value=1000)


class MatchingForm(UploadForm):
    separate = forms.BooleanField(required=False)
    marks = forms.CharField(required=False, max_length=200)


class AddingForm(MatchingForm):
    z = forms.RegexField(r"^(max|mean|channels|[1-9][0-9]{0,5})$", label="Slices", required=False)
    time = forms.RegexField(r"^(max|mean|[1-9][0-9]{0,5})$", label="Time points", required=False)
    pixel_size_um = _pixel_size()
    by_folder = forms.BooleanField(required=False)

    def clean(self) -> None:
        for axis in ("z", "time"):
            choice = self.cleaned_data.get(axis, "")
            self.cleaned_data[axis] = int(choice) if choice.isdecimal() else choice or None


class DetailsForm(EditForm):
    group = forms.CharField(
        required=False, max_length=255, help_text="The patient or slide. Models keep its images together."
    )
    pixel_size_um = _pixel_size()
    everywhere = forms.BooleanField(required=False, label="Give that pixel size to every field that has none")


class CorrectionForm(forms.Form):
    action = forms.ChoiceField(choices=[(name, name) for name in CORRECTIONS])

    def __init__(self, data: QueryDict) -> None:
        super().__init__(data)
        self.places = range({"join": 2, "split": 3}.get(data.get("action", ""), 1))
        self.fields |= {f"{axis}{number}": forms.FloatField() for number in self.places for axis in "xy"}

    def correction(self) -> dict[str, Any]:
        data = cleaned(self)
        return {"action": data["action"], "places": [(data[f"x{n}"], data[f"y{n}"]) for n in self.places]}


class UndoForm(forms.Form):
    undo = forms.IntegerField(min_value=0, max_value=2**63 - 1)


def _size(label: str) -> forms.FloatField:
    widget = forms.NumberInput({"placeholder": "auto", "step": "any"})
    return forms.FloatField(label=label, required=False, min_value=0, max_value=1e5, widget=widget)


def _slider(label: str, least: float, most: float, step: float) -> forms.FloatField:
    widget = forms.NumberInput({"type": "range", "step": step})
    return forms.FloatField(label=label, min_value=least, max_value=most, widget=widget)


class SearchForm(forms.Form):
    """Sensitivity is in powers of two here, so that its slider has the default in the middle."""

    unit = forms.ChoiceField(label="Diameters in", choices=[("um", "µm"), ("px", "pixels")])
    diameter = _size("Typical")
    min_diameter = _size("Smallest")
    max_diameter = _size("Largest")
    sensitivity = _slider("Dim nuclei", -3, 3, 0.5)
    splitting = _slider("Touching nuclei", -4, 4, 0.5)
    max_elongation = forms.FloatField(label="At most this many times as long as wide", min_value=1, max_value=1000)
    keep_edges = forms.BooleanField(label="Keep nuclei that the field's edge cuts", required=False)
    brightfield = forms.NullBooleanField(
        label="Nuclei are",
        required=False,
        widget=forms.Select(
            choices=[("", "Told from the field"), (False, "Bright (fluorescence)"), (True, "Dark (bright field)")]
        ),
    )
    size = forms.IntegerField(
        label="A cutout's side, in pixels",
        required=False,
        min_value=SMALLEST_SIZE,
        max_value=LARGEST_SIZE,
        widget=forms.NumberInput({"placeholder": "auto"}),
    )

    @classmethod
    def showing(cls, settings: Settings, size: int | None, has_pixel_size: bool) -> "SearchForm":
        initial = asdict(settings) | {"size": size, "sensitivity": round(2 * math.log2(settings.sensitivity)) / 2}
        if not (settings.diameter or settings.min_diameter or settings.max_diameter):
            initial["unit"] = "um" if has_pixel_size else "px"
        return cls(initial=initial)

    def with_edits(self, data: QueryDict) -> "SearchForm":
        """This form saves itself at every change, and lists what was `edited`. The rest stays as stored."""
        edited = data.getlist("edited", list(self.fields))
        return SearchForm({name: data.get(name) if name in edited else self.initial.get(name) for name in self.fields})

    def plan(self) -> dict[str, Any]:
        values = dict(cleaned(self))
        size = values.pop("size")
        return {"settings": Settings(**values | {"sensitivity": 2 ** values["sensitivity"]}).to_json(), "size": size}


class ChannelForm(forms.Form):
    name = forms.CharField(label="Stain", max_length=40)
    role = forms.ChoiceField(label="Role", choices=list(ROLES.items()))
    colour = forms.RegexField("^#[0-9a-fA-F]{6}$", label="Colour", widget=forms.TextInput({"type": "color"}))
    low = forms.FloatField(label="Black at", widget=forms.NumberInput({"step": "any"}))
    high = forms.FloatField(label="Full at", widget=forms.NumberInput({"step": "any"}))


class DisplayForm(EditForm):
    """The fields of a ChannelForm for each channel, with the channel's number in front."""

    panels = forms.BooleanField(label="Observers also see each channel on its own, in grey", required=False)

    def __init__(self, display: Display, data: Any = None) -> None:
        super().__init__(data, initial={"panels": display.panels})
        self.display, self.numbers = display, range(len(display.channels))
        for number, channel in enumerate(display.channels):
            for part, field in ChannelForm().fields.items():
                field.initial = getattr(channel, part)
                self.fields[f"{number}-{part}"] = field

    def rows(self) -> list[list[forms.BoundField]]:
        return [[self[f"{number}-{part}"] for part in ChannelForm.base_fields] for number in self.numbers]

    def chosen(self) -> Display:
        data, parts = cleaned(self), ChannelForm.base_fields
        channels = tuple(Channel(**{part: data[f"{number}-{part}"] for part in parts}) for number in self.numbers)
        if [channel.role for channel in channels].count("nucleus") > 1:
            raise InputError("Only one channel can be the nucleus.")
        return replace(self.display, channels=channels, panels=data["panels"] and len(channels) > 1)
