"""What the forms of several pages share."""

from typing import Any

from django import forms

from cytoquorum.analysis.errors import InputError


def cleaned(form: forms.BaseForm) -> dict[str, Any]:
    """The values of a form that has no page of its own on which to show its errors."""
    if not form.is_valid():
        name, errors = next(iter(form.errors.items()))
        raise InputError(f"{form[name].label}: {errors[0]}" if name in form.fields else errors[0])
    return form.cleaned_data


class UploadForm(forms.Form):
    """What `parts/upload.html` submits once its files have arrived."""

    upload = forms.UUIDField()

    def clean_upload(self) -> str:
        return self.cleaned_data["upload"].hex
