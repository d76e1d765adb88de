"""What the forms of several pages share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, QueryDict
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme

from cytoquorum.analysis.errors import InputError


def cleaned(form: forms.BaseForm) -> dict[str, Any]:
    """The values of a form that has no page of its own on which to show its errors."""
    if not form.is_valid():
        name, errors = next(iter(form.errors.items()))
        raise InputError(f"{form[name].label}: {errors[0]}" if name in form.fields else errors[0])
    return form.cleaned_data


def typed(data: QueryDict, name: str) -> str:
    """One text from a request that needs no form. It has no NUL, which PostgreSQL refuses."""
    return data.get(name, "").replace("\0", "").strip()


def previous_page(request: HttpRequest) -> str:
    """The address of the page that sent this form, or "" if that is not on this site."""
    came_from = request.headers.get("Referer", "")
    return came_from if url_has_allowed_host_and_scheme(came_from, request.get_host()) else ""


def back(request: HttpRequest, otherwise: str, *arguments: object) -> HttpResponse:
    """To the page that sent this form, so as to keep one's place in a long list."""
    return HttpResponseRedirect(previous_page(request) or reverse(otherwise, args=arguments))


@contextmanager
def refusals_shown_on(form: forms.BaseForm) -> Iterator[None]:
    """An InputError ends the block and becomes an error of the form, which can be shown again as it was filled in."""
    try:
        yield
    except InputError as error:
        form.add_error(None, str(error))


class UploadForm(forms.Form):
    """What `parts/upload.html` submits once its files have arrived."""

    upload = forms.UUIDField()

    def clean_upload(self) -> str:
        return self.cleaned_data["upload"].hex
